"""Passing each report on to whatever depends on its readings."""

from collections.abc import Callable, Collection, Hashable
from datetime import timedelta
from typing import NamedTuple

from hearthbeat_hub.core.evaluation.scope import FieldOf
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.turn import Turn
from hearthbeat_model.state import State

# A report this soon after a `call` step that names the thing may have been caused by the call.
CONSEQUENCE_OF_A_CALL = timedelta(seconds=5).total_seconds()
_NOTHING: State = {}


class Cue(NamedTuple):
    """Why an answer may have changed. With no `address`, time has passed."""

    address: str | None = None
    """The thing that reported, or the group that it is in."""
    field: str | None = None
    chain: int = 0
    age: float = 0
    """How long ago the change may have happened."""
    standing: bool = False
    said: State = _NOTHING
    recalled: State = _NOTHING
    """Values that the thing held since its last report, unseen by the hub."""


OnCue = Callable[[Cue], None]


class Dependants:
    """An index from each reading to the triggers, holds and waits that depend on it."""

    def __init__(self, turn: Turn, things: Things) -> None:
        self._turn = turn
        self._things = things
        self._readings: dict[Hashable, Collection[FieldOf]] = {}
        self._by_reading: dict[FieldOf, dict[Hashable, OnCue]] = {}
        self._by_thing: dict[str, dict[Hashable, tuple[str, OnCue]]] = {}
        self._called: dict[str, tuple[int, float]] = {}

    def add(self, name: Hashable, readings: Collection[FieldOf], on_cue: OnCue) -> None:
        self.remove(name)
        self._readings[name] = readings
        for address, field in sorted(readings):
            self._by_reading.setdefault((address, field), {})[name] = on_cue
            self._by_thing.setdefault(address, {})[name] = field, on_cue

    def remove(self, name: Hashable) -> None:
        for address, field in self._readings.pop(name, ()):
            self._by_reading[address, field].pop(name, None)
            self._by_thing[address].pop(name, None)

    def called(self, address: str, chain: int) -> None:
        """Note that a `call` step named this thing.

        Like a write, it explains only the next report.
        """
        self._called[address] = chain, self._turn.now + CONSEQUENCE_OF_A_CALL

    def reported(
        self, address: str, state: State, max_age: float, recalled: State, *, standing: bool
    ) -> None:
        least = 0
        if self._called and state and (call := self._called.pop(address, None)):
            least = call[0] if self._turn.now <= call[1] else 0
        touched: list[tuple[Hashable, OnCue, Cue]] = []
        for field, value in state.items():
            chain = self._things.chain_behind(address, field, value) or least
            if dependants := self._by_reading.get((address, field)):
                cue = Cue(address, field, chain, max_age, standing, state, recalled)
                touched += [(name, on_cue, cue) for name, on_cue in dependants.items()]
            for group in self._things.groups.holding.get(address, ()):
                touched += [
                    (name, on_cue, Cue(group, read, chain, max_age, standing))
                    for name, (read, on_cue) in self._by_thing.get(group, {}).items()
                ]
        # Each dependant gets one cue for a report. If several of its fields were reported, it gets
        # the cue with the longest chain, so that loops are still found.
        touched.sort(key=lambda each: -each[2].chain)
        told: set[Hashable] = set()
        for name, on_cue, cue in touched:
            if name not in told:
                told.add(name)
                on_cue(cue)

    def regrouped(self, group: str) -> None:
        """Cue the group's dependants, since the members that count in its state have changed."""
        for field, on_cue in list(self._by_thing.get(group, {}).values()):
            on_cue(Cue(group, field))
