"""When an endpoint is refreshed unasked: while unreachable, or when its route suspects it."""

from dataclasses import replace
from datetime import datetime, timedelta

from hearthbeat_liveness.core.endpoint import Endpoint

# How often to ask, by how long it has been unreachable.
SCHEDULE = (
    (timedelta(minutes=10), timedelta(minutes=1)),
    (timedelta(hours=1), timedelta(minutes=5)),
    (timedelta.max, timedelta(minutes=30)),
)
# Suspects of one cause come a moment apart, and should share one refresh.
GATHER_SUSPECTS = timedelta(seconds=1)
END_STATE_AFTER = timedelta(seconds=45)


def next_recheck(unreachable_since: datetime, now: datetime) -> datetime:
    """Counted from the failure, so that those which failed together are asked together."""
    elapsed = max(now - unreachable_since, timedelta())
    pause = next(pause for until, pause in SCHEDULE if elapsed < until)
    return unreachable_since + (elapsed // pause + 1) * pause


def suspected(endpoint: Endpoint, now: datetime) -> Endpoint:
    """One that is unreachable keeps to its schedule."""
    if endpoint.unreachable_since or not endpoint.can_be_read:
        return endpoint
    soon = now + GATHER_SUSPECTS
    return replace(endpoint, recheck_at=min(soon, endpoint.recheck_at or soon))


def on_its_way(endpoint: Endpoint, now: datetime) -> Endpoint:
    """It has not reached what it was set to, so it is read when it should have stopped."""
    if endpoint.unreachable_since or not endpoint.can_be_read:
        return endpoint
    return replace(endpoint, recheck_at=now + END_STATE_AFTER)


def claimed(endpoint: Endpoint, now: datetime) -> Endpoint:
    since = endpoint.unreachable_since
    return replace(endpoint, recheck_at=next_recheck(since, now) if since else None)
