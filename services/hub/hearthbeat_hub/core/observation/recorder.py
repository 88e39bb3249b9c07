"""Collects what the hub hears, and writes it to the journal a page at a time."""

from collections.abc import Callable, Iterable
from datetime import timedelta

from hearthbeat_hub import outward, route
from hearthbeat_hub.core.clocks.clock import Clock, Trust
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.turn import Turn
from hearthbeat_hub.journal.entries import (
    HOME,
    Journal,
    Opening,
    Row,
    RowKind,
    Snapshot,
    Values,
    values_in,
)
from hearthbeat_hub.routes import Routes
from hearthbeat_model.state import State

PAGE = timedelta(seconds=30).total_seconds()
# A silent home gets an empty page this often, which bounds how much too early a gap in the journal
# can seem to start.
EMPTY_PAGE = timedelta(minutes=5).total_seconds()
VOLUME = timedelta(hours=1).total_seconds()
# Keeps the writing of a page to about a millisecond.
MOST_ROWS = 1000
# A message counts as one row for each so many characters.
_ROW_CHARACTERS = 100


class Recorder:
    """Does nothing if there is no journal. Pages are written after a turn's writes have left."""

    def __init__(
        self,
        turn: Turn,
        journal: Journal | None,
        things: Things,
        routes: Routes,
    ) -> None:
        self._turn = turn
        self._journal = journal
        self._things = things
        self._routes_down = set(routes.by_name)
        self._offline: set[str] = set()
        self._rows: dict[str, list[Row]] = {}
        self._count = 0
        self._last_ms: dict[str, int] = {}
        self._written_at = turn.now
        self._opening = Opening(0, 0, _trust_in(turn.clock), after_hole=True)
        self._is_open = False
        self.on_reading: Callable[[str, int | None, Values], None] = lambda *_: None
        """Called for each reading, with its date in the journal, or None if that date may yet be
        corrected.
        """

    @property
    def is_recording(self) -> bool:
        return self._is_open

    @property
    def now_ms(self) -> int:
        """The date of what is heard now."""
        return int(self._turn.now * 1000) - self._opening.steady_ms + self._opening.wall_ms

    @property
    def dates_are_final(self) -> bool:
        return self._opening.trust is Trust.CONFIRMED

    def start(self, offline: Iterable[str]) -> None:
        self._offline.update(offline)
        if self._journal:
            self._open(self._journal)
            self._turn.timers.set("journal", self._turn.now + PAGE, self._page_is_due)

    def note(self, subject: str, kind: RowKind, *details: object) -> None:
        if self._journal is None:
            return
        ms = int(self._turn.now * 1000)
        if subject:
            # A reading is identified by its thing and its time, here and on the platform, so each
            # row of a thing gets a millisecond of its own.
            ms = self._last_ms[subject] = max(ms, self._last_ms.get(subject, ms - 1) + 1)
        self._count += 1
        row: Row = (self._count, ms - self._opening.steady_ms, kind.value, *details)
        self._rows.setdefault(subject, []).append(row)
        if values := values_in(kind, details[0]):
            at_ms = self._opening.wall_ms + row[1] if self.dates_are_final else None
            self.on_reading(subject, at_ms, values)
        if self._count >= MOST_ROWS:
            self._turn.afterwards("journal", self.write)

    def reported(self, address: str, state: State, max_age: float, *, standing: bool) -> None:
        if max_age or standing:
            self.note(address, RowKind.REPORTED, state, round(max_age, 3) or max_age, standing)
        else:
            self.note(address, RowKind.REPORTED, state)

    def offline(self, address: str, *, offline: bool) -> None:
        (self._offline.add if offline else self._offline.discard)(address)
        self.note(address, RowKind.OFFLINE, offline)

    def route_changed(self, event: route.RouteChanged) -> None:
        (self._routes_down.discard if event.up else self._routes_down.add)(event.route)
        self.note(HOME, RowKind.ROUTE_CHANGED, event.up, event.reason, event.route)

    def outside(self, event: outward.MessageReceived | outward.EventReceived) -> None:
        if self._journal is None:
            return
        if isinstance(event, outward.MessageReceived):
            self._count += len(event.payload) // _ROW_CHARACTERS
            self.note(HOME, RowKind.RECEIVED, event.topic, event.payload, event.max_age)
        else:
            self._count += len(str(event.data)) // _ROW_CHARACTERS
            self.note(HOME, RowKind.HAPPENED, event.event, event.data, event.max_age, event.by_call)

    def clock_changed(self) -> None:
        """A volume has one skew, so a clock that has moved starts another."""
        clock, journal = self._turn.clock, self._journal
        if journal is None:
            return
        skew_ms = self._opening.wall_ms - self._opening.steady_ms
        if (
            _trust_in(clock) is not self._opening.trust
            or abs(clock.wall_of(0) * 1000 - skew_ms) >= 1000
        ):
            self._append(journal)
            if clock.confirmed and clock.misdated:
                journal.redate(clock.misdated)
            self._open(journal)

    def write(self) -> None:
        """Put all that has been heard where a reader finds it."""
        if journal := self._journal:
            self._append(journal)
            age = self._turn.now - self._opening.steady_ms / 1000
            if not self._is_open or age >= VOLUME or journal.is_full:
                self._open(journal)

    def _page_is_due(self) -> None:
        self._turn.timers.set("journal", self._turn.now + PAGE, self._page_is_due)
        if self._rows or self._turn.now - self._written_at >= EMPTY_PAGE:
            self._turn.afterwards("journal", self.write)

    def _append(self, journal: Journal) -> None:
        rows, self._rows, self._count = self._rows, {}, 0
        now_ms = int(self._turn.now * 1000)
        until_ms = max([now_ms - self._opening.steady_ms, *(its[-1][1] for its in rows.values())])
        self._is_open = self._is_open and journal.append(until_ms, rows)
        self._written_at = self._turn.now

    def _open(self, journal: Journal) -> None:
        clock, steady_ms = self._turn.clock, int(self._turn.now * 1000)
        wall_ms = steady_ms + round(clock.wall_of(0) * 1000)
        self._opening = Opening(steady_ms, wall_ms, _trust_in(clock), after_hole=not self._is_open)
        self._last_ms = {address: ms for address, ms in self._last_ms.items() if ms >= steady_ms}
        known, wall_of = self._things.known, clock.wall_of
        snapshot = Snapshot(
            {address: it.state for address, it in known.items()},
            {a: {f: wall_of(at) for f, at in it.changed_at.items()} for a, it in known.items()},
            {a: wall_of(it.heard_at) for a, it in known.items() if it.heard_at is not None},
            self._offline,
            self._routes_down,
        )
        self._is_open = journal.open(self._opening, snapshot)
        # Without this, steady time could go back to before this volume after a reboot.
        self._turn.save_time()


def _trust_in(clock: Clock) -> Trust:
    return Trust.CONFIRMED if clock.confirmed else Trust.WRONG if clock.wrong else Trust.ASSUMED
