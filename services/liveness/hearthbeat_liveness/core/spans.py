"""Stretches of time, in microseconds since 1970."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import NamedTuple

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Span(NamedTuple):
    start: int
    end: int


def length_of(time: timedelta) -> int:
    return time // _MICROSECOND


def moment_of(date: datetime) -> int:
    return (date - _EPOCH) // _MICROSECOND


def date_of(moment: int) -> datetime:
    return _EPOCH + moment * _MICROSECOND


def united(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that touch or overlap joined."""
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.start <= result[-1].end:
            result[-1] = Span(result[-1].start, max(result[-1].end, span.end))
        elif span.start < span.end:
            result.append(span)
    return result


def without(span: Span, others: Sequence[Span]) -> Iterator[Span]:
    """The parts of `span` outside `others`, which must come from `united`."""
    start = span.start
    for index in range(bisect_right(others, start, key=attrgetter("end")), len(others)):
        other = others[index]
        if other.start >= span.end:
            break
        if start < other.start:
            yield Span(start, other.start)
        start = other.end
    if start < span.end:
        yield Span(start, span.end)


def within(window: Span, spans: Iterable[Span]) -> list[Span]:
    return united(Span(max(it.start, window.start), min(it.end, window.end)) for it in spans)
