"""From routines to a file that reads back as the same routines."""

import io
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import BaseRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, SingleQuotedScalarString

from hearthbeat_cli.client.exits import Exit
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.routine_file import braces, data, kinds, shape, typed
from hearthbeat_cli.client.routine_file.tree import Node
from hearthbeat_cli.client.terminal import Terminal
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.routine import Routine
from hearthbeat_model.state import Value
from hearthbeat_model.walking import LISTS, Role

Plain = dict[str, Any]


def export(out: Terminal, home: Home, chosen: Sequence[str]) -> Exit:
    ids = dict.fromkeys(map(home.routine_names.find, chosen)) or home.routines
    names = shape.Names(home)
    uses = Counter(it.name for it in home.routines.values())
    routines = [
        {"name": it.name, **({"id": it.id} if uses[it.name] > 1 else {}), **spelt(it, names)}
        for it in (home.routines[id] for id in ids)
    ]
    out.data({"routines": routines})
    if not out.as_json:
        text = as_yaml({"routines": routines}).replace("\n  - name:", "\n\n  - name:")
        sys.stdout.buffer.write(text.replace("\n\n", "\n", 1).encode())
    return Exit.FINE


def entries_in(plain: Plain) -> Iterator[Plain]:
    """Every trigger, condition, step and branch of a routine in the API's form."""
    for key in LISTS.keys() & plain.keys():
        for entry in plain[key] or ():
            yield entry
            yield from entries_in(entry)


def essence(routine: Routine) -> Plain:
    """In the API's form, without what makes no difference."""
    plain = routine.model_dump(
        mode="json", include=set(Routine.model_fields), exclude_defaults=True
    )
    for entry in entries_in(plain):
        for field, value in list(entry.items()):
            if field in shape.REFERENCES and not value:
                del entry[field]
            elif field in ("transitionSeconds", "by") and isinstance(value, float):
                entry[field] = int(value) if value.is_integer() else value
            elif field == "days":
                entry[field] = list(dict.fromkeys(value))
    return plain


def spelt(routine: Routine, names: shape.Names) -> Plain:
    """In the file's form: the name, the options, and then the lists."""
    plain = essence(routine)
    if "names" in plain:
        plain["names"] = {it: names["thing"].label(id) for it, id in plain.pop("names").items()}
    lists = {it: _value(it, plain.pop(it), names) for it in ("when", "only", "do") if it in plain}
    return plain | lists


def _entry(role: Role, entry: Plain, names: shape.Names) -> Plain | str:
    if role is Role.BRANCH:
        return {"do": _value("do", entry["do"], names)}
    name = entry.pop("kind")
    kind = shape.KINDS[role][name]
    if name == "room":
        entry.setdefault("roomId", shape.WHOLE_HOME.id)
    if "id" in entry:
        entry["id"] = entry.pop("id")
    first = entry.get("thingId") or next(iter(entry.get("thingIds", ())), None)
    values = {field: _value(field, it, names) for field, it in entry.items()}
    if first in names["variable"].entries:
        if values.get("field") == VALUE:
            del values["field"]
        if list(values.get("set", ())) == [VALUE]:
            values["set"] = values["set"][VALUE]
    if name in ("every", "wait_for") and isinstance(values.get("seconds"), int):
        values["seconds"] = typed.length_text(values["seconds"])

    keys = shape.keys_of(kind.model)
    main = kind.main if kind.main in values else kind.other
    if main in values and _reads_back_as(kind, values[main]) == main:
        return {name: values.pop(main)} | {keys[field]: it for field, it in values.items()}
    return {name: {keys[field]: it for field, it in values.items()}} if values else name


def _reads_back_as(kind: shape.Kind, value: object) -> str | None:
    """A variable called `7 o'clock` would be taken for a time."""
    content = value if isinstance(value, str) else [] if isinstance(value, list) else None
    return kinds.main_field(kind, Node(0, content))


def _value(field: str, value: Any, names: shape.Names) -> object:
    if field in LISTS:
        return [_entry(LISTS[field], entry, names) for entry in value]
    if field in shape.REFERENCES:
        label = names[shape.REFERENCES[field][1]].label
        return label(value) if isinstance(value, str) else list(map(label, value))
    if field in ("set", "values", "headers", "query"):
        return {name: data.written(it) for name, it in value.items()}
    return value if field in ("template", "field") else data.written(value)


def as_yaml(plain: object) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = sys.maxsize
    yaml.representer.add_representer(_Null, _Null.represent)
    yaml.dump(_styled(plain), text)
    return text.getvalue()


class _Null:
    """The library writes None as nothing at all, which the reader takes for a slip."""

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
    """It holds no template and no list of entries."""
    if isinstance(value, dict):
        return all(key not in LISTS and _is_short(it) for key, it in value.items())
    if isinstance(value, list):
        return all(map(_is_short, value))
    return not isinstance(value, str) or braces.plain_text(value) is not None


def _key(text: str) -> str:
    return text if text.isascii() and text.isidentifier() else _text(text)


def _text(text: str) -> str:
    if text.isprintable() and braces.plain_text(text) is None:
        return (SingleQuotedScalarString if '"' in text else DoubleQuotedScalarString)(text)
    if data.is_not_text(text) or not text.isprintable() or re.search(r"[:?]|^<<$", text):
        return DoubleQuotedScalarString(text)
    return text
