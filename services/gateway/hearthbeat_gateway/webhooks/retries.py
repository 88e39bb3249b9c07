"""When a delivery is tried again, and how often a failing receiver is called.

A failure delays only its own queue. Only several failures with no success between them slow the
whole webhook, so a dead receiver costs the same whatever its backlog.
"""

from dataclasses import dataclass
from datetime import timedelta

TRIED_FOR = timedelta(days=3)
"""How long after it was queued or replayed a delivery is given up, which `history` does."""
KEPT_FOR = timedelta(days=7)
"""How long a delivery is kept after it was delivered or given up."""

FIRST_PAUSE = timedelta(seconds=1)
GROWTH = 1.5
LONGEST_PAUSE = timedelta(minutes=5)
JITTER = 0.2

AT_ONCE = 16
"""The most requests that one replica has open to one receiver."""
FAILURES_TO_SLOW = 8
SLOW_PACE = timedelta(seconds=2)


@dataclass(frozen=True)
class AttemptOutcome:
    """How one request to a receiver went. `error` is None for a success."""

    error: str | None = None
    is_gone: bool = False
    """The receiver wants no more events."""
    asked_pause: timedelta = timedelta()
    """The receiver's `Retry-After`, which pauses the whole webhook."""


def pause_after(attempts: int, luck: float) -> timedelta:
    """The pause before the next attempt.

    `luck` is a random number from 0 to 1, so that queues which failed together do not retry
    together.
    """
    steps = min(GROWTH ** min(attempts - 1, 100), LONGEST_PAUSE / FIRST_PAUSE)
    return FIRST_PAUSE * steps * (1 - JITTER * luck)


def is_slowed(failures_in_a_row: int) -> bool:
    return failures_in_a_row >= FAILURES_TO_SLOW
