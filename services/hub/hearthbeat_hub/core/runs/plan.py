"""A routine made ready to run, with the routines that it nests and the things that they use.

A plan is self-contained and is saved with each run, so an install or a restart does not change a
run's steps.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hearthbeat_hub.core.evaluation.scope import NOTHING, Dependencies, Scope, needs_of
from hearthbeat_hub.core.observation.things import LOCKED
from hearthbeat_model import installed
from hearthbeat_model.document import Message
from hearthbeat_model.installed import InstalledRoutine, InstalledSet, Thing
from hearthbeat_model.plain_routines import is_plain
from hearthbeat_model.routine import MAX_NESTING, Origin
from hearthbeat_model.routine_tree import LISTS, EntryRole

# Steps that do nothing are not counted against a routine's 255 actions, so this is well above it.
MOST_STEPS = 4096
TOP = "do"
ANNOUNCEMENT = "ready"


@dataclass(frozen=True, slots=True)
class ReadyStep:
    """Wait for a machine to report that it is ready. `Writes.ready` is spelled out with it."""

    t: int
    k: str = "ready"


Step = installed.InstalledStep | ReadyStep


@dataclass(frozen=True, slots=True)
class StepNode:
    """A step, with its place in the plan."""

    step: Step
    path: str
    index: int
    """The position of the top-level step that contains this one, in the routine that was started.
    """
    scope: Scope
    base: str = ""
    """The path of the step that nests this step's routine. Empty in the routine that was started.
    """
    needs: Dependencies = NOTHING
    """What the step reads as it begins."""
    gates: bool = False
    """Later steps run only if this step's actions are confirmed."""
    vital: bool = False
    """The run fails unless this step's actions succeed."""
    quiet_jam: bool = False

    def inside(self, name: str) -> str:
        return f"{self.path}.{name}"


def block_of(base: str) -> str:
    """The name of the list of steps of the routine that runs at `base`."""
    return f"{base}.{TOP}" if base else TOP


class Plan(Message):
    routines: tuple[InstalledRoutine, ...]
    """The routine that is started comes first, and then those that it nests."""
    things: dict[int, Thing]

    @property
    def routine(self) -> InstalledRoutine:
        return self.routines[0]

    @cached_property
    def encoded(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode()

    @cached_property
    def plain(self) -> bool:
        """Whether the routines are so simple that a report's `steps` tell all, and need
        no trace.
        """
        return all(map(is_plain, self.routines))

    @cached_property
    def scopes(self) -> Mapping[str, Scope]:
        return {routine.id: Scope(routine, self.things) for routine in self.routines}

    @property
    def scope(self) -> Scope:
        return self.scopes[self.routine.id]

    @cached_property
    def needs(self) -> Dependencies:
        """The dependencies of the routine's own conditions."""
        return needs_of(self.scope, self.routine.only)

    @cached_property
    def blocks(self) -> Mapping[str, Sequence[StepNode]]:
        """Each list of steps, by its path: `do`, `do[1].then`, `do[2].branches[0].do`."""
        return _Layout(self).blocks

    @cached_property
    def nodes(self) -> Mapping[str, StepNode]:
        """Every node by its path. Where one step became several nodes, this has the first."""
        return {node.path: node for block in self.blocks.values() for node in reversed(block)}

    def within(self, node: StepNode) -> Iterator[StepNode]:
        """The node and all inside it, whether or not a run would reach them."""
        inside = (it for path, it in self.nodes.items() if path.startswith(f"{node.path}."))
        yield from (node, *inside)


def plan_of(
    routine: InstalledRoutine, home: InstalledSet, by_id: Mapping[str, InstalledRoutine]
) -> Plan:
    """Raises ValueError for a routine that cannot run."""
    needed, ids = [routine], {routine.id}
    for each in needed:
        for step in installed.steps_of(each):
            if isinstance(step, installed.Call) and step.id in by_id and step.id not in ids:
                needed.append(by_id[step.id])
                ids.add(step.id)
    if any(each.shadow != routine.shadow for each in needed):
        raise ValueError("live and shadow routines do not nest each other")
    table = Scope(routine, home.things)
    things = {t: table.thing(t) for each in needed for t in installed.numbers_of(each)}
    plan = Plan.model_construct(routines=tuple(needed), things=things)
    for scope in plan.scopes.values():
        _check_readings(scope, triggers=scope.routine is routine)
    plan.blocks  # noqa: B018  Laying it out finds a nested routine that is missing or too deep.
    return plan


def _check_readings(scope: Scope, *, triggers: bool) -> None:
    """Raise ValueError if the routine reads a connector's thing, which the hub cannot do."""
    routine = scope.routine
    for entry in installed.entries_of(routine):
        acts = isinstance(entry, installed.Writes | installed.Effects)
        if not acts and (triggers or entry not in routine.when):
            for number in installed.numbers_in(entry):
                scope.address(number)
    for source in routine.reads.values():
        scope.address(source.t)


class _Layout:
    """Builds `Plan.blocks`."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._count = 0
        self.blocks: dict[str, list[StepNode]] = {}
        self._add(TOP, plan.routine.do, None, (plan.routine,), "")

    def _add(
        self,
        name: str,
        steps: Sequence[installed.InstalledStep],
        index: int | None,
        within: tuple[InstalledRoutine, ...],
        base: str,
    ) -> None:
        self._count += len(steps)
        if self._count > MOST_STEPS:
            raise ValueError(f"it has more than {MOST_STEPS} steps")
        block = self.blocks[name] = []
        scope = self._plan.scopes[within[-1].id]
        for position, step in enumerate(steps):
            top = position if index is None else index
            node = StepNode(step, f"{name}[{position}]", top, scope, base, self._needs(step, scope))
            if isinstance(step, installed.Writes):
                block += self._writes(node, step, within)
                continue
            block.append(node)
            if isinstance(step, installed.Call):
                child = self._plan.scopes.get(step.id)
                if child is None or len(within) > MAX_NESTING:
                    raise ValueError(f"the nested routine {step.id} is missing or too deep")
                deeper = (*within, child.routine)
                self._add(block_of(node.path), child.routine.do, top, deeper, node.path)
            for key, inner in _lists_in(step):
                self._add(node.inside(key), inner, top, within, base)

    def _needs(self, step: installed.InstalledStep, scope: Scope) -> Dependencies:
        if isinstance(step, installed.Call):
            child = self._plan.scopes.get(step.id)
            return needs_of(child, child.routine.only) if child else NOTHING
        if self._plan.plain:
            return NOTHING
        conditions: list[installed.InstalledCondition] = []
        computed = []
        for name, field in type(step).model_fields.items():
            role = LISTS.get(field.alias or name)
            if role is EntryRole.CONDITION:
                conditions += getattr(step, name)
            elif role is None:
                computed.append(getattr(step, name))
        return needs_of(scope, conditions, computed)

    def _writes(
        self, node: StepNode, step: installed.Writes, within: tuple[InstalledRoutine, ...]
    ) -> list[StepNode]:
        """A coffee machine's announcement becomes steps: after the write, or in an aside run."""
        quiet = all(write.set.keys() == {LOCKED} for write in step.w) and all(
            routine.origin is not Origin.MODEL for routine in within
        )
        write = replace(node, gates=step.confirm, quiet_jam=quiet)
        machines = [t for each in step.w for t in each.things]
        if step.ready is None or len(machines) != 1:
            return [write]
        words = installed.Speech(kind="say", text=step.ready.text)
        steps: tuple[Step, ...] = (
            ReadyStep(machines[0]),
            installed.Effects(k="say", t=step.ready.t, op=words),
        )
        after = [replace(node, step=it, needs=NOTHING, gates=True, vital=True) for it in steps]
        if step.ready.wait:
            return [replace(write, gates=True, vital=True), *after]
        self.blocks = {node.inside(ANNOUNCEMENT): after, **self.blocks}
        return [write]


def _lists_in(
    step: installed.InstalledStep,
) -> Iterator[tuple[str, Sequence[installed.InstalledStep]]]:
    for name, field in type(step).model_fields.items():
        role = LISTS.get(key := field.alias or name)
        if role is EntryRole.STEP:
            yield key, getattr(step, name)
        elif role is EntryRole.BRANCH:
            yield from ((f"{key}[{n}].do", it.do) for n, it in enumerate(getattr(step, name)))
