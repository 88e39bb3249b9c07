"""A step's `set` and a test's `field` and `value`, read in the light of what the thing can do."""

from collections.abc import Collection
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from hearthbeat_cli.client.names import advice, listed, quoted
from hearthbeat_cli.client.resources import Thing
from hearthbeat_cli.client.routine_file import template_text, typed_values
from hearthbeat_cli.client.routine_file.yaml_tree import Node, squeezed
from hearthbeat_model.fields import SETTABLE, is_setting, row_of, spelled
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.state import FieldType, Limit, Value, capability_of
from hearthbeat_model.typed_input import TestedField, tested_value

_TESTED_FIELD = TypeAdapter(TestedField)


def wanted(node: Node, thing: Thing | None) -> dict[str, object]:
    """`set: off` is short for `set: {on: off}`, and to a variable for `set: {value: off}`."""
    if short := _field_left_out(node, thing):
        node = Node(node.line, ((Node(node.line, short), node),))
    found: dict[str, object] = {}
    for key, value in node.pairs("set: {light.on: true}"):
        field = spelled(key.text("A field"))
        if not is_setting(field):
            field = _among(key, SETTABLE, _settable(thing))
        if field in found:
            raise key.fault(f"{field} is given twice.")
        limit = thing.limits.get(field) if thing else None
        found[field] = template_text.template(value) or (
            _relative(value, field) if value.is_map else _absolute(value, field, limit)
        )
    return found


def _field_left_out(node: Node, thing: Thing | None) -> str | None:
    if thing and thing.variable:
        return None if node.is_map and node.keys not in (["by"], ["template"]) else VALUE
    switches = isinstance(node.content, str) and SETTABLE["light.on"].accepts(
        typed_values.guess(node.content.lower())
    )
    return "on" if switches or template_text.template(node) else None


def _relative(node: Node, field: str) -> dict[str, Value]:
    pairs = list(node.pairs(f"{field}: {{by: 10}}"))
    if len(pairs) != 1:
        raise node.fault(f"{field} must be one value, or a change such as {{by: 10}}.")
    return {key.text("A key"): typed_values.guess(value.text("by")) for key, value in pairs}


def _absolute(node: Node, field: str, limit: Limit | None) -> Value:
    """Read a value to set. A setting's type comes from its thing, or else quotes make it text."""
    node = template_text.unescaped(node, field)
    if field == VALUE and limit:
        return held(node, "The value", limit)
    row, text = row_of(field), node.text(field)
    text = text.lower() if row.pattern or row.type is FieldType.BOOLEAN else text
    is_text = row.type is None and (node.has_quotes or row_of(field, limit).type is FieldType.TEXT)
    if row.type in (FieldType.NUMBER, None) and not is_text:
        may_be_negative = row.range is None or row.range[0] < 0
        typed_values.refuse_a_step(node, field, relative=True, may_be_negative=may_be_negative)
    for reading in (text,) if is_text else (typed_values.guess(text), text):
        if row.accepts(reading):
            return reading
    raise node.fault(f"{field} must be {row.expected}.")


def held(node: Node, key: str, limit: Limit) -> Value:
    """Read a variable's value by the variable's type, so that to a choice `off` is a word."""
    text = node.text(key)
    if limit.type is FieldType.TIME:
        return typed_values.clock(node, key)
    if limit.type is FieldType.NUMBER:
        typed_values.refuse_a_step(node, key, relative=True, may_be_negative=True)
    return text if limit.type is FieldType.TEXT else typed_values.guess(text)


def reported(thing: Thing | None) -> list[str]:
    known = [*thing.state, *thing.readings] if thing else []
    return list(dict.fromkeys([*known, *_settable(thing)]))


def tested_field(node: Node, thing: Thing | None) -> str:
    """A sensor may report any field, so a whole name is taken as it is."""
    text = node.text("field")
    if "." in text:
        with suppress(ValidationError):
            return _TESTED_FIELD.validate_python(text)
    return _among(node, (), reported(thing) if thing else ())


def tested(node: Node, field: str, thing: Thing | None) -> Value:
    if field == VALUE and thing and (limit := thing.limits.get(field)):
        return held(node, "value", limit)
    text = node.text("value")
    guessed = typed_values.guess(text)
    if row_of(field).tested_type:
        try:
            return tested_value(field, guessed, ordered=False)
        except ValueError:
            return text
    # A sensor whose reading is a word may well say `off`.
    wordy = thing and isinstance(thing.state.get(field), str) and isinstance(guessed, bool)
    return text if node.has_quotes or (wordy and text not in ("true", "false")) else guessed


def _settable(thing: Thing | None) -> list[str]:
    if thing is None:
        return list(SETTABLE)
    usual = [it for it in SETTABLE if capability_of(it) in thing.capabilities]
    return list(dict.fromkeys([*usual, *thing.fields]))


def _among(node: Node, fields: Collection[str], likely: Collection[str]) -> str:
    """One of `fields` by its whole name, or one of the `likely` by the part after the dot."""
    text = node.text("A field")
    key = squeezed(text).replace("colour", "color")
    found = [it for it in fields if squeezed(it) == key]
    found += [it for it in likely if squeezed(it.partition(".")[2]) == key]
    # In a room, a bare `position` is the blinds', whatever else has one.
    found = [it for it in found if row_of(it).standard] or found
    found = [it for it in found if not is_setting(it)] or found
    if len(found) > 1:
        raise node.fault(f"{quoted(text)} could be {listed(found)}. Say which.")
    if not found:
        raise node.fault(f"There is no field {quoted(text)} here. {advice(text, likely)}")
    return found[0]
