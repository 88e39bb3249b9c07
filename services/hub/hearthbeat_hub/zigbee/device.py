"""One physical device: its things, its open writes, and which of its readings are its own word."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from hearthbeat_hub.route import LOCK_BETWEEN
from hearthbeat_hub.zigbee.bridge import Listing
from hearthbeat_hub.zigbee.codecs import Payload
from hearthbeat_hub.zigbee.exposes import Field
from hearthbeat_hub.zigbee.radio import GIVEN_UP
from hearthbeat_model.document import MAX_NAME_LENGTH
from hearthbeat_model.state import Capability, Value, capability_of
from hearthbeat_model.thing_messages import ThingInfo

# A read waits this long for a write's echo, and this long after a write that has none.
ECHO_WAIT = timedelta(seconds=1).total_seconds()
WRITE_WAIT = timedelta(milliseconds=100).total_seconds()
MOST_OPEN_WRITES = 256
# Zigbee2MQTT would take such a name apart wrongly in a `/set` or `/get` topic.
AMBIGUOUS_NAME = re.compile("^bridge|/[gs]et(/|$)")

Readings = dict["Thing", dict[str, Value]]


@dataclass(eq=False, slots=True)
class Thing:
    address: str
    gang: str
    device: "Device"
    fields: Mapping[str, Field]
    # What Zigbee2MQTT last published, true or not.
    published: dict[str, Value] = field(default_factory=dict)
    # Fields that may have changed without the device saying so. The next read asks for them.
    doubted: tuple[str, ...] = ()
    # Readings that changed in a replay. The sensor's own report of them would look like no change.
    replayed: tuple[str, ...] = ()

    def same(self, key: str, wanted: Value, reported: Value) -> bool:
        try:
            return self.fields[key].codec.same(wanted, reported)
        except (KeyError, ValueError):
            return False

    def doubt(self, *keys: str) -> None:
        self.doubted = tuple(dict.fromkeys((*self.doubted, *keys)))

    def describe(self) -> ThingInfo:
        listing = self.device.listing
        actions = None if self.gang else listing.layout.actions
        capabilities = dict.fromkeys(Capability(capability_of(key)) for key in self.fields)
        suffix = f" {self.gang}" if self.gang else ""
        return ThingInfo(
            address=self.address,
            name=(listing.name[: MAX_NAME_LENGTH - len(suffix)] + suffix)[:MAX_NAME_LENGTH],
            capabilities=(*capabilities, *(() if actions is None else (Capability.BUTTON,))),
            fields=tuple(key for key, field in self.fields.items() if field.settable),
            readings=tuple(key for key, field in self.fields.items() if field.sensed),
            actions=actions or (),
            sleepy=listing.sleepy,
            vendor=listing.vendor[:MAX_NAME_LENGTH],
            model=listing.model[:MAX_NAME_LENGTH],
        )


@dataclass(eq=False, slots=True)
class Write:
    """A `/set` that may yet echo or fail. Another client's has no `thing`."""

    sent: float
    echoes: bool
    thing: Thing | None = None
    wanted: Mapping[str, Value] = field(default_factory=dict)

    def is_echoed_by(self, readings: Readings) -> bool:
        if self.thing is None:
            return True
        thing, shown = self.thing, readings.get(self.thing, {})
        # Zigbee2MQTT drops the brightness of a lamp that it switches off.
        wanted = {"light.on": False} if self.wanted.get("light.on") is False else self.wanted
        return all(key in shown and thing.same(key, wanted[key], shown[key]) for key in wanted)


class Device:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.things = {
            gang: Thing(f"{listing.ieee}/{gang}" if gang else listing.ieee, gang, self, fields)
            for gang, fields in listing.layout.gangs.items()
        }
        # `cached`: every message repeats all fields. `echoes`: a write comes back as if it were a
        # report. `optimistic`: that, or a write to one of its groups does.
        self.cached = self.echoes = self.optimistic = True
        self.last_message = -math.inf
        self.renamed_at = -math.inf
        self.own_sets_on_the_way = 0
        self.writes: list[Write] = []
        self._failed_write_at = -math.inf

    @property
    def topic_name(self) -> str:
        name = self.listing.name
        return self.listing.ieee if AMBIGUOUS_NAME.search(name) else name

    def decode(self, message: Payload) -> Readings:
        readings: Readings = {}
        by_property = self.listing.layout.by_property
        for name, raw in message.items():
            for gang, known in by_property.get(name, ()):
                if (value := known.codec.decode(raw, message)) is not None:
                    readings.setdefault(self.things[gang], {})[known.key] = value
        return readings

    def absorb(self, readings: Readings, now: float) -> Readings:
        """Keep what was published, and return the part that is not merely the cache again."""
        self.last_message = now
        if not self.cached:
            return readings
        news: Readings = {}
        for thing, state in readings.items():
            before, thing.published = thing.published, state
            if changed := {key: value for key, value in state.items() if before.get(key) != value}:
                news[thing] = changed
        return news

    def open_write(self, write: Write) -> None:
        self.writes.append(write)
        del self.writes[:-MOST_OPEN_WRITES]

    def take_echo(self, readings: Readings, now: float) -> Write | None:
        """Close the write that this message echoes, and any before it."""
        self.writes = [write for write in self.writes if write.sent + GIVEN_UP > now]
        for index, write in enumerate(self.writes):
            if write.echoes and write.is_echoed_by(readings):
                del self.writes[: index + 1]
                return write
        return None

    def take_failed(self, key: str, now: float) -> Write | None:
        # The keys that did not fail are echoed just after the log line.
        self._failed_write_at = now
        self.writes = [write for write in self.writes if write.sent + GIVEN_UP > now]
        for write in self.writes:
            thing = write.thing
            if not thing or any(thing.fields[k].asked_as.startswith(key) for k in write.wanted):
                self.writes.remove(write)
                return write
        return None

    def readable_at(self) -> float:
        """When a `/get` would no longer race a write."""
        waits = (write.sent + (ECHO_WAIT if write.echoes else WRITE_WAIT) for write in self.writes)
        return max((self._failed_write_at + WRITE_WAIT, *waits))


def asked_key(key: str) -> str:
    """The field that a read names to learn this one."""
    return "lock.locked" if key in (LOCK_BETWEEN, "lock.jammed") else key
