"""Rate limits, counted in the database so that they hold over all replicas."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import case, literal
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Database, Instant, insert
from hearthbeat_gateway.accounts.credentials import digest
from hearthbeat_gateway.errors import RateLimited
from hearthbeat_gateway.tables import counters

SIGN_IN_WINDOW = timedelta(minutes=5)
# The first limit is low and the others high, so that one stranger cannot lock an account's owner
# out.
FAILURES_PER_ACCOUNT_AND_CLIENT = 10
FAILURES_PER_ACCOUNT = 100
FAILURES_PER_CLIENT = 100

APP_WINDOW = timedelta(minutes=1)
# A replica takes an app's allowance from the database in this many portions, so that most requests
# need no write.
PORTIONS = 100

PHONE_WINDOW = timedelta(minutes=1)
# This is high because OwnTracks sends its whole queue after a time offline, and on iOS drops what
# is refused.
REPORTS_PER_PHONE = 600


@asynccontextmanager
async def guessing(
    database: Database, account: str, client: str, now: datetime
) -> AsyncIterator[None]:
    """Limit guesses at a secret. The attempt is refunded if the block raises nothing.

    It is counted before it is made, so that parallel attempts cannot slip past the limit.
    """
    limits = {
        digest(f"account {account}"): FAILURES_PER_ACCOUNT,
        digest(f"client {client}"): FAILURES_PER_CLIENT,
        digest(f"both {account} {client}"): FAILURES_PER_ACCOUNT_AND_CLIENT,
    }
    async with database.write() as connection:
        for key, limit in limits.items():
            used, ends_at = await _count(connection, key, 1, SIGN_IN_WINDOW, now)
            if used > limit:
                raise RateLimited("failed attempts", ends_at - now)
    yield
    async with database.write() as connection:
        for key in limits:
            refund = counters.update().where(counters.c.key == key, counters.c.used > 0)
            await connection.execute(refund.values(used=counters.c.used - 1))


async def spend(
    database: Database, limits: Mapping[str, int], window: timedelta, what: str, now: datetime
) -> None:
    """Count one against each of the limits, or against none if any is used up."""
    async with database.write() as connection:
        for key, limit in limits.items():
            used, ends_at = await _count(connection, digest(key), 1, window, now)
            if used > limit:
                raise RateLimited(what, ends_at - now)


async def admit_phone(database: Database, person_id: str, now: datetime) -> None:
    async with database.write() as connection:
        used, ends_at = await _count(connection, person_id, 1, PHONE_WINDOW, now)
    if used > REPORTS_PER_PHONE:
        raise RateLimited(f"reports: a phone may make {REPORTS_PER_PHONE} a minute", ends_at - now)


@dataclass
class _Allowance:
    ends_at: datetime | None = None
    in_hand: int = 0
    more_to_draw: bool = True
    drawing: asyncio.Lock = field(default_factory=asyncio.Lock)


class AppLimits:
    """Limits each developer app's requests per minute, over all replicas."""

    def __init__(self, database: Database, per_minute: int) -> None:
        self._database = database
        self._limit = per_minute
        self._portion = max(1, per_minute // PORTIONS)
        self._allowances: defaultdict[str, _Allowance] = defaultdict(_Allowance)

    async def admit(self, app_id: str, now: datetime) -> None:
        mine = self._allowances[app_id]
        async with mine.drawing:
            if not mine.ends_at or mine.ends_at <= now or (mine.more_to_draw and not mine.in_hand):
                async with self._database.write() as connection:
                    used, ends_at = await _count(connection, app_id, self._portion, APP_WINDOW, now)
                mine.ends_at = ends_at
                mine.in_hand = max(0, self._portion - max(0, used - self._limit))
                mine.more_to_draw = used < self._limit
            if not mine.in_hand:
                what = f"requests: an app may make {self._limit} a minute"
                raise RateLimited(what, mine.ends_at - now)
            mine.in_hand -= 1


async def _count(
    connection: AsyncConnection, key: str, amount: int, window: timedelta, now: datetime
) -> tuple[int, datetime]:
    """Add to the key's current window, or open a new one. Returns the window's total and end."""
    over = counters.c.ends_at <= now
    added = insert(connection, counters).values(key=key, used=amount, ends_at=now + window)
    counted = added.on_conflict_do_update(
        index_elements=[counters.c.key],
        set_={
            "used": case((over, amount), else_=counters.c.used + amount),
            "ends_at": case((over, literal(now + window, Instant)), else_=counters.c.ends_at),
        },
    )
    row = (await connection.execute(counted.returning(counters.c.used, counters.c.ends_at))).one()
    return row.used, row.ends_at
