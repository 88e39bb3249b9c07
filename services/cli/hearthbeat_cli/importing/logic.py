"""Conditions joined by all, any and not, kept as small as they can be."""

from collections.abc import Iterable
from dataclasses import dataclass

from hearthbeat_cli.importing.draft import EntryJson
from hearthbeat_cli.importing.readings import ValueKind
from hearthbeat_cli.importing.templates.conversion import source_of
from hearthbeat_cli.importing.templates.values import (
    Code,
    Const,
    Level,
    Value,
    both,
    either,
    negated,
    truth,
)
from hearthbeat_model.routine.conditions import MAX_CONDITIONS


@dataclass(frozen=True)
class Leaf:
    entry: EntryJson
    value: Value | None = None
    """The same test as an expression, for when a list would be too long."""


@dataclass(frozen=True)
class Group:
    kind: str
    of: tuple["Condition", ...]


Condition = bool | Leaf | Group


def all_of(conditions: Iterable[Condition]) -> Condition:
    return _group("all", conditions, neutral=True)


def any_of(conditions: Iterable[Condition]) -> Condition:
    return _group("any", conditions, neutral=False)


def _group(kind: str, conditions: Iterable[Condition], *, neutral: bool) -> Condition:
    flat: list[Condition] = []
    for it in conditions:
        flat += it.of if isinstance(it, Group) and it.kind == kind else [it] * (it is not neutral)
    if any(isinstance(it, bool) for it in flat):
        return not neutral
    return Group(kind, tuple(flat)) if len(flat) > 1 else flat[0] if flat else neutral


def none_of(conditions: Iterable[Condition]) -> Condition:
    if isinstance(some := any_of(conditions), bool):
        return not some
    return Group("not", some.of if isinstance(some, Group) and some.kind == "any" else (some,))


def holding(value: Value) -> Condition:
    """The condition that a template value is true."""
    if isinstance(test := truth(value), Const):
        return bool(test.value)
    if test.kind is not ValueKind.BOOLEAN:
        test = negated(Code(f"not ({test.text})", ValueKind.BOOLEAN, Level.NOT))
    return Leaf({"kind": "template", "template": source_of(test)}, test)


def entries_of(condition: Condition) -> list[EntryJson]:
    """The condition as a list of entries that must all hold."""
    if isinstance(condition, bool):
        return [] if condition else [{"kind": "template", "template": "{{ false }}"}]
    if _size(condition) > MAX_CONDITIONS:
        condition = _shortened(condition)
    is_all = isinstance(condition, Group) and condition.kind == "all"
    return _entry(condition)["of"] if is_all else [_entry(condition)]


def _entry(it: Condition) -> EntryJson:
    if isinstance(it, Group):
        return {"kind": it.kind, "of": list(map(_entry, it.of))}
    assert isinstance(it, Leaf)
    return it.entry


def _size(it: Condition) -> int:
    return sum(map(_size, it.of)) if isinstance(it, Group) else 1


def expression_of(it: Condition) -> Value | None:
    if not isinstance(it, Group):
        return Const(it) if isinstance(it, bool) else it.value
    values = [value for value in map(expression_of, it.of) if value]
    if len(values) < len(it.of):
        return None
    return (
        both(*values)
        if it.kind == "all"
        else (negated if it.kind == "not" else truth)(either(*values))
    )


def _shortened(it: Condition) -> Condition:
    """The members of each group that a template can say become one template."""
    if not isinstance(it, Group):
        return it
    plain = tuple(each for each in it.of if expression_of(each))
    rest = tuple(_shortened(each) for each in it.of if not expression_of(each))
    joined = expression_of(Group("all" if it.kind == "all" else "any", plain))
    return Group(it.kind, (holding(joined), *rest) if plain and joined else rest)
