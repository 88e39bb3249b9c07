"""From routines to a file that reads back as the same routines."""

import io
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import BaseRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, SingleQuotedScalarString

from hearthbeat_cli.client.exits import Exit
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import NameDirectory
from hearthbeat_cli.client.resources import Thing
from hearthbeat_cli.client.routine_file import free_form, kinds, syntax, template_text, typed_values
from hearthbeat_cli.client.routine_file.entries import references
from hearthbeat_cli.client.routine_file.yaml_tree import Node
from hearthbeat_cli.client.terminal import Terminal
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.routine import Routine
from hearthbeat_model.routine_tree import LISTS, EntryRole
from hearthbeat_model.state import Value

Plain = dict[str, Any]


def export(out: Terminal, home: Home, chosen: Sequence[str]) -> Exit:
    plain = exported(home, chosen)
    out.data(plain)
    if not out.as_json:
        sections = {key: as_yaml({key: it}) for key, it in plain.items()}
        spaced = sections["routines"].replace("\n  - name:", "\n\n  - name:")
        sections["routines"] = spaced.replace("\n\n", "\n", 1)
        sys.stdout.buffer.write("\n".join(sections.values()).encode())
    return Exit.FINE


def exported(home: Home, chosen: Sequence[str]) -> dict[str, list[Plain]]:
    """The file's sections. Chosen routines come with the variables and people that they name."""
    ids = dict.fromkeys(map(home.routine_names.find, chosen)) or home.routines
    names = syntax.ReferenceNames(home)
    used = {it for id in ids for it in references(home.routines[id])} if chosen else home.things

    def with_ids(saved: NameDirectory, written: Mapping[str, Plain]) -> list[Plain]:
        uses = Counter(it.name for it in saved.entries.values())
        return [
            {"name": it["name"], **({"id": id} if uses[it["name"]] > 1 else {}), **it}
            for id, it in written.items()
        ]

    sections = {}
    for key, saved in (("variables", home.variable_names), ("people", home.person_names)):
        if things := {id: declared(home.things[id], names) for id in saved.entries if id in used}:
            sections[key] = with_ids(saved, things)
    routines = {id: spelt(home.routines[id], names) for id in ids}
    return sections | {"routines": with_ids(home.routine_names, routines)}


def declared(thing: Thing, names: syntax.ReferenceNames) -> Plain:
    """A variable or a person, in the file's form."""
    plain: Plain = {"name": thing.name}
    if thing.variable:
        plain |= thing.variable.model_dump(mode="json", exclude_none=True)
        plain |= {it: _whole(plain[it]) for it in plain.keys() & {"min", "max"}}
    if thing.person and thing.person.user_id:
        plain["member"] = names["member"].label(thing.person.user_id)
    if thing.person and thing.person.follows:
        plain["follows"] = names["tracker"].label(thing.person.follows)
    return plain


def _whole(number: object) -> object:
    return int(number) if isinstance(number, float) and number.is_integer() else number


def entries_in(plain: Plain) -> Iterator[Plain]:
    """Every trigger, condition, step and branch of a routine in the API's form."""
    for key in LISTS.keys() & plain.keys():
        for entry in plain[key] or ():
            yield entry
            yield from entries_in(entry)


def essence(routine: Routine) -> Plain:
    """The routine in the API's form, without defaults and other parts that change nothing."""
    plain = routine.model_dump(
        mode="json", include=set(Routine.model_fields), exclude_defaults=True
    )
    for entry in entries_in(plain):
        for field, value in list(entry.items()):
            if field in syntax.REFERENCES and not value:
                del entry[field]
            elif field in ("transitionSeconds", "by"):
                entry[field] = _whole(value)
            elif field == "days":
                entry[field] = list(dict.fromkeys(value))
    return plain


def spelt(routine: Routine, names: syntax.ReferenceNames) -> Plain:
    """The routine in the file's form: the name, the options, and then the lists."""
    plain = essence(routine)
    if "names" in plain:
        plain["names"] = {it: names["thing"].label(id) for it, id in plain.pop("names").items()}
    lists = {it: _value(it, plain.pop(it), names) for it in ("when", "only", "do") if it in plain}
    return plain | lists


def _entry(role: EntryRole, entry: Plain, names: syntax.ReferenceNames) -> Plain | str:
    if role is EntryRole.BRANCH:
        return {"do": _value("do", entry["do"], names)}
    name = entry.pop("kind")
    kind = syntax.KINDS[role][name]
    if name == "room":
        entry.setdefault("roomId", syntax.WHOLE_HOME.id)
    if "id" in entry:
        entry["id"] = entry.pop("id")
    first = entry.get("thingId") or next(iter(entry.get("thingIds", ())), None)
    values: Plain = {field: _value(field, it, names) for field, it in entry.items()}
    if first in names["variable"].entries:
        if values.get("field") == VALUE:
            del values["field"]
        if list(values.get("set", ())) == [VALUE]:
            values["set"] = values["set"][VALUE]
    if name in ("every", "wait_for") and isinstance(values.get("seconds"), int):
        values["seconds"] = typed_values.length_text(values["seconds"])

    keys = syntax.keys_of(kind.model)
    main = kind.main if kind.main in values else kind.other
    if main in values and _reads_back_as(kind, values[main]) == main:
        return {name: values.pop(main)} | {keys[field]: it for field, it in values.items()}
    return {name: {keys[field]: it for field, it in values.items()}} if values else name


def _reads_back_as(kind: syntax.EntrySyntax, value: object) -> str | None:
    """The field that the reader would give this value. A variable `7 o'clock` reads as a time."""
    if isinstance(value, list):
        return kinds.main_field(kind, Node(0, []))
    return kinds.main_field(kind, Node(0, value if isinstance(value, str) else None))


def _value(field: str, value: Any, names: syntax.ReferenceNames) -> object:
    if field in LISTS:
        return [_entry(LISTS[field], entry, names) for entry in value]
    if field in syntax.REFERENCES:
        label = names[syntax.REFERENCES[field][1]].label
        return label(value) if isinstance(value, str) else list(map(label, value))
    if field in ("set", "values", "headers", "query"):
        return {name: free_form.written(it) for name, it in value.items()}
    return value if field in ("template", "field") else free_form.written(value)


def as_yaml(plain: object) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = sys.maxsize
    yaml.representer.add_representer(_Null, _Null.represent)
    yaml.dump(_styled(plain), text)
    return text.getvalue()


class _Null:
    """Written as `null`. The library writes None as nothing, which the reader refuses."""

    @staticmethod
    def represent(representer: BaseRepresenter, _: object) -> ScalarNode:
        return representer.represent_scalar("tag:yaml.org,2002:null", "null")


def _styled(value: object, key: str | None = None) -> object:
    """Sets and lists of names take one line. Text that could pass for a value is quoted."""
    styled: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        styled = CommentedMap((_key(name), _styled(it, name)) for name, it in value.items())
        flows = key is not None and _is_short(value)
    elif isinstance(value, list):
        styled = CommentedSeq(map(_styled, value))
        flows = key not in LISTS and all(isinstance(it, Value) for it in value) and _is_short(value)
    elif value is None:
        return _Null()
    else:
        return _text(value) if isinstance(value, str) else value
    if flows:
        styled.fa.set_flow_style()
    return styled


def _is_short(value: object) -> bool:
    """Whether the value fits on one line: it holds no template and no list of entries."""
    if isinstance(value, dict):
        return all(key not in LISTS and _is_short(it) for key, it in value.items())
    if isinstance(value, list):
        return all(map(_is_short, value))
    return not isinstance(value, str) or template_text.plain_text(value) is not None


def _key(text: str) -> object:
    return text if text.isascii() and text.isidentifier() else _text(text)


def _text(text: str) -> object:
    if text.isprintable() and template_text.plain_text(text) is None:
        return (SingleQuotedScalarString if '"' in text else DoubleQuotedScalarString)(text)
    if free_form.is_not_text(text) or not text.isprintable() or re.search(r"[:?]|^<<$", text):
        return DoubleQuotedScalarString(text)
    return text
