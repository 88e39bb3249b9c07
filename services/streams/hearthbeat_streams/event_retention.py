"""Removing events from their stream once every service has read them, and never before."""

from contextlib import suppress
from datetime import timedelta

from nats.js.api import ConsumerInfo
from nats.js.errors import NotFoundError
from opentelemetry import metrics

from hearthbeat_chassis.bus import outages_as_problems
from hearthbeat_streams import ordered_events
from hearthbeat_streams.platform_bus import EVENTS, PlatformBus
from hearthbeat_streams.shared_consumer import consumer_name

INTERVAL = timedelta(minutes=5)
READERS = frozenset(map(consumer_name, ("gateway", "ingest", "liveness", "routines")))

_unread = metrics.get_meter(__name__).create_gauge(
    "hearthbeat.events.unread", description="Events kept because a service has yet to read them"
)


async def remove(bus: PlatformBus) -> None:
    with outages_as_problems(), suppress(NotFoundError):
        stream = await bus.jetstream.stream_info(EVENTS)
        consumers = await bus.jetstream.consumers_info(EVENTS)
        # A service that has yet to meet this broker has read nothing.
        has_all = {consumer.name for consumer in consumers} >= READERS
        read = min(map(_read_through, consumers)) if has_all else 0
        if (in_order := await ordered_events.stored_through(bus)) is not None:
            read = min(read, in_order)
        _unread.set(max(0, min(stream.state.messages, stream.state.last_seq - read)))
        if stream.state.messages and read >= stream.state.first_seq:
            await bus.jetstream.purge_stream(EVENTS, seq=read + 1)


def _read_through(consumer: ConsumerInfo) -> int:
    # `delivered` also moves past the events that a service has no use for.
    place = consumer.ack_floor if consumer.num_ack_pending else consumer.delivered
    return place.stream_seq if place else 0
