"""Sends each event to other services through the outbox, and to its home's open screens."""

from urllib.parse import quote

from google.protobuf.message import Message
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis import outbox
from hearthbeat_chassis.database import Database
from hearthbeat_streams import screens
from hearthbeat_streams.platform_bus import PlatformBus, event_subject

_HOME_HEADER = "Hearthbeat-Property"


async def announce(connection: AsyncConnection, *events: Message) -> None:
    """Send events once the transaction commits. Hold the home's lock to keep them in order."""
    if events:
        await outbox.add(connection, [_row(event) for event in events])
        for event in events:
            await screens.show(connection, _home_of(event), event)


async def publish(database: Database, bus: PlatformBus) -> None:
    """Keep publishing what was announced, each home's events in order."""
    await outbox.Publisher(database, bus, _HOME_HEADER).run()


def _row(event: Message) -> dict[str, str | bytes]:
    return outbox.new_row(event_subject(type(event)), event, {_HOME_HEADER: quote(_home_of(event))})


def _home_of(event: Message) -> str:
    """Find the home's id in the event itself, or in a resource that the event carries."""
    parts = [event, *(value for _, value in event.ListFields())]
    return next((part.property_id for part in parts if hasattr(part, "property_id")), "")
