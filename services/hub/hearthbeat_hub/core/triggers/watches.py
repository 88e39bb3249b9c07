"""Follows tests over time, and fires a trigger when its test turns true.

An edge is a turn from false to true. It is `pending` until it has held for long enough and the
routine's *floor* (its least time between starts) has passed, and fires then if its test is still
true. Unknown is neither result, so it makes no edge and ends no hold.
"""

import logging
from collections.abc import Iterable
from functools import partial
from math import inf

from hearthbeat_hub.core.evaluation.conditions import Judge
from hearthbeat_hub.core.evaluation.values import NoValue
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.triggers.dependants import Cue, Dependants
from hearthbeat_hub.core.triggers.faults import FaultRecord
from hearthbeat_hub.core.triggers.forecaster import Forecaster
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.triggers.probes import StatusProbe, WatchRecord
from hearthbeat_hub.core.triggers.watch import Watch
from hearthbeat_hub.core.turn import LATEST, Stored, Turn, restore
from hearthbeat_model.routine import WEEK

log = logging.getLogger(__name__)

# Of the edges that wait for one floor, an alarm's goes first by this much.
_HEAD_START = 0.002
# The cue for time that the hub did not see go by. An edge from this far back is reported as
# `missed`.
_UNSEEN = Cue(age=LATEST + 60)


class Watches:
    def __init__(
        self,
        turn: Turn,
        things: Things,
        judge: Judge,
        dependants: Dependants,
        forecaster: Forecaster,
        stored: Stored,
    ) -> None:
        self._turn = turn
        self._things = things
        self._judge = judge
        self._dependants = dependants
        self._forecaster = forecaster
        self._memories = dict(restore(stored, "watch/", WatchRecord))
        self._by_name: dict[str, dict[str, Watch]] = {}
        self._statuses: dict[str, tuple[str, Watch]] = {}
        self._started_at: dict[str, float] = {}
        self._starts_as_stored = {key: it.started_at for key, it in self._memories.items()}
        self._carried: set[str] = set()
        """The records that are unchanged since before a reboot, whose length may yet be learnt."""
        for key, memory in self._memories.items() if turn.clock.rebooted else ():
            if not (memory.pending and memory.pending.unsure):
                self._carried.add(key)
            if memory.pending:
                memory.pending = memory.pending.doubted()
                turn.save(f"watch/{key}", memory)

    @property
    def statuses(self) -> set[str]:
        """The things whose status is watched."""
        return {address for address, _ in self._statuses.values()}

    def follow(self, name: str, watches: Iterable[Watch]) -> None:
        """Replace the subscriber's watches. One that it already had keeps its record and timer."""
        wanted: dict[str, Watch] = {}
        for watch in watches:
            wanted.setdefault(watch.key, watch)
        for key in [key for key in self._by_name.pop(name, {}) if key not in wanted]:
            self._forget(key)
        self._started_at.pop(name, None)
        if wanted:
            self._by_name[name] = wanted
            for watch in wanted.values():
                self._take_up(watch)
            self._find_the_last_start(name)
            for watch in wanted.values():
                self._arm(watch)

    def sweep(self) -> None:
        """Delete the stored records of watches that no subscriber has any more."""
        followed = {key for watches in self._by_name.values() for key in watches}
        for key in [key for key in self._memories if key not in followed]:
            self._forget(key)

    def true_for(self, key: str) -> float | None:
        memory = self._memories.get(key)
        return self._turn.now - memory.since if memory and memory.result else None

    def status_changed(self, address: str, max_age: float, *, standing: bool) -> None:
        for watched, watch in self._statuses.values():
            if watched == address:
                self._update(watch, Cue(address, age=max_age, standing=standing))

    def clock_changed(self, missed_downtime: float | None) -> None:
        for name, watches in self._by_name.items():
            if missed_downtime is not None:
                self._date_back(name, missed_downtime)
            for watch in watches.values():
                self._arm(watch)
                if watch.probe.outlook and watch.probe.outlook.goes_by_time:
                    self._look_at(watch, self._turn.now, _UNSEEN)

    def _take_up(self, watch: Watch) -> None:
        key, probe = watch.key, watch.probe
        self._dependants.add(("watch", key), probe.readings, partial(self._update, watch))
        if isinstance(probe, StatusProbe):
            self._statuses[key] = probe.address, watch
        if (memory := self._memories.get(key)) is None:
            memory = self._memories[key] = WatchRecord(result=None, since=self._turn.now)
            memory.result = self._result(watch)
            if memory.result:
                probe.spend(memory, None)
            self._save(watch)
        elif memory.fault and memory.fault.rests_until is not None:
            self._look_at(watch, memory.fault.rests_until, _UNSEEN)
        elif probe.outlook and probe.outlook.goes_by_time:
            self._look_at(watch, self._turn.now, _UNSEEN)

    def _forget(self, key: str) -> None:
        del self._memories[key]
        self._carried.discard(key)
        self._statuses.pop(key, None)
        self._dependants.remove(("watch", key))
        self._turn.timers.cancel(("watch", key))
        self._turn.timers.cancel(("look", key))
        self._turn.save(f"watch/{key}", None)

    def _is_followed(self, watch: Watch) -> bool:
        return self._by_name.get(watch.name, {}).get(watch.key) is watch

    def _save(self, watch: Watch) -> None:
        """Save the watch's record together with its readings, so that they agree after
        a restart.
        """
        for address, _ in watch.probe.readings:
            self._things.save_if_postponed(address)
        self._turn.save(f"watch/{watch.key}", self._memories[watch.key])

    def _date_back(self, name: str, missed_downtime: float) -> None:
        for key in self._by_name[name]:
            memory = self._memories[key]
            if memory.started_at is not None and memory.started_at == self._starts_as_stored.get(
                key
            ):
                memory.started_at -= missed_downtime
                self._turn.save(f"watch/{key}", memory)
            if key in self._carried:
                self._carried.remove(key)
                memory.since -= missed_downtime
                memory.pending = memory.pending and memory.pending.earlier_by(missed_downtime)
                self._turn.save(f"watch/{key}", memory)
        self._find_the_last_start(name)

    def _find_the_last_start(self, name: str) -> None:
        starts = (self._memories[key].started_at for key in self._by_name[name])
        self._started_at[name] = max((at for at in starts if at is not None), default=-inf)

    # Results

    def _update(self, watch: Watch, cue: Cue) -> None:
        """Test the watch again. Runs start later, from a timer, so that every record is up to date
        before any condition is judged.
        """
        probe, memory = watch.probe, self._memories[watch.key]
        if probe.starts_over(memory, cue):
            memory.result, memory.pending = False, None
            self._save(watch)
        if probe.resets_an_age() and memory.chain != cue.chain:
            # An edge caused by a reading's age continues the chain of that reading's last change,
            # as the end of a hold does.
            memory.chain = cue.chain
            self._save(watch)
        if (result := self._result(watch)) is None:
            return
        if result == memory.result:
            if memory.pending and ("watch", watch.key) not in self._turn.timers:
                self._arm(watch)
            return
        edge = result and (memory.result is False or probe.needs_no_earlier_reading(cue))
        memory.result, memory.since, memory.pending = result, self._turn.now, None
        self._carried.discard(watch.key)
        counts = edge and (not cue.standing or probe.is_alarm(cue))
        if counts and watch.subscriber and probe.admits(cue):
            memory.pending = self._edge(watch, cue)
        if result and not memory.pending:
            probe.spend(memory, None)
        self._save(watch)
        self._arm(watch)

    def _result(self, watch: Watch) -> bool | None:
        memory, outlook = self._memories[watch.key], watch.probe.outlook
        if outlook is None:
            return watch.probe.result(memory)
        if memory.fault and memory.fault.is_resting(self._turn.now):
            return None
        if outlook.goes_by_time:
            self._turn.afterwards(("look", watch.key), partial(self._plan_a_look, watch))
        try:
            result = watch.probe.result(memory)
        except NoValue as lack:
            self._failed(watch, lack)
            return None
        if memory.fault and memory.fault.answered():
            self._save(watch)
        return result

    def _plan_a_look(self, watch: Watch) -> None:
        if not (self._is_followed(watch) and watch.probe.outlook):
            return
        fault = self._memories[watch.key].fault
        if fault and fault.is_resting(self._turn.now):
            return
        if (ahead := self._forecaster.next_look(watch.probe.outlook)) is None:
            self._turn.timers.cancel(("look", watch.key))
        else:
            self._look_at(watch, self._turn.now + ahead)

    def _look_at(self, watch: Watch, due: float, cue: Cue | None = None) -> None:
        def look() -> None:
            late = min(self._turn.now - due, _UNSEEN.age)
            self._update(watch, cue or Cue(age=late if late >= 1 else 0))

        fault = self._memories[watch.key].fault
        if fault and fault.rests_until is not None:
            due = max(due, fault.rests_until)
        self._turn.timers.set(("look", watch.key), due, look)

    def _failed(self, watch: Watch, lack: NoValue) -> None:
        turn, memory, subscriber = self._turn, self._memories[watch.key], watch.subscriber
        assert subscriber
        fault = memory.fault = memory.fault or FaultRecord()
        is_new = fault.failed(turn.now, runaway=lack.runaway)
        if lack.runaway and watch.probe.outlook:
            self._look_at(watch, turn.now, Cue(age=min(fault.rest, _UNSEEN.age)))
        if is_new or lack.runaway:
            routine_id = subscriber.scope.routine.id
            log.warning("A trigger of the routine %r has failed: %s", routine_id, lack.detail)
            self._save(watch)

        def tell() -> None:
            if self._is_followed(watch):
                subscriber.fire(
                    Occasion(cause=watch.cause, due=turn.now, id=watch.id, fault=lack.detail)
                )

        if is_new:
            turn.soon(tell)

    # Edges

    def _edge(self, watch: Watch, cue: Cue) -> Occasion | None:
        probe, memory = watch.probe, self._memories[watch.key]
        if (hold := self._hold(watch)) is None:
            return None
        chain, age = cue.chain, cue.age
        if cue.address is None and probe.outlook:
            chain, age = memory.chain, 0
            memory.since -= cue.age and self._forecaster.true_for(probe.outlook, cue.age)
        return Occasion(
            cause=watch.cause,
            due=memory.since + hold,
            address=probe.subject(cue),
            chain=chain,
            age=age,
            alarm=probe.is_alarm(cue),
            id=watch.id,
            facts=probe.facts(cue),
        )

    def _hold(self, watch: Watch) -> float | None:
        if isinstance(watch.hold, int):
            return watch.hold
        assert watch.subscriber
        fault = self._memories[watch.key].fault
        if fault and fault.is_resting(self._turn.now):
            return None
        try:
            seconds = self._judge.values(watch.subscriber.scope).number(watch.hold, 0, WEEK)
        except NoValue as lack:
            self._failed(watch, lack)
            return None
        if fault:
            fault.answered()
        return seconds

    def _arm(self, watch: Watch) -> None:
        turn, key, pending = self._turn, watch.key, self._memories[watch.key].pending
        if pending is None or (turn.clock.checking and key in self._carried and not pending.alarm):
            turn.timers.cancel(("watch", key))
        else:
            due = max(pending.due, self._floor_ends(watch))
            turn.timers.set(("watch", key), due, lambda: self._fire(watch, due))

    def _is_alarm(self, watch: Watch) -> bool:
        pending = self._memories[watch.key].pending
        return (pending is not None and pending.alarm) or watch.probe.is_alarm(_UNSEEN)

    def _floor_ends(self, watch: Watch) -> float:
        if not watch.floor:
            return -inf
        ends = self._started_at.get(watch.name, -inf) + watch.floor
        return ends if self._is_alarm(watch) else ends + _HEAD_START

    def _fire(self, watch: Watch, due: float) -> None:
        if due < self._floor_ends(watch):
            self._arm(watch)
            return
        turn, memory, subscriber = self._turn, self._memories[watch.key], watch.subscriber
        result = self._result(watch)
        if result is None and watch.probe.outwaits_doubt:
            return
        occasion = self._take_edge(watch)
        if not (occasion and result and subscriber):
            return
        if due > occasion.due and not subscriber.plain:
            occasion = occasion.model_copy(update={"deferred": due - occasion.due})
        if subscriber.fire(occasion):
            # Were the edge lost to a power cut, the sensor's next report would be one again.
            turn.durable = True
            if watch.floor:
                self._started_at[watch.name] = memory.started_at = turn.now
                if not subscriber.asks_which:
                    self._share_the_run(watch.name)

    def _share_the_run(self, name: str) -> None:
        """One run serves every edge that is due. An alarm gets its own, whose notice names it."""
        for key, watch in self._by_name[name].items():
            pending = self._memories[key].pending
            is_due = pending is not None and pending.due <= self._turn.now
            if is_due and watch.floor and not self._is_alarm(watch):
                self._take_edge(watch)

    def _take_edge(self, watch: Watch) -> Occasion | None:
        memory = self._memories[watch.key]
        occasion, memory.pending = memory.pending, None
        self._turn.timers.cancel(("watch", watch.key))
        self._save(watch)
        return occasion and watch.probe.spend(memory, occasion)
