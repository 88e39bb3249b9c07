"""What a connector and the platform say to each other."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, Field, StringConstraints

from hearthbeat_model.document import Document, Message, Name, Text
from hearthbeat_model.routine import MusicAction, SecurityMode
from hearthbeat_model.state import Capability, FieldLimits, FieldName, ReadOutcome, State
from hearthbeat_model.typed_input import of_the_right_types
from hearthbeat_model.wanted_state import LONGEST_FADE, By, WantedState

MAX_THINGS = 2000
LONGEST_POLL = timedelta(seconds=25)

Address = Annotated[str, StringConstraints(pattern=r"^[^\x00]+$", max_length=255)]
ReportedState = Annotated[State, AfterValidator(of_the_right_types)]
UnknownFields = Annotated[
    tuple[FieldName, ...],
    Field(max_length=100, description="Fields whose last reported value no longer holds."),
]


class ReadOperation(Message):
    kind: Literal["read"]
    """Ask the thing for its state."""


class SetOperation(Message):
    kind: Literal["set"]
    """Set fields. An answer with those values in `state` confirms it."""
    set: WantedState = Field(description="In a job, every value is definite.")
    transition_seconds: float | None = Field(
        None,
        ge=0,
        le=LONGEST_FADE,
        description="How long a lamp that can fade should take.",
        exclude_if=lambda seconds: seconds is None,
    )

    @property
    def state(self) -> State:
        """What a job asks for, once its relative values have been worked out."""
        return {field: value for field, value in self.set.items() if not isinstance(value, By)}


class SayOperation(Message):
    kind: Literal["say"]
    """Speak. An answer with `played` confirms it."""
    text: str
    """The words to speak."""


class MusicOperation(Message):
    kind: Literal["music"]
    """Play or pause. An answer with `speaker.playing` confirms it."""
    action: MusicAction
    """What the speaker should do."""
    media: str | None = None
    """What to play. Whatever was playing, if absent."""
    volume: int | None = None
    """The volume in percent. If it is given, the answer needs `speaker.volume` too."""


class SecurityOperation(Message):
    kind: Literal["security"]
    """Arm or disarm. An answer with `security.mode` confirms it."""
    mode: SecurityMode
    """The mode to put the alarm in."""


class ReadyOperation(Message):
    """Wait for a coffee machine to report `ready`. The platform watches; it is never a job."""

    kind: Literal["ready"]


_Write = SetOperation | SayOperation | MusicOperation | SecurityOperation
Operation = Annotated[_Write | ReadyOperation, Field(discriminator="kind")]
JobOperation = Annotated[_Write | ReadOperation, Field(discriminator="kind")]


class DeclaredEndpoint(Document):
    address: Address = Field(description="The connector's own lasting id for the thing.")
    name: Name
    capabilities: tuple[Capability, ...] = Field(min_length=1)
    """What kinds of thing it is."""
    fields: tuple[FieldName, ...] | None = Field(
        None, description="What can be set; by default the usual fields of its capabilities."
    )
    limits: FieldLimits = Field(
        default_factory=dict, description="The range or the choices that a field accepts."
    )
    room: Name | None = Field(None, description="Where to put it when it is first seen.")
    assumed_state: bool = Field(False, description="Its state is a guess and confirms nothing.")


class Declaration(Document):
    """All of a connector's things in one home."""

    endpoints: tuple[DeclaredEndpoint, ...] = Field(max_length=MAX_THINGS)
    """The whole list. A thing that is left out leaves the home, and keeps its id if it returns."""


class PushedState(Document):
    address: Address
    """The connector's own id for the thing."""
    state: ReportedState
    """The fields that the thing reported. They merge into the stored state."""
    unknown: UnknownFields = ()


class Push(Document):
    states: tuple[PushedState, ...] = Field((), max_length=MAX_THINGS)
    """The things' reports."""
    suspects: tuple[Address, ...] = Field(
        (), max_length=MAX_THINGS, description="Things that seem gone, to be refreshed."
    )


class Job(Message):
    id: str
    address: str
    """The connector's own id for the thing."""
    operation: JobOperation
    """What to do."""
    deadline: AwareDatetime
    """When an answer stops counting."""
    seconds_left: float = Field(description="Until the deadline, for a clock that may be wrong.")


class Answer(Document):
    """`state` is what the thing reported, never what it was asked for.

    The platform compares it with the request: `speaker.playing` and `speaker.volume` for music,
    `security.mode` for security.
    """

    outcome: ReadOutcome
    """How the attempt ended."""
    state: ReportedState = Field(default_factory=dict)
    """The fields that the thing reported."""
    unknown: UnknownFields = ()
    reason: Text | None = None
    """The connector's own words for what went wrong."""
    played: bool = Field(False, description="Speech was seen to play to its end.")
