"""One locked transaction on a home, and the messages to send once it has committed."""

import hashlib
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import NotificationKind, NotificationRaised
from hearthbeat_chassis import outbox, times
from hearthbeat_chassis.database import lock
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.runtime import Runtime
from hearthbeat_model.run_messages import RunsDown
from hearthbeat_model.topics import Channel
from hearthbeat_routines.core.results import Kind, Notification

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Visit:
    connection: AsyncConnection
    property_id: str
    now: datetime
    messages: list[tuple[str, RunsDown]] = field(default_factory=list)

    async def notify(self, notification: Notification) -> None:
        raised = NotificationRaised(
            id=derived_id("ntf", self.property_id, notification.source_id, notification.kind),
            property_id=self.property_id,
            kind=NotificationKind.Value(f"NOTIFICATION_KIND_{notification.kind.upper()}"),
            text=notification.text,
            created_at=times.to_timestamp(self.now),
        )
        await outbox.announce(self.connection, raised)

    async def tell(self, text: str) -> None:
        """Notify the household of something that this visit has found."""
        await self.notify(Notification(f"{self.now} {text}", Kind.ATTENTION, text))


@asynccontextmanager
async def visiting(runtime: Runtime, property_id: str) -> AsyncIterator[Visit]:
    async with runtime.database.write() as connection:
        await lock(connection, f"home {property_id}")
        visit = Visit(connection, property_id, times.now())
        yield visit
    try:
        for hub_id, message in visit.messages:
            await runtime.bus.send(hub_id, Channel.RUNS, message)
    except Problem as problem:
        # The change stands, and one side or the other repeats whatever goes unanswered.
        log.warning("could not send to the hub of %s: %s", property_id, problem.detail)


def derived_id(prefix: str, *parts: str) -> str:
    """The same parts always give the same id, so that a repeat is recognised."""
    return f"{prefix}_{hashlib.sha256(' '.join(parts).encode()).hexdigest()[:24]}"
