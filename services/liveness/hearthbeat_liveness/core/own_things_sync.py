"""The rules for keeping the hub's copy of each variable and person up to date.

Each change gets a higher stamp. The hub reports the stamps that it holds, and is sent the rest.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from hearthbeat_liveness.core.thing import SyncStatus
from hearthbeat_liveness.core.whereabouts import Trail

SHORTEST_RETRY = timedelta(seconds=2)
# Retries can be this rare because a hub that connects is sent its changes at once.
LONGEST_RETRY = timedelta(hours=1)


@dataclass(frozen=True)
class SyncRecord:
    """Which version of one variable or person the hub should have, and which it has."""

    address: str
    stamp: int | None
    """The stamp of the latest change. None after deletion, until the hub has dropped its copy."""
    tenure: int = 0
    """The stamp at which the thing was first meant for the hub `hub_id`."""
    hub_id: str | None = None
    held: int | None = None
    """The stamp that the hub has."""
    phone_hash: str | None = None
    trail: Trail | None = None

    @property
    def is_settled(self) -> bool:
        return self.stamp is not None and self.held == self.stamp


def changed(record: SyncRecord, now: datetime) -> SyncRecord:
    """Give the record a new stamp.

    Stamps are times, so that a restored database does not reuse one.
    """
    latest = max(record.stamp or 0, record.held or 0)
    return replace(record, stamp=max(latest + 1, int(now.timestamp() * 1000)))


def meant_for(record: SyncRecord, hub_id: str, now: datetime) -> SyncRecord:
    """Start a new tenure if the home's hub has changed.

    A hub that served this home before must not continue from the values that it had then.
    """
    if record.hub_id == hub_id or record.stamp is None:
        return record
    record = changed(record, now)
    return replace(record, tenure=record.stamp or 0, hub_id=hub_id, held=None)


def acknowledged(record: SyncRecord, held: int | None, now: datetime) -> SyncRecord:
    record = replace(record, held=held)
    if held is None or record.stamp is None or held <= record.stamp:
        return record
    # The database is from a backup, and the hub knows better where the person was last.
    return replace(changed(record, now), trail=None)


def keeping(record: SyncRecord, hub_id: str | None, *, hub_is_too_old: bool) -> SyncStatus:
    if hub_is_too_old:
        return SyncStatus.HUB_TOO_OLD
    there = record.hub_id == hub_id and record.held is not None and record.held >= record.tenure
    return SyncStatus.HELD if there else SyncStatus.WAITING


def next_try(since: datetime, now: datetime) -> datetime:
    return now + min(max((now - since) / 2, SHORTEST_RETRY), LONGEST_RETRY)
