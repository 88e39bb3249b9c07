"""The audit log's background work: filling in the results of runs, and removing old entries."""

import asyncio
from datetime import datetime, timedelta

from hearthbeat_chassis import times
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.periodic import every
from hearthbeat_chassis.retention import delete_before
from hearthbeat_gateway.audit import locks
from hearthbeat_gateway.store import retention
from hearthbeat_gateway.tables import audit_entries, past_owners
from hearthbeat_gateway.web.handler import GatewayParts


async def run(parts: GatewayParts, keep: timedelta) -> None:
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(every(locks.RUN_CHECK_INTERVAL, lambda: locks.settle_runs(parts)))
        tasks.create_task(
            every(retention.INTERVAL, lambda: prune(parts.database, times.now() - keep))
        )


async def prune(database: Database, before: datetime) -> None:
    await delete_before(database, audit_entries.c.at, before)
    await delete_before(database, past_owners.c.deleted_at, before)
