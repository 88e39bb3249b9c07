"""One version of a saved routine."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hearthbeat_model.routine import Routine, RoutineStep
from hearthbeat_model.routine_tree import PlacedEntry, walk
from hearthbeat_routines.core.readings import paths_in


@dataclass(frozen=True)
class Definition:
    id: str
    version: int
    routine: Routine
    by_owner: bool = False
    """An owner saved this version, so it may have call, publish and http steps."""

    @cached_property
    def entries(self) -> Sequence[PlacedEntry]:
        """Every trigger, condition and step. Cached, since a save reads each routine many times."""
        return tuple(walk(self.routine))

    @cached_property
    def has_templates(self) -> bool:
        """May be wrongly true, never wrongly false. Searching the text is quicker than walking."""
        return '"template"' in self.routine.model_dump_json(exclude_unset=True)

    @cached_property
    def paths_read(self) -> frozenset[str]:
        """The paths that any of the routine's templates read."""
        entries = self.entries if self.has_templates else ()
        return frozenset(path for found in entries for path in paths_in(found.entry))

    @cached_property
    def children(self) -> Sequence[str]:
        """The ids of the routines that this one runs directly."""
        steps = (found.entry for found in self.entries)
        return tuple(dict.fromkeys(it.routine_id for it in steps if type(it) is RoutineStep))
