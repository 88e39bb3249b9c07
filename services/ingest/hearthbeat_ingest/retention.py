"""Deletes status history, gaps and relays' absences that are too old to keep."""

import time
from datetime import UTC, datetime, timedelta

from hearthbeat_chassis.database import Database
from hearthbeat_chassis.retention import delete_where
from hearthbeat_ingest.core.kinds import LONGEST_GRACE
from hearthbeat_ingest.store import due_work
from hearthbeat_ingest.store.due_work import Chore
from hearthbeat_ingest.tables import gaps, relay_absences, status_changes
from hearthbeat_records import history

RETENTION_INTERVAL = timedelta(hours=1).total_seconds()


async def forget_the_past(database: Database, keep: timedelta) -> None:
    now = time.time()
    async with database.write() as connection:
        if not await due_work.claim(connection, Chore.RETENTION, now, now + RETENTION_INTERVAL):
            return
    await history.forget_before(database, status_changes, datetime.fromtimestamp(now, UTC) - keep)
    # Gaps and relays' absences excuse silence, so they matter for as long as any grace can run.
    before = now - (keep + LONGEST_GRACE).total_seconds()
    for table in (gaps, relay_absences):
        await delete_where(database, table, table.c.ends_at < before)
