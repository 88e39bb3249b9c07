"""Times written by a clock that has since been put back. Left alone, they would outrank news."""

from dataclasses import replace
from datetime import datetime, timedelta

from hearthbeat_liveness.core.endpoint import Endpoint
from hearthbeat_liveness.core.recheck import next_recheck

# Further ahead than the broker's and the replicas' clocks may differ.
SKEW = timedelta(minutes=1)


def outranks(known: datetime | None, news: datetime, now: datetime) -> bool:
    return known is not None and news <= known <= now + SKEW


def redated(endpoint: Endpoint, now: datetime) -> Endpoint:
    """Move its evidence out of the future to just before now, in the same order."""
    times = (endpoint.state_updated_at, endpoint.unreachable_since, endpoint.silent_since)
    if not (future := [time for time in times if time and time > now + SKEW]):
        return endpoint
    shift = max(future) - (now - SKEW)
    reported, unreachable, silent = (t - shift if t and t in future else t for t in times)
    return replace(
        endpoint,
        field_times={},
        state_updated_at=reported,
        unreachable_since=unreachable,
        silent_since=silent,
        recheck_at=unreachable and endpoint.recheck_at and next_recheck(unreachable, now),
    )
