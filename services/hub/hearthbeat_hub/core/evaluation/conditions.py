"""Judges conditions, at the home's place and time.

An answer may be unknown, as for a missing reading. An unknown answer stays unknown under `not`, and
counts as a condition that does not hold.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import assert_never

from hearthbeat_hub.core.clocks import almanac
from hearthbeat_hub.core.evaluation.calendar import counts_as_day
from hearthbeat_hub.core.evaluation.readings import judge, state_test
from hearthbeat_hub.core.evaluation.scope import Scope
from hearthbeat_hub.core.evaluation.values import (
    MOST_SEEN,
    NoValue,
    TemplateValues,
    ValueSources,
    shown,
)
from hearthbeat_model import installed
from hearthbeat_model.installed import InstalledCondition
from hearthbeat_model.routine import WEEK, Day, in_window
from hearthbeat_model.run import Seen, Tested


@dataclass(frozen=True, slots=True)
class Judgement:
    failing: int | None = None
    """The position of the first condition that did not hold."""
    known: bool = True
    tests: tuple[Tested, ...] = ()
    fault: NoValue | None = None
    """A template could not be worked out, for a reason other than a missing reading."""
    for_want_of_time: bool = False

    @property
    def holds(self) -> bool:
        return self.failing is None


_HOLDS = Judgement()


class Judge:
    """Evaluates conditions and templates against what the hub knows now."""

    def __init__(self, sources: Callable[[], ValueSources]) -> None:
        self._sources = sources

    def later(self, seconds: float) -> "Judge":
        """A judge that answers as if this many seconds had passed, with the same readings."""
        return Judge(lambda: replace(self._sources(), ahead=seconds))

    def values(self, scope: Scope) -> TemplateValues:
        return TemplateValues(self._sources(), scope)

    def all_of(
        self, conditions: Sequence[InstalledCondition], scope: Scope, *, told_as: str | None = None
    ) -> Judgement:
        """Test the conditions in order, and stop at the first that does not hold.

        `told_as` is the name of their list in a trace. With it, the judgement also records the
        values that decided each condition.
        """
        if not conditions:
            return _HOLDS
        evaluation = _Evaluation(self._sources(), scope, tells=told_as is not None)
        for position, condition in enumerate(conditions):
            evaluation.lacked_the_time = False
            held = evaluation.test(condition, f"{told_as}[{position}]")
            if not held or evaluation.fault:
                tests, untimed = tuple(evaluation.tests), evaluation.lacked_the_time
                return Judgement(position, held is not None, tests, evaluation.fault, untimed)
        return Judgement(tests=tuple(evaluation.tests))


class _Evaluation:
    """One evaluation of a list of conditions, with what it has found so far."""

    def __init__(self, sources: ValueSources, scope: Scope, *, tells: bool) -> None:
        self._sources = sources
        self._scope = scope
        self._tells = tells
        self.tests: list[Tested] = []
        self.fault: NoValue | None = None
        self.lacked_the_time = False

    def test(self, condition: InstalledCondition, path: str) -> bool | None:
        values, place = TemplateValues(self._sources, self._scope), len(self.tests)
        seen: list[Seen] = []
        try:
            held = self._held(condition, path, values, seen)
        except NoValue as lack:
            held = None
            if lack.reason != "value_unknown":
                self.fault = self.fault or lack
        if self._tells:
            told = Tested(path=path, held=held, seen=(*seen, *values.seen)[:MOST_SEEN])
            self.tests.insert(place, told)
        return held

    def _held(
        self, condition: InstalledCondition, path: str, values: TemplateValues, seen: list[Seen]
    ) -> bool | None:
        match condition:
            case installed.Reading() | installed.Presence():
                return self._reading(condition, values, seen)
            case installed.Window() | installed.Days() | installed.Daylight():
                return self._calendar(condition, values, seen)
            case installed.Truth():
                return values.truth(condition.template)
            case installed.Fired():
                fired = [self._scope.values.get(name) for name in ("trigger", "wait")]
                ids = [str(it["id"]) for it in fired if isinstance(it, dict) and it.get("id")]
                seen += [Seen(name="trigger.id", value=id) for id in ids]
                return condition.id.casefold() in (id.casefold() for id in ids)
            case installed.Group():
                return self._group(condition, path)
            case _:
                assert_never(condition)

    def _group(self, group: installed.Group, path: str) -> bool | None:
        decisive, unknown = group.k != "all", False
        for position, member in enumerate(group.of):
            held = self.test(member, f"{path}.of[{position}]")
            if held is decisive:
                return group.k == "any"
            unknown |= held is None
        return None if unknown else group.k != "any"

    def _reading(
        self,
        condition: installed.Reading | installed.Presence,
        values: TemplateValues,
        seen: list[Seen],
    ) -> bool | None:
        scope, things = self._scope, self._sources.things
        wanted = (
            values.scalar(condition.value) if isinstance(condition, installed.Reading) else None
        )
        test = state_test(scope, condition, wanted)
        for thing in map(scope.thing, installed.numbers_in(condition) if self._tells else ()):
            value = shown(things.reading(thing.address or "", test.field))
            seen.append(Seen(thing_id=thing.id, field=test.field, value=value))
        held = judge(test, things)
        if held and (seconds := values.number(condition.hold, 0, WEEK)):
            return self._sources.history.holds(scope, condition, seconds - self._sources.ahead)
        return held

    def _calendar(
        self,
        condition: installed.Window | installed.Days | installed.Daylight,
        values: TemplateValues,
        seen: list[Seen],
    ) -> bool | None:
        home, wall = self._sources.home, self._sources.wall
        if not self._sources.clock.tells_the_time:
            self.lacked_the_time = True
            seen.append(Seen(name="now.time"))
            return None
        local = almanac.local_time(home.zone, wall)
        if isinstance(condition, installed.Days):
            day = tuple(Day)[local.weekday()]
            seen.append(Seen(name="now.weekday", value=day.value))
            return day in condition.days
        seen.append(Seen(name="now.time", value=f"{local:%H:%M}"))
        if isinstance(condition, installed.Daylight):
            return counts_as_day(home, condition, wall) == condition.up
        after, before = values.clock_time(condition.after), values.clock_time(condition.before)
        return in_window(local.time(), after, before)
