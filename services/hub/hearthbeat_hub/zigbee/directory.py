"""The home's devices and groups as Zigbee2MQTT lists them, each with the settings that apply."""

import logging
from typing import NamedTuple

from hearthbeat_hub.route import InventoryChanged, Skipped, hardware_identity
from hearthbeat_hub.zigbee import groups
from hearthbeat_hub.zigbee.bridge import Coordinator, GroupEntry, Listed, Listing, Unreadable
from hearthbeat_hub.zigbee.device import Device, Thing
from hearthbeat_hub.zigbee.settings import Settings

log = logging.getLogger(__name__)

# At most this much of the base topic goes into a group's address, to keep it within the limit.
MOST_OF_BASE = 200


class DeviceChanges(NamedTuple):
    """How a device list differs from the last.

    A device whose model changed is both gone and new.
    """

    new: list[Device]
    renamed: list[Device]
    gone: list[Device]


class Directory:
    def __init__(self, base: str) -> None:
        self.settings = Settings()
        self.devices: dict[str, Device] = {}
        self.by_topic: dict[str, Device] = {}
        self.things: dict[str, Thing] = {}
        self.groups: dict[str, groups.Group] = {}
        """The groups that are things, by address."""
        self._base = base
        self._network = base[:MOST_OF_BASE]
        self._left_out: set[tuple[str, str]] = set()
        self._groups: list[GroupEntry] = []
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
        things = tuple(it.describe() for it in self.things.values())
        things += tuple(group.describe() for group in self.groups.values())
        return InventoryChanged(things, identities, self._skipped)

    def take_devices(self, entries: list[Listed]) -> DeviceChanges:
        changes = DeviceChanges([], [], [])
        before, self.devices = self.devices, {}
        for entry in entries:
            if isinstance(entry, Coordinator):
                # Every Zigbee2MQTT numbers its groups from 1, and a stick may have been cloned.
                self._network = f"{entry.ieee}/{self._base[:MOST_OF_BASE]}"
                continue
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
        self._make_groups()
        self._apply_settings()
        return changes

    def take_groups(self, listed: list[GroupEntry]) -> None:
        self._groups = listed
        self._make_groups()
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

    def _make_groups(self) -> None:
        self.groups, left_out = {}, set()
        for listed in self._groups:
            try:
                if group := groups.as_thing(listed, self.devices, self._network):
                    self.groups[group.address] = group
            except groups.Unusable as why:
                left_out.add((listed.friendly_name, str(why)))
        for name, reason in left_out - self._left_out:
            log.warning("Leaving out the group %.80r: %.200r", name, reason)
        self._left_out = left_out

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
