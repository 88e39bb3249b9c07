"""Removing events from their stream once every service has read them, and never before."""

from contextlib import suppress
from datetime import timedelta

from nats.js.api import ConsumerInfo
from nats.js.errors import NotFoundError

from hearthbeat_chassis.bus import EVENTS, Bus, outages_as_problems
from hearthbeat_chassis.shared_consumer import consumer_name

INTERVAL = timedelta(minutes=5)
READERS = frozenset(map(consumer_name, ("gateway", "ingest", "liveness", "routines")))


async def remove(bus: Bus) -> None:
    with outages_as_problems(), suppress(NotFoundError):
        # Read first: a consumer that has nothing waiting afterwards has read at least this far.
        stream = await bus.jetstream.stream_info(EVENTS)
        consumers = await bus.jetstream.consumers_info(EVENTS)
        # A service that has yet to meet this broker has read nothing.
        if not {consumer.name for consumer in consumers} >= READERS:
            return
        read = min(_read_through(consumer, stream.state.last_seq) for consumer in consumers)
        if stream.state.messages and read >= stream.state.first_seq:
            await bus.jetstream.purge_stream(EVENTS, seq=read + 1)


def _read_through(consumer: ConsumerInfo, last: int) -> int:
    if not consumer.num_pending and not consumer.num_ack_pending:
        return last
    return consumer.ack_floor.stream_seq if consumer.ack_floor else 0
