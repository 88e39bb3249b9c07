"""Whether a device is connected, going by its last will, availability topics and `expire_after`."""

import math
from datetime import timedelta
from typing import NamedTuple

from hearthbeat_hub.discovery.directory import Directory
from hearthbeat_hub.discovery.entities import AvailabilityMode, Presence
from hearthbeat_hub.discovery.jinja import TemplateFault
from hearthbeat_hub.discovery.payloads import Payload
from hearthbeat_hub.discovery.templates import RETRY_TEMPLATE
from hearthbeat_hub.discovery.things import Thing
from hearthbeat_model.state import ReadOutcome

# A device's restart, or a lost Wi-Fi link, takes less than this.
BLIP = timedelta(seconds=30).total_seconds()
# The hub's outage may have been the broker's, and devices wait up to this long to try again.
RECONNECTING = timedelta(minutes=2).total_seconds()
# For this long after it starts, a bridge may be repeating all the states that it remembers.
REPLAYING = timedelta(minutes=1).total_seconds()
LONGEST_MESSAGE = 4096
MOST_TOPICS = 10_000


class _Status(NamedTuple):
    online: bool
    at: float


class Presences:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        # An entity may be announced after the broker has sent the topic that it shares.
        self._messages: dict[str, tuple[bytes, float]] = {}
        self._words: dict[Presence, _Status] = {}
        self._failed_at: dict[Presence, float] = {}
        self._returned_at: dict[str, float] = {}
        self._connected_at = -math.inf

    def connected(self, now: float) -> None:
        self._messages.clear()
        self._words.clear()
        self._connected_at = now

    def rebuilt(self) -> None:
        listed = {p for each in self._directory.presences.by_topic.values() for p in each}
        self._words = {p: word for p, word in self._words.items() if p in listed}
        self._failed_at = {p: at for p, at in self._failed_at.items() if p in listed}
        for topic, (raw, at) in self._messages.items():
            payload = Payload(raw)
            for presence in self._directory.presences.of(topic):
                if presence not in self._words:
                    self._weigh(presence, payload, at)

    def take(self, topic: str, payload: bytes, retained: bool, now: float) -> list[Presence]:
        """Note an availability message.

        Returns the presences that turned from offline to online.
        """
        if len(payload) > LONGEST_MESSAGE:
            return []
        if topic in self._messages or len(self._messages) < MOST_TOPICS:
            self._messages[topic] = payload, now
        returned, message = [], Payload(payload)
        for presence in self._directory.presences.of(topic):
            before = self._words.get(presence)
            if self._weigh(presence, message, now) and not retained:
                if not (before and before.online):
                    self._returned_at[presence.topic] = now
                returned += [presence] if before and not before.online else []
        return returned

    def replaying(self, thing: Thing, now: float) -> bool:
        return any(
            now < self._returned_at.get(presence.topic, -math.inf) + REPLAYING
            for presences, _ in thing.presences
            for presence in presences
            if self._is_a_bridges(presence, thing)
        )

    def may_be_reconnecting(self, now: float) -> bool:
        return now < self._connected_at + RECONNECTING

    def absence(self, thing: Thing, now: float) -> tuple[ReadOutcome, str] | None:
        """The outcome and reason of a read, if the thing stays silent.

        Returns None if nothing suggests that the thing is gone.
        """
        device = thing.device
        offline = [self._offline(*rule) for rule in thing.presences]
        if offline and all(offline):
            said = [presence for each in offline for presence in each]
            since = max(self._words[presence].at for presence in said)
            if device.heard_at <= since:
                if any(self._is_a_bridges(presence, thing) for presence in said):
                    return ReadOutcome.BUSY, "bridge_offline"
                if now < since + BLIP or self.may_be_reconnecting(now):
                    return ReadOutcome.BUSY, "reconnecting"
                return ReadOutcome.NO_ANSWER, "no_answer"
        quiet_since = max(device.heard_at, self._connected_at + RECONNECTING)
        if device.expires_after and now > quiet_since + device.expires_after + BLIP:
            return ReadOutcome.NO_ANSWER, "no_answer"
        return None

    def _is_a_bridges(self, presence: Presence, thing: Thing) -> bool:
        """Whether the topic tells of a bridge in front of the thing, and not of its own device.

        A device that can be asked has its own will, even if others are reached through it.
        """
        return presence.topic in self._directory.bridges and not thing.device.hardware.question

    def _weigh(self, presence: Presence, payload: Payload, now: float) -> bool:
        """Store what the message says of this presence. Returns whether it says online."""
        if now < self._failed_at.get(presence, -math.inf) + RETRY_TEMPLATE:
            return False
        try:
            text = presence.finder.find(payload)
        except TemplateFault:
            self._failed_at[presence] = now
            return False
        if text in (presence.online, presence.offline):
            online, before = text == presence.online, self._words.get(presence)
            if before is None or before.online != online:
                self._words[presence] = _Status(online, now)
        return text == presence.online

    def _offline(self, presences: tuple[Presence, ...], needs: AvailabilityMode) -> list[Presence]:
        """The presences that make an entity unavailable. Those with no message yet are ignored."""
        said = [presence for presence in presences if presence in self._words]
        offline = [presence for presence in said if not self._words[presence].online]
        if not offline or needs is AvailabilityMode.ALL:
            return offline
        if needs is AvailabilityMode.ANY:
            return offline if len(offline) == len(said) else []
        return offline if max(said, key=lambda each: self._words[each].at) in offline else []
