"""Free-form values, such as a request's body or a `let`'s values, which have no field's type."""

import json
import re
from collections.abc import Iterator

from pydantic import JsonValue

from hearthbeat_cli.client.routine_file import template_text, typed_values
from hearthbeat_cli.client.routine_file.yaml_tree import Node
from hearthbeat_model.templates import source_of

# Only JSON's forms count as numbers, so that `007` and `+44` stay text. The length is limited
# because Python refuses a number of over 4,300 digits.
_JSON = re.compile(
    r"true|false|-?(?:0|[1-9]\d{0,4000})(?:\.\d+)?(?:e[-+]?\d+)?", re.ASCII | re.IGNORECASE
)


def is_not_text(text: str) -> bool:
    """Whether the text would be read as a number or a boolean unless it had quotes."""
    return typed_values.guess(text) != text or _JSON.fullmatch(text) is not None


def read(node: Node, key: str, *, for_templates: bool = False) -> JsonValue:
    """Read a value. `ON` and `off` stay text for another system, but are booleans in templates."""
    if (found := template_text.template(node)) and not _is_only_a_key(node):
        return dict(found)
    if isinstance(node.content, list):
        return [read(it, key, for_templates=for_templates) for it in node.content]
    if node.is_map:
        return {name: read(it, name, for_templates=for_templates) for name, it in named(node, key)}
    if node.says_null:
        return None
    node.text(key)  # Refuses an empty value, which is likely a colour that became a comment.
    text = str(template_text.unescaped(node, key).content)
    if node.has_quotes:
        return text
    if _JSON.fullmatch(text):
        value: JsonValue = json.loads(text.lower())
        return value
    return typed_values.guess(text) if for_templates else text


def _is_only_a_key(node: Node) -> bool:
    """`{template: 5}` is data like any other, since a template is text."""
    values = [value for _, value in node.pairs("")] if node.is_map else []
    return any(not it.has_quotes and is_not_text(str(it.content)) for it in values)


def message(node: Node, key: str) -> JsonValue:
    """A whole payload is sent as it was typed: `1.10` must not become `1.1`."""
    value = read(node, key)
    if value is None and key == "payload":
        return "null"  # To the model, a null payload is an empty one.
    changed = isinstance(value, int | float) and json.dumps(value) != node.content
    return node.text(key) if changed else value


def named(node: Node, key: str) -> Iterator[tuple[str, Node]]:
    """Yield the pairs of a map whose keys the user chose, and refuse a repeated key."""
    seen = set()
    for name, value in node.pairs(f"{key}: {{name: value}}"):
        name.text("A key")
        if name.content in seen:
            raise name.fault(f"{name.content} is given twice.")
        seen.add(name.content)
        yield str(name.content), value


def written(value: JsonValue) -> object:
    """The value in the file's form, such that `read` gives the same value back."""
    if (source := source_of(value)) is not None:
        return template_text.written(source)
    if isinstance(value, dict):
        # In its short form, a template here would turn the map around it into the template.
        if list(value) == ["template"] and source_of(value["template"]) is not None:
            return value
        return {name: written(it) for name, it in value.items()}
    if isinstance(value, list):
        return list(map(written, value))
    return template_text.escaped(value) if isinstance(value, str) else value
