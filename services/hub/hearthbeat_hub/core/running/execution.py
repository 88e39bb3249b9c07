"""One run, from its first step to its result.

The steps between two barriers are released together, and the lanes keep each device's writes in
order. A barrier begins only when every earlier write has left and every earlier effect has ended.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import starmap

from hearthbeat_hub.core.platform.outbox import Outbox
from hearthbeat_hub.core.running.announcements import Announcement, Announcements
from hearthbeat_hub.core.running.lateness import Lateness
from hearthbeat_hub.core.running.merge import can_merge, is_for_a_light, merge
from hearthbeat_hub.core.running.plan import Condition, Kind, Plan, Step, reads_the_clock
from hearthbeat_hub.core.running.run_record import (
    CONFIRMATIONS,
    SUCCESSES,
    Outcome,
    RunRecord,
    report,
    verdict,
)
from hearthbeat_hub.core.turn import LATEST, Turn
from hearthbeat_hub.core.writing.cloud import Cloud, Effect
from hearthbeat_hub.core.writing.evidence import Verdict
from hearthbeat_hub.core.writing.lanes import LATEST_UNLOCK, Job, Lanes
from hearthbeat_model.connectors import Operation, ReadyOperation, SayOperation, SetOperation
from hearthbeat_model.run import ActionResult, MemberResult, RunStatus
from hearthbeat_model.run_messages import Notice
from hearthbeat_model.state import State
from hearthbeat_model.topics import Channel
from hearthbeat_model.wanted import Wanted, depends_on_state

# Most runs are over by then, and send their result alone.
PROGRESS_DELAY = timedelta(milliseconds=250).total_seconds()
# A run's record and its report grow with its actions, and so does the number of its verdicts. So
# a run with more than a few saves and reports them together, after this long for each action.
FEW_ACTIONS = 32
DELAY_PER_ACTION = timedelta(milliseconds=1).total_seconds()


@dataclass(frozen=True, slots=True)
class Means:
    """What a run acts through."""

    turn: Turn
    lanes: Lanes
    cloud: Cloud
    announcements: Announcements
    outbox: Outbox
    first_failing: Callable[[Sequence[Condition]], int | None]
    on_free: Callable[["Execution"], None]
    """It has nothing more to send."""
    on_end: Callable[["Execution"], None]


class Execution:
    def __init__(self, means: Means, plan: Plan, run: RunRecord) -> None:
        self.plan = plan
        self.run = run
        self._means = means
        self._turn = means.turn
        self._unsent: set[int] = set()
        self._effects: set[int] = set()
        self._barrier: Step | None = None
        self._lateness = Lateness(self._turn, run)
        self._freed = self._made_known = self._owes_flush = False
        self.carried = False
        """All its times are from before a reboot, whose length may yet be learnt."""

    @property
    def has_steps_left(self) -> bool:
        return not self._freed

    @property
    def only_toggles_left(self) -> bool:
        """Or relative values. All are in the lanes, where a dead lamp holds up only its own."""
        if self.run.next_step < len(self.plan.steps) or self._barrier or self._effects:
            return False
        return bool(self._unsent) and all(
            any(starmap(depends_on_state, self._set_of(n).items())) and self.plan.actions[n].address
            for n in self._unsent
        )

    @property
    def moved_at(self) -> float:
        return self._lateness.moved_at

    def why_failing(self, condition: Condition) -> str:
        unknown = reads_the_clock([condition]) and not self._turn.clock.tells_the_time
        return "clock_wrong" if unknown else "condition_failed"

    def follow(self, plan: Plan) -> None:
        self.plan, self.run.outcomes = plan, [Outcome() for _ in plan.actions]
        self._turn.save(f"plan/{self.run.id}", plan.encoded)

    def start(self) -> None:
        run = self.run
        run.status, run.started_at = RunStatus.RUNNING, self._turn.now
        run.late += self._turn.now - run.occasion.due + run.occasion.age
        self.carried = False
        self.changed()

    def carry_over_reboot(self) -> None:
        self.carried = not self.run.occasion.unsure
        self.run.occasion = self.run.occasion.doubted()

    def resume(self) -> None:
        """Carry on after a restart, which only a wait survives."""
        run = self.run
        if run.status.finished:
            self._end(run.status, run.reason)
        elif run.wait_until is None:
            self.stop(RunStatus.FAILED, "interrupted")
        else:
            self._doubt_what_was_sent("interrupted")
            self._resume_wait(run.wait_until)
            self.changed()

    def clock_changed(self, missed_downtime: float | None) -> None:
        carried, run = self.carried, self.run
        if carried and missed_downtime is not None:
            run.move_earlier(missed_downtime)
            self.carried = False
        if carried and run.wait_until is not None:
            self._resume_wait(run.wait_until)
        self.changed()

    def _resume_wait(self, until: float) -> None:
        turn = self._turn
        if self.carried and turn.clock.checking:
            turn.timers.cancel((self, "wait"))
        elif turn.clock.overdue(until) >= LATEST:
            self.stop(RunStatus.FAILED, "interrupted")
        else:
            turn.timers.set((self, "wait"), until, self._wake)

    def stop(self, status: RunStatus, reason: str) -> None:
        """End it now. What was sent stays sent."""
        self._outdate_the_disk()
        if self.run.status is RunStatus.RUNNING:
            self._means.lanes.withdraw(self.run.id)
            self._means.cloud.withdraw(self.run.id)
            if reason != "interrupted":
                self._means.announcements.withdraw(self.run.id)
            self._doubt_what_was_sent(reason)
        if self.run.status is RunStatus.RUNNING or status is RunStatus.CANCELLED:
            self._abandon(range(len(self.plan.actions)), reason)
        self._end(status, reason)

    def changed(self) -> None:
        self._save()
        self._go_on()

    def _save(self) -> None:
        self._turn.timers.cancel((self, "save"))
        self._turn.save(f"run/{self.run.id}", self.run)

    def _save_verdict(self) -> None:
        turn, actions = self._turn, len(self.plan.actions)
        if actions <= FEW_ACTIONS:
            self._save()
        elif (self, "save") not in turn.timers:
            turn.timers.set((self, "save"), turn.now + actions * DELAY_PER_ACTION, self._save)

    def _go_on(self) -> None:
        turn = self._turn
        turn.soon(self._advance)
        if turn.connected and (self, "progress") not in turn.timers:
            delay = max(PROGRESS_DELAY, len(self.plan.actions) * DELAY_PER_ACTION)
            turn.timers.set((self, "progress"), turn.now + delay, self._send_progress)

    def _outdate_the_disk(self) -> None:
        """A power cut must not bring back an earlier record, from which the run would go on or lie.

        A new run has none, which spares a press the flush before its first writes.
        """
        self._turn.durable |= not self._turn.is_unsaved(f"plan/{self.run.id}")

    def _advance(self) -> None:
        self._lateness.watch_for_stalls(waiting=False)
        self._take_steps()
        # The lanes count what a write loses, and a wait has its own end to be late against.
        counted = self.run.wait_until is not None or (self._unsent and not self._effects)
        if self.run.status is RunStatus.RUNNING and not (self._freed or counted):
            self._lateness.watch_for_stalls(waiting=True)

    def _take_steps(self) -> None:
        run, steps = self.run, self.plan.steps
        while run.status is RunStatus.RUNNING and not self._is_held():
            if run.next_step == len(steps):
                self._free()
                if all(outcome.result or outcome.skipped for outcome in reversed(run.outcomes)):
                    self._end(*verdict(self.plan, run))
                return
            if self._effects or self._needs_the_time(steps[run.next_step]):
                return
            if steps[run.next_step].kind in (Kind.ENTER, Kind.SEND):
                self._release(self._gather())
            else:
                self._begin_barrier(self._take_step())
            self._turn.save(f"run/{run.id}", run)

    def _is_held(self) -> bool:
        run, barrier = self.run, self._barrier
        if self._unsent or run.wait_until is not None:
            return True
        if barrier:
            actions = range(*barrier.actions)
            if any(run.outcomes[n].result is None for n in reversed(actions)):
                return True
            results = [run.outcomes[n].result for n in actions]
            self._barrier = None
            if barrier.kind is not Kind.AWAIT and any(r not in CONFIRMATIONS for r in results):
                self._abandon(range(barrier.actions[1], len(run.outcomes)), "barrier_failed")
                run.next_step = len(self.plan.steps)
                self._turn.save(f"run/{run.id}", run)
        return False

    def _needs_the_time(self, step: Step) -> bool:
        return self._turn.clock.checking and reads_the_clock(step.only)

    def _take_step(self) -> Step:
        self._lateness.moved()
        step = self.plan.steps[self.run.next_step]
        self.run.next_step += 1
        if step.index == len(self.run.steps_started):
            self.run.steps_started.append(self._turn.now)
        return step

    def _gather(self) -> list[tuple[int, Step]]:
        """The actions up to the next barrier, with each light's writes merged into its last."""
        run, plan = self.run, self.plan
        gathered: dict[int, Step] = {}
        last_write: dict[str | None, int] = {}
        last_group = None
        while run.next_step < len(plan.steps):
            step = plan.steps[run.next_step]
            if step.kind not in (Kind.ENTER, Kind.SEND) or self._needs_the_time(step):
                break
            self._take_step()
            if step.kind is Kind.ENTER:
                self._enter(step)
                continue
            for n in range(*step.actions):
                gathered[n] = step
                action = plan.actions[n]
                # A write is never moved past one that may reach the same lamp through a group.
                group = action.address if self._means.lanes.is_group(action.address) else None
                if group != last_group:
                    last_write, last_group = {}, group
                if not action.set or not is_for_a_light(action.set):
                    continue
                earlier = last_write.get(action.thing_id)
                if earlier is not None and can_merge(plan.actions[earlier], action):
                    run.outcomes[n].set = merge(self._set_of(earlier), action.set)
                    run.outcomes[earlier].set = None
                    run.outcomes[earlier].result = ActionResult.SUPERSEDED
                    if not run.outcomes[n].set:
                        run.outcomes[n].result = ActionResult.SUPERSEDED
                last_write[action.thing_id] = n
        return [(n, step) for n, step in gathered.items() if run.outcomes[n].result is None]

    def _enter(self, step: Step) -> None:
        run = self.run
        if (failing := self._means.first_failing(step.only)) is None:
            return
        position, run.next_step = run.next_step - 1, step.end
        if (reason := self.why_failing(step.only[failing])) == "clock_wrong":
            self._abandon(range(*step.actions), reason)
            return
        run.steps_skipped.append(step.index)
        run.entries_skipped += (position,)
        for outcome in run.outcomes[slice(*step.actions)]:
            outcome.skipped = True

    def _begin_barrier(self, step: Step) -> None:
        run, turn = self.run, self._turn
        if step.kind is Kind.WAIT:
            run.wait_until = turn.now + step.seconds
            turn.timers.set((self, "wait"), run.wait_until, self._wake)
            turn.durable = True
            self.changed()
        elif step.kind is Kind.NOTIFY:
            notice = Notice(
                id=turn.new_id(),
                routine_id=self.plan.routine_id,
                text=step.text,
                cause=run.occasion.cause,
                thing_id=run.thing_id,
            )
            self._means.outbox.post(notice)
            turn.durable = True
        elif step.kind is Kind.BREW:
            self._barrier = step
            self._send(step.actions[0], partial(self._powered, step))
        else:
            self._barrier = step
            self._release([(n, step) for n in range(*step.actions)])

    def _wake(self) -> None:
        assert self.run.wait_until is not None
        self.run.late += self._turn.now - self.run.wait_until
        self.run.wait_until, self.carried = None, False
        self._turn.durable = True
        self.changed()

    def _release(self, actions: Sequence[tuple[int, Step]]) -> None:
        for n, step in actions:
            if step.speakers:
                self._send(n, partial(self._announce_later, n, step))
            else:
                self._send(n, partial(self._decide, n))

    def _set_of(self, n: int) -> Wanted:
        merged = self.run.outcomes[n].set
        return (self.plan.actions[n].set or {}) if merged is None else merged

    def _send(self, n: int, on_verdict: Verdict) -> None:
        action, run = self.plan.actions[n], self.run
        if action.thing_id is None and action.operation is None:
            on_verdict(ActionResult.FAILED, "disabled")
            return
        if action.address is None:
            operation = action.operation or SetOperation(
                kind="set", set=self._set_of(n), transition_seconds=action.fade
            )
            self._ask(n, operation, on_verdict)
            return
        due = self._turn.now - run.late

        def before_sending(wanted: State) -> None:
            run.outcomes[n].sent = True
            if wanted != action.set:
                run.outcomes[n].set = {**wanted}
            self._outdate_the_disk()
            self._owes_flush = not self._turn.durable
            self._turn.save(f"run/{run.id}", run)

        def after_sending() -> None:
            # The flush that a press was spared comes now, or a power cut would hide its run.
            if self._owes_flush:
                self._owes_flush, self._turn.durable = False, True
                self._turn.save(f"run/{run.id}", run)
            left_its_lane()

        def left_its_lane() -> None:
            if n in self._unsent:
                self._unsent.remove(n)
                run.late = max(run.late, self._turn.now - due)
                self._lateness.moved()
                self._turn.soon(self._advance)

        def name(members: tuple[MemberResult, ...]) -> None:
            if run.outcomes[n].result is None:
                run.outcomes[n].members = members

        def ended(result: ActionResult, reason: str | None) -> None:
            left_its_lane()
            on_verdict(result, reason)

        self._unsent.add(n)
        self._means.lanes.submit(
            Job(
                owner=run.id,
                address=action.address,
                set=self._set_of(n),
                fade=action.fade,
                due=due - (LATEST_UNLOCK + 1) * run.occasion.unsure,
                chain=run.occasion.chain + 1,
                urgent=self.plan.urgent,
                gates=self._barrier is not None,
                before_sending=before_sending,
                after_sending=after_sending,
                on_verdict=ended,
                on_members=name,
            )
        )

    def _ask(self, n: int, operation: Operation, on_verdict: Verdict) -> None:
        def sending() -> None:
            self._lateness.held_up()
            self._unsent.discard(n)
            self.run.outcomes[n].sent = self._turn.durable = True
            self.changed()

        def ended(result: ActionResult, reason: str | None) -> None:
            self._unsent.discard(n)
            self._effects.discard(n)
            if result not in SUCCESSES:
                self._lateness.held_up()
            self._lateness.moved()
            on_verdict(result, reason)

        if (thing_id := self.plan.actions[n].thing_id) is None:
            on_verdict(ActionResult.FAILED, "no_speaker")
            return
        self._unsent.add(n)
        self._effects.add(n)
        effect = Effect(self.run.id, self.plan.routine_id, thing_id, operation, ended, sending)
        self._means.cloud.submit(effect, urgent=self.plan.urgent)

    def _powered(self, step: Step, result: ActionResult, reason: str | None) -> None:
        machine, *speakers = range(*step.actions)

        def fail(result: ActionResult, reason: str | None) -> None:
            self._abandon(speakers, "barrier_failed")
            self._decide(machine, result, reason)

        def ready(result: ActionResult, reason: str | None) -> None:
            if result not in SUCCESSES:
                fail(ActionResult.FAILED, reason or "not_ready")
                return
            self._decide(machine, ActionResult.CONFIRMED, None)
            for n in speakers:
                self._ask(n, SayOperation(kind="say", text=step.text), partial(self._decide, n))

        if result in SUCCESSES:
            self._ask(machine, ReadyOperation(kind="ready"), ready)
        else:
            fail(result, reason)

    def _announce_later(self, n: int, step: Step, result: ActionResult, reason: str | None) -> None:
        """The run moves on, and may be over long before the machine is ready."""
        may_be_on = self.run.outcomes[n].sent and result is not ActionResult.FAILED
        if may_be_on and (machine := self.plan.actions[n].thing_id):
            announcement = Announcement(
                run_id=self.run.id,
                routine_id=self.plan.routine_id,
                machine=machine,
                speakers=step.speakers or (),
                text=step.text,
                since=self._turn.now,
            )
            self._means.announcements.expect(announcement)
        self._decide(n, result, reason)

    def _decide(self, n: int, result: ActionResult, reason: str | None) -> None:
        outcome = self.run.outcomes[n]
        if outcome.result is None:
            outcome.result, outcome.reason = result, reason
            self._save_verdict()
            self._go_on()

    def _doubt_what_was_sent(self, reason: str) -> None:
        for outcome in self.run.outcomes:
            if outcome.sent and outcome.result is None:
                outcome.result, outcome.reason = ActionResult.UNCONFIRMED, reason

    def _abandon(self, actions: Sequence[int], reason: str) -> None:
        for n in actions:
            outcome = self.run.outcomes[n]
            if outcome.result is None:
                outcome.result, outcome.reason = ActionResult.NOT_STARTED, reason

    def _free(self) -> None:
        if not self._freed:
            self._freed = True
            self._means.on_free(self)

    def _end(self, status: RunStatus, reason: str | None) -> None:
        run, turn = self.run, self._turn
        run.status, run.reason = status, reason
        if run.started_at is None:
            run.started_at = run.occasion.due
        if run.finished_at is None:
            run.finished_at = turn.now
        self._save()
        turn.timers.cancel((self, "wait"))
        turn.timers.cancel((self, "progress"))
        self._lateness.watch_for_stalls(waiting=False)
        self._means.outbox.expect(run.id)
        turn.afterwards(self, self._post_result)
        self._free()
        self._means.on_end(self)

    def _post_result(self) -> None:
        self._means.outbox.post(report(self.plan, self.run, self._turn.date_of))
        self._turn.save(f"run/{self.run.id}", None)
        self._turn.save(f"plan/{self.run.id}", None)

    def _send_progress(self) -> None:
        def send() -> None:
            if self.run.status.finished or self._turn.clock.checking:
                return
            if (self, "save") in self._turn.timers:
                self._save()
            if not self._made_known:
                # From now on the platform waits for a result, so no power cut may lose the run.
                self._made_known = self._turn.durable = True
                self._turn.save(f"run/{self.run.id}", self.run)
            self._turn.send(Channel.RUNS, report(self.plan, self.run, self._turn.date_of))

        self._turn.afterwards((self, "progress"), send)
