"""The hub's own core on a pretend clock, with all that lies outside it played here. No I/O."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from math import inf
from typing import Any

from pydantic_core import from_json

from hearthbeat_hub import route
from hearthbeat_hub.core.hub import Event, Hub, Signal
from hearthbeat_hub.core.observation.present_state import PresentState
from hearthbeat_hub.core.observation.things import ThingRecord
from hearthbeat_hub.core.platform import installer, outbox
from hearthbeat_hub.core.pump import pump
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.turn import Now
from hearthbeat_hub.journal.entries import Snapshot
from hearthbeat_hub.outward import Interests, OutwardRequest, RequestEnded
from hearthbeat_hub.rehearsal.simulated_home import SimulatedHome, SimulatedRoute
from hearthbeat_hub.routes import Routes
from hearthbeat_model import run_messages as runs
from hearthbeat_model import thing_messages as things
from hearthbeat_model.clock_messages import Echo, EchoReply
from hearthbeat_model.document import Message
from hearthbeat_model.rehearsal_messages import MOST_RUNS, Played, Rehearse
from hearthbeat_model.run import ActionResult, Cause, RunStatus
from hearthbeat_model.template_engine import Renderer
from hearthbeat_model.topics import Channel

# The most bytes that the listed runs may take together.
MOST_BYTES = 2**20


class _Core(Hub):
    """The hub's core, changed in two ways for a rehearsal.

    It can be told the verdicts that the journal holds, such as that a thing is offline, and it
    starts runs only inside the window.
    """

    def __init__(self, admits: Callable[[Occasion], bool], *given: Any, **named: Any) -> None:
        self._admits = admits
        super().__init__(*given, **named)

    @property
    def open_since(self) -> float:
        return min((it.run.occasion.due for it in self._runner.runs.values()), default=inf)

    def mark_offline(self, address: str) -> None:
        self._reachability.silent_for_a_day(address)

    def forget(self, address: str, field: str) -> None:
        self._things.forget(address, field)

    def date_changes(self, address: str, changed_at: Mapping[str, float]) -> None:
        self._things.known[address].changed_at.update(changed_at)

    def _trigger(self, routine_id: str, occasion: Occasion) -> bool:
        return self._admits(occasion) and super()._trigger(routine_id, occasion)


class Engine:
    """Drives a `_Core`, and plays its store and its platform.

    Times here are dates in seconds, and the core's steady time counts from `origin`.
    """

    def __init__(
        self,
        asked: Rehearse,
        present: PresentState,
        origin: float,
        render: Renderer,
        *,
        online: bool,
    ) -> None:
        """Unless `online` is set, the core runs as if disconnected, which saves sending each
        report.
        """
        self._online = online
        self.time = self._origin = origin
        self.played: list[Played] = []
        self.counts: Counter[RunStatus] = Counter()
        self._room = MOST_BYTES
        self._window = asked.start.timestamp(), asked.end.timestamp()
        self._render = render
        # The journal has the verdicts on things, and the core must not judge them again.
        plain = {"sleepy": False, "on_wall_switch": False}
        self._listings = {
            name: tuple(it.model_copy(update=plain) for it in listed)
            for name, listed in present.things.items()
        }
        self.home = SimulatedHome(
            (it for each in self._listings.values() for it in each), self._now
        )
        self.simulated_routes = {name: SimulatedRoute(self.home) for name in present.things}
        self._records = {installer.SET: asked.set.encode()}
        self._answers: deque[Event] = deque()
        self._starts = 0
        self._core: _Core | None = None

    @property
    def is_off(self) -> bool:
        return self._core is None

    @property
    def open_since(self) -> float:
        """When the oldest run that has not ended was triggered."""
        return self._core.open_since + self._origin if self._core else inf

    def next_due(self) -> float:
        due = self._core.next_due() if self._core else None
        return inf if due is None else due + self._origin

    def keep_rhythms(self, intervals: Mapping[str, str], skew: float) -> None:
        """Make `every` triggers fire in step with the saved routine, whose records these are."""
        for key, record in intervals.items():
            seconds = int(key.rpartition("/")[2])
            due = (json.loads(record)["due"] + skew - self._origin) % seconds
            self._records[key] = json.dumps({"due": due}).encode()

    def begin(self, snapshot: Snapshot) -> None:
        for address, state in self.home.states.items():
            state.update(snapshot.states.get(address, {}))
            known = ThingRecord(state=state, changed_at=self._steady(snapshot, address))
            self._records[f"thing/{address}"] = known.encode()
        self.start(snapshot.routes_down)
        for address in sorted(snapshot.offline & self.home.info.keys()):
            self.set_offline(address, offline=True)

    def start(self, routes_down: Iterable[str]) -> None:
        self._starts += 1
        self._routes, events = Routes(self.simulated_routes), list[Event]([Signal.CONNECTED])
        for name, listed in self._listings.items():
            self.simulated_routes[name].up = up = name not in routes_down
            updates: list[route.RouteEvent] = [route.InventoryChanged(listed)]
            updates += [route.RouteChanged(up=True)] if up else []
            events += self._routes.take(name, updates, 0)
        stored = dict(self._records)
        self._core = _Core(
            self._admits,
            "",
            self._routes,
            stored,
            self.now(),
            boot="-",
            seed=self._starts,
            render=self._render,
        )
        self.tell(*events)
        if not self._online:  # Disconnect only now, after the core has been told the time.
            self.tell(Signal.DISCONNECTED)

    def stop(self) -> None:
        self.tell(Signal.STOPPING)
        self._core = None

    def tell(self, *events: Event) -> None:
        while self._core and events:
            pump(self._core, self._routes, self, events, self.now())
            events = tuple(self._answers)
            self._answers.clear()

    def report(self, report: route.Reported) -> None:
        self.home.states[report.address].update(report.state)
        self.tell(report)

    def forget(self, address: str, field: str) -> None:
        self.home.states[address].pop(field, None)
        if self._core:
            self._core.forget(address, field)

    def set_offline(self, address: str, *, offline: bool) -> None:
        (self.home.offline.add if offline else self.home.offline.discard)(address)
        self.tell(Signal.TICK if offline else route.Heard(address))
        if offline and self._core:
            self._core.mark_offline(address)
            self.tell(Signal.TICK)

    def set_route(self, change: route.RouteChanged) -> None:
        self.simulated_routes[change.route].up = change.up
        self.tell(change)

    def take_up(self, address: str, snapshot: Snapshot, fields: Iterable[str]) -> None:
        """Set these fields as the snapshot has them, without that counting as a change."""
        state = snapshot.states.get(address, {})
        if updates := {field: state[field] for field in fields if field in state}:
            self.report(route.Reported(address, updates, standing=True))
            if self._core:
                dates = self._steady(snapshot, address)
                self._core.date_changes(address, {f: dates[f] for f in updates if f in dates})

    # What the pump calls

    def now(self) -> Now:
        return Now(self.time, self.time - self._origin)

    def save(self, records: Mapping[str, bytes | None], *, durable: bool) -> None:
        for key, record in records.items():
            if record is None:
                self._records.pop(key, None)
            elif key.startswith(outbox.PREFIX):
                self._keep(record)
            else:
                self._records[key] = record

    def load(self, prefix: str, limit: int) -> Mapping[str, bytes]:
        return {}  # Only the outbox is loaded this way, and a rehearsal keeps none.

    def send(self, channel: Channel, message: Message) -> None:
        if answer := self._answer_to(message):
            self._answers.append(answer)

    def reach(self, token: str, request: OutwardRequest) -> None:
        self._answers.append(RequestEnded(token, ActionResult.ACCEPTED))

    def listen(self, interests: Interests) -> None:
        """Does nothing: the journal has only what the live hub listened for."""

    def flush_route(self) -> None:
        """Does nothing: a rehearsal sends nothing to devices."""

    def _answer_to(self, message: Message) -> Event | None:
        """The platform's part: it stores all, and a connector does as it is asked."""
        match message:
            case things.States():
                return things.StatesStored(id=message.id)
            case runs.RunReport() if message.run.status.finished:
                return runs.RunStored(run_id=message.run.id, sequence=message.sequence)
            case Echo():
                return EchoReply(nonce=message.nonce, time=datetime.fromtimestamp(self.time, UTC))
            case runs.Notice():
                return runs.NoticeStored(id=message.id)
            case runs.EffectRequest():
                return runs.EffectAnswer(id=message.id, result=ActionResult.CONFIRMED)
            case runs.Receipt():
                return runs.ReceiptStored(version=message.version, crc=message.crc)
            case things.Inventory():
                return things.InventoryStored(id=message.id)
            case things.Health():
                return things.HealthStored(id=message.id)
            case _:
                return None

    def _keep(self, record: bytes) -> None:
        message = from_json(record)
        if message["type"] != "run":
            return
        self.counts[RunStatus(message["run"]["status"])] += 1
        if len(self.played) < MOST_RUNS and self._room > 0:
            self.played.append(played := Played.model_validate(message))
            self._room -= len(played.encode())

    def _admits(self, occasion: Occasion) -> bool:
        """Whether a trigger may start a run: it is in the window, and not the rehearsal's own
        start.
        """
        start, end = self._window
        is_real = occasion.cause is not Cause.START or self._starts > 1
        return is_real and start - 1e-5 <= occasion.due + self._origin < end - 1e-5

    def _now(self) -> float:
        return self.time

    def _steady(self, snapshot: Snapshot, address: str) -> dict[str, float]:
        return {f: at - self._origin for f, at in snapshot.changed_at.get(address, {}).items()}
