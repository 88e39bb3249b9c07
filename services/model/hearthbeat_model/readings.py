"""What a reading means: whether it is an alarm, a low battery, or cannot be true at all."""

from collections.abc import Mapping
from types import MappingProxyType

from hearthbeat_model.state import State, Value

ALARMS: Mapping[str, str] = MappingProxyType(
    {
        "sensor.smoke": "smoke",
        "sensor.carbonMonoxide": "carbon monoxide",
        "sensor.gas": "gas",
        "sensor.leak": "a leak",
    }
)
"""The fields that are an alarm while they are true, each with what it has found."""

LOW_BATTERY_PERCENT = 10

# Generous, so that a fire is still a temperature. Zigbee's error codes lie outside them.
_POSSIBLE = {
    "sensor.temperature": (-100, 300),
    "thermostat.temperature": (-100, 300),
    "sensor.humidity": (0, 110),
    "sensor.battery": (0, 120),
    "light.brightness": (0, 100),
    "light.colorTemp": (500, 30000),
    "cover.position": (0, 100),
    "thermostat.target": (-50, 120),
    "speaker.volume": (0, 100),
}


def alarms_in(state: State) -> list[str]:
    return [field for field in ALARMS if state.get(field) is True]


def battery_is_low(state: State) -> bool:
    percent = state.get("sensor.battery")
    nearly_empty = not isinstance(percent, bool | str | None) and percent <= LOW_BATTERY_PERCENT
    return nearly_empty or state.get("sensor.batteryLow") is True


def is_possible(field: str, value: Value) -> bool:
    if field not in _POSSIBLE or isinstance(value, bool | str):
        return True
    least, most = _POSSIBLE[field]
    return least <= value <= most


def sifted(state: State) -> tuple[State, State]:
    """The readings that can be true, and those that cannot."""
    impossible = {field: value for field, value in state.items() if not is_possible(field, value)}
    if not impossible:
        return state, impossible
    return {field: value for field, value in state.items() if field not in impossible}, impossible
