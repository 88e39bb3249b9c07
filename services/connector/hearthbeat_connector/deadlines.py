"""Whether a job may still be started, on a machine whose clock may be wrong.

A job's `seconds_left` was true when the platform sent it. If this process was paused or the answer
was held up on its way, it is too large. So the job's deadline is also judged on the platform's
clock, as learned from earlier answers.
"""

from collections import deque
from datetime import datetime, timedelta

from hearthbeat_model.connectors import Job

# An HTTP `Date` has whole seconds, and servers renew it once a second.
DATE_LAG = timedelta(seconds=2)


class PlatformClock:
    def __init__(self) -> None:
        # How far the platform's clock was ahead of this one, in recent answers. A slow answer
        # understates that, so the largest counts. Only a few are kept, so that a clock that is
        # reset is soon learned.
        self._leads: deque[timedelta] = deque(maxlen=4)

    def heard(self, date: datetime, now: datetime) -> None:
        self._leads.append(date - now)

    def latest_start(self, job: Job, received: datetime) -> datetime:
        """The latest time at which the job may be started, on this machine's clock."""
        by_duration = received + timedelta(seconds=job.seconds_left)
        return min([by_duration, *(job.deadline - lead - DATE_LAG for lead in self._leads)])
