"""A sleepy thing's usual interval between messages. Times are listening time (`silences.py`)."""

from datetime import timedelta
from typing import NamedTuple

from hearthbeat_model.state import Capability
from hearthbeat_model.thing_messages import ThingInfo

# The usual interval is the longest of this week and the last.
WEEK = timedelta(days=7).total_seconds()
DAY = timedelta(days=1).total_seconds()
FEWEST_GAPS = 8
# A sensor may lose a message or two and be well.
TIMES_THE_USUAL = 4
SOONEST = timedelta(minutes=30).total_seconds()
# On the first day the limit is longer. No night has been seen yet, and at night a sensor that
# reports changes has little to say.
SOONEST_ON_THE_FIRST_DAY = timedelta(hours=3).total_seconds()
_WAITS_FOR_PEOPLE = {"sensor.occupancy", "sensor.open", "sensor.vibration"}


class Rhythm(NamedTuple):
    first_heard: float
    gaps: int = 0
    longest: float = 0
    longest_last_week: float = 0

    def heard(self, before: float, now: float) -> "Rhythm":
        gap = now - before
        # The thing was dead, or keeps to no interval, so start again.
        if gap >= DAY:
            return Rhythm(now)
        gaps = min(self.gaps + 1, FEWEST_GAPS)
        if (now - self.first_heard) // WEEK > (before - self.first_heard) // WEEK:
            return Rhythm(self.first_heard, gaps, gap, self.longest)
        return self._replace(gaps=gaps, longest=max(self.longest, gap))

    def overdue_after(self, thing: ThingInfo, last_heard: float) -> float | None:
        """The seconds of silence after which the thing is overdue, or None if too
        little is known.
        """
        first_day = last_heard - self.first_heard < DAY
        by_people = Capability.BUTTON in thing.capabilities or _WAITS_FOR_PEOPLE & {*thing.readings}
        if self.gaps < FEWEST_GAPS or (first_day and by_people):
            return None
        usual = max(self.longest, self.longest_last_week)
        return max(TIMES_THE_USUAL * usual, SOONEST_ON_THE_FIRST_DAY if first_day else SOONEST)
