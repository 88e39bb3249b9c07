"""The whole hub as one deterministic machine: events and the time go in, work comes out.

Give `handle` each event, then carry out `work` and hand back what its calls gave, until there is
none. `pump.py` does exactly that. Work comes in two phases, so that a command never waits for a
report: first the route's calls, then, once there are none left, the messages to the platform.
Its records must be saved before the rest of it is done. A hub built from the saved records carries
on from there, wherever the last one was killed.

A press travels `triggers` -> `runner` -> `strand` -> `steps` -> `lanes` -> the route, and its
result `evidence` -> `execution` -> `outbox`.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import assert_never

from hearthbeat_hub import outward, route
from hearthbeat_hub.core.clocks.platform_clock import PlatformClock
from hearthbeat_hub.core.delivery.confirmer import Confirmer
from hearthbeat_hub.core.delivery.connector_effects import ConnectorEffects
from hearthbeat_hub.core.delivery.outward_requests import OutwardRequests
from hearthbeat_hub.core.delivery.write_queues import WriteQueues
from hearthbeat_hub.core.evaluation.conditions import Judge
from hearthbeat_hub.core.evaluation.values import ValueSources
from hearthbeat_hub.core.observation.liveness_checks import LivenessChecks
from hearthbeat_hub.core.observation.locks import Locks
from hearthbeat_hub.core.observation.present_state import PresentState, present_of
from hearthbeat_hub.core.observation.reachability import Reachability
from hearthbeat_hub.core.observation.recorder import Recorder
from hearthbeat_hub.core.observation.silences import Silences
from hearthbeat_hub.core.observation.things import JAMMED, LOCKED, Things
from hearthbeat_hub.core.observation.wall_switches import WallSwitches
from hearthbeat_hub.core.platform.direct_requests import DirectRequests
from hearthbeat_hub.core.platform.health import HealthReporter
from hearthbeat_hub.core.platform.installer import Installer
from hearthbeat_hub.core.platform.offers import Offers
from hearthbeat_hub.core.platform.outbox import Outbox
from hearthbeat_hub.core.platform.own_things import OwnThings
from hearthbeat_hub.core.platform.pairing import PairingRequests
from hearthbeat_hub.core.platform.reading_uploader import ReadingUploader
from hearthbeat_hub.core.platform.thing_reporter import ThingReporter
from hearthbeat_hub.core.runs.context import RunContext
from hearthbeat_hub.core.runs.report import FINAL_SEQUENCE
from hearthbeat_hub.core.runs.runner import Runner
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.triggers.triggers import Triggers
from hearthbeat_hub.core.turn import IoCall, Now, ReadCall, Stored, Turn
from hearthbeat_hub.journal.entries import Journal, RowKind
from hearthbeat_hub.routes import Routes
from hearthbeat_model import run_messages as runs
from hearthbeat_model import template_engine
from hearthbeat_model import thing_messages as things
from hearthbeat_model.clock_messages import EchoReply
from hearthbeat_model.document import Message
from hearthbeat_model.own_things import is_variable
from hearthbeat_model.readings import sifted
from hearthbeat_model.rehearsal_messages import Rehearse
from hearthbeat_model.releases import Forget
from hearthbeat_model.state import ReadOutcome, State
from hearthbeat_model.templates import templates_in
from hearthbeat_model.topics import Channel


class Signal(Enum):
    CONNECTED = auto()
    DISCONNECTED = auto()
    STOPPING = auto()
    TICK = auto()
    """Nothing but time has passed. Send one at `next_due`, and now and then for clock steps."""
    WRITE_JOURNAL = auto()
    """Someone is about to read the journal."""


@dataclass(frozen=True, slots=True)
class Written:
    """The answer to a write call. They come back in the order of the calls."""

    refusal: str | None


@dataclass(frozen=True, slots=True)
class Loaded:
    """The answer to a load call."""

    records: Mapping[str, bytes]


FromShell = Signal | Written | Loaded
FromOutside = (
    outward.RequestEnded | outward.MessageReceived | outward.EventReceived | outward.Unheard
)
Event = FromShell | route.RouteEvent | FromOutside | runs.RunsDown | things.ThingsDown


@dataclass(frozen=True, slots=True)
class Work:
    records: Mapping[str, bytes | None]
    """To be saved as one; None deletes."""
    durable: bool
    """The records must outlast a power cut, and not only the process."""
    calls: Sequence[IoCall]
    messages: Sequence[tuple[Channel, Message]]


class Hub:
    def __init__(
        self,
        hub_id: str,
        routes: Routes,
        stored: Stored,
        now: Now,
        *,
        boot: str,
        seed: int,
        check_every: float = 0,
        render: template_engine.Renderer = template_engine.render,
        prepare: Callable[[Iterable[str]], None] | None = None,
        journal: Journal | None = None,
    ) -> None:
        """Start from the saved records, of which those under `outbox.PREFIX` may be left out.

        The hub only asks questions of `routes`. `boot` names the origin of monotonic time, or is
        empty if that is unknown. `seed` gives the ids, so it must differ at every start. A mains
        thing that has been silent for `check_every` seconds is read, unless that is 0. `render`
        works out templates, and `prepare` learns of them as they are installed. All that the hub
        hears goes into the `journal`, if it has one.
        """
        self._routes = routes
        self._render, self._prepare = render, prepare
        self._turn = turn = Turn(stored, now, boot, seed)
        self._health = HealthReporter(turn, routes)
        self._clock = PlatformClock(turn, self._clock_changed)
        self._things = Things(turn, routes, stored)
        self._recorder = Recorder(turn, journal, self._things, routes)
        self._readings = ReadingUploader(turn, routes, journal, self._recorder, stored)
        self._reporter = ThingReporter(turn, self._things, self._recorder, self._readings)
        self._own_things = OwnThings(
            turn, self._clock, routes.own, self._things, self._reporter, stored, self._reported
        )
        self._reachability = Reachability(turn, routes, self._things, stored, self._recorder)
        self._recorder.start(self._reachability.offline)
        self._silences = Silences(
            turn, routes, self._things, stored, self._reporter, self._reachability.silent_for_a_day
        )
        self._locks = Locks(turn, self._things, self._jammed)
        self._confirmer = Confirmer(turn, routes, self._things, self._locks, self._reporter.suspect)
        self._write_queues = WriteQueues(
            turn, routes, self._things, self._locks, self._confirmer, self._reporter.suspect
        )
        self._checks = LivenessChecks(
            turn, routes, self._things, self._reporter, self._write_queues.are_busy, check_every
        )
        self._wall_switches = WallSwitches(
            turn, routes, self._things, self._reporter.inventory_changed
        )
        self._direct = DirectRequests(
            turn, self._clock, self._things, self._locks, self._write_queues, stored
        )
        self._pairing = PairingRequests(turn, self._clock, routes, stored)
        self._effects = ConnectorEffects(turn, self._clock)
        self._outbox = Outbox(turn, stored, lambda: self._installer.runs_became_known())
        self._installer: Installer = Installer(
            turn, hub_id, stored, self._set_changed, self._open_runs
        )
        judge = Judge(self._sources)
        self._triggers: Triggers = Triggers(
            turn, routes, self._things, self._reachability, judge, stored, self._trigger
        )
        self._reach = OutwardRequests(turn, self._triggers.reached_out)
        context = RunContext(
            turn,
            self._things,
            judge,
            self._triggers,
            self._reachability,
            self._write_queues,
            self._effects,
            self._reach,
            self._outbox,
        )
        self._runner: Runner = Runner(context, self._installer)
        self._offers = Offers(turn, self._clock, self._installer, self._runner, stored)
        self._introduced: set[str] = set()
        self._runner.resume(stored)
        self._set_changed()
        turn.settle()

    def handle(self, event: Event, now: Now) -> None:
        if self._turn.set_time(now):
            self._clock.stepped()
        self._turn.settle()
        if isinstance(event, route.RouteEvent):
            self._from_route(event)
        elif isinstance(event, FromShell):
            self._from_shell(event)
        elif isinstance(event, FromOutside):
            self._from_outside(event)
        else:
            self._from_platform(event)
        self._turn.settle()

    def work(self) -> Work | None:
        turn = self._turn
        messages: list[tuple[Channel, Message]] = []
        if not turn.calls:
            turn.finish()
        calls, turn.calls = turn.calls, []
        if calls and all(isinstance(call, ReadCall) for call in calls):
            return Work({}, False, calls, messages)
        if not calls:
            messages, turn.messages = turn.messages, []
        records, durable, turn.durable = turn.take_records(), turn.durable, False
        return Work(records, durable, calls, messages) if records or calls or messages else None

    def next_due(self) -> float | None:
        """The monotonic time at which the hub next needs a tick."""
        return self._turn.next_due()

    def present(self, addresses: Iterable[str]) -> PresentState:
        offline = self._reachability.offline
        return present_of(self._turn, self._routes, self._things, offline, addresses)

    def _from_shell(self, event: FromShell) -> None:
        match event:
            case Written():
                self._write_queues.written(event.refusal)
            case Loaded():
                self._outbox.loaded(event.records)
            case Signal.TICK:
                if self._runner.runs:
                    self._turn.save_time()
            case Signal.CONNECTED:
                self._turn.connected = True
                self._clock.connected()
                self._installer.send_receipt()
                self._reporter.connected()
                self._readings.connected()
                self._health.tell()
                self._outbox.send_again()
                self._runner.connected()
                self._effects.connected()
            case Signal.DISCONNECTED:
                self._turn.connected = False
                self._readings.disconnected()
            case Signal.STOPPING:
                self._turn.save_postponed()
                self._recorder.write()
            case Signal.WRITE_JOURNAL:
                self._turn.afterwards("journal", self._recorder.write)
            case _:
                assert_never(event)

    def _from_route(self, event: route.RouteEvent) -> None:
        match event:
            case route.Reported():
                if not self._routes.to(event.address).up:
                    # After a stall, what was held up comes ahead of the proof that it is over.
                    self._write_queues.expect_route(self._routes.name_of(event.address))
                self._reported(event.address, event.state, event.max_age, standing=event.standing)
            case route.Pressed():
                self._recorder.note(event.address, RowKind.PRESSED, event.action, event.max_age)
                self._triggers.pressed(event.address, event.action, event.max_age)
            case route.Heard():
                self._reported(event.address, {}, event.max_age)
            case route.ReadFinished():
                if event.outcome is ReadOutcome.NO_ANSWER:
                    self._wall_switches.missed(event.address)
                    self._things.missed(event.address)
                    self._regroup(self._things.groups.holding.get(event.address, ()))
                self._checks.read_ended(event)
                self._reachability.read_ended(event)
                self._things.read_finished(event)
            case route.PoweredUp():
                self._wall_switches.powered_up(event.address)
            case route.WriteFailed():
                self._confirmer.troubled(event)
            case route.InventoryChanged():
                self._things.take_inventory(event.things, self._silences.seconds)
                self._own_things.inventory_changed()
                self._reporter.inventory_changed()
                self._health.of_skipped(event.skipped)
                self._silences.review()
                self._checks.review()
                self._reachability.review()
                self._regroup(self._things.groups.members)
                self._read_newcomers()
            case route.RouteChanged():
                self._route_changed(event)
            case route.BridgesChanged():
                info = self._things.info
                names = [info[address].name for address in event.cut_off if address in info]
                self._health.of_bridges(event.route, names)
            case route.Suspected():
                self._reporter.suspect(event.address)
                self._reachability.suspected(event.address)
            case route.Doubted():
                self._recorder.note(event.address, RowKind.DOUBTED, event.assumed)
                self._reporter.unknown(
                    event.address, self._things.doubt(event.address, event.assumed)
                )
                self._locks.doubt(event.address)
                self._derive(self._things.groups.holding.get(event.address, ()))
            case route.Recalled():
                self._recorder.note(event.address, RowKind.RECALLED, event.state)
                self._reporter.unknown(
                    event.address, self._things.recall(event.address, event.state)
                )
            case route.Pong():
                self._things.ping_finished(event)
            case route.PairingAnswered():
                self._pairing.answered(event)
            case route.OwnerMark():
                self._installer.marked(event)
            case _:
                assert_never(event)

    def _from_outside(self, event: FromOutside) -> None:
        match event:
            case outward.RequestEnded():
                self._reach.ended(event)
            case outward.MessageReceived() | outward.EventReceived():
                self._recorder.outside(event)
                self._triggers.outside(event)
            case outward.Unheard():
                self._health.of_unheard(event.subjects)
            case _:
                assert_never(event)

    def _from_platform(self, message: runs.RunsDown | things.ThingsDown) -> None:
        match message:
            case runs.Offer():
                self._offers.offered(message)
            case runs.Cancel():
                self._offers.cancel(message.run_id)
            case runs.RunStored():
                if message.sequence >= FINAL_SEQUENCE:
                    self._outbox.stored(message.run_id)
            case runs.NoticeStored():
                self._outbox.stored(message.id)
            case runs.EffectAnswer():
                self._effects.answered(message)
            case runs.Chunk():
                self._installer.take(message)
            case runs.ReceiptStored():
                self._installer.receipt_stored(message)
            case Rehearse():
                pass  # The shell gives it to a process of its own.
            case Forget():
                pass  # The shell stops for it, and a new core starts from nothing.
            case things.Command():
                self._direct.command(message)
            case things.Read():
                self._direct.read(message)
            case things.Hold():
                self._own_things.take(message)
            case things.Pair():
                self._pairing.request(message)
            case things.StatesStored():
                self._reporter.states_stored(message.id)
            case things.HealthStored():
                self._health.stored(message.id)
            case things.InventoryStored():
                self._reporter.inventory_stored(message)
            case things.RecountStored():
                self._readings.recount_stored(message.id)
            case things.Resync():
                self._reporter.resync()
                self._health.tell()
                self._silences.retell()
            case EchoReply():
                self._clock.replied(message)
            case _:
                assert_never(message)

    def _route_changed(self, event: route.RouteChanged) -> None:
        self._recorder.route_changed(event)
        self._silences.set(event.route, listening=event.up)
        self._health.of_route(event.route, None if event.up else event.reason or "route_down")
        self._reachability.route_changed(event.route, up=event.up)
        self._triggers.start.review()
        if event.up:
            self._write_queues.route_started(event.route)
            self._read_newcomers()
            return
        for address in self._things.on_route(event.route):
            self._wall_switches.forget(address)
            self._locks.doubt(address)
            self._things.doubt(address, {})

    def _reported(
        self, address: str, said: State, max_age: float = 0, *, standing: bool = False
    ) -> None:
        state, ignored = sifted(self._locks.follow(address, said, live=not max_age))
        # A variable is read back after each write, which is no second reading.
        is_echo = is_variable(address) and self._things.has_said(address, state)
        self._things.record(
            address, state, ignored, self._silences.seconds, max_age, standing=standing
        )
        if route.LOCK_BETWEEN in said:
            self._reporter.unknown(address, [LOCKED])
        if standing or not is_echo:
            self._recorder.reported(address, state, max_age, standing=standing)
        self._reporter.heard(address, [*state, *ignored])
        self._derive(self._things.groups.holding.get(address, ()))
        self._checks.heard(address)
        self._reachability.heard(address, max_age)
        self._wall_switches.forget(address)
        if not max_age:
            self._confirmer.reported(address, state)
        before = self._things.take_recalled(address, state)
        self._triggers.dependants.reported(address, state, max_age, before, standing=standing)
        if JAMMED in state:
            self._write_queues.lock_changed(address)
        if address in self._own_things.concerned:
            self._own_things.reported(address, state, max_age, standing=standing)

    def _derive(self, groups: Iterable[str]) -> None:
        for group in groups:
            if (changed := self._things.derive(group)) is not None:
                state = self._things.known[group].state
                self._recorder.note(
                    group, RowKind.DERIVED, {f: state[f] for f in changed if f in state}
                )
                self._reporter.heard(group, [field for field in changed if field in state])
                self._reporter.unknown(group, [field for field in changed if field not in state])

    def _regroup(self, groups: Collection[str]) -> None:
        self._derive(groups)
        for group in groups:
            self._triggers.dependants.regrouped(group)

    def _jammed(self, address: str) -> None:
        self._turn.durable = True
        self._reported(address, {JAMMED: True})
        self._confirmer.jammed(address)

    def _read_newcomers(self) -> None:
        """Most things say nothing until asked, and a new one should show its state at once."""
        self._introduced.intersection_update(self._things.info)
        for address, info in self._things.info.items():
            if address not in self._introduced and self._routes.to(address).up:
                self._introduced.add(address)
                if not (info.sleepy or info.members or self._things.known[address].state):
                    self._things.read(address, (), lambda _: None)

    def _set_changed(self) -> None:
        home = self._installer.home
        if self._prepare:
            computing = [plan.routine for plan in self._installer.plans.values() if not plan.plain]
            self._prepare(source for _, source in templates_in(computing))
        self._triggers.install(home, self._installer.plans)
        if self._installer.deposed or (home and not home.epoch and not home.routines):
            self._runner.stop_all("not_owner")
        elif home:
            self._runner.cancel_withdrawn()

    def _clock_changed(self) -> None:
        self._recorder.clock_changed()
        clock = self._turn.clock
        missed_downtime = clock.take_missed_downtime()
        self._things.date_back(missed_downtime or 0)
        self._runner.clock_changed(missed_downtime)
        self._triggers.clock_changed(missed_downtime)
        if not clock.checking:
            self._health.of_clock(wrong=clock.wrong)
            self._outbox.send_again()

    def _trigger(self, routine_id: str, occasion: Occasion) -> bool:
        return self._runner.trigger(routine_id, occasion)

    def _open_runs(self) -> tuple[str, ...] | None:
        ended = self._outbox.run_ids
        return None if ended is None else (*self._runner.runs, *ended)

    def _sources(self) -> ValueSources:
        home = self._installer.home
        assert home is not None
        return ValueSources(self._things, self._turn.clock, self._triggers, home, self._render)
