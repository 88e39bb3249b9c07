"""The homes whose rooms or things have changed since they were last fetched."""

from datetime import datetime
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import insert
from hearthbeat_chassis.row_locks import take_unlocked
from hearthbeat_routines.tables import stale_layouts as stale


async def note(connection: AsyncConnection, home_id: str, revision: int, now: datetime) -> None:
    values = {"revision": revision, "due_at": now}
    row = insert(connection, stale).values(home_id=home_id, **values)
    await connection.execute(
        row.on_conflict_do_update(
            index_elements=["property_id"], set_=values, where=stale.c.revision < revision
        )
    )


async def next_due(connection: AsyncConnection) -> datetime | None:
    soonest: datetime | None = await connection.scalar(select(func.min(stale.c.due_at)))
    return soonest


async def claim(
    connection: AsyncConnection, now: datetime, until: datetime, limit: int
) -> list[Any]:
    due = select(stale).where(stale.c.due_at <= now).order_by(stale.c.due_at)
    rows = list(await connection.execute(take_unlocked(due, limit)))
    taken = stale.c.home_id.in_([row.home_id for row in rows])
    await connection.execute(stale.update().where(taken).values(due_at=until))
    return rows


async def postpone(connection: AsyncConnection, home_id: str, until: datetime) -> None:
    own = stale.c.home_id == home_id
    await connection.execute(stale.update().where(own).values(due_at=until))


async def settle(connection: AsyncConnection, home_id: str, revision: int) -> None:
    """Mark the layout as fetched, unless a change newer than `revision` has been noted since."""
    own = stale.c.home_id == home_id
    await connection.execute(stale.delete().where(own, stale.c.revision <= revision))
