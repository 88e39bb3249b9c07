"""Deletes the rows that have expired."""

from datetime import datetime, timedelta

from hearthbeat_chassis.database import Database
from hearthbeat_chassis.retention import delete_before
from hearthbeat_gateway.tables import (
    counters,
    deleted_homes,
    idempotency_keys,
    links,
    notifications,
    sessions,
    tags,
)

INTERVAL = timedelta(minutes=10)
# Ample time for every service to have heard of a deletion and dropped the home's data.
DELETION_SETTLES = timedelta(hours=1)
# How long an `Idempotency-Key` is known.
KEY_LIFE = timedelta(days=1)


async def prune(database: Database, keep_notifications: timedelta, now: datetime) -> None:
    for time, before in (
        (sessions.c.expires_at, now),
        (links.c.expires_at, now),
        (counters.c.ends_at, now),
        (idempotency_keys.c.created_at, now - KEY_LIFE),
        (deleted_homes.c.deleted_at, now - DELETION_SETTLES),
        (notifications.c.created_at, now - keep_notifications),
        (tags.c.heard_at, now - keep_notifications),
    ):
        await delete_before(database, time, before)
