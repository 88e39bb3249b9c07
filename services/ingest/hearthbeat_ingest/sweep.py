"""The sweep: records status changes, and tells households of mishaps.

Reads work out a status by themselves, so they never wait for the sweep.
"""

import math
from collections.abc import Awaitable, Callable
from datetime import UTC, timedelta

from sqlalchemy import select

from hearthbeat.common.v1.common_pb2 import NOTIFICATION_KIND_ATTENTION, NotificationRaised
from hearthbeat.ingest.v1.ingest_pb2 import DeviceStatusChanged, UnclaimedStatusChanged
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.ids import new_id
from hearthbeat_chassis.row_locks import take_unlocked
from hearthbeat_ingest import attention, metrics, render
from hearthbeat_ingest.core import hub_erasure, mishaps
from hearthbeat_ingest.core.kinds import DeviceKind
from hearthbeat_ingest.core.status import Status
from hearthbeat_ingest.store import judged_devices, registry
from hearthbeat_ingest.store.device_writes import ColumnValues, update_each
from hearthbeat_ingest.store.gap_records import HEARD_TO
from hearthbeat_ingest.tables import NO_HOME, devices, status_changes
from hearthbeat_model.releases import Forget
from hearthbeat_model.topics import Channel
from hearthbeat_streams import event_outbox

BATCH = 500
# A device that is not online is judged again after this long. A gap that is noticed late, or its
# relay's return, can change its status with no message from the device.
SECOND_LOOK = timedelta(seconds=15).total_seconds()
SOONEST_LOOK = timedelta(milliseconds=500).total_seconds()
# The least time between two entries of one device's history.
APART = timedelta(milliseconds=1).total_seconds()
# How often a released hub is told again to forget its last home.
REMINDER = timedelta(seconds=5).total_seconds()

SendToHub = Callable[[str, Channel, Forget], Awaitable[None]]


async def sweep(database: Database, send: SendToHub) -> timedelta | None:
    """Judge the devices that are due, as of the time up to which the streams have been read.

    Falling behind then delays the history, and never makes it wrong.
    """
    async with database.write() as connection:
        now = await connection.scalar(select(HEARD_TO)) or 0.0
        due = judged_devices.DEVICES.where(devices.c.sweep_at <= now).order_by(devices.c.sweep_at)
        batch = await judged_devices.many(connection, take_unlocked(due, BATCH, of=devices), now)
        changes: dict[str, ColumnValues] = {}
        events: list[DeviceStatusChanged | UnclaimedStatusChanged] = []
        notifications = []
        for judged in batch:
            row, verdict = judged.row, judged.verdict
            changes[row.id] = {"sweep_at": _next_look(judged, now)}
            tallies = mishaps.load(row.mishaps)
            if untold := mishaps.untold(tallies, now):
                if row.home_id != NO_HOME:
                    notifications += _notifications(judged, untold, now)
                told = {mishap: tally._replace(told=True) for mishap, tally in untold.items()}
                changes[row.id]["mishaps"] = mishaps.dump({**tallies, **told})
            if verdict.status != row.swept_status:
                at = max(_began(judged, now), row.swept_since + APART)
                changes[row.id] |= {"swept_status": verdict.status, "swept_since": at}
                is_claimed = row.home_id != NO_HOME
                events.append(
                    (DeviceStatusChanged if is_claimed else UnclaimedStatusChanged)(
                        device=render.device(judged, now),
                        previous=render.STATUSES[row.swept_status],
                        at=render.timestamp(at),
                    )
                )
                metrics.STATUS_CHANGES.add(1, {"status": verdict.status.value})
        await update_each(connection, changes)
        if events:
            entries = [registry.history_entry(it.device, it.at.ToDatetime(UTC)) for it in events]
            await connection.execute(status_changes.insert(), entries)
        await event_outbox.announce(connection, *events, *notifications)
    for judged in batch:
        if release := _release_to_forget(judged):
            await send(judged.row.id, Channel.RUNS, Forget(release=release))
    return timedelta() if len(batch) == BATCH else None


def _notifications(
    judged: judged_devices.JudgedDevice, untold: mishaps.Tallies, now: float
) -> list[NotificationRaised]:
    return [
        NotificationRaised(
            id=new_id("note"),
            property_id=judged.row.home_id,
            kind=NOTIFICATION_KIND_ATTENTION,
            text=render.attention_item(judged, trouble, now).explanation,
            created_at=render.timestamp(now),
        )
        for trouble in attention.beside_status(judged, now)
        if trouble.reason in untold
    ]


def _began(judged: judged_devices.JudgedDevice, now: float) -> float:
    verdict = judged.verdict
    if verdict.status is Status.ONLINE:
        return max(verdict.since, judged.subject.evidence.session_start)
    return verdict.since if verdict.status is Status.OFFLINE else now


def _next_look(judged: judged_devices.JudgedDevice, now: float) -> float | None:
    row, _, verdict = judged
    at = verdict.holds_until
    if verdict.status is not Status.ONLINE and (row.relay_id or verdict.status != row.swept_status):
        at = min(at, now + SECOND_LOOK)
    if _release_to_forget(judged) and hub_erasure.last_forgotten(row.telemetry) is not None:
        at = min(at, now + REMINDER)
    return None if at == math.inf else max(at, now + SOONEST_LOOK)


def _release_to_forget(judged: judged_devices.JudgedDevice) -> int | None:
    """Give the release for which a hub that can be reached has yet to empty itself."""
    row, _, verdict = judged
    is_released_hub = row.kind == DeviceKind.HUB and row.home_id == NO_HOME
    if not (is_released_hub and row.released_at and verdict.status is Status.ONLINE):
        return None
    release = hub_erasure.stamp(row.released_at)
    return None if hub_erasure.last_forgotten(row.telemetry) == release else release
