"""When a cron expression is next due in a zone, by the same rules as a daily time."""

from datetime import UTC

from cronsim import CronSim

from hearthbeat_hub.core.clocks.almanac import Occurrence, daily_instant, local_time

_HOURS_IN_A_DAY = 24


def next_cron(zone: str, expression: str, after: float) -> Occurrence | None:
    """The next occurrence, numbered by its minute, or None if there is none in fifty years.

    An expression that names every hour keeps firing through an hour that daylight saving repeats.
    Any other names times of day, and each of those fires once on each date.
    """
    moment = local_time(zone, after)
    times_of_day = CronSim(expression, moment.replace(tzinfo=None))
    if len(times_of_day.hours) == _HOURS_IN_A_DAY:
        minute, _, *days = expression.split()
        for found in CronSim(" ".join([minute, "*", *days]), moment):
            if (instant := int(found.timestamp())) > after:
                return Occurrence(instant // 60, instant)
        return None
    for found in times_of_day:
        if (instant := daily_instant(zone, found.date(), found.time())) > after:
            return Occurrence(int(found.replace(tzinfo=UTC).timestamp()) // 60, instant)
    return None
