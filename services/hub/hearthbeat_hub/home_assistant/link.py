"""Makes the link for `--home-assistant URL`, and runs its WebSocket."""

import asyncio
import logging
import os
from collections.abc import Callable, Collection, Sequence
from urllib.parse import urlsplit

from pydantic import JsonValue
from websockets.asyncio.client import ClientConnection
from websockets.asyncio.server import broadcast
from websockets.exceptions import WebSocketException

from hearthbeat_hub import host_info
from hearthbeat_hub.external.attempt import Attempt, RequestOutcome
from hearthbeat_hub.external.home_assistant_link import Peer
from hearthbeat_hub.home_assistant import action_calls
from hearthbeat_hub.home_assistant.conversation import CommandAnswer
from hearthbeat_hub.home_assistant.driver import Driver
from hearthbeat_hub.home_assistant.websocket import RECONNECT, TokenRefused, signed_in, web_address
from hearthbeat_hub.link import Deliver, Link
from hearthbeat_hub.outward import ActionRequest, EventReceived
from hearthbeat_hub.route import RouteEvent

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "HEARTHBEAT_HOME_ASSISTANT_TOKEN"
"""A long-lived access token for the Home Assistant that `--home-assistant` names."""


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
        self.records = self.route.memory
        self._url, self._token = url, token
        self._connection: ClientConnection | None = None
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        self.known_as = {Peer(host, parts.port or (443 if parts.scheme == "https" else 80))}
        self._awaited: set[asyncio.Future[CommandAnswer]] = set()
        self._deliver_events: Callable[[list[EventReceived]], None] = lambda _: None

    @property
    def refused_events(self) -> Collection[str]:
        return self.route.events.refused

    async def run(self, deliver: Deliver) -> None:
        logged = ""
        while True:
            try:
                await self._follow(deliver)
            except TokenRefused:
                log.error("%s refused the token in %s.", self.name, TOKEN_VARIABLE)
                deliver(self.route.disconnected(host_info.uptime(), "home_assistant_token_refused"))
                await asyncio.Future()
            except (OSError, WebSocketException, ValueError) as error:
                if (cause := f"{error!r:.200}") != logged or self.route.up:
                    log.warning("%s is not answering (%s); trying until it does.", self.name, cause)
                logged = cause
            deliver(self.route.disconnected(host_info.uptime()))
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

    def listen(
        self, events: Collection[str], deliver: Callable[[list[EventReceived]], None]
    ) -> None:
        self._deliver_events = deliver
        self.route.events.want(events)
        self.flush()

    async def call(self, request: ActionRequest, attempt: Attempt) -> RequestOutcome:
        return await action_calls.call(request, self._ask, self.route.guarded, attempt)

    async def _ask(self, kind: str, /, **arguments: JsonValue) -> CommandAnswer:
        if self._connection is None:
            raise ConnectionError
        awaited: asyncio.Future[CommandAnswer] = asyncio.get_running_loop().create_future()

        def answered(answer: CommandAnswer, _: float) -> list[RouteEvent]:
            if not awaited.done():
                awaited.set_result(answer)
            return []

        self._awaited.add(awaited)
        try:
            self.route.ask(kind, answered, **arguments)
            self.flush()
            return await awaited
        finally:
            self._awaited.remove(awaited)

    async def _follow(self, deliver: Deliver) -> None:
        async with signed_in(self._url, self._token) as self._connection:
            try:
                log.info("Connected to %s.", self.name)
                self.known_as.add(Peer.of(self._connection.transport))
                deliver(self.route.connected(host_info.uptime()))
                while True:
                    data = await self._connection.recv(decode=False)
                    refused = self.refused_events
                    deliver(self.route.receive(data, host_info.uptime()))
                    if (heard := self.route.events.take()) or refused != self.refused_events:
                        self._deliver_events(heard)
            finally:
                self._connection = None
                for awaited in self._awaited:
                    if not awaited.done():
                        awaited.set_exception(ConnectionError())
