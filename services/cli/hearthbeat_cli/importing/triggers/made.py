"""One trigger of ours, with what it stands for."""

from collections.abc import Callable
from dataclasses import dataclass

from hearthbeat_cli.importing.draft import Draft, Entry
from hearthbeat_cli.importing.folder.contents import Config
from hearthbeat_cli.importing.logic import Condition
from hearthbeat_cli.importing.readings import Reading


@dataclass(frozen=True)
class Made:
    entry: Entry
    entity_id: str | None = None
    reading: Reading | None = None
    attribute: str | None = None
    guard: Condition = True


Makers = dict[str, tuple[Callable[[Draft, Config], list[Made]], tuple[str, ...]]]
"""For each kind of Home Assistant's: what translates it, and the keys that it may have."""
