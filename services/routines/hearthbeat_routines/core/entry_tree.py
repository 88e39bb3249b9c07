"""Works on the tree of a routine's triggers, conditions and steps, as written or as installed."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import TypeVar

from pydantic import BaseModel

from hearthbeat_model.routine_tree import LISTS, EntryRole
from hearthbeat_model.templates import templates_in

_Root = TypeVar("_Root", bound=BaseModel)


@cache
def lists_of(kind: type[BaseModel]) -> Mapping[str, EntryRole]:
    """The attributes of this type that hold inner entries, which are those that `walk` enters."""
    keys = ((name, field.alias or name) for name, field in kind.model_fields.items())
    return {name: LISTS[key] for name, key in keys if key in LISTS}


def own_templates(entry: BaseModel, path: str = "") -> Iterator[tuple[str, str]]:
    """The entry's own templates, without those of the entries inside it."""
    return templates_in(entry.model_copy(update=dict.fromkeys(lists_of(type(entry)), ())), path)


def rewritten(root: _Root, changes: Callable[[BaseModel], Mapping[str, object]]) -> _Root:
    """`root` with `changes` applied to it and to each entry inside. Itself if nothing changes."""
    update = dict(changes(root))
    for name in lists_of(type(root)):
        before = getattr(root, name) or ()
        after = tuple(rewritten(entry, changes) for entry in before)
        if any(now is not was for now, was in zip(after, before, strict=True)):
            update[name] = after
    return root.model_copy(update=update) if update else root
