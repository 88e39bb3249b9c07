"""The checks that an edit must pass before anything is stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from hearthbeat_model import routine as written
from hearthbeat_model.fields import is_reportable
from hearthbeat_model.routine import MAX_NESTING, MAX_ROUTINES, NotExecutable, Routine
from hearthbeat_model.state import Capability, capability_of
from hearthbeat_routines.core.abilities import Abilities
from hearthbeat_routines.core.compiler import (
    ACTION_BUDGETS,
    NOTHING,
    STEP_BUDGETS,
    Compiled,
    compile_home,
)
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.description import listed
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering import Definition, children
from hearthbeat_routines.core.ranges import misfits
from hearthbeat_routines.core.refusals import Reason, Refused

_ENTRY_NAMES = {"when": "Trigger", "only": "Condition", "do": "Step"}


@dataclass(frozen=True)
class _Reference:
    path: str
    what: Literal["thing", "room", "routine"]
    id: str
    one_of: frozenset[str] = frozenset()
    """The thing must have one of these capabilities."""


def save(
    edited: Definition,
    definitions: Sequence[Definition],
    layout: Layout,
    limits: Abilities,
    standing: Contents = NOTHING,
) -> Compiled:
    """The home with `edited` added or replaced. Raises `Refused`.

    What the home's own changes have already broken never blocks an edit that leaves it as it is.
    """
    before = {definition.id: definition for definition in definitions}
    previous = before[edited.id].routine if edited.id in before else None
    after = before | {edited.id: edited}
    if len(after) > MAX_ROUTINES:
        raise Refused(
            Reason.TOO_MANY_ROUTINES,
            "",
            f"A home holds {MAX_ROUTINES} routines at most. Delete one first.",
        )
    _check_step_budget(edited.routine)
    _check_references(edited.routine, previous, layout, after)
    _check_tests(edited.routine, layout)
    _check_ranges(edited.routine, previous, layout)
    if previous and previous.model_dump()["do"] != edited.routine.model_dump()["do"]:
        _check_exclusions_kept(previous, edited.routine)
    _check_nesting(edited, after)

    compiled = compile_home(list(after.values()), layout, limits, standing)
    oversized = [id for id in after if _excess(after[id], compiled) > 0]
    if oversized or not compiled.fits:
        unedited = compile_home(definitions, layout, limits, standing)
        for id in sorted(oversized, key=lambda id: id != edited.id):
            if id not in before or _excess(after[id], compiled) > _excess(before[id], unedited):
                raise _too_many_actions(after[id], compiled, nests=id != edited.id)
        # Switching a routine off, or a longer version number, costs a few bytes.
        slack = 0 if unedited.fits or previous is None else len('"enabled":false,0')
        grows = compiled.wanted_bytes > unedited.wanted_bytes + slack
        evicts = any(
            now.enabled and now.obstacle is NotExecutable.TOO_LARGE
            for now in (compiled.assessments[it.id] for it in unedited.contents.routines)
        )
        if not compiled.fits and (grows or evicts):
            raise Refused(
                Reason.HUB_CAPACITY,
                "do",
                f"This home's routines would take {compiled.wanted_bytes} bytes, and its hub holds "
                f"{min(limits.set_bytes, limits.chunks * limits.chunk_bytes)}. "
                "Shorten or delete some.",
            )
    return compiled


def delete(
    id: str,
    definitions: Sequence[Definition],
    layout: Layout,
    limits: Abilities,
    standing: Contents = NOTHING,
) -> Compiled:
    for other in definitions:
        if id in children(other.routine):
            detail = f"“{other.routine.name}” runs this routine. Remove that step first."
            raise Refused(Reason.ROUTINE_IN_USE, "", detail)
    return compile_home(
        [other for other in definitions if other.id != id], layout, limits, standing
    )


def _check_step_budget(routine: Routine) -> None:
    if len(routine.do) > (budget := STEP_BUDGETS[routine.origin]):
        detail = (
            f"A routine of origin {routine.origin} may have {budget} steps at most. Remove some."
        )
        raise Refused(Reason.TOO_MANY_STEPS, "do", detail)


def _excess(definition: Definition, compiled: Compiled) -> int:
    return compiled.expansions[definition.id].size - ACTION_BUDGETS[definition.routine.origin]


def _too_many_actions(definition: Definition, compiled: Compiled, *, nests: bool) -> Refused:
    routine = definition.routine
    subject = f"“{routine.name}”, which runs this routine," if nests else "This routine"
    return Refused(
        Reason.TOO_MANY_ACTIONS,
        "do",
        f"{subject} comes to {compiled.expansions[definition.id].size} actions with its rooms and "
        f"nested routines spelled out. The limit is {ACTION_BUDGETS[routine.origin]}. "
        "Split it, or leave some things out.",
    )


def _check_references(
    routine: Routine, previous: Routine | None, layout: Layout, routines: Mapping[str, Definition]
) -> None:
    inherited = (
        {(old.what, old.id, old.one_of) for old in _references(previous)} if previous else ()
    )
    known = {"thing": layout.things, "room": layout.rooms, "routine": routines}
    for reference in _references(routine):
        what, id = reference.what, reference.id
        if (what, id, reference.one_of) in inherited:
            continue
        if id not in known[what]:
            name = layout.name_of(id)
            which = f"“{name}”, which is not a {what}" if name else f"a {what} that is not"
            detail = f"{_place(reference.path)} names {which} in this home. Choose another."
            raise Refused(Reason(f"unknown_{what}"), reference.path, detail)
        if reference.one_of and reference.one_of.isdisjoint(layout.things[id].capabilities):
            raise Refused(
                Reason.WRONG_CAPABILITY,
                reference.path,
                f"{_place(reference.path)} needs a {_kinds(sorted(reference.one_of), 'or')}, but "
                f"“{layout.things[id].name}” is a {_kinds(layout.things[id].capabilities, 'and')}. "
                "Choose another thing.",
            )


def _place(path: str) -> str:
    """`do[0].thingId` as a person counts: Step 1."""
    name, _, rest = path.partition("[")
    return f"{_ENTRY_NAMES[name]} {int(rest.partition(']')[0]) + 1}"


def _kinds(capabilities: Sequence[str], conjunction: str) -> str:
    return listed((it.replace("_", " ") for it in capabilities), conjunction) or "thing of no kind"


def _entries(
    routine: Routine,
) -> Iterator[tuple[str, written.Trigger | written.Condition | written.Step]]:
    for name, entries in (("when", routine.when), ("only", routine.only), ("do", routine.do)):
        for index, entry in enumerate(entries):
            yield f"{name}[{index}]", entry


def _references(routine: Routine) -> Iterator[_Reference]:
    for path, entry in _entries(routine):
        needs: list[str] = []
        rooms: dict[str, Sequence[str]] = {}
        match entry:
            case written.StateTest():
                needs = [capability_of(entry.field)]
            case written.ButtonTrigger():
                needs = [Capability.BUTTON]
            case written.ThingStep():
                needs = sorted(_capabilities(entry))
                rooms = {"readyRoomIds": entry.ready_room_ids or ()}
            case written.MusicStep():
                needs = [Capability.SPEAKER]
            case written.SecurityStep():
                needs = [Capability.SECURITY]
            case written.SayStep():
                rooms = {"roomIds": entry.room_ids}
            case written.RoomStep():
                for index, id in enumerate(entry.exclude_thing_ids or ()):
                    where = f"{path}.excludeThingIds[{index}]"
                    yield _Reference(where, "thing", id, _capabilities(entry))
            case written.RoutineStep():
                yield _Reference(f"{path}.routineId", "routine", entry.routine_id)
        if thing_id := getattr(entry, "thing_id", None):
            for need in needs:
                yield _Reference(f"{path}.thingId", "thing", thing_id, frozenset([need]))
        if room_id := getattr(entry, "room_id", None):
            yield _Reference(f"{path}.roomId", "room", room_id)
        for key, ids in rooms.items():
            for index, id in enumerate(ids):
                yield _Reference(f"{path}.{key}[{index}]", "room", id)


def _check_tests(routine: Routine, layout: Layout) -> None:
    for path, test in _entries(routine):
        if not isinstance(test, written.StateTest) or test.thing_id not in layout.things:
            continue
        if not is_reportable(test.field):
            detail = (
                f"{_place(path)} tests {test.field}, which no thing reports. "
                "Choose a field such as light.on or sensor.leak."
            )
            raise Refused(Reason.INVALID_FIELD, f"{path}.field", detail)
        if test.op.ordered and test.field in layout.things[test.thing_id].not_numbers:
            detail = (
                f"{_place(path)} compares {test.field} of “{layout.things[test.thing_id].name}”, "
                "which is not a number. Test it with eq or ne."
            )
            raise Refused(Reason.INVALID_FIELD, f"{path}.op", detail)


def _check_ranges(routine: Routine, previous: Routine | None, layout: Layout) -> None:
    before = misfits(previous, layout) if previous else ()
    inherited = {(old.thing.id, old.field, old.value) for old in before}
    for it in misfits(routine, layout):
        if it.by_all and (it.thing.id, it.field, it.value) not in inherited:
            detail = f"In step {it.step + 1}, {it.field} of “{it.thing.name}” must be {it.takes}."
            raise Refused(Reason.INVALID_FIELD, f"do[{it.step}].set.{it.field}", detail)


def _capabilities(step: written.ThingStep | written.RoomStep) -> frozenset[str]:
    return frozenset(map(capability_of, step.set))


def _check_exclusions_kept(previous: Routine, routine: Routine) -> None:
    guarded = {
        (step.room_id, capability)
        for step in previous.do
        if isinstance(step, written.RoomStep) and step.exclude_thing_ids
        for capability in _capabilities(step)
    }
    for index, step in enumerate(routine.do):
        if (
            isinstance(step, written.RoomStep)
            and step.exclude_thing_ids is None
            and any((step.room_id, capability) in guarded for capability in _capabilities(step))
        ):
            raise Refused(
                Reason.EXCLUSIONS_WOULD_BE_DROPPED,
                f"do[{index}].excludeThingIds",
                f"Step {index + 1} would no longer leave some things in its room unchanged. "
                "Send excludeThingIds again to keep that, or [] to clear it.",
            )


def _check_nesting(edited: Definition, routines: Mapping[str, Definition]) -> None:
    graph = {id: children(definition.routine) for id, definition in routines.items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        ring: list[str] = error.args[1][::-1]
        names = " → ".join(f"“{routines[id].routine.name}”" for id in ring)
        path = _path_to(ring[ring.index(edited.id) + 1], edited.routine)
        raise Refused(
            Reason.ROUTINE_CYCLE,
            path,
            f"A routine may not run itself: {names}. Remove one of those steps.",
        ) from None
    depths: dict[str, int] = {}
    waits: dict[str, bool] = {}
    for id in order:
        routine = routines[id].routine
        depths[id] = max((depths[child] + 1 for child in graph[id]), default=0)
        waits[id] = any(map(written.is_wait, routine.do)) or any(waits[c] for c in graph[id])
        if depths[id] > MAX_NESTING:
            deepest = max(graph[edited.id], key=depths.__getitem__, default="")
            detail = (
                f"Routines would nest more than {MAX_NESTING} levels below “{routine.name}”. "
                "Copy the deepest one's steps instead."
            )
            raise Refused(Reason.NESTING_TOO_DEEP, _path_to(deepest, edited.routine), detail)
        if routine.urgent and waits[id]:
            waiting = next(routines[child].routine.name for child in graph[id] if waits[child])
            detail = (
                f"“{routine.name}” is urgent, so it cannot run “{waiting}”, which waits. "
                "Remove the wait, or switch urgent off."
            )
            raise Refused(Reason.INVALID_FIELD, "urgent" if id == edited.id else "do", detail)


def _path_to(child: str, routine: Routine) -> str:
    paths = (found.path for found in _references(routine) if found.id == child)
    return next(paths, "do")
