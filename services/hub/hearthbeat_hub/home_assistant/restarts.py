"""Tells a restart of Home Assistant from a connection that only dropped.

The `homeassistant_started` event often comes before the hub is connected again, and always before
the route is up. But a restart writes every state anew, so all states are then newer than any from
before.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from hearthbeat_hub.route_records import RouteRecords

STARTED = "homeassistant_started"
# A start that the hub learns of later than this, as after its own outage, starts no routine.
LATEST_START = timedelta(minutes=15).total_seconds()
_NAME = "newest_change"


class Restarts:
    def __init__(self, memory: RouteRecords) -> None:
        self._memory = memory
        self._changes: list[float] = []
        self.was_announced = False
        """Home Assistant's start event has come since the route was last up."""

    def dating(self, documents: Iterable[object]) -> Iterator[object]:
        """Note when each state changed, and yield it, since `documents` can be read only once."""
        self._changes = []
        for document in documents:
            if isinstance(document, dict):
                with suppress(ValueError):
                    changed = datetime.fromisoformat(str(document.get("last_changed")))
                    self._changes.append(changed.timestamp())
            yield document

    def has_just_started(self) -> bool:
        """Whether Home Assistant restarted. Call it once as the route comes up, after `dating`."""
        announced, changes, before = self.was_announced, self._changes, self._memory.recall(_NAME)
        self.was_announced, self._changes = False, []
        if not changes:
            return announced
        oldest, newest = min(changes), max(changes)
        self._memory.keep(_NAME, repr(newest).encode())
        all_are_new = bool(before) and oldest > float(before)
        return announced or (all_are_new and newest - oldest < LATEST_START)
