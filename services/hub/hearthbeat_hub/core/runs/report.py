"""Turns a run's record into its status, and into the report that the platform gets."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta

from hearthbeat_hub.core.runs.plan import Plan
from hearthbeat_hub.core.runs.record import (
    SUCCESSES,
    ActionRecord,
    RunRecord,
    TraceRecord,
    WaitKind,
)
from hearthbeat_hub.core.runs.steps_ahead import frames_of, nodes_ahead, unreached
from hearthbeat_model import installed
from hearthbeat_model.run import (
    Action,
    ActionResult,
    Agreement,
    Cause,
    Nested,
    Run,
    RunStatus,
    RunStep,
    StepOutcome,
    TraceEntry,
)
from hearthbeat_model.run_messages import RunReport
from hearthbeat_model.topics import MAX_PAYLOAD_BYTES

FINAL_SEQUENCE = 1_000_000
# The platform adds words to a report, and the broker must still take it.
LARGEST_REPORT = MAX_PAYLOAD_BYTES * 3 // 4
# The steps may take this much of a report, which leaves room for some of the trace.
LARGEST_STEPS = LARGEST_REPORT * 5 // 6

DateOf = Callable[[float], datetime]


def verdict(plan: Plan, run: RunRecord) -> tuple[RunStatus, str | None]:
    """The status of a run that nobody stopped, and the reason of the action behind it."""
    if run.failure:
        return RunStatus.FAILED, run.failure
    watched = run.occasion.cause in (Cause.SCREEN, Cause.AI)
    doubt = None
    for entry in run.trace:
        for outcome in entry.actions:
            if outcome.result in SUCCESSES:
                continue
            node = plan.nodes[entry.path]
            loud_jam = outcome.result is ActionResult.JAMMED and (watched or not node.quiet_jam)
            vital = node.vital and outcome.result is not ActionResult.NOT_STARTED
            if outcome.result is ActionResult.FAILED or loud_jam or vital:
                return RunStatus.FAILED, outcome.reason
            doubt = doubt or outcome
    if doubt:
        return RunStatus.UNCONFIRMED, doubt.reason
    return RunStatus.SHADOWED if plan.routine.shadow else RunStatus.SUCCEEDED, None


def report(plan: Plan, run: RunRecord, date_of: DateOf) -> RunReport:
    finished, entries = run.status.finished, run.trace
    if entries and not finished:
        entries = [*entries, *unreached(plan, nodes_ahead(plan, frames_of(run.position)), None)]
    has_steps = entries or run.status is RunStatus.CANCELLED
    actions, places = _actions(plan, entries)
    whole = RunReport(
        sequence=_sequence(plan, run),
        condition=run.condition,
        run=Run(
            id=run.id,
            routine_id=plan.routine.id,
            routine_version=plan.routine.v,
            cause=run.occasion.cause,
            shadow=plan.routine.shadow,
            trigger_id=run.occasion.id,
            status=run.status,
            reason=run.reason,
            detail=run.detail,
            triggered_at=date_of(run.occasion.due - run.occasion.age),
            started_at=None if run.started_at is None else date_of(run.started_at),
            finished_at=None if run.finished_at is None else date_of(run.finished_at),
            steps=tuple(_steps(plan, run, actions, date_of)) if has_steps else (),
            tests=run.tests,
            trace=() if plan.plain else tuple(_trace(plan, run.trace, places, date_of)),
        ),
    )
    return whole if plan.plain else _within_the_limit(whole)


def _sequence(plan: Plan, run: RunRecord) -> int:
    if run.status.finished:
        return FINAL_SEQUENCE - bool(plan.routine.shadow and run.watched())
    decided = sum(
        (it.result is not None) + (it.agreement not in (None, Agreement.WATCHING))
        for it in run.outcomes()
    )
    return 1 + (run.status is not RunStatus.QUEUED) + len(run.trace) + decided


def _actions(
    plan: Plan, entries: Iterable[TraceRecord]
) -> tuple[list[list[Action]], list[tuple[int, ...]]]:
    """The actions of each top-level step, and for each trace entry its actions' indexes there."""
    actions: list[list[Action]] = [[] for _ in plan.routine.do]
    places: list[tuple[int, ...]] = []
    latest: dict[str, int] = {}
    for entry in entries:
        own, place = actions[plan.nodes[entry.path].index], []
        for outcome in entry.actions:
            if not outcome.continues:
                place.append(len(own))
                latest[entry.path] = len(own)
                own.append(_action(outcome))
            elif outcome.result is not ActionResult.NOT_STARTED:
                said = {"result": outcome.result, "reason": outcome.reason}
                own[latest[entry.path]] = own[latest[entry.path]].model_copy(update=said)
        places.append(tuple(place))
    return actions, places


def _action(outcome: ActionRecord) -> Action:
    return Action(
        thing_id=outcome.thing_id,
        target=outcome.target,
        set=outcome.set,
        result=outcome.result,
        reason=outcome.reason,
        detail=outcome.detail,
        members=outcome.members or None,
        agreement=outcome.agreement,
        found=outcome.found,
    )


def _steps(
    plan: Plan, run: RunRecord, actions: list[list[Action]], date_of: DateOf
) -> Iterator[RunStep]:
    started: dict[int, float] = {}
    skipped: dict[int, tuple[str, ...]] = {}
    for entry in run.trace:
        node = plan.nodes[entry.path]
        if entry.at is not None:
            started.setdefault(node.index, entry.at)
        failed_a_test = entry.outcome is StepOutcome.SKIPPED and entry.reason is None
        if failed_a_test and isinstance(node.step, installed.Call):
            skipped[node.index] = (*skipped.get(node.index, ()), node.step.id)
    waits = [it.wait for it in run.position.all() if it.wait and not run.status.finished]
    ends = [wait.until for wait in waits if wait.awaited in (WaitKind.TIME, WaitKind.WAIT_FOR)]
    current = max(started, default=None)
    stopped = any(
        entry.reason == "stopped" and not (run.failure or plan.nodes[entry.path].base)
        for entry in run.trace
    )
    for index, step in enumerate(plan.routine.do):
        reason = "condition_failed" if index in skipped else None
        if run.status.finished and index not in started:
            reason = "stopped" if stopped else "not_started"
        yield RunStep(
            index=index,
            kind=step.k,
            actions=tuple(actions[index]),
            reason=reason,
            started_at=date_of(started[index]) if index in started else None,
            ends_at=date_of(max(ends)) if ends and index == current else None,
            skipped=tuple(dict.fromkeys(skipped.get(index, ()))),
        )


def _trace(
    plan: Plan, entries: Iterable[TraceRecord], places: Iterable[tuple[int, ...]], date_of: DateOf
) -> Iterator[TraceEntry]:
    for entry, place in zip(entries, places, strict=False):
        if entry.at is None or (entry.actions and not place):
            continue
        node, nested = plan.nodes[entry.path], None
        if node.base:
            routine, path = node.scope.routine, entry.path.removeprefix(f"{node.base}.")
            nested = Nested(routine_id=routine.id, version=routine.v, path=path)
        yield TraceEntry(
            path=entry.path,
            kind=node.step.k,
            at=date_of(entry.at),
            nested=nested,
            outcome=entry.outcome,
            number=entry.number,
            ends_at=None if entry.ends_at is None else date_of(entry.ends_at),
            tests=entry.tests,
            seen=entry.seen,
            values=entry.values,
            actions=place,
            reason=entry.reason,
            detail=entry.detail,
        )


def _within_the_limit(report: RunReport) -> RunReport:
    """Shrink a report to fit.

    The middle of a long trace is cut, and every action keeps its result.
    """
    if len(report.encode()) <= LARGEST_REPORT:
        return report
    steps = report.run.steps
    whole = sum(len(step.actions) for step in steps)
    while whole and sum(len(step.encode()) for step in steps) > LARGEST_STEPS:
        whole //= 2
        steps = tuple(_bare_after(steps, whole))
    report = report.model_copy(update={"run": report.run.model_copy(update={"steps": steps})})
    trace, kept = report.run.trace, len(report.run.trace)
    while kept and len(report.encode()) > LARGEST_REPORT:
        kept //= 2
        ends = (*trace[: kept // 2], *trace[len(trace) - (kept + 1) // 2 :])
        run = report.run.model_copy(update={"trace": ends, "trace_cut": len(trace) - kept})
        report = report.model_copy(update={"run": run})
    return report


def _bare_after(steps: Iterable[RunStep], whole: int) -> Iterator[RunStep]:
    """All but the first actions lose the parts whose length has no tight bound."""
    for step in steps:
        bare = (
            Action(thing_id=it.thing_id, result=it.result, reason=it.reason, agreement=it.agreement)
            for it in step.actions[whole:]
        )
        yield step.model_copy(update={"actions": (*step.actions[:whole], *bare)})
        whole = max(whole - len(step.actions), 0)


def redated(run: Run, since: datetime, shift: timedelta) -> Run:
    """Correct a result whose dates from `since` on came from a clock that was `shift` behind."""
    assert run.finished_at
    finished_at = run.finished_at + shift

    def moved(date: datetime | None) -> datetime | None:
        return date and min(date + shift if date >= since else date, finished_at)

    def entry_moved(entry: TraceEntry) -> TraceEntry:
        ends_at = entry.ends_at and entry.ends_at + shift * (entry.at >= since)
        return entry.model_copy(update={"at": moved(entry.at), "ends_at": ends_at})

    steps = (step.model_copy(update={"started_at": moved(step.started_at)}) for step in run.steps)
    dates = {"triggered_at": moved(run.triggered_at), "started_at": moved(run.started_at)}
    parts = {"steps": tuple(steps), "trace": tuple(map(entry_moved, run.trace))}
    return run.model_copy(update={**dates, **parts, "finished_at": finished_at})
