"""A rehearsal as a caller asks for it and reads it: what a routine would have done, or would do."""

from datetime import timedelta

from pydantic import AwareDatetime, Field

from hearthbeat_model.document import Document, Id, Message
from hearthbeat_model.rehearsal_messages import HoleReason
from hearthbeat_model.routine import Routine
from hearthbeat_model.run import Cause, RunStatus, RunStep, Tested, TraceEntry

USUAL_WINDOW = timedelta(days=7)
LONGEST_WINDOW = timedelta(days=31)
# How far from now a window may lie, either way.
FURTHEST = timedelta(days=366)


class RehearsalRequest(Document):
    routine: Routine | None = Field(None, description="It need not be saved.")
    routine_id: Id | None = Field(
        None, description="A saved routine. With `routine`, the one that it is an edit of."
    )
    from_: AwareDatetime | None = Field(
        None, alias="from", description="A week before `to`, if left out."
    )
    to: AwareDatetime | None = Field(
        None, description="If left out, now, or a week after a `from` that is not past."
    )


class RehearsedRun(Message):
    """A run that never took place. Its parts are those of a real one."""

    at: AwareDatetime
    trigger: Cause
    trigger_id: str | None = None
    status: RunStatus
    reason: str | None = None
    explanation: str | None = None
    in_hole: bool = False
    """It rests on a time that the journal lacks."""
    started_at: AwareDatetime | None = None
    finished_at: AwareDatetime | None = None
    steps: tuple[RunStep, ...] = ()
    tests: tuple[Tested, ...] = ()
    trace: tuple[TraceEntry, ...] = ()
    trace_cut: int | None = None


class Hole(Message):
    from_: AwareDatetime = Field(alias="from")
    to: AwareDatetime
    reason: HoleReason
    explanation: str


class Assumption(Message):
    reason: str
    text: str


class Rehearsal(Message):
    from_: AwareDatetime = Field(alias="from")
    to: AwareDatetime
    """Earlier than was asked, if the hub's time for it ran out."""
    complete: bool
    """It reached the end that was asked for."""
    now: AwareDatetime
    """Before this the journal was replayed. After it, only the calendar moved."""
    counts: dict[RunStatus, int]
    """Of all runs, listed or not."""
    unlisted: int
    """How many runs came after the last that there was room to list."""
    assumptions: tuple[Assumption, ...]
    holes: tuple[Hole, ...]
    runs: tuple[RehearsedRun, ...]
    """Oldest first."""
