"""Tidying a draft, and putting it through the checks that the platform makes of a save."""

from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from hearthbeat_cli.importing.draft import EntryJson, FinishedRoutine, Note, RoutineDraft, worst
from hearthbeat_cli.importing.pauses import in_order
from hearthbeat_cli.importing.results import Fit
from hearthbeat_model.routine import Routine
from hearthbeat_model.routine.triggers import MAX_WATCHED_THINGS
from hearthbeat_model.template_engine import paths_read
from hearthbeat_model.templates import templates_in
from hearthbeat_model.wording import reworded
from hearthbeat_routines.core.abilities import FULLEST
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import Refused
from hearthbeat_routines.core.saving import save

_LISTS = ("when", "only", "do", "then", "else", "branches", "any", "until", "while", "of")
_STEPS = ("do", "then", "else")
_NOTHING = {"kind": "stop", "text": "The original does nothing."}


def entries_in(entry: EntryJson) -> Iterator[EntryJson]:
    for key in _LISTS:
        for inner in entry.get(key, ()):
            yield inner
            yield from entries_in(inner)


def finished(draft: RoutineDraft, id: str, document: EntryJson) -> FinishedRoutine:
    home = draft.home
    while _drop_unread_values(document):
        pass
    document["do"] = document["do"] or [_NOTHING]
    _drop_unread_ids(document)
    for entry in (document, *entries_in(document)):
        entry |= {key: _merged(entry[key]) for key in ("when", "any") if key in entry}
    for entry in (document, *entries_in(document)):
        entry |= {key: in_order(draft, entry[key]) for key in _STEPS if key in entry}
    read = {path.removeprefix("held.").partition(".")[0] for path in _paths(document)}
    names = {name: key for key, name in draft.names.items() if key in home.things and name in read}
    names |= document.get("names", {})
    entries = list(entries_in(document))
    run = {it["routineId"] for it in entries if it.get("kind") == "routine"}
    children = {key: it for key, it in home.scripts.items() if it.id in run}
    nested = dict.fromkeys(each for key, it in children.items() for each in (*it.nested, key))
    routine = None
    if worst(draft.notes) in (Fit.EXACT, Fit.CHANGED):
        routine = _checked(draft, id, document | {"names": names}, list(nested))
    reaches = any(it.get("kind") in ("call", "event") for it in entries)
    return FinishedRoutine(
        id=id,
        routine=routine,
        notes=tuple(dict.fromkeys((*draft.notes, *draft.progress.kept))),
        needs_home_assistant=reaches or any(it.needs_home_assistant for it in children.values()),
        nested=tuple(nested),
        height=1 + max((it.height for it in children.values()), default=0),
        waits=draft.progress.waits > 0,
    )


def _checked(
    draft: RoutineDraft, id: str, document: EntryJson, nested: list[str]
) -> Routine | None:
    scripts = (draft.home.scripts[it] for it in nested)
    others = [Definition(it.id, 1, it.routine, by_owner=True) for it in scripts if it.routine]
    try:
        routine = Routine.model_validate(document)
        save(Definition(id, 1, routine, by_owner=True), others, draft.home.layout, FULLEST)
    except ValidationError as error:
        fault = max(error.errors(), key=lambda it: len(it["loc"]))
        words = [it for it in fault["loc"] if isinstance(it, str) and it != "plain"]
        why = f"{' '.join(words[-2:])} {reworded(fault['msg'])}."
    except Refused as refused:
        why = refused.detail
    else:
        return routine
    draft.notes.append(Note(Fit.UNSUPPORTED, f"As a routine it would be refused: {why}"))
    return None


def _paths(document: EntryJson) -> set[str]:
    sources = [source for _, source in templates_in(document)]
    sources += [it["template"] for it in entries_in(document) if it.get("kind") == "template"]
    return {path for source in sources for path in paths_read(source)}


def _drop_unread_values(document: EntryJson) -> bool:
    """Drop unread `let` values, and steps that this leaves empty. True if any was dropped."""
    read, dropped = {path.partition(".")[0] for path in _paths(document)}, False

    def is_idle(step: Any) -> bool:
        if step.get("kind") == "let":
            return read.isdisjoint(step["values"])
        return step.get("kind") in ("if", "repeat") and not any(
            map(step.get, ("then", "else", "do"))
        )

    for entry in (document, *entries_in(document)):
        for key in entry.keys() & _STEPS:
            kept = [it for it in entry[key] if not is_idle(it)]
            entry[key], dropped = kept, dropped or len(kept) < len(entry[key])
        if entry.get("kind") == "if" and entry.get("else") and not entry["then"]:
            unless = {"kind": "not", "of": [{"kind": "all", "of": entry["only"]}]}
            entry |= {"only": [unless], "then": entry.pop("else")}
    return dropped


def _drop_unread_ids(document: EntryJson) -> None:
    """Drop trigger ids that nothing reads.

    Triggers without ids can merge, and a wait's trigger must not pass for one of the routine's.
    """
    paths = _paths(document)
    asked = {it["id"] for it in entries_in(document) if it.get("kind") == "trigger"}
    for trigger in document.get("when", ()):
        if trigger["id"] not in asked and "trigger.id" not in paths:
            del trigger["id"]
    for step in entries_in(document):
        for trigger in step.get("any", ()) if "wait.id" not in paths else ():
            del trigger["id"]


def _merged(entries: list[EntryJson]) -> list[EntryJson]:
    """Merge triggers that differ only in their thing."""
    found: list[tuple[EntryJson, list[str]]] = []
    for entry in entries:
        has_many = entry["kind"] in ("state", "change", "status")
        rest = {key: it for key, it in entry.items() if key != "thingId" or not has_many}
        same = (ids for it, ids in found if it == rest and len(ids) < MAX_WATCHED_THINGS)
        if (ids := next(same, None)) is None:
            found.append((rest, ids := []))
        ids += [entry["thingId"]] if has_many else []
    return [
        entry | ({"thingIds": ids} if ids[1:] else {"thingId": ids[0]} if ids else {})
        for entry, ids in found
    ]
