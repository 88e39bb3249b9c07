"""A run's record on disk: its position, its values and its trace."""

from collections.abc import Iterator
from enum import StrEnum, auto

from pydantic import JsonValue

from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.turn import Record
from hearthbeat_model.run import (
    ActionResult,
    Agreement,
    MemberResult,
    RunStatus,
    Seen,
    StepOutcome,
    Tested,
)
from hearthbeat_model.state import Value
from hearthbeat_model.wanted_state import WantedState

# A shadow run goes on as if each thing had obeyed.
CONFIRMATIONS = (ActionResult.CONFIRMED, ActionResult.ALREADY_SATISFIED, ActionResult.WITHHELD)
SUCCESSES = (*CONFIRMATIONS, ActionResult.SUPERSEDED, ActionResult.ACCEPTED)


class ActionRecord(Record):
    """One action of a step, such as a write to one thing. Its result is set only once."""

    thing_id: str | None = None
    target: str | None = None
    set: WantedState | None = None
    """The values that were sent, or else those that were to be sent."""
    sent: bool = False
    result: ActionResult | None = None
    reason: str | None = None
    detail: str | None = None
    members: tuple[MemberResult, ...] = ()
    continues: bool = False
    """This is the wait for the previous action's thing to be ready. The two are reported as one
    action.
    """
    agreement: Agreement | None = None
    found: dict[str, Value] | None = None


class TraceRecord(Record):
    """One entry of a run's trace. Once added, only its actions' results are filled in."""

    path: str
    at: float | None
    """None for a step that the run ended before, whose actions were never started."""
    actions: tuple[ActionRecord, ...] = ()
    outcome: StepOutcome | None = None
    number: int | None = None
    ends_at: float | None = None
    tests: tuple[Tested, ...] = ()
    seen: tuple[Seen, ...] = ()
    values: dict[str, JsonValue] | None = None
    reason: str | None = None
    detail: str | None = None


class Loop(Record):
    items: list[JsonValue] | None = None
    times: int | None = None
    number: int = 0
    """The number of the pass that is under way, from 1."""
    began_at: float = 0


class Frame(Record):
    """A list of steps that the run is in."""

    block: str
    next: int = 0
    loop: Loop | None = None
    """Set while `next` is a `repeat` step that has begun."""


class WaitKind(StrEnum):
    TIME = auto()
    NEXT_PASS = auto()
    WAIT_FOR = "news"
    """A `wait_for` step. "news" is the value that released hubs have stored."""
    READINESS = auto()


class WaitRecord(Record):
    awaited: WaitKind
    until: float


class RunPosition(Record):
    """Where the run is, or one of its branches."""

    frames: list[Frame]
    """Outermost first."""
    wait: WaitRecord | None = None
    branches: tuple["RunPosition", ...] = ()
    """The positions of the branches, while the run is at a `parallel` step."""
    ended: bool = False
    broken: bool = False
    """A step that later ones depend on was not confirmed."""
    late: float = 0
    """Seconds lost to queues, stalls and restarts."""
    woken: dict[str, JsonValue] | None = None
    """What templates read as `wait`, by the path at which their routine runs."""

    def all(self) -> Iterator["RunPosition"]:
        yield self
        for branch in self.branches:
            yield from branch.all()

    @property
    def wait_has_own_end(self) -> bool:
        """Whether the wait has a due time to measure lateness from.

        A wait for readiness has none.
        """
        return self.wait is not None and self.wait.awaited is not WaitKind.READINESS

    @property
    def only_waits(self) -> bool:
        """Whether every branch is in a wait.

        Nothing is then being sent, so a restart can resume.
        """
        if self.branches:
            going = [branch for branch in self.branches if not branch.ended]
            return bool(going) and all(branch.only_waits for branch in going)
        return self.wait is not None


class RunRecord(Record):
    id: str
    occasion: Occasion
    position: RunPosition
    trace: list[TraceRecord]
    thing_id: str | None = None
    """The thing that triggered the run."""
    status: RunStatus = RunStatus.QUEUED
    reason: str | None = None
    detail: str | None = None
    condition: int | None = None
    tests: tuple[Tested, ...] = ()
    started_at: float | None = None
    finished_at: float | None = None
    values: dict[str, dict[str, JsonValue]] | None = None
    """What `let` steps have named, by the path at which their routine runs."""
    remembered: dict[str, dict[int, dict[str, Value] | None]] | None = None
    """The settings of things by their numbers, or None where they were not known."""
    failure: str | None = None
    """Why a step has ended the run as failed."""
    aside_of: str | None = None
    """Set in an *aside run*, which finishes a step that the run with this id did not wait for. An
    aside run has no history of its own.
    """

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_defaults=True)

    def outcomes(self) -> Iterator[ActionRecord]:
        return (outcome for entry in self.trace for outcome in entry.actions)

    def watched(self) -> list[ActionRecord]:
        return [it for it in self.outcomes() if it.agreement is Agreement.WATCHING]

    def move_earlier(self, seconds: float) -> None:
        self.occasion = self.occasion.earlier_by(seconds)
        if self.started_at is not None:
            self.started_at -= seconds
        for entry in self.trace:
            entry.at = None if entry.at is None else entry.at - seconds
            entry.ends_at = None if entry.ends_at is None else entry.ends_at - seconds
        for position in self.position.all():
            if position.wait:
                position.wait.until -= seconds
            for loop in (frame.loop for frame in position.frames if frame.loop):
                loop.began_at -= seconds
