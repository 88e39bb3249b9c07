"""Whether an edit keeps within the limits on steps, actions, a run's length and the hub's room."""

from collections.abc import Mapping

from hearthbeat_model.routine import MAX_RUN_LENGTH, NotExecutable, RepeatStep
from hearthbeat_model.routine_tree import EntryRole
from hearthbeat_routines.core.abilities import Abilities
from hearthbeat_routines.core.compiler import ACTION_BUDGETS, STEP_BUDGETS, Compiled
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import RefusalReason, Refused


def check_steps(edited: Definition) -> None:
    origin, count = edited.routine.origin, sum(it.role is EntryRole.STEP for it in edited.entries)
    if count > STEP_BUDGETS[origin]:
        detail = (
            f"A routine of origin {origin} may have {STEP_BUDGETS[origin]} steps at most, counting "
            f"those inside branches, and this one has {count}. Remove some."
        )
        raise Refused(RefusalReason.TOO_MANY_STEPS, "do", detail)


def is_within(definitions: Mapping[str, Definition], compiled: Compiled) -> bool:
    return compiled.fits and not any(any(_excess(it, compiled)) for it in definitions.values())


def check_growth(
    edited: Definition,
    before: Mapping[str, Definition],
    compiled: Compiled,
    unedited: Compiled,
    limits: Abilities,
) -> None:
    """A routine or a set that is already past a limit may stay so, but may not grow."""
    for definition in (edited, *(it for it in before.values() if it.id != edited.id)):
        actions, work = _excess(definition, compiled)
        old = before.get(definition.id)
        old_actions, old_work = _excess(old, unedited) if old else (0, 0)
        if actions > old_actions:
            raise _too_many_actions(definition, edited, compiled)
        if work > old_work:
            raise _too_long(definition, edited, compiled)
    # Switching a routine off, or a longer version number, costs a few bytes.
    slack = 0 if unedited.fits or edited.id not in before else len('"enabled":false,0')
    grows = compiled.wanted_bytes > unedited.wanted_bytes + slack
    evicts = any(
        now.enabled and now.obstacle is NotExecutable.TOO_LARGE
        for now in (compiled.assessments[it.id] for it in unedited.contents.routines)
    )
    if not compiled.fits and (grows or evicts):
        raise Refused(
            RefusalReason.HUB_CAPACITY,
            "do",
            f"This home's routines would take {compiled.wanted_bytes} bytes, and its hub holds "
            f"{min(limits.set_bytes, limits.chunks * limits.chunk_bytes)}. "
            "Shorten or delete some.",
        )


def _excess(definition: Definition, compiled: Compiled) -> tuple[int, int]:
    """How far the routine is over the limit on actions, and over the limit on a run's length."""
    totals = compiled.expansions[definition.id]
    actions = totals.size - ACTION_BUDGETS[definition.routine.origin]
    return max(actions, 0), totals.overrun


def _too_many_actions(definition: Definition, edited: Definition, compiled: Compiled) -> Refused:
    return Refused(
        RefusalReason.TOO_MANY_ACTIONS,
        "do",
        f"{_subject(definition, edited)} comes to {compiled.expansions[definition.id].size} "
        "actions with its rooms and nested routines spelled out. "
        f"The limit is {ACTION_BUDGETS[definition.routine.origin]}. "
        "Split it, or leave some things out.",
    )


def _too_long(definition: Definition, edited: Definition, compiled: Compiled) -> Refused:
    loops = [
        found.path
        for found in (edited.entries if definition is edited else ())
        if isinstance(found.entry, RepeatStep)
        and not any(isinstance(parent, RepeatStep) for parent in found.parents)
    ]
    return Refused(
        RefusalReason.TOO_MANY_ACTIONS,
        loops[0] if len(loops) == 1 else "do",
        f"{_subject(definition, edited)} can come to "
        f"{compiled.expansions[definition.id].lengths.work} steps and actions, counting each pass "
        f"of its loops. A run ends at {MAX_RUN_LENGTH}. Make fewer passes, or do less in each.",
    )


def _subject(definition: Definition, edited: Definition) -> str:
    if definition is edited:
        return "This routine"
    return f"“{definition.routine.name}”, which runs this routine,"
