"""Tells the engine which things have gone, which are back, and which have lost their bridge."""

import math
from datetime import timedelta

from hearthbeat_hub.discovery.directory import Directory
from hearthbeat_hub.discovery.entities import Presence
from hearthbeat_hub.discovery.presence import Presences
from hearthbeat_hub.discovery.reads import Reads
from hearthbeat_hub.message_flow import Flow
from hearthbeat_hub.route import BridgesChanged, Doubted, Heard, RouteEvent, Suspected
from hearthbeat_model.state import ReadOutcome

EVERY = timedelta(seconds=5).total_seconds()


class AbsenceReporter:
    def __init__(
        self, directory: Directory, presences: Presences, reads: Reads, flow: Flow
    ) -> None:
        self._directory = directory
        self._presences = presences
        self._reads = reads
        self._flow = flow
        self.due = math.inf
        self._cut_off: tuple[str, ...] = ()

    def returned(self, presences: list[Presence], now: float) -> list[RouteEvent]:
        events: list[RouteEvent] = []
        for thing in self._directory.things.values() if presences else ():
            own = [p for listed, _ in thing.presences for p in listed if p in presences]
            if own:
                events.append(Doubted(thing.address))
                self._reads.reread([thing.device])
            # A thing that cannot be asked would otherwise stay offline until it next changed.
            by_itself = any(p.topic not in self._directory.bridges for p in own)
            if by_itself and thing.suspected and not thing.device.hardware.cached:
                events.append(Heard(thing.address, self._flow.age(now)))
        return events

    def tick(self, now: float) -> list[RouteEvent]:
        if now < self.due:
            return []
        self.due = now + EVERY
        if self._flow.age(now):
            return []
        events: list[RouteEvent] = []
        cut_off = []
        for thing in self._directory.things.values():
            outcome, reason = self._presences.absence(thing, now) or (None, "")
            gone = outcome is ReadOutcome.NO_ANSWER and not thing.device.sleepy
            if gone and not thing.suspected:
                events.append(Suspected(thing.address))
            thing.suspected = gone
            if reason == "bridge_offline":
                cut_off.append(thing.address)
        return events + self._tell_of(tuple(cut_off))

    def stop(self) -> list[RouteEvent]:
        """Stop reporting. While the whole route is down, nothing is known about its bridges."""
        self.due = math.inf
        return self._tell_of(())

    def _tell_of(self, cut_off: tuple[str, ...]) -> list[RouteEvent]:
        before, self._cut_off = self._cut_off, cut_off
        return [] if cut_off == before else [BridgesChanged(cut_off)]
