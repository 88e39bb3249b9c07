"""Home Assistant's registries of entities, devices and areas, and the rest of `.storage`."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from hearthbeat_cli.importing.folder.includes import Includes

_Row = TypeVar("_Row", bound=BaseModel)


class EntityRow(BaseModel):
    entity_id: str
    id: str = ""
    unique_id: object = None
    platform: str | None = None
    device_id: str | None = None
    area_id: str | None = None
    labels: tuple[str, ...] = ()
    name: str | None = None
    original_name: str | None = None
    has_entity_name: bool | None = None
    device_class: str | None = None
    original_device_class: str | None = None
    unit_of_measurement: str | None = None
    entity_category: str | None = None
    hidden_by: str | None = None
    disabled_by: str | None = None
    precision: int | None = Field(
        None,
        validation_alias=AliasChoices(
            AliasPath("options", "sensor", "display_precision"),
            AliasPath("options", "sensor", "suggested_display_precision"),
        ),
    )
    """How many decimals a sensor is shown with."""


class DeviceRow(BaseModel):
    id: str
    name: object = None
    name_by_user: object = None
    manufacturer: object = None
    model: object = None
    configuration_url: object = None
    connections: tuple[tuple[object, ...], ...] = ()
    identifiers: tuple[tuple[object, ...], ...] = ()
    area_id: str | None = None
    labels: tuple[str, ...] = ()


class AreaRow(BaseModel):
    id: str = Field(validation_alias=AliasChoices("id", "area_id"))
    name: str
    floor_id: str | None = None
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Registry:
    entities: Mapping[str, EntityRow] = field(default_factory=dict)
    """By entity id."""
    devices: Mapping[str, DeviceRow] = field(default_factory=dict)
    areas: Mapping[str, AreaRow] = field(default_factory=dict)

    @classmethod
    def of(cls, entities: Any, devices: Any, areas: Any) -> "Registry":
        """From the lists in `.storage`, or those that Home Assistant's WebSocket gives."""
        return cls(
            {it.entity_id: it for it in _rows(EntityRow, entities)},
            {it.id: it for it in _rows(DeviceRow, devices)},
            {it.id: it for it in _rows(AreaRow, areas)},
        )

    def by_opaque_id(self, id: str) -> str | None:
        return next((it.entity_id for it in self.entities.values() if it.id == id), None)

    def by_unique_id(self, platform: str, id: object) -> str | None:
        own = (it for it in self.entities.values() if it.platform == platform)
        return next((it.entity_id for it in own if it.unique_id == str(id)), None)

    def name_of(self, entity_id: str) -> str | None:
        if (row := self.entities.get(entity_id)) is None:
            return None
        device = self.devices.get(row.device_id or "") if row.has_entity_name else None
        parts = (device and (device.name_by_user or device.name), row.original_name)
        return row.name or " ".join(str(part) for part in parts if part) or None

    def within(self, key: str, id: str) -> list[str]:
        """The entities that an action reaches through a device, an area, a floor or a label."""
        found = []
        for row in self.entities.values():
            device = self.devices.get(row.device_id or "") or DeviceRow(id="")
            area = self.areas.get(row.area_id or device.area_id or "") or AreaRow(id="", name="")
            ids = {
                "device_id": (device.id,),
                "area_id": (area.id,),
                "floor_id": (area.floor_id,),
                "label_id": (*row.labels, *device.labels, *area.labels),
            }
            is_aside = row.entity_category and not (key == "label_id" and id in row.labels)
            if id in ids[key] and not (is_aside or row.hidden_by or row.disabled_by):
                found.append(row.entity_id)
        return found


def _rows(kind: type[_Row], given: Any) -> Iterable[_Row]:
    for row in given if isinstance(given, list) else ():
        with suppress(ValidationError):
            yield kind.model_validate(row)


def stored(files: Includes, name: str, key: str = "") -> Any:
    """The data of one file in `.storage`, or one part of it. None if there is no such thing."""
    path = files.root / ".storage" / name
    if not (files.is_inside(path) and path.is_file()):
        return None
    try:
        data = json.loads(path.read_bytes())["data"]
        return data[key] if key else data
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        files.problems.append(f".storage/{name} cannot be read, so it was left out.")
        return None


def read_registry(files: Includes) -> Registry:
    return Registry.of(
        stored(files, "core.entity_registry", "entities"),
        stored(files, "core.device_registry", "devices"),
        stored(files, "core.area_registry", "areas"),
    )
