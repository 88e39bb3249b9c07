"""Which entities become things, under what name and in which room."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from hearthbeat_connector.home_assistant.mapping_file import CoffeeMachine
from hearthbeat_hub.home_assistant.mapping import readings
from hearthbeat_hub.home_assistant.mapping.entities import Area, Entity, Registration, Registries
from hearthbeat_hub.home_assistant.mapping.registries import (
    areas_by_entity,
    as_name,
    is_devices_battery,
)
from hearthbeat_model.connectors import DeclaredEndpoint
from hearthbeat_model.state import Capability, State

Entities = Mapping[str, Entity | None]


@dataclass(frozen=True)
class Choices:
    """What the user asked for."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    coffee_machines: tuple[CoffeeMachine, ...] = ()
    tts: str | None = None
    alarm_code: str | None = None


@dataclass(frozen=True)
class Thing:
    declared: DeclaredEndpoint
    entity_id: str
    coffee: CoffeeMachine | None = None
    batteries: tuple[str, ...] = ()
    """The entities that report its device's battery, and are not things themselves."""

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.entity_id, *self.batteries, *([self.coffee.status] if self.coffee else ()))

    def state(self, entities: Entities, degrees: str) -> State:
        entity = entities.get(self.entity_id)
        if entity is None or not entity.known:
            return {}
        if self.coffee is None:
            sources = (entities.get(entity_id) for entity_id in (*self.batteries, self.entity_id))
            states = (readings.state(source, degrees) for source in sources if source)
            return {field: value for state in states for field, value in state.items()}
        power = entity.state == "on"
        status = _status(self.coffee, entities.get(self.coffee.status)) if power else "off"
        return {"coffee_machine.power": power, "coffee_machine.status": status}


def _status(machine: CoffeeMachine, sensor: Entity | None) -> str:
    """The status of a machine that has power. Behind a plug, its sensor is often away at first."""
    if sensor is None or not sensor.known:
        return "unknown"
    word = " ".join(sensor.state.lower().split())
    if word in machine.ready:
        return "ready"
    return "heating" if word in ("on", "off", "ready") else word


def patterns(given: Iterable[str]) -> tuple[str, ...]:
    """Filters as typed, several to a value. A bare domain stands for all of its entities."""
    found = re.findall(r"area\s*:([^,]+)|([^,\s]+)", ",".join(given).lower())
    return tuple(
        f"area:{area.strip()}" if area else re.sub(r"^\w+$", r"\g<0>.*", word)
        for area, word in found
    )


def choose(
    entities: Entities, registries: Registries, choices: Choices, degrees: str = "°C"
) -> list[Thing]:
    registrations = {entry.entity_id: entry for entry in registries.entities}
    areas = areas_by_entity(registries)
    machines = {machine.switch: machine for machine in choices.coffee_machines}
    things = []
    batteries: dict[str, tuple[str, ...]] = {}
    for entity_id, entity in sorted(entities.items()):
        if entity is None or entity.domain not in readings.CAPABILITIES:
            continue
        entry, area = registrations.get(entity_id), areas.get(entity_id)
        coffee = machines.get(entity_id)
        if not coffee and not _wanted(entity_id, entry, area, choices):
            if entry and entry.device_id and _is_spare_battery(entity, entry, area, choices):
                batteries[entry.device_id] = (*batteries.get(entry.device_id, ()), entity_id)
            continue
        name = as_name(entity.attributes.friendly_name) or as_name(entity_id)
        guessed = [entity, entities.get(coffee.status)] if coffee else [entity]
        declared = DeclaredEndpoint(
            # The registry's id outlasts a change of entity id.
            address=entry.id if entry else entity_id,
            name=(coffee and coffee.name) or name,
            capabilities=(
                Capability.COFFEE_MACHINE if coffee else readings.CAPABILITIES[entity.domain],
            ),
            fields=("coffee_machine.power",) if coffee else readings.fields(entity),
            limits={} if coffee else readings.limits(entity, degrees),
            room=(as_name(area.name) or None) if area else None,
            assumed_state=any(it and it.attributes.assumed_state for it in guessed),
        )
        things.append(Thing(declared, entity_id, coffee))
    # One thing of each device carries its battery: a control if it has one.
    for index, thing in sorted(enumerate(things), key=lambda it: not it[1].declared.fields):
        entry = registrations.get(thing.entity_id)
        if entry and entry.device_id in batteries:
            things[index] = replace(thing, batteries=batteries.pop(entry.device_id))
    return things


def _is_spare_battery(
    entity: Entity, entry: Registration, area: Area | None, choices: Choices
) -> bool:
    excluded = not _wanted(entity.entity_id, None, area, Choices(exclude=choices.exclude))
    return is_devices_battery(entity, entry) and not excluded


def _wanted(
    entity_id: str, entry: Registration | None, area: Area | None, choices: Choices
) -> bool:
    names = [entity_id, *((f"area:{area.area_id}", f"area:{area.name.lower()}") if area else ())]

    def matches(filters: tuple[str, ...]) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in filters for name in names)

    if matches(choices.exclude):
        return False
    if entry and (entry.hidden_by or entry.entity_category):
        return entity_id in choices.include
    return not choices.include or matches(choices.include)
