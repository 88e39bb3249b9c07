"""Handles times that were stored before a clock was put back.

Left alone, they would make every new report look out of date.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from hearthbeat_liveness.core.recheck import next_recheck
from hearthbeat_liveness.core.thing import Thing

# A time further ahead than this is wrong: the broker's and the replicas' clocks differ by less.
SKEW = timedelta(minutes=1)


def outranks(known: datetime | None, incoming: datetime, now: datetime) -> bool:
    """Whether a stored time makes an incoming message stale. A time in the future never does."""
    return known is not None and incoming <= known <= now + SKEW


def redated(thing: Thing, now: datetime) -> Thing:
    """Move the thing's future times to just before now, keeping their order."""
    times = (thing.state_updated_at, thing.unreachable_since, thing.silent_since)
    if not (future := [time for time in times if time and time > now + SKEW]):
        return thing
    shift = max(future) - (now - SKEW)
    reported, unreachable, silent = (t - shift if t and t in future else t for t in times)
    return replace(
        thing,
        field_times={},
        state_updated_at=reported,
        unreachable_since=unreachable,
        silent_since=silent,
        recheck_at=unreachable and thing.recheck_at and next_recheck(unreachable, now),
    )
