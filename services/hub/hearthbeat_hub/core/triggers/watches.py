"""Following tests on readings over time: their edges, and how long they have been true."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from math import inf

from hearthbeat_hub.core.judging.readings import StateTest, compare, judge
from hearthbeat_hub.core.observing.things import Things
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.turn import Record, Stored, Turn, restore
from hearthbeat_model.readings import ALARMS
from hearthbeat_model.run import Cause
from hearthbeat_model.state import OCCUPANCY, State

# State triggers start a routine at most this often. An edge inside the floor fires at its end.
FLOOR = timedelta(seconds=10).total_seconds()
# Of the edges that wait for one floor, an alarm's goes first by this much.
_HEAD_START = 0.002


class _Memory(Record):
    result: bool | None
    """The last known result."""
    since: float
    pending: Occasion | None = None
    """An edge that has yet to stay true for long enough, or to outlast the floor."""
    started_at: float | None = None


@dataclass(frozen=True, slots=True)
class Watch:
    """A trigger, or with no routine a condition that must have held for some time."""

    test: StateTest
    routine_id: str = ""
    cause: Cause = Cause.STATE

    @property
    def is_alarm(self) -> bool:
        return self.test.field in ALARMS and self._wants_true

    @property
    def needs_no_earlier_reading(self) -> bool:
        return self.is_alarm or (self.test.field == OCCUPANCY and self._wants_true)

    @property
    def _wants_true(self) -> bool:
        return compare(True, self.test.op, self.test.value) is True

    @property
    def key(self) -> str:
        return f"{self.routine_id}/{hashlib.blake2s(self.test.encode(), digest_size=8).hexdigest()}"


class Watches:
    def __init__(
        self, turn: Turn, things: Things, stored: Stored, start: Callable[[str, Occasion], bool]
    ) -> None:
        self._turn = turn
        self._things = things
        self._start = start
        self._memories = dict(restore(stored, "watch/", _Memory))
        self._by_reading: dict[tuple[str, str], dict[str, Watch]] = {}
        self._by_thing: dict[str, dict[str, Watch]] = {}
        self._watches: dict[str, Watch] = {}
        self._started_at: dict[str, float] = {}
        self._carried: set[str] = set()
        """The memories that are unchanged since before a reboot, whose length may yet be learnt."""
        for key, memory in self._memories.items() if turn.clock.rebooted else ():
            if not (memory.pending and memory.pending.unsure):
                self._carried.add(key)
            if memory.pending:
                memory.pending = memory.pending.doubted()
                turn.save(f"watch/{key}", memory)

    def install(self, watches: Iterable[Watch]) -> None:
        """Follow these and no others. One that was followed before keeps its memory and timer."""
        wanted = self._watches = {watch.key: watch for watch in watches}
        for key in [key for key in self._memories if key not in wanted]:
            del self._memories[key]
            self._carried.discard(key)
            self._turn.timers.cancel(("watch", key))
            self._turn.save(f"watch/{key}", None)
        self._by_reading, self._by_thing, self._started_at = {}, {}, {}
        for key, watch in wanted.items():
            for address in watch.test.addresses:
                self._by_reading.setdefault((address, watch.test.field), {})[key] = watch
                self._by_thing.setdefault(address, {})[key] = watch
            if (memory := self._memories.get(key)) is None:
                memory = _Memory(result=judge(watch.test, self._things), since=self._turn.now)
                self._memories[key] = memory
                self._save_readings(watch)
                self._turn.save(f"watch/{key}", memory)
            if memory.started_at is not None:
                latest = self._started_at.get(watch.routine_id, -inf)
                self._started_at[watch.routine_id] = max(latest, memory.started_at)
            self._arm(key, watch)

    def holds(self, test: StateTest) -> bool:
        if not judge(test, self._things):
            return False
        if not test.hold:
            return True
        memory = self._memories.get(Watch(test).key)
        return memory is not None and self._turn.now - memory.since >= test.hold

    def clock_changed(self, missed_downtime: float | None) -> None:
        for key, watch in self._watches.items():
            if missed_downtime is not None and key in self._carried:
                self._carried.remove(key)
                memory = self._memories[key]
                memory.since -= missed_downtime
                memory.pending = memory.pending and memory.pending.earlier_by(missed_downtime)
                self._turn.save(f"watch/{key}", memory)
            self._arm(key, watch)

    def reported(
        self, address: str, state: State, max_age: float, before: State, *, standing: bool
    ) -> None:
        """`before` has values that the thing held since its last report, unseen by the hub."""
        touched: list[tuple[str, Watch, int]] = []
        for field, value in state.items():
            chain = self._things.chain_behind(address, field, value)
            touched += [(*w, chain) for w in self._by_reading.get((address, field), {}).items()]
            for group in self._things.groups.holding.get(address, ()):
                touched += [(*w, chain) for w in self._by_thing.get(group, {}).items()]
        # The longest chain is behind an edge that several fields of one report have made.
        touched.sort(key=lambda each: -each[2])
        # Every memory is brought up to date before any run judges its conditions by one.
        for key, watch, chain in touched:
            test = watch.test
            was = compare(before.get(test.field), test.op, test.value) if before else None
            if was is False and test.addresses == (address,):
                self._memories[key].result, self._memories[key].pending = False, None
            cause = address if address in test.addresses else test.addresses[0]
            self._update(key, watch, cause, chain, max_age, standing)

    def regrouped(self, group: str) -> None:
        """Other members now count in its state."""
        for key, watch in self._by_thing.get(group, {}).items():
            self._update(key, watch, group, 0, 0, standing=False)

    def _update(
        self, key: str, watch: Watch, address: str, chain: int, max_age: float, standing: bool
    ) -> None:
        test, memory = watch.test, self._memories[key]
        result = judge(test, self._things)
        if result is None or result == memory.result:
            return
        edge = result and (memory.result is False or watch.needs_no_earlier_reading)
        memory.result, memory.since, memory.pending = result, self._turn.now, None
        self._carried.discard(key)
        self._save_readings(watch)
        if edge and watch.routine_id and (watch.is_alarm or not standing):
            memory.pending = Occasion(
                cause=watch.cause,
                due=self._turn.now + test.hold,
                address=address,
                chain=chain,
                age=max_age,
                alarm=watch.is_alarm,
            )
        self._turn.save(f"watch/{key}", memory)
        self._arm(key, watch)

    def _save_readings(self, watch: Watch) -> None:
        """After a restart, a memory must find the readings that it was made from."""
        for address in watch.test.addresses:
            self._things.save_if_postponed(address)

    def _arm(self, key: str, watch: Watch) -> None:
        turn, pending = self._turn, self._memories[key].pending
        if pending is None or (turn.clock.checking and key in self._carried and not pending.alarm):
            turn.timers.cancel(("watch", key))
        else:
            due = max(pending.due, self._floor_ends(watch))
            turn.timers.set(("watch", key), due, lambda: self._fire(key, watch, due))

    def _floor_ends(self, watch: Watch) -> float:
        ends = self._started_at.get(watch.routine_id, -inf) + FLOOR
        return ends if watch.is_alarm else ends + _HEAD_START

    def _fire(self, key: str, watch: Watch, due: float) -> None:
        if due < self._floor_ends(watch):
            self._arm(key, watch)
            return
        turn, memory = self._turn, self._memories[key]
        occasion = self._take_edge(key)
        if occasion and judge(watch.test, self._things) and self._start(watch.routine_id, occasion):
            self._started_at[watch.routine_id] = memory.started_at = turn.now
            # Were the edge lost to a power cut, the sensor's next report would be one again.
            turn.durable = True
            self._share_the_run(watch.routine_id)

    def _share_the_run(self, routine_id: str) -> None:
        """One run serves every edge that is due. An alarm gets its own, whose notice names it."""
        for key, watch in self._watches.items():
            if watch.routine_id == routine_id and not watch.is_alarm:
                pending = self._memories[key].pending
                if pending and pending.due <= self._turn.now:
                    self._take_edge(key)

    def _take_edge(self, key: str) -> Occasion | None:
        memory = self._memories[key]
        occasion, memory.pending = memory.pending, None
        self._turn.timers.cancel(("watch", key))
        self._turn.save(f"watch/{key}", memory)
        return occasion
