"""Firing time and sun triggers: each occurrence once, however the clock or the hub misbehaves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from hearthbeat_hub.core.clocks import almanac
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.turn import LATEST, Record, Stored, Turn, restore
from hearthbeat_model.installed import At, InstalledSet, Sun
from hearthbeat_model.routine import SunEvent
from hearthbeat_model.run import Cause

# A hub back from a year in a drawer reports only this much as missed.
LONGEST_CATCH_UP = 7 * almanac.DAY
DAYS_REMEMBERED = 32


class _Memory(Record):
    place: str
    handled: float
    """The wall time up to which nothing more is to be reported as missed."""
    ran: list[int]
    """The days of its latest runs."""
    made_at: float | None = None
    """The steady time of `handled`, for as long as that may have come from a wrong clock."""


@dataclass(eq=False, slots=True)
class _Entry:
    key: str
    routine_id: str
    trigger: At | Sun
    home: InstalledSet
    memory: _Memory
    after: float

    def next(self) -> almanac.Occurrence | None:
        home, trigger = self.home, self.trigger
        if isinstance(trigger, At):
            return almanac.next_daily(home.zone, trigger.at, self.after)
        rising = trigger.event is SunEvent.SUNRISE
        return almanac.next_sun(
            home.latitude, home.longitude, trigger.offset * 60, self.after, rising=rising
        )


class Schedule:
    def __init__(self, turn: Turn, stored: Stored, start: Callable[[str, Occasion], bool]) -> None:
        self._turn = turn
        self._start = start
        self._memories = dict(restore(stored, "schedule/", _Memory))
        self._entries: list[_Entry] = []

    def install(self, triggers: Iterable[tuple[InstalledSet, str, At | Sun]]) -> None:
        """Keep to these and no others. One that was kept to before remembers its runs."""
        turn, before = self._turn, {entry.key: entry.after for entry in self._entries}
        entries: dict[str, _Entry] = {}
        for home, routine_id, trigger in triggers:
            key = f"{routine_id}/{trigger.encode().decode()}"
            place = home.zone if isinstance(trigger, At) else f"{home.latitude},{home.longitude}"
            memory = self._memories.get(key)
            if memory is None or memory.place != place:
                memory = _Memory(place=place, handled=turn.wall, ran=memory.ran if memory else [])
                memory.made_at = None if turn.clock.confirmed else turn.now
                self._memories[key] = memory
                before.pop(key, None)
                turn.save(f"schedule/{key}", memory)
            after = before.get(key, memory.handled)
            entries[key] = _Entry(key, routine_id, trigger, home, memory, after)
        for key in [key for key in self._memories if key not in entries]:
            del self._memories[key]
            turn.timers.cancel(("schedule", key))
            turn.save(f"schedule/{key}", None)
        self._entries = list(entries.values())
        self.rearm()

    def rearm(self) -> None:
        """Work out afresh what is next, as is needed whenever the wall clock has changed."""
        turn, clock = self._turn, self._turn.clock
        for entry in self._entries:
            if not clock.tells_the_time:
                turn.timers.cancel(("schedule", entry.key))
                continue
            if (memory := entry.memory).made_at is not None:
                entry.after = memory.handled = clock.wall_of(memory.made_at)
                memory.made_at = None if clock.confirmed else memory.made_at
                turn.save(f"schedule/{entry.key}", memory)
            entry.after = max(min(entry.after, turn.wall), turn.wall - LONGEST_CATCH_UP)
            self._arm(entry)

    def _arm(self, entry: _Entry) -> None:
        if occurrence := entry.next():
            due = self._turn.now + occurrence.at - self._turn.wall
            self._turn.timers.set(
                ("schedule", entry.key), due, lambda: self._occur(entry, occurrence, due)
            )
        else:
            self._turn.timers.cancel(("schedule", entry.key))

    def _occur(self, entry: _Entry, occurrence: almanac.Occurrence, due: float) -> None:
        turn, memory = self._turn, entry.memory
        if turn.wall < occurrence.at - 0.001:
            # The wall has slipped by less than a step, and "07:00" must not run at 06:59:59.
            self._arm(entry)
            return
        entry.after = occurrence.at
        in_time = turn.clock.overdue(due) < LATEST
        if occurrence.day not in memory.ran and (in_time or occurrence.at > memory.handled):
            memory.handled, memory.made_at = occurrence.at, None
            if in_time:
                memory.ran = [*memory.ran, occurrence.day][-DAYS_REMEMBERED:]
            turn.save(f"schedule/{entry.key}", memory)
            turn.durable = True
            self._start(entry.routine_id, Occasion(cause=Cause(entry.trigger.k), due=due))
        self._arm(entry)
