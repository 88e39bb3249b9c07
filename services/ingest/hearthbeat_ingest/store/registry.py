"""Adding, changing and removing devices, and choosing a home's hub."""

import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.ingest.v1.ingest_pb2 import Device, DeviceDeleted, HubAssigned
from hearthbeat_chassis.database import insert, lock
from hearthbeat_chassis.errors import NOT_FOUND
from hearthbeat_chassis.ids import new_id
from hearthbeat_ingest import errors
from hearthbeat_ingest.core import access
from hearthbeat_ingest.core.evidence import NEVER
from hearthbeat_ingest.core.kinds import HABITS, LONGEST_GRACE, DeviceKind
from hearthbeat_ingest.core.status import Status
from hearthbeat_ingest.store.device_writes import ColumnValues, in_chunks, update_each
from hearthbeat_ingest.store.judged_devices import DeviceRow
from hearthbeat_ingest.tables import devices, evictions, homes, relay_absences, status_changes
from hearthbeat_model.document import is_id
from hearthbeat_streams import event_outbox

# A relay's permissions name each hub, and must fit in one message to the broker.
MAX_HUBS_PER_RELAY = 1000


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().casefold())


async def lock_home(connection: AsyncConnection, home_id: str) -> Row[Any]:
    """Lock a home and give its row.

    A request can outrun the event that announces its home, so a missing row is created.
    """
    await lock(connection, home_id)
    own = select(homes).where(homes.c.id == home_id)
    if row := (await connection.execute(own)).first():
        return row
    made = homes.insert().values(id=home_id).returning(homes)
    return (await connection.execute(made)).one()


async def lock_living_home(connection: AsyncConnection, home_id: str) -> Row[Any]:
    if is_id(home_id) and not (row := await lock_home(connection, home_id)).deleted:
        return row
    raise NOT_FOUND(what="home")


async def add(
    connection: AsyncConnection,
    home_id: str,
    name: str,
    kind: DeviceKind,
    grace: int | None,
    password: str,
    now: float,
) -> str:
    device_id = new_id("dev")
    device = {
        "id": device_id,
        "home_id": home_id,
        "kind": kind,
        "grace_seconds": grace,
        "password_hash": access.hashed(password),
        "created_at": now,
        "swept_status": Status.NOT_HEARD_FROM,
        "swept_since": NEVER,
        **naming(name),
    }
    await connection.execute(devices.insert(), device)
    return device_id


def naming(name: str) -> ColumnValues:
    return {"name": name, "folded_name": folded(name)}


def factory_naming(model: str, serial: str) -> ColumnValues:
    return naming(f"{model} {serial}")


def check_grace(kind: str, seconds: int | None) -> None:
    shortest = int(HABITS[kind].rule.value.shortest.total_seconds())
    longest = int(LONGEST_GRACE.total_seconds())
    if seconds is not None and not shortest <= seconds <= longest:
        raise errors.GRACE_OUT_OF_RANGE(
            "graceSeconds", shortest=shortest, longest=longest, kind=kind
        )


async def set_relay(
    connection: AsyncConnection, hub: DeviceRow, relay_id: str | None, now: float
) -> None:
    if relay_id == hub.relay_id:
        return
    if relay_id:
        if hub.kind != DeviceKind.HUB:
            raise errors.ONLY_HUBS_ARE_RELAYED("relayId")
        await _require_kind(connection, hub.home_id, relay_id, DeviceKind.RELAY, "relayId")
        count = await connection.scalar(select(func.count()).where(devices.c.relay_id == relay_id))
        if (count or 0) >= MAX_HUBS_PER_RELAY:
            raise errors.RELAY_FULL("relayId", limit=MAX_HUBS_PER_RELAY)
    change: ColumnValues = {"relay_id": relay_id, "relay_voice": None, "sweep_at": NEVER}
    await update_each(connection, {hub.id: change})
    await _renew_access(connection, [each for each in (hub.relay_id, relay_id) if each], now)


async def set_password(
    connection: AsyncConnection, device_id: str, password: str, now: float
) -> None:
    await update_each(connection, {device_id: {"password_hash": access.hashed(password)}})
    await _renew_access(connection, [device_id], now)


async def remove(
    connection: AsyncConnection, home: Row[Any], device: DeviceRow, now: float
) -> None:
    await event_outbox.announce(connection, DeviceDeleted(property_id=home.id, device_id=device.id))
    await detach(connection, home, device, now)
    await erase(connection, devices.c.id == device.id, now)


async def detach(
    connection: AsyncConnection, home: Row[Any], device: DeviceRow, now: float
) -> None:
    """End a device's ties to its home's other devices, and its place as the home's hub."""
    await set_relay(connection, device, None, now)
    its_hubs = devices.update().where(devices.c.relay_id == device.id)
    freed = await connection.execute(
        its_hubs.values(relay_id=None, relay_voice=None, sweep_at=NEVER)
    )
    if freed.rowcount:
        await _renew_access(connection, [device.id], now)
    if home.hub_id == device.id:
        await _set_hub(connection, home, None)


async def erase(connection: AsyncConnection, which: ColumnElement[bool], now: float) -> None:
    # Delete the devices before their history, because the sweep writes history only for a device
    # that it has locked.
    ids = (await connection.scalars(devices.delete().where(which).returning(devices.c.id))).all()
    await forget_history(connection, ids)
    await _evict(connection, ids, now)


async def forget_history(connection: AsyncConnection, ids: Sequence[str]) -> None:
    for chunk in in_chunks(ids):
        for owner in (status_changes.c.subject_id, relay_absences.c.relay_id):
            await connection.execute(owner.table.delete().where(owner.in_(chunk)))


def history_entry(device: Device, at: datetime) -> ColumnValues:
    return {
        "subject_id": device.id,
        "at": at,
        "status": device.status,
        "reason": device.reason,
        "explanation": device.explanation,
    }


async def offer_hub(
    connection: AsyncConnection, home: Row[Any], device_id: str, *, by_owner: bool
) -> None:
    """A hub that joins a home without one is assigned, if it is the first or an owner's."""
    never_had_a_hub = home.hub_revision == 0
    if not home.hub_id and (never_had_a_hub or by_owner):
        await assign_hub(connection, home, device_id)


async def assign_hub(connection: AsyncConnection, home: Row[Any], device_id: str) -> None:
    await _require_kind(connection, home.id, device_id, DeviceKind.HUB, "deviceId")
    if home.hub_id != device_id:
        await _set_hub(connection, home, device_id)


async def _set_hub(connection: AsyncConnection, home: Row[Any], device_id: str | None) -> None:
    revision = home.hub_revision + 1
    own = homes.update().where(homes.c.id == home.id)
    await connection.execute(own.values(hub_id=device_id, hub_revision=revision))
    event = HubAssigned(property_id=home.id, device_id=device_id, revision=revision)
    await event_outbox.announce(connection, event)


async def _require_kind(
    connection: AsyncConnection, home_id: str, device_id: str, kind: DeviceKind, field: str
) -> None:
    own = select(devices.c.kind).where(devices.c.id == device_id, devices.c.home_id == home_id)
    if not is_id(device_id) or await connection.scalar(own) != kind:
        raise errors.WRONG_DEVICE(field, kind=kind)


async def _renew_access(connection: AsyncConnection, ids: Sequence[str], now: float) -> None:
    """End these devices' sessions, since the broker sets a session's rights only as it connects."""
    renewed = devices.update().values(access_revision=devices.c.access_revision + 1)
    await connection.execute(renewed.where(devices.c.id.in_(ids)))
    await _evict(connection, ids, now)


async def _evict(connection: AsyncConnection, ids: Sequence[str], now: float) -> None:
    if ids:
        times = {"ordered_at": now, "due_at": NEVER}
        order = insert(connection, evictions).on_conflict_do_update(
            index_elements=["device_id"], set_=times
        )
        await connection.execute(order, [{"device_id": each, **times} for each in ids])
