"""A transaction on one home. It holds the home's row, so its changes never interleave."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from google.protobuf.message import Message
from sqlalchemy import Row, bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import NotificationKind, NotificationRaised
from hearthbeat.liveness.v1.liveness_pb2 import HomeChanged
from hearthbeat_chassis import outbox, times
from hearthbeat_chassis.bus import Bus
from hearthbeat_chassis.database import Database, insert
from hearthbeat_chassis.errors import NOT_FOUND, Kind, Problem
from hearthbeat_chassis.ids import new_id
from hearthbeat_liveness import signals, tables
from hearthbeat_liveness.tables import homes

_BY_PROPERTY = select(homes).where(homes.c.property_id == bindparam("id")).with_for_update()
_BY_HUB = select(homes).where(homes.c.hub_id == bindparam("id")).with_for_update()

_Input = TypeVar("_Input")


class Chore(Enum):
    """Periodic work that a change can bring forward."""

    RECHECK = auto()
    TELL = auto()
    EXPIRE = auto()
    RECORD_STALE = auto()
    RESYNC = auto()


@dataclass
class Home:
    connection: AsyncConnection
    row: Row[Any]
    now: datetime
    events: list[Message] = field(default_factory=list)
    rearranged: bool = False
    """Rooms or endpoints were added, edited or removed."""
    signals: set[str] = field(default_factory=set)
    chores: set[Chore] = field(default_factory=set)

    @property
    def id(self) -> str:
        return str(self.row.property_id)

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

    async def room_names(self) -> dict[str | None, str]:
        own = select(tables.rooms).where(tables.rooms.c.property_id == self.id)
        return {row.id: row.name for row in await self.connection.execute(own)}

    async def update(self, **values: object) -> None:
        await self.connection.execute(
            homes.update().where(homes.c.property_id == self.id).values(values)
        )

    async def erase(self) -> None:
        """Remove everything but the home's row, which stays as its tombstone."""
        own = select(tables.endpoints.c.id).where(tables.endpoints.c.property_id == self.id)
        history = tables.status_changes
        await self.connection.execute(history.delete().where(history.c.subject_id.in_(own)))
        for table in tables.metadata.tables.values():
            if table is not homes and "property_id" in table.c:
                await self.connection.execute(table.delete().where(table.c.property_id == self.id))
        await self.update(deleted=True, hub_id=None, time_zone="UTC", resync_at=None)


class Store:
    def __init__(
        self, database: Database, bus: Bus, clock: Callable[[], datetime] = times.now
    ) -> None:
        self.read = database.read
        self.write = database.write
        self.bus = bus
        self.now = clock
        self.wake: defaultdict[Chore, asyncio.Event] = defaultdict(asyncio.Event)

    @asynccontextmanager
    async def home(self, property_id: str) -> AsyncIterator[Home]:
        """A home is made on first use, since a request can overtake the event that announces it."""
        key = {"id": property_id}
        async with self.write() as connection:
            if (row := (await connection.execute(_BY_PROPERTY, key)).first()) is None:
                new = insert(connection, homes).values(property_id=property_id)
                await connection.execute(new.on_conflict_do_nothing())
                row = (await connection.execute(_BY_PROPERTY, key)).one()
            if row.deleted:
                raise NOT_FOUND(what="property")
            home = Home(connection, row, self.now())
            yield home
            await _announce(home)
        await self._wake_others(home)

    @asynccontextmanager
    async def home_of_hub(self, hub_id: str) -> AsyncIterator[Home]:
        async with self.write() as connection:
            if (row := (await connection.execute(_BY_HUB, {"id": hub_id})).first()) is None:
                raise NOT_FOUND(what="assigned hub")
            home = Home(connection, row, self.now())
            yield home
            await _announce(home)
        await self._wake_others(home)

    async def _wake_others(self, home: Home) -> None:
        for chore in home.chores:
            self.wake[chore].set()
        for key in home.signals:
            await signals.signal(self.bus.client, key)


async def unless_gone(
    work: Callable[[Store, _Input], Awaitable[None]], store: Store, subject: _Input
) -> None:
    """Do `work`, and let it drop if its home was deleted or its hub is not assigned."""
    try:
        await work(store, subject)
    except Problem as problem:
        if problem.kind is not Kind.NOT_FOUND:
            raise


async def _announce(home: Home) -> None:
    if home.rearranged:
        revision = home.row.revision + 1
        await home.update(revision=revision)
        home.events.append(HomeChanged(property_id=home.id, revision=revision))
    await outbox.announce(home.connection, *home.events)


async def zone_of(connection: AsyncConnection, property_id: str) -> ZoneInfo:
    own = select(homes.c.time_zone).where(homes.c.property_id == property_id)
    return ZoneInfo(await connection.scalar(own) or "UTC")


async def revision_of(connection: AsyncConnection, property_id: str) -> int:
    own = select(homes.c.revision).where(homes.c.property_id == property_id)
    return await connection.scalar(own) or 0
