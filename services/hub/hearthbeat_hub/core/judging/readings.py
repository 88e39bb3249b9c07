"""Tests on readings. The answer is None when a reading is missing or cannot be compared."""

import math
import operator

from hearthbeat_hub.core.observing.things import Things
from hearthbeat_hub.core.running.plan import StateTest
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


def _number(value: Value) -> float | None:
    if isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def compare(reading: Value | None, op: Operator, value: Value) -> bool | None:
    if reading is None:
        return None
    if op in (Operator.EQ, Operator.NE):
        if isinstance(reading, bool) and isinstance(value, bool):
            return (reading == value) == (op is Operator.EQ)
        if isinstance(reading, str) and isinstance(value, str) and _number(value) is None:
            return (reading.strip().casefold() == value.strip().casefold()) == (op is Operator.EQ)
    left, right = _number(reading), _number(value)
    return None if left is None or right is None else bool(_OPERATORS[op](left, right))


def judge(test: StateTest, things: Things) -> bool | None:
    answers = [compare(things.reading(a, test.field), test.op, test.value) for a in test.addresses]
    decisive = test.value is True
    if decisive in answers:
        return decisive
    return None if None in answers or not answers else not decisive
