"""What a measure gives, and the meters that several share."""

import asyncio
import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

import psutil

Figures = dict[str, float]


class OursAndTheirs(NamedTuple):
    ours: Figures
    theirs: Figures


def percentile(samples: Sequence[float], rank: int) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[rank - 1]


def milliseconds_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


class Usage:
    """The processor time and memory of some processes, with their children."""

    def __init__(self, *pids: int) -> None:
        parents = [psutil.Process(pid) for pid in pids]
        self._processes = [*parents, *(c for p in parents for c in p.children(recursive=True))]

    def seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self._processes)

    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self._processes) / 1e6

    async def share_of_a_core(self, seconds: float) -> float:
        before = self.seconds()
        await asyncio.sleep(seconds)
        return (self.seconds() - before) / seconds

    async def until_quiet(self, seconds: float = 2) -> None:
        async with asyncio.timeout(300):
            while await self.share_of_a_core(seconds) > 0.06:
                pass
