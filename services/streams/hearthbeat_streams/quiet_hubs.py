"""Fetches quiet hubs' messages ahead of a backlog that other hubs have made.

A stream is read in order, and a flood can arrive faster than it can even be skipped. So while the
reader is behind, the broker's count of messages for each hub shows which hubs have sent only a few,
and those messages are fetched one by one. The cost does not depend on the size of the flood.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from itertools import islice

from nats.errors import Error as NatsError
from nats.js.errors import NotFoundError

from hearthbeat_chassis.puller import Delivery
from hearthbeat_streams.backlog_time import MOST_OF_A_QUIET_HUB
from hearthbeat_streams.platform_bus import PlatformBus

# With so many messages unread, a new one would wait for a noticeable time.
FAR_BEHIND = 1000
LOOK_EVERY = timedelta(milliseconds=100)
# A pull of `RUSH` messages starts the counting, for `WATCH_FOR`, so that it is under way if a
# backlog follows.
RUSH, WATCH_FOR = 200, timedelta(seconds=2)
# Counting costs in step with the number of hubs, so a large fleet is counted less often.
PAUSE_FOR_EACH_HUB = timedelta(microseconds=20)
HUBS_AT_ONCE = 50
# A hub is quiet if it has sent at most this share of what the sender of a typical message has.
QUIET_SHARE = 1 / 5


def quiet_ones(sent: Mapping[str, int], uncounted: int) -> list[str]:
    """The subjects to fetch ahead, quietest first.

    `sent` counts messages by subject, and `uncounted` is how many unread messages are older than
    that count. When every hub sends about as much there are none. Fetching a message by itself
    costs several times what reading it in order does, and would only put the reader further behind.
    """
    most: float = MOST_OF_A_QUIET_HUB
    # A backlog that is older than the count may be all one hub's.
    if sent and uncounted < FAR_BEHIND:
        typical = sum(count * count for count in sent.values()) / sum(sent.values())
        most = min(most, QUIET_SHARE * typical)
    return sorted((it for it, count in sent.items() if count <= most), key=sent.__getitem__)


class QuietHubFetcher:
    def __init__(self, bus: PlatformBus, stream: str, has_backlog: Callable[[str], bool]) -> None:
        self._jetstream = bus.jetstream
        self._stream = stream
        self._has_backlog = has_backlog
        self._rush = asyncio.Event()
        self._rush_at = 0.0
        self._read_to = 0
        self._fetched_to: dict[str, int] = {}
        self._handled: set[tuple[int, str]] = set()

    def pulled(self, deliveries: list[Delivery]) -> None:
        # Outside a rush the position may go back, as it does when a broker has come back empty.
        self._read_to = max(deliveries[-1].sequence, self._read_to * self._rush.is_set())
        if len(deliveries) >= RUSH:
            self._rush_at = time.monotonic()
            self._rush.set()

    def has_handled(self, delivery: Delivery) -> bool:
        return bool(self._handled) and (delivery.sequence, delivery.subject) in self._handled

    async def run(self, handle: Callable[[list[Delivery]], Awaitable[None]]) -> None:
        """Pass quiet hubs' messages to `handle` during each rush.

        The ordinary reader still gets every message, so one that is missed here only waits its
        turn.
        """
        while await self._rush.wait():
            with suppress(NatsError, TimeoutError):
                await self._overtake(handle)
            self._rush.clear()
            self._fetched_to, self._handled = {}, set()

    async def _overtake(self, handle: Callable[[list[Delivery]], Awaitable[None]]) -> None:
        (before, counted_from), waiting = await self._count(), Counter[str]()
        while time.monotonic() < self._rush_at + WATCH_FOR.total_seconds():
            await asyncio.sleep((LOOK_EVERY + PAUSE_FOR_EACH_HUB * len(before)).total_seconds())
            counts, last = await self._count()
            new, before, began = counts - before, counts, time.monotonic()
            if last - self._read_to < FAR_BEHIND:
                waiting = new
                continue
            waiting += new
            quiet = quiet_ones(waiting, counted_from - self._read_to)
            free = (it for it in quiet if not self._has_backlog(it.partition(".")[2]))
            chosen = list(islice(free, HUBS_AT_ONCE))
            fetched = await asyncio.gather(*map(self._fetch, chosen))
            for subject in chosen:
                del waiting[subject]
            if deliveries := [each for some in fetched for each in some]:
                await handle(deliveries)
                self._handled = {key for key in self._handled if key[0] > self._read_to}
                self._handled.update((each.sequence, each.subject) for each in deliveries)
            # Reading in order is cheaper, so it must keep half of the time.
            if len(chosen) == HUBS_AT_ONCE:
                await asyncio.sleep(time.monotonic() - began)

    async def _count(self) -> tuple[Counter[str], int]:
        """The messages by subject, and the last sequence."""
        info = await self._jetstream.stream_info(self._stream, subjects_filter=">")
        return Counter(info.state.subjects or {}), info.state.last_seq

    async def _fetch(self, subject: str) -> list[Delivery]:
        deliveries: list[Delivery] = []
        with suppress(NotFoundError):
            while len(deliveries) < MOST_OF_A_QUIET_HUB:
                after = max(self._read_to, self._fetched_to.get(subject, 0))
                found = await self._jetstream.get_msg(self._stream, after + 1, subject, next=True)
                assert found.seq is not None and found.time is not None
                self._fetched_to[subject] = found.seq
                deliveries.append(
                    Delivery(subject, found.data or b"", found.seq, found.time.timestamp())
                )
        return deliveries
