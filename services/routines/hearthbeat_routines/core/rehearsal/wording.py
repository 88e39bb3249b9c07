"""A hub's answer to a rehearsal, in the words of real runs."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from hearthbeat_model.rehearsal import Hole, Rehearsal, RehearsedRun
from hearthbeat_model.rehearsal_messages import MOST_RUNS, Findings, HoleReason, Played
from hearthbeat_model.routine import Description
from hearthbeat_routines.core import results, sanitizer, traces
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.rehearsal.assumptions import assumptions
from hearthbeat_routines.core.rehearsal.script import Script

# The most that the listed runs may take with their explanations, since gRPC's limit is 4 MiB.
MOST_BYTES = 3 * 2**20

_HOLES = {
    HoleReason.NOT_RECORDED: (
        "The hub has no journal of this time. Only the clock and the sun could start the routine."
    ),
    HoleReason.HUB_OFF: "The hub was off, or could not write its journal. Nothing starts here.",
    HoleReason.ROUTE_DOWN: "The hub could not hear or reach some of the routine's things.",
    HoleReason.CLOCK_WRONG: "The hub's clock was wrong, so these times are too.",
}


def rehearsal(
    script: Script,
    layout: Layout,
    zone: str,
    window: tuple[datetime, datetime],
    played: Iterable[Played],
    findings: Findings,
) -> Rehearsal:
    start, end = window
    holes = tuple(
        Hole(from_=gap.start, to=gap.end, reason=gap.reason, explanation=_HOLES[gap.reason])
        for gap in findings.gaps
    )
    runs = tuple(_within_the_limits(_worded(it, script, layout, holes, end) for it in played))
    return Rehearsal(
        from_=start,
        to=findings.stopped_at or end,
        complete=(findings.stopped_at or end) >= end,
        now=findings.now,
        counts=findings.counts,
        unlisted=max(sum(findings.counts.values()) - len(runs), 0),
        assumptions=tuple(assumptions(script, layout, zone, window, findings)),
        holes=holes,
        runs=runs,
    )


def _within_the_limits(runs: Iterable[RehearsedRun]) -> Iterator[RehearsedRun]:
    room = MOST_BYTES
    for _, run in zip(range(MOST_RUNS), runs, strict=False):
        if (room := room - len(run.model_dump_json().encode())) < 0:
            return
        yield run


def _worded(
    played: Played, script: Script, layout: Layout, holes: Iterable[Hole], end: datetime
) -> RehearsedRun:
    def description_of(version: traces.Version) -> Description | None:
        assessment = script.assessments.get(version[0])
        return assessment.description if assessment else None

    run = played.run
    run = sanitizer.screened(run, run.finished_at or end)
    at, description = run.triggered_at or end, script.assessments[script.routine_id].description
    if run.started_at and run.steps:
        delay = max(0, round((run.started_at - at).total_seconds(), 1))
        run = run.model_copy(update={"delay_seconds": delay})
    run = traces.worded(results.named(run, description, layout), description_of, layout)
    condition = None
    if played.condition is not None and run.reason == "condition_failed":
        condition = results.failed_condition(played.condition, run, description, layout)
    briefs = {
        id: results.RoutineBrief(it.routine.name, it.version)
        for id, it in script.definitions.items()
    }
    run = results.explained(run, briefs, condition)
    return RehearsedRun(
        at=at,
        trigger=run.cause,
        trigger_id=run.trigger_id,
        status=run.status,
        reason=run.reason,
        explanation=run.explanation,
        in_hole=any(hole.from_ <= at < hole.to for hole in holes),
        started_at=run.started_at,
        finished_at=run.finished_at,
        steps=run.steps,
        tests=run.tests,
        trace=run.trace,
        trace_cut=run.trace_cut,
    )
