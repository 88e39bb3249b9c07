"""Forgetting what is older than the retention period."""

from datetime import datetime, timedelta

from sqlalchemy import select

from hearthbeat_chassis.bus import KEEP_MESSAGES
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.retention import delete_before, delete_where
from hearthbeat_routines.tables import effects, homes, hubs, routines, runs, versions

KEEP_EFFECTS = timedelta(days=1)
# A run may wait for a week without a word from its hub, which may then be cut off.
KEEP_OPEN_RUNS = timedelta(days=31)


async def prune(database: Database, retention: timedelta, now: datetime) -> None:
    # A tombstone must outlast any event that the streams could still deliver.
    tombstones = max(retention, 2 * KEEP_MESSAGES)
    for column, life in (
        (runs.c.stored_at, retention + KEEP_OPEN_RUNS),
        (effects.c.created_at, KEEP_EFFECTS),
        (routines.c.deleted_at, tombstones),
        (hubs.c.deleted_at, tombstones),
        (homes.c.deleted_at, tombstones),
    ):
        await delete_before(database, column, now - life)
    await delete_where(database, runs, runs.c.stored_at < now - retention, runs.c.owed_by.is_(None))
    # A home with an open run this old keeps all its old versions, since the run may use or nest any
    # of them.
    edge = now - tombstones
    waiting = select(runs.c.home_id).where(runs.c.owed_by > "", runs.c.created_at < edge)
    unused = versions.c.replaced_at < edge, versions.c.home_id.not_in(waiting)
    await delete_where(database, versions, *unused)


async def forget_history(database: Database, home_id: str) -> None:
    """Delete a home's past runs, which may be too many for the transaction that erases the home."""
    await delete_where(database, runs, runs.c.home_id == home_id, runs.c.due_at.is_(None))
