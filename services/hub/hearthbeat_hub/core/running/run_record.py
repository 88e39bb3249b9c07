"""How far a run has got, as it is kept on disk, and the report that follows from that."""

from collections.abc import Callable
from datetime import datetime, timedelta

from hearthbeat_hub.core.running.plan import Kind, Plan
from hearthbeat_hub.core.turn import LATEST, Record
from hearthbeat_model.document import Message
from hearthbeat_model.run import Action, ActionResult, Cause, MemberResult, Run, RunStatus, RunStep
from hearthbeat_model.run_messages import RunReport
from hearthbeat_model.wanted import Wanted

FINAL_SEQUENCE = 1_000_000
CONFIRMATIONS = (ActionResult.CONFIRMED, ActionResult.ALREADY_SATISFIED)
SUCCESSES = (*CONFIRMATIONS, ActionResult.SUPERSEDED)


class Occasion(Message):
    """Why a routine is to run."""

    cause: Cause
    due: float
    address: str | None = None
    chain: int = 0
    """How many runs in a row, each by its writes, led to it."""
    force: bool = False
    age: float = 0
    """How long before `due` it may really have come about, if it was heard after a stall."""
    alarm: bool = False
    unsure: bool = False
    """It is from before a reboot of unknown length, so it may be any amount late."""

    def is_missed(self, overdue: float) -> bool:
        stale_press = self.cause is Cause.BUTTON and self.age > 0
        return stale_press or (not self.alarm and overdue + self.age >= LATEST)

    def doubted(self) -> "Occasion":
        return self.model_copy(update={"unsure": True})

    def earlier_by(self, missed_downtime: float) -> "Occasion":
        return self.model_copy(update={"due": self.due - missed_downtime, "unsure": False})


class Outcome(Record):
    set: Wanted | None = None
    """What was sent, where a merge, a toggle or a relative value made it differ from the plan."""
    sent: bool = False
    result: ActionResult | None = None
    reason: str | None = None
    members: tuple[MemberResult, ...] = ()
    skipped: bool = False
    """It belongs to a nested routine whose conditions failed."""


class RunRecord(Record):
    id: str
    occasion: Occasion
    thing_id: str | None
    status: RunStatus = RunStatus.QUEUED
    reason: str | None = None
    condition: int | None = None
    started_at: float | None = None
    finished_at: float | None = None
    late: float = 0
    """Seconds lost to queues, stalls and restarts."""
    next_step: int = 0
    wait_until: float | None = None
    outcomes: list[Outcome]
    steps_started: list[float]
    steps_skipped: list[int]
    entries_skipped: tuple[int, ...] = ()
    """The positions, among the plan's steps, of the nested routines that were jumped over."""

    def move_earlier(self, seconds: float) -> None:
        self.occasion = self.occasion.earlier_by(seconds)
        self.steps_started = [at - seconds for at in self.steps_started]
        if self.started_at is not None:
            self.started_at -= seconds
        if self.wait_until is not None:
            self.wait_until -= seconds


def routines_inside(plan: Plan, run: RunRecord) -> list[str]:
    """The run's own routine, and the nested ones that it has entered and not left."""
    nested = [
        step.routine_id
        for position, step in enumerate(plan.steps[: run.next_step])
        if step.routine_id and step.end >= run.next_step and position not in run.entries_skipped
    ]
    return [plan.routine_id, *nested]


def routines_ahead(plan: Plan, run: RunRecord) -> list[str]:
    return [step.routine_id for step in plan.steps[run.next_step :] if step.routine_id]


def verdict(plan: Plan, run: RunRecord) -> tuple[RunStatus, str | None]:
    """The status of a run that nobody stopped, and the reason of the action behind it."""
    watched = run.occasion.cause in (Cause.SCREEN, Cause.AI)
    doubt = None
    for step in plan.steps:
        if step.kind is Kind.ENTER:
            continue
        for outcome in run.outcomes[slice(*step.actions)]:
            if outcome.skipped or outcome.result in SUCCESSES:
                continue
            loud_jam = outcome.result is ActionResult.JAMMED and (watched or not step.quiet_jam)
            no_coffee = step.kind is Kind.BREW and outcome.result is not ActionResult.NOT_STARTED
            if outcome.result is ActionResult.FAILED or loud_jam or no_coffee:
                return RunStatus.FAILED, outcome.reason
            doubt = doubt or outcome
    return (RunStatus.UNCONFIRMED, doubt.reason) if doubt else (RunStatus.SUCCEEDED, None)


def _steps(plan: Plan, run: RunRecord, date_of: Callable[[float], datetime]) -> list[RunStep]:
    steps: list[RunStep] = []
    skipped = [plan.steps[position] for position in run.entries_skipped]
    wait_ends = {}
    if run.wait_until is not None and not run.status.finished:
        wait_ends[plan.steps[run.next_step - 1].index] = date_of(run.wait_until)
    for step in plan.steps:
        # The first of each index spans the actions of any that are nested in it.
        if step.index < len(steps):
            continue
        span = slice(*step.actions)
        started = step.index < len(run.steps_started)
        reason = "condition_failed" if step.index in run.steps_skipped else None
        actions = [
            Action(
                thing_id=planned.thing_id,
                set=outcome.set or planned.set,
                result=outcome.result,
                reason=outcome.reason,
                members=outcome.members or None,
            )
            for planned, outcome in zip(plan.actions[span], run.outcomes[span], strict=True)
            if not outcome.skipped
        ]
        steps.append(
            RunStep(
                index=step.index,
                kind=plan.kinds[step.index],
                actions=tuple(actions),
                reason="not_started" if run.status.finished and not started else reason,
                started_at=date_of(run.steps_started[step.index]) if started else None,
                ends_at=wait_ends.get(step.index),
                skipped=tuple(s.routine_id for s in skipped if s.index == step.index),
            )
        )
    return steps


def report(plan: Plan, run: RunRecord, date_of: Callable[[float], datetime]) -> RunReport:
    began = run.status is not RunStatus.QUEUED
    progress = began + run.next_step + sum(outcome.result is not None for outcome in run.outcomes)
    has_steps = run.steps_started or run.status is RunStatus.CANCELLED
    return RunReport(
        sequence=FINAL_SEQUENCE if run.status.finished else 1 + progress,
        condition=run.condition,
        run=Run(
            id=run.id,
            routine_id=plan.routine_id,
            routine_version=plan.version,
            cause=run.occasion.cause,
            status=run.status,
            reason=run.reason,
            triggered_at=date_of(run.occasion.due - run.occasion.age),
            started_at=None if run.started_at is None else date_of(run.started_at),
            finished_at=None if run.finished_at is None else date_of(run.finished_at),
            steps=tuple(_steps(plan, run, date_of)) if has_steps else (),
        ),
    )


def redated(run: Run, since: datetime, shift: timedelta) -> Run:
    """A result whose dates from `since` on were given by a clock that was `shift` behind."""
    assert run.finished_at
    finished_at = run.finished_at + shift

    def moved(date: datetime | None) -> datetime | None:
        return date and min(date + shift if date >= since else date, finished_at)

    steps = (step.model_copy(update={"started_at": moved(step.started_at)}) for step in run.steps)
    dates = {"triggered_at": moved(run.triggered_at), "started_at": moved(run.started_at)}
    return run.model_copy(update={**dates, "finished_at": finished_at, "steps": tuple(steps)})
