"""Reports what is wrong with the hub itself, and repeats that until the platform stores it."""

from collections.abc import Sequence

from hearthbeat_hub.core.turn import Turn
from hearthbeat_hub.route import Skipped
from hearthbeat_hub.routes import Routes
from hearthbeat_model.thing_messages import MOST_DETAIL, Health, HubTrouble
from hearthbeat_model.topics import Channel

MOST_NAMED = 3


class HealthReporter:
    def __init__(self, turn: Turn, routes: Routes) -> None:
        self._turn = turn
        self._routes = routes
        self._by_part = {
            f"route/{name}": (self._route_down(name, "route_starting"), turn.now)
            for name in routes.by_name
        }
        self._id = ""

    def of_route(self, name: str, reason: str | None) -> None:
        self._set(f"route/{name}", self._route_down(name, reason) if reason else None)

    def of_clock(self, *, wrong: bool) -> None:
        self._set("clock", HubTrouble(reason="clock_wrong") if wrong else None)

    def of_skipped(self, skipped: Sequence[Skipped]) -> None:
        named = [f"{each.name:.100} ({each.why:.150})" for each in skipped]
        self._set("skipped", _naming("announcements_skipped", named))

    def of_bridges(self, route: str, cut_off: Sequence[str]) -> None:
        self._set(f"bridges/{route}", _naming("behind_offline_bridge", cut_off))

    def of_unheard(self, subjects: Sequence[str]) -> None:
        self._set("unheard", _naming("triggers_unheard", subjects))

    def tell(self) -> None:
        self._id = self._turn.new_id()
        self._turn.repeat("health", self._send)

    def stored(self, id: str) -> None:
        if id == self._id:
            self._turn.timers.cancel("health")

    def _route_down(self, name: str, reason: str) -> HubTrouble:
        return HubTrouble(reason=reason, route_down=True, route=self._routes.shown_name(name))

    def _set(self, part: str, trouble: HubTrouble | None) -> None:
        """A new trouble of the same part keeps the old one's age."""
        before, since = self._by_part.get(part, (None, self._turn.now))
        if trouble == before:
            return
        if trouble is None:
            del self._by_part[part]
        else:
            self._by_part[part] = trouble, since
        self.tell()

    def _send(self) -> None:
        troubles = tuple(
            trouble.model_copy(update={"age_ms": int((self._turn.now - since) * 1000)})
            for trouble, since in self._by_part.values()
        )
        self._turn.send(Channel.THINGS, Health(id=self._id, troubles=troubles))


def _naming(reason: str, subjects: Sequence[str]) -> HubTrouble | None:
    named = list(subjects[:MOST_NAMED])
    if more := len(subjects) - len(named):
        named.append(f"and {more} more")
    detail = "; ".join(named).encode(errors="replace").decode()[:MOST_DETAIL]
    return HubTrouble(reason=reason, detail=detail) if subjects else None
