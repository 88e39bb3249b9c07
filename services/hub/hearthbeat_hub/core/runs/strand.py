"""A strand moves a run, or one branch of a `parallel` step, from step to step.

A *barrier* is a step that begins only when every earlier write has left and every earlier effect
has ended. The writes between two barriers are gathered and released together, and the write queues
keep each device's writes in order. A step that reads a thing also waits for the results of the
run's own writes to it.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

from hearthbeat_hub.core.evaluation.scope import Scope
from hearthbeat_hub.core.evaluation.values import NoValue, TemplateValues
from hearthbeat_hub.core.runs import steps
from hearthbeat_hub.core.runs.lateness import Lateness
from hearthbeat_hub.core.runs.plan import StepNode, block_of
from hearthbeat_hub.core.runs.record import (
    CONFIRMATIONS,
    ActionRecord,
    Frame,
    RunPosition,
    TraceRecord,
)
from hearthbeat_hub.core.runs.sender import Sender
from hearthbeat_hub.core.runs.steps_ahead import nodes_ahead, unreached
from hearthbeat_hub.core.runs.waiter import Waiter
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.routine import MAX_RUN_LENGTH
from hearthbeat_model.run import StepOutcome
from hearthbeat_model.template_checks import BUILT_IN

if TYPE_CHECKING:
    from hearthbeat_hub.core.runs.execution import Execution


class Strand:
    def __init__(
        self,
        execution: "Execution",
        position: RunPosition,
        parent: "Strand | None",
        number: int = 0,
    ) -> None:
        self.execution = execution
        self.position = position
        self.key: str = f"{parent.key if parent else execution.run.id}.{number}"
        self._parent = parent
        self._turn = execution.context.turn
        self.lateness = Lateness(self._turn, position)
        self.sender = Sender(self)
        self._branches = [Strand(execution, it, self, n) for n, it in enumerate(position.branches)]
        self._barrier: Sequence[ActionRecord] = ()
        self._gates = False

    @cached_property
    def waiter(self) -> Waiter:
        """The strand's waiter. It is made on first use, since most strands never wait."""
        return Waiter(self)

    def all(self) -> Iterator["Strand"]:
        yield self
        for branch in self._branches:
            yield from branch.all()

    @property
    def only_toggles_left(self) -> bool:
        """Whether all that is left is toggles or relative values that are already queued. There a
        dead lamp holds up only its own writes.
        """
        position = self.position
        busy = position.frames or position.wait or self._branches or self._barrier
        return not busy and self.sender.only_toggles_left

    def advance(self) -> bool:
        """Take every step that can be taken now, and say whether none is left to take or send."""
        self.lateness.watch_for_stalls(waiting=False)
        while not self._is_held():
            node = self._peek()
            if node and self._may_begin(node):
                if node.needs.templates and self.execution.rests_before(node):
                    break
                self._take(node)
            elif not self.sender.release():
                # The steps after a `parallel` are behind a barrier.
                if node is None and not (self._parent and self.sender.effects):
                    return True
                break
        # Watch for stalls only where nothing else measures lateness: a queued write and a timed
        # wait each have a due time.
        if not (self.sender.only_in_queues or self.position.wait_has_own_end or self._branches):
            self.lateness.watch_for_stalls(waiting=True)
        return False

    def close(self) -> None:
        if self.position.wait:
            self.waiter.cancel()
        self.lateness.watch_for_stalls(waiting=False)

    # The methods below are for the steps.

    def trace(self, node: StepNode, **parts: Any) -> TraceRecord:
        self.execution.trace(entry := TraceRecord(path=node.path, at=self._turn.now, **parts))
        return entry

    def scope(self, node: StepNode) -> Scope:
        run, scope = self.execution.run, node.scope
        if self.execution.plan.plain:
            return scope
        values = dict((run.values or {}).get(node.base, {}))
        values["trigger"] = self.facts(run.occasion)
        if woken := (self.position.woken or {}).get(node.base):
            values["wait"] = woken
        if loop := next(
            (f.loop for f in self._frames_outwards() if f.loop and f.loop.number), None
        ):
            item = None if loop.items is None else loop.items[loop.number - 1]
            values["repeat"] = {"index": loop.number, "item": item}
        return Scope(scope.routine, scope.things, values)

    def values(self, node: StepNode) -> TemplateValues:
        return self.execution.context.judge.values(self.scope(node))

    def facts(self, occasion: Occasion | None) -> dict[str, JsonValue]:
        """What a template can read of a trigger."""
        facts: dict[str, JsonValue] = dict.fromkeys(BUILT_IN["trigger"])
        if occasion is None:
            return facts
        facts |= {"id": occasion.id, "kind": occasion.cause.value, **(occasion.facts or {})}
        plan, info = self.execution.plan, self.execution.context.things.info
        for number, thing in plan.things.items() if occasion.address else ():
            if thing.address == occasion.address:
                labels = (name for it in plan.routines for t, name in it.labels if t == number)
                own = info[thing.address].name if thing.address in info else None
                facts |= {"thingId": thing.id, "name": next(labels, own)}
        return facts

    def enter(self, block: str) -> None:
        self.position.frames.append(Frame(block=block))

    def stay(self) -> None:
        """Take the current step again next, instead of moving on."""
        self.position.frames[-1].next -= 1

    def fork(self, blocks: Sequence[str]) -> None:
        position = self.position
        position.branches = tuple(
            RunPosition(frames=[Frame(block=block)], late=position.late, woken=position.woken)
            for block in blocks
        )
        self._branches = [
            Strand(self.execution, it, self, n) for n, it in enumerate(position.branches)
        ]

    def hold_for(self, actions: Sequence[ActionRecord], *, gates: bool) -> None:
        """Hold the strand until these actions have results. With `gates`, go on only if all are
        confirmed.
        """
        self._barrier, self._gates = actions, gates

    def break_off(self) -> None:
        """End this strand, since a step that later ones depend on was not confirmed. Other branches
        still finish.
        """
        self.position.broken = True
        self.abandon(0, "barrier_failed")

    def leave_routine(self, node: StepNode) -> None:
        blocks = [frame.block for frame in self.position.frames]
        if block_of(node.base) in blocks:
            self.abandon(blocks.index(block_of(node.base)), None)
        elif self._parent:
            self._parent.leave_routine(node)

    def abandon(self, depth: int, reason: str | None) -> None:
        """Leave every list of steps from that depth inwards. With a `reason`, the skipped actions
        are traced as not started.
        """
        for branch in self._branches:
            branch.abandon(0, reason)
        self.waiter.give_up(reason or "stopped")
        frames, execution = self.position.frames, self.execution
        if reason:
            ahead = nodes_ahead(execution.plan, frames[depth:])
            execution.trace(*unreached(execution.plan, ahead, reason))
            # The barrier is cleared only here. After a plain stop the parent routine goes on, and
            # still depends on the actions that it awaits.
            self._barrier, self._gates = (), False
        del frames[depth:]
        execution.changed()

    def _frames_outwards(self) -> Iterator[Frame]:
        yield from reversed(self.position.frames)
        if self._parent:
            yield from self._parent._frames_outwards()

    def _peek(self) -> StepNode | None:
        frames, blocks = self.position.frames, self.execution.plan.blocks
        while frames:
            if frames[-1].next < len(block := blocks[frames[-1].block]):
                return block[frames[-1].next]
            frames.pop()
        return None

    def _is_held(self) -> bool:
        position = self.position
        if self.sender.unsent or position.wait or (self._branches and not self._join()):
            return True
        if any(action.result is None for action in reversed(self._barrier)):
            return True
        results, self._barrier = [action.result for action in self._barrier], ()
        if self._gates and any(result not in CONFIRMATIONS for result in results):
            self.break_off()
        self._gates = False
        return False

    def _join(self) -> bool:
        position = self.position
        for branch in self._branches:
            if not branch.position.ended and branch.advance():
                branch.position.ended = True
                self.execution.save()
        if not all(branch.ended for branch in position.branches):
            return False
        branches, position.branches, self._branches = position.branches, (), []
        position.late = max(branch.late for branch in branches)
        self.lateness.moved()
        if any(branch.broken for branch in branches):
            self.break_off()
        return True

    def _may_begin(self, node: StepNode) -> bool:
        sender, needs = self.sender, node.needs
        if sender.effects or (sender.gathered and steps.is_barrier(node)):
            return False
        if needs.clock and self._turn.clock.checking:
            return False
        readings = needs.readings
        if readings and self.execution.plan.plain:
            # A nested routine is judged by how the devices stand as it is reached.
            readings = frozenset(it for it in readings if it[1] == VALUE)
        return not (readings and self.execution.awaits_evidence_of(readings))

    def _take(self, node: StepNode) -> None:
        execution = self.execution
        self.lateness.moved()
        if execution.size >= MAX_RUN_LENGTH and not execution.plan.plain:
            self.trace(node, outcome=StepOutcome.FAILED, reason="run_too_long")
            execution.fail("run_too_long")
            return
        self.position.frames[-1].next += 1
        try:
            steps.take(self, node)
        except NoValue as lack:
            self.trace(node, outcome=StepOutcome.FAILED, reason=lack.reason, detail=lack.detail)
            execution.fail(lack.reason)
        execution.save()
