"""Chooses what goes into the set when the hub has no room for everything.

Routines that were running come first, as they were. Other routines come next, and last the things
that have since joined a running routine. So neither a new lamp nor any other change to the home
stops a routine: at worst, each step that has grown stays as it was.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from hearthbeat_model import chunks, installed
from hearthbeat_model.chunks import Limits
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.held_back_steps import jobs_lost, no_longer
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering import NOWHERE, Definition, ThingTable, lower

LeftOut = Mapping[str, tuple[str, ...]]
"""By routine id, the ids of the things that the routine goes without."""

# A set is measured under the longest heading, so that it still fits after a move or a handover.
_LONGEST_HEADING = installed.InstalledSet(
    protocol=2,
    version=2**31,
    property_id="p" * 24,
    epoch=2**31,
    zone="America/Argentina/ComodRivadavia",
    latitude=-12.345678,
    longitude=-123.456789,
)


def size_of(contents: Contents) -> int:
    return len(contents.under(_LONGEST_HEADING))


def fits(contents: Contents, limits: Limits) -> bool:
    data = contents.under(_LONGEST_HEADING)
    return (
        len(data) <= limits.set_bytes
        and len(chunks.split(data, limits.chunk_bytes)) <= limits.chunks
    )


@dataclass(frozen=True)
class Fitter:
    """Builds sets from a home's routines, and finds the largest that its hub can hold."""

    definitions: Mapping[str, Definition]
    """Oldest first."""
    layout: Layout
    standing: Contents
    """The set before this change."""

    def growth(self, whole: Contents) -> LeftOut:
        """The things that each running routine has gained, or still waits for."""
        before = {routine.id: routine for routine in self.standing.routines}
        gained, same_table = {}, whole.things == self.standing.things
        for routine in whole.routines:
            if (old := before.get(routine.id)) and not (same_table and old == routine):
                things = whole.thing_ids(routine)
                if old.v == routine.v:
                    things -= self.standing.thing_ids(old)
                else:
                    things &= set(self.standing.left_out.get(routine.id, ()))
                if things:
                    gained[routine.id] = tuple(sorted(things))
        return gained

    def with_nested(self, ids: Iterable[str]) -> list[str]:
        """The routines in the given order, each preceded by the routines that it nests."""
        placed: dict[str, None] = {}

        def place(id: str) -> None:
            if id not in placed:
                for child in self.definitions[id].children:
                    place(child)
                placed[id] = None

        for id in ids:
            place(id)
        return list(placed)

    def assemble(self, ids: Collection[str], left_out: LeftOut) -> Contents:
        table, chosen = ThingTable(), set(ids)
        routines = tuple(
            self._lower(id, table, left_out.get(id, ()))
            for id in self.with_nested(id for id in self.definitions if id in chosen)
        )
        waiting = {id: things for id, things in left_out.items() if id in chosen}
        return Contents(tuple(table.rows), routines, self._withheld(chosen), waiting)

    def wanted(self, ids: Sequence[str], left_out: LeftOut, whole: Contents) -> Contents:
        """The same as `assemble`, but reuses `whole` if it can, as it can for most homes."""
        if left_out or self.with_nested(ids) != [routine.id for routine in whole.routines]:
            return self.assemble(ids, left_out)
        return whole

    def most_that_fits(
        self, runnable: Sequence[str], growth: LeftOut, left_out: LeftOut, limits: Limits
    ) -> Contents:
        """The fullest set within `limits`. `left_out` is the growth that must wait in any case."""
        running = {routine.id for routine in self.standing.routines}

        def rank(id: str) -> tuple[bool, ...]:
            routine = self.definitions[id].routine
            return id not in running, not routine.enabled, not routine.urgent

        def longest(most: int, first: Callable[[int], Contents]) -> int:
            return bisect_left(range(1, most + 1), True, key=lambda n: not fits(first(n), limits))

        order = self.with_nested(sorted(runnable, key=rank))
        chosen = order[: longest(len(order), lambda n: self.assemble(order[:n], growth))]
        if not running.isdisjoint(order[len(chosen) :]):
            held = self._held_back([id for id in runnable if id in running], growth)
            if fits(held, limits):
                return held
        growing = [id for id in chosen if id in growth and id not in left_out]

        def grown(count: int) -> Contents:
            waiting = {id: things for id, things in growth.items() if id not in growing[:count]}
            return self.assemble(chosen, waiting)

        contents = grown(longest(len(growing), grown))
        return contents if fits(contents, limits) else replace(contents, withheld=())

    def _held_back(self, ids: Collection[str], growth: LeftOut) -> Contents:
        """A set in which no unedited routine is longer than it was.

        It keeps the standing table of things, so that no thing's number gets longer.
        """
        before = {routine.id: routine for routine in self.standing.routines}
        table, trial = ThingTable(self.standing.things), ThingTable(self.standing.things)
        returned = self.layout.things.keys() & {t.id for t in table.rows if t.address == NOWHERE}
        routines, waiting = [], {}
        for id in self.with_nested(ids):
            definition, old = self.definitions[id], before.get(id)
            left_out = set(growth.get(id, ()))
            if old and old.v == definition.version:
                new = self._lower(id, trial, left_out)
                routine = no_longer(new, old, len(self.standing.things))
                left_out |= {trial.rows[number].id for number in jobs_lost(new, routine)}
                left_out |= returned & self.standing.thing_ids(old)
            else:
                routine = self._lower(id, table, left_out)
            routines.append(routine)
            if left_out:
                waiting[id] = tuple(sorted(left_out))
        withheld = self._withheld({routine.id for routine in routines})
        return Contents(tuple(table.rows), tuple(routines), withheld, waiting)

    def _lower(
        self, id: str, table: ThingTable, left_out: Collection[str]
    ) -> installed.InstalledRoutine:
        return lower(id, self.definitions, self.layout, table, left_out).routine

    def _withheld(self, chosen: Collection[str]) -> tuple[str, ...]:
        """The routines left out of the set that the hub has held, and so may still be running."""
        held = {*self.standing.withheld, *(routine.id for routine in self.standing.routines)}
        return tuple(id for id in self.definitions if id in held and id not in chosen)
