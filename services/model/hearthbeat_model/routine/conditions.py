"""What a routine or a branch can ask about the home, at the moment that it is reached."""

from collections.abc import Iterable
from datetime import time
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from hearthbeat_model.document import Document, Id, Name
from hearthbeat_model.routine.form import shown, titled
from hearthbeat_model.routine.words import Day, Occupancy, Operator, PresenceSource, SunPosition
from hearthbeat_model.routine_tree import walk
from hearthbeat_model.state import Value
from hearthbeat_model.templates import Computable, Template, TemplateSource
from hearthbeat_model.typed_input import (
    ANY_CASE_KIND,
    NOT_A_BOOLEAN,
    ClockTime,
    TestedField,
    is_not_a_number,
    tested_value,
)

MAX_CONDITIONS = 10
WEEK = 7 * 86400

ForSeconds = Computable[Annotated[int, Field(ge=0, le=WEEK), NOT_A_BOOLEAN]]
OffsetMinutes = Annotated[int, Field(ge=-720, le=720), NOT_A_BOOLEAN]

HeldFor = Annotated[ForSeconds | None, shown("For at least", control="duration", none="At once")]
ReadingName = Annotated[TestedField, shown("Reading", control="reading")]
Test = Annotated[
    Operator,
    shown(
        "Test",
        control="operator",
        labels={
            "eq": "is",
            "ne": "is not",
            "lt": "is below",
            "le": "is at most",
            "gt": "is above",
            "ge": "is at least",
        },
    ),
]
Compared = Annotated[Computable[Value], shown("Value", control="value")]
GoingBy = Annotated[
    PresenceSource,
    shown("Going by", labels={"sensors": "Occupancy sensors", "phone": "People's phones"}),
]
Where = Annotated[
    Id | None, shown("Where", control="room", none="The whole home", applies={"source": "sensors"})
]
PRESENCE_READS = "{roomId} is {is}[ for {forSeconds}][, going by {source}]"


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

    model_config = titled(
        "A thing's state",
        icon="sensor",
        group="The home",
        reads="{thingId}: {field} {op} {value}[ for {forSeconds}]",
        starts={"op": "eq"},
    )

    kind: Literal["state"]
    thing_id: Annotated[Id, shown("Thing", control="thing", having="readings")]
    """The thing to test."""
    field: ReadingName
    """The reading, such as `sensor.temperature`."""
    op: Test = Operator.EQ
    """How to compare. All but `eq` and `ne` are only for numbers."""
    value: Compared
    """What to compare the reading with."""
    for_seconds: HeldFor = None
    """How long the condition must have held."""


class PresenceTest(Document):
    """Someone is there, or nobody is."""

    model_config = titled(
        "Presence",
        icon="person",
        group="The home",
        reads=PRESENCE_READS,
        starts={"source": "sensors", "is": "occupied"},
    )

    kind: Literal["presence"]
    source: GoingBy = PresenceSource.SENSORS
    """Occupancy sensors, or the phones of the home's people."""
    room_id: Where = None
    """The room, which only sensors can tell. The whole home, if left out."""
    is_: Annotated[Occupancy, shown("Is")] = Field(alias="is")
    """What it must be. By phones, a home is vacant only when everyone is known to be away."""
    for_seconds: HeldFor = None
    """How long the condition must have held."""


class TimeCondition(Document):
    """The time of day is in a window, which may span midnight."""

    model_config = titled(
        "Between two times",
        icon="clock",
        group="Time",
        reads="It is between {after} and {before}",
        starts={"after": "18:00", "before": "23:00"},
    )

    kind: Literal["time"]
    after: Annotated[Computable[ClockTime], shown("From", control="time")]
    """The window's start, which is included."""
    before: Annotated[Computable[ClockTime], shown("Until", control="time")]
    """The window's end, which is excluded."""


def in_window(moment: time, after: time, before: time) -> bool:
    """Whether `moment` lies in the half-open window, which may span midnight."""
    return after <= moment < before if after <= before else moment >= after or moment < before


class DaysCondition(Document):
    """It is one of these days of the week."""

    model_config = titled(
        "Days of the week",
        icon="calendar",
        group="Time",
        reads="It is {days}",
        starts={"days": ["mon", "tue", "wed", "thu", "fri"]},
    )

    kind: Literal["days"]
    days: Annotated[tuple[Day, ...], shown("On")] = Field(min_length=1, max_length=7)
    """The days on which it holds, in the home's zone."""


class SunCondition(Document):
    """The sun is up, or down. An offset moves the moment that counts as sunrise or sunset."""

    model_config = titled(
        "Day or night",
        icon="sun",
        group="Time",
        reads="The sun is {is}[, counting {sunriseOffsetMinutes} sunrise]"
        "[, counting {sunsetOffsetMinutes} sunset]",
        starts={"is": "down"},
    )

    kind: Literal["sun"]
    is_: Annotated[SunPosition, shown("The sun is")] = Field(alias="is")
    """Where the sun must be."""
    sunrise_offset_minutes: Annotated[
        OffsetMinutes, shown("Minutes after sunrise", control="offset", advanced=True)
    ] = 0
    """Minutes after sunrise, or before it if negative."""
    sunset_offset_minutes: Annotated[
        OffsetMinutes, shown("Minutes after sunset", control="offset", advanced=True)
    ] = 0
    """Minutes after sunset, or before it if negative."""


class TemplateCondition(Document):
    """A template gives true."""

    model_config = titled("A template", icon="braces", group="Logic", reads="{template} is true")

    kind: Literal["template"]
    template: TemplateSource


class TriggerCondition(Document):
    """The trigger with this id started the run, or ended its last wait."""

    model_config = titled(
        "Which trigger", icon="routine", group="Logic", reads="The trigger was {id}"
    )

    kind: Literal["trigger"]
    id: Annotated[
        Name,
        shown("Trigger id", control="trigger", hint="A trigger gets its id under More options."),
    ]
    """The `id` of one of the routine's triggers."""


class AnyCondition(Document):
    """At least one of these holds."""

    model_config = titled("Any of", icon="branch", group="Logic", reads="Any of: {of}")

    kind: Literal["any"]
    of: Annotated["tuple[Condition, ...]", shown("At least one holds")] = Field(
        min_length=1, max_length=MAX_CONDITIONS
    )
    """The conditions to judge."""


class AllCondition(Document):
    """All of these hold."""

    model_config = titled("All of", icon="list", group="Logic", reads="All of: {of}")

    kind: Literal["all"]
    of: Annotated["tuple[Condition, ...]", shown("All hold")] = Field(
        min_length=1, max_length=MAX_CONDITIONS
    )
    """The conditions to judge."""


class NotCondition(Document):
    """None of these holds. It fails too if a reading that they need is missing."""

    model_config = titled("None of", icon="skipped", group="Logic", reads="None of: {of}")

    kind: Literal["not"]
    of: Annotated["tuple[Condition, ...]", shown("None holds")] = Field(
        min_length=1, max_length=MAX_CONDITIONS
    )
    """The conditions to judge."""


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
