"""Finds the sleepy things that have been silent for too long.

A sleepy thing cannot be read, so only its silence shows that it is dead. Silence is measured in
*listening time*: a count of seconds that runs while any route is up, and is kept across restarts.
The time for which a thing's own route is down does not count against it.
"""

from collections.abc import Callable
from datetime import timedelta

from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.platform.thing_reporter import ThingReporter
from hearthbeat_hub.core.turn import Record, Stored, Turn
from hearthbeat_hub.routes import Routes

SILENCE = timedelta(days=1).total_seconds()
# A restart loses at most this much listening time, which only delays a verdict.
SAVE_EVERY = timedelta(minutes=10).total_seconds()


class _Total(Record):
    seconds: float = 0


class Silences:
    def __init__(
        self,
        turn: Turn,
        routes: Routes,
        things: Things,
        stored: Stored,
        reporter: ThingReporter,
        on_silent: Callable[[str], None],
    ) -> None:
        self._on_silent = on_silent
        self._turn = turn
        self._routes = routes
        self._things = things
        self._reporter = reporter
        saved = _Total.model_validate_json(stored.get("listening", b"{}")).seconds
        self._total = max([saved, *(known.listened for known in things.known.values())])
        self._since: float | None = None
        self._down_from = dict.fromkeys(routes.by_name, self._total)
        self._told: set[tuple[str, float, bool]] = set()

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
        """Report every silent thing again, for a platform that has lost its data."""
        self._told = set()
        self.review()

    def review(self) -> None:
        seconds = self._let_off()
        sleepy = [thing for thing in self._things.info.values() if thing.sleepy]
        late: list[tuple[str, float, bool]] = []
        for thing in sleepy:
            known = self._things.known[thing.address]
            overdue_after = known.rhythm and known.rhythm.overdue_after(thing, known.listened)
            if (silence := seconds - known.listened) >= min(overdue_after or SILENCE, SILENCE):
                late.append((thing.address, known.listened, silence >= SILENCE))
        for address, _, for_a_day in (each for each in late if each not in self._told):
            if for_a_day:
                self._reporter.silent(address)
                self._on_silent(address)
            else:
                self._reporter.overdue(address)
        self._told = set(late)
        self._turn.timers.cancel("listening")
        if sleepy:
            self._turn.save("listening", _Total(seconds=seconds))
            if self._since is not None:
                self._turn.timers.set("listening", self._turn.now + SAVE_EVERY, self.review)

    def _let_off(self) -> float:
        """Excuse the things on routes that are down for the time since the last call. Returns the
        listening time.
        """
        seconds = self.seconds
        for route, down_from in self._down_from.items():
            self._down_from[route] = seconds
            for address in self._things.on_route(route) if seconds > down_from else ():
                known = self._things.known[address]
                known.listened = min(known.listened + seconds - down_from, seconds)
                self._things.save(address)
        return seconds
