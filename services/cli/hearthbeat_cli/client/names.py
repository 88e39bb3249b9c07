"""Finding things, rooms, routines, devices and homes by what people call them."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_model.document import MAX_NAME_LENGTH

MAX_LISTED = 12
_APOSTROPHES = str.maketrans("‘’", "''")


@dataclass(frozen=True)
class NameEntry:
    """Something that can be looked up by name."""

    id: str
    name: str
    qualifier: str | None = None
    """What tells this entry from others of the same name, such as its room."""
    aliases: tuple[str, ...] = ()

    @property
    def spellings(self) -> list[str]:
        """Every text that can name this entry, plainest first."""
        qualified = (f"{self.name} ({it})" for it in (self.qualifier, self.id) if it)
        return [self.name, *qualified, self.id, *self.aliases]


def fold(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).translate(_APOSTROPHES)
    return " ".join(plain.casefold().split())


def listed(choices: Iterable[str], joint: str = "or") -> str:
    *most, last = choices
    if len(most) >= MAX_LISTED:
        most, last = most[:MAX_LISTED], f"{len(most) + 1 - MAX_LISTED} more"
    return f"{', '.join(most)} {joint} {last}" if most else last


def quoted(text: str) -> str:
    return f"“{text[:MAX_NAME_LENGTH]}{'…' * (len(text) > MAX_NAME_LENGTH)}”"


def advice(typed: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the nearest choice, or else lists all the choices."""
    known = {fold(choice): choice for choice in choices}
    wanted = fold(typed[:MAX_NAME_LENGTH])
    holders = [key for key in known if len(wanted) > 2 and wanted in key]
    near = (
        difflib.get_close_matches(wanted, known, 1, 0.8)
        or holders
        or difflib.get_close_matches(wanted, known, 1)
    )
    if near:
        return f"Did you mean {listed(quoted(known[key]) for key in near)}?"
    return f"Use {listed(map(quoted, known.values()))}." if known else "There are none yet."


class NameDirectory:
    """Finds ids by the names that people type.

    Letter case and spacing matter only between names that differ in nothing else.
    """

    def __init__(self, what: str, entries: Iterable[NameEntry]) -> None:
        self._what = what
        self.entries = {entry.id: entry for entry in entries}
        self._exact: defaultdict[str, dict[str, NameEntry]] = defaultdict(dict)
        self._folded: defaultdict[str, dict[str, NameEntry]] = defaultdict(dict)
        for entry in self.entries.values():
            for spelling in entry.spellings:
                self._exact[spelling][entry.id] = self._folded[fold(spelling)][entry.id] = entry

    def matches(self, typed: str) -> list[str]:
        typed = typed.strip()
        if typed in self.entries:
            return [typed]
        return list(self._exact.get(typed) or self._folded.get(fold(typed), {}))

    def find(self, typed: str) -> str:
        """The id of the one entry that the text names. Raises `Stop` for none or several."""
        match self.matches(typed):
            case [id]:
                return id
            case []:
                hint = advice(typed, self._known())
                text = f"No {self._what} is called {quoted(typed)}. {hint}"
                raise Stop(Exit.BAD_INPUT, "unknown_name", text)
            case several:
                choices = listed(quoted(self.label(id)) for id in several)
                text = f"More than one {self._what} is called {quoted(typed)}. Use {choices}."
                raise Stop(Exit.BAD_INPUT, "ambiguous_name", text)

    def _known(self) -> list[str]:
        return [name for it in self.entries.values() for name in (it.name, *it.aliases)]

    def label(self, id: str) -> str:
        """The plainest text that finds this entry and no other, or the id if it is unknown."""
        spellings = self.entries[id].spellings if id in self.entries else []
        return next((it for it in spellings if self.matches(it) == [id]), id)
