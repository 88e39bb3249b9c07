"""A factory device leaves its home, and keeps nothing of it. Its credentials and code stay."""

from datetime import timedelta
from typing import Any

from sqlalchemy import Row
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.ingest.v1.ingest_pb2 import DeviceReleased
from hearthbeat_ingest import render
from hearthbeat_ingest.core import hub_erasure
from hearthbeat_ingest.core.evidence import NEVER
from hearthbeat_ingest.core.kinds import DeviceKind
from hearthbeat_ingest.store import judged_devices, registry
from hearthbeat_ingest.store.device_writes import ColumnValues, update_each
from hearthbeat_ingest.store.judged_devices import DeviceRow, JudgedDevice
from hearthbeat_ingest.tables import NO_HOME, devices
from hearthbeat_streams import event_outbox

# Other services tell the order of a device's claims and releases by their times.
_APART = timedelta(milliseconds=1).total_seconds()


def after(earlier: float | None, now: float) -> float:
    """Give `now`, or a time just after `earlier` if that is later."""
    return max(now, (earlier or NEVER) + _APART)


def blank(row: DeviceRow) -> ColumnValues:
    """Give the values that clear all that a household set, or that was heard in its home."""
    return {
        **registry.factory_naming(row.model or "", row.serial or ""),
        **dict.fromkeys(("grace_seconds", "refused_at", "refusal", "mishaps", "health")),
        **dict.fromkeys(("hub_voice", "relay_voice", "creation_key")),
        "telemetry": hub_erasure.without_the_home(row.telemetry)
        if row.kind == DeviceKind.HUB
        else None,
    }


async def release(
    connection: AsyncConnection, home: Row[Any], judged: JudgedDevice, now: float
) -> None:
    """Take a device out of its home. The caller must have locked the home and the device."""
    row = judged.row
    # If the broker's clock is ahead, the open session must still not pass for a later one.
    at = max(after(row.claimed_at, now), judged.subject.evidence.session_start)
    freed: ColumnValues = {"home_id": NO_HOME, "claimed_at": None, "released_at": at}
    await update_each(connection, {row.id: blank(row) | freed | {"sweep_at": NEVER}})
    await registry.forget_history(connection, [row.id])
    event = DeviceReleased(
        property_id=home.id,
        device_id=row.id,
        at=render.timestamp(at),
        serial=row.serial or "",
        model=row.model or "",
        hub_revision=home.hub_revision,
    )
    await event_outbox.announce(connection, event)
    await registry.detach(connection, home, row, now)


async def release_all(connection: AsyncConnection, home: Row[Any], now: float) -> list[str]:
    """Release a deleted home's factory devices, and give their ids."""
    theirs = judged_devices.DEVICES.where(
        devices.c.home_id == home.id, devices.c.serial.is_not(None)
    )
    held = theirs.order_by(devices.c.id).with_for_update(of=devices)
    found = await judged_devices.many(connection, held, now)
    for judged in found:
        await release(connection, home, judged, now)
    return [judged.row.id for judged in found]
