"""Taking a stream's messages a batch at a time, as every service does.

The library's own fetch spends several times as long on each message.
"""

import asyncio
import json
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import Error as NatsError
from nats.errors import NoRespondersError
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

from hearthbeat_chassis.bus import LARGEST_STORED_BYTES

BATCH_MESSAGES = 2000
# A message that does not fit in a batch would never be delivered.
BATCH_BYTES = LARGEST_STORED_BYTES + 2**20
TIMEOUT = timedelta(seconds=2)
LONGEST_WAIT = timedelta(seconds=5)
UNUSED_CONSUMER_LIFE = timedelta(seconds=30)
_WAIT_FOR_ONE = json.dumps({"batch": 1, "expires": LONGEST_WAIT.seconds * 10**9}).encode()


class Delivery(NamedTuple):
    subject: str
    payload: bytes
    sequence: int
    at: float
    """When the broker stored the message, in seconds since 1970 on its own clock."""
    reply: str = ""
    headers: dict[str, str] | None = None


class Pulled(NamedTuple):
    deliveries: list[Delivery]
    backlog: int
    """How many messages were still waiting behind these."""
    delivered: int
    """How many messages the consumer has delivered to any reader, up to the last of these."""


class MessageLost(NatsError):
    """A message was lost on its way from the broker, which will not offer it again."""


class Puller:
    """One reader of one consumer. After any error, close it and make another."""

    _inbox: Subscription

    def __init__(self, client: Client, stream: str, consumer: str) -> None:
        self._client = client
        self._subject = f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer}"
        self._discard_subject = ""
        self._received: list[Msg] = []
        self._wanted = self._taken = 0
        self._complete = asyncio.Event()
        self._gone = False

    async def open(self) -> "Puller":
        self._inbox = await self._client.subscribe(self._client.new_inbox(), cb=self._receive)
        return self

    @classmethod
    async def starting_at(cls, client: Client, stream: str, start: int | datetime) -> "Puller":
        """Read from a sequence or a time, with a throwaway consumer that acknowledges nothing."""
        config = ConsumerConfig(
            ack_policy=AckPolicy.NONE,
            inactive_threshold=UNUSED_CONSUMER_LIFE.total_seconds(),
            mem_storage=True,
            num_replicas=1,
        )
        if isinstance(start, int):
            config.deliver_policy, config.opt_start_seq = DeliverPolicy.BY_START_SEQUENCE, start
        else:
            config.deliver_policy, config.opt_start_time = DeliverPolicy.BY_START_TIME, start
        made = await client.jetstream(timeout=TIMEOUT.total_seconds()).add_consumer(stream, config)
        puller = await cls(client, stream, made.name).open()
        puller._discard_subject = f"$JS.API.CONSUMER.DELETE.{stream}.{made.name}"
        return puller

    async def close(self) -> None:
        with suppress(NatsError):
            await self._inbox.unsubscribe()
            if self._discard_subject:  # If this request is lost, the consumer expires by itself.
                await self._client.publish(self._discard_subject, reply=self._inbox.subject)

    async def take(self, most: int = BATCH_MESSAGES) -> Pulled:
        """Take what is waiting, which may be nothing."""
        request = b'{"batch":%d,"max_bytes":%d,"no_wait":true}' % (most, BATCH_BYTES)
        return await self._pull(request, most, TIMEOUT)

    async def take_next(self, most: int = BATCH_MESSAGES) -> Pulled:
        """As `take`, for a consumer's only reader, who must not miss a message."""
        pulled = await self.take(most)
        self._taken += len(pulled.deliveries)
        if pulled.deliveries and pulled.delivered != self._taken:
            raise MessageLost(f"expected delivery {self._taken} and got {pulled.delivered}")
        return pulled

    async def wait_for_one(self) -> Pulled:
        """Take the next message as soon as there is one, or nothing after a while."""
        return await self._pull(_WAIT_FOR_ONE, 1, LONGEST_WAIT + TIMEOUT)

    async def _pull(self, request: bytes, most: int, timeout: timedelta) -> Pulled:
        self._wanted = most
        self._complete.clear()
        await self._client.publish(self._subject, request, reply=self._inbox.subject)
        async with asyncio.timeout(timeout.total_seconds()):
            await self._complete.wait()
        if self._gone:
            raise NoRespondersError
        received, self._received = self._received, []
        deliveries, count, backlog = [], "0", "0"
        for each in received:
            _, sequence, count, stamp, backlog = each.reply.rsplit(".", 4)
            at = int(stamp) / 1e9
            deliveries.append(
                Delivery(each.subject, each.data, int(sequence), at, each.reply, each.headers)
            )
        return Pulled(deliveries, int(backlog), int(count))

    def give_up(self) -> None:
        """End the pull that is under way, which a broken connection has lost."""
        self._gone = True
        self._complete.set()

    async def _receive(self, message: Msg) -> None:
        if message.reply:
            self._received.append(message)
            if len(self._received) >= self._wanted:
                self._complete.set()
        elif (message.headers or {}).get("Status") == "503":
            self.give_up()
        else:  # The broker ends a short batch with a status, which has no reply subject.
            self._complete.set()
