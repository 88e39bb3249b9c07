"""The checks on when things happen, by true time."""

from collections.abc import Sequence

from tests.simulation.author import LONGEST_HOLD
from tests.simulation.checks import Actor, Check, Violation
from tests.simulation.script import Line
from tests.simulation.world import World

# 30 s of lateness, and 2 s between the route's round trip and the write.
LATEST_UNLOCK = 32.1
LATEST_TIMED_RUN = 610.1
# A hub knows the platform's time to within half of a 10 s echo, and lets its own be 2 s off that.
ECHO_ERROR = 12.0


class Punctuality:
    def __init__(self, world: World) -> None:
        self._world = world
        self.asked_at: dict[str, float] = {}
        """The time of each start by hand and each command."""
        self.platform_error = 0.0
        """The furthest that the platform's clock has been from true time."""

    @property
    def downtime_error(self) -> float:
        """A power cut is measured between two readings of the platform's clock."""
        return 2 * (self.platform_error + ECHO_ERROR)

    def timed_run(self, actor: Actor) -> None:
        if actor.occasion is not None:
            slack, late = self.platform_error + ECHO_ERROR, actor.born - actor.occasion
            if not -slack <= late <= LATEST_TIMED_RUN + slack:
                raise Violation(Check.CLOCK, f"{actor} is {late:.0f} s from its time")

    def run_unlocks(self, actor: Actor, before: Sequence[Line], *, rebooted: bool) -> None:
        occasion = self.asked_at.get(actor.run_id, actor.occasion)
        if occasion is None:
            return
        allowed = LATEST_UNLOCK + sum(line.longest for line in before)
        allowed += {
            **dict.fromkeys(("button", "mqtt", "event"), 0),
            **dict.fromkeys(("state", "change", "template"), LONGEST_HOLD),
            "time": self.platform_error + ECHO_ERROR,
        }.get(actor.cause, 2 * self.platform_error)
        self._check(actor, occasion + allowed + self.downtime_error * rebooted)

    def command_unlocks(self, id: str) -> None:
        self._check(
            f"the command {id}", self.asked_at[id] + LATEST_UNLOCK + 2 * self.platform_error
        )

    def _check(self, who: object, latest: float) -> None:
        self._world.note("acts: unlocks")
        if (over := self._world.now - latest) > 0:
            raise Violation(Check.LATE, f"{who} unlocked {over:.0f} s after its last moment")
