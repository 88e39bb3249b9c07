"""What a routine's templates read of its things, resolved so that the hub never guesses."""

from collections.abc import Mapping
from typing import cast

from pydantic import BaseModel

from hearthbeat_model import installed
from hearthbeat_model.routine_tree import EntryRole, walk
from hearthbeat_routines.core.layout import Thing
from hearthbeat_routines.core.lowering.definition import Definition
from hearthbeat_routines.core.lowering.finder import Finder, Lack
from hearthbeat_routines.core.readings import NAME, field_for, readings_in

_OF_THE_TRIGGER = frozenset(("trigger", f"trigger.{NAME}"))
_OF_ANY = _OF_THE_TRIGGER | {"wait", f"wait.{NAME}"}


def reads_labels(
    id: str, definitions: Mapping[str, Definition], paths: frozenset[str] = _OF_ANY
) -> bool:
    """Whether the names of its triggers' things are needed. A child reads its parent's trigger."""
    return not paths.isdisjoint(definitions[id].paths_read) or any(
        reads_labels(child, definitions, _OF_THE_TRIGGER) for child in definitions[id].children
    )


class TemplateReader:
    """Collects the fields and names of things that one routine's templates read.

    A reading of a thing that has gone is left out, so that the hub finds it missing.
    """

    def __init__(self, definition: Definition, find: Finder) -> None:
        self._definition = definition
        self._find = find
        self._reads: dict[str, installed.Source] = {}
        self._texts: dict[str, str] = {}

    def read(self, entry: BaseModel) -> bool:
        """Collect what the entry's own templates read. False if one of those things is unusable."""
        if not self._definition.has_templates:
            return True
        served = [self._read(*each) for each in readings_in(entry, self._definition.routine.names)]
        return all(served)

    def completed(
        self, routine: installed.InstalledRoutine, *, labelled: bool
    ) -> installed.InstalledRoutine:
        labels = tuple(self._labels(routine).items()) if labelled else ()
        parts = {"reads": self._reads, "texts": self._texts, "labels": labels}
        return routine.model_copy(update=parts) if any(parts.values()) else routine

    def _read(self, name: str, reading: str) -> bool:
        id = self._definition.routine.names[name]
        if reading == NAME and (known := self._find.layout.name_of(id)):
            self._texts[f"{name}.{NAME}"] = known
            return True
        for thing in self._find.watched(id):
            return self._take(f"{name}.{reading}", thing, reading) and thing.enabled
        return False

    def _take(self, key: str, thing: Thing, reading: str) -> bool:
        if (field := field_for(thing, reading)) is None:
            self._find.lacks(Lack.LOST_CAPABILITY, thing.id)
        elif self._find.has_room_for(thing):
            self._reads[key] = installed.Source(self._find.table.number_one(thing), field)
        return key in self._reads

    def _labels(self, routine: installed.InstalledRoutine) -> dict[int, str]:
        things, rows = self._find.layout.things, self._find.table.rows
        numbers: list[int] = []
        for entry in (found.entry for found in walk(routine) if found.role is EntryRole.TRIGGER):
            numbers += installed.numbers_in(cast("installed.InstalledTrigger", entry))
            if isinstance(entry, installed.Truth):
                # A template trigger's thing is whichever one made it true, so each needs a label.
                keys = (".".join(it) for it in readings_in(entry, self._definition.routine.names))
                numbers += sorted(self._reads[key].t for key in keys if key in self._reads)
        return {number: things[rows[number].id].name for number in numbers}
