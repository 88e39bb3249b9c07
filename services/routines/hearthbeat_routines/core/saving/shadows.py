"""Live and shadow routines do not nest each other, so those that nest are switched together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import RefusalReason, Refused
from hearthbeat_routines.core.saving.nesting import path_to


def check_shadows(edited: Definition, routines: Mapping[str, Definition]) -> None:
    for other in routines.values():
        is_child = other.id in edited.children
        if other.routine.shadow != edited.routine.shadow and (
            is_child or edited.id in other.children
        ):
            how = "this routine runs it" if is_child else "it runs this routine"
            detail = (
                f"“{other.routine.name}” is {'in shadow' if other.routine.shadow else 'live'}, and "
                f"{how}. Live and shadow routines do not nest each other: switch them together, "
                "or use a copy."
            )
            field = path_to(other.id, edited) if is_child else "shadow"
            raise Refused(RefusalReason.SHADOW_NESTING, field, detail)


def switched_with(edited: Definition, definitions: Sequence[Definition]) -> dict[str, Definition]:
    """New versions of the routines linked to `edited` by nesting, with `shadow` set to match it."""
    routines = {it.id: it for it in (*definitions, edited)}
    found = newest = {edited.id}
    while newest:
        children = {child for id in newest for child in routines[id].children if child in routines}
        parents = {id for id, it in routines.items() if not newest.isdisjoint(it.children)}
        newest = (children | parents) - found
        found = found | newest
    return {
        id: _switched(it, edited)
        for id, it in routines.items()
        if id in found and it.routine.shadow != edited.routine.shadow
    }


def _switched(relative: Definition, edited: Definition) -> Definition:
    """The relative's steps do not change, so it keeps its consent if an owner makes the switch."""
    consent = relative.routine.security_consent and edited.by_owner
    changes = {"shadow": edited.routine.shadow, "security_consent": consent}
    routine = relative.routine.model_copy(update=changes)
    return replace(
        relative, version=relative.version + 1, routine=routine, by_owner=edited.by_owner
    )
