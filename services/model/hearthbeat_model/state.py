"""A thing's `state`: a flat map keyed `capability.field`. `fields.py` says what each key means."""

from typing import Annotated, TypeAlias

from pydantic import StringConstraints

from hearthbeat_model.document import Message, Word

TOGGLE = "toggle"
OCCUPANCY = "sensor.occupancy"
# A bulb shows a colour or a white, and a fan runs at a speed or by a preset, never both.
_RIVALS = {"light.color": "light.colorTemp", "fan.speed": "fan.preset"}
RIVAL_FIELDS = _RIVALS | {other: one for one, other in _RIVALS.items()}


class Capability(Word):
    LIGHT = "light"
    SWITCH = "switch"
    FAN = "fan"
    LOCK = "lock"
    COVER = "cover"
    THERMOSTAT = "thermostat"
    SIREN = "siren"
    VALVE = "valve"
    SENSOR = "sensor"
    BUTTON = "button"
    COFFEE_MACHINE = "coffee_machine"
    SPEAKER = "speaker"
    SECURITY = "security"
    PERSON = "person"
    SETTING = "setting"
    VARIABLE = "variable"


class ReadOutcome(Word):
    """How a route's attempt ended. Only `no_answer` says anything against the thing."""

    STATE = "state"
    """The thing reported, and `state` has what it said."""
    NO_ANSWER = "no_answer"
    """The provider works, and the thing does not answer. Two such reads make it offline."""
    BUSY = "busy"
    """Nothing was sent to the thing, because the route was busy."""
    REFUSED = "refused"
    """Nothing was sent to the thing, because the request was refused."""
    PROVIDER_DOWN = "provider_down"
    """The provider failed or is away, so the whole route is down."""


class FieldType(Word):
    BOOLEAN = "boolean"
    NUMBER = "number"
    TEXT = "text"
    COLOR = "color"
    TIME = "time"
    """Text that is a time of day, `HH:MM` or `HH:MM:SS`."""


Value: TypeAlias = bool | int | float | str
FieldName = Annotated[str, StringConstraints(pattern=r"^[a-z_]+\.[^\s\x00]+$", max_length=100)]
State: TypeAlias = dict[FieldName, Value]


class Limit(Message):
    """What one thing accepts for a field: a range of numbers, or a list of words.

    `type` and `unit` describe a variable, or a reading or a setting that has no row of its own.
    """

    min: float | None = None
    """The lowest number that it takes."""
    max: float | None = None
    """The highest number that it takes."""
    step: float | None = None
    """The distance between the numbers that it takes."""
    choices: tuple[str, ...] | None = None
    """The words that it takes."""
    type: FieldType | None = None
    """The type of its value."""
    unit: str | None = None
    """The unit of its value."""


FieldLimits: TypeAlias = dict[FieldName, Limit]


def capability_of(field: str) -> str:
    return field.partition(".")[0]


def type_of(value: Value) -> FieldType:
    if isinstance(value, bool):
        return FieldType.BOOLEAN
    return FieldType.TEXT if isinstance(value, str) else FieldType.NUMBER
