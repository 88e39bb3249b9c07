"""One field's readings in time: joining them, and summing them up in pieces and buckets.

Times are microseconds since 1970. A value holds until the next, and None says that none does.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import mul, sub
from typing import NamedTuple

from hearthbeat_liveness.core.spans import Span, without
from hearthbeat_model.state import Value

SECOND = 10**6
HOUR = 3600 * SECOND
# A report that is dated by its age gets a slightly different time each time that it is repeated.
SAME_MOMENT = 400_000


class Series(NamedTuple):
    times: list[int]
    values: list[Value | None]

    def between(self, since: int, until: int) -> "Series":
        first, last = bisect_left(self.times, since), bisect_left(self.times, until)
        return Series(self.times[first:last], self.values[first:last])


class IncomingReading(NamedTuple):
    at: int
    value: Value | None
    may_be_repeat: bool = False


class Piece(NamedTuple):
    """A summary of consecutive readings. A None is a piece by itself."""

    start: int
    end: int
    readings: int
    last: Value | None
    low: float | None = None
    mean: float | None = None
    high: float | None = None


def joined(old: Series, new: Sequence[IncomingReading]) -> Series:
    """Merge new readings into a series. A reading that arrives twice is kept once."""
    known = {at: value for at, value, may_be_repeat in new if not may_be_repeat}
    known.update(zip(old.times, old.values, strict=True))
    times = sorted(known)
    for at, value, may_be_repeat in new:
        if may_be_repeat and at not in known:
            near = times[
                bisect_left(times, at - SAME_MOMENT) : bisect_left(times, at + SAME_MOMENT)
            ]
            if all(known[other] != value for other in near):
                known[at] = value
                insort(times, at)
    return Series(times, [known[at] for at in times])


def next_hour(at: int) -> int:
    return at - at % HOUR + HOUR


def in_pieces(series: Series, next_cut: Callable[[int], int] = next_hour) -> Iterator[Piece]:
    times, values = series
    first = 0
    while first < len(times):
        after = bisect_left(times, next_cut(times[first]), first)
        some = values[first:after]
        if None in some:
            after = first + max(some.index(None), 1)
        yield _piece(times[first:after], values[first:after])
        first = after


def _piece(times: list[int], values: Sequence[Value | None]) -> Piece:
    start, end, last = times[0], times[-1], values[-1]
    if last is None:
        return Piece(start, end, 0, None)
    if str in set(map(type, values)):
        return Piece(start, end, len(times), last)
    numbers: Sequence[float] = values  # type: ignore[assignment]
    area = sum(map(mul, numbers, map(sub, times[1:], times)))
    mean = area / (end - start) if end > start else numbers[0]
    return Piece(start, end, len(times), last, min(numbers), mean, max(numbers))


@dataclass(frozen=True)
class Grid:
    """Buckets of one width, from `origin`. Only what lies in `window` counts."""

    window: Span
    origin: int
    width: int

    @classmethod
    def of(cls, window: Span, points: int, *, hourly: bool) -> "Grid":
        origin, unit = (window.start - window.start % HOUR, HOUR) if hourly else (window.start, 1)
        return cls(window, origin, -((origin - window.end) // (points * unit)) * unit)

    def start_of(self, at: int) -> int:
        return at - (at - self.origin) % self.width


@dataclass
class Bucket:
    at: int
    last: Value
    readings: int = 0
    low: float | None = None
    high: float | None = None
    _area: float = 0
    _weight: float = 0

    @property
    def mean(self) -> float | None:
        if self.low is None or self.high is None:
            return None
        return min(max(float(f"{self._area / self._weight:.9g}"), self.low), self.high)

    def add(self, piece: Piece, last: Value) -> None:
        self.last, self.readings = last, self.readings + piece.readings
        if piece.low is not None and piece.mean is not None and piece.high is not None:
            self.low = piece.low if self.low is None else min(self.low, piece.low)
            self.high = piece.high if self.high is None else max(self.high, piece.high)
            # A lone reading inside a gap holds for no time, and still has a mean.
            weight = piece.end - piece.start or 1e-6
            self._area += piece.mean * weight
            self._weight += weight


def in_buckets(
    pieces: Sequence[Piece], grid: Grid, held: Callable[[Span], Iterable[Span]]
) -> list[Bucket]:
    """The buckets in which anything is known.

    `held` gives the parts of a span in which a value holds. `pieces` are in order, none crosses a
    bucket's edge, and the first may be before the window.
    """
    buckets: dict[int, Bucket] = {}
    since, until = grid.window

    def add(piece: Piece, last: Value) -> None:
        at = grid.start_of(max(piece.start, since))
        if at not in buckets:
            buckets[at] = Bucket(max(at, since), last)
        buckets[at].add(piece, last)

    for piece, then in _with_ends(pieces, until):
        if (last := piece.last) is None:
            continue
        if piece.end >= since:
            add(piece, last)
        number = None if isinstance(last, str) else last
        for start, end in held(Span(max(piece.end, since), then)):
            while start < end:
                cut = min(grid.start_of(start) + grid.width, end)
                add(Piece(start, cut, 0, last, number, number, number), last)
                start = cut
    return list(buckets.values())


def unknown_in(pieces: Sequence[Piece], window: Span) -> list[Span]:
    """The spans with no known value: before the first reading, and after each None."""
    first = pieces[0].start if pieces else window.end
    spans = [Span(p.start, then) for p, then in _with_ends(pieces, window.end) if p.last is None]
    before = [Span(-1, window.start)]
    return [it for span in [Span(window.start, first), *spans] for it in without(span, before)]


def _with_ends(pieces: Sequence[Piece], until: int) -> Iterator[tuple[Piece, int]]:
    return zip(pieces, [*(piece.start for piece in pieces[1:]), until], strict=False)
