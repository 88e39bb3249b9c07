"""Tests on readings. The answer is None when a reading is missing or cannot be compared."""

import math
import operator
from typing import Literal

from hearthbeat_hub.core.evaluation.scope import Scope, field_of
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_model import installed
from hearthbeat_model.document import Message
from hearthbeat_model.routine import Operator
from hearthbeat_model.state import Value

_OPERATORS = {
    Operator.EQ: operator.eq,
    Operator.NE: operator.ne,
    Operator.LT: operator.lt,
    Operator.LE: operator.le,
    Operator.GT: operator.gt,
    Operator.GE: operator.ge,
}


class StateTest(Message):
    """A comparison of one field with a value, on one thing or several.

    With several sensors, any one shows a room occupied, and it takes all to show it vacant.
    """

    k: Literal["state"] = "state"
    addresses: tuple[str, ...]
    field: str
    op: Operator
    value: Value
    hold: int


def state_test(
    scope: Scope, test: installed.Reading | installed.Presence, value: Value | None = None
) -> StateTest:
    """Make a `StateTest`. `value` is the result of the test's template, if it has one. A hold that
    is a template counts as 0.
    """
    given = test.value if isinstance(test, installed.Reading) else test.occupied
    wanted = given if isinstance(given, Value) else value
    assert wanted is not None
    return StateTest(
        addresses=tuple(map(scope.address, installed.numbers_in(test))),
        field=field_of(test),
        op=test.op if isinstance(test, installed.Reading) else Operator.EQ,
        value=wanted,
        hold=test.hold if isinstance(test.hold, int) else 0,
    )


def as_number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, Value):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def distance(one: Value, other: Value) -> float | None:
    left, right = as_number(one), as_number(other)
    return None if left is None or right is None else abs(left - right)


def compare(reading: Value | None, op: Operator, value: Value) -> bool | None:
    if reading is None:
        return None
    if op in (Operator.EQ, Operator.NE):
        if isinstance(reading, bool) and isinstance(value, bool):
            return (reading == value) == (op is Operator.EQ)
        # Text that is not a number is compared as text, so that among the choices Off, 1 and 2, Off
        # is known not to be 1.
        if isinstance(reading, str) and isinstance(value, str) and distance(reading, value) is None:
            return (reading.strip().casefold() == value.strip().casefold()) == (op is Operator.EQ)
    left, right = as_number(reading), as_number(value)
    return None if left is None or right is None else bool(_OPERATORS[op](left, right))


def judge(test: StateTest, things: Things) -> bool | None:
    answers = [compare(things.reading(a, test.field), test.op, test.value) for a in test.addresses]
    decisive = test.value is True
    if decisive in answers:
        return decisive
    return None if None in answers or not answers else not decisive
