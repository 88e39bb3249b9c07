"""Groups announcements into devices, and finds which entities a message's topic concerns."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from hearthbeat_hub.discovery.entities import Announcement, Format, Presence
from hearthbeat_hub.discovery.subscriptions import is_filter, pattern
from hearthbeat_hub.discovery.things import BoundEntity, Device, Thing
from hearthbeat_hub.route import InventoryChanged, Skipped

_Listener = TypeVar("_Listener")
# Scripts that announce a Shelly for Home Assistant name each of its channels `MAC-N`.
_LEADING_MAC = re.compile("mqtt:([0-9a-f]{12})(?:-.*)?", re.IGNORECASE)
# Zigbee2MQTT takes a device's commands on many topics under its base, and announces only one.
_BRIDGE_STATE = "/bridge/state"


class TopicIndex(Generic[_Listener]):
    """Finds what was added under a topic, or under a filter that matches the topic."""

    def __init__(self) -> None:
        self.by_topic: dict[str, list[_Listener]] = {}
        self._filters: list[tuple[re.Pattern[str], list[_Listener]]] = []

    def add(self, topic: str, listener: _Listener) -> None:
        if (listeners := self.by_topic.get(topic)) is None:
            listeners = self.by_topic[topic] = []
            if is_filter(topic):
                self._filters.append((re.compile(pattern(topic)), listeners))
        if listener not in listeners[-1:]:
            listeners.append(listener)

    def of(self, topic: str) -> Sequence[_Listener]:
        found = self.by_topic.get(topic, [])
        for wildcard, listeners in self._filters:
            if wildcard.fullmatch(topic):
                found = found + listeners
        return found


class Directory:
    def __init__(self) -> None:
        self.devices: dict[str, Device] = {}
        self.things: dict[str, Thing] = {}
        self.parts = TopicIndex[tuple[str, BoundEntity]]()
        self.speakers = TopicIndex[Device]()
        self.presences = TopicIndex[Presence]()
        self.bridges: frozenset[str] = frozenset()
        """The presence topics that stand for several devices."""

    @property
    def topics(self) -> list[str]:
        return [*self.presences.by_topic, *self.speakers.by_topic, *self.parts.by_topic]

    def hears(self, topic: str) -> bool:
        """Whether a message on the topic tells of a device, or is meant for a bridge."""
        states = (it for it in self.presences.by_topic if it.endswith(_BRIDGE_STATE))
        bases = tuple(f"{it.removesuffix(_BRIDGE_STATE)}/" for it in states)
        heard = self.parts.of(topic) or self.speakers.of(topic) or self.presences.of(topic)
        return bool(heard) or topic.startswith(bases)

    def rebuild(self, announcements: Iterable[Announcement]) -> None:
        before, self.devices = self.devices, {}
        for key, group in _by_device(announcements).items():
            used = [each for each in group if each.format == group[0].format]
            identities = tuple({i: None for each in group for i in each.hardware.identities})[:16]
            old = before.get(key)
            same = old and (old.announcements, old.identities) == (used, identities)
            self.devices[key] = old if old and same else Device(key, used, identities, old)
        self._index()

    def inventory(self, skipped: Iterable[Skipped]) -> InventoryChanged:
        crowded = (
            Skipped(device.hardware.name, f"{device.left_out} of its entities are too many")
            for device in self.devices.values()
            if device.left_out
        )
        unread = (
            Skipped(f"{thing.info.name}, {field}", fault.why)
            for thing in self.things.values()
            for field, fault in thing.faults.items()
        )
        return InventoryChanged(
            tuple(thing.info for thing in self.things.values()),
            {address: thing.device.identities for address, thing in self.things.items()},
            (*skipped, *crowded, *unread),
        )

    def _index(self) -> None:
        self.things = {t.address: t for device in self.devices.values() for t in device.things}
        self.parts, self.speakers, self.presences = TopicIndex(), TopicIndex(), TopicIndex()
        users: Counter[str] = Counter()
        known: set[Presence] = set()
        for device in self.devices.values():
            for topic in device.hardware.own_topics:
                self.speakers.add(topic, device)
            presences = {p for t in device.things for listed, _ in t.presences for p in listed}
            users.update({presence.topic for presence in presences})
            for presence in presences - known:
                self.presences.add(presence.topic, presence)
            known |= presences
            for part in (part for thing in device.things for part in thing.parts):
                for topic in {*part.entity.command_topics, *(p.topic for p in part.entity.points)}:
                    self.parts.add(topic, (topic, part))
        self.bridges = frozenset(topic for topic, count in users.items() if count > 1)


def _by_device(announcements: Iterable[Announcement]) -> dict[str, list[Announcement]]:
    """Group the announcements that share an identity, with the best format first in each group.

    The result does not depend on the order in which they came.
    """

    def fullest_first(announcement: Announcement) -> tuple[int, bool, int, tuple[str, ...]]:
        identities = announcement.hardware.identities
        return announcement.format, identities[0].startswith("mqtt:"), -len(identities), identities

    keys: dict[str, str] = {}
    readable: set[str] = set()
    groups: dict[str, list[Announcement]] = defaultdict(list)
    for announcement in sorted(announcements, key=fullest_first):
        identities = announcement.hardware.identities
        key = identities[0]
        if announcement.format is not Format.HOME_ASSISTANT:
            readable.add(key)
        elif (mac := _LEADING_MAC.fullmatch(key)) and mac[1].lower() in readable:
            key = mac[1].lower()
        else:
            key = next((keys[each] for each in identities if each in keys), key)
        for each in identities:
            keys.setdefault(each, key)
        groups[key].append(announcement)
    return dict(sorted(groups.items()))
