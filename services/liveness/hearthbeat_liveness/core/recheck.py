"""When a thing is refreshed unasked: while unreachable, or when its route suspects it."""

from dataclasses import replace
from datetime import datetime, timedelta

from hearthbeat_liveness.core.thing import Thing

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


def suspected(thing: Thing, now: datetime) -> Thing:
    """One that is unreachable keeps to its schedule."""
    if thing.unreachable_since or not thing.can_be_read:
        return thing
    soon = now + GATHER_SUSPECTS
    return replace(thing, recheck_at=min(soon, thing.recheck_at or soon))


def on_its_way(thing: Thing, now: datetime) -> Thing:
    """It has not reached what it was set to, so it is read when it should have stopped."""
    if thing.unreachable_since or not thing.can_be_read:
        return thing
    return replace(thing, recheck_at=now + END_STATE_AFTER)


def claimed(thing: Thing, now: datetime) -> Thing:
    since = thing.unreachable_since
    return replace(thing, recheck_at=next_recheck(since, now) if since else None)
