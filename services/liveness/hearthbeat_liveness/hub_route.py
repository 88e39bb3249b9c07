"""What the assigned hub says: its inventory, its things' states, and answers to jobs."""

import logging
from datetime import datetime, timedelta

from sqlalchemy import select

from hearthbeat_chassis.consumers import FromHub
from hearthbeat_chassis.database import insert
from hearthbeat_liveness import news, tables
from hearthbeat_liveness.core.clock import outranks
from hearthbeat_liveness.core.endpoint import HUB
from hearthbeat_liveness.core.evidence import Report
from hearthbeat_liveness.core.inventory import from_hub, one_line
from hearthbeat_liveness.core.jobs import Job
from hearthbeat_liveness.store import jobs
from hearthbeat_liveness.store.home import Home, Store
from hearthbeat_liveness.tables import inventory_parts as parts
from hearthbeat_model.connectors import MAX_ENDPOINTS
from hearthbeat_model.document import Message
from hearthbeat_model.state import ReadOutcome
from hearthbeat_model.thing_messages import (
    CommandAnswer,
    Health,
    HealthStored,
    Inventory,
    InventoryStored,
    ReadAnswer,
    Resync,
    States,
    StatesStored,
    ThingsUp,
)
from hearthbeat_model.topics import Channel

log = logging.getLogger(__name__)


async def receive(store: Store, delivery: FromHub[ThingsUp]) -> None:
    """Raises `not_found` for a hub that is not assigned. It repeats itself once it is."""
    message, at = delivery.message, delivery.at
    replies: list[Message] = []
    async with store.home_of_hub(delivery.hub_id) as home:
        match message:
            case Inventory():
                replies = await _take_inventory(home, message, at)
            case States():
                await _take_states(home, message, at)
                replies = [StatesStored(id=message.id)]
            case Health():
                replies = [HealthStored(id=message.id)]
            case ReadAnswer():
                await _take_read_answer(home, message, at)
            case CommandAnswer():
                await _take_command_answer(home, message, at)
    if replies:
        await store.bus.send(delivery.hub_id, Channel.THINGS, *replies)


async def _take_inventory(home: Home, message: Inventory, at: datetime) -> list[Message]:
    stored: list[Message] = [InventoryStored(id=message.id)]
    if outranks(home.row.inventory_at, at, home.now):
        return []  # Delivered late or again. If the hub still means it, it sends it anew.
    whole = await _assemble(home, message, at)
    if not whole:
        return []
    result = await news.take_listings(home, HUB, [from_hub(t) for p in whole for t in p.things])
    await home.update(inventory_at=at)
    if result.turned_away:
        log.warning(
            "home %s is at its limit of %d endpoints: %d of its hub's things are left out",
            *(home.id, MAX_ENDPOINTS, result.turned_away),
        )
    # Reports of the newcomers may have come first, and been dropped as unknown.
    return [*stored, Resync()] if result.joined or result.changed else stored


async def _assemble(home: Home, message: Inventory, at: datetime) -> list[Inventory]:
    """Keep this part, and return every part in order once all are here."""
    connection, own = home.connection, parts.c.property_id == home.id
    inventory_id = one_line(message.id)
    same = parts.c.inventory_id == inventory_id
    await connection.execute(parts.delete().where(own, ~same, parts.c.at < at))
    part = insert(connection, parts).values(
        property_id=home.id,
        inventory_id=inventory_id,
        part=min(message.part, message.parts),
        at=at,
        message=message.model_dump_json(),
    )
    await connection.execute(part.on_conflict_do_nothing())
    held = select(parts.c.part).where(own, same, parts.c.part < message.parts)
    if len((await connection.execute(held)).all()) < message.parts:
        return []
    texts = await connection.scalars(held.with_only_columns(parts.c.message).order_by(parts.c.part))
    whole = [Inventory.model_validate_json(text) for text in texts]
    await connection.execute(parts.delete().where(own, same))
    return whole


async def _take_states(home: Home, message: States, at: datetime) -> None:
    reports = [
        Report(report.address, report.state, at, timedelta(milliseconds=report.age_ms))
        for report in message.reports
    ]
    await news.take_reports(home, HUB, reports, message.suspects, message.silent, silent_at=at)


async def _take_read_answer(home: Home, message: ReadAnswer, at: datetime) -> None:
    results = {result.address: result for result in message.results}
    good = [
        Report(r.address, r.state, at) for r in message.results if r.outcome is ReadOutcome.STATE
    ]
    await news.take_reports(home, HUB, good)
    asked = await _open_jobs(home, message.id, list(results), "read")
    ended = [
        job.ending(results[job.address].outcome, _reason(results[job.address].reason))
        for job in asked
    ]
    await jobs.finish(home, ended)


async def _take_command_answer(home: Home, message: CommandAnswer, at: datetime) -> None:
    if message.state:
        await news.take_reports(home, HUB, [Report(message.address, message.state, at)])
    asked = await _open_jobs(home, message.id, [message.address], "set")
    await jobs.finish(home, [job.ending(message.result, _reason(message.reason)) for job in asked])


async def _open_jobs(home: Home, job_id: str, addresses: list[str], kind: str) -> list[Job]:
    column = tables.jobs.c
    found = await jobs.of_home(home, column.id == one_line(job_id), column.address.in_(addresses))
    return [j for j in found if j.route == HUB and j.operation.kind == kind and not j.result]


def _reason(given: str | None) -> str | None:
    return one_line(given or "") or None
