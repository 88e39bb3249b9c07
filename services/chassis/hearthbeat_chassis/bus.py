"""The connection to NATS. An outage of the broker is raised as a `Problem`."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from typing import Any, Self

import nats
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.api import StreamConfig
from nats.js.kv import KeyValue

from hearthbeat_chassis.errors import DISK_FULL, UNAVAILABLE, ProblemKind, ProblemType
from hearthbeat_chassis.settings import ServiceSettings

MESSAGE_ID = "Nats-Msg-Id"
# nats-server 2.10 does not apply its payload limit to MQTT clients, and a stream drops an oversized
# message silently. So streams accept more than the limit, and their readers report it.
LARGEST_STORED_BYTES = 8 * 2**20
KEEP_MESSAGES = timedelta(days=2)
REQUEST_TIMEOUT = timedelta(seconds=3)
# After three unanswered pings, the client leaves a frozen broker node for another.
PING_INTERVAL = timedelta(seconds=2)
STREAMS_TOO_LARGE = ProblemType(
    ProblemKind.UNAVAILABLE,
    "disk_full",
    "The broker's disk is too small for its streams. "
    "Give it more room, or lower HEARTHBEAT_STREAM_MEGABYTES.",
)
_NO_ROOM_FOR_STREAM = 10047
_BUCKET_BYTES = 2**16

log = logging.getLogger(__name__)


class _Client(Client):
    """A NATS client that never loses a cancellation.

    The library uses Python 3.11's `wait_for`, which drops a cancellation that comes together with
    the answer. The task would then run on, and its service would never stop.
    """

    async def request(self, *given: Any, **named: Any) -> Msg:
        with _keeping_cancellation():
            return await super().request(*given, **named)

    async def flush(self, *given: Any, **named: Any) -> None:
        with _keeping_cancellation():
            await super().flush(*given, **named)


@contextmanager
def _keeping_cancellation() -> Iterator[None]:
    task = asyncio.current_task()
    assert task is not None
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError


class Bus:
    """One service's connection to the broker, which reconnects by itself."""

    def __init__(self, client: Client, settings: ServiceSettings) -> None:
        self.client = client
        self.jetstream = client.jetstream(timeout=REQUEST_TIMEOUT.seconds)
        # Each of these is set whenever the connection has come back.
        self.set_on_return: list[asyncio.Event] = []
        self._settings = settings

    @classmethod
    @asynccontextmanager
    async def connect(cls, name: str, settings: ServiceSettings) -> AsyncIterator[Self]:
        told: set[str] = set()
        closed = asyncio.Event()
        bus = cls(_Client(), settings)

        async def on_error(error: Exception) -> None:
            if repr(error) not in told:
                told.add(repr(error))
                log.warning("%s has trouble with the broker: %r", name, error)

        async def on_return() -> None:
            told.clear()
            log.info("%s is connected to the broker again", name)
            for event in bus.set_on_return:
                event.set()

        async def on_close() -> None:
            closed.set()

        async def fail_if_closed() -> None:
            """After some errors the client stops reconnecting, and the service must then fail."""
            await closed.wait()
            raise ConnectionError(f"the broker has turned {name} away: {bus.client.last_error}")

        await bus.client.connect(
            [url.strip() for url in settings.nats_url.get_secret_value().split(",")],
            name=name,
            error_cb=on_error,
            reconnected_cb=on_return,
            closed_cb=on_close,
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            ping_interval=PING_INTERVAL.seconds,
            tls=ssl.create_default_context(cafile=settings.nats_ca) if settings.nats_ca else None,
        )
        try:
            async with asyncio.TaskGroup() as tasks:
                guard = tasks.create_task(fail_if_closed())
                yield bus
                guard.cancel()
        finally:
            # Closing flushes the client's buffer, which fails if the socket is already closed.
            with suppress(OSError, RuntimeError):
                await bus.client.close()

    async def ensure_stream(
        self, name: str, *subjects: str, largest: int = LARGEST_STORED_BYTES, share: float = 1
    ) -> None:
        """Declare a stream that drops its oldest messages to stay within its age and size."""
        await self._declare(
            StreamConfig(
                name=name,
                subjects=list(subjects),
                max_age=KEEP_MESSAGES.total_seconds(),
                max_bytes=int(self._settings.stream_megabytes * 2**20 * share),
                max_msg_size=largest + 64,  # With room for headers.
            )
        )

    async def _declare(self, config: StreamConfig) -> None:
        config.num_replicas = self._settings.stream_replicas
        with outages_as_problems():
            try:
                await self.jetstream.update_stream(config)
            except nats.js.errors.NotFoundError:
                await self.jetstream.add_stream(config)

    async def bucket(self, name: str) -> KeyValue:
        """Open or create a key-value bucket for a few small values."""
        try:
            return await self.jetstream.key_value(name)
        except nats.js.errors.NotFoundError:
            return await self.jetstream.create_key_value(
                bucket=name, replicas=self._settings.stream_replicas, max_bytes=_BUCKET_BYTES
            )

    async def store(self, subject: str, payload: bytes, headers: dict[str, str]) -> None:
        """Publish a message, and wait until a stream has stored it."""
        self._require_connection()
        with outages_as_problems():
            await self.jetstream.publish(subject, payload, headers=headers)

    def _require_connection(self) -> None:
        if not self.client.is_connected:
            raise UNAVAILABLE(what="broker")


@contextmanager
def outages_as_problems() -> Iterator[None]:
    try:
        yield
    except (nats.errors.Error, TimeoutError) as error:
        if getattr(error, "err_code", None) == _NO_ROOM_FOR_STREAM:
            raise STREAMS_TOO_LARGE() from error
        if "no space left" in str(error):
            raise DISK_FULL(what="broker") from error
        raise UNAVAILABLE(what="broker") from error


async def until_subscribed(client: Client) -> None:
    """Wait until the broker has every subscription.

    One flush is not enough, because its ping can be sent ahead of a subscription.
    """
    await client.flush()
    await client.flush()
