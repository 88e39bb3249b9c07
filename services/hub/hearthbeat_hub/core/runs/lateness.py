"""Counts the time that a run loses at its barriers. A run that is too late may not unlock."""

from datetime import timedelta

from hearthbeat_hub.core.runs.record import RunPosition
from hearthbeat_hub.core.turn import Turn

PULSE = timedelta(seconds=2).total_seconds()
LONGEST_GAP = timedelta(seconds=3).total_seconds()


class Lateness:
    """Adds to a strand's lateness the time for which the hub stalled while the strand waited.

    Waiting for an answer is part of the routine, and makes it no later. But an answer has no due
    time to measure against, so a timer fires every `PULSE`, and a long gap shows a stall.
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
        """Count all the time since the run last moved as lateness."""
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
