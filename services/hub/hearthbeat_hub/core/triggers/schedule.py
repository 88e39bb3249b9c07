"""Firing the calendar's triggers: each occurrence once, however the clock or the hub misbehaves."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import time
from functools import partial
from typing import assert_never

from hearthbeat_hub.core.clocks import almanac
from hearthbeat_hub.core.clocks.almanac import Occurrence
from hearthbeat_hub.core.clocks.cron import next_cron
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.triggers.dependants import Cue, Dependants
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.triggers.subscriber import Subscriber
from hearthbeat_hub.core.turn import LATEST, Record, Stored, Turn, restore
from hearthbeat_model.installed import At, AtVariable, Every, Sun
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.routine import SunEvent
from hearthbeat_model.run import Cause
from hearthbeat_model.time_of_day import clock_time

# A hub back from a year in a drawer reports only this much as missed.
LONGEST_CATCH_UP = 7 * almanac.DAY
RUNS_REMEMBERED = 32

CalendarTrigger = At | AtVariable | Sun | Every
"""An `Every` belongs here only if it has a cron expression."""


class _Memory(Record):
    place: str
    """Everything besides the trigger that decides when it is due: the zone or the position, and a
    variable's time.
    """
    handled: float
    """The wall time up to which nothing more is to be reported as missed."""
    ran: list[int | tuple[int, int]]
    """The numbers of the occurrences that ran lately. A cron trigger has too many to list, so an
    unbroken series is stored as its two ends.
    """
    made_at: float | None = None
    """The steady time of `handled`, for as long as that may have come from a wrong clock."""

    def has_run(self, number: int) -> bool:
        return any(first <= number <= last for first, last in map(_ends, self.ran))

    def note_run(self, number: int, follows: int | None) -> None:
        """Note that an occurrence ran. `follows` is the number of the one before it in a series."""
        if self.ran and _ends(self.ran[-1])[1] == follows:
            self.ran = [*self.ran[:-1], (_ends(self.ran[-1])[0], number)]
        else:
            self.ran = [*self.ran, number][-RUNS_REMEMBERED:]


def _ends(runs: int | tuple[int, int]) -> tuple[int, int]:
    return (runs, runs) if isinstance(runs, int) else runs


@dataclass(eq=False, slots=True)
class _Entry:
    key: str
    subscriber: Subscriber
    trigger: CalendarTrigger
    memory: _Memory
    after: float
    address: str | None
    """The address of the variable that holds the time, if the trigger has one."""
    at: time | None
    """The time that the variable holds."""

    def next(self, after: float) -> Occurrence | None:
        home, trigger = self.subscriber.home, self.trigger
        match trigger:
            case At():
                return almanac.next_daily(home.zone, trigger.at, after)
            case AtVariable():
                if self.at is None:
                    return None
                return almanac.next_alarm(home.zone, self.at, trigger.offset * 60, after)
            case Sun():
                rising = trigger.event is SunEvent.SUNRISE
                return almanac.next_sun(
                    home.latitude, home.longitude, trigger.offset * 60, after, rising=rising
                )
            case Every():
                return next_cron(home.zone, trigger.cron, after) if trigger.cron else None
            case _:
                assert_never(trigger)


class Schedule:
    def __init__(self, turn: Turn, things: Things, dependants: Dependants, stored: Stored) -> None:
        self._turn = turn
        self._things = things
        self._dependants = dependants
        self._memories = dict(restore(stored, "schedule/", _Memory))
        self._by_name: dict[str, dict[str, _Entry]] = {}

    def follow(self, subscriber: Subscriber, triggers: Iterable[CalendarTrigger]) -> None:
        """Replace the subscriber's calendar triggers.

        One that it already had remembers its runs.
        """
        before, entries = self._by_name.pop(subscriber.name, {}), {}
        for trigger in triggers:
            if (key := _key(subscriber, trigger)) not in entries:
                entries[key] = self._enter(key, subscriber, trigger, before.pop(key, None))
        for key in before:
            self._forget(key)
        if entries:
            self._by_name[subscriber.name] = entries

    def drop(self, name: str) -> None:
        for key in self._by_name.pop(name, {}):
            self._forget(key)

    def sweep(self) -> None:
        """Delete the stored records of triggers that no subscriber has any more."""
        followed = {key for entries in self._by_name.values() for key in entries}
        for key in [key for key in self._memories if key not in followed]:
            self._forget(key)

    def rearm(self) -> None:
        """Work out afresh what is next, as is needed whenever the wall clock has changed."""
        for entries in self._by_name.values():
            for entry in entries.values():
                self._rearm(entry)

    def _enter(
        self, key: str, subscriber: Subscriber, trigger: CalendarTrigger, before: _Entry | None
    ) -> _Entry:
        turn, home, address, at = self._turn, subscriber.home, None, None
        place = f"{home.latitude},{home.longitude}" if isinstance(trigger, Sun) else home.zone
        if isinstance(trigger, AtVariable):
            address = subscriber.scope.address(trigger.t)
            at = clock_time(self._things.reading(address, VALUE))
            place += f" {at}"
            moved = partial(self._variable_reported, subscriber.name, key)
            self._dependants.add(("schedule", key), [(address, VALUE)], moved)
        memory = self._memories.get(key)
        if memory is None or memory.place != place:
            memory = _Memory(place=place, handled=turn.wall, ran=memory.ran if memory else [])
            memory.made_at = None if turn.clock.confirmed else turn.now
            self._memories[key], before = memory, None
            turn.save(f"schedule/{key}", memory)
        after = before.after if before else memory.handled
        self._rearm(entry := _Entry(key, subscriber, trigger, memory, after, address, at))
        return entry

    def _variable_reported(self, name: str, key: str, _: Cue) -> None:
        entry = self._by_name[name][key]
        self._by_name[name][key] = self._enter(key, entry.subscriber, entry.trigger, entry)

    def _forget(self, key: str) -> None:
        del self._memories[key]
        self._dependants.remove(("schedule", key))
        self._turn.timers.cancel(("schedule", key))
        self._turn.save(f"schedule/{key}", None)

    def _rearm(self, entry: _Entry) -> None:
        turn, clock = self._turn, self._turn.clock
        if not clock.tells_the_time:
            turn.timers.cancel(("schedule", entry.key))
            return
        if (memory := entry.memory).made_at is not None:
            entry.after = memory.handled = clock.wall_of(memory.made_at)
            memory.made_at = None if clock.confirmed else memory.made_at
            turn.save(f"schedule/{entry.key}", memory)
        entry.after = max(min(entry.after, turn.wall), turn.wall - LONGEST_CATCH_UP)
        self._arm(entry)

    def _arm(self, entry: _Entry, follows: int | None = None) -> None:
        if occurrence := entry.next(entry.after):
            due = self._turn.now + occurrence.at - self._turn.wall
            occur = partial(self._occur, entry, occurrence, due, follows)
            self._turn.timers.set(("schedule", entry.key), due, occur)
        else:
            self._turn.timers.cancel(("schedule", entry.key))

    def _occur(
        self, entry: _Entry, occurrence: Occurrence, due: float, follows: int | None
    ) -> None:
        turn, memory, is_cron = self._turn, entry.memory, isinstance(entry.trigger, Every)
        if turn.wall < occurrence.at - 0.001:
            # The wall has slipped by less than a step, and "07:00" must not run at 06:59:59.
            self._arm(entry, follows)
            return
        entry.after = occurrence.at
        in_time = turn.clock.overdue(due) < LATEST
        if is_cron and not in_time:
            # One `missed` stands for all that are too late, which could be ten thousand.
            entry.after = max(entry.after, turn.wall - LATEST)
        elif is_cron and (later := entry.next(entry.after)) and later.at <= turn.wall:
            self._arm(entry, follows)  # Of several that are late and still in time, the last runs.
            return
        is_new = not memory.has_run(occurrence.number)
        is_told = is_new and (in_time or occurrence.at > memory.handled)
        if is_told:
            memory.handled, memory.made_at = entry.after, None
            if in_time:
                memory.note_run(occurrence.number, follows)
            turn.save(f"schedule/{entry.key}", memory)
            turn.durable = True
        # Arm the next occurrence before firing, since a firing that ends a wait drops this entry.
        self._arm(entry, occurrence.number if is_cron else None)
        if is_told:
            entry.subscriber.fire(self._occasion(entry, due))

    def _occasion(self, entry: _Entry, due: float) -> Occasion:
        trigger = entry.trigger
        if entry.address is None:
            return Occasion(cause=Cause(trigger.k), due=due, id=trigger.id)
        facts = {"field": VALUE, "value": self._things.reading(entry.address, VALUE)}
        return Occasion(
            cause=Cause.TIME, due=due, id=trigger.id, address=entry.address, facts=facts
        )


def _key(subscriber: Subscriber, trigger: CalendarTrigger) -> str:
    """The key of the trigger's record. It leaves out the trigger's id and the thing's number, which
    an edit may change.
    """
    if isinstance(trigger, AtVariable):
        return f"{subscriber.name}/{subscriber.scope.address(trigger.t)}{trigger.offset:+}"
    return f"{subscriber.name}/{trigger.model_copy(update={'id': None}).encode().decode()}"
