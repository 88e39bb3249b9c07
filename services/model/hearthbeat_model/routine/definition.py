"""A whole routine: as it is written, as it is edited, and as it reads once saved."""

from collections.abc import Iterator
from typing import Annotated, cast

from pydantic import AfterValidator, Field, StrictBool, ValidationInfo, field_validator

from hearthbeat_model.document import Document, Id, Name
from hearthbeat_model.routine.conditions import Condition, Conditions
from hearthbeat_model.routine.form import shown
from hearthbeat_model.routine.steps import Step, Steps, is_wait
from hearthbeat_model.routine.triggers import Trigger, Triggers
from hearthbeat_model.routine.words import NotExecutable, Origin, RunsIn, WhenRunning
from hearthbeat_model.routine_tree import EntryRole, walk
from hearthbeat_model.templates import Identifier
from hearthbeat_model.typed_input import NOT_A_BOOLEAN

MAX_ROUTINES = 500
MAX_NESTING = 3
"""How deep routines may run other routines."""
MAX_DEPTH = 12
"""How deep steps and conditions may stand inside one another, in one routine."""
MAX_NAMES = 50


def _not_too_deep(entries: tuple[Document, ...]) -> tuple[Document, ...]:
    for found in (found for entry in entries for found in walk(entry)):
        if len(found.parents) >= MAX_DEPTH:
            raise ValueError(f"must be nested at most {MAX_DEPTH} deep")
    return entries


_SHALLOW = AfterValidator(_not_too_deep)
Names = Annotated[
    dict[Identifier, Id],
    Field(
        max_length=MAX_NAMES, description="The things that templates read, by what they call them."
    ),
]


Original = Annotated[
    str,
    Field(
        max_length=600,
        pattern=r"^([a-z_]+\.\w+(#[^\x00-\x1f]+)?)?$",
        description="The entity id of the Home Assistant automation or script that it was "
        "imported from, then # and the automation's id if it has one. Empty for none.",
    ),
]


class Routine(Document):
    name: Name
    enabled: StrictBool = True
    """Whether the routine runs without `force`."""
    names: Annotated[
        Names,
        shown(
            "Names",
            key="Template name",
            control="thing",
            hint="A template reads a thing by its name here, as in hall.temperature.",
        ),
    ] = Field(default_factory=dict)
    when: Annotated[
        Triggers,
        shown("When", hint="Any one of these starts it. With none, it starts only by hand."),
    ] = ()
    """The triggers, of which any one starts it. With none, it starts only by hand."""
    only: Annotated[
        Conditions, _SHALLOW, shown("Only if", hint="All of these must hold when it starts.")
    ] = ()
    """The conditions, which must all hold when it starts."""
    do: Annotated[Steps, _SHALLOW, shown("Do", hint="The steps start in this order.")]
    """The steps, which start in this order."""
    when_running: Annotated[
        WhenRunning,
        shown(
            "If it is started while it runs",
            hint="",
            labels={
                "queue": "Run again afterwards",
                "restart": "Start over",
                "ignore": "Ignore the new start",
                "parallel": "Run both at once",
            },
        ),
    ] = WhenRunning.QUEUE
    """What a start does while an earlier run is going: wait its turn, take that run's place, be
    skipped, or run beside it (10 at most)."""
    shadow: Annotated[
        StrictBool,
        shown(
            "Shadow",
            hint="It only records what it would do, and whether that happened anyway.",
        ),
    ] = False
    """The routine sends nothing, and records what it would do and whether that happened anyway."""
    origin: Origin = Origin.APP
    """What made it. `app` may have 255 steps, and the others 30. `model` may have 64 actions, and
    the others 255."""
    original: Original = Field("", exclude_if=lambda it: not it)
    urgent: Annotated[
        StrictBool,
        shown(
            "Urgent",
            hint="It goes ahead of other routines, as a leak alarm should. It cannot hold waits.",
        ),
    ] = False
    """The routine need not wait for another run.

    Neither it nor what it nests may wait or repeat.
    """
    notify_if_unconfirmed: Annotated[
        StrictBool,
        shown(
            "Notify if unconfirmed",
            hint="A failed run always notifies. This adds unconfirmed and missed ones.",
        ),
    ] = False
    """Tell the household of unconfirmed and missed runs, as well as failed ones."""
    security_consent: Annotated[
        StrictBool,
        shown("Allow this version to change the alarm", hint="It cannot run without this."),
    ] = False
    """An owner lets this version arm or disarm an alarm. An edit that omits it withdraws it."""

    @field_validator("urgent")
    @classmethod
    def _holds_no_waits(cls, urgent: bool, info: ValidationInfo) -> bool:
        for index, step in enumerate(info.data.get("do", ()) if urgent else ()):
            if is_wait(step) or any(is_wait(found.entry) for found in walk(step)):
                raise ValueError(
                    f"cannot be on while step {index + 1} waits: an urgent routine may hold no "
                    "waits. Remove the wait, or switch urgent off"
                )
        return urgent


def entries_of(routine: Routine) -> Iterator[tuple[str, Trigger | Condition | Step]]:
    """Every trigger, condition and step, however deep, each with its path."""
    found = (it for it in walk(routine) if it.role is not EntryRole.BRANCH)
    return ((it.path, cast("Trigger | Condition | Step", it.entry)) for it in found)


def steps_of(routine: Routine) -> Iterator[tuple[str, Step]]:
    return ((it.path, cast("Step", it.entry)) for it in walk(routine) if it.role is EntryRole.STEP)


class RoutinePatch(Document):
    """The fields to replace. With `version`, the edit is refused if another came first."""

    version: Annotated[int, NOT_A_BOOLEAN] | None = None
    """The version that was read. The edit is refused if the routine has another by now."""
    name: Name | None = None
    enabled: StrictBool | None = None
    names: Names | None = None
    when: Triggers | None = None
    only: Annotated[Conditions, _SHALLOW] | None = None
    do: Annotated[Steps, _SHALLOW] | None = None
    when_running: WhenRunning | None = None
    shadow: StrictBool | None = None
    with_relatives: StrictBool | None = Field(
        None,
        description="With `shadow`: also switch every routine that is joined to it by nesting.",
    )
    origin: Origin | None = None
    original: Original | None = None
    urgent: StrictBool | None = None
    notify_if_unconfirmed: StrictBool | None = None
    security_consent: StrictBool | None = None


class Description(Document):
    """A sentence for each trigger, condition and step."""

    when: tuple[str, ...]
    """A sentence for each trigger."""
    only: tuple[str, ...]
    """A sentence for each condition."""
    do: tuple[str, ...]
    """A sentence for each step."""
    inside: dict[str, str] = Field(
        default_factory=dict,
        description="A sentence for each entry inside another, by path, such as do[1].then[0].",
        exclude_if=lambda inside: not inside,
    )


class RoutineWarning(Document):
    reason: str
    """A word for programs, such as `long_wait`."""
    text: str
    """The warning, for people."""


class Tally(Document):
    """How the actions of a shadow routine's present version compare with what happened."""

    agreed: int = 0
    """Actions whose thing got to that state anyway."""
    differed: int = 0
    """Actions whose thing did not."""
    unknown: int = 0
    """Actions of which the hub could not tell."""


class SavedRoutine(Routine):
    id: str
    property_id: str
    version: int
    """A number that grows with each edit that changes something."""
    runs_in: RunsIn
    """`cloud` if any step notifies or uses a node or a connector. The hub runs both kinds."""
    executable: bool
    """The hub holds this version and can run it."""
    not_executable_reason: NotExecutable | None
    """Why it cannot run, for programs."""
    not_executable_explanation: str | None = None
    """Why it cannot run and what to do, for people."""
    description: Description
    """The routine in sentences."""
    warnings: tuple[RoutineWarning, ...]
    """What is allowed, but is probably not what its author meant."""
    tally: Tally | None = Field(None, exclude_if=lambda it: it is None)
    """For a routine in shadow, how its actions compare with what happened."""
