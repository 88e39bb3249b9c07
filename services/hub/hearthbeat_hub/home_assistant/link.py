"""`--home-assistant URL`."""

import asyncio
import logging
import os
from collections.abc import Sequence
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection
from websockets.asyncio.server import broadcast
from websockets.exceptions import WebSocketException

from hearthbeat_hub import vitals
from hearthbeat_hub.home_assistant.driver import Driver
from hearthbeat_hub.home_assistant.websocket import RECONNECT, TokenRefused, signed_in, web_address
from hearthbeat_hub.link import Deliver, Link

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "HEARTHBEAT_HOME_ASSISTANT_TOKEN"


def links(urls: Sequence[str], hub_id: str) -> list[Link]:
    if len(urls) > 1:
        raise ValueError("a hub takes one Home Assistant")
    url = web_address(urls[0])
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise ValueError(f"it needs a long-lived access token in {TOKEN_VARIABLE}")
    return [WebSocketLink(url, token)]


class WebSocketLink:
    def __init__(self, url: str, token: str) -> None:
        self.name = f"Home Assistant at {urlsplit(url).netloc}"
        self.route = Driver()
        self.kept = self.route.memory
        self._url, self._token = url, token
        self._connection: ClientConnection | None = None

    async def run(self, deliver: Deliver) -> None:
        logged = ""
        while True:
            try:
                await self._follow(deliver)
            except TokenRefused:
                log.error("%s refused the token in %s.", self.name, TOKEN_VARIABLE)
                deliver(self.route.disconnected(vitals.uptime(), "home_assistant_token_refused"))
                await asyncio.Future()
            except (OSError, WebSocketException, ValueError) as error:
                if (cause := f"{error!r:.200}") != logged or self.route.up:
                    log.warning("%s is not answering (%s); trying until it does.", self.name, cause)
                logged = cause
            deliver(self.route.disconnected(vitals.uptime()))
            await asyncio.sleep(RECONNECT.total_seconds())

    def flush(self) -> None:
        texts = self.route.drain()
        if (connection := self._connection) is None:
            return
        if self.route.hangs:
            connection.transport.abort()
            return
        for text in texts:
            # Unlike `send`, this writes at once, and never keeps a call to send later.
            broadcast([connection], text)

    async def _follow(self, deliver: Deliver) -> None:
        async with signed_in(self._url, self._token) as self._connection:
            try:
                log.info("Connected to %s.", self.name)
                deliver(self.route.connected(vitals.uptime()))
                while True:
                    data = await self._connection.recv(decode=False)
                    deliver(self.route.receive(data, vitals.uptime()))
            finally:
                self._connection = None
