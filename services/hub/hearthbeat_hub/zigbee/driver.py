"""The route through Zigbee2MQTT. Feed it the broker's messages and publish what `drain` gives."""

import logging
import math
import re
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from hearthbeat_hub.message_flow import CHECK_EVERY, Flow
from hearthbeat_hub.ownership import Ownership
from hearthbeat_hub.route import (
    InventoryChanged,
    OwnerMark,
    PairingAnswered,
    Pong,
    ReadFinished,
    RouteChanged,
    RouteEvent,
    WriteFailed,
)
from hearthbeat_hub.zigbee import bridge, groups
from hearthbeat_hub.zigbee.codecs import number
from hearthbeat_hub.zigbee.device import Device, Thing, Write, asked_key
from hearthbeat_hub.zigbee.directory import Directory
from hearthbeat_hub.zigbee.doubts import Doubts
from hearthbeat_hub.zigbee.evidence import ZigbeeInterpreter
from hearthbeat_hub.zigbee.memory import Memory
from hearthbeat_hub.zigbee.open_read import main_keys
from hearthbeat_hub.zigbee.pairing import Pairing
from hearthbeat_hub.zigbee.radio import FEWEST_SLOTS
from hearthbeat_hub.zigbee.reads import MARK, Reads
from hearthbeat_hub.zigbee.replays import Replays
from hearthbeat_hub.zigbee.rules import MessageKind
from hearthbeat_hub.zigbee.settings import Info
from hearthbeat_hub.zigbee.translator import Unwritable
from hearthbeat_model.state import ReadOutcome, State, Value
from hearthbeat_mqtt.message import Message

log = logging.getLogger(__name__)

# If the route is not up this long after a start or a new connection, the driver reports why.
COMING_UP = timedelta(seconds=10).total_seconds()
# Zigbee2MQTT says "online" before it listens. It logs when it does, unless its log is turned down.
START_WAIT = timedelta(seconds=2).total_seconds()
# After an outage the devices are read in turn, leaving the radio room for the household's commands.
FIRST_REREAD = timedelta(seconds=3).total_seconds()
BETWEEN_REREADS = timedelta(milliseconds=500).total_seconds()
# A bulb announces itself several times, and a bound remote's light needs a moment to obey.
DEVICE_WAIT = timedelta(milliseconds=500).total_seconds()
KEPT_TOPICS = ("info", "groups", "devices")
MOST_EARLY_MESSAGES = 4000
TRANSITION = re.compile(rb'"transition": *"?([0-9.]+)')
SET_TOPIC = re.compile("(.+?)/set(?:/.+)?")


class Driver:
    """Implements `Route` for one Zigbee2MQTT. It sorts messages by topic and hands them on: device
    states to `ZigbeeInterpreter`, logged failures to `Reads`, and lists to `Directory`.
    """

    def __init__(
        self, base: str = "zigbee2mqtt", *, check_every: float = CHECK_EVERY, kept_as: str = ""
    ) -> None:
        if not base or re.search(r"[+#\x00]", base):
            raise ValueError(
                f"{base!r} cannot be Zigbee2MQTT's base topic: it has + or #, or is empty"
            )
        self._base = base
        self._outbox: list[Message] = []
        self.memory = Memory(kept_as or base)
        self._flow = Flow(f"{base}/bridge/request/health_check", self._outbox, check_every)
        self._reads = Reads(base, self._outbox, self._flow, self.memory)
        self._doubts = Doubts(self._reads)
        self._replays = Replays()
        self._interpreter = ZigbeeInterpreter(self._flow, self._reads, self._doubts, self._replays)
        self._pairing = Pairing(base, self._outbox, self._flow)
        self._ownership = Ownership(base, self._outbox)
        self.subscriptions = (f"{base}/#", self._ownership.topic)

        self._directory = Directory(base)
        self._inventory: InventoryChanged | None = None
        # Retained messages come in any order, so some come before the names that they are about.
        self._early: dict[str, bytes] = {}
        self._connected = self._online = self._up = False
        self._held_until = math.inf
        self._missing = set(KEPT_TOPICS)
        self._listed: list[bridge.Listed] | None = None
        self._own_group_sets: Counter[str] = Counter()
        """How many of the hub's own group writes the broker has yet to hand back, by group name."""
        self._unavailable: set[str] = set()
        self._reason, self._was_up = "", False
        self._reason_due: float | None = None

    @property
    def up(self) -> bool:
        return self._up

    def uses(self, topic: str) -> bool:
        return f"{topic}/".startswith(f"{self._base}/")

    def drain(self) -> list[Message]:
        if self._held_until < math.inf:
            return []
        messages = self._outbox.copy()
        self._outbox.clear()
        return messages

    def connected(self, now: float) -> list[RouteEvent]:
        self._connected = True
        self._ownership.connected(now)
        self._flow.connected(now)
        self._reason_due = now + COMING_UP
        return []

    def disconnected(self, now: float) -> list[RouteEvent]:
        self._connected = self._online = False
        self._held_until = self._reason_due = math.inf
        self._flow.disconnected(now)
        self._ownership.disconnected()
        self._outbox.clear()
        return self._update_route(now)

    def receive(self, topic: str, payload: bytes, retained: bool, now: float) -> list[RouteEvent]:
        try:
            if device := self._directory.by_topic.get(topic):
                message = from_json(payload) if payload else None
                if not isinstance(message, dict):
                    return []
                events = self._interpreter.weigh(device, message, retained, now)
                if not retained and (group := message.get("action_group")):
                    # The remote has sent its command to the group itself.
                    for member in self._directory.members(str(group)):
                        events += self._interpreter.note(
                            member, MessageKind.OTHERS_WRITE, now, after=DEVICE_WAIT
                        )
                return events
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

    def write(
        self, address: str, set: State, now: float, fade: float | None = None
    ) -> list[RouteEvent]:
        def refuse(reason: str) -> list[RouteEvent]:
            return [WriteFailed(address, tuple(set), reason, sent=False)]

        if not self._up:
            return refuse("route_down")
        if group := self._directory.groups.get(address):
            try:
                self._write_group(group, group.within_limits(set), now, fade)
            except Unwritable as error:
                return refuse(error.reason)
            return []
        if not (thing := self._directory.things.get(address)):
            return refuse("unknown_thing")
        device = thing.device
        try:
            payload = device.translator.encode(thing.gang, set)
        except Unwritable as error:
            if error.reason == "mode_unknown":
                self._ask_mode(thing, now)
            return refuse(error.reason)

        if fade is not None and device.listing.fades:
            payload["transition"] = fade
        fields = [thing.fields[key] for key in set]
        echoes = any(f.echoed and device.options.assumes(f.reported_as) for f in fields)
        self._outbox.append(Message(f"{self._base}/{device.topic_name}/set", to_json(payload)))
        device.own_sets_on_the_way += 1
        device.open_write(Write(now, echoes, thing, set))
        self._reads.written(device, now)
        if "light.brightness" in set and "light.on" not in set:
            # A brightness switches the lamp on.
            thing.doubt("light.on")
        if unseen := tuple(field.key for field in fields if not field.reported_as):
            return [WriteFailed(address, unseen, "assumed_state", sent=True)]
        return []

    def read(self, token: str, address: str, fields: Sequence[str], now: float) -> list[RouteEvent]:
        def refuse(outcome: ReadOutcome, reason: str) -> list[RouteEvent]:
            return [ReadFinished(token, address, outcome, {}, reason)]

        if not self._up:
            return refuse(ReadOutcome.PROVIDER_DOWN, self._why_down())
        if address in self._directory.groups:
            return refuse(ReadOutcome.REFUSED, "group")
        if not (thing := self._directory.things.get(address)):
            return refuse(ReadOutcome.REFUSED, "unknown_thing")
        keys = [asked_key(key) for key in fields] or main_keys(thing)
        known = [thing.fields[key] for key in (*keys, *thing.doubted) if key in thing.fields]
        if thing.device.listing.sleepy and not (fields and all(f.settable for f in known)):
            return refuse(ReadOutcome.REFUSED, "sleepy")
        if not (readable := [f.key for f in known if self._reads.reaches_the_radio(thing, f)]):
            return refuse(ReadOutcome.REFUSED, "cannot_be_read")
        self._reads.start(token, thing, readable, now, urgent=bool(fields))
        return []

    def ping(self, token: str, now: float) -> list[RouteEvent]:
        if not self._up:
            return [Pong(token, answered=False)]
        self._flow.ping(token, now)
        return []

    def pair(self, token: str, until: float | None, now: float) -> list[RouteEvent]:
        if not self._up:
            return [PairingAnswered(token, reason=self._why_down() or "route_down")]
        return self._pairing.ask(token, until, now)

    def fade_seconds(self, address: str) -> float:
        if group := self._directory.groups.get(address):
            return self._directory.settings.of_group(group.id).transition
        return self._directory.settings.of_device(self.device_of(address)).transition

    def matches(self, address: str, field: str, wanted: Value, reported: Value) -> bool:
        thing = self._directory.things.get(address)
        return thing is not None and thing.same(field, wanted, reported)

    def trusts_already_so(self, address: str) -> bool:
        thing = self._directory.things.get(address)
        if not thing or not self._up:
            return False
        device, options = thing.device, thing.device.options
        delayed = options.debounce or options.throttle or options.filtered_attributes
        return not (device.cached or device.optimistic or delayed or thing.doubted)

    def device_of(self, address: str) -> str:
        return address.partition("/")[0]

    def mark_owner(self, mark: OwnerMark) -> None:
        self._ownership.claim(mark)

    def tick(self, now: float) -> list[RouteEvent]:
        self._ownership.tick(now)
        if self._held_until <= now:
            self._held_until = math.inf
        events = self._flow.tick(now) + self._replays.tick(now) + self._pairing.tick(now)
        if self._reason_due is None:
            self._reason_due = now + COMING_UP
        elif self._reason_due <= now:
            self._reason_due = math.inf
            if self._connected and self._inventory is None:
                log.warning(
                    "Nothing on %s/bridge/devices yet. "
                    "Is Zigbee2MQTT running, with that base topic?",
                    self._base,
                )
        events += self._update_route(now) + self._reads.tick(now)
        if self._up:
            self._doubts.tick(now)
        return events

    def next_due(self) -> float | None:
        due = min(
            self._flow.next_due(),
            self._reads.next_due(),
            self._doubts.next_due() if self._up else math.inf,
            self._replays.due,
            self._ownership.due,
            self._pairing.due,
            self._reason_due or math.inf,
            self._held_until,
        )
        return None if due == math.inf else due

    def _write_group(self, group: groups.Group, set: State, now: float, fade: float | None) -> None:
        payload = group.encode(set, fade)
        self._outbox.append(Message(f"{self._base}/{group.topic_name}/set", to_json(payload)))
        self._own_group_sets[group.topic_name] += 1
        options = self._directory.settings.of_group(group.id)
        echoes = any(map(options.assumes, groups.ECHOED & payload.keys()))
        for member in group.members:
            member.device.open_write(Write(now, echoes, member, groups.share_of(member, set)))
            self._reads.start_over(member.device, now)
            if "light.brightness" in set and "light.on" not in set:
                member.doubt("light.on")

    def _from_bridge(
        self, what: str, payload: bytes, retained: bool, now: float
    ) -> list[RouteEvent]:
        match what:
            case "logging" if not retained:
                return self._logged(payload, now)
            case "request/health_check":
                self._flow.echoed()
            case "response/health_check" if not retained:
                if (asked_at := self._flow.own_check(payload)) is not None:
                    return self._checked(asked_at, now)
            case "response/permit_join" if not retained:
                return self._pairing.responded(payload, now)
            case "event" if not retained:
                event = bridge.BridgeEvent.model_validate_json(payload)
                device = self._directory.devices.get(event.data.ieee_address)
                if device and event.type in ("device_announce", "device_joined"):
                    return self._interpreter.note(
                        device, MessageKind.ANNOUNCEMENT, now, after=DEVICE_WAIT
                    )
            case "state":
                return self._take_state(bridge.says_online(payload), retained, now)
            case "devices" | "info" | "groups" if payload:
                return self._learn(what, payload, now)
        return []

    def _take_state(self, online: bool, retained: bool, now: float) -> list[RouteEvent]:
        was_online, self._online = self._online, online
        if not online:
            self._flow.stopped(now)
            self._reason_due = math.inf
            return self._update_route(now)
        self._flow.started(now, retained=retained)
        self._replays.online(now, retained=retained)
        if not (retained or was_online):
            self._held_until, self._reason_due = now + START_WAIT, now + COMING_UP
        events = self._update_route(now)
        # Zigbee2MQTT will be listening when the held messages leave. Its answer to this check
        # brings the route up even if the broker has lost the device list.
        self._flow.check(now)
        return events

    def _checked(self, asked_at: float, now: float) -> list[RouteEvent]:
        """A health check was answered, so Zigbee2MQTT is online whatever the broker has retained.

        All retained messages have come by now, so any list that is missing is taken from memory.
        """
        events = self._flow.answered(asked_at, now) + self._pairing.checked(asked_at, now)
        self._reads.radio.healthy(asked_at, now)
        self._online = True
        for what in KEPT_TOPICS:
            if what in self._missing and (payload := self.memory.recall(what)):
                events += self._learn(what, payload, now)
        return events + self._update_route(now)

    def _learn(self, what: str, payload: bytes, now: float) -> list[RouteEvent]:
        self._missing.discard(what)
        if what == "devices":
            # The list comes again at every announcement, with details that the hub has no use for.
            if (listed := bridge.parse_devices(payload)) != self._listed:
                self._listed = listed
                self.memory.keep(what, payload)
                # Use the remembered groups, or they would leave the home until their own list
                # comes.
                if "groups" in self._missing and (kept := self.memory.recall("groups")):
                    self._directory.take_groups(bridge.GROUPS.validate_json(kept))
                return self._take_inventory(listed, now)
            return []
        if what == "info":
            info = Info.model_validate_json(payload)
            self._directory.take_settings(info.config)
            self._reads.radio.slots = info.config.advanced.adapter_concurrent or FEWEST_SLOTS
            self._replays.end_is_logged = info.config.advanced.log_level in ("info", "debug")
            self.memory.learn_for(info.version)
            self.memory.keep(what, info.model_dump_json(exclude_unset=True).encode())
        else:
            self._directory.take_groups(found := bridge.GROUPS.validate_json(payload))
            self.memory.keep(what, bridge.GROUPS.dump_json(found))
            if self._inventory is not None:
                return self._list() + self._update_route(now)
        return self._update_route(now)

    def _logged(self, payload: bytes, now: float) -> list[RouteEvent]:
        # Each report is logged just before it is published, so most lines must cost nothing.
        if b'"error"' not in payload and b"started!" not in payload:
            return []
        line = bridge.LogLine.model_validate_json(payload)
        if line.message.removeprefix("z2m: ") == "Zigbee2MQTT started!":
            self._replays.started()
            self._held_until = math.inf
        if line.level != "error":
            return []
        if mark := MARK.search(line.message):
            return self._reads.marked(int(mark[1]), now)
        if "Exception while calling fromZigbee converter" in line.message:
            self._reads.garbled(now)
        if not (failure := bridge.parse_failure(line)):
            return []
        if not failure.name:
            return self._reads.failed(None, failure, now)
        if not (device := self._directory.named(failure.name)):
            return []
        if not failure.is_write:
            return self._reads.failed(device, failure, now)
        write = device.take_failed(failure.key, now)
        self._reads.echoed(device, now)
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
        if last == "availability" and (device := self._directory.named(name)):
            return self._availability(device, payload, now)
        if retained or not (found := SET_TOPIC.fullmatch(rest)):
            return []
        if device := self._directory.named(found[1]) or self._directory.named(
            found[1].rpartition("/")[0]
        ):
            if device.own_sets_on_the_way:
                device.own_sets_on_the_way -= 1
                return []
            return self._someone_wrote(device, device.options.optimistic, payload, now)
        if self._own_group_sets[found[1]]:
            self._own_group_sets[found[1]] -= 1
            return []
        members = self._directory.members(found[1])
        return [e for m in members for e in self._someone_wrote(m, m.grouped, payload, now)]

    def _availability(self, device: Device, payload: bytes, now: float) -> list[RouteEvent]:
        ieee = device.listing.ieee
        if b"offline" in payload:
            self._unavailable.add(ieee)
            return self._interpreter.note(device, MessageKind.UNAVAILABLE, now)
        if b"online" in payload and (ieee in self._unavailable or device.unreachable):
            self._unavailable.discard(ieee)
            return self._interpreter.note(device, MessageKind.AVAILABLE, now, after=DEVICE_WAIT)
        return []

    def _someone_wrote(
        self, device: Device, echoes: bool, payload: bytes, now: float
    ) -> list[RouteEvent]:
        """Plan a read after another client's write, which may change a device silently or only
        echo.
        """
        if not self._up:
            return []
        device.open_write(Write(now, echoes and not device.listing.layout.is_lock))
        self._reads.written(device, now)
        found = TRANSITION.search(payload)
        fade = (number(found[1].decode()) or 0) if found else device.options.transition
        return self._interpreter.note(device, MessageKind.OTHERS_WRITE, now, fade=fade)

    def _ask_mode(self, thing: Thing, now: float) -> None:
        """A thermostat's mode says which of its two setpoints is the target."""
        if modes := [field.chosen_by for field in thing.fields.values() if field.chosen_by]:
            self._doubts.read(thing, modes, now)

    def _take_inventory(self, entries: list[bridge.Listed], now: float) -> list[RouteEvent]:
        events: list[RouteEvent] = []
        changes = self._directory.take_devices(entries)
        for thing in (thing for device in changes.new for thing in device.things.values()):
            self._ask_mode(thing, now)
        for device in changes.renamed:
            device.renamed_at = now
            events += self._reads.end(device, ReadOutcome.BUSY, "renamed")
        for device in changes.gone:
            events += self._reads.end(device, ReadOutcome.REFUSED, "unknown_thing")
            self._doubts.forget(device)

        self._replays.devices = len(self._directory.devices)
        events += self._list() + self._update_route(now)
        early, self._early = self._early, {}
        for topic, payload in early.items():
            events += self.receive(topic, payload, True, now)
        return events

    def _list(self) -> list[RouteEvent]:
        before, self._inventory = self._inventory, self._directory.inventory()
        return [] if self._inventory == before else [self._inventory]

    def _why_down(self) -> str:
        if not self._connected or self._flow.broker_silent:
            return "broker_unreachable"
        if not self._online:
            return "zigbee2mqtt_offline"
        if self._flow.silent:
            return "zigbee2mqtt_not_answering"
        if self._inventory is None:
            return "zigbee2mqtt_no_device_list"
        return (
            "zigbee2mqtt_output_not_json"
            if self._directory.settings.advanced.output == "attribute"
            else ""
        )

    def _update_route(self, now: float) -> list[RouteEvent]:
        reason = self._why_down()
        if self._up == (not reason):
            if reason == self._reason or self._reason_due != math.inf:
                return []
            self._reason = reason
            return [RouteChanged(False, reason)]
        self._up, self._reason = not reason, reason
        events: list[RouteEvent] = [RouteChanged(self._up, reason)]
        self._reads.radio.reset()
        self._own_group_sets.clear()
        self._outbox[:] = [m for m in self._outbox if not m.topic.endswith(("/set", "/get"))]
        for device in self._directory.devices.values():
            device.writes.clear()
            device.own_sets_on_the_way = 0
            events += self._reads.end(device, ReadOutcome.PROVIDER_DOWN, reason)
        if self._up and self._was_up:
            devices = (d for d in self._directory.devices.values() if not d.listing.sleepy)
            turns = {device: turn * BETWEEN_REREADS for turn, device in enumerate(devices)}
            for device in self._directory.devices.values():
                after = FIRST_REREAD + turns.get(device, 0)
                events += self._interpreter.note(
                    device, MessageKind.ROUTE_RETURNED, now, after=after
                )
        self._was_up |= self._up
        return events
