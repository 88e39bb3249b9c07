"""What a template reads as `now` and `sun`, and whether the sun counts as up, at the home."""

from datetime import UTC, datetime, time

from astral import Observer, sun
from pydantic import JsonValue

from hearthbeat_hub.core.clocks import almanac
from hearthbeat_model.installed import Daylight, InstalledSet
from hearthbeat_model.routine import Day


def now_at(home: InstalledSet, wall: float) -> dict[str, JsonValue]:
    local = almanac.local_time(home.zone, wall)
    parts = ("year", "month", "day", "hour", "minute", "second")
    return {
        **{part: getattr(local, part) for part in parts},
        "weekday": tuple(Day)[local.weekday()].value,
        "date": local.date().isoformat(),
        "time": f"{local:%H:%M}",
        "timestamp": int(wall),
        "zone": home.zone,
    }


def sun_at(home: InstalledSet, wall: float) -> dict[str, JsonValue]:
    """The value of `sun`. On a day with no sunrise or no sunset, that key is missing."""
    place, moment = Observer(home.latitude, home.longitude), datetime.fromtimestamp(wall, UTC)
    found: dict[str, JsonValue] = {
        "up": almanac.sun_is_up(home.latitude, home.longitude, wall),
        "elevation": round(sun.elevation(place, moment, with_refraction=False), 2),
        "azimuth": round(sun.azimuth(place, moment), 2),
    }
    today = almanac.local_time(home.zone, wall).date()
    midnight = almanac.daily_instant(home.zone, today, time())
    for name, rising in (("sunrise", True), ("sunset", False)):
        event = almanac.next_sun(home.latitude, home.longitude, 0, midnight, rising=rising)
        if event and (local := almanac.local_time(home.zone, event.at)).date() == today:
            found[name] = f"{local:%H:%M}"
    return found


def counts_as_day(home: InstalledSet, test: Daylight, wall: float) -> bool:
    """Whether it is day, when sunrise and sunset are moved by the test's offsets.

    A day runs from a moved sunrise to the moved sunset that follows the real sunrise.
    """
    rise, down = test.rise * 60, test.set * 60
    place = home.latitude, home.longitude
    if rise == down:
        return almanac.sun_is_up(*place, wall - rise)
    # The day has begun if the sun rose before one moment, and lasts if it sets after the other.
    risen_by, sets_after = wall - rise, wall - down
    if risen_by <= sets_after and not almanac.sun_is_up(*place, risen_by):
        return False
    if risen_by > sets_after and almanac.sun_is_up(*place, sets_after):
        return True
    rising = risen_by > sets_after
    event = almanac.next_sun(*place, 0, min(risen_by, sets_after), rising=rising)
    between = event is not None and event.at <= max(risen_by, sets_after)
    return between == rising
