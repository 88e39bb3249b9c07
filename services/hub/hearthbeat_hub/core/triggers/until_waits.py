"""Waking a run that waits until conditions hold, whenever their answer may have changed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from hearthbeat_hub.core.triggers.dependants import Cue, Dependants
from hearthbeat_hub.core.triggers.forecaster import Forecaster, Outlook
from hearthbeat_hub.core.turn import LATEST, Turn


@dataclass(frozen=True, slots=True)
class _Until:
    outlook: Outlook
    on_change: Callable[[float], None]


class UntilWaits:
    """Nothing here is stored, since a run judges its conditions afresh after a restart."""

    def __init__(self, turn: Turn, dependants: Dependants, forecaster: Forecaster) -> None:
        self._turn = turn
        self._dependants = dependants
        self._forecaster = forecaster
        self._waits: dict[str, _Until] = {}

    def follow(self, name: str, outlook: Outlook, on_change: Callable[[float], None]) -> None:
        self._waits[name] = _Until(outlook, on_change)
        self._dependants.add(("until", name), outlook.needs.readings, partial(self._cued, name))
        self._plan_later(name)

    def drop(self, name: str) -> None:
        if self._waits.pop(name, None):
            self._dependants.remove(("until", name))
            self._turn.timers.cancel(("until", name))

    def clock_changed(self) -> None:
        for name in self._waits:
            self._plan_later(name)

    def _cued(self, name: str, cue: Cue) -> None:
        """Wake the run once the report has updated every hold.

        A standing report may be of any age.
        """
        self._turn.soon(partial(self._wake, name, LATEST if cue.standing else cue.age))

    def _wake(self, name: str, age: float) -> None:
        if until := self._waits.get(name):
            self._plan_later(name)
            until.on_change(age)

    def _plan_later(self, name: str) -> None:
        if self._waits[name].outlook.goes_by_time:
            self._turn.afterwards(("until", name), partial(self._plan, name))

    def _plan(self, name: str) -> None:
        turn, until = self._turn, self._waits.get(name)
        if until is None or (ahead := self._forecaster.next_look(until.outlook)) is None:
            turn.timers.cancel(("until", name))
            return
        due = turn.now + ahead
        turn.timers.set(("until", name), due, lambda: self._wake(name, max(turn.now - due, 0)))
