"""A routine in words, one sentence to an entry."""

from collections.abc import Iterator, Mapping
from typing import cast

from hearthbeat_model.routine import Condition, Description, Routine, Step, Trigger
from hearthbeat_model.routine_tree import EntryRole, walk
from hearthbeat_routines.core.description import conditions, steps, triggers
from hearthbeat_routines.core.description.names import Names
from hearthbeat_routines.core.description.prose import duration, listed, sentence, several
from hearthbeat_routines.core.layout import Layout

__all__ = ["describe", "duration", "listed", "several"]


def describe(routine: Routine, layout: Layout, routine_names: Mapping[str, str]) -> Description:
    names = Names(layout, routine_names)
    return Description(
        when=tuple(sentence(triggers.phrase(it, names)) for it in routine.when),
        only=tuple(sentence(f"only {conditions.proviso(it, names)}") for it in routine.only),
        do=tuple(sentence(steps.phrase(it, names)) for it in routine.do),
        inside={path: sentence(phrase) for path, phrase in _inside(routine, names)},
    )


def _inside(routine: Routine, names: Names) -> Iterator[tuple[str, str]]:
    for path, role, entry, _ in (found for found in walk(routine) if found.parents):
        if role is EntryRole.TRIGGER:
            yield path, triggers.phrase(cast("Trigger", entry), names)
        elif role is EntryRole.CONDITION:
            yield path, conditions.claim(cast("Condition", entry), names)
        elif role is EntryRole.STEP:
            yield path, steps.phrase(cast("Step", entry), names)
