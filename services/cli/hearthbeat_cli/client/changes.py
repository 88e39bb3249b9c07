"""How a file differs from the home, and the requests that make up each difference."""

import difflib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from hearthbeat_cli.client.api import Refused
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import quoted
from hearthbeat_cli.client.resources import Thing
from hearthbeat_cli.client.routine_file import syntax, writer
from hearthbeat_cli.client.routine_file.declarations import DeclaredThing
from hearthbeat_cli.client.routine_file.entries import references
from hearthbeat_cli.client.routine_file.faults import Faults
from hearthbeat_cli.client.routine_file.reader import FileContents, FileRoutine
from hearthbeat_cli.client.routine_file.writer import Plain
from hearthbeat_cli.client.routine_file.yaml_tree import Fault
from hearthbeat_model.routine import OutwardStep, Routine, SavedRoutine, steps_of
from hearthbeat_model.secrets import MASK
from hearthbeat_model.variables import VariablePatch

Sort = Literal["routine", "variable", "person"]


@dataclass
class Change:
    """One routine, variable or person to create, update or delete.

    The API shows a routine's secrets as masks. `masks_gained` and `masks_lost` track secrets that
    move between routines, which decides the order of the saves.
    """

    action: Literal["create", "update", "delete"]
    sort: Sort
    id: str
    name: str
    wanted: FileRoutine | DeclaredThing | None
    diff: list[str]
    masks_gained: frozenset[str] = frozenset()
    masks_lost: frozenset[str] = frozenset()
    done: bool = False

    def summary(self) -> dict[str, object]:
        return {
            "action": self.action,
            "what": self.sort,
            "id": self.id if self.done or self.action != "create" else None,
            "name": self.name,
            "diff": self.diff,
            "done": self.done,
        }

    @property
    def needs(self) -> set[str]:
        """The ids that the routine refers to, including stand-ins for what is yet to be made."""
        return set(references(self.wanted.routine) if isinstance(self.wanted, FileRoutine) else ())


def plan(home: Home, contents: FileContents, *, prune: bool) -> Iterator[Change]:
    old_names = syntax.ReferenceNames(home)
    for declared in contents.things:
        thing, held = declared.thing, home.things.get(declared.thing.id)
        before = writer.declared(held, old_names) if held else None
        after = writer.declared(thing, old_names)
        if before and "initial" in before:
            # The initial value counts only when the variable is made.
            after["initial"] = before["initial"]
        if before != after:
            diff = _diff(before, after)
            yield Change(
                "update" if held else "create", sort_of(thing), thing.id, thing.name, declared, diff
            )
    for wanted in contents.routines:
        saved, routine = home.routines.get(wanted.id), wanted.routine
        if _differs(saved, routine) and _differs(saved, routine := _masked(home, wanted)):
            before = writer.spelt(saved, old_names) if saved else None
            diff = _diff(before, writer.spelt(routine, contents.names))
            action: Literal["create", "update"] = "update" if saved else "create"
            gained, lost = _masks(wanted.routine) - _masks(saved), _masks(saved) - _masks(routine)
            yield Change(action, "routine", wanted.id, routine.name, wanted, diff, gained, lost)
    for id in contents.unlisted if prune else ():
        if saved := home.routines.get(id):
            diff = _diff(writer.spelt(saved, old_names), None)
            yield Change("delete", "routine", id, saved.name, None, diff, masks_lost=_masks(saved))
        else:
            thing = home.things[id]
            diff = _diff(writer.declared(thing, old_names), None)
            yield Change("delete", sort_of(thing), id, thing.name, None, diff)


def sort_of(thing: Thing | None) -> Sort:
    return "routine" if thing is None else "variable" if thing.variable else "person"


def _masked(home: Home, wanted: FileRoutine) -> Routine:
    """The routine with its secrets masked, so that none is shown or mistaken for a change."""
    if not any(isinstance(step, OutwardStep) for _, step in steps_of(wanted.routine)):
        return wanted.routine
    body = writer.essence(wanted.routine)
    try:
        return home.api.send(Routine, "POST", f"{home.path}/routines/masks", body)
    except Refused as refused:
        if refused.exit is Exit.NOT_ALLOWED:
            told = f"{quoted(wanted.routine.name)} has a call, publish or http step"
            text = f"{told}, which only an owner may save. Nothing was changed."
            raise Stop(refused.exit, refused.reason, text) from None
        raise Faults([Fault(wanted.line_of(refused.field), str(refused))]) from None


def _masks(routine: Routine | None) -> frozenset[str]:
    return frozenset(MASK.findall(routine.model_dump_json()) if routine else ())


def _differs(saved: Routine | None, routine: Routine) -> bool:
    return saved is None or _fingerprint(saved) != _fingerprint(routine)


def _fingerprint(routine: Routine) -> str:
    """The routine as text for comparing, since Python holds `True` equal to 1."""
    return json.dumps(writer.essence(routine), sort_keys=True)


def _diff(before: Plain | None, after: Plain | None) -> list[str]:
    """The lines of a diff. It is empty if only an id has changed, and its name has not."""
    old, new = (writer.as_yaml(it).splitlines() if it else [] for it in (before, after))
    lines = list(difflib.unified_diff(old, new, lineterm="", n=2))[3:]
    return ["  …" if it.startswith("@@") else f"{it[0]} {it[1:]}" for it in lines]


def send(home: Home, change: Change, made: Mapping[str, str]) -> str:
    """Make one change and return its subject's id. `made` maps stand-in ids to real ones."""
    if change.wanted is None:
        home.api.delete(f"/{'routines' if change.sort == 'routine' else 'endpoints'}/{change.id}")
        return change.id
    if isinstance(change.wanted, DeclaredThing):
        return send_thing(home, change.wanted.thing).id
    body = body_of(change.wanted.routine, home.routines.get(change.id), made)
    if change.action == "create":
        return home.api.send(SavedRoutine, "POST", f"{home.path}/routines", body).id
    body["version"] = home.routines[change.id].version
    return home.api.send(SavedRoutine, "PATCH", f"/routines/{change.id}", body).id


def body_of(routine: Routine, saved: Routine | None, made: Mapping[str, str]) -> Plain:
    """The request body that saves a routine.

    An edit keeps the fields that it leaves out, so a field that returns to its default is sent too.
    """
    usual = routine.model_dump(mode="json")
    body = {key: usual[key] for key in (writer.essence(saved) if saved else ())}
    body |= writer.essence(routine)
    if routine.names:
        body["names"] = {name: made.get(id, id) for name, id in routine.names.items()}
    for entry in writer.entries_in(body):
        for field in syntax.REFERENCES.keys() & entry.keys():
            ids = entry[field]
            entry[field] = (
                made.get(ids, ids) if isinstance(ids, str) else [made.get(it, it) for it in ids]
            )
        if entry.get("kind") == "room":
            entry.setdefault("excludeThingIds", [])  # The diff has shown any that this clears.
    return body


def send_thing(home: Home, thing: Thing) -> Thing:
    """Makes a variable or a person, or changes what differs. A value is never touched."""
    path = "variables" if thing.variable else "people"
    if (saved := home.things.get(thing.id)) is None:
        given = {key: it for key, it in _parts(thing).items() if it is not None}
        return home.api.send(Thing, "POST", f"{home.path}/{path}", {"name": thing.name} | given)
    before = _parts(saved)
    patch = {key: it for key, it in _parts(thing).items() if it != before[key]}
    if thing.variable:
        patch = {key: it for key, it in patch.items() if key in VariablePatch.model_fields}
    if patch:
        saved = home.api.send(Thing, "PATCH", f"/{path}/{thing.id}", patch)
    if thing.name != saved.name:
        saved = home.api.send(Thing, "PATCH", f"/endpoints/{thing.id}", {"name": thing.name})
    return saved


def _parts(thing: Thing) -> Plain:
    if thing.person:
        return thing.person.model_dump(include={"user_id", "follows"})
    return thing.variable.model_dump(mode="json") if thing.variable else {}
