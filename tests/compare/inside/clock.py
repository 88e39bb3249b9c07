"""A pretend clock for Home Assistant, and an event loop with no threads and no sockets.

Import this before the rest of Home Assistant, which keeps its own references to the clock.
"""

import asyncio
import datetime
import time

from homeassistant.util import dt


class Loop(asyncio.BaseEventLoop):
    """Time passes only in `advance`. Having no threads, the process can fork."""

    def __init__(self):
        super().__init__()
        self._selector = self
        self._clock_resolution = 1e-6
        self.elapsed, self.origin = 0.0, time.time()
        self._until = 0.0

    def time(self):
        return self.elapsed

    def wall(self):
        return self.origin + self.elapsed

    def advance(self, until):
        self._until = until
        self.run_forever()

    def finish(self, coroutine):
        task = self.create_task(coroutine)
        self.advance(self.elapsed)
        return task.result()

    def cancel_timers(self):
        for timer in self._scheduled:
            timer.cancel()

    def next_due(self):
        return min((it.when() for it in self._scheduled if not it.cancelled()), default=None)

    def select(self, timeout):
        if timeout == 0:
            return
        if self.elapsed >= self._until:
            self.stop()
        elif timeout is None:
            self.elapsed = self._until
        else:
            # A timer that finds itself a rounding error early would wait again for ever.
            self.elapsed = min(self._until, self.elapsed + timeout + 1e-5)

    def run_in_executor(self, executor, function, *arguments):
        future = self.create_future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass


LOOP = Loop()
time.time = LOOP.wall
dt.utcnow = lambda: datetime.datetime.fromtimestamp(LOOP.wall(), datetime.UTC)
dt.now = lambda time_zone=None: dt.utcnow().astimezone(time_zone or dt.get_default_time_zone())
