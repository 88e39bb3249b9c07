"""A stretch of network that can be cut. Connections across it then fall silent, and stay open."""

import asyncio
import random
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Self

from tests.support.waiting import eventually


class Link:
    def __init__(self) -> None:
        self._whole = asyncio.Event()
        self._whole.set()
        self._servers: list[asyncio.Server] = []
        self._connections = 0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for server in self._servers:
            server.close()
        await eventually(lambda: not self._connections)

    async def to(self, *ports: int) -> int:
        """Gives a port on the near side. Each connection goes to one of `ports` that accepts it."""

        async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with closing(writer):
                await self._whole.wait()
                for port in random.sample(ports, len(ports)):
                    with suppress(OSError):
                        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
                        self._connections += 1
                        await asyncio.gather(
                            self._copy(reader, far_writer), self._copy(far_reader, writer)
                        )
                        self._connections -= 1
                        return

        self._servers.append(await asyncio.start_server(forward, "127.0.0.1"))
        return int(self._servers[-1].sockets[0].getsockname()[1])

    @contextmanager
    def cut(self) -> Iterator[None]:
        """What was sent meanwhile arrives afterwards, as when TCP sends it again."""
        assert self._connections, "nothing is connected across this link"
        self._whole.clear()
        try:
            yield
        finally:
            self._whole.set()

    async def _copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            with suppress(OSError):
                while data := await reader.read(65536):
                    await self._whole.wait()
                    if writer.is_closing():
                        return
                    writer.write(data)
            await self._whole.wait()
