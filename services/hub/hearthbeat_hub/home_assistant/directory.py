"""Which of Home Assistant's entities are things, and what its registries say of each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from pydantic import ValidationError

from hearthbeat_hub.home_assistant import states
from hearthbeat_hub.home_assistant.mapping.entities import Device, Entity, Registration, Registries
from hearthbeat_hub.home_assistant.mapping.registries import (
    areas_by_entity,
    as_name,
    is_devices_battery,
)
from hearthbeat_hub.home_assistant.things import Origin, Thing
from hearthbeat_hub.route import InventoryChanged, Skipped, hardware_identity
from hearthbeat_model.state import State

# The ids of two labels that the household may give an entity in Home Assistant.
BRING_IN, LEAVE_OUT = "hearthbeat", "no_hearthbeat"
# These domains belong to Home Assistant more than to the home, so they need the label to come in.
_ONLY_IF_LABELLED = frozenset({
    "ai_task", "assist_satellite", "automation", "conversation", "geo_location", "image", "notify",
    "stt", "tts", "update", "wake_word", "zone",
})  # fmt: skip
_ADDRESS_KINDS = ("mac", "bluetooth", "zigbee", "zha")
_ZIGBEE2MQTT_DEVICE = re.compile("zigbee2mqtt_(0x[0-9a-f]{16})")
_LONGEST_KEY = 250


class EntityState(NamedTuple):
    """An entity, and its state as the hub's fields."""

    entity: Entity
    state: State

    @classmethod
    def of(cls, document: object, degrees: str) -> "EntityState":
        """Raises `ValidationError`."""
        entity = Entity.model_validate(document)
        assert isinstance(document, dict)
        secret = document["attributes"].get("mode") == "password"
        return cls(entity, {} if secret else states.state(entity, document["attributes"], degrees))


def address_of(key: str) -> str:
    return f"ha:{key[:_LONGEST_KEY]}"


class Directory:
    def __init__(self) -> None:
        self.degrees = "°C"
        self.things: dict[str, Thing] = {}
        self.by_entity: dict[str, Thing] = {}
        self.by_battery: dict[str, Thing] = {}
        self.platforms: set[str | None] = set()
        self.skipped: dict[str, Skipped] = {}

    def rebuild(
        self,
        registries: Registries,
        documents: Iterable[object],
        remotes: Mapping[str, tuple[str, ...]],
    ) -> list[tuple[Thing, EntityState]]:
        """Make the things anew.

        Returns each entity's thing with its state, which is not stored yet.
        """
        before, self.things, self.skipped = self.things, {}, {}
        entries = {entry.entity_id: entry for entry in registries.entities}
        origins = _Origins(registries)
        self.platforms = {entry.platform for entry in registries.entities}
        found: list[tuple[Thing, EntityState]] = []
        batteries: dict[str, list[EntityState]] = defaultdict(list)

        def add(key: str, origin: Origin) -> Thing:
            address = address_of(key)
            thing = self.things[address] = before.get(address) or Thing(address, origin)
            thing.origin, thing.battery = origin, {}
            return thing

        for seen in self._readable(documents, entries):
            entry = entries.get(entity_id := seen.entity.entity_id)
            if entry and origins.is_left_out(entry):
                continue
            if is_wanted(entity_id, entry):
                # The registry's id outlasts a change of entity id.
                found.append((add(entry.id if entry else entity_id, origins.of(entry)), seen))
            elif entry and entry.device_id and is_devices_battery(seen.entity, entry):
                batteries[entry.device_id].append(seen)
        for device_id, presses in remotes.items():
            if origin := origins.of_remote(device_id, presses):
                remote = add(device_id, origin)
                if batteries.get(device_id):
                    found.append((remote, batteries[device_id].pop()))
                else:
                    remote.entity = None
        self.by_entity = {seen.entity.entity_id: thing for thing, seen in found}
        self._give_batteries(found, batteries)
        # A renamed or reloaded entity is briefly without a state.
        for entry in registries.entities:
            thing = before.get(address_of(entry.id))
            stays = is_wanted(entry.entity_id, entry) and not origins.is_left_out(entry)
            if thing and stays and thing.address not in self.things:
                self.things[thing.address] = self.by_entity[entry.entity_id] = thing
        return found

    def inventory(self, more_skipped: Iterable[Skipped]) -> InventoryChanged:
        """List the things with controls first, because a home at its limit refuses the last."""
        things = sorted(self.things.values(), key=lambda it: (not it.info.fields, it.address))
        return InventoryChanged(
            tuple(thing.info for thing in things),
            {it.address: it.origin.identities for it in things if it.origin.identities},
            (*more_skipped, *self.skipped.values()),
        )

    def skip(self, entity_id: str, error: ValidationError) -> None:
        part = ".".join(map(str, error.errors()[0]["loc"])) or "description"
        self.skipped[entity_id] = Skipped(as_name(entity_id), f"its {part} cannot be read")

    def _readable(
        self, documents: Iterable[object], entries: Mapping[str, Registration]
    ) -> Iterator[EntityState]:
        for document in documents:
            try:
                yield EntityState.of(document, self.degrees)
            except ValidationError as error:
                entity_id = str(document.get("entity_id") if isinstance(document, dict) else None)
                if is_wanted(entity_id, entries.get(entity_id)):
                    self.skip(entity_id, error)

    def _give_batteries(
        self, found: list[tuple[Thing, EntityState]], batteries: dict[str, list[EntityState]]
    ) -> None:
        """Give each device's battery reading to one of its things: a control, if it has one."""
        self.by_battery = {}

        def controls_first(pair: tuple[Thing, EntityState]) -> tuple[bool, str]:
            return pair[1].entity.domain.endswith(("sensor", "event", "button")), pair[0].address

        for thing, _ in sorted(found, key=controls_first):
            for seen in batteries.pop(thing.origin.device, ()):
                self.by_battery[seen.entity.entity_id] = thing
                thing.battery |= battery_of(seen)


def battery_of(seen: EntityState) -> State:
    return {f: seen.state[f] for f in states.main_readings(seen.entity) if f in seen.state}


def is_wanted(entity_id: str, entry: Registration | None) -> bool:
    if entry and BRING_IN in entry.labels:
        return True
    behind_the_scenes = entry and (entry.hidden_by or entry.entity_category)
    return not behind_the_scenes and entity_id.partition(".")[0] not in _ONLY_IF_LABELLED


class _Origins:
    def __init__(self, registries: Registries) -> None:
        self._rooms = areas_by_entity(registries)
        self._areas = {area.area_id: area.name for area in registries.areas}
        self._devices: dict[str | None, Device] = {it.id: it for it in registries.devices}
        self._shared: dict[Origin, Origin] = {}

    def is_left_out(self, entry: Registration) -> bool:
        device = self._devices.get(entry.device_id)
        of_device = device.labels if device and BRING_IN not in entry.labels else ()
        return LEAVE_OUT in (*entry.labels, *of_device)

    def of(self, entry: Registration | None) -> Origin:
        area = self._rooms.get(entry.entity_id) if entry else None
        origin = replace(
            self._of_device(entry.device_id if entry else None),
            integration=(entry and entry.config_entry_id) or "",
            platform=(entry and entry.platform) or "",
            room=as_name(area.name) if area else "",
        )
        return self._shared.setdefault(origin, origin)

    def of_remote(self, device_id: str, presses: tuple[str, ...]) -> Origin | None:
        if (device := self._devices.get(device_id)) is None or LEAVE_OUT in device.labels:
            return None
        return replace(
            self._of_device(device_id),
            room=as_name(self._areas.get(device.area_id or "")),
            name=as_name(device.name_by_user or device.name) or "Remote",
            presses=presses,
        )

    def _of_device(self, device_id: str | None) -> Origin:
        if (device := self._devices.get(device_id)) is None:
            return Origin()
        whole = self._devices.get(device.parent_device_id, device)
        return Origin(
            device=device.id,
            vendor=as_name(whole.manufacturer),
            model=as_name(whole.model),
            identities=tuple(sorted({*identities_of(whole)}))[:16],
        )


def identities_of(device: Device) -> Iterator[str]:
    for pair in (*device.connections, *device.identifiers):
        match pair:
            case ("mqtt", str(identifier)):
                yield f"mqtt:{identifier[:150]}"
                found = _ZIGBEE2MQTT_DEVICE.fullmatch(identifier)
                if found and (identity := hardware_identity(found[1])):
                    yield identity
            case (kind, str(address)) if kind in _ADDRESS_KINDS:
                if identity := hardware_identity(address):
                    yield identity
