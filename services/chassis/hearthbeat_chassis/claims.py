"""How the replicas of a service divide periodic work. Nothing is kept in a database session."""

from datetime import timedelta
from typing import Any, TypeVar

from nats.js.errors import KeyWrongLastSequenceError, NotFoundError
from sqlalchemy import FromClause, Select

from hearthbeat_chassis import times
from hearthbeat_chassis.bus import Bus, outages_as_problems

_TURNS = "turns"

_Query = TypeVar("_Query", bound=Select[Any])


def unclaimed(due: _Query, limit: int, of: FromClause | None = None) -> _Query:
    """The first rows of `due` that no other transaction holds. They are held until this one ends.

    Move their due time, or delete them, in the same transaction.
    """
    return due.limit(limit).with_for_update(of=of, skip_locked=True)


async def my_turn(bus: Bus, chore: str, interval: timedelta) -> bool:
    """True for the first replica to ask in each `interval`. For work that has no rows to claim."""
    period = int(times.now().timestamp() / interval.total_seconds())
    with outages_as_problems():
        turns = await bus.bucket(_TURNS)
        try:
            last = await turns.get(chore)
            taken, revision = int(last.value or 0), last.revision
        except NotFoundError:
            taken, revision = -1, 0
        # The next period is a replica's whose clock is ahead. A later one is a clock's mistake.
        if taken in (period, period + 1):
            return False
        try:
            await turns.update(chore, str(period).encode(), last=revision)
        except KeyWrongLastSequenceError:
            return False
    return True
