"""Sends a strand's writes and effects: gathers them until a barrier, and tracks each one."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import starmap
from typing import TYPE_CHECKING

from hearthbeat_hub.core.delivery.connector_effects import Effect
from hearthbeat_hub.core.delivery.write_queues import LATEST_UNLOCK, WriteJob
from hearthbeat_hub.core.runs.merge import can_merge, is_for_a_light, merge
from hearthbeat_hub.core.runs.record import SUCCESSES, ActionRecord
from hearthbeat_hub.outward import OutwardRequest, RequestEnded
from hearthbeat_model.connectors import Operation, SetOperation
from hearthbeat_model.installed import Thing
from hearthbeat_model.run import ActionResult, MemberResult
from hearthbeat_model.state import State
from hearthbeat_model.wanted_state import WantedState, depends_on_state

if TYPE_CHECKING:
    from hearthbeat_hub.core.runs.strand import Strand


@dataclass(eq=False, slots=True)
class PendingAction:
    """A write, or with `operation` an effect, that has yet to leave."""

    outcome: ActionRecord
    thing: Thing
    set: WantedState
    fade: float | None = None
    operation: Operation | None = None
    gates: bool = False
    merges: bool = True
    """Whether it may be merged with a later write to the same light."""
    then: Callable[[], None] | None = None
    """Called once the action has its result."""


class Sender:
    def __init__(self, strand: "Strand") -> None:
        self._strand = strand
        self._execution = strand.execution
        self._context = strand.execution.context
        self._turn = self._context.turn
        self.gathered: list[PendingAction] = []
        self.unsent: set[PendingAction] = set()
        self.effects: set[PendingAction] = set()

    @property
    def only_in_queues(self) -> bool:
        return bool(self.unsent) and not self.effects

    @property
    def only_toggles_left(self) -> bool:
        return self.only_in_queues and all(
            any(starmap(depends_on_state, pending.set.items())) for pending in self.unsent
        )

    def gather(self, pending: PendingAction) -> None:
        self.gathered.append(pending)
        if pending.thing.address:
            self._execution.aims_at(pending.outcome, pending.thing.address)

    def release(self) -> bool:
        """Hand on what has been gathered, and say whether there was any."""
        batch, self.gathered = self.gathered, []
        for pending in self._merged(batch) if len(batch) > 1 else batch:
            if pending.operation is None and pending.thing.address:
                self._write(pending, pending.thing.address)
            else:
                self._ask(pending)
        return bool(batch)

    def reach(self, outcome: ActionRecord, request: OutwardRequest) -> None:
        execution, lateness = self._execution, self._strand.lateness

        def ended(end: RequestEnded) -> None:
            if outcome.result is None:
                outcome.detail = end.detail
                if end.result not in SUCCESSES:
                    lateness.held_up()
                lateness.moved()
                execution.decide(outcome, end.result, end.reason)

        outcome.sent = self._turn.durable = True
        self._context.reach.submit(request, execution.run.occasion.chain + 1, ended)
        execution.changed()

    def _merged(self, batch: list[PendingAction]) -> list[PendingAction]:
        """The batch, with each light's writes merged into its last one."""
        last_write: dict[str, PendingAction] = {}
        last_group = None
        for pending in batch:
            # A write is never moved past one that may reach the same lamp through a group.
            address = pending.thing.address
            group = address if self._context.write_queues.is_group(address) else None
            if group != last_group:
                last_write, last_group = {}, group
            if not pending.set or not is_for_a_light(pending.set):
                continue
            earlier = last_write.get(pending.thing.id)
            alike = earlier and earlier.merges and earlier.fade == pending.fade
            if earlier and alike and can_merge(earlier.set, pending.set):
                pending.set = merge(earlier.set, pending.set)
                for over in (earlier,) if pending.set else (earlier, pending):
                    self._execution.decide(over.outcome, ActionResult.SUPERSEDED, None)
            last_write[pending.thing.id] = pending
        for pending in (left := [it for it in batch if it.outcome.result is None]):
            pending.outcome.set = pending.set or None
        return left

    def _decide(self, pending: PendingAction, result: ActionResult, reason: str | None) -> None:
        execution, outcome = self._execution, pending.outcome
        undecided = outcome.result is None
        execution.decide(outcome, result, reason)
        if result is ActionResult.WITHHELD and pending.operation is None:
            execution.hooks.on_withheld(
                outcome, pending.thing.address, pending.set, pending.fade, execution.compared
            )
        if pending.then and undecided:
            pending.then()

    def _write(self, pending: PendingAction, address: str) -> None:
        execution, position, turn = self._execution, self._strand.position, self._turn
        run, outcome = execution.run, pending.outcome
        due = turn.now - position.late

        def before_sending(wanted: State) -> None:
            outcome.sent, outcome.set = True, {**wanted}
            execution.outdate_the_disk()
            execution.owes_flush = not turn.durable
            turn.save(f"run/{run.id}", run)

        def after_sending() -> None:
            # A new run's first writes left without a flush. Flush now, or a power cut would leave
            # no record of the run.
            if execution.owes_flush:
                execution.owes_flush, turn.durable = False, True
                turn.save(f"run/{run.id}", run)
            left_its_queue()

        def left_its_queue() -> None:
            if pending in self.unsent:
                self.unsent.remove(pending)
                position.late = max(position.late, turn.now - due)
                self._strand.lateness.moved()
                turn.soon(execution.advance)

        def name(members: tuple[MemberResult, ...]) -> None:
            if outcome.result is None:
                outcome.members = members

        def ended(result: ActionResult, reason: str | None) -> None:
            left_its_queue()
            self._decide(pending, result, reason)

        self.unsent.add(pending)
        self._context.write_queues.submit(
            WriteJob(
                owner=run.id,
                address=address,
                set=pending.set,
                fade=pending.fade,
                due=due - (LATEST_UNLOCK + 1) * run.occasion.unsure,
                chain=run.occasion.chain + 1,
                urgent=execution.plan.routine.urgent,
                gates=pending.gates,
                before_sending=before_sending,
                after_sending=after_sending,
                on_verdict=ended,
                on_members=name,
            )
        )

    def _ask(self, pending: PendingAction) -> None:
        execution, lateness = self._execution, self._strand.lateness

        def sending() -> None:
            lateness.held_up()
            self.unsent.discard(pending)
            pending.outcome.sent = self._turn.durable = True
            execution.changed()

        def ended(result: ActionResult, reason: str | None) -> None:
            self.unsent.discard(pending)
            self.effects.discard(pending)
            if result not in SUCCESSES:
                lateness.held_up()
            lateness.moved()
            self._decide(pending, result, reason)

        operation = pending.operation or SetOperation(
            kind="set", set=pending.set, transition_seconds=pending.fade
        )
        self.unsent.add(pending)
        self.effects.add(pending)
        routine = execution.plan.routine
        effect = Effect(
            execution, execution.effects_id, routine.id, pending.thing.id, operation, ended, sending
        )
        self._context.effects.submit(effect, urgent=routine.urgent)
