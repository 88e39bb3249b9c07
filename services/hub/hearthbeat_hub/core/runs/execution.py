"""One run, from its start to its result: its record, when that is saved, and when it is reported.

A `Strand` takes the steps. A run has one, and one more for each branch of a `parallel` step.
"""

from collections.abc import Iterable
from datetime import timedelta

from hearthbeat_hub.core.evaluation.scope import FieldOf
from hearthbeat_hub.core.runs.context import RunContext, RunnerHooks
from hearthbeat_hub.core.runs.plan import Plan, StepNode
from hearthbeat_hub.core.runs.record import ActionRecord, RunRecord, TraceRecord
from hearthbeat_hub.core.runs.report import report, verdict
from hearthbeat_hub.core.runs.steps_ahead import frames_of, nodes_ahead, unreached
from hearthbeat_hub.core.runs.strand import Strand
from hearthbeat_model.run import ActionResult, Agreement, RunStatus
from hearthbeat_model.state import capability_of
from hearthbeat_model.topics import Channel

# Most runs are over by then, and send their result alone.
PROGRESS_DELAY = timedelta(milliseconds=250).total_seconds()
# A run's record and its report grow with its actions, and so does the number of its verdicts. So
# a run with more than a few saves and reports them together, after this long for each action.
FEW_ACTIONS = 32
DELAY_PER_ACTION = timedelta(milliseconds=1).total_seconds()
# A like delay for each entry of a trace, which a loop can lengthen four times a second.
DELAY_PER_ENTRY = timedelta(milliseconds=20).total_seconds()
# After this many templates in one turn, a run lets the hub see to whatever else has come.
TEMPLATES_IN_A_TURN = 20
REST = timedelta(milliseconds=1).total_seconds()


class Execution:
    """A run in memory: its saved `RunRecord`, the `Plan` that it follows, and its strands."""

    def __init__(self, context: RunContext, hooks: RunnerHooks, plan: Plan, run: RunRecord) -> None:
        self.context = context
        self.hooks = hooks
        self.plan = plan
        self.run = run
        self._turn = context.turn
        self._undecided: dict[int, tuple[ActionRecord, str | None]] = {}
        """The actions with no result yet, each with the address that it writes to."""
        self._actions = self.size = 0
        """`size` counts the run's steps and actions so far."""
        self._count(run.trace)
        self.strand = Strand(self, run.position, None)
        self._freed = self._made_known = self.owes_flush = False
        self._templates, self._counted_at = 0, 0.0
        self.carried = False
        """True while the run's times are all from before a reboot, whose length may yet be learnt.
        """

    @property
    def has_steps_left(self) -> bool:
        return not self._freed

    @property
    def effects_id(self) -> str:
        """The id under which the platform knows this run. An aside run uses its parent's."""
        return self.run.aside_of or self.run.id

    def follow(self, plan: Plan) -> None:
        self.plan = plan
        self._turn.save(f"plan/{self.run.id}", plan.encoded)

    def start(self) -> None:
        run = self.run
        run.status, run.started_at = RunStatus.RUNNING, self._turn.now
        run.position.late += self._turn.now - run.occasion.due + run.occasion.age
        self.carried = False
        self._keep_watching()
        self.changed()

    def carry_over_reboot(self) -> None:
        self.carried = not self.run.occasion.unsure
        self.run.occasion = self.run.occasion.doubted()

    def resume(self) -> None:
        """Carry on after a restart. A run survives one only if it was waiting."""
        run = self.run
        for outcome in run.watched():
            # The thing may have reached the wanted state while the hub was off.
            outcome.agreement = Agreement.UNKNOWN
        if run.status.finished:
            self._end(run.status, run.reason)
        elif not run.position.only_waits:
            self.stop(RunStatus.FAILED, "interrupted")
        else:
            self._doubt_what_was_sent("interrupted", keep_watching=True)
            self._keep_watching()
            for strand in self.strand.all():
                strand.waiter.resume()
            self.changed()

    def connected(self) -> None:
        for strand in self.strand.all():
            strand.waiter.connected()
        self.changed()

    def clock_changed(self, missed_downtime: float | None) -> None:
        carried = self.carried
        if carried and missed_downtime is not None:
            self.run.move_earlier(missed_downtime)
            self.carried = False
        for strand in self.strand.all():
            strand.waiter.clock_changed(carried=carried)
        self.changed()

    def stop(self, status: RunStatus, reason: str) -> None:
        """End the run now. Writes that were already sent are not undone."""
        run = self.run
        if run.status.finished:
            return
        self.outdate_the_disk()
        if run.status is RunStatus.RUNNING:
            self.context.write_queues.withdraw(run.id)
            self.context.effects.withdraw(self)
            self._doubt_what_was_sent(reason)
        if run.status is RunStatus.RUNNING or status is RunStatus.CANCELLED:
            for outcome, _ in self._undecided.values():
                outcome.result, outcome.reason = ActionResult.NOT_STARTED, reason
            self._undecided.clear()
            ahead = nodes_ahead(self.plan, frames_of(run.position))
            self.trace(*unreached(self.plan, ahead, reason))
        self._end(status, reason)

    def fail(self, reason: str) -> None:
        """Take no more steps. The run ends as failed once its actions have their results."""
        self.run.failure = self.run.failure or reason
        self.strand.abandon(0, reason)

    # The methods below are for the run's strands.

    def trace(self, *entries: TraceRecord) -> None:
        self.run.trace += entries
        self._count(entries)

    def rests_before(self, node: StepNode) -> bool:
        """Count the step's templates, and say whether it is to be left for a later turn."""
        turn = self._turn
        if turn.now > self._counted_at:
            self._templates, self._counted_at = 0, turn.now
        if self._templates < TEMPLATES_IN_A_TURN:
            self._templates += node.needs.templates
            return False
        turn.timers.set((self, "rest"), turn.now + REST, self.advance)
        return True

    def aims_at(self, outcome: ActionRecord, address: str) -> None:
        self._undecided[id(outcome)] = outcome, address

    def decide(self, outcome: ActionRecord, result: ActionResult, reason: str | None) -> None:
        if self._undecided.pop(id(outcome), None) is None:
            return
        outcome.result, outcome.reason = result, reason
        turn = self._turn
        if self._actions <= FEW_ACTIONS:
            self.save()
        elif (self, "save") not in turn.timers:
            turn.timers.set((self, "save"), turn.now + self._actions * DELAY_PER_ACTION, self.save)
        self.go_on()

    def compared(self) -> None:
        """Called when a withheld write of this shadow run has been compared with the real thing."""
        if not self.run.status.finished:
            self.changed()
        elif self.run.watched():
            self.save()
        else:
            self._turn.afterwards(self, self._post_result)

    def awaits_evidence_of(self, readings: Iterable[FieldOf]) -> bool:
        """Whether an unconfirmed write of this run may yet change one of these readings, directly
        or through a group.
        """
        members = self.context.things.groups.members
        read = {
            (each, capability_of(field))
            for address, field in readings
            for each in members.get(address, (address,))
        }
        return any(
            (each, capability_of(field)) in read
            for outcome, address in self._undecided.values()
            if address
            for each in members.get(address, (address,))
            for field in outcome.set or ()
        )

    def changed(self) -> None:
        if not self.run.status.finished:
            self.save()
            self.go_on()

    def save(self) -> None:
        self._turn.timers.cancel((self, "save"))
        self._turn.save(f"run/{self.run.id}", self.run)

    def go_on(self) -> None:
        turn = self._turn
        turn.soon(self.advance)
        if turn.connected and not self.run.aside_of and (self, "progress") not in turn.timers:
            traced = 0 if self.plan.plain else len(self.run.trace) * DELAY_PER_ENTRY
            delay = max(PROGRESS_DELAY, self._actions * DELAY_PER_ACTION, traced)
            turn.timers.set((self, "progress"), turn.now + delay, self._send_progress)

    def outdate_the_disk(self) -> None:
        """Make this turn's save durable, if the disk has an earlier record of this run.

        A power cut must not bring that record back, since the run would then repeat steps or report
        a wrong result. A new run has no such record, so a press waits for no flush before its first
        writes.
        """
        self._turn.durable |= not self._turn.is_unsaved(f"plan/{self.run.id}")

    def advance(self) -> None:
        if self.run.status is not RunStatus.RUNNING:
            return
        if self.strand.advance():
            self._free()
            if not self._undecided:
                self._end(*verdict(self.plan, self.run))

    def _count(self, entries: Iterable[TraceRecord]) -> None:
        for entry in entries:
            self._actions += len(entry.actions)
            self.size += 1 + len(entry.actions)
            for outcome in entry.actions:
                if outcome.result is None:
                    self._undecided[id(outcome)] = outcome, None

    def _keep_watching(self) -> None:
        """Keep timing the holds of the run's conditions, even if its routine is edited."""
        if not self.plan.plain:
            self.context.triggers.keep(self.run.id, self.plan.scopes.values())

    def _doubt_what_was_sent(self, reason: str, *, keep_watching: bool = False) -> None:
        for key, (outcome, _) in list(self._undecided.items()):
            if outcome.sent and not (keep_watching and outcome.continues):
                outcome.result, outcome.reason = ActionResult.UNCONFIRMED, reason
                del self._undecided[key]

    def _free(self) -> None:
        if not self._freed:
            self._freed = True
            self.hooks.on_free(self)

    def _end(self, status: RunStatus, reason: str | None) -> None:
        run, turn = self.run, self._turn
        run.status, run.reason = status, reason
        if run.started_at is None:
            run.started_at = run.occasion.due
        if run.finished_at is None:
            run.finished_at = turn.now
        self.save()
        turn.timers.cancel((self, "progress"))
        for strand in self.strand.all():
            strand.close()
        if not self.plan.plain:
            self.context.triggers.release(run.id)
        if not run.aside_of:
            self.context.outbox.expect(run.id)
        turn.afterwards(self, self._post_result)
        self._free()
        self.hooks.on_end(self)

    def _post_result(self) -> None:
        if self.plan.routine.shadow and self.run.watched():
            # The platform is told now that the run has ended, and gets the final result once the
            # last comparison is done.
            self._turn.durable = True
            self.save()
            if not self._turn.clock.checking:
                self._turn.send(Channel.RUNS, report(self.plan, self.run, self._turn.date_of))
            return
        if not self.run.aside_of:
            self.context.outbox.post(report(self.plan, self.run, self._turn.date_of))
        self._turn.save(f"run/{self.run.id}", None)
        self._turn.save(f"plan/{self.run.id}", None)

    def _send_progress(self) -> None:
        def send() -> None:
            if self.run.status.finished or self._turn.clock.checking:
                return
            if (self, "save") in self._turn.timers:
                self.save()
            if not self._made_known:
                # From now on the platform waits for a result, so no power cut may lose the run.
                self._made_known = self._turn.durable = True
                self.save()
            self._turn.send(Channel.RUNS, report(self.plan, self.run, self._turn.date_of))

        self._turn.afterwards((self, "progress"), send)
