"""Answers a query on one field: a page of its readings, or buckets for a graph."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, TypeAdapter
from pydantic_core import to_json
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.ingest.v1.ingest_pb2 import ListGapsRequest
from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis import paging
from hearthbeat_chassis.errors import INVALID
from hearthbeat_chassis.times import from_timestamp, to_timestamp
from hearthbeat_liveness.core import series as rules
from hearthbeat_liveness.core.clock import SKEW
from hearthbeat_liveness.core.series import HOUR, SECOND, Bucket, Grid, Piece, Series
from hearthbeat_liveness.core.spans import Span, date_of, moment_of, united, within, without
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.readings import chunks, gaps, packer
from hearthbeat_liveness.store.home import Store
from hearthbeat_liveness.tables import reading_chunks
from hearthbeat_model.past_readings import MOST_ITEMS, MOST_POINTS, PRESS, WHOLE_FOR
from hearthbeat_model.state import capability_of
from hearthbeat_records import history

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub

# A graph of more readings than this is made from hourly summaries, so that it stays quick.
MOST_UNPACKED = 100_000
# An hourly graph still unpacks up to this many chunks, in which a gap begins or ends.
MOST_AT_EDGES = 16
# The most text in one page, which keeps the page within the limit on an RPC's answer.
MOST_CHARACTERS = 300_000

_NEVER = 2**56
_Item = dict[str, object]
_AFTER: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=0, lt=_NEVER)])


class _Repacked(Exception):
    """A chunk was written anew between two statements."""


@dataclass
class _Field:
    connection: AsyncConnection
    thing: Thing
    name: str
    now: int
    out_of_reach: list[Span]

    async def heads(self, window: Span) -> list[Any]:
        return await chunks.in_window(self.connection, self.thing.id, self.name, window)

    async def has_readings(self) -> bool:
        return bool(await self.heads(Span(_NEVER, _NEVER)))

    async def whole(self, heads: Sequence[Any]) -> dict[int, Series]:
        found = await chunks.whole(self.connection, self.thing.id, self.name, heads)
        if any(len(found.get(it.first_at, ((),))[0]) != it.readings for it in heads):
            raise _Repacked
        return found

    def held(self, span: Span) -> Iterable[Span]:
        if self.name == PRESS:
            return ()
        return without(Span(span.start, min(span.end, self.now)), self.out_of_reach)

    def gaps(self, pieces: Sequence[Piece], window: Span) -> list[Span]:
        unknown = [] if self.name == PRESS else rules.unknown_in(pieces, window)
        return within(Span(window.start, min(window.end, self.now)), [*self.out_of_reach, *unknown])

    async def standing(self, window: Span) -> Series:
        """The present state as one reading, for a field not reported since readings began."""
        value, at = self.thing.state.get(self.name), self.thing.state_updated_at
        if times := self.thing.field_times.get(self.name):
            at = min(date_of(int(times[1] * SECOND)), at) if at else None
        if value is None or at is None or await self.has_readings():
            return Series([], [])
        return Series([moment_of(at)], [value]).between(0, window.end)


async def answer(
    store: Store,
    ingest: "IngestServiceAsyncStub",
    thing: Thing,
    request: pb.GetReadingsRequest,
    retention: timedelta,
) -> bytes:
    """Answer the request with a `Readings` document, as JSON."""
    await packer.catch_up(store, thing.home_id)
    now = store.now()
    asked = _asked(request, now)
    after = paging.after(request.page, _AFTER) or 0
    start = max(asked.start, moment_of(now - retention), after)
    # A hub's clock may be a little ahead, and its latest reading must not be left out.
    open_ended = not (request.points or request.HasField("until"))
    window = Span(start, max(start, moment_of(now + SKEW) if open_ended else asked.end))
    outages = await ingest.ListGaps(ListGapsRequest(since=to_timestamp(date_of(start))))
    platform_away = [
        Span(gap.start.ToMicroseconds(), gap.end.ToMicroseconds()) for gap in outages.gaps
    ]
    async with store.read() as connection:
        out_of_reach = await gaps.of_thing(connection, thing, window, platform_away)
        field = _Field(connection, thing, request.field, moment_of(now), out_of_reach)
        if not await _is_of_thing(field):
            kinds = ", ".join(thing.traits.capabilities)
            raise INVALID("field", why=f"must be a field of one of the thing's kinds: {kinds}")
        while True:
            try:
                if request.points:
                    found = await _graph(field, asked, window, request.points)
                else:
                    found = await _page(field, window, request.page.size or MOST_ITEMS)
            except _Repacked:
                continue
            return to_json({"since": date_of(asked.start), "until": date_of(asked.end)} | found)


async def fields_of(store: Store, thing: Thing) -> list[str]:
    await packer.catch_up(store, thing.home_id)
    column = reading_chunks.c
    names = select(column.field).where(column.thing_id == thing.id).distinct()
    async with store.read() as connection:
        return sorted(await connection.scalars(names))


def _asked(request: pb.GetReadingsRequest, now: datetime) -> Span:
    if not 0 <= request.points <= MOST_POINTS:
        raise INVALID("points", why=f"must be from 1 to {MOST_POINTS}")
    if not 0 <= request.page.size <= MOST_ITEMS:
        raise INVALID("pageSize", why=f"must be from 1 to {MOST_ITEMS}")
    if request.points and request.page.token:
        raise INVALID("pageToken", why="cannot be given with points, which come in one page")
    until = from_timestamp(request.until) if request.HasField("until") else now
    since = until - history.DEFAULT_WINDOW
    if request.HasField("since"):
        since = from_timestamp(request.since)
    if since > until and request.HasField("until"):
        raise INVALID("since", why="must not be after until")
    return Span(moment_of(since), moment_of(max(since, until)))


async def _is_of_thing(field: _Field) -> bool:
    return (
        capability_of(field.name) in field.thing.traits.capabilities
        or field.name in field.thing.state
        or await field.has_readings()
    )


async def _graph(field: _Field, asked: Span, window: Span, points: int) -> _Item:
    if window.start == window.end:
        return _found([], [])
    heads = await field.heads(window)
    inside = [head for head in heads if head.last_at >= window.start]
    is_hourly = sum(head.readings for head in inside) > MOST_UNPACKED or not all(
        head.is_whole for head in inside
    )
    laid = Grid.of(asked, points, hourly=is_hourly)
    grid = Grid(window, laid.origin, laid.width)
    pieces = await _pieces(field, heads, grid, only_at_edges=is_hourly)
    buckets = rules.in_buckets(pieces, grid, field.held)
    return _found(map(_bucket, buckets), field.gaps(pieces, window), seconds=grid.width / SECOND)


async def _pieces(
    field: _Field, heads: Sequence[Any], grid: Grid, *, only_at_edges: bool
) -> list[Piece]:
    window = grid.window
    edges = sorted({*window, *(edge for gap in field.out_of_reach for edge in gap)})

    def has_edge(head: Any) -> bool:
        return bisect_right(edges, head.first_at) != bisect_right(edges, head.last_at)

    def next_cut(at: int) -> int:
        return min(grid.start_of(at) + grid.width, edges[bisect_right(edges, at)])

    wanted = [head for head in heads if head.is_whole and head.last_at >= window.start]
    if only_at_edges:
        wanted = [head for head in wanted if has_edge(head)]
        wanted = wanted[:1] + wanted[1:][-MOST_AT_EDGES:]
    whole = await field.whole(wanted)
    pieces: list[Piece] = []
    for head in heads:
        if series := whole.get(head.first_at):
            pieces += rules.in_pieces(_with_last_before(series, window), next_cut)
        else:
            pieces += (piece for piece in chunks.hours_of(head) if piece.start < window.end)
    return pieces or list(rules.in_pieces(await field.standing(window)))


def _with_last_before(series: Series, window: Span) -> Series:
    before = bisect_left(series.times, window.start) - 1
    return series.between(series.times[max(before, 0)], window.end)


async def _page(field: _Field, window: Span, size: int) -> _Item:
    """One page: hourly summaries where single readings are no longer kept, and then readings."""
    oldest_whole = moment_of(date_of(field.now) - WHOLE_FOR) // HOUR * HOUR
    turn = min(max(oldest_whole, window.start), window.end)
    items: list[tuple[int, _Item]] = []
    unknown: list[Span] = []
    if window.start < turn:
        old = Span(window.start, turn)
        grid = Grid(old, 0, HOUR)
        pieces = await _pieces(field, await field.heads(old), grid, only_at_edges=True)
        buckets = rules.in_buckets(pieces, grid, field.held)
        items += ((bucket.at, _bucket(bucket)) for bucket in buckets if bucket.readings)
        unknown += field.gaps(pieces, old)

    recent = Span(turn, window.end)
    series = await _first_readings(field, recent, size + 1)
    unknown += field.gaps(list(rules.in_pieces(series)), recent)
    characters = 0
    for at, value in zip(*series.between(*recent), strict=True):
        items.append((at, {"at": date_of(at), "value": value}))
        characters += len(value) if isinstance(value, str) else 0
        if characters > MOST_CHARACTERS:
            size = min(size, len(items) - 1)
            break
    end = items[size][0] if len(items) > size else window.end
    token = paging.token_for(end) if len(items) > size else ""
    page = (item for _, item in items[:size])
    return _found(page, within(Span(window.start, end), unknown), token=token)


async def _first_readings(field: _Field, window: Span, least: int) -> Series:
    """The last reading before the window, then `least` readings or more, if there are so many."""
    series, wanted, count = Series([], []), [], 0
    for head in await field.heads(window):
        if head.last_at < window.start:
            *_, last = chunks.hours_of(head)
            series = Series([last.end], [last.last])
        elif head.is_whole and count < least:
            wanted.append(head)
            count += head.readings if head.first_at >= window.start else 0
    for _, part in sorted((await field.whole(wanted)).items()):
        times, values = _with_last_before(part, window)
        series.times.extend(times)
        series.values.extend(values)
    return series if series.times else await field.standing(window)


def _bucket(bucket: Bucket) -> _Item:
    mean, low, high = bucket.mean, bucket.low, bucket.high
    return {
        "at": date_of(bucket.at),
        "value": bucket.last if mean is None or isinstance(bucket.last, bool | str) else mean,
        "min": None if low is None else float(low),
        "mean": None if mean is None else float(mean),
        "max": None if high is None else float(high),
        "count": bucket.readings,
    }


def _found(
    items: Iterable[_Item], spans: list[Span], *, token: str = "", seconds: float | None = None
) -> _Item:
    return {
        "items": list(items),
        "nextPageToken": token,
        "bucketSeconds": seconds,
        "gaps": [{"start": date_of(start), "end": date_of(end)} for start, end in united(spans)],
    }
