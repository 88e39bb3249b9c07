"""Quiet hubs' messages, fetched ahead of a backlog that other hubs have made.

A stream is read in order, and a flood can arrive faster than it can even be skipped. So while the
reader is behind, the broker's count of messages for each hub shows who has said only a little, and
those messages are fetched one by one. The cost does not depend on the size of the flood.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from nats.errors import Error as NatsError
from nats.js.errors import NotFoundError

from hearthbeat_chassis.bus import Bus
from hearthbeat_chassis.pulling import Delivery

# With so many messages unread, a new one would wait for a noticeable time.
FAR_BEHIND = 1000
LOOK_EVERY = timedelta(milliseconds=100)
# Counting costs in step with the number of hubs, so a large fleet is counted less often.
PAUSE_FOR_EACH_HUB = timedelta(microseconds=20)
# A hub that has more than this waiting is part of the backlog.
MOST_OF_A_HUB = 20
HUBS_AT_ONCE = 50


class Overtaking:
    def __init__(self, bus: Bus, stream: str) -> None:
        self._jetstream = bus.jetstream
        self._stream = stream
        self._is_behind = asyncio.Event()
        self._read_to = 0
        self._fetched_to: dict[str, int] = {}
        self._handled: set[tuple[int, str]] = set()

    def reader_is_at(self, sequence: int, backlog: int) -> None:
        self._read_to = max(self._read_to, sequence) if self._is_behind.is_set() else sequence
        if backlog >= FAR_BEHIND:
            self._is_behind.set()
        elif not backlog:
            self._is_behind.clear()

    def has_handled(self, delivery: Delivery) -> bool:
        return bool(self._handled) and (delivery.sequence, delivery.subject) in self._handled

    async def run(self, handle: Callable[[list[Delivery]], Awaitable[None]]) -> None:
        """The reader still gets each message. One that it misses here only takes its turn."""
        while await self._is_behind.wait():
            with suppress(NatsError, TimeoutError):
                await self._overtake(handle)
            await asyncio.sleep(LOOK_EVERY.total_seconds())
            self._fetched_to, self._handled = {}, set()

    async def _overtake(self, handle: Callable[[list[Delivery]], Awaitable[None]]) -> None:
        before, waiting = await self._count(), Counter[str]()
        while self._is_behind.is_set():
            await asyncio.sleep((LOOK_EVERY + PAUSE_FOR_EACH_HUB * len(before)).total_seconds())
            counts = await self._count()
            waiting += counts - before
            before, began = counts, time.monotonic()
            quiet = [subject for subject, count in waiting.items() if count <= MOST_OF_A_HUB]
            chosen = sorted(quiet, key=waiting.__getitem__)[:HUBS_AT_ONCE]
            fetched = await asyncio.gather(*map(self._fetch, chosen))
            for subject in chosen:
                del waiting[subject]
            if deliveries := [each for some in fetched for each in some]:
                await handle(deliveries)
                self._handled = {key for key in self._handled if key[0] > self._read_to}
                self._handled.update((each.sequence, each.subject) for each in deliveries)
            if len(chosen) == HUBS_AT_ONCE:  # In order is cheaper, and must keep half the time.
                await asyncio.sleep(time.monotonic() - began)

    async def _count(self) -> Counter[str]:
        info = await self._jetstream.stream_info(self._stream, subjects_filter=">")
        return Counter(info.state.subjects or {})

    async def _fetch(self, subject: str) -> list[Delivery]:
        deliveries: list[Delivery] = []
        with suppress(NotFoundError):
            while len(deliveries) < MOST_OF_A_HUB:
                after = max(self._read_to, self._fetched_to.get(subject, 0))
                found = await self._jetstream.get_msg(self._stream, after + 1, subject, next=True)
                assert found.seq is not None and found.time is not None
                self._fetched_to[subject] = found.seq
                deliveries.append(
                    Delivery(subject, found.data or b"", found.seq, found.time.timestamp())
                )
        return deliveries
