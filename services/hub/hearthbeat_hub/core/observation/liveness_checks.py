"""Reads the mains things that have gone silent, so that a dead one is found unasked.

One check is open at a time. A missed check only reports the thing as a suspect, which the platform
then reads again (a *refresh*). A miss also starts a *search* of the other things, since those on
one circuit die together. During a search the platform holds back its notification, so that the
household hears of them all at once.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from math import inf

from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.platform.thing_reporter import ThingReporter
from hearthbeat_hub.core.turn import Turn
from hearthbeat_hub.route import ReadFinished
from hearthbeat_hub.routes import Routes
from hearthbeat_model.own_things import is_own
from hearthbeat_model.state import Capability, ReadOutcome
from hearthbeat_model.thing_messages import ThingInfo

PACE = timedelta(seconds=2).total_seconds()
SLOWEST_PACE = timedelta(seconds=16).total_seconds()
# Things that were heard together would all be due together. To spread them, one may be read early,
# but not before this share of the interval has passed.
EARLIEST = 1 / 3
# A search ends early if only one device is missing and this many others have answered.
ENOUGH_ANSWERS = 25
LONGEST_SEARCH = timedelta(minutes=20).total_seconds()
MOST_TRIES = 3
# How long the platform is asked to hold its notification. It outlasts the slowest pace and one
# read, so the hold does not lapse between the steps of a search.
HOLD = timedelta(seconds=30).total_seconds()
# How long the platform's refresh of a suspect can take.
REFRESH = timedelta(seconds=20).total_seconds()
_GOLDEN = 0.6180339887


@dataclass(slots=True)
class _Miss:
    in_a_row: int
    """The missed reads since the thing's last check. Two mean that the platform's refresh has
    marked it offline.
    """
    at: float


@dataclass(slots=True)
class _Search:
    began: float
    to_ask: deque[str]
    missing: set[str] = field(default_factory=set)
    tries: dict[str, int] = field(default_factory=dict)
    answers: int = 0


def _is_checked(thing: ThingInfo) -> bool:
    """Whether the thing gets checks. A battery lock can be read, but checks would drain it."""
    on_battery = Capability.LOCK in thing.capabilities and "sensor.battery" in thing.readings
    return not (thing.sleepy or thing.members or on_battery or is_own(thing.address))


class LivenessChecks:
    def __init__(
        self,
        turn: Turn,
        routes: Routes,
        things: Things,
        reporter: ThingReporter,
        commands_under_way: Callable[[], bool],
        every: float,
    ) -> None:
        self._turn = turn
        self._routes = routes
        self._things = things
        self._reporter = reporter
        self._commands_under_way = commands_under_way
        self._every = every
        self._asked_at: dict[str, float] = {}
        """When each thing was last checked. Every thing that gets checks has an entry."""
        self._missed: dict[str, _Miss] = {}
        self._search: _Search | None = None
        self._asking: str | None = None
        self._pace = PACE

    def review(self) -> None:
        """The inventory has changed."""
        now, known = self._turn.now, self._things.known
        self._asked_at = {
            address: self._asked_at.get(address, now if known[address].heard_at is None else -inf)
            for address, thing in self._things.info.items()
            if self._every and _is_checked(thing)
        }
        self._missed = {a: miss for a, miss in self._missed.items() if a in self._asked_at}
        if self._asked_at and "checks" not in self._turn.timers:
            self._step_at(now + PACE)

    def heard(self, address: str) -> None:
        self._missed.pop(address, None)

    def read_ended(self, end: ReadFinished) -> None:
        """Take note of any finished read, whichever part of the hub asked for it."""
        address, now, miss = end.address, self._turn.now, self._missed.get(end.address)
        if end.outcome is not ReadOutcome.NO_ANSWER:
            if miss and miss.in_a_row < 2:
                miss.in_a_row = 0
        elif miss:
            miss.in_a_row, miss.at = miss.in_a_row + 1, now
        elif address in self._asked_at:
            self._missed[address] = _Miss(1, now)
            if self._things.info[address].on_wall_switch:
                # Such a lamp loses power every night, and a search would delay the notification of
                # real failures.
                return
            if self._search is None:
                self._search = _Search(self._things.read_began(end), self._scattered())
                self._reporter.hold_notices(now + HOLD)
                self._step_at(now + PACE)
            self._search.missing.add(address)

    def _scattered(self) -> deque[str]:
        """An order that soon reaches any large run of neighbours in the inventory."""
        places = sorted((n * _GOLDEN % 1, address) for n, address in enumerate(self._asked_at))
        return deque(address for _, address in places)

    def _step_at(self, due: float) -> None:
        if self._asking is None:
            self._turn.timers.set("checks", due, self._step)

    def _step(self) -> None:
        now = self._turn.now
        if self._search:
            self._reporter.hold_notices(now + HOLD)
        if self._commands_under_way():
            self._step_at(now + PACE)
            return
        address, due = self._next_of_search(self._search) if self._search else self._next_due()
        if address is None or due > now:
            self._step_at(max(due, now + PACE))
            return
        self._asking, self._asked_at[address] = address, now
        self._things.read(address, (), partial(self._checked, now))

    def _next_due(self) -> tuple[str | None, float]:
        """The thing that has been silent longest, and the latest time at which to read it so that
        every later check is on time too.
        """
        now, every = self._turn.now, self._every
        silent_since = sorted(
            (max(asked_at, min(self._things.known[address].heard_at or -inf, now)), address)
            for address, asked_at in self._asked_at.items()
            if self._routes.to(address).up
        )
        gap = max(PACE, every / max(len(silent_since), 1))
        due = now + every * EARLIEST
        for place, (since, _) in enumerate(silent_since):
            if since + every * EARLIEST > now:
                due = min(due, since + every * EARLIEST)
                break
            due = min(due, since + every - place * gap)
        return silent_since[0][1] if silent_since else None, due

    def _next_of_search(self, search: _Search) -> tuple[str | None, float]:
        now = self._turn.now
        devices = {self._routes.to(address).device_of(address) for address in search.missing}
        if len(devices) == 1 and search.answers >= ENOUGH_ANSWERS:
            search.to_ask.clear()
        while search.to_ask and now < search.began + LONGEST_SEARCH:
            address = search.to_ask.popleft()
            if address in self._asked_at and address not in self._missed:
                heard_at = self._things.known[address].heard_at or -inf
                if heard_at < search.began and self._routes.to(address).up:
                    return address, now
        # The platform's refresh of a suspect may have found the radio busy.
        unsettled = [
            (miss.at + REFRESH, address)
            for address in search.missing
            if (miss := self._missed.get(address)) and miss.in_a_row < 2
            if search.tries.get(address, 0) < MOST_TRIES and self._turn.connected
        ]
        if unsettled and now < search.began + LONGEST_SEARCH:
            due, address = min(unsettled)
            return (address, now) if due <= now else (None, now)
        self._search = None
        self._reporter.hold_notices(now + PACE)
        return None, now

    def _checked(self, began: float, end: ReadFinished) -> None:
        self._asking, now, search = None, self._turn.now, self._search
        # `radio_busy` is the only busy reason that concerns the radio and not the thing.
        crowded = end.reason == "radio_busy" or end.outcome is ReadOutcome.PROVIDER_DOWN
        self._pace = min(2 * self._pace, SLOWEST_PACE) if crowded else PACE
        if miss := self._missed.get(end.address):
            miss.at = now
            if end.outcome is ReadOutcome.NO_ANSWER:
                miss.in_a_row = 0
                self._reporter.suspect(end.address)
        if search:
            search.answers += end.outcome is ReadOutcome.STATE
            tries = search.tries[end.address] = search.tries.get(end.address, 0) + 1
            if crowded and tries < MOST_TRIES:
                search.to_ask.append(end.address)
        elif crowded and end.address in self._asked_at:
            self._asked_at[end.address] = now - self._every + SLOWEST_PACE
        # A read that was refused sent nothing.
        refused = end.outcome is ReadOutcome.REFUSED and now == began
        self._step_at(now if refused else max(began + PACE, now + self._pace - PACE))
