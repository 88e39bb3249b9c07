"""Matches entities with a home's things, by what the hub reports or by the folder's registry.

An entity that could be either of two things matches neither.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from pydantic.alias_generators import to_camel

from hearthbeat_cli.client.homes import Home, hub_address, new_thing
from hearthbeat_cli.client.resources import Person, Thing
from hearthbeat_cli.client.routine_file.platform_checks import layout_of
from hearthbeat_cli.importing.directory import EntityMatch, domain_of
from hearthbeat_cli.importing.folder import Folder
from hearthbeat_cli.importing.folder.contents import slug
from hearthbeat_cli.importing.folder.registry import EntityRow
from hearthbeat_cli.importing.offline_directory import OfflineDirectory, stand_in
from hearthbeat_hub.home_assistant.directory import address_of, identities_of
from hearthbeat_hub.home_assistant.mapping.entities import Device
from hearthbeat_hub.route import hardware_identity
from hearthbeat_model.own_things import HOME, PLACE
from hearthbeat_model.state import Capability
from hearthbeat_routines.core import layout

# Zigbee2MQTT's unique ids: a device's address or a group's number, then what the entity is of it.
_ZIGBEE2MQTT = re.compile(r"(0x[0-9a-f]{16}|\d+)_(.+)_zigbee2mqtt\w*")
_SENSORS = ("sensor", "binary_sensor")


def reaches_home_assistant(home: Home) -> bool:
    return any((it.address or "").startswith(address_of("")) for it in home.things.values())


class LiveDirectory:
    """The `EntityDirectory` for a real home."""

    offline = False

    def __init__(self, folder: Folder, home: Home) -> None:
        self.degrees = folder.degrees
        self.people: dict[str, Thing] = {}
        """The home's people who stand for Home Assistant's persons, including any yet to be made.
        """
        self._home, self._registry, self._assumed = home, folder.registry, OfflineDirectory(folder)
        self._laid_out = layout_of(home).things
        things = [it for it in home.things.values() if hub_address(it)]
        self._by_address = {it.address: it for it in things}
        self._by_entity = {id: it for it in things for id in it.entities}
        self._by_device: defaultdict[str, list[Thing]] = defaultdict(list)
        for thing in things:
            device = (thing.address or "").partition("/")[0]
            if "/group/" not in (thing.address or ""):
                self._by_device[hardware_identity(device) or device].append(thing)

    def entity(self, entity_id: str) -> EntityMatch | None:
        row = self._registry.entities.get(entity_id)
        thing, field = self._find(entity_id, row)
        if domain_of(entity_id) == "person":
            person = self._person(entity_id, thing)
            return EntityMatch(
                layout_of(self._home.with_things({person.id: person})).things[person.id]
            )
        unit = row.unit_of_measurement if row else None
        return EntityMatch(self._laid_out[thing.id], field, unit) if thing else None

    def remote(self, device_id: str, action: str) -> layout.Thing | None:
        own = self._by_address.get(address_of(device_id))
        found = own or _only(it for it in self._on_device(device_id) if it.actions)
        return self._laid_out[found.id] if found else None

    def alarm(self, entity_id: str) -> layout.Thing | None:
        row = self._registry.entities.get(entity_id)
        panels = (it for it in self._home.things.values() if Capability.SECURITY in it.capabilities)
        found = _only(it for it in panels if it.address in (entity_id, row and row.id))
        return self._laid_out[found.id] if found else None

    def room(self, area_id: str) -> str | None:
        rooms = [id for id, it in self._home.rooms.items() if slug(it.name) == area_id]
        return rooms[0] if len(rooms) == 1 else None

    def recipients(self, notifier: str) -> tuple[str, ...] | None:
        """Always None: a phone's name is no proof of whose it is, so everyone is notified."""
        return None

    def _find(self, entity_id: str, row: EntityRow | None) -> tuple[Thing | None, str | None]:
        if thing := self._by_entity.get(entity_id):
            return thing, thing.entities[entity_id] or None
        if thing := self._by_address.get(address_of(row.id if row else entity_id)):
            return thing, None
        return self._by_hardware(row) if row else (None, None)

    def _by_hardware(self, row: EntityRow) -> tuple[Thing | None, str | None]:
        things, part = self._on_device(row.device_id or ""), ""
        if row.platform == "mqtt" and (found := _ZIGBEE2MQTT.fullmatch(str(row.unique_id))):
            groups = (
                it
                for at, it in self._by_address.items()
                if f"{at}/".endswith(f"/group/{found[1]}/")
            )
            identity = hardware_identity(found[1])
            things, part = self._by_device.get(identity, []) if identity else list(groups), found[2]
        assumed = self._assumed.entity(row.entity_id).thing
        if domain_of(row.entity_id) in _SENSORS:
            return self._reading(row, things, assumed.readings[0], part)
        if domain_of(row.entity_id) == "event":
            return _only(it for it in things if it.actions), None
        # A device's child lock is a switch too, and Zigbee2MQTT's id tells it from the main output.
        kind, _, gang = part.partition("_")
        if row.entity_category or kind not in ("", domain_of(row.entity_id)):
            return None, None
        able = [it for it in things if not set(it.fields).isdisjoint(assumed.fields)]
        if gang:
            return _only(it for it in able if (it.address or "").endswith(f"/{gang}")), None
        return _only(able) if part or not self._has_a_twin(row) else None, None

    def _reading(
        self, row: EntityRow, things: list[Thing], usual: str, part: str
    ) -> tuple[Thing | None, str | None]:
        fields = [f"sensor.{to_camel(part)}"] * bool(part) + [usual] * (not self._has_a_twin(row))
        for field in fields:
            if thing := _only(it for it in things if field in it.readings):
                return thing, field
        return None, None

    def _has_a_twin(self, row: EntityRow) -> bool:
        """Whether the device has another entity of the same sort, such as a second thermometer."""

        def sort_of(it: EntityRow) -> object:
            kind = it.device_class or it.original_device_class
            return it.device_id, domain_of(it.entity_id), kind, bool(it.entity_category)

        others = (it for it in self._registry.entities.values() if it is not row)
        return bool(row.device_id) and any(sort_of(it) == sort_of(row) for it in others)

    def _on_device(self, device_id: str) -> list[Thing]:
        if (row := self._registry.devices.get(device_id)) is None:
            return []
        device = Device(row.id, connections=row.connections, identifiers=row.identifiers)
        found = (it for each in identities_of(device) for it in self._by_device.get(each, ()))
        return list({it.id: it for it in found}.values())

    def _person(self, entity_id: str, followed: Thing | None) -> Thing:
        """Find or plan a person of the home, who can have a phone once Home Assistant has gone."""
        home, spelt = self._home, entity_id.partition(".")[2].replace("_", " ").title()
        name = followed.name if followed else self._registry.name_of(entity_id) or spelt
        people = [it for it in home.things.values() if it.person]
        follows = (
            it for it in people if followed and it.person and it.person.follows == followed.id
        )
        namesakes = (home.things[id] for id in home.person_names.matches(name))
        if (person := next(follows, None) or _only(namesakes)) is None:
            own = Person(user_id=None, follows=followed and followed.id, has_phone=False)
            id = stand_in("person", entity_id)
            person = new_thing(id, name, Capability.PERSON, person=own, readings=(HOME, PLACE))
        self.people[person.id] = person
        return person


def _only(things: Iterable[Thing]) -> Thing | None:
    found = list(things)
    return found[0] if len(found) == 1 else None
