"""A TCP load balancer, since a hub knows the broker by one address."""

import asyncio
import random
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress


@asynccontextmanager
async def balancing(ports: Sequence[int]) -> AsyncIterator[int]:
    """Yields its port. Each connection goes to one of `ports` that accepts it."""

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            for port in random.sample(ports, len(ports)):
                with suppress(OSError):
                    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
                    await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))
                    return

    with closing(await asyncio.start_server(forward, "127.0.0.1")) as server:
        yield server.sockets[0].getsockname()[1]


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(65536):
            if writer.is_closing():
                return
            writer.write(data)
