"""A hub's route to the house. It keeps the promises of `Route`, as the Zigbee2MQTT driver does."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from hearthbeat_hub.route import (
    READ_SECONDS,
    OwnerMark,
    Pong,
    ReadFinished,
    Reported,
    RouteEvent,
)
from hearthbeat_model.state import ReadOutcome, State, Value
from tests.simulation.house import BLIND, House, Mood
from tests.simulation.stall import Stall
from tests.simulation.world import Action, World

ANSWER_DELAY = 0.1
PING_DELAY = 0.01
PING_WAIT = 2.0


class Radio:
    def __init__(
        self, world: World, house: House, bridge: Stall, hub: Stall, hear: Callable[..., object]
    ) -> None:
        self._world = world
        self._house = house
        self._bridge = bridge
        self._hub = hub
        self._hear = hear
        self._open: set[str] = set()
        self.up = False
        self.unsent: deque[tuple[str, State]] = deque()

    def overhear(self, event: RouteEvent) -> None:
        said_at = self._world.now
        if self.up:
            self._towards_the_hub(lambda: self._hear(self._aged(event, said_at)))

    def write(
        self, address: str, set: State, now: float, fade: float | None = None
    ) -> list[RouteEvent]:
        self.unsent.append((address, set))
        return []

    def read(self, token: str, address: str, fields: Sequence[str], now: float) -> list[RouteEvent]:
        world, device = self._world, self._house.devices[address]
        outcome = ReadOutcome.BUSY

        def ask() -> None:
            nonlocal outcome
            if self.up and device.mood is not Mood.SILENT:
                report, said_at = Reported(address, device.state), world.now
                self._towards_the_hub(lambda: answer(report, said_at))
            else:
                outcome = ReadOutcome.NO_ANSWER

        def answer(report: Reported, said_at: float) -> None:
            if said_at == world.now and self._close(token):
                self._hear(report, ReadFinished(token, address, ReadOutcome.STATE, report.state))
            else:
                self._hear(self._aged(report, said_at))

        self._begin(token, READ_SECONDS, lambda: ReadFinished(token, address, outcome, {}, outcome))
        self._bridge.then(lambda: world.after(ANSWER_DELAY, ask))
        return []

    def ping(self, token: str, now: float) -> list[RouteEvent]:
        world, asked_at = self._world, self._world.now

        def answer() -> None:
            if self._close(token):
                self._hear(Pong(token, self.up and world.now - asked_at <= PING_WAIT))

        self._begin(token, PING_WAIT, lambda: Pong(token, answered=False))
        self._bridge.then(lambda: world.after(PING_DELAY, lambda: self._towards_the_hub(answer)))
        return []

    def fade_seconds(self, address: str) -> float:
        return 0

    def matches(self, address: str, field: str, wanted: Value, reported: Value) -> bool:
        return wanted == reported

    def trusts_already_so(self, address: str) -> bool:
        return address not in ("heater", BLIND)

    def device_of(self, address: str) -> str:
        return address

    def mark_owner(self, mark: OwnerMark) -> None:
        self._house.keep_mark(mark)

    def tick(self, now: float) -> list[RouteEvent]:
        return []

    def next_due(self) -> float | None:
        return None

    def _towards_the_hub(self, action: Action) -> None:
        self._bridge.then(lambda: self._hub.then(action))

    def _aged(self, event: RouteEvent, said_at: float) -> RouteEvent:
        age = self._world.now - said_at
        return replace(event, max_age=age) if age and hasattr(event, "max_age") else event

    def _begin(self, token: str, seconds: float, failure: Callable[[], RouteEvent]) -> None:
        def give_up() -> None:
            if self._close(token):
                self._hear(failure())

        self._open.add(token)
        self._world.after(seconds, lambda: self._hub.then(give_up))

    def _close(self, token: str) -> bool:
        was_open = token in self._open
        self._open.discard(token)
        return was_open
