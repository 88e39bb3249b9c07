"""Whose turn it is.

A run hands its writes to the lanes all at once, and the lanes keep each device's writes in order.
So runs need not exclude each other, and a start waits for only two things:

- the run of its own routine, until that has nothing more to send, or only toggles;
- for a start by hand, another start by hand that is sending or in a `wait` step.

A trigger waits here, one for each routine. A start by hand waits on the platform.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta
from enum import Enum, auto

from hearthbeat_hub.core.platform.installer import Installer
from hearthbeat_hub.core.platform.outbox import Outbox
from hearthbeat_hub.core.running.announcements import Announcements
from hearthbeat_hub.core.running.execution import Execution, Means
from hearthbeat_hub.core.running.plan import Condition, Plan, reads_the_clock
from hearthbeat_hub.core.running.run_record import (
    Occasion,
    RunRecord,
    routines_ahead,
    routines_inside,
)
from hearthbeat_hub.core.turn import Stored, Turn, restore
from hearthbeat_hub.core.writing.cloud import Cloud
from hearthbeat_hub.core.writing.lanes import Lanes
from hearthbeat_model.run import BY_HAND, RunStatus
from hearthbeat_model.run_messages import Free
from hearthbeat_model.topics import Channel

LONGEST_CHAIN = 5
LONGEST_QUEUE = timedelta(minutes=10).total_seconds()
# A run that gets its answers within this is still sending. After it, the run is waiting.
SENDING = timedelta(seconds=3).total_seconds()
# Runs of one routine whose toggles have yet to leave. It bounds what a faulty button piles up.
MOST_TOGGLING = 8


class Obstacle(Enum):
    START_BY_HAND = auto()
    OWN_RUN = auto()


class Runner:
    def __init__(
        self,
        turn: Turn,
        installer: Installer,
        lanes: Lanes,
        cloud: Cloud,
        announcements: Announcements,
        outbox: Outbox,
        first_failing: Callable[[Sequence[Condition]], int | None],
    ) -> None:
        self._turn = turn
        self._installer = installer
        self._means = Means(
            turn, lanes, cloud, announcements, outbox, first_failing, self._freed, self._ended
        )
        self.runs: dict[str, Execution] = {}
        self._under_way: list[Execution] = []
        self._queue: dict[str, Execution] = {}
        self._owes_free = False

    def resume(self, stored: Stored) -> None:
        records = [run for _, run in restore(stored, "run/", RunRecord)]
        for run in sorted(records, key=lambda run: run.occasion.due):
            plan = Plan.model_validate_json(stored[f"plan/{run.id}"])
            execution = self.runs[run.id] = Execution(self._means, plan, run)
            if self._turn.clock.rebooted:
                execution.carry_over_reboot()
            if run.status is RunStatus.QUEUED:
                self._enqueue(execution)
            elif self._installer.home is None and not run.status.finished:
                execution.stop(RunStatus.FAILED, "interrupted")
            else:
                self._under_way.append(execution)
                execution.resume()
        self._turn.soon(self._serve)

    def obstacle_to(self, plan: Plan) -> Obstacle | None:
        """What a start by hand has to wait for. The platform is told when that may be over."""
        holder = None if plan.urgent else next(filter(self._has_turn, self._under_way), None)
        if holder and holder.run.wait_until is None:
            self._turn.timers.set("turn", holder.moved_at + SENDING, self._serve)
        if not holder and not self._is_running(plan.routine_id):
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
        elif self._must_wait(execution):
            self._enqueue(execution)
        else:
            self._begin(execution)
        return not execution.run.status.finished

    def start(self, run_id: str, plan: Plan, occasion: Occasion) -> None:
        """Begin a run by hand, to which there is no obstacle."""
        self._begin(self._create(run_id, plan, occasion))

    def cancel(self, run_id: str) -> None:
        if (execution := self.runs.get(run_id)) and execution.has_steps_left:
            execution.stop(RunStatus.CANCELLED, "cancelled")

    def stop_all(self, reason: str) -> None:
        for execution in list(self._queue.values()):
            execution.stop(RunStatus.SKIPPED, reason)
        for execution in list(self._under_way):
            execution.stop(RunStatus.FAILED, reason)

    def cancel_withdrawn(self) -> None:
        """End the runs of the routines that the last install deleted or disabled."""
        for execution in [*self._queue.values(), *self._under_way]:
            inside = routines_inside(execution.plan, execution.run)
            ahead = routines_ahead(execution.plan, execution.run)
            if not all(map(self._installer.exists, [*inside, *ahead])):
                execution.stop(RunStatus.CANCELLED, "routine_deleted")
            elif not self._installer.just_disabled.isdisjoint(inside):
                execution.stop(RunStatus.CANCELLED, "routine_disabled")

    def clock_changed(self, missed_downtime: float | None) -> None:
        for execution in list(self.runs.values()):
            execution.clock_changed(missed_downtime)
        for execution in list(self._queue.values()):
            self._enqueue(execution)
        self._turn.soon(self._serve_queue)

    def connected(self) -> None:
        for execution in self.runs.values():
            execution.changed()

    def _has_turn(self, execution: Execution) -> bool:
        run = execution.run
        sending = self._turn.now - execution.moved_at < SENDING - 0.001
        return run.occasion.cause in BY_HAND and (run.wait_until is not None or sending)

    def _is_running(self, routine_id: str) -> bool:
        own = [other for other in self._under_way if other.plan.routine_id == routine_id]
        return len(own) >= MOST_TOGGLING or not all(other.only_toggles_left for other in own)

    def _must_wait(self, execution: Execution) -> bool:
        plan = execution.plan
        return self._is_running(plan.routine_id) or (
            self._turn.clock.checking and (execution.carried or reads_the_clock(plan.only))
        )

    def _create(self, run_id: str, plan: Plan, occasion: Occasion) -> Execution:
        run = RunRecord(
            id=run_id,
            occasion=occasion,
            thing_id=self._installer.thing_ids.get(occasion.address),
            outcomes=[],
            steps_started=[],
            steps_skipped=[],
        )
        execution = self.runs[run_id] = Execution(self._means, plan, run)
        execution.follow(plan)
        return execution

    def _enqueue(self, execution: Execution) -> None:
        self._queue[execution.plan.routine_id] = execution
        self._turn.timers.set(
            (execution, "queue"),
            self._queued_until(execution),
            lambda: execution.stop(RunStatus.FAILED, "queue_expired"),
        )
        execution.changed()

    def _queued_until(self, execution: Execution) -> float:
        return execution.run.occasion.due + LONGEST_QUEUE

    def _dequeue(self, execution: Execution) -> None:
        if self._queue.get(execution.plan.routine_id) is execution:
            del self._queue[execution.plan.routine_id]
            self._turn.timers.cancel((execution, "queue"))

    def _serve(self) -> None:
        self._serve_queue()
        if self._owes_free and not any(map(self._has_turn, self._under_way)):
            self._owes_free = False
            self._turn.send(Channel.RUNS, Free())

    def _serve_queue(self) -> None:
        for execution in sorted(self._queue.values(), key=lambda queued: not queued.plan.urgent):
            if self._must_wait(execution):
                continue
            self._dequeue(execution)
            self._turn.durable = True
            installed = self._installer.plans.get(execution.plan.routine_id)
            if self._turn.now >= self._queued_until(execution):
                execution.stop(RunStatus.FAILED, "queue_expired")
            elif installed is None or installed.version != execution.plan.version:
                execution.stop(RunStatus.SKIPPED, "routine_changed")
            else:
                # A room may have gained or lost members while it waited.
                execution.follow(installed)
                self._begin(execution)

    def _begin(self, execution: Execution) -> None:
        run, plan = execution.run, execution.plan
        if not run.occasion.force:
            if not plan.enabled:
                execution.stop(RunStatus.SKIPPED, "routine_disabled")
                return
            run.condition = self._means.first_failing(plan.only)
            if run.condition is not None:
                execution.stop(RunStatus.SKIPPED, execution.why_failing(plan.only[run.condition]))
                return
        self._under_way.append(execution)
        execution.start()

    def _freed(self, execution: Execution) -> None:
        if execution in self._under_way:
            self._under_way.remove(execution)
            self._turn.soon(self._serve)

    def _ended(self, execution: Execution) -> None:
        self._dequeue(execution)
        del self.runs[execution.run.id]
