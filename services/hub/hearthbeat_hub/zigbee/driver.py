"""The route through Zigbee2MQTT. Feed it the broker's messages and publish what `drain` gives."""

import logging
import math
import re
from collections.abc import Sequence
from datetime import timedelta

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from hearthbeat_hub.message import Message
from hearthbeat_hub.route import (
    InventoryChanged,
    OwnerMark,
    Pong,
    ReadFinished,
    RouteChanged,
    RouteEvent,
    Suspected,
    WriteFailed,
)
from hearthbeat_hub.zigbee import bridge
from hearthbeat_hub.zigbee.device import Device, Thing, Write, asked_key
from hearthbeat_hub.zigbee.evidence import Evidence
from hearthbeat_hub.zigbee.flow import TRANSACTION, Flow
from hearthbeat_hub.zigbee.ownership import Ownership
from hearthbeat_hub.zigbee.radio import FEWEST_SLOTS
from hearthbeat_hub.zigbee.reads import Reads, main_keys
from hearthbeat_model.state import ReadOutcome, State, Value
from hearthbeat_model.thing_messages import ThingInfo

log = logging.getLogger(__name__)

# With no device list by now, the base topic is probably wrong.
INVENTORY_WAIT = timedelta(seconds=10).total_seconds()
# Zigbee2MQTT says "online" before it listens. It logs when it does, unless its log is turned down.
START_WAIT = timedelta(seconds=2).total_seconds()
MOST_EARLY_MESSAGES = 4000
SET_TOPIC = re.compile("(.+?)/set(?:/.+)?")


class Driver:
    def __init__(self, base: str = "zigbee2mqtt") -> None:
        if not base or re.search(r"[+#\x00]", base):
            raise ValueError(
                f"{base!r} cannot be Zigbee2MQTT's base topic: it has + or #, or is empty"
            )
        self._base = base
        self._outbox: list[Message] = []
        self._flow = Flow(base, self._outbox)
        self._reads = Reads(base, self._outbox)
        self._evidence = Evidence(self._reads)
        self._ownership = Ownership(base, self._outbox)
        self.subscriptions = (f"{base}/#", self._ownership.topic)

        self._settings = bridge.Settings()
        self._groups: list[bridge.Group] = []
        self._devices: dict[str, Device] = {}
        self._by_topic: dict[str, Device] = {}
        self._things: dict[str, Thing] = {}
        self._inventory: tuple[ThingInfo, ...] | None = None
        # Retained messages come in any order, so some come before the names that they are about.
        self._early: dict[str, bytes] = {}
        self._connected = self._online = self._up = self._advised = False
        self._inventory_due = self._held_until = math.inf

    @property
    def up(self) -> bool:
        return self._up

    def drain(self) -> list[Message]:
        if self._held_until < math.inf:
            return []
        messages = self._outbox.copy()
        self._outbox.clear()
        return messages

    def connected(self, now: float) -> list[RouteEvent]:
        self._connected = True
        self._ownership.connected(now)
        if self._inventory is None:
            self._inventory_due = now + INVENTORY_WAIT
        return []

    def disconnected(self, now: float) -> list[RouteEvent]:
        self._connected = self._online = False
        self._inventory_due = self._held_until = math.inf
        self._ownership.disconnected()
        self._outbox.clear()
        return self._update_route()

    def receive(self, topic: str, payload: bytes, retained: bool, now: float) -> list[RouteEvent]:
        try:
            if device := self._by_topic.get(topic):
                message = from_json(payload) if payload else None
                if not isinstance(message, dict):
                    return []
                return self._evidence.weigh(device, message, retained, now)
            if topic == self._ownership.topic:
                return self._ownership.receive(payload)
            rest = topic[len(self._base) + 1 :]
            if rest.startswith("bridge/"):
                return self._from_bridge(rest[7:], payload, retained, now)
            return self._about_device(rest, payload, retained, now)
        except (ValueError, RecursionError) as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            log.warning("Ignoring a malformed message on %.200r: %s", topic, cause)
            return []

    def write(self, address: str, set: State, now: float) -> list[RouteEvent]:
        def refuse(reason: str) -> list[RouteEvent]:
            return [WriteFailed(address, tuple(set), reason, sent=False)]

        if not self._up:
            return refuse("route_down")
        if not (thing := self._things.get(address)):
            return refuse("unknown_thing")
        payload: dict[str, object] = {}
        echoes = thing.device.echoes
        for key, value in set.items():
            if not (field := thing.fields.get(key)) or not field.settable:
                return refuse("unsupported_field")
            try:
                payload[field.asked_as] = field.codec.encode(value)
            except ValueError:
                return refuse("invalid_value")
            echoes = echoes and field.echoed
        if not payload:
            return refuse("invalid_value")

        device = thing.device
        self._outbox.append(Message(f"{self._base}/{device.topic_name}/set", to_json(payload)))
        device.own_sets_on_the_way += 1
        device.open_write(Write(now, echoes, thing, set))
        self._reads.written(device, now)
        if "light.brightness" in set and "light.on" not in set:
            # A brightness switches the lamp on.
            thing.doubt("light.on")
        return []

    def read(self, token: str, address: str, fields: Sequence[str], now: float) -> list[RouteEvent]:
        def refuse(outcome: ReadOutcome, reason: str) -> list[RouteEvent]:
            return [ReadFinished(token, address, outcome, {}, reason)]

        if not self._up:
            return refuse(ReadOutcome.PROVIDER_DOWN, self._why_down())
        if not (thing := self._things.get(address)):
            return refuse(ReadOutcome.REFUSED, "unknown_thing")
        keys = [asked_key(key) for key in fields] or main_keys(thing)
        known = [thing.fields[key] for key in (*keys, *thing.doubted) if key in thing.fields]
        if thing.device.listing.sleepy and not (fields and all(f.settable for f in known)):
            return refuse(ReadOutcome.REFUSED, "sleepy")
        if not (readable := [field.key for field in known if field.readable]):
            return refuse(ReadOutcome.REFUSED, "cannot_be_read")
        self._reads.start(token, thing, readable, now, urgent=bool(fields))
        return []

    def ping(self, token: str, now: float) -> list[RouteEvent]:
        if not self._up:
            return [Pong(token, answered=False)]
        self._flow.ping(token, now)
        return []

    def fade_seconds(self, address: str) -> float:
        return self._settings.fade_seconds(self.device_of(address))

    def matches(self, address: str, field: str, wanted: Value, reported: Value) -> bool:
        thing = self._things.get(address)
        return thing is not None and thing.same(field, wanted, reported)

    def trusts_already_so(self, address: str) -> bool:
        thing = self._things.get(address)
        if not thing or not self._up:
            return False
        return not (thing.device.cached or thing.device.optimistic or thing.doubted)

    def device_of(self, address: str) -> str:
        return address.partition("/")[0]

    def mark_owner(self, mark: OwnerMark) -> None:
        self._ownership.claim(mark)

    def tick(self, now: float) -> list[RouteEvent]:
        self._ownership.tick(now)
        if self._held_until <= now:
            self._held_until = math.inf
        if self._inventory_due <= now:
            self._inventory_due = math.inf
            log.warning(
                "Nothing on %s/bridge/devices yet. Is Zigbee2MQTT running, with that base topic?",
                self._base,
            )
        return self._flow.tick(now) + self._reads.tick(now)

    def next_due(self) -> float | None:
        due = min(
            self._flow.next_due(),
            self._reads.next_due(),
            self._ownership.due,
            self._inventory_due,
            self._held_until,
        )
        return None if due == math.inf else due

    def _from_bridge(
        self, what: str, payload: bytes, retained: bool, now: float
    ) -> list[RouteEvent]:
        match what:
            case "logging" if not retained:
                return self._logged(payload, now)
            case "response/health_check" if not retained:
                if found := TRANSACTION.search(payload):
                    self._reads.healthy(float(found[1]), now)
                    return self._flow.answered(float(found[1]), now)
            case "state":
                was_online, self._online = self._online, bridge.says_online(payload)
                if self._online and not retained:
                    self._evidence.starting(now)
                    self._held_until = self._held_until if was_online else now + START_WAIT
                return self._update_route()
            case "devices" if payload:
                return self._take_inventory(bridge.parse_devices(payload), now)
            case "info" if payload:
                self._settings = bridge.Info.model_validate_json(payload).config
                self._apply_settings()
                self._advise()
                return self._update_route()
            case "groups" if payload:
                self._groups = bridge.GROUPS.validate_json(payload)
                self._apply_settings()
        return []

    def _logged(self, payload: bytes, now: float) -> list[RouteEvent]:
        # Each report is logged just before it is published, so most lines must cost nothing.
        if b"failed" not in payload and b"started!" not in payload:
            return []
        line = bridge.LogLine.model_validate_json(payload)
        if line.message.removeprefix("z2m: ") == "Zigbee2MQTT started!":
            self._evidence.started()
            self._held_until = math.inf
        failure = bridge.parse_failure(line)
        if not failure or not (device := self._named(failure.name)):
            return []
        if not failure.is_write:
            return self._reads.failed(device, failure, now)
        write = device.take_failed(failure.key, now)
        self._reads.radio.vacate(device.listing.ieee)
        self._reads.start_over(device, now)
        if not write or not write.thing:
            return []
        reason = "refused" if failure.outcome is ReadOutcome.REFUSED else "no_answer"
        return [WriteFailed(write.thing.address, tuple(write.wanted), reason, sent=True)]

    def _about_device(
        self, rest: str, payload: bytes, retained: bool, now: float
    ) -> list[RouteEvent]:
        if self._inventory is None:
            if retained and len(self._early) < MOST_EARLY_MESSAGES:
                self._early[f"{self._base}/{rest}"] = payload
            return []
        name, _, last = rest.rpartition("/")
        if last == "availability" and (device := self._named(name)):
            if b"offline" in payload and not device.listing.sleepy:
                return [Suspected(thing.address) for thing in device.things.values()]
        elif not retained and (found := SET_TOPIC.fullmatch(rest)):
            device = self._named(found[1]) or self._named(found[1].rpartition("/")[0])
            if device:
                self._someone_wrote(device, now)
        return []

    def _someone_wrote(self, device: Device, now: float) -> None:
        """Another client's write changes a bulb in silence, or echoes like ours: ask afterwards."""
        if device.own_sets_on_the_way:
            device.own_sets_on_the_way -= 1
            return
        if not self._up:
            return
        device.open_write(Write(now, device.echoes and not device.listing.layout.is_lock))
        self._reads.written(device, now)
        for thing in device.things.values():
            keys = [key for key in main_keys(thing) if thing.fields[key].settable]
            thing.doubt(*keys)
            if not device.listing.sleepy:
                self._reads.check(thing, keys, now)

    def _named(self, name: str) -> Device | None:
        return self._by_topic.get(f"{self._base}/{name}") or self._devices.get(name)

    def _take_inventory(
        self, entries: list[bridge.Listing | bridge.Unreadable], now: float
    ) -> list[RouteEvent]:
        events: list[RouteEvent] = []
        before, self._devices = self._devices, {}
        for entry in entries:
            device = before.get(entry.ieee)
            if isinstance(entry, bridge.Listing):
                if device is None or device.listing.layout != entry.layout:
                    device = Device(entry)
                elif device.listing.name != entry.name:
                    device.renamed_at = now
                    events += self._reads.end(device, ReadOutcome.BUSY, "renamed")
                device.listing = entry
            if device:
                self._devices[entry.ieee] = device
        for ieee, device in before.items():
            if self._devices.get(ieee) is not device:
                events += self._reads.end(device, ReadOutcome.REFUSED, "unknown_thing")

        devices = self._devices.values()
        self._by_topic = {f"{self._base}/{device.listing.name}": device for device in devices}
        self._things = {t.address: t for device in devices for t in device.things.values()}
        self._apply_settings()
        inventory = tuple(thing.describe() for thing in self._things.values())
        if inventory != self._inventory:
            self._inventory, self._inventory_due = inventory, math.inf
            events.append(InventoryChanged(inventory))
        events += self._update_route()
        early, self._early = self._early, {}
        for topic, payload in early.items():
            events += self.receive(topic, payload, True, now)
        return events

    def _apply_settings(self) -> None:
        settings = self._settings
        self._reads.radio.slots = settings.advanced.adapter_concurrent or FEWEST_SLOTS
        grouped = {
            member.ieee_address
            for group in self._groups
            if settings.groups.get(str(group.id), bridge.Options()).optimistic is not False
            for member in group.members
        }
        for ieee, device in self._devices.items():
            device.cached = settings.advanced.cache_state
            device.echoes = settings.echoes(ieee)
            device.optimistic = device.echoes or ieee in grouped

    def _advise(self) -> None:
        settings = self._settings
        if settings.advanced.output == "attribute":
            log.error(
                "The hub needs JSON from Zigbee2MQTT: set advanced.output to attribute_and_json"
            )
        loose = settings.advanced.cache_state or settings.device_options.optimistic is not False
        if loose and not self._advised:
            self._advised = True
            log.warning(
                "Zigbee2MQTT publishes cached and assumed states, so the hub checks each change "
                "with a read. It is quicker with `advanced: {cache_state: false}` and "
                "`device_options: {optimistic: false}` in Zigbee2MQTT's configuration.yaml."
            )

    def _why_down(self) -> str:
        if not self._connected:
            return "broker_unreachable"
        if not self._online or self._inventory is None:
            return "zigbee2mqtt_offline"
        return (
            "zigbee2mqtt_output_not_json" if self._settings.advanced.output == "attribute" else ""
        )

    def _update_route(self) -> list[RouteEvent]:
        reason = self._why_down()
        if self._up == (not reason):
            return []
        self._up = not reason
        events: list[RouteEvent] = [RouteChanged(self._up, reason)]
        self._reads.radio.reset()
        self._outbox[:] = [m for m in self._outbox if m.topic == self._ownership.topic]
        for device in self._devices.values():
            device.writes.clear()
            device.own_sets_on_the_way = 0
            events += self._reads.end(device, ReadOutcome.PROVIDER_DOWN, reason)
        return events
