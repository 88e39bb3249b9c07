"""Hubs' messages that are put off, so that they hold up no other hub and fill no memory.

The messages stay in their own stream. The small stream HELD_BACK lists their sequence numbers.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

from hearthbeat.ingest.v1.ingest_pb2 import HubHeldBack
from hearthbeat_chassis import times
from hearthbeat_chassis.bus import outages_as_problems
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.periodic import until_available
from hearthbeat_chassis.puller import Delivery, Puller
from hearthbeat_streams.hub_queue import NAMED_AFTER
from hearthbeat_streams.platform_bus import HELD_BACK, PlatformBus, event_subject
from hearthbeat_streams.shared_consumer import SharedConsumer

MESSAGES_IN_A_LIST = 250
LISTS_AT_ONCE = 20
MESSAGES_AT_ONCE = 250
BYTES_AT_ONCE = 2**18
# To skip more of the stream than this, starting a new reader is cheaper than reading on.
LONGEST_SKIP = 500
ANNOUNCE_EVERY = timedelta(seconds=10)
LONGEST_REST = timedelta(seconds=1)

Handler = Callable[[list[Delivery]], Awaitable[None]]


class HeldBack:
    def __init__(self, bus: PlatformBus, service: str, stream: str) -> None:
        self._bus = bus
        self._stream = stream
        self._subject = f"held_back.{service}"
        self._lists = SharedConsumer(bus, HELD_BACK, service, [self._subject])
        self._announced: set[str] = set()
        self._announced_since = 0.0

    async def add(self, deliveries: Sequence[Delivery]) -> None:
        """Put off these messages. The caller may acknowledge them once this has returned."""
        for start in range(0, len(deliveries), MESSAGES_IN_A_LIST):
            sequences = [each.sequence for each in deliveries[start : start + MESSAGES_IN_A_LIST]]
            await self._bus.store(self._subject, json.dumps(sequences).encode(), {})

    async def announce(self, hub_id: str) -> None:
        """Have the hub's status say that it is held back. Calling often costs nothing."""
        if (now := time.monotonic()) - self._announced_since > ANNOUNCE_EVERY.total_seconds():
            self._announced_since, self._announced = now, set()
        if hub_id not in self._announced:
            self._announced.add(hub_id)
            event = HubHeldBack(device_id=hub_id, at=times.to_timestamp(times.now()))
            with suppress(Problem):  # The announcement is repeated soon.
                await self._bus.store(event_subject(HubHeldBack), event.SerializeToString(), {})

    async def work_off(self, handle: Handler) -> None:
        """Pass held-back messages to `handle`, a few at a time and for at most half of the time."""

        async def accept(lists: list[Delivery]) -> None:
            listed = {sequence for each in lists for sequence in json.loads(each.payload)}
            left = sorted(listed, reverse=True)
            while left:
                await until_available(partial(self._read_on, left, handle))
            await self._lists.acknowledge(lists)

        await self._lists.read(accept, LISTS_AT_ONCE)

    async def _read_on(self, left: list[int], handle: Handler) -> None:
        """Handle messages from the earliest sequence in `left`, and remove those from the list.

        `left` is in descending order.
        """
        with outages_as_problems():
            puller = await Puller.starting_at(self._bus.client, self._stream, left[-1])
        wanted, reached = set(left), left[-1] - 1
        try:
            while left and left[-1] - reached <= LONGEST_SKIP:
                with outages_as_problems():
                    pulled = await puller.take_next(min(MESSAGES_AT_ONCE, left[0] - reached))
                # A message may have expired. Its hub repeats what is not acknowledged.
                reached = pulled.deliveries[-1].sequence if pulled.deliveries else left[0]
                await self._pass_on([d for d in pulled.deliveries if d.sequence in wanted], handle)
                while left and left[-1] <= reached:
                    left.pop()
        finally:
            await puller.close()

    async def _pass_on(self, deliveries: list[Delivery], handle: Handler) -> None:
        start = size = 0
        for end, delivery in enumerate(deliveries, 1):
            if time.time() - delivery.at > NAMED_AFTER:
                await self.announce(delivery.subject.partition(".")[2])
            size += len(delivery.payload)
            if size >= BYTES_AT_ONCE or end == len(deliveries):
                began = time.monotonic()
                await handle(deliveries[start:end])
                start, size = end, 0
                await self._lists.keep_the_rest()
                await asyncio.sleep(min(time.monotonic() - began, LONGEST_REST.total_seconds()))
