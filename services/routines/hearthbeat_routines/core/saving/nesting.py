"""The rules between a routine, those that it runs, and those that run it."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from hearthbeat_model.routine import MAX_NESTING, OutwardStep, RoutineStep, is_wait
from hearthbeat_routines.core.entry_paths import place
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import RefusalReason, Refused

_OUTWARD = "a call, publish or http step"


def check_owner(edited: Definition, routines: Mapping[str, Definition]) -> None:
    """Only an owner may save a routine that reaches a call, publish or http step.

    The same goes for any routine that such a routine nests, because a nested routine decides
    whether and when its parent's later steps run.
    """
    if edited.by_owner:
        return
    direct = (
        id
        for id, definition in routines.items()
        if any(isinstance(found.entry, OutwardStep) for found in definition.entries)
    )
    reaching = _with_parents(direct, routines)
    for path, _, step, _ in edited.entries:
        if isinstance(step, OutwardStep):
            raise _owners_only(path, f"{place(path)} is {_OUTWARD}.")
        if isinstance(step, RoutineStep) and step.routine_id in reaching - {edited.id}:
            name = routines[step.routine_id].routine.name
            raise _owners_only(f"{path}.routineId", f"“{name}” reaches {_OUTWARD}.")
    if reaching and (above := sorted(reaching & _with_parents([edited.id], routines))):
        name = routines[above[0]].routine.name
        raise _owners_only("", f"“{name}” runs this routine, and reaches {_OUTWARD}.")


def check_nesting(edited: Definition, routines: Mapping[str, Definition]) -> None:
    graph = {id: definition.children for id, definition in routines.items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        ring: list[str] = error.args[1][::-1]
        names = " → ".join(f"“{routines[id].routine.name}”" for id in ring)
        raise Refused(
            RefusalReason.ROUTINE_CYCLE,
            path_to(ring[ring.index(edited.id) + 1], edited),
            f"A routine may not run itself: {names}. Remove one of those steps.",
        ) from None
    depths: dict[str, int] = {}
    waits: dict[str, bool] = {}
    for id in order:
        routine, entries = routines[id].routine, routines[id].entries
        depths[id] = max((depths[child] + 1 for child in graph[id]), default=0)
        waits[id] = any(is_wait(it.entry) for it in entries) or any(waits[c] for c in graph[id])
        if depths[id] > MAX_NESTING:
            deepest = max(graph[edited.id], key=depths.__getitem__, default="")
            detail = (
                f"Routines would nest more than {MAX_NESTING} levels below “{routine.name}”. "
                "Copy the deepest one's steps instead."
            )
            raise Refused(RefusalReason.NESTING_TOO_DEEP, path_to(deepest, edited), detail)
        if routine.urgent and waits[id]:
            waiting = next(routines[child].routine.name for child in graph[id] if waits[child])
            detail = (
                f"“{routine.name}” is urgent, so it cannot run “{waiting}”, which waits. "
                "Remove the wait, or switch urgent off."
            )
            raise Refused(
                RefusalReason.INVALID_FIELD, "urgent" if id == edited.id else "do", detail
            )


def _with_parents(ids: Iterable[str], routines: Mapping[str, Definition]) -> set[str]:
    """These routines, and every routine that runs one of them, however indirectly."""
    found = newest = set(ids)
    while newest:
        others = (it for id, it in routines.items() if id not in found)
        newest = {it.id for it in others if not newest.isdisjoint(it.children)}
        found = found | newest
    return found


def _owners_only(path: str, why: str) -> Refused:
    detail = f"{why} So only an owner may save this routine. Ask one to."
    return Refused(RefusalReason.FORBIDDEN, path, detail)


def path_to(child: str, parent: Definition) -> str:
    for path, _, step, _ in parent.entries:
        if isinstance(step, RoutineStep) and step.routine_id == child:
            return f"{path}.routineId"
    return "do"
