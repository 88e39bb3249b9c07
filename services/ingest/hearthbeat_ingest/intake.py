"""The main loop: pull a batch from each of this replica's streams, and commit them as one.

A stream's position lives in the database and commits with what was read. After any doubt the
stream's reader is dropped, and made again from that position.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from nats.errors import Error as NatsError
from nats.js.errors import NotFoundError

from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.puller import Puller
from hearthbeat_ingest import metrics, poison_messages
from hearthbeat_ingest.broker import streams
from hearthbeat_ingest.broker.streams import Stream
from hearthbeat_ingest.broker.ticks import Ticker
from hearthbeat_ingest.store import due_work, gap_records
from hearthbeat_ingest.store.stream_batches import StreamBatch
from hearthbeat_streams import backlog_time
from hearthbeat_streams.platform_bus import PlatformBus

# Messages wait this long for others to share their commit. An idle intake waits for the next tick.
BUSY_PAUSE = timedelta(milliseconds=250)
# Just after a device has connected, the intake pauses for only this long.
EXPECTANT_PAUSE = timedelta(milliseconds=100)
EXPECT_MESSAGES_FOR = timedelta(seconds=1).total_seconds()

log = logging.getLogger(__name__)


class Intake:
    def __init__(
        self,
        database: Database,
        bus: PlatformBus,
        ticker: Ticker,
        on_due: Callable[[due_work.DueWork], None],
    ) -> None:
        self._database = database
        self._bus = bus
        self._ticker = ticker
        self._on_due = on_due
        self._pullers: dict[Stream, Puller] = {}
        self._troubled: set[Stream] = set()
        self._expecting_until = 0.0
        # Hubs' messages to other services only move `lastSeen`, so they always wait for a tick.
        self._all_due = True
        self.wake = asyncio.Event()

    def ticked(self) -> None:
        self._all_due = True
        self.wake.set()

    def expect_messages(self) -> None:
        """Pull more often for a moment: a device has connected, and someone may be watching."""
        if self._expecting_until < time.monotonic():
            self.wake.set()
        self._expecting_until = time.monotonic() + EXPECT_MESSAGES_FOR

    async def take_in(self) -> timedelta | None:
        """Pull and commit one round of batches. Give the pause before the next, if it is short."""
        count = 0
        try:
            pulled = await self._pull_all()
            if pulled:
                count = await poison_messages.commit(self._database, self._bus, pulled)
            async with self._database.read() as connection:
                due = await due_work.due(connection, time.time())
        except Problem:
            self._ticker.report(fit=False)
            await self._close(set(self._pullers))
            raise
        self._ticker.report(fit=True)
        self._on_due(due)
        metrics.MESSAGES.add(count)
        metrics.LAG.heard_to = due.heard_to
        if any(batch.backlog for batch in pulled):
            self._all_due = True
            if all(_is_backlog_of_hubs(batch) for batch in pulled if batch.backlog):
                await backlog_time.until_open()
            return timedelta()
        if time.monotonic() < self._expecting_until:
            self._all_due = True
            return EXPECTANT_PAUSE
        return BUSY_PAUSE if any(map(_has_device_messages, pulled)) else None

    async def _pull_all(self) -> list[StreamBatch]:
        own = self._ticker.own_streams() if self._bus.client.is_connected else ()
        await self._close(self._pullers.keys() - set(own))
        due = [stream for stream in own if stream.subjects or self._all_due]
        self._all_due = False
        pulled = []
        for result in await asyncio.gather(*map(self._pull, due), return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
            if result and result.deliveries:
                pulled.append(result)
        return pulled

    async def _pull(self, stream: Stream) -> StreamBatch | None:
        try:
            if stream not in self._pullers:
                self._pullers[stream] = await self._open(stream)
            pulled = await self._pullers[stream].take_next()
        except (NatsError, TimeoutError) as error:
            if stream not in self._troubled:
                log.warning("Cannot read %s for now: %r", stream.name, error)
            self._troubled.add(stream)
            await self._close({stream})
            if isinstance(error, NotFoundError):
                with suppress(Problem):
                    await streams.ensure(self._bus, stream)
            return None
        self._troubled.discard(stream)
        return StreamBatch(stream, pulled.deliveries, pulled.backlog)

    async def _open(self, stream: Stream) -> Puller:
        async with self._database.read() as connection:
            sequence, heard_to = await gap_records.position(connection, stream.name)
        if sequence > (await self._bus.jetstream.stream_info(stream.name)).state.last_seq:
            log.warning("%s has lost messages, and is read again by time", stream.name)
            sequence = 0
            async with self._database.write() as connection:
                await gap_records.move(connection, [(stream.name, sequence, heard_to)])
        start = sequence + 1 if sequence else datetime.fromtimestamp(heard_to, UTC)
        return await Puller.starting_at(self._bus.client, stream.name, start)

    async def _close(self, unwanted: set[Stream]) -> None:
        for stream in unwanted & self._pullers.keys():
            await self._pullers.pop(stream).close()


def _is_backlog_of_hubs(batch: StreamBatch) -> bool:
    return not batch.stream.subjects and backlog_time.is_backlog(batch.deliveries)


def _has_device_messages(batch: StreamBatch) -> bool:
    tick = batch.stream.tick_subject
    return bool(batch.stream.subjects) and any(each.subject != tick for each in batch.deliveries)
