"""Sends commands and receives their answers and events, on a signed-in Home Assistant WebSocket."""

import asyncio
import json
from collections.abc import Callable
from itertools import count

from pydantic import BaseModel, JsonValue
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed


class Gone(Exception):
    """The connection ended, so a command that was sent may or may not have been carried out."""


class CommandError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class _Error(BaseModel):
    code: str
    message: str


class Event(BaseModel):
    event_type: str
    data: object


class _Incoming(BaseModel):
    type: str
    id: int | None = None
    result: object = None
    error: _Error | None = None
    event: Event | None = None


class Socket:
    def __init__(self, connection: ClientConnection) -> None:
        self._connection = connection
        self._ids = count(1)
        self._waiting: dict[int | None, asyncio.Future[_Incoming]] = {}

    async def listen(self, on_event: Callable[[Event], None]) -> None:
        """Commands are answered only while this runs. Ends by raising `ConnectionClosed`."""
        try:
            while True:
                message = _Incoming.model_validate_json(await self._connection.recv())
                if message.event:
                    on_event(message.event)
                elif (reply := self._waiting.get(message.id)) and not reply.done():
                    reply.set_result(message)
        finally:
            for reply in self._waiting.values():
                if not reply.done():
                    reply.set_result(_Incoming(type="gone"))

    async def command(self, kind: str, **arguments: JsonValue) -> object:
        number = next(self._ids)
        reply = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            await self._connection.send(json.dumps({"id": number, "type": kind, **arguments}))
            message = await reply
        except ConnectionClosed:
            raise Gone from None
        finally:
            del self._waiting[number]
        if message.type == "gone":
            raise Gone
        if message.error:
            raise CommandError(message.error.code, message.error.message)
        return message.result
