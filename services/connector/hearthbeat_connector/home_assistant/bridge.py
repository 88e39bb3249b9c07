"""Keeps a connection to Home Assistant for as long as the connector runs."""

import asyncio
import logging

from websockets.exceptions import WebSocketException

from hearthbeat_connector.client import Connector, Refused
from hearthbeat_connector.home_assistant import jobs
from hearthbeat_connector.home_assistant.command_socket import CommandError, Gone, Socket
from hearthbeat_connector.home_assistant.mirror import Mirror
from hearthbeat_connector.home_assistant.things import Choices
from hearthbeat_hub.home_assistant.websocket import RECONNECT, TokenRefused, signed_in
from hearthbeat_model.connectors import Answer, Job

log = logging.getLogger(__name__)


class Bridge:
    def __init__(self, connector: Connector, url: str, token: str, choices: Choices) -> None:
        self._connector = connector
        self._url = url
        self._token = token
        self._choices = choices
        self._mirror: Mirror | None = None

    async def run(self) -> None:
        """Run until cancelled or `Refused`."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._connector.run(self._handle))
                tasks.create_task(self._stay_connected())
        except* Refused as refusals:
            raise _first(refusals) from None

    async def _handle(self, job: Job) -> Answer:
        if self._mirror is None or not self._mirror.current:
            return jobs.DOWN
        return await jobs.carry_out(job, self._mirror)

    async def _stay_connected(self) -> None:
        logged = ""
        while True:
            try:
                await self._follow()
            except* TokenRefused:
                advice = "Home Assistant refused the token. Make a long-lived access token there."
                raise Refused(advice) from None
            except* (OSError, WebSocketException, Gone, CommandError) as errors:
                if (cause := repr(_first(errors))) != logged:
                    log.warning("Home Assistant is not answering (%s); trying until it does", cause)
                logged = cause
            await asyncio.sleep(RECONNECT.total_seconds())

    async def _follow(self) -> None:
        async with signed_in(self._url, self._token) as connection:
            socket = Socket(connection)
            self._mirror = mirror = Mirror(socket, self._connector, self._choices)
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(socket.listen(mirror.hear))
                    tasks.create_task(mirror.follow())
            finally:
                mirror.close()


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
