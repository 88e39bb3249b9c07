"""How long a run can get, on the longest way through its branches and loops."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, assert_never

from hearthbeat_model import installed
from hearthbeat_model.routine import LONGEST_WAIT, MAX_PASSES, MAX_RUN_LENGTH, WEEK
from hearthbeat_model.templates import Template
from hearthbeat_model.wanted_state import LONGEST_FADE

_NEVER = -math.inf


class Lengths(NamedTuple):
    work: int
    """Steps plus actions. Here and in `waits`, a loop with no literal count makes one pass."""
    waits: int
    """The seconds of its literal `wait` steps, and of the fades that it waits for."""
    seconds: int
    """The most that it can wait in all, whatever its templates give."""


def remembered(steps: Iterable[installed.InstalledStep]) -> dict[str, int]:
    """For each name that `remember` steps use, the most things that a `restore` may have to set."""
    most: dict[str, int] = {}
    for step in steps:
        if isinstance(step, installed.Remember):
            count = sum(len(kept.things) for kept in step.w)
            most[step.name] = max(count, most.get(step.name, 0))
    return most


def actions_of(step: installed.InstalledStep, kept: Mapping[str, int]) -> int:
    """The step's own actions, without those of steps inside it. `kept` comes from `remembered`."""
    match step:
        case installed.Writes():
            return sum(len(write.things) for write in step.w)
        case installed.Effects():
            return len(step.t)
        case installed.Restore():
            return kept.get(step.name, 0)
        case installed.Notify() | installed.ActionCall() | installed.Publish() | installed.Http():
            return 1
        case installed.Wait() | installed.WaitFor() | installed.Let() | installed.Remember():
            return 0
        case installed.If() | installed.Repeat() | installed.Parallel():
            return 0
        case installed.Call() | installed.Stop():
            return 0
        case _:
            assert_never(step)


def fade_of(step: installed.InstalledStep, if_computed: float = LONGEST_FADE) -> float:
    if isinstance(step, installed.Writes | installed.Restore):
        return _literal(step.transition_seconds or 0, if_computed)
    return 0


def lengths_of(
    steps: Sequence[installed.InstalledStep], kept: Mapping[str, int], nested: Mapping[str, Lengths]
) -> Lengths:
    def work(step: installed.InstalledStep) -> float:
        if isinstance(step, installed.Call):
            return 1 + nested[step.id].work
        # A hub counts a `wait_for` twice: at its beginning and at its end.
        return 2 if isinstance(step, installed.WaitFor) else 1 + actions_of(step, kept)

    def waits(step: installed.InstalledStep) -> float:
        if isinstance(step, installed.Call):
            return nested[step.id].waits
        return _literal(step.s, 0) if isinstance(step, installed.Wait) else _awaited_fade(step, 0)

    def seconds(step: installed.InstalledStep) -> float:
        match step:
            case installed.Call():
                return nested[step.id].seconds
            case installed.Wait():
                return _literal(step.s, LONGEST_WAIT)
            case installed.WaitFor():
                return _literal(step.s, WEEK)
        return _awaited_fade(step, LONGEST_FADE)

    # The pause between two passes is under a second.
    most = _Measure(seconds, max, open_passes=MAX_PASSES, each_pass=1).longest(steps)
    return Lengths(
        work=_Measure(work, sum, open_passes=1, each_pass=1).longest(steps),
        waits=_Measure(waits, max, open_passes=1, each_pass=0).longest(steps),
        seconds=min(most, MAX_RUN_LENGTH * WEEK),
    )


class _Ways(NamedTuple):
    """The longest path through some steps that carries on, and the longest that stops."""

    onward: float
    stopping: float


@dataclass(frozen=True)
class _Measure:
    """Finds the costliest path through steps, for one way of costing a step."""

    cost: Callable[[installed.InstalledStep], float]
    """The cost of a step itself, without the steps inside it."""
    side_by_side: Callable[[Iterable[float]], float]
    open_passes: int
    """How many passes to assume for a loop with no literal count."""
    each_pass: float

    def longest(self, steps: Sequence[installed.InstalledStep]) -> int:
        return math.ceil(max(self._through(steps)))

    def _through(self, steps: Sequence[installed.InstalledStep]) -> _Ways:
        onward, stopping = 0.0, _NEVER
        for step in steps:
            onward += self.cost(step)
            if inside := self._inside(step):
                onward, stopping = onward + inside.onward, max(stopping, onward + inside.stopping)
        return _Ways(onward, stopping)

    def _inside(self, step: installed.InstalledStep) -> _Ways | None:
        match step:
            case installed.Stop():
                return _Ways(_NEVER, 0)
            case installed.If():
                then, otherwise = self._through(step.then), self._through(step.else_)
                return _Ways(*map(max, then, otherwise))
            case installed.Parallel():
                branches = (max(self._through(branch.do)) for branch in step.branches)
                return _Ways(self.side_by_side(branches), _NEVER)
            case installed.Repeat():
                one = _Ways(*(way + self.each_pass for way in self._through(step.do)))
                earlier = max(one.onward, 0) * (_passes(step, self.open_passes) - 1)
                # A loop with no literal count may make no pass at all.
                onward = max(earlier + one.onward, _NEVER if _passes(step, 0) else 0)
                return _Ways(onward, earlier + one.stopping)
        return None


def _passes(loop: installed.Repeat, if_open: int) -> int:
    if isinstance(loop.times, int):
        return loop.times
    return len(loop.each) if isinstance(loop.each, list) else if_open


def _awaited_fade(step: installed.InstalledStep, if_computed: float) -> float:
    awaited = isinstance(step, installed.Writes) and step.confirm
    return math.ceil(fade_of(step, if_computed)) if awaited else 0


def _literal(seconds: float | Template, if_computed: float) -> float:
    return if_computed if isinstance(seconds, Template) else seconds
