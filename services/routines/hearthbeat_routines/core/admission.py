"""From a start by hand to the hub's result: offers, the queue, cancelling, and telling people.

A run holds a `Ticket` until the hub accepts it or it ends. Queued causes go to the hub one at a
time, oldest first. An attempt is repeated until it is answered or expires, which is safe because
a hub runs an id once. Whatever the platform concludes, the hub's own result replaces it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import assert_never

from hearthbeat_model.run import Cause, Run, RunStatus, Start
from hearthbeat_model.run_messages import (
    Cancel,
    Decision,
    Offer,
    OfferAnswer,
    RunReport,
    RunsDown,
    RunStored,
)
from hearthbeat_routines.core.results import Brief, Notification, explained, notification

OFFER_LIFE = timedelta(seconds=30)
# For the answer to an offer that the hub took in its last moment.
ANSWER_GRACE = timedelta(seconds=3)
REPEAT_PAUSE = timedelta(seconds=3)
BUSY_PAUSE = timedelta(seconds=5)
QUEUE_LIFE = timedelta(minutes=10)
MAX_QUEUE = 256

QUEUED_CAUSES = (Cause.MANUAL, Cause.VOICE)


class Phase(StrEnum):
    IN_LINE = "in_line"
    OFFERED = "offered"
    TURNED_AWAY = "turned_away"


@dataclass(frozen=True)
class Ticket:
    position: int
    force: bool
    phase: Phase = Phase.IN_LINE
    attempt: int = 0
    expires_at: datetime | None = None
    """Of the latest attempt."""


@dataclass(frozen=True)
class Entry:
    """A run as the platform knows it."""

    run: Run
    hub_id: str
    created_at: datetime
    ticket: Ticket | None = None
    sequence: int | None = None
    """Of the hub's latest report."""
    cancel_until: datetime | None = None
    told: tuple[str, ...] = ()
    """The kinds of notification raised for it."""
    due_at: datetime | None = None
    """When to give it a `Tick`. Set for as long as it has a ticket or is being cancelled."""


@dataclass(frozen=True)
class Home:
    hub_id: str | None
    """The hub that may run routines now."""
    routines: Mapping[str, Brief]
    """At least those of the entries and the news."""
    thing_names: Mapping[str, str] = field(default_factory=dict)
    """For explaining what went wrong. A thing without one goes by its step."""


@dataclass(frozen=True)
class Tick:
    """Time has passed, or a routine or the hub has changed."""


@dataclass(frozen=True)
class Requested:
    """For a routine that is executable, on a hub that is online."""

    run_id: str
    routine_id: str
    start: Start


@dataclass(frozen=True)
class CancelRequested:
    run_id: str


@dataclass(frozen=True)
class Answered:
    hub_id: str
    answer: OfferAnswer


@dataclass(frozen=True)
class Reported:
    hub_id: str
    report: RunReport
    hub_deleted: bool = False
    """The report was already on its way, and no other will follow it."""


@dataclass(frozen=True)
class HubReady:
    """It has said that it is free, or has connected."""

    hub_id: str


@dataclass(frozen=True)
class HubLost:
    """It was deleted, or has forgotten its runs."""

    hub_id: str
    deleted: bool = True


News = Tick | Requested | CancelRequested | Answered | Reported | HubReady | HubLost


@dataclass(frozen=True)
class Outcome:
    entries: tuple[Entry, ...]
    """Those that are new or changed."""
    messages: tuple[tuple[str, RunsDown], ...]
    """Each with the hub that it is for. Send them once the entries are stored."""
    notifications: tuple[Notification, ...]


def advance(entries: Iterable[Entry], home: Home, news: News, now: datetime) -> Outcome:
    """`entries` are at least the home's with a `due_at`, and those that the news is about."""
    before = {entry.run.id: entry for entry in entries}
    turn = _Turn(dict(before), home, now)
    turn.learn(news)
    turn.serve()
    changed = tuple(entry for id, entry in turn.entries.items() if entry != before.get(id))
    return Outcome(changed, tuple(turn.messages), tuple(turn.notifications))


class _Turn:
    def __init__(self, entries: dict[str, Entry], home: Home, now: datetime) -> None:
        self.entries = entries
        self.messages: list[tuple[str, RunsDown]] = []
        self.notifications: list[Notification] = []
        self._home = home
        self._now = now

    def learn(self, news: News) -> None:
        match news:
            case Tick():
                pass
            case Requested():
                self._enter(news)
            case CancelRequested():
                self._cancel(self.entries[news.run_id])
            case Answered():
                entry = self.entries.get(news.answer.run_id)
                if entry and entry.ticket and entry.hub_id == news.hub_id:
                    self._hear_answer(entry, entry.ticket, news.answer)
            case Reported():
                self._hear_report(news.hub_id, news.report)
                if news.hub_deleted:
                    self._lose(HubLost(news.hub_id))
            case HubReady():
                for entry, ticket in self._line():
                    if entry.hub_id == news.hub_id and ticket.phase is Phase.TURNED_AWAY:
                        self._put(replace(entry, due_at=self._now))
            case HubLost():
                self._lose(news)
            case _:
                assert_never(news)

    def serve(self) -> None:
        blocked = False
        for entry, ticket in self._line():
            in_turn = entry.run.cause in QUEUED_CAUSES and not self._brief(entry.run).urgent
            self._serve(entry, ticket, may_offer=not (in_turn and blocked))
            blocked |= in_turn and self.entries[entry.run.id].ticket is not None
        for entry in list(self.entries.values()):
            if entry.cancel_until and not entry.ticket and self._is_due(entry):
                if self._now < entry.cancel_until:
                    self.messages.append((entry.hub_id, Cancel(run_id=entry.run.id)))
                    self._put(replace(entry, due_at=self._now + REPEAT_PAUSE))
                else:
                    self._put(replace(entry, cancel_until=None, due_at=None))

    def _serve(self, entry: Entry, ticket: Ticket, *, may_offer: bool) -> None:
        unanswered = ticket.phase is Phase.OFFERED
        if unanswered and ticket.expires_at and self._now < ticket.expires_at + ANSWER_GRACE:
            if self._is_due(entry):
                self._send(entry, ticket)
            return
        obstacle = self._obstacle(entry)
        # A run that the hub has turned away before is being held, and outlasts a silence.
        if unanswered and (obstacle or entry.cancel_until or ticket.attempt == 1):
            self._end(entry, RunStatus.UNCONFIRMED, "no_answer")
        elif obstacle:
            self._end(entry, RunStatus.FAILED, obstacle)
        elif ticket.phase is Phase.IN_LINE and not may_offer:
            self._put(replace(entry, due_at=entry.created_at + QUEUE_LIFE))
        elif ticket.phase is Phase.IN_LINE or self._is_due(entry):
            attempt, expires_at = ticket.attempt + 1, self._now + OFFER_LIFE
            self._send(
                entry, replace(ticket, phase=Phase.OFFERED, attempt=attempt, expires_at=expires_at)
            )

    def _obstacle(self, entry: Entry) -> str | None:
        if self._home.hub_id != entry.hub_id:
            return "hub_changed"
        if self._brief(entry.run).version != entry.run.routine_version:
            return "routine_changed"
        return "queue_expired" if self._now >= entry.created_at + QUEUE_LIFE else None

    def _send(self, entry: Entry, ticket: Ticket) -> None:
        assert ticket.expires_at
        if entry.cancel_until:
            self.messages.append((entry.hub_id, Cancel(run_id=entry.run.id)))
        # An expired copy starts nothing, and makes the hub say what became of the attempt.
        withdrawn = entry.cancel_until or self._obstacle(entry) not in (None, "queue_expired")
        offer = Offer(
            run_id=entry.run.id,
            attempt=ticket.attempt,
            routine_id=entry.run.routine_id,
            routine_version=entry.run.routine_version,
            cause=entry.run.cause,
            force=ticket.force,
            requested_at=entry.created_at,
            expires_at=entry.created_at - OFFER_LIFE if withdrawn else ticket.expires_at,
        )
        self.messages.append((entry.hub_id, offer))
        due_at = min(self._now + REPEAT_PAUSE, ticket.expires_at + ANSWER_GRACE)
        self._put(replace(entry, ticket=ticket, due_at=due_at))

    def _enter(self, request: Requested) -> None:
        version = self._home.routines[request.routine_id].version
        assert self._home.hub_id and version
        run = Run(
            id=request.run_id,
            routine_id=request.routine_id,
            routine_version=version,
            cause=request.start.cause,
            status=RunStatus.QUEUED,
        )
        position = max((ticket.position for _, ticket in self._line()), default=0) + 1
        ticket = Ticket(position, request.start.force)
        self._record(Entry(run, self._home.hub_id, self._now, ticket), run)

    def _cancel(self, entry: Entry) -> None:
        if entry.ticket and entry.ticket.phase is not Phase.OFFERED:
            self._end(entry, RunStatus.CANCELLED, "cancelled")
        elif not entry.run.status.finished:
            self._put(replace(entry, cancel_until=self._now + QUEUE_LIFE, due_at=self._now))

    def _hear_answer(self, entry: Entry, ticket: Ticket, answer: OfferAnswer) -> None:
        if answer.decision is Decision.ACCEPTED:
            running = entry.run.model_copy(update={"status": RunStatus.RUNNING})
            self._record(self._admitted(entry), running)
        elif answer.attempt != ticket.attempt or ticket.phase is not Phase.OFFERED:
            return
        elif entry.cancel_until or answer.reason == "cancelled":
            self._end(entry, RunStatus.CANCELLED, "cancelled")
        elif entry.run.cause in QUEUED_CAUSES and (
            answer.decision is Decision.BUSY or answer.reason == "offer_expired"
        ):
            held = replace(ticket, phase=Phase.TURNED_AWAY)
            self._put(replace(entry, ticket=held, due_at=self._now + BUSY_PAUSE))
        elif answer.decision is Decision.BUSY:
            self._end(entry, RunStatus.FAILED, "hub_busy")
        else:
            self._end(entry, RunStatus.FAILED, answer.reason or "refused")

    def _hear_report(self, hub_id: str, report: RunReport) -> None:
        run = report.run
        self.messages.append((hub_id, RunStored(run_id=run.id, sequence=report.sequence)))
        began = min(run.started_at or run.finished_at or self._now, self._now)
        entry = self.entries.get(run.id) or Entry(run, hub_id, began)
        stale = entry.sequence is not None and report.sequence <= entry.sequence
        # Of a hub that is lost, only a result is worth more than knowing that it is lost.
        lost = entry.run.reason == "hub_lost" and not run.status.finished
        if entry.hub_id == hub_id and not (stale or lost):
            entry = replace(self._admitted(entry), sequence=report.sequence)
            self._record(entry, run, report.condition)

    def _lose(self, lost: HubLost) -> None:
        for entry in list(self.entries.values()):
            owed = not entry.run.status.finished and (lost.deleted or not entry.ticket)
            if entry.hub_id == lost.hub_id and owed:
                self._end(entry, RunStatus.UNCONFIRMED, "hub_lost")

    def _admitted(self, entry: Entry) -> Entry:
        return replace(entry, ticket=None, due_at=self._now if entry.cancel_until else None)

    def _end(self, entry: Entry, status: RunStatus, reason: str | None) -> None:
        ending = {"status": status, "reason": reason, "finished_at": self._now}
        self._record(entry, entry.run.model_copy(update=ending))

    def _record(self, entry: Entry, run: Run, condition: int | None = None) -> None:
        brief = self._brief(run)
        entry = replace(entry, run=explained(run, brief, condition, self._home.thing_names))
        if run.status.finished:
            entry = replace(entry, ticket=None, cancel_until=None, due_at=None)
            told = notification(entry.run, brief)
            if told and told.kind not in entry.told:
                self.notifications.append(told)
                entry = replace(entry, told=(*entry.told, told.kind))
        self._put(entry)

    def _line(self) -> list[tuple[Entry, Ticket]]:
        line = [(entry, entry.ticket) for entry in self.entries.values() if entry.ticket]
        return sorted(line, key=lambda pair: pair[1].position)

    def _brief(self, run: Run) -> Brief:
        return self._home.routines.get(run.routine_id) or Brief(run.routine_id, None)

    def _is_due(self, entry: Entry) -> bool:
        return entry.due_at is not None and entry.due_at <= self._now

    def _put(self, entry: Entry) -> None:
        self.entries[entry.run.id] = entry
