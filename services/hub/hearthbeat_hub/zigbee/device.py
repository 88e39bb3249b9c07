"""One physical device: its things, its open writes, and which of its values it really reported.

A *gang* is one separately controlled part of a device, and each gang is a thing. An *echo* is the
state that Zigbee2MQTT publishes after a write on the assumption that the device obeyed.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from hearthbeat_hub.route import LOCK_BETWEEN
from hearthbeat_hub.zigbee.bridge import Listing
from hearthbeat_hub.zigbee.codecs import Payload
from hearthbeat_hub.zigbee.field import VALVE, Field
from hearthbeat_hub.zigbee.radio import GIVEN_UP
from hearthbeat_hub.zigbee.settings import Options
from hearthbeat_hub.zigbee.translator import Translator
from hearthbeat_model.document import MAX_NAME_LENGTH
from hearthbeat_model.fields import capabilities_of
from hearthbeat_model.state import Capability, Value
from hearthbeat_model.thing_messages import ThingInfo
from hearthbeat_model.wanted_state import without_levels_if_off

# A read waits this long for a write's echo, and this long after a write that has none.
ECHO_WAIT = timedelta(seconds=1).total_seconds()
WRITE_WAIT = timedelta(milliseconds=100).total_seconds()
MOST_OPEN_WRITES = 256
# A device that repeated its state unasked within this time may well do so again during a read.
TALKATIVE = timedelta(seconds=10).total_seconds()
TIMER_SLACK = timedelta(milliseconds=500).total_seconds()
# Zigbee2MQTT would take such a name apart wrongly in a `/set` or `/get` topic.
AMBIGUOUS_NAME = re.compile("^bridge|/[gs]et(/|$)")
_ABOUT_THE_MESSAGE = frozenset({"linkquality", "last_seen", "elapsed"})
# The converters of these models drop the answer to a read of some setting, and leave no sign of
# that in the message. `make sweep` finds them.
_LOSES_SETTINGS = frozenset(
    {"4566702", "545D6102", "GL-C-007-2ID", "GL-C-008-2ID", "HE300_ZB", "QBKG21LM"}
    | {"SR-ZG9093TRV", "TS110E_1gang_2", "WT-A03E", "ZC0101"}
)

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
    # Fields whose value in Zigbee2MQTT's cache the device has not confirmed.
    assumed: tuple[str, ...] = ()
    # Fields that the last echo changed and that cannot be read.
    guessed: tuple[str, ...] = ()
    # Fields that were read, and whose answers are in the next message that is let through.
    owed: tuple[str, ...] = ()

    def same(self, key: str, wanted: Value, reported: Value) -> bool:
        try:
            return self.fields[key].codec.same(wanted, reported)
        except (KeyError, ValueError):
            return False

    def doubt(self, *keys: str) -> None:
        self.doubted = tuple(dict.fromkeys((*self.doubted, *keys)))

    def assume(self, keys: Iterable[str]) -> None:
        self.assumed = tuple(dict.fromkeys((*self.assumed, *keys)))

    def vouch(self, keys: Iterable[str]) -> None:
        """Note that the device itself has confirmed these fields."""
        if self.assumed or self.doubted:
            asked = {asked_key(key) for key in keys}
            self.assumed = tuple(key for key in self.assumed if asked_key(key) not in asked)
            self.doubted = tuple(key for key in self.doubted if key not in asked)

    def is_assumable(self, key: str) -> bool:
        """Whether a write, to the device or to a group, could put a value in this field."""
        known, device = self.fields[key], self.device
        return known.echoed and (device.grouped or device.options.assumes(known.reported_as))

    def describe(self) -> ThingInfo:
        listing = self.device.listing
        actions = None if self.gang else listing.layout.actions
        capabilities = (*capabilities_of(self.fields), *[Capability.BUTTON] * (actions is not None))
        suffix = f" {self.gang}" if self.gang else ""
        return ThingInfo(
            address=self.address,
            name=(listing.name[: MAX_NAME_LENGTH - len(suffix)] + suffix)[:MAX_NAME_LENGTH],
            capabilities=tuple(sorted(capabilities, key=lambda it: it is Capability.SETTING)),
            fields=tuple(key for key, field in self.fields.items() if field.settable),
            limits={key: f.limit for key, f in self.fields.items() if f.limit},
            readings=tuple(key for key, field in self.fields.items() if field.sensed),
            actions=actions or (),
            sleepy=listing.sleepy,
            vendor=listing.vendor[:MAX_NAME_LENGTH],
            model=listing.model[:MAX_NAME_LENGTH],
        )


@dataclass(eq=False, slots=True)
class Write:
    """A `/set` that may yet echo or fail. `thing` is None if another client sent it."""

    sent: float
    echoes: bool
    thing: Thing | None = None
    wanted: Mapping[str, Value] = field(default_factory=dict)

    def is_echoed_by(self, readings: Readings) -> bool:
        if self.thing is None:
            return True
        thing, shown = self.thing, readings.get(self.thing, {})
        # Zigbee2MQTT drops the brightness of a lamp that it switches off.
        wanted = without_levels_if_off(dict(self.wanted))
        options, names = (
            thing.device.options,
            {key: thing.fields[key].reported_as for key in wanted},
        )
        keys = [k for k in wanted if options.assumes(names[k]) and not options.hides(names[k])]
        keys = [key for key in keys if thing.fields[key].echoed]
        return all(key in shown and thing.same(key, wanted[key], shown[key]) for key in keys)


class Device:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.translator = Translator(listing.layout)
        self.things = {
            gang: Thing(f"{listing.ieee}/{gang}" if gang else listing.ieee, gang, self, fields)
            for gang, fields in self.translator.gangs.items()
        }
        self.options = Options()
        # Zigbee2MQTT's `cache_state` is on, so every message repeats all fields.
        self.cached = True
        # The device is in an optimistic group: a write to the group is published as the device's
        # state.
        self.grouped = False
        # Zigbee2MQTT's web page is on, and its writes do not pass the broker.
        self.unseen_writers = False
        # The last request that ended did not reach the device, which has not been heard since.
        self.unreachable = False
        # The properties that Zigbee2MQTT has said it has no converter to ask for.
        self.never_asked: tuple[str, ...] = ()
        self.firmware: object = None
        self._states: dict[str, object] = {}
        self._strays: dict[str, object] = {}
        self._unlisted: Payload = {}
        self._unlisted_before: Payload = {}
        self.last_message = self.last_own_message = self.repeated_at = -math.inf
        self.written_at = self.echoed_at = self.renamed_at = self.owed_until = -math.inf
        self.own_sets_on_the_way = 0
        self.writes: list[Write] = []
        self._failed_write_at = -math.inf

    @property
    def topic_name(self) -> str:
        name = self.listing.name
        return self.listing.ieee if AMBIGUOUS_NAME.search(name) else name

    @property
    def model(self) -> str:
        return f"{self.listing.vendor}/{self.listing.model}"

    @property
    def optimistic(self) -> bool:
        return self.options.optimistic or self.grouped

    @property
    def blurred(self) -> bool:
        """Whether a message can hold a field without being the answer to a read of that field."""
        return self.cached or self.grouped

    def is_talkative(self, now: float) -> bool:
        return now < self.repeated_at + TALKATIVE

    def held_for(self, now: float) -> float:
        """How long Zigbee2MQTT may have kept back a message that it publishes now."""
        options, gap = self.options, now - self.last_own_message
        if options.debounce:
            return options.debounce
        return min(gap, options.throttle) if gap <= options.throttle + TIMER_SLACK else 0

    def released_by(self, now: float) -> float:
        """When Zigbee2MQTT will have published what the device says now, or -inf for at once."""
        options, last = self.options, self.last_own_message
        if options.debounce:
            return now + options.debounce + TIMER_SLACK
        released = (now if last == -math.inf else last) + options.throttle + TIMER_SLACK
        return released if options.throttle and released > now else -math.inf

    def decode(self, message: Payload) -> Readings:
        states = {name: raw for name, raw in message.items() if name.startswith("state")}
        mapped = self.listing.layout.by_property
        self._strays = {
            name: raw
            for name, raw in states.items()
            if raw in ("ON", "OFF") and name not in mapped and self._states.get(name, raw) != raw
        }
        self._states = states
        if self.cached and self.listing.layout.has_settings:
            self._unlisted_before, self._unlisted = (
                self._unlisted,
                {
                    name: raw
                    for name, raw in message.items()
                    if name not in mapped
                    and name not in _ABOUT_THE_MESSAGE
                    and isinstance(raw, Value)
                },
            )
        return {self.things[gang]: state for gang, state in self.translator.decode(message).items()}

    def contradicts(self, name: str) -> bool:
        """Whether the last message changed an unlisted `state…` property to contradict `name`."""
        own = self._states.get(name)
        return own in ("ON", "OFF") and any(raw != own for raw in self._strays.values())

    def may_have_misfiled(self, name: str) -> bool:
        """Whether the last message may lack this setting, or hold it under an unlisted name."""
        return self.listing.model in _LOSES_SETTINGS or any(
            other.startswith(f"{name}_")
            or name.startswith(f"{other}_")
            or self._unlisted_before.get(other) != raw
            for other, raw in self._unlisted.items()
        )

    def absorb(self, readings: Readings) -> tuple[Readings, Readings]:
        """Store what was published, and return two parts of it: the fresh values, which cannot be
        just a repeat of the cache, and the values that differ from the last message's.
        """
        fresh: Readings = {}
        changes: Readings = {}
        for thing, state in readings.items():
            before = thing.published
            thing.published = state if self.cached else before | state
            changed = {key: value for key, value in state.items() if before.get(key) != value}
            changes[thing] = changed
            if not self.cached:
                changed = state
            elif self.options.filtered_cache:
                forgets, fields = self.options.forgets, thing.fields
                changed = changed | {k: state[k] for k in state if forgets(fields[k].reported_as)}
            if changed:
                fresh[thing] = changed
        return fresh, changes

    def open_write(self, write: Write) -> None:
        self.written_at = write.sent
        for thing in self.things.values():
            thing.owed = thing.guessed = ()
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
    if key == VALVE:
        return "switch.on"
    return "lock.locked" if key in (LOCK_BETWEEN, "lock.jammed") else key
