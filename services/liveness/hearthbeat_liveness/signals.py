"""Waking whoever waits, on any replica. A signal is only a hint: waiters also look every second."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from hearthbeat_chassis import times

LOOK_ANYWAY = timedelta(seconds=1)

Pause = Callable[[datetime], Awaitable[None]]
"""Returns at the next signal, after `LOOK_ANYWAY`, or at the time given."""


def _subject(key: str) -> str:
    return f"liveness.wake.{zlib.crc32(key.encode())}"


async def signal(client: Client, key: str) -> None:
    with suppress(NatsError):
        await client.publish(_subject(key))


@asynccontextmanager
async def subscribed(client: Client, key: str) -> AsyncIterator[Pause]:
    signalled = asyncio.Event()

    async def receive(_: Msg) -> None:
        signalled.set()

    async def pause(until: datetime) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(min(LOOK_ANYWAY, until - times.now()).total_seconds()):
                await signalled.wait()
        signalled.clear()

    subscription = await client.subscribe(_subject(key), cb=receive)
    try:
        yield pause
    finally:
        with suppress(NatsError):
            await subscription.unsubscribe()
