"""What a reading means: whether it is an alarm, a low battery, or cannot be true at all."""

import re
from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType

from hearthbeat_model.state import State, Value

ALARMS: Mapping[str, str] = MappingProxyType(
    {
        "sensor.smoke": "smoke",
        "sensor.fire": "the heat of a fire",
        "sensor.carbonMonoxide": "carbon monoxide",
        "sensor.carbon_monoxide": "carbon monoxide",
        "sensor.gas": "gas",
        "sensor.gasAlarm": "gas",
        "sensor.leak": "a leak",
    }
)
"""The fields that are an alarm while they are true, each with what it has found.

A hub spells its readings in camelCase, and Home Assistant its device classes with underscores.
"""

LOW_BATTERY_PERCENT = 10
LOW_BATTERY_FIELDS = ("sensor.batteryLow", "sensor.battery_low")

# Generous, so that an oven or a fire is still a temperature. A second probe has a number or a
# place in its name: `temperatureL2`, `floorTemperature`.
_POSSIBLE = {
    r"thermostat\.temperature|sensor\.(t|(?!raw|.*olor)\w+T)emperature(L?\d+)?": (-100, 600),
    r"sensor\.(humidity(L?\d+)?|soilMoisture)": (0, 110),
    r"sensor\.battery(L?\d+)?": (0, 120),
    r"sensor\.illuminance": (0, 500_000),
    r"sensor\.(co2|carbon_dioxide)": (0, 60_000),
    r"sensor\.pm(1|25|10)": (0, 10_000),
    r"light\.brightness|cover\.position|speaker\.volume": (0, 100),
    r"light\.colorTemp": (500, 30_000),
    r"thermostat\.target": (-50, 120),
}
# A failed Zigbee probe says 327.67 °C, which Zigbee2MQTT then calibrates and rounds.
_PROBE_ERROR = (322, 333)


def alarms_in(state: State) -> list[str]:
    return [field for field in ALARMS if state.get(field) is True]


def battery_is_low(state: State) -> bool:
    percent = state.get("sensor.battery")
    nearly_empty = not isinstance(percent, bool | str | None) and percent <= LOW_BATTERY_PERCENT
    return nearly_empty or any(state.get(field) is True for field in LOW_BATTERY_FIELDS)


def is_possible(field: str, value: Value) -> bool:
    if isinstance(value, bool | str) or (bounds := _bounds(field)) is None:
        return True
    if "emperature" in field and _PROBE_ERROR[0] < value < _PROBE_ERROR[1]:
        return False
    return bounds[0] <= value <= bounds[1]


@lru_cache(maxsize=1024)
def _bounds(field: str) -> tuple[int, int] | None:
    return next((bounds for name, bounds in _POSSIBLE.items() if re.fullmatch(name, field)), None)


def sifted(state: State) -> tuple[State, State]:
    """The readings that can be true, and those that cannot."""
    impossible = {field: value for field, value in state.items() if not is_possible(field, value)}
    if not impossible:
        return state, impossible
    return {field: value for field, value in state.items() if field not in impossible}, impossible
