"""One YAML file, with Home Assistant's tags left as marks and each mapping knowing its line."""

import re
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import yaml

MOST_BYTES = 8 * 2**20
DEEPEST = 100
_ENTRY = re.compile(r"^(?=-(?:\s|$))", re.MULTILINE)
_KEY = re.compile(r"^(?=[\w'\"][^\n]*:)", re.MULTILINE)
_ALIAS = re.compile(r"^(?:- +| {0,2}|\t)alias: *['\"]?(.*?)['\"]?\s*$", re.MULTILINE)


class Located(dict[Any, Any]):
    """A YAML mapping that knows its file and line."""

    file: Path = Path()
    line: int = 1
    repeated: tuple[str, ...] = ()
    """Keys that were given twice. The later one counts."""

    def holding(self, content: dict[Any, Any]) -> "Located":
        other = Located(content)
        other.file, other.line, other.repeated = self.file, self.line, self.repeated
        return other


@dataclass(frozen=True)
class Tagged:
    """A tag that is yet to be followed, such as `!include automations.yaml`."""

    tag: str
    text: str
    file: Path


@dataclass(frozen=True)
class Broken:
    """Stands where YAML could not be read."""

    file: Path
    line: int
    why: str
    name: str = ""


class Sexagesimal(int):
    """YAML reads `22:30` without quotes as the number 1350."""

    text: str


class _Loader(yaml.CSafeLoader):
    file: Path


def _mapping(loader: _Loader, node: yaml.MappingNode) -> Located:
    keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
    found = Located(loader.construct_mapping(node, deep=True))
    found.file, found.line = loader.file, node.start_mark.line + 1
    if len(set(keys)) < len(keys):
        found.repeated = tuple(key for key in dict.fromkeys(keys) if keys.count(key) > 1)
    return found


def _whole_number(loader: _Loader, node: yaml.ScalarNode) -> int:
    number = loader.construct_yaml_int(node)
    str(number)  # Raises ValueError for one too long ever to be printed.
    if ":" not in node.value:
        return number
    typed = Sexagesimal(number)
    typed.text = node.value
    return typed


def _tagged(loader: _Loader, tag: str, node: yaml.Node) -> Tagged:
    return Tagged(tag, node.value.strip() if isinstance(node.value, str) else "", loader.file)


_Loader.add_constructor("tag:yaml.org,2002:map", _mapping)
_Loader.add_constructor("tag:yaml.org,2002:int", _whole_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_multi_constructor("!", _tagged)


def parse(file: Path) -> Any:
    """Parse a file. If it has a mistake, only the top-level entry with that is `Broken`."""
    try:
        if file.stat().st_size > MOST_BYTES:
            return Broken(file, 1, f"it is over {MOST_BYTES // 2**20} MiB")
        text = file.read_text("utf-8-sig")
    except UnicodeError:
        return Broken(file, 1, "it is not UTF-8 text, which is all that Home Assistant reads")
    except OSError as error:
        return Broken(file, 1, (error.strerror or "it cannot be opened").lower())
    whole = _document(text, file)
    return _piecemeal(text, whole) if isinstance(whole, Broken) else whole


def _document(text: str, file: Path) -> Any:
    loader = _Loader(text)
    loader.file = file
    try:
        # Check the depth first, since deep nesting would overflow the stack of the library's C
        # code.
        steps = (
            isinstance(it, yaml.CollectionStartEvent) - isinstance(it, yaml.CollectionEndEvent)
            for it in yaml.parse(text, yaml.CSafeLoader)
        )
        if any(depth > DEEPEST for depth in accumulate(steps)):
            return Broken(file, 1, f"it nests more than {DEEPEST} deep")
        return loader.get_single_data()
    except yaml.MarkedYAMLError as error:
        return Broken(file, error.problem_mark.line + 1 if error.problem_mark else 1, _why(error))
    except (yaml.YAMLError, ValueError, LookupError, TypeError):
        return Broken(file, 1, "it holds a character or a value that YAML does not allow")


def _why(error: yaml.MarkedYAMLError) -> str:
    if error.problem == "found unhashable key":
        return "a template needs quotes around it"
    return ", ".join(filter(None, (error.context, error.problem)))


def _piecemeal(text: str, whole: Broken) -> Any:
    entries, keys = ([it.start() for it in each.finditer(text)] for each in (_ENTRY, _KEY))
    is_list = bool(entries) and (not keys or entries[0] < keys[0])
    listed: list[Any] = []
    named = Located().holding({})
    named.file, before, last = whole.file, 0, 0
    for start, end in pairwise([*(entries if is_list else keys), len(text)]):
        before, last, piece = before + text.count("\n", last, start), start, text[start:end]
        part = _document("\n" * before + piece, whole.file)
        if isinstance(part, Broken):
            alias = _ALIAS.search(piece)
            why = f"{part.why} (line {part.line})"
            broken = Broken(whole.file, before + 1, why, alias[1] if alias else "")
            part = [broken] if is_list else {piece.partition(":")[0]: broken}
        if isinstance(part, list):
            listed += part
        elif isinstance(part, dict):
            named |= part
    # A mapping with `triggers` is one automation, which must not come over in part.
    is_one = not {"trigger", "triggers", "action", "actions", "sequence"}.isdisjoint(named)
    return whole if is_one or not (listed or named) else listed or named
