"""What a reading means: whether it is an alarm, a low battery, or cannot be true at all."""

import re
from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType

from hearthbeat_model.fields import FIELDS, row_of
from hearthbeat_model.state import State, Value

ALARMS: Mapping[str, str] = MappingProxyType(
    {name: row.alarm for name, row in FIELDS.items() if row.alarm}
)
"""The fields that are an alarm while they are true, each with what it has found."""

LOW_BATTERY_PERCENT = 10
LOW_BATTERY_FIELDS = ("sensor.batteryLow", "sensor.battery_low")

# A second probe has a number or a place in its name: `temperatureL2`, `floorTemperature`.
_SECOND_PROBES = {
    r"sensor\.(t|(?!raw|.*olor)\w+T)emperature(L?\d+)?": "sensor.temperature",
    r"sensor\.humidityL?\d+": "sensor.humidity",
    r"sensor\.batteryL?\d+": "sensor.battery",
}
# A failed Zigbee probe says 327.67 °C, which Zigbee2MQTT then calibrates and rounds.
_PROBE_ERROR = (322, 333)
_ALARM_FIELDS = frozenset(ALARMS)


def alarms_in(state: State) -> list[str]:
    if _ALARM_FIELDS.isdisjoint(state):  # A fast path, since this runs for every report.
        return []
    return [field for field in ALARMS if state.get(field) is True]


def battery_is_low(state: State) -> bool:
    percent = state.get("sensor.battery")
    if percent is None and state.keys().isdisjoint(LOW_BATTERY_FIELDS):
        return False
    nearly_empty = not isinstance(percent, bool | str | None) and percent <= LOW_BATTERY_PERCENT
    return nearly_empty or any(state.get(field) is True for field in LOW_BATTERY_FIELDS)


def is_possible(field: str, value: Value) -> bool:
    if isinstance(value, bool | str) or (bounds := _bounds(field)) is None:
        return True
    if "emperature" in field and _PROBE_ERROR[0] < value < _PROBE_ERROR[1]:
        return False
    return bounds[0] <= value <= bounds[1]


@lru_cache(maxsize=1024)
def _bounds(field: str) -> tuple[float, float] | None:
    like = next((row for name, row in _SECOND_PROBES.items() if re.fullmatch(name, field)), field)
    return row_of(like).possible


def sifted(state: State) -> tuple[State, State]:
    """The readings that can be true, and those that cannot."""
    impossible = {field: value for field, value in state.items() if not is_possible(field, value)}
    if not impossible:
        return state, impossible
    return {field: value for field, value in state.items() if field not in impossible}, impossible
