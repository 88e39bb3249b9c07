"""A copy of a consumer's place in a stream, for a consumer that the broker keeps only in memory.

A lone broker rewrites a consumer's file up to ten times a second, which is more than the messages
themselves cost a small disk. With a bookmark, a broker that crashes repeats a few seconds instead.
"""

from datetime import timedelta

from nats.js.api import ConsumerInfo
from nats.js.errors import NotFoundError

from hearthbeat_streams.platform_bus import PlatformBus

INTERVAL = timedelta(seconds=10)
BUCKET = "bookmarks"


def place_of(consumer: ConsumerInfo | None) -> int:
    """Give the stream sequence up to which the consumer has acknowledged every message."""
    if consumer is None:
        return 0
    floor = consumer.ack_floor.stream_seq if consumer.ack_floor else 0
    return max(floor, (consumer.config.opt_start_seq or 1) - 1)


class Bookmark:
    def __init__(self, bus: PlatformBus, stream: str, consumer: str) -> None:
        self._bus = bus
        self._stream = stream
        self._key = f"{stream}.{consumer}"

    async def read(self) -> int | None:
        """Give the saved place.

        A cluster gives None, because its consumers must survive the loss of a node and so are kept
        on disk.
        """
        stream = await self._bus.jetstream.stream_info(self._stream)
        if stream.cluster and stream.cluster.name:
            return None
        try:
            entry = await (await self._bus.bucket(BUCKET)).get(self._key)
        except NotFoundError:
            return 0
        # A power cut can take the end of the stream. Hubs repeat whatever was not answered.
        return min(int(entry.value or 0), stream.state.last_seq)

    async def write(self, place: int) -> None:
        await (await self._bus.bucket(BUCKET)).put(self._key, str(place).encode())
