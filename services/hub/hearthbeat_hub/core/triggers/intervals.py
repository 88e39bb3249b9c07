"""Fires `every` triggers on steady time, so that setting the clock does not move them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.triggers.subscriber import Subscriber
from hearthbeat_hub.core.turn import LATEST, Record, Stored, Turn, restore
from hearthbeat_model.installed import Every
from hearthbeat_model.run import Cause

_PREFIX = "interval/"


class _Memory(Record):
    due: float


@dataclass(frozen=True, slots=True)
class _Entry:
    key: str
    subscriber: Subscriber
    seconds: int
    id: str | None


class Intervals:
    def __init__(self, turn: Turn, stored: Stored) -> None:
        self._turn = turn
        self._memories = dict(restore(stored, _PREFIX, _Memory))
        self._by_name: dict[str, dict[str, _Entry]] = {}
        self._carried = set(self._memories) if turn.clock.rebooted else set()
        """The intervals whose due time is from before a reboot, whose length may yet be learnt."""

    def follow(self, subscriber: Subscriber, triggers: Iterable[Every]) -> None:
        """Replace the subscriber's intervals. One that it already had keeps its due time."""
        entries: dict[str, _Entry] = {}
        for trigger in triggers:
            if trigger.s:
                key = f"{subscriber.name}/{trigger.s}"
                entries.setdefault(key, _Entry(key, subscriber, trigger.s, trigger.id))
        for key in [key for key in self._by_name.pop(subscriber.name, {}) if key not in entries]:
            self._forget(key)
        if entries:
            self._by_name[subscriber.name] = entries
        for key, entry in entries.items():
            if key not in self._memories:
                self._move(key, self._turn.now + entry.seconds)
            self._arm(entry)

    def drop(self, name: str) -> None:
        for key in self._by_name.pop(name, {}):
            self._forget(key)

    def sweep(self) -> None:
        """Delete the stored records of intervals that no subscriber has any more."""
        followed = {key for entries in self._by_name.values() for key in entries}
        for key in [key for key in self._memories if key not in followed]:
            self._forget(key)

    def clock_changed(self, missed_downtime: float | None) -> None:
        for entry in (entry for entries in self._by_name.values() for entry in entries.values()):
            if missed_downtime is not None and entry.key in self._carried:
                self._move(entry.key, self._memories[entry.key].due - missed_downtime)
            self._arm(entry)

    def _move(self, key: str, due: float) -> None:
        self._carried.discard(key)
        self._memories[key] = _Memory(due=due)
        self._turn.save(_PREFIX + key, self._memories[key])

    def _forget(self, key: str) -> None:
        del self._memories[key]
        self._carried.discard(key)
        self._turn.timers.cancel(("interval", key))
        self._turn.save(_PREFIX + key, None)

    def _arm(self, entry: _Entry) -> None:
        turn = self._turn
        if turn.clock.checking and entry.key in self._carried:
            turn.timers.cancel(("interval", entry.key))
        else:
            due = self._memories[entry.key].due
            turn.timers.set(("interval", entry.key), due, partial(self._beat, entry, due))

    def _beat(self, entry: _Entry, first: float) -> None:
        """Fire an interval. After downtime, one `missed` run stands for all the firings that were
        lost, and at most the last of them runs.
        """
        turn = self._turn
        last = first + max(turn.now - first, 0) // entry.seconds * entry.seconds
        dues = [first] if turn.clock.overdue(first) >= LATEST else []
        # The last firing is dropped if it is so late that it would crowd the next one.
        if turn.clock.overdue(last) < min(LATEST, max(entry.seconds / 2, 1)):
            dues.append(last)
        unsure = entry.key in self._carried
        self._move(entry.key, last + entry.seconds)
        self._arm(entry)
        for due in dues:
            turn.durable = True
            entry.subscriber.fire(Occasion(cause=Cause.EVERY, due=due, id=entry.id, unsure=unsure))
