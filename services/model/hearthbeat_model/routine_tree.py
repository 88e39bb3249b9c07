"""Walks every trigger, condition and step of a routine, as written or as installed.

Checks use `walk`, so that none overlooks an entry inside a branch. A path names an entry as the API
does, such as `do[2].then[0].only[1]`.
"""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from pydantic import BaseModel


class EntryRole(Enum):
    TRIGGER = auto()
    CONDITION = auto()
    STEP = auto()
    BRANCH = auto()


# Every field that holds entries, by its name in JSON. A test checks this against both forms.
LISTS = {
    **dict.fromkeys(("when", "any"), EntryRole.TRIGGER),
    **dict.fromkeys(("only", "of", "until", "while"), EntryRole.CONDITION),
    **dict.fromkeys(("do", "then", "else"), EntryRole.STEP),
    "branches": EntryRole.BRANCH,
}


class PlacedEntry(NamedTuple):
    """A trigger, condition, step or branch, and where it stands in its routine."""

    path: str
    role: EntryRole
    entry: BaseModel
    parents: tuple[BaseModel, ...]
    """The entries that this entry stands inside, outermost first."""


@cache
def _lists_of(kind: type[BaseModel]) -> tuple[tuple[str, str], ...]:
    names = ((name, field.alias or name) for name, field in kind.model_fields.items())
    return tuple((name, key) for name, key in names if key in LISTS)


def walk(
    root: BaseModel, path: str = "", parents: tuple[BaseModel, ...] = ()
) -> Iterator[PlacedEntry]:
    """Every entry inside a routine or an entry, each before those inside it, in written order.

    It does not follow a `routine` step into the routine that it names.
    """
    for name, key in _lists_of(type(root)):
        for index, entry in enumerate(getattr(root, name) or ()):
            place = f"{path}.{key}[{index}]" if path else f"{key}[{index}]"
            yield PlacedEntry(place, LISTS[key], entry, parents)
            kind: type = type(entry)
            if _lists_of(kind):
                yield from walk(entry, place, (*parents, entry))
