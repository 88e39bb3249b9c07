"""Counting the time that a run loses at its barriers, which decides whether it may still unlock."""

from datetime import timedelta

from hearthbeat_hub.core.runs.record import RunPosition
from hearthbeat_hub.core.turn import Turn

PULSE = timedelta(seconds=2).total_seconds()
LONGEST_GAP = timedelta(seconds=3).total_seconds()


class Lateness:
    """Waiting for an answer is the routine's own doing, but only while the hub is there to hear it.

    An answer has no due time to be late against, so a pulse shows whether the hub stood still.
    """

    def __init__(self, turn: Turn, position: RunPosition) -> None:
        self._turn = turn
        self._position = position
        self._pulse_at: float | None = None
        self.moved_at = turn.now
        """When the run last began a step, or got a write or an effect through."""

    def moved(self) -> None:
        self.moved_at = self._turn.now

    def held_up(self) -> None:
        """The time since it last moved is lost."""
        self._position.late += self._turn.now - self.moved_at
        self.moved()

    def watch_for_stalls(self, *, waiting: bool) -> None:
        """Count any stall since the last call, and go on watching while the run is `waiting`."""
        turn = self._turn
        if self._pulse_at is not None and (gap := turn.now - self._pulse_at) > LONGEST_GAP:
            self._position.late += gap
        if waiting:
            self._pulse_at = turn.now
            turn.timers.set(self, turn.now + PULSE, lambda: self.watch_for_stalls(waiting=True))
        elif self._pulse_at is not None:
            self._pulse_at = None
            turn.timers.cancel(self)
