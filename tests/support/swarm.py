"""Thousands of devices in one process, each with a real MQTT 3.1.1 connection of its own.

A full client would take more of the machine than the platform that it is there to load.
"""

import asyncio
import random
import resource
import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import cast

CONNECT, CONNACK, PUBLISH, PINGREQ, RETAIN = 0x10, 0x20, 0x30, 0xC0, 0x01
# A user name, a password, a retained will and a clean session.
CONNECT_FLAGS = 0b1110_0110
ANSWER_SECONDS = 20
# nats-server refuses a second connection with the same client id inside a second.
RETRY_SECONDS = (1.1, 3.0)


def packet(kind: int, body: bytes) -> bytes:
    head, size = bytearray([kind]), len(body)
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + body


def prefixed(text: str) -> bytes:
    return len(text.encode()).to_bytes(2) + text.encode()


class Device(asyncio.Protocol):
    """Says "online", leaves an "offline" will, and comes back whenever it is cut off."""

    def __init__(self, mqtt: Mapping[str, str], keepalive: int) -> None:
        self.id = mqtt["clientId"]
        self.connected = False
        self.connections = 0
        self.beats = 0
        self.alive = True
        self._keepalive = keepalive
        self._telemetry = prefixed(f"{mqtt['topicPrefix']}/telemetry")
        availability = prefixed(f"{mqtt['topicPrefix']}/availability")
        self._online = packet(PUBLISH | RETAIN, availability + b"online")
        head = prefixed("MQTT") + bytes([4, CONNECT_FLAGS]) + keepalive.to_bytes(2)
        names = prefixed("offline") + prefixed(mqtt["username"]) + prefixed(mqtt["password"])
        self._hello = packet(CONNECT, head + prefixed(self.id) + availability + names)
        self._transport: asyncio.Transport | None = None
        self._heard = asyncio.Event()

    def beat(self) -> None:
        """A heartbeat, whose `uptime_s` counts those sent."""
        if self.connected and self._transport:
            self.beats += 1
            body = b'{"rssi":-60,"uptime_s":%d,"heap_free":90000,"link_s":%d}' % ((self.beats,) * 2)
            self._transport.write(packet(PUBLISH, self._telemetry + body))

    def drop(self) -> None:
        """Close the socket without a goodbye."""
        self.connected = False
        if self._transport:
            self._transport.abort()

    def kill(self) -> None:
        self.alive = False
        self.drop()

    def cut_power(self) -> None:
        """Fall silent for good, and leave the socket open."""
        self.alive = self.connected = False
        self._transport = None

    async def live(self, ports: Sequence[int]) -> None:
        while self.alive:
            with suppress(OSError):  # A timeout is one too.
                await self._session(random.choice(ports))
            self.drop()
            await asyncio.sleep(random.uniform(*RETRY_SECONDS))

    async def _session(self, port: int) -> None:
        self._heard.clear()
        async with asyncio.timeout(ANSWER_SECONDS):
            await asyncio.get_running_loop().create_connection(lambda: self, "127.0.0.1", port)
            await self._heard.wait()
        while self.connected and self.alive and self._transport:
            self._heard.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._keepalive * random.uniform(0.7, 0.9)):
                    await self._heard.wait()
            if self.connected:
                self._transport.write(packet(PINGREQ, b""))
                async with asyncio.timeout(self._keepalive / 2):
                    await self._heard.wait()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.write(self._hello)

    def data_received(self, data: bytes) -> None:
        if data == packet(CONNACK, b"\0\0") and self._transport and self.alive:
            self.connected = True
            self.connections += 1
            self.greet()
        self._heard.set()

    def greet(self) -> None:
        self.write(self._online)

    def write(self, data: bytes) -> None:
        if self.connected and self._transport:
            self._transport.write(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.connected, self._transport = False, None
        self._heard.set()


@asynccontextmanager
async def swarm(
    credentials: Iterable[Mapping[str, str]], ports: Sequence[int], keepalive: int = 60
) -> AsyncIterator[list[Device]]:
    """Connects a device for each of `credentials`, the `mqtt` of a device just created.

    The devices must be of a kind whose topic is `availability`.
    """
    devices = [Device(mqtt, keepalive) for mqtt in credentials]
    async with living(devices, ports):
        yield devices


@asynccontextmanager
async def living(devices: Sequence[Device], ports: Sequence[int]) -> AsyncIterator[None]:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    async with asyncio.TaskGroup() as group:
        lives = [group.create_task(device.live(ports)) for device in devices]
        try:
            yield
        finally:
            for device, life in zip(devices, lives, strict=True):
                device.kill()
                life.cancel()


async def beating(devices: Sequence[Device], per_second: float) -> None:
    """Have the devices beat in turn, evenly, until cancelled."""
    start, sent = time.monotonic(), 0
    while True:
        await asyncio.sleep(max(0.005, 1 / per_second))
        due = int((time.monotonic() - start) * per_second)
        for turn in range(sent, due):
            devices[turn % len(devices)].beat()
        sent = due
