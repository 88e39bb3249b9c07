"""Reads the journal. Any process may do so, even while the hub writes it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from math import inf
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from hearthbeat_hub import route
from hearthbeat_hub.core.clocks.clock import Trust
from hearthbeat_hub.journal import volumes
from hearthbeat_hub.journal.entries import (
    HOME,
    Derived,
    FieldsUnknown,
    JournalEntry,
    Offline,
    Row,
    Snapshot,
    Started,
    Stopped,
    heard_in,
)
from hearthbeat_hub.journal.volumes import Volume
from hearthbeat_model.own_things import is_own

Page = list[tuple[str, list[Row]]]
Thinner = Callable[[float, Page], Page]
_BUFFER_BYTES = 2**16


class Span(NamedTuple):
    start: float
    end: float


class Reader:
    """Times are in seconds since 1970. With `addresses`, other things are left out, and are fast to
    pass over; routes, messages, events, starts and stops always come.
    """

    def __init__(self, folder: Path, thin: Thinner = lambda _, page: page) -> None:
        """`thin` may leave rows out of a page, given its end, just before they are read."""
        self._folder = folder
        self._thin = thin
        self._volumes = volumes.volumes_in(folder)

    def entries(
        self, since: float, until: float, addresses: Collection[str] | None = None
    ) -> Iterator[JournalEntry]:
        """What was heard from `since` to before `until`, in order."""
        subjects = None if addresses is None else {HOME, *addresses}
        latest = -inf
        for volume, then in self._from(since):
            for entry in self._entries_of(volume, then, since, until, subjects):
                # A clock that was set back must not turn the order round.
                if entry.at < latest - 1:
                    yield entry._replace(at=latest)
                else:
                    latest = entry.at
                    yield entry

    def dated_entries(self, since: float, until: float) -> Iterator[JournalEntry]:
        """Like `entries`, but with the dates as they were stored.

        Volumes that were written with a wrong clock are skipped.
        """
        for volume, then in self._from(since):
            if volume.opening.trust is not Trust.WRONG:
                yield from self._entries_of(volume, then, since, until, None)

    def snapshot_at(self, moment: float, addresses: Collection[str] | None = None) -> Snapshot:
        """What the hub knew just before then. Before the journal's start, that is nothing."""
        for volume, _ in islice(self._from(moment), 1):
            if volume.start <= moment and (head := self._head_of(volume)):
                snapshot = volumes.snapshot_in(head, volume.start)
                for entry in self.entries(volume.start, moment, addresses):
                    _apply(snapshot, entry)
                return snapshot
        return Snapshot()

    def holes(self, since: float, until: float) -> list[Span]:
        """The times that the journal lacks: when the hub was not running or could not write, and
        the times before its start and after its end.
        """
        if not self._volumes:
            return [Span(since, until)]
        holes = [Span(-inf, self._volumes[0].start)]
        for volume, then in self._from(since):
            if volume.start < until and (then is None or _breaks(volume, then)):
                holes.append(Span(self._end_of(volume), then.start if then else inf))
        cut = (Span(max(hole.start, since), min(hole.end, until)) for hole in holes)
        return [hole for hole in cut if hole.start < hole.end]

    def misdated(self, since: float, until: float) -> list[Span]:
        """When the hub's clock was known to be wrong, and nothing has told by how much."""
        return [
            Span(max(volume.start, since), min(end, until))
            for volume, _ in self._from(since)
            if volume.opening.trust is Trust.WRONG
            and volume.start < until
            and (end := self._end_of(volume)) > since
        ]

    def _from(self, moment: float) -> Iterator[tuple[Volume, Volume | None]]:
        """Each volume with its next, from the one that was open at that moment."""
        earlier = (n for n, volume in enumerate(self._volumes) if volume.start <= moment)
        first = max(earlier, default=0)
        yield from pairwise(self._volumes[first:])
        if self._volumes:
            yield self._volumes[-1], None

    def _entries_of(
        self,
        volume: Volume,
        then: Volume | None,
        since: float,
        until: float,
        subjects: Collection[str] | None,
    ) -> Iterator[JournalEntry]:
        if volume.start >= until:
            return
        base, end = volume.opening.wall_ms, volume.start
        if volume.opening.after_hole and since <= volume.start and (head := self._head_of(volume)):
            yield JournalEntry(volume.start, Started(volumes.snapshot_in(head, volume.start)))
        for until_ms, lines in self._pages_of(volume, subjects):
            if (end := (base + until_ms) / 1000) < since:
                continue
            if page := self._thin(end, volumes.rows_in(lines)):
                rows = [
                    (row[0], JournalEntry(at, heard_in(subject, row)))
                    for subject, its in page
                    for row in its
                    if since <= (at := (base + row[1]) / 1000) < until
                ]
                rows.sort(key=itemgetter(0))
                yield from map(itemgetter(1), rows)
            if end >= until:
                return
        if then and _breaks(volume, then) and since <= end:
            yield JournalEntry(end, Stopped())

    def _end_of(self, volume: Volume) -> float:
        return volume.start + max((end for end, _ in self._pages_of(volume, ())), default=0) / 1000

    def _head_of(self, volume: Volume) -> bytes | None:
        with suppress(OSError), self._path_of(volume).open("rb") as file:
            return volumes.next_member(file)
        return None

    def _pages_of(
        self, volume: Volume, subjects: Collection[str] | None
    ) -> Iterator[tuple[int, list[bytes]]]:
        with suppress(OSError), self._path_of(volume).open("rb", _BUFFER_BYTES) as file:
            if volumes.next_member(file) is not None:
                yield from volumes.pages_in(file, subjects)

    def _path_of(self, volume: Volume) -> Path:
        """The volume's file, which may since have been deleted.

        It is found by its number if the hub has corrected its date, and so renamed it.
        """
        path = self._folder / volume.name
        return path if path.exists() else next(self._folder.glob(f"{volume.number:08}_*.gz"), path)


def _breaks(volume: Volume, then: Volume) -> bool:
    return then.opening.after_hole or then.number != volume.number + 1


def _apply(snapshot: Snapshot, entry: JournalEntry) -> None:
    match what := entry.what:
        case route.Reported() | Derived():
            state = snapshot.states.setdefault(what.address, {})
            changed_at = snapshot.changed_at.setdefault(what.address, {})
            report = what if isinstance(what, route.Reported) else None
            at = entry.at - (report.max_age if report else 0)
            for field, value in what.state.items():
                if state.get(field) == value:
                    continue
                state[field] = value
                if is_own(what.address):
                    changed_at[field] = at
                elif report and report.standing:
                    changed_at.pop(field, None)
                else:
                    changed_at[field] = entry.at
            snapshot.heard_at[what.address] = at
        case FieldsUnknown():
            for field in what.fields:
                snapshot.states.get(what.address, {}).pop(field, None)
        case Offline():
            (snapshot.offline.add if what.offline else snapshot.offline.discard)(what.address)
        case route.RouteChanged():
            (snapshot.routes_down.discard if what.up else snapshot.routes_down.add)(what.route)
        case _:
            pass
