"""Finding out, in the background, what came of each write. It reads, and never writes again."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

from hearthbeat_hub.core.locks import Locks
from hearthbeat_hub.core.things import LIGHT_LEVELS, LIGHT_ON, LOCKED, Things
from hearthbeat_hub.core.turn import Turn
from hearthbeat_hub.route import READ_SECONDS, ReadFinished, Route, WriteFailed
from hearthbeat_model.run import ActionResult
from hearthbeat_model.state import ReadOutcome, State, Value

WINDOW = timedelta(seconds=30).total_seconds()
LOCK_WINDOW = timedelta(seconds=15).total_seconds()
MOST_OPEN = 1024
# Until then another value may only be the old one, so it is not held against the device.
REACTION = timedelta(seconds=1).total_seconds()
SECOND_READ = timedelta(seconds=6).total_seconds()
_POSITION = "cover.position"

Verdict = Callable[[ActionResult, str | None], None]


@dataclass(eq=False, slots=True)
class _Check:
    address: str
    wanted: State
    sent: float
    ends: float
    on_checked: Callable[[], None]
    on_verdict: Verdict
    matched: set[str] = field(default_factory=set)
    contrary: dict[str, Value] = field(default_factory=dict)
    travelling: bool = False
    overtaken: bool = False
    reason: str | None = None
    reads: int = 0
    wants_read: bool = False


class Evidence:
    def __init__(self, turn: Turn, route: Route, things: Things, locks: Locks) -> None:
        self._turn = turn
        self._route = route
        self._things = things
        self._locks = locks
        self._oldest_first: dict[_Check, None] = {}
        self._by_address: dict[str, list[_Check]] = {}
        self._being_read: set[str] = set()

    def awaited(self, address: str) -> State:
        """The values that the thing has been sent and has not yet reported."""
        return {f: v for check in self._checks(address) for f, v in check.wanted.items()}

    def gather(
        self,
        address: str,
        wanted: State,
        deadline: float,
        on_checked: Callable[[], None],
        on_verdict: Verdict,
    ) -> None:
        """Watch a write that has just left. `on_checked` says that the device is done with it."""
        self._overtake(address, wanted)
        now, is_lock = self._turn.now, LOCKED in wanted
        ends = min(deadline, now + (LOCK_WINDOW if is_lock else WINDOW))
        check = _Check(address, dict(wanted), now, ends, on_checked, on_verdict)
        self._oldest_first[check] = None
        self._by_address.setdefault(address, []).append(check)
        self._turn.timers.set(check, ends, lambda: self._time_is_up(check))
        if self._things.is_sleepy(address):
            on_checked()
        if is_lock:
            self._read_at(check, now + REACTION)
        else:
            self._read(check)
        if len(self._oldest_first) > MOST_OPEN:
            self._close(next(iter(self._oldest_first)), ActionResult.UNCONFIRMED, "too_many_writes")

    def reported(self, address: str, state: State) -> None:
        for check in self._checks(address):
            for name, wanted in check.wanted.items():
                if name in state:
                    self._weigh(check, name, wanted, state[name])
            self._close_if_matched(check)

    def jammed(self, address: str) -> None:
        for check in self._checks(address):
            if LOCKED in check.wanted:
                self._close(check, ActionResult.JAMMED, "jammed")

    def troubled(self, failure: WriteFailed) -> None:
        for check in self._checks(failure.address):
            if not check.wanted.keys().isdisjoint(failure.fields):
                check.reason = check.reason or failure.reason
                return

    def _checks(self, address: str) -> tuple[_Check, ...]:
        return tuple(self._by_address.get(address, ()))

    def _weigh(self, check: _Check, name: str, wanted: Value, reported: Value) -> None:
        if self._route.matches(check.address, name, wanted, reported):
            check.matched.add(name)
            check.contrary.pop(name, None)
            return
        check.matched.discard(name)
        if self._turn.now - check.sent >= REACTION:
            if name == _POSITION:
                before = check.contrary.get(name, reported)
                check.travelling = before != reported or check.ends < check.sent + WINDOW
            check.contrary[name] = reported

    def _overtake(self, address: str, later: State) -> None:
        replaced = [*later, *LIGHT_LEVELS] if later.get(LIGHT_ON) is False else [*later]
        for check in self._checks(address):
            for name in replaced:
                if check.wanted.pop(name, None) is not None:
                    check.overtaken |= name not in check.matched
                    check.matched.discard(name)
                    check.contrary.pop(name, None)
            self._close_if_matched(check)

    def _close_if_matched(self, check: _Check) -> None:
        if len(check.matched) == len(check.wanted):
            result = ActionResult.SUPERSEDED if check.overtaken else ActionResult.CONFIRMED
            self._close(check, result, None)

    def _read_at(self, check: _Check, due: float) -> None:
        self._turn.timers.set((check, "read"), due, lambda: self._read(check))

    def _read(self, check: _Check) -> None:
        # One read of a thing at a time, or quick presses would fill the radio with stale ones.
        if check.address in self._being_read:
            check.wants_read = True
            return
        self._being_read.add(check.address)
        check.reads, check.wants_read = check.reads + 1, False
        fields = [name for name in check.wanted if name not in check.matched]
        self._things.read(check.address, fields, lambda end: self._read_finished(check, end))

    def _read_finished(self, check: _Check, end: ReadFinished) -> None:
        self._being_read.remove(check.address)
        for other in self._checks(check.address):
            if other.wants_read:
                self._read(other)
        if check not in self._oldest_first:
            return
        if end.outcome is not ReadOutcome.STATE and end.outcome is not ReadOutcome.REFUSED:
            check.reason = check.reason or end.reason or end.outcome.value
        if LOCKED not in check.wanted:
            check.on_checked()
        if check.reads == 1:
            due = check.sent + min(SECOND_READ, 0.4 * (check.ends - check.sent))
            if _POSITION in check.wanted:
                # A cover is slow, so it is asked as late as will still give an answer.
                due = max(due, check.ends - READ_SECONDS - REACTION)
            self._read_at(check, due)

    def _time_is_up(self, check: _Check) -> None:
        if check.travelling or self._locks.is_moving(check.address):
            self._close(check, ActionResult.UNCONFIRMED, "still_moving")
        elif self._things.is_sleepy(check.address) and check.reason != "refused":
            self._close(check, ActionResult.UNCONFIRMED, check.reason or "asleep")
        elif check.contrary or check.reason == "refused":
            self._close(check, ActionResult.FAILED, check.reason or "reported_other_value")
        else:
            self._close(check, ActionResult.UNCONFIRMED, check.reason or "no_report")

    def _close(self, check: _Check, result: ActionResult, reason: str | None) -> None:
        del self._oldest_first[check]
        self._by_address[check.address].remove(check)
        if not self._by_address[check.address]:
            del self._by_address[check.address]
        self._turn.timers.cancel(check)
        self._turn.timers.cancel((check, "read"))
        check.on_checked()
        check.on_verdict(result, reason)
