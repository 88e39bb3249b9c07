"""A step's `set` and a test's `field` and `value`, read in the light of what the thing can do."""

from collections.abc import Collection
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from hearthbeat_cli.client.names import advice, listed, quoted
from hearthbeat_cli.client.resources import Thing
from hearthbeat_cli.client.routine_file import typed
from hearthbeat_cli.client.routine_file.tree import Node, squeezed
from hearthbeat_model.fields import SETTABLE, row_of
from hearthbeat_model.spelling import TestedField, tested_value
from hearthbeat_model.state import Value, capability_of

_TESTED_FIELD = TypeAdapter(TestedField)


def wanted(node: Node, thing: Thing | None) -> dict[str, Value]:
    """`set: off` is short for `set: {on: off}`."""
    if isinstance(node.content, str) and SETTABLE["light.on"].accepts(
        typed.guess(node.content.lower())
    ):
        node = Node(node.line, ((Node(node.line, "on"), node),))
    found: dict[str, Value] = {}
    for key, value in node.pairs("set: {light.on: true}"):
        field = _among(key, SETTABLE, _of(thing, SETTABLE))
        if field in found:
            raise key.fault(f"{field} is given twice.")
        readings = (typed.guess(text := value.text(field).lower()), text)
        typed.refuse_a_step(value, field, may_be_negative=field == "thermostat.target")
        accepted = [it for it in readings if SETTABLE[field].accepts(it)]
        if not accepted:
            raise value.fault(f"{field} must be {SETTABLE[field].expected}.")
        found[field] = accepted[0]
    return found


def reported(thing: Thing | None) -> list[str]:
    known = [*thing.state, *thing.readings] if thing else []
    return list(dict.fromkeys([*known, *_of(thing, SETTABLE)]))


def tested_field(node: Node, thing: Thing | None) -> str:
    """A sensor may report any field, so a whole name is taken as it is."""
    text = node.text("field")
    if "." in text:
        with suppress(ValidationError):
            return _TESTED_FIELD.validate_python(text)
    return _among(node, (), reported(thing) if thing else ())


def tested(node: Node, field: str, thing: Thing | None) -> Value:
    text = node.text("value")
    guessed = typed.guess(text)
    if row_of(field).tested_type:
        try:
            return tested_value(field, guessed, ordered=False)
        except ValueError:
            return text
    # A sensor whose reading is a word may well say `off`.
    wordy = thing and isinstance(thing.state.get(field), str) and isinstance(guessed, bool)
    return text if node.has_quotes or (wordy and text not in ("true", "false")) else guessed


def _of(thing: Thing | None, fields: Collection[str]) -> list[str]:
    return [it for it in fields if thing is None or capability_of(it) in thing.capabilities]


def _among(node: Node, fields: Collection[str], likely: Collection[str]) -> str:
    """One of `fields` by its whole name, or one of the `likely` by the part after the dot."""
    text = node.text("A field")
    key = squeezed(text).replace("colour", "color")
    found = [it for it in fields if squeezed(it) == key]
    found += [it for it in likely if squeezed(it.partition(".")[2]) == key]
    # In a room, a bare `position` is the blinds', whatever else has one.
    found = [it for it in found if row_of(it).standard] or found
    if len(found) > 1:
        raise node.fault(f"{quoted(text)} could be {listed(found)}. Say which.")
    if not found:
        raise node.fault(f"There is no field {quoted(text)} here. {advice(text, likely)}")
    return found[0]
