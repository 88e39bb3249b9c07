"""What the hub knows of each thing: its last readings, their age, and what was written since."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import NamedTuple

from hearthbeat_hub.core.turn import ReadCall, Record, Stored, Turn, restore
from hearthbeat_hub.route import Pong, ReadFinished, Route
from hearthbeat_model.state import RIVAL_FIELDS, State, Value
from hearthbeat_model.thing_messages import ThingInfo

FRESH = timedelta(seconds=90).total_seconds()
# A report this soon after a write may be its doing.
CONSEQUENCE = timedelta(seconds=30).total_seconds()
LOCKED = "lock.locked"
JAMMED = "lock.jammed"
LIGHT_ON = "light.on"
LIGHT_LEVELS = ("light.brightness", "light.colorTemp", "light.color")
_ALSO_CHANGES = {"light.brightness": LIGHT_ON, **RIVAL_FIELDS}


class Known(Record):
    state: dict[str, Value]
    heard_at: float | None = None
    listened: float = 0
    """The hub's listening time when it was last heard, or first seen."""
    news: list[str] | None = None
    """The fields that the platform has not stored. Empty when it has only been heard."""


class _Written(NamedTuple):
    value: Value
    chain: int
    at: float


class Things:
    def __init__(self, turn: Turn, route: Route, stored: Stored) -> None:
        self._turn = turn
        self._route = route
        self.known = dict(restore(stored, "thing/", Known))
        self.info: dict[str, ThingInfo] = {}
        self._reported_at: dict[str, dict[str, float]] = {}
        self._written: dict[str, dict[str, _Written]] = {}
        self._reads: dict[str, Callable[[ReadFinished], None]] = {}
        self._pings: dict[str, Callable[[Pong], None]] = {}
        self._last_read = 0

    def take_inventory(self, things: Sequence[ThingInfo], listened: float) -> None:
        self.info = {thing.address: thing for thing in things}
        for address in [address for address in self.known if address not in self.info]:
            del self.known[address]
            self._reported_at.pop(address, None)
            self._written.pop(address, None)
            self._turn.save(f"thing/{address}", None)
        for address in self.info:
            if address not in self.known:
                self.known[address] = Known(state={}, listened=listened)
                self.save(address)

    def save(self, address: str) -> None:
        self._turn.save(f"thing/{address}", self.known[address])

    def record(self, address: str, state: State, listened: float) -> None:
        if (known := self.known.get(address)) is None:
            known = self.known[address] = Known(state={})
        known.state.update(state)
        known.heard_at, known.listened = self._turn.now, listened
        self._reported_at.setdefault(address, {}).update(dict.fromkeys(state, self._turn.now))
        self.save(address)

    def forget(self, address: str, field: str) -> None:
        if known := self.known.get(address):
            known.state.pop(field, None)
            self.save(address)

    def doubt(self, address: str) -> None:
        """The thing may have changed unseen, so none of its readings is fresh."""
        self._reported_at.pop(address, None)

    def reading(self, address: str, field: str) -> Value | None:
        known = self.known.get(address)
        return known.state.get(field) if known else None

    def fresh_reading(self, address: str, field: str) -> Value | None:
        """The reading, if it is recent and nothing has been written to it since."""
        at = self._reported_at.get(address, {}).get(field)
        return None if at is None or self._turn.now - at > FRESH else self.reading(address, field)

    def is_sleepy(self, address: str) -> bool:
        return address in self.info and self.info[address].sleepy

    def wrote(self, address: str, set: State, chain: int) -> None:
        reported_at = self._reported_at.get(address, {})
        written = self._written.setdefault(address, {})
        if "light.brightness" in set and self.reading(address, LIGHT_ON) is not True:
            written[LIGHT_ON] = _Written(True, chain, self._turn.now)
        for field, value in set.items():
            written[field] = _Written(value, chain, self._turn.now)
            reported_at.pop(field, None)
            reported_at.pop(_ALSO_CHANGES.get(field, field), None)

    def chain_behind(self, address: str, field: str, value: Value) -> int:
        """How many runs in a row led to this report. A write explains only its first match."""
        write = self._written.get(address, {}).get(field)
        if write is None or self._turn.now - write.at > CONSEQUENCE:
            return 0
        if self._route.matches(address, field, write.value, value):
            del self._written[address][field]
        elif isinstance(value, bool | str):
            return 0
        return write.chain

    def read(
        self, address: str, fields: Sequence[str], then: Callable[[ReadFinished], None]
    ) -> None:
        self._last_read += 1
        self._reads[token := str(self._last_read)] = then
        self._turn.calls.append(ReadCall(token, address, tuple(fields)))

    def ping_finished(self, pong: Pong) -> None:
        if then := self._pings.pop(pong.token, None):
            then(pong)

    def read_finished(self, finished: ReadFinished) -> None:
        if then := self._reads.pop(finished.token, None):
            then(finished)
