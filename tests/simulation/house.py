"""The devices, and the truth about what each of them did."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import partial
from math import inf

from hearthbeat_hub import outward, route
from hearthbeat_hub.core.observation.things import LOCKED
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.state import FieldType, Limit, State, Value, capability_of
from hearthbeat_routines.core.layout import Layout, Thing
from tests.simulation.world import World

LEVELS = {"lamp": "light.brightness", "spot": "light.brightness", "heater": "thermostat.target"}
DOOR, WINDOW, REMOTE, SPEAKER = "door", "window", "remote", "speaker"
OPEN, ANGLE = "sensor.open", "sensor.angle"
CELLAR, LEAK = "cellar", "sensor.leak"
BLIND, COUNT, ALARM, PERSON, OUTSIDE = "blind", "count", "alarm", "person", "outside"
ADDRESSES = {COUNT: "variable:count", ALARM: "variable:alarm", PERSON: "person:one"}
LIMITS = {COUNT: Limit(type=FieldType.NUMBER), ALARM: Limit(type=FieldType.TIME)}
# Stands for a restore's write, whatever position it gives the blind.
PUT_BACK = (BLIND, "back")
TOPIC, EVENT = "bell", "rang"
REPORT_DELAY = 0.05
BOLT_TRAVEL = 2.0

Heard = route.RouteEvent | outward.MessageReceived | outward.EventReceived


def _thing(id: str, capability: str, *fields: str, room: str = "hall") -> Thing:
    address = None if id == SPEAKER else ADDRESSES.get(id, id)
    limits = {VALUE: LIMITS[id]} if id in LIMITS else {}
    readings = (OPEN, ANGLE) if id == WINDOW else ()
    return Thing(id, id, (capability,), address, fields, room, limits=limits, readings=readings)


_THINGS = (
    *(_thing(id, capability_of(level), level, room=f"{id}_room") for id, level in LEVELS.items()),
    _thing(DOOR, "lock", LOCKED),
    _thing(WINDOW, "sensor"),
    _thing(REMOTE, "button"),
    _thing(SPEAKER, "speaker"),
    _thing(BLIND, "cover", "cover.position"),
    *(_thing(id, "variable", VALUE) for id in LIMITS),
    _thing(PERSON, "person"),
)
LAYOUT = Layout(1, {it.room_id: it.room_id for it in _THINGS}, {it.id: it for it in _THINGS})


class Mood(StrEnum):
    WELL = auto()
    SILENT = auto()
    """The device neither acts nor answers."""
    STUBBORN = auto()
    """The device answers, but does not do as it is told. A lock jams."""


@dataclass
class Device:
    name: str
    """The name of the device's one field."""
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
        self.devices |= {BLIND: Device("cover.position", 0), COUNT: Device(VALUE, 0)}
        self.listeners: list[Callable[[Heard], object]] = []
        self.mark: route.OwnerMark | None = None
        self.jammed_by: str | None = None
        """The hub whose write has left the bolt stuck."""
        self.presses = self.openings = self.moves = self.messages = self.arrivals = 0
        self._pressed_at = -inf

    def has_held(self, address: str, value: Value, since: float = 0) -> bool:
        device = self.devices[address]
        return device.value == value or device.left.get(value, -inf) >= since

    def may_have_ended_a_wait(self, event: str, since: float) -> bool:
        """A press ends a wait only if it is live. The others may reach the hub any time later."""
        if event == "press":
            return self._pressed_at >= since
        return (self.openings if event == "opening" else self.messages) > 0

    def count(self, value: Value) -> None:
        self._change(COUNT, value, tell=False)

    def ring(self) -> None:
        self.messages += 1
        self._announce(outward.MessageReceived(TOPIC, "rang"))
        self._announce(outward.EventReceived(EVENT, {}))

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
        """Make the device's last report give a value that it no longer holds."""
        device = self.devices[address]
        before = device.value
        self._change(address, value, tell=False)
        self.report(address)
        self._change(address, before, tell=False)
        device.mood = Mood.SILENT

    def press(self) -> None:
        self.presses, self._pressed_at = self.presses + 1, self._world.now
        self._change(BLIND, self.presses)
        self._announce(route.Pressed(REMOTE, "single"))

    def move_the_window(self) -> None:
        window = self.devices[WINDOW]
        opened = not window.value
        self.openings += opened
        self.moves += 1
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

    def _announce(self, event: Heard) -> None:
        for listener in self.listeners:
            self._world.after(0, partial(listener, event))
