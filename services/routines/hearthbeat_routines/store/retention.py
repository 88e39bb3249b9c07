"""Forgetting what is older than the retention period."""

from datetime import datetime, timedelta

from sqlalchemy import select

from hearthbeat_chassis.bus import KEEP_MESSAGES
from hearthbeat_chassis.database import Database
from hearthbeat_routines.tables import effects, homes, hubs, routines, runs

BATCH = 1000
KEEP_EFFECTS = timedelta(days=1)


async def prune(database: Database, retention: timedelta, now: datetime) -> None:
    # A tombstone must outlast any event that the streams could still deliver.
    tombstones = max(retention, 2 * KEEP_MESSAGES)
    for column, life in (
        (runs.c.stored_at, retention),
        (effects.c.created_at, KEEP_EFFECTS),
        (routines.c.deleted_at, tombstones),
        (hubs.c.deleted_at, tombstones),
        (homes.c.deleted_at, tombstones),
    ):
        (key,) = column.table.primary_key
        old = select(key).where(column < now - life).limit(BATCH)
        deleted = BATCH
        while deleted == BATCH:
            async with database.write() as connection:
                deleted = (
                    await connection.execute(column.table.delete().where(key.in_(old)))
                ).rowcount
