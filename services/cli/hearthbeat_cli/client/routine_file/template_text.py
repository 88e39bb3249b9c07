"""Telling a template from plain text, in both directions.

Text with `{{` or `{%` is a template. Jinja's own `{% raw %}…{% endraw %}` escapes them: text
that has no other tag is plain, and is stored as it would be rendered.
"""

import re

from hearthbeat_cli.client.routine_file.yaml_tree import Node

_TAG = re.compile(r"\{[{%]")
_RAW = re.compile(r"\{%\s*raw\s*%\}")
_END_RAW = re.compile(r"\{(%\s*endraw\s*%\})")


def plain_text(text: str) -> str | None:
    """The text with its escapes removed, or None if it is a template."""
    parts: list[str] = []
    position = 0
    while tag := _TAG.search(text, position):
        opening = _RAW.match(text, tag.start())
        closing = _END_RAW.search(text, opening.end()) if opening else None
        if opening is None or closing is None:
            return None
        parts += text[position : tag.start()], text[opening.end() : closing.start()]
        position = closing.end()
    return "".join(parts) + text[position:]


def escaped(text: str) -> str:
    if not _TAG.search(text):
        return text
    # An `endraw` inside the text is cut in two, or it would end the escape.
    return "{% raw %}" + _END_RAW.sub(r"{{% endraw %}{% raw %}\1", text) + "{% endraw %}"


def written(source: str) -> str | dict[str, str]:
    """A template in the file's form. If it could pass for plain text, it keeps the API's form."""
    return source if plain_text(source) is None else {"template": source}


def source(node: Node) -> str:
    """A template's source. Spaces at its ends count only in quotes, and not in a YAML block."""
    stripped = node.text("template")
    return str(node.content) if node.style in ("'", '"') else stripped


def template(node: Node) -> dict[str, str] | None:
    """The node as a template in the API's form, or None if it is not a template."""
    match node.content:
        case str(text) if plain_text(text) is None:
            return {"template": source(node)}
        case tuple([(Node(content="template"), Node(content=str()) as value)]):
            return {"template": source(value)}
    return None


def unescaped(node: Node, key: str) -> Node:
    """The node with its escapes removed, for a field that takes no template."""
    if not isinstance(node.content, str):
        return node
    if (text := plain_text(node.content)) is None:
        way = "For the braces themselves, put the text between {% raw %} and {% endraw %}."
        raise node.fault(f"{key} cannot be a template. {way}")
    return Node(node.line, text, node.style)
