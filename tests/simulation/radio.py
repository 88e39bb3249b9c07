"""A hub's route to the house. It keeps the promises of `Route`, as the Zigbee2MQTT driver does."""

from collections import deque
from collections.abc import Callable, Sequence

from hearthbeat_hub.route import READ_SECONDS, OwnerMark, Pong, ReadFinished, Reported, RouteEvent
from hearthbeat_model.state import ReadOutcome, State, Value
from tests.simulation.house import House, Mood
from tests.simulation.world import World

ANSWER_DELAY = 0.1
PING_DELAY = 0.01


class Radio:
    def __init__(self, world: World, house: House, hear: Callable[..., object]) -> None:
        self._world = world
        self._house = house
        self._hear = hear
        self.up = False
        self.unsent: deque[tuple[str, State]] = deque()

    def write(self, address: str, set: State, now: float) -> list[RouteEvent]:
        self.unsent.append((address, set))
        return []

    def read(self, token: str, address: str, fields: Sequence[str], now: float) -> list[RouteEvent]:
        device = self._house.devices[address]

        def answer() -> None:
            if self.up and device.mood is not Mood.SILENT:
                end = ReadFinished(token, address, ReadOutcome.STATE, device.state)
                self._hear(Reported(address, device.state), end)
            else:
                end = ReadFinished(token, address, ReadOutcome.NO_ANSWER, {}, "no_answer")
                self._world.after(READ_SECONDS - ANSWER_DELAY, lambda: self._hear(end))

        self._world.after(ANSWER_DELAY, answer)
        return []

    def ping(self, token: str, now: float) -> list[RouteEvent]:
        self._world.after(PING_DELAY, lambda: self._hear(Pong(token, self.up)))
        return []

    def fade_seconds(self, address: str) -> float:
        return 0

    def matches(self, address: str, field: str, wanted: Value, reported: Value) -> bool:
        return wanted == reported

    def trusts_already_so(self, address: str) -> bool:
        return address != "heater"

    def device_of(self, address: str) -> str:
        return address

    def mark_owner(self, mark: OwnerMark) -> None:
        self._house.keep_mark(mark)

    def tick(self, now: float) -> list[RouteEvent]:
        return []

    def next_due(self) -> float | None:
        return None
