"""Dropping a queue that came from a backup, since a hub may have run and forgotten its runs."""

from functools import partial

from sqlalchemy import select

from hearthbeat_chassis import checkpoint
from hearthbeat_chassis.database import insert
from hearthbeat_chassis.runtime import Runtime
from hearthbeat_routines import recording, tables
from hearthbeat_routines.core import admission
from hearthbeat_routines.settings import NAME
from hearthbeat_routines.store import homes, runs
from hearthbeat_routines.visit import visiting


async def check(runtime: Runtime, replicas: int) -> None:
    await checkpoint.take(runtime.bus, NAME, replicas, partial(_raise_count, runtime))


async def _raise_count(runtime: Runtime, copied: int | None) -> int:
    async with runtime.database.read() as connection:
        count: int = await connection.scalar(select(tables.checkpoint.c.number)) or 0
        restored = copied is None or copied > count
        queues = await runs.homes_with_queues(connection) if restored else []
    # These come first, so that a crash leaves the restore to be noticed again.
    for property_id in queues:
        async with visiting(runtime, property_id) as visit:
            home = await homes.installation(visit.connection, property_id)
            await recording.advance(visit, home, admission.Restored())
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
