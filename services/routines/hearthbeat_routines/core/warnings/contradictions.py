"""Lists of conditions that can never all hold."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, product
from typing import Any, NamedTuple

from hearthbeat_model import routine as written
from hearthbeat_model.routine import Condition, Day, Operator, in_window
from hearthbeat_model.state import Value
from hearthbeat_model.templates import Template
from hearthbeat_routines.core.entry_paths import place
from hearthbeat_routines.core.lowering import Definition

_ORDERINGS: Mapping[Operator, Callable[[Any, Any], bool]] = {
    Operator.LT: operator.lt,
    Operator.LE: operator.le,
    Operator.GT: operator.gt,
    Operator.GE: operator.ge,
}


class _Claim(NamedTuple):
    condition: Condition
    true: bool


def never_holding(definition: Definition) -> Iterator[str]:
    if not _can_all_hold(definition.routine.only):
        yield "These conditions can never all hold, so the routine runs only when forced."
    for path, _, step, _ in definition.entries:
        match step:
            case written.IfStep() if not _can_all_hold(step.only):
                outcome = "its first branch is never taken"
            case written.WaitForStep() if not _can_all_hold(step.until or ()):
                outcome = "it always waits until its time is up"
            case written.RepeatStep() if not _can_all_hold(step.while_ or ()):
                outcome = "it never makes a pass"
            case _:
                continue
        yield f"{place(path)} has conditions that can never all hold, so {outcome}."


def compares(value: Value, op: Operator, wanted: Value) -> bool:
    if not op.ordered:
        return (value == wanted) == (op is Operator.EQ)
    return not isinstance(value, bool | str) and _ORDERINGS[op](value, wanted)


def _can_all_hold(conditions: Sequence[Condition]) -> bool:
    return not conditions or any(map(_agree, _ways(conditions, true=True, each=True)))


def _ways(conditions: Sequence[Condition], *, true: bool, each: bool) -> list[list[_Claim]]:
    """The ways in which `each` condition, or else any one, can come out as `true`.

    A routine has at most ten conditions, so there are few.
    """
    options = [_ways_of_one(condition, true) for condition in conditions]
    return [list(chain(*way)) for way in product(*options)] if each else list(chain(*options))


def _ways_of_one(condition: Condition, true: bool) -> list[list[_Claim]]:
    match condition:
        case written.AllCondition():
            return _ways(condition.of, true=true, each=true)
        case written.AnyCondition():
            return _ways(condition.of, true=true, each=not true)
        case written.NotCondition():
            return _ways(condition.of, true=not true, each=true)
    # A condition with `for_seconds` can be false whatever the reading is now.
    if not true and getattr(condition, "for_seconds", None):
        return [[]]
    return [[_Claim(condition, true)]]


def _agree(claims: Iterable[_Claim]) -> bool:
    days = set(Day)
    windows = []
    sides: dict[object, set[bool]] = defaultdict(set)
    tests: dict[tuple[str, str], list[tuple[Operator, Value, bool]]] = defaultdict(list)
    for it, true in claims:
        match it:
            case written.DaysCondition():
                days = {day for day in days if (day in it.days) == true}
            case written.TimeCondition(after=after, before=before):
                if not isinstance(after, Template) and not isinstance(before, Template):
                    windows.append((after, before, true))
            case written.SunCondition():
                up = it.is_ is written.SunPosition.UP
                sides["sun", it.sunrise_offset_minutes, it.sunset_offset_minutes].add(up == true)
            case written.PresenceTest():
                sides[it.source, it.room_id].add((it.is_ is written.Occupancy.OCCUPIED) == true)
            case written.StateTest(value=value) if not isinstance(value, Template):
                tests[it.thing_id, it.field].append((it.op, value, true))
            case written.TriggerCondition() | written.TemplateCondition():
                sides[it].add(true)
    # Windows that overlap at all do so at an end of one of them.
    overlap = not windows or any(
        all(in_window(moment, after, before) == true for after, before, true in windows)
        for window in windows
        for moment in window[:2]
    )
    return (
        bool(days)
        and overlap
        and all(len(claimed) == 1 for claimed in sides.values())
        and all(map(_satisfiable, tests.values()))
    )


def _satisfiable(tests: Sequence[tuple[Operator, Value, bool]]) -> bool:
    candidates: list[Value] = []
    for _, value, _ in tests:
        if isinstance(value, bool):
            candidates += [True, False]
        elif isinstance(value, str):
            candidates += [value, value + "\n"]
        else:
            candidates += [value, math.nextafter(value, -math.inf), math.nextafter(value, math.inf)]
    return any(
        all(compares(value, op, wanted) == true for op, wanted, true in tests)
        for value in candidates
    )
