"""Reads: paced, one key at a time for each device, and each ended with a verdict in time.

One key at a time means that a request has exactly one answer or one failure, and that a dead device
costs the radio one timeout. An answer carries no mark of its request, so where Zigbee2MQTT caches
state the verdict waits for quiet, goes by the last message, and is void if a failure is logged.
"""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from pydantic_core import to_json

from hearthbeat_hub.message import Message
from hearthbeat_hub.route import READ_SECONDS, Heard, ReadFinished, Reported, RouteEvent
from hearthbeat_hub.zigbee.bridge import Failure
from hearthbeat_hub.zigbee.codecs import Payload
from hearthbeat_hub.zigbee.device import Device, Readings, Thing, asked_key
from hearthbeat_hub.zigbee.radio import GIVEN_UP, Radio, Request
from hearthbeat_model.state import RIVAL_FIELDS, ReadOutcome, Value

# A lock wakes only every few seconds. Two misses of this length still fit a refresh's budget.
LOCK_READ_SECONDS = timedelta(seconds=6.5).total_seconds()
# The quiet after an answer that shows it was the last message.
SETTLE = timedelta(milliseconds=150).total_seconds()
# With no answer for this long, find out whether Zigbee2MQTT and its radio are working.
STALL = timedelta(milliseconds=160).total_seconds()
HEALTH_CHECK_EVERY = timedelta(milliseconds=500).total_seconds()
# Silence is a miss only after this long on the air, with Zigbee2MQTT caught up to within `LAG`.
CHANCE = timedelta(seconds=2).total_seconds()
LAG = timedelta(seconds=1.5).total_seconds()


@dataclass(eq=False, slots=True)
class Read:
    """A read with no `token` is the driver's own check, and ends without a `ReadFinished`."""

    token: str | None
    thing: Thing
    keys: list[str]
    deadline: float
    urgent: bool
    answered: int = 0
    shown: dict[str, Value] = field(default_factory=dict)
    request: Request | None = None
    settles_at: float = math.inf
    in_line: bool = False
    heard: bool = False
    finished: bool = False


class Reads:
    def __init__(self, base: str, outbox: list[Message]) -> None:
        self.radio = Radio()
        self._base = base
        self._outbox = outbox
        # For each device, the read in progress and then those that wait for it.
        self._queues: dict[Device, list[Read]] = {}
        self._line: deque[Read] = deque()
        self._alarms: list[tuple[float, int, Read]] = []
        self._order = itertools.count()
        # When each abandoned request was sent. Its failure may still be logged.
        self._abandoned: dict[Device, list[float]] = {}
        self._witness: Thing | None = None
        self._stall_check_at = math.inf
        self._health_checked_at = -math.inf

    def start(
        self, token: str | None, thing: Thing, keys: Sequence[str], now: float, *, urgent: bool
    ) -> None:
        seconds = LOCK_READ_SECONDS if "lock.locked" in thing.fields else READ_SECONDS
        read = Read(token, thing, list(dict.fromkeys(keys)), now + seconds, urgent)
        self._queues.setdefault(thing.device, []).append(read)
        self._wake(read, read.deadline)
        self._line_up(thing.device)
        self._send_line(now)

    def check(self, thing: Thing, keys: Sequence[str], now: float) -> None:
        """Ask for fields that may have changed, unless a read is about to."""
        queue = [read for read in self._queues.get(thing.device, ()) if read.thing is thing]
        keys = [key for key in keys if not any(key in read.keys for read in queue)]
        if keys:
            self.start(None, thing, keys, now, urgent=True)

    def written(self, device: Device, now: float) -> None:
        self.radio.occupy(device.listing.ieee, now)
        self.start_over(device, now)

    def start_over(self, device: Device, now: float) -> None:
        """Only what is asked after a write, and after its echo, can count."""
        if queue := self._queues.get(device):
            read = queue[0]
            read.answered, read.shown, read.request, read.settles_at = 0, {}, None, math.inf
            self._line_up(device)
            self._send_line(now)

    def hear(
        self, device: Device, message: Payload, readings: Readings, news: Readings, now: float
    ) -> Read | None:
        """Note a live message. Returns the read that it answers."""
        self.radio.vacate(device.listing.ieee)
        self._abandoned.pop(device, None)
        if not (queue := self._queues.get(device)):
            return None
        read = queue[0]
        read.heard = True
        shown = readings.get(read.thing, {})
        read.shown = shown if device.cached else read.shown | shown
        if read.request is None:
            if read.settles_at < math.inf:
                self._settle(read, now)
            return None
        key = read.keys[read.answered]
        if message.get(read.thing.fields[key].reported_as) is None:
            return None
        changed = {asked_key(changed) for changed in news.get(read.thing, ())}
        # One answer holds colour and white, so a change in the other is not a report of its own.
        if device.cached and news and not changed & {key, RIVAL_FIELDS.get(key)}:
            return None
        device.writes = [write for write in device.writes if write.sent >= read.request.sent]
        if not device.listing.sleepy and "lock.locked" not in read.thing.fields:
            self._witness = read.thing
        self.radio.answered(read.request, now)
        read.answered += 1
        read.request = None
        return read

    def go_on(self, read: Read, now: float) -> list[RouteEvent]:
        """After an answer: ask for the next key, or end."""
        events: list[RouteEvent] = []
        if read.answered < len(read.keys):
            self._line_up(read.thing.device)
        elif not read.keys:
            events = self._finish(read, ReadOutcome.REFUSED, "device_refused")
        elif read.thing.device.cached:
            self._settle(read, now)
        else:
            events = self._finish(read, ReadOutcome.STATE)
        self._send_line(now)
        return events

    def failed(self, device: Device, failure: Failure, now: float) -> list[RouteEvent]:
        # Zigbee2MQTT drops a log line that repeats the last one; this puts another between them.
        self._check_health(now)
        if abandoned := [at for at in self._abandoned.pop(device, ()) if at + GIVEN_UP > now]:
            self._abandoned[device] = abandoned[1:]
            return []
        self.radio.vacate(device.listing.ieee)
        if not (queue := self._queues.get(device)):
            return []
        read = queue[0]
        asked = read.keys[: read.answered + (read.request is not None)]
        key = next(
            (k for k in asked if read.thing.fields[k].asked_as.startswith(failure.key)), None
        )
        if key is None:
            return []
        if read.request and failure.outcome is not ReadOutcome.BUSY:
            self.radio.answered(read.request, now)
        read.request = None
        if failure.outcome is ReadOutcome.REFUSED:
            read.answered -= read.keys.index(key) < read.answered
            read.keys.remove(key)
            read.settles_at = math.inf
            return self.go_on(read, now)
        if failure.outcome is ReadOutcome.BUSY:
            events = self._finish(read, ReadOutcome.BUSY, "radio_busy")
        else:
            events = self._missed(read)
        self._send_line(now)
        return events

    def healthy(self, asked_at: float, now: float) -> None:
        if asked_at <= self._health_checked_at:
            self.radio.healthy(asked_at, now)

    def end(self, device: Device, outcome: ReadOutcome, reason: str) -> list[RouteEvent]:
        self._abandoned.pop(device, None)
        if self._witness and self._witness.device is device:
            self._witness = None
        reads = list(self._queues.get(device, ()))
        return [event for read in reads for event in self._finish(read, outcome, reason)]

    def next_due(self) -> float:
        while self._alarms and self._alarms[0][2].finished:
            heapq.heappop(self._alarms)
        return min(self._alarms[0][0], self._stall_check_at) if self._alarms else math.inf

    def tick(self, now: float) -> list[RouteEvent]:
        events: list[RouteEvent] = []
        while self._alarms and self._alarms[0][0] <= now:
            read = heapq.heappop(self._alarms)[2]
            if read.finished:
                continue
            if read.settles_at <= now:
                events += self._finish(read, ReadOutcome.STATE)
            elif read.deadline <= now:
                events += self._time_out(read, now)
            else:
                self._line_up(read.thing.device)
        self._send_line(now)
        if self._stall_check_at <= now:
            self._stall_check_at = now + STALL if self._queues else math.inf
            self._look_into_stall(now)
        return events

    def _wake(self, read: Read, at: float) -> None:
        heapq.heappush(self._alarms, (at, next(self._order), read))

    def _settle(self, read: Read, now: float) -> None:
        read.settles_at = min(now + SETTLE, read.deadline)
        self._wake(read, read.settles_at)

    def _line_up(self, device: Device) -> None:
        read = self._queues[device][0]
        if not read.in_line and read.request is None and read.answered < len(read.keys):
            read.in_line = True
            (self._line.appendleft if read.urgent else self._line.append)(read)

    def _send_line(self, now: float) -> None:
        while self._line and self.radio.has_room(now):
            self._send(self._line.popleft(), now)
        if self._queues and self._stall_check_at == math.inf:
            self._stall_check_at = now + STALL

    def _send(self, read: Read, now: float) -> bool:
        device, read.in_line = read.thing.device, False
        if read.finished or read.answered == len(read.keys):
            return False
        if (readable_at := device.readable_at()) > now:
            self._wake(read, readable_at)
            return False
        request = to_json({read.thing.fields[read.keys[read.answered]].asked_as: ""})
        self._outbox.append(Message(f"{self._base}/{device.topic_name}/get", request))
        read.request = self.radio.ask(device.listing.ieee, now)
        return True

    def _look_into_stall(self, now: float) -> None:
        requests = (queue[0].request for queue in self._queues.values())
        late = [request for request in requests if request and request.sent + STALL <= now]
        if (late or self._line) and self._health_checked_at + HEALTH_CHECK_EVERY <= now:
            self._check_health(now)
        if self.radio.last_answer + STALL > now:
            self._stall_check_at = self.radio.last_answer + STALL
        elif self._line or any(not r.found_slot and r.on_air_since == math.inf for r in late):
            self._probe_radio(now)

    def _probe_radio(self, now: float) -> None:
        """Send one read past the window. Its answer would show that the radio got this far."""
        witness, self._witness = self._witness, None
        if witness:
            if witness.device not in self._queues:
                self.start(None, witness, main_keys(witness)[:1], now, urgent=True)
            if (read := self._queues[witness.device][0]).in_line:
                self._line.remove(read)
                self._send(read, now)
            if read.request:
                return
        # From the far end, since the neighbours of dead devices are often on the same dead circuit.
        while self._line and not self._send(self._line.pop(), now):
            pass

    def _check_health(self, now: float) -> None:
        self._health_checked_at = now
        request = to_json({"transaction": f"hearthbeat:{now!r}"})
        self._outbox.append(Message(f"{self._base}/bridge/request/health_check", request))

    def _time_out(self, read: Read, now: float) -> list[RouteEvent]:
        device, request = read.thing.device, read.request
        if read.answered and not (request and device.cached):
            return self._finish(read, ReadOutcome.STATE)
        lagging = self.radio.caught_up_to + LAG < read.deadline
        if lagging and max(self.radio.caught_up_to, self.radio.last_answer) + LAG < read.deadline:
            if request or read.in_line:
                return self._finish(read, ReadOutcome.PROVIDER_DOWN, "zigbee2mqtt_not_answering")
        elif request and not lagging and request.on_air_since + CHANCE <= self.radio.caught_up_to:
            return self._missed(read)
        return self._finish(read, ReadOutcome.BUSY, "radio_busy")

    def _missed(self, read: Read) -> list[RouteEvent]:
        device = read.thing.device
        if read.heard:
            return self._finish(read, ReadOutcome.BUSY, "heard_but_not_answered")
        if device.listing.sleepy:
            return self._finish(read, ReadOutcome.BUSY, "asleep")
        # The device's other gangs are just as silent, and have no time left for turns of their own.
        reads = list(self._queues[device])
        return [e for each in reads for e in self._finish(each, ReadOutcome.NO_ANSWER, "no_answer")]

    def _finish(self, read: Read, outcome: ReadOutcome, reason: str = "") -> list[RouteEvent]:
        thing, device = read.thing, read.thing.device
        answered = set(read.keys[: read.answered]) if outcome is ReadOutcome.STATE else set()
        # An answer also serves the reads that were waiting to ask the same.
        ended = [
            each
            for each in self._queues[device]
            if each is read or (each.thing is thing and answered.issuperset(each.keys))
        ]
        for each in ended:
            each.finished = True
        self._queues[device] = [each for each in self._queues[device] if not each.finished]
        if self._queues[device]:
            self._line_up(device)
        else:
            del self._queues[device]
        if not self._queues:
            self._stall_check_at = math.inf
        if read.request and outcome is not ReadOutcome.PROVIDER_DOWN:
            recent = [at for at in self._abandoned.get(device, ()) if at + GIVEN_UP > read.deadline]
            self._abandoned[device] = [*recent, read.request.sent]

        events: list[RouteEvent] = []
        state: dict[str, Value] = {}
        if outcome is ReadOutcome.STATE:
            state = {key: value for key, value in read.shown.items() if asked_key(key) in answered}
            thing.doubted = tuple(key for key in thing.doubted if key not in answered)
            events.append(Reported(thing.address, state) if state else Heard(thing.address))
        return events + [
            ReadFinished(each.token, thing.address, outcome, state, reason)
            for each in ended
            if each.token is not None
        ]


def main_keys(thing: Thing) -> list[str]:
    """What a read with no fields asks for: the controls, or else one reading."""
    readable = [known for known in thing.fields.values() if known.readable]
    return [known.key for known in readable if not known.sensed] or [k.key for k in readable[:1]]
