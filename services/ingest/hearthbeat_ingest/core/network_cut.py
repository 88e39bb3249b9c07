"""Telling a cut in the platform's own network from an outage in some homes.

When that network is cut, the broker and ingest go on hearing each other. Sessions then time out one
by one, each by its own keepalive, so the first looks like a power cut in one home. Its goodbye is
therefore held until enough other devices are heard, or until all have had time to follow it.
A short grace can run out before any timeout, so that silence is held in the same way.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from hearthbeat_ingest.core.gaps import Span
from hearthbeat_ingest.core.status import LAST_WORDS

# The broker ends a session after one and a half keepalives, which are usually 60 s or less.
KEEPALIVE_TIMEOUT = timedelta(seconds=90).total_seconds()
# A cut comes at least half a keepalive before the first timeout that it causes.
CUT_LEADS_BY = timedelta(seconds=4).total_seconds()
# A longer grace outlasts the timeouts, even if half of it had passed before the cut.
SHORT_GRACE = 2 * KEEPALIVE_TIMEOUT
FEWEST_HOMES = 3
SPARED_ONE_IN = 10
OPEN = math.inf


class Session(NamedTuple):
    """The newest session of a device that is connected, or was until lately."""

    home_id: str
    # The last time that anything came from the device.
    heard_at: float
    closed_at: float = OPEN
    # When half of a short grace has passed, by which time the device has usually spoken.
    late_at: float = math.inf


def find(sessions: Sequence[Session]) -> Span | None:
    """Find the longest run of goodbyes in which nearly all fell silent together."""
    by_close = sorted(sessions, key=lambda session: session.closed_at)
    closed = [session for session in by_close if session.closed_at != OPEN]
    heard = sorted(session.heard_at for session in closed)
    for earlier, first in enumerate(closed):
        limit = first.closed_at + LAST_WORDS
        if _nearly_all(bisect_right(heard, limit) - earlier, len(sessions) - earlier):
            silent = [session for session in closed[earlier:] if session.heard_at <= limit]
            return Span(first.closed_at, silent[-1].closed_at) if _widespread(silent) else None
    return None


def may_be_beginning(sessions: Sequence[Session], timed_out_at: float, now: float) -> bool:
    """Whether a timeout may be the first of a cut: nearly all devices were silent before it."""
    if now >= timed_out_at + KEEPALIVE_TIMEOUT:
        return False
    silent = [session for session in sessions if session.heard_at < timed_out_at - CUT_LEADS_BY]
    return _nearly_all(len(silent), len(sessions)) and _widespread(silent)


def may_explain(sessions: Sequence[Session], silence: Span, now: float) -> bool:
    """Whether devices in several homes went missing with this one, and hardly any was heard."""
    if now >= silence.end + KEEPALIVE_TIMEOUT:
        return False
    halfway = (silence.start + silence.end) / 2
    silent = [session for session in sessions if session.heard_at < halfway]
    missing = [each for each in silent if silence.start < min(each.late_at, each.closed_at) <= now]
    return _nearly_all(len(silent), len(sessions)) and _widespread(missing)


def _nearly_all(count: int, total: int) -> bool:
    return (total - count) * SPARED_ONE_IN <= total


def _widespread(sessions: Sequence[Session]) -> bool:
    return len({session.home_id for session in sessions}) >= FEWEST_HOMES
