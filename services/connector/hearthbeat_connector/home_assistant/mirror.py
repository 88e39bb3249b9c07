"""Home Assistant's entities as one connection sees them, passed on to the platform."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice

from pydantic import TypeAdapter

from hearthbeat_connector.client import Connector, Refused
from hearthbeat_connector.home_assistant.command_socket import Event, Socket
from hearthbeat_connector.home_assistant.things import Choices, Thing, choose
from hearthbeat_hub.home_assistant.mapping import readings
from hearthbeat_hub.home_assistant.mapping.entities import Config, Entity, Registries, StateChange
from hearthbeat_model.connectors import MAX_THINGS
from hearthbeat_model.state import State

log = logging.getLogger(__name__)

# Registries change in bursts, and a renamed entity is briefly absent.
SETTLING = timedelta(seconds=1)

_EVENTS = (
    "state_changed",
    "entity_registry_updated",
    "device_registry_updated",
    "area_registry_updated",
    "core_config_updated",
)
_ENTITIES = TypeAdapter(list[Entity])

Reports = asyncio.Queue[Entity | None]
"""An entity's reports in order. None ends them: it was removed, or the connection has closed."""


class Mirror:
    def __init__(self, socket: Socket, connector: Connector, choices: Choices) -> None:
        self.socket = socket
        self.choices = choices
        self.entities: dict[str, Entity | None] = {}
        self.things: dict[str, Thing] = {}
        self.degrees = "°C"
        self.current = False
        self._connector = connector
        self._by_source: dict[str, list[Thing]] = {}
        self._told: dict[str, tuple[State | None, tuple[str, ...]]] = {}
        self._watchers: defaultdict[str, set[Reports]] = defaultdict(set)
        self._outdated = asyncio.Event()

    async def follow(self) -> None:
        # While Home Assistant starts, healthy entities are absent or `unavailable`.
        while (await self._config()).state != "RUNNING":
            await asyncio.sleep(SETTLING.total_seconds())
        for event_type in _EVENTS:
            await self.socket.command("subscribe_events", event_type=event_type)
        for entity in _ENTITIES.validate_python(await self.socket.command("get_states")):
            self.entities.setdefault(entity.entity_id, entity)  # An event is at least as new.
        await self._declare()
        self.current = True
        log.info("Connected to Home Assistant, with %d things", len(self.things))
        for entity_id in self._named_but_absent():
            log.warning("Home Assistant has no entity %s", entity_id)
        while await self._outdated.wait():
            await asyncio.sleep(SETTLING.total_seconds())
            self._outdated.clear()
            await self._declare()

    def close(self) -> None:
        self.current = False
        for address in self.things:
            self._connector.retract(address)
        # The read that follows tells the platform that Home Assistant is gone.
        for address in islice(self.things, 1):
            self._connector.suspect(address)
        for watchers in self._watchers.values():
            for reports in watchers:
                reports.put_nowait(None)

    def hear(self, event: Event) -> None:
        if event.event_type != "state_changed":
            self._outdated.set()
            return
        change = StateChange.model_validate(event.data)
        old, new = self.entities.get(change.entity_id), change.new_state
        self.entities[change.entity_id] = new
        if (old and old.outline) != (new and new.outline):
            self._outdated.set()
        for reports in self._watchers.get(change.entity_id, ()):
            reports.put_nowait(new)
        for thing in self._by_source.get(change.entity_id, ()):
            self._tell(thing)

    @contextmanager
    def watching(self, entity_id: str) -> Iterator[Reports]:
        reports: Reports = asyncio.Queue()
        self._watchers[entity_id].add(reports)
        try:
            yield reports
        finally:
            self._watchers[entity_id].remove(reports)

    def state(self, thing: Thing) -> State:
        return thing.state(self.entities, self.degrees)

    async def _config(self) -> Config:
        return Config.model_validate(await self.socket.command("get_config"))

    async def _declare(self) -> None:
        self.degrees = (await self._config()).units.temperature
        registries = Registries.model_validate(
            {
                "entities": await self.socket.command("config/entity_registry/list"),
                "devices": await self.socket.command("config/device_registry/list"),
                "areas": await self.socket.command("config/area_registry/list"),
            }
        )
        things = choose(self.entities, registries, self.choices, self.degrees)
        if len(things) > MAX_THINGS:
            raise Refused(
                f"Home Assistant has {len(things)} things, and a home holds {MAX_THINGS}. "
                "Leave some out with --exclude or --include."
            )
        self.things = {thing.declared.address: thing for thing in things}
        self._told = {key: told for key, told in self._told.items() if key in self.things}
        self._by_source = {}
        self._connector.declare(thing.declared for thing in things)
        for thing in things:
            self._tell(thing)
            for entity_id in thing.sources:
                self._by_source.setdefault(entity_id, []).append(thing)

    def _tell(self, thing: Thing) -> None:
        address, entity = thing.declared.address, self.entities.get(thing.entity_id)
        state = None if entity and entity.unavailable else self.state(thing)
        unknown = readings.unknown(entity) if entity else ()
        if (state, unknown) == self._told.get(address, ({}, ())):
            return
        self._told[address] = state, unknown
        if state is None:
            self._connector.suspect(address)
        elif state or unknown:
            self._connector.push(address, state, unknown)

    def _named_but_absent(self) -> list[str]:
        machines = self.choices.coffee_machines
        named = [self.choices.tts, *(it.switch for it in machines), *(it.status for it in machines)]
        return [entity_id for entity_id in named if entity_id and not self.entities.get(entity_id)]
