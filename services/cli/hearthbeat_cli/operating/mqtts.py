"""MQTT over TLS for `hearthbeat up`, passed on to the broker's plain port.

nats-server has one MQTT port. Ending TLS here leaves that one to the home's own hub and to firmware
without TLS, and lets a renewed certificate take effect without dropping a connection.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from hearthbeat_chassis.certificate import Certificate

CHUNK_BYTES = 64 * 1024
HANDSHAKE_SECONDS = 15


@asynccontextmanager
async def serving(
    host: str, port: int, certificate: Certificate, broker: tuple[str, int]
) -> AsyncIterator[None]:
    connections: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := tasks.create_task(_pass_on(reader, writer, broker)))
        task.add_done_callback(connections.discard)

    async with asyncio.TaskGroup() as tasks:
        server = await asyncio.start_server(
            accept, host, port, ssl=certificate.context, ssl_handshake_timeout=HANDSHAKE_SECONDS
        )
        renewing = tasks.create_task(certificate.keep_current())
        try:
            yield
        finally:
            server.close()
            for task in (renewing, *connections):
                task.cancel()


async def _pass_on(
    from_device: asyncio.StreamReader, to_device: asyncio.StreamWriter, broker: tuple[str, int]
) -> None:
    try:
        with suppress(OSError):
            from_broker, to_broker = await asyncio.open_connection(*broker)
            await asyncio.gather(_copy(from_device, to_broker), _copy(from_broker, to_device))
    finally:
        to_device.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        with suppress(OSError):
            while (data := await reader.read(CHUNK_BYTES)) and not writer.is_closing():
                writer.write(data)
                await writer.drain()
    finally:
        writer.close()
