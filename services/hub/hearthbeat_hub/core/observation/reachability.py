"""Which things are offline, by the platform's own rule, so that it is known with no internet.

A mains thing becomes a suspect by a missed read or when its route says so, and is offline after two
more misses. A sleepy thing is offline after a day's silence. Any message brings a thing back
online. Every read counts, whoever asked for it, and the hub adds reads of its own only for the
things that a trigger follows.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Protocol

from hearthbeat_hub.core.observation.recorder import Recorder
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.turn import Record, Stored, Turn, restore
from hearthbeat_hub.route import ReadFinished
from hearthbeat_hub.routes import Routes
from hearthbeat_model.state import ReadOutcome

MISSES = 2
# The pause between reads of a suspect. It is longer than the platform's own pause between them, so
# that the hub adds no read while the platform is checking.
PAUSE = timedelta(seconds=3).total_seconds()
SLOWEST_PAUSE = timedelta(minutes=1).total_seconds()
# Pairs of seconds: a thing that has been offline for less than the first is read again after the
# second.
RECHECKS = ((600, 60), (3600, 300))
SLOWEST_RECHECK = timedelta(minutes=30).total_seconds()
_PREFIX = "offline/"


class OnChange(Protocol):
    def __call__(self, address: str, max_age: float, *, standing: bool) -> None: ...


class _Offline(Record):
    since: float


@dataclass(slots=True)
class _Suspect:
    at: float
    """A read that began before this adds no miss: reads that overlap fail for one cause."""
    misses: int = 0
    pause: float = PAUSE


class Reachability:
    def __init__(
        self, turn: Turn, routes: Routes, things: Things, stored: Stored, recorder: Recorder
    ) -> None:
        self._recorder = recorder
        self._turn = turn
        self._routes = routes
        self._things = things
        self._offline = dict(restore(stored, _PREFIX, _Offline))
        self._suspects: dict[str, _Suspect] = {}
        self._unchecked = set(self._offline)
        """Offline things that may have come back while the hub or their route was away."""
        self._followed: frozenset[str] = frozenset()
        self._on_change: OnChange | None = None

    @property
    def offline(self) -> Collection[str]:
        return self._offline.keys()

    def follow(self, addresses: Collection[str], on_change: OnChange) -> None:
        """Keep the status of these things current, and call `on_change` when it may
        have changed.
        """
        before, self._followed, self._on_change = self._followed, frozenset(addresses), on_change
        for address in sorted(self._followed - before):
            self._ask_in(0, address)

    def is_offline(self, address: str) -> bool | None:
        """Whether the thing is offline. None if it was offline and has not been read since the hub
        or its route was last down.
        """
        if address in self._unchecked and not self._things.is_sleepy(address):
            return None
        return address in self._offline

    def heard(self, address: str, max_age: float) -> None:
        if address in self._suspects:
            del self._suspects[address]
        elif (offline := self._offline.get(address)) and self._turn.now - max_age >= offline.since:
            self._forget(address)
            self._tell(address, max_age)

    def suspected(self, address: str) -> None:
        is_new = address not in self._suspects and address not in self._offline
        if is_new and self._can_be_asked(address):
            self._suspects[address] = _Suspect(self._turn.now)
            self._ask_in(PAUSE, address)

    def silent_for_a_day(self, address: str) -> None:
        if address not in self._offline:
            self._mark(address)

    def read_ended(self, end: ReadFinished) -> None:
        """Take note of any finished read, whichever part of the hub asked for it."""
        address, missed = end.address, end.outcome is ReadOutcome.NO_ANSWER
        if address in self._offline:
            if missed and address in self._unchecked:
                self._unchecked.remove(address)
                self._tell(address)
            self._ask_in(self._until_recheck(address), address)
        elif (suspect := self._suspects.get(address)) is None:
            if missed:
                self.suspected(address)
        elif end.outcome is ReadOutcome.REFUSED:
            del self._suspects[address]
        elif not missed:
            suspect.pause = min(2 * suspect.pause, SLOWEST_PAUSE)
            self._ask_in(suspect.pause, address)
        elif self._things.read_began(end) >= suspect.at:
            suspect.misses, suspect.at, suspect.pause = suspect.misses + 1, self._turn.now, PAUSE
            if suspect.misses < MISSES:
                self._ask_in(PAUSE, address)
            else:
                self._mark(address)

    def route_changed(self, route: str, *, up: bool) -> None:
        for address in [*self._suspects, *self._offline]:
            if self._routes.name_of(address) != route:
                continue
            if up:
                self._ask_in(PAUSE, address)
            elif address in self._offline:
                self._unchecked.add(address)
            else:
                # The suspect's misses may have been the first sign of the route's own failure.
                del self._suspects[address]

    def review(self) -> None:
        """The inventory has changed. A thing that leaves and returns starts afresh."""
        for address in [*self._suspects, *self._offline]:
            if address not in self._things.info:
                self._forget(address)
                self._tell(address, standing=True)
            else:
                self._tell(address)
                self._ask_in(PAUSE, address)

    def _can_be_asked(self, address: str) -> bool:
        thing = self._things.info.get(address)
        return thing is not None and not (thing.sleepy or thing.members)

    def _mark(self, address: str) -> None:
        self._suspects.pop(address, None)
        offline = self._offline[address] = _Offline(since=self._turn.now)
        self._turn.save(_PREFIX + address, offline)
        self._recorder.offline(address, offline=True)
        self._ask_in(self._until_recheck(address), address)
        self._tell(address)

    def _forget(self, address: str) -> None:
        self._suspects.pop(address, None)
        self._unchecked.discard(address)
        if self._offline.pop(address, None):
            self._turn.save(_PREFIX + address, None)
            self._recorder.offline(address, offline=False)

    def _tell(self, address: str, max_age: float = 0, *, standing: bool = False) -> None:
        if self._on_change and address in self._followed:
            self._on_change(address, max_age, standing=standing)

    def _until_recheck(self, address: str) -> float:
        """Seconds until the next read. It is a little longer than the platform's interval, so that
        the platform's read serves both.
        """
        gone_for = (
            0 if address in self._unchecked else self._turn.now - self._offline[address].since
        )
        pauses = (pause for longest, pause in RECHECKS if gone_for < longest)
        return next(pauses, SLOWEST_RECHECK) + PAUSE

    def _ask_in(self, seconds: float, address: str) -> None:
        if address in self._followed:
            ask = partial(self._ask, address)
            self._turn.timers.set(("reachability", address), self._turn.now + seconds, ask)

    def _ask(self, address: str) -> None:
        in_doubt = address in self._suspects or address in self._offline
        wanted = in_doubt and address in self._followed and self._can_be_asked(address)
        if wanted and self._routes.to(address).up:
            self._things.read(address, (), lambda _: None)
