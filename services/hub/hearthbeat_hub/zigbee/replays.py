"""Telling when a message is only Zigbee2MQTT's cache again.

It publishes every cached state between its `online` and the log line that says it has started, and
again after Home Assistant's start. It also publishes one at a rename and at a firmware check.
"""

import math
from datetime import timedelta

from hearthbeat_hub.route import Reported, RouteEvent
from hearthbeat_hub.zigbee.codecs import Payload
from hearthbeat_hub.zigbee.device import Device, Readings

# The replay comes at once after a start or a rename, or later if extensions are slow to start.
PROMPT_REPLAY = timedelta(seconds=3).total_seconds()
LATE_REPLAY = timedelta(seconds=30).total_seconds()
# The log line follows the last replayed state within this.
QUIET = timedelta(milliseconds=400).total_seconds()


class Replays:
    def __init__(self) -> None:
        self._starting_since = -math.inf
        # When the hub found Zigbee2MQTT online, with no way to tell for how long it had been.
        self._found_at = -math.inf
        self._held: dict[Device, list[RouteEvent]] = {}
        self._held_since = self.due = math.inf

    def online(self, now: float, *, retained: bool) -> None:
        if retained:
            self._found_at = now
        else:
            self._starting_since = now

    def started(self) -> None:
        for device, events in self._held.items():
            things = {thing.address: thing for thing in device.things.values()}
            for event in events:
                if isinstance(event, Reported):
                    things[event.address].assume(event.state)
        self._held.clear()
        self._starting_since = self._found_at = -math.inf
        self._held_since = self.due = math.inf

    def is_one(self, device: Device, message: Payload, news: Readings, now: float) -> bool:
        if not news and message.get("update", device.firmware) != device.firmware:
            return True
        if news and not device.cached:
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

    def screen(self, device: Device, events: list[RouteEvent], now: float) -> list[RouteEvent]:
        """Keep back what a message shows, if the next moment may yet show it to be a replay."""
        if not (events and device.cached and self._may_be_starting(device, now)):
            return events
        self._held[device] = events
        self._held_since = min(self._held_since, now)
        self.due = min(now + QUIET, self._held_since + PROMPT_REPLAY)
        return []

    def release(self, device: Device) -> list[RouteEvent]:
        return self._held.pop(device, [])

    def tick(self, now: float) -> list[RouteEvent]:
        if now < self.due:
            return []
        held, self._held = self._held, {}
        self._held_since = self.due = math.inf
        return [event for events in held.values() for event in events]

    def _may_be_starting(self, device: Device, now: float) -> bool:
        return device.last_message < self._found_at and now < self._found_at + LATE_REPLAY
