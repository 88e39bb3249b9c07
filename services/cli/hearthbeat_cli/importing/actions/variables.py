"""`variables`: a constant is written in wherever it is read, and any other value gets a `let`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hearthbeat_cli.importing.draft import Binding, EntryJson, RoutineDraft
from hearthbeat_cli.importing.faults import Unsupported, Untranslatable
from hearthbeat_cli.importing.folder.contents import Config
from hearthbeat_cli.importing.readings import ValueKind
from hearthbeat_cli.importing.templates.conversion import data_of, value_of
from hearthbeat_cli.importing.templates.operators import is_special
from hearthbeat_cli.importing.templates.values import (
    UNDEFINED,
    Choice,
    Code,
    Const,
    Items,
    Moment,
    Span,
    Value,
    choice,
    code,
    is_float,
    is_known,
)


def reassigned(config: Any) -> frozenset[str]:
    return frozenset(name for name, count in Counter(_assigned(config)).items() if count > 1)


def _assigned(config: Any) -> Iterator[str]:
    for key, part in config.items() if isinstance(config, dict) else enumerate(config):
        if key == "variables" and isinstance(part, dict):
            yield from part
        elif isinstance(part, dict | list) and key not in ("data", "trigger", "triggers"):
            yield from _assigned(part)


def bind(draft: RoutineDraft, variables: Config, *, lets: bool = True) -> list[EntryJson]:
    """Bring variables into scope, and return the `let` steps that they need.

    Without `lets`, as for conditions before the first step, each value is inlined where it is read.
    """
    steps: list[EntryJson] = []
    for name, config in variables.items():
        own = replace(draft, notes=[])
        try:
            value = value_of(own, config)
            steps += bind_value(own, name, value, lets=lets)
        except Untranslatable as fault:
            if name in draft.reassigned and lets:
                raise
            draft.scope[name] = Binding(UNDEFINED, fault=fault)
        except (ValueError, TypeError, AttributeError, LookupError, ArithmeticError):
            draft.scope[name] = Binding(
                UNDEFINED, fault=Unsupported(f"{name} cannot be worked out.")
            )
    return steps


def forget(draft: RoutineDraft) -> None:
    """Stop inlining reassigned variables: where branches meet, only a run knows their values."""
    for name in draft.reassigned & draft.scope.keys():
        if called := draft.names.get(f"{draft.inside} {name}"):
            draft.scope[name] = replace(draft.scope[name], value=Code(called))


def bind_value(
    draft: RoutineDraft, name: str, value: Value, *, lets: bool = True
) -> list[EntryJson]:
    steps: list[EntryJson] = []
    is_shared = name in draft.reassigned

    def let(it: Value) -> Code:
        key = f"{draft.inside} {name}" if is_shared else str(len(draft.names))
        called = draft.identifier(key, name)
        steps.append({"kind": "let", "values": {called: data_of(it)}})
        return Code(
            called,
            ValueKind.ANY if is_shared else code(it).kind,
            is_float=is_float(it) and not is_shared,
        )

    def kept(it: Value) -> Value:
        """Keep the value's structure, and store in a `let` only the parts that could change."""
        match it:
            case Const():
                return it
            case Moment():
                return replace(it, timestamp=kept(it.timestamp))
            case Span():
                return Span(kept(it.seconds))
            case Choice() if is_known(it) or is_special(it):
                return choice(kept(it.test), kept(it.then), kept(it.otherwise))
            case Items(members=members):
                return Items(tuple((kept(test), kept(each)) for test, each in members))
            case Code() if it.text.startswith("trigger."):
                return it
        return it if is_special(it) else let(it)

    if lets and is_shared:
        named = let(value)
        value = value if isinstance(value, Const) else named
    elif lets:
        value = kept(value)
    draft.scope[name] = Binding(value, tuple(it for it in draft.notes if it.fit != "exact"))
    return steps
