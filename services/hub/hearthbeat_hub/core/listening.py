"""Counting the time for which the hub could have heard a sleepy thing, across restarts.

One count runs while any route is up. A thing is let off the time that its own route is down.
"""

from collections.abc import Callable
from datetime import timedelta

from hearthbeat_hub.core.things import Things
from hearthbeat_hub.core.turn import Record, Stored, Turn
from hearthbeat_hub.routes import Routes

SILENCE = timedelta(days=1).total_seconds()
# A restart loses at most this much listening, which only delays a verdict.
SAVE_EVERY = timedelta(minutes=10).total_seconds()


class _Total(Record):
    seconds: float = 0


class Listening:
    def __init__(
        self,
        turn: Turn,
        routes: Routes,
        things: Things,
        stored: Stored,
        on_silent: Callable[[str], None],
    ) -> None:
        self._turn = turn
        self._routes = routes
        self._things = things
        self._on_silent = on_silent
        saved = _Total.model_validate_json(stored.get("listening", b"{}")).seconds
        self._total = max([saved, *(known.listened for known in things.known.values())])
        self._since: float | None = None
        self._down_from = dict.fromkeys(routes.by_name, self._total)
        self._told: dict[str, float] = {}

    @property
    def seconds(self) -> float:
        return self._total + (0 if self._since is None else self._turn.now - self._since)

    def set(self, route: str, *, listening: bool) -> None:
        self._total = self._let_off()
        if listening:
            self._down_from.pop(route, None)
        else:
            self._down_from[route] = self._total
        any_up = len(self._down_from) < len(self._routes.by_name)
        self._since = self._turn.now if any_up else None
        self.review()

    def retell(self) -> None:
        self._told = {}
        self.review()

    def review(self) -> None:
        seconds = self._let_off()
        heard = {
            address: self._things.known[address].listened
            for address, info in self._things.info.items()
            if info.sleepy
        }
        silent = {address: at for address, at in heard.items() if seconds - at >= SILENCE}
        for address, at in silent.items():
            if self._told.get(address) != at:
                self._on_silent(address)
        self._told = silent
        self._turn.timers.cancel("listening")
        if heard:
            self._turn.save("listening", _Total(seconds=seconds))
            if self._since is not None:
                self._turn.timers.set("listening", self._turn.now + SAVE_EVERY, self.review)

    def _let_off(self) -> float:
        """Bring the things of routes that are down up to date with the count, and return it."""
        seconds = self.seconds
        for route, down_from in self._down_from.items():
            self._down_from[route] = seconds
            for address in self._things.on_route(route) if seconds > down_from else ():
                known = self._things.known[address]
                known.listened = min(known.listened + seconds - down_from, seconds)
                self._things.save(address)
        return seconds
