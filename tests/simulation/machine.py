"""A computer that runs the hub's real core, with a disk, clocks and a link that can all fail."""

from collections.abc import Callable, Mapping

from hearthbeat_hub.core import outbox
from hearthbeat_hub.core.execution import Execution
from hearthbeat_hub.core.hub import Event, Hub, Signal
from hearthbeat_hub.core.installer import SET
from hearthbeat_hub.core.pump import pump
from hearthbeat_hub.core.turn import Now
from hearthbeat_hub.route import RouteChanged
from hearthbeat_model.connectors import SayOperation
from hearthbeat_model.document import Message
from hearthbeat_model.run_messages import RUNS_DOWN, EffectRequest
from hearthbeat_model.state import State
from hearthbeat_model.thing_messages import THINGS_DOWN
from hearthbeat_model.topics import Channel
from tests.simulation.auditor import Actor, Auditor
from tests.simulation.crashes import Disk, Fuse, Killed
from tests.simulation.house import SPEAKER, WINDOW, House
from tests.simulation.radio import Radio
from tests.simulation.world import NOON, Alarm, World

DOWNTIMES = (*(0.2, 1, 4) * 7, 15, 15, 45, 700)


class _Runs(dict[str, Execution]):
    """The runner's runs, which also keeps those that have ended."""

    def __init__(self, runs: dict[str, Execution], on_birth: Callable[[str], None]) -> None:
        super().__init__(runs)
        self._on_birth = on_birth
        self.ever = dict(runs)

    def __setitem__(self, id: str, execution: Execution) -> None:
        super().__setitem__(id, execution)
        self.ever[id] = execution
        self._on_birth(id)


class _OpenHub(Hub):
    """Nothing on the wire says whose a write is, so this much is read from inside."""

    def open(self, on_birth: Callable[[str], None]) -> None:
        self.runs = self._runner.runs = _Runs(self._runner.runs, on_birth)

    def owner_of(self, write: State) -> str:
        return next(job.owner for _, job, sent in self._lanes._leaving if sent is write)


class Machine:
    def __init__(
        self,
        id: str,
        world: World,
        house: House,
        auditor: Auditor,
        uplink: Callable[[str, Channel, Message], None],
    ) -> None:
        self.id = id
        self.fuse = Fuse()
        self.disk = Disk(self.fuse)
        self.load = self.disk.load
        self._world = world
        self._house = house
        self._auditor = auditor
        self._uplink = uplink
        self._hub: _OpenHub | None = None
        self._alarm = Alarm(world, lambda: self.step(Signal.TICK))
        self._booted = -1.0
        self._clock_error = self._error_seen = 0.0
        self._online = self._in_range = True
        self._effects: set[str] = set()
        self._births: dict[str, float] = {}
        house.listeners.append(self._overhear)
        self._start()

    @property
    def owes_nothing(self) -> bool:
        owed = ("run/", "plan/", outbox.PREFIX)
        return self._hub is not None and not any(k.startswith(owed) for k in self.disk.records)

    def receive(self, channel: Channel, data: bytes) -> None:
        if self._online and self._hub:
            self.step((RUNS_DOWN if channel is Channel.RUNS else THINGS_DOWN).validate_json(data))

    def step(self, *events: Event) -> None:
        if (hub := self._hub) is None:
            return
        now = self.now()
        try:
            pump(hub, self._radio, self, events, now)
        except Killed:
            self.die()
            return
        self._error_seen = self._clock_error
        if (due := hub.next_due()) is not None:
            self._alarm.set(due - now.monotonic)

    # Faults

    def die(self) -> None:
        if self._hub is None:
            return
        world, self._hub = self._world, None
        downtime = world.dice.choice(DOWNTIMES)
        if world.chance(0.5):
            world.note("faults: hubs killed", self.id)
        else:
            self._cut_power(downtime)
        world.after(downtime, self._start)

    def set_clock(self, error: float) -> None:
        self._world.note("faults: hub clock steps", self.id, error)
        self._clock_error, self._error_seen = error, min(error, self._error_seen)
        if self._hub is None and self._booted > self._world.now:
            self._clock_error = self._error_seen
        self.step(Signal.TICK)

    def set_online(self, online: bool) -> None:
        if online != self._online:
            self._online = online
            self.step(Signal.CONNECTED if online else Signal.DISCONNECTED)

    def set_in_range(self, in_range: bool) -> None:
        """Whether Zigbee2MQTT and the home's broker are there."""
        self._in_range = in_range
        if self._hub and in_range != self._radio.up:
            self._radio.up = in_range
            marks = [self._house.mark] if in_range and self._house.mark else []
            self.step(RouteChanged(in_range), *marks)

    # What the pump calls

    def save(self, records: Mapping[str, bytes | None], *, durable: bool) -> None:
        if data := records.get(SET):
            self._auditor.installed(self.id, data)
        self.disk.save(records, durable=durable)

    def send(self, channel: Channel, message: Message) -> None:
        self.fuse.burn()
        if isinstance(message, EffectRequest) and message.id not in self._effects:
            assert isinstance(message.operation, SayOperation)
            self._effects.add(message.id)
            self._auditor.acted(self._actor(message.run_id), (SPEAKER, message.operation.text))
        self._uplink(self.id, channel, message)

    def flush_route(self) -> None:
        assert self._hub
        while self._radio.unsent:
            self.fuse.burn()
            address, write = self._radio.unsent.popleft()
            owner, [value] = self._hub.owner_of(write), write.values()
            if owner in self._hub.runs.ever:
                self._auditor.acted(self._actor(owner), (address, value))
            else:
                self._auditor.commanded(self.id, owner, (address, value))
            self._house.write(self.id, address, value)
            self.fuse.burn()

    def _actor(self, run_id: str) -> Actor:
        assert self._hub
        plan, run = self._hub.runs.ever[run_id].plan, self._hub.runs.ever[run_id].run
        cause = run.occasion.cause
        return Actor(run_id, self.id, self._births[run_id], plan.routine_id, plan.version, cause)

    def now(self) -> Now:
        now = self._world.now
        return Now(NOON + now + self._clock_error, now - self._booted)

    def _overhear(self, event: Event) -> None:
        if self._radio.up:
            self.step(event)

    def _cut_power(self, downtime: float) -> None:
        world, unflushed = self._world, self.disk.unflushed
        lost = unflushed if world.chance(0.5) else world.dice.randint(0, unflushed)
        world.note("faults: hub power cuts", self.id, f"lost {lost} saves")
        self.disk.cut_power(lost)
        self._auditor.power_cut(self.id)
        self._booted = world.now + downtime
        # No hub can tell time that passed from a jump forward that it never saw, so none is made.
        has_no_battery = world.chance(0.3)
        self._clock_error = self._error_seen = self._error_seen - downtime * has_no_battery

    def _start(self) -> None:
        world = self._world
        world.note("hub starts", self.id)
        radio = self._radio = Radio(
            world, self._house, lambda *events: self.step(*events) if radio is self._radio else None
        )
        stored, seed = self.disk.for_a_start(), world.dice.getrandbits(64)
        self._hub = _OpenHub(self.id, radio, stored, self.now(), boot=str(self._booted), seed=seed)
        self._hub.open(lambda id: self._births.update({id: world.now}))
        self.step(Signal.CONNECTED if self._online else Signal.TICK)
        self.set_in_range(self._in_range)
        world.after(world.dice.uniform(0, 2), lambda: self._house.report(WINDOW))
