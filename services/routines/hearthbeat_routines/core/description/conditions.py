"""Conditions in words: as a claim that is true or false, and as what follows "only"."""

from collections.abc import Sequence
from typing import assert_never

from hearthbeat_model import routine as written
from hearthbeat_model.fields import FIELDS
from hearthbeat_model.own_things import PLACE
from hearthbeat_model.routine import Condition, Day, Occupancy, Operator, SunPosition
from hearthbeat_routines.core.description.names import Names, amount
from hearthbeat_routines.core.description.prose import (
    clock,
    counted,
    held,
    listed,
    outlined,
    quoted,
    shifted,
    source,
)

_COMPARISONS = {
    Operator.EQ: "is",
    Operator.NE: "is not",
    Operator.LT: "is below",
    Operator.LE: "is at most",
    Operator.GT: "is above",
    Operator.GE: "is at least",
}
_OPPOSITES = {
    Operator.EQ: Operator.NE,
    Operator.NE: Operator.EQ,
    Operator.LT: Operator.GE,
    Operator.LE: Operator.GT,
    Operator.GT: Operator.LE,
    Operator.GE: Operator.LT,
}


def proviso(condition: Condition, names: Names) -> str:
    match condition:
        case written.TimeCondition():
            return f"from {clock(condition.after)} until {clock(condition.before)}"
        case written.DaysCondition():
            return f"on {_days(condition)}"
        case written.SunCondition():
            return f"while {claim(condition, names)}"
    return f"if {claim(condition, names)}"


def claim(condition: Condition, names: Names, *, denied: bool = False) -> str:
    is_ = "is not" if denied else "is"
    match condition:
        case written.TimeCondition():
            return f"it {is_} between {clock(condition.after)} and {clock(condition.before)}"
        case written.DaysCondition():
            return f"it {is_} {_days(condition)}"
        case written.SunCondition(sunrise_offset_minutes=0, sunset_offset_minutes=0):
            return f"the sun {is_} {condition.is_}"
        case written.SunCondition():
            rise = shifted(condition.sunrise_offset_minutes, "sunrise")
            set = shifted(condition.sunset_offset_minutes, "sunset")
            start, end = (rise, set) if condition.is_ is SunPosition.UP else (set, rise)
            return f"it {is_} between {start} and {end}"
        case written.StateTest() | written.PresenceTest() if denied and condition.for_seconds:
            return f"it is not true that {claim(condition, names)}"
        case written.StateTest():
            op = _OPPOSITES[condition.op] if denied else condition.op
            return state(condition, (condition.thing_id,), op, names) + held(condition.for_seconds)
        case written.PresenceTest():
            return presence(condition, names, denied=denied)
        case written.TemplateCondition():
            return f"{source(condition.template)} {is_} true"
        case written.TriggerCondition():
            return f"the trigger {is_} {quoted(condition.id)}"
        case written.AnyCondition():
            return claims(condition.of, names, every=denied, denied=denied)
        case written.AllCondition():
            return claims(condition.of, names, every=not denied, denied=denied)
        case written.NotCondition():
            return claims(condition.of, names, every=not denied, denied=not denied)
        case _:
            assert_never(condition)


def claims(
    conditions: Sequence[Condition], names: Names, *, every: bool = True, denied: bool = False
) -> str:
    """The claim that `every` condition holds, or else that one does.

    Conditions that do not fit in an outline are only counted.
    """
    many = len(conditions) > 1
    shown = outlined(_member(it, names, denied=denied, among_others=many) for it in conditions)
    if not (left := len(conditions) - len(shown)):
        return listed(shown, "and" if every else "or")
    rest = counted(left, "more condition" if shown else "condition")
    verb = "fail" if denied else "hold"
    if left == 1:
        rest = f"{rest} {verb}s"
    else:
        rest = f"{rest} {verb}" if every else f"one of {rest} {verb}s"
    return listed([*shown, rest], "and" if every else "or")


def state(
    test: written.StateTest | written.StateTrigger, ids: Sequence[str], op: Operator, names: Names
) -> str:
    row = names.row(ids[0], test.field)
    if isinstance(test.value, bool) and test.field in FIELDS:
        either = row.claims or [f"is {state}" for state in row.states]
        return f"{names.things(ids, 'or')} {either[test.value == (op is Operator.EQ)]}"
    if test.field == PLACE:
        return f"{names.things(ids, 'or')} {_COMPARISONS[op]} at {amount(row, test.value)}"
    return f"{names.reading(ids, test.field)} {_COMPARISONS[op]} {amount(row, test.value)}"


def presence(
    test: written.PresenceTest | written.PresenceTrigger, names: Names, *, denied: bool = False
) -> str:
    found = Occupancy.OCCUPIED if (test.is_ is Occupancy.OCCUPIED) != denied else Occupancy.VACANT
    by = ", going by phones" if test.source is written.PresenceSource.PHONE else ""
    return f"{names.room(test.room_id)} is {found}{held(test.for_seconds)}{by}"


def _member(condition: Condition, names: Names, *, denied: bool, among_others: bool) -> str:
    """Brackets keep one group's "and" apart from another's "or"."""
    said = claim(condition, names, denied=denied)
    while isinstance(condition, written.Group) and len(condition.of) == 1:
        condition = condition.of[0]
    return f"({said})" if among_others and isinstance(condition, written.Group) else said


def _days(condition: written.DaysCondition) -> str:
    return listed((day.full_name for day in Day if day in condition.days), "or")
