"""Compiles a home's routines into the set that its hub installs, and assesses each of them."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import chain

from hearthbeat_model import installed
from hearthbeat_model.routine import (
    MAX_STEPS,
    Description,
    NotExecutable,
    Origin,
    RoutineWarning,
    RunsIn,
)
from hearthbeat_routines.core.abilities import Abilities, needed_by
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.description import describe
from hearthbeat_routines.core.fitting import Fitter, LeftOut, fits, size_of
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering import Definition, Gap, ThingTable, children, lower
from hearthbeat_routines.core.warnings import home_warnings, loop_warnings, own_warnings

# Raise it when the same routines would compile otherwise, and add a migration that makes homes due.
EDITION = 1
STEP_BUDGETS = {Origin.APP: MAX_STEPS, Origin.REMOTE_CELL: 30, Origin.MODEL: 30}
ACTION_BUDGETS = {Origin.APP: 255, Origin.REMOTE_CELL: 255, Origin.MODEL: 64}

NOTHING = Contents()


@dataclass(frozen=True)
class Assessment:
    runs_in: RunsIn
    obstacle: NotExecutable | None
    description: Description
    warnings: tuple[RoutineWarning, ...]
    enabled: bool = True
    wait_seconds: int = 0
    uses: tuple[str, ...] = ()
    """Things, by id. This and the gaps include those of the routines that it nests."""
    gaps: tuple[Gap, ...] = ()
    stopped_by: tuple[Gap, ...] = ()


@dataclass(frozen=True)
class Expansion:
    """A routine's totals, with those of the routines that it nests."""

    actions: int
    steps: int
    wait_seconds: int
    cloud: bool
    obstacles: frozenset[NotExecutable] = frozenset()
    secures: bool = False
    """It reaches a security step."""
    uses: frozenset[str] = frozenset()
    gaps: tuple[Gap, ...] = ()
    stopped_by: tuple[Gap, ...] = ()
    fade_seconds: int = 0
    """The longest fade, which the run's result waits for even when no step does."""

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
    contents = wanted = fitter.assemble(runnable, left_out)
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
        own = own_warnings(routine, lowered[id], totals.wait_seconds, layout)
        passable = [gap for gap in totals.gaps if gap not in totals.stopped_by]
        shared = home_warnings(routine, passable, namesakes[routine.name.casefold()])
        assessments[id] = Assessment(
            runs_in=RunsIn.CLOUD if totals.cloud else RunsIn.LOCAL,
            obstacle=None if id in included else obstacle or NotExecutable.TOO_LARGE,
            description=describe(routine, layout, names),
            warnings=(*loops.get(id, ()), *own, *shared),
            enabled=routine.enabled,
            wait_seconds=totals.wait_seconds + totals.fade_seconds,
            uses=tuple(sorted(totals.uses)),
            gaps=totals.gaps,
            stopped_by=totals.stopped_by,
        )
    return Compiled(contents, assessments, expansions, size_of(wanted), all_fit)


def _draft(
    definitions: Mapping[str, Definition], layout: Layout, hub: Abilities, left_out: LeftOut
) -> tuple[Contents, dict[str, Expansion]]:
    """Every routine in the hub's form, whether or not it can run, and what each comes to."""
    table = ThingTable()
    lowered = {id: lower(it, layout, table, left_out.get(id, ())) for id, it in definitions.items()}
    draft = Contents(tuple(table.rows), tuple(it.routine for it in lowered.values()))
    graph = {id: children(definition.routine) for id, definition in definitions.items()}
    expansions: dict[str, Expansion] = {}
    for id in TopologicalSorter(graph).static_order():
        written, own = definitions[id].routine, lowered[id]
        routine, nested = own.routine, [expansions[child] for child in graph[id]]
        parts = list(_parts(routine, expansions, draft.things))
        actions, steps = sum(part.actions for part in parts), sum(part.steps for part in parts)
        secures = any(part.secures for part in parts)
        obstacles = own.obstacles.union(*(child.obstacles for child in nested))
        if max(actions, steps) > ACTION_BUDGETS[routine.origin]:
            obstacles |= {NotExecutable.TOO_LARGE}
        if any(feature not in hub.features for feature in needed_by(routine)):
            obstacles |= {NotExecutable.HUB_TOO_OLD}
        # A child's consent is not its parent's, or anyone who may edit could choose when it runs.
        if secures and not written.security_consent:
            obstacles |= {NotExecutable.SECURITY_CONSENT}
        expansions[id] = Expansion(
            actions=actions,
            steps=steps,
            wait_seconds=sum(part.wait_seconds for part in parts),
            fade_seconds=max(part.fade_seconds for part in parts),
            cloud=any(part.cloud for part in parts),
            obstacles=obstacles,
            secures=secures,
            uses=draft.thing_ids(routine).union(*(child.uses for child in nested)),
            gaps=tuple(dict.fromkeys(chain(own.gaps, *(it.gaps for it in nested)))),
            stopped_by=tuple(
                dict.fromkeys(chain(own.stopped_by, *(it.stopped_by for it in nested)))
            ),
        )
    return draft, expansions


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
                fade = math.ceil(step.transition_seconds or 0)
                yield Expansion(len(targets), 1, fade * step.confirm, cloud, fade_seconds=fade)
            case installed.Wait():
                yield Expansion(0, 1, step.s, False)
            case installed.Notify():
                yield Expansion(1, 1, 0, True)
            case installed.Effects():
                yield Expansion(len(step.t), 1, 0, True, secures=step.k == "security")
