"""Decides when a run may begin, and keeps the runs that are queued or under way.

A run hands its writes to the write queues all at once, and they keep each device's writes in order.
So runs need not exclude each other, and a start waits for only two things:

- the run of its own routine, until that has nothing more to send, or only toggles, unless the
  routine's `when_running` says otherwise;
- for a start by hand, another start by hand that is sending or in a `wait` step, unless either is
  in shadow.

A trigger waits here, one for each routine. A start by hand waits on the platform.
"""

from collections.abc import Iterable
from datetime import timedelta
from enum import Enum, auto

from hearthbeat_hub.core.evaluation.scope import Scope
from hearthbeat_hub.core.platform.installer import Installer
from hearthbeat_hub.core.runs.context import RunContext, RunnerHooks
from hearthbeat_hub.core.runs.execution import Execution
from hearthbeat_hub.core.runs.format_upgrade import upgraded
from hearthbeat_hub.core.runs.plan import TOP, Plan
from hearthbeat_hub.core.runs.record import Frame, RunPosition, RunRecord, WaitKind
from hearthbeat_hub.core.runs.shadow.comparer import Comparer
from hearthbeat_hub.core.runs.shadow.context import addresses_read_by, context_for_shadows
from hearthbeat_hub.core.runs.steps_ahead import routines_ahead, routines_inside
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.turn import Stored, restore
from hearthbeat_model.routine import WhenRunning
from hearthbeat_model.run import BY_HAND, RunStatus
from hearthbeat_model.run_messages import Free
from hearthbeat_model.topics import Channel

LONGEST_CHAIN = 5
LONGEST_QUEUE = timedelta(minutes=10).total_seconds()
# A run that gets its answers within this is still sending. After it, the run is waiting.
SENDING = timedelta(seconds=3).total_seconds()
# Runs of one routine whose toggles have yet to leave. It bounds what a faulty button piles up.
MOST_TOGGLING = 8
MOST_PARALLEL = 10


class Obstacle(Enum):
    START_BY_HAND = auto()
    OWN_RUN = auto()


class Runner:
    def __init__(self, context: RunContext, installer: Installer) -> None:
        self._turn = context.turn
        self._context = context
        self._installer = installer
        self._shadow_context = context_for_shadows(context, self._is_read_live)
        watch = Comparer(context).watch
        self._hooks = RunnerHooks(
            self._rested, self._put_aside, self._freed, self._ended, watch, lambda: self._under_way
        )
        self._read_live: set[str | None] | None = None
        """The addresses that live routines read. Worked out when a shadow run first asks."""
        self.runs: dict[str, Execution] = {}
        self._asides: dict[str, Execution] = {}
        self._under_way: list[Execution] = []
        self._queue: dict[str, Execution] = {}
        self._owes_free = False

    def resume(self, stored: Stored) -> None:
        if changes := upgraded(stored):
            for key, record in changes.items():
                self._turn.save(key, record)
            self._turn.durable = True
            stored = {key: record for key, record in {**stored, **changes}.items() if record}
        records = [run for _, run in restore(stored, "run/", RunRecord)]
        for run in sorted(records, key=lambda run: run.occasion.due):
            plan = Plan.model_validate_json(stored[f"plan/{run.id}"])
            execution = self._execution(plan, run)
            (self._asides if run.aside_of else self.runs)[run.id] = execution
            if self._turn.clock.rebooted:
                execution.carry_over_reboot()
            if run.status is RunStatus.QUEUED:
                self._enqueue(execution)
            elif self._installer.home is None and not run.status.finished:
                execution.stop(RunStatus.FAILED, "interrupted")
            else:
                self._under_way += [] if run.aside_of else [execution]
                execution.resume()
        self._turn.soon(self._serve)

    def obstacle_to(self, plan: Plan) -> Obstacle | None:
        """What a start by hand has to wait for. The platform is told when that may be over."""
        routine = plan.routine
        own = [] if routine.when_running is WhenRunning.QUEUE else self._own_runs(plan)
        takes_turns = not (routine.urgent or routine.shadow)
        others = (it for it in self._under_way if it not in own and takes_turns)
        holder = next(filter(self._has_turn, others), None)
        if holder and not self._is_in(holder, WaitKind.TIME):
            self._turn.timers.set("turn", self._moved_at(holder) + SENDING, self._serve)
        if not holder and not self._must_queue(plan):
            return None
        self._owes_free = True
        return Obstacle.START_BY_HAND if holder else Obstacle.OWN_RUN

    def trigger(self, routine_id: str, occasion: Occasion) -> bool:
        """Take an automatic start, and say whether it has begun or is waiting its turn."""
        missed = occasion.is_missed(self._turn.clock.overdue(occasion.due))
        if self._installer.deposed or (routine_id in self._queue and not missed):
            return False
        execution = self._create(self._turn.new_id(), self._installer.plans[routine_id], occasion)
        if missed:
            execution.stop(RunStatus.SKIPPED, "missed")
        elif occasion.chain >= LONGEST_CHAIN:
            execution.stop(RunStatus.SKIPPED, "loop")
        elif occasion.fault:
            execution.run.detail = occasion.fault
            execution.stop(RunStatus.FAILED, "template_failed")
        elif self._must_wait(execution):
            self._enqueue(execution)
        else:
            self._begin(execution)
        return not execution.run.status.finished

    def start(self, run_id: str, plan: Plan, occasion: Occasion) -> None:
        """Begin a run by hand. The caller has already checked `obstacle_to`."""
        self._begin(self._create(run_id, plan, occasion))

    def cancel(self, run_id: str) -> None:
        if (execution := self.runs.get(run_id)) and execution.has_steps_left:
            execution.stop(RunStatus.CANCELLED, "cancelled")

    def stop_all(self, reason: str) -> None:
        for execution in list(self._queue.values()):
            execution.stop(RunStatus.SKIPPED, reason)
        for execution in [*self._under_way, *self._asides.values()]:
            execution.stop(RunStatus.FAILED, reason)

    def cancel_withdrawn(self) -> None:
        """End the runs of the routines that the last install deleted, disabled, or moved into or
        out of shadow.
        """
        self._read_live = None
        for execution in [*self._queue.values(), *self._under_way, *self._asides.values()]:
            routine = execution.plan.routine
            now = self._installer.plans.get(routine.id)
            if now and now.routine.shadow != routine.shadow:
                reason = "made_live" if routine.shadow else "put_in_shadow"
                execution.stop(RunStatus.CANCELLED, reason)
        for execution in [*self._queue.values(), *self._under_way]:
            inside = routines_inside(execution.plan, execution.run.position)
            ahead = routines_ahead(execution.plan, execution.run.position)
            if not all(map(self._installer.exists, [*inside, *ahead])):
                execution.stop(RunStatus.CANCELLED, "routine_deleted")
            elif not self._installer.just_disabled.isdisjoint(inside):
                execution.stop(RunStatus.CANCELLED, "routine_disabled")

    def clock_changed(self, missed_downtime: float | None) -> None:
        for execution in [*self.runs.values(), *self._asides.values()]:
            execution.clock_changed(missed_downtime)
        for execution in list(self._queue.values()):
            self._enqueue(execution)
        self._turn.soon(self._serve_queue)

    def connected(self) -> None:
        for execution in [*self.runs.values(), *self._asides.values()]:
            execution.connected()

    def _moved_at(self, execution: Execution) -> float:
        return max(strand.lateness.moved_at for strand in execution.strand.all())

    def _is_in(self, execution: Execution, awaited: WaitKind) -> bool:
        return any(it.wait and it.wait.awaited is awaited for it in execution.run.position.all())

    def _has_turn(self, execution: Execution) -> bool:
        if execution.run.occasion.cause not in BY_HAND or execution.plan.routine.shadow:
            return False
        if self._is_in(execution, WaitKind.TIME):
            return True
        rests = execution.run.position.only_waits and self._is_in(execution, WaitKind.WAIT_FOR)
        return not rests and self._turn.now - self._moved_at(execution) < SENDING - 0.001

    def _own_runs(self, plan: Plan) -> list[Execution]:
        return [other for other in self._under_way if other.plan.routine.id == plan.routine.id]

    def _must_queue(self, plan: Plan) -> bool:
        own, mode = self._own_runs(plan), plan.routine.when_running
        if mode is not WhenRunning.QUEUE:
            return mode is WhenRunning.PARALLEL and len(own) >= MOST_PARALLEL
        return len(own) >= MOST_TOGGLING or not all(it.strand.only_toggles_left for it in own)

    def _must_wait(self, execution: Execution) -> bool:
        return self._must_queue(execution.plan) or (
            self._turn.clock.checking and (execution.carried or execution.plan.needs.clock)
        )

    def _create(self, run_id: str, plan: Plan, occasion: Occasion, block: str = TOP) -> Execution:
        run = RunRecord(
            id=run_id,
            occasion=occasion,
            thing_id=self._installer.thing_ids.get(occasion.address),
            position=RunPosition(frames=[Frame(block=block)]),
            trace=[],
        )
        execution = self._execution(plan, run)
        (self.runs if block == TOP else self._asides)[run_id] = execution
        execution.follow(plan)
        return execution

    def _execution(self, plan: Plan, run: RunRecord) -> Execution:
        context = self._shadow_context if plan.routine.shadow else self._context
        return Execution(context, self._hooks, plan, run)

    def _is_read_live(self, address: str) -> bool:
        def read_by(plans: Iterable[Plan]) -> set[str | None]:
            live = (plan for plan in plans if not plan.routine.shadow)
            return {it for plan in live for it in addresses_read_by(plan)}

        if self._read_live is None:
            self._read_live = read_by(self._installer.plans.values())
        # A run may be of a version that has since been edited.
        return address in self._read_live or address in read_by(it.plan for it in self._under_way)

    def _put_aside(self, parent: Execution, block: str) -> None:
        occasion = Occasion(cause=parent.run.occasion.cause, due=self._turn.now)
        aside = self._create(self._turn.new_id(), parent.plan, occasion, block)
        aside.run.aside_of = parent.run.id
        aside.start()

    def _enqueue(self, execution: Execution) -> None:
        self._queue[execution.plan.routine.id] = execution
        self._turn.timers.set(
            (execution, "queue"),
            self._queued_until(execution),
            lambda: execution.stop(RunStatus.FAILED, "queue_expired"),
        )
        execution.changed()

    def _queued_until(self, execution: Execution) -> float:
        occasion = execution.run.occasion
        return occasion.due + occasion.deferred + LONGEST_QUEUE

    def _dequeue(self, execution: Execution) -> None:
        if self._queue.get(execution.plan.routine.id) is execution:
            del self._queue[execution.plan.routine.id]
            self._turn.timers.cancel((execution, "queue"))

    def _serve(self) -> None:
        self._serve_queue()
        if self._owes_free and not any(map(self._has_turn, self._under_way)):
            self._owes_free = False
            self._turn.send(Channel.RUNS, Free())

    def _serve_queue(self) -> None:
        for execution in sorted(self._queue.values(), key=lambda it: not it.plan.routine.urgent):
            if self._must_wait(execution):
                continue
            self._dequeue(execution)
            self._turn.durable = True
            installed = self._installer.plans.get(execution.plan.routine.id)
            if self._turn.now >= self._queued_until(execution):
                execution.stop(RunStatus.FAILED, "queue_expired")
            elif installed is None or installed.routine.v != execution.plan.routine.v:
                execution.stop(RunStatus.SKIPPED, "routine_changed")
            else:
                # A room may have gained or lost members while it waited.
                execution.follow(installed)
                self._begin(execution)

    def _begin(self, execution: Execution) -> None:
        plan = execution.plan
        if not (execution.run.occasion.force or self._may_run(execution)):
            return
        mode = plan.routine.when_running
        earlier = [] if mode is WhenRunning.QUEUE else self._own_runs(plan)
        if earlier and mode is WhenRunning.IGNORE:
            execution.stop(RunStatus.SKIPPED, "already_running")
            return
        for other in earlier if mode is WhenRunning.RESTART else ():
            other.stop(RunStatus.CANCELLED, "restarted")
        self._under_way.append(execution)
        execution.start()

    def _may_run(self, execution: Execution) -> bool:
        """Whether the routine is enabled and its conditions hold. If not, the run is ended with the
        reason.
        """
        run, plan = execution.run, execution.plan
        if not plan.routine.enabled:
            execution.stop(RunStatus.SKIPPED, "routine_disabled")
            return False
        scope, told_as = plan.scope, None
        if not plan.plain:
            values = {"trigger": execution.strand.facts(run.occasion)}
            scope, told_as = Scope(scope.routine, scope.things, values), "only"
        judgement = self._context.judge.all_of(plan.routine.only, scope, told_as=told_as)
        run.condition, run.tests = judgement.failing, judgement.tests
        if judgement.fault:
            run.detail = judgement.fault.detail
            execution.stop(RunStatus.FAILED, judgement.fault.reason)
        elif not judgement.holds:
            reason = "clock_wrong" if judgement.for_want_of_time else "condition_failed"
            execution.stop(RunStatus.SKIPPED, reason)
        return judgement.holds

    def _rested(self) -> None:
        self._turn.soon(self._serve)

    def _freed(self, execution: Execution) -> None:
        if execution in self._under_way:
            self._under_way.remove(execution)
            self._turn.soon(self._serve)

    def _ended(self, execution: Execution) -> None:
        run = execution.run
        self._dequeue(execution)
        del (self._asides if run.aside_of else self.runs)[run.id]
        if run.status is RunStatus.CANCELLED:
            for aside in [it for it in self._asides.values() if it.run.aside_of == run.id]:
                aside.stop(run.status, run.reason or "cancelled")
