"""Gaps: the spans of time in which the platform was not listening.

A device's silence counts only outside them. Ingest sends a tick through every stream each second,
so a long pause between two ticks is a gap. So is a mass disconnect.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

LONGEST_TICK_INTERVAL = timedelta(seconds=5).total_seconds()
# A mass disconnect is more than `MASS_DEVICES` goodbyes within this window, if that is also more
# than one in `MASS_ONE_IN` of the connected devices.
MASS_WINDOW = timedelta(seconds=10).total_seconds()
MASS_DEVICES = 100
MASS_ONE_IN = 10


class Span(NamedTuple):
    start: float
    end: float


def joined(spans: Iterable[Span]) -> list[Span]:
    """Sort spans and make one of any that touch."""
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.start <= result[-1].end:
            result[-1] = Span(result[-1].start, max(result[-1].end, span.end))
        else:
            result.append(span)
    return result


def ending_after(spans: Sequence[Span], time: float) -> Iterator[Span]:
    """Walk joined spans, from the first that ends after a time."""
    first = bisect_right(spans, time, key=lambda span: span.end)
    return (spans[index] for index in range(first, len(spans)))


def when_elapsed(spans: Sequence[Span], start: float, seconds: float) -> float:
    """Find when so many seconds outside the joined spans have passed."""
    for span in ending_after(spans, start):
        if start + seconds <= span.start:
            break
        seconds -= max(0.0, span.start - start)
        start = span.end
    return start + seconds


@dataclass(frozen=True)
class ListeningRecord:
    """How far the platform has read its streams, and the gaps before then."""

    # Every stream has been read up to this time: the earliest of the streams' latest ticks.
    heard_to: float
    # Sorted and not touching, as `joined` gives them.
    gaps: Sequence[Span] = ()

    def present(self, clock: float) -> float:
        """Give the time to judge by: `heard_to`, or the reader's clock if the ticks are behind."""
        return clock if clock - self.heard_to > LONGEST_TICK_INTERVAL else self.heard_to


def gaps_between(ticks: Sequence[float]) -> list[Span]:
    return [Span(*pair) for pair in pairwise(ticks) if pair[1] - pair[0] > LONGEST_TICK_INTERVAL]


def clock_setback(ticks: Sequence[float]) -> float:
    """Say how far the clock was put back in the course of these ticks."""
    steps = (before - after for before, after in pairwise(ticks))
    return sum(step for step in steps if step > LONGEST_TICK_INTERVAL)


def mass_disconnects(goodbyes: Sequence[float], connected: int) -> list[Span]:
    """Find where too many sessions ended together for the devices to be the cause."""
    too_many = max(MASS_DEVICES, connected // MASS_ONE_IN)
    times = sorted(goodbyes)
    windows = map(Span, times, times[too_many:])
    return joined(window for window in windows if window.end - window.start <= MASS_WINDOW)
