"""Checks that a trigger, condition or step asks only for what its things can do.

The platform checks this too, but only once the file's earlier routines have been saved.
"""

from collections.abc import Collection, Iterator, Mapping

from hearthbeat_cli.client.names import advice, listed, quoted
from hearthbeat_cli.client.resources import Thing
from hearthbeat_cli.client.routine_file import fields
from hearthbeat_cli.client.routine_file.yaml_tree import Fault, Node
from hearthbeat_model import routine as model
from hearthbeat_model.document import Document
from hearthbeat_model.fields import is_reportable, is_setting, row_of
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.state import Capability, FieldType, Value, capability_of
from hearthbeat_model.templates import Template
from hearthbeat_model.wanted_state import choice_for, misfit


def check(entry: Document, parts: Mapping[str, Node], things: Mapping[str, Thing]) -> list[Fault]:
    """Return the entry's warnings. Raises `Fault` if a thing cannot do what is asked."""
    thing = things.get(getattr(entry, "thing_id", None) or "")
    match entry:
        case model.RoomStep():
            excluded = parts["excludeThingIds"].items() if entry.exclude_thing_ids else ()
            for id, node in zip(entry.exclude_thing_ids or (), excluded, strict=True):
                _require(things.get(id), sorted(set(map(capability_of, entry.set))), node)
        case model.ThingStep() if thing:
            for field, value in entry.set.items():
                _require(thing, [capability_of(field)], parts["set"])
                limit = thing.limits.get(field)
                if not isinstance(value, Template) and (takes := misfit(field, value, limit)):
                    raise parts["set"].fault(f"{field} of {quoted(thing.name)} must be {takes}.")
        case model.MusicStep():
            _require(thing, [Capability.SPEAKER], parts.get("thingId") or parts["roomId"])
        case model.SecurityStep():
            _require(thing, [Capability.SECURITY], parts["thingId"])
        case model.ButtonTrigger() if thing:
            _require(thing, [Capability.BUTTON], parts["thingId"])
            return list(_doubt(thing, entry.action, thing.actions, parts["action"]))
        case model.TimeTrigger() if variable := things.get(entry.variable_id or ""):
            if row_of(VALUE, variable.limits.get(VALUE)).type is not FieldType.TIME:
                raise parts["variableId"].fault(f"{quoted(variable.name)} does not hold a time.")
        case model.StateTest() if thing:
            return list(_reading(thing, entry, parts))
        case model.StateTrigger() | model.ChangeTrigger():
            watched = (things[id] for id in entry.things if id in things)
            return [warning for it in watched for warning in _reading(it, entry, parts)]
    return []


def _reading(
    thing: Thing,
    entry: model.StateTest | model.StateTrigger | model.ChangeTrigger,
    parts: Mapping[str, Node],
) -> Iterator[Fault]:
    field, node = entry.field, parts["field"]
    _require(thing, [capability_of(field)], node)
    known = fields.reported(thing)
    if capability_of(field) == Capability.SENSOR or is_setting(field):
        yield from _doubt(thing, field, known, node)
    elif not is_reportable(field):
        raise node.fault(f"{field} cannot be tested. {advice(field, filter(is_reportable, known))}")
    elif field == VALUE:
        for key, name in (("value", "value"), ("from", "from_")):
            if isinstance(value := getattr(entry, name, None), Value):
                _could_hold(thing, value, parts[key])


def _could_hold(variable: Thing, value: Value, node: Node) -> None:
    limit = variable.limits.get(VALUE)
    if limit and limit.choices and choice_for(value, limit) is None:
        told = f"{quoted(variable.name)} has no choice {quoted(str(value))}."
        raise node.fault(f"{told} {advice(str(value), limit.choices)}")
    if not (row := row_of(VALUE, limit)).accepts(value):
        raise node.fault(f"A value of {quoted(variable.name)} must be {row.expected}.")


def _doubt(thing: Thing, text: str, known: Collection[str], node: Node) -> Iterator[Fault]:
    """Warn of an unknown field or action. A device may report more than it declares."""
    if known and text not in known:
        told = f"{quoted(thing.name)} is not known to report {quoted(text)}."
        yield node.fault(f"{told} {advice(text, known)}")


def _require(thing: Thing | None, one_of: Collection[str], node: Node) -> None:
    if thing and set(one_of).isdisjoint(thing.capabilities):
        has = listed(thing.capabilities, "and")
        raise node.fault(f"{quoted(thing.name)} is a {has}, not a {listed(one_of)}.")
