"""Handles other services' events, and erases a deleted home once its hub has been emptied."""

import time
from datetime import timedelta
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Row, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.gateway.v1.events_pb2 import HOSTING_SELF_HOSTED, PropertyChanged, PropertyDeleted
from hearthbeat.ingest.v1.ingest_pb2 import HubHeldBack, MessageSetAside
from hearthbeat.routines.v1.routines_pb2 import HubEmptied
from hearthbeat_chassis.bus import outages_as_problems
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.times import from_timestamp
from hearthbeat_ingest.core import hub_erasure
from hearthbeat_ingest.core.mishaps import Mishap
from hearthbeat_ingest.factory import releases
from hearthbeat_ingest.store import registry
from hearthbeat_ingest.store.device_writes import DeviceInputs, record
from hearthbeat_ingest.tables import devices, homes
from hearthbeat_model.releases import Forget
from hearthbeat_model.topics import Channel
from hearthbeat_streams.platform_bus import PlatformBus

# How long a deleted home's hub may stay connected to be told to forget its routines.
WAIT_FOR_RECEIPT = timedelta(seconds=60).total_seconds()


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
    """Finish erasing a deleted home, now that its hub has dropped its routines.

    Only a deleted home's hub is emptied, so this event may stand in for a late `PropertyDeleted`.
    """
    await _have_hub_forget(database, bus, event.device_id)
    await _revoke_hub(database, event.property_id)


async def _have_hub_forget(database: Database, bus: PlatformBus, hub_id: str) -> None:
    """Tell a hub that is still connected to erase its results and journal too.

    A factory hub is left out, because the sweep tells it after its release.
    """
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


async def _erase_home(
    connection: AsyncConnection, home: Row[Any], spared_hub: str | None = None
) -> None:
    """Release or erase a home's devices, and leave a tombstone.

    `spared_hub` stays for a while, to be told to forget its routines.
    """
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
