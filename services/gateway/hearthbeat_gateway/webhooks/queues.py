"""Each webhook's deliveries, in one queue for each home. Only a queue's first has a due time."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from datetime import datetime
from enum import StrEnum, auto

from sqlalchemy import bindparam, exists, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Database, lock
from hearthbeat_chassis.prepared import Prepared
from hearthbeat_gateway.tables import webhook_deliveries as deliveries
from hearthbeat_gateway.tables import webhook_last_statuses

_LOCK = "webhooks"


class Stage(StrEnum):
    BEHIND = auto()
    """An earlier event of its queue must go before it."""
    FIRST = auto()
    SENDING = auto()
    """Its due time is when another replica may take it over."""
    DELIVERED = auto()
    FAILED = auto()


PENDING = (Stage.BEHIND, Stage.FIRST, Stage.SENDING)

_other = deliveries.alias()
_IN_QUEUE = (_other.c.queue == bindparam("name"), _other.c.webhook_id == bindparam("webhook"))
_EARLIEST = (
    select(_other.c.number)
    .where(*_IN_QUEUE, _other.c.stage == Stage.BEHIND.value)
    .order_by(_other.c.number)
    .limit(1)
)
_ADVANCE = Prepared(
    deliveries.update()
    .where(
        deliveries.c.webhook_id == bindparam("webhook"),
        deliveries.c.number == _EARLIEST.scalar_subquery(),
        ~or_(
            exists().where(*_IN_QUEUE, _other.c.stage == Stage.FIRST.value),
            exists().where(*_IN_QUEUE, _other.c.stage == Stage.SENDING.value),
        ),
    )
    .values(stage=Stage.FIRST.value)
)


@asynccontextmanager
async def changing(database: Database) -> AsyncIterator[AsyncConnection]:
    """A transaction beside which no other changes a webhook or a queue."""
    async with database.write() as connection:
        await lock(connection, _LOCK)
        yield connection


async def advance(
    connection: AsyncConnection, queues: Iterable[tuple[str, str]], now: datetime
) -> None:
    """Give each (webhook id, queue) a first delivery, unless it has one."""
    each = [{"webhook": id, "name": queue, "due_at": now} for id, queue in dict.fromkeys(queues)]
    await _ADVANCE.run_many(connection, each)


async def erase_home(connection: AsyncConnection, home_id: str) -> None:
    await lock(connection, _LOCK)
    for column in (deliveries.c.queue, webhook_last_statuses.c.property_id):
        await connection.execute(column.table.delete().where(column == home_id))
