"""What the hub should hold of a variable or a person, against what it has said that it holds."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from hearthbeat_liveness.core.thing import Keeping
from hearthbeat_liveness.core.whereabouts import Trail

SHORTEST_RETRY = timedelta(seconds=2)
# A hub that connects says so, and is then asked at once.
LONGEST_RETRY = timedelta(hours=1)


@dataclass(frozen=True)
class Entry:
    address: str
    stamp: int | None
    """Of its latest change. None once it is deleted, until the hub has dropped it."""
    tenure: int = 0
    """Its stamp when it was first meant for the hub `hub_id`."""
    hub_id: str | None = None
    held: int | None = None
    """The stamp that the hub has."""
    phone_hash: str | None = None
    trail: Trail | None = None

    @property
    def is_settled(self) -> bool:
        return self.stamp is not None and self.held == self.stamp


def changed(entry: Entry, now: datetime) -> Entry:
    """A time, so that a restored database does not give out a stamp for the second time."""
    latest = max(entry.stamp or 0, entry.held or 0)
    return replace(entry, stamp=max(latest + 1, int(now.timestamp() * 1000)))


def meant_for(entry: Entry, hub_id: str, now: datetime) -> Entry:
    """A hub that has been the home's before must not go on from the values that it had then."""
    if entry.hub_id == hub_id or entry.stamp is None:
        return entry
    entry = changed(entry, now)
    return replace(entry, tenure=entry.stamp or 0, hub_id=hub_id, held=None)


def acknowledged(entry: Entry, held: int | None, now: datetime) -> Entry:
    entry = replace(entry, held=held)
    if held is None or entry.stamp is None or held <= entry.stamp:
        return entry
    # The database is from a backup, and the hub knows better where the person was last.
    return replace(changed(entry, now), trail=None)


def keeping(entry: Entry, hub_id: str | None, *, hub_is_too_old: bool) -> Keeping:
    if hub_is_too_old:
        return Keeping.HUB_TOO_OLD
    there = entry.hub_id == hub_id and entry.held is not None and entry.held >= entry.tenure
    return Keeping.HELD if there else Keeping.WAITING


def next_try(since: datetime, now: datetime) -> datetime:
    return now + min(max((now - since) / 2, SHORTEST_RETRY), LONGEST_RETRY)
