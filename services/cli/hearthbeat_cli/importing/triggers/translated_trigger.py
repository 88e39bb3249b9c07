"""One translated trigger, with the entity that it watches and any condition that it needs."""

from collections.abc import Callable
from dataclasses import dataclass

from hearthbeat_cli.importing.draft import EntryJson, RoutineDraft
from hearthbeat_cli.importing.folder.contents import Config
from hearthbeat_cli.importing.logic import Condition
from hearthbeat_cli.importing.readings import Reading


@dataclass(frozen=True)
class TranslatedTrigger:
    entry: EntryJson
    entity_id: str | None = None
    reading: Reading | None = None
    attribute: str | None = None
    guard: Condition = True


TriggerMakers = dict[
    str, tuple[Callable[[RoutineDraft, Config], list[TranslatedTrigger]], tuple[str, ...]]
]
"""For each kind of Home Assistant's: what translates it, and the keys that it may have."""
