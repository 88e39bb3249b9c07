"""When a delivery is tried again, and how hard a failing receiver is pressed.

A failure puts off its own queue alone. Only a row of failures, with no success among them, slows
the whole webhook, so a dead receiver costs the same whatever its backlog.
"""

from dataclasses import dataclass
from datetime import timedelta

TRIED_FOR = timedelta(days=3)
KEPT_FOR = timedelta(days=7)
"""After it was delivered or given up."""

FIRST_PAUSE = timedelta(seconds=1)
GROWTH = 1.5
LONGEST_PAUSE = timedelta(minutes=5)
JITTER = 0.2

AT_ONCE = 16
"""Requests from one replica to one receiver."""
FAILURES_TO_SLOW = 8
SLOW_PACE = timedelta(seconds=2)


@dataclass(frozen=True)
class AttemptOutcome:
    error: str | None = None
    is_gone: bool = False
    """The receiver wants no more events."""
    asked_pause: timedelta = timedelta()
    """For the whole webhook."""


def pause_after(attempts: int, luck: float) -> timedelta:
    """`luck` is from 0 to 1, and keeps queues that failed together from retrying together."""
    steps = min(GROWTH ** min(attempts - 1, 100), LONGEST_PAUSE / FIRST_PAUSE)
    return FIRST_PAUSE * steps * (1 - JITTER * luck)


def is_slowed(failures_in_a_row: int) -> bool:
    return failures_in_a_row >= FAILURES_TO_SLOW
