"""The whole hub as one deterministic machine: events and the time go in, work comes out.

Give `handle` each event, then carry out `work` and hand back what its calls gave, until there is
none. `pump.py` does exactly that. Work comes in two phases, so that a command never waits for a
report: first the route's calls, then, once there are none left, the messages to the platform. The
records of a `Work` must be saved before its calls and messages are made. A hub built from the saved
records carries on from there, wherever the last one was killed.

A button press travels `route_events` -> `triggers` -> `runner` -> `strand` -> `steps` ->
`write_queues` -> the route. Its result travels `confirmer` -> `execution` -> `outbox`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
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
from hearthbeat_hub.core.observation.things import Things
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
from hearthbeat_hub.core.route_events import RouteEventDispatcher
from hearthbeat_hub.core.runs.context import RunContext
from hearthbeat_hub.core.runs.report import FINAL_SEQUENCE
from hearthbeat_hub.core.runs.runner import Runner
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.triggers.triggers import Triggers
from hearthbeat_hub.core.turn import IoCall, Now, ReadCall, Stored, Turn
from hearthbeat_hub.journal.entries import Journal
from hearthbeat_hub.routes import Routes
from hearthbeat_model import run_messages as runs
from hearthbeat_model import template_engine
from hearthbeat_model import thing_messages as things
from hearthbeat_model.clock_messages import EchoReply
from hearthbeat_model.document import Message
from hearthbeat_model.rehearsal_messages import Rehearse
from hearthbeat_model.releases import Forget
from hearthbeat_model.state import State
from hearthbeat_model.templates import templates_in
from hearthbeat_model.topics import Channel


class Signal(Enum):
    CONNECTED = auto()
    DISCONNECTED = auto()
    STOPPING = auto()
    TICK = auto()
    """Only time has passed. Send a tick at `next_due`, and now and then to notice clock steps."""
    WRITE_JOURNAL = auto()
    """Someone is about to read the journal."""


@dataclass(frozen=True, slots=True)
class Written:
    """The answer to a write call. Answers come back in the order of the calls."""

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
    """The records to save in one transaction. None deletes a record."""
    durable: bool
    """The records must outlast a power cut, and not only the process."""
    calls: Sequence[IoCall]
    messages: Sequence[tuple[Channel, Message]]


class Hub:
    """Builds the parts of the core, and passes each event to the part that it concerns."""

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
        locks = Locks(turn, self._things, self._jammed)
        confirmer = Confirmer(turn, routes, self._things, locks, self._reporter.suspect)
        self._write_queues = WriteQueues(
            turn, routes, self._things, locks, confirmer, self._reporter.suspect
        )
        checks = LivenessChecks(
            turn, routes, self._things, self._reporter, self._write_queues.are_busy, check_every
        )
        wall_switches = WallSwitches(turn, routes, self._things, self._reporter.inventory_changed)
        self._direct = DirectRequests(
            turn, self._clock, self._things, locks, self._write_queues, stored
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
        self._route_events: RouteEventDispatcher = RouteEventDispatcher(
            turn=turn,
            routes=routes,
            things=self._things,
            recorder=self._recorder,
            reporter=self._reporter,
            health=self._health,
            own_things=self._own_things,
            reachability=self._reachability,
            silences=self._silences,
            checks=checks,
            wall_switches=wall_switches,
            locks=locks,
            confirmer=confirmer,
            write_queues=self._write_queues,
            triggers=self._triggers,
            pairing=self._pairing,
            installer=self._installer,
        )
        self._runner.resume(stored)
        self._set_changed()
        turn.settle()

    def handle(self, event: Event, now: Now) -> None:
        if self._turn.set_time(now):
            self._clock.stepped()
        self._turn.settle()
        if isinstance(event, route.RouteEvent):
            self._route_events.handle(event)
        elif isinstance(event, FromShell):
            self._from_shell(event)
        elif isinstance(event, FromOutside):
            self._from_outside(event)
        else:
            self._from_platform(event)
        self._turn.settle()

    def work(self) -> Work | None:
        """The next batch of work for the shell, or None if there is no more."""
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
                # The shell runs a rehearsal in a process of its own.
                pass
            case Forget():
                # The shell stops the core for this order, and a new core starts from nothing.
                pass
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

    def _set_changed(self) -> None:
        """Bring triggers and runs into line with the installed set of routines."""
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

    # These are callbacks for parts that are built before the part that they must call.

    def _reported(
        self, address: str, said: State, max_age: float = 0, *, standing: bool = False
    ) -> None:
        self._route_events.reported(address, said, max_age, standing=standing)

    def _jammed(self, address: str) -> None:
        self._route_events.jammed(address)

    def _trigger(self, routine_id: str, occasion: Occasion) -> bool:
        return self._runner.trigger(routine_id, occasion)

    def _open_runs(self) -> tuple[str, ...] | None:
        ended = self._outbox.run_ids
        return None if ended is None else (*self._runner.runs, *ended)

    def _sources(self) -> ValueSources:
        home = self._installer.home
        assert home is not None
        return ValueSources(self._things, self._turn.clock, self._triggers, home, self._render)
