"""A webhook's deliveries as staff see them: listing, replaying, giving up and forgetting."""

import json
import logging
from collections import Counter
from datetime import datetime, timedelta

from opentelemetry import metrics
from sqlalchemy import ColumnElement, RowMapping, and_, func, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import NOT_FOUND
from hearthbeat_chassis.retention import BATCH, delete_where
from hearthbeat_gateway.documents import Listing
from hearthbeat_gateway.store import pages
from hearthbeat_gateway.tables import webhook_deliveries as deliveries
from hearthbeat_gateway.tables import webhooks
from hearthbeat_gateway.webhooks import queues, registry
from hearthbeat_gateway.webhooks.documents import Delivery, DeliveryState, Selection
from hearthbeat_gateway.webhooks.queues import PENDING, QueueStage
from hearthbeat_gateway.webhooks.retries import KEPT_FOR, TRIED_FOR

TIDY_INTERVAL = timedelta(minutes=1)

log = logging.getLogger(__name__)
_meter = metrics.get_meter(__name__)
_given_up = _meter.create_counter(
    "hearthbeat.webhooks.given_up", description="Events not delivered in time, by `webhook`."
)
_lag = _meter.create_gauge(
    "hearthbeat.webhooks.lag", "s", "How long the oldest pending event has waited, by `webhook`."
)

_column = deliveries.c
_STAGES = {
    DeliveryState.PENDING: PENDING,
    DeliveryState.DELIVERED: (QueueStage.DELIVERED,),
    DeliveryState.FAILED: (QueueStage.FAILED,),
}
_STATES = {stage: state for state, stages in _STAGES.items() for stage in stages}


async def page(
    database: Database, webhook_id: str, wanted: Page, only: Selection
) -> Listing[Delivery]:
    async with database.read() as connection:
        await registry.require(connection, webhook_id)
    query = select(deliveries).where(_matching(webhook_id, only))
    rows, token = await pages.fetch(database, query, wanted, _column.number, newest_first=True)
    return Listing(items=[_shown(row) for row in rows], next_page_token=token)


async def replay(database: Database, webhook_id: str, only: Selection, now: datetime) -> int:
    """Queue the selected deliveries again, oldest first, and return how many there were.

    It uses short transactions, so that a long replay holds up no other webhook.
    """
    async with queues.changing(database) as connection:
        await registry.require(connection, webhook_id)
        await registry.try_again_now(connection, webhook_id, now)
        own = _column.webhook_id == webhook_id
        newest = await connection.scalar(select(func.max(_column.number)).where(own)) or 0
    wanted = select(_column.number).where(_matching(webhook_id, only), _column.number <= newest)
    count = after = 0
    while True:
        async with database.read() as connection:
            some = wanted.where(_column.number > after).order_by(_column.number).limit(BATCH)
            numbers = (await connection.scalars(some)).all()
        if not numbers:
            return count
        async with queues.changing(database) as connection:
            await _queue_again(connection, webhook_id, _column.number.in_(numbers), now)
        count, after = count + len(numbers), numbers[-1]


async def replay_one(database: Database, webhook_id: str, id: str, now: datetime) -> Delivery:
    async with queues.changing(database) as connection:
        await _queue_again(connection, webhook_id, _column.id == id, now)
        return await _get(connection, webhook_id, id)


async def skip(database: Database, webhook_id: str, id: str, now: datetime) -> Delivery:
    async with queues.changing(database) as connection:
        await _give_up(connection, and_(_column.webhook_id == webhook_id, _column.id == id), now)
        return await _get(connection, webhook_id, id)


async def tidy(database: Database, now: datetime) -> None:
    """Give up on deliveries after `TRIED_FOR`, and delete finished ones after `KEPT_FOR`."""
    expired = _column.expires_at < now
    await delete_where(database, deliveries, expired, _column.stage.not_in(PENDING))
    key = tuple_(_column.webhook_id, _column.number)
    overdue = select(_column.webhook_id, _column.number).where(expired)
    overdue = overdue.where(_column.stage.in_(PENDING)).order_by(_column.expires_at).limit(BATCH)
    while True:
        async with queues.changing(database) as connection:
            rows = (await connection.execute(overdue)).all()
            if not rows:
                break
            await _give_up(connection, key.in_(overdue.correlate(None)), now)
        for webhook_id, count in Counter(row.webhook_id for row in rows).items():
            log.warning("webhook %s gave up on %d events, which can be replayed", webhook_id, count)
            _given_up.add(count, {"webhook": webhook_id})
    await _measure_lag(database, now)


async def _measure_lag(database: Database, now: datetime) -> None:
    own = select(_column.expires_at).where(_column.webhook_id == webhooks.c.id)
    oldest = (own.where(_column.stage == it).order_by(_column.number).limit(1) for it in PENDING)
    async with database.read() as connection:
        query = select(webhooks.c.id, *(each.scalar_subquery() for each in oldest))
        rows = (await connection.execute(query)).all()
    for id, *ends in rows:
        queued_at = min((end - TRIED_FOR for end in ends if end), default=now)
        _lag.set(max(0, (now - queued_at).total_seconds()), {"webhook": id})


async def _queue_again(
    connection: AsyncConnection, webhook_id: str, which: ColumnElement[bool], now: datetime
) -> None:
    """Each delivery takes its old place in its queue, ahead of the later events that wait."""
    own = _column.webhook_id == webhook_id
    again = {
        "stage": QueueStage.BEHIND,
        "attempts": 0,
        "expires_at": now + TRIED_FOR,
        "due_at": None,
    }
    replayed = (
        deliveries.update().where(own, which, _column.stage != QueueStage.SENDING).values(again)
    )
    names = set(await connection.scalars(replayed.returning(_column.queue)))
    firsts = deliveries.update().where(
        own, _column.queue.in_(names), _column.stage == QueueStage.FIRST
    )
    await connection.execute(firsts.values(stage=QueueStage.BEHIND, due_at=None))
    await queues.advance(connection, ((webhook_id, name) for name in names), now)


async def _give_up(connection: AsyncConnection, which: ColumnElement[bool], now: datetime) -> None:
    failed = {"stage": QueueStage.FAILED, "expires_at": now + KEPT_FOR, "due_at": None}
    pending = deliveries.update().where(which, _column.stage.in_(PENDING)).values(failed)
    rows = await connection.execute(pending.returning(_column.webhook_id, _column.queue))
    await queues.advance(connection, [(row.webhook_id, row.queue) for row in rows], now)


def _matching(webhook_id: str, only: Selection) -> ColumnElement[bool]:
    conditions = [_column.webhook_id == webhook_id]
    if only.since:
        conditions.append(_column.at >= only.since)
    if only.until:
        conditions.append(_column.at < only.until)
    if only.property_id:
        conditions.append(_column.queue == only.property_id)
    if only.state:
        conditions.append(_column.stage.in_(_STAGES[only.state]))
    return and_(*conditions)


async def _get(connection: AsyncConnection, webhook_id: str, id: str) -> Delivery:
    query = select(deliveries).where(_column.webhook_id == webhook_id, _column.id == id)
    if (row := (await connection.execute(query)).mappings().first()) is None:
        raise NOT_FOUND(what="delivery")
    return _shown(row)


def _shown(row: RowMapping) -> Delivery:
    return Delivery(
        id=row["id"],
        state=_STATES[row["stage"]],
        attempts=row["attempts"],
        last_attempt_at=row["last_attempt_at"],
        last_error=row["last_error"],
        next_attempt_at=row["due_at"] if row["stage"] == QueueStage.FIRST else None,
        event=json.loads(row["body"]),
    )
