"""Something that can stand still: a hub, its route or its link."""

from collections import deque

from tests.simulation.world import Action, World


class Stall:
    """What comes to it while it stands still is kept, and done in order when it wakes."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._holds = 0
        self._kept: deque[Action] = deque()

    @property
    def on(self) -> bool:
        return self._holds > 0

    def then(self, action: Action) -> None:
        if self._holds or self._kept:
            self._kept.append(action)
        else:
            action()

    def begin(self, seconds: float) -> None:
        self._holds += 1
        self._world.after(seconds, self._end)

    def sit_out(self, seconds: float) -> None:
        """Stand still in the middle of a call, while the rest of the world goes on."""
        self._holds += 1
        self._world.run(seconds)
        self._world.after(0, self._end)

    def forget(self) -> None:
        self._kept.clear()

    def _end(self) -> None:
        self._holds -= 1
        while self._kept and not self._holds:
            self._kept.popleft()()
