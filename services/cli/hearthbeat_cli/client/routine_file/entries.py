"""Reading one trigger, condition or step."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

from pydantic import ValidationError

from hearthbeat_cli.client.exits import Stop
from hearthbeat_cli.client.names import Directory, advice, listed, quoted
from hearthbeat_cli.client.resources import Thing
from hearthbeat_cli.client.routine_file import fields, typed
from hearthbeat_cli.client.routine_file.shape import KINDS, REFERENCES, WHOLE_HOME, key_of
from hearthbeat_cli.client.routine_file.tree import Fault, Node, by_key, squeezed
from hearthbeat_model import routine as model
from hearthbeat_model.document import Document
from hearthbeat_model.fields import is_reportable, is_setting
from hearthbeat_model.state import Capability, capability_of
from hearthbeat_model.wanted import misfit
from hearthbeat_model.wording import reworded

_Model = TypeVar("_Model", bound=Document)

_NOUNS = {"when": "trigger", "only": "condition", "do": "step"}
_EXAMPLES = {"when": "time: 22:30", "only": "days: weekdays", "do": "wait: 5"}


def keys_of(shape: type[Document]) -> dict[str, str]:
    names = (field.alias or name for name, field in shape.model_fields.items())
    return {name: key_of(name) for name in names if name != "kind"}


def simple(shape: type[Document], field: str, node: Node, key: str) -> object:
    """A value that depends on nothing but its own field."""
    annotation = next(it.annotation for it in shape.model_fields.values() if it.alias == field)
    if annotation is bool:
        return typed.boolean(node, key)
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return typed.word(node, key, (it.value for it in annotation))
    match field:
        case "at" | "after" | "before":
            return typed.clock(node, key)
        case "seconds" | "forSeconds":
            return typed.length(node, key, 1)
        case "transitionSeconds":
            return typed.seconds(node, key)
        case "offsetMinutes":
            return typed.length(node, key, 60)
        case "volume":
            typed.refuse_a_step(node, key)
            return typed.guess(node.text(key))
        case "days":
            return typed.days(node)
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
    why = why.replace("thingId or roomId", "thing or room")
    if field == "set" and len(fault["loc"]) > 1:
        raise parts.get(field, whole).fault(f"{why}.")
    raise parts.get(field, whole).fault(f"{keys.get(field, 'This')} {why}.")


@dataclass(frozen=True)
class EntryReader:
    """For the entries of one routine."""

    names: Mapping[str, Directory]
    things: Mapping[str, Thing]
    saved: Collection[Document]
    """What the routine holds now. It stays acceptable, whatever has become of its things."""
    warn: Callable[[Fault], None]

    def read(self, section: str, node: Node) -> Document:
        name, parts = _split(section, node)
        kind = KINDS[section][name]
        values: dict[str, Any] = {"kind": name}
        keys = {it: name if it == kind.main else key for it, key in keys_of(kind.model).items()}
        for field in (it for it in keys if it in parts):
            part, key = parts[field], keys[field]
            thing = self.things.get(values.get("thingId") or "")
            if field.endswith("Ids"):
                values[field] = [self._id(field, it, key) for it in part.items()]
            elif field.endswith("Id"):
                values[field] = self._id(field, part, key, whole_home=name != "music")
            elif field == "set":
                values[field] = fields.wanted(part, thing)
            elif field == "field":
                values[field] = fields.tested_field(part, thing)
            elif field == "value":
                values[field] = fields.tested(part, values.get("field", ""), thing)
            else:
                values[field] = simple(kind.model, field, part, key)
        entry = validated(kind.model, values, node, parts, keys)
        if entry not in self.saved:
            self._check_things(entry, parts)
        return entry

    def _id(self, field: str, node: Node, key: str, *, whole_home: bool = False) -> str | None:
        text = node.text(key)
        try:
            id = self.names[REFERENCES[field][1]].find(text)
        except Stop as stop:
            if any(text in _ids(entry) for entry in self.saved):
                return text
            raise node.fault(str(stop)) from None
        if id == WHOLE_HOME.id and not whole_home:
            raise node.fault(f"{key} cannot be the whole home here. Name the room.")
        return None if id == WHOLE_HOME.id else id

    def _check_things(self, entry: Document, parts: Mapping[str, Node]) -> None:
        """The platform checks these too, but only once earlier routines have been saved."""
        thing = self.things.get(getattr(entry, "thing_id", None) or "")
        match entry:
            case model.RoomStep():
                excluded = parts["excludeThingIds"].items() if entry.exclude_thing_ids else ()
                for id, node in zip(entry.exclude_thing_ids or (), excluded, strict=True):
                    _require(self.things.get(id), sorted(set(map(capability_of, entry.set))), node)
            case model.ThingStep():
                for field, value in entry.set.items():
                    _require(thing, [capability_of(field)], parts["set"])
                    if thing and (takes := misfit(field, value, thing.limits.get(field))):
                        told = f"{field} of {quoted(thing.name)} must be {takes}."
                        raise parts["set"].fault(told)
            case model.MusicStep():
                _require(thing, [Capability.SPEAKER], parts.get("thingId") or parts["roomId"])
            case model.SecurityStep():
                _require(thing, [Capability.SECURITY], parts["thingId"])
            case model.ButtonTrigger() if thing:
                _require(thing, [Capability.BUTTON], parts["thingId"])
                self._doubt(thing, entry.action, thing.actions, parts["action"])
            case model.StateTest() if thing:
                _require(thing, [capability_of(entry.field)], parts["field"])
                known = fields.reported(thing)
                if capability_of(entry.field) == Capability.SENSOR or is_setting(entry.field):
                    self._doubt(thing, entry.field, known, parts["field"])
                elif not is_reportable(entry.field):
                    hint = advice(entry.field, filter(is_reportable, known))
                    raise parts["field"].fault(f"{entry.field} cannot be tested. {hint}")

    def _doubt(self, thing: Thing, text: str, known: Collection[str], node: Node) -> None:
        """Only a warning, since a device may report more than it declares."""
        if known and text not in known:
            told = f"{quoted(thing.name)} is not known to report {quoted(text)}."
            self.warn(node.fault(f"{told} {advice(text, known)}"))


def _split(section: str, node: Node) -> tuple[str, dict[str, Node]]:
    """The entry's kind, and its fields. The API's own form, with `kind:`, is read too."""
    kinds, noun = KINDS[section], _NOUNS[section]
    pairs = list(node.pairs(_EXAMPLES[section]))
    keys = [squeezed(key.text("A key")) for key, _ in pairs]
    name = next((it for it in ("kind", *kinds) if it in keys), None)
    if name is None:
        first = pairs[0][0].text("A key") if pairs else ""
        raise node.fault(f"{quoted(first)} is not a kind of {noun}. {advice(first, kinds)}")
    key, value = pairs.pop(keys.index(name))
    if name == "kind":
        name = typed.word(value, "kind", kinds).lower()
    elif (main := kinds[name].main) and not (value.is_map and name not in ("notify", "say")):
        pairs.insert(0, (Node(key.line, main), value))
    elif span := re.fullmatch(
        r"([^-–]+?)(?:[-–]| to )([^-–]+)", value.content if isinstance(value.content, str) else ""
    ):
        ends = zip(("after", "before"), span.groups(), strict=True)
        pairs += ((Node(key.line, end), Node(value.line, text)) for end, text in ends)
    elif value.content is not None:
        pairs += value.pairs("time: {after: 22:00, before: 6:00}" if main is None else name)
    own = keys_of(kinds[name].model)
    for key, _ in pairs:
        if (other := squeezed(key.text("A key"))) in kinds and other not in (*own, *own.values()):
            raise key.fault(f"{other} starts another {noun}. Is a dash missing?")
    return name, by_key(pairs, own, f"a {name} {noun}")


def _ids(entry: Document) -> list[str]:
    values = (value for key, value in entry.model_dump().items() if key in REFERENCES and value)
    return [id for value in values for id in ([value] if isinstance(value, str) else value)]


def _require(thing: Thing | None, one_of: Collection[str], node: Node) -> None:
    if thing and set(one_of).isdisjoint(thing.capabilities):
        has = listed(thing.capabilities, "and")
        raise node.fault(f"{quoted(thing.name)} is a {has}, not a {listed(one_of)}.")
