"""Asking devices for their state, and telling their silence from the hub's or the broker's."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from hearthbeat_hub.discovery.directory import Directory
from hearthbeat_hub.discovery.presence import Presences
from hearthbeat_hub.discovery.things import Device, Thing
from hearthbeat_hub.message_flow import Flow
from hearthbeat_hub.route import Heard, ReadFinished, Reported, RouteEvent
from hearthbeat_model.state import ReadOutcome
from hearthbeat_mqtt.message import Message

ANSWER_WAIT = timedelta(seconds=3.5).total_seconds()
# A round trip that starts this long after the question shows that an answer could have come.
PROOF_AFTER = timedelta(seconds=2.5).total_seconds()
BETWEEN_REREADS = timedelta(milliseconds=50).total_seconds()


@dataclass(slots=True)
class _Read:
    address: str
    fields: Sequence[str]
    asked_at: float


class Reads:
    def __init__(
        self, directory: Directory, presences: Presences, flow: Flow, outbox: list[Message]
    ) -> None:
        self._directory = directory
        self._presences = presences
        self._flow = flow
        self._outbox = outbox
        self._open: dict[str, _Read] = {}
        self._rereads: deque[Device] = deque()
        self._reread_due = 0.0
        self.flowing_at = -math.inf
        """When the latest round trip that came back was started."""

    def start(
        self, token: str, thing: Thing, fields: Sequence[str], now: float
    ) -> list[RouteEvent]:
        device = thing.device
        if device.sleepy:
            outcome, reason = ReadOutcome.REFUSED, "sleepy"
        elif device.hardware.question:
            self._ask(device)
            self._open[token] = _Read(thing.address, fields, now)
            thing.told_at = -math.inf
            return []
        elif self._flow.age(now):
            outcome, reason = ReadOutcome.BUSY, "hub_stalled"
        else:
            unknown = ReadOutcome.REFUSED, "cannot_be_read"
            outcome, reason = self._presences.absence(thing, now) or unknown
        return [ReadFinished(token, thing.address, outcome, {}, reason)]

    def reread(self, devices: Iterable[Device]) -> None:
        waiting = set(self._rereads)
        askable = (device for device in devices if device.hardware.question and not device.sleepy)
        self._rereads.extend(device for device in askable if device not in waiting)

    def with_answers(self, events: list[RouteEvent]) -> list[RouteEvent]:
        """The events, each followed by the end of any read that it answers."""
        if not self._open:
            return events
        merged: list[RouteEvent] = []
        for event in events:
            merged.append(event)
            if not isinstance(event, Reported | Heard) or event.max_age:
                continue
            state = event.state if isinstance(event, Reported) else {}
            for token in [t for t, read in self._open.items() if read.address == event.address]:
                if self._answers(self._open[token], state.keys()):
                    del self._open[token]
                    merged.append(ReadFinished(token, event.address, ReadOutcome.STATE, state))
        return merged

    def end_all(self, reason: str) -> list[RouteEvent]:
        ended, self._open = self._open, {}
        self._rereads.clear()
        down = ReadOutcome.PROVIDER_DOWN
        return [
            ReadFinished(token, read.address, down, {}, reason) for token, read in ended.items()
        ]

    def tick(self, now: float) -> list[RouteEvent]:
        if self._rereads and self._reread_due <= now:
            self._ask(self._rereads.popleft())
            self._reread_due = now + BETWEEN_REREADS
        if self._proof_due() <= now:
            self._flow.check(now)
        events: list[RouteEvent] = []
        for token in [t for t, read in self._open.items() if read.asked_at + ANSWER_WAIT <= now]:
            read = self._open.pop(token)
            outcome, reason = self._silence(read, now)
            events.append(ReadFinished(token, read.address, outcome, {}, reason))
        return events

    def next_due(self) -> float:
        oldest = next(iter(self._open.values()), None)
        ends = oldest.asked_at + ANSWER_WAIT if oldest else math.inf
        return min(ends, self._proof_due(), self._reread_due if self._rereads else math.inf)

    def _proof_due(self) -> float:
        dues = (read.asked_at + PROOF_AFTER for read in self._open.values())
        return next((due for due in dues if due > self._flow.checked_at), math.inf)

    def _ask(self, device: Device) -> None:
        """Ask the device for its state, unless that question is already last in the outbox.

        The things of one device are often read together, and one answer serves them all.
        """
        question = list(device.hardware.question)
        if self._outbox[-len(question) :] != question:
            self._outbox += question

    def _answers(self, read: _Read, said: Iterable[str]) -> bool:
        if read.fields:
            return not {*read.fields}.isdisjoint(said)
        thing = self._directory.things[read.address]
        main = thing.info.fields or thing.info.readings
        return not main or not {*main}.isdisjoint(said)

    def _silence(self, read: _Read, now: float) -> tuple[ReadOutcome, str]:
        if (thing := self._directory.things.get(read.address)) is None:
            return ReadOutcome.REFUSED, "unknown_thing"
        if thing.device.heard_at >= read.asked_at:
            return ReadOutcome.BUSY, "heard_but_not_answered"
        if self.flowing_at < read.asked_at + PROOF_AFTER or self._flow.age(now):
            return ReadOutcome.BUSY, "hub_stalled"
        absence = self._presences.absence(thing, now)
        if self._presences.may_be_reconnecting(now) or (absence and absence[1] == "reconnecting"):
            return ReadOutcome.BUSY, "reconnecting"
        return ReadOutcome.NO_ANSWER, "no_answer"
