"""Named timers. Setting a name again moves its timer; those due together fire in the order set."""

import heapq
from collections.abc import Callable, Hashable
from typing import NamedTuple


class _Timer(NamedTuple):
    due: float
    order: int
    name: Hashable
    action: Callable[[], None]


class Timers:
    def __init__(self) -> None:
        self._live: dict[Hashable, _Timer] = {}
        self._heap: list[_Timer] = []
        self._order = 0

    def __contains__(self, name: Hashable) -> bool:
        return name in self._live

    def set(self, name: Hashable, due: float, action: Callable[[], None]) -> None:
        self._order += 1
        timer = self._live[name] = _Timer(due, self._order, name, action)
        heapq.heappush(self._heap, timer)
        # Cancelled timers stay in the heap, and must not pile up behind a distant live one.
        if len(self._heap) > 2 * len(self._live) + 64:
            self._heap = sorted(self._live.values())

    def cancel(self, name: Hashable) -> None:
        self._live.pop(name, None)

    def next_due(self) -> float | None:
        while self._heap and self._live.get(self._heap[0].name) is not self._heap[0]:
            heapq.heappop(self._heap)
        return self._heap[0].due if self._heap else None

    def fire_next(self, now: float) -> bool:
        """Fire the earliest timer if it is due, and say whether it was."""
        due = self.next_due()
        if due is None or due > now:
            return False
        timer = heapq.heappop(self._heap)
        del self._live[timer.name]
        timer.action()
        return True
