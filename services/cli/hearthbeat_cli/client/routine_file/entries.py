"""Reading one routine: its options, and its triggers, conditions and steps to any depth."""

import re
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from hearthbeat_cli.client.exits import Stop
from hearthbeat_cli.client.names import quoted
from hearthbeat_cli.client.resources import Thing
from hearthbeat_cli.client.routine_file import (
    fields,
    free_form,
    kinds,
    suitability,
    template_text,
    typed_values,
)
from hearthbeat_cli.client.routine_file.faults import FaultCollector
from hearthbeat_cli.client.routine_file.syntax import (
    KINDS,
    REFERENCES,
    WHOLE_HOME,
    ReferenceNames,
    annotation_of,
    is_computable,
    keys_of,
)
from hearthbeat_cli.client.routine_file.yaml_tree import Node
from hearthbeat_model import routine as model
from hearthbeat_model.document import Document
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.routine_tree import LISTS, EntryRole, walk
from hearthbeat_model.templates import Identifier
from hearthbeat_model.wording import reworded

_Model = TypeVar("_Model", bound=Document)
_IDENTIFIER = TypeAdapter(Identifier)


def simple(shape: type[Document], field: str, node: Node, key: str) -> object:
    """Read a value whose meaning depends only on its own field, and not on a thing."""
    annotation = annotation_of(shape, field)
    if annotation is bool:
        return typed_values.boolean(node, key)
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return typed_values.word(node, key, (it.value for it in annotation))
    match field:
        case "at" | "after" | "before":
            return typed_values.clock(node, key)
        case "seconds" | "forSeconds" | "floorSeconds":
            return typed_values.length(node, key, 1)
        case "transitionSeconds":
            return typed_values.seconds(node, key)
        case "offsetMinutes" | "sunriseOffsetMinutes" | "sunsetOffsetMinutes":
            return typed_values.length(node, key, 60)
        case "volume":
            typed_values.refuse_a_step(node, key)
            return typed_values.guess(node.text(key))
        case "by":
            return typed_values.guess(node.text(key))
        case "times":
            return typed_values.guess(node.text(key).lower().removesuffix("times"))
        case "days":
            return typed_values.days(node)
        case "name" if shape in (model.RememberStep, model.RestoreStep):
            return _identifier(node.text(key), node)
        case _:
            return node.text(key)


def validated(
    shape: type[_Model],
    values: Mapping[str, object],
    whole: Node,
    parts: Mapping[str, Node],
    keys: Mapping[str, str],
) -> _Model:
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
    field = str(fault["loc"][0]) if fault["loc"] else ""
    why = "is missing" if fault["type"] == "missing" else reworded(fault["msg"])
    why = re.sub(r"\b\w+Ids?\b", lambda it: REFERENCES.get(it[0], (it[0],))[0], why)
    if field == "set" and len(fault["loc"]) > 1:
        raise parts.get(field, whole).fault(f"{why}.")
    raise parts.get(field, whole).fault(f"{keys.get(field, 'This')} {why}.")


class RoutineReader:
    """Reads one routine from its YAML nodes, and records the line of each part for errors."""

    def __init__(
        self,
        names: ReferenceNames,
        things: Mapping[str, Thing],
        saved: model.Routine | None,
        findings: FaultCollector,
    ) -> None:
        self._names, self._things, self._findings = names, things, findings
        # What the routine holds now stays acceptable, whatever has become of its things.
        self._saved = [it.entry for it in walk(saved)] if saved else []
        self._saved_ids = set(references(saved)) if saved else set()
        self.lines: dict[str, int] = {}
        """Line numbers by path: the routine (""), its entries (`do[2].then[0]`) and their keys."""

    def read(self, node: Node, parts: Mapping[str, Node]) -> model.Routine:
        self.lines[""] = node.line
        values: dict[str, object] = {}
        with self._findings.all_or_nothing():
            for field, part in parts.items():
                self.lines[field] = part.line
                with self._findings.catching_faults():
                    if field in LISTS:
                        values[field] = self._list(LISTS[field], part, field)
                    elif field == "names":
                        values[field] = self._template_names(part)
                    elif field != "id":
                        values[field] = simple(model.Routine, field, part, field)
        return validated(model.Routine, values, node, parts, keys_of(model.Routine))

    def _template_names(self, node: Node) -> dict[str, str | None]:
        found = {}
        for name, value in free_form.named(node, "names") if node.content is not None else ():
            self.lines[f"names.{name}"] = value.line
            found[_identifier(name, value)] = self._id("thingId", value, name)
        return found

    def _list(self, role: EntryRole, node: Node, path: str) -> list[Document]:
        entries: list[Document] = []
        with self._findings.all_or_nothing():
            for index, item in enumerate(node.items()):
                self.lines[place := f"{path}[{index}]"] = item.line
                with self._findings.catching_faults():
                    entries.append(self._entry(role, item, place))
        return entries

    def _entry(self, role: EntryRole, node: Node, path: str) -> Document:
        if role is EntryRole.BRANCH:
            steps = node.pairs("do")[0][1] if node.keys == ["do"] else node
            branch = {"do": self._list(EntryRole.STEP, steps, f"{path}.do")}
            return validated(model.Branch, branch, node, {}, {"do": "A branch"})
        name, parts = kinds.split(role, node)
        kind = KINDS[role][name]
        keys = keys_of(kind.model) | dict.fromkeys(filter(None, (kind.main, kind.other)), name)
        values: dict[str, Any] = {"kind": name}
        if "field" in keys and "field" not in parts:
            parts |= self._field_of_a_variable(parts)
        with self._findings.all_or_nothing():
            for field in (it for it in keys if it in parts):
                part = parts[field]
                self.lines[place := f"{path}.{field}"] = part.line
                if field in LISTS:
                    with self._findings.catching_faults():
                        values[field] = self._list(LISTS[field], part, place)
                else:
                    values[field] = self._value(kind.model, field, part, keys[field], values)
        entry = validated(kind.model, values, node, parts, keys)
        if entry not in self._saved:
            self._findings.warnings += suitability.check(entry, parts, self._things)
        return entry

    def _field_of_a_variable(self, parts: Mapping[str, Node]) -> dict[str, Node]:
        """A variable has only one field, so an entry that names a variable may leave it out."""
        named = parts.get("thingId") or parts.get("thingIds")
        for node in named.items()[:1] if named else ():
            if self._id("thingId", node, "thing") in self._names["variable"].entries:
                return {"field": Node(node.line, VALUE)}
        return {}

    def _value(
        self, shape: type[Document], field: str, node: Node, key: str, earlier: Mapping[str, Any]
    ) -> object:
        if field in REFERENCES:
            if field.endswith("s"):
                return [self._id(field, it, key) for it in node.items()]
            whole_home = shape not in (model.MusicStep, model.RememberStep)
            return self._id(field, node, key, whole_home=whole_home)
        thing = self._things.get(earlier.get("thingId") or (earlier.get("thingIds") or [""])[0])
        match field:
            case "set":
                return fields.wanted(node, thing)
            case "field":
                return fields.tested_field(node, thing)
            case "template":
                return template_text.source(node)
            case "values":
                return {
                    _identifier(name, it): free_form.read(it, name, for_templates=True)
                    for name, it in free_form.named(node, key)
                }
            case "each":
                return free_form.read(node, key, for_templates=True)
            case "data":
                return free_form.read(node, key)
            case "body" | "payload" if shape is not model.MqttTrigger:
                return free_form.message(node, key)
            case "headers" | "query":
                return {
                    name: template_text.template(it) or template_text.unescaped(it, name).text(name)
                    for name, it in free_form.named(node, key)
                }
        if is_computable(shape, field) and (template := template_text.template(node)):
            return template
        node = template_text.unescaped(node, key)
        if field in ("value", "from"):
            if field == "value" and model.Operator(earlier.get("op", "eq")).ordered:
                return typed_values.guess(
                    node.text(key)
                )  # Only a number will do, in quotes or not.
            return fields.tested(node, earlier.get("field", ""), thing)
        return simple(shape, field, node, key)

    def _id(self, field: str, node: Node, key: str, *, whole_home: bool = False) -> str | None:
        text = node.text(key)
        try:
            id = self._names[REFERENCES[field][1]].find(text)
        except Stop as stop:
            if text in self._saved_ids:
                return text
            if template_text.template(node):
                raise node.fault(f"{key} takes a name, and cannot be a template.") from None
            if field == "variableId":
                raise node.fault(f"{key} takes HH:MM, or a variable. {stop}") from None
            raise node.fault(str(stop)) from None
        if id == WHOLE_HOME.id and not whole_home:
            raise node.fault(f"{key} cannot be the whole home here. Name the room.")
        return None if id == WHOLE_HOME.id else id


def references(routine: model.Routine) -> Iterator[str]:
    """Yield the id of every thing, room, routine and member that the routine names."""
    yield from routine.names.values()
    for found in walk(routine):
        yield from _own_references(found.entry)


def _own_references(entry: BaseModel) -> Iterator[str]:
    for name, field in type(entry).model_fields.items():
        if field.alias in REFERENCES and (value := getattr(entry, name)):
            yield from [value] if isinstance(value, str) else value


def _identifier(name: str, node: Node) -> str:
    try:
        return _IDENTIFIER.validate_python(name)
    except ValidationError:
        rule = "Use up to 40 of a to z, digits and _, with a letter first."
        raise node.fault(f"{quoted(name)} will not do as a name here. {rule}") from None
