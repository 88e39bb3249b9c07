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
from hearthbeat_model.outward_values import EventType, TopicFilter
from hearthbeat_model.routine.conditions import (
    PRESENCE_READS,
    WEEK,
    Compared,
    Comparison,
    GoingBy,
    HeldFor,
    OffsetMinutes,
    ReadingName,
    Test,
    Where,
)
from hearthbeat_model.routine.form import GIVEN, shown, titled
from hearthbeat_model.routine.words import (
    Occupancy,
    Operator,
    PresenceSource,
    Reachability,
    SunEvent,
)
from hearthbeat_model.state import Value
from hearthbeat_model.templates import SMALL, TemplateSource, templates_in
from hearthbeat_model.typed_input import (
    ANY_CASE_KIND,
    NOT_A_BOOLEAN,
    ClockTime,
    kind_of,
    tested_value,
)

MAX_TRIGGERS = 10
MAX_WATCHED_THINGS = 50
USUAL_FLOOR = 10

FloorSeconds = Annotated[
    int,
    Field(ge=0, le=86400, description="The least time between two starts of the routine."),
    NOT_A_BOOLEAN,
    shown("At most once in", control="duration", advanced=True),
]
ThingIds = Annotated[tuple[Id, ...], Field(min_length=1, max_length=MAX_WATCHED_THINGS)]
_ONE_OR_SEVERAL = ["thingId", "thingIds"]


def needs_one_of(**given: object) -> None:
    if sum(value is not None for value in given.values()) != 1:
        *others, last = given
        both = "both" if len(given) == 2 else "several"
        raise ValueError(f"needs either {', '.join(others)} or {last}, and not {both}")


class _Trigger(Document):
    id: Annotated[Name | None, shown("Id", advanced=True)] = Field(
        None, description="What a trigger condition or a template calls it."
    )


class _OnThings(_Trigger):
    thing_id: Annotated[Id | None, shown("Thing", control="thing")] = None
    """The thing to watch."""
    thing_ids: Annotated[ThingIds | None, shown("Several things", control="thing")] = None
    """Several things to watch, in place of `thingId`."""

    @model_validator(mode="after")
    def _names_things(self) -> Self:
        needs_one_of(thingId=self.thing_id, thingIds=self.thing_ids)
        return self

    @property
    def things(self) -> tuple[str, ...]:
        return (self.thing_id,) if self.thing_id else tuple(dict.fromkeys(self.thing_ids or ()))


class TimeTrigger(_Trigger):
    """Each day at a time, which may come from a variable."""

    model_config = titled(
        "Time of day",
        icon="clock",
        group="Time",
        reads="[At {at}][{offsetMinutes} ][the time in {variableId}]",
        starts={"at": "07:00"},
        either=["at", "variableId"],
    )

    kind: Literal["time"]
    at: Annotated[ClockTime | None, shown("At", control="time")] = None
    """The time, in the home's zone."""
    variable_id: Annotated[Id | None, shown("From a variable", control="thing", having="time")] = (
        None
    )
    """A variable of type `time`. Moved to later today, it fires again."""
    offset_minutes: Annotated[
        OffsetMinutes, shown("Minutes after", control="offset", applies={"variableId": GIVEN})
    ] = 0
    """Minutes after the variable's time, or before it if negative."""

    @model_validator(mode="after")
    def _one_time(self) -> Self:
        needs_one_of(at=self.at, variableId=self.variable_id)
        if self.offset_minutes and self.at is not None:
            raise ValueError("takes offsetMinutes only with variableId")
        return self


class SunTrigger(_Trigger):
    """At sunrise or sunset."""

    model_config = titled(
        "Sunrise or sunset",
        icon="sun",
        group="Time",
        reads="[{offsetMinutes} ]{event}",
        starts={"event": "sunset"},
    )

    kind: Literal["sun"]
    event: Annotated[SunEvent, shown("At")]
    """Sunrise or sunset, at the home's coordinates."""
    offset_minutes: Annotated[OffsetMinutes, shown("Minutes after", control="offset")] = 0
    """Minutes after the event, or before it if negative."""


class EveryTrigger(_Trigger):
    """At an interval, or by a cron expression."""

    model_config = titled(
        "Every so often",
        icon="refresh",
        group="Time",
        reads="[Every {seconds}][On the schedule {cron}]",
        starts={"seconds": 900},
        either=["seconds", "cron"],
    )

    kind: Literal["every"]
    seconds: Annotated[
        Annotated[int, Field(ge=1, le=WEEK), NOT_A_BOOLEAN] | None,
        shown("Interval", control="duration"),
    ] = None
    """The interval, counted from when the trigger was installed or its wait began."""
    cron: Annotated[
        Cron | None,
        shown("Cron", example="0 9 * * MON", hint="Minute, hour, day, month and day of the week."),
    ] = None
    """Minute, hour, day, month and day of the week, in the home's zone."""

    @model_validator(mode="after")
    def _one_rhythm(self) -> Self:
        needs_one_of(seconds=self.seconds, cron=self.cron)
        return self


class StateTrigger(_OnThings, Comparison):
    """A reading of any of these things comes to have a value."""

    model_config = titled(
        "A thing's state",
        icon="sensor",
        group="The home",
        reads="[{thingId}: ][{thingIds}: ]{field} {op} {value}[, after {from}][ for {forSeconds}]",
        starts={"op": "eq"},
        either=_ONE_OR_SEVERAL,
    )

    kind: Literal["state"]
    field: ReadingName
    """The reading, such as `sensor.temperature`."""
    op: Test = Operator.EQ
    """How to compare. All but `eq` and `ne` are only for numbers."""
    value: Compared
    """What to compare the reading with. The trigger fires when the test turns true."""
    from_: Annotated[
        Value | None, shown("Only from", control="value", none="Any value", advanced=True)
    ] = Field(None, alias="from", description="The value just before.")
    for_seconds: HeldFor = None
    """How long the new state must last before the trigger fires."""
    floor_seconds: FloorSeconds = USUAL_FLOOR

    @field_validator("from_", mode="before")
    @classmethod
    def _was_a_reading(cls, value: object, info: ValidationInfo) -> Value | None:
        field = info.data.get("field", "")
        return None if value is None else tested_value(field, value, ordered=False)


class ChangeTrigger(_OnThings):
    """A reading of any of these things changes."""

    model_config = titled(
        "Any change",
        icon="swap",
        group="The home",
        reads="[{thingId}: ][{thingIds}: ]{field} changes"
        "[ by {by}][ and stays so for {forSeconds}]",
        either=_ONE_OR_SEVERAL,
    )

    kind: Literal["change"]
    field: ReadingName
    """The reading, such as `sensor.temperature`."""
    by: Annotated[
        Annotated[float, Field(gt=0, le=2**53), NOT_A_BOOLEAN] | None,
        shown("By at least", advanced=True),
    ] = Field(None, description="How far a number must have moved since this last fired.")
    for_seconds: HeldFor = None
    """How long the new value must stay, or with `by` stay that far away."""
    floor_seconds: FloorSeconds = USUAL_FLOOR


class TemplateTrigger(_Trigger):
    """A template turns true."""

    model_config = titled(
        "A template",
        icon="braces",
        group="The home",
        reads="{template} turns true[ for {forSeconds}]",
    )

    kind: Literal["template"]
    template: TemplateSource
    for_seconds: HeldFor = None
    """How long the new state must last before the trigger fires."""
    floor_seconds: FloorSeconds = USUAL_FLOOR


class StatusTrigger(_OnThings):
    """Any of these things goes offline, or comes back."""

    model_config = titled(
        "Offline or back",
        icon="bad",
        group="The home",
        reads="[{thingId} ][{thingIds} ]goes {is}[ for {forSeconds}]",
        starts={"is": "offline"},
        either=_ONE_OR_SEVERAL,
    )

    kind: Literal["status"]
    is_: Annotated[Reachability, shown("Goes")] = Field(alias="is")
    """The new status. A lamp on a wall switch, a group, a variable or a person never fires it."""
    for_seconds: HeldFor = None
    """How long the new state must last before the trigger fires."""


class PresenceTrigger(_Trigger):
    """Someone comes, or everyone has gone."""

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
    """What it becomes. By phones, a home is vacant only when everyone is known to be away."""
    for_seconds: HeldFor = None
    """How long the new state must last before the trigger fires."""
    floor_seconds: FloorSeconds = USUAL_FLOOR


class ButtonTrigger(_Trigger):
    """A button is pressed."""

    model_config = titled(
        "A button", icon="button", group="The home", reads="{thingId} is pressed: {action}"
    )

    kind: Literal["button"]
    thing_id: Annotated[Id, shown("Button", control="thing", having="button")]
    """The button."""
    action: Annotated[Name, shown("Action", control="action")]
    """The kind of press, from the button's `actions`."""


class PhraseTrigger(_Trigger):
    """Someone says a phrase."""

    model_config = titled(
        "A phrase", icon="speech", group="The home", reads="Someone says “{text}”"
    )

    kind: Literal["phrase"]
    text: Annotated[Name, shown("Someone says", example="good night")]
    """The sentence for `POST /routines/match`. Letter case and punctuation do not count."""


class StartTrigger(_Trigger):
    """The hub starts."""

    model_config = titled("The hub starts", icon="device", group="The home")

    kind: Literal["start"]


class MqttTrigger(_Trigger):
    """A message arrives on the home's MQTT broker."""

    model_config = titled(
        "An MQTT message",
        icon="code",
        group="Beyond the home",
        reads="A message arrives on {topic}[, saying “{payload}”]",
    )

    kind: Literal["mqtt"]
    topic: Annotated[TopicFilter, shown("Topic", example="doorbell/ring")]
    """The topic to listen on."""
    payload: Annotated[Text | None, shown("Message")] = Field(
        None, description="What the message must be. Any, if left out."
    )


def _literal(data: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if any(templates_in(data)):
        raise ValueError("must hold no template. Test trigger.data in a template condition")
    return data


class EventTrigger(_Trigger):
    """Home Assistant fires an event."""

    model_config = titled(
        "A Home Assistant event",
        icon="home",
        group="Beyond the home",
        reads="Home Assistant fires {event}",
    )

    kind: Literal["event"]
    event: Annotated[EventType, shown("Event", example="tag_scanned")]
    """The event's type, such as `tag_scanned`."""
    data: Annotated[
        Annotated[dict[str, JsonValue], SMALL, AfterValidator(_literal)] | None,
        shown("Data", key="Key", literal=True),
    ] = Field(None, description="What the event's data must hold, among anything else.")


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
