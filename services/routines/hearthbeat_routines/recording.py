"""The shell around the admission core: load a home's runs, advance them, store and announce."""

import json
from contextlib import AbstractContextManager, nullcontext

from opentelemetry import metrics, propagate
from opentelemetry.trace import SpanKind

from hearthbeat.routines.v1.routines_pb2 import RunChanged
from hearthbeat_chassis import outbox
from hearthbeat_chassis.telemetry import tracer
from hearthbeat_model.run import Run, RunStatus
from hearthbeat_routines.core import admission
from hearthbeat_routines.core.installation import Installation
from hearthbeat_routines.errors import QUEUE_FULL
from hearthbeat_routines.store import homes, routines, runs
from hearthbeat_routines.visit import Visit

_TROUBLED = (RunStatus.FAILED, RunStatus.UNCONFIRMED)

_outcomes = metrics.get_meter(__name__).create_counter(
    "hearthbeat.runs.finished", description="Runs that have ended, by status and cause."
)


async def advance(
    visit: Visit, home: Installation, news: admission.News, **request: str | None
) -> admission.Outcome:
    """`request` is stored with the run that `news` asks for."""
    run_id = routine_id = lost_hub = None
    match news:
        case admission.Requested():
            routine_id = news.routine_id
        case admission.CancelRequested():
            run_id = news.run_id
        case admission.Reported():
            run_id, routine_id = news.report.run.id, news.report.run.routine_id
        case admission.HubLost():
            lost_hub = news.hub_id
    rows = await runs.in_play(visit.connection, visit.property_id, run_id, lost_hub)
    if isinstance(news, admission.Requested) and len(rows) >= admission.MAX_QUEUE:
        raise QUEUE_FULL(limit=admission.MAX_QUEUE)
    entries = {row.id: runs.ENTRY.validate_json(row.entry) for row in rows}
    traces = {row.id: row.trace for row in rows}
    named = {entry.run.routine_id for entry in entries.values()} | set(filter(None, [routine_id]))
    briefs = await routines.briefs(visit.connection, visit.property_id, named) if named else {}

    names = {}
    if isinstance(news, admission.Reported) and news.report.run.status in _TROUBLED:
        layout = await homes.layout(visit.connection, visit.property_id)
        names = {id: thing.name for id, thing in layout.things.items()}

    context = admission.Home(home.owner, briefs, names)
    outcome = admission.advance(entries.values(), context, news, visit.now)
    for entry in outcome.entries:
        run, before = entry.run, entries.get(entry.run.id)
        await runs.save(
            visit.connection, visit.property_id, entry, visit.now, **({} if before else request)
        )
        if before is None or before.run != run:
            with _in_trace_of_request(traces.get(run.id), run, news):
                await outbox.announce(visit.connection, _changed(visit.property_id, run))
            if run.status.finished and not (before and before.run.status.finished):
                _outcomes.add(1, {"status": run.status.value, "cause": run.cause.value})
    for notification in outcome.notifications:
        await visit.notify(notification)
    visit.messages.extend(outcome.messages)
    return outcome


def current_trace() -> str | None:
    carrier: dict[str, str] = {}
    propagate.inject(carrier)
    return json.dumps(carrier) if carrier else None


def _in_trace_of_request(
    trace: str | None, run: Run, news: admission.News
) -> AbstractContextManager[object]:
    """MQTT 3.1.1 has no headers, so a hub's messages rejoin the trace by the run's id."""
    if trace is None:
        return nullcontext()
    from_hub = isinstance(news, admission.Answered | admission.Reported)
    return tracer.start_as_current_span(
        "run result" if run.status.finished else "run progress",
        propagate.extract(json.loads(trace)),
        SpanKind.CONSUMER if from_hub else SpanKind.INTERNAL,
        attributes={"run.id": run.id, "run.status": run.status.value},
    )


def _changed(property_id: str, run: Run) -> RunChanged:
    event = RunChanged(property_id=property_id, run_json=run.model_dump_json())
    if event.ByteSize() > outbox.MAX_EVENT_BYTES:
        event.run_json = run.model_copy(update={"steps": ()}).model_dump_json()
    return event
