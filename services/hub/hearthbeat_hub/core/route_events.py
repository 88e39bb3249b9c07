"""Passes each event from a route to the parts of the core that need it, in a fixed order."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import assert_never

from hearthbeat_hub import route
from hearthbeat_hub.core.delivery.confirmer import Confirmer
from hearthbeat_hub.core.delivery.write_queues import WriteQueues
from hearthbeat_hub.core.observation.liveness_checks import LivenessChecks
from hearthbeat_hub.core.observation.locks import Locks
from hearthbeat_hub.core.observation.reachability import Reachability
from hearthbeat_hub.core.observation.recorder import Recorder
from hearthbeat_hub.core.observation.silences import Silences
from hearthbeat_hub.core.observation.things import JAMMED, LOCKED, Things
from hearthbeat_hub.core.observation.wall_switches import WallSwitches
from hearthbeat_hub.core.platform.health import HealthReporter
from hearthbeat_hub.core.platform.installer import Installer
from hearthbeat_hub.core.platform.own_things import OwnThings
from hearthbeat_hub.core.platform.pairing import PairingRequests
from hearthbeat_hub.core.platform.thing_reporter import ThingReporter
from hearthbeat_hub.core.triggers.triggers import Triggers
from hearthbeat_hub.core.turn import Turn
from hearthbeat_hub.journal.entries import RowKind
from hearthbeat_hub.routes import Routes
from hearthbeat_model.own_things import is_variable
from hearthbeat_model.readings import sifted
from hearthbeat_model.state import ReadOutcome, State


@dataclass(frozen=True, slots=True, kw_only=True)
class RouteEventDispatcher:
    turn: Turn
    routes: Routes
    things: Things
    recorder: Recorder
    reporter: ThingReporter
    health: HealthReporter
    own_things: OwnThings
    reachability: Reachability
    silences: Silences
    checks: LivenessChecks
    wall_switches: WallSwitches
    locks: Locks
    confirmer: Confirmer
    write_queues: WriteQueues
    triggers: Triggers
    pairing: PairingRequests
    installer: Installer
    _introduced: set[str] = field(default_factory=set)
    """The things that `_read_newcomers` has already considered."""

    def handle(self, event: route.RouteEvent) -> None:
        match event:
            case route.Reported():
                if not self.routes.to(event.address).up:
                    # After a stall, delayed reports arrive before the route says that it is up
                    # again.
                    self.write_queues.expect_route(self.routes.name_of(event.address))
                self.reported(event.address, event.state, event.max_age, standing=event.standing)
            case route.Pressed():
                self.recorder.note(event.address, RowKind.PRESSED, event.action, event.max_age)
                self.triggers.pressed(event.address, event.action, event.max_age)
            case route.Heard():
                self.reported(event.address, {}, event.max_age)
            case route.ReadFinished():
                if event.outcome is ReadOutcome.NO_ANSWER:
                    self.wall_switches.missed(event.address)
                    self.things.missed(event.address)
                    self._regroup(self.things.groups.holding.get(event.address, ()))
                self.checks.read_ended(event)
                self.reachability.read_ended(event)
                self.things.read_finished(event)
            case route.PoweredUp():
                self.wall_switches.powered_up(event.address)
            case route.WriteFailed():
                self.confirmer.troubled(event)
            case route.InventoryChanged():
                self.things.take_inventory(event.things, self.silences.seconds)
                self.own_things.inventory_changed()
                self.reporter.inventory_changed()
                self.health.of_skipped(event.skipped)
                self.silences.review()
                self.checks.review()
                self.reachability.review()
                self._regroup(self.things.groups.members)
                self._read_newcomers()
            case route.RouteChanged():
                self._route_changed(event)
            case route.BridgesChanged():
                info = self.things.info
                names = [info[address].name for address in event.cut_off if address in info]
                self.health.of_bridges(event.route, names)
            case route.Suspected():
                self.reporter.suspect(event.address)
                self.reachability.suspected(event.address)
            case route.Doubted():
                self.recorder.note(event.address, RowKind.DOUBTED, event.assumed)
                self.reporter.unknown(
                    event.address, self.things.doubt(event.address, event.assumed)
                )
                self.locks.doubt(event.address)
                self._derive(self.things.groups.holding.get(event.address, ()))
            case route.Recalled():
                self.recorder.note(event.address, RowKind.RECALLED, event.state)
                self.reporter.unknown(event.address, self.things.recall(event.address, event.state))
            case route.Pong():
                self.things.ping_finished(event)
            case route.PairingAnswered():
                self.pairing.answered(event)
            case route.OwnerMark():
                self.installer.marked(event)
            case _:
                assert_never(event)

    def reported(
        self, address: str, said: State, max_age: float = 0, *, standing: bool = False
    ) -> None:
        """Store a thing's report, and then tell everything that depends on the thing."""
        state, ignored = sifted(self.locks.follow(address, said, live=not max_age))
        # A variable is read back after each write, and that must not count as a second reading.
        is_echo = is_variable(address) and self.things.has_said(address, state)
        self.things.record(
            address, state, ignored, self.silences.seconds, max_age, standing=standing
        )
        if route.LOCK_BETWEEN in said:
            self.reporter.unknown(address, [LOCKED])
        if standing or not is_echo:
            self.recorder.reported(address, state, max_age, standing=standing)
        self.reporter.heard(address, [*state, *ignored])
        self._derive(self.things.groups.holding.get(address, ()))
        self.checks.heard(address)
        self.reachability.heard(address, max_age)
        self.wall_switches.forget(address)
        if not max_age:
            self.confirmer.reported(address, state)
        before = self.things.take_recalled(address, state)
        self.triggers.dependants.reported(address, state, max_age, before, standing=standing)
        if JAMMED in state:
            self.write_queues.lock_changed(address)
        if address in self.own_things.concerned:
            self.own_things.reported(address, state, max_age, standing=standing)

    def jammed(self, address: str) -> None:
        self.turn.durable = True
        self.reported(address, {JAMMED: True})
        self.confirmer.jammed(address)

    def _route_changed(self, event: route.RouteChanged) -> None:
        self.recorder.route_changed(event)
        self.silences.set(event.route, listening=event.up)
        self.health.of_route(event.route, None if event.up else event.reason or "route_down")
        self.reachability.route_changed(event.route, up=event.up)
        self.triggers.start.review()
        if event.up:
            self.write_queues.route_started(event.route)
            self._read_newcomers()
            return
        for address in self.things.on_route(event.route):
            self.wall_switches.forget(address)
            self.locks.doubt(address)
            self.things.doubt(address, {})

    def _derive(self, groups: Iterable[str]) -> None:
        """Work out these groups' states again from their members', and report any change."""
        for group in groups:
            if (changed := self.things.derive(group)) is not None:
                state = self.things.known[group].state
                self.recorder.note(
                    group, RowKind.DERIVED, {f: state[f] for f in changed if f in state}
                )
                self.reporter.heard(group, [field for field in changed if field in state])
                self.reporter.unknown(group, [field for field in changed if field not in state])

    def _regroup(self, groups: Collection[str]) -> None:
        """Update the groups whose counted members may have changed, and their triggers."""
        self._derive(groups)
        for group in groups:
            self.triggers.dependants.regrouped(group)

    def _read_newcomers(self) -> None:
        """Most things say nothing until asked, and a new one should show its state at once."""
        self._introduced.intersection_update(self.things.info)
        for address, info in self.things.info.items():
            if address not in self._introduced and self.routes.to(address).up:
                self._introduced.add(address)
                if not (info.sleepy or info.members or self.things.known[address].state):
                    self.things.read(address, (), lambda _: None)
