"""Following tests on readings over time: their edges, and how long they have been true."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from math import inf

from hearthbeat_hub.core.plan import StateTest
from hearthbeat_hub.core.readings import compare, judge
from hearthbeat_hub.core.run_record import Occasion
from hearthbeat_hub.core.things import Things
from hearthbeat_hub.core.turn import Record, Stored, Turn, restore
from hearthbeat_model.run import Cause
from hearthbeat_model.state import OCCUPANCY, State

COOLDOWN = timedelta(seconds=10).total_seconds()
ALARMS = ("sensor.leak", "sensor.smoke", OCCUPANCY)


class _Memory(Record):
    result: bool | None
    """The last known result."""
    since: float
    pending: Occasion | None = None
    """An edge that has yet to stay true for long enough."""
    started_at: float | None = None


@dataclass(frozen=True, slots=True)
class Watch:
    """A trigger, or with no routine a condition that must have held for some time."""

    test: StateTest
    routine_id: str = ""
    cause: Cause = Cause.STATE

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
        self._started_at: dict[str, float] = {}

    def install(self, watches: Iterable[Watch]) -> None:
        """Follow these and no others. One that was followed before keeps its memory and timer."""
        wanted = {watch.key: watch for watch in watches}
        for key in [key for key in self._memories if key not in wanted]:
            del self._memories[key]
            self._turn.timers.cancel(("watch", key))
            self._turn.save(f"watch/{key}", None)
        self._by_reading, self._started_at = {}, {}
        for key, watch in wanted.items():
            for address in watch.test.addresses:
                self._by_reading.setdefault((address, watch.test.field), {})[key] = watch
            if (memory := self._memories.get(key)) is None:
                memory = _Memory(result=judge(watch.test, self._things), since=self._turn.now)
                self._memories[key] = memory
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

    def reported(self, address: str, state: State) -> None:
        touched: list[tuple[str, Watch, int]] = []
        for field, value in state.items():
            chain = self._things.chain_behind(address, field, value)
            touched += [(*w, chain) for w in self._by_reading.get((address, field), {}).items()]
        # Every memory is brought up to date before any run judges its conditions by one.
        for key, watch, chain in touched:
            self._update(key, watch, address, chain)

    def _update(self, key: str, watch: Watch, address: str, chain: int) -> None:
        test, memory = watch.test, self._memories[key]
        result = judge(test, self._things)
        if result is None or result == memory.result:
            return
        alarm = test.field in ALARMS and compare(True, test.op, test.value) is True
        edge = result and (memory.result is False or alarm)
        memory.result, memory.since, memory.pending = result, self._turn.now, None
        if edge and watch.routine_id:
            due = self._turn.now + test.hold
            memory.pending = Occasion(cause=watch.cause, due=due, address=address, chain=chain)
        self._turn.save(f"watch/{key}", memory)
        self._arm(key, watch)

    def _arm(self, key: str, watch: Watch) -> None:
        if pending := self._memories[key].pending:
            self._turn.timers.set(("watch", key), pending.due, lambda: self._fire(key, watch))
        else:
            self._turn.timers.cancel(("watch", key))

    def _fire(self, key: str, watch: Watch) -> None:
        turn, memory = self._turn, self._memories[key]
        occasion, memory.pending = memory.pending, None
        turn.save(f"watch/{key}", memory)
        if occasion is None or not judge(watch.test, self._things):
            return
        if turn.now - self._started_at.get(watch.routine_id, -inf) < COOLDOWN:
            return
        if self._start(watch.routine_id, occasion):
            self._started_at[watch.routine_id] = memory.started_at = turn.now
            # Were the edge lost to a power cut, the sensor's next report would be one again.
            turn.durable = True
