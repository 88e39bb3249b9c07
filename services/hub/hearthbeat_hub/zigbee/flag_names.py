"""The many names that models give to an alarm, a low battery, an opening or a presence."""

import re
from collections.abc import Iterator

from hearthbeat_hub.zigbee import codecs

# A reading's whole name, and the flag that it raises. An IAS zone has two alarm bits.
_ZONE = r"(_alarm_[12]|_state|_l?\d+)?"
_BY_NAME = {
    f"smoke{_ZONE}": "sensor.smoke",
    f"(gas|gas_sensor){_ZONE}": "sensor.gas",
    f"(carbon_monoxide|co){_ZONE}": "sensor.carbonMonoxide",
    f"(active_)?water_leak(age)?{_ZONE}|water_(sensor|condition_alarm)": "sensor.leak",
    r"\w+_leak_detect(_\d+)?": "sensor.leak",
    r"(\w+_)?battery_low(_\d+)?|battery_(state|status|level)": "sensor.batteryLow",
    f"(occupancy|presence){_ZONE}|occupancy_or": "sensor.occupancy",
    r"(door|opening)_state": "sensor.open",
}
# True while the door is shut.
_CONTACT = r"contact_alarm_[12]|garage_door_contact"
_BATTERY_PERCENT = r"battery(_value|_?l?\d+)|battpercentage|smoke_battery"
# Only the model's description says what such an alarm is of.
_UNNAMED = r"alarm(_[12]|_status)?"
_BY_DESCRIPTION = {
    r"\bsmoke\b": "sensor.smoke",
    r"\bheat (alarm|detector)": "sensor.fire",
    r"\bco (alarm|sensor|detector)|monoxide": "sensor.carbonMonoxide",
    r"\bgas (alarm|sensor|detector)": "sensor.gas",
    r"water leak|flood": "sensor.leak",
    r"(door|window|opening) sensor": "sensor.open",
}
# The choices that raise a flag in a reading that is named for it.
_RAISING = (
    r"alarm|low|\w+_yes|open|tilted|presence|motion|stationary|peaceful|(small|large)_movement"
)
_UNDECIDED = r"unknown|detecting|error_\w+"
# The choices that raise a flag in any reading, such as a valve's list of faults.
_BY_CHOICE = {
    r".*\bwater_leakage\b.*": "sensor.leak",
    r"battery_alarm|(very_)?low_battery": "sensor.batteryLow",
}


def given_by(
    name: str, reported_as: str, codec: codecs.Codec, description: str
) -> Iterator[tuple[str, codecs.FlagSource]]:
    """The flags that a reading can raise, each with the values that raise it."""
    flag = next((flag for names, flag in _BY_NAME.items() if re.fullmatch(names, name)), None)
    if re.fullmatch(_UNNAMED, name):
        about = description.lower()
        flag = next((f for words, f in _BY_DESCRIPTION.items() if re.search(words, about)), None)
    match codec:
        case codecs.Binary() if re.fullmatch(_CONTACT, name):
            yield "sensor.open", codecs.FlagSource(reported_as, (False,), (True,))
        case codecs.Binary() if flag:
            yield flag, codecs.FlagSource(reported_as, (codec.on,), (codec.off,))
        case codecs.Number() if re.fullmatch(_BATTERY_PERCENT, name):
            yield "sensor.batteryLow", codecs.FlagSource(reported_as)
        case _:
            for words, raised_flag in (_BY_CHOICE | ({_RAISING: flag} if flag else {})).items():
                if raised := _matching(words, codec.values):
                    undecided = _matching(_UNDECIDED, codec.values)
                    lowered = tuple(v for v in codec.values if v not in (*raised, *undecided))
                    yield raised_flag, codecs.FlagSource(reported_as, raised, lowered)


def _matching(pattern: str, choices: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(choice for choice in choices if re.fullmatch(pattern, choice, re.IGNORECASE))
