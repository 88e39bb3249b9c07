"""Asks the broker which sessions are open: all of them each minute, and one after its goodbye."""

import logging
import time
from collections.abc import Awaitable, Sequence
from datetime import timedelta
from typing import TypeVar

from sqlalchemy import select

from hearthbeat_chassis.database import Database
from hearthbeat_ingest.broker.nodes import BrokerNodes, NoAnswer
from hearthbeat_ingest.core.evidence import DeviceEvidence
from hearthbeat_ingest.core.gaps import Span
from hearthbeat_ingest.store import due_work, gap_records, network_cuts
from hearthbeat_ingest.store.device_writes import DeviceInputs, in_chunks, record
from hearthbeat_ingest.store.due_work import Chore
from hearthbeat_ingest.tables import devices

INTERVAL = timedelta(seconds=60).total_seconds()
# After this long, a roll call that failed, or whose replica died, is tried again.
RETRY = timedelta(seconds=4).total_seconds()

log = logging.getLogger(__name__)
_Answer = TypeVar("_Answer")


async def call_everyone(database: Database, nodes: BrokerNodes) -> None:
    """One replica lists the nodes, and each node's roll call goes to whichever is free."""
    now = time.time()
    async with database.write() as connection:
        claimed = await due_work.claim(connection, Chore.ROLL_CALL, now, now + RETRY)
    if claimed and (census := await _answer_or_gap(database, nodes.census())):
        async with database.write() as connection:
            await due_work.divide(connection, Chore.ROLL_CALL, census.nodes)
            await due_work.postpone(connection, Chore.ROLL_CALL, now + INTERVAL)
    while True:
        now = time.time()
        async with database.write() as connection:
            node = await due_work.claim_part(connection, Chore.ROLL_CALL, now, now + RETRY)
        if node is None:
            return
        await _call_node(database, nodes, node)


async def ask_about_goodbyes(database: Database, nodes: BrokerNodes) -> None:
    due = select(devices.c.id).where(devices.c.ask_at <= gap_records.HEARD_TO)
    claim = (
        devices.update()
        .where(devices.c.id.in_(due.correlate(None).with_for_update(skip_locked=True)))
        .values(ask_at=gap_records.HEARD_TO + RETRY)
        .returning(devices.c.id, devices.c.closed_at, devices.c.timed_out_at)
    )
    async with database.write() as connection:
        claimed = (await connection.execute(claim)).all()
        timeouts = {each: at for each, closed_at, at in claimed if at and at == closed_at}
        # A goodbye counts only once it has been asked about. Leaving out those that a network cut
        # may explain holds them until the next try.
        held = await network_cuts.in_doubt(connection, timeouts)
    if device_ids := [row.id for row in claimed if row.id not in held]:
        await _ask_about(database, nodes, device_ids)


async def _call_node(database: Database, nodes: BrokerNodes, node: str) -> None:
    started, part = time.time(), due_work.part_of(Chore.ROLL_CALL, node)
    if answer := await _answer_or_gap(database, nodes.roll_call_of(node)):
        listed = [DeviceEvidence(listed_at=answer.at)]
        for chunk in in_chunks(sorted({session.device_id for session in answer.sessions})):
            async with database.write() as connection:
                await record(connection, DeviceInputs(facts=dict.fromkeys(chunk, listed)))
                await due_work.postpone(connection, part, time.time() + RETRY)
    async with database.write() as connection:
        if not answer:  # The node may have gone, and its devices to others.
            await due_work.postpone(connection, Chore.ROLL_CALL, started + RETRY)
        await due_work.finish_part(connection, Chore.ROLL_CALL, node)


async def _ask_about(database: Database, nodes: BrokerNodes, device_ids: Sequence[str]) -> None:
    if not (answer := await _answer_or_gap(database, nodes.roll_call(device_ids))):
        return
    present = {session.device_id for session in answer.sessions}
    listed, asked = DeviceEvidence(listed_at=answer.at), DeviceEvidence(asked_at=answer.at)
    for chunk in in_chunks(sorted(device_ids)):
        facts = {each: [listed, asked] if each in present else [asked] for each in chunk}
        async with database.write() as connection:
            await record(connection, DeviceInputs(facts=facts))


async def _answer_or_gap(database: Database, question: Awaitable[_Answer]) -> _Answer | None:
    started = time.time()
    try:
        return await question
    except NoAnswer as error:
        log.warning("A roll call could not be had: %s", error)
        # The gap reaches to the next try, so that a run of failures is one gap.
        gap = Span(started, max(time.time(), started + RETRY) + 1)
        async with database.write() as connection:
            await gap_records.add_gaps(connection, [gap], "no_roll_call")
        return None
