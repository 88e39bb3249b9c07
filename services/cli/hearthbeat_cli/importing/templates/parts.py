"""Reading a part of a value, with a dot or with brackets."""

from hearthbeat_cli.importing.draft import RoutineDraft
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.templates import times
from hearthbeat_cli.importing.templates.entities import optional
from hearthbeat_cli.importing.templates.values import (
    TRUE,
    UNDEFINED,
    Choice,
    Code,
    Const,
    Items,
    Level,
    Moment,
    Object,
    Record,
    Span,
    Value,
    code,
    is_known,
    spread,
    strict,
)


def whole(value: Value) -> None:
    """Refuse to look inside an attribute, since the hub carries only plain values."""
    if isinstance(value, Code) and value.attribute:
        why = "The hub carries only attributes that are one plain value"
        raise Unsupported(f"A template goes into the attribute {value.attribute}. {why}.")


def part_of(draft: RoutineDraft, value: Value, key: Value) -> Value:
    if isinstance(value, Choice):
        return spread(value, lambda it: part_of(draft, it, key))
    if isinstance(key, Choice) and is_known(key):
        return spread(key, lambda it: part_of(draft, value, it))
    if isinstance(key, Const):
        name = key.value
        match value:
            case Object():
                if "." in str(name) and value.name.startswith("states "):
                    domain, _, rest = name.partition(".")
                    return part_of(draft, value.part(domain), Const(rest))
                return value.part(str(name))
            case Moment() | Span():
                return times.part_of(value, name)
            case Record(parts=parts):
                return parts.get(name, UNDEFINED)
            case Items(members=members) if all(test == TRUE for test, _ in members):
                is_there = isinstance(name, int) and -len(members) <= name < len(members)
                return members[name][1] if is_there else UNDEFINED
            case Const(value=known):
                try:
                    return Const(known[name])
                except (LookupError, TypeError):
                    return UNDEFINED
    whole(value)
    subject = strict(value).at(Level.ATOM)
    if isinstance(key, Const) and isinstance(key.value, str) and key.value.isidentifier():
        return optional(
            f"{subject}.{key.value}" if key.value.isascii() else f"{subject}[{code(key).text}]"
        )
    return optional(f"{subject}[{code(key).text}]")
