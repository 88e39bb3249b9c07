"""When things happen at a place: daily times in its zone, and its sunrises and sunsets.

Instants are seconds since the Unix epoch. Nothing here reads a clock or the system's time zone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import lru_cache
from zoneinfo import ZoneInfo

from astral import Observer, sun

DAY = 86_400
# The sun's centre when its upper limb touches the horizon: 16' of radius and 34' of refraction.
HORIZON_DEGREES = -50 / 60
# Even at a pole the sun rises and sets once in this many days.
LONGEST_SEARCH = 370
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass(frozen=True, slots=True)
class Occurrence:
    """One firing of a calendar trigger. `number` identifies the firing, whatever the clock does
    later.
    """

    number: int
    """For a daily time or a sun event, this is the ordinal of its day."""
    at: int


def _first_second(before: int, after: int, holds: Callable[[int], bool]) -> int:
    while after - before > 1:
        middle = (before + after) // 2
        before, after = (before, middle) if holds(middle) else (middle, after)
    return after


def local_time(zone: str, instant: float) -> datetime:
    return datetime.fromtimestamp(instant, ZoneInfo(zone))


def daily_instant(zone: str, day: date, at: time) -> int:
    """The first instant at which the zone's clocks show `at` on `day`, or have jumped past it."""
    wanted = datetime.combine(day, at, ZoneInfo(zone))
    first, second = int(wanted.timestamp()), int(wanted.replace(fold=1).timestamp())
    if first <= second:
        return first
    # The clocks skipped this time, so its two interpretations lie either side of the change.
    offset_before = wanted.utcoffset()
    return _first_second(second, first, lambda t: local_time(zone, t).utcoffset() != offset_before)


def next_daily(zone: str, at: time, after: float) -> Occurrence:
    # Daylight saving may have pushed yesterday's last hour to the first instant of today, which
    # is then no longer ahead, so today is early enough to start from.
    day = local_time(zone, after).toordinal()
    while (instant := daily_instant(zone, date.fromordinal(day), at)) <= after:
        day += 1
    return Occurrence(day, instant)


def next_alarm(zone: str, at: time, offset: int, after: float) -> Occurrence:
    """Like `next_daily`, but moved by `offset` seconds. The number includes the time of day, so an
    alarm that is set to a new time can fire again on the same day.
    """
    daily = next_daily(zone, at, after - offset)
    return Occurrence(
        daily.number * DAY + at.hour * 3600 + at.minute * 60 + at.second, daily.at + offset
    )


def sun_is_up(latitude: float, longitude: float, instant: float) -> bool:
    moment = datetime.fromtimestamp(instant, UTC)
    height = sun.elevation(Observer(latitude, longitude), moment, with_refraction=False)
    return height > HORIZON_DEGREES


@lru_cache(maxsize=1024)
def sun_event(latitude: float, longitude: float, day: int, *, rising: bool) -> int | None:
    """The second at which `sun_is_up` changes, in the half day before or after `day`'s solar noon.

    Searching by height, not by date, finds each real event once wherever midnight falls, and
    makes a sunset trigger agree with a "sun is down" condition.
    """

    def noon(ordinal: int) -> int:
        return int(sun.noon(Observer(latitude, longitude), date.fromordinal(ordinal)).timestamp())

    def happened(instant: int) -> bool:
        return sun_is_up(latitude, longitude, instant) == rising

    midnight = (noon(day) + noon(day - 1 if rising else day + 1)) // 2
    start, end = sorted((midnight, noon(day)))
    if happened(start) or not happened(end):
        return None
    return _first_second(start, end, happened)


def next_sun(
    latitude: float, longitude: float, offset: int, after: float, *, rising: bool
) -> Occurrence | None:
    """The next sunrise or sunset, moved by `offset` seconds, that comes later than `after`."""
    first = _EPOCH + int((after - offset) // DAY) - 1
    for day in range(first, first + LONGEST_SEARCH):
        event = sun_event(latitude, longitude, day, rising=rising)
        if event is not None and event + offset > after:
            return Occurrence(day, event + offset)
    return None
