"""The shell around the admission core: load a home's runs, advance them, store and announce."""

import json
from contextlib import AbstractContextManager, nullcontext

from opentelemetry import metrics, propagate
from opentelemetry.trace import SpanKind

from hearthbeat.routines.v1.routines_pb2 import RunChanged, WritesUnanswered
from hearthbeat_chassis import outbox
from hearthbeat_chassis.telemetry import tracer
from hearthbeat_model.routine import MAX_ROUTINES
from hearthbeat_model.run import Run
from hearthbeat_routines.core import admission, installation, results
from hearthbeat_routines.core.installation import Installation
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.errors import QUEUE_FULL
from hearthbeat_routines.store import homes, routines, runs
from hearthbeat_routines.visit import Visit

_outcomes = metrics.get_meter(__name__).create_counter(
    "hearthbeat.runs.finished", description="Runs that have ended, by status and cause."
)


async def advance(
    visit: Visit, home: Installation, news: admission.News, **request: str | None
) -> admission.Outcome:
    """`request` is stored with the run that `news` asks for."""
    rows = await runs.in_play(visit.connection, visit.property_id, *_subject(news, home))
    entries = {row.id: runs.ENTRY.validate_json(row.entry) for row in rows}
    waiting = sum(entry.ticket is not None for entry in entries.values())
    if isinstance(news, admission.Requested) and waiting >= admission.MAX_QUEUE:
        raise QUEUE_FULL(limit=admission.MAX_QUEUE)
    traces = {row.id: row.trace for row in rows}
    context = await _context(visit, home, [entry.run for entry in entries.values()], news)
    outcome = admission.advance(entries.values(), context, news, visit.now)
    for entry in outcome.entries:
        run, before = entry.run, entries.get(entry.run.id)
        await runs.save(
            visit.connection, visit.property_id, entry, visit.now, **({} if before else request)
        )
        if before is None or before.run != run:
            with _in_trace_of_request(traces.get(run.id), run, news):
                await outbox.announce(visit.connection, _changed(visit.property_id, run))
            if silent := results.unanswered(run):
                event = WritesUnanswered(property_id=visit.property_id, endpoint_ids=silent)
                await outbox.announce(visit.connection, event)
            if run.status.finished and not (before and before.run.status.finished):
                _outcomes.add(1, {"status": run.status.value, "cause": run.cause.value})
    for notification in outcome.notifications:
        await visit.notify(notification)
    visit.messages.extend(outcome.messages)
    if outcome.wants_receipt:
        contents = (await homes.load(visit.connection, visit.property_id)).contents
        if question := installation.ask_for_receipt(home, contents):
            visit.messages.append(question)
    return outcome


def _subject(news: admission.News, home: Installation) -> tuple[str | None, str | None]:
    """The run that the news is about, or the hub whose open runs it is about."""
    match news:
        case admission.CancelRequested():
            return news.run_id, None
        case admission.Reported():
            return news.report.run.id, None
        case admission.HubLost() | admission.Receipted():
            return None, news.hub_id
        case admission.Tick():
            return None, home.holder
    return None, None


async def _context(
    visit: Visit, home: Installation, in_play: list[Run], news: admission.News
) -> admission.Home:
    connection, property_id = visit.connection, visit.property_id
    named, about, layout = set[str](), list[Run](), Layout()
    match news:
        case admission.Requested():
            named = {news.routine_id}
        case admission.Answered():
            about = [run for run in in_play if run.id == news.answer.run_id]
        case admission.Receipted():
            about = in_play
        case admission.Reported():
            about = [news.report.run]
            if news.report.run.steps:
                layout = await homes.layout(connection, property_id)
    for run in (*in_play, *about):
        skipped = [id for step in run.steps for id in step.skipped]
        named |= {run.routine_id, *skipped[:MAX_ROUTINES]}
    briefs = await routines.briefs(connection, property_id, named) if named else {}
    versions = await routines.versions(connection, property_id, about)
    return admission.Home(home.owner, briefs, layout, versions)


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
