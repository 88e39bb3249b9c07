"""Notices a restore from a backup, and ends the queued runs, which a hub may have run already.

A counter rises in the database and is copied to the broker. A database that is behind the copy was
restored.
"""

from contextlib import suppress
from datetime import timedelta
from functools import partial

from sqlalchemy import select

from hearthbeat_chassis.database import insert
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.periodic import every
from hearthbeat_routines import tables
from hearthbeat_routines.core import admission
from hearthbeat_routines.settings import NAME
from hearthbeat_routines.store import run_ledger, runs
from hearthbeat_routines.store.locked_home import lock_home
from hearthbeat_streams import checkpoint
from hearthbeat_streams.runtime import Runtime

INTERVAL = timedelta(seconds=2)


async def keep_checking(runtime: Runtime, replicas: int) -> None:
    """Check regularly and at shutdown, so that the broker is ahead of any backup made meanwhile."""
    try:
        await every(INTERVAL, partial(check, runtime, replicas))
    finally:
        with suppress(Problem):
            await check(runtime, replicas)


async def check(runtime: Runtime, replicas: int) -> None:
    await checkpoint.take(runtime.bus, NAME, replicas, partial(_raise_count, runtime))


async def _raise_count(runtime: Runtime, copied: int | None) -> int:
    async with runtime.database.read() as connection:
        count: int = await connection.scalar(select(tables.checkpoint.c.number)) or 0
        restored = copied is None or copied > count
        queues = await runs.homes_with_queues(connection) if restored else []
    # The queues are ended before the count rises, so that after a crash the restore is noticed
    # again.
    for home_id in queues:
        async with lock_home(runtime, home_id) as locked:
            await run_ledger.advance(locked, admission.Restored())
    count = max(count, copied or 0) + 1
    async with runtime.database.write() as connection:
        row = insert(connection, tables.checkpoint).values(id=1, number=count)
        await connection.execute(
            row.on_conflict_do_update(
                index_elements=["id"],
                set_={"number": count},
                where=tables.checkpoint.c.number < count,  # Another replica may be further on.
            )
        )
    return count
