"""Reading other services' events. A home whose event is slow or fails holds up no other home."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.message import Message as Event
from nats.aio.msg import Msg
from nats.errors import NoRespondersError
from opentelemetry import propagate
from opentelemetry.trace import SpanKind

from hearthbeat_chassis.bus import REQUEST_TIMEOUT, outages_as_problems
from hearthbeat_chassis.periodic import until_available
from hearthbeat_chassis.puller import Delivery
from hearthbeat_chassis.telemetry import tracer
from hearthbeat_streams import set_aside
from hearthbeat_streams.platform_bus import EVENTS, PlatformBus, event_subject
from hearthbeat_streams.set_aside import OriginalMessage, ReplayResult
from hearthbeat_streams.shared_consumer import SharedConsumer

EVENTS_IN_A_PULL = 64
HOMES_AT_ONCE = 8
# A home whose events take this long is waiting for something, and stops counting towards
# `HOMES_AT_ONCE`.
SLOW = timedelta(milliseconds=100)
# Past either of these limits, an event is left to the broker, which offers it again later.
MOST_FOR_A_HOME = 500
MOST_RETRIED = 100
# The broker offers returned events ahead of new ones, so a home's surplus must not all come back at
# once. It comes back in waves of `MOST_FOR_A_HOME` events, this far apart.
WAVE = timedelta(seconds=5)
# While this many events wait in memory, no more are pulled.
MOST_WAITING = 5000
RETRY_PAUSE = timedelta(milliseconds=100)

log = logging.getLogger(__name__)

EventHandlers = Mapping[type[Event], Callable[[Any], Awaitable[None]]]


async def consume_events(bus: PlatformBus, service: str, handlers: EventHandlers) -> None:
    """Hand each event to one replica of `service`. Handlers see repeats and any order."""
    async with asyncio.TaskGroup() as tasks:
        await _EventReader(bus, service, handlers, tasks).run()


async def are_being_consumed(bus: PlatformBus, service: str) -> bool:
    """Whether a replica of `service` is reading events."""
    with outages_as_problems():
        try:
            await bus.client.request(f"reading.{service}", timeout=REQUEST_TIMEOUT.seconds)
        except (NoRespondersError, TimeoutError):
            return False
    return True


class _EventReader:
    """Keeps a queue of events for each home, and works through several homes at once."""

    def __init__(
        self, bus: PlatformBus, service: str, handlers: EventHandlers, tasks: asyncio.TaskGroup
    ) -> None:
        self._bus = bus
        self._service = service
        self._handlers = handlers
        self._tasks = tasks
        self._events = {event_subject(event): event for event in handlers}
        self._consumer = SharedConsumer(bus, EVENTS, service, sorted(self._events))
        self._homes: dict[str, deque[Delivery]] = {}
        self._places = asyncio.Semaphore(HOMES_AT_ONCE)
        self._room = asyncio.Semaphore(MOST_WAITING)
        self._retried = 0
        self._surplus_until: dict[str, float] = {}

    async def run(self) -> None:
        await set_aside.accept_offers(self._bus, self._service, "events", self._replay)
        await self._bus.client.subscribe(f"reading.{self._service}", cb=_say_yes)
        await self._consumer.read(self._accept, EVENTS_IN_A_PULL)

    async def _accept(self, deliveries: list[Delivery]) -> None:
        for delivery in deliveries:
            home = self._home_of(delivery)
            if len(self._homes.get(home, ())) >= MOST_FOR_A_HOME:
                await self._consumer.leave_for(delivery, self._until_a_wave_with_room(home))
                continue
            await self._room.acquire()
            if home in self._homes:
                self._homes[home].append(delivery)
            else:
                await self._places.acquire()
                self._homes[home] = deque([delivery])
                self._tasks.create_task(self._work_through(home))

    def _until_a_wave_with_room(self, home: str) -> float:
        now, wave = time.monotonic(), WAVE.total_seconds()
        if home not in self._surplus_until:
            self._surplus_until = {h: at for h, at in self._surplus_until.items() if at > now}
        at = max(self._surplus_until.get(home, 0), now + wave) + wave / MOST_FOR_A_HOME
        self._surplus_until[home] = at
        return math.floor(at / wave) * wave - now

    async def _work_through(self, home: str) -> None:
        placed = True

        def give_up_the_place() -> None:
            nonlocal placed
            if placed:
                placed = False
                self._places.release()

        timer = asyncio.get_running_loop().call_later(SLOW.total_seconds(), give_up_the_place)
        waiting = self._homes[home]
        while waiting:
            await self._try(waiting.popleft())
            self._room.release()
        del self._homes[home]
        timer.cancel()
        give_up_the_place()

    async def _try(self, delivery: Delivery) -> None:
        try:
            await self._handle(delivery)
        except Exception as error:
            log.info("will try an event on %s again, after %r", delivery.subject, error)
            if self._retried < MOST_RETRIED:
                self._retried += 1
                self._tasks.create_task(self._retry_or_set_aside(delivery))
            else:
                self._consumer.leave([delivery])
        else:
            await self._consumer.acknowledge([delivery])

    async def _retry_or_set_aside(self, delivery: Delivery) -> None:
        for _ in range(set_aside.ATTEMPTS - 1):
            await asyncio.sleep(RETRY_PAUSE.total_seconds())
            try:
                await until_available(partial(self._handle, delivery))
                break
            except Exception:
                log.exception("could not handle a message on %s", delivery.subject)
        else:
            original = set_aside.original_of(delivery)
            await until_available(partial(set_aside.keep, self._bus, self._service, original, None))
        await self._consumer.acknowledge([delivery])
        self._retried -= 1

    async def _handle(self, delivery: Delivery) -> None:
        event = self._events[delivery.subject]
        parent = propagate.extract(delivery.headers or {})
        with tracer.start_as_current_span(event.__name__, parent, SpanKind.CONSUMER):
            await self._handlers[event](event.FromString(delivery.payload))

    async def _replay(self, original: OriginalMessage) -> ReplayResult:
        event = self._events[original.subject]
        await self._handlers[event](event.FromString(original.payload))
        return ReplayResult.REPLAYED

    def _home_of(self, delivery: Delivery) -> str:
        """Give the id to queue an event by: its home's or, if it names no home, its device's."""
        try:
            event = self._events[delivery.subject].FromString(delivery.payload)
        except (KeyError, DecodeError):
            return ""
        for part in (event, *(value for _, value in event.ListFields())):
            if home := getattr(part, "property_id", ""):
                return home
        return getattr(event, "device_id", "")


async def _say_yes(question: Msg) -> None:
    await question.respond(b"")
