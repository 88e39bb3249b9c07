"""The simulated house's devices: what each exposes, and its state in Zigbee2MQTT's own terms."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

Json = dict[str, Any]

REPORTED, EVERYTHING = 1, 7


class Mode(StrEnum):
    OK = "ok"
    DEAD = "dead"
    IGNORE = "ignore"
    """Acknowledges a command and does nothing."""
    JAM = "jam"


class ReadBehaviour(StrEnum):
    """What a model's converters make of a `/get`, whatever its `exposes` promise."""

    ANSWERED = "answered"
    NOT_ASKED = "not_asked"
    NOT_PASSED_ON = "not_passed_on"
    FAILS_IN_SILENCE = "fails_in_silence"
    """As with Hue lamps, a failed read is not logged."""


@dataclass(eq=False)
class Device:
    name: str
    model: str
    exposes: list[Json]
    state: Json = field(default_factory=dict)
    battery: bool = False
    reports_changes: bool = False
    """Whether it reports its own changes. Most bulbs do not, and must be read after a command."""
    mode: Mode = Mode.OK
    ieee: str = ""
    options: Json = field(default_factory=dict)
    """Its options in Zigbee2MQTT."""
    reading_is: ReadBehaviour = ReadBehaviour.ANSWERED

    def listing(self) -> Json:
        definition: Json = {"vendor": "Simulated", "model": self.model, "exposes": self.exposes}
        definition["options"] = [{"name": "transition"}] * ("brightness" in self.state)
        if self.reading_is is ReadBehaviour.FAILS_IN_SILENCE:
            definition["options"].append({"name": "hue_native_control"})
        reported = [{"attribute": key} for key in self.state if self.reports_changes]
        return {
            "ieee_address": self.ieee,
            "friendly_name": self.name,
            "type": "EndDevice" if self.battery else "Router",
            "power_source": "Battery" if self.battery else "Mains (single phase)",
            "supported": True,
            "disabled": False,
            "interview_state": "SUCCESSFUL",
            "definition": definition,
            "endpoints": {"1": {"configured_reportings": reported}},
        }

    def reading(self, key: str) -> Json:
        """What the device says when it is asked for one key."""
        if key in ("state", "lock_state") and "lock_state" in self.state:
            bolt = self.state["lock_state"]
            return {"lock_state": bolt, "state": "LOCK" if bolt == "locked" else "UNLOCK"}
        if key in ("color", "color_temp"):
            return {key: self.state[key], "color_mode": self.state["color_mode"]}
        return {key: self.state[key]}


def _expose(kind: str, name: str, access: int = EVERYTHING, **rest: object) -> Json:
    return {"type": kind, "name": name, "property": name, "access": access} | rest


def _range(name: str, low: float, high: float, **rest: object) -> Json:
    return _expose("numeric", name, EVERYTHING, value_min=low, value_max=high, **rest)


def _on_off(**rest: object) -> Json:
    return _expose("binary", "state", EVERYTHING, value_on="ON", value_off="OFF", **rest)


BATTERY = _expose("numeric", "battery", REPORTED, unit="%")


def lamp(name: str, *, colour: bool = False) -> Device:
    features = [_on_off(), _range("brightness", 0, 254), _range("color_temp", 250, 454)]
    state: Json = {"state": "OFF", "brightness": 127, "color_temp": 370, "color_mode": "color_temp"}
    if colour:
        features.append(_expose("composite", "color_xy", property="color"))
        state["color"] = {"x": 0.4599, "y": 0.4106}
    model = "Colour lamp" if colour else "Lamp"
    return Device(name, model, [{"type": "light", "features": features}], state)


def plug(name: str) -> Device:
    exposes = [{"type": "switch", "features": [_on_off()]}, _expose("numeric", "power", REPORTED)]
    return Device(name, "Plug", exposes, {"state": "OFF", "power": 0})


def wall_switch(name: str, gangs: tuple[str, ...] = ("left", "right")) -> Device:
    exposes = [
        {"type": "switch", "endpoint": g, "features": [_on_off(endpoint=g, property=f"state_{g}")]}
        for g in gangs
    ]
    return Device(name, "Wall switch", exposes, {f"state_{gang}": "OFF" for gang in gangs})


def lock(name: str) -> Device:
    features = [
        _expose("binary", "state", value_on="LOCK", value_off="UNLOCK"),
        _expose("enum", "lock_state", REPORTED, values=["not_fully_locked", "locked", "unlocked"]),
    ]
    exposes = [{"type": "lock", "features": features}, BATTERY]
    state = {"state": "UNLOCK", "lock_state": "unlocked", "battery": 90}
    return Device(name, "Door lock", exposes, state, battery=True, reports_changes=True)


def cover(name: str) -> Device:
    exposes = [{"type": "cover", "features": [_range("position", 0, 100)]}]
    return Device(name, "Blind", exposes, {"position": 100}, reports_changes=True)


def thermostat(name: str) -> Device:
    features = [
        _range("occupied_heating_setpoint", 5, 30, value_step=0.5),
        _expose("enum", "system_mode", values=["off", "heat", "auto"]),
        _expose("numeric", "local_temperature", REPORTED),
    ]
    state = {"occupied_heating_setpoint": 20, "system_mode": "heat", "local_temperature": 19.5}
    exposes = [{"type": "climate", "features": features}]
    return Device(name, "Thermostat", exposes, state, reports_changes=True)


def remote(name: str) -> Device:
    exposes = [_expose("enum", "action", REPORTED, values=["single", "double", "long"]), BATTERY]
    return Device(name, "Remote", exposes, {"battery": 100}, battery=True)


def sensor(name: str, reading: str) -> Device:
    """`reading` is `occupancy`, `water_leak`, `smoke` or `contact`, which is true when shut."""
    at_rest = reading == "contact"
    alarm = _expose("binary", reading, REPORTED, value_on=not at_rest, value_off=at_rest)
    exposes = [alarm, _expose("numeric", "temperature", REPORTED, unit="°C"), BATTERY]
    state = {reading: at_rest, "temperature": 20.5, "battery": 100}
    return Device(name, "Sensor", exposes, state, battery=True)


def furnished() -> list[Device]:
    """The demo's devices. Names have no space or dot, which nats-server's MQTT cannot carry."""
    return [
        lamp("hall/lamp"),
        lamp("kitchen_lamp", colour=True),
        lamp("porch"),
        plug("plug"),
        lock("door"),
        remote("remote"),
        sensor("motion", "occupancy"),
        sensor("leak", "water_leak"),
        sensor("window", "contact"),
        cover("blind"),
        thermostat("thermostat"),
    ]


def lamps(count: int) -> list[Device]:
    return [lamp(f"lamp_{number}") for number in range(count)]
