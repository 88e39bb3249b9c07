"""The home's devices and groups as Zigbee2MQTT lists them, each with the settings that apply."""

import logging
from typing import NamedTuple

from hearthbeat_hub.route import InventoryChanged, Skipped, hardware_identity
from hearthbeat_hub.zigbee.bridge import Group, Listing, Unreadable
from hearthbeat_hub.zigbee.device import Device, Thing
from hearthbeat_hub.zigbee.settings import Settings

log = logging.getLogger(__name__)


class Changes(NamedTuple):
    """A device whose model has changed is both gone and new."""

    new: list[Device]
    renamed: list[Device]
    gone: list[Device]


class Directory:
    def __init__(self, base: str) -> None:
        self.settings = Settings()
        self.devices: dict[str, Device] = {}
        self.by_topic: dict[str, Device] = {}
        self.things: dict[str, Thing] = {}
        self._base = base
        self._groups: list[Group] = []
        self._skipped: tuple[Skipped, ...] = ()
        self._advised = False

    def named(self, name: str) -> Device | None:
        return self.by_topic.get(f"{self._base}/{name}") or self.devices.get(name)

    def members(self, group_name: str) -> list[Device]:
        groups = (g for g in self._groups if group_name in (g.friendly_name, str(g.id)))
        members = dict.fromkeys(m.ieee_address for group in groups for m in group.members)
        return [self.devices[ieee] for ieee in members if ieee in self.devices]

    def inventory(self) -> InventoryChanged:
        identities = {
            address: (identity,)
            for address, thing in self.things.items()
            if (identity := hardware_identity(thing.device.listing.ieee))
        }
        things = tuple(thing.describe() for thing in self.things.values())
        return InventoryChanged(things, identities, self._skipped)

    def take_devices(self, entries: list[Listing | Unreadable]) -> Changes:
        changes = Changes([], [], [])
        before, self.devices = self.devices, {}
        for entry in entries:
            device = before.get(entry.ieee)
            if isinstance(entry, Listing):
                if device is None or device.listing.layout != entry.layout:
                    changes.new.append(device := Device(entry))
                elif device.listing.name != entry.name:
                    changes.renamed.append(device)
                device.listing = entry
            if device:
                self.devices[entry.ieee] = device
        changes.gone.extend(d for ieee, d in before.items() if self.devices.get(ieee) is not d)

        self._skipped = tuple(e.skipped for e in entries if isinstance(e, Unreadable) and e.skipped)
        devices = self.devices.values()
        self.by_topic = {f"{self._base}/{device.listing.name}": device for device in devices}
        self.things = {t.address: t for device in devices for t in device.things.values()}
        self._apply_settings()
        return changes

    def take_groups(self, groups: list[Group]) -> None:
        self._groups = groups
        self._apply_settings()

    def take_settings(self, settings: Settings) -> None:
        self.settings = settings
        self._apply_settings()
        if settings.advanced.output == "attribute":
            log.error(
                "The hub needs JSON from Zigbee2MQTT: set advanced.output to attribute_and_json"
            )
        loose = settings.advanced.cache_state or settings.device_options.optimistic
        if loose and not self._advised:
            self._advised = True
            log.warning(
                "Zigbee2MQTT publishes cached and assumed states, so the hub checks each change "
                "with a read. It is quicker with `advanced: {cache_state: false}` and "
                "`device_options: {optimistic: false}` in Zigbee2MQTT's configuration.yaml."
            )

    def _apply_settings(self) -> None:
        settings = self.settings
        grouped = {
            member.ieee_address
            for group in self._groups
            if settings.of_group(group.id).optimistic
            for member in group.members
        }
        for ieee, device in self.devices.items():
            device.cached = settings.advanced.cache_state
            device.options = settings.of_device(ieee)
            device.grouped = ieee in grouped
            device.unseen_writers = settings.frontend.enabled
