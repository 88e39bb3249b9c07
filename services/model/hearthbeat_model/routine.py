"""A routine as people write it: when, only, do."""

from datetime import time
from typing import Annotated, Literal

from pydantic import Field

from hearthbeat_model.document import Document, Id, Name, Text, Word
from hearthbeat_model.state import FieldName, Set, Value

MAX_STEPS = 255
MAX_NESTING = 3


class Operator(Word):
    EQ = "eq"
    NE = "ne"
    LT = "lt"
    LE = "le"
    GT = "gt"
    GE = "ge"


class Day(Word):
    """In the order of `date.weekday()`."""

    MON = "mon"
    TUE = "tue"
    WED = "wed"
    THU = "thu"
    FRI = "fri"
    SAT = "sat"
    SUN = "sun"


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
    TOO_LARGE = "too_large"
    NO_HUB = "no_hub"
    AWAITING_RECEIPT = "awaiting_receipt"


ForSeconds = Annotated[int, Field(ge=0, le=7 * 86400)]


class TimeTrigger(Document):
    kind: Literal["time"]
    at: time


class SunTrigger(Document):
    kind: Literal["sun"]
    event: SunEvent
    offset_minutes: int = Field(0, ge=-720, le=720)


class StateTest(Document):
    """A trigger or a condition."""

    kind: Literal["state"]
    thing_id: Id
    field: FieldName
    op: Operator = Operator.EQ
    value: Value
    for_seconds: ForSeconds | None = None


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
    after: time
    before: time


class DaysCondition(Document):
    kind: Literal["days"]
    days: tuple[Day, ...] = Field(min_length=1, max_length=7)


class SunCondition(Document):
    kind: Literal["sun"]
    is_: SunPosition = Field(alias="is")


class ThingStep(Document):
    kind: Literal["thing"]
    thing_id: Id
    set: Set
    wait_for_result: bool = False
    wait_for_ready: bool = False
    ready_room_ids: tuple[Id, ...] | None = None


class RoomStep(Document):
    kind: Literal["room"]
    room_id: Id | None = None
    set: Set
    exclude_thing_ids: tuple[Id, ...] | None = None


class WaitStep(Document):
    kind: Literal["wait"]
    seconds: int = Field(ge=1, le=3600)


class NotifyStep(Document):
    kind: Literal["notify"]
    text: Text


class SayStep(Document):
    kind: Literal["say"]
    text: Text
    room_ids: tuple[Id, ...] = Field(min_length=1)


class MusicStep(Document):
    kind: Literal["music"]
    thing_id: Id | None = None
    room_id: Id | None = None
    action: MusicAction
    media: Text | None = None
    volume: int | None = Field(None, ge=0, le=100)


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
]
Condition = Annotated[
    TimeCondition | DaysCondition | SunCondition | StateTest | PresenceTest,
    Field(discriminator="kind"),
]
Step = Annotated[
    ThingStep | RoomStep | WaitStep | NotifyStep | SayStep | MusicStep | SecurityStep | RoutineStep,
    Field(discriminator="kind"),
]
Triggers = Annotated[tuple[Trigger, ...], Field(max_length=10)]
Conditions = Annotated[tuple[Condition, ...], Field(max_length=10)]
Steps = Annotated[tuple[Step, ...], Field(min_length=1, max_length=MAX_STEPS)]


class Routine(Document):
    name: Name
    enabled: bool = True
    when: Triggers = ()
    only: Conditions = ()
    do: Steps
    origin: Origin = Origin.APP
    urgent: bool = False
    notify_if_unconfirmed: bool = False
    security_consent: bool = False


class RoutinePatch(Document):
    """The fields to replace. With `version`, the edit is refused if another came first."""

    version: int | None = None
    name: Name | None = None
    enabled: bool | None = None
    when: Triggers | None = None
    only: Conditions | None = None
    do: Steps | None = None
    origin: Origin | None = None
    urgent: bool | None = None
    notify_if_unconfirmed: bool | None = None
    security_consent: bool | None = None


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
