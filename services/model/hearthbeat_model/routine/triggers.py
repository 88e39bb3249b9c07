"""What starts a routine, or ends a `wait_for` step."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hearthbeat_model.cron import Cron
from hearthbeat_model.document import Document, Id, Name, Text
from hearthbeat_model.reaching import EventType, TopicFilter
from hearthbeat_model.routine.conditions import WEEK, Comparison, ForSeconds, OffsetMinutes
from hearthbeat_model.routine.words import (
    Occupancy,
    Operator,
    PresenceSource,
    Reachability,
    SunEvent,
)
from hearthbeat_model.spelling import (
    ANY_CASE_KIND,
    NOT_A_BOOLEAN,
    ClockTime,
    TestedField,
    kind_of,
    tested_value,
)
from hearthbeat_model.state import Value
from hearthbeat_model.templates import SMALL, Computable, Source, templates_in

MAX_TRIGGERS = 10
MAX_WATCHED_THINGS = 50
USUAL_FLOOR = 10

FloorSeconds = Annotated[
    int,
    Field(ge=0, le=86400, description="The least time between two starts of the routine."),
    NOT_A_BOOLEAN,
]
ThingIds = Annotated[tuple[Id, ...], Field(min_length=1, max_length=MAX_WATCHED_THINGS)]


def needs_one_of(**given: object) -> None:
    if sum(value is not None for value in given.values()) != 1:
        *others, last = given
        both = "both" if len(given) == 2 else "several"
        raise ValueError(f"needs either {', '.join(others)} or {last}, and not {both}")


class _Trigger(Document):
    id: Name | None = Field(None, description="What a trigger condition or a template calls it.")


class _OnThings(_Trigger):
    thing_id: Id | None = None
    thing_ids: ThingIds | None = None

    @model_validator(mode="after")
    def _names_things(self) -> Self:
        needs_one_of(thingId=self.thing_id, thingIds=self.thing_ids)
        return self

    @property
    def things(self) -> tuple[str, ...]:
        return (self.thing_id,) if self.thing_id else tuple(dict.fromkeys(self.thing_ids or ()))


class TimeTrigger(_Trigger):
    """Each day at a time, which may come from a variable."""

    kind: Literal["time"]
    at: ClockTime | None = None
    variable_id: Id | None = None
    offset_minutes: OffsetMinutes = 0

    @model_validator(mode="after")
    def _one_time(self) -> Self:
        needs_one_of(at=self.at, variableId=self.variable_id)
        if self.offset_minutes and self.at is not None:
            raise ValueError("takes offsetMinutes only with variableId")
        return self


class SunTrigger(_Trigger):
    """At sunrise or sunset."""

    kind: Literal["sun"]
    event: SunEvent
    offset_minutes: OffsetMinutes = 0


class EveryTrigger(_Trigger):
    """At an interval, or by a cron expression."""

    kind: Literal["every"]
    seconds: Annotated[int, Field(ge=1, le=WEEK), NOT_A_BOOLEAN] | None = None
    cron: Cron | None = None

    @model_validator(mode="after")
    def _one_rhythm(self) -> Self:
        needs_one_of(seconds=self.seconds, cron=self.cron)
        return self


class StateTrigger(_OnThings, Comparison):
    """A reading of any of these things comes to have a value."""

    kind: Literal["state"]
    field: TestedField
    op: Operator = Operator.EQ
    value: Computable[Value]
    from_: Value | None = Field(None, alias="from", description="The value just before.")
    for_seconds: ForSeconds | None = None
    floor_seconds: FloorSeconds = USUAL_FLOOR

    @field_validator("from_", mode="before")
    @classmethod
    def _was_a_reading(cls, value: object, info: ValidationInfo) -> Value | None:
        field = info.data.get("field", "")
        return None if value is None else tested_value(field, value, ordered=False)


class ChangeTrigger(_OnThings):
    """A reading of any of these things changes."""

    kind: Literal["change"]
    field: TestedField
    by: Annotated[float, Field(gt=0, le=2**53), NOT_A_BOOLEAN] | None = Field(
        None, description="How far a number must have moved since this last fired."
    )
    for_seconds: ForSeconds | None = None
    floor_seconds: FloorSeconds = USUAL_FLOOR


class TemplateTrigger(_Trigger):
    """A template turns true."""

    kind: Literal["template"]
    template: Source
    for_seconds: ForSeconds | None = None
    floor_seconds: FloorSeconds = USUAL_FLOOR


class StatusTrigger(_OnThings):
    """Any of these things goes offline, or comes back."""

    kind: Literal["status"]
    is_: Reachability = Field(alias="is")
    for_seconds: ForSeconds | None = None


class PresenceTrigger(_Trigger):
    """Someone comes, or everyone has gone."""

    kind: Literal["presence"]
    source: PresenceSource = PresenceSource.SENSORS
    room_id: Id | None = None
    is_: Occupancy = Field(alias="is")
    for_seconds: ForSeconds | None = None
    floor_seconds: FloorSeconds = USUAL_FLOOR


class ButtonTrigger(_Trigger):
    """A button is pressed."""

    kind: Literal["button"]
    thing_id: Id
    action: Name


class PhraseTrigger(_Trigger):
    """Someone says a phrase."""

    kind: Literal["phrase"]
    text: Name


class StartTrigger(_Trigger):
    """The hub starts."""

    kind: Literal["start"]


class MqttTrigger(_Trigger):
    """A message arrives on the home's MQTT broker."""

    kind: Literal["mqtt"]
    topic: TopicFilter
    payload: Text | None = Field(None, description="What the message must be. Any, if left out.")


def _literal(data: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if any(templates_in(data)):
        raise ValueError("must hold no template. Test trigger.data in a template condition")
    return data


class EventTrigger(_Trigger):
    """Home Assistant fires an event."""

    kind: Literal["event"]
    event: EventType
    data: Annotated[dict[str, JsonValue], SMALL, AfterValidator(_literal)] | None = Field(
        None, description="What the event's data must hold, among anything else."
    )


Trigger = Annotated[
    TimeTrigger
    | SunTrigger
    | StateTrigger
    | ButtonTrigger
    | PhraseTrigger
    | PresenceTrigger
    | EveryTrigger
    | ChangeTrigger
    | TemplateTrigger
    | StatusTrigger
    | StartTrigger
    | MqttTrigger
    | EventTrigger,
    Field(discriminator="kind"),
    ANY_CASE_KIND,
]


def _without_manual(triggers: object) -> object:
    """Older definitions list `manual`, which every routine allows anyway."""
    if isinstance(triggers, list):
        return [trigger for trigger in triggers if kind_of(trigger) != "manual"]
    return triggers


Triggers = Annotated[
    tuple[Trigger, ...], Field(max_length=MAX_TRIGGERS), BeforeValidator(_without_manual)
]
