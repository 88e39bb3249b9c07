"""Telling the platform what is wrong with the hub itself, until it has stored it."""

from hearthbeat_hub.core.turn import Turn
from hearthbeat_model.thing_messages import Health, HubTrouble
from hearthbeat_model.topics import Channel

_ROUTE = "route"


class Troubles:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._by_part: dict[str, tuple[str, float]] = {_ROUTE: ("route_starting", turn.now)}
        self._id = ""

    def of_route(self, reason: str | None) -> None:
        self.of(_ROUTE, reason)

    def of(self, part: str, reason: str | None) -> None:
        """Set what is wrong with one part of the hub, or None. A new reason keeps the old age."""
        before, since = self._by_part.get(part, (None, self._turn.now))
        if reason == before:
            return
        if reason is None:
            del self._by_part[part]
        else:
            self._by_part[part] = reason, since
        self.tell()

    def tell(self) -> None:
        self._id = self._turn.new_id()
        self._turn.repeat("health", self._send)

    def stored(self, id: str) -> None:
        if id == self._id:
            self._turn.timers.cancel("health")

    def _send(self) -> None:
        now = self._turn.now
        troubles = tuple(
            HubTrouble(reason=reason, age_ms=int((now - since) * 1000), route_down=part == _ROUTE)
            for part, (reason, since) in self._by_part.items()
        )
        self._turn.send(Channel.THINGS, Health(id=self._id, troubles=troubles))
