"""Finding an entry's kind, and which of its values is for which field."""

import re

from hearthbeat_cli.client.names import advice, quoted
from hearthbeat_cli.client.routine_file import template_text
from hearthbeat_cli.client.routine_file.syntax import KINDS, EntrySyntax, keys_of
from hearthbeat_cli.client.routine_file.yaml_tree import Node, by_key, squeezed
from hearthbeat_model import routine as model
from hearthbeat_model.routine_tree import LISTS, EntryRole

_Pairs = list[tuple[Node, Node]]

_EXAMPLES = {
    EntryRole.TRIGGER: "time: 22:30",
    EntryRole.CONDITION: "days: weekdays",
    EntryRole.STEP: "wait: 5",
}
_EXAMPLES_WITH_NO_MAIN_FIELD = {
    "time": "time: {after: 22:00, before: 6:00}",
    "start": "start: {id: boot}",
    "wait_for": "wait_for: {until: CONDITIONS}” or “wait_for: {any: TRIGGERS}",
}


def split(role: EntryRole, node: Node) -> tuple[str, dict[str, Node]]:
    """The entry's kind, and its fields. The API's own form, with `kind:`, is read too."""
    kinds, noun = KINDS[role], role.name.lower()
    names = {squeezed(name): name for name in kinds}
    node = _spelt_out(role, node)
    pairs, keys = list(node.pairs(_EXAMPLES[role])), node.keys
    found = next((it for it in ("kind", *names) if it in keys), None)
    if found is None:
        first = pairs[0][0].text("A key") if pairs else ""
        if first.lower() in ("then", "else", "do") and role is EntryRole.STEP:
            raise node.fault(f"{first} belongs to the step above, so it takes no dash.")
        raise node.fault(f"{quoted(first)} is not a kind of {noun}. {advice(first, kinds)}")
    first_key, value = pairs.pop(keys.index(found))
    text = value.text("kind") if found == "kind" else found
    if (name := names.get(squeezed(text))) is None:
        raise value.fault(f"kind cannot be {quoted(text)}. {advice(text, kinds)}")
    own = keys_of(kinds[name].model)
    for key, _ in pairs:
        other = names.get(squeezed(key.text("A key")))
        if other and other not in (*own, *own.values()):
            raise key.fault(f"{other} starts another {noun}. Is a dash missing?")
    if found != "kind":
        pairs[:0] = _beside_the_kind(name, kinds[name], first_key, value)
    article = "an" if re.match("[aeiou]|http|mqtt", name) else "a"
    return name, by_key(pairs, own, f"{article} {name} {noun}")


def main_field(kind: EntrySyntax, value: Node) -> str | None:
    """The field that a kind's own value stands for."""
    text = value.content.strip() if isinstance(value.content, str) else None
    match kind.other:
        case "thingIds" if isinstance(value.content, list):
            return kind.other
        case "variableId" if text and not text[0].isdigit():
            return kind.other
        case "cron" if text and re.match(r"[*@]|[\d*/,-]+\s+[\d*/,-]+(?:\s|$)", text):
            return kind.other
    return kind.main


def _spelt_out(role: EntryRole, node: Node) -> Node:
    """A lone template needs no `template:`, and a lone `stop` no colon."""
    if not isinstance(node.content, str):
        return node
    if "template" in KINDS[role] and template_text.template(node):
        return Node(node.line, ((Node(node.line, "template"), node),))
    if re.fullmatch(r"\w+", node.content):
        return Node(node.line, ((node, Node(node.line, None)),))
    return node


def _beside_the_kind(name: str, kind: EntrySyntax, key: Node, value: Node) -> _Pairs:
    def pair(field: str, node: Node) -> tuple[Node, Node]:
        return Node(key.line, field), node

    if value.content is None and (kind.bare or kind.main is None):
        return []
    if _holds_fields(kind, value):
        return list(value.pairs(name))
    if field := main_field(kind, value):
        return [pair(field, value)]
    text = value.content if isinstance(value.content, str) else ""
    if kind.model is model.WaitForStep and template_text.template(value):
        return [pair("until", value)]
    span = re.fullmatch(r"([^-–]+?)(?:[-–]| to )([^-–]+)", text)
    if kind.model is model.TimeCondition and span:
        return [pair("after", Node(value.line, span[1])), pair("before", Node(value.line, span[2]))]
    return list(value.pairs(_EXAMPLES_WITH_NO_MAIN_FIELD[name]))


def _holds_fields(kind: EntrySyntax, value: Node) -> bool:
    """Whether the value is a map of the kind's own fields, as in `wait: {seconds: 5}`.

    In `if: {sun: down}` and `let: {values: 5}` the map is the value of the main field instead.
    """
    if not value.is_map or kind.main == "values":
        return False
    own = {squeezed(it) for pair in keys_of(kind.model).items() for it in pair}
    if own.intersection(value.keys):
        return True
    return kind.main not in LISTS and kind.main != "text" and not template_text.template(value)
