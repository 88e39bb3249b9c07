"""Moves stored times back when the broker's clock was put back.

The latest time always wins a merge, so new evidence would never replace them.
"""

from datetime import UTC, datetime

from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_ingest.core.evidence import NEVER
from hearthbeat_ingest.core.gaps import ListeningRecord, Span
from hearthbeat_ingest.core.status import Status, after_setback, subject_of
from hearthbeat_ingest.store import gap_records
from hearthbeat_ingest.store.device_writes import ColumnValues, evidence_of, update_each
from hearthbeat_ingest.tables import (
    EVIDENCE,
    chores,
    devices,
    evictions,
    gaps,
    relay_absences,
    status_changes,
)


async def apply(connection: AsyncConnection, now: float, seconds: float) -> None:
    """Correct for a clock that went back by `seconds`.

    Each stream meets the jump at its own point, so this may run several times for one jump.
    """
    cut = gaps.delete().where(gaps.c.ends_at > now).returning(gaps.c.starts_at)
    if starts := [start for start in await connection.scalars(cut) if start < now]:
        await gap_records.add_gaps(connection, [Span(min(starts), now)], "no_ticks")
    await connection.execute(relay_absences.delete().where(relay_absences.c.ends_at > now))
    for table in (chores, evictions):
        await connection.execute(table.update().values(due_at=NEVER))
    await _move_history(connection, datetime.fromtimestamp(now, UTC))

    listening = ListeningRecord(now, await gap_records.gaps_since(connection, NEVER))
    columns = devices.c["id", "kind", "grace_seconds", "swept_status", "swept_since"]
    everyone = select(*columns, *EVIDENCE).order_by(devices.c.id).with_for_update()
    changes: dict[str, ColumnValues] = {}
    for row in await connection.execute(everyone):
        subject = subject_of(evidence_of(row), row.kind, row.grace_seconds)
        was_offline = row.swept_status == Status.OFFLINE
        changes[row.id] = {
            **after_setback(subject, listening, seconds, was_offline=was_offline)._asdict(),
            "swept_since": min(row.swept_since, now),
            "sweep_at": NEVER,
        }
    await update_each(connection, changes)


async def _move_history(connection: AsyncConnection, now: datetime) -> None:
    """Of the changes that now lie ahead, keep each device's last, as of now."""
    ahead, later = status_changes.c.at >= now, status_changes.alias()
    replaced = exists().where(
        later.c.subject_id == status_changes.c.subject_id, later.c.at > status_changes.c.at
    )
    await connection.execute(status_changes.delete().where(ahead, replaced))
    await connection.execute(status_changes.update().where(ahead).values(at=now))
