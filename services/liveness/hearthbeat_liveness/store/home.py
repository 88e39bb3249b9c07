"""Transactions on homes. Each holds its homes' rows, so a home's changes never interleave."""

import asyncio
from collections import defaultdict, namedtuple
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from functools import partial
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from google.protobuf.message import Message
from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import NotificationKind, NotificationRaised
from hearthbeat.liveness.v1.liveness_pb2 import HomeChanged
from hearthbeat_chassis import times
from hearthbeat_chassis.database import Database, insert
from hearthbeat_chassis.errors import NOT_FOUND, Problem, ProblemKind
from hearthbeat_chassis.ids import new_id
from hearthbeat_chassis.prepared import Prepared, among
from hearthbeat_liveness import render, signals, tables
from hearthbeat_liveness.core.report_readings import NotedReadings
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.store.new_readings import NewReadings
from hearthbeat_liveness.tables import homes
from hearthbeat_model.document import Message as HubMessage
from hearthbeat_model.topics import Channel
from hearthbeat_streams import event_outbox, screens
from hearthbeat_streams.platform_bus import PlatformBus

# Whoever waits for several homes takes them in this order, so that no two wait for each other.
IN_LOCK_ORDER = select(homes).order_by(homes.c.home_id).with_for_update()
_BY_HOME = Prepared(IN_LOCK_ORDER.where(homes.c.home_id == bindparam("id")))
_BY_HUBS = Prepared(IN_LOCK_ORDER.where(among(homes.c.hub_id, "ids")))

HomeRow = namedtuple("HomeRow", homes.c.keys())  # type: ignore[misc]

_Input = TypeVar("_Input")


class Chore(Enum):
    """Periodic work that a change can bring forward."""

    RECHECK = auto()
    TELL = auto()
    EXPIRE = auto()
    RECORD_STALE = auto()
    RESYNC = auto()
    RESYNC_NODES = auto()
    HOLD = auto()
    PACK = auto()


@dataclass
class Home:
    """One locked home in a transaction, with the events and messages that it will send."""

    connection: AsyncConnection
    row: Any
    """A named tuple of the columns of `homes`."""
    now: datetime
    new_readings: NewReadings
    events: list[Message] = field(default_factory=list)
    shown: list[Thing] = field(default_factory=list)
    """The things to send in screen updates, in order."""
    noted: list[NotedReadings] = field(default_factory=list)
    """Readings to keep."""
    rearranged: bool = False
    """Rooms or things were added, edited or removed, so the home's revision goes up."""
    for_hub: list[HubMessage] = field(default_factory=list)
    """Messages for the hub, sent once after the commit. The caller arranges any retries."""
    signals: set[str] = field(default_factory=set)
    chores: set[Chore] = field(default_factory=set)

    @property
    def id(self) -> str:
        return str(self.row.home_id)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.row.time_zone)

    def notify(self, kind: str, text: str) -> None:
        self.events.append(
            NotificationRaised(
                id=new_id("note"),
                property_id=self.id,
                kind=NotificationKind.Value(f"NOTIFICATION_KIND_{kind.upper()}"),
                text=text,
                created_at=times.to_timestamp(self.now),
            )
        )

    @property
    def is_searched(self) -> bool:
        """Whether the hub has found a dead thing, and is looking for others."""
        until = self.row.searching_until
        return until is not None and self.now < until

    async def update(self, **values: object) -> None:
        await self.connection.execute(
            homes.update().where(homes.c.home_id == self.id).values(values)
        )
        self.row = self.row._replace(**values)

    async def erase(self) -> None:
        """Remove everything but the home's row, which stays as its tombstone."""
        await self.new_readings.sort(self.connection)
        own = select(tables.things.c.id).where(tables.things.c.home_id == self.id)
        for thing in (tables.status_changes.c.subject_id, tables.reading_chunks.c.thing_id):
            await self.connection.execute(thing.table.delete().where(thing.in_(own)))
        for table in tables.metadata.tables.values():
            if table is not homes and "home_id" in table.c:
                await self.connection.execute(table.delete().where(table.c.home_id == self.id))
        await self.update(deleted=True, hub_id=None, time_zone="UTC", resync_at=None, hold_at=None)


class Store:
    """Opens transactions on homes, and sends what they have gathered."""

    def __init__(
        self, database: Database, bus: PlatformBus, clock: Callable[[], datetime] = times.now
    ) -> None:
        self.database = database
        self.read = database.read
        self.write = database.write
        self.bus = bus
        self.now = clock
        self.new_readings = NewReadings()
        self.wake: defaultdict[Chore, asyncio.Event] = defaultdict(asyncio.Event)

    @asynccontextmanager
    async def home(self, home_id: str) -> AsyncIterator[Home]:
        """Lock one home. Its row is made on first use, since a request can overtake the event that
        announces the home.
        """

        async def lock(connection: AsyncConnection) -> list[Any]:
            if not (rows := await _BY_HOME.rows(connection, id=home_id)):
                new = insert(connection, homes).values(home_id=home_id)
                await connection.execute(new.on_conflict_do_nothing())
                rows = await _BY_HOME.rows(connection, id=home_id)
            if rows[0].deleted:
                raise NOT_FOUND(what="home")
            return rows

        async with self.homes(lock) as [home]:
            yield home

    def homes_of_hubs(self, hub_ids: Iterable[str]) -> AbstractAsyncContextManager[list[Home]]:
        """Lock the homes of these hubs. A hub that is not assigned has no home."""
        return self.homes(partial(_BY_HUBS.rows, ids=hub_ids))

    @asynccontextmanager
    async def homes(
        self, lock: Callable[[AsyncConnection], Awaitable[list[Any]]]
    ) -> AsyncIterator[list[Home]]:
        """One transaction on the homes whose rows `lock` takes."""
        async with self.write() as connection:
            rows, now = await lock(connection), self.now()
            held = [Home(connection, row, now, self.new_readings) for row in rows]
            yield held
            for home in held:
                await _show(home)
            await event_outbox.announce(
                connection, *(event for home in held for event in home.events)
            )
            if noted := {home.id: home.noted for home in held if home.noted}:
                await self.new_readings.add(connection, noted)
        if self.new_readings.due or self.new_readings.log_is_due:
            self.wake[Chore.PACK].set()
        for home in held:
            if home.chores or home.signals or home.for_hub:
                await self._wake_others(home)

    async def _wake_others(self, home: Home) -> None:
        for chore in home.chores:
            self.wake[chore].set()
        if home.for_hub:
            with suppress(Problem):
                await self.bus.send(home.row.hub_id, Channel.THINGS, *home.for_hub)
        for key in home.signals:
            await signals.signal(self.bus.client, key)


async def unless_gone(
    work: Callable[[Store, _Input], Awaitable[None]], store: Store, subject: _Input
) -> None:
    """Do `work`, and ignore the failure if its home was deleted."""
    try:
        await work(store, subject)
    except Problem as problem:
        if problem.kind is not ProblemKind.NOT_FOUND:
            raise


def _screen_updates(home: Home) -> Iterable[Message]:
    rendered = [render.thing(thing, home.zone, home.now) for thing in home.shown]
    return render.changes(home.id, rendered)


async def _show(home: Home) -> None:
    if home.shown:
        await screens.show(home.connection, home.id, partial(_screen_updates, home))
    if home.rearranged:
        await home.update(revision=home.row.revision + 1)
        home.events.append(HomeChanged(property_id=home.id, revision=home.row.revision))


async def zone_of(connection: AsyncConnection, home_id: str) -> ZoneInfo:
    own = select(homes.c.time_zone).where(homes.c.home_id == home_id)
    return ZoneInfo(await connection.scalar(own) or "UTC")


async def room_names(connection: AsyncConnection, home_ids: list[str]) -> dict[str | None, str]:
    own = select(tables.rooms).where(tables.rooms.c.home_id.in_(home_ids))
    return {row.id: row.name for row in await connection.execute(own)}


async def revision_of(connection: AsyncConnection, home_id: str) -> int:
    own = select(homes.c.revision).where(homes.c.home_id == home_id)
    return await connection.scalar(own) or 0
