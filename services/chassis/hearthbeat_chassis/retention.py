"""Deleting old rows in transactions short enough to hold nothing up."""

from datetime import datetime

from sqlalchemy import Column, select

from hearthbeat_chassis.database import Database

BATCH = 1000


async def delete_before(database: Database, time: Column[datetime], before: datetime) -> None:
    (key,) = time.table.primary_key
    batch = select(key).where(time < before).limit(BATCH)
    # The second test spares a row that another replica has renewed meanwhile.
    expired = time.table.delete().where(key.in_(batch), time < before)
    deleted = BATCH
    while deleted == BATCH:
        async with database.write() as connection:
            deleted = (await connection.execute(expired)).rowcount
