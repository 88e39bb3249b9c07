"""One routine while it is being written, and all that the household must be told about it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from typing import TYPE_CHECKING, Any, NamedTuple

from hearthbeat_cli.importing.faults import NeedsRegistry, Unsupported, Untranslatable
from hearthbeat_cli.importing.folder.contents import Config
from hearthbeat_cli.importing.folder.includes import Withheld
from hearthbeat_cli.importing.helper_variables import ITS_LAST_RUN, ITS_SWITCH
from hearthbeat_cli.importing.household import Household
from hearthbeat_cli.importing.results import Fit
from hearthbeat_model.routine import Routine
from hearthbeat_model.template_checks import RESERVED
from hearthbeat_routines.core.layout import Thing

if TYPE_CHECKING:
    from hearthbeat_cli.importing.templates.values import Value

EntryJson = dict[str, Any]
"""A trigger, a condition or a step, as the API takes it."""

_LONGEST_STEM = 36
_MOST_ENTRIES = 5000
_COMMON_KEYS = ("alias", "enabled", "note", "description", "metadata", "continue_on_error")


class Reliance(IntEnum):
    """How much a routine takes from Home Assistant's own events and entities."""

    LEAST = auto()
    WHERE_OURS_DIFFER = auto()
    """Also use Home Assistant's own start, its sun, and changes of attributes alone."""
    EVERY_STATE_TRIGGER = auto()
    """Also use `state_changed` for every state trigger: it holds details that no thing shows."""


class Note(NamedTuple):
    fit: Fit
    """The best fit that the automation can have, given this note."""
    text: str


@dataclass(frozen=True)
class FinishedRoutine:
    """The result of translating one automation or script. `routine` is None if that failed."""

    id: str
    routine: Routine | None
    notes: tuple[Note, ...]
    needs_home_assistant: bool
    nested: tuple[str, ...]
    """The entity ids of the scripts that it runs as routines, at any depth, innermost first."""
    height: int
    """How many levels deep its routines nest, counting itself."""
    waits: bool


@dataclass(frozen=True)
class Binding:
    """A variable of Home Assistant's. Its notes count only once something reads it."""

    value: "Value"
    notes: tuple[Note, ...] = ()
    fault: Untranslatable | None = None


@dataclass
class Progress:
    waits: int = 0
    """How many steps so far take time."""
    actions: int = 0
    entries: int = 0
    kept: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class RoutineDraft:
    """The working state of one translation: its notes, names and the variables in scope.

    Copies made for inner scopes share the same `notes`, `names` and `progress`.
    """

    home: Household
    notes: list[Note] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    """What templates call each thing, by its id, and each `let` value, by a key of its own."""
    scope: dict[str, Binding] = field(default_factory=dict)
    reassigned: frozenset[str] = frozenset()
    """Variables that are set in several places, so that only the run knows their value."""
    trigger_ids: frozenset[str] = frozenset()
    inside: tuple[str, ...] = ()
    """The entity ids of the automation and the scripts that lead here."""
    spelt_out: bool = False
    """Whether these steps are a script's, inlined into its caller."""
    progress: Progress = field(default_factory=Progress)
    reliance: Reliance = Reliance.LEAST
    heard: str | None = None
    """The entity whose `state_changed` is all that starts the routine."""

    def works_out_the_sun(self, entity_id: str) -> bool:
        return entity_id == "sun.sun" and self.reliance is Reliance.LEAST

    def remark(self, text: str) -> None:
        """Add a note that does not affect how well the routine fits."""
        self.notes.append(Note(Fit.EXACT, text))

    def changed(self, text: str) -> None:
        """Add a note that the routine behaves differently from its original."""
        self.notes.append(Note(Fit.CHANGED, text))

    def keep(self, text: str, fit: Fit = Fit.EXACT) -> None:
        """Says why an action is left to Home Assistant."""
        self.progress.kept.append(Note(fit, text))

    def within(self, scope: Mapping[str, Binding]) -> "RoutineDraft":
        return replace(self, scope={**self.scope, **scope})

    @contextmanager
    def catching_faults(self, what: str) -> Iterator[None]:
        """Turn a fault in the block into a note and carry on, so that all are reported."""
        self.progress.entries += 1
        if self.progress.entries > _MOST_ENTRIES:
            raise Unsupported("With its scripts spelt out, it has too many steps.")
        try:
            yield
        except NeedsRegistry as error:
            self.notes.append(Note(Fit.NEEDS_REGISTRY, str(error)))
        except Untranslatable as error:
            self.notes.append(Note(Fit.UNSUPPORTED, str(error)))
        except KeyError as error:
            self.notes.append(Note(Fit.UNSUPPORTED, f"{what} lacks {error}."))
        except (ValueError, TypeError, AttributeError, LookupError, ArithmeticError):
            self.notes.append(Note(Fit.UNSUPPORTED, f"{what} is not in Home Assistant's form."))

    def expect_only(self, config: Config, what: str, *keys: str) -> None:
        for key in getattr(config, "repeated", ()):
            self.remark(f"{what} gives {key} twice. The later one counts, as in Home Assistant.")
        if others := [str(key) for key in config if key not in (*keys, *_COMMON_KEYS)]:
            raise Unsupported(f"{what} has {', '.join(others)}, which cannot be brought over.")

    def name_for(self, thing: Thing) -> str:
        entity_id = self.home.entity_ids.get(thing.id, "")
        return self.identifier(thing.id, entity_id.partition(".")[2])

    def identifier(self, key: str, wanted: str) -> str:
        if key not in self.names:
            stem = re.sub("[^A-Za-z0-9]+", "_", wanted).strip("_")
            name = stem = (stem if stem[:1].isalpha() else f"the_{stem}")[:_LONGEST_STEM]
            number = 1
            while name in (*RESERVED, "template", ITS_SWITCH, ITS_LAST_RUN, *self.names.values()):
                name = f"{stem}_{(number := number + 1)}"
            self.names[key] = name
        return self.names[key]


def given(value: Any) -> Any:
    """Return the value. Raises `Unsupported` if it was withheld, as a secret may be."""
    if isinstance(value, Withheld):
        raise Unsupported(value.why)
    return value


def worst(notes: tuple[Note, ...] | list[Note]) -> Fit:
    return max((note.fit for note in notes), key=list(Fit).index, default=Fit.EXACT)
