"""Asking a hub what a routine would have done, or would do. These go on the `runs` channel."""

from datetime import timedelta
from typing import Literal

from pydantic import AwareDatetime, Field

from hearthbeat_model.document import Id, Message, Word
from hearthbeat_model.run import Run, RunStatus

# The hub answers within this, if need be for only a part of the window.
ANSWER_WITHIN = timedelta(seconds=25)
MOST_RUNS = 1000
MOST_PARTS = 64
MOST_HOLES = 100
MOST_UNREAD = 100


class Rehearse(Message):
    type: Literal["rehearse"] = "rehearse"
    id: Id
    routine_id: str
    set: str
    """An installed set as JSON, with that routine and those that it nests."""
    addresses: tuple[str, ...]
    """The addresses of the set's things, so that only the rehearsing process need parse `set`."""
    start: AwareDatetime
    end: AwareDatetime


class Played(Message):
    """A run's result, as the hub would have reported it."""

    run: Run
    condition: int | None = None


class HoleReason(Word):
    NOT_RECORDED = "not_recorded"
    """Before the journal's first moment, or since the hub could last write it."""
    HUB_OFF = "hub_off"
    """The hub was off, or could not write. The rehearsal stops and starts again, as the hub did."""
    ROUTE_DOWN = "route_down"
    """A route to the routine's things was down for 30 s or more, so nothing is heard from them."""
    CLOCK_WRONG = "clock_wrong"
    """The hub's clock was wrong. The rehearsal goes by that clock."""


class Gap(Message):
    start: AwareDatetime
    end: AwareDatetime
    reason: HoleReason


class Unread(Message):
    """A reading that the routine asks for, which had no value as the window began."""

    address: str
    field: str
    until: AwareDatetime | None = None


class Findings(Message):
    now: AwareDatetime
    """Where the journal ends and the future begins."""
    counts: dict[RunStatus, int]
    """How many runs had each status, including the runs that there was no room to send."""
    gaps: tuple[Gap, ...] = Field((), max_length=MOST_HOLES)
    unread: tuple[Unread, ...] = Field((), max_length=MOST_UNREAD)
    stopped_at: AwareDatetime | None = None
    """How far the rehearsal had come when its time ran out."""


class Refusal(Word):
    BUSY = "busy"
    TOO_MUCH = "too_much"
    """The rehearsal needs too much time or memory."""
    FAILED = "failed"


class Rehearsed(Message):
    """One part of the answer. It is sent once. The last has `findings`, or else a `refusal`."""

    type: Literal["rehearsed"] = "rehearsed"
    id: Id
    part: int = Field(0, ge=0, lt=MOST_PARTS)
    parts: int = Field(1, ge=1, le=MOST_PARTS)
    runs: tuple[Played, ...] = Field((), max_length=MOST_RUNS)
    findings: Findings | None = None
    refusal: Refusal | None = None
