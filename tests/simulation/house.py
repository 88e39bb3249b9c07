"""The devices, and the truth about what each of them did."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import partial
from math import inf

from hearthbeat_hub import route
from hearthbeat_hub.core.observing.things import LOCKED
from hearthbeat_model.state import State, Value, capability_of
from hearthbeat_routines.core.layout import Layout, Thing
from tests.simulation.world import World

LEVELS = {"lamp": "light.brightness", "spot": "light.brightness", "heater": "thermostat.target"}
DOOR, WINDOW, REMOTE, SPEAKER = "door", "window", "remote", "speaker"
OPEN, ANGLE = "sensor.open", "sensor.angle"
CELLAR, LEAK = "cellar", "sensor.leak"
REPORT_DELAY = 0.05
BOLT_TRAVEL = 2.0


def _thing(id: str, capability: str, *fields: str, room: str = "hall") -> Thing:
    return Thing(id, id, (capability,), None if id == SPEAKER else id, fields, room)


_THINGS = (
    *(_thing(id, capability_of(level), level, room=id) for id, level in LEVELS.items()),
    _thing(DOOR, "lock", LOCKED),
    _thing(WINDOW, "sensor"),
    _thing(REMOTE, "button"),
    _thing(SPEAKER, "speaker"),
)
LAYOUT = Layout(1, {id: id for id in ("hall", *LEVELS)}, {thing.id: thing for thing in _THINGS})


class Mood(StrEnum):
    WELL = auto()
    SILENT = auto()
    """It neither acts nor answers."""
    STUBBORN = auto()
    """It answers, and does not do as it is told. A lock jams."""


@dataclass
class Device:
    name: str
    """Of its one field."""
    value: Value | None
    """None for a bolt that is neither in nor out."""
    mood: Mood = Mood.WELL
    left: dict[Value | None, float] = field(default_factory=dict)
    """When it last gave up each of its earlier values."""

    @property
    def state(self) -> State:
        return {route.LOCK_BETWEEN: True} if self.value is None else {self.name: self.value}


class House:
    def __init__(self, world: World) -> None:
        self._world = world
        self.devices = {id: Device(level, 1) for id, level in LEVELS.items()}
        # A hub postpones saving a measurement, so half of the windows give one.
        window = Device(ANGLE, 0) if world.chance(0.5) else Device(OPEN, False)
        self.devices |= {DOOR: Device(LOCKED, False), WINDOW: window, CELLAR: Device(LEAK, False)}
        self.listeners: list[Callable[[route.RouteEvent], object]] = []
        self.mark: route.OwnerMark | None = None
        self.jammed_by: str | None = None
        """The hub whose write has left the bolt stuck."""
        self.presses = self.openings = 0

    def has_held(self, address: str, value: Value, since: float = 0) -> bool:
        device = self.devices[address]
        return device.value == value or device.left.get(value, -inf) >= since

    def write(self, hub_id: str, address: str, value: Value) -> None:
        device = self.devices[address]
        if device.mood is Mood.SILENT or device.value == value:
            return
        if address != DOOR:
            if device.mood is Mood.WELL:
                self._change(address, value, tell=self._world.chance(0.3))
            return
        self._change(DOOR, None)
        if device.mood is Mood.STUBBORN:
            self.jammed_by = hub_id
        else:
            self._world.after(BOLT_TRAVEL, lambda: self.turn_the_key(locked=bool(value)))

    def turn_the_key(self, *, locked: bool) -> None:
        self.jammed_by = None
        self._change(DOOR, locked)

    def flicker_and_die(self, address: str, value: Value) -> None:
        """Its last word is a value that it no longer holds."""
        device = self.devices[address]
        before = device.value
        self._change(address, value, tell=False)
        self.report(address)
        self._change(address, before, tell=False)
        device.mood = Mood.SILENT

    def press(self) -> None:
        self.presses += 1
        self._announce(route.Pressed(REMOTE, "single"))

    def move_the_window(self) -> None:
        window = self.devices[WINDOW]
        opened = not window.value
        self.openings += opened
        self._change(WINDOW, opened if window.name == OPEN else 30 * opened)

    def leak(self, seconds: float) -> None:
        self._change(CELLAR, True)
        self._world.after(seconds, lambda: self._change(CELLAR, False))

    def report(self, address: str) -> None:
        if self.devices[address].mood is not Mood.SILENT:
            self._announce(route.Reported(address, self.devices[address].state))

    def keep_mark(self, mark: route.OwnerMark) -> None:
        if self.mark is None or mark.epoch > self.mark.epoch:
            self.mark = mark
            self._announce(mark)

    def _change(self, address: str, value: Value | None, *, tell: bool = True) -> None:
        device = self.devices[address]
        device.left[device.value], device.value = self._world.now, value
        self._world.note("house: changes", address, value)
        if tell:
            self._world.after(REPORT_DELAY, lambda: self.report(address))

    def _announce(self, event: route.RouteEvent) -> None:
        for listener in self.listeners:
            self._world.after(0, partial(listener, event))
