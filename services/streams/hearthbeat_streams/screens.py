"""Screen updates: what open consoles are told about a home.

An update goes out after its commit, on plain NATS, and only if the home is watched. Gateways keep
telling every replica which homes they watch. A replica answers for each home, and numbers all that
it sends about one, so a gateway can tell when it has missed an update.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from google.protobuf.message import Message
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.screens_pb2 import ScreenNews, WatchedHomes
from hearthbeat_chassis.database import QUEUED

WATCH_SUBJECT = "screens.watch"
# Each replica publishes its name here when it starts, and after each list of watched homes.
SENDERS_SUBJECT = "screens.senders"
RENEW_INTERVAL = timedelta(seconds=5)
# A gateway or a sender that has been silent for this long is taken to be gone.
LEASE = timedelta(seconds=16)

_Made = Message | Iterable[Message]
PendingUpdate = Message | Callable[[], _Made | Awaitable[_Made]]
QueuedUpdates = list[tuple[str, Sequence[PendingUpdate]]]


def home_subject(home_id: str) -> str:
    return f"screens.home.{home_id}"


async def show(connection: AsyncConnection, home_id: str, *updates: PendingUpdate) -> None:
    """Send updates to the home's open screens once this transaction has committed.

    An update may be a function that gives one message or several. The function is called just
    before the commit, and only if the home is watched.
    """
    if updates:
        connection.info[QUEUED].append((home_id, updates))


@dataclass
class _Watch:
    until: float = 0
    # The numbering starts from the clock, so that a watch that lapsed and was made again shows as a
    # loss.
    sequence: int = field(default_factory=time.time_ns)


class Sender:
    """Sends one replica's screen updates. It is the database's commit hook."""

    def __init__(self) -> None:
        self._name = secrets.token_hex(8)
        self._client = Client()
        self._watches: dict[str, _Watch] = {}
        self._commits: set[asyncio.Event] = set()

    async def listen(self, client: Client) -> None:
        self._client = client
        await client.subscribe(WATCH_SUBJECT, cb=self._answer)
        await self._publish(SENDERS_SUBJECT, self._name.encode())

    async def commit(
        self,
        queued: QueuedUpdates,
        revision: Callable[[], Awaitable[int]],
        commit: Callable[[], Awaitable[None]],
    ) -> list[tuple[str, ScreenNews]]:
        """Build the updates of watched homes, and commit. Pass the result to `send`."""
        self._commits.add(done := asyncio.Event())
        try:
            now = time.monotonic()
            events = [
                (home, event)
                for home, updates in queued
                if (watch := self._watches.get(home)) and watch.until > now
                for item in updates
                for event in await _made(item)
            ]
            number = await revision() if events else 0
            try:
                await commit()
            except BaseException:
                # The transaction may have committed anyway. Dropping the watches makes the gateways
                # see a loss.
                for home, _ in events:
                    self._watches.pop(home, None)
                raise
        finally:
            self._commits.remove(done)
            done.set()
        return [(home, _packed(event, number)) for home, event in events]

    async def send(self, messages: list[tuple[str, ScreenNews]]) -> None:
        # All are numbered first, so that any that are not sent show as a loss.
        numbered = [(home, self._numbered(home, update)) for home, update in messages]
        for home, payload in numbered:
            await self._publish(home_subject(home), payload)

    async def _answer(self, request: Msg) -> None:
        now = time.monotonic()
        homes = WatchedHomes.FromString(request.data).property_ids
        self._forget_lapsed(now)
        for home in homes:
            # The dictionary stays in the order of lapsing.
            self._watches[home] = watch = self._watches.pop(home, None) or _Watch()
            watch.until = now + LEASE.total_seconds()
        # Commits in progress may have skipped a home that was not yet watched. Answer after they
        # end, so that the home's screen can read what they changed.
        for done in list(self._commits):
            await done.wait()
        await self.send([(home, ScreenNews()) for home in homes])
        await self._publish(SENDERS_SUBJECT, self._name.encode())

    def _forget_lapsed(self, now: float) -> None:
        while self._watches and self._watches[oldest := next(iter(self._watches))].until <= now:
            del self._watches[oldest]

    def _numbered(self, home: str, update: ScreenNews) -> bytes:
        watch = self._watches.get(home) or _Watch()
        watch.sequence += 1
        update.sender, update.sequence = self._name, watch.sequence
        return update.SerializeToString()

    async def _publish(self, subject: str, payload: bytes) -> None:
        with suppress(NatsError):
            await self._client.publish(subject, payload)


async def _made(update: PendingUpdate) -> Iterable[Message]:
    made = update if isinstance(update, Message) else update()
    if isinstance(made, Awaitable):
        made = await made
    return [made] if isinstance(made, Message) else made


def _packed(event: Message, revision: int) -> ScreenNews:
    update = ScreenNews(revision=revision)
    update.event.Pack(event)
    return update
