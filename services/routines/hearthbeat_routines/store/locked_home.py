"""A transaction that locks one home or several, and what is sent once it has committed."""

import hashlib
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from google.protobuf.message import Message
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import NotificationKind, NotificationRaised, Priority, TagUsed
from hearthbeat_chassis import times
from hearthbeat_chassis.errors import Problem
from hearthbeat_model.run_messages import RunsDown
from hearthbeat_model.topics import Channel
from hearthbeat_routines.core.installation import Installation
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.notices import TagUse
from hearthbeat_routines.core.results import Notification, NotificationType
from hearthbeat_routines.store import homes
from hearthbeat_streams import event_outbox, screens
from hearthbeat_streams.runtime import Runtime

log = logging.getLogger(__name__)


@dataclass
class LockedHome:
    """One home, which no other transaction can change until this one ends."""

    connection: AsyncConnection
    home_id: str
    now: datetime
    installation: Installation
    stored_layout: str
    messages: list[tuple[str, RunsDown]] = field(default_factory=list)
    """Pairs of a hub's id and a message for it, sent after the commit."""
    events: list[Message] = field(default_factory=list)
    """Events for other services, written to the outbox in this transaction."""
    screen_updates: list[screens.PendingUpdate] = field(default_factory=list)
    """Updates for open consoles, written in this transaction too."""

    @property
    def layout(self) -> Layout:
        return homes.LAYOUT.read(self.stored_layout)

    async def save(self, home: homes.StoredHome, new_layout: Layout | None) -> None:
        self.installation = home.installation
        if new_layout is not None:
            self.stored_layout = homes.LAYOUT.write(new_layout, exclude_defaults=True)
        await homes.save(self.connection, home, self.stored_layout if new_layout else None)

    def notify(self, notification: Notification) -> None:
        self.events.append(self._raised(notification))

    def use_tag(self, use: TagUse, notification: Notification | None) -> None:
        """Put the notification in place of the tag's earlier one. With none, only remove that."""
        used = TagUsed(
            property_id=self.home_id,
            tag=use.tag,
            hub_id=use.hub_id,
            number=use.number,
            heard_at=times.to_timestamp(use.heard_at),
            notification=self._raised(notification) if notification else None,
        )
        self.events.append(used)

    def tell(self, text: str) -> None:
        """Notify the household of something that needs attention."""
        self.notify(Notification(f"{self.now} {text}", NotificationType.ATTENTION, text))

    def _raised(self, notification: Notification) -> NotificationRaised:
        priority = notification.priority or "unspecified"
        return NotificationRaised(
            id=derived_id("ntf", self.home_id, notification.source_id, notification.kind),
            property_id=self.home_id,
            kind=NotificationKind.Value(f"NOTIFICATION_KIND_{notification.kind.upper()}"),
            text=notification.text,
            created_at=times.to_timestamp(self.now),
            title=notification.title,
            priority=Priority.Value(f"PRIORITY_{priority.upper()}"),
            recipients=notification.recipients,
        )


@dataclass(frozen=True)
class Transaction:
    connection: AsyncConnection
    locked_homes: dict[str, LockedHome] = field(default_factory=dict)

    def home(self, held: Any) -> LockedHome:
        """`held` is a row from one of the `hold` functions of `homes`."""
        if (locked := self.locked_homes.get(held.home_id)) is None:
            home = homes.INSTALLATION.read(held.installation)
            locked = LockedHome(self.connection, held.home_id, times.now(), home, held.layout)
            self.locked_homes[held.home_id] = locked
        return locked


@asynccontextmanager
async def transaction(runtime: Runtime) -> AsyncIterator[Transaction]:
    async with runtime.database.write() as connection:
        yield (current := Transaction(connection))
        locked_homes = current.locked_homes.values()
        await event_outbox.announce(
            connection, *(event for locked in locked_homes for event in locked.events)
        )
        for locked in locked_homes:
            if locked.screen_updates:
                await screens.show(connection, locked.home_id, *locked.screen_updates)
    try:
        for locked in locked_homes:
            for hub_id, message in locked.messages:
                await runtime.bus.send(hub_id, Channel.RUNS, message)
    except Problem as problem:
        # The change stands, and one side or the other repeats whatever goes unanswered.
        log.warning("could not send to hubs: %s", problem.detail)


@asynccontextmanager
async def lock_home(runtime: Runtime, home_id: str) -> AsyncIterator[LockedHome]:
    """Open a transaction that locks one home."""
    async with transaction(runtime) as current:
        yield current.home(await homes.hold(current.connection, home_id))


def derived_id(prefix: str, *parts: str) -> str:
    """The same parts always give the same id, so that a repeat is recognised."""
    return f"{prefix}_{hashlib.sha256(' '.join(parts).encode()).hexdigest()[:24]}"
