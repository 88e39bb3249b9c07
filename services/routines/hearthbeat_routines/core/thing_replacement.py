"""Moving routines from a thing to the one that replaces it, and what they would lose by that."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from graphlib import TopologicalSorter

from pydantic import BaseModel

from hearthbeat_model.routine import NotExecutable, OutwardStep, Routine
from hearthbeat_routines.core.abilities import Abilities
from hearthbeat_routines.core.attention import why_not
from hearthbeat_routines.core.compiler import Assessment, compile_home
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.entry_tree import rewritten
from hearthbeat_routines.core.layout import Layout, Replacement
from hearthbeat_routines.core.lowering import Definition, Lack
from hearthbeat_routines.core.thing_references import ONE_THING, SEVERAL_THINGS


def moved(
    definitions: Sequence[Definition], replacements: Iterable[Replacement]
) -> list[Definition]:
    """The routines with new things in place of the old. Each that changes gets a new version."""
    routines = {definition.id: definition.routine for definition in definitions}
    by_others: set[str] = set()
    for it in replacements:
        for id, before in routines.items():
            routines[id] = rewritten(before, partial(_changes, old=it.old_id, new=it.new_id))
            # A replacement by a non-owner withdraws consent. Otherwise anyone who may edit could
            # choose which button disarms the alarm, or sends a web request.
            if routines[id] is not before and not it.by_owner:
                by_others.add(id)
                if before.security_consent:
                    routines[id] = routines[id].model_copy(update={"security_consent": False})
    if by_others:
        by_others |= _reaching_out_above(by_others, definitions)
    return [
        it
        if routines[it.id] is it.routine and not (it.by_owner and it.id in by_others)
        else Definition(
            it.id, it.version + 1, routines[it.id], it.by_owner and it.id not in by_others
        )
        for it in definitions
    ]


def _reaching_out_above(ids: set[str], definitions: Sequence[Definition]) -> set[str]:
    """Of `ids` and the routines that nest them, those that reach a call, publish or http step.

    Parents count because a nested routine decides whether and when its parent's later steps run.
    """
    by_id = {definition.id: definition for definition in definitions}
    above, reaching = set(ids), set[str]()
    for id in TopologicalSorter({it.id: it.children for it in definitions}).static_order():
        children, entries = by_id[id].children, by_id[id].entries
        if not above.isdisjoint(children):
            above.add(id)
        if reaching.intersection(children) or any(
            isinstance(it.entry, OutwardStep) for it in entries
        ):
            reaching.add(id)
    return above & reaching


def losses(
    replacement: Replacement,
    definitions: Sequence[Definition],
    layout: Layout,
    limits: Abilities,
    standing: Contents,
) -> list[str]:
    """A sentence or two for each routine that would be worse off."""
    # The new thing takes the old name in both compilations, so that their warnings can be compared.
    new = layout.things[replacement.new_id]
    renamed = replace(new, name=layout.name_of(replacement.old_id) or new.name)
    layout = replace(layout, things={**layout.things, new.id: renamed})
    before = compile_home(definitions, layout, limits, standing).assessments
    edited = moved(definitions, [replacement])
    after = compile_home(edited, _foreseen(layout, replacement), limits, standing).assessments
    found = (
        next(_worse(it.routine.name, before[it.id], after[it.id], replacement), None)
        for it in definitions
    )
    return list(filter(None, found))


def _changes(part: BaseModel, old: str, new: str) -> dict[str, object]:
    """The fields to change in `part`, which is the routine itself or one of its entries."""
    fields = vars(part)
    changes: dict[str, object] = {name: new for name in ONE_THING if fields.get(name) == old}
    for name in (*SEVERAL_THINGS, "exclude_thing_ids"):
        if old in (ids := fields.get(name) or ()):
            changes[name] = tuple(dict.fromkeys(new if id == old else id for id in ids))
    if isinstance(part, Routine) and old in part.names.values():
        changes["names"] = {name: new if id == old else id for name, id in part.names.items()}
    return changes


def _foreseen(layout: Layout, replacement: Replacement) -> Layout:
    """The layout as it will be once liveness has made the replacement."""
    things = dict(layout.things)
    old, new = things.pop(replacement.old_id, None), things[replacement.new_id]
    things[new.id] = replace(new, room_id=(old and old.room_id) or new.room_id, enabled=True)
    return replace(layout, things=things)


def _worse(
    name: str, before: Assessment, after: Assessment, replacement: Replacement
) -> Iterator[str]:
    old, new = replacement.old_id, replacement.new_id
    had = {(gap.lack, new if gap.id == old else gap.id) for gap in before.gaps}
    for gap in after.gaps:
        if gap.lack is Lack.LOST_CAPABILITY and (gap.lack, gap.id) not in had:
            yield f"“{name}” needs another kind of thing."
        elif (gap.lack, gap.id) not in had:
            yield f"“{name}”: {gap.explanation}"
    if after.obstacle and after.obstacle not in (before.obstacle, NotExecutable.MISSING_THING):
        yield why_not(name, after, after.obstacle)
    for warning in after.warnings:
        if warning not in before.warnings and warning.reason not in list(Lack):
            yield f"“{name}”: {warning.text}"
    if old in before.uses and old not in (gap.id for gap in before.gaps) and new not in after.uses:
        yield f"“{name}” would leave it out."
