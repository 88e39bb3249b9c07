"""Noticing that a service's database was restored from a backup.

A count is raised in the database and then copied to the broker, which no backup holds. If the
broker's count is missing or ahead, then the broker or the database has lost something that hubs
were told is stored.
"""

from collections.abc import Awaitable, Callable

from nats.js.errors import NotFoundError

from hearthbeat_chassis.bus import outages_as_problems
from hearthbeat_streams.platform_bus import EVENTS, PlatformBus
from hearthbeat_streams.shared_consumer import consumer_name, find

_KEY, _BUCKET_BYTES = "checkpoint", 2**16


async def take(
    bus: PlatformBus,
    service: str,
    replicas: int,
    raise_count: Callable[[int | None], Awaitable[int]],
) -> None:
    """Raise the count in the database, and copy it to the broker.

    `raise_count` gets the broker's count, or None from a new broker, and stores a higher one. Take
    the first checkpoint before consuming events.
    """
    with outages_as_problems():
        try:
            bucket = await bus.jetstream.key_value(service)
        except NotFoundError:
            bucket = await bus.jetstream.create_key_value(
                bucket=service, replicas=replicas, max_bytes=_BUCKET_BYTES
            )
        try:
            copied: int | None = int((await bucket.get(_KEY)).value or 0)
        except NotFoundError:
            copied = 0 if await _has_served(bus, service) else None
    count = await raise_count(copied)
    with outages_as_problems():
        await bucket.put(_KEY, str(count).encode())


async def _has_served(bus: PlatformBus, service: str) -> bool:
    """Whether the broker knows the service, as it does after an upgrade that left no count."""
    return any([await find(bus, EVENTS, name) for name in (service, consumer_name(service))])
