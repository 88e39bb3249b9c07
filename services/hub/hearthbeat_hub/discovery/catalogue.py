"""The announcements that are in force, and why the others were skipped.

They are stored across a restart. A broker may have lost its retained messages, and a dead device
does not announce itself again: it must stay in the home to be found dead.
"""

import logging
import re
from collections.abc import Iterator

from pydantic import ValidationError
from pydantic_core import from_json

from hearthbeat_hub.discovery.entities import Announcement
from hearthbeat_hub.discovery.home_assistant import announcements as home_assistant
from hearthbeat_hub.discovery.shelly import announcements as shelly
from hearthbeat_hub.discovery.shelly.rpc import SOURCES
from hearthbeat_hub.discovery.tasmota import announcements as tasmota
from hearthbeat_hub.route import Skipped
from hearthbeat_hub.route_records import RouteRecords
from hearthbeat_model.home_topics import topic_matches

log = logging.getLogger(__name__)

LARGEST = 256 * 1024
MOST = 10_000
MOST_BYTES = 16 * 1024 * 1024
MOST_SKIPPED = 100
# A stored record's first byte says whether the broker was seen to retain the announcement.
_RETAINED, _LIVE = b"R", b"L"


class Catalogue:
    def __init__(self, prefix: str, kept: RouteRecords) -> None:
        self.searches = [tasmota.SEARCH] + [
            (f"{prefix}/{platform}/+/config", f"{prefix}/{platform}/+/+/config")
            for platform in home_assistant.SEARCHED
        ]
        platforms = "|".join(home_assistant.SEARCHED)
        self._place = re.compile(f"{re.escape(prefix)}/((?:{platforms})(?:/[^/]+){{1,2}})/config")
        self._kept = kept
        self.announcements: dict[str, Announcement] = {}
        self._reserved: dict[str, tuple[str, ...]] = {}
        self._sizes: dict[str, int] = {}
        self._bytes = 0
        self._faults: dict[str, str] = {}
        self._retained: set[str] = set()
        # Topics whose latest announcement is bad, so that an earlier one is still in force.
        self._superseded: set[str] = set()
        self.unseen: set[str] = set()
        """Topics that the broker once retained, and has not sent on this connection."""

    @property
    def skipped(self) -> Iterator[Skipped]:
        return (Skipped(topic[:200], why) for topic, why in sorted(self._faults.items()))

    def is_for(self, topic: str) -> bool:
        return bool(self._place.fullmatch(topic) or tasmota.TOPIC.fullmatch(topic))

    def reserves(self, topic: str) -> bool:
        return any(topic_matches(it, topic) for each in self._reserved.values() for it in each)

    def restore(self) -> None:
        for topic in self._kept.names():
            record = self._kept.recall(topic)
            known = self.is_for(topic) or topic.startswith(SOURCES)
            if known and record[1:] and self._read(topic, record[1:]):
                self._retained |= {topic} if record[:1] == _RETAINED else set()
            else:
                self._kept.forget(topic)

    def recall(self, topic: str) -> bytes:
        return self._kept.recall(topic)[1:]

    def connected(self) -> None:
        self.unseen = set(self._retained)

    def take(self, topic: str, payload: bytes, retained: bool) -> bool:
        """Store an announcement, or withdraw it if it is empty.

        Returns whether anything changed.
        """
        self.unseen.discard(topic)
        if not payload:
            return self.forget(topic)
        changed = payload != self.recall(topic) or topic in self._superseded
        if changed and not self._read(topic, payload):
            self._superseded |= {topic} if topic in self._sizes else set()
        else:
            self._superseded.discard(topic)
            self._retained |= {topic} if retained else set()
            self._kept.keep(topic, (_RETAINED if topic in self._retained else _LIVE) + payload)
            if changed and (found := tasmota.TOPIC.fullmatch(topic)) and found[2] == "sensors":
                config = f"{found[1]}/config"
                if config not in self._faults and (kept := self.recall(config)):
                    self._read(config, kept)
        return changed

    def forget(self, topic: str) -> bool:
        known = topic in self._sizes or topic in self._faults
        self.announcements.pop(topic, None)
        self._reserved.pop(topic, None)
        self._faults.pop(topic, None)
        self._bytes -= self._sizes.pop(topic, 0)
        self._retained.discard(topic)
        self._superseded.discard(topic)
        self._kept.forget(topic)
        return known

    def broker_forgot(self) -> None:
        """The broker has lost its retained messages, so keep the announcements that it did not
        send.

        They were not withdrawn, and from now on their absence from the broker means nothing.
        """
        for topic in self.unseen:
            self._retained.discard(topic)
            self._kept.keep(topic, _LIVE + self.recall(topic))
        self.unseen = set()

    def _skip(self, topic: str, why: str) -> None:
        why = why[:300].replace("\x00", "")
        has_room = topic in self._faults or len(self._faults) < MOST_SKIPPED
        if has_room and self._faults.get(topic) != why:
            self._faults[topic] = why
            log.warning("Skipping %.200r: %r", topic, why)

    def _read(self, topic: str, payload: bytes) -> bool:
        """Parse an announcement. Returns False if it is unusable; the last good one then stays."""
        growth = len(payload) - self._sizes.get(topic, 0)
        try:
            if len(payload) > LARGEST:
                raise ValueError(f"it is larger than {LARGEST // 1024} KiB")
            too_many = topic not in self._sizes and len(self._sizes) >= MOST
            if too_many or self._bytes + growth > MOST_BYTES:
                raise ValueError("the hub has no room for more announcements")
            announcement = self._parse(topic, _json(payload))
            if announcement and announcement.faults and not announcement.entities:
                raise ValueError("; ".join(announcement.faults))
        except ValidationError as error:
            first = error.errors()[0]
            self._skip(topic, f"{'.'.join(map(str, first['loc'])) or 'it'}: {first['msg']}")
            return False
        except (ValueError, ArithmeticError) as error:
            self._skip(topic, str(error))
            return False
        if announcement and announcement.faults:
            self._skip(topic, "; ".join(announcement.faults))
        else:
            self._faults.pop(topic, None)
        if announcement and announcement.entities:
            self.announcements[topic] = announcement
        else:
            self.announcements.pop(topic, None)
        if announcement and announcement.reserved:
            self._reserved[topic] = announcement.reserved
        else:
            self._reserved.pop(topic, None)
        self._sizes[topic] = len(payload)
        self._bytes += growth
        return True

    def _parse(self, topic: str, document: object) -> Announcement | None:
        if topic.startswith(SOURCES):
            return shelly.parse(topic.removeprefix(SOURCES), document)
        if place := self._place.fullmatch(topic):
            return home_assistant.parse(place[1], document)
        if (found := tasmota.TOPIC.fullmatch(topic)) and found[2] == "config":
            sensors = self.recall(f"{found[1]}/sensors")
            return tasmota.parse(document, _json(sensors or b"{}"))
        return None


def _json(payload: bytes) -> object:
    try:
        return from_json(payload, allow_inf_nan=False, cache_strings=False)
    except ValueError as error:
        raise ValueError(f"it is not JSON: {error}") from None
