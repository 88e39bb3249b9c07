"""A strand's wait: for a time, a loop's next pass, a `wait_for`, or a machine to be ready.

The wait is part of the run's record, so it outlasts a restart. A `wait_for` or readiness step is
taken again when its wait ends, and learns how it ended from `take_ending`.
"""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from hearthbeat_hub.core.delivery.connector_effects import Effect
from hearthbeat_hub.core.delivery.write_queues import LATEST_UNLOCK
from hearthbeat_hub.core.runs.plan import ReadyStep, StepNode
from hearthbeat_hub.core.runs.record import SUCCESSES, ActionRecord, WaitKind, WaitRecord
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.turn import LATEST
from hearthbeat_model import installed
from hearthbeat_model.connectors import ReadyOperation
from hearthbeat_model.run import ActionResult, RunStatus

if TYPE_CHECKING:
    from hearthbeat_hub.core.evaluation.conditions import Judgement
    from hearthbeat_hub.core.runs.strand import Strand

# A change that the hub finds this soon after a restart may have come about while it was off.
CATCHING_UP = timedelta(seconds=90).total_seconds()


@dataclass(frozen=True, slots=True)
class WaitEnding:
    met: bool
    occasion: Occasion | None = None
    judgement: "Judgement | None" = None


class Waiter:
    def __init__(self, strand: "Strand") -> None:
        self._strand = strand
        self._position = strand.position
        self._execution = strand.execution
        self._context = strand.execution.context
        self._turn = self._context.turn
        self._ending: WaitEnding | None = None
        self._resumed_at: float | None = None
        self._watching = False

    def begin(self, awaited: WaitKind, until: float) -> None:
        wait = self._position.wait = WaitRecord(awaited=awaited, until=until)
        self._turn.timers.set(self, until, self._time_is_up)
        self._turn.durable, self._resumed_at = True, None
        self._watch(wait)
        self._execution.changed()
        if awaited is WaitKind.WAIT_FOR:
            self._execution.hooks.on_rest()

    def take_ending(self) -> WaitEnding | None:
        ending, self._ending = self._ending, None
        return ending

    def resume(self) -> None:
        if wait := self._position.wait:
            self._resumed_at = self._turn.now
            self._watch(wait)
            self._set_timer(wait)
            self._turn.soon(self._look)

    def connected(self) -> None:
        if (wait := self._position.wait) and not self._watching:
            self._watch(wait)

    def clock_changed(self, *, carried: bool) -> None:
        if (wait := self._position.wait) and carried:
            self._set_timer(wait)
        # A condition that holds only now that the clock is right may have held for any length of
        # time, so the run counts as too late to unlock.
        unseen = wait is not None and wait.awaited is WaitKind.WAIT_FOR
        unseen = unseen and (carried or self._node().needs.clock)
        self._turn.soon(partial(self._look, (LATEST_UNLOCK + 1) * unseen))

    def cancel(self) -> None:
        self._turn.timers.cancel(self)
        if self._watching:
            self._watching = False
            self._context.triggers.release(self._strand.key)
            self._context.effects.withdraw(self)

    def give_up(self, reason: str) -> None:
        if self._position.wait and self._position.wait.awaited is WaitKind.READINESS:
            self._execution.decide(self._readiness(), ActionResult.NOT_STARTED, reason)
            self._position.broken = True
        self.cancel()
        self._turn.durable |= self._position.wait is not None
        self._position.wait = self._ending = None

    def _node(self) -> StepNode:
        frame = self._position.frames[-1]
        return self._execution.plan.blocks[frame.block][frame.next]

    def _set_timer(self, wait: WaitRecord) -> None:
        turn = self._turn
        if self._execution.carried and turn.clock.checking:
            turn.timers.cancel(self)
        elif turn.clock.overdue(wait.until) >= LATEST:
            self._execution.stop(RunStatus.FAILED, "interrupted")
        else:
            turn.timers.set(self, wait.until, self._time_is_up)

    def _watch(self, wait: WaitRecord) -> None:
        if (
            wait.awaited in (WaitKind.TIME, WaitKind.NEXT_PASS)
            or self._execution.run.status.finished
        ):
            return
        node, strand, triggers = self._node(), self._strand, self._context.triggers
        if isinstance(step := node.step, installed.WaitFor):
            self._watching = True
            if step.until:
                triggers.await_change(strand.key, strand.scope(node), step.until, self._look)
            else:
                triggers.await_any(strand.key, strand.scope(node), step.any, self._fired)
        elif isinstance(step, ReadyStep) and self._turn.connected and self._turn.now < wait.until:
            self._watching, execution = True, self._execution
            machine, ready = node.scope.thing(step.t).id, ReadyOperation(kind="ready")
            ids = execution.effects_id, execution.plan.routine.id, machine
            self._context.effects.submit(
                Effect(self, *ids, ready, self._ready, deadline=wait.until)
            )

    def _look(self, age: float = 0) -> None:
        """Something that `until` depends on may have changed, up to `age` seconds ago."""
        wait, turn = self._position.wait, self._turn
        if not (wait and self._watching) or (self._execution.carried and turn.clock.checking):
            return
        node = self._node()
        if isinstance(node.step, installed.WaitFor) and node.step.until and turn.now <= wait.until:
            scope = self._strand.scope(node)
            judgement = self._context.judge.all_of(node.step.until, scope, told_as="until")
            if judgement.holds or judgement.fault:
                self._end(WaitEnding(True, judgement=judgement), age + self._unseen())

    def _fired(self, occasion: Occasion) -> None:
        wait, turn = self._position.wait, self._turn
        if not wait or occasion.is_missed(turn.clock.overdue(occasion.due)):
            return
        late = turn.now - occasion.due + occasion.age + (LATEST_UNLOCK + 1) * occasion.unsure
        run = self._execution.run
        if occasion.chain > run.occasion.chain:
            run.occasion = run.occasion.model_copy(update={"chain": occasion.chain})
        self._end(WaitEnding(True, occasion), late + self._unseen())

    def _ready(self, result: ActionResult, reason: str | None) -> None:
        ready = result in SUCCESSES
        if not ready:
            self._strand.lateness.held_up()
        verdict = ActionResult.CONFIRMED if ready else ActionResult.FAILED
        verdict = result if result is ActionResult.WITHHELD else verdict
        self._execution.decide(self._readiness(), verdict, None if ready else reason or "not_ready")
        self._end(WaitEnding(ready), (LATEST_UNLOCK + 1) * (self._resumed_at is not None))

    def _time_is_up(self) -> None:
        wait = self._position.wait
        assert wait
        if wait.awaited is not WaitKind.READINESS:
            self._end(WaitEnding(False), self._turn.now - wait.until)
        # While the platform is watching the machine, its own answer is about to come.
        elif not self._watching:
            self._ready(ActionResult.FAILED, "platform_unreachable")

    def _unseen(self) -> float:
        """Lateness to add just after a restart: enough to stop an unlock, else 0."""
        resumed = self._resumed_at
        return (LATEST_UNLOCK + 1) * (
            resumed is not None and self._turn.now - resumed < CATCHING_UP
        )

    def _readiness(self) -> ActionRecord:
        path, trace = self._node().path, reversed(self._execution.run.trace)
        return next(it for entry in trace if entry.path == path for it in entry.actions)

    def _end(self, ending: WaitEnding, late: float) -> None:
        position = self._position
        assert position.wait
        if position.wait.awaited in (WaitKind.WAIT_FOR, WaitKind.READINESS):
            self._ending = ending
        self.cancel()
        position.wait, position.late = None, position.late + max(late, 0)
        self._strand.lateness.moved()
        # The other branches' waits still need to learn how long a reboot took.
        self._execution.carried &= any(it.wait for it in self._execution.run.position.all())
        self._turn.durable = True
        self._execution.changed()
