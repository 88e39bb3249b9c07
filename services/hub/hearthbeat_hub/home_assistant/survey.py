"""Fetching Home Assistant's registries and then its states, at first and whenever they change."""

import logging
import math
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from hearthbeat_hub.home_assistant.conversation import CommandAnswer, Conversation
from hearthbeat_hub.home_assistant.mapping.entities import (
    Area,
    Config,
    Device,
    Registration,
    Registries,
)
from hearthbeat_hub.route import RouteEvent

log = logging.getLogger(__name__)

# Registries change in bursts, and a large one is megabytes.
SETTLING = timedelta(seconds=1).total_seconds()
BETWEEN_SURVEYS = timedelta(seconds=10).total_seconds()
MOST_RESTARTS = 3
CHANGES = (
    "entity_registry_updated",
    "device_registry_updated",
    "area_registry_updated",
    "core_config_updated",
)
_REGISTRIES: tuple[tuple[str, TypeAdapter[Any]], ...] = (
    ("area", TypeAdapter(Area)),
    ("device", TypeAdapter(Device)),
    ("entity", TypeAdapter(Registration)),
)

Surveyed = Callable[[str, Registries, Iterable[object], float], list[RouteEvent]]


class Survey:
    def __init__(self, conversation: Conversation, done: Surveyed) -> None:
        self._conversation = conversation
        self._done = done
        self._degrees = ""
        self._found: dict[str, tuple[Any, ...]] = {}
        self._due = math.inf
        self._ended_at = -math.inf
        self._under_way = self._overtaken = False
        self._restarts = 0
        self.starting = False
        """Home Assistant is starting, so an absent or unavailable entity is not a fault."""

    @property
    def due(self) -> float:
        return math.inf if self._under_way else self._due

    def begin(self) -> None:
        self._due, self._under_way, self._overtaken = math.inf, True, False
        self._conversation.send("get_config", self._configured)

    def abandon(self) -> None:
        self._due, self._under_way, self.starting, self._found = math.inf, False, False, {}

    def outdated(self, now: float, *, by_an_entity: bool = False) -> None:
        self._overtaken |= by_an_entity
        self._due = min(self._due, max(now + SETTLING, self._ended_at + BETWEEN_SURVEYS))

    def _configured(self, answer: CommandAnswer, now: float) -> list[RouteEvent]:
        if self._failed(answer, now):
            return []
        config = Config.model_validate(answer.result)
        self.starting, self._degrees = config.state != "RUNNING", config.units.temperature
        if self.starting:
            self._under_way, self._due = False, now + SETTLING
        else:
            self._ask(0)
        return []

    def _ask(self, step: int) -> None:
        if step == len(_REGISTRIES):
            self._conversation.send("get_states", self._finish)
        else:
            kind = f"config/{_REGISTRIES[step][0]}_registry/list"
            self._conversation.send(kind, partial(self._listed, step))

    def _listed(self, step: int, answer: CommandAnswer, now: float) -> list[RouteEvent]:
        if self._failed(answer, now):
            return []
        name, adapter = _REGISTRIES[step]
        entries = []
        for document in answer.result:
            try:
                if name != "entity" or not document.get("disabled_by"):
                    entries.append(adapter.validate_python(document))
            except (ValueError, AttributeError):
                log.warning("Ignoring an entry of Home Assistant's %s registry.", name)
        self._found[name] = tuple(entries)
        self._ask(step + 1)
        return []

    def _finish(self, answer: CommandAnswer, now: float) -> list[RouteEvent]:
        if self._failed(answer, now):
            return []
        found, self._found = self._found, {}
        # An entity that was renamed meanwhile would pass for a new one.
        if self._overtaken and self._restarts < MOST_RESTARTS:
            self._restarts += 1
            self.begin()
            return []
        self._under_way, self._ended_at, self._restarts = False, now, 0
        registries = Registries(
            entities=found["entity"], devices=found["device"], areas=found["area"]
        )
        return self._done(self._degrees, registries, answer.result, now)

    def _failed(self, answer: CommandAnswer, now: float) -> bool:
        if failed := not isinstance(answer.result, Iterable):
            log.warning("Home Assistant would not list its entities: %.100r", answer.error)
            self._under_way, self._due = False, now + BETWEEN_SURVEYS
        return failed
