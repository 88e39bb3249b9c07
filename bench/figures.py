"""What a measure gives, and the meters that several share."""

import asyncio
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import psutil

Figures = dict[str, float]

# Processes count as quiet below this share of a core, plus a little for each process.
QUIET_SHARE, QUIET_SHARE_EACH = 0.06, 0.02


def theirs(figures: Figures) -> Figures:
    """The same figures, named as Home Assistant's."""
    return {f"their_{key}": value for key, value in figures.items()}


def percentile(samples: Sequence[float], rank: int) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[rank - 1]


def milliseconds_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


class Usage:
    """What some processes use, with their children."""

    def __init__(self, *pids: int) -> None:
        self._parents = [psutil.Process(pid) for pid in pids]

    def seconds(self) -> float:
        """CPU seconds. A child that has ended counts towards its parent."""
        return self._total(lambda process: sum(process.cpu_times()[:4]))

    def megabytes(self) -> float:
        return self._total(lambda process: process.memory_info().rss) / 1e6

    def kilobytes_written(self) -> float:
        """A page counts each time that it has to go to the disk again."""
        return self._total(lambda process: process.io_counters().write_bytes) / 1e3

    async def share_of_a_core(self, seconds: float) -> float:
        before = self.seconds()
        await asyncio.sleep(seconds)
        return (self.seconds() - before) / seconds

    async def until_quiet(self, seconds: float = 1) -> None:
        quiet = QUIET_SHARE + QUIET_SHARE_EACH * len(self._parents)
        async with asyncio.timeout(300):
            while await self.share_of_a_core(seconds) > quiet:
                pass

    @contextmanager
    def on_one_core(self) -> Iterator[None]:
        cores = os.sched_getaffinity(0)
        self._confine({max(cores)})
        try:
            yield
        finally:
            self._confine(cores)

    def _confine(self, cores: set[int]) -> None:
        for process in self._processes():
            for thread in process.threads():
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(thread.id, cores)

    def _processes(self) -> list[psutil.Process]:
        return [*self._parents, *(c for p in self._parents for c in p.children(recursive=True))]

    def _total(self, read: Callable[[psutil.Process], float]) -> float:
        total = 0.0
        for process in self._processes():
            with suppress(psutil.NoSuchProcess):
                total += read(process)
        return total
