"""Where a thing holds an entity's state or attribute, and how its values are spelt there.

This is the inverse of the hub's `home_assistant/states.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from hearthbeat_cli.importing.directory import domain_of
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.household import Household
from hearthbeat_hub.home_assistant import states
from hearthbeat_hub.home_assistant.mapping.entities import Attributes
from hearthbeat_hub.home_assistant.mapping.readings import SETTING, number_or_text
from hearthbeat_model.fields import row_of
from hearthbeat_model.own_things import PLACE, VALUE, is_variable
from hearthbeat_model.state import FieldType, Value
from hearthbeat_routines.core.layout import Thing

NO_VALUE = ("unavailable", "unknown")


class ValueKind(Enum):
    BOOLEAN = auto()
    NUMBER = auto()
    TEXT = auto()
    TIME = auto()
    ANY = auto()


class ReadingTest(NamedTuple):
    op: str
    value: Value


class Scale(NamedTuple):
    """Home Assistant's value is ours times `factor`, plus `offset`."""

    factor: float = 1
    offset: float = 0
    digits: int = 2

    def ours(self, theirs: float) -> float:
        return theirs if self == SAME else round((theirs - self.offset) / self.factor, 2)


SAME = Scale()
_FAHRENHEIT, _KELVIN = Scale(1.8, 32, 1), Scale(1, 273.15)
_ON_OFF = {"on": ReadingTest("eq", True), "off": ReadingTest("eq", False)}
_PAIRS: Mapping[str, tuple[str, Mapping[str, ReadingTest]]] = {
    **{it: (f"{it}.on", _ON_OFF) for it in ("light", "switch", "fan", "siren")},
    "input_boolean": ("switch.on", _ON_OFF),
    "automation": ("setting.enabled", _ON_OFF),
    "lock": (
        "lock.locked",
        {"locked": ReadingTest("eq", True), "unlocked": ReadingTest("eq", False)},
    ),
    "valve": ("valve.open", {"open": ReadingTest("eq", True), "closed": ReadingTest("eq", False)}),
    "cover": ("cover.position", {"open": ReadingTest("gt", 0), "closed": ReadingTest("eq", 0)}),
}
_PASSING = ("opening", "closing", "locking", "unlocking", "jammed", "open", "stopped")
_SETTINGS = ("number", "select", "text", "input_number", "input_select", "input_text", "counter")
_ATTRIBUTES = {
    "light": {
        "brightness": "light.brightness",
        "color_temp_kelvin": "light.colorTemp",
        "effect": "light.effect",
    },
    "cover": {"current_position": "cover.position", "current_tilt_position": "cover.tilt"},
    "valve": {"current_position": "valve.position"},
    "fan": {"percentage": "fan.speed", "preset_mode": "fan.preset"},
    "climate": {
        "temperature": "thermostat.target",
        "target_temp_low": "thermostat.heatTarget",
        "target_temp_high": "thermostat.coolTarget",
        "current_temperature": "sensor.temperature",
        "preset_mode": "thermostat.preset",
        "fan_mode": "thermostat.fanMode",
    },
    "media_player": {"volume_level": "setting.volume", "source": "setting.source"},
    "humidifier": {"humidity": "setting.target_humidity", "mode": "setting.mode"},
    "water_heater": {"operation_mode": "setting.mode"},
}
_SCALES = {"light.brightness": Scale(2.55, 0, 0), "setting.volume": Scale(0.01)}
_LISTS = ("entity_id", "entities", "forecast", "options", "hs_color", "xy_color", "rgb_color")


@dataclass(frozen=True)
class Reading:
    """The field of a thing that holds an entity's state or attribute."""

    entity_id: str
    thing: Thing
    field: str
    words: Mapping[str, ReadingTest]
    """The states that are spelt otherwise here."""
    is_pair: bool = False
    """Whether the state is always one of the two `words`."""
    scale: Scale = SAME

    @property
    def kind(self) -> ValueKind:
        type = row_of(self.field, self.thing.limits.get(self.field)).tested_type
        return ValueKind.__members__.get(type.name, ValueKind.ANY) if type else ValueKind.ANY

    def test(self, theirs: object) -> ReadingTest | None:
        """Our test for one of Home Assistant's values, or None if the reading never has it."""
        if isinstance(theirs, str) and theirs in self.words:
            return self.words[theirs]
        if self.is_pair:
            if theirs in _PASSING and domain_of(self.entity_id) in ("lock", "cover", "valve"):
                raise Unsupported(f"The hub does not tell when {self.entity_id} is {theirs}.")
            return None
        if isinstance(theirs, bool):
            return ReadingTest("eq", theirs)
        if not isinstance(theirs, str | int | float):
            raise Unsupported(f"{self.entity_id} is compared with what is not one value.")
        if self.field == PLACE:
            return None if theirs in ("away", "Home") else ReadingTest("eq", str(theirs))
        number = number_or_text(str(theirs))
        if self.kind in (ValueKind.TEXT, ValueKind.TIME):
            choices = getattr(self.thing.limits.get(self.field), "choices", None)
            is_foreign = is_variable(self.thing.address) and choices and theirs not in choices
            return None if is_foreign else ReadingTest("eq", str(theirs))
        if isinstance(number, str | None):
            return None if self.kind is ValueKind.NUMBER else ReadingTest("eq", str(theirs))
        return ReadingTest("eq", self.scale.ours(number))


def temperature_scale(unit: str | None) -> Scale:
    return {"°F": _FAHRENHEIT, "K": _KELVIN}.get(unit or "", SAME)


def reading_of(home: Household, entity_id: str, attribute: str | None = None) -> Reading:
    return _state(home, entity_id) if attribute is None else _attribute(home, entity_id, attribute)


def _state(home: Household, entity_id: str) -> Reading:
    found, domain = home.match(entity_id), domain_of(entity_id)
    thing = found.thing
    plain = Reading(entity_id, thing, "sensor.state", {})
    if is_variable(thing.address):
        is_flag = thing.limits[VALUE].type is FieldType.BOOLEAN
        return replace(plain, field=VALUE, words=_ON_OFF if is_flag else {}, is_pair=is_flag)
    if domain in _PAIRS:
        return replace(plain, field=_PAIRS[domain][0], words=_PAIRS[domain][1], is_pair=True)
    if domain in states.PRESSES:
        raise Unsupported(f"The hub tells of presses of {entity_id}, and not of its state.")
    if domain in ("sensor", "binary_sensor"):
        if not (name := found.field or next(iter(thing.readings), None)):
            raise Unsupported(f"The thing for {entity_id} has no reading.")
        if domain == "binary_sensor":
            return replace(plain, field=name, words=_ON_OFF, is_pair=True)
        unit = (found.unit or home.directory.degrees) if name == "sensor.temperature" else None
        return replace(plain, field=name, scale=temperature_scale(unit))
    if domain in ("person", "device_tracker"):
        return replace(plain, field=PLACE, words={"not_home": ReadingTest("eq", "away")})
    if domain == "climate":
        return replace(plain, field="thermostat.mode")
    return replace(plain, field=SETTING) if domain in _SETTINGS else plain


def _attribute(home: Household, entity_id: str, attribute: str) -> Reading:
    thing, domain = home.match(entity_id).thing, domain_of(entity_id)
    name = _ATTRIBUTES.get(domain, {}).get(attribute)
    is_taken = domain in (*_PAIRS, "climate", "sensor", "binary_sensor") and hasattr(
        Attributes, attribute
    )
    is_taken |= attribute == "last_triggered"
    if not (name or is_taken or attribute in _LISTS or is_variable(thing.address)):
        name = states.attribute_field(attribute)
    if name is None:
        raise Unsupported(f"The hub does not carry the attribute {attribute} of {entity_id}.")
    scale = _SCALES.get(name, SAME)
    if attribute.endswith(("temperature", "dew_point", "temp_low", "temp_high")):
        scale = temperature_scale(home.directory.degrees)
    return Reading(entity_id, home.expect(thing, name), name, {}, scale=scale)
