"""Each webhook's deliveries, in one queue for each home.

Only the first delivery of a queue has a due time, which keeps a home's events in order.
"""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from datetime import datetime
from enum import StrEnum, auto

from pydantic_core import from_json, to_json
from sqlalchemy import ScalarSelect, Text, bindparam, select, text, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Database, lock
from hearthbeat_chassis.prepared import Prepared
from hearthbeat_gateway.tables import webhook_deliveries as deliveries
from hearthbeat_gateway.tables import webhook_last_statuses
from hearthbeat_gateway.webhooks.documents import EventKind

_LOCK = "webhooks"
# A plan that PostgreSQL kept from when the queues were empty would read the whole of a backlog.
_PLAN_AFRESH = text("SET LOCAL plan_cache_mode = force_custom_plan")


class QueueStage(StrEnum):
    BEHIND = auto()
    """An earlier event of its queue must go before it."""
    FIRST = auto()
    SENDING = auto()
    """A replica has claimed it. Its due time is when another replica may take it over."""
    DELIVERED = auto()
    FAILED = auto()


PENDING = (QueueStage.BEHIND, QueueStage.FIRST, QueueStage.SENDING)


def _earliest(stage: QueueStage) -> ScalarSelect[int]:
    """A subquery for the number of a queue's first delivery in this stage.

    It is written as a range of one index. Given equalities, PostgreSQL may choose another index,
    and read a whole backlog.
    """
    other = deliveries.alias().c
    key = tuple_(other.queue, other.webhook_id, other.stage)
    wanted = tuple_(bindparam("name", type_=Text), bindparam("webhook", type_=Text), stage.value)
    in_stage = select(other.number).where(key >= wanted, key <= wanted)
    return in_stage.order_by(*key.clauses, other.number).limit(1).scalar_subquery()


_ADVANCE = Prepared(
    deliveries.update()
    .where(
        deliveries.c.webhook_id == bindparam("webhook"),
        deliveries.c.number == _earliest(QueueStage.BEHIND),
        _earliest(QueueStage.FIRST).is_(None),
        _earliest(QueueStage.SENDING).is_(None),
    )
    .values(stage=QueueStage.FIRST.value)
)


@asynccontextmanager
async def changing(database: Database) -> AsyncIterator[AsyncConnection]:
    """A transaction that holds the one lock on all webhooks and their queues."""
    async with database.write() as connection:
        if not database.is_sqlite:
            await connection.execute(_PLAN_AFRESH)
        await lock(connection, _LOCK)
        yield connection


async def advance(
    connection: AsyncConnection, queues: Iterable[tuple[str, str]], now: datetime
) -> None:
    """Give each (webhook id, queue) a first delivery, unless it has one."""
    each = [{"webhook": id, "name": queue, "due_at": now} for id, queue in dict.fromkeys(queues)]
    await _ADVANCE.run_many(connection, each)


async def erase_home(connection: AsyncConnection, home_id: str, now: datetime) -> None:
    await lock(connection, _LOCK)
    await _keep_releases(connection, home_id, now)
    for column in (deliveries.c.queue, webhook_last_statuses.c.home_id):
        await connection.execute(column.table.delete().where(column == home_id))


async def _keep_releases(connection: AsyncConnection, home_id: str, now: datetime) -> None:
    """Move the home's `device.released` events to their devices' own queues.

    The maker must still hear that a device is free after its home is deleted.
    """
    column, moved = deliveries.c, []
    is_release = column.body.startswith(f'{{"type":"{EventKind.DEVICE_RELEASED}"')
    releases = select(deliveries).where(column.queue == home_id, is_release)
    for row in await connection.execute(releases):
        event = from_json(row.body)
        event["data"]["propertyId"] = None
        values = {"queue": event["data"]["deviceId"], "body": to_json(event).decode()}
        # Clearing `last_attempt_at` keeps an attempt that is under way from recording its result.
        if row.stage in PENDING:
            values |= {"stage": QueueStage.BEHIND.value, "due_at": None, "last_attempt_at": None}
            moved.append((row.webhook_id, values["queue"]))
        this = deliveries.update().filter_by(webhook_id=row.webhook_id, number=row.number)
        await connection.execute(this.values(values))
    await advance(connection, moved, now)
