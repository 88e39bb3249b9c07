"""Finds out, in the background, the result of each write. It reads, and never writes again."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from hearthbeat_hub.core.delivery.write_check import REACTION, WriteCheck
from hearthbeat_hub.core.observation.locks import Locks
from hearthbeat_hub.core.observation.things import (
    BRIGHTNESS,
    LIGHT_ON,
    LOCKED,
    Things,
    replaced_by,
)
from hearthbeat_hub.core.turn import Turn
from hearthbeat_hub.route import ReadFinished, WriteFailed
from hearthbeat_hub.routes import Routes
from hearthbeat_model.run import ActionResult
from hearthbeat_model.state import ReadOutcome, State, Value
from hearthbeat_model.wanted_state import can_fade

WINDOW = timedelta(seconds=30).total_seconds()
LOCK_WINDOW = timedelta(seconds=15).total_seconds()
MOST_OPEN = 4096
ACTING = timedelta(seconds=3).total_seconds()
# The pauses between reads of a thing that was still moving at its verdict, until it has arrived.
END_READS = tuple(timedelta(seconds=pause).total_seconds() for pause in (5, 10, 20, 40, 120))

OnVerdict = Callable[[ActionResult, str | None], None]


@dataclass(slots=True)
class _Progress:
    on_checked: Callable[[], None]
    on_verdict: OnVerdict
    reads: int = 0
    wants_read: bool = False


class Confirmer:
    """Keeps a `WriteCheck` for each open write, and reads the thing until that has a result."""

    def __init__(
        self,
        turn: Turn,
        routes: Routes,
        things: Things,
        locks: Locks,
        on_no_answer: Callable[[str], None],
    ) -> None:
        self._turn = turn
        self._routes = routes
        self._things = things
        self._locks = locks
        self._on_no_answer = on_no_answer
        self._oldest_first: dict[WriteCheck, _Progress] = {}
        self._by_address: dict[str, list[WriteCheck]] = {}
        self._being_read: set[str] = set()

    def awaited(self, address: str) -> State:
        """The values that the thing has been sent and has not yet reported."""
        return {f: v for check in self._checks(address) for f, v in check.wanted.items()}

    def just_sent(self, address: str, *, arriving: bool = False) -> State:
        """The awaited values that the thing may not have had time to act on, whatever it reports.

        `arriving` leaves out the target of a slow fade, from which the lamp may still be far.
        """
        recent = (
            check
            for check in self._checks(address)
            if self._turn.now < check.sent + check.fade + ACTING
            and not (arriving and check.fade > ACTING)
        )
        return {field: value for check in recent for field, value in check.wanted.items()}

    def gather(
        self,
        address: str,
        wanted: State,
        deadline: float,
        on_checked: Callable[[], None],
        on_verdict: OnVerdict,
        *,
        gates: bool,
        fade: float | None,
    ) -> None:
        """Watch a write that has just left. `on_checked` is called when the device is ready for
        another.
        """
        self._overtake(address, wanted)
        now, is_lock = self._turn.now, LOCKED in wanted
        ends = min(deadline, now + (LOCK_WINDOW if is_lock else WINDOW) + (fade or 0))
        if fade is None:
            fade = self._routes.to(address).fade_seconds(address) if can_fade(wanted) else 0
        check = WriteCheck(address, dict(wanted), now, ends, fade, gates)
        self._oldest_first[check] = _Progress(on_checked, on_verdict)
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
        """Compare a report with the open writes. Call this only for a live report."""
        for check in self._checks(address):
            for name, value in state.items():
                if name in check.wanted:
                    self._weigh(check, name, check.wanted[name], value)
                elif name == BRIGHTNESS and LIGHT_ON in check.wanted:
                    check.note(name, value, self._turn.now)
            self._close_if_matched(check)

    def jammed(self, address: str) -> None:
        for check in self._checks(address):
            if LOCKED in check.wanted:
                self._close(check, ActionResult.JAMMED, "jammed")

    def troubled(self, failure: WriteFailed) -> None:
        if failure.reason == "no_answer":
            self._on_no_answer(failure.address)
        for check in self._checks(failure.address):
            if not check.wanted.keys().isdisjoint(failure.fields):
                self._explain(check, failure.reason)
                return

    def _checks(self, address: str) -> tuple[WriteCheck, ...]:
        return tuple(self._by_address.get(address, ()))

    def _weigh(self, check: WriteCheck, name: str, wanted: Value, reported: Value) -> None:
        check.note(name, reported, self._turn.now)
        if self._routes.to(check.address).matches(check.address, name, wanted, reported):
            check.matched.add(name)
        else:
            check.matched.discard(name)

    def _explain(self, check: WriteCheck, reason: str) -> None:
        """A check keeps the first reason that it gets."""
        check.reason = check.reason or reason

    def _overtake(self, address: str, later: State) -> None:
        effects = replaced_by(later)
        for check in self._checks(address):
            for name in [name for name in check.wanted if name in effects]:
                if (name in later and not check.gates) or effects[name] != check.wanted[name]:
                    del check.wanted[name]
                    check.overtaken |= name not in check.matched
                    check.matched.discard(name)
            self._close_if_matched(check)
        for name in effects:
            self._turn.timers.cancel(("end", address, name))

    def _close_if_matched(self, check: WriteCheck) -> None:
        if len(check.matched) == len(check.wanted):
            result = ActionResult.SUPERSEDED if check.overtaken else ActionResult.CONFIRMED
            self._close(check, result, None)

    def _read_at(self, check: WriteCheck, due: float) -> None:
        self._turn.timers.set((check, "read"), due, lambda: self._read(check))

    def _read(self, check: WriteCheck) -> None:
        progress = self._oldest_first[check]
        # One read of a thing at a time, or quick presses would fill the radio with stale ones.
        if check.address in self._being_read:
            progress.wants_read = True
            return
        self._being_read.add(check.address)
        progress.reads, progress.wants_read = progress.reads + 1, False
        unmatched = check.unmatched
        fields = list(unmatched)
        may_be_fading_out = check.disputed and unmatched.get(LIGHT_ON) is False
        if may_be_fading_out and self._things.can_set(check.address, BRIGHTNESS):
            fields.append(BRIGHTNESS)
        self._things.read(check.address, fields, lambda end: self._read_finished(check, end))

    def _read_finished(self, check: WriteCheck, end: ReadFinished) -> None:
        self._being_read.remove(check.address)
        if end.outcome is ReadOutcome.NO_ANSWER and check.reason != "no_answer":
            self._on_no_answer(check.address)
        for other in self._checks(check.address):
            if self._oldest_first[other].wants_read:
                self._read(other)
        if (progress := self._oldest_first.get(check)) is None:
            return
        if end.outcome is ReadOutcome.REFUSED:
            check.readable = False
        elif end.outcome is not ReadOutcome.STATE:
            self._explain(check, end.reason or end.outcome.value)
        if LOCKED not in check.wanted:
            progress.on_checked()
        if progress.reads == 1:
            self._read_at(check, min(check.second_read, check.last_read))
        elif progress.reads == 2 and check.disputed and self._turn.now < check.last_read:
            self._read_at(check, check.last_read)

    def _time_is_up(self, check: WriteCheck) -> None:
        if self._locks.is_moving(check.address):
            self._close(check, ActionResult.UNCONFIRMED, "still_moving")
            return
        result, reason = check.verdict(sleepy=self._things.is_sleepy(check.address))
        self._close(check, result, reason)
        if reason == "still_moving" and check.readable:
            fade_left = check.second_read - self._turn.now
            for name in check.unmatched:
                self._read_the_end(check, name, (fade_left,) * (fade_left > 0) + END_READS)

    def _read_the_end(self, check: WriteCheck, name: str, pauses: tuple[float, ...]) -> None:
        """Keep reading a thing that was still moving. Few things report where they stop, so the
        state shown would stay half way.
        """

        def read() -> None:
            reading = self._things.reading(check.address, name)
            wanted = check.wanted[name]
            if reading is None or not self._routes.to(check.address).matches(
                check.address, name, wanted, reading
            ):
                self._things.read(check.address, [name], lambda _: None)
                self._read_the_end(check, name, pauses[1:])

        if pauses:
            self._turn.timers.set(("end", check.address, name), self._turn.now + pauses[0], read)

    def _close(self, check: WriteCheck, result: ActionResult, reason: str | None) -> None:
        progress = self._oldest_first.pop(check)
        self._by_address[check.address].remove(check)
        if not self._by_address[check.address]:
            del self._by_address[check.address]
        self._turn.timers.cancel(check)
        self._turn.timers.cancel((check, "read"))
        progress.on_checked()
        progress.on_verdict(result, reason)
