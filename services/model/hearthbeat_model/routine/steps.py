"""What a routine can do."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StrictBool, ValidationInfo, field_validator, model_validator

from hearthbeat_model.document import Document, Id, Name, Text
from hearthbeat_model.routine.conditions import WEEK, SomeConditions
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


def starts_coffee(wanted: Mapping[str, object]) -> bool:
    return wanted.get("coffee_machine.power") is True


class ThingStep(Document):
    """Set a thing or a variable."""

    kind: Literal["thing"]
    thing_id: Id
    set: StepSet
    transition_seconds: StepTransition | None = None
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
    """Set everything in a room, or in the whole home."""

    kind: Literal["room"]
    room_id: Id | None = None
    set: StepSet
    transition_seconds: StepTransition | None = None
    exclude_thing_ids: Annotated[tuple[Id, ...], Field(max_length=2000)] | None = None


class WaitStep(Document):
    """Wait for a time."""

    kind: Literal["wait"]
    seconds: Computable[Annotated[int, Field(ge=1, le=LONGEST_WAIT), NOT_A_BOOLEAN]]


class NotifyStep(Document):
    """Notify the household."""

    kind: Literal["notify"]
    text: Computable[Text] | None = None
    title: Computable[Name] | None = None
    recipients: Annotated[tuple[Id, ...], Field(min_length=1, max_length=50)] | None = Field(
        None, description="The ids of the members to tell. Everyone, if left out."
    )
    priority: Priority = Priority.NORMAL
    tag: Computable[Name] | None = Field(
        None, description="It replaces the home's earlier notification with the same tag."
    )
    clear: StrictBool = Field(False, description="Only take away the notification with the tag.")

    @model_validator(mode="after")
    def _says_or_clears(self) -> Self:
        if self.clear and (self.tag is None or self.text or self.title):
            raise ValueError("needs a tag, and no text or title, to clear a notification")
        if not self.clear and self.text is None:
            raise ValueError("needs text, or else a tag and clear")
        return self


class SayStep(Document):
    """Speak through a speaker in each of these rooms."""

    kind: Literal["say"]
    text: Computable[Text]
    room_ids: tuple[Id, ...] = Field(min_length=1, max_length=MAX_STEPS)


class MusicStep(Document):
    """Play or pause music."""

    kind: Literal["music"]
    thing_id: Id | None = None
    room_id: Id | None = None
    action: MusicAction
    media: Computable[Text] | None = None
    volume: Computable[Annotated[int, Field(ge=0, le=100), NOT_A_BOOLEAN]] | None = None

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        needs_one_of(thingId=self.thing_id, roomId=self.room_id)
        return self


class SecurityStep(Document):
    """Arm or disarm an alarm."""

    kind: Literal["security"]
    thing_id: Id
    mode: SecurityMode


class RoutineStep(Document):
    """Run another routine."""

    kind: Literal["routine"]
    routine_id: Id


class IfStep(Document):
    """Do one thing or another."""

    kind: Literal["if"]
    only: SomeConditions
    then: "tuple[Step, ...]" = Field(min_length=1, max_length=MAX_STEPS)
    else_: "tuple[Step, ...]" = Field((), alias="else", max_length=MAX_STEPS)


class WaitForStep(Document):
    """Wait until conditions hold, or until any of some triggers fires."""

    kind: Literal["wait_for"]
    until: SomeConditions | None = None
    any: Annotated[tuple[Trigger, ...], Field(min_length=1, max_length=MAX_TRIGGERS)] | None = None
    seconds: Computable[Annotated[int, Field(ge=1, le=WEEK), NOT_A_BOOLEAN]] = Field(
        WEEK, description="How long to wait at most."
    )
    on_timeout: OnTimeout = OnTimeout.CONTINUE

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

    kind: Literal["repeat"]
    times: Computable[Annotated[int, Field(ge=1, le=MAX_PASSES), NOT_A_BOOLEAN]] | None = None
    while_: SomeConditions | None = Field(None, alias="while")
    each: (
        Computable[Annotated[list[JsonValue], Field(min_length=1, max_length=MAX_PASSES), SMALL]]
        | None
    ) = None
    do: "tuple[Step, ...]" = Field(min_length=1, max_length=MAX_STEPS)

    @model_validator(mode="after")
    def _one_bound(self) -> Self:
        needs_one_of(**{"times": self.times, "while": self.while_, "each": self.each})
        return self


class LetStep(Document):
    """Name values for the templates of later steps."""

    kind: Literal["let"]
    values: dict[Identifier, Data] = Field(min_length=1, max_length=MAX_VALUES)


class StopStep(Document):
    """End the routine here."""

    kind: Literal["stop"]
    text: Computable[Text] | None = Field(None, description="Why, for the run's history.")
    fail: StrictBool = Field(False, description="The whole run ends, as failed.")


class Branch(Document):
    do: "tuple[Step, ...]" = Field(min_length=1, max_length=MAX_STEPS)


class ParallelStep(Document):
    """Run branches side by side, and go on when all have ended."""

    kind: Literal["parallel"]
    branches: tuple[Branch, ...] = Field(min_length=2, max_length=MAX_BRANCHES)


class RememberStep(Document):
    """Remember how things are set, for a later restore step."""

    kind: Literal["remember"]
    thing_ids: Annotated[tuple[Id, ...], Field(min_length=1, max_length=MAX_STEPS)] | None = None
    room_id: Id | None = None
    name: Identifier = Field("before", description="Tells it from others in the same routine.")

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        needs_one_of(thingIds=self.thing_ids, roomId=self.room_id)
        return self


class RestoreStep(Document):
    """Set things back to how an earlier remember step found them."""

    kind: Literal["restore"]
    name: Identifier = "before"
    transition_seconds: Annotated[float, Field(ge=0, le=LONGEST_WAIT), NOT_A_BOOLEAN] | None = None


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
