"""Passes the services' screen updates to the event streams that this replica holds open.

A sender is one replica of a service. `hearthbeat_streams.screens` is the senders' side.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from hearthbeat.common.v1.screens_pb2 import ScreenNews, WatchedHomes
from hearthbeat_chassis.bus import outages_as_problems
from hearthbeat_chassis.errors import UNAVAILABLE, Problem
from hearthbeat_chassis.periodic import every
from hearthbeat_gateway.documents import Access
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.screen_updates.watched_home import (
    UpdateMissed,
    WatchedHome,
    frame,
    recipients_of,
)
from hearthbeat_streams import screens
from hearthbeat_streams.platform_bus import PlatformBus

# How soon a quiet stream notices that its sign-in has ended. A busy one checks before each write.
RECHECK = timedelta(seconds=3)
# A reader this far behind is dropped. Its console reads the lists afresh when it reconnects.
MAX_BACKLOG_BYTES = 4 * 2**20
# How long a new stream waits for a sender that may have died.
ANSWER_WAIT = timedelta(seconds=1)
HOMES_PER_MESSAGE = 1000


@dataclass(eq=False)
class _Reader:
    """One open event stream, with what has yet to be written to it."""

    user_id: str
    backlog: bytearray = field(default_factory=bytearray)
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    dropped: bool = False

    def add(self, frames: bytes) -> None:
        self.dropped |= len(self.backlog) > MAX_BACKLOG_BYTES
        if not self.dropped:
            self.backlog += frames
        self.woken.set()


@dataclass
class _Audience:
    """All the open streams of one home."""

    home: WatchedHome = field(default_factory=WatchedHome)
    readers: set[_Reader] = field(default_factory=set)
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once every known sender has confirmed that it will send the home's updates."""


class ScreenFeed:
    """Subscribes to the homes that have an open stream here, and tells the senders about them."""

    def __init__(self, bus: PlatformBus) -> None:
        self._client = bus.client
        self._audiences: dict[str, _Audience] = {}
        self._subscriptions: dict[str, Subscription] = {}
        self._subscribing = asyncio.Lock()
        self._senders_heard_at: dict[str, float] = {}
        self._renew_now = asyncio.Event()
        bus.set_on_return.append(self._renew_now)

    async def run(self) -> None:
        await self._client.subscribe(screens.SENDERS_SUBJECT, cb=self._note_sender)
        await every(screens.RENEW_INTERVAL, self._renew, self._renew_now)

    def require_broker(self) -> None:
        if not self._client.is_connected:
            raise UNAVAILABLE(what="broker")

    def end_streams(self) -> None:
        for home_id in list(self._audiences):
            self._end(home_id)

    async def stream(
        self,
        home_id: str,
        user_id: str,
        role: Role,
        role_now: Callable[[], Awaitable[Role | None]],
    ) -> AsyncIterator[bytes]:
        """One client's server-sent events.

        The stream ends whenever it may have missed an update, such as across a break with the
        broker.
        """
        reader, joined = _Reader(user_id), self._client.stats["reconnects"]
        is_first = home_id not in self._audiences
        audience = self._audiences.setdefault(home_id, _Audience())
        audience.readers.add(reader)
        try:
            if is_first:
                await self._watch(home_id)
            with suppress(TimeoutError):
                async with asyncio.timeout(ANSWER_WAIT.total_seconds()):
                    await audience.answered.wait()
            audience.answered.set()
            audience.home.is_shown = True
            yield b": open\n\n"
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(RECHECK.total_seconds()):
                        await reader.woken.wait()
                reader.woken.clear()
                frames, reader.backlog = bytes(reader.backlog), bytearray()
                unbroken = self._client.is_connected and self._client.stats["reconnects"] == joined
                if reader.dropped or not unbroken:
                    return
                latest = await role_now()
                if latest is not role:
                    yield frame("access", Access.of(latest).model_dump_json().encode())
                if latest is None:
                    return
                role = latest
                if frames:
                    yield frames
        except Problem:
            return
        finally:
            audience.readers.remove(reader)
            if not audience.readers and self._audiences.get(home_id) is audience:
                del self._audiences[home_id]

    async def _watch(self, home_id: str) -> None:
        async with self._subscribing:
            await self._ask_for([home_id])

    async def _renew(self) -> None:
        self.require_broker()
        self._forget_silent_senders()
        async with self._subscribing:
            for closed in self._subscriptions.keys() - self._audiences.keys():
                with outages_as_problems():
                    await self._subscriptions.pop(closed).unsubscribe()
            homes = list(self._audiences)
            # Ask even if no home is watched, since the answers say which senders exist.
            for start in range(0, len(homes) or 1, HOMES_PER_MESSAGE):
                await self._ask_for(homes[start : start + HOMES_PER_MESSAGE])

    async def _ask_for(self, homes: list[str]) -> None:
        with outages_as_problems():
            for home in homes:
                if home not in self._subscriptions:
                    self._subscriptions[home] = await self._client.subscribe(
                        screens.home_subject(home), cb=partial(self._pass_on, home)
                    )
            watched = WatchedHomes(property_ids=homes)
            await self._client.publish(screens.WATCH_SUBJECT, watched.SerializeToString())

    async def _note_sender(self, message: Msg) -> None:
        sender = message.data.decode()
        if sender not in self._senders_heard_at:
            self._renew_now.set()
        self._senders_heard_at[sender] = time.monotonic()

    def _forget_silent_senders(self) -> None:
        """End the streams that a silent sender fed. It may have died between a commit and its
        update.
        """
        edge = time.monotonic() - screens.LEASE.total_seconds()
        if silent := {name for name, at in self._senders_heard_at.items() if at < edge}:
            for name in silent:
                del self._senders_heard_at[name]
            for home_id, audience in list(self._audiences.items()):
                if not silent.isdisjoint(audience.home.sequences):
                    self._end(home_id)

    async def _pass_on(self, home_id: str, message: Msg) -> None:
        if (audience := self._audiences.get(home_id)) is None:
            return
        update = ScreenNews.FromString(message.data)
        self._senders_heard_at[update.sender] = time.monotonic()
        try:
            frames = audience.home.frames(update)
        except UpdateMissed:
            self._end(home_id)
            return
        if audience.home.sequences.keys() >= self._senders_heard_at.keys():
            audience.answered.set()
        if frames:
            recipients = recipients_of(update)
            for reader in audience.readers:
                if not recipients or reader.user_id in recipients:
                    reader.add(frames)

    def _end(self, home_id: str) -> None:
        for reader in self._audiences.pop(home_id).readers:
            reader.dropped = True
            reader.woken.set()
