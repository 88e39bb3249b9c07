"""The types that a translation returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from hearthbeat_cli.importing.folder import Automation
from hearthbeat_model.routine import Routine
from hearthbeat_model.variables import Variable
from hearthbeat_routines.core.layout import Layout, Thing


class Fit(StrEnum):
    EXACT = "exact"
    CHANGED = "changed"
    NEEDS_REGISTRY = "needs_registry"
    UNSUPPORTED = "unsupported"


@dataclass(frozen=True)
class NewVariable:
    """A helper, or the switch of an automation that others turn on and off."""

    entity_id: str
    thing: Thing
    """The variable as a thing, with a stand-in id."""
    variable: Variable


@dataclass(frozen=True)
class Translated:
    automation: Automation
    fit: Fit
    notes: tuple[str, ...]
    needs_home_assistant: bool = False
    routine_id: str | None = None
    """The routine's stand-in id. None unless the fit is exact or changed."""
    nested: tuple[str, ...] = ()
    """The ids of the routines that it runs, at any depth, each before any that runs it."""
    entities: Mapping[str, str] = field(default_factory=dict)
    """The id of the thing or the variable that stands for each entity that it uses."""


@dataclass(frozen=True)
class Translation:
    items: tuple[Translated, ...]
    """One for each automation, in the folder's order."""
    routines: Mapping[str, Routine]
    """The routines by stand-in id, each before any that runs it. Their names are unique."""
    scripts: Mapping[str, str]
    """The entity id of each script that became a routine, by that routine's id."""
    variables: Mapping[str, NewVariable]
    """By stand-in id."""
    layout: Layout
    """Every thing, variable and room that the routines name."""
