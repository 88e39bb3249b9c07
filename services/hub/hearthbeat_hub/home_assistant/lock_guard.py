"""Home Assistant's locks and alarm panels, and every way in which an action can be aimed at one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from pydantic import JsonValue

from hearthbeat_hub.home_assistant.mapping.entities import Device, Registration, Registries
from hearthbeat_hub.route import hardware_identity
from hearthbeat_model.action_guard import GUARDED_DOMAINS, entities_in, ids_in, is_guarded

Target = tuple[str, str]
"""A key of an action's data with one of its ids, such as `("area_id", "hall")`."""

_EVERYTHING = ("entity_id", "all")
_FOLLOWED = tuple(f"{domain}." for domain in (*GUARDED_DOMAINS, "scene", "group"))
# The actions of this domain are passed on to entities of every domain.
_GENERIC = "homeassistant"


class LockGuard:
    """Decides whether a routine's `call` step could work a lock or an alarm panel."""

    def __init__(self) -> None:
        self._members: dict[str, set[str]] = {}
        """Every lock, panel, scene and group, with the entities that it stands for."""
        self._targets: dict[str, set[Target]] = {}
        self._integrations: dict[str, str] = {}
        """The integration of each lock and panel."""
        self._harmless: dict[str, set[Target]] = {}
        """For each of those integrations, its other devices and their entities."""

    @property
    def lacks_sources(self) -> bool:
        """Whether some lock's or panel's integration is unknown, and must be asked for.

        That happens for an entity with no unique id, which is in no registry.
        """
        return any(is_guarded(id) and id not in self._integrations for id in self._members)

    def take_sources(self, sources: object) -> None:
        for entity_id in filter(is_guarded, self._members):
            match sources.get(entity_id) if isinstance(sources, dict) else None:
                case {"domain": str(integration)}:
                    self._integrations[entity_id] = integration
                case _:
                    self._integrations.setdefault(entity_id, "")

    def surveyed(self, registries: Registries, documents: Iterable[object]) -> Iterator[object]:
        """Learn from a survey, yielding each state again because they can be iterated only once."""
        self._members = {}
        self._take_registries(registries)
        for document in documents:
            if isinstance(document, dict):
                self.changed(str(document.get("entity_id")), document)
            yield document

    def changed(self, entity_id: str, document: object) -> None:
        if entity_id.startswith(_FOLLOWED):
            match document:
                case {"attributes": {"entity_id": members}}:
                    self._members[entity_id] = ids_in(members)
                case _:
                    self._members.setdefault(entity_id, set())

    def could_be_worked_by(self, action: str, data: Mapping[str, JsonValue]) -> bool:
        domain, _, name = action.partition(".")
        targets = _targets_in(data)
        for entity_id in self._guarded_and_their_holders():
            if ("entity_id", entity_id) in targets:
                return True
            ways = self._targets.get(entity_id, set())
            # An action of any other domain skips the entity, as `light.turn_off` skips a room's
            # lock.
            if domain in (_GENERIC, entity_id.partition(".")[0]):
                ways = ways | {_EVERYTHING}
            else:
                ways = {way for way in ways if way[0] == "entity_id"}
            if ways & targets:
                return True
        if domain in self._integrations.values() and name != "reload":
            # The action speaks to the lock's own radio or service, in ways that the hub cannot
            # follow.
            return not (targets and targets <= self._harmless.get(domain, set()))
        return False

    def _guarded_and_their_holders(self) -> set[str]:
        found = {id for id, held in self._members.items() if any(map(is_guarded, (id, *held)))}
        while more := {id for id, held in self._members.items() if held & found} - found:
            found |= more
        return found

    def _take_registries(self, registries: Registries) -> None:
        devices: dict[str | None, Device] = {device.id: device for device in registries.devices}
        areas = {area.area_id: area for area in registries.areas}

        def with_its_parent(entry: Registration) -> list[Device]:
            device = devices.get(entry.device_id)
            return [it for it in (device, device and devices.get(device.parent_device_id)) if it]

        self._targets, self._integrations = {}, {}
        guarded_devices: set[str] = set()
        for entry in registries.entities:
            if not entry.entity_id.startswith(_FOLLOWED):
                continue
            own = with_its_parent(entry)
            area_id = next(filter(None, (entry.area_id, *(it.area_id for it in own))), "")
            area = areas.get(area_id)
            labels = (*entry.labels, *(label for it in own for label in it.labels))
            self._targets[entry.entity_id] = {
                ("entity_id", entry.id),
                ("area_id", area_id),
                ("floor_id", (area and area.floor_id) or ""),
                *(("device_id", it.id) for it in own),
                *(("label_id", label) for label in (*labels, *(area.labels if area else ()))),
            }
            if is_guarded(entry.entity_id):
                self._members[entry.entity_id] = set()
                self._integrations[entry.entity_id] = entry.platform or ""
                guarded_devices.update(it.id for it in own)

        self._harmless, integrations = defaultdict(set), set(self._integrations.values())
        for entry in registries.entities:
            if entry.platform in integrations and not is_guarded(entry.entity_id):
                own = with_its_parent(entry)
                if guarded_devices.isdisjoint(it.id for it in own):
                    self._harmless[entry.platform].add(("entity_id", entry.entity_id))
                    self._harmless[entry.platform].update(*map(_targets_of, own))


def _targets_of(device: Device) -> Iterator[Target]:
    yield "device_id", device.id
    for pair in device.connections:
        match pair:
            case ("zigbee", str(ieee)):
                yield "ieee", hardware_identity(ieee) or ieee


def _targets_in(data: Mapping[str, JsonValue]) -> set[Target]:
    targets = {("entity_id", id) for id in entities_in(data)}
    for key in ("device_id", "area_id", "floor_id", "label_id"):
        targets |= {(key, id) for id in ids_in(data.get(key))}
    targets |= {("ieee", hardware_identity(id) or id) for id in ids_in(data.get("ieee"))}
    # Z-Wave's `broadcast` and deCONZ's `field` reach past whatever else is named.
    return targets | ({_EVERYTHING} if data.get("broadcast") or data.get("field") else set())
