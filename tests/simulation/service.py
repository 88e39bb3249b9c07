"""The routines service's real cores, in a shell that keeps its tables in memory and can be killed.

Like the real one it commits and then sends, and a message that it was handling comes again.
"""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

from hearthbeat_model import run_messages as wire
from hearthbeat_model.connectors import SayOperation
from hearthbeat_model.document import Message
from hearthbeat_model.run import ActionResult
from hearthbeat_routines.core import admission, grants, installation, saving
from hearthbeat_routines.core.abilities import FULLEST
from hearthbeat_routines.core.compiler import Assessment, Compiled, compile_home
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.installation import Installation
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.results import Notification, RoutineBrief
from tests.simulation.auditor import Auditor, Books
from tests.simulation.crashes import Fuse, Killed
from tests.simulation.house import LAYOUT, SPEAKER
from tests.simulation.replies import acknowledgement
from tests.simulation.world import NOON, Alarm, World

DOWNTIMES = (*(0.2, 1, 4) * 7, 15, 15, 45, 700)
# How long the service gives its hubs to answer before its first sweep.
ROLL_CALL = 1.0


@dataclass
class Visit:
    """The tables as one transaction sees them, and what it will send."""

    now: datetime
    home: Installation
    definitions: Mapping[str, Definition]
    contents: Contents
    versions: Mapping[tuple[str, int], Assessment] = field(default_factory=dict)
    disabled_in: Mapping[str, int] = field(default_factory=dict)
    granted: grants.Grants = field(default_factory=dict)
    runs: Mapping[str, admission.RunEntry] = field(default_factory=dict)
    deleted_hubs: frozenset[str] = frozenset()
    changed: Sequence[admission.RunEntry] = ()
    notifications: Sequence[Notification] = ()
    messages: Sequence[tuple[str, Message]] = ()

    def install(self, given: installation.InstallationInput) -> None:
        before, outcome = self.home, installation.advance(self.home, self.contents, given, self.now)
        self.home, self.messages = outcome.facts, [*self.messages, *outcome.messages]
        self.granted = grants.revise(
            self.granted, self.contents, in_sync=self.home.in_sync, now=self.now
        )
        if before.holder and installation.was_reset(before, self.home):
            self.admit(admission.HubLost(before.holder, deleted=False))
        if isinstance(given, installation.Received):
            restored = bool(outcome.restored)
            self.admit(
                admission.Receipted(given.hub_id, given.receipt.runs, restored, given.arrived_at)
            )

    def admit(self, given: admission.AdmissionInput, run_id: str = "") -> None:
        everything = isinstance(given, admission.HubLost | admission.Receipted | admission.Tick)
        in_play = [
            entry
            for id, entry in self.runs.items()
            if entry.due_at or id == run_id or (everything and not entry.run.status.finished)
        ]
        briefs = {
            id: RoutineBrief(
                id, d.version, d.routine.urgent, disabled_in=self.disabled_in.get(id, 0)
            )
            for id, d in self.definitions.items()
        }
        home = admission.HomeContext(self.home.owner, briefs, LAYOUT, self.versions)
        outcome = admission.advance(in_play, home, given, self.now)
        self.runs = {**self.runs, **{entry.run.id: entry for entry in outcome.entries}}
        self.changed = [*self.changed, *outcome.entries]
        self.notifications = [*self.notifications, *outcome.notifications]
        self.messages = [*self.messages, *outcome.messages]
        if outcome.wants_receipt and (
            ask := installation.ask_for_receipt(self.home, self.contents)
        ):
            self.messages = [*self.messages, ask]

    def start(self, request: admission.Requested) -> None:
        if self.home.obstacle(request.routine_id) is None:
            self.admit(request)

    def cancel(self, run_id: str) -> None:
        self.admit(admission.CancelRequested(run_id), run_id)

    def save(self, edited: Definition) -> None:
        before = self.definitions
        compiled = saving.save(edited, [*before.values()], LAYOUT, self.home.limits, self.contents)
        if before[edited.id].routine.enabled and not edited.routine.enabled:
            self.disabled_in = {**self.disabled_in, edited.id: edited.version}
        self._edit({**before, edited.id: edited}, compiled)

    def delete(self, id: str) -> None:
        before = self.definitions
        compiled = saving.delete(id, [*before.values()], LAYOUT, self.home.limits, self.contents)
        self._edit({k: d for k, d in before.items() if k != id}, compiled)

    def call_the_roll(self) -> None:
        if question := installation.ask_for_receipt(self.home, self.contents):
            self.messages = [question]

    def assign(self, assignment: installation.Assignment) -> None:
        self.install(assignment)
        self.admit(admission.Tick())

    def delete_hub(self, hub_id: str) -> None:
        self.deleted_hubs |= {hub_id}
        self.install(installation.HubDeleted(hub_id))
        self.admit(admission.HubLost(hub_id))

    def sweep(self) -> None:
        if self.home.due_at and self.home.due_at <= self.now:
            self.install(installation.Tick())
        self.admit(admission.Tick())

    def _edit(self, definitions: Mapping[str, Definition], compiled: Compiled) -> None:
        self.definitions, self.contents = definitions, compiled.contents
        self.versions = {**self.versions, **_versions(definitions.values(), compiled)}
        self.install(installation.Tick())
        self.admit(admission.Tick())


def _versions(saved: Iterable[Definition], compiled: Compiled) -> dict[tuple[str, int], Assessment]:
    return {(d.id, d.version): compiled.assessments[d.id] for d in saved}


Work = Callable[[Visit], object]


class Service:
    def __init__(
        self,
        world: World,
        auditor: Auditor,
        definitions: Sequence[Definition],
        downlink: Callable[[str, Message], None],
    ) -> None:
        self.fuse = Fuse()
        self.clock_error = 0.0
        self.up = True
        self.backup: tuple[Visit, Books] | None = None
        self._restored = False
        self._world = world
        self._auditor = auditor
        self._downlink = downlink
        self._stream: deque[Work] = deque()
        self._alarm = Alarm(world, lambda: self.request(Visit.sweep))
        compiled = compile_home(definitions, LAYOUT, FULLEST)
        self.tables = Visit(
            self.now(),
            Installation("home", installation.Place(1, "UTC", 51.5, 0)),
            {definition.id: definition for definition in definitions},
            compiled.contents,
            _versions(definitions, compiled),
        )

    @property
    def at_rest(self) -> bool:
        settled = all(entry.run.status.finished for entry in self.tables.runs.values())
        return self.up and self.tables.home.in_sync and settled and self._next_due() is None

    def now(self) -> datetime:
        return datetime.fromtimestamp(NOON + self._world.now + self.clock_error, UTC)

    def request(self, work: Work) -> bool:
        """Do it now or never, and say whether the service lived to the end of it."""
        if self.up:
            try:
                self._visit(work)
            except Killed:
                self.die()
        return self.up

    def deliver(self, work: Work) -> None:
        """Do it at least once."""
        self._stream.append(work)
        self._consume()

    def receive(self, hub_id: str, data: bytes) -> None:
        self.deliver(partial(self._hear, hub_id, wire.RUNS_UP.validate_json(data), self.now()))

    def die(self) -> None:
        if self.up:
            self.up = False
            self._world.note("faults: platforms killed")
            self._world.after(self._world.dice.choice(DOWNTIMES), self._restart)

    def back_up(self) -> None:
        if not self._stream:
            self.backup = self.tables, self._auditor.books()

    def restore(self) -> None:
        if self.backup is None:
            return
        self._world.note("faults: platform restores")
        self.die()
        self.tables, books = self.backup
        self._auditor.restored(books)
        self._restored = True

    def _restart(self) -> None:
        self.up = True
        if self._restored:
            self._restored = not self.request(lambda visit: visit.admit(admission.Restored()))
        self.request(Visit.call_the_roll)
        self._alarm.set(ROLL_CALL)
        self._consume()

    def _consume(self) -> None:
        while self._stream and self.request(self._stream[0]):
            self._stream.popleft()

    def _visit(self, work: Work) -> None:
        visit = replace(self.tables, now=self.now(), changed=(), notifications=(), messages=())
        work(visit)
        self.fuse.burn()
        self.tables = visit
        for entry in visit.changed:
            self._auditor.recorded(entry.run)
        for notification in visit.notifications:
            self._auditor.told(notification)
        for hub_id, message in visit.messages:
            self.fuse.burn()
            if isinstance(message, wire.Chunk):
                self._auditor.issued(hub_id, message)
            self._downlink(hub_id, message)
        self.fuse.burn()
        if due := self._next_due():
            self._alarm.set((due - visit.now).total_seconds())

    def _next_due(self) -> datetime | None:
        dues = [self.tables.home.due_at, *(entry.due_at for entry in self.tables.runs.values())]
        return min(filter(None, dues), default=None)

    def _hear(self, hub_id: str, message: wire.RunsUp, arrived_at: datetime, visit: Visit) -> None:
        match message:
            case wire.Receipt():
                visit.install(installation.Received(hub_id, message, arrived_at))
            case wire.Free():
                visit.admit(admission.HubReady(hub_id))
            case wire.OfferAnswer():
                visit.admit(admission.Answered(hub_id, message))
            case wire.RunReport():
                reported = admission.Reported(hub_id, message, hub_id in visit.deleted_hubs)
                visit.admit(reported, message.run.id)
            case wire.EffectRequest(operation=SayOperation(text=text)):
                allowed = grants.allows(
                    visit.granted, message, visit.runs.get(message.run_id), visit.now
                )
                result = ActionResult.CONFIRMED if allowed else ActionResult.FAILED
                reason = None if allowed else "not_permitted"
                answer = wire.EffectAnswer(id=message.id, result=result, reason=reason)
                visit.messages = [(hub_id, answer)]
                self._auditor.answered(message.run_id, (SPEAKER, text))
            case _:
                reply = acknowledgement(message, visit.now)
                visit.messages = [(hub_id, reply)] if reply else []
