"""Sorts each message about a device into a `MessageKind`, and concludes what rules.py allows."""

import math
from dataclasses import dataclass
from datetime import timedelta

from hearthbeat_hub.message_flow import PATIENCE, Flow
from hearthbeat_hub.route import Doubted, Heard, PoweredUp, Pressed, Reported, RouteEvent, Suspected
from hearthbeat_hub.zigbee.codecs import Payload
from hearthbeat_hub.zigbee.device import Device, Readings, Thing, Write, asked_key
from hearthbeat_hub.zigbee.doubts import Doubts
from hearthbeat_hub.zigbee.reads import Reads
from hearthbeat_hub.zigbee.replays import Replays
from hearthbeat_hub.zigbee.rules import RULES, May, MessageKind

# A device that reports the value that it was sent does so within this time.
REACTION = timedelta(seconds=3).total_seconds()


@dataclass(slots=True)
class _DeviceMessage:
    """A message on a device's topic, and what is known of it before it is sorted.

    `fresh` and `changes` are the two results of `Device.absorb`. `held` is how long Zigbee2MQTT may
    have kept the message back, and `age` how long a stall may have delayed it.
    """

    device: Device
    message: Payload
    readings: Readings
    fresh: Readings
    changes: Readings
    action: str | None
    first: bool
    """This is the device's first message and is filled from the cache, so its changes are unknown.
    """
    held: float
    age: float
    now: float


class ZigbeeInterpreter:
    """Turns what Zigbee2MQTT publishes about a device into route events."""

    def __init__(self, flow: Flow, reads: Reads, doubts: Doubts, replays: Replays) -> None:
        self._flow = flow
        self._reads = reads
        self._doubts = doubts
        self._replays = replays

    def note(
        self, device: Device, kind: MessageKind, now: float, *, after: float = 0, fade: float = 0
    ) -> list[RouteEvent]:
        """Act on a kind of message that holds no state.

        Any read is sent `after` seconds from now.
        """
        may, things = RULES[kind], device.things.values()
        events: list[RouteEvent] = []
        if kind is MessageKind.ANNOUNCEMENT:
            events += (PoweredUp(thing.address) for thing in things)
        if May.LIVE in may:
            device.unreachable = False
            events += (Heard(thing.address, self._flow.age(now)) for thing in things)
        if May.DOUBT in may:
            events += self._doubts.raise_about(device, now + after, fade)
        if May.SUSPECT in may and not device.listing.sleepy:
            events += (Suspected(thing.address) for thing in things)
        return events

    def weigh(
        self, device: Device, message: Payload, retained: bool, now: float
    ) -> list[RouteEvent]:
        """Act on a message from the device's state topic."""
        readings = device.decode(message)
        fresh, changes = device.absorb(readings)
        action = device.translator.action(message)
        first = device.cached and device.last_message == -math.inf
        held, age = device.held_for(now), self._flow.age(now)
        incoming = _DeviceMessage(
            device, message, readings, fresh, changes, action, first, held, age, now
        )
        echo = None
        if retained:
            kind = MessageKind.RETAINED
        elif not incoming.action and self._replays.is_one(device, message, incoming.fresh, now):
            kind = MessageKind.REPUBLISHED
        elif not incoming.action and device.writes and (echo := device.take_echo(readings, now)):
            kind = MessageKind.ECHO
        else:
            kind = self._sort(incoming)
        events = self._replays.release(device) + self._conclude(incoming, kind, echo)
        device.last_message, device.firmware = now, message.get("update", device.firmware)
        return events

    def _sort(self, incoming: _DeviceMessage) -> MessageKind:
        device, fresh = incoming.device, incoming.fresh
        assumable = all(thing.is_assumable(key) for thing, state in fresh.items() for key in state)
        may_be_echo = not incoming.action and (
            assumable if fresh and not incoming.first else device.grouped
        )
        if incoming.age:
            return MessageKind.UNDATED_MAYBE_ECHO if may_be_echo else MessageKind.UNDATED
        if incoming.held and self._reads.has_asked_since(device, incoming.now - incoming.held):
            return MessageKind.HELD_BACK
        return MessageKind.MAYBE_ECHO if may_be_echo else MessageKind.LIVE

    def _conclude(
        self, incoming: _DeviceMessage, kind: MessageKind, echo: Write | None
    ) -> list[RouteEvent]:
        may, device, now = RULES[kind], incoming.device, incoming.now
        if May.REPORT not in may:
            for thing, state in incoming.fresh.items() if device.cached else ():
                thing.assume(state)
            return []

        read, live = None, May.LIVE in may
        own: Readings = {}
        if May.ANSWER in may:
            fresh = {} if incoming.first else incoming.fresh
            read = self._reads.hear(device, incoming.message, incoming.readings, fresh, now)
            own = _owed(incoming)
        elif live:
            self._reads.overhear(device)
        events = self._sift(incoming, own, echo, answers=read is not None)
        if echo:
            device.echoed_at = now
            self._reads.echoed(device, now)
        else:
            device.last_own_message = now
            if not (read or incoming.fresh or incoming.action):
                events += _repeated(incoming, own) if live else ()
                if now > max(device.written_at, device.echoed_at) + REACTION:
                    device.repeated_at = now
        if read and read.is_answered and not device.blurred:
            # The read ends here, and reports its own fields.
            state = own.pop(read.thing, {})
            if rest := {key: state[key] for key in state if asked_key(key) not in read.keys}:
                own[read.thing] = rest

        said: list[RouteEvent] = []
        for thing, state in own.items():
            thing.vouch(state)
            said.append(Reported(thing.address, state, incoming.age))
        if live:
            device.unreachable = False
            if not read and (not own or device.listing.sleepy):
                said += (
                    Heard(t.address, incoming.age) for t in device.things.values() if t not in own
                )
        if incoming.action and device.things:
            button = device.things.get("") or next(iter(device.things.values()))
            age = incoming.age + (incoming.held if incoming.held > PATIENCE else 0)
            said.append(Pressed(button.address, incoming.action, age))
        elif not read and not echo:
            said = self._replays.screen(device, said, now, first=incoming.first)
        return events + said + (self._reads.go_on(read, now) if read else [])

    def _sift(
        self, incoming: _DeviceMessage, own: Readings, echo: Write | None, *, answers: bool
    ) -> list[RouteEvent]:
        """Add to `own` the fresh values that only the device can have caused. Doubt the rest."""
        events: list[RouteEvent] = []
        device = incoming.device
        for thing, state in incoming.fresh.items():
            changed, unsure, guess = incoming.changes[thing], [], {}
            for key, value in state.items():
                if key in own.get(thing, ()) or self._is_own(incoming, thing, key, echo):
                    own.setdefault(thing, {})[key] = value
                    continue
                if echo or incoming.first or incoming.age or device.writes or device.unseen_writers:
                    thing.assume((key,))
                if not self._will_ask(thing, key):
                    guess[key] = value
                elif key in changed or not answers:
                    unsure.append(asked_key(key))
            # No new read is needed after an echo, since whoever opened the write has planned one,
            # nor for a first answer, which has nothing new.
            if unsure and not (echo or (answers and (incoming.first or not device.cached))):
                self._doubts.read(thing, unsure, incoming.now)
            if chosen := [k for k, f in thing.fields.items() if f.chosen_by in changed]:
                self._doubts.read(thing, chosen, incoming.now)
            if guess and (echo or not incoming.first):
                ours = echo.wanted if echo and echo.thing else None
                thing.guessed = tuple(k for k in guess if not incoming.first or k in (ours or ()))
                device.echoed_at = incoming.now
                if ours is None and not incoming.first:
                    events.append(Doubted(thing.address, guess))
        return events

    def _will_ask(self, thing: Thing, key: str) -> bool:
        return thing.fields[asked_key(key)].main and self._reads.can_ask(thing, key)

    def _is_own(self, incoming: _DeviceMessage, thing: Thing, key: str, echo: Write | None) -> bool:
        device = incoming.device
        # A sensor's reading always came from the device, even if it is cached. And an alarm cannot
        # wait for a read.
        if thing.fields[key].sensed:
            return True
        if incoming.first or incoming.now - incoming.held < device.written_at:
            return False
        if not thing.is_assumable(key):
            return True
        if echo or incoming.age or device.writes or self._will_ask(thing, key):
            return False
        # The field cannot be read, so its value counts if no unseen write can have caused it, or if
        # the write has already echoed.
        after_echo = key in thing.guessed and incoming.now < device.echoed_at + REACTION
        return not device.unseen_writers or (after_echo and key not in incoming.changes[thing])


def _owed(incoming: _DeviceMessage) -> Readings:
    """The answers to reads that ended while Zigbee2MQTT was holding them back."""
    late: Readings = {}
    for thing, state in incoming.readings.items():
        if thing.owed and incoming.now <= incoming.device.owed_until:
            late[thing] = {key: state[key] for key in state if asked_key(key) in thing.owed}
        thing.owed = ()
    return {thing: state for thing, state in late.items() if state}


def _repeated(incoming: _DeviceMessage, own: Readings) -> list[RouteEvent]:
    """Draw what follows from a live message that has no fresh value and that nothing else explains.

    For a sensor, it confirms the values that had only been replayed. For a device that cannot be
    read, it probably reports what the device was just sent. As that is only likely, the report is
    dated at the echo, and so confirms no write.
    """
    events: list[RouteEvent] = []
    since_echo = incoming.now - incoming.device.echoed_at
    for thing, state in incoming.readings.items():
        if sensed := {k: state[k] for k in thing.assumed if k in state and thing.fields[k].sensed}:
            own.setdefault(thing, {}).update(sensed)
        said, thing.guessed = {key: state[key] for key in thing.guessed if key in state}, ()
        if said and since_echo < REACTION and not incoming.device.is_talkative(incoming.now):
            events.append(Reported(thing.address, said, incoming.age + max(since_echo, 0.001)))
    return events
