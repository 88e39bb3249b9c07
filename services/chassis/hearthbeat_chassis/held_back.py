"""Hubs' messages that are put off, so that they hold up no other hub and fill no memory.

They stay where they are in their stream. A small stream beside it lists their sequences.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Sequence

from nats.js.errors import NotFoundError

from hearthbeat_chassis.bus import HELD_BACK, Bus, outages_as_problems
from hearthbeat_chassis.periodic import until_available
from hearthbeat_chassis.pulling import Delivery
from hearthbeat_chassis.shared_consumer import SharedConsumer

MESSAGES_IN_A_LIST = 100
BYTES_IN_A_LIST = 2**19


class HeldBack:
    def __init__(self, bus: Bus, service: str, stream: str) -> None:
        self._bus = bus
        self._stream = stream
        self._subject = f"held_back.{service}"
        self._lists = SharedConsumer(bus, HELD_BACK, service, [self._subject])

    async def add(self, deliveries: Sequence[Delivery]) -> None:
        """Once this has returned, they may be acknowledged."""
        lists: list[list[int]] = [[]]
        size = 0
        for delivery in deliveries:
            if len(lists[-1]) >= MESSAGES_IN_A_LIST or size >= BYTES_IN_A_LIST:
                lists.append([])
                size = 0
            lists[-1].append(delivery.sequence)
            size += len(delivery.payload)
        for sequences in lists:
            await self._bus.store(self._subject, json.dumps(sequences).encode(), {})

    async def work_off(self, handle: Callable[[list[Delivery]], Awaitable[None]]) -> None:
        """Pass them to `handle` for at most half of the time."""

        async def accept(lists: list[Delivery]) -> None:
            for each in lists:
                began = time.monotonic()
                found = await asyncio.gather(*map(self._fetch, json.loads(each.payload)))
                await handle([delivery for delivery in found if delivery])
                await self._lists.acknowledge([each])
                await asyncio.sleep(min(time.monotonic() - began, 1))

        await self._lists.read(accept, most_at_once=1)

    async def _fetch(self, sequence: int) -> Delivery | None:
        async def fetch() -> Delivery | None:
            with outages_as_problems():
                try:
                    found = await self._bus.jetstream.get_msg(self._stream, sequence)
                except NotFoundError:
                    return None  # It has expired. Its hub repeats what is not acknowledged.
            assert found.subject and found.time
            return Delivery(found.subject, found.data or b"", sequence, found.time.timestamp())

        return await until_available(fetch)
