"""A Zigbee2MQTT group as a thing: one broadcast that its members' lamps, plugs or blinds obey."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from hearthbeat_hub.zigbee import bridge
from hearthbeat_hub.zigbee.device import AMBIGUOUS_NAME, Device, Thing
from hearthbeat_hub.zigbee.field import Field
from hearthbeat_hub.zigbee.translator import Unwritable
from hearthbeat_model.document import MAX_NAME_LENGTH
from hearthbeat_model.fields import capabilities_of
from hearthbeat_model.state import Limit, State
from hearthbeat_model.thing_messages import ThingInfo

# Zigbee2MQTT keeps this group for itself, to hear remotes.
DEFAULT_BIND_GROUP = 901
# The properties that a group takes, by field.
_PROPERTIES = {
    "light.on": ("state",),
    "light.brightness": ("brightness",),
    "light.colorTemp": ("color_temp",),
    "light.color": ("color",),
    "switch.on": ("state",),
    "cover.position": ("position", "state"),
    "cover.tilt": ("tilt",),
}
# The properties that an optimistic group publishes as if its members had reported them.
ECHOED = frozenset({"state", "brightness", "color_temp", "color"})


class Unusable(ValueError):
    """The group is left out, because the hub could not follow the effects of a write to it."""


@dataclass(frozen=True, slots=True)
class Group:
    address: str
    id: int
    name: str
    members: tuple[Thing, ...]
    fields: tuple[str, ...]
    """The fields that can be set on every member."""

    @property
    def topic_name(self) -> str:
        plain = re.fullmatch(r"[^+#\x00]+", self.name) and not AMBIGUOUS_NAME.search(self.name)
        return self.name if plain else str(self.id)

    def describe(self) -> ThingInfo:
        return ThingInfo(
            address=self.address,
            name=(self.name or f"Group {self.id}")[:MAX_NAME_LENGTH],
            capabilities=capabilities_of(self.fields),
            fields=self.fields,
            limits={key: limit for key in self.fields if (limit := self._limit(key))},
            members=tuple(member.address for member in self.members),
        )

    def encode(self, set: State, fade: float | None) -> dict[str, object]:
        if not set.keys() <= {*self.fields}:
            raise Unwritable("unsupported_field")
        model = self.members[0]
        payload = model.device.translator.encode(model.gang, share_of(model, set))
        # Zigbee2MQTT may take any lamp's converter, and some refuse a write with a transition.
        lamps = [member for member in self.members if "light.on" in member.fields]
        if fade is not None and lamps and all(lamp.device.listing.fades for lamp in lamps):
            payload["transition"] = fade
        return {_without_gang(model, name): value for name, value in payload.items()}

    def within_limits(self, set: State) -> State:
        """Zigbee2MQTT keeps a group's white within the range that all its lamps have."""
        white, limit = set.get("light.colorTemp"), self._limit("light.colorTemp")
        if not (isinstance(white, int | float) and limit and limit.min and limit.max):
            return set
        return set | {"light.colorTemp": round(min(max(white, limit.min), limit.max))}

    def _limit(self, key: str) -> Limit | None:
        limits = [f.limit for member in self.members if (f := _field(member, key)) and f.limit]
        low = max((limit.min for limit in limits if limit.min is not None), default=None)
        high = min((limit.max for limit in limits if limit.max is not None), default=None)
        return limits[0].model_copy(update={"min": low, "max": high}) if limits else None


def share_of(member: Thing, set: State) -> State:
    """The part of a group's write that applies to this member, under the member's field names."""
    return {known.key: value for key, value in set.items() if (known := _field(member, key))}


def as_thing(
    listed: bridge.GroupEntry, devices: Mapping[str, Device], network: str
) -> Group | None:
    """Make a thing of a group. Returns None for a group with nothing to control."""
    if listed.id == DEFAULT_BIND_GROUP:
        return None
    members: dict[Thing, None] = {}
    for member in listed.members:
        if not (device := devices.get(member.ieee_address)):
            continue
        if device.listing.layout.is_lock:
            raise Unusable(f"{device.listing.name} is a lock")
        controls = {gang: thing for gang, thing in device.things.items() if _has_controls(thing)}
        gang = device.listing.gangs.get(member.endpoint or 0, "")
        if gang not in controls and len(controls) > 1:
            raise Unusable(f"it is unclear which gang of {device.listing.name} is in it")
        if controls:
            members[controls.get(gang) or next(iter(controls.values()))] = None
    if not members:
        return None
    fields = [key for key in _PROPERTIES if _is_shared(key, list(members))]
    if not fields:
        raise Unusable("its members have no control in common")
    address = f"{network}/group/{listed.id}"
    return Group(address, listed.id, listed.friendly_name, tuple(members), tuple(fields))


def _has_controls(thing: Thing) -> bool:
    return any(known.settable and known.main for known in thing.fields.values())


def _is_shared(key: str, members: list[Thing]) -> bool:
    names = {
        _without_gang(member, known.asked_as) if (known := _field(member, key)) else None
        for member in members
    }
    named = any(key in member.fields for member in members)
    return named and len(names) == 1 and names <= {*_PROPERTIES[key]}


def _field(member: Thing, key: str) -> Field | None:
    known = member.fields.get(key)
    if known is None and key == "light.on":
        known = member.fields.get("switch.on")
    return known if known and known.settable else None


def _without_gang(member: Thing, name: str) -> str:
    """A device with one gang may still have a suffix on its properties."""
    names = (member.gang, *member.device.listing.gangs.values())
    return next((name.removesuffix(f"_{n}") for n in names if n and name.endswith(f"_{n}")), name)
