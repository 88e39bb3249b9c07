"""A base for routes that use no network, and so answer every call at once."""

from hearthbeat_hub.route import OwnerMark, Pong, RouteEvent
from hearthbeat_model.state import Value


class InstantRoute:
    """Implements every method of `Route` except `write` and `read`."""

    up = True

    def ping(self, token: str, now: float) -> list[RouteEvent]:
        return [Pong(token, answered=True)]

    def fade_seconds(self, address: str) -> float:
        return 0

    def matches(self, address: str, field: str, wanted: Value, reported: Value) -> bool:
        return wanted == reported

    def trusts_already_so(self, address: str) -> bool:
        """Never, or the result of writing the same value would depend on the last report's age."""
        return False

    def device_of(self, address: str) -> str:
        return address

    def mark_owner(self, mark: OwnerMark) -> None:
        """Do nothing: this route has no broker to keep a mark on."""

    def tick(self, now: float) -> list[RouteEvent]:
        return []

    def next_due(self) -> float | None:
        return None
