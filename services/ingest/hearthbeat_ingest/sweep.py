"""Records status changes and tells households of mishaps. Reads never wait for it."""

import math
from datetime import UTC, timedelta

from sqlalchemy import select

from hearthbeat.common.v1.common_pb2 import NOTIFICATION_KIND_ATTENTION, NotificationRaised
from hearthbeat.ingest.v1.ingest_pb2 import DeviceStatusChanged
from hearthbeat_chassis import outbox
from hearthbeat_chassis.claims import unclaimed
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.ids import new_id
from hearthbeat_ingest import attention, metrics, render
from hearthbeat_ingest.core import mishaps
from hearthbeat_ingest.core.status import Status
from hearthbeat_ingest.store import judging
from hearthbeat_ingest.store.listening_time import HEARD_TO
from hearthbeat_ingest.store.recording import Changes, update_each
from hearthbeat_ingest.tables import devices, status_changes

BATCH = 500
# A gap that is noticed late, or news of its relay, can change a status with no news of the device.
SECOND_LOOK = timedelta(seconds=15).total_seconds()
SOONEST_LOOK = timedelta(milliseconds=500).total_seconds()
APART = timedelta(milliseconds=1).total_seconds()


async def sweep(database: Database) -> timedelta | None:
    """Judge as of the time heard to, so that falling behind delays history and never bends it."""
    async with database.write() as connection:
        now = await connection.scalar(select(HEARD_TO)) or 0.0
        due = judging.DEVICES.where(devices.c.sweep_at <= now).order_by(devices.c.sweep_at)
        batch = await judging.many(connection, unclaimed(due, BATCH, of=devices), now)
        changes: dict[str, Changes] = {}
        events, notifications = [], []
        for judged in batch:
            row, verdict = judged.row, judged.verdict
            changes[row.id] = {"sweep_at": _next_look(judged, now)}
            tallies = mishaps.load(row.mishaps)
            if untold := mishaps.untold(tallies, now):
                notifications += _notifications(judged, untold, now)
                told = {mishap: tally._replace(told=True) for mishap, tally in untold.items()}
                changes[row.id]["mishaps"] = mishaps.dump({**tallies, **told})
            if verdict.status != row.swept_status:
                at = max(_began(judged, now), row.swept_since + APART)
                changes[row.id] |= {"swept_status": verdict.status, "swept_since": at}
                events.append(
                    DeviceStatusChanged(
                        device=render.device(judged, now),
                        previous=render.STATUSES[row.swept_status],
                        at=render.timestamp(at),
                    )
                )
                metrics.STATUS_CHANGES.add(1, {"status": verdict.status.value})
        await update_each(connection, changes)
        if events:
            await connection.execute(status_changes.insert(), [_entry(event) for event in events])
        await outbox.announce(connection, *events, *notifications)
    return timedelta() if len(batch) == BATCH else None


def _notifications(
    judged: judging.Judged, untold: mishaps.Tallies, now: float
) -> list[NotificationRaised]:
    return [
        NotificationRaised(
            id=new_id("note"),
            property_id=judged.row.property_id,
            kind=NOTIFICATION_KIND_ATTENTION,
            text=render.attention_item(judged, trouble, now).explanation,
            created_at=render.timestamp(now),
        )
        for trouble in attention.beside_status(judged, now)
        if trouble.reason in untold
    ]


def _began(judged: judging.Judged, now: float) -> float:
    verdict = judged.verdict
    if verdict.status is Status.ONLINE:
        return max(verdict.since, judged.subject.evidence.session_start)
    return verdict.since if verdict.status is Status.OFFLINE else now


def _next_look(judged: judging.Judged, now: float) -> float | None:
    row, _, verdict = judged
    at = verdict.holds_until
    if verdict.status is not Status.ONLINE and (row.relay_id or verdict.status != row.swept_status):
        at = min(at, now + SECOND_LOOK)
    return None if at == math.inf else max(at, now + SOONEST_LOOK)


def _entry(event: DeviceStatusChanged) -> Changes:
    return {
        "subject_id": event.device.id,
        "at": event.at.ToDatetime(UTC),
        "status": event.device.status,
        "reason": event.device.reason,
        "explanation": event.device.explanation,
    }
