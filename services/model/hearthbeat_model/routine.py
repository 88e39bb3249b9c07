"""A routine as people write it: when, only, do."""

from datetime import time
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    StrictBool,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hearthbeat_model.document import Document, Id, Name, Text, Word
from hearthbeat_model.spelling import (
    ANY_CASE_KIND,
    NOT_A_BOOLEAN,
    ClockTime,
    TestedField,
    is_not_a_number,
    kind_of,
    tested_value,
)
from hearthbeat_model.state import Value
from hearthbeat_model.wanted import Set, TransitionSeconds, Wanted

MAX_ROUTINES = 500
MAX_STEPS = 255
MAX_NESTING = 3
_DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Operator(Word):
    EQ = "eq"
    NE = "ne"
    LT = "lt"
    LE = "le"
    GT = "gt"
    GE = "ge"

    @property
    def ordered(self) -> bool:
        return self not in (Operator.EQ, Operator.NE)


class Day(Word):
    """In the order of `date.weekday()`."""

    MON = "mon"
    TUE = "tue"
    WED = "wed"
    THU = "thu"
    FRI = "fri"
    SAT = "sat"
    SUN = "sun"

    @property
    def full_name(self) -> str:
        return _DAY_NAMES[list(Day).index(self)]

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        typed = str(value).strip().removesuffix(".").capitalize()
        return next(
            (day for day in cls if len(typed) > 2 and day.full_name.startswith(typed)), None
        )


class SunEvent(Word):
    SUNRISE = "sunrise"
    SUNSET = "sunset"


class SunPosition(Word):
    UP = "up"
    DOWN = "down"


class PresenceSource(Word):
    SENSORS = "sensors"
    PHONE = "phone"


class Occupancy(Word):
    OCCUPIED = "occupied"
    VACANT = "vacant"


class MusicAction(Word):
    PLAY = "play"
    PAUSE = "pause"


class SecurityMode(Word):
    HOME = "home"
    AWAY = "away"
    OFF = "off"


class Origin(Word):
    APP = "app"
    REMOTE_CELL = "remote_cell"
    MODEL = "model"


class RunsIn(Word):
    LOCAL = "local"
    CLOUD = "cloud"


class NotExecutable(Word):
    PHONE_PRESENCE = "phone_presence"
    CLOUD_STATE = "cloud_state"
    SECURITY_CONSENT = "security_consent"
    MISSING_THING = "missing_thing"
    HUB_TOO_OLD = "hub_too_old"
    TOO_LARGE = "too_large"
    NO_HUB = "no_hub"
    AWAITING_RECEIPT = "awaiting_receipt"


ForSeconds = Annotated[int, Field(ge=0, le=7 * 86400), NOT_A_BOOLEAN]


class TimeTrigger(Document):
    kind: Literal["time"]
    at: ClockTime


class SunTrigger(Document):
    kind: Literal["sun"]
    event: SunEvent
    offset_minutes: Annotated[int, Field(ge=-720, le=720), NOT_A_BOOLEAN] = 0


class StateTest(Document):
    """A trigger or a condition."""

    kind: Literal["state"]
    thing_id: Id
    field: TestedField
    op: Operator = Operator.EQ
    value: Value
    for_seconds: ForSeconds | None = None

    @field_validator("op")
    @classmethod
    def _orders_only_numbers(cls, op: Operator, info: ValidationInfo) -> Operator:
        if op.ordered and is_not_a_number(field := info.data.get("field", "")):
            raise ValueError(f"must be eq or ne, since {field} is not a number")
        return op

    @field_validator("value", mode="before")
    @classmethod
    def _suits_the_field(cls, value: object, info: ValidationInfo) -> Value:
        ordered = info.data.get("op", Operator.EQ).ordered
        return tested_value(info.data.get("field", ""), value, ordered=ordered)


class PresenceTest(Document):
    """A trigger or a condition."""

    kind: Literal["presence"]
    source: PresenceSource = PresenceSource.SENSORS
    room_id: Id | None = None
    is_: Occupancy = Field(alias="is")
    for_seconds: ForSeconds | None = None


class ButtonTrigger(Document):
    kind: Literal["button"]
    thing_id: Id
    action: Name


class PhraseTrigger(Document):
    kind: Literal["phrase"]
    text: Name


class TimeCondition(Document):
    kind: Literal["time"]
    after: ClockTime
    before: ClockTime


def in_window(moment: time, after: time, before: time) -> bool:
    """Whether `moment` lies in the half-open window, which may span midnight."""
    return after <= moment < before if after <= before else moment >= after or moment < before


class DaysCondition(Document):
    kind: Literal["days"]
    days: tuple[Day, ...] = Field(min_length=1, max_length=7)


class SunCondition(Document):
    kind: Literal["sun"]
    is_: SunPosition = Field(alias="is")


def starts_coffee(wanted: Wanted) -> bool:
    return wanted.get("coffee_machine.power") is True


class ThingStep(Document):
    kind: Literal["thing"]
    thing_id: Id
    set: Set
    transition_seconds: TransitionSeconds | None = None
    wait_for_result: StrictBool = False
    wait_for_ready: StrictBool = False
    ready_room_ids: Annotated[tuple[Id, ...], Field(max_length=MAX_STEPS)] | None = None

    @field_validator("wait_for_ready", "ready_room_ids")
    @classmethod
    def _only_for_coffee(cls, given: object, info: ValidationInfo) -> object:
        if given and "set" in info.data and not starts_coffee(info.data["set"]):
            raise ValueError("is only for a step that sets coffee_machine.power to true")
        return given


class RoomStep(Document):
    kind: Literal["room"]
    room_id: Id | None = None
    set: Set
    transition_seconds: TransitionSeconds | None = None
    exclude_thing_ids: Annotated[tuple[Id, ...], Field(max_length=2000)] | None = None


class WaitStep(Document):
    kind: Literal["wait"]
    seconds: Annotated[int, Field(ge=1, le=3600), NOT_A_BOOLEAN]


class NotifyStep(Document):
    kind: Literal["notify"]
    text: Text


class SayStep(Document):
    kind: Literal["say"]
    text: Text
    room_ids: tuple[Id, ...] = Field(min_length=1, max_length=MAX_STEPS)


class MusicStep(Document):
    kind: Literal["music"]
    thing_id: Id | None = None
    room_id: Id | None = None
    action: MusicAction
    media: Text | None = None
    volume: Annotated[int, Field(ge=0, le=100), NOT_A_BOOLEAN] | None = None

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.thing_id is None) == (self.room_id is None):
            raise ValueError("needs either thingId or roomId, and not both")
        return self


class SecurityStep(Document):
    kind: Literal["security"]
    thing_id: Id
    mode: SecurityMode


class RoutineStep(Document):
    kind: Literal["routine"]
    routine_id: Id


Trigger = Annotated[
    TimeTrigger | SunTrigger | StateTest | ButtonTrigger | PhraseTrigger | PresenceTest,
    Field(discriminator="kind"),
    ANY_CASE_KIND,
]
Condition = Annotated[
    TimeCondition | DaysCondition | SunCondition | StateTest | PresenceTest,
    Field(discriminator="kind"),
    ANY_CASE_KIND,
]
Step = Annotated[
    ThingStep | RoomStep | WaitStep | NotifyStep | SayStep | MusicStep | SecurityStep | RoutineStep,
    Field(discriminator="kind"),
    ANY_CASE_KIND,
]


def _without_manual(triggers: object) -> object:
    """Older definitions list `manual`, which every routine allows anyway."""
    if isinstance(triggers, list):
        return [trigger for trigger in triggers if kind_of(trigger) != "manual"]
    return triggers


def is_wait(step: Step) -> bool:
    if isinstance(step, ThingStep):
        return step.wait_for_ready or (step.wait_for_result and bool(step.transition_seconds))
    return isinstance(step, WaitStep)


Triggers = Annotated[tuple[Trigger, ...], Field(max_length=10), BeforeValidator(_without_manual)]
Conditions = Annotated[tuple[Condition, ...], Field(max_length=10)]
Steps = Annotated[tuple[Step, ...], Field(min_length=1, max_length=MAX_STEPS)]


class Routine(Document):
    name: Name
    enabled: StrictBool = True
    when: Triggers = ()
    only: Conditions = ()
    do: Steps
    origin: Origin = Origin.APP
    urgent: StrictBool = False
    notify_if_unconfirmed: StrictBool = False
    security_consent: StrictBool = False

    @field_validator("urgent")
    @classmethod
    def _holds_no_waits(cls, urgent: bool, info: ValidationInfo) -> bool:
        waits = [index for index, step in enumerate(info.data.get("do", ())) if is_wait(step)]
        if urgent and waits:
            raise ValueError(
                f"cannot be on while step {waits[0] + 1} waits: an urgent routine may hold no "
                "waits. Remove the wait, or switch urgent off"
            )
        return urgent


class RoutinePatch(Document):
    """The fields to replace. With `version`, the edit is refused if another came first."""

    version: Annotated[int, NOT_A_BOOLEAN] | None = None
    name: Name | None = None
    enabled: StrictBool | None = None
    when: Triggers | None = None
    only: Conditions | None = None
    do: Steps | None = None
    origin: Origin | None = None
    urgent: StrictBool | None = None
    notify_if_unconfirmed: StrictBool | None = None
    security_consent: StrictBool | None = None


class Description(Document):
    """A sentence for each trigger, condition and step."""

    when: tuple[str, ...]
    only: tuple[str, ...]
    do: tuple[str, ...]


class RoutineWarning(Document):
    reason: str
    text: str


class SavedRoutine(Routine):
    id: str
    property_id: str
    version: int
    runs_in: RunsIn
    executable: bool
    not_executable_reason: NotExecutable | None
    not_executable_explanation: str | None = None
    description: Description
    warnings: tuple[RoutineWarning, ...]


class MatchKind(Word):
    ROUTINE = "routine"
    COMMAND = "command"
    AMBIGUOUS = "ambiguous"
    NONE = "none"


class MatchedCommand(Document):
    """For one thing, one room, or with neither the whole home."""

    thing_id: str | None = None
    room_id: str | None = None
    set: Set


class Match(Document):
    kind: MatchKind
    routine_id: str | None = None
    command: MatchedCommand | None = None
