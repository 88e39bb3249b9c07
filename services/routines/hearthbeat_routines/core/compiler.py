"""Compiles a home's routines into the set that its hub installs, and assesses each of them."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from hearthbeat_model import chunks, installed
from hearthbeat_model.routine import (
    MAX_STEPS,
    Description,
    NotExecutable,
    Origin,
    Routine,
    RoutineStep,
    RoutineWarning,
    RunsIn,
)
from hearthbeat_model.run_messages import Limits
from hearthbeat_routines.core.description import describe
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering import Definition, Lowered, ThingTable, lower
from hearthbeat_routines.core.warnings import loop_warnings, own_warnings

STEP_BUDGETS = {Origin.APP: MAX_STEPS, Origin.REMOTE_CELL: 30, Origin.MODEL: 30}
ACTION_BUDGETS = {Origin.APP: 255, Origin.REMOTE_CELL: 255, Origin.MODEL: 64}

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


@dataclass(frozen=True)
class Contents:
    """An installed set without its heading."""

    things: tuple[installed.Thing, ...] = ()
    routines: tuple[installed.InstalledRoutine, ...] = ()

    def under(self, heading: installed.InstalledSet) -> bytes:
        return heading.model_copy(update=vars(self)).encode()


@dataclass(frozen=True)
class Assessment:
    runs_in: RunsIn
    obstacle: NotExecutable | None
    description: Description
    warnings: tuple[RoutineWarning, ...]


@dataclass(frozen=True)
class Expansion:
    """A routine's totals, with those of the routines that it nests."""

    actions: int
    steps: int
    wait_seconds: int
    cloud: bool
    obstacles: frozenset[NotExecutable]

    @property
    def size(self) -> int:
        """A wait is no action, but nesting must not multiply waits without bound either."""
        return max(self.actions, self.steps)


@dataclass(frozen=True)
class Compiled:
    contents: Contents
    assessments: Mapping[str, Assessment]
    expansions: Mapping[str, Expansion]
    wanted_bytes: int
    """The size of the set with nothing left out for want of room."""
    fits: bool


def compile_home(definitions: Sequence[Definition], layout: Layout, limits: Limits) -> Compiled:
    """`definitions` are oldest first: where the hub has no room for all, the newest give way."""
    by_id = {definition.id: definition for definition in definitions}
    table = ThingTable()
    lowered = {id: lower(definition, layout, table) for id, definition in by_id.items()}
    graph = {id: children(definition.routine) for id, definition in by_id.items()}
    expansions: dict[str, Expansion] = {}
    for id in TopologicalSorter(graph).static_order():
        expansions[id] = _expand(lowered[id], expansions, table.rows)

    runnable = [by_id[id] for id in _children_first(graph) if not expansions[id].obstacles]
    if len(runnable) == len(definitions):
        contents = Contents(tuple(table.rows), tuple(lowered[d.id].routine for d in runnable))
    else:
        contents = _assemble(runnable, layout)
    wanted = contents.under(_LONGEST_HEADING)
    fits = _fits(wanted, limits)
    if not fits:
        contents = _longest_that_fits(runnable, layout, limits)

    included = {routine.id for routine in contents.routines}
    names = {id: definition.routine.name for id, definition in by_id.items()}
    loops = loop_warnings({id: found.routine for id, found in lowered.items()}, included, names)
    assessments = {}
    for id, definition in by_id.items():
        totals = expansions[id]
        obstacle = next((o for o in NotExecutable if o in totals.obstacles), None)
        own = own_warnings(definition.routine, lowered[id].routine, totals.wait_seconds, layout)
        assessments[id] = Assessment(
            runs_in=RunsIn.CLOUD if totals.cloud else RunsIn.LOCAL,
            obstacle=None if id in included else obstacle or NotExecutable.TOO_LARGE,
            description=describe(definition.routine, layout, names),
            warnings=(*loops.get(id, ()), *own),
        )
    return Compiled(contents, assessments, expansions, len(wanted), fits)


def children(routine: Routine) -> list[str]:
    nested = (step.routine_id for step in routine.do if isinstance(step, RoutineStep))
    return list(dict.fromkeys(nested))


def _children_first(graph: Mapping[str, Sequence[str]]) -> list[str]:
    """In the given order, except that any leading part holds all that it nests."""
    placed: dict[str, None] = {}

    def place(id: str) -> None:
        if id not in placed:
            for child in graph[id]:
                place(child)
            placed[id] = None

    for id in graph:
        place(id)
    return list(placed)


def _expand(
    lowered: Lowered, nested: Mapping[str, Expansion], things: Sequence[installed.Thing]
) -> Expansion:
    parts = list(_parts(lowered.routine, nested, things))
    actions, steps = sum(part.actions for part in parts), sum(part.steps for part in parts)
    obstacles = lowered.obstacles.union(*(part.obstacles for part in parts))
    if max(actions, steps) > ACTION_BUDGETS[lowered.routine.origin]:
        obstacles |= {NotExecutable.TOO_LARGE}
    waits = sum(part.wait_seconds for part in parts)
    return Expansion(actions, steps, waits, any(part.cloud for part in parts), obstacles)


def _parts(
    routine: installed.InstalledRoutine,
    nested: Mapping[str, Expansion],
    things: Sequence[installed.Thing],
) -> Iterator[Expansion]:
    for step in routine.do:
        match step:
            case installed.Call():
                yield nested[step.id]
            case installed.Writes():
                targets = [things[number] for write in step.w for number in write.things]
                cloud = any(target.address is None for target in targets)
                yield Expansion(len(targets), 1, 0, cloud, frozenset())
            case installed.Wait():
                yield Expansion(0, 1, step.s, False, frozenset())
            case installed.Notify():
                yield Expansion(1, 1, 0, True, frozenset())
            case installed.Effects():
                yield Expansion(len(step.t), 1, 0, True, frozenset())


def _assemble(definitions: Sequence[Definition], layout: Layout) -> Contents:
    table = ThingTable()
    routines = tuple(lower(definition, layout, table).routine for definition in definitions)
    return Contents(tuple(table.rows), routines)


def _longest_that_fits(runnable: Sequence[Definition], layout: Layout, limits: Limits) -> Contents:
    def overflows(last: int) -> bool:
        return not _fits(_assemble(runnable[: last + 1], layout).under(_LONGEST_HEADING), limits)

    return _assemble(runnable[: bisect_left(range(len(runnable)), True, key=overflows)], layout)


def _fits(data: bytes, limits: Limits) -> bool:
    return (
        len(data) <= limits.set_bytes
        and len(chunks.split(data, limits.chunk_bytes)) <= limits.chunks
    )
