"""The database's side of sending: what is due, claiming it, and recording how it went."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Database
from hearthbeat_chassis.prepared import Prepared, among
from hearthbeat_gateway.tables import webhook_deliveries as deliveries
from hearthbeat_gateway.tables import webhooks
from hearthbeat_gateway.webhooks import queues, retries, signed_post
from hearthbeat_gateway.webhooks.queues import QueueStage
from hearthbeat_gateway.webhooks.retries import AttemptOutcome

# How long a claim lasts. After it, another replica takes over what a dead one was sending.
CLAIM = signed_post.TIMEOUT + timedelta(seconds=5)

_column = deliveries.c
_OF_WEBHOOK = _column.webhook_id == bindparam("webhook")
_NEXT_DUE = select(func.min(_column.due_at)).where(
    _column.webhook_id == webhooks.c.id, _column.due_at.is_not(None)
)
_WEBHOOKS = Prepared(select(webhooks, _NEXT_DUE.scalar_subquery().label("due_at")))
_WEBHOOK = Prepared(select(webhooks).where(webhooks.c.id == bindparam("webhook")))
_SAVE_HEALTH = Prepared(webhooks.update().where(webhooks.c.id == bindparam("webhook")))
_DUE = select(_column.number).where(_OF_WEBHOOK, _column.due_at <= bindparam("now"))
_OLDEST_DUE = Prepared(_DUE.order_by(_column.due_at).limit(retries.AT_ONCE))
_NEWEST_DUE = Prepared(_DUE.order_by(_column.due_at.desc()).limit(1))
_CLAIM = Prepared(
    deliveries.update()
    .where(_OF_WEBHOOK, among(_column.number, "numbers"))
    .values(stage=QueueStage.SENDING.value, attempts=_column.attempts + 1)
    .returning(*_column["number", "id", "queue", "attempts", "last_attempt_at", "body"])
)
# This matches nothing if staff skipped the delivery meanwhile, or another replica took it over.
_SETTLE = Prepared(
    deliveries.update().where(
        _OF_WEBHOOK,
        _column.number == bindparam("key"),
        _column.last_attempt_at == bindparam("claimed_at"),
        _column.due_at.is_not(None),
    )
)


@dataclass(frozen=True)
class DeliveryAttempt:
    number: int
    id: str
    queue: str
    count: int
    """How many attempts the delivery has had, including this one."""
    claimed_at: datetime
    body: str


Finished = Sequence[tuple[DeliveryAttempt, AttemptOutcome]]


@dataclass(frozen=True)
class _Health:
    enabled: bool
    failures: int
    last_error: str | None
    paused_until: datetime


async def survey(database: Database) -> list[Any]:
    """Every row of `webhooks`, with the `due_at` of its next delivery."""
    async with database.read() as connection:
        return await _WEBHOOKS.rows(connection)


async def exchange(
    database: Database, webhook_id: str, finished: Finished, room: int, now: datetime
) -> list[DeliveryAttempt]:
    """Record the attempts that have finished and claim up to `room` more, in one commit."""
    async with queues.changing(database) as connection:
        if not (rows := await _WEBHOOK.rows(connection, webhook=webhook_id)):
            return []
        [row] = rows
        before = health = _Health(row.enabled, row.failures, row.last_error, row.paused_until)
        for _, outcome in finished:
            health = _after(health, outcome, now)
        await _settle(connection, webhook_id, finished, now)
        claimed = []
        if room and health.enabled and health.paused_until <= now:
            is_slowed = retries.is_slowed(health.failures)
            # A slowed webhook tries its newest delivery, so a few homes that always fail cannot use
            # up all its attempts.
            due = _NEWEST_DUE if is_slowed else _OLDEST_DUE
            found = await due.rows(connection, webhook=webhook_id, now=now)
            claimed = await _claim(connection, webhook_id, [it.number for it in found[:room]], now)
            if is_slowed and claimed:
                health = _Health(True, health.failures, health.last_error, now + retries.SLOW_PACE)
        if health != before:
            await _SAVE_HEALTH.rows(connection, webhook=webhook_id, **vars(health))
    return claimed


def _after(health: _Health, outcome: AttemptOutcome, now: datetime) -> _Health:
    if outcome.error is None:
        paused_until = now if retries.is_slowed(health.failures) else health.paused_until
        return _Health(health.enabled, 0, None, paused_until)
    return _Health(
        enabled=health.enabled and not outcome.is_gone,
        failures=min(health.failures + 1, retries.FAILURES_TO_SLOW),
        last_error=outcome.error,
        paused_until=max(health.paused_until, now + outcome.asked_pause),
    )


async def _settle(
    connection: AsyncConnection, webhook_id: str, finished: Finished, now: datetime
) -> None:
    delivered, failed = [], []
    for attempt, outcome in finished:
        row = {
            "webhook": webhook_id,
            "key": attempt.number,
            "claimed_at": attempt.claimed_at,
            "last_error": outcome.error,
        }
        if outcome.error is None:
            kept = now + retries.KEPT_FOR
            delivered.append(
                row | {"stage": QueueStage.DELIVERED, "due_at": None, "expires_at": kept}
            )
        else:
            again = now + retries.pause_after(attempt.count, random.random())
            failed.append(row | {"stage": QueueStage.FIRST, "due_at": again})
    await _SETTLE.run_many(connection, delivered)
    await _SETTLE.run_many(connection, failed)
    moved = ((webhook_id, attempt.queue) for attempt, outcome in finished if not outcome.error)
    await queues.advance(connection, moved, now)


async def _claim(
    connection: AsyncConnection, webhook_id: str, numbers: Sequence[int], now: datetime
) -> list[DeliveryAttempt]:
    if not numbers:
        return []
    rows = await _CLAIM.rows(
        connection, webhook=webhook_id, numbers=numbers, due_at=now + CLAIM, last_attempt_at=now
    )
    return [DeliveryAttempt(*row) for row in rows]
