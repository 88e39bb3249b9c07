"""Reading events strictly in the stream's order, which a consumer that replicas share cannot do.

Each replica reads the whole stream by itself, and starts again from its beginning after any fault.
So the first replica to reach an event has seen all that came before it. The handler must pass over
what it has stored already.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

from nats.errors import Error as NatsError
from nats.js.errors import NotFoundError

from hearthbeat_chassis.periodic import until_available
from hearthbeat_chassis.puller import Delivery, MessageLost, Puller
from hearthbeat_streams import bookmark
from hearthbeat_streams.platform_bus import EVENTS, PlatformBus

BATCH = 200
# This pause lets events that come steadily share a commit.
BETWEEN_PULLS = timedelta(milliseconds=50)
AFTER_FAILURE = timedelta(seconds=1)
_KEY = f"{EVENTS}.in_order"

log = logging.getLogger(__name__)

Store = Callable[[Sequence[Delivery]], Awaitable[None]]


async def read(bus: PlatformBus, store: Store) -> None:
    while True:
        try:
            if await stored_through(bus) is None:
                await _mark(bus, 0)
            puller = await Puller.starting_at(bus.client, EVENTS, 1)
            try:
                await _follow(bus, puller, store)
            finally:
                await puller.close()
        except (NatsError, TimeoutError) as error:
            log.debug("Cannot read events in order for now: %r", error)
        await asyncio.sleep(AFTER_FAILURE.total_seconds())


async def stored_through(bus: PlatformBus) -> int | None:
    """Give the sequence up to which events were stored in order, or None if they never were.

    The stream must keep every later event.
    """
    with suppress(NotFoundError):
        return int((await (await bus.bucket(bookmark.BUCKET)).get(_KEY)).value or 0)
    return None


async def _follow(bus: PlatformBus, puller: Puller, store: Store) -> None:
    taken = place = marked = 0
    marked_at = time.monotonic()
    while True:
        pulled = await puller.take(BATCH)
        if not pulled.deliveries:
            pulled = await puller.wait_for_one()
        if pulled.deliveries:
            taken += len(pulled.deliveries)
            if pulled.delivered != taken:
                raise MessageLost(f"expected delivery {taken} and got {pulled.delivered}")
            await until_available(partial(store, pulled.deliveries))
            place = pulled.deliveries[-1].sequence
        if place != marked and time.monotonic() - marked_at > bookmark.INTERVAL.total_seconds():
            await _mark(bus, place)
            marked, marked_at = place, time.monotonic()
        if not pulled.backlog:
            await asyncio.sleep(BETWEEN_PULLS.total_seconds())


async def _mark(bus: PlatformBus, place: int) -> None:
    await (await bus.bucket(bookmark.BUCKET)).put(_KEY, str(place).encode())
