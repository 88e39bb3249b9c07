"""Judging a routine's `only` list, at the property's place and time."""

from collections.abc import Sequence
from typing import assert_never

from hearthbeat_hub.core.clocks import almanac
from hearthbeat_hub.core.clocks.clock import Clock
from hearthbeat_hub.core.running.plan import Condition, StateTest
from hearthbeat_hub.core.triggers.watches import Watches
from hearthbeat_model.installed import Daylight, Days, InstalledSet, Window
from hearthbeat_model.routine import Day, in_window

# A timer may fire a rounding error short of the very second that a condition names.
_ROUNDING = 0.002


def first_failing(
    conditions: Sequence[Condition], home: InstalledSet, watches: Watches, clock: Clock
) -> int | None:
    """An unknown time satisfies no condition, as an unknown reading does not."""
    wall = clock.wall + _ROUNDING

    def passes(condition: Condition) -> bool:
        if not (clock.tells_the_time or isinstance(condition, StateTest)):
            return False
        match condition:
            case Window():
                moment = almanac.local_time(home.zone, wall).time()
                return in_window(moment, condition.after, condition.before)
            case Days():
                return tuple(Day)[almanac.local_time(home.zone, wall).weekday()] in condition.days
            case Daylight():
                return almanac.sun_is_up(home.latitude, home.longitude, wall) == condition.up
            case StateTest():
                return watches.holds(condition)
            case _:
                assert_never(condition)

    return next((n for n, condition in enumerate(conditions) if not passes(condition)), None)
