"""Taking an entry of a routine apart from the entries inside it, in either form."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import TypeVar

from pydantic import BaseModel

from hearthbeat_model.routine_tree import LISTS, EntryRole
from hearthbeat_model.templates import templates_in

_Root = TypeVar("_Root", bound=BaseModel)


@cache
def lists_of(kind: type[BaseModel]) -> Mapping[str, EntryRole]:
    """The attributes that `walk` goes into."""
    keys = ((name, field.alias or name) for name, field in kind.model_fields.items())
    return {name: LISTS[key] for name, key in keys if key in LISTS}


def own_templates(entry: BaseModel, path: str = "") -> Iterator[tuple[str, str]]:
    """As `templates_in`, without those of the entries inside it."""
    return templates_in(entry.model_copy(update=dict.fromkeys(lists_of(type(entry)), ())), path)


def rewritten(root: _Root, changes: Callable[[BaseModel], Mapping[str, object]]) -> _Root:
    """With `changes` made to it and to every entry inside it. It is itself if there are none."""
    update = dict(changes(root))
    for name in lists_of(type(root)):
        before = getattr(root, name) or ()
        after = tuple(rewritten(entry, changes) for entry in before)
        if any(now is not was for now, was in zip(after, before, strict=True)):
            update[name] = after
    return root.model_copy(update=update) if update else root
