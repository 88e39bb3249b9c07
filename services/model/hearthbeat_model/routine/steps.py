"""The steps that decide what happens next, and the union of all steps."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StrictBool, field_validator, model_validator

from hearthbeat_model.document import Document, Id, Text
from hearthbeat_model.routine.conditions import WEEK, SomeConditions
from hearthbeat_model.routine.form import shown, titled
from hearthbeat_model.routine.home_steps import (
    LONGEST_WAIT,
    MAX_STEPS,
    MusicStep,
    NotifyStep,
    RememberStep,
    RestoreStep,
    RoomStep,
    SayStep,
    SecurityStep,
    ThingStep,
)
from hearthbeat_model.routine.outward_steps import OutwardStep
from hearthbeat_model.routine.triggers import (
    MAX_TRIGGERS,
    PhraseTrigger,
    StartTrigger,
    Trigger,
    needs_one_of,
)
from hearthbeat_model.routine.words import IfRunning, OnTimeout
from hearthbeat_model.templates import SMALL, Computable, Data, Identifier
from hearthbeat_model.typed_input import ANY_CASE_KIND, NOT_A_BOOLEAN

MAX_PASSES = 100
MAX_RUN_LENGTH = 1000
"""The steps plus actions after which a hub ends a run. Each pass of a loop is a step too."""
MAX_BRANCHES = 10
MAX_VALUES = 20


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
    """How long to wait."""


class RoutineStep(Document):
    """Run another routine."""

    model_config = titled(
        "Run another routine", icon="routine", group="Flow", reads="Run {routineId}"
    )

    kind: Literal["routine"]
    routine_id: Annotated[Id, shown("Routine", control="routine")]
    """The routine, which runs even if disabled. If its conditions fail, only its own steps are
    skipped."""
    if_running: Annotated[
        IfRunning | None,
        shown(
            "If it is already running",
            hint="",
            labels={"ignore": "Skip it", "restart": "End that, and start over"},
            none="Run beside it",
            advanced=True,
        ),
    ] = Field(
        None,
        description="What happens if a run is in that routine already. Unless given, both go on.",
        exclude_if=lambda it: it is None,
    )


class IfStep(Document):
    """Do one thing or another."""

    model_config = titled("If", icon="branch", group="Flow", reads="If {only}")

    kind: Literal["if"]
    only: Annotated[SomeConditions, shown("All of these hold")]
    """The conditions, which must all hold."""
    then: Annotated["tuple[Step, ...]", shown("Then")] = Field(min_length=1, max_length=MAX_STEPS)
    """The steps to do if they hold."""
    else_: Annotated["tuple[Step, ...]", shown("Otherwise")] = Field(
        (), alias="else", max_length=MAX_STEPS
    )
    """The steps to do otherwise."""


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
    """Wait until all these conditions hold."""
    any: Annotated[
        Annotated[tuple[Trigger, ...], Field(min_length=1, max_length=MAX_TRIGGERS)] | None,
        shown("Until a trigger fires", without=["phrase", "start"]),
    ] = None
    """Wait until one of these triggers fires. `phrase` and `start` are not allowed."""
    seconds: Annotated[
        Computable[Annotated[int, Field(ge=1, le=WEEK), NOT_A_BOOLEAN]],
        shown("At most", control="duration"),
    ] = Field(WEEK, description="How long to wait at most.")
    on_timeout: Annotated[
        OnTimeout, shown("If time runs out", labels={"continue": "Go on", "stop": "Stop"})
    ] = OnTimeout.CONTINUE
    """What the routine does if the time runs out."""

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
    """The number of passes."""
    while_: Annotated[SomeConditions | None, shown("While")] = Field(None, alias="while")
    """Go on while all these conditions hold."""
    each: Annotated[
        Computable[Annotated[list[JsonValue], Field(min_length=1, max_length=MAX_PASSES), SMALL]]
        | None,
        shown("For each", hint="A template reads the item as repeat.item."),
    ] = None
    """One pass for each item, which a template reads as `repeat.item`."""
    do: Annotated["tuple[Step, ...]", shown("Each time")] = Field(
        min_length=1, max_length=MAX_STEPS
    )
    """The steps of one pass. There are 100 passes at most, which begin at least 0.25 s apart."""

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
    """The values, by the names that later templates of this routine use."""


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
    """The steps of this branch."""


class ParallelStep(Document):
    """Run branches side by side, and go on when all have ended."""

    model_config = titled("Side by side", icon="columns", group="Flow")

    kind: Literal["parallel"]
    branches: tuple[Branch, ...] = Field(min_length=2, max_length=MAX_BRANCHES)
    """The branches, which all start at once."""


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
    """Whether the step itself waits, whatever is inside it. A loop does, between its passes."""
    if isinstance(step, ThingStep):
        return step.wait_for_ready or (step.wait_for_result and bool(step.transition_seconds))
    return isinstance(step, WaitStep | WaitForStep | RepeatStep)
