"""Whom a trigger fires for: a routine that it starts, or a run whose wait it ends."""

from collections.abc import Callable
from dataclasses import dataclass

from hearthbeat_hub.core.evaluation.scope import Scope
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_model.installed import InstalledSet


@dataclass(frozen=True, slots=True)
class Subscriber:
    name: str
    """The routine's id, or the wait's key. The keys of its triggers' records begin with it."""
    home: InstalledSet
    scope: Scope
    fire: Callable[[Occasion], bool]
    """Called when a trigger fires. Returns True if a run has begun or is waiting its turn."""
    is_wait: bool = False
    plain: bool = False
    """The routine uses nothing that could read an occasion's facts."""
    asks_which: bool = False
    """The routine asks which trigger fired, so one run cannot serve several triggers."""
