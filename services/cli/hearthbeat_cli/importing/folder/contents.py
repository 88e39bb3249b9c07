"""What a folder holds. Each `config` is Home Assistant's own form, with any blueprint filled in."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hearthbeat_cli.importing.folder.registry import Registry

Config = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Automation:
    name: str
    file: str
    """The path from the folder's root, with forward slashes."""
    line: int
    entity_id: str
    """The entity id in the registry, or else the one that Home Assistant makes from the alias."""
    id: str | None
    config: Config
    fault: str | None = None
    """Why it could not be read."""


@dataclass(frozen=True, eq=False)
class Script:
    name: str
    config: Config
    fault: str | None = None


@dataclass(frozen=True)
class Folder:
    """Everything that was read from a configuration folder. Each mapping is by entity id."""

    automations: tuple[Automation, ...] = ()
    scripts: Mapping[str, Script] = field(default_factory=dict)
    scenes: Mapping[str, Config] = field(default_factory=dict)
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    helpers: Mapping[str, Config] = field(default_factory=dict)
    zones: Mapping[str, str] = field(default_factory=dict)
    """Each zone's name, which is a person's state while they are there."""
    last_states: Mapping[str, str] = field(default_factory=dict)
    """The states of helpers and automations, as Home Assistant last saved them."""
    registry: Registry = field(default_factory=Registry)
    degrees: str = "°C"
    problems: tuple[str, ...] = ()
    """A sentence for each file that was not read."""
    secrets: frozenset[str] = frozenset()
    """The secrets that were read, kept so that they can be removed from notes."""


def slug(text: object) -> str:
    """As Home Assistant makes an entity id from a name, for Latin letters."""
    spelt = str(text).casefold().translate({ord("ø"): "o", ord("æ"): "ae", ord("ł"): "l"})
    letters = (it for it in unicodedata.normalize("NFKD", spelt) if not unicodedata.combining(it))
    return "_".join(re.findall("[a-z0-9]+", "".join(letters))) or "unknown"


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def ids_of(value: Any) -> list[str]:
    """The ids in a value: one id, a list, or several with commas between."""
    parts = (part for it in as_list(value) for part in str(it).split(","))
    return [id for part in parts if (id := part.strip().lower())]
