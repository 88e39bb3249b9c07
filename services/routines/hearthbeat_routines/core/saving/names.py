"""The names that one part of a routine gives and another uses."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from hearthbeat_model import routine as written
from hearthbeat_model.routine_tree import EntryRole, PlacedEntry
from hearthbeat_model.template_checks import RESERVED
from hearthbeat_routines.core.description import listed
from hearthbeat_routines.core.entry_paths import leads_to, place
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import RefusalReason, Refused

# An object whose only key is `template` is a template.
_TAKEN = frozenset((*RESERVED, "template"))


def check_names(edited: Definition) -> None:
    things = edited.routine.names
    for name in things:
        _check_free(name, f"names.{name}", ())
    for index, found in enumerate(edited.entries):
        match found.entry:
            case written.LetStep(values=values):
                for name in values:
                    _check_free(name, f"{found.path}.values.{name}", things)
            case written.TriggerCondition(id=id):
                _check_trigger(id, found, edited.entries)
            case written.RestoreStep(name=name):
                _check_remembered(name, found, edited.entries[:index])


def _check_free(name: str, path: str, things: Collection[str]) -> None:
    if name in _TAKEN or name in things:
        why = "names already gives to a thing" if name in things else "templates already use"
        detail = f"“{name}” is a name that {why}. Choose another."
        raise Refused(RefusalReason.INVALID_FIELD, path, detail)


def _check_trigger(id: str, condition: PlacedEntry, entries: Sequence[PlacedEntry]) -> None:
    """The routine's own conditions are tested before any `wait_for` has ended."""
    in_a_step = condition.path.startswith("do")
    triggers = (
        it for it in entries if it.role is EntryRole.TRIGGER and (in_a_step or not it.parents)
    )
    ids = [known for found in triggers if (known := vars(found.entry)["id"])]
    if id not in ids:
        advice = _nearest(id, ids) or "Give a trigger that id."
        detail = f"{place(condition.path)} asks for the trigger “{id}”, and none has that id."
        raise Refused(RefusalReason.INVALID_FIELD, f"{condition.path}.id", f"{detail} {advice}")


def _check_remembered(name: str, restore: PlacedEntry, earlier: Sequence[PlacedEntry]) -> None:
    names = [
        found.entry.name
        for found in earlier
        if isinstance(found.entry, written.RememberStep) and leads_to(found, restore)
    ]
    if name not in names:
        advice = _nearest(name, names) or "Put a remember step before it."
        detail = f"{place(restore.path)} restores “{name}”, which no earlier step remembers."
        raise Refused(RefusalReason.INVALID_FIELD, f"{restore.path}.name", f"{detail} {advice}")


def _nearest(name: str, known: Sequence[str]) -> str | None:
    folded = {each.casefold(): each for each in known}
    for close in get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean “{folded[close]}”?"
    choices = listed((f"“{each}”" for each in dict.fromkeys(known)), "or")
    return f"Use {choices}." if known else None
