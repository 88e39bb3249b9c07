"""The directory that needs no platform: each entity is the thing that the hub would make of it."""

import hashlib
from datetime import UTC, datetime
from typing import Any

from hearthbeat_cli.importing.directory import EntityMatch, domain_of
from hearthbeat_cli.importing.folder import Folder
from hearthbeat_cli.importing.folder.contents import slug
from hearthbeat_hub.home_assistant import things
from hearthbeat_hub.home_assistant.directory import address_of
from hearthbeat_hub.home_assistant.mapping.entities import Entity
from hearthbeat_model.document import MAX_ID_LENGTH
from hearthbeat_model.state import Capability
from hearthbeat_model.thing_messages import ThingInfo
from hearthbeat_routines.core.layout import Thing

# An entity is taken to be able to do all that one of its domain can.
_ABLE: dict[str, Any] = {
    "supported_features": 2**24 - 1,
    "supported_color_modes": ("color_temp", "rgb"),
    "hvac_modes": ("off", "heat", "cool", "heat_cool", "auto", "dry", "fan_only"),
}


def stand_in(kind: str, name: str) -> str:
    """A stable, made-up id for something that the platform has not yet given one."""
    digest = hashlib.blake2s(name.encode(errors="replace"), digest_size=4).hexdigest()
    return f"{kind}_{slug(name)}"[: MAX_ID_LENGTH - 9] + f"_{digest}"


def thing_of(id: str, info: ThingInfo) -> Thing:
    return Thing(
        id=id,
        name=info.name,
        capabilities=info.capabilities,
        address=info.address,
        fields=info.fields,
        actions=info.actions,
        readings=info.readings,
        limits=info.limits,
    )


class OfflineDirectory:
    """The `EntityDirectory` for `--offline`, which assumes that every entity is a thing."""

    offline = True

    def __init__(self, folder: Folder) -> None:
        self.degrees = folder.degrees
        self._registry = folder.registry
        self._matches: dict[str, EntityMatch] = {}

    def entity(self, entity_id: str) -> EntityMatch:
        if entity_id not in self._matches:
            self._matches[entity_id] = self._match(entity_id)
        return self._matches[entity_id]

    def remote(self, device_id: str, action: str) -> Thing | None:
        if (device := self._registry.devices.get(device_id)) is None:
            return None
        name = str(device.name_by_user or device.name or "Remote")
        return Thing(
            stand_in("thing", device_id), name, (Capability.BUTTON,), address_of(device_id)
        )

    def alarm(self, entity_id: str) -> Thing:
        return Thing(stand_in("alarm", entity_id), entity_id, (Capability.SECURITY,), None)

    def room(self, area_id: str) -> str:
        return stand_in("room", area_id)

    def recipients(self, notifier: str) -> tuple[str, ...]:
        return (stand_in("member", notifier),)

    def _match(self, entity_id: str) -> EntityMatch:
        attributes = _ABLE | {"friendly_name": self._registry.name_of(entity_id)}
        row = self._registry.entities.get(entity_id)
        if row and domain_of(entity_id) in ("sensor", "binary_sensor"):
            attributes["device_class"] = row.device_class or row.original_device_class
            attributes["unit_of_measurement"] = row.unit_of_measurement
        document = {"entity_id": entity_id, "state": "unknown", "attributes": attributes}
        entity = Entity.model_validate(document | {"last_updated": datetime.fromtimestamp(0, UTC)})
        thing = things.Thing(address_of(entity_id), things.Origin(), entity)
        thing.describe(self.degrees)
        unit = attributes.get("unit_of_measurement")
        return EntityMatch(thing_of(stand_in("thing", entity_id), thing.info), unit=unit)
