"""Follows other services' events, and forgets what is past keeping."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Row, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.gateway.v1.events_pb2 import HOSTING_SELF_HOSTED, PropertyChanged, PropertyDeleted
from hearthbeat.ingest.v1.ingest_pb2 import HubHeldBack, MessageSetAside
from hearthbeat.routines.v1.routines_pb2 import HubEmptied
from hearthbeat_chassis.bus import outages_as_problems
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.retention import delete_where
from hearthbeat_chassis.times import from_timestamp
from hearthbeat_ingest.core import hub_erasure
from hearthbeat_ingest.core.kinds import LONGEST_GRACE
from hearthbeat_ingest.core.mishaps import Mishap
from hearthbeat_ingest.factory import releases
from hearthbeat_ingest.store import due_work, registry
from hearthbeat_ingest.store.device_writes import DeviceInputs, record
from hearthbeat_ingest.store.due_work import Chore
from hearthbeat_ingest.tables import devices, gaps, homes, relay_absences, status_changes
from hearthbeat_model.releases import Forget
from hearthbeat_model.topics import Channel
from hearthbeat_records import history
from hearthbeat_streams.platform_bus import PlatformBus

# How long a deleted home's hub may stay connected to be told to forget its routines.
WAIT_FOR_RECEIPT = timedelta(seconds=60).total_seconds()
RETENTION_INTERVAL = timedelta(hours=1).total_seconds()


async def home_changed(database: Database, event: PropertyChanged) -> None:
    async with database.write() as connection:
        home = await registry.lock_home(connection, event.property_id)
        if not home.deleted and event.revision > home.revision:
            await connection.execute(
                homes.update().where(homes.c.id == home.id),
                {
                    "revision": event.revision,
                    "time_zone": str(ZoneInfo(event.time_zone)),
                    "self_hosted": event.hosting == HOSTING_SELF_HOSTED,
                },
            )


async def home_deleted(database: Database, event: PropertyDeleted) -> None:
    async with database.write() as connection:
        home = await registry.lock_home(connection, event.property_id)
        if not home.deleted:
            await _erase_home(connection, home, spared_hub=home.hub_id)
    database.scrub()


async def hub_emptied(database: Database, bus: PlatformBus, event: HubEmptied) -> None:
    """Only a deleted home's hub is emptied, so this may stand in for a late PropertyDeleted."""
    await _have_hub_forget(database, bus, event.device_id)
    await _revoke_hub(database, event.property_id)


async def _have_hub_forget(database: Database, bus: PlatformBus, hub_id: str) -> None:
    """Its results and journal go too, while it is still connected. A release sees to its own."""
    query = select(devices.c.telemetry).where(devices.c.id == hub_id, devices.c.serial.is_(None))
    async with database.read() as connection:
        telemetry = await connection.scalar(query)
    if hub_erasure.last_forgotten(telemetry) is not None:
        await bus.send(hub_id, Channel.RUNS, Forget(release=hub_erasure.stamp(time.time())))
        with outages_as_problems():
            await bus.client.flush()


async def _revoke_hub(database: Database, home_id: str) -> None:
    async with database.write() as connection:
        await _erase_home(connection, await registry.lock_home(connection, home_id))


async def note_mishap(
    database: Database, mishap: Mishap, event: MessageSetAside | HubHeldBack
) -> None:
    at = from_timestamp(event.at).timestamp()
    async with database.write() as connection:
        await record(connection, DeviceInputs(mishaps={event.device_id: [(at, mishap)]}))


async def revoke_overdue_hubs(database: Database) -> None:
    async with database.read() as connection:
        overdue = select(homes.c.id).where(homes.c.revoke_at <= time.time())
        home_ids = (await connection.scalars(overdue)).all()
    for home_id in home_ids:
        await _revoke_hub(database, home_id)


async def forget_the_past(database: Database, keep: timedelta) -> None:
    now = time.time()
    async with database.write() as connection:
        if not await due_work.claim(connection, Chore.RETENTION, now, now + RETENTION_INTERVAL):
            return
    await history.forget_before(database, status_changes, datetime.fromtimestamp(now, UTC) - keep)
    # These excuse silence, so they matter for as long as any grace can run.
    before = now - (keep + LONGEST_GRACE).total_seconds()
    for table in (gaps, relay_absences):
        await delete_where(database, table, table.c.ends_at < before)


async def _erase_home(
    connection: AsyncConnection, home: Row[Any], spared_hub: str | None = None
) -> None:
    now, home_id = time.time(), home.id
    if spared_hub in await releases.release_all(connection, home, now):
        spared_hub = None
    theirs = (devices.c.home_id == home_id) & (devices.c.id != (spared_hub or ""))
    await registry.erase(connection, theirs, now)
    tombstone = {
        "deleted": True,
        "time_zone": None,
        "hub_id": spared_hub,
        "revoke_at": now + WAIT_FOR_RECEIPT if spared_hub else None,
    }
    await connection.execute(homes.update().where(homes.c.id == home_id), tombstone)
