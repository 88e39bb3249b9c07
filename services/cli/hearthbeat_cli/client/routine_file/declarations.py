"""A file's `variables` and `people`, each read as the thing that it will be once applied."""

from collections.abc import Iterable
from dataclasses import dataclass

from hearthbeat_cli.client.exits import Stop
from hearthbeat_cli.client.homes import Home, new_thing
from hearthbeat_cli.client.names import NameDirectory, quoted
from hearthbeat_cli.client.resources import Person, Thing
from hearthbeat_cli.client.routine_file import fields, syntax, typed_values
from hearthbeat_cli.client.routine_file.entries import validated
from hearthbeat_cli.client.routine_file.faults import FaultCollector
from hearthbeat_cli.client.routine_file.identity import FileItem, identify
from hearthbeat_cli.client.routine_file.yaml_tree import Node
from hearthbeat_model.document import Document, Name
from hearthbeat_model.own_things import HOME, PLACE, VALUE
from hearthbeat_model.state import Capability, FieldType, Limit
from hearthbeat_model.variables import Variable, VariableType

_VARIABLE_KEYS = {"name": "name", **syntax.keys_of(Variable)}
_PERSON_KEYS = {"name": "name", "userId": "member", "follows": "follows"}


@dataclass(frozen=True)
class DeclaredThing:
    thing: Thing
    """A new thing has a stand-in id."""
    line: int


class _Named(Document):
    name: Name


def variables(nodes: Iterable[Node], home: Home, findings: FaultCollector) -> list[DeclaredThing]:
    found = []
    heads = identify("variable", nodes, _VARIABLE_KEYS, home.variable_names, findings)
    for id, head in heads.items():
        with findings.catching_faults():
            found.append(DeclaredThing(variable(id, head, home.things.get(id)), head.node.line))
    return found


def people(nodes: Iterable[Node], home: Home, findings: FaultCollector) -> list[DeclaredThing]:
    """Read the `people` section, in which a name alone is enough for a person."""
    spelt_out = (it if it.is_map else Node(it.line, ((Node(it.line, "name"), it),)) for it in nodes)
    found = []
    heads = identify("person", spelt_out, _PERSON_KEYS, home.person_names, findings)
    for id, head in heads.items():
        with findings.catching_faults():
            found.append(DeclaredThing(_person(id, head, home), head.node.line))
    return found


def variable(id: str, head: FileItem, saved: Thing | None) -> Thing:
    parts = head.parts
    values: dict[str, object] = {}
    if "choices" in parts:
        choices = [it.text("A choice") for it in parts["choices"].items()]
        values = {"type": VariableType.CHOICE, "choices": choices}
    if "type" in parts:
        values["type"] = VariableType(typed_values.word(parts["type"], "type", VariableType))
    for key in parts.keys() & {"min", "max", "unit"}:
        text = parts[key].text(key)
        values[key] = text if key == "unit" else typed_values.guess(text)
    if isinstance(type := values.get("type"), VariableType):
        held = FieldType.TEXT if type is VariableType.CHOICE else FieldType(type)
        if "initial" in parts:
            values["initial"] = fields.held(parts["initial"], "initial", Limit(type=held))
        else:
            values |= _usual_initial(type, values)
    wanted = validated(Variable, values, head.node, parts, _VARIABLE_KEYS)
    if saved and saved.variable and saved.variable.type is not wanted.type:
        told = f"{quoted(saved.name)} has the type {saved.variable.type}, which cannot change."
        raise parts.get("type", head.node).fault(f"{told} Give the new one another name.")
    about = {"variable": wanted, "limits": {VALUE: wanted.limit}, "fields": [VALUE]}
    return _named(id, head, saved, Capability.VARIABLE).model_copy(update=about)


def _usual_initial(type: VariableType, values: dict[str, object]) -> dict[str, object]:
    """The default initial value. A time has none, or routines would start when nobody chose."""
    match type, values:
        case VariableType.BOOLEAN, _:
            return {"initial": False}
        case VariableType.NUMBER, _:
            return {"initial": values.get("min", 0)}
        case VariableType.CHOICE, {"choices": [first, *_]}:
            return {"initial": first}
    return {} if type is VariableType.TIME else {"initial": ""}


def _person(id: str, head: FileItem, home: Home) -> Thing:
    """Read one person. Keys left out keep their saved values, so naming someone undoes nothing."""
    saved = home.things.get(id)
    person = (saved and saved.person) or Person(user_id=None, follows=None, has_phone=False)
    if node := head.parts.get("userId"):
        user_id = _id(node, "member", home.member_names, person.user_id)
        person = person.model_copy(update={"user_id": user_id})
    if node := head.parts.get("follows"):
        follows = _id(node, "follows", home.tracker_names, person.follows)
        person = person.model_copy(update={"follows": follows})
    about = {"person": person, "readings": [HOME, PLACE]}
    return _named(id, head, saved, Capability.PERSON).model_copy(update=about)


def _id(node: Node, key: str, names: NameDirectory, saved: str | None) -> str | None:
    if node.says_null:
        return None
    text = node.text(key)
    try:
        return saved if text == saved else names.find(text)
    except Stop as stop:
        raise node.fault(str(stop)) from None


def _named(id: str, head: FileItem, saved: Thing | None, capability: Capability) -> Thing:
    name = validated(_Named, {"name": head.name}, head.node, head.parts, {"name": "name"}).name
    if saved:
        return saved.model_copy(update={"name": name})
    return new_thing(id, name, capability)
