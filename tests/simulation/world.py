"""What every part of one simulation shares: true time, the dice, and a tally of what happened."""

import heapq
import random
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import count

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC).timestamp()

Action = Callable[[], object]


class World:
    def __init__(self, seed: int, log: Callable[[str], object] | None) -> None:
        self.dice = random.Random(seed)
        self.now = 0.0
        """Seconds since `NOON`."""
        self.tally: Counter[str] = Counter()
        self._log = log
        self._agenda: list[tuple[float, int, Action]] = []
        self._order = count()

    def chance(self, probability: float) -> bool:
        return self.dice.random() < probability

    def after(self, seconds: float, action: Action) -> None:
        heapq.heappush(self._agenda, (self.now + max(seconds, 0), next(self._order), action))

    def run(self, seconds: float) -> None:
        end = self.now + seconds
        while self._agenda and self._agenda[0][0] <= end:
            self.now, _, action = heapq.heappop(self._agenda)
            action()
        # An action may itself have run the world past the end.
        self.now = max(self.now, end)

    def note(self, what: str, *details: object) -> None:
        self.tally[what] += 1
        if self._log:
            self._log(" ".join([f"{self.now:9.3f} {what}", *map(str, details)]))


class Alarm:
    """One timer, which is left to ring early rather than be moved."""

    def __init__(self, world: World, ring: Action) -> None:
        self._world = world
        self._ring = ring
        self._due: float | None = None

    def set(self, seconds: float) -> None:
        due = self._world.now + seconds
        if self._due is None or due < self._due - 1e-6:
            self._due = due
            self._world.after(seconds + 1e-5, lambda: self._fire(due))

    def _fire(self, due: float) -> None:
        if due == self._due:
            self._due = None
            self._ring()
