"""What a routine can do."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StrictBool, ValidationInfo, field_validator, model_validator

from hearthbeat_model.document import Document, Id, Name, Text
from hearthbeat_model.routine.conditions import WEEK, SomeConditions
from hearthbeat_model.routine.form import shown, titled
from hearthbeat_model.routine.outward import OutwardStep
from hearthbeat_model.routine.triggers import (
    MAX_TRIGGERS,
    PhraseTrigger,
    StartTrigger,
    Trigger,
    needs_one_of,
)
from hearthbeat_model.routine.words import MusicAction, OnTimeout, Priority, SecurityMode
from hearthbeat_model.spelling import ANY_CASE_KIND, NOT_A_BOOLEAN
from hearthbeat_model.templates import SMALL, Computable, Data, Identifier
from hearthbeat_model.wanted import StepSet, StepTransition

MAX_STEPS = 255
LONGEST_WAIT = 3600
MAX_PASSES = 100
MAX_BRANCHES = 10
MAX_VALUES = 20
_BREW = "coffee_machine.power"


def starts_coffee(wanted: Mapping[str, object]) -> bool:
    return wanted.get(_BREW) is True


class ThingStep(Document):
    """Set a thing or a variable."""

    model_config = titled(
        "Set a thing",
        icon="light",
        group="Things",
        reads="Set {thingId}: {set}[, over {transitionSeconds}][, until confirmed{waitForResult}]"
        "[, until ready{waitForReady}]",
    )

    kind: Literal["thing"]
    thing_id: Annotated[Id, shown("Thing", control="thing", having="fields")]
    set: Annotated[StepSet, shown("Set", control="set")]
    transition_seconds: Annotated[
        StepTransition | None, shown("Fade (seconds)", control="fade", none="The lamp's own")
    ] = None
    wait_for_result: Annotated[
        StrictBool, shown("Go on only once it is confirmed", advanced=True)
    ] = False
    wait_for_ready: Annotated[
        StrictBool, shown("Wait until it is ready and announced", applies={"set": {_BREW: True}})
    ] = False
    ready_room_ids: Annotated[
        Annotated[tuple[Id, ...], Field(max_length=MAX_STEPS)] | None,
        shown(
            "Announce in",
            control="room",
            hint="With none ticked, the machine's own room.",
            applies={"set": {_BREW: True}},
        ),
    ] = None

    @field_validator("wait_for_ready", "ready_room_ids")
    @classmethod
    def _only_for_coffee(cls, given: object, info: ValidationInfo) -> object:
        if given and "set" in info.data and not starts_coffee(info.data["set"]):
            raise ValueError("is only for a step that sets coffee_machine.power to true")
        return given


class RoomStep(Document):
    """Set everything in a room, or in the whole home."""

    model_config = titled(
        "Set a room",
        icon="home",
        group="Things",
        reads="Set {roomId}: {set}[, over {transitionSeconds}][, except {excludeThingIds}]",
    )

    kind: Literal["room"]
    room_id: Annotated[Id | None, shown("Room", control="room", none="The whole home")] = None
    set: Annotated[StepSet, shown("Set", control="set")]
    transition_seconds: Annotated[
        StepTransition | None, shown("Fade (seconds)", control="fade", none="The lamp's own")
    ] = None
    exclude_thing_ids: Annotated[
        Annotated[tuple[Id, ...], Field(max_length=2000)] | None,
        shown(
            "Leave unchanged", control="exclusions", hint="The step skips the things that you tick."
        ),
    ] = None


class WaitStep(Document):
    """Wait for a time."""

    model_config = titled(
        "Wait",
        icon="clock",
        group="Flow",
        reads="Wait {seconds}",
        starts={"seconds": 30},
        waits=True,
    )

    kind: Literal["wait"]
    seconds: Annotated[
        Computable[Annotated[int, Field(ge=1, le=LONGEST_WAIT), NOT_A_BOOLEAN]],
        shown("How long", control="duration"),
    ]


class NotifyStep(Document):
    """Notify the household."""

    model_config = titled(
        "Notify the household",
        icon="bell",
        group="Tell",
        reads="[Clear the notification {tag}{clear}][Notify: “{text}”][, to {recipients}]",
    )

    kind: Literal["notify"]
    text: Annotated[
        Computable[Text] | None,
        shown("Message", control="lines", required=True, applies={"clear": False}),
    ] = None
    title: Annotated[
        Computable[Name] | None, shown("Title", advanced=True, applies={"clear": False})
    ] = None
    recipients: Annotated[
        Annotated[tuple[Id, ...], Field(min_length=1, max_length=50)] | None,
        shown("Only tell", control="member", hint="With none ticked, everyone.", advanced=True),
    ] = Field(None, description="The ids of the members to tell. Everyone, if left out.")
    priority: Annotated[Priority, shown("Priority", advanced=True)] = Priority.NORMAL
    tag: Annotated[Computable[Name] | None, shown("Tag", advanced=True)] = Field(
        None, description="It replaces the home's earlier notification with the same tag."
    )
    clear: Annotated[StrictBool, shown("Clear instead", advanced=True)] = Field(
        False, description="Only take away the notification with the tag."
    )

    @model_validator(mode="after")
    def _says_or_clears(self) -> Self:
        if self.clear and (self.tag is None or self.text or self.title):
            raise ValueError("needs a tag, and no text or title, to clear a notification")
        if not self.clear and self.text is None:
            raise ValueError("needs text, or else a tag and clear")
        return self


class SayStep(Document):
    """Speak through a speaker in each of these rooms."""

    model_config = titled(
        "Say something", icon="speech", group="Tell", reads="Say “{text}” in {roomIds}"
    )

    kind: Literal["say"]
    text: Annotated[Computable[Text], shown("Words", control="lines")]
    room_ids: Annotated[tuple[Id, ...], shown("In", control="room")] = Field(
        min_length=1, max_length=MAX_STEPS
    )


class MusicStep(Document):
    """Play or pause music."""

    model_config = titled(
        "Music",
        icon="speaker",
        group="Things",
        reads="{action} music[ on {thingId}][ in {roomId}][: {media}][, at volume {volume}]",
        starts={"action": "play"},
        either=["roomId", "thingId"],
    )

    kind: Literal["music"]
    thing_id: Annotated[Id | None, shown("Speaker", control="thing", having="speaker")] = None
    room_id: Annotated[Id | None, shown("Room", control="room")] = None
    action: MusicAction
    media: Annotated[
        Computable[Text] | None,
        shown("What to play", none="Whatever was playing", applies={"action": "play"}),
    ] = None
    volume: Annotated[
        Computable[Annotated[int, Field(ge=0, le=100), NOT_A_BOOLEAN]] | None,
        shown("Volume (%)", none="Leave unchanged"),
    ] = None

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        needs_one_of(thingId=self.thing_id, roomId=self.room_id)
        return self


class SecurityStep(Document):
    """Arm or disarm an alarm."""

    model_config = titled(
        "Set the alarm",
        icon="security",
        group="Things",
        reads="Set {thingId} to {mode}",
        starts={"mode": "away"},
        needs="consent",
    )

    kind: Literal["security"]
    thing_id: Annotated[Id, shown("Alarm", control="thing", having="security")]
    mode: SecurityMode


class RoutineStep(Document):
    """Run another routine."""

    model_config = titled(
        "Run another routine", icon="routine", group="Flow", reads="Run {routineId}"
    )

    kind: Literal["routine"]
    routine_id: Annotated[Id, shown("Routine", control="routine")]


class IfStep(Document):
    """Do one thing or another."""

    model_config = titled("If", icon="branch", group="Flow", reads="If {only}")

    kind: Literal["if"]
    only: Annotated[SomeConditions, shown("All of these hold")]
    then: Annotated["tuple[Step, ...]", shown("Then")] = Field(min_length=1, max_length=MAX_STEPS)
    else_: Annotated["tuple[Step, ...]", shown("Otherwise")] = Field(
        (), alias="else", max_length=MAX_STEPS
    )


class WaitForStep(Document):
    """Wait until conditions hold, or until any of some triggers fires."""

    model_config = titled(
        "Wait for something",
        icon="hourglass",
        group="Flow",
        reads="Wait[ until {until}][ for this: {any}][, at most {seconds}][, or else {onTimeout}]",
        either=["until", "any"],
        waits=True,
    )

    kind: Literal["wait_for"]
    until: Annotated[SomeConditions | None, shown("Until conditions hold")] = None
    any: Annotated[
        Annotated[tuple[Trigger, ...], Field(min_length=1, max_length=MAX_TRIGGERS)] | None,
        shown("Until a trigger fires", without=["phrase", "start"]),
    ] = None
    seconds: Annotated[
        Computable[Annotated[int, Field(ge=1, le=WEEK), NOT_A_BOOLEAN]],
        shown("At most", control="duration"),
    ] = Field(WEEK, description="How long to wait at most.")
    on_timeout: Annotated[
        OnTimeout, shown("If time runs out", labels={"continue": "Go on", "stop": "Stop"})
    ] = OnTimeout.CONTINUE

    @field_validator("any")
    @classmethod
    def _can_end_a_wait(cls, triggers: tuple[Trigger, ...] | None) -> tuple[Trigger, ...] | None:
        for trigger in triggers or ():
            if isinstance(trigger, PhraseTrigger | StartTrigger):
                raise ValueError(f"cannot hold a {trigger.kind} trigger, which only starts a run")
        return triggers

    @model_validator(mode="after")
    def _one_end(self) -> Self:
        needs_one_of(until=self.until, any=self.any)
        return self


class RepeatStep(Document):
    """Do steps a number of times, while conditions hold, or for each item of a list."""

    model_config = titled(
        "Repeat",
        icon="refresh",
        group="Flow",
        reads="Repeat[ {times} times][ while {while}][ for each of {each}]",
        starts={"times": 3},
        either=["times", "while", "each"],
    )

    kind: Literal["repeat"]
    times: Annotated[
        Computable[Annotated[int, Field(ge=1, le=MAX_PASSES), NOT_A_BOOLEAN]] | None, shown("Times")
    ] = None
    while_: Annotated[SomeConditions | None, shown("While")] = Field(None, alias="while")
    each: Annotated[
        Computable[Annotated[list[JsonValue], Field(min_length=1, max_length=MAX_PASSES), SMALL]]
        | None,
        shown("For each", hint="A template reads the item as repeat.item."),
    ] = None
    do: Annotated["tuple[Step, ...]", shown("Each time")] = Field(
        min_length=1, max_length=MAX_STEPS
    )

    @model_validator(mode="after")
    def _one_bound(self) -> Self:
        needs_one_of(**{"times": self.times, "while": self.while_, "each": self.each})
        return self


class LetStep(Document):
    """Name values for the templates of later steps."""

    model_config = titled("Name values", icon="braces", group="Flow", reads="Work out {values}")

    kind: Literal["let"]
    values: Annotated[dict[Identifier, Data], shown("Values", key="Name")] = Field(
        min_length=1, max_length=MAX_VALUES
    )


class StopStep(Document):
    """End the routine here."""

    model_config = titled(
        "Stop", icon="stop", group="Flow", reads="Stop[ as failed{fail}][: {text}]"
    )

    kind: Literal["stop"]
    text: Annotated[Computable[Text] | None, shown("Reason")] = Field(
        None, description="Why, for the run's history."
    )
    fail: Annotated[StrictBool, shown("Count it as a failure")] = Field(
        False, description="The whole run ends, as failed."
    )


class Branch(Document):
    model_config = titled("Branch", icon="list")

    do: "tuple[Step, ...]" = Field(min_length=1, max_length=MAX_STEPS)


class ParallelStep(Document):
    """Run branches side by side, and go on when all have ended."""

    model_config = titled("Side by side", icon="columns", group="Flow")

    kind: Literal["parallel"]
    branches: tuple[Branch, ...] = Field(min_length=2, max_length=MAX_BRANCHES)


class RememberStep(Document):
    """Remember how things are set, for a later restore step."""

    model_config = titled(
        "Remember things",
        icon="bookmark",
        group="Things",
        reads="Remember[ {thingIds}][ everything in {roomId}][ as {name}]",
        either=["thingIds", "roomId"],
    )

    kind: Literal["remember"]
    thing_ids: Annotated[
        Annotated[tuple[Id, ...], Field(min_length=1, max_length=MAX_STEPS)] | None,
        shown("Things", control="thing", having="fields"),
    ] = None
    room_id: Annotated[Id | None, shown("Room", control="room")] = None
    name: Annotated[Identifier, shown("Remember as", advanced=True)] = Field(
        "before", description="Tells it from others in the same routine."
    )

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        needs_one_of(thingIds=self.thing_ids, roomId=self.room_id)
        return self


class RestoreStep(Document):
    """Set things back to how an earlier remember step found them."""

    model_config = titled(
        "Restore things",
        icon="undo",
        group="Things",
        reads="Restore what was remembered[ as {name}][, over {transitionSeconds}]",
    )

    kind: Literal["restore"]
    name: Annotated[Identifier, shown("Remembered as", advanced=True)] = "before"
    transition_seconds: Annotated[
        Annotated[float, Field(ge=0, le=LONGEST_WAIT), NOT_A_BOOLEAN] | None,
        shown("Fade (seconds)", control="fade", none="The lamp's own"),
    ] = None


Step = Annotated[
    ThingStep
    | RoomStep
    | WaitStep
    | NotifyStep
    | SayStep
    | MusicStep
    | SecurityStep
    | RoutineStep
    | IfStep
    | WaitForStep
    | RepeatStep
    | LetStep
    | StopStep
    | ParallelStep
    | RememberStep
    | RestoreStep
    | OutwardStep,
    Field(discriminator="kind"),
    ANY_CASE_KIND,
]
Steps = Annotated[tuple[Step, ...], Field(min_length=1, max_length=MAX_STEPS)]


def is_wait(step: object) -> bool:
    """Of the step itself, and not of those inside it. A loop pauses between its passes."""
    if isinstance(step, ThingStep):
        return step.wait_for_ready or (step.wait_for_result and bool(step.transition_seconds))
    return isinstance(step, WaitStep | WaitForStep | RepeatStep)
