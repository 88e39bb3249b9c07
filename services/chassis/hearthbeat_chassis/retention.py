"""Deletes old rows in transactions that are too short to delay other work.

Replicas that do so at the same time take different rows.
"""

from datetime import datetime

from sqlalchemy import Column, ColumnElement, Table, select, tuple_

from hearthbeat_chassis.database import Database
from hearthbeat_chassis.row_locks import take_unlocked

BATCH = 1000


async def delete_where(database: Database, table: Table, *expired: ColumnElement[bool]) -> None:
    batch = take_unlocked(select(*table.primary_key).where(*expired), BATCH).correlate(None)
    delete = table.delete().where(tuple_(*table.primary_key).in_(batch))
    deleted = BATCH
    while deleted >= BATCH:
        async with database.write() as connection:
            deleted = (await connection.execute(delete)).rowcount


async def delete_before(database: Database, time: Column[datetime], before: datetime) -> None:
    await delete_where(database, time.table, time < before)
