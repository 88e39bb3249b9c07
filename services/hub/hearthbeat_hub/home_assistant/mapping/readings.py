"""From an entity to a thing's capability, fields and state."""

import math
import re
from enum import IntFlag

from hearthbeat_hub.home_assistant.mapping import controls
from hearthbeat_hub.home_assistant.mapping.entities import Entity
from hearthbeat_model.state import Capability, FieldLimits, FieldType, Limit, State, Value

CAPABILITIES = {
    "light": Capability.LIGHT,
    "switch": Capability.SWITCH,
    "input_boolean": Capability.SWITCH,
    "fan": Capability.FAN,
    "lock": Capability.LOCK,
    "cover": Capability.COVER,
    "climate": Capability.THERMOSTAT,
    "siren": Capability.SIREN,
    "valve": Capability.VALVE,
    "sensor": Capability.SENSOR,
    "binary_sensor": Capability.SENSOR,
    "media_player": Capability.SPEAKER,
    "alarm_control_panel": Capability.SECURITY,
    **dict.fromkeys(("number", "input_number", "select", "input_select"), Capability.SETTING),
}
SETTING = "setting.value"
SETPOINTS = ("thermostat.target", "thermostat.heatTarget", "thermostat.coolTarget")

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
        case Capability.SWITCH | Capability.FAN | Capability.SIREN:
            offered = {"on": True}
        case Capability.LOCK:
            offered = {"locked": True}
        case Capability.COVER:
            offered = {"position": entity.supports(~CoverFeature(0))}
        case Capability.VALVE:
            offered = {"open": entity.supports(~CoverFeature(0))}
        case Capability.SETTING:
            offered = {"value": True}
        case Capability.THERMOSTAT:
            chooses = not {"heat", "cool"}.isdisjoint(entity.attributes.hvac_modes or ())
            has_ends = chooses and entity.supports(ClimateFeature.RANGE)
            offered = {"mode": True, "target": has_ends or entity.supports(ClimateFeature.TARGET)}
            offered["heatTarget"] = offered["coolTarget"] = entity.supports(ClimateFeature.RANGE)
        case _:
            offered = {}
    own = (f"{capability}.{name}" for name, present in offered.items() if present)
    return (*own, *(control.field for control in controls.of(entity)))


def limits(entity: Entity, degrees: str) -> FieldLimits:
    it = entity.attributes
    # Whole degrees Fahrenheit are no even steps in Celsius.
    step = it.target_temp_step if degrees == "°C" and (it.target_temp_step or 0) > 0 else None
    setpoint = Limit(
        min=celsius(it.min_temp, degrees), max=celsius(it.max_temp, degrees), step=step
    )
    known = {
        "light.colorTemp": Limit(min=it.min_color_temp_kelvin, max=it.max_color_temp_kelvin),
        "thermostat.mode": Limit(choices=it.hvac_modes or None),
        **dict.fromkeys(SETPOINTS, setpoint),
        **{
            control.field: Limit(choices=control.choices(entity)) for control in controls.of(entity)
        },
        SETTING: Limit(choices=it.options or None, type=FieldType.TEXT),
    }
    if entity.domain.endswith("number"):
        step, unit = it.step if (it.step or 0) > 0 else None, it.unit_of_measurement
        known[SETTING] = Limit(min=it.min, max=it.max, step=step, type=FieldType.NUMBER, unit=unit)
    if it.percentage_step and 1 < it.percentage_step <= 100:
        known["fan.speed"] = Limit(min=int(it.percentage_step), max=100, step=it.percentage_step)
    if not entity.supports(CoverFeature.SET_POSITION):
        known["cover.position"] = Limit(min=0, max=100, step=100)
    return {name: known[name] for name in fields(entity) if known.get(name, Limit()) != Limit()}


def unknown(entity: Entity) -> tuple[str, ...]:
    """The fields whose last value no longer holds, and which have no new one."""
    if entity.known and entity.domain == "lock" and entity.state not in _LOCKED:
        return ("lock.locked",)
    if not entity.known:
        return ()
    gone = [control.field for control in controls.of(entity) if control.value(entity) is None]
    if entity.domain == "climate":
        ends = (entity.attributes.target_temp_low, entity.attributes.target_temp_high)
        has_ends = entity.supports(ClimateFeature.RANGE)
        values = zip(SETPOINTS, (_target(entity), *(ends if has_ends else ())), strict=False)
        gone += [name for name, value in values if value is None]
    return tuple(gone)


def state(entity: Entity, degrees: str) -> State:
    """The entity's fields and values, or none if Home Assistant does not know its state.

    `degrees` is the unit that thermostats are in.
    """
    if not entity.known:
        return {}
    capability = CAPABILITIES[entity.domain]
    values = _values(entity, degrees) | {it.field: it.value(entity) for it in controls.of(entity)}
    return {
        name if "." in name else f"{capability}.{name}": value
        for name, value in values.items()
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
                "target": celsius(_target(entity), degrees),
                "heatTarget": celsius(it.target_temp_low, degrees),
                "coolTarget": celsius(it.target_temp_high, degrees),
                "sensor.temperature": celsius(it.current_temperature, degrees),
            }
        case "valve":
            return {"open": {"open": True, "closed": False}.get(entity.state)}
        case "select" | "input_select":
            return {"value": entity.state}
        case "number" | "input_number":
            return {"value": number_or_text(entity.state)}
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
    """The thermostat's target. If it has two setpoints, its mode chooses between them."""
    it = thermostat.attributes
    if it.temperature is not None:
        return it.temperature
    return {"heat": it.target_temp_low, "cool": it.target_temp_high}.get(thermostat.state)


def _kind(entity: Entity) -> str:
    return re.sub(r"[^a-z0-9]+", "_", (entity.attributes.device_class or "").lower())[:60]


def _reading(entity: Entity) -> Value | None:
    number = number_or_text(entity.state)
    if entity.attributes.device_class == "temperature" and not isinstance(number, str):
        return celsius(number, entity.attributes.unit_of_measurement)
    return number


def number_or_text(text: str) -> float | str | None:
    try:
        number = float(text)
    except ValueError:
        return text
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _percent(value: float | None, full: int) -> int | None:
    return None if value is None else round(min(max(value / full, 0), 1) * 100)


def _hex(color: tuple[float, float, float]) -> str:
    return "#" + bytes(round(min(max(part, 0), 255)) for part in color).hex()


def celsius(value: float | None, unit: str | None) -> float | None:
    if value is None:
        return None
    return round({"°F": (value - 32) / 1.8, "K": value - 273.15}.get(unit or "", value), 2)
