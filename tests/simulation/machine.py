"""A computer that runs the hub's real core, with a disk, clocks and a link that can all fail."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from math import inf

from hearthbeat_hub.core.hub import Event, Hub, Signal
from hearthbeat_hub.core.platform import outbox
from hearthbeat_hub.core.platform.installer import SET
from hearthbeat_hub.core.pump import pump
from hearthbeat_hub.core.runs.execution import Execution
from hearthbeat_hub.core.turn import Now
from hearthbeat_hub.outward import (
    ActionRequest,
    EventReceived,
    Interests,
    MessageReceived,
    OutwardRequest,
    PublishRequest,
    RequestEnded,
)
from hearthbeat_hub.route import Pressed, Reported, RouteChanged, RouteEvent
from hearthbeat_hub.routes import Routes
from hearthbeat_model.connectors import SayOperation
from hearthbeat_model.document import Message
from hearthbeat_model.run import ActionResult, Cause
from hearthbeat_model.run_messages import RUNS_DOWN, EffectRequest
from hearthbeat_model.state import State, Value
from hearthbeat_model.thing_messages import THINGS_DOWN, Hold
from hearthbeat_model.topics import Channel
from tests.simulation.auditor import Auditor
from tests.simulation.checks import Actor
from tests.simulation.crashes import Disk, Fuse, Killed
from tests.simulation.house import BLIND, COUNT, LEAK, OUTSIDE, WINDOW, House
from tests.simulation.radio import Radio
from tests.simulation.stall import Stall
from tests.simulation.world import NOON, Alarm, World

DOWNTIMES = (*(0.2, 1, 4) * 7, 15, 15, 45, 700)
# A hub's clock keeps to one date or is in 1970, so that a daily trigger has one occasion.
BOOT_ERRORS = (-NOON, -NOON, -5 * 3600, -5 * 3600, 5 * 3600, -90, 90, 0)
# How long a hub must give the platform to correct its clock.
PATIENCE = 9.9
OUTSIDE_DELAYS = (0.05, 0.05, 0.05, 1, 4, 20)


class _Runs(dict[str, Execution]):
    """Stands in for the runner's table of runs, and reports each new run."""

    def __init__(self, runs: dict[str, Execution], on_birth: Callable[[Execution], None]) -> None:
        super().__init__(runs)
        self._on_birth = on_birth

    def __setitem__(self, id: str, execution: Execution) -> None:
        super().__setitem__(id, execution)
        self._on_birth(execution)


class _OpenHub(Hub):
    """Nothing on the wire says whose a write is, so this much is read from inside."""

    def open(self, on_birth: Callable[[Execution], None]) -> list[Execution]:
        """Gives the runs that it has had already, of which some may be over."""
        self._runner.runs = _Runs(self._runner.runs, on_birth)
        return self._early

    def _set_changed(self) -> None:
        # The hub is still starting.
        if not isinstance(runs := self._runner.runs, _Runs):
            self._early = list(runs.values())
            self._runner.runs = _Runs(runs, self._early.append)
        super()._set_changed()

    @property
    def has_platform_time(self) -> bool:
        return self._turn.clock.confirmed

    @property
    def has_unsent_reports(self) -> bool:
        return any(known.news is not None for known in self._things.known.values())

    def owner_of(self, write: State) -> str:
        return next(job.owner for job, sent in self._write_queues._leaving if sent is write)

    def asker_of(self, token: str) -> str:
        return str(inspect.getclosurevars(self._reach._open[token]).nonlocals["execution"].run.id)


class Machine:
    def __init__(
        self,
        id: str,
        world: World,
        house: House,
        auditor: Auditor,
        times: Mapping[str, int],
        uplink: Callable[[str, Channel, Message], None],
        own_things: Callable[[], Hold],
    ) -> None:
        """`times` has the second at which each routine's time trigger is due."""
        self.id = id
        self.fuse = Fuse()
        self.disk = Disk(self.fuse)
        self.load = self.disk.load
        self.stall, self.route_stall, self.link_stall = Stall(world), Stall(world), Stall(world)
        self.slow_saves: list[float] = []
        """How long each of the next saves takes, the last first."""
        self._world = world
        self._house = house
        self._auditor = auditor
        self._times = times
        self._uplink = uplink
        self._own_things = own_things
        self._hub: _OpenHub | None = None
        self._alarm = Alarm(world, lambda: self.step(Signal.TICK))
        self._booted = -1.0
        self._down_since = inf
        """When the hub died, if it has not got through a turn since."""
        self._clock_error = self._error_seen = self._some_error(0.25, 0.0)
        self._patient_until = -inf
        self._online = self._in_range = True
        self._effects: set[str] = set()
        self._actors: dict[str, Actor] = {}
        self._heard: dict[Cause, float] = {}
        """When the latest press and opening that have reached the hub really happened."""
        house.listeners.append(lambda event: self._radio.overhear(event))
        self._start()

    @property
    def owes_nothing(self) -> bool:
        owed = ("run/", "plan/", outbox.PREFIX)
        still = self.stall.on or self.route_stall.on or self.link_stall.on
        if not self._hub or still or self._hub.has_unsent_reports:
            return False
        return not any(key.startswith(owed) for key in self.disk.records)

    def receive(self, channel: Channel, data: bytes) -> None:
        def arrive() -> None:
            if self._online and self._hub:
                kinds = RUNS_DOWN if channel is Channel.RUNS else THINGS_DOWN
                self.step(kinds.validate_json(data))

        self.link_stall.then(arrive)

    def step(self, *events: Event) -> None:
        self.stall.then(lambda: self._pump(*events))

    def send_own_things(self) -> None:
        self.receive(Channel.THINGS, self._own_things().encode())

    # Faults

    def die(self) -> None:
        if self._hub is None:
            return
        world, self._hub = self._world, None
        self._down_since = min(self._down_since, world.now)
        self.stall.forget()
        downtime = world.dice.choice(DOWNTIMES)
        if world.chance(0.5):
            world.note("faults: hubs killed", self.id)
        else:
            self._cut_power(downtime)
        world.after(downtime, lambda: self.stall.then(self._start))

    def set_clock(self, error: float) -> None:
        if self._hub is None or self.stall.on:
            return
        self._world.note("faults: hub clock steps", self.id, error)
        self._clock_error, self._error_seen = error, min(error, self._error_seen)
        self._patient_until = self._world.now + PATIENCE * self._online
        self.step(Signal.TICK)

    def set_online(self, online: bool) -> None:
        if online != self._online:
            self._online = online
            self.step(Signal.CONNECTED if online else Signal.DISCONNECTED)
            self.send_own_things()

    def set_in_range(self, in_range: bool) -> None:
        """Whether Zigbee2MQTT and the home's broker are there."""

        def notice() -> None:
            if self._hub and self._in_range != self._radio.up:
                up = self._radio.up = self._in_range
                marks = [self._house.mark] if up and self._house.mark else []
                self._pump(RouteChanged(up), *marks)

        self._in_range = in_range
        self.stall.then(notice)

    # What the pump calls

    def now(self) -> Now:
        now = self._world.now
        return Now(NOON + now + self._clock_error, now - self._booted)

    def save(self, records: Mapping[str, bytes | None], *, durable: bool) -> None:
        if data := records.get(SET):
            self._auditor.installed(self.id, data)
        self.disk.save(records, durable=durable)
        if self.slow_saves and (seconds := self.slow_saves.pop()):
            self._world.note("faults: stalls between a save and a send", self.id, seconds)
            self.stall.sit_out(seconds)

    def send(self, channel: Channel, message: Message) -> None:
        self.fuse.burn()
        if isinstance(message, EffectRequest) and message.id not in self._effects:
            assert isinstance(message.operation, SayOperation)
            self._effects.add(message.id)
            time_left = message.expires_at.timestamp() - NOON - self._world.now
            self._auditor.spoke(self._actors[message.run_id], message.operation.text, time_left)
        self.link_stall.then(partial(self._uplink, self.id, channel, message))

    def reach(self, token: str, request: OutwardRequest) -> None:
        hub = self._hub
        assert hub
        self.flush_route()  # A real request leaves after the writes of its turn.
        self.fuse.burn()
        if isinstance(request, ActionRequest):
            sent = request.data
        else:
            sent = request.payload if isinstance(request, PublishRequest) else request.body
        run_id, act = hub.asker_of(token), (OUTSIDE, sent["number"])
        self._auditor.acted(self._actors[run_id], act)
        self.fuse.burn()

        def answer() -> None:
            self._auditor.answered(run_id, act)
            self.stall.then(lambda: self._hub is hub and self._pump(RequestEnded(token, result)))

        result = self._world.dice.choice((*[ActionResult.ACCEPTED] * 6, ActionResult.FAILED))
        self._world.after(self._world.dice.choice(OUTSIDE_DELAYS), answer)

    def listen(self, interests: Interests) -> None:
        """The house tells it of every message and event, wanted or not."""

    def flush_route(self) -> None:
        assert self._hub
        while self._radio.unsent:
            self.fuse.burn()
            address, write = self._radio.unsent.popleft()
            owner, [value] = self._hub.owner_of(write), write.values()
            if owner in self._actors:
                self._auditor.acted(self._actors[owner], (address, value))
            else:
                self._auditor.commanded(self.id, owner, (address, value))
            self.route_stall.then(partial(self._reach_the_house, owner, address, value))
            self.fuse.burn()

    def _count(
        self, write: Callable[..., list[RouteEvent]], address: str, set: State, *rest: object
    ) -> list[RouteEvent]:
        """A write to the variable, which the hub's own route carries out."""
        assert self._hub
        # Writes to devices that were called for before it may not have left yet.
        self.flush_route()
        events = write(address, set, *rest)
        if isinstance(events[0], Reported):
            [value] = set.values()
            self._auditor.acted(self._actors[self._hub.owner_of(set)], (COUNT, value))
            self._house.count(value)
        return events

    def _reach_the_house(self, owner: str, address: str, value: Value) -> None:
        self._auditor.arrived(owner, (address, value))
        self._house.write(self.id, address, value)

    def _pump(self, *events: Event) -> None:
        if (hub := self._hub) is None:
            return
        try:
            pump(hub, self._routes, self, events, self.now())
        except Killed:
            self.die()
            return
        self._error_seen, self._down_since = self._clock_error, inf
        if (due := hub.next_due()) is not None:
            self._alarm.set(due - self.now().monotonic)

    def _hear(self, radio: Radio, *events: Event) -> None:
        if radio is not self._radio or self._hub is None:
            return
        match events[0]:
            case Pressed(max_age=age):
                self._heard[Cause.BUTTON] = self._world.now - age
            case Reported(address, state, age) if address == WINDOW:
                causes = (Cause.STATE, Cause.TEMPLATE) if any(state.values()) else ()
                self._heard |= dict.fromkeys((*causes, Cause.CHANGE), self._world.now - age)
            case MessageReceived(max_age=age) | EventReceived(max_age=age):
                self._heard |= dict.fromkeys((Cause.MQTT, Cause.EVENT), self._world.now - age)
        self._pump(*events)
        if isinstance(events[0], Reported) and LEAK in events[0].state:
            self._auditor.alarms.heard(
                self.id, wet=bool(events[0].state[LEAK]), saved=bool(self._hub)
            )

    def _born(self, execution: Execution) -> None:
        assert self._hub
        routine, run, now = execution.plan.routine, execution.run, self._world.now
        cause = run.occasion.cause
        occasion = self._heard.get(cause)
        if cause is Cause.TIME and (self._hub.has_platform_time or now < self._patient_until):
            occasion = self._times[routine.id]
        actor = Actor(run.id, self.id, now, occasion, routine.id, routine.v, cause)
        self._actors[run.id] = actor

    def _some_error(self, chance: float, otherwise: float) -> float:
        if not self._world.chance(chance):
            return otherwise
        error = self._world.dice.choice(BOOT_ERRORS)
        self._world.note("faults: wrong clocks at boot", self.id, error)
        return error

    def _cut_power(self, downtime: float) -> None:
        world, unflushed = self._world, self.disk.unflushed
        lost = unflushed if world.chance(0.5) else world.dice.randint(0, unflushed)
        world.note("faults: hub power cuts", self.id, f"lost {lost} saves")
        self.disk.cut_power(lost)
        if lost:
            self._auditor.alarms.saves_lost(self.id)
        self._booted = world.now + downtime
        has_no_battery = world.chance(0.3)
        error = self._some_error(0.3, self._error_seen - downtime * has_no_battery)
        leaps = error > self._error_seen
        self._auditor.power_cut(self.id, down_since=self._down_since, clock_leaps=leaps)
        self._clock_error = self._error_seen = error

    def _start(self) -> None:
        world = self._world
        world.note("hub starts", self.id)
        radio = self._radio = Radio(
            world, self._house, self.route_stall, self.stall, lambda *e: self._hear(radio, *e)
        )
        stored, seed = self.disk.for_a_start(), world.dice.getrandbits(64)
        self._patient_until = world.now + PATIENCE
        routes = self._routes = Routes({"": radio})
        routes.own.write = partial(self._count, routes.own.write)
        self._auditor.boots[self.id] += 1
        self._hub = _OpenHub(self.id, routes, stored, self.now(), boot=str(self._booted), seed=seed)
        for execution in self._hub.open(self._born):
            if execution.run.id not in self._actors:
                self._born(execution)
        self._pump(Signal.CONNECTED if self._online else Signal.TICK)
        self.set_in_range(self._in_range)
        self.send_own_things()
        for thing in (WINDOW, BLIND):
            world.after(world.dice.uniform(0, 2), partial(self._house.report, thing))
