"""From an entity to an endpoint's capability, fields and state."""

import math
import re
from enum import IntFlag

from hearthbeat_connector.home_assistant.entities import Entity
from hearthbeat_model.state import Capability, FieldLimits, Limit, State, Value

CAPABILITIES = {
    "light": Capability.LIGHT,
    "switch": Capability.SWITCH,
    "input_boolean": Capability.SWITCH,
    "fan": Capability.FAN,
    "lock": Capability.LOCK,
    "cover": Capability.COVER,
    "climate": Capability.THERMOSTAT,
    "sensor": Capability.SENSOR,
    "binary_sensor": Capability.SENSOR,
    "media_player": Capability.SPEAKER,
    "alarm_control_panel": Capability.SECURITY,
}

_COLOR_MODES = frozenset({"hs", "xy", "rgb", "rgbw", "rgbww"})
_LOCKED = {"locked": True, "unlocked": False, "open": False}
_BINARY_NAMES = {
    **dict.fromkeys(("motion", "occupancy", "presence"), "occupancy"),
    **dict.fromkeys(("door", "garage_door", "opening", "window"), "open"),
    "moisture": "leak",
    "battery": "battery_low",
}


class CoverFeature(IntFlag):
    OPEN = 1
    CLOSE = 2
    SET_POSITION = 4


class ClimateFeature(IntFlag):
    TARGET = 1
    RANGE = 2


def fields(entity: Entity) -> tuple[str, ...]:
    """What a command may set."""
    modes = entity.attributes.supported_color_modes or frozenset()
    capability = CAPABILITIES[entity.domain]
    match capability:
        case Capability.LIGHT:
            offered = {
                "on": True,
                "brightness": bool(modes - {"onoff", "unknown"}),
                "colorTemp": "color_temp" in modes,
                "color": bool(modes & _COLOR_MODES),
            }
        case Capability.SWITCH | Capability.FAN:
            offered = {"on": True}
        case Capability.LOCK:
            offered = {"locked": True}
        case Capability.COVER:
            offered = {"position": entity.supports(~CoverFeature(0))}
        case Capability.THERMOSTAT:
            chooses = not {"heat", "cool"}.isdisjoint(entity.attributes.hvac_modes or ())
            has_ends = chooses and entity.supports(ClimateFeature.RANGE)
            offered = {"mode": True, "target": has_ends or entity.supports(ClimateFeature.TARGET)}
        case _:
            offered = {}
    return tuple(f"{capability}.{name}" for name, present in offered.items() if present)


def limits(entity: Entity, degrees: str) -> FieldLimits:
    it = entity.attributes
    # Whole degrees Fahrenheit are no even steps in Celsius.
    step = it.target_temp_step if degrees == "°C" and (it.target_temp_step or 0) > 0 else None
    known = {
        "light.colorTemp": Limit(min=it.min_color_temp_kelvin, max=it.max_color_temp_kelvin),
        "thermostat.mode": Limit(choices=it.hvac_modes or None),
        "thermostat.target": Limit(
            min=_celsius(it.min_temp, degrees), max=_celsius(it.max_temp, degrees), step=step
        ),
    }
    if not entity.supports(CoverFeature.SET_POSITION):
        known["cover.position"] = Limit(min=0, max=100, step=100)
    return {name: known[name] for name in fields(entity) if known.get(name, Limit()) != Limit()}


def unknown(entity: Entity) -> tuple[str, ...]:
    """The fields whose last value no longer holds, and which have no new one."""
    if entity.known and entity.domain == "lock" and entity.state not in _LOCKED:
        return ("lock.locked",)
    if entity.known and entity.domain == "climate" and _target(entity) is None:
        return ("thermostat.target",)
    return ()


def state(entity: Entity, degrees: str) -> State:
    """Empty when Home Assistant does not know. `degrees` is the unit that thermostats are in."""
    if not entity.known:
        return {}
    capability = CAPABILITIES[entity.domain]
    values = _values(entity, degrees).items()
    return {
        name if "." in name else f"{capability}.{name}": value
        for name, value in values
        if value is not None
    }


def _values(entity: Entity, degrees: str) -> dict[str, Value | None]:
    it = entity.attributes
    match entity.domain:
        case "light":
            brightness = _percent(it.brightness, 255)
            return {
                "on": entity.state == "on",
                "brightness": None if brightness is None else max(1, brightness),
                "colorTemp": round(it.color_temp_kelvin) if it.color_temp_kelvin else None,
                "color": _hex(it.rgb_color) if it.rgb_color else None,
            }
        case "lock" if entity.state == "jammed":
            return {"jammed": True}
        case "lock":
            locked = _LOCKED.get(entity.state)
            return {} if locked is None else {"locked": locked, "jammed": False}
        case "cover" if it.current_position is None:
            return {"position": {"open": 100, "closed": 0}.get(entity.state)}
        case "cover":
            return {"position": _percent(it.current_position, 100)}
        case "climate":
            return {
                "mode": entity.state,
                "target": _celsius(_target(entity), degrees),
                "sensor.temperature": _celsius(it.current_temperature, degrees),
            }
        case "sensor":
            return {_kind(entity) or "value": _reading(entity)}
        case "binary_sensor":
            kind = _kind(entity) or "on"
            return {_BINARY_NAMES.get(kind, kind): entity.state == "on"}
        case "media_player":
            return {"playing": entity.state == "playing", "volume": _percent(it.volume_level, 1)}
        case "alarm_control_panel":
            mode = "off" if entity.state == "disarmed" else entity.state.removeprefix("armed_")
            return {"mode": mode}
        case _:
            return {"on": entity.state == "on"}


def _target(thermostat: Entity) -> float | None:
    """Of two setpoints, the mode chooses."""
    it = thermostat.attributes
    if it.temperature is not None:
        return it.temperature
    return {"heat": it.target_temp_low, "cool": it.target_temp_high}.get(thermostat.state)


def _kind(entity: Entity) -> str:
    return re.sub(r"[^a-z0-9]+", "_", (entity.attributes.device_class or "").lower())[:60]


def _reading(entity: Entity) -> Value | None:
    try:
        number = float(entity.state)
    except ValueError:
        return entity.state
    if not math.isfinite(number):
        return None
    if entity.attributes.device_class == "temperature":
        return _celsius(number, entity.attributes.unit_of_measurement)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _percent(value: float | None, full: int) -> int | None:
    return None if value is None else round(min(max(value / full, 0), 1) * 100)


def _hex(color: tuple[float, float, float]) -> str:
    return "#" + bytes(round(min(max(part, 0), 255)) for part in color).hex()


def _celsius(value: float | None, unit: str | None) -> float | None:
    if value is None:
        return None
    return round({"°F": (value - 32) / 1.8, "K": value - 273.15}.get(unit or "", value), 2)
