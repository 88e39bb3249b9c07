"""Where an entry stands in a routine: in words, and in relation to another."""

import re

from hearthbeat_model.routine import RepeatStep
from hearthbeat_model.routine_tree import LISTS, PlacedEntry

_ENTRY_NAMES = {"when": "Trigger", "only": "Condition", "do": "Step"}
_INNER = re.compile(rf"(\w+)\[(\d+)\]((?:\.(?:{'|'.join(LISTS)})\[\d+\])*)")


def place(path: str) -> str:
    """A path in words: `do[0].thingId` is "Step 1". A nested entry's inner path is added."""
    if (parts := _INNER.match(path)) is None:
        return f"“{path.removeprefix('names.')}” in names"
    outermost = f"{_ENTRY_NAMES[parts[1]]} {int(parts[2]) + 1}"
    return f"{outermost} (at {parts[3][1:]})" if parts[3] else outermost


def leads_to(earlier: PlacedEntry, later: PlacedEntry) -> bool:
    """Whether the step `earlier` can have finished by the time that a run reaches `later`."""
    parts = zip(earlier.path.split("."), later.path.split("."), strict=False)
    for depth, (one, other) in enumerate(parts):
        if one != other:
            lists = {one.partition("[")[0], other.partition("[")[0]}
            apart = lists in ({"then", "else"}, {"branches"})
            return not apart or any(isinstance(it, RepeatStep) for it in later.parents[:depth])
    return False
