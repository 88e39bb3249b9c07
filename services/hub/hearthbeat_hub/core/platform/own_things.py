"""Keeps the home's variables and people on the hub, as the platform defines them.

The hub owns a variable's value: the platform gives only the initial one. A person's place comes
from the platform, which hears from their phone, or from the thing that the person follows.
"""

from collections import defaultdict
from functools import partial
from typing import Protocol

from hearthbeat_hub.core.clocks.platform_clock import PlatformClock
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.platform.thing_reporter import ThingReporter
from hearthbeat_hub.core.turn import Stored, Turn, restore
from hearthbeat_hub.own_route import OwnRoute
from hearthbeat_model.own_things import AT_HOME, HOME, PLACE, VALUE, is_own, is_variable
from hearthbeat_model.state import Capability, Limit, State
from hearthbeat_model.thing_messages import Held, Hold, OwnThing, ThingInfo, Whereabouts
from hearthbeat_model.topics import Channel
from hearthbeat_model.wanted_state import as_held

PREFIX = "own/"


class OnReport(Protocol):
    def __call__(
        self, address: str, said: State, max_age: float = 0, *, standing: bool = False
    ) -> None: ...


class OwnThings:
    def __init__(
        self,
        turn: Turn,
        clock: PlatformClock,
        route: OwnRoute,
        things: Things,
        reporter: ThingReporter,
        stored: Stored,
        report: OnReport,
    ) -> None:
        self._turn = turn
        self._clock = clock
        self._route = route
        self._things = things
        self._reporter = reporter
        self._report = report
        self._held: dict[str, OwnThing] = {}
        self._followers: dict[str, list[str]] = {}
        self.concerned: set[str] = set()
        """The things whose reports `reported` must be told of."""
        for address, thing in restore(stored, PREFIX, OwnThing):
            # An older hub that ran on this file has thrown the state away.
            if address in things.known:
                self._hold(thing)
                if (value := self._state(address).get(VALUE)) is not None:
                    route.values[address] = value
        self._index()

    def take(self, message: Hold) -> None:
        """Apply the message once the platform's time is known. Commands wait for that too, so a
        command that was sent after this message stays behind it.
        """
        self._clock.once_known(partial(self._take, message))

    def reported(self, address: str, state: State, max_age: float, *, standing: bool) -> None:
        if address in self._held:
            self._turn.durable = True
        for person in self._followers.get(address, ()):
            self._place(person, state, max_age, standing=standing)

    def inventory_changed(self) -> None:
        """Nothing is known of someone who follows a thing that has left."""
        for followed, people in self._followers.items():
            for person in people if followed not in self._things.known else ():
                self._lose_track_of(person)

    def _take(self, message: Hold) -> None:
        for address in filter(self._held.__contains__, message.drop):
            del self._held[address], self._route.things[address]
            self._route.values.pop(address, None)
            self._things.remove(address)
            self._save(address)
        for thing in message.things:
            before = self._held.get(thing.address)
            if is_own(thing.address) and (before is None or thing.stamp > before.stamp):
                self._hold(thing)
                self._save(thing.address)
                self._fill(thing, afresh=before is None or before.tenure != thing.tenure)
        self._index()
        stamps = {address: thing.stamp for address, thing in self._held.items()}
        self._turn.send(Channel.THINGS, Held(stamps=stamps))

    def _hold(self, thing: OwnThing) -> None:
        address = thing.address
        info = ThingInfo(address=address, name=address, capabilities=(Capability.PERSON,))
        if is_variable(address):
            info = ThingInfo(
                address=address,
                name=address,
                capabilities=(Capability.VARIABLE,),
                fields=(VALUE,),
                limits={VALUE: thing.limit or Limit()},
            )
        self._held[address], self._route.things[address] = thing, info
        self._things.add(info)

    def _save(self, address: str) -> None:
        self._turn.save(PREFIX + address, self._held.get(address))
        self._turn.durable = True

    def _index(self) -> None:
        self._followers = defaultdict(list)
        for address, thing in self._held.items():
            if thing.follows and not is_own(thing.follows):
                self._followers[thing.follows].append(address)
        self.concerned = {*self._held, *self._followers}

    def _fill(self, thing: OwnThing, *, afresh: bool) -> None:
        """Give a variable or a person its state. An initial state is reported as `standing`: nobody
        changed it, so it must fire no trigger.
        """
        address = thing.address
        if is_variable(address):
            before = None if afresh else self._route.values.get(address)
            # A choice may now be spelled another way.
            value = thing.value if before is None else as_held(before, thing.limit)
            if value is not None and value != before:
                self._route.values[address] = value
                self._report(address, {VALUE: value}, standing=True)
        elif thing.follows:
            if (followed := self._state(thing.follows)).keys().isdisjoint((HOME, PLACE)):
                self._lose_track_of(address)
            self._place(address, followed, 0, standing=True)
        elif thing.whereabouts:
            self._locate(address, thing.whereabouts, standing=afresh)
        elif afresh:
            self._lose_track_of(address)

    def _locate(self, person: str, where: Whereabouts, *, standing: bool) -> None:
        """Report a person's place, each field with its true age, however long the hub was away."""
        by_age: dict[float, State] = defaultdict(dict)
        for field, value, since in (
            (HOME, where.place == AT_HOME, where.home_since),
            (PLACE, where.place, where.place_since),
        ):
            by_age[max(self._turn.now - self._clock.steady(since), 0)][field] = value
        for age, state in by_age.items():
            self._place(person, state, age, standing=standing)

    def _place(self, person: str, state: State, max_age: float, *, standing: bool) -> None:
        known = self._state(person)
        changed = {f: state[f] for f in (HOME, PLACE) if f in state and state[f] != known.get(f)}
        if changed:
            self._report(
                person, changed, max_age, standing=standing or changed.keys().isdisjoint(known)
            )

    def _lose_track_of(self, person: str) -> None:
        fields = list(self._state(person))
        for field in fields:
            self._things.forget(person, field)
        self._reporter.unknown(person, fields)

    def _state(self, address: str) -> State:
        known = self._things.known.get(address)
        return known.state if known else {}
