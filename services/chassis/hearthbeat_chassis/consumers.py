"""Reading the shared streams: acknowledge after the commit, outlast outages, set poison aside."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from google.protobuf.message import Message as Event
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js.api import ConsumerConfig
from nats.js.errors import NotFoundError
from opentelemetry import propagate
from opentelemetry.trace import SpanKind

from hearthbeat_chassis import set_aside
from hearthbeat_chassis.bus import EVENTS, Bus, event_subject, outages_as_problems
from hearthbeat_chassis.periodic import every, until_available
from hearthbeat_chassis.set_aside import Original, Replay
from hearthbeat_chassis.telemetry import tracer
from hearthbeat_model.topics import Channel

# After this, what a dead or frozen replica held goes to another.
ACK_WAIT = timedelta(seconds=10)
# Few enough to be handled within that time, or a busy replica's work would be done twice.
MAX_UNACKNOWLEDGED = 128
LANES = 8
RECREATE_INTERVAL = timedelta(minutes=5)
ATTEMPTS = 3
RETRY_PAUSE = timedelta(milliseconds=100)

log = logging.getLogger(__name__)

EventHandlers = Mapping[type[Event], Callable[[Any], Awaitable[None]]]


async def consume_events(bus: Bus, service: str, handlers: EventHandlers) -> None:
    """Hand each event to one replica of `service`. Handlers see repeats and any order."""
    events = {event_subject(event): event for event in handlers}

    async def handle(delivery: Msg) -> None:
        event = events[delivery.subject]
        parent = propagate.extract(delivery.headers or {})
        with tracer.start_as_current_span(event.__name__, parent, SpanKind.CONSUMER):
            await handlers[event](event.FromString(delivery.data))

    async def replay(original: Original) -> Replay:
        event = events[original.subject]
        await handlers[event](event.FromString(original.payload))
        return Replay.REPLAYED

    await set_aside.accept_offers(bus, service, "events", replay)
    await _consume(bus, EVENTS, service, handle, subjects=sorted(events), lanes=1)


def _original(delivery: Msg) -> Original:
    return Original(delivery.subject, delivery.data, delivery.metadata.timestamp)


def _hub_of(subject: str) -> str | None:
    root, _, hub_id = subject.partition(".")
    return hub_id if root in list(Channel) else None


async def _consume(
    bus: Bus,
    stream: str,
    service: str,
    handle: Callable[[Msg], Awaitable[None]],
    subjects: list[str] | None,
    lanes: int,
) -> None:
    config = ConsumerConfig(
        durable_name=service,
        deliver_subject=f"deliver.{stream}.{service}",
        deliver_group=service,
        filter_subjects=subjects,
        ack_wait=ACK_WAIT.seconds,
        max_ack_pending=MAX_UNACKNOWLEDGED,
    )
    # One subject keeps to one lane, so a hub's messages stay in order beside other hubs'.
    queues: list[asyncio.Queue[Msg]] = [asyncio.Queue() for _ in range(lanes)]
    held: set[int] = set()

    async def create() -> None:
        """Again after each reconnection, since the broker may have come back empty."""
        with outages_as_problems():
            try:
                await bus.jetstream.add_consumer(stream, config)
            except NotFoundError:
                await bus.ensure_shared_streams()
                raise

    async def receive(delivery: Msg) -> None:
        if delivery.reply and (sequence := delivery.metadata.sequence.stream) not in held:
            held.add(sequence)
            queues[hash(delivery.subject) % lanes].put_nowait(delivery)

    async def work(queue: asyncio.Queue[Msg]) -> None:
        while True:
            delivery = await queue.get()
            await _settle(bus, service, delivery, handle)
            held.discard(delivery.metadata.sequence.stream)

    await bus.client.subscribe(str(config.deliver_subject), queue=service, cb=receive)
    bus.set_on_return.append(returned := asyncio.Event())
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(every(RECREATE_INTERVAL, create, returned))
        for queue in queues:
            tasks.create_task(work(queue))


async def _settle(
    bus: Bus, service: str, delivery: Msg, handle: Callable[[Msg], Awaitable[None]]
) -> None:
    for _ in range(ATTEMPTS):
        try:
            await until_available(lambda: handle(delivery))
            break
        except Exception:
            log.exception("could not handle a message on %s", delivery.subject)
            await asyncio.sleep(RETRY_PAUSE.total_seconds())
    else:
        hub_id = _hub_of(delivery.subject)
        await until_available(partial(set_aside.keep, bus, service, _original(delivery), hub_id))
    with suppress(NatsError):  # A lost acknowledgement only means a repeat.
        await delivery.ack()
