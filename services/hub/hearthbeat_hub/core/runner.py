"""Whose turn it is. One run has the hub at a time, and one urgent run may join it."""

from collections.abc import Callable, Sequence
from datetime import timedelta

from hearthbeat_hub.core.announcements import Announcements
from hearthbeat_hub.core.cloud import Cloud
from hearthbeat_hub.core.execution import Execution, Means
from hearthbeat_hub.core.installer import Installer
from hearthbeat_hub.core.lanes import LATEST_UNLOCK, Lanes
from hearthbeat_hub.core.outbox import Outbox
from hearthbeat_hub.core.plan import Condition, Plan
from hearthbeat_hub.core.run_record import Occasion, RunRecord
from hearthbeat_hub.core.turn import LATEST, Stored, Turn, restore
from hearthbeat_model.run import RunStatus
from hearthbeat_model.run_messages import Free
from hearthbeat_model.topics import Channel

LONGEST_CHAIN = 5
LONGEST_QUEUE = timedelta(minutes=10).total_seconds()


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
        self._sending: list[Execution] = []
        self._queue: dict[str, Execution] = {}
        self._owes_free = False

    def resume(self, stored: Stored) -> None:
        records = [run for _, run in restore(stored, "run/", RunRecord)]
        for run in sorted(records, key=lambda run: run.occasion.due):
            plan = Plan.model_validate_json(stored[f"plan/{run.id}"])
            execution = self.runs[run.id] = Execution(self._means, plan, run)
            if run.status is RunStatus.QUEUED:
                run.late += (LATEST_UNLOCK + 1) * self._turn.downtime_unknown
                self._enqueue(execution)
            elif self._installer.home is None and not run.status.finished:
                execution.stop(RunStatus.FAILED, "interrupted")
            else:
                self._sending.append(execution)
                execution.resume()
        self._turn.soon(self._serve)

    def has_room_for(self, plan: Plan) -> bool:
        return not any(other.plan.urgent or not plan.urgent for other in self._sending)

    def say_when_free(self) -> None:
        self._owes_free = True

    def trigger(self, routine_id: str, occasion: Occasion) -> bool:
        """Take an automatic start, and say whether it has begun or is waiting its turn."""
        if routine_id in self._queue or self._installer.deposed:
            return False
        execution = self._create(self._turn.new_id(), self._installer.plans[routine_id], occasion)
        if self._turn.now - occasion.due >= LATEST:
            execution.stop(RunStatus.SKIPPED, "missed")
        elif occasion.chain >= LONGEST_CHAIN:
            execution.stop(RunStatus.SKIPPED, "loop")
        elif self.has_room_for(execution.plan) and (execution.plan.urgent or not self._queue):
            self._begin(execution)
        else:
            self._enqueue(execution)
        return not execution.run.status.finished

    def start(self, run_id: str, plan: Plan, occasion: Occasion) -> None:
        """Begin a run by hand, for which there is room."""
        self._begin(self._create(run_id, plan, occasion))

    def cancel(self, run_id: str) -> None:
        if (execution := self.runs.get(run_id)) and execution.has_steps_left:
            execution.stop(RunStatus.CANCELLED, "cancelled")

    def stop_all(self, reason: str) -> None:
        for execution in list(self._queue.values()):
            execution.stop(RunStatus.SKIPPED, reason)
        for execution in list(self._sending):
            execution.stop(RunStatus.FAILED, reason)

    def connected(self) -> None:
        for execution in self.runs.values():
            execution.changed()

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
        for execution in sorted(self._queue.values(), key=lambda queued: not queued.plan.urgent):
            if not self.has_room_for(execution.plan):
                break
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
        if self._owes_free and not self._sending:
            self._owes_free = False
            self._turn.send(Channel.RUNS, Free())

    def _begin(self, execution: Execution) -> None:
        run = execution.run
        if not run.occasion.force:
            if not execution.plan.enabled:
                execution.stop(RunStatus.SKIPPED, "routine_disabled")
                return
            run.condition = self._means.first_failing(execution.plan.only)
            if run.condition is not None:
                execution.stop(RunStatus.SKIPPED, "condition_failed")
                return
        self._sending.append(execution)
        execution.start()

    def _freed(self, execution: Execution) -> None:
        if execution in self._sending:
            self._sending.remove(execution)
            self._turn.soon(self._serve)

    def _ended(self, execution: Execution) -> None:
        self._dequeue(execution)
        del self.runs[execution.run.id]
