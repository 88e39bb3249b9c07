"""Predicts when time alone may next change some conditions' answer, so that nothing polls.

Most clock values change at known moments: a window's ends, a sunset, the next minute. For a value
that changes all the time, such as `held`, the conditions are tried a minute ahead with the present
readings. If the answer differs there, bisection finds the exact second.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import time, timedelta

from hearthbeat_hub.core.clocks import almanac
from hearthbeat_hub.core.evaluation.conditions import Judge
from hearthbeat_hub.core.evaluation.scope import HELD, ZONE, Scope, needs_of
from hearthbeat_hub.core.evaluation.values import ROUNDING, NoValue
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.turn import Turn
from hearthbeat_model import installed
from hearthbeat_model.installed import InstalledCondition, InstalledSet
from hearthbeat_model.routine import WEEK
from hearthbeat_model.template_engine import paths_read
from hearthbeat_model.templates import templates_in

MINUTE = 60
# In every zone, each hour, each day and each change of the clocks begins at a multiple of this.
QUARTER = timedelta(minutes=15).total_seconds()
_STEPS = {"now": 1, "now.second": 1, "now.minute": MINUTE, "now.time": MINUTE}
_NEVER_STILL = (HELD, "now.timestamp", "sun.elevation", "sun.azimuth")
_COUNTER = r"(?:held\.\w+\.\w+|now\.timestamp)"
# A remainder, or equality with something computed, can be true for any one second.
_ANY_SECOND = re.compile(
    rf"(?<!\{{)%(?!\}})\s*[\d(]|\s%\s|divisibleby|{_COUNTER}\s*[=!]=\s*[^\d\s]|[=!]=\s*{_COUNTER}"
)
_WHOLE_NUMBER = re.compile(r"\d{1,9}")

HeldFor = Callable[[Scope, installed.Reading | installed.Presence], float | None]


class Outlook:
    """How one list of conditions depends on time and on readings, worked out once."""

    def __init__(
        self, home: InstalledSet, scope: Scope, conditions: Sequence[InstalledCondition]
    ) -> None:
        self.home, self.scope, self.needs = home, scope, needs_of(scope, conditions)
        inside = (inner for it in conditions for inner in (it, *installed.entries_of(it)))
        self.tests = [it for it in inside if isinstance(it, _Test)]
        sources = [source for _, source in templates_in(self.tests)]
        paths = {path for source in sources for path in paths_read(source)} - {ZONE}
        self.step: float | None = None
        if self.needs.clock:
            self.step = min([QUARTER, *(_STEPS.get(_part(path), QUARTER) for path in paths)])
        self.reads_the_sun = not {"sun", "sun.up"}.isdisjoint(paths)
        self.moving = [it for it in self.tests if _is_never_still(it)]
        texts = [source for _, source in templates_in(self.moving)]
        self.any_second = any(map(_ANY_SECOND.search, texts))
        self.numbers = {int(number) for text in texts for number in _WHOLE_NUMBER.findall(text)}
        self.holds = [it for it in self.tests if isinstance(it, _Holdable) and it.hold]
        self.goes_by_time = bool(self.step or self.moving or self.holds)


_Holdable = installed.Reading | installed.Presence
_Test = _Holdable | installed.Window | installed.Days | installed.Daylight | installed.Truth


def _part(path: str) -> str:
    return ".".join(path.split(".")[:2])


def _is_never_still(test: InstalledCondition) -> bool:
    paths = (path for _, source in templates_in(test) for path in paths_read(source))
    return any(path == "sun" or path.startswith(_NEVER_STILL) for path in paths)


class Forecaster:
    def __init__(self, turn: Turn, things: Things, judge: Judge, held_for: HeldFor) -> None:
        self._turn = turn
        self._things = things
        self._judge = judge
        self._held_for = held_for

    def next_look(self, outlook: Outlook) -> float | None:
        """Seconds until the conditions should be judged again, or None if only a report or a change
        of the clock can alter the answer.
        """
        aheads = [*self._ends_of_holds(outlook)]
        if outlook.step and self._turn.clock.tells_the_time:
            aheads += self._steps_of_the_clock(outlook, outlook.step)
        if outlook.moving and (seconds := self._seconds_of(outlook, min([MINUTE, *aheads]))):
            aheads.append(seconds[0] if outlook.any_second else self._turning(outlook, seconds))
        return min(aheads, default=None)

    def true_for(self, outlook: Outlook, longest: float) -> float:
        """How long conditions that hold now have held, up to `longest`, when the hub was not
        watching.
        """
        ages = (self._things.held(*reading) for reading in outlook.needs.readings)
        longest = min([longest, *(age for age in ages if age is not None)])
        now = self._answers(outlook, outlook.tests, 0)

        def differed(ago: float) -> bool:
            return self._answers(outlook, outlook.tests, -ago) != now

        if not (outlook.goes_by_time and differed(longest)):
            return longest
        return min(bisect_left(range(1, int(longest) + 1), True, key=differed), longest)

    def _ends_of_holds(self, outlook: Outlook) -> Iterator[float]:
        for test in outlook.holds:
            with suppress(NoValue):
                if (so_far := self._held_for(outlook.scope, test)) is not None:
                    wanted = self._judge.values(outlook.scope).number(test.hold, 0, WEEK)
                    if wanted > so_far + ROUNDING:
                        yield wanted - so_far

    def _steps_of_the_clock(self, outlook: Outlook, step: float) -> Iterator[float]:
        home, wall = outlook.home, self._turn.wall + ROUNDING
        yield step - wall % step + ROUNDING
        offsets = {(0, True), (0, False)} if outlook.reads_the_sun else set()
        for test in outlook.tests:
            if isinstance(test, installed.Daylight):
                offsets |= {(test.rise * 60, True), (test.set * 60, False)}
            elif isinstance(test, installed.Window):
                with suppress(NoValue):
                    for end in (test.after, test.before):
                        at = self._judge.values(outlook.scope).clock_time(end)
                        yield _until(at, home.zone, wall) + ROUNDING
        for offset, rising in offsets:
            if event := almanac.next_sun(
                home.latitude, home.longitude, offset, wall, rising=rising
            ):
                yield event.at - self._turn.wall

    def _seconds_of(self, outlook: Outlook, within: float) -> list[float]:
        """Each moment at which the clock or a `held` value goes on by a second."""
        counters = [self._things.held(*reading) for reading in outlook.needs.held]
        if outlook.needs.clock and self._turn.clock.tells_the_time:
            counters.append(self._turn.wall)
        firsts = {1 - (it + ROUNDING) % 1 + ROUNDING for it in counters if it is not None}
        return sorted(first + whole for first in firsts for whole in range(max(int(within), 1)))

    def _turning(self, outlook: Outlook, seconds: list[float]) -> float:
        """The first of these moments at which an answer differs, or else the last of them."""
        now = self._answers(outlook, outlook.moving, 0)

        def differs(ahead: float) -> bool:
            return self._answers(outlook, outlook.moving, ahead) != now

        # A short stretch of truth, as in `10 < held.door.open < 20`, lies at a number in the text.
        ages = [it for it in (self._things.held(*r) for r in outlook.needs.held) if it is not None]
        named = (n + more - age for age in ages for n in outlook.numbers for more in (0, 1))
        places = {bisect_left(seconds, at - ROUNDING) for at in named if 0 < at < seconds[-1]}
        begin = 0
        for place in sorted({*places, len(seconds) - 1}):
            if differs(seconds[place]):
                return seconds[bisect_left(seconds, True, begin, place, key=differs)]
            begin = place + 1
        return seconds[-1]

    def _answers(
        self, outlook: Outlook, tests: Sequence[InstalledCondition], ahead: float
    ) -> list[tuple[bool, bool]]:
        judge = self._judge.later(ahead)
        return [(it.holds, it.known) for it in (judge.all_of([t], outlook.scope) for t in tests)]


def _until(at: time, zone: str, wall: float) -> float:
    """Seconds until the local clock shows `at`, ignoring daylight saving. The look at each quarter
    of an hour makes up for that.
    """
    local = almanac.local_time(zone, wall).replace(tzinfo=None)
    wanted = local.replace(hour=at.hour, minute=at.minute, second=at.second, microsecond=0)
    return (wanted - local).total_seconds() % almanac.DAY or almanac.DAY
