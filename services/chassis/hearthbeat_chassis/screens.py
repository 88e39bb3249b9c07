"""News that only an open screen reads."""

from collections.abc import Awaitable, Callable

from google.protobuf.message import Message
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis import outbox

News = Message | Callable[[], Message | Awaitable[Message]]


async def show(connection: AsyncConnection, property_id: str, *news: News) -> None:
    """Send `news` to the home's open screens once this transaction has committed."""
    for item in news:
        made = item if isinstance(item, Message) else item()
        await outbox.announce(connection, made if isinstance(made, Message) else await made)
