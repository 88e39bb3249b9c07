"""Firing `start` triggers, once for each start of the hub's process."""

import logging
from collections.abc import Iterable
from datetime import timedelta

from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.triggers.subscriber import Subscriber
from hearthbeat_hub.core.turn import Record, Stored, Turn
from hearthbeat_hub.routes import Routes
from hearthbeat_model.installed import Startup
from hearthbeat_model.run import Cause

log = logging.getLogger(__name__)

# Start triggers wait this long for the routes, whose things they will read. A route that stays down
# does not stop them.
LONGEST_WAIT = timedelta(seconds=30).total_seconds()
# A hub that keeps crashing fires its start triggers only this often. Once it stays up, they do
# fire.
MOST_STARTS = 5
WITHIN = timedelta(minutes=10).total_seconds()
_KEY = "starts"


class _Memory(Record):
    fired_at: tuple[float, ...] = ()


class StartTriggers:
    def __init__(self, turn: Turn, routes: Routes, stored: Stored) -> None:
        self._turn = turn
        self._routes = routes
        self._memory = _Memory.model_validate_json(stored.get(_KEY, b"{}"))
        self._owed: dict[str, tuple[Subscriber, Startup]] | None = None
        self._patient_until = turn.now + LONGEST_WAIT
        recent = self._memory.fired_at[-MOST_STARTS:]
        self._earliest = min(recent[0], turn.now) + WITHIN if len(recent) == MOST_STARTS else None

    def install(self, routines: Iterable[tuple[Subscriber, Startup]]) -> None:
        """Only the routines that the hub started with are owed a run."""
        before, self._owed = self._owed, {}
        for subscriber, trigger in routines:
            if before is None or subscriber.name in before:
                self._owed.setdefault(subscriber.name, (subscriber, trigger))
        wait = 0 if self._earliest is None else self._earliest - self._turn.now
        if before is None and self._owed and wait > 0:
            log.warning("The hub keeps restarting, so its start triggers wait for %d s.", wait)
        self.review()

    def review(self) -> None:
        """Check, after this turn's other events, whether the routes and the clock are ready."""
        if self._owed:
            self._turn.afterwards("start", self._fire_if_ready)

    def _fire_if_ready(self) -> None:
        turn = self._turn
        is_ready = all(route.up for route in self._routes.by_name.values())
        due = turn.now if is_ready and not turn.clock.checking else self._patient_until
        turn.timers.set("start", max(due, self._earliest or due, turn.now), self._fire)

    def _fire(self) -> None:
        turn, owed, self._owed = self._turn, self._owed, {}
        if owed:
            self._memory.fired_at = (*self._memory.fired_at, turn.now)[-MOST_STARTS:]
            turn.save(_KEY, self._memory)
            turn.durable = True
            for subscriber, trigger in owed.values():
                subscriber.fire(Occasion(cause=Cause.START, due=turn.now, id=trigger.id))
