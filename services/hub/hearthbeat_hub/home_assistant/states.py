"""From an entity of any domain, with its attributes, to a thing's fields and their values."""

import re
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice

from hearthbeat_hub.home_assistant import settings
from hearthbeat_hub.home_assistant.mapping import readings
from hearthbeat_hub.home_assistant.mapping.entities import Attributes, Entity
from hearthbeat_hub.route import LOCK_BETWEEN
from hearthbeat_model.field_row import LARGEST_NUMBER
from hearthbeat_model.fields import FIELDS, reading_field
from hearthbeat_model.state import FieldLimits, FieldType, Limit, State, Value

MOST_ATTRIBUTES = 24
LONGEST_TEXT = 255
# The state of these domains is the time of the last press. An event entity names its own presses.
PRESSES = {
    "button": "press", "input_button": "press", "scene": "activate", "tag": "scan", "event": "",
}  # fmt: skip

# Steps for speakers and alarm panels go through the platform, so only a connector can take them.
_MAPPED = readings.CAPABILITIES.keys() - {"media_player", "alarm_control_panel"}
_PEOPLE = ("person", "device_tracker")
_ONLY_SETTINGS = ("text", "input_text", "counter", "automation")
# These attributes are not readings: they describe the entity, change with the clock, or are
# private.
_NO_READING = re.compile(
    r"friendly_name|icon|attribution|editable|id|initial|restored|assumed_state|pattern|step"
    r"|(device|state)_class|last_reset|color_mode|is_closed|media_position.*|media_content_id"
    r"|unit_of_measurement|.*_(unit|step)|supported_.*|(min|max)(imum|_.*)?|event_type|user_id"
    r"|entity_picture.*|latitude|longitude|gps_accuracy|location|geocoded_location"
    r"|.*(token|password|secret|api_?key).*|(.*_)?(code|pin)(_.*)?",
    re.IGNORECASE,
)
_ALREADY_READ = frozenset(Attributes.__dataclass_fields__)


def is_mapped(entity: Entity) -> bool:
    return entity.domain in _MAPPED


def settable(entity: Entity, degrees: str) -> FieldLimits:
    """The fields that can be set, with their limits. An empty limit stands for any value."""
    if is_mapped(entity):
        limits = readings.limits(entity, degrees)
        return {field: limits.get(field, reading_limit()) for field in readings.fields(entity)}
    found = {row.field: row.limit(entity) for row in settings.of(entity)}
    if actions := settings.actions_of(entity):
        found[settings.ACTION] = Limit(type=FieldType.TEXT, choices=tuple(actions))
    return found


def main_readings(entity: Entity) -> FieldLimits:
    """The fields that the entity's state is read into, whether or not it has a state now."""
    if entity.domain in _PEOPLE:
        return dict.fromkeys(("person.home", "person.place"), reading_limit())
    if entity.domain in ("sensor", "binary_sensor"):
        [field] = readings.state(entity.model_copy(update={"state": "0"}), "")
        unit = entity.attributes.unit_of_measurement
        type = FieldType.NUMBER if unit else None
        flag = FieldType.BOOLEAN if entity.domain == "binary_sensor" else None
        return {_renamed(field, unit): reading_limit(flag or type, unit)}
    silent = is_mapped(entity) or entity.domain in (*PRESSES, *_ONLY_SETTINGS)
    return {} if silent else {"sensor.state": reading_limit()}


@lru_cache(maxsize=256)
def reading_limit(type: FieldType | None = None, unit: str | None = None) -> Limit:
    return Limit(type=type, unit=unit)


def actions(entity: Entity) -> tuple[str, ...]:
    if entity.domain == "event":
        return entity.attributes.event_types or ()
    return (PRESSES[entity.domain],) if entity.domain in PRESSES else ()


def state(entity: Entity, attributes: Mapping[str, object], degrees: str) -> State:
    """The entity's fields and values, or none if Home Assistant does not know its state."""
    if not entity.known:
        return {}
    own = {field: value for field, value in _own(entity, attributes, degrees) if value is not None}
    more = islice(_attributes(entity, attributes, degrees), MOST_ATTRIBUTES)
    return {
        sys.intern(field): _one_line(value) if isinstance(value, str) else value
        for field, value in (own | {f: v for f, v in more if f not in own}).items()
        if field not in FIELDS or FIELDS[field].varies or FIELDS[field].is_of_its_type(value)
    }


def _own(
    entity: Entity, attributes: Mapping[str, object], degrees: str
) -> Iterator[tuple[str, Value | None]]:
    if entity.domain == "lock":
        locked = readings.state(entity, degrees).get("lock.locked")
        yield (LOCK_BETWEEN, True) if locked is None else ("lock.locked", locked)
    elif is_mapped(entity):
        for field, value in readings.state(entity, degrees).items():
            # While they move, some covers and valves give the position that they are heading for.
            if not (entity.under_way and field.startswith(("cover.", "valve."))):
                yield _renamed(field, entity.attributes.unit_of_measurement), value
    elif entity.domain in _PEOPLE:
        yield "person.home", entity.state == "home"
        yield "person.place", "away" if entity.state == "not_home" else entity.state
    else:
        for field in main_readings(entity):
            yield field, readings.number_or_text(entity.state)
        for row in settings.of(entity):
            yield row.field, row.value(entity, attributes)
        for action in settings.actions_of(entity).values():
            if entity.state in action.shown_by:
                yield settings.ACTION, action.word


def _attributes(
    entity: Entity, attributes: Mapping[str, object], degrees: str
) -> Iterator[tuple[str, Value]]:
    taken = _ALREADY_READ if is_mapped(entity) else {row.attribute for row in settings.of(entity)}
    if entity.domain.endswith(("number", "text")):
        taken = {*taken, "mode"}
    for name, value in attributes.items():
        if name in taken or not isinstance(value, Value) or not (field := attribute_field(name)):
            continue
        if isinstance(value, str):
            # A URL often holds a secret key.
            if len(value) > LONGEST_TEXT or "://" in value or "token=" in value:
                continue
        elif not abs(value) < LARGEST_NUMBER:
            continue
        elif name.endswith(("temperature", "dew_point")) and not isinstance(value, bool):
            value = readings.celsius(value, str(attributes.get("temperature_unit", degrees))) or 0
        yield field, value


@lru_cache(maxsize=1024)
def attribute_field(name: str) -> str | None:
    if _NO_READING.fullmatch(name) or not re.search("[A-Za-z0-9]", name):
        return None
    field = reading_field(name)[:56]
    # An attribute's name is no promise of its meaning, so it raises no alarm.
    return f"{field}Attribute" if field in FIELDS and FIELDS[field].alarm else field


@lru_cache(maxsize=256)
def _renamed(field: str, unit: str | None) -> str:
    """The field's name in the table of fields, which all the hub's routes use.

    The connector keeps the device class's spelling instead.
    """
    if field == "sensor.battery" and unit not in (None, "%"):
        return "sensor.batteryVoltage"
    if field == "sensor.carbon_dioxide":
        return "sensor.co2"
    return reading_field(field.removeprefix("sensor.")) if field.startswith("sensor.") else field


def _one_line(text: str) -> str:
    printable = text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
    return printable[:LONGEST_TEXT]
