"""Events that commit with the change they announce, and then go to the bus at least once.

One header of each event is its key. A replica locks the keys whose rows it publishes, until it has
removed those rows. So replicas share the work, events with the same key keep their order, and a
replica that dies holds nothing.
"""

import asyncio
import json
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from google.protobuf.message import Message
from opentelemetry import propagate
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, MetaData, Table, Text, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.bus import MESSAGE_ID, Bus
from hearthbeat_chassis.database import ANNOUNCED, Database, try_lock
from hearthbeat_chassis.periodic import every
from hearthbeat_chassis.prepared import Prepared, among

# A commit wakes its own replica's publisher. This timer only finds rows that a dead replica left
# behind, and removes rows that were published.
SWEEP_INTERVAL = timedelta(seconds=5)
# How long to wait before looking again at rows that another replica had locked.
HELD_PAUSE = timedelta(milliseconds=50)
# This limit plus the broker's timeout must be less than PostgreSQL lets a transaction sit idle.
LONGEST_ROUND = timedelta(seconds=1)
# How long a published row is kept on SQLite. The broker flushes its streams to disk every second.
BROKER_FLUSH = timedelta(seconds=3)
BATCH = 200
# The most of one key's rows in a round, while more than a batch is waiting.
SHARE = 50
# The search for other keys' rows reads the whole backlog, so it gets only this part of the time.
SEARCH_TIME = 0.25
# The broker's limit on a payload, less room for headers.
MAX_EVENT_BYTES = 250 * 1024

OUTBOX = Table(
    "outbox",
    MetaData(),
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("subject", Text, nullable=False),
    Column("headers", Text, nullable=False),
    Column("payload", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)


_OLDEST = (
    select(OUTBOX.c.id, OUTBOX.c.headers)
    .where(~among(OUTBOX.c.id, "published"))
    .order_by(OUTBOX.c.id)
    .limit(BATCH)
)
_WAITING = Prepared(_OLDEST)
_READ = Prepared(select(OUTBOX).where(among(OUTBOX.c.id, "ids")).order_by(OUTBOX.c.id))
_ADD = Prepared(OUTBOX.insert().inline())
_REMOVE = Prepared(OUTBOX.delete().where(among(OUTBOX.c.id, "ids")))


async def add(connection: AsyncConnection, rows: list[dict[str, str | bytes]]) -> None:
    """Add rows from `new_row` to the outbox, in the caller's transaction."""
    await _ADD.run_many(connection, rows)
    connection.info[ANNOUNCED] = True


def new_row(subject: str, event: Message, headers: dict[str, str]) -> dict[str, str | bytes]:
    payload = event.SerializeToString()
    if len(payload) > MAX_EVENT_BYTES:
        raise ValueError(f"{type(event).__name__} of {len(payload)} bytes would block the outbox")
    headers = {MESSAGE_ID: uuid.uuid4().hex} | headers
    propagate.inject(headers)
    return {"subject": subject, "headers": json.dumps(headers), "payload": payload}


class Publisher:
    """Publishes the outbox's rows to the broker, and then deletes them."""

    def __init__(self, database: Database, bus: Bus, key_header: str) -> None:
        self._key_header = key_header
        self._database = database
        self._bus = bus
        self._published_at: dict[int, float] = {}
        self._search_at = 0.0

    async def run(self) -> None:
        await every(SWEEP_INTERVAL, self._publish_waiting, self._database.announced)

    async def _publish_waiting(self) -> timedelta | None:
        await self._remove_flushed()
        async with self._database.read() as connection:
            waiting = self._keys(await _WAITING.rows(connection, published=self._published_at))
            if has_more := len(waiting) == BATCH:
                waiting = await self._shared_out(connection, waiting)
        if not waiting:
            return None
        publish = self._publish_alone if self._database.is_sqlite else self._publish_a_share
        if await publish({id: f"outbox {key}" for id, key in waiting.items()}) < len(waiting):
            return HELD_PAUSE
        return timedelta() if has_more else None

    async def _shared_out(
        self, connection: AsyncConnection, oldest: dict[int, str]
    ) -> dict[int, str]:
        """Add other keys' rows to a batch that a few keys fill, so that no backlog delays them."""
        crowding = [key for key, count in Counter(oldest.values()).items() if count > SHARE]
        if crowding and (began := time.monotonic()) >= self._search_at:
            marks = (json.dumps({self._key_header: key}).strip("{}") for key in crowding)
            others = _OLDEST.where(*(~OUTBOX.c.headers.contains(m, autoescape=True) for m in marks))
            oldest |= self._keys(
                await connection.execute(others, {"published": self._published_at})
            )
            self._search_at = began + (time.monotonic() - began) / SEARCH_TIME
        taken: Counter[str] = Counter()
        shares = {}
        for id, key in sorted(oldest.items()):
            taken[key] += 1
            if taken[key] <= SHARE:
                shares[id] = key
        return shares

    async def _publish_a_share(self, keys: Mapping[int, str]) -> int:
        """On PostgreSQL, publish and delete the rows whose keys no other replica has locked."""
        async with self._database.write() as connection:
            held = await try_lock(connection, *set(keys.values()))
            mine = {id: key for id, key in keys.items() if key in held}
            sent = await _publish(connection, self._bus, mine)
            await _REMOVE.rows(connection, ids=sent)
        return len(sent)

    async def _publish_alone(self, keys: Mapping[int, str]) -> int:
        """On SQLite, publish the rows but keep them until the broker has flushed.

        One power cut can stop both the service and the broker.
        """
        async with self._database.read() as connection:
            sent = await _publish(connection, self._bus, keys)
        self._published_at |= dict.fromkeys(sent, time.monotonic())
        return len(sent)

    async def _remove_flushed(self) -> None:
        edge = time.monotonic() - BROKER_FLUSH.total_seconds()
        oldest = next(iter(self._published_at.values()), edge)
        # Waiting twice as long lets many deletions share one commit.
        if oldest < edge - BROKER_FLUSH.total_seconds():
            flushed = [id for id, at in self._published_at.items() if at < edge]
            async with self._database.write() as connection:
                await _REMOVE.rows(connection, ids=flushed)
            for id in flushed:
                del self._published_at[id]

    def _keys(self, rows: Iterable[Any]) -> dict[int, str]:
        return {row.id: json.loads(row.headers).get(self._key_header, "") for row in rows}


async def _publish(connection: AsyncConnection, bus: Bus, keys: Mapping[int, str]) -> list[int]:
    """Publish each key's rows in order, and the keys concurrently. Give the ids that were sent."""
    by_key = defaultdict(list)
    for row in await _READ.rows(connection, ids=keys):
        by_key[keys[row.id]].append(row)
    sent: list[int] = []
    stop_at = time.monotonic() + LONGEST_ROUND.total_seconds()

    async def in_order(rows: list[Any]) -> None:
        for row in rows:
            await bus.store(row.subject, row.payload, json.loads(row.headers))
            sent.append(row.id)
            if time.monotonic() > stop_at:
                return

    outcomes = await asyncio.gather(*map(in_order, by_key.values()), return_exceptions=True)
    if not sent and (failure := next(filter(None, outcomes), None)):
        raise failure
    return sent
