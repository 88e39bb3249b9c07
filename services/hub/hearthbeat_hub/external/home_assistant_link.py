"""What this package needs of the link to Home Assistant.

It is a protocol, so that a hub with no Home Assistant never loads that code.
"""

import asyncio
from collections.abc import Callable, Collection
from ipaddress import ip_address
from typing import NamedTuple, Protocol, runtime_checkable

from hearthbeat_hub.external.attempt import Attempt, RequestOutcome
from hearthbeat_hub.outward import ActionRequest, EventReceived
from hearthbeat_hub.route import Route


class Peer(NamedTuple):
    host: str
    port: int

    @classmethod
    def of(cls, transport: asyncio.BaseTransport) -> "Peer":
        """The far end of a connection. All of this machine's own addresses count as `localhost`."""
        near, far = (transport.get_extra_info(name) for name in ("sockname", "peername"))
        if not (near and far):
            raise ConnectionError
        is_here = far[0] == near[0] or ip_address(far[0]).is_loopback
        return cls("localhost" if is_here else far[0].removeprefix("::ffff:"), far[1])


@runtime_checkable
class HomeAssistantLink(Protocol):
    @property
    def route(self) -> Route: ...

    @property
    def known_as(self) -> Collection[Peer]:
        """The host that the hub was given, and each address at which Home Assistant answered."""

    @property
    def refused_events(self) -> Collection[str]: ...

    def listen(
        self, events: Collection[str], deliver: Callable[[list[EventReceived]], None]
    ) -> None:
        """Subscribe. `deliver` also gets an empty list when `refused_events` changes."""

    async def call(self, request: ActionRequest, attempt: Attempt) -> RequestOutcome:
        """Raises `NotSent`, or `OSError` once there is no connection."""
