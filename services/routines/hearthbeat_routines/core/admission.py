"""The life of a run on the platform: the queue, offers to the hub, cancels and results.

A start by hand is *offered* to the hub, which may accept it, refuse it or be busy. The run has a
`Ticket` until the hub accepts it or it ends. Runs with one of the `QUEUED_CAUSES` are offered one
at a time, oldest first. An offer is repeated until it is answered or expires, which is safe because
a hub runs each id only once. The hub's own result replaces whatever the platform concluded.

Once the hub has a run, a cancel is repeated for as long as the run is open. Only the hub's receipt,
which lists the runs that it still owes results for, can show that a result is lost, as after a
restore. A long silence is only a reason to ask for a receipt, since the hub may be cut off.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import assert_never

from hearthbeat_model.reasons import explain_run
from hearthbeat_model.routine import Description, RunsIn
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
from hearthbeat_routines.core import results, sanitizer, traces
from hearthbeat_routines.core.compiler import Assessment
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.results import UNKNOWN_ROUTINE, Notification, RoutineBrief

OFFER_LIFE = timedelta(seconds=30)
# How long after an offer expires its answer is awaited, in case the hub took it at the last moment.
ANSWER_GRACE = timedelta(seconds=3)
REPEAT_PAUSE = timedelta(seconds=3)
BUSY_PAUSE = timedelta(seconds=5)
QUEUE_LIFE = timedelta(minutes=10)
MAX_QUEUE = 256
# The longest pause between repeats. It can be long, because the receipt of a hub that reconnects
# prompts a repeat.
SLOWEST_REPEAT = timedelta(minutes=5)
# How long to wait for a report that was on its way when a receipt left its run out.
SETTLE_GRACE = timedelta(seconds=10)
# The longest that a run may take, apart from its waits.
LONGEST_SENDING = {RunsIn.LOCAL: timedelta(minutes=1), RunsIn.CLOUD: timedelta(minutes=12)}
LONGEST_WAITING = sanitizer.MAX_WAITS * sanitizer.LONGEST_WAIT

QUEUED_CAUSES = (Cause.MANUAL, Cause.VOICE)


class Phase(StrEnum):
    """Where a start stands: not yet offered, awaiting the hub's answer, or to be offered again."""

    IN_LINE = "in_line"
    OFFERED = "offered"
    TURNED_AWAY = "turned_away"


@dataclass(frozen=True)
class Ticket:
    """A run's place in its home's queue, until the hub accepts the run or it ends."""

    position: int
    force: bool
    phase: Phase = Phase.IN_LINE
    attempt: int = 0
    expires_at: datetime | None = None
    """When the latest offer expires."""
    behind_itself: bool = False
    """The hub is busy only with this same routine, so other routines' starts may pass."""


@dataclass(frozen=True)
class RunEntry:
    """A run as the platform knows it."""

    run: Run
    hub_id: str
    created_at: datetime
    ticket: Ticket | None = None
    sequence: int | None = None
    """The sequence number of the hub's latest report."""
    taken_at: datetime | None = None
    """When the platform first learned that the hub has the run."""
    cancel_reason: str = "cancelled"
    """Why the run is being cancelled. It applies only once the run has a `cancel_requested_at`."""
    ask_at: datetime | None = None
    """When to ask the hub for a receipt, unless the hub mentions the run first."""
    settle_at: datetime | None = None
    """When the run's result counts as lost, unless the hub mentions the run first."""
    told: tuple[str, ...] = ()
    """The kinds of notification already raised for the run."""
    due_at: datetime | None = None
    """When the run next needs a `Tick`.

    It is set while the run has a ticket, a pending cancel, an `ask_at` or a `settle_at`.
    """


@dataclass(frozen=True)
class HomeContext:
    """What `advance` needs to know about the home, apart from its runs."""

    hub_id: str | None
    """The hub that may run routines now."""
    routines: Mapping[str, RoutineBrief]
    """By id. It must include the routines that the entries and the input refer to."""
    layout: Layout = field(default_factory=Layout)
    """Gives the names of the things in a report."""
    versions: Mapping[tuple[str, int], Assessment] = field(default_factory=dict)
    """By routine id and version, for the runs that the hub's message is about."""

    def description(self, version: traces.Version) -> Description | None:
        return self.versions[version].description if version in self.versions else None


@dataclass(frozen=True)
class Tick:
    """Time has passed, or a routine or the hub has changed."""


@dataclass(frozen=True)
class Requested:
    """A start by hand. The caller has checked that the routine can run and the hub is online."""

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
    """The hub was deleted while this report was on its way, so no other report will follow."""


@dataclass(frozen=True)
class HubReady:
    """The hub has said that it is free to take another run."""

    hub_id: str


@dataclass(frozen=True)
class Receipted:
    """The hub has given a receipt, as it does when it connects."""

    hub_id: str
    runs: tuple[str, ...] | None
    """The runs that the hub still owes a result for. None if its receipt does not list them."""
    restored: bool = False
    """The receipt shows that the entries come from a backup."""
    arrived_at: datetime | None = None
    """When the receipt reached the broker."""


@dataclass(frozen=True)
class HubLost:
    """The hub was deleted, or has forgotten its runs."""

    hub_id: str
    deleted: bool = True


@dataclass(frozen=True)
class Restored:
    """The entries come from a backup."""


_FromHub = Answered | Reported | HubReady | Receipted
AdmissionInput = Tick | Requested | CancelRequested | _FromHub | HubLost | Restored


@dataclass(frozen=True)
class AdmissionOutcome:
    entries: tuple[RunEntry, ...]
    """The entries that are new or changed."""
    messages: tuple[tuple[str, RunsDown], ...]
    """Pairs of a hub's id and a message for it. Send them only after the entries are stored."""
    notifications: tuple[Notification, ...]
    wants_receipt: bool


def advance(
    entries: Iterable[RunEntry], home: HomeContext, input: AdmissionInput, now: datetime
) -> AdmissionOutcome:
    """Apply one input to a home's runs, and then do whatever is due.

    `entries` must include the home's runs that have a `due_at`, and the runs that the input is
    about. A receipt, a lost hub and a `Tick` after an edit are about all open runs.
    """
    before = {entry.run.id: entry for entry in entries}
    turn = _Turn(dict(before), home, now)
    turn.learn(input)
    turn.serve()
    changed = tuple(entry for id, entry in turn.entries.items() if entry != before.get(id))
    return AdmissionOutcome(
        changed, tuple(turn.messages), tuple(turn.notifications), turn.wants_receipt
    )


class _Turn:
    """The working state of one call of `advance`."""

    def __init__(self, entries: dict[str, RunEntry], home: HomeContext, now: datetime) -> None:
        self.entries = entries
        self.messages: list[tuple[str, RunsDown]] = []
        self.notifications: list[Notification] = []
        self.wants_receipt = False
        self._home = home
        self._now = now

    def learn(self, input: AdmissionInput) -> None:
        match input:
            case Tick():
                pass
            case Requested():
                self._enter(input)
            case CancelRequested():
                self._cancel(self.entries[input.run_id], "cancelled")
            case Answered():
                entry = self.entries.get(input.answer.run_id)
                if entry and entry.ticket and entry.hub_id == input.hub_id:
                    self._hear_answer(entry, entry.ticket, input.answer)
            case Reported():
                self._hear_report(input.hub_id, input.report)
                if input.hub_deleted:
                    self._lose(HubLost(input.hub_id))
            case HubReady():
                self._try_again(input.hub_id)
            case Receipted():
                self._hear_receipt(input)
                self._try_again(input.hub_id)
            case HubLost():
                self._lose(input)
            case Restored():
                for entry, _ in self._line():
                    self._end(entry, RunStatus.UNCONFIRMED, "restored")
            case _:
                assert_never(input)

    def serve(self) -> None:
        """Move the queue on, and then check on each run that the hub has."""
        blocked, running = False, set[str]()
        for entry, ticket in self._line():
            routine_id = entry.run.routine_id
            in_turn = entry.run.cause in QUEUED_CAUSES and self._brief(entry.run).takes_turns
            self._serve(
                entry, ticket, may_offer=not (in_turn and (blocked or routine_id in running))
            )
            if in_turn and self.entries[entry.run.id].ticket:
                if ticket.behind_itself:
                    running.add(routine_id)
                blocked |= routine_id not in running
        for entry in list(self.entries.values()):
            if not (entry.ticket or entry.run.status.finished):
                reason = self._brief(entry.run).withdrawal(entry.run)
                if reason and not entry.run.cancel_requested_at:
                    self._cancel(entry, reason)
                self._follow(self.entries[entry.run.id])

    def _follow(self, entry: RunEntry) -> None:
        """For a run that the hub has: repeat its cancel, ask for a receipt, or give it up."""
        if not self._is_due(entry):
            return
        if entry.settle_at and entry.settle_at <= self._now:
            self._end(entry, RunStatus.UNCONFIRMED, "result_lost")
            return
        again = None
        if asked := entry.run.cancel_requested_at:
            self.messages.append((entry.hub_id, Cancel(run_id=entry.run.id)))
            again = self._now + min(max((self._now - asked) / 4, REPEAT_PAUSE), SLOWEST_REPEAT)
        if entry.ask_at and entry.ask_at <= self._now:
            self.wants_receipt |= entry.hub_id == self._home.hub_id
            entry = replace(entry, ask_at=self._now + SLOWEST_REPEAT)
        dues = filter(None, (again, entry.ask_at, entry.settle_at))
        self._put(replace(entry, due_at=min(dues, default=None)))

    def _serve(self, entry: RunEntry, ticket: Ticket, *, may_offer: bool) -> None:
        """For a queued run: offer it, repeat the offer, leave it waiting, or end it."""
        unanswered = ticket.phase is Phase.OFFERED
        if unanswered and ticket.expires_at and self._now < ticket.expires_at + ANSWER_GRACE:
            if self._is_due(entry):
                self._send(entry, ticket)
            return
        obstacle = self._obstacle(entry)
        # Silence ends a run on its first offer. A run that the hub has turned away before stays
        # queued.
        if unanswered and (obstacle or entry.run.cancel_requested_at or ticket.attempt == 1):
            self._end(entry, RunStatus.UNCONFIRMED, "no_answer")
        elif obstacle:
            held_up = ticket.behind_itself and obstacle == "queue_expired"
            self._end(entry, RunStatus.FAILED, obstacle, behind_itself=held_up)
        elif ticket.phase is Phase.IN_LINE and not may_offer:
            self._put(replace(entry, due_at=entry.created_at + QUEUE_LIFE))
        elif ticket.phase is Phase.IN_LINE or self._is_due(entry):
            attempt, expires_at = ticket.attempt + 1, self._now + OFFER_LIFE
            self._send(
                entry, replace(ticket, phase=Phase.OFFERED, attempt=attempt, expires_at=expires_at)
            )

    def _obstacle(self, entry: RunEntry) -> str | None:
        if self._home.hub_id != entry.hub_id:
            return "hub_changed"
        if self._brief(entry.run).version != entry.run.routine_version:
            return "routine_changed"
        return "queue_expired" if self._now >= entry.created_at + QUEUE_LIFE else None

    def _send(self, entry: RunEntry, ticket: Ticket) -> None:
        assert ticket.expires_at
        if entry.run.cancel_requested_at:
            self.messages.append((entry.hub_id, Cancel(run_id=entry.run.id)))
        # A withdrawn offer is sent as already expired. That starts nothing, and makes the hub say
        # what became of the attempt.
        overtaken = self._obstacle(entry) not in (None, "queue_expired")
        withdrawn = entry.run.cancel_requested_at or overtaken
        offer = Offer(
            run_id=entry.run.id,
            attempt=ticket.attempt,
            routine_id=entry.run.routine_id,
            routine_version=entry.run.routine_version,
            cause=entry.run.cause,
            force=ticket.force,
            trigger_id=entry.run.trigger_id,
            requested_at=entry.created_at,
            expires_at=entry.created_at - OFFER_LIFE if withdrawn else ticket.expires_at,
        )
        self.messages.append((entry.hub_id, offer))
        due_at = min(self._now + REPEAT_PAUSE, ticket.expires_at + ANSWER_GRACE)
        self._put(replace(entry, ticket=ticket, due_at=due_at))

    def _enter(self, request: Requested) -> None:
        brief = self._home.routines[request.routine_id]
        assert self._home.hub_id and brief.version
        run = Run(
            id=request.run_id,
            routine_id=request.routine_id,
            routine_version=brief.version,
            shadow=brief.shadow,
            cause=request.start.cause,
            status=RunStatus.QUEUED,
            triggered_at=self._now,
            trigger_id=request.start.trigger_id,
        )
        position = max((ticket.position for _, ticket in self._line()), default=0) + 1
        ticket = Ticket(position, request.start.force)
        self._record(RunEntry(run, self._home.hub_id, self._now, ticket), run)

    def _cancel(self, entry: RunEntry, reason: str) -> None:
        if entry.ticket and entry.ticket.phase is not Phase.OFFERED:
            # The cancel makes the hub refuse this id, in case a restore brings the run back.
            self.messages.append((entry.hub_id, Cancel(run_id=entry.run.id)))
            self._end(entry, RunStatus.CANCELLED, "cancelled")
        elif entry.run.cancel_requested_at and not entry.run.status.finished:
            self._put(replace(entry, due_at=self._now))
        elif not entry.run.status.finished:
            asked = entry.run.model_copy(update={"cancel_requested_at": self._now})
            self._record(replace(entry, cancel_reason=reason, due_at=self._now), asked)

    def _try_again(self, hub_id: str) -> None:
        for entry, ticket in self._line():
            if entry.hub_id == hub_id and ticket.phase is Phase.TURNED_AWAY:
                self._put(replace(entry, due_at=self._now))

    def _hear_receipt(self, input: Receipted) -> None:
        owed = set(input.runs or ())
        open_runs = [
            entry
            for entry in self.entries.values()
            if entry.hub_id == input.hub_id and not entry.run.status.finished
        ]
        for entry in open_runs:
            if entry.run.id in owed:
                self._put(entry if entry.ticket else self._heard_of(entry))
            elif not entry.ticket:
                self._put(replace(self._unlisted(entry, input), due_at=self._now))
            elif input.restored:
                self._end(entry, RunStatus.UNCONFIRMED, "restored")

    def _unlisted(self, entry: RunEntry, input: Receipted) -> RunEntry:
        """Decide when to ask again about, or give up on, a run that a receipt does not list."""
        soon = self._now + SETTLE_GRACE
        if input.runs is None and not input.restored and self._now < self._latest_end(entry):
            return replace(entry, ask_at=self._latest_end(entry))
        if entry.taken_at and input.arrived_at and input.arrived_at < entry.taken_at:
            return replace(entry, ask_at=soon)  # The receipt may be older than the run.
        return replace(entry, ask_at=None, settle_at=entry.settle_at or soon)

    def _latest_end(self, entry: RunEntry) -> datetime:
        """The time by which the run must have ended."""
        run = entry.run
        version = self._home.versions.get((run.routine_id, run.routine_version))
        # The platform's own times count too, because the hub's clock may be slow.
        start = max(filter(None, (run.started_at, entry.taken_at, entry.created_at)))
        if run.status is RunStatus.QUEUED:
            start += QUEUE_LIFE
        seconds = version.wait_seconds if version else 0
        waits = timedelta(seconds=min(seconds, LONGEST_WAITING.total_seconds()))
        return start + waits + LONGEST_SENDING[version.runs_in if version else RunsIn.CLOUD]

    def _hear_answer(self, entry: RunEntry, ticket: Ticket, answer: OfferAnswer) -> None:
        if answer.decision is Decision.ACCEPTED:
            delay = max(0, round((self._now - entry.created_at).total_seconds(), 1))
            running = {"status": RunStatus.RUNNING, "delay_seconds": delay}
            entry = self._heard_of(replace(entry, run=entry.run.model_copy(update=running)))
            # A hub also answers "accepted" for a run that it finished before a restore. No report
            # follows then, so a receipt must be asked for.
            entry = replace(entry, ask_at=self._latest_end(entry), due_at=self._now)
            self._record(entry, entry.run)
        elif answer.attempt != ticket.attempt or ticket.phase is not Phase.OFFERED:
            return
        elif entry.run.cancel_requested_at or answer.reason == "cancelled":
            self._end(entry, RunStatus.CANCELLED, "cancelled")
        elif entry.run.cause in QUEUED_CAUSES and (
            answer.decision is Decision.BUSY or answer.reason == "offer_expired"
        ):
            behind_itself = answer.reason == "routine_running"
            held = replace(ticket, phase=Phase.TURNED_AWAY, behind_itself=behind_itself)
            self._put(replace(entry, ticket=held, due_at=self._now + BUSY_PAUSE))
        elif answer.decision is Decision.BUSY:
            behind_itself = answer.reason == "routine_running"
            self._end(entry, RunStatus.FAILED, "hub_busy", behind_itself=behind_itself)
        else:
            self._end(entry, RunStatus.FAILED, answer.reason or "refused")

    def _hear_report(self, hub_id: str, report: RunReport) -> None:
        run = report.run
        self.messages.append((hub_id, RunStored(run_id=run.id, sequence=report.sequence)))
        began = min(run.started_at or run.finished_at or self._now, self._now)
        if (entry := self.entries.get(run.id)) is None:
            unasked = run.model_copy(update={"cancel_requested_at": None, "delay_seconds": None})
            entry = RunEntry(unasked, hub_id, began)
        # A run that ended as `hub_lost` is changed only by a final result, not by a progress
        # report.
        lost = entry.run.reason == "hub_lost" and not run.status.finished
        revived = report.sequence == entry.sequence and entry.run.reason == "result_lost"
        stale = entry.sequence is not None and report.sequence <= entry.sequence and not revived
        if entry.hub_id == hub_id and not (stale or lost):
            self._take(entry, report)
        elif entry.hub_id == hub_id and (entry.ask_at or entry.settle_at):
            self._put(self._heard_of(entry))

    def _take(self, entry: RunEntry, report: RunReport) -> None:
        run, known = report.run, entry.run
        layout = self._home.layout
        description = self._home.description((run.routine_id, run.routine_version))
        kept: dict[str, object] = {
            "triggered_at": run.triggered_at or known.triggered_at,
            "delay_seconds": self._delay(run, known),
            "cancel_requested_at": known.cancel_requested_at,
        }
        if run.reason == "cancelled":
            kept["reason"] = entry.cancel_reason
        run = results.named(run.model_copy(update=kept), description, layout)
        run = traces.worded(run, self._home.description, layout)
        condition = None
        if report.condition is not None and run.reason == "condition_failed":
            condition = results.failed_condition(report.condition, run, description, layout)
        self._record(replace(self._heard_of(entry), sequence=report.sequence), run, condition)

    def _delay(self, run: Run, known: Run) -> float | None:
        """How late the run started, by a single clock if possible: the hub's, or the platform's."""
        if run.started_at is None or not (run.steps or run.status is RunStatus.RUNNING):
            return None
        if run.triggered_at is None and known.delay_seconds is not None:
            return known.delay_seconds
        if run.triggered_at:
            delay = run.started_at - run.triggered_at
        elif known.triggered_at:
            delay = min(run.started_at, self._now) - known.triggered_at
        else:
            return None
        return max(0, round(delay.total_seconds(), 1))

    def _lose(self, lost: HubLost) -> None:
        for entry in list(self.entries.values()):
            owed = not entry.run.status.finished and (lost.deleted or not entry.ticket)
            if entry.hub_id == lost.hub_id and owed:
                self._end(entry, RunStatus.UNCONFIRMED, "hub_lost")

    def _heard_of(self, entry: RunEntry) -> RunEntry:
        """The entry once the hub is known to have the run: out of the queue, and not overdue."""
        due_at = self._now if entry.run.cancel_requested_at else None
        taken_at = entry.taken_at or self._now
        return replace(
            entry, ticket=None, taken_at=taken_at, ask_at=None, settle_at=None, due_at=due_at
        )

    def _end(
        self, entry: RunEntry, status: RunStatus, reason: str, *, behind_itself: bool = False
    ) -> None:
        ending = {"status": status, "reason": reason, "finished_at": self._now}
        cause = explain_run("routine_running") if behind_itself else None
        self._record(entry, entry.run.model_copy(update=ending), cause)

    def _record(self, entry: RunEntry, run: Run, cause: str | None = None) -> None:
        brief = self._brief(run)
        entry = replace(entry, run=results.explained(run, self._home.routines, cause))
        if run.status.finished:
            entry = replace(entry, ticket=None, ask_at=None, settle_at=None, due_at=None)
            told = results.notification(entry.run, brief)
            if told and told.kind not in entry.told:
                self.notifications.append(told)
                entry = replace(entry, told=(*entry.told, told.kind))
        self._put(entry)

    def _line(self) -> list[tuple[RunEntry, Ticket]]:
        """The queued runs, oldest first."""
        line = [(entry, entry.ticket) for entry in self.entries.values() if entry.ticket]
        return sorted(line, key=lambda pair: pair[1].position)

    def _brief(self, run: Run) -> RoutineBrief:
        return self._home.routines.get(run.routine_id, UNKNOWN_ROUTINE)

    def _is_due(self, entry: RunEntry) -> bool:
        return entry.due_at is not None and entry.due_at <= self._now

    def _put(self, entry: RunEntry) -> None:
        self.entries[entry.run.id] = entry
