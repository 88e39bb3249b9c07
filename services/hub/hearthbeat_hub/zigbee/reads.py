"""Reads: paced, one key at a time for each device, and each ended with a verdict in time.

One key at a time means that a request has exactly one answer or one failure, and that a dead device
costs the radio one timeout. An answer bears no sign of its request, so where Zigbee2MQTT caches
state the verdict waits for quiet, goes by the last message, and is void if a failure is logged. An
answer that only repeats a value which the device never vouched for is asked for a second time.

Where that leaves doubt, the request carries a mark: a second key, which no converter knows.
Zigbee2MQTT takes keys in order, so it logs the mark just when it has finished with the first. That
tells an answer from a chance report, and a dead device from one whose answer was never asked for,
not passed on or held back. A mark costs an error line in its log, so not every request has one.
"""

import heapq
import itertools
import math
import re
from collections import deque
from collections.abc import Sequence
from datetime import timedelta

from pydantic_core import to_json

from hearthbeat_hub.message_flow import Flow
from hearthbeat_hub.route import READ_SECONDS, Heard, ReadFinished, Reported, RouteEvent, Suspected
from hearthbeat_hub.zigbee.abandoned_requests import ENOUGH_FAILURES, AbandonedRequests
from hearthbeat_hub.zigbee.bridge import Failure
from hearthbeat_hub.zigbee.codecs import Payload
from hearthbeat_hub.zigbee.device import Device, Readings, Thing, asked_key
from hearthbeat_hub.zigbee.field import Field
from hearthbeat_hub.zigbee.memory import Memory
from hearthbeat_hub.zigbee.open_read import Read, main_keys
from hearthbeat_hub.zigbee.radio import GIVEN_UP, Radio, RadioRequest
from hearthbeat_model.state import RIVAL_FIELDS, ReadOutcome, State
from hearthbeat_mqtt.message import Message

# A lock wakes only every few seconds. Two misses of this length still fit a refresh's budget.
LOCK_READ_SECONDS = timedelta(seconds=6.5).total_seconds()
# If nothing follows an answer for this long, the answer was the last message.
SETTLE = timedelta(milliseconds=150).total_seconds()
# This longer wait takes the place of a mark, until Zigbee2MQTT has been seen to log one.
LONG_SETTLE = timedelta(seconds=1.5).total_seconds()
# Some devices acknowledge a request first, and answer it in a message of its own.
AFTER_MARK = timedelta(milliseconds=500).total_seconds()
# A message this soon after a write may be its report, and so does not show that reads are answered.
REPORTS_A_WRITE = timedelta(seconds=1).total_seconds()
PLAIN_REPEATS = 2
MARK = re.compile(r"hearthbeat-read-(\d{1,18})-ended")
# The log line quotes this. Zigbee2MQTT's web page raises no alert for a line with "MQTT publish".
MARK_NOTE = "harmless MQTT publish by Hearthbeat, to time a read"
# With no answer for this long, find out whether Zigbee2MQTT and its radio are working.
STALL = timedelta(milliseconds=160).total_seconds()
HEALTH_CHECK_EVERY = timedelta(milliseconds=500).total_seconds()
# Silence is a miss only after this long on the air, with Zigbee2MQTT caught up to within `LAG`.
CHANCE = timedelta(seconds=2).total_seconds()
LAG = timedelta(seconds=1.5).total_seconds()


class Reads:
    """Runs all the reads of one Zigbee network.

    A read waits in its device's queue, and then in `_line` for room on the radio. `hear`, `failed`
    and `marked` move it on, and `_finish` ends it. `_witness` is a thing that has just answered,
    which is asked again to test the radio when nothing else answers.
    """

    def __init__(self, base: str, outbox: list[Message], flow: Flow, memory: Memory) -> None:
        self.radio = Radio()
        self._base = base
        self._outbox = outbox
        self._flow = flow
        self._memory = memory
        # For each device, the read in progress and then those that wait for it.
        self._queues: dict[Device, list[Read]] = {}
        self._line: deque[Read] = deque()
        self._alarms: list[tuple[float, int, Read]] = []
        self._order = itertools.count()
        self._abandoned: dict[Device, AbandonedRequests] = {}
        self._witness: Thing | None = None
        self._stall_check_at = math.inf
        self._marked: dict[int, tuple[Read, str, RadioRequest]] = {}
        self._marks_work = False
        # What went wrong with a request is logged just before its mark.
        self._before_mark: tuple[Device | None, Failure] | None = None

    def start(
        self, token: str | None, thing: Thing, keys: Sequence[str], now: float, *, urgent: bool
    ) -> None:
        seconds = LOCK_READ_SECONDS if "lock.locked" in thing.fields else READ_SECONDS
        modes = [mode for key in keys if (mode := thing.fields[key].chosen_by)]
        keys = [*(mode for mode in modes if thing.fields[mode].readable), *keys]
        read = Read(token, thing, list(dict.fromkeys(keys)), now + seconds, urgent)
        self._queues.setdefault(thing.device, []).append(read)
        self._wake(read, read.deadline)
        self._line_up(thing.device)
        self._send_line(now)

    def check(self, thing: Thing, keys: Sequence[str], now: float) -> bool:
        """Ask for fields that may have changed. False means that it has to be tried later."""
        if thing.device in self._queues or self._flow.age(now):
            return False
        self.start(None, thing, keys, now, urgent=True)
        return True

    def can_ask(self, thing: Thing, key: str) -> bool:
        known = thing.fields[asked_key(key)]
        answers = self._memory.answers(thing.device.model, known.asked_as)
        return known.readable and answers is not False

    def reaches_the_radio(self, thing: Thing, known: Field) -> bool:
        """Any other request would only leave an error in Zigbee2MQTT's log."""
        refused = known.asked_as in thing.device.never_asked
        return self.can_ask(thing, known.key) if refused else known.readable

    def has_asked_since(self, device: Device, moment: float) -> bool:
        queue = self._queues.get(device)
        request = queue[0].request if queue else None
        return request is not None and moment < request.sent and not request.ended

    def written(self, device: Device, now: float) -> None:
        self.radio.occupy(device.listing.ieee, now)
        self.start_over(device, now)

    def echoed(self, device: Device, now: float) -> None:
        self.radio.vacate(device.listing.ieee)
        self.start_over(device, now)

    def start_over(self, device: Device, now: float) -> None:
        """Restart the device's read, since only what is asked after a write and its echo counts."""
        if queue := self._queues.get(device):
            queue[0].start_over()
            self._marked = {n: m for n, m in self._marked.items() if m[0] is not queue[0]}
            self._line_up(device)
            self._send_line(now)

    def overhear(self, device: Device) -> Read | None:
        """Note a message that may be no answer. Returns the device's open read."""
        self.radio.vacate(device.listing.ieee)
        self._abandoned.pop(device, None)
        if not (queue := self._queues.get(device)):
            return None
        queue[0].heard = True
        return queue[0]

    def hear(
        self, device: Device, message: Payload, readings: Readings, fresh: Readings, now: float
    ) -> Read | None:
        """Note a live message. Returns the read that it answers."""
        if not (read := self.overhear(device)):
            return None
        shown = readings.get(read.thing, {})
        read.shown = shown if device.cached else read.shown | shown
        released, read.held_back = read.held_back, set()
        read.proved |= released
        if (request := read.request) is None:
            if released:
                return read
            read.crowded = True
            if read.settles_at < math.inf and self._lacks_marks(read):
                self._settle(read, now)
            return None
        key = read.keys[read.answered]
        known = read.thing.fields[key]
        if not (known.is_answered_by(message) or device.options.hides(known.reported_as)):
            request.passed_by = True
            return None
        changed = {asked_key(changed) for changed in fresh.get(read.thing, ())}
        if device.cached and key not in changed and not self._is_filed_rightly(device, known):
            return None
        # One answer holds colour and white, so a change in the other is not a report of its own.
        if device.cached and fresh and not changed & {key, RIVAL_FIELDS.get(key)}:
            read.crowded = True
            if not request.ended:
                return None
        device.writes = [write for write in device.writes if write.sent >= request.sent]
        if not (device.listing.sleepy or device.listing.layout.is_lock or _is_delayed(device)):
            self._witness = read.thing
        self.radio.answered(request, now)
        request.replied, read.awaits_mark = True, request.marked
        read.answered += 1
        read.request, read.settles_at = None, math.inf
        if request.ended:
            reacting = now < device.written_at + REPORTS_A_WRITE
            self._prove(read, key, surely=now < request.ended_at + SETTLE and not reacting)
        return read

    def go_on(self, read: Read, now: float) -> list[RouteEvent]:
        """After an answer: ask for the next key, or end."""
        events: list[RouteEvent] = []
        device = read.thing.device
        if not read.is_answered:
            self._line_up(device)
        elif not read.keys:
            events = self._finish(read, ReadOutcome.REFUSED, "cannot_be_read")
        elif read.held_back:
            events = self._conclude(read) if device.owed_until > read.deadline else []
        elif device.blurred:
            self._settle(read, now)
        else:
            events = self._conclude(read)
        self._send_line(now)
        return events

    def failed(self, device: Device | None, failure: Failure, now: float) -> list[RouteEvent]:
        self._before_mark = device, failure
        if device is None:
            for read, key, request in self._marked.values():
                if read.thing.fields[key].asked_as.startswith(failure.key):
                    request.may_be_unsent |= now < request.sent + LAG
            return []
        # Zigbee2MQTT drops a log line that repeats the last one; this puts another between them.
        self._flow.check(now)
        if (abandoned := self._abandoned.get(device)) and abandoned.take_one(now):
            if not abandoned.sent and device not in self._queues:
                self.radio.vacate(device.listing.ieee)
            if failure.outcome is not ReadOutcome.NO_ANSWER or self._flow.age(now):
                return []
            abandoned.failures += 1
            return _suspect(device, again=abandoned.failures == ENOUGH_FAILURES)
        self._before_mark = None
        return self._fail(device, failure, now)

    def garbled(self, now: float) -> None:
        """Note that Zigbee2MQTT could not convert a message.

        It does not say which device sent it.
        """
        for read, *_ in self._queues.values():
            if read.request and now < read.request.sent + LAG:
                read.request.may_be_garbled = True

    def marked(self, number: int, now: float) -> list[RouteEvent]:
        """Zigbee2MQTT has finished with a marked request."""
        before, self._before_mark, self._marks_work = self._before_mark, None, True
        if number not in self._marked:
            return []
        read, key, request = self._marked.pop(number)
        device, request.ended_at = read.thing.device, now
        name = read.thing.fields[key].asked_as
        if before and before[0] in (None, device) and name.startswith(before[1].key):
            if not before[1].sent:
                self._memory.learn(device.model, name, answers=False)
                device.never_asked = tuple({*device.never_asked, name})
            return [] if read.finished else self._fail(device, before[1], now)
        if request.replied:
            self._prove(read, key, surely=True)
            if read.is_answered and not read.finished:
                return self.go_on(read, now)
        elif read.request is request and not read.finished:
            self.radio.answered(request, now)
            if (released := device.released_by(now)) > now:
                device.owed_until = released
                read.held_back.update(read.keys[: read.answered + 1])
                read.answered, read.request = read.answered + 1, None
                return self.go_on(read, now)
            read.settles_at = min(now + AFTER_MARK, read.deadline)
            self._wake(read, read.settles_at)
        return []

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
            if read.settles_at <= now and not self._flow.age(now):
                events += self._settled(read, now)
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
        quiet = LONG_SETTLE if self._lacks_marks(read) else SETTLE
        read.settles_at = min(now + quiet, read.deadline)
        self._wake(read, read.settles_at)

    def _lacks_marks(self, read: Read) -> bool:
        """A repeat was marked, and this Zigbee2MQTT has never been seen to log a mark."""
        return read.awaits_mark and read.repeats > 0 and not self._marks_work

    def _settled(self, read: Read, now: float) -> list[RouteEvent]:
        """The quiet is over: believe the last message, or ask again."""
        read.settles_at, device = math.inf, read.thing.device
        if read.request:
            return self._unanswered(read, read.request, now)
        alone = not (read.awaits_mark or read.crowded or device.options.throttle)
        if self._lacks_marks(read) or (read.repeats and alone):
            read.proved.update(read.keys)
        if not read.unsure() or now >= read.deadline:
            return self._conclude(read)
        if not (read.awaits_mark and self._marks_work):
            read.keys.append(read.keys[-1])
            self._line_up(device)
        return []

    def _unanswered(self, read: Read, request: RadioRequest, now: float) -> list[RouteEvent]:
        """Zigbee2MQTT finished with the request, logged no failure and published no answer."""
        key, device = read.keys[read.answered], read.thing.device
        read.request = None
        if device.listing.hides_failures:
            return self._missed(read)
        if request.passed_by or not read.heard:
            self._memory.learn(device.model, read.thing.fields[key].asked_as, answers=False)
        read.drop(key)
        return self.go_on(read, now)

    def _is_filed_rightly(self, device: Device, known: Field) -> bool:
        """Whether the field's value can be taken as the answer.

        Some converters put the answer under another name, and the field then only shows the cache.
        """
        name = known.reported_as
        if device.contradicts(name) or (not known.main and device.may_have_misfiled(name)):
            self._memory.unlearn(device.model, known.asked_as)
        return self._memory.answers(device.model, known.asked_as) is not False

    def _prove(self, read: Read, key: str, *, surely: bool) -> None:
        """Note that the last message followed the device's answer for `key`.

        The model is remembered as one that answers only if `surely`, because a message that comes
        well after the mark may be a chance report.
        """
        device = read.thing.device
        if surely:
            self._memory.learn(device.model, read.thing.fields[key].asked_as, answers=True)
        if read.keys[read.answered - 1 : read.answered] == [key]:
            read.awaits_mark = False
        # A throttle lets the first message through, and that need not be the answer.
        if not device.options.throttle:
            read.proved.update(read.keys[: read.answered] if read.repeats else (key,))

    def _fail(self, device: Device, failure: Failure, now: float) -> list[RouteEvent]:
        self.radio.vacate(device.listing.ieee)
        if not (queue := self._queues.get(device)) or self._flow.age(now):
            return []
        read = queue[0]
        asked = read.keys[: read.answered + (read.request is not None)]
        key = next(
            (k for k in asked if read.thing.fields[k].asked_as.startswith(failure.key)), None
        )
        if key is None:
            return []
        if read.request and failure.sent and failure.outcome is not ReadOutcome.BUSY:
            self.radio.answered(read.request, now)
        read.request = None
        self._marked = {n: m for n, m in self._marked.items() if m[0] is not read}
        if failure.outcome is ReadOutcome.REFUSED:
            read.drop(key)
            if read.keys or not failure.sent:
                return self.go_on(read, now)
            events = self._finish(read, ReadOutcome.REFUSED, "device_refused")
        elif failure.outcome is ReadOutcome.BUSY:
            events = self._finish(read, ReadOutcome.BUSY, "radio_busy")
        else:
            events = self._missed(read)
        self._send_line(now)
        return events

    def _line_up(self, device: Device) -> None:
        read = self._queues[device][0]
        if not read.in_line and read.request is None and not read.is_answered:
            read.in_line = True
            (self._line.appendleft if read.urgent else self._line.append)(read)

    def _send_line(self, now: float) -> None:
        while self._line and self.radio.has_room(now):
            self._send(self._line.popleft(), now)
        if self._queues and self._stall_check_at == math.inf:
            self._stall_check_at = now + STALL

    def _send(self, read: Read, now: float) -> bool:
        device, read.in_line = read.thing.device, False
        if read.finished or read.is_answered:
            return False
        readable_at = now + STALL if self._flow.age(now) else device.readable_at()
        if readable_at > now:
            self._wake(read, readable_at)
            return False
        key = read.keys[read.answered]
        asked = {read.thing.fields[key].asked_as: ""}
        read.request = request = self.radio.ask(device.listing.ieee, now)
        if self._needs_mark(read, key, now):
            while (
                self._marked
                and self._marked[old := next(iter(self._marked))][2].sent < now - GIVEN_UP
            ):
                del self._marked[old]
            self._marked[number := next(self._order)] = read, key, request
            asked[f"hearthbeat-read-{number}-ended"], request.marked = MARK_NOTE, True
        read.crowded = False
        self._outbox.append(Message(f"{self._base}/{device.topic_name}/get", to_json(asked)))
        return True

    def _needs_mark(self, read: Read, key: str, now: float) -> bool:
        device = read.thing.device
        chatters = device.listing.may_chatter or device.is_talkative(now)
        if chatters and device.blurred and (read.repeats or key in read.thing.assumed):
            return True
        if read.repeats > PLAIN_REPEATS:
            return True
        answers = self._memory.answers(device.model, read.thing.fields[key].asked_as)
        return not answers or device.unreachable or _is_delayed(device)

    def _look_into_stall(self, now: float) -> None:
        requests = (queue[0].request for queue in self._queues.values())
        late = [request for request in requests if request and request.sent + STALL <= now]
        if (late or self._line) and self._flow.checked_at + HEALTH_CHECK_EVERY <= now:
            self._flow.check(now)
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
        # Take from the end of the line, since the neighbours of dead devices are often on the same
        # dead circuit.
        while self._line and not self._send(self._line.pop(), now):
            pass

    def _time_out(self, read: Read, now: float) -> list[RouteEvent]:
        request = read.request
        # Whatever came while the hub stood still has not been looked at yet.
        if now > read.deadline + LAG:
            return self._finish(read, ReadOutcome.BUSY, "hub_stalled")
        if self._flow.age(now):
            return self._finish(read, ReadOutcome.PROVIDER_DOWN, "zigbee2mqtt_not_answering")
        if read.answered:
            return self._conclude(read)
        lagging = self.radio.caught_up_to + LAG < read.deadline
        if lagging and max(self.radio.caught_up_to, self.radio.last_answer) + LAG < read.deadline:
            if request or read.in_line:
                return self._finish(read, ReadOutcome.PROVIDER_DOWN, "zigbee2mqtt_not_answering")
        elif request and not lagging:
            if request.on_air_since + CHANCE <= self.radio.caught_up_to:
                return self._silent(read, request)
            failures = self._abandoned.get(read.thing.device, AbandonedRequests()).failures
            if failures >= ENOUGH_FAILURES and request.sent + CHANCE <= now:
                return self._missed(read)
        return self._finish(read, ReadOutcome.BUSY, "radio_busy")

    def _silent(self, read: Read, request: RadioRequest) -> list[RouteEvent]:
        """End a read that was on the air and got nothing back.

        A mark that has not come shows that Zigbee2MQTT is still trying to reach the device.
        """
        device = read.thing.device
        if request.may_be_garbled and not request.marked:
            return self._finish(read, ReadOutcome.BUSY, "heard_but_not_answered")
        if not (self._marks_work or device.unreachable):
            if _is_delayed(device):
                return self._finish(read, ReadOutcome.BUSY, "answer_held_back")
            if request.may_be_unsent:
                return self._finish(read, ReadOutcome.REFUSED, "cannot_be_read")
        return self._missed(read)

    def _conclude(self, read: Read) -> list[RouteEvent]:
        read.thing.owed = tuple(read.held_back)
        if read.believed():
            return self._finish(read, ReadOutcome.STATE)
        reason = "answer_held_back" if read.held_back else "heard_but_not_answered"
        return self._finish(read, ReadOutcome.BUSY, reason)

    def _missed(self, read: Read) -> list[RouteEvent]:
        device = read.thing.device
        if read.heard:
            return self._finish(read, ReadOutcome.BUSY, "heard_but_not_answered")
        if device.listing.sleepy:
            return self._finish(read, ReadOutcome.BUSY, "asleep")
        # The device's other gangs are just as silent, and have no time left for turns of their own.
        reads = list(self._queues[device])
        events = [e for r in reads for e in self._finish(r, ReadOutcome.NO_ANSWER, "no_answer")]
        suspected = _suspect(device)
        return events or suspected

    def _finish(self, read: Read, outcome: ReadOutcome, reason: str = "") -> list[RouteEvent]:
        thing, device = read.thing, read.thing.device
        answered = read.believed() if outcome is ReadOutcome.STATE else set()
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
            self._abandoned.setdefault(device, AbandonedRequests()).add(read.request.sent)

        events: list[RouteEvent] = []
        state: State = {}
        if outcome is ReadOutcome.STATE:
            state = {key: value for key, value in read.shown.items() if asked_key(key) in answered}
            thing.vouch(answered)
            device.unreachable = False
            events.append(Reported(thing.address, state) if state else Heard(thing.address))
        return events + [
            ReadFinished(each.token, thing.address, outcome, state, reason)
            for each in ended
            if each.token is not None
        ]


def _is_delayed(device: Device) -> bool:
    return bool(device.options.debounce or device.options.throttle)


def _suspect(device: Device, *, again: bool = False) -> list[RouteEvent]:
    """Report the device's things as suspected, unless it is already known to be unreachable.

    Doing so at every failure would make each of the platform's refreshes start the next.
    """
    known, device.unreachable = device.unreachable and not again, True
    things = () if known or device.listing.sleepy else device.things.values()
    return [Suspected(thing.address) for thing in things]
