"""Validators for values that people type in more than one way: times, kinds, fields and tests."""

import math
from dataclasses import replace
from datetime import time
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

from hearthbeat_model.document import MAX_NAME_LENGTH
from hearthbeat_model.fields import row_of, spelled, under_present_names
from hearthbeat_model.state import Capability, FieldName, FieldType, State, Value, capability_of
from hearthbeat_model.time_of_day import CLOCK, clock_time
from hearthbeat_model.time_of_day import clock_text as clock_text

_TYPE_NAMES: dict[FieldType | None, str] = {
    FieldType.BOOLEAN: "true or false",
    FieldType.NUMBER: "a number",
    FieldType.TEXT: "text",
    FieldType.COLOR: "text",
}


def _clock_time(typed: object) -> time:
    if (at := clock_time(typed)) is None:
        raise ValueError("must be the home's own time as HH:MM or HH:MM:SS, with no zone offset")
    return at


def _not_a_boolean(typed: object) -> object:
    if isinstance(typed, bool):
        raise ValueError("must be a number, not true or false")
    return typed


def kind_of(entry: object) -> str | None:
    kind = entry.get("kind") if isinstance(entry, dict) else None
    return kind.strip().lower() if isinstance(kind, str) else None


def _any_case_kind(entry: object) -> object:
    kind = kind_of(entry)
    return entry | {"kind": kind} if kind and isinstance(entry, dict) else entry


def _field(typed: object) -> object:
    return spelled(typed) if isinstance(typed, str) else typed


def is_not_a_number(field: str) -> bool:
    return row_of(field).tested_type not in (None, FieldType.NUMBER)


def of_the_right_types(state: State) -> State:
    """Refuses a reported value of the wrong type.

    A connector's `"light.on": "on"` would otherwise look like a lamp that never does what it is
    told.
    """
    for field, value in state.items():
        row = row_of(field)
        if capability_of(field) != Capability.SENSOR and not row.is_of_its_type(value):
            raise ValueError(f"{field} must be {_TYPE_NAMES[row.type]}")
    return dict(under_present_names(state))


def tested_value(field: str, value: object, *, ordered: bool) -> Value:
    """Checks a state test's value, since one of another type than its field could never match."""
    if not isinstance(value, Value):
        raise ValueError("must be true, false, a number or text")
    row = row_of(field)
    row = replace(row, type=FieldType.NUMBER if ordered else row.tested_type)
    if not row.is_of_its_type(value):
        raise ValueError(f"must be {_TYPE_NAMES[row.type]} to be compared with {field}")
    if not isinstance(value, str):
        if abs(value) > 2**53 or math.isnan(value):
            raise ValueError(f"must be a number from {-(2**53)} to {2**53}")
        return value
    if row.free_text:
        if not row.accepts(value.strip()):
            raise ValueError(f"must be {row.expected}")
    elif len(value) > MAX_NAME_LENGTH or not value.strip().isprintable():
        raise ValueError(f"must be one line of at most {MAX_NAME_LENGTH} characters")
    return value.strip().lower() if row.pattern or row.choices else value.strip()


NOT_A_BOOLEAN = BeforeValidator(_not_a_boolean)
ANY_CASE_KIND = BeforeValidator(_any_case_kind)
TestedField = Annotated[FieldName, BeforeValidator(_field)]
ClockTime = Annotated[
    time,
    BeforeValidator(_clock_time),
    PlainSerializer(clock_text, when_used="json"),
    WithJsonSchema({"type": "string", "pattern": f"^{CLOCK.pattern}$", "examples": ["22:30"]}),
]
