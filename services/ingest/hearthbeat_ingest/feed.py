"""Reads one stream in order, a batch at a time.

The position lives in the database and commits with what was read, so the consumer is a throwaway
that acknowledges nothing. After any doubt it is dropped and made again from that position.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from nats.aio.client import Client
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

from hearthbeat_chassis.pulling import TIMEOUT, Delivery, Puller
from hearthbeat_ingest.broker.streams import Stream

UNUSED_CONSUMER_LIFE = timedelta(seconds=30)


@dataclass(frozen=True)
class Batch:
    stream: Stream
    deliveries: list[Delivery]
    # Messages that were still waiting behind this batch.
    backlog: int


class BrokenFeed(Exception):
    """A message was lost on its way from the broker."""


class Feed:
    def __init__(self, nats: Client, stream: Stream) -> None:
        self._nats = nats
        self._stream = stream
        self._puller: Puller | None = None
        self._delivered = 0

    @property
    def is_open(self) -> bool:
        return self._puller is not None

    async def open(self, after_sequence: int, else_from: float) -> None:
        """Start after a message or, when there is none to start after, at a time."""
        by_time = not after_sequence
        consumer = await self._nats.jetstream(timeout=TIMEOUT.total_seconds()).add_consumer(
            self._stream.name,
            ConsumerConfig(
                deliver_policy=(
                    DeliverPolicy.BY_START_TIME if by_time else DeliverPolicy.BY_START_SEQUENCE
                ),
                opt_start_seq=None if by_time else after_sequence + 1,
                opt_start_time=datetime.fromtimestamp(else_from, UTC) if by_time else None,
                ack_policy=AckPolicy.NONE,
                inactive_threshold=UNUSED_CONSUMER_LIFE.total_seconds(),
                mem_storage=True,
                num_replicas=1,
            ),
        )
        self._delivered = 0
        self._puller = await Puller(self._nats, self._stream.name, consumer.name).open()

    async def close(self) -> None:
        puller, self._puller = self._puller, None
        if puller:
            await puller.close()

    async def pull(self) -> Batch:
        assert self._puller
        deliveries, backlog, count = await self._puller.take()
        self._delivered += len(deliveries)
        if deliveries and count != self._delivered:
            raise BrokenFeed(f"expected delivery {self._delivered} and got {count}")
        return Batch(self._stream, deliveries, backlog)
