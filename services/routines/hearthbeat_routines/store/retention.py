"""Forgetting what is older than the retention period."""

from datetime import datetime, timedelta

from hearthbeat_chassis.bus import KEEP_MESSAGES
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.retention import delete_before, delete_where
from hearthbeat_routines.tables import effects, homes, hubs, routines, runs, versions

KEEP_EFFECTS = timedelta(days=1)


async def prune(database: Database, retention: timedelta, now: datetime) -> None:
    # A tombstone must outlast any event that the streams could still deliver.
    tombstones = max(retention, 2 * KEEP_MESSAGES)
    for column, life in (
        (runs.c.stored_at, retention),
        (effects.c.created_at, KEEP_EFFECTS),
        (routines.c.deleted_at, tombstones),
        (versions.c.replaced_at, tombstones),
        (hubs.c.deleted_at, tombstones),
        (homes.c.deleted_at, tombstones),
    ):
        await delete_before(database, column, now - life)


async def forget_history(database: Database, property_id: str) -> None:
    """A deleted home's past runs, which may be too many for the transaction that erases it."""
    await delete_where(database, runs, runs.c.property_id == property_id, runs.c.due_at.is_(None))
