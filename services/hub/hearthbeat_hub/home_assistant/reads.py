"""Reads. Home Assistant cannot ask most devices, so a read is its record after a round trip."""

import math
from dataclasses import dataclass
from datetime import timedelta

from hearthbeat_hub.home_assistant.evidence import HomeAssistantInterpreter
from hearthbeat_hub.home_assistant.things import Thing
from hearthbeat_hub.home_assistant.writes import Writes
from hearthbeat_hub.route import ReadFinished, Reported, RouteEvent
from hearthbeat_model.state import ReadOutcome

ANSWER_WAIT = timedelta(seconds=3.5).total_seconds()


@dataclass(slots=True)
class _Read:
    thing: Thing
    asked_at: float
    proved: bool = False
    """A round trip that began after the question has come back."""


class Reads:
    def __init__(self, interpreter: HomeAssistantInterpreter, writes: Writes) -> None:
        self._interpreter = interpreter
        self._writes = writes
        self._open: dict[str, _Read] = {}

    def start(self, token: str, thing: Thing, now: float) -> None:
        self._open[token] = _Read(thing, now)

    def proved(self, asked_at: float) -> None:
        for read in self._open.values():
            read.proved |= read.asked_at <= asked_at

    def finish(self, now: float, *, live: bool) -> list[RouteEvent]:
        """End those that can be ended. A read waits for the thing's calls to be answered."""
        events: list[RouteEvent] = []
        for token, read in list(self._open.items()):
            address, flowing = read.thing.address, read.proved and live
            if now < read.asked_at + ANSWER_WAIT and (
                not flowing or self._writes.are_open(read.thing)
            ):
                continue
            del self._open[token]
            if not flowing:
                events.append(
                    ReadFinished(token, address, ReadOutcome.BUSY, {}, "home_assistant_down")
                )
                continue
            outcome, state, reason = self._interpreter.read(read.thing, now)
            if outcome is ReadOutcome.STATE:
                events.append(Reported(address, state, standing=True))
            events.append(ReadFinished(token, address, outcome, state, reason))
        return events

    def end_all(self, reason: str) -> list[RouteEvent]:
        ended, self._open = self._open, {}
        down = ReadOutcome.PROVIDER_DOWN
        return [ReadFinished(t, read.thing.address, down, {}, reason) for t, read in ended.items()]

    def next_due(self) -> float:
        oldest = next(iter(self._open.values()), None)
        return oldest.asked_at + ANSWER_WAIT if oldest else math.inf
