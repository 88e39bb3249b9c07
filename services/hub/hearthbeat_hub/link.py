"""A route together with its connection: what the hub's process runs.

A route's folder has a module `link` whose `links(urls, hub_id)` gives one of these for each URL.
It raises `ValueError`, with words for the user and never the URL, if it cannot use one.
"""

import zlib
from collections.abc import Callable, Sequence
from typing import Protocol

from hearthbeat_hub import host_info
from hearthbeat_hub.route import Route, RouteEvent
from hearthbeat_hub.route_records import RouteRecords
from hearthbeat_mqtt import client as mqtt
from hearthbeat_mqtt.message import Message

Deliver = Callable[[list[RouteEvent]], None]


class Link(Protocol):
    @property
    def name(self) -> str:
        """The name that the household sees, such as `Zigbee2MQTT at HOST:PORT`. It is the same
        after a restart.
        """

    @property
    def route(self) -> Route: ...

    @property
    def records(self) -> RouteRecords: ...

    async def run(self, deliver: Deliver) -> None:
        """Stay connected for ever.

        Call `deliver` after each message, even if it caused no events.
        """

    def flush(self) -> None:
        """Send the route's pending messages. With no connection they are dropped, not queued."""


class MqttRoute(Route, Protocol):
    """A route whose driver speaks MQTT. `MqttLink` does the I/O for it."""

    @property
    def memory(self) -> RouteRecords: ...

    @property
    def subscriptions(self) -> Sequence[str]:
        """The route's topics, as a new sequence whenever they change. Added topics are subscribed
        to at the next flush.
        """

    def uses(self, topic: str) -> bool:
        """Whether a message on this topic could control one of the route's things, or be mistaken
        for a report from one.
        """

    def connected(self, now: float) -> list[RouteEvent]: ...

    def disconnected(self, now: float) -> list[RouteEvent]: ...

    def receive(
        self, topic: str, payload: bytes, retained: bool, now: float
    ) -> list[RouteEvent]: ...

    def drain(self) -> list[Message]: ...


class MqttLink:
    def __init__(
        self,
        name: str,
        route: MqttRoute,
        broker: mqtt.Broker,
        client_id: str,
        *,
        searches: bool = False,
    ) -> None:
        """A route that `searches` its whole broker knows its topics only once it is up."""
        self.name = name
        self.route = route
        self.records = route.memory
        self.broker = broker
        self.searches = searches
        self._client_id = client_id
        self._client: mqtt.Client | None = None

    @property
    def connected(self) -> bool:
        return self._client is not None and self._client.connected

    async def run(self, deliver: Deliver) -> None:
        route, now = self.route, host_info.uptime
        self._client = mqtt.Client(
            self.broker,
            client_id=self._client_id,
            subscriptions=route.subscriptions,
            on_message=lambda topic, data, retained: deliver(
                route.receive(topic, data, retained, now())
            ),
            on_connect=lambda: deliver(route.connected(now())),
            on_disconnect=lambda: deliver(route.disconnected(now())),
        )
        await self._client.run()

    def flush(self) -> None:
        if client := self._client:
            client.subscribe(self.route.subscriptions)
            for message in self.route.drain():
                client.publish(message.topic, message.payload, message.retain)


def client_id(hub_id: str, name: str | None) -> str:
    """An MQTT client id. Routes may share a broker, so every route except the first Zigbee2MQTT
    adds the checksum of its `name`.
    """
    return f"hearthbeat-{hub_id}" + (f"-{zlib.crc32(name.encode()):08x}" if name else "")
