"""From a translation to a routines file, around what earlier imports have left in the home."""

import hashlib
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from hearthbeat_cli.client import shadow_switch
from hearthbeat_cli.client.homes import Home, new_thing
from hearthbeat_cli.client.names import NameDirectory, NameEntry, fold
from hearthbeat_cli.client.resources import Thing
from hearthbeat_cli.client.routine_file import reader, syntax, writer
from hearthbeat_cli.client.routine_file.entries import references
from hearthbeat_cli.client.routine_file.faults import Faults
from hearthbeat_cli.importing.folder import Automation
from hearthbeat_cli.importing.results import Fit, Translated, Translation
from hearthbeat_model.document import MAX_NAME_LENGTH
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.routine import Routine, SavedRoutine
from hearthbeat_model.secrets import MASK
from hearthbeat_model.state import Capability

_HEADING = """\
# Imported from Home Assistant. A routine with `shadow: true` only records what it would do.
# To make one live and switch off its original: hearthbeat import go-live NAME
# After an edit here: hearthbeat routine apply FILE
"""
_SEAL = "# Importing again replaces this file only while it is unedited: "
_WIDTH = 96


@dataclass(frozen=True)
class RoutinesFile:
    text: str
    contents: reader.FileContents
    items: tuple[Translated, ...]
    kept: tuple[str, ...]
    """The names of the shadow routines that differ from their originals, and were left so."""


def original_of(automation: Automation) -> str:
    id = automation.id if automation.id and automation.id.isprintable() else ""
    return f"{automation.entity_id}#{id[:300]}" if id else automation.entity_id


def unused_name(name: str, taken: Iterable[str], mark: str) -> str:
    folded, marks = (
        set(map(fold, taken)),
        (f" ({mark})", *(f" ({mark} {n})" for n in range(2, 999))),
    )
    names = (name[: MAX_NAME_LENGTH - len(it)] + it for it in ("", *marks))
    return next(it for it in names if fold(it) not in folded)


def is_unedited(text: str) -> bool:
    body, _, _ = text.rpartition(_SEAL)
    return text == _sealed(body)


def draft(
    home: Home, translation: Translation, people: Mapping[str, Thing], *, overwrite: bool
) -> RoutinesFile:
    """Build the file. A routine that the home would refuse is left out, with a note on why."""
    items = translation.items
    while True:
        drafter = _FileBuilder(home, replace(translation, items=items), people, overwrite)
        text, lines = drafter.text()
        try:
            contents = reader.read(text.encode(), home, prune=False)
        except Faults as found:
            at_fault = {
                id: str(fault) for fault in found.faults for id in lines if fault.line in lines[id]
            }
            fewer = tuple(_unless_at_fault(it, at_fault) for it in items)
            if fewer == items:
                raise
            items = fewer
        else:
            return RoutinesFile(text, contents, items, tuple(drafter.kept))


def _unless_at_fault(item: Translated, at_fault: Mapping[str, str]) -> Translated:
    ids = (item.routine_id or "", *item.nested)
    if notes := tuple(at_fault[id] for id in ids if id in at_fault):
        return Translated(item.automation, Fit.UNSUPPORTED, notes)
    return item


class _FileBuilder:
    def __init__(
        self, home: Home, translation: Translation, people: Mapping[str, Thing], overwrite: bool
    ) -> None:
        self._home, self._translation, self._overwrite = home, translation, overwrite
        self.kept: list[str] = []
        self._ids: dict[str, str] = {}
        """The real id for each stand-in that matches something already in the home."""
        self._routines: dict[str, Routine] = {}
        self._comments: dict[str, list[str]] = {}
        self._own = dict(people)
        self._add_variables()
        for item in translation.items:
            if item.routine_id:
                self._add_item(item, item.routine_id)

    def text(self) -> tuple[str, dict[str, range]]:
        """The file's text, and the lines of each routine by its stand-in id."""
        used = {it for routine in self._routines.values() for it in references(routine)}
        home = self._home.with_things(self._home.things | self._own)
        named = self._home.routine_names.entries | {
            id: NameEntry(id, it.name) for id, it in self._routines.items()
        }
        names = syntax.ReferenceNames(home, NameDirectory("routine", named.values()))
        text, lines = _HEADING, {}
        for key, own in (("variables", home.variable_names), ("people", home.person_names)):
            things = sorted((it for it in own.entries.values() if it.id in used), key=_by_name)
            if declared := [writer.declared(home.things[it.id], names) for it in things]:
                text += "\n" + writer.as_yaml({key: declared})
        text += "\nroutines:" + ("" if self._routines else " []\n")
        stand_ins = {id: stand_in for stand_in, id in self._ids.items()}
        for id, routine in self._routines.items():
            plain = writer.spelt(routine, names)
            if names["routine"].matches(routine.name) != [id]:
                plain = {"name": routine.name, "id": id} | plain
            first = text.count("\n") + 1
            text += "\n" + _commented(self._comments.get(id, ()), "  ")
            text += writer.as_yaml({"routines": [plain]}).partition("\n")[2]
            lines[stand_ins.get(id, id)] = range(first, text.count("\n") + 1)
        for item in (it for it in self._translation.items if not it.routine_id):
            said = f"Not imported: {item.automation.name}, {_place(item)}"
            text += "\n" + _commented((said, *item.notes), "")
        return _sealed(text + "\n"), lines

    def _add_variables(self) -> None:
        """Add the variables, reusing any of the same name and type as left by an earlier import."""
        saved = [it for it in self._home.things.values() if it.variable]
        for id, new in self._translation.variables.items():
            others = [it for it in saved if it.variable and it.variable.type != new.variable.type]
            taken = (it.name for it in (*others, *self._own.values()) if it.variable)
            name = unused_name(new.thing.name, taken, "imported")
            parts = {"fields": (VALUE,), "limits": {VALUE: new.variable.limit}}
            made = new_thing(id, name, Capability.VARIABLE, variable=new.variable, **parts)
            thing = next((it for it in saved if fold(it.name) == fold(name)), made)
            self._ids[id], self._own[thing.id] = thing.id, thing

    def _add_item(self, item: Translated, stand_in: str) -> None:
        original = original_of(item.automation)
        saved = self._saved(original, any_side=True)
        if saved and not saved.shadow:
            self._ids[stand_in] = saved.id
            self._keep(saved)
        else:
            for id in (it for it in item.nested if it not in self._ids):
                script = self._translation.scripts.get(id, "")
                self._add(id, script, self._saved(script, any_side=False))
            self._add(stand_in, original, saved)
        fit = "" if item.fit is Fit.EXACT else " It does not do quite the same:"
        self._comments[self._ids[stand_in]] = [f"From {_place(item)}{fit}", *item.notes]

    def _saved(self, original: str, *, any_side: bool) -> SavedRoutine | None:
        """Find an earlier import's routine, by the automation's id if any: it outlasts a rename."""

        def key(text: str) -> str:
            return text[text.find("#") :] if "#" in text else text

        free = (it for it in self._home.routines.values() if it.id not in self._ids.values())
        alike = [it for it in free if original and key(it.original) == key(original)]
        alike.sort(key=lambda it: it.shadow)
        return next((it for it in alike if any_side or it.shadow), None)

    def _add(self, stand_in: str, original: str, saved: SavedRoutine | None) -> None:
        plain = writer.essence(self._translation.routines[stand_in])
        taken = (it.name for it in (*self._home.routines.values(), *self._routines.values()))
        name = saved.name if saved else unused_name(plain["name"], taken, "imported")
        routine = with_ids(plain | {"name": name, "shadow": True, "original": original}, self._ids)
        id = self._ids[stand_in] = saved.id if saved else stand_in
        if saved and not self._overwrite:
            self._keep(saved)
            self.kept += [name] * _differs(saved, routine)
        else:
            self._routines[id] = routine

    def _keep(self, saved: SavedRoutine) -> None:
        routines = self._home.routines
        family = shadow_switch.reached(
            [saved.id], lambda id: shadow_switch.children_of(routines[id])
        )
        for id in reversed(family):
            self._routines.setdefault(id, routines[id])


def with_ids(plain: writer.Plain, ids: Mapping[str, str]) -> Routine:
    """Build a routine from its API form, replacing the ids that `ids` maps."""
    plain["names"] = {name: ids.get(id, id) for name, id in plain.get("names", {}).items()}
    for entry in writer.entries_in(plain):
        for field in syntax.REFERENCES.keys() & entry.keys():
            old = entry[field]
            entry[field] = (
                ids.get(old, old) if isinstance(old, str) else [ids.get(it, it) for it in old]
            )
    return Routine.model_validate(plain)


def _differs(saved: Routine, routine: Routine) -> bool:
    """Whether the routines differ. One with a masked secret cannot be compared, so never does."""
    masked = MASK.search(saved.model_dump_json())
    return not masked and writer.essence(saved) != writer.essence(routine)


def _by_name(entry: NameEntry) -> str:
    return entry.name


def _place(item: Translated) -> str:
    return f"{item.automation.file}, line {item.automation.line}."


def _commented(texts: Iterable[str], indent: str) -> str:
    def lines() -> Iterator[str]:
        for text in texts:
            shown = "".join(it if it.isprintable() else " " for it in text)
            yield from textwrap.wrap(shown, _WIDTH, subsequent_indent="  ")

    return "".join(f"{indent}# {line}\n" for line in lines())


def _sealed(body: str) -> str:
    return f"{body}{_SEAL}{hashlib.sha256(body.encode()).hexdigest()[:12]}\n"
