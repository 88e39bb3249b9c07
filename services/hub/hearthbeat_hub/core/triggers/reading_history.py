"""A reading's recent values, for a condition that has a hold and compares with a template.

The template's value may come from the run, so the test cannot be followed in advance. The question
is asked afterwards: for how long has the reading been on this side of this value?
"""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from hearthbeat_hub.core.evaluation.readings import compare, distance
from hearthbeat_hub.core.evaluation.scope import FieldOf
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.triggers.dependants import Cue, Dependants
from hearthbeat_hub.core.turn import SAVE_DELAY, Record, Stored, Turn, restore
from hearthbeat_model.routine import Operator
from hearthbeat_model.state import Value

# Beyond this many spans, neighbours merge. That can lengthen a hold by a small share, but never
# shortens it.
MOST_STRETCHES = 128
_PREFIX = "past/"


class ValueSpan(NamedTuple):
    """The reading was between `low` and `high` until that time.

    If they are None, it was unknown.
    """

    low: Value | None
    high: Value | None
    until: float

    def passes(self, op: Operator, wanted: Value) -> bool:
        if op is Operator.NE and self.low != self.high:
            return self.passes(Operator.LT, wanted) or self.passes(Operator.GT, wanted)
        return compare(self.low, op, wanted) is True and compare(self.high, op, wanted) is True

    def joined(self, later: "ValueSpan") -> "ValueSpan":
        ends = [self.low, self.high, later.low, later.high]
        numbers = [float(it) for it in ends if it is not None and distance(it, 0) is not None]
        if len(numbers) < len(ends):
            return ValueSpan(None, None, later.until)
        return ValueSpan(min(numbers), max(numbers), later.until)


class ReadingHistory(Record):
    value: Value | None
    earlier: list[ValueSpan]
    """Oldest first. The first is the unknown time before the hub followed the reading."""

    def change(self, value: Value, now: float) -> None:
        left = ValueSpan(self.value, self.value, now)
        # Only the last span with a given value can matter.
        earlier = [it for it in self.earlier if it[:2] != left[:2]]
        self.value, self.earlier = value, [*earlier, left]
        if len(self.earlier) > MOST_STRETCHES:
            self._merge_two(now)

    def true_since(self, op: Operator, wanted: Value) -> float:
        return next(it.until for it in reversed(self.earlier) if not it.passes(op, wanted))

    def _merge_two(self, now: float) -> None:
        """Merge the two neighbouring spans whose ends are closest, relative to their age."""
        earlier = self.earlier
        first = min(
            range(len(earlier) - 2),
            key=lambda n: (now - earlier[n].until + 1) / (now - earlier[n + 1].until + 1),
        )
        earlier[first : first + 2] = [earlier[first].joined(earlier[first + 1])]


class ReadingHistories:
    def __init__(self, turn: Turn, things: Things, dependants: Dependants, stored: Stored) -> None:
        self._turn = turn
        self._things = things
        self._dependants = dependants
        self._histories = dict(restore(stored, _PREFIX, ReadingHistory))

    def follow(self, readings: Collection[FieldOf]) -> None:
        """Keep a history of these readings, and drop all other histories."""
        wanted = {_key(reading): reading for reading in sorted(readings)}
        for key in [key for key in self._histories if key not in wanted]:
            del self._histories[key]
            self._dependants.remove(("past", key))
            self._turn.save(_PREFIX + key, None)
        for key, reading in wanted.items():
            value = self._things.last_word(*reading)
            if key not in self._histories or (
                value is not None and value != self._histories[key].value
            ):
                unknown = ValueSpan(None, None, self._turn.now - (self._things.held(*reading) or 0))
                self._histories[key] = ReadingHistory(value=value, earlier=[unknown])
                self._turn.save(_PREFIX + key, self._histories[key])
            self._dependants.add(("past", key), [reading], partial(self._cued, reading))

    def true_for(self, reading: FieldOf, op: Operator, wanted: Value) -> float | None:
        past = self._histories.get(_key(reading))
        if past is None or not compare(past.value, op, wanted):
            return None
        return self._turn.now - past.true_since(op, wanted)

    def date_back(self, missed_downtime: float) -> None:
        is_early = self._turn.clock.is_before_the_start
        for key, past in self._histories.items():
            past.earlier = [
                it._replace(until=it.until - missed_downtime) if is_early(it.until) else it
                for it in past.earlier
            ]
            self._turn.save(_PREFIX + key, past)

    def _cued(self, reading: FieldOf, _: Cue) -> None:
        turn, key, value = self._turn, _key(reading), self._things.reading(*reading)
        if value is None or value == (past := self._histories[key]).value:
            return
        restless = turn.now - past.earlier[-1].until < SAVE_DELAY
        past.change(value, turn.now)
        # For a reading that changes often, such as a metering plug's, the history's save is
        # postponed together with the reading's.
        if restless and turn.is_postponed(f"thing/{reading[0]}"):
            turn.save_later(_PREFIX + key, past)
        else:
            self._things.save_if_postponed(reading[0])
            turn.save(_PREFIX + key, past)


def _key(reading: FieldOf) -> str:
    return "/".join(reading)
