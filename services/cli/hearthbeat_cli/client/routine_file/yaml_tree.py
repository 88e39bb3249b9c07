"""YAML as text, lists and maps that know their lines.

YAML's own types are never applied: `22:30`, `off` or `007` is text until its field says otherwise.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode
from ruamel.yaml.nodes import Node as Composed
from ruamel.yaml.reader import ReaderError

from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.names import advice, quoted

MAX_BYTES = 2 * 2**20
# The deepest routine that the model takes, with the deepest data at its bottom, comes to about 50.
MAX_DEPTH = 64
# The limit counts values with aliases expanded. A full hub's routines come to about 20,000.
MAX_VALUES = 100_000

_QUOTE = "Text that starts with # or holds “: ” needs quotes."
_QUOTE_A_TEMPLATE = 'A template needs quotes around all of it, as in "{{ hall.temperature }} °C".'
_BARE_TEMPLATE = re.compile(r"""[^"']*\{[{%]""")


class Fault(Exception):
    """A mistake in a file, with its line."""

    def __init__(self, line: int, text: str) -> None:
        super().__init__(text)
        self.line = line


@contextmanager
def faults_as_usage() -> Iterator[None]:
    """Report a `Fault` as a usage error, for values that were typed on the command line."""
    try:
        yield
    except Fault as fault:
        raise Stop(Exit.BAD_INPUT, "usage", str(fault)) from None


@dataclass(frozen=True)
class Node:
    """One YAML value: text, a list, a map (as a tuple of pairs), or None if it is empty."""

    line: int
    content: "str | list[Node] | tuple[tuple[Node, Node], ...] | None"
    style: str = ""
    """The mark that opened its text: a quote, `|` or `>`."""
    says_null: bool = False
    """True for a written `null`, and false for a value left empty, as by a stray `#`."""

    @property
    def has_quotes(self) -> bool:
        return bool(self.style)

    @property
    def is_map(self) -> bool:
        return isinstance(self.content, tuple)

    @property
    def keys(self) -> list[str]:
        """A map's keys, normalized by `squeezed`."""
        pairs = self.content if isinstance(self.content, tuple) else ()
        return [squeezed(key.text("A key")) for key, _ in pairs]

    def fault(self, text: str) -> Fault:
        return Fault(self.line, text)

    def text(self, key: str) -> str:
        if self.content is None:
            raise self.fault(f"{key} has no value. {_QUOTE}")
        if not isinstance(self.content, str):
            raise self.fault(f"{key} takes one value. {_QUOTE}")
        return self.content.strip()

    def items(self) -> "list[Node]":
        """The node as a list. A single item needs no dash."""
        if self.content is None:
            return []
        return self.content if isinstance(self.content, list) else [self]

    def pairs(self, example: str) -> "tuple[tuple[Node, Node], ...]":
        if not isinstance(self.content, tuple):
            raise self.fault(f"Expected something like “{example}”, with a space after the colon.")
        return self.content


def squeezed(key: str) -> str:
    """Normalize a key, so that `forSeconds`, `for_seconds` and `For seconds` are equal."""
    return re.sub(r"[\s_-]", "", key).lower()


def by_key(pairs: Iterable[tuple[Node, Node]], keys: dict[str, str], of: str) -> dict[str, Node]:
    """A map's values by field. `keys` gives each field's key; the field's name works too."""
    fields = {squeezed(it): field for field, key in keys.items() for it in (field, key)}
    found: dict[str, Node] = {}
    for key, value in pairs:
        typed = key.text("A key")
        if (field := fields.get(squeezed(typed))) is None:
            raise key.fault(f"{quoted(typed)} is not a key of {of}. {advice(typed, keys.values())}")
        if field in found:
            raise key.fault(f"{keys[field]} is given twice. Is a dash missing?")
        found[field] = value
    return found


def parse(content: bytes) -> list[Node]:
    """Parse a file into its YAML documents, leaving out the empty ones."""
    if len(content) > MAX_BYTES:
        raise Fault(1, f"The file is over the limit of {MAX_BYTES // 2**20} MiB.")
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        documents = list(yaml.compose_all(content))
    except MarkedYAMLError as error:
        raise _syntax_fault(error, content) from None
    except ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise Fault(line, f"This is not plain text ({error.reason}). Save it as UTF-8.") from None
    except (ValueError, OverflowError, AssertionError):
        # The library raises these for a `\U` escape that is no character, or an unknown `%YAML`.
        raise Fault(1, "The file has an escape or a directive that YAML does not know.") from None
    values = count()

    def convert(node: Composed, line: int, depth: int) -> Node:
        if next(values) > MAX_VALUES or depth > MAX_DEPTH:
            raise Fault(line, f"The file is over the limit of {MAX_VALUES:,} values, or loops.")
        if node.tag == "tag:yaml.org,2002:null":
            # An empty value's position is that of the next token, so its parent's line is used.
            return Node(line, None, says_null=bool(node.value))
        if not str(node.tag).startswith("tag:yaml.org"):
            raise Fault(line, "Text that starts with ! needs quotes.")
        line = node.start_mark.line + 1
        if isinstance(node, ScalarNode):
            # Pasting from a web page brings no-break spaces. Quotes keep one that is meant.
            text = node.value if node.style else node.value.replace("\xa0", " ")
            return Node(line, text, node.style or "")
        if not isinstance(node, MappingNode):
            return Node(line, [convert(item, line, depth + 1) for item in node.value])
        if any(isinstance(key, MappingNode) for key, _ in node.value):
            raise Fault(line, _QUOTE_A_TEMPLATE)  # To YAML, `{{ x }}` is a map whose key is a map.
        pairs = (
            (name := convert(key, line, depth + 1), convert(value, name.line, depth + 1))
            for key, value in node.value
        )
        return Node(line, _merged(list(pairs)))

    roots = (convert(document, 1, 0) for document in documents)
    return [root for root in roots if root.content is not None]


def _merges(key: Node) -> bool:
    return key.content == "<<" and not key.has_quotes


def _merged(pairs: list[tuple[Node, Node]]) -> tuple[tuple[Node, Node], ...]:
    """A map's pairs, including those that `<<: *anchor` brings in."""
    own = [(key, value) for key, value in pairs if not _merges(key)]
    for source in (it for key, value in pairs if _merges(key) for it in value.items()):
        taken = {key.text("A key") for key, _ in own}
        own += [pair for pair in source.pairs("<<: *name") if pair[0].text("A key") not in taken]
    return tuple(own)


def _line_at(text: str, position: int) -> str:
    return text[text.rfind("\n", 0, position) + 1 :].partition("\n")[0]


def _syntax_fault(error: MarkedYAMLError, content: bytes) -> Fault:
    problem = str(error.problem or error.context).partition("\n")[0]
    mark = error.problem_mark
    # An unclosed quote or bracket is noticed only where the text goes wrong.
    unclosed = any(word in str(error.context) for word in ("quoted", "flow", "simple key"))
    if unclosed and error.context_mark:
        mark = error.context_mark
    hint = f"Check the indentation. {_QUOTE}"
    if "'`'" in problem:
        hint = "Leave out the lines of ``` that a page puts around a file."
    elif "alias" in f"{problem}{error.context}":
        hint = "Text that starts with *, as a cron expression may, needs quotes."
    elif mark and _BARE_TEMPLATE.match(_line_at(mark.buffer, mark.pointer)):
        hint = _QUOTE_A_TEMPLATE
    if "\\t" in problem or "\xa0".encode() in content:
        hint = "Use plain spaces, and no tabs or no-break spaces."
    return Fault(mark.line + 1 if mark else 1, f"This is not YAML: {problem}. {hint}")
