"""Reads one stream in order, a batch at a time.

The position lives in the database and commits with what was read, so the consumer is a throwaway
that acknowledges nothing. After any doubt it is dropped and made again from that position.
"""

import asyncio
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

from hearthbeat_chassis.bus import LARGEST_STORED_BYTES
from hearthbeat_ingest.broker.streams import Stream

BATCH_MESSAGES = 2000
# A message that does not fit in a batch would never be delivered.
BATCH_BYTES = LARGEST_STORED_BYTES + 2**20
TIMEOUT = timedelta(seconds=2)
UNUSED_CONSUMER_LIFE = timedelta(seconds=30)
_PULL = json.dumps({"batch": BATCH_MESSAGES, "max_bytes": BATCH_BYTES, "no_wait": True}).encode()


class Delivery(NamedTuple):
    subject: str
    payload: bytes
    sequence: int
    at: float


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
        self._pull_subject = ""
        self._inbox: Subscription | None = None
        self._delivered = 0
        self._received: list[Msg] = []
        self._complete = asyncio.Event()

    @property
    def is_open(self) -> bool:
        return self._inbox is not None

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
        self._pull_subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._stream.name}.{consumer.name}"
        self._delivered = 0
        self._inbox = await self._nats.subscribe(self._nats.new_inbox(), cb=self._receive)

    async def close(self) -> None:
        inbox, self._inbox = self._inbox, None
        if inbox:
            await inbox.unsubscribe()

    async def pull(self) -> Batch:
        """Take what is waiting. The library's own fetch spends several times as long on each."""
        assert self._inbox
        self._received = []
        self._complete.clear()
        await self._nats.publish(self._pull_subject, _PULL, reply=self._inbox.subject)
        async with asyncio.timeout(TIMEOUT.total_seconds()):
            await self._complete.wait()

        deliveries = []
        backlog = "0"
        for message in self._received:
            _, sequence, count, stamp, backlog = message.reply.rsplit(".", 4)
            self._delivered += 1
            if int(count) != self._delivered:
                raise BrokenFeed(f"expected delivery {self._delivered} and got {count}")
            deliveries.append(
                Delivery(message.subject, message.data, int(sequence), int(stamp) / 1e9)
            )
        return Batch(self._stream, deliveries, int(backlog))

    async def _receive(self, message: Msg) -> None:
        # The broker ends a short batch with a status, which has no reply subject.
        if message.reply:
            self._received.append(message)
        elif (message.headers or {}).get("Status") == "503":
            # The consumer is gone. Let the pull time out, so that it is made again.
            return
        if not message.reply or len(self._received) == BATCH_MESSAGES:
            self._complete.set()
