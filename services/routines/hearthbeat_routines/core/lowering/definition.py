"""One version of a saved routine."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hearthbeat_model.routine import Routine, RoutineStep
from hearthbeat_model.walking import Placed, walk


@dataclass(frozen=True)
class Definition:
    id: str
    version: int
    routine: Routine
    by_owner: bool = False
    """An owner saved this version, so it may reach beyond the home's things."""

    @cached_property
    def entries(self) -> Sequence[Placed]:
        """All that `walk` finds. A save goes through each of the home's routines many times."""
        return tuple(walk(self.routine))

    @cached_property
    def has_templates(self) -> bool:
        """False only if it has none. Searching the text is quicker than looking in each field."""
        return '"template"' in self.routine.model_dump_json(exclude_unset=True)


def children(definition: Definition) -> list[str]:
    steps = (found.entry for found in definition.entries)
    return list(dict.fromkeys(step.routine_id for step in steps if isinstance(step, RoutineStep)))
