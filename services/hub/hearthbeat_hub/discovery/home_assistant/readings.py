"""Sensors, settings and buttons: the entities that add one field or some actions to a device."""

import re
import sys
from dataclasses import dataclass

from hearthbeat_hub.discovery import codecs
from hearthbeat_hub.discovery.codecs import Number, Text, Words
from hearthbeat_hub.discovery.entities import ACTION, Entity, point, reading_limit, shared
from hearthbeat_hub.discovery.home_assistant import controls
from hearthbeat_hub.discovery.home_assistant.commands import CommandWriter, commands
from hearthbeat_hub.discovery.home_assistant.options import Options
from hearthbeat_hub.discovery.payloads import Rendered
from hearthbeat_model.fields import FIELDS, reading_field, setting_field
from hearthbeat_model.state import FieldType, Limit, Value

_FLAG_NAMES = {
    **dict.fromkeys(("motion", "occupancy", "presence"), "occupancy"),
    **dict.fromkeys(("door", "garage_door", "opening", "window"), "open"),
    **{name: name for name in ("smoke", "gas", "carbon_monoxide", "tamper", "vibration")},
    "moisture": "leak",
    "battery": "battery_low",
}
_NUMBER_NAMES = {
    **{name: name for name in ("temperature", "humidity", "illuminance", "battery", "pressure")},
    **{name: name for name in ("power", "energy", "voltage", "current", "pm1", "pm25", "pm10")},
    "carbon_dioxide": "co2",
}
_NOT_NUMBERS = ("date", "enum", "timestamp", "uptime")


def _fields(it: Options, name: str, usual: str | None, type: FieldType | None) -> tuple[str, str]:
    """Two names for the entity's field: one from its device class, and one from its own name."""
    own = reading_field(name)[:80]
    if (row := FIELDS.get(own)) and type and row.tested_type not in (None, type):
        own += "State"
    # A chip's temperature is not the room's.
    about_itself = it.text("entity_category") == "diagnostic" and usual == "temperature"
    return sys.intern(reading_field(usual) if usual and not about_itself else own), sys.intern(own)


def binary_sensor(it: Options, name: str) -> Entity | None:
    if it.text("device_class") == "connectivity" and "value_template" not in it:
        # This is usually the last will, which the broker says and not the device.
        return None
    usual = _FLAG_NAMES.get(it.text("device_class"))
    field, own = _fields(it, name, usual, FieldType.BOOLEAN)
    topic, finder = it.topic("state_topic", required=True), Rendered(it.template("value_template"))
    said = point(field, topic, finder, controls.payloads(it), max(it.number("off_delay", 0), 0))
    return Entity("", "", (said,), field, own, reading_limit(FieldType.BOOLEAN))


def sensor(it: Options, name: str) -> Entity:
    it.topic("state_topic", required=True)
    kind, unit = it.text("device_class"), it.text("unit_of_measurement")
    codec: codecs.Decoder
    if kind in _NOT_NUMBERS:
        type, codec = FieldType.TEXT, Text(it.texts("options") or None)
    elif kind == "temperature":
        type, codec, unit = FieldType.NUMBER, codecs.celsius(unit), "°C"
    elif kind or unit or it.text("state_class"):
        type, codec = FieldType.NUMBER, Number()
    else:
        type, codec = None, codecs.NumberOrText()
    # Some devices give a battery's voltage the class `battery`, and 3 V is not a battery at 3%.
    usual = None if kind == "battery" and unit not in ("%", "") else _NUMBER_NAMES.get(kind)
    field, own = _fields(it, name, usual, type)
    if own == "sensor.battery" and unit not in ("%", ""):
        field = own = "sensor.batteryVoltage"
    points = it.points(field, "state_topic", "value_template", codec)
    return Entity("", "", points, field, own, reading_limit(type, unit))


def _setting(
    it: Options, name: str, said: codecs.Codec, sent: codecs.Codec, limit: Limit
) -> Entity:
    it.topic("command_topic", required=True)
    field = sys.intern(setting_field(name))
    points = it.points(field, "state_topic", "value_template", said)
    writer = CommandWriter(commands(it, field, "command_topic", "command_template", sent))
    return Entity("", "", points, field, field, shared(limit), writer=writer)


def switch(it: Options, name: str) -> Entity:
    if it.text("entity_category") != "config":
        return controls.switch(it)
    limit = Limit(type=FieldType.BOOLEAN)
    return _setting(it, name, controls.states(it), controls.payloads(it), limit)


def number(it: Options, name: str) -> Entity:
    limit = Limit(
        min=it.number("min", 0),
        max=it.number("max", 100),
        step=max(it.number("step", 1), 0) or None,
        type=FieldType.NUMBER,
        unit=it.text("unit_of_measurement")[:20] or None,
    )
    return _setting(it, name, Number(), Number(), limit)


def select(it: Options, name: str) -> Entity:
    if not (choices := it.texts("options")):
        raise ValueError("it has no options")
    limit = Limit(choices=choices, type=FieldType.TEXT)
    return _setting(it, name, Text(choices), Text(choices), limit)


def text(it: Options, name: str) -> Entity | None:
    if it.text("mode") == "password":
        return None
    return _setting(it, name, Text(), Text(), Limit(type=FieldType.TEXT))


@dataclass(frozen=True, slots=True)
class _Always:
    action: str

    def decode(self, text: str) -> Value | None:
        return self.action


def _action(*words: str) -> str:
    return "_".join(re.findall(r"[\w-]+", " ".join(words).lower()))[: codecs.LONGEST_TEXT]


def device_automation(it: Options, name: str) -> Entity:
    kind, which = it.text("type"), it.text("subtype")
    if not kind or not which:
        raise ValueError("it needs both type and subtype")
    action = _action(which) if kind == "action" else _action(which, kind.removeprefix("button_"))
    codec = Words(((it.text("payload"), action),)) if it.text("payload") else _Always(action)
    it.topic("topic", required=True)
    return Entity("", "", it.points(ACTION, "topic", "value_template", codec), actions=(action,))


def event(it: Options, name: str) -> Entity:
    it.topic("state_topic", required=True)
    actions = {kind: _action(it.text("name"), kind) for kind in it.texts("event_types")}
    if not actions:
        raise ValueError("it has no event_types")
    codec = Words(tuple(actions.items()))
    points = it.points(ACTION, "state_topic", "value_template", codec, "event_type")
    return Entity("", "", points, actions=shared(tuple(actions.values())))
