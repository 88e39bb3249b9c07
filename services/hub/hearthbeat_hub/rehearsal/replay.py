"""One rehearsal: it replays the journal up to now, and after that only lets time pass."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from math import inf
from pathlib import Path
from typing import assert_never

from hearthbeat_hub import outward, route
from hearthbeat_hub.core.evaluation.scope import FieldOf
from hearthbeat_hub.core.hub import Signal
from hearthbeat_hub.core.observation.present_state import PresentState
from hearthbeat_hub.core.observation.recorder import PAGE
from hearthbeat_hub.journal import entries
from hearthbeat_hub.journal.entries import Snapshot
from hearthbeat_hub.journal.reader import Page, Reader, Span
from hearthbeat_hub.rehearsal.change_filter import ChangeFilter
from hearthbeat_hub.rehearsal.engine import Engine
from hearthbeat_hub.rehearsal.job import Job
from hearthbeat_hub.rehearsal.relevance import relevance_of
from hearthbeat_model.installed import InstalledSet
from hearthbeat_model.rehearsal_messages import (
    MOST_HOLES,
    MOST_UNREAD,
    Findings,
    Gap,
    HoleReason,
    Played,
    Unread,
)
from hearthbeat_model.state import State
from hearthbeat_model.template_engine import Renderer

# The journal counts in ms, so a write's own report can be dated just before the write.
EARLY_ECHO = timedelta(milliseconds=50).total_seconds()
# A route is down for a few seconds at each start of the hub.
SHORTEST_ROUTE_HOLE = timedelta(seconds=30).total_seconds()
# A run that began in the window is followed to its end, which takes at most this.
LONGEST_RUN = timedelta(days=31).total_seconds()


class _EndedError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class RehearsalResult:
    played: list[Played]
    findings: Findings


def rehearse(job: Job, render: Renderer, out_of_time: Callable[[], bool]) -> RehearsalResult:
    return _Replay(job, render, out_of_time).run()


def _date(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


class _Replay:
    def __init__(self, job: Job, render: Renderer, out_of_time: Callable[[], bool]) -> None:
        self._job, self._out_of_time = job, out_of_time
        self._present: PresentState = job.present
        self._start, self._end = job.asked.start.timestamp(), job.asked.end.timestamp()
        self._reader = Reader(Path(job.journal))
        home = InstalledSet.model_validate_json(job.asked.set)
        things = [thing for listed in job.present.things.values() for thing in listed]
        self._relevance = relevance_of(home, things)
        # Holds that are under way as the window begins must have been timed.
        origin = self._start - self._relevance.longest_hold - 1
        self._engine = Engine(
            job.asked, job.present, origin, render, online=self._relevance.asks_the_platform
        )
        self._changes = ChangeFilter(self._relevance, self._engine.home.info)
        self._fields = self._changes.fields
        self._unread: dict[FieldOf, float | None] = {}
        self._down_since: dict[str, float] = {}
        self._routes_down: list[Span] = []
        self._due = origin
        self._stopped_at: float | None = None

    def run(self) -> RehearsalResult:
        engine, present = self._engine, self._present
        in_the_past = engine.time < present.at
        first = present.snapshot
        if in_the_past:
            first = self._reader.snapshot_at(engine.time, self._fields)
        for address, fields in self._fields.items():
            known = first.states.get(address, {})
            first.states[address] = {f: value for f, value in known.items() if f in fields}
            self._changes.record(address, first.states[address])
        self._down_since = dict.fromkeys(first.routes_down & present.things.keys(), engine.time)
        engine.keep_rhythms(self._job.intervals, present.skew)
        engine.begin(first)
        self._note_unread()
        with suppress(_EndedError):
            if in_the_past:
                self._replay()
                self._take_up_the_present()
            self._advance(self._end + LONGEST_RUN)
        played = sorted(engine.played, key=lambda it: it.run.triggered_at or _date(0))
        return RehearsalResult(played, self._findings())

    # Time

    def _advance(self, until: float, *, ahead: float = 0) -> None:
        """Let the core do all that is due by then, and by `ahead` later."""
        engine = self._engine
        for at, report in self._changes.take_waiting():
            engine.time = max(engine.time, at)
            engine.report(report)
        while True:
            due = engine.next_due()
            if min(due, until) >= self._end and engine.open_since == inf and not engine.is_off:
                raise _EndedError
            self._look_at_the_clock(engine.time)
            if due > until + ahead:
                break
            engine.time = max(engine.time, due)
            engine.tell(Signal.TICK)
        engine.time = max(engine.time, until)

    def _look_at_the_clock(self, reached: float) -> None:
        if self._out_of_time():
            # A run that has not ended is left out, so the answer is whole only up to there.
            self._stopped_at = max(self._start, min(reached, self._end, self._engine.open_since))
            raise _EndedError

    # The journal

    def _replay(self) -> None:
        engine = self._engine
        # The last rows may be dated a little after the moment at which they were flushed.
        reader = Reader(Path(self._job.journal), self._thinned)
        for at, what in reader.entries(engine.time, self._present.at + 1, self._fields):
            if at >= min(self._due, self._end):
                self._advance(at)
                self._due = engine.next_due()
            if not isinstance(what, route.Reported):
                self._other(at, what)
            elif updates := self._changes.changes_in(at, what):
                self._changed(at, replace(what, state=updates))
            else:
                continue
            self._due = engine.next_due()

    def _thinned(self, end: float, page: Page) -> Page:
        self._look_at_the_clock(max(end - PAGE, self._engine.time))
        return self._changes.thinned(page) if end < min(self._due, self._end) else page

    def _changed(self, at: float, report: route.Reported) -> None:
        address, home = report.address, self._engine.home
        written = [field for field in report.state if (address, field) in self._relevance.written]
        self._advance(at, ahead=EARLY_ECHO if written else 0)
        self._note_read(address, report.state)
        for field in written:
            if home.is_echo(address, field, report.state[field]):
                del report.state[field]
        if report.state:
            self._engine.report(report)

    def _other(
        self, at: float, what: entries.Observation | entries.Started | entries.Stopped
    ) -> None:
        engine = self._engine
        if isinstance(what, outward.MessageReceived | outward.EventReceived):
            if not self._relevance.hears_outside:
                return
        elif isinstance(what, entries.Derived):
            return  # The core makes a group's state from its members'.
        self._advance(at)
        match what:
            case route.Pressed() | outward.MessageReceived() | outward.EventReceived():
                engine.tell(what)
            case route.Doubted():
                engine.tell(route.Doubted(what.address, self._doubted(what.address, what.assumed)))
            case route.Recalled():
                engine.tell(route.Recalled(what.address, self._doubted(what.address, what.state)))
            case entries.FieldsUnknown():
                for field in self._doubted(what.address, dict.fromkeys(what.fields, "")):
                    engine.forget(what.address, field)
            case entries.Offline():
                engine.set_offline(what.address, offline=what.offline)
            case route.RouteChanged():
                self._set_route(what)
            case entries.Stopped():
                engine.stop()
            case entries.Started():
                self._restart(what.snapshot)
            case route.Reported():
                raise AssertionError("Reports have their own way.")
            case _:
                assert_never(what)

    def _doubted(self, address: str, state: State) -> State:
        """The part of a doubted state that the core must be told of.

        The next reports of those fields count as changes.
        """
        fields = self._fields[address] & state.keys()
        for field in fields:
            self._changes.doubt(address, field)
        home = self._engine.home
        return {f: state[f] for f in sorted(fields) if not home.expects_echo(address, f)}

    def _set_route(self, change: route.RouteChanged) -> None:
        engine, name = self._engine, change.route
        if name not in engine.simulated_routes:
            return
        engine.set_route(change)
        if not change.up:
            self._down_since.setdefault(name, engine.time)
        elif (since := self._down_since.pop(name, None)) and self._present.things[name]:
            self._routes_down.append(Span(since, engine.time))

    def _restart(self, snapshot: Snapshot) -> None:
        engine = self._engine
        engine.stop()
        self._down_since = dict.fromkeys(
            snapshot.routes_down & engine.simulated_routes.keys(), engine.time
        )
        engine.start(snapshot.routes_down)
        self._take_up(snapshot, self._changes.recorded)

    def _take_up_the_present(self) -> None:
        """Switch to the home's real state now.

        What the routine would have done last week has no bearing on tomorrow.
        """
        engine = self._engine
        self._advance(self._present.at)
        for name in list(self._down_since):
            self._set_route(route.RouteChanged(up=True, route=name))
        if engine.is_off:
            engine.start(())
        if self._end > self._present.at:
            self._take_up(self._present.snapshot, engine.home.states)

    def _take_up(self, snapshot: Snapshot, unless_as_in: dict[str, State]) -> None:
        engine = self._engine
        for address, fields in self._fields.items():
            state, before = snapshot.states.get(address, {}), unless_as_in[address]
            updates = {f: it for f, it in state.items() if f in fields and it != before.get(f)}
            if address not in engine.home.groups.members:
                engine.take_up(address, snapshot, updates)
            self._changes.record(address, updates)
            self._note_read(address, updates)
            if (offline := address in snapshot.offline) != (address in engine.home.offline):
                engine.set_offline(address, offline=offline)

    # The findings

    def _note_unread(self) -> None:
        groups = self._engine.home.groups.members
        self._unread = {
            (address, field): None
            for address, field in sorted(self._relevance.read)
            if address not in groups and field not in self._changes.recorded.get(address, {})
        }

    def _note_read(self, address: str, state: State) -> None:
        for field in state:
            if self._unread.get((address, field), 0) is None:
                self._unread[address, field] = self._engine.time

    def _findings(self) -> Findings:
        gaps = sorted(self._gaps(), key=lambda gap: gap.start - gap.end)[:MOST_HOLES]
        unread = [
            Unread(address=address, field=field, until=None if until is None else _date(until))
            for (address, field), until in self._unread.items()
            if until is None or until > self._start
        ]
        return Findings(
            now=_date(self._present.at),
            counts=self._engine.counts,
            gaps=tuple(sorted(gaps, key=lambda gap: gap.start)),
            unread=tuple(unread[:MOST_UNREAD]),
            stopped_at=None if self._stopped_at is None else _date(self._stopped_at),
        )

    def _gaps(self) -> Iterator[Gap]:
        reader, now = self._reader, self._present.at
        start, end = self._start, min(self._stopped_at or self._end, now)
        if start >= end:
            return
        first = reader.holes(0, now)[0].end
        spans = [
            (hole, HoleReason.HUB_OFF if first < hole.end < now - 1 else HoleReason.NOT_RECORDED)
            for hole in reader.holes(start, now)
            # The last page is dated in whole ms, and so ends a moment before now.
            if hole.start < now - 1
        ]
        spans += [(span, HoleReason.CLOCK_WRONG) for span in reader.misdated(start, end)]
        still = (Span(at, end) for n, at in self._down_since.items() if self._present.things[n])
        spans += [
            (span, HoleReason.ROUTE_DOWN)
            for span in (*self._routes_down, *still)
            if span.end - span.start >= SHORTEST_ROUTE_HOLE
        ]
        for span, reason in spans:
            if (since := max(span.start, start)) < (until := min(span.end, end)):
                yield Gap(start=_date(since), end=_date(until), reason=reason)
