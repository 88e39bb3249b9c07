"""From routines to a file that reads back as the same routines."""

import io
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from hearthbeat_cli.client.exits import Exit
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import Directory
from hearthbeat_cli.client.routine_file import shape, typed
from hearthbeat_cli.client.terminal import Terminal
from hearthbeat_model.routine import Routine

Plain = dict[str, Any]


def export(out: Terminal, home: Home, chosen: Sequence[str]) -> Exit:
    ids = dict.fromkeys(map(home.routine_names.find, chosen)) or home.routines
    names = shape.directories(home, home.routine_names)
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


def essence(routine: Routine) -> Plain:
    """In the API's form, without what makes no difference."""
    plain = routine.model_dump(
        mode="json", include=set(Routine.model_fields), exclude_defaults=True
    )
    for section in shape.KINDS.keys() & plain.keys():
        entries = plain[section]
        plain[section] = [{key: it for key, it in entry.items() if it != []} for entry in entries]
        for entry in plain[section]:
            if (fade := entry.get("transitionSeconds")) is not None and fade == int(fade):
                entry["transitionSeconds"] = int(fade)
            if "days" in entry:
                entry["days"] = list(dict.fromkeys(entry["days"]))
    return plain


def spelt(routine: Routine, names: Mapping[str, Directory]) -> Plain:
    """In the file's form: the name, the options, and then the three lists."""
    plain = essence(routine)
    sections = {
        section: [_entry(section, entry, names) for entry in plain.pop(section)]
        for section in shape.KINDS
        if section in plain
    }
    return plain | sections


def _entry(section: str, entry: Plain, names: Mapping[str, Directory]) -> Plain:
    kind = entry.pop("kind")
    if kind == "room":
        entry.setdefault("roomId", shape.WHOLE_HOME.id)
    for field in shape.REFERENCES.keys() & entry.keys():
        label, ids = names[shape.REFERENCES[field][1]].label, entry[field]
        entry[field] = label(ids) if isinstance(ids, str) else [label(id) for id in ids]
    if (main := shape.KINDS[section][kind].main) is None:
        return {kind: entry}
    return {kind: entry.pop(main)} | {shape.key_of(field): it for field, it in entry.items()}


def as_yaml(plain: object) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = sys.maxsize
    yaml.dump(_styled(plain), text)
    return text.getvalue()


def _styled(value: object, key: str | None = None) -> object:
    """Sets and lists of names take one line. Text that could pass for a value is quoted."""
    styled: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        styled = CommentedMap((name, _styled(it, name)) for name, it in value.items())
        flows = key is not None
    elif isinstance(value, list):
        styled = CommentedSeq(map(_styled, value))
        flows = all(isinstance(it, str) for it in value)
    elif isinstance(value, str) and (
        typed.guess(value) != value or not value.isprintable() or re.search(r"[:?]", value)
    ):
        return DoubleQuotedScalarString(value)
    else:
        return value
    if flows:
        styled.fa.set_flow_style()
    return styled
