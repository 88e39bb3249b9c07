"""When the platform refreshes a thing by itself: while it is unreachable, or when suspected."""

from dataclasses import replace
from datetime import datetime, timedelta

from hearthbeat_liveness.core.thing import Thing

# Each row is a length of time unreachable, and how often the thing is asked until then.
SCHEDULE = (
    (timedelta(minutes=10), timedelta(minutes=1)),
    (timedelta(hours=1), timedelta(minutes=5)),
    (timedelta.max, timedelta(minutes=30)),
)
# Suspects of one cause come a moment apart, and should share one refresh.
GATHER_SUSPECTS = timedelta(seconds=1)
END_STATE_AFTER = timedelta(seconds=45)


def next_recheck(unreachable_since: datetime, now: datetime) -> datetime:
    """Counted from the failure, so that things which failed together are asked together."""
    elapsed = max(now - unreachable_since, timedelta())
    pause = next(pause for until, pause in SCHEDULE if elapsed < until)
    return unreachable_since + (elapsed // pause + 1) * pause


def suspected(thing: Thing, now: datetime) -> Thing:
    """Schedule a recheck soon. An unreachable thing keeps its existing schedule."""
    if thing.unreachable_since or not thing.can_be_read:
        return thing
    soon = now + GATHER_SUSPECTS
    return replace(thing, recheck_at=min(soon, thing.recheck_at or soon))


def on_its_way(thing: Thing, now: datetime) -> Thing:
    """Schedule a read of a thing that is still moving, for when it should have stopped."""
    if thing.unreachable_since or not thing.can_be_read:
        return thing
    return replace(thing, recheck_at=now + END_STATE_AFTER)


def claimed(thing: Thing, now: datetime) -> Thing:
    """The thing after a replica has taken on its due recheck, with the next one scheduled."""
    since = thing.unreachable_since
    return replace(thing, recheck_at=next_recheck(since, now) if since else None)
