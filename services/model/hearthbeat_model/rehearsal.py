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
    routine: Routine | None = Field(
        None, description="The routine to rehearse. It need not be saved."
    )
    routine_id: Id | None = Field(
        None, description="A saved routine. With `routine`, the one that it is an edit of."
    )
    from_: AwareDatetime | None = Field(
        None, alias="from", description="Where to begin. A week before `to`, if left out."
    )
    to: AwareDatetime | None = Field(
        None,
        description="Where to end. If left out, now, or a week after a `from` that is not past.",
    )


class RehearsedRun(Message):
    """A run that never took place. Its parts are those of a real one."""

    at: AwareDatetime
    """When its trigger would have fired."""
    trigger: Cause
    """What would have started it."""
    trigger_id: str | None = None
    """The `id` of that trigger, if it has one."""
    status: RunStatus
    """How it would have ended."""
    reason: str | None = None
    """Why, for programs."""
    explanation: str | None = None
    """The same, for people."""
    in_hole: bool = False
    """The run depends on a time that the hub's journal lacks."""
    started_at: AwareDatetime | None = None
    """When it would have begun."""
    finished_at: AwareDatetime | None = None
    """When it would have ended."""
    steps: tuple[RunStep, ...] = ()
    """Each step of `do`, with its actions."""
    tests: tuple[Tested, ...] = ()
    """The routine's own conditions, as far as they were judged."""
    trace: tuple[TraceEntry, ...] = ()
    """What happened at each step, in order."""
    trace_cut: int | None = None
    """How many entries are left out of the middle of a long trace."""


class Hole(Message):
    from_: AwareDatetime = Field(alias="from")
    """When the time that the journal lacks begins."""
    to: AwareDatetime
    """When it ends."""
    reason: HoleReason
    """Why the journal lacks it, for programs."""
    explanation: str
    """The same, for people."""


class Assumption(Message):
    reason: str
    """A word for programs."""
    text: str
    """What the rehearsal took for granted, for people."""


class Rehearsal(Message):
    from_: AwareDatetime = Field(alias="from")
    """Where the rehearsal began."""
    to: AwareDatetime
    """Where it ended. That is earlier than was asked if the hub's 20 s for it ran out."""
    complete: bool
    """The rehearsal reached the end that was asked for."""
    now: AwareDatetime
    """Before this the journal was replayed. After it, only the calendar moved."""
    counts: dict[RunStatus, int]
    """How many runs had each status, listed or not."""
    unlisted: int
    """How many runs came after the last that there was room to list."""
    assumptions: tuple[Assumption, ...]
    """What the rehearsal took for granted, and which readings it lacked."""
    holes: tuple[Hole, ...]
    """The times that the journal lacks: the 100 longest at most."""
    runs: tuple[RehearsedRun, ...]
    """The runs, oldest first: 1,000 at most, or fewer long ones."""
