"""Telling when a message is only Zigbee2MQTT's cache again.

It publishes every cached state between its `online` and the log line that says it has started, and
again after Home Assistant's start. It also publishes one at a rename and at a firmware check.

Without that log line, a replay shows by its breadth: most of the home speaks in the same moment.
"""

import math
from datetime import timedelta

from hearthbeat_hub.route import Reported, RouteEvent
from hearthbeat_hub.zigbee.codecs import Payload
from hearthbeat_hub.zigbee.device import Device, Readings

# The replay comes at once after a start or a rename, or later if extensions are slow to start.
PROMPT_REPLAY = timedelta(seconds=3).total_seconds()
LATE_REPLAY = timedelta(seconds=30).total_seconds()
# The log line that ends a start follows the last replayed state within this time.
QUIET = timedelta(milliseconds=400).total_seconds()
# Replayed states follow each other within this.
BURST_GAP = timedelta(milliseconds=100).total_seconds()


class Replays:
    def __init__(self) -> None:
        self.devices = 0
        self.end_is_logged = True
        self._starting_since = -math.inf
        # When the hub found Zigbee2MQTT online, with no way to tell for how long it had been.
        self._found_at = -math.inf
        self._held: dict[Device, list[RouteEvent]] = {}
        self._held_since = self.due = math.inf
        self._burst, self._last_held = 0, -math.inf

    def online(self, now: float, *, retained: bool) -> None:
        if retained or not self.end_is_logged:
            self._found_at = now
        if not retained:
            self._starting_since = now

    def started(self) -> None:
        self._discard()
        self._starting_since = self._found_at = -math.inf

    def is_one(self, device: Device, message: Payload, fresh: Readings, now: float) -> bool:
        """Whether the message is certainly a replay of the cache."""
        if not fresh and message.get("update", device.firmware) != device.firmware:
            return True
        if fresh and not device.cached:
            return False
        if device.last_message <= device.renamed_at and now < device.renamed_at + PROMPT_REPLAY:
            device.renamed_at = -math.inf
            return True
        if not device.cached:
            return False
        # A link quality is there once the device has been heard since Zigbee2MQTT started.
        unheard = message.get("linkquality") is None and not device.options.hides("linkquality")
        if device.last_message < self._starting_since:
            return now < self._starting_since + (LATE_REPLAY if unheard else PROMPT_REPLAY)
        return unheard and self._may_be_starting(device, now)

    def screen(
        self, device: Device, events: list[RouteEvent], now: float, *, first: bool
    ) -> list[RouteEvent]:
        """Hold back a message's events while it may still turn out to be part of a replay."""
        unproven = first or (not self.end_is_logged and device.last_message < self._starting_since)
        if not (unproven and events and device.cached and self._may_be_starting(device, now)):
            return events
        self._held[device] = events
        self._burst = self._burst + 1 if now < self._last_held + BURST_GAP else 1
        self._last_held = now
        self._held_since = min(self._held_since, now)
        self.due = min(now + QUIET, self._held_since + PROMPT_REPLAY)
        return []

    def release(self, device: Device) -> list[RouteEvent]:
        return self._held.pop(device, [])

    def tick(self, now: float) -> list[RouteEvent]:
        if now < self.due:
            return []
        in_time = not self.end_is_logged or self._held_since < self._found_at + PROMPT_REPLAY
        if in_time and self._burst > max(self.devices / 2, 1):
            self._discard()
        return [event for events in self._take().values() for event in events]

    def _take(self) -> dict[Device, list[RouteEvent]]:
        held, self._held = self._held, {}
        self._held_since = self.due = math.inf
        return held

    def _discard(self) -> None:
        for device, events in self._take().items():
            things = {thing.address: thing for thing in device.things.values()}
            for event in events:
                if isinstance(event, Reported):
                    things[event.address].assume(event.state)

    def _may_be_starting(self, device: Device, now: float) -> bool:
        return device.last_message < self._found_at and now < self._found_at + LATE_REPLAY
