"""From wanted values to Home Assistant's service calls."""

from dataclasses import dataclass, field

from pydantic import JsonValue

from hearthbeat_hub.home_assistant.mapping import controls, readings
from hearthbeat_hub.home_assistant.mapping.entities import Entity
from hearthbeat_hub.home_assistant.mapping.readings import ClimateFeature, CoverFeature
from hearthbeat_model.agreement import attainable
from hearthbeat_model.state import State, Value

# After these errors, nothing was done. Any other may have come after the device acted.
REFUSALS = frozenset({"not_found", "invalid_format", "service_validation_error", "unauthorized"})


class Impossible(Exception):
    """The entity cannot be set as asked. The exception's text is the reason for the refusal."""


@dataclass(frozen=True)
class Call:
    entity_id: str
    service: str
    data: dict[str, JsonValue] = field(default_factory=dict)

    def message(self) -> dict[str, JsonValue]:
        return {
            "domain": self.entity_id.partition(".")[0],
            "service": self.service,
            "service_data": self.data,
            "target": {"entity_id": self.entity_id},
        }


def for_state(state: State, entity: Entity, degrees: str, fade: float | None) -> list[Call]:
    limits = readings.limits(entity, degrees)
    wanted = dict(state)
    for key in ("light.colorTemp", "fan.speed", *readings.SETPOINTS):
        if not isinstance(value := wanted.get(key), str | None):
            wanted[key] = attainable(key, value, limits.get(key))
    if entity.domain == "light":
        return [_light(wanted, entity, fade)]
    return _set(wanted, entity, degrees)


def _set(wanted: State, entity: Entity, degrees: str) -> list[Call]:
    """The calls for anything but a light.

    A mode or a preset goes before the setpoints, which it may change.
    """
    offered = {control.field: control for control in controls.of(entity)}
    calls = [
        _single(name, value, entity)
        for name, value in wanted.items()
        if name not in offered and name not in readings.SETPOINTS
    ]
    for control in (offered[name] for name in wanted if name in offered):
        value = wanted[control.field]
        # Home Assistant rounds a percentage up to the fan's next speed.
        given = value if isinstance(value, str) else int(value)
        data: dict[str, JsonValue] = {control.argument or control.attribute: given}
        calls.append(Call(entity.entity_id, control.service, data))
    target, low, high = (_in(degrees, wanted.get(name)) for name in readings.SETPOINTS)
    if target is not None:
        mode = str(wanted.get("thermostat.mode", entity.state))
        calls.append(Call(entity.entity_id, "set_temperature", _setpoints(entity, mode, target)))
    if low is not None or high is not None:
        calls.append(Call(entity.entity_id, "set_temperature", _ends(entity, low, high)))
    return calls


def _single(name: str, value: Value, entity: Entity) -> Call:
    target = entity.entity_id
    match name:
        case "switch.on" | "fan.on" | "siren.on" | "coffee_machine.power":
            return Call(target, "turn_on" if value else "turn_off")
        case "lock.locked":
            return Call(target, "lock" if value else "unlock")
        case "valve.open":
            return Call(target, "open_valve" if value else "close_valve")
        case "cover.position" if entity.supports(CoverFeature.SET_POSITION):
            return Call(target, "set_cover_position", {"position": value})
        case "cover.position" if value in (0, 100):
            return Call(target, "open_cover" if value else "close_cover")
        case "cover.position":
            raise Impossible("only_open_or_closed")
        case "thermostat.mode":
            return Call(target, "set_hvac_mode", {"hvac_mode": value})
        case readings.SETTING if entity.domain.endswith("select"):
            return Call(target, "select_option", {"option": value})
        case readings.SETTING:
            return Call(target, "set_value", {"value": value})
    raise Impossible("unsupported_field")


def _in(degrees: str, celsius: Value | None) -> float | None:
    if celsius is None:
        return None
    return round(float(celsius) * 1.8 + 32) if degrees == "°F" else float(celsius)


def _ends(thermostat: Entity, low: float | None, high: float | None) -> dict[str, JsonValue]:
    """The data for a thermostat's range.

    Home Assistant needs both ends, with low not above high.
    """
    it = thermostat.attributes
    if high is None and low is not None:
        high = max(low, it.target_temp_high or low)
    elif low is None and high is not None:
        low = min(high, it.target_temp_low or high)
    return {"target_temp_low": low, "target_temp_high": high}


def _setpoints(thermostat: Entity, mode: str, value: float) -> dict[str, JsonValue]:
    it = thermostat.attributes
    low, high = it.target_temp_low, it.target_temp_high
    shows_range = it.temperature is None and None not in (low, high)
    keeps_range = shows_range and mode == thermostat.state and mode in ("heat", "cool")
    if not thermostat.supports(ClimateFeature.RANGE) or (
        thermostat.supports(ClimateFeature.TARGET) and not keeps_range
    ):
        return {"temperature": value}
    if mode == "heat":
        return _ends(thermostat, value, None)
    if mode == "cool":
        return _ends(thermostat, None, value)
    raise Impossible("mode_has_no_target")


def _light(wanted: State, light: Entity, fade: float | None) -> Call:
    """One call. Home Assistant itself drops the transition of a light that cannot fade."""
    data: dict[str, JsonValue] = {} if fade is None else {"transition": fade}
    if wanted.get("light.on") is False:
        return Call(light.entity_id, "turn_off", data)
    if "light.brightness" in wanted:
        data["brightness_pct"] = wanted["light.brightness"]
    # Home Assistant takes one kind of colour in a call.
    if "light.color" in wanted:
        parts = bytes.fromhex(str(wanted["light.color"]).removeprefix("#"))
        # Home Assistant's conversion to xy shifts a dim colour's tint.
        modes = light.attributes.supported_color_modes or frozenset()
        gain = 255 / max(parts) if any(parts) and modes - {"color_temp"} == {"xy"} else 1
        data["rgb_color"] = [round(part * gain) for part in parts]
    elif "light.colorTemp" in wanted:
        data["color_temp_kelvin"] = round(float(wanted["light.colorTemp"]))
    data |= {it.attribute: wanted[it.field] for it in controls.of(light) if it.field in wanted}
    return Call(light.entity_id, "turn_on", data)
