"""A strand's writes and effects: gathering them up to a barrier, and seeing them leave."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import starmap
from typing import TYPE_CHECKING

from hearthbeat_hub.core.running.merge import can_merge, is_for_a_light, merge
from hearthbeat_hub.core.running.record import SUCCESSES, Outcome
from hearthbeat_hub.core.writing.cloud import Effect
from hearthbeat_hub.core.writing.lanes import LATEST_UNLOCK, Job
from hearthbeat_hub.outward import Reached, Request
from hearthbeat_model.connectors import Operation, SetOperation
from hearthbeat_model.installed import Thing
from hearthbeat_model.run import ActionResult, MemberResult
from hearthbeat_model.state import State
from hearthbeat_model.wanted_state import WantedState, depends_on_state

if TYPE_CHECKING:
    from hearthbeat_hub.core.running.strand import Strand


@dataclass(eq=False, slots=True)
class Parcel:
    """A write, or with `operation` an effect, that has yet to leave."""

    outcome: Outcome
    thing: Thing
    set: WantedState
    fade: float | None = None
    operation: Operation | None = None
    gates: bool = False
    merges: bool = True
    """With a later write to the same light."""
    then: Callable[[], None] | None = None
    """Once it has its result."""


class Sending:
    def __init__(self, strand: "Strand") -> None:
        self._strand = strand
        self._execution = strand.execution
        self._means = strand.execution.means
        self._turn = self._means.turn
        self.gathered: list[Parcel] = []
        self.unsent: set[Parcel] = set()
        self.effects: set[Parcel] = set()

    @property
    def only_in_lanes(self) -> bool:
        return bool(self.unsent) and not self.effects

    @property
    def only_toggles_left(self) -> bool:
        return self.only_in_lanes and all(
            any(starmap(depends_on_state, parcel.set.items())) for parcel in self.unsent
        )

    def gather(self, parcel: Parcel) -> None:
        self.gathered.append(parcel)
        if parcel.thing.address:
            self._execution.aims_at(parcel.outcome, parcel.thing.address)

    def release(self) -> bool:
        """Hand on what has been gathered, and say whether there was any."""
        parcels, self.gathered = self.gathered, []
        for parcel in self._merged(parcels) if len(parcels) > 1 else parcels:
            if parcel.operation is None and parcel.thing.address:
                self._write(parcel, parcel.thing.address)
            else:
                self._ask(parcel)
        return bool(parcels)

    def reach(self, outcome: Outcome, request: Request) -> None:
        execution, lateness = self._execution, self._strand.lateness

        def ended(end: Reached) -> None:
            if outcome.result is None:
                outcome.detail = end.detail
                if end.result not in SUCCESSES:
                    lateness.held_up()
                lateness.moved()
                execution.decide(outcome, end.result, end.reason)

        outcome.sent = self._turn.durable = True
        self._means.reach.submit(request, execution.run.occasion.chain + 1, ended)
        execution.changed()

    def _merged(self, parcels: list[Parcel]) -> list[Parcel]:
        """With each light's writes folded into its last."""
        last_write: dict[str, Parcel] = {}
        last_group = None
        for parcel in parcels:
            # A write is never moved past one that may reach the same lamp through a group.
            address = parcel.thing.address
            group = address if self._means.lanes.is_group(address) else None
            if group != last_group:
                last_write, last_group = {}, group
            if not parcel.set or not is_for_a_light(parcel.set):
                continue
            earlier = last_write.get(parcel.thing.id)
            alike = earlier and earlier.merges and earlier.fade == parcel.fade
            if earlier and alike and can_merge(earlier.set, parcel.set):
                parcel.set = merge(earlier.set, parcel.set)
                for over in (earlier,) if parcel.set else (earlier, parcel):
                    self._execution.decide(over.outcome, ActionResult.SUPERSEDED, None)
            last_write[parcel.thing.id] = parcel
        for parcel in (left := [it for it in parcels if it.outcome.result is None]):
            parcel.outcome.set = parcel.set or None
        return left

    def _decide(self, parcel: Parcel, result: ActionResult, reason: str | None) -> None:
        execution, outcome = self._execution, parcel.outcome
        undecided = outcome.result is None
        execution.decide(outcome, result, reason)
        if result is ActionResult.WITHHELD and parcel.operation is None:
            execution.hooks.on_withheld(
                outcome, parcel.thing.address, parcel.set, parcel.fade, execution.compared
            )
        if parcel.then and undecided:
            parcel.then()

    def _write(self, parcel: Parcel, address: str) -> None:
        execution, position, turn = self._execution, self._strand.position, self._turn
        run, outcome = execution.run, parcel.outcome
        due = turn.now - position.late

        def before_sending(wanted: State) -> None:
            outcome.sent, outcome.set = True, {**wanted}
            execution.outdate_the_disk()
            execution.owes_flush = not turn.durable
            turn.save(f"run/{run.id}", run)

        def after_sending() -> None:
            # The flush that a press was spared comes now, or a power cut would hide its run.
            if execution.owes_flush:
                execution.owes_flush, turn.durable = False, True
                turn.save(f"run/{run.id}", run)
            left_its_lane()

        def left_its_lane() -> None:
            if parcel in self.unsent:
                self.unsent.remove(parcel)
                position.late = max(position.late, turn.now - due)
                self._strand.lateness.moved()
                turn.soon(execution.advance)

        def name(members: tuple[MemberResult, ...]) -> None:
            if outcome.result is None:
                outcome.members = members

        def ended(result: ActionResult, reason: str | None) -> None:
            left_its_lane()
            self._decide(parcel, result, reason)

        self.unsent.add(parcel)
        self._means.lanes.submit(
            Job(
                owner=run.id,
                address=address,
                set=parcel.set,
                fade=parcel.fade,
                due=due - (LATEST_UNLOCK + 1) * run.occasion.unsure,
                chain=run.occasion.chain + 1,
                urgent=execution.plan.routine.urgent,
                gates=parcel.gates,
                before_sending=before_sending,
                after_sending=after_sending,
                on_verdict=ended,
                on_members=name,
            )
        )

    def _ask(self, parcel: Parcel) -> None:
        execution, lateness = self._execution, self._strand.lateness

        def sending() -> None:
            lateness.held_up()
            self.unsent.discard(parcel)
            parcel.outcome.sent = self._turn.durable = True
            execution.changed()

        def ended(result: ActionResult, reason: str | None) -> None:
            self.unsent.discard(parcel)
            self.effects.discard(parcel)
            if result not in SUCCESSES:
                lateness.held_up()
            lateness.moved()
            self._decide(parcel, result, reason)

        operation = parcel.operation or SetOperation(
            kind="set", set=parcel.set, transition_seconds=parcel.fade
        )
        self.unsent.add(parcel)
        self.effects.add(parcel)
        routine = execution.plan.routine
        effect = Effect(
            execution, execution.effects_id, routine.id, parcel.thing.id, operation, ended, sending
        )
        self._means.cloud.submit(effect, urgent=routine.urgent)
