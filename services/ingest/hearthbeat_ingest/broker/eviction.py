"""Closes sessions whose password or rights are out of date, or whose device is gone."""

import time
from datetime import timedelta

from sqlalchemy import select

from hearthbeat_chassis.bus import outages_as_problems
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import UNAVAILABLE
from hearthbeat_ingest.broker import retained
from hearthbeat_ingest.broker.config import AUTH_TIMEOUT_SECONDS
from hearthbeat_ingest.broker.nodes import BrokerNodes, NoAnswer
from hearthbeat_ingest.core.access import session_label
from hearthbeat_ingest.store.device_writes import IDS_PER_QUERY
from hearthbeat_ingest.tables import devices, evictions
from hearthbeat_streams.platform_bus import PlatformBus

# Sessions are checked again after this long, because a connection that was being admitted at the
# moment of the change shows up only afterwards.
LOOK_AGAIN = timedelta(seconds=3).total_seconds()


async def evict(database: Database, nodes: BrokerNodes, bus: PlatformBus) -> None:
    now = time.time()
    due = select(evictions.c.device_id).where(evictions.c.due_at <= now).limit(IDS_PER_QUERY)
    claim = (
        evictions.update()
        .where(evictions.c.device_id.in_(due.correlate(None).with_for_update(skip_locked=True)))
        .values(due_at=now + LOOK_AGAIN)
        .returning(evictions.c.device_id)
    )
    async with database.write() as connection:
        ids = (await connection.scalars(claim)).all()
    if not ids:
        return

    try:
        sessions = (await nodes.roll_call(ids)).sessions
    except NoAnswer as error:
        raise UNAVAILABLE(what="broker") from error
    # Read after the roll call, so that no session can be newer than the rights it is held to.
    async with database.read() as connection:
        rights = select(devices.c.id, devices.c.access_revision).where(devices.c.id.in_(ids))
        present = (await connection.execute(rights)).all()
    current = {session_label(*row) for row in present}
    outdated = [session for session in sessions if session.label not in current]
    with outages_as_problems():
        for session in outdated:
            await nodes.close(session)
    # Purge on every check, since closing a session may publish a will that is retained.
    for device_id in set(ids) - {row.id for row in present}:
        await retained.purge(bus, device_id)

    # An eviction is finished once a check finds nothing to close, and any admission that was under
    # way has timed out.
    settled = set(ids) - {session.device_id for session in outdated}
    old = evictions.c.ordered_at < now - AUTH_TIMEOUT_SECONDS
    async with database.write() as connection:
        await connection.execute(evictions.delete().where(evictions.c.device_id.in_(settled), old))
