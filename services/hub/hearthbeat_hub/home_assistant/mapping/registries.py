"""What Home Assistant's registries add to an entity: its area, and whose battery it is."""

import re

from hearthbeat_hub.home_assistant.mapping.entities import Area, Entity, Registration, Registries
from hearthbeat_model.document import MAX_NAME_LENGTH


def is_devices_battery(entity: Entity, entry: Registration) -> bool:
    """Whether the entity is a battery reading that is left out only for being a diagnostic.

    A phone's battery does not count, because it runs low every day.
    """
    return (
        entity.domain in ("sensor", "binary_sensor")
        and entity.attributes.device_class == "battery"
        and entry.entity_category is not None
        and entry.platform != "mobile_app"
    )


def areas_by_entity(registries: Registries) -> dict[str, Area | None]:
    """An entity's own area, or else its device's, or else that device's parent's."""
    areas: dict[str | None, Area] = {area.area_id: area for area in registries.areas}
    own: dict[str | None, str | None] = {it.id: it.area_id for it in registries.devices}
    inherited: dict[str | None, str | None] = {
        it.id: it.area_id or own.get(it.parent_device_id) for it in registries.devices
    }
    return {
        entry.entity_id: areas.get(entry.area_id or inherited.get(entry.device_id))
        for entry in registries.entities
    }


def as_name(text: object) -> str:
    one_line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text or "")).split())
    return one_line[:MAX_NAME_LENGTH].strip()
