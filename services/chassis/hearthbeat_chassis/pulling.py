"""Taking a stream's messages a batch at a time, as every service does.

The library's own fetch spends several times as long on each message.
"""

import asyncio
import json
from datetime import timedelta
from typing import NamedTuple

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import NoRespondersError

from hearthbeat_chassis.bus import LARGEST_STORED_BYTES

BATCH_MESSAGES = 2000
# A message that does not fit in a batch would never be delivered.
BATCH_BYTES = LARGEST_STORED_BYTES + 2**20
TIMEOUT = timedelta(seconds=2)
LONGEST_WAIT = timedelta(seconds=5)
_WAIT_FOR_ONE = json.dumps({"batch": 1, "expires": LONGEST_WAIT.seconds * 10**9}).encode()


class Delivery(NamedTuple):
    subject: str
    payload: bytes
    sequence: int
    at: float
    """The broker's time."""
    reply: str = ""
    headers: dict[str, str] | None = None


class Pulled(NamedTuple):
    deliveries: list[Delivery]
    backlog: int
    """Messages that were still waiting behind these."""
    count: int
    """All that the consumer has delivered, to anyone, up to the last of these."""


class Puller:
    """One reader of one consumer. After any error, close it and make another."""

    _inbox: Subscription

    def __init__(self, client: Client, stream: str, consumer: str) -> None:
        self._client = client
        self._subject = f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer}"
        self._received: list[Msg] = []
        self._wanted = 0
        self._complete = asyncio.Event()
        self._gone = False

    async def open(self) -> "Puller":
        self._inbox = await self._client.subscribe(self._client.new_inbox(), cb=self._receive)
        return self

    async def close(self) -> None:
        await self._inbox.unsubscribe()

    async def take(self, most: int = BATCH_MESSAGES) -> Pulled:
        """Take what is waiting, which may be nothing."""
        request = b'{"batch":%d,"max_bytes":%d,"no_wait":true}' % (most, BATCH_BYTES)
        return await self._pull(request, most, TIMEOUT)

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
