"""A thing's `state` and a command's `set`: flat maps keyed `capability.field`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, Field, StringConstraints, ValidationError

from hearthbeat_model.document import Message, Word

TOGGLE = "toggle"
OCCUPANCY = "sensor.occupancy"
# A bulb shows a colour or a white, never both.
RIVAL_FIELDS = {"light.color": "light.colorTemp", "light.colorTemp": "light.color"}


class Capability(Word):
    LIGHT = "light"
    SWITCH = "switch"
    FAN = "fan"
    LOCK = "lock"
    COVER = "cover"
    THERMOSTAT = "thermostat"
    SENSOR = "sensor"
    BUTTON = "button"
    COFFEE_MACHINE = "coffee_machine"
    SPEAKER = "speaker"
    SECURITY = "security"


class ReadOutcome(Word):
    """How a route's attempt ended. Only `no_answer` says anything against the thing."""

    STATE = "state"
    NO_ANSWER = "no_answer"
    BUSY = "busy"
    REFUSED = "refused"
    PROVIDER_DOWN = "provider_down"


Value: TypeAlias = bool | int | float | str
FieldName = Annotated[str, StringConstraints(pattern=r"^[a-z_]+\.[^\s\x00]+$", max_length=100)]
State: TypeAlias = dict[FieldName, Value]


class Limit(Message):
    """What one thing accepts for a field: a range of numbers, or a list of words."""

    min: float | None = None
    max: float | None = None
    step: float | None = None
    choices: tuple[str, ...] | None = None


FieldLimits: TypeAlias = dict[FieldName, Limit]


@dataclass(frozen=True)
class _Rule:
    expected: str
    accepts: Callable[[Value], bool]


def _between(low: int, high: int, unit: str = "", *, whole: bool = True) -> _Rule:
    def accepts(value: Value) -> bool:
        if isinstance(value, bool | str):
            return False
        return low <= value <= high and (not whole or value == int(value))

    return _Rule(f"a {'whole ' if whole else ''}number from {low} to {high}{unit}", accepts)


def _matching(pattern: str, expected: str) -> _Rule:
    return _Rule(expected, lambda v: isinstance(v, str) and re.fullmatch(pattern, v) is not None)


_BOOLEAN = _Rule("true or false", lambda value: isinstance(value, bool))
_ON = _Rule('true, false or "toggle"', lambda value: isinstance(value, bool) or value == TOGGLE)

SETTABLE: Mapping[str, _Rule] = {
    "light.on": _ON,
    "light.brightness": _between(1, 100),
    "light.colorTemp": _between(1000, 20000, " kelvin"),
    "light.color": _matching("#[0-9a-f]{6}", "a colour such as #ff8800"),
    "switch.on": _ON,
    "fan.on": _ON,
    "lock.locked": _BOOLEAN,
    "cover.position": _between(0, 100),
    "thermostat.target": _between(-50, 120, " °C", whole=False),
    "thermostat.mode": _matching("[a-z_]{1,40}", "a mode such as heat, cool, auto or off"),
    "coffee_machine.power": _BOOLEAN,
}
_SPELLINGS = {field.lower(): field for field in SETTABLE}


def capability_of(field: str) -> str:
    return field.partition(".")[0]


def _settable(wanted: dict[str, Value]) -> dict[str, Value]:
    checked: dict[str, Value] = {}
    for key, given in wanted.items():
        field = _SPELLINGS.get(key.strip().lower())
        if field is None:
            raise ValueError(f"{key[:100]!r} cannot be set; use {', '.join(SETTABLE)}")
        if field in checked:
            raise ValueError(f"{field} is given twice")
        checked[field] = given.strip().lower() if isinstance(given, str) else given
        if not SETTABLE[field].accepts(checked[field]):
            why = {"error": ValueError(f"{field} must be {SETTABLE[field].expected}")}
            raise ValidationError.from_exception_data(
                "Set", [{"type": "value_error", "loc": (field,), "input": given, "ctx": why}]
            )
    return checked


Set = Annotated[
    dict[str, Value],
    Field(min_length=1, examples=[{"light.on": True, "light.brightness": 80}]),
    AfterValidator(_settable),
]
