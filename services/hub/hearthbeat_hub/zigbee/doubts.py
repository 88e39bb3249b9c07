"""Things that may have changed unseen, and the reads that the driver makes to find out."""

import math
from collections.abc import Sequence
from datetime import timedelta

from hearthbeat_hub.route import Doubted, RouteEvent
from hearthbeat_hub.zigbee.device import Device, Thing
from hearthbeat_hub.zigbee.open_read import main_keys
from hearthbeat_hub.zigbee.reads import Reads

RETRY = timedelta(milliseconds=500).total_seconds()
# After a power cut every bulb is read at once, and some reads find the radio busy.
READ_AGAIN = timedelta(seconds=10).total_seconds()
MOST_READS = 3


class Doubts:
    def __init__(self, reads: Reads) -> None:
        self._reads = reads
        self._due: dict[Thing, float] = {}
        self._reads_left: dict[Thing, int] = {}
        # For each thing that is fading, what to read once it is at rest, and when that is.
        self._fading: dict[Thing, tuple[float, list[str]]] = {}
        self._next = math.inf

    def raise_about(self, device: Device, at: float, fade: float = 0) -> list[RouteEvent]:
        """Mark all the device's controls as doubted, and plan to read them at `at`."""
        events: list[RouteEvent] = []
        for thing in device.things.values():
            controls = [key for key, field in thing.fields.items() if field.settable and field.main]
            if not controls:
                continue
            events.append(Doubted(thing.address))
            keys = [key for key in main_keys(thing) if key in controls]
            thing.doubt(*controls)
            if keys and not device.listing.sleepy:
                self.read(thing, keys, at)
                if fade:
                    self._fading[thing] = at + fade + RETRY, keys
        return events

    def read(self, thing: Thing, keys: Sequence[str], at: float) -> None:
        thing.doubt(*keys)
        self._due[thing] = min(at, self._due.get(thing, at))
        self._reads_left[thing] = MOST_READS
        self._next = min(self._next, at)

    def forget(self, device: Device) -> None:
        for thing in device.things.values():
            self._due.pop(thing, None)
            self._reads_left.pop(thing, None)
            self._fading.pop(thing, None)

    def next_due(self) -> float:
        return self._next

    def tick(self, now: float) -> None:
        if now < self._next:
            return
        for thing in [thing for thing, (at, _) in self._fading.items() if at <= now]:
            self.read(thing, self._fading.pop(thing)[1], now)
        for thing in [thing for thing, at in self._due.items() if at <= now]:
            keys = [key for key in thing.doubted if self._reads.can_ask(thing, key)]
            left = self._reads_left[thing]
            if not (keys and left) or (left < MOST_READS and thing.device.unreachable):
                del self._due[thing], self._reads_left[thing]
            elif self._reads.check(thing, keys, now):
                self._due[thing], self._reads_left[thing] = now + READ_AGAIN, left - 1
            else:
                self._due[thing] = now + RETRY
        dues = (*self._due.values(), *(at for at, _ in self._fading.values()))
        self._next = min(dues, default=math.inf)
