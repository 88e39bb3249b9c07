"""A service's place in a stream, which the broker keeps and all the service's replicas share.

Each replica pulls as much as it has room for. A message that it has not acknowledged in time goes
to another, so a replica that dies loses nothing.
"""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import timedelta

from nats.errors import Error as NatsError
from nats.js.api import ConsumerConfig, ConsumerInfo, DeliverPolicy
from nats.js.errors import NotFoundError

from hearthbeat_chassis.bus import outages_as_problems
from hearthbeat_chassis.periodic import until_available
from hearthbeat_chassis.puller import Delivery, Puller
from hearthbeat_streams import bookmark
from hearthbeat_streams.bookmark import Bookmark, place_of
from hearthbeat_streams.platform_bus import PlatformBus

# After this long, messages that a dead or frozen replica held go to another replica.
ACK_WAIT = timedelta(seconds=10)
# Under load, a pull for each message would cost more than the message.
BETWEEN_PULLS = timedelta(milliseconds=20)
AFTER_FAILURE = timedelta(milliseconds=200)
RECREATE_INTERVAL = timedelta(minutes=5)

# A message's sequence and time. The sequence alone recurs in a broker that has come back empty.
Key = tuple[int, float]

log = logging.getLogger(__name__)


def consumer_name(service: str) -> str:
    """Name a service's pull consumer.

    Version 0.1 had push consumers under the bare name, and the broker cannot convert one.
    """
    return f"{service}_pull"


async def find(bus: PlatformBus, stream: str, name: str) -> ConsumerInfo | None:
    try:
        found: ConsumerInfo = await bus.jetstream.consumer_info(stream, name)
    except NotFoundError:
        return None
    return found


class SharedConsumer:
    def __init__(
        self, bus: PlatformBus, stream: str, service: str, subjects: list[str] | None = None
    ) -> None:
        """Give `subjects` only for a stream that has few: a filter over many is very slow."""
        self._bus = bus
        self._stream = stream
        self._service = service
        self._subjects = subjects
        # Only streams that are read whole are busy enough to need a bookmark.
        self._bookmark = None if subjects else Bookmark(bus, stream, consumer_name(service))
        self._puller: Puller | None = None
        # The reply subject of each message that has been pulled and not yet answered.
        self._in_hand: dict[Key, str] = {}
        self._kept_at = 0.0

    async def read(
        self, accept: Callable[[list[Delivery]], Awaitable[None]], most_at_once: int
    ) -> None:
        """Pass on each message once. Nothing more is pulled until `accept` returns."""
        self._bus.set_on_return.append(returned := asyncio.Event())
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._pull_again_after(returned))
                tasks.create_task(self._recreate_now_and_then())
                tasks.create_task(self._keep_marking())
                await self._keep_pulling(accept, most_at_once)
        finally:
            self._bus.set_on_return.remove(returned)
            await self._close()
            await self._answer(list(self._in_hand.values()), b"-NAK")
            with suppress(NatsError):
                await self._mark_place()

    async def acknowledge(self, deliveries: Iterable[Delivery]) -> None:
        replies = [self._in_hand.pop((each.sequence, each.at)) for each in deliveries]
        await self._answer(replies, b"")

    def leave(self, deliveries: Iterable[Delivery]) -> None:
        """Drop these messages without acknowledging them, so that the broker offers them again."""
        for each in deliveries:
            del self._in_hand[each.sequence, each.at]

    async def leave_for(self, delivery: Delivery, seconds: float) -> None:
        """Return a message to the broker, which offers it again after at least `seconds`."""
        reply = self._in_hand.pop((delivery.sequence, delivery.at))
        await self._answer([reply], b'-NAK {"delay":%d}' % (seconds * 10**9))

    async def keep_the_rest(self) -> None:
        """Tell the broker that the unanswered messages are still being worked on.

        Call this after progress, so that a long queue's work is not given to a second replica.
        """
        if (now := time.monotonic()) - self._kept_at > ACK_WAIT.total_seconds() / 2:
            self._kept_at = now
            await self._answer(list(self._in_hand.values()), b"+WPI")

    async def _answer(self, replies: list[str], answer: bytes) -> None:
        publish = self._bus.client.publish
        with suppress(NatsError):  # A lost answer only means a repeat.
            for reply in replies:
                await publish(reply, answer)

    async def _keep_pulling(
        self, accept: Callable[[list[Delivery]], Awaitable[None]], most: int
    ) -> None:
        while True:
            # Replicas that pulled in step would get uneven shares.
            earliest = time.monotonic() + BETWEEN_PULLS.total_seconds() * random.uniform(0.5, 1.5)
            try:
                puller = self._puller = self._puller or await self._open()
                pulled = await puller.wait_for_one()
                deliveries = pulled.deliveries
                # The backlog does not count messages that are being offered again.
                if deliveries and most > 1 and (pulled.backlog or _is_repeat(deliveries[0])):
                    pulled = await puller.take(most - 1)
                    deliveries += pulled.deliveries
            except (NatsError, TimeoutError) as error:
                log.debug("Cannot read %s for now: %r", self._stream, error)
                await self._close()
                await asyncio.sleep(AFTER_FAILURE.total_seconds())
                continue
            if fresh := self._take_in_hand(deliveries):
                await accept(fresh)
            is_full = len(deliveries) >= most
            if not is_full and (pause := earliest - time.monotonic()) > 0:
                await asyncio.sleep(pause)

    def _take_in_hand(self, deliveries: list[Delivery]) -> list[Delivery]:
        fresh = []
        for delivery in deliveries:
            if (key := (delivery.sequence, delivery.at)) not in self._in_hand:
                self._in_hand[key] = delivery.reply
                fresh.append(delivery)
        return fresh

    async def _pull_again_after(self, returned: asyncio.Event) -> None:
        while await returned.wait():
            returned.clear()
            if self._puller:
                self._puller.give_up()

    async def _recreate_now_and_then(self) -> None:
        while True:
            await asyncio.sleep(RECREATE_INTERVAL.total_seconds())
            await until_available(self._create)

    async def _keep_marking(self) -> None:
        while self._bookmark:
            await asyncio.sleep(bookmark.INTERVAL.total_seconds())
            with suppress(NatsError):  # An older place only means more repeats.
                await self._mark_place()

    async def _mark_place(self) -> None:
        if self._bookmark and self._bus.client.is_connected:
            consumer = await find(self._bus, self._stream, consumer_name(self._service))
            if consumer and consumer.config.mem_storage:
                await self._bookmark.write(place_of(consumer))

    async def _open(self) -> Puller:
        """Create the consumer each time, because the broker may have come back empty."""
        await until_available(self._create)
        return await Puller(self._bus.client, self._stream, consumer_name(self._service)).open()

    async def _close(self) -> None:
        puller, self._puller = self._puller, None
        if puller:
            await puller.close()

    async def _create(self) -> None:
        name, jetstream = consumer_name(self._service), self._bus.jetstream
        with outages_as_problems():
            try:
                marked = await self._bookmark.read() if self._bookmark else None
                pushed = await find(self._bus, self._stream, self._service)
                existing = await find(self._bus, self._stream, name)
                if existing and existing.config.mem_storage and place_of(existing) < (marked or 0):
                    # The consumer has lost its place, so it is made again from the bookmark.
                    await jetstream.delete_consumer(self._stream, name)
                    existing = None
                if existing:
                    start, in_memory = existing.config.opt_start_seq, existing.config.mem_storage
                else:
                    place = max(marked or 0, place_of(pushed))
                    start, in_memory = place + 1 if place else None, marked is not None
                config = ConsumerConfig(
                    durable_name=name,
                    deliver_policy=DeliverPolicy.BY_START_SEQUENCE if start else DeliverPolicy.ALL,
                    opt_start_seq=start,
                    filter_subjects=self._subjects,
                    ack_wait=ACK_WAIT.seconds,
                    max_ack_pending=-1,
                    mem_storage=in_memory,
                )
                await jetstream.add_consumer(self._stream, config)
            except NotFoundError:
                await self._bus.ensure_shared_streams()
                raise
            await self._mark_place()
            # Version 0.1's push consumer is deleted only once it is unused. A replica that still
            # ran would make it again, from the stream's start.
            if pushed and not pushed.push_bound:
                with suppress(NotFoundError):
                    await jetstream.delete_consumer(self._stream, self._service)


def _is_repeat(delivery: Delivery) -> bool:
    return delivery.reply.rsplit(".", 5)[1] != "1"
