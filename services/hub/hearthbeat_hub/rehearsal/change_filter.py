"""Sifting the journal's reports down to what the engine must hear, and when. No I/O.

Only changes count, or a lamp's repeats would undo a rehearsed write. And a plug may report each
second: such a number must be heard at once only as it crosses a threshold that is being watched.
Otherwise its latest value can wait until something else happens.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import Any

from hearthbeat_hub.core.evaluation.scope import FieldOf
from hearthbeat_hub.journal.entries import HOME
from hearthbeat_hub.journal.reader import Page
from hearthbeat_hub.rehearsal.relevance import Relevance
from hearthbeat_hub.route import Reported
from hearthbeat_model.state import State, Value

_NO_BAND = (inf, -inf)
_NUMBERS = {int, float}
# The length of a live report's row: place, time, kind and state, with no `max_age` or `standing`.
_LIVE_REPORT = 4


class ChangeFilter:
    def __init__(self, relevance: Relevance, addresses: Iterable[str]) -> None:
        self._relevance = relevance
        self.fields = {address: relevance.fields_of(address) for address in addresses}
        self.recorded: dict[str, State] = {address: {} for address in self.fields}
        """The states as the journal has them, whatever the rehearsed routine has done."""
        self._bands: dict[FieldOf, tuple[float, float]] = {}
        """For a number, the open range in which it can move unnoticed."""
        self._waiting: dict[FieldOf, tuple[float, Value]] = {}

    def record(self, address: str, state: Mapping[str, Value]) -> None:
        self.recorded[address].update(state)
        for field, value in state.items():
            self._bands[address, field] = self._band_around((address, field), value)

    def doubt(self, address: str, field: str) -> None:
        """Forget the field's value, so that its next report counts as a change whatever it says."""
        self.recorded[address].pop(field, None)
        self._bands.pop((address, field), None)

    def changes_in(self, at: float, report: Reported) -> State:
        """The report's changes that the engine must hear now. The rest wait for `take_waiting`."""
        address = report.address
        recorded, fields = self.recorded[address], self.fields[address]
        updates = {f: it for f, it in report.state.items() if f in fields and it != recorded.get(f)}
        is_live = not (report.standing or report.max_age)
        if is_live and all(self._is_unnoticed(address, f, [it]) for f, it in updates.items()):
            recorded.update(updates)
            self._waiting.update({(address, f): (at, it) for f, it in updates.items()})
            return {}
        self.record(address, updates)
        return updates

    def take_waiting(self) -> list[tuple[float, Reported]]:
        """Remove and return the changes that were held back, oldest first."""
        waiting, self._waiting = self._waiting, {}
        dated = sorted(waiting.items(), key=lambda it: it[1][0])
        return [(at, Reported(address, {f: value})) for (address, f), (at, value) in dated]

    def thinned(self, page: Page) -> Page:
        """Cut a page down to each thing's last values, if the routine would notice none of it."""
        thin: Page = []
        for address, rows in page:
            states = [row[3] for row in rows if not row[2] and len(row) == _LIVE_REPORT]
            if address == HOME or len(states) < len(rows):
                return page
            last = {}
            for field in self.fields[address]:
                if values := [state[field] for state in states if field in state]:
                    if not self._is_unnoticed(address, field, values):
                        return page
                    last[field] = values[-1]
            thin += [(address, [(*rows[-1][:3], last)])] if last else []
        return thin

    def _is_unnoticed(self, address: str, field: str, values: Sequence[Any]) -> bool:
        if values.count(self.recorded[address].get(field)) == len(values):
            return True
        low, high = self._bands.get((address, field), _NO_BAND)
        return set(map(type, values)) <= _NUMBERS and low < min(values) and max(values) < high

    def _band_around(self, reading: FieldOf, value: Value) -> tuple[float, float]:
        if reading in self._relevance.every_change or isinstance(value, bool | str):
            return _NO_BAND
        thresholds = self._relevance.thresholds.get(reading, ())
        below = max((it for it in thresholds if it <= value), default=-inf)
        return below, min((it for it in thresholds if it >= value), default=inf)
