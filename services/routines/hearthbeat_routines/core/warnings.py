"""What is allowed in a routine and is probably not what its author meant."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import product
from typing import Any

from hearthbeat_model import installed
from hearthbeat_model import routine as written
from hearthbeat_model.routine import Day, Operator, Routine, RoutineWarning, in_window
from hearthbeat_model.state import TOGGLE, Capability, Value, capability_of
from hearthbeat_model.wanted import By
from hearthbeat_routines.core.description import duration, listed, several
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering import Gap
from hearthbeat_routines.core.ranges import misfits

LONG_WAIT = timedelta(minutes=5)

_ORDERINGS: Mapping[Operator, Callable[[Any, Any], bool]] = {
    Operator.LT: operator.lt,
    Operator.LE: operator.le,
    Operator.GT: operator.gt,
    Operator.GE: operator.ge,
}

_Written = tuple[int, str, Value]
"""A thing, a field and the value that it is given."""


def own_warnings(
    routine: Routine, lowered: installed.InstalledRoutine, wait_seconds: int, layout: Layout
) -> Iterator[RoutineWarning]:
    if not _can_all_hold(routine.only):
        yield RoutineWarning(
            reason="conditions_never_hold",
            text="These conditions can never all hold, so the routine runs only when forced.",
        )
    if wait_seconds >= LONG_WAIT.total_seconds():
        yield RoutineWarning(
            reason="long_wait",
            text=f"This routine waits for {duration(wait_seconds)}. When it is started by hand, "
            "other starts by hand queue behind it for up to 10 minutes, unless they are urgent.",
        )
    disabled, unsupported = {}, {}
    for entry in (*routine.when, *routine.do):
        if thing := layout.things.get(getattr(entry, "thing_id", "")):
            if not thing.enabled:
                disabled[thing.id] = f"“{thing.name}”"
            elif isinstance(entry, written.ThingStep):
                for field in sorted(entry.set.keys() - thing.fields):
                    unsupported[thing.id, field] = f"{field} on “{thing.name}”"
    if disabled:
        text = f"Left out while disabled: {listed(disabled.values())}."
        yield RoutineWarning(reason="disabled_thing", text=text)
    if unsupported:
        text = f"Not known to be settable, so likely to fail: {listed(unsupported.values())}."
        yield RoutineWarning(reason="unsupported_field", text=text)
    if unset := dict.fromkeys(_set_by_no_member(routine, layout)):
        text = f"Left out, since nothing there is known to take it: {listed(unset)}."
        yield RoutineWarning(reason="unsupported_field", text=text)
    if refused := [
        f"On “{it.thing.name}”, {it.field} must be {it.takes}." for it in misfits(routine, layout)
    ]:
        yield RoutineWarning(reason="invalid_value", text=several(refused))
    for text in dict.fromkeys(_never_reported(routine, layout)):
        yield RoutineWarning(reason="never_reported", text=text)
    if any(isinstance(s, installed.Writes) and s.ready and not s.ready.t for s in lowered.do):
        text = "No speaker can announce the coffee, so the step that waits for it will fail."
        yield RoutineWarning(reason="no_speaker", text=text)


def home_warnings(
    routine: Routine, gaps: Sequence[Gap], namesakes: int
) -> Iterator[RoutineWarning]:
    """`namesakes` counts the routine itself."""
    for lack in dict.fromkeys(gap.lack for gap in gaps):
        text = several(gap.explanation for gap in gaps if gap.lack is lack)
        yield RoutineWarning(reason=lack, text=text)
    if namesakes > 1:
        yield RoutineWarning(
            reason="duplicate_name",
            text=f"Another routine is also called “{routine.name}”, so that name starts neither. "
            "Rename one of them.",
        )


def _set_by_no_member(routine: Routine, layout: Layout) -> Iterator[str]:
    asked = dict.fromkeys(
        (step.room_id, field)
        for step in routine.do
        if isinstance(step, written.RoomStep) and (not step.room_id or step.room_id in layout.rooms)
        for field in step.set
    )
    for room_id, field in asked:
        if not any(field in thing.fields for thing in layout.members(room_id)):
            yield f"{field} in {f'“{layout.rooms[room_id]}”' if room_id else 'the whole home'}"


def _never_reported(routine: Routine, layout: Layout) -> Iterator[str]:
    """Models' lists can be incomplete, so a likely typo is no reason to refuse a routine."""
    for entry in (*routine.when, *routine.only):
        thing = layout.things.get(getattr(entry, "thing_id", ""))
        match entry:
            case written.ButtonTrigger(action=awaited) if thing:
                known = thing.actions
                found = awaited.casefold() in map(str.casefold, known)
            case written.StateTest(field=awaited) if (
                thing and capability_of(awaited) == Capability.SENSOR
            ):
                known = thing.readings
                found = awaited in known
            case _:
                continue
        if known and not found:
            yield f"“{thing.name}” is not known to report {awaited}. It has {listed(known)}."


def loop_warnings(
    routines: Mapping[str, installed.InstalledRoutine],
    runnable: Collection[str],
    names: Mapping[str, str],
) -> dict[str, list[RoutineWarning]]:
    """For each routine whose writes can come round to trigger it again."""
    watchers: dict[tuple[int, str], list[tuple[str, installed.Reading]]] = defaultdict(list)
    for id, routine in routines.items():
        for trigger in routine.when:
            if id in runnable and routine.enabled and isinstance(trigger, installed.Reading):
                watchers[trigger.t, trigger.field].append((id, trigger))
    # Sets of routines are bit masks, which keeps the closure quick where all trigger all.
    ids = sorted({id for found in watchers.values() for id, _ in found})
    bit = {id: 1 << n for n, id in enumerate(ids)}
    reach = dict.fromkeys(ids, 0)
    for id in ids:
        writes = set(_writes(routines[id], routines))
        for thing, field, value in writes:
            for other, test in watchers.get((thing, field), ()):
                # A routine that only ever makes its own trigger true gives it no second edge.
                if _holds(test, value) and (other != id or _undoes(test, writes)):
                    reach[id] |= bit[other]
    for between, id in product(ids, ids):
        if reach[id] & bit[between]:
            reach[id] |= reach[between]
    warnings = {}
    for id in (id for id in ids if reach[id] & bit[id]):
        ring = [
            f"“{names[o]}”" for o in ids if o != id and reach[id] & bit[o] and reach[o] & bit[id]
        ]
        what = f"and {listed(ring)} can trigger each other" if ring else "can trigger itself"
        text = f"This routine {what} in a loop. The hub cuts such a chain after five runs."
        warnings[id] = [RoutineWarning(reason="loop", text=text)]
    return warnings


def _writes(
    routine: installed.InstalledRoutine, routines: Mapping[str, installed.InstalledRoutine]
) -> Iterator[_Written]:
    for step in routine.do:
        if isinstance(step, installed.Call):
            yield from _writes(routines[step.id], routines)
        elif isinstance(step, installed.Writes):
            for things, wanted in step.w:
                for field, value in wanted.items():
                    yield from ((t, field, each) for t in things for each in _outcomes(value))


def _outcomes(value: Value | By) -> Sequence[Value]:
    """A relative value can cross any threshold that lies in its direction."""
    if isinstance(value, By):
        return (math.copysign(math.inf, value.by),)
    return (True, False) if value == TOGGLE else (value,)


def _undoes(test: installed.Reading, writes: Collection[_Written]) -> bool:
    return any((t, f) == (test.t, test.field) and not _holds(test, value) for t, f, value in writes)


def _holds(test: installed.Reading | written.StateTest, value: Value) -> bool:
    if not test.op.ordered:
        return (value == test.value) == (test.op is Operator.EQ)
    return not isinstance(value, bool | str) and _ORDERINGS[test.op](value, test.value)


def _can_all_hold(conditions: Sequence[written.Condition]) -> bool:
    days = set(Day)
    windows: list[written.TimeCondition] = []
    claims: dict[object, set[str]] = defaultdict(set)
    tests: dict[tuple[str, str], list[written.StateTest]] = defaultdict(list)
    for condition in conditions:
        match condition:
            case written.DaysCondition():
                days &= set(condition.days)
            case written.TimeCondition():
                windows.append(condition)
            case written.SunCondition():
                claims["sun"].add(condition.is_)
            case written.PresenceTest():
                claims[condition.source, condition.room_id].add(condition.is_)
            case written.StateTest():
                tests[condition.thing_id, condition.field].append(condition)
    # Windows that overlap at all do so at the start of one of them.
    overlap = not windows or any(
        all(in_window(a.after, b.after, b.before) for b in windows) for a in windows
    )
    return (
        bool(days)
        and overlap
        and all(len(claimed) == 1 for claimed in claims.values())
        and all(map(_satisfiable, tests.values()))
    )


def _satisfiable(tests: Sequence[written.StateTest]) -> bool:
    candidates: list[Value] = []
    for value in (test.value for test in tests):
        if isinstance(value, bool):
            candidates += [True, False]
        elif isinstance(value, str):
            candidates += [value, value + "\n"]
        else:
            candidates += [value, math.nextafter(value, -math.inf), math.nextafter(value, math.inf)]
    return any(all(_holds(test, value) for test in tests) for value in candidates)
