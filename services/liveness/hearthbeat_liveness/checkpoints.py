"""Noticing that the database was restored or the service was away, and catching up.

A count is raised in the database and then copied to the broker, which no backup holds. If the
broker's is missing or ahead, one of the two has lost what hubs were told is stored.
"""

import logging
from datetime import datetime, timedelta

from nats.js.errors import NotFoundError
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.bus import outages_as_problems
from hearthbeat_chassis.database import insert
from hearthbeat_liveness.store.home import Chore, Home, Store
from hearthbeat_liveness.sweeps import sweep
from hearthbeat_liveness.tables import checkpoint, endpoints, homes
from hearthbeat_model.thing_messages import Resync
from hearthbeat_model.topics import Channel

INTERVAL = timedelta(seconds=2)
# A longer time between checkpoints is an outage of this service.
PAUSE = timedelta(seconds=15)
# A snapshot of the whole machine takes the broker back too, and shows only as a long pause.
LONG_PAUSE = timedelta(minutes=5)
RESYNCS_A_SECOND = 50
SHORTEST_RETRY = timedelta(seconds=3)
LONGEST_RETRY = timedelta(hours=1)

_BUCKET, _KEY, _BUCKET_BYTES = "liveness", "checkpoint", 2**16

log = logging.getLogger(__name__)


async def take(store: Store, replicas: int) -> None:
    with outages_as_problems():
        try:
            bucket = await store.bus.jetstream.key_value(_BUCKET)
        except NotFoundError:
            bucket = await store.bus.jetstream.create_key_value(
                bucket=_BUCKET, replicas=replicas, max_bytes=_BUCKET_BYTES
            )
        try:
            copied = int((await bucket.get(_KEY)).value or 0)
        except NotFoundError:
            copied = None
    count = await _advance(store, copied)
    with outages_as_problems():
        await bucket.put(_KEY, str(count).encode())


async def _advance(store: Store, copied: int | None) -> int:
    async with store.write() as connection:
        now, only = store.now(), select(checkpoint).with_for_update()
        if (last := (await connection.execute(only)).first()) is None:
            first = insert(connection, checkpoint).values(id=1, number=0, at=now, resumed_at=now)
            await connection.execute(first.on_conflict_do_nothing())
            last = (await connection.execute(only)).one()
        restored, away = copied is None or copied > last.number, abs(now - last.at)
        if restored or away > LONG_PAUSE:
            await _start_catching_up(connection, now)
            store.wake[Chore.RESYNC].set()
        if restored:
            fresh = endpoints.update().where(endpoints.c.stale_at > now)
            await connection.execute(fresh.values(restored=True, stale_at=now))
        number: int = max(last.number, copied or 0) + 1
        resumed_at = now if restored or away > PAUSE else last.resumed_at
        await connection.execute(
            checkpoint.update().values(number=number, at=now, resumed_at=resumed_at)
        )
    return number


async def _start_catching_up(connection: AsyncConnection, now: datetime) -> None:
    living = homes.update().where(~homes.c.deleted)
    if count := (await connection.execute(living.values(behind_since=now, resync_at=now))).rowcount:
        log.info("the stored states may be behind, so %d homes are asked for theirs again", count)


async def unbroken(connection: AsyncConnection, since: datetime, now: datetime) -> bool:
    """Whether the service has been at work all that time."""
    last = (await connection.execute(select(checkpoint))).first()
    return last is not None and last.resumed_at <= since and now - last.at <= PAUSE


async def resync_due(store: Store) -> timedelta | None:
    """Ask each hub again, ever more rarely, until its inventory shows that it has heard."""

    async def ask(home: Home) -> None:
        if home.row.resync_at is None or home.row.resync_at > home.now:
            return  # Another replica came first.
        if home.row.hub_id is None:
            await home.update(resync_at=None)
            return
        pause = min(max((home.now - home.row.behind_since) / 2, SHORTEST_RETRY), LONGEST_RETRY)
        await home.update(resync_at=home.now + pause)
        await store.bus.send(home.row.hub_id, Channel.THINGS, Resync())

    pause = await sweep(store, homes.c.resync_at, ask, most_homes=RESYNCS_A_SECOND)
    return None if pause is None else max(pause, timedelta(seconds=1))
