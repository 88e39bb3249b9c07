"""Hands the platform's events to the event streams that this replica holds open."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any

from google.protobuf.message import Message
from nats.aio.msg import Msg

from hearthbeat.gateway.v1.events_pb2 import (
    MembersChanged,
    NotificationFiled,
    PropertyChanged,
    PropertyDeleted,
)
from hearthbeat.ingest.v1.ingest_pb2 import DeviceDeleted, DeviceStatusChanged, HubAssigned
from hearthbeat.liveness.v1.liveness_pb2 import EndpointsChanged, HomeChanged
from hearthbeat.routines.v1.routines_pb2 import GetRunResponse, RoutinesChanged, RunChanged
from hearthbeat_chassis.bus import MESSAGE_ID, Bus, event_subject
from hearthbeat_chassis.errors import UNAVAILABLE, Problem
from hearthbeat_gateway.documents import Access
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.web.rendering import render

# How soon a quiet stream notices that its sign-in has ended. A busy one checks before each write.
RECHECK = timedelta(seconds=3)
# A reader this far behind is dropped, and reads the lists afresh when it comes back.
MAX_BACKLOG_BYTES = 4 * 2**20
# Two replicas may publish one event. A stream drops the repeat, but a plain subscriber hears it.
REMEMBERED_EVENTS = 20_000

# An event's property, and the resources to show. With none, the data is an empty object.
_Shown = Callable[[Any], tuple[str, Iterable[Message] | None]]


def _read_again(event: Any) -> tuple[str, None]:
    return event.property_id, None


def _frame(name: str, data: bytes) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), data)


_EVENTS: dict[type[Message], tuple[str, _Shown]] = {
    DeviceStatusChanged: ("device", lambda e: (e.device.property_id, [e.device])),
    EndpointsChanged: ("endpoint", lambda e: (e.property_id, e.endpoints)),
    RunChanged: ("run", lambda e: (e.property_id, [GetRunResponse(run_json=e.run_json)])),
    NotificationFiled: ("notification", lambda e: (e.notification.property_id, [e.notification])),
    HomeChanged: ("home", _read_again),
    DeviceDeleted: ("home", _read_again),
    PropertyChanged: ("home", _read_again),
    PropertyDeleted: ("home", _read_again),
    MembersChanged: ("home", _read_again),
    RoutinesChanged: ("routines", _read_again),
    HubAssigned: ("routines", _read_again),
}


@dataclass(eq=False)
class _Reader:
    backlog: bytearray = field(default_factory=bytearray)
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    dropped: bool = False

    def add(self, frames: bytes) -> None:
        self.dropped |= len(self.backlog) > MAX_BACKLOG_BYTES
        if not self.dropped:
            self.backlog += frames
        self.woken.set()


class Feed:
    def __init__(self, bus: Bus) -> None:
        self._client = bus.client
        self._readers: dict[str, set[_Reader]] = {}
        self._heard: OrderedDict[str, None] = OrderedDict()

    async def listen(self) -> None:
        for event in _EVENTS:
            await self._client.subscribe(event_subject(event), cb=partial(self._pass_on, event))

    def require_broker(self) -> None:
        if not self._client.is_connected:
            raise UNAVAILABLE(what="broker")

    def end_streams(self) -> None:
        for readers in self._readers.values():
            for reader in readers:
                reader.dropped = True
                reader.woken.set()

    async def stream(
        self, property_id: str, role: Role, role_now: Callable[[], Awaitable[Role | None]]
    ) -> AsyncIterator[bytes]:
        """Ends rather than miss an event, as it would have across a break with the broker."""
        reader, joined = _Reader(), self._client.stats["reconnects"]
        readers = self._readers.setdefault(property_id, set())
        readers.add(reader)
        try:
            yield b": open\n\n"
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(RECHECK.total_seconds()):
                        await reader.woken.wait()
                reader.woken.clear()
                frames, reader.backlog = bytes(reader.backlog), bytearray()
                unbroken = self._client.is_connected and self._client.stats["reconnects"] == joined
                if reader.dropped or not unbroken:
                    return
                try:
                    latest = await role_now()
                except Problem:
                    return
                if latest is not role:
                    yield _frame("access", Access.of(latest).model_dump_json().encode())
                if latest is None:
                    return
                role = latest
                if frames:
                    yield frames
        finally:
            readers.remove(reader)
            if not readers:
                del self._readers[property_id]

    def _is_repeat(self, delivery: Msg) -> bool:
        message_id = (delivery.headers or {}).get(MESSAGE_ID)
        if message_id in self._heard:
            return True
        if message_id:
            self._heard[message_id] = None
        if len(self._heard) > REMEMBERED_EVENTS:
            self._heard.popitem(last=False)
        return False

    async def _pass_on(self, event: type[Message], delivery: Msg) -> None:
        if self._is_repeat(delivery) or not self._readers:
            return
        name, shown = _EVENTS[event]
        property_id, resources = shown(event.FromString(delivery.data))
        if readers := self._readers.get(property_id):
            data = [b"{}"] if resources is None else map(render, resources)
            frames = b"".join(_frame(name, each) for each in data)
            for reader in readers:
                reader.add(frames)
