"""Runs `core/admission.py` against the database: loads runs, advances them, and stores them.

A `Ledger` reads once and writes once, however many homes and inputs it handles in between.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from opentelemetry import metrics, propagate
from opentelemetry.trace import SpanKind
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.routines.v1.routines_pb2 import RunChanged, WritesUnanswered
from hearthbeat.routines.v1.run_events_pb2 import RunFinished
from hearthbeat_chassis import outbox, times
from hearthbeat_chassis.telemetry import tracer
from hearthbeat_model.document import MAX_NAME_LENGTH
from hearthbeat_model.routine import MAX_ROUTINES
from hearthbeat_model.run import Run
from hearthbeat_routines.core import admission, installation, results, shadow_runs, traces
from hearthbeat_routines.core.admission import RunEntry
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.errors import QUEUE_FULL
from hearthbeat_routines.store import homes, routines, runs
from hearthbeat_routines.store.locked_home import LockedHome

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NO_NAMES = Layout()
_outcomes = metrics.get_meter(__name__).create_counter(
    "hearthbeat.runs.finished", description="Runs that have ended, by `status` and `cause`."
)


@dataclass
class RunSelection:
    """What a ledger loads, besides its homes' runs that have a due time."""

    run_ids: set[str] = field(default_factory=set)
    hub_ids: set[str] = field(default_factory=set)
    """Hubs whose unfinished runs are all loaded."""
    routine_ids: set[str] = field(default_factory=set)
    reported: list[Run] = field(default_factory=list)

    def add(self, locked: LockedHome, input: admission.AdmissionInput) -> None:
        run_id, hub_id = _subject(locked, input)
        if run_id:
            self.run_ids.add(run_id)
        if hub_id:
            self.hub_ids.add(hub_id)
        if isinstance(input, admission.Requested):
            self.routine_ids.add(input.routine_id)
        if isinstance(input, admission.Reported):
            self.reported.append(input.report.run)


@dataclass
class _Runs:
    """One home's loaded runs."""

    entries: dict[str, RunEntry] = field(default_factory=dict)
    with_due_time: set[str] = field(default_factory=set)

    def put(self, entry: RunEntry) -> None:
        self.entries[entry.run.id] = entry
        (self.with_due_time.add if entry.due_at else self.with_due_time.discard)(entry.run.id)

    def in_play(self, run_id: str | None, owed_by: str | None) -> dict[str, RunEntry]:
        ids = self.with_due_time.copy()
        if run_id in self.entries:
            ids.add(run_id)
        if owed_by:
            ids.update(id for id, entry in self.entries.items() if runs.owed_by(entry) == owed_by)
        return {id: self.entries[id] for id in sorted(ids)}


class Ledger:
    """The runs of one transaction. Call `load`, then `advance` for each input, then `save`."""

    def __init__(self, connection: AsyncConnection, wanted: RunSelection) -> None:
        self._connection = connection
        self._wanted = wanted
        self._homes: defaultdict[str, _Runs] = defaultdict(_Runs)
        self._home_of_run: dict[str, str] = {}
        self._traces: dict[str, str] = {}
        self._unsaved: dict[str, runs.UnsavedRun] = {}
        self.routines: Mapping[str, routines.KnownRoutines] = {}
        """What is known of the routines that the runs refer to, by home id."""

    async def load(self, home_ids: Collection[str]) -> None:
        wanted = self._wanted
        for row in await runs.in_play(self._connection, home_ids, wanted.run_ids, wanted.hub_ids):
            self._home_of_run[row.id] = row.home_id
            self._homes[row.home_id].put(runs.ENTRY.validate_json(row.entry))
            if row.trace:
                self._traces[row.id] = row.trace
        await self.load_routines()

    async def load_routines(self) -> None:
        """Load the routines that the runs refer to. Call it again after compiling a home."""
        stored = (entry.run for home in self._homes.values() for entry in home.entries.values())
        about = [*stored, *self._wanted.reported]
        named = self._wanted.routine_ids.union(_routines_named_by(about))
        nested = {
            version
            for run in self._wanted.reported
            if run.trace
            for version in sorted(traces.versions_of(run))[:MAX_ROUTINES]
        }
        named.update(id for id, _ in nested)
        self.routines = await routines.known(self._connection, named, about, nested)

    def find(self, locked: LockedHome, run_id: str) -> RunEntry | None:
        return self._homes[locked.home_id].entries.get(run_id)

    async def advance(
        self,
        locked: LockedHome,
        input: admission.AdmissionInput,
        request: runs.StartColumns | None = None,
    ) -> admission.AdmissionOutcome:
        """Apply an input that the selection covers. `request` is stored with a new run."""
        entries = self._homes[locked.home_id].in_play(*_subject(locked, input))
        if request and sum(bool(each.ticket) for each in entries.values()) >= admission.MAX_QUEUE:
            raise QUEUE_FULL(limit=admission.MAX_QUEUE)
        known = self.routines[locked.home_id]
        run = input.report.run if isinstance(input, admission.Reported) else None
        layout = locked.layout if run and (run.steps or run.tests or run.trace) else _NO_NAMES
        home = admission.HomeContext(
            locked.installation.owner, known.briefs, layout, known.versions
        )
        outcome = admission.advance(entries.values(), home, input, locked.now)
        for entry in outcome.entries:
            before = entries.get(entry.run.id)
            self._keep(locked, entry, None if before else request)
            if before is None or before.run != entry.run:
                _announce(locked, entry.run, before)
                if entry.run.shadow:
                    await _tally(locked, entry.run, before)
                _rejoin_trace(self._traces.get(entry.run.id), entry.run, input)
        for notification in outcome.notifications:
            locked.notify(notification)
        locked.messages.extend(outcome.messages)
        if outcome.wants_receipt:
            contents = (await homes.load(locked.connection, locked.home_id)).contents
            if question := installation.ask_for_receipt(locked.installation, contents):
                locked.messages.append(question)
        return outcome

    async def save(self) -> None:
        await runs.save(self._connection, self._unsaved.values())

    def _keep(self, locked: LockedHome, entry: RunEntry, request: runs.StartColumns | None) -> None:
        id, home = entry.run.id, locked.home_id
        # Hubs choose the ids of their own runs, and must not reach another home's that way.
        if self._home_of_run.setdefault(id, home) == home:
            self._homes[home].put(entry)
            request = request or runs.StartColumns()
            new = runs.UnsavedRun(home, entry.run.routine_id, entry, locked.now, request)
            self._unsaved[id] = self._unsaved.get(id, new)._replace(entry=entry)


async def advance(
    locked: LockedHome, input: admission.AdmissionInput, request: runs.StartColumns | None = None
) -> admission.AdmissionOutcome:
    """Load, advance and save for a single input."""
    wanted = RunSelection()
    wanted.add(locked, input)
    ledger = Ledger(locked.connection, wanted)
    await ledger.load([locked.home_id])
    outcome = await ledger.advance(locked, input, request)
    await ledger.save()
    return outcome


def current_trace() -> str | None:
    carrier: dict[str, str] = {}
    propagate.inject(carrier)
    return json.dumps(carrier) if carrier else None


def _subject(locked: LockedHome, input: admission.AdmissionInput) -> tuple[str | None, str | None]:
    """The id of the run that the input is about, or of the hub whose open runs it is about."""
    match input:
        case admission.Reported():
            return input.report.run.id, None
        case admission.CancelRequested():
            return input.run_id, None
        case admission.HubLost() | admission.Receipted():
            return None, input.hub_id
        case admission.Tick():
            return None, locked.installation.holder
    return None, None


def _routines_named_by(about: Iterable[Run]) -> Iterator[str]:
    for run in about:
        yield run.routine_id
        yield from [id for step in run.steps for id in step.skipped][:MAX_ROUTINES]


def _announce(locked: LockedHome, run: Run, before: RunEntry | None) -> None:
    locked.screen_updates.append(partial(_changed, locked.home_id, run))
    if silent := results.unanswered(run):
        locked.events.append(WritesUnanswered(property_id=locked.home_id, endpoint_ids=silent))
    if run.status.finished and not (before and before.run.status.finished):
        _outcomes.add(1, {"status": run.status.value, "cause": run.cause.value})
    if run.status.finished and not (before and before.run.status is run.status):
        locked.events.append(_finished(locked, run))


def _finished(locked: LockedHome, run: Run) -> RunFinished:
    return RunFinished(
        property_id=locked.home_id,
        run_id=run.id,
        routine_id=run.routine_id,
        status=run.status.value,
        cause=run.cause.value,
        reason=run.reason and run.reason[:MAX_NAME_LENGTH],
        # A hub's clock may be far out, and a run cannot have ended after it was reported.
        at=times.to_timestamp(max(min(run.finished_at or locked.now, locked.now), _EPOCH)),
    )


async def _tally(locked: LockedHome, run: Run, before: RunEntry | None) -> None:
    if gained := shadow_runs.gained(before.run if before else None, run):
        await routines.add_to_tally(locked.connection, locked.home_id, run, gained)


def _rejoin_trace(trace: str | None, run: Run, input: admission.AdmissionInput) -> None:
    """MQTT 3.1.1 has no headers, so a hub's messages rejoin the request's trace by the run's id."""
    if trace:
        from_hub = isinstance(input, admission.Answered | admission.Reported)
        tracer.start_span(
            "run result" if run.status.finished else "run progress",
            propagate.extract(json.loads(trace)),
            SpanKind.CONSUMER if from_hub else SpanKind.INTERNAL,
            attributes={"run.id": run.id, "run.status": run.status.value},
        ).end()


def _changed(home_id: str, run: Run) -> RunChanged:
    event = RunChanged(property_id=home_id, run_json=run.model_dump_json())
    if event.ByteSize() > outbox.MAX_EVENT_BYTES:
        event.run_json = run.model_copy(
            update={"steps": (), "tests": (), "trace": ()}
        ).model_dump_json()
    return event
