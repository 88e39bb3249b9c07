"""Compiles a home's routines into the set that its hub installs, and assesses each of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter

from hearthbeat_model.features import Feature
from hearthbeat_model.routine import (
    MAX_STEPS,
    Description,
    NotExecutable,
    Origin,
    RoutineWarning,
    RunsIn,
)
from hearthbeat_routines.core.abilities import FULLEST, Abilities, needed_by
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.description import describe
from hearthbeat_routines.core.expansion import Expansion, expand
from hearthbeat_routines.core.hub_capacity import Fitter, LeftOut, fits, size_of
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering import Definition, Gap, ThingTable, lower
from hearthbeat_routines.core.warnings import home_warnings, loop_warnings, own_warnings

# Raise this number whenever unchanged routines would compile differently, and add a migration that
# makes every home due, so that each is compiled again.
EDITION = 1
STEP_BUDGETS = {Origin.APP: MAX_STEPS, Origin.REMOTE_CELL: 30, Origin.MODEL: 30}
ACTION_BUDGETS = {Origin.APP: 255, Origin.REMOTE_CELL: 255, Origin.MODEL: 64}

NOTHING = Contents()


@dataclass(frozen=True)
class Assessment:
    """What the compiler found out about one routine. It is stored with the routine."""

    runs_in: RunsIn
    obstacle: NotExecutable | None
    description: Description
    warnings: tuple[RoutineWarning, ...]
    enabled: bool = True
    wait_seconds: int = 0
    """The longest that a run can wait in all."""
    uses: tuple[str, ...] = ()
    """The ids of the things that it uses. Like `gaps`, this includes its nested routines'."""
    gaps: tuple[Gap, ...] = ()
    stopped_by: tuple[Gap, ...] = ()
    needs_an_owner: bool = False
    """An owner must save the routine, even unchanged. `obstacle` may show another cause first."""


@dataclass(frozen=True)
class Compiled:
    """A home's set of routines, and what the compiler found out about each, by id."""

    contents: Contents
    assessments: Mapping[str, Assessment]
    expansions: Mapping[str, Expansion]
    wanted_bytes: int
    """The size that the set would have if the hub had room for everything."""
    fits: bool


def compile_home(
    definitions: Sequence[Definition], layout: Layout, hub: Abilities, standing: Contents = NOTHING
) -> Compiled:
    """`definitions` are oldest first, and `standing` is the set that this one replaces."""
    by_id = {definition.id: definition for definition in definitions}
    fitter = Fitter(by_id, layout, standing)
    draft, expansions = _draft(by_id, layout, hub, {})
    growth = fitter.growth(draft)
    running = [routine.id for routine in standing.routines if routine.id in by_id]
    burst = [id for id in running if NotExecutable.TOO_LARGE in expansions[id].obstacles]
    left_out = {id: growth[id] for id in fitter.with_nested(burst) if id in growth}
    if left_out:
        draft, expansions = _draft(by_id, layout, hub, left_out)

    runnable = [id for id in by_id if not expansions[id].obstacles]
    contents = wanted = fitter.wanted(runnable, left_out, draft)
    if not (all_fit := fits(wanted, hub)):
        contents = fitter.most_that_fits(runnable, growth, left_out, hub)
        draft, expansions = _draft(by_id, layout, hub, {**left_out, **contents.left_out})

    lowered = {routine.id: routine for routine in draft.routines}
    included = {routine.id for routine in contents.routines}
    names = {id: definition.routine.name for id, definition in by_id.items()}
    namesakes = Counter(name.casefold() for name in names.values())
    loops = loop_warnings(lowered, included, names)
    assessments = {}
    for id, definition in by_id.items():
        routine, totals = definition.routine, expansions[id]
        obstacle = next((o for o in NotExecutable if o in totals.obstacles), None)
        own = own_warnings(definition, lowered[id], totals.lengths.waits, layout)
        passable = [gap for gap in totals.gaps if gap not in totals.stopped_by]
        shared = home_warnings(routine, passable, namesakes[routine.name.casefold()])
        assessments[id] = Assessment(
            runs_in=RunsIn.CLOUD if totals.cloud else RunsIn.LOCAL,
            obstacle=None if id in included else obstacle or NotExecutable.TOO_LARGE,
            description=describe(routine, layout, names),
            warnings=(*loops.get(id, ()), *own, *shared),
            enabled=routine.enabled,
            wait_seconds=totals.lengths.seconds + totals.fade_seconds,
            uses=tuple(sorted(totals.uses)),
            gaps=totals.gaps,
            stopped_by=totals.stopped_by,
            needs_an_owner=totals.reaches_out and not definition.by_owner,
        )
    return Compiled(contents, assessments, expansions, size_of(wanted), all_fit)


def _draft(
    definitions: Mapping[str, Definition], layout: Layout, hub: Abilities, left_out: LeftOut
) -> tuple[Contents, dict[str, Expansion]]:
    """Every routine in the hub's form, whether or not it can run, and the totals of each."""
    table = ThingTable()
    lowered = {
        id: lower(id, definitions, layout, table, left_out.get(id, ())) for id in definitions
    }
    draft = Contents(tuple(table.rows), tuple(it.routine for it in lowered.values()))
    graph = {id: definition.children for id, definition in definitions.items()}
    expansions: dict[str, Expansion] = {}
    for id in TopologicalSorter(graph).static_order():
        totals = expand(lowered[id], draft, expansions)
        more = _obstacles(
            definitions[id], totals, needed_by(lowered[id].routine, draft.things), hub
        )
        expansions[id] = replace(totals, obstacles=totals.obstacles.union(more))
    return draft, expansions


def _obstacles(
    definition: Definition, totals: Expansion, needs: Iterable[Feature], hub: Abilities
) -> Iterator[NotExecutable]:
    if totals.size > ACTION_BUDGETS[definition.routine.origin] or totals.overrun:
        yield NotExecutable.TOO_LARGE
    if hub.features != FULLEST.features and any(need not in hub.features for need in needs):
        yield NotExecutable.HUB_TOO_OLD
    # A parent needs its own consent. Otherwise anyone who may edit could choose when a nested
    # routine changes the alarm.
    if totals.secures and not definition.routine.security_consent:
        yield NotExecutable.SECURITY_CONSENT
    if totals.reaches_out and not definition.by_owner:
        yield NotExecutable.OWNER_NEEDED
