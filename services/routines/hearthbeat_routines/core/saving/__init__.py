"""The checks that an edit must pass before anything is stored. Each raises `Refused`.

A fault that a change to the home has already caused never blocks an edit that leaves it as it is.
"""

from collections.abc import Sequence

from hearthbeat_model.routine import MAX_ROUTINES
from hearthbeat_routines.core.abilities import Abilities
from hearthbeat_routines.core.compiler import NOTHING, Compiled, compile_home
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import RefusalReason, Refused
from hearthbeat_routines.core.saving.budgets import check_growth, check_steps, is_within
from hearthbeat_routines.core.saving.exclusions import check_exclusions_kept
from hearthbeat_routines.core.saving.names import check_names
from hearthbeat_routines.core.saving.nesting import check_nesting, check_owner
from hearthbeat_routines.core.saving.references import check_references
from hearthbeat_routines.core.saving.shadows import check_shadows
from hearthbeat_routines.core.saving.templates import check_templates
from hearthbeat_routines.core.saving.values import check_values


def save(
    edited: Definition,
    definitions: Sequence[Definition],
    layout: Layout,
    limits: Abilities,
    standing: Contents = NOTHING,
    switched: Sequence[Definition] = (),
) -> Compiled:
    """Check the edit, and compile the home with `edited` added or replaced.

    `switched` are the related routines that go into or out of shadow with it.
    """
    before = {definition.id: definition for definition in definitions}
    previous, after = before.get(edited.id), before | {it.id: it for it in (edited, *switched)}
    for each in (edited, *switched):
        check_owner(each, after)
    if len(after) > MAX_ROUTINES:
        raise Refused(
            RefusalReason.TOO_MANY_ROUTINES,
            "",
            f"A home holds {MAX_ROUTINES} routines at most. Delete one first.",
        )
    check_steps(edited)
    check_references(edited, previous, layout, after)
    check_wording(edited, previous, layout)
    if previous:
        check_exclusions_kept(previous, edited)
    check_nesting(edited, after)
    check_shadows(edited, after)

    compiled = compile_home(list(after.values()), layout, limits, standing)
    if not is_within(after, compiled):
        unedited = compile_home(definitions, layout, limits, standing)
        check_growth(edited, before, compiled, unedited, limits)
    return compiled


def check_wording(edited: Definition, previous: Definition | None, layout: Layout) -> None:
    """Check values, names and templates. These checks need none of the home's other routines."""
    check_values(edited, previous, layout)
    check_names(edited)
    check_templates(edited, previous, layout)


def delete(
    id: str,
    definitions: Sequence[Definition],
    layout: Layout,
    limits: Abilities,
    standing: Contents = NOTHING,
) -> Compiled:
    for other in definitions:
        if id in other.children:
            detail = f"“{other.routine.name}” runs this routine. Remove that step first."
            raise Refused(RefusalReason.ROUTINE_IN_USE, "", detail)
    return compile_home(
        [other for other in definitions if other.id != id], layout, limits, standing
    )
