"""Sorting each message about a device into a `Sign`, and drawing what rules.py allows from it."""

import math
from dataclasses import dataclass
from datetime import timedelta

from hearthbeat_hub.flow import PATIENCE, Flow
from hearthbeat_hub.route import Doubted, Heard, PoweredUp, Pressed, Reported, RouteEvent, Suspected
from hearthbeat_hub.zigbee.codecs import Payload
from hearthbeat_hub.zigbee.device import Device, Readings, Thing, Write, asked_key
from hearthbeat_hub.zigbee.doubts import Doubts
from hearthbeat_hub.zigbee.reads import Reads
from hearthbeat_hub.zigbee.replays import Replays
from hearthbeat_hub.zigbee.rules import RULES, May, Sign

# A device that reports what it was sent does so within this.
REACTION = timedelta(seconds=3).total_seconds()


@dataclass(slots=True)
class _Word:
    """A message on a device's topic, and what is known of it before it is sorted."""

    device: Device
    message: Payload
    readings: Readings
    news: Readings
    changes: Readings
    action: str | None
    first: bool
    """It is filled from the cache, and has no message before it to differ from."""
    held: float
    age: float
    now: float


class Evidence:
    def __init__(self, flow: Flow, reads: Reads, doubts: Doubts, replays: Replays) -> None:
        self._flow = flow
        self._reads = reads
        self._doubts = doubts
        self._replays = replays

    def note(
        self, device: Device, sign: Sign, now: float, *, after: float = 0, fade: float = 0
    ) -> list[RouteEvent]:
        """Weigh a sign that holds no state. Any read is sent `after` seconds from now."""
        may, things = RULES[sign], device.things.values()
        events: list[RouteEvent] = []
        if sign is Sign.ANNOUNCEMENT:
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
        readings = device.decode(message)
        news, changes = device.absorb(readings)
        action = device.translator.action(message)
        first = device.cached and device.last_message == -math.inf
        held, age = device.held_for(now), self._flow.age(now)
        word = _Word(device, message, readings, news, changes, action, first, held, age, now)
        echo = None
        if retained:
            sign = Sign.RETAINED
        elif not word.action and self._replays.is_one(device, message, word.news, now):
            sign = Sign.REPUBLISHED
        elif not word.action and device.writes and (echo := device.take_echo(readings, now)):
            sign = Sign.ECHO
        else:
            sign = self._sort(word)
        events = self._replays.release(device) + self._conclude(word, sign, echo)
        device.last_message, device.firmware = now, message.get("update", device.firmware)
        return events

    def _sort(self, word: _Word) -> Sign:
        device, news = word.device, word.news
        assumable = all(thing.is_assumable(key) for thing, state in news.items() for key in state)
        may_be_echo = not word.action and (assumable if news and not word.first else device.grouped)
        if word.age:
            return Sign.UNDATED_MAYBE_ECHO if may_be_echo else Sign.UNDATED
        if word.held and self._reads.has_asked_since(device, word.now - word.held):
            return Sign.HELD_BACK
        return Sign.MAYBE_ECHO if may_be_echo else Sign.LIVE

    def _conclude(self, word: _Word, sign: Sign, echo: Write | None) -> list[RouteEvent]:
        may, device, now = RULES[sign], word.device, word.now
        if May.REPORT not in may:
            for thing, state in word.news.items() if device.cached else ():
                thing.assume(state)
            return []

        read, live = None, May.LIVE in may
        own: Readings = {}
        if May.ANSWER in may:
            news = {} if word.first else word.news
            read = self._reads.hear(device, word.message, word.readings, news, now)
            own = _owed(word)
        elif live:
            self._reads.overhear(device)
        events = self._sift(word, own, echo, answers=read is not None)
        if echo:
            device.echoed_at = now
            self._reads.echoed(device, now)
        else:
            device.last_own_message = now
            if not (read or word.news or word.action):
                events += _repeated(word, own) if live else ()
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
            said.append(Reported(thing.address, state, word.age))
        if live:
            device.unreachable = False
            if not read and (not own or device.listing.sleepy):
                said += (Heard(t.address, word.age) for t in device.things.values() if t not in own)
        if word.action and device.things:
            button = device.things.get("") or next(iter(device.things.values()))
            age = word.age + (word.held if word.held > PATIENCE else 0)
            said.append(Pressed(button.address, word.action, age))
        elif not read and not echo:
            said = self._replays.screen(device, said, now, first=word.first)
        return events + said + (self._reads.go_on(read, now) if read else [])

    def _sift(
        self, word: _Word, own: Readings, echo: Write | None, *, answers: bool
    ) -> list[RouteEvent]:
        """Add to `own` the news that only the device can have caused, and doubt the rest."""
        events: list[RouteEvent] = []
        device = word.device
        for thing, state in word.news.items():
            changed, unsure, guess = word.changes[thing], [], {}
            for key, value in state.items():
                if key in own.get(thing, ()) or self._is_own(word, thing, key, echo):
                    own.setdefault(thing, {})[key] = value
                    continue
                if echo or word.first or word.age or device.writes or device.unseen_writers:
                    thing.assume((key,))
                if not self._will_ask(thing, key):
                    guess[key] = value
                elif key in changed or not answers:
                    unsure.append(asked_key(key))
            # Whoever opened the write has seen to a read, and a first answer has nothing new.
            if unsure and not (echo or (answers and (word.first or not device.cached))):
                self._doubts.read(thing, unsure, word.now)
            if chosen := [k for k, f in thing.fields.items() if f.chosen_by in changed]:
                self._doubts.read(thing, chosen, word.now)
            if guess and (echo or not word.first):
                ours = echo.wanted if echo and echo.thing else None
                thing.guessed = tuple(k for k in guess if not word.first or k in (ours or ()))
                device.echoed_at = word.now
                if ours is None and not word.first:
                    events.append(Doubted(thing.address, guess))
        return events

    def _will_ask(self, thing: Thing, key: str) -> bool:
        return thing.fields[asked_key(key)].main and self._reads.can_ask(thing, key)

    def _is_own(self, word: _Word, thing: Thing, key: str, echo: Write | None) -> bool:
        device = word.device
        # Even in the cache a sensor's reading is its own last word, and an alarm cannot wait.
        if thing.fields[key].sensed:
            return True
        if word.first or word.now - word.held < device.written_at:
            return False
        if not thing.is_assumable(key):
            return True
        if echo or word.age or device.writes or self._will_ask(thing, key):
            return False
        # It cannot be asked, so it counts if no write can be behind it, or the write has echoed.
        after_echo = key in thing.guessed and word.now < device.echoed_at + REACTION
        return not device.unseen_writers or (after_echo and key not in word.changes[thing])


def _owed(word: _Word) -> Readings:
    """The answers to reads that ended while Zigbee2MQTT was holding them back."""
    late: Readings = {}
    for thing, state in word.readings.items():
        if thing.owed and word.now <= word.device.owed_until:
            late[thing] = {key: state[key] for key in state if asked_key(key) in thing.owed}
        thing.owed = ()
    return {thing: state for thing, state in late.items() if state}


def _repeated(word: _Word, own: Readings) -> list[RouteEvent]:
    """What a live message with no news says, when nothing else explains it.

    A sensor has said what was only replayed. A device that cannot be asked has reported what it was
    just sent; as that is only likely, it is dated at the echo, and so confirms no write.
    """
    events: list[RouteEvent] = []
    since_echo = word.now - word.device.echoed_at
    for thing, state in word.readings.items():
        if sensed := {k: state[k] for k in thing.assumed if k in state and thing.fields[k].sensed}:
            own.setdefault(thing, {}).update(sensed)
        said, thing.guessed = {key: state[key] for key in thing.guessed if key in state}, ()
        if said and since_echo < REACTION and not word.device.is_talkative(word.now):
            events.append(Reported(thing.address, said, word.age + max(since_echo, 0.001)))
    return events
