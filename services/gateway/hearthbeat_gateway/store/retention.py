"""Removing what has expired."""

from datetime import datetime, timedelta

from sqlalchemy import select

from hearthbeat_chassis.database import Database
from hearthbeat_gateway.tables import counters, deleted_properties, notifications, sessions

INTERVAL = timedelta(minutes=10)
# Ample time for every service to have heard of a deletion and dropped the property's data.
DELETION_SETTLES = timedelta(hours=1)
BATCH = 1000


async def prune(database: Database, keep_notifications: timedelta, now: datetime) -> None:
    for time, before in (
        (sessions.c.expires_at, now),
        (counters.c.ends_at, now),
        (deleted_properties.c.deleted_at, now - DELETION_SETTLES),
        (notifications.c.created_at, now - keep_notifications),
    ):
        (key,) = time.table.primary_key
        batch = select(key).where(time < before).limit(BATCH)
        expired = time.table.delete().where(key.in_(batch), time < before)
        removed = BATCH
        while removed == BATCH:
            async with database.write() as connection:
                removed = (await connection.execute(expired)).rowcount
