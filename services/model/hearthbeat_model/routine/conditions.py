"""What a routine or a branch can ask about the home, at the moment that it is reached."""

from collections.abc import Iterable
from datetime import time
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from hearthbeat_model.document import Document, Id, Name
from hearthbeat_model.routine.words import Day, Occupancy, Operator, PresenceSource, SunPosition
from hearthbeat_model.spelling import (
    ANY_CASE_KIND,
    NOT_A_BOOLEAN,
    ClockTime,
    TestedField,
    is_not_a_number,
    tested_value,
)
from hearthbeat_model.state import Value
from hearthbeat_model.templates import Computable, Source, Template
from hearthbeat_model.walking import walk

MAX_CONDITIONS = 10
WEEK = 7 * 86400

ForSeconds = Computable[Annotated[int, Field(ge=0, le=WEEK), NOT_A_BOOLEAN]]
OffsetMinutes = Annotated[int, Field(ge=-720, le=720), NOT_A_BOOLEAN]


class Comparison(Document):
    """The checks that a state condition and a state trigger share."""

    @field_validator("op", check_fields=False)
    @classmethod
    def _orders_only_numbers(cls, op: Operator, info: ValidationInfo) -> Operator:
        if op.ordered and is_not_a_number(field := info.data.get("field", "")):
            raise ValueError(f"must be eq or ne, since {field} is not a number")
        return op

    @field_validator("value", mode="before", check_fields=False)
    @classmethod
    def _suits_the_field(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, Template) or (isinstance(value, dict) and "template" in value):
            return value
        ordered = info.data.get("op", Operator.EQ).ordered
        return tested_value(info.data.get("field", ""), value, ordered=ordered)


class StateTest(Comparison):
    """A thing's reading has a value."""

    kind: Literal["state"]
    thing_id: Id
    field: TestedField
    op: Operator = Operator.EQ
    value: Computable[Value]
    for_seconds: ForSeconds | None = None


class PresenceTest(Document):
    """Someone is there, or nobody is."""

    kind: Literal["presence"]
    source: PresenceSource = PresenceSource.SENSORS
    room_id: Id | None = None
    is_: Occupancy = Field(alias="is")
    for_seconds: ForSeconds | None = None


class TimeCondition(Document):
    """The time of day is in a window, which may span midnight."""

    kind: Literal["time"]
    after: Computable[ClockTime]
    before: Computable[ClockTime]


def in_window(moment: time, after: time, before: time) -> bool:
    """Whether `moment` lies in the half-open window, which may span midnight."""
    return after <= moment < before if after <= before else moment >= after or moment < before


class DaysCondition(Document):
    """It is one of these days of the week."""

    kind: Literal["days"]
    days: tuple[Day, ...] = Field(min_length=1, max_length=7)


class SunCondition(Document):
    """The sun is up, or down. An offset moves the moment that counts as sunrise or sunset."""

    kind: Literal["sun"]
    is_: SunPosition = Field(alias="is")
    sunrise_offset_minutes: OffsetMinutes = 0
    sunset_offset_minutes: OffsetMinutes = 0


class TemplateCondition(Document):
    """A template gives true."""

    kind: Literal["template"]
    template: Source


class TriggerCondition(Document):
    """The trigger with this id started the run, or ended its last wait."""

    kind: Literal["trigger"]
    id: Name


class AnyCondition(Document):
    """At least one of these holds."""

    kind: Literal["any"]
    of: "tuple[Condition, ...]" = Field(min_length=1, max_length=MAX_CONDITIONS)


class AllCondition(Document):
    """All of these hold."""

    kind: Literal["all"]
    of: "tuple[Condition, ...]" = Field(min_length=1, max_length=MAX_CONDITIONS)


class NotCondition(Document):
    """None of these holds. It fails too if a reading that they need is missing."""

    kind: Literal["not"]
    of: "tuple[Condition, ...]" = Field(min_length=1, max_length=MAX_CONDITIONS)


Group = AnyCondition | AllCondition | NotCondition
Condition = Annotated[
    TimeCondition
    | DaysCondition
    | SunCondition
    | StateTest
    | PresenceTest
    | TemplateCondition
    | TriggerCondition
    | Group,
    Field(discriminator="kind"),
    ANY_CASE_KIND,
]


def _count(conditions: Iterable[Condition]) -> int:
    inside = (entry for it in conditions for entry in (it, *(found.entry for found in walk(it))))
    return sum(not isinstance(entry, Group) for entry in inside)


def _within_the_limit(conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
    if (count := _count(conditions)) > MAX_CONDITIONS:
        raise ValueError(
            f"must have at most {MAX_CONDITIONS} conditions, counting those inside any, all and "
            f"not, and has {count}"
        )
    return conditions


Conditions = Annotated[
    tuple[Condition, ...], Field(max_length=MAX_CONDITIONS), AfterValidator(_within_the_limit)
]
SomeConditions = Annotated[
    tuple[Condition, ...],
    Field(min_length=1, max_length=MAX_CONDITIONS),
    AfterValidator(_within_the_limit),
]
