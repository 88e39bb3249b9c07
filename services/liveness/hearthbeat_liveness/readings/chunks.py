"""A field's readings on disk, in chunks that do not overlap.

A chunk holds hourly summaries and, until it is too old, every single reading (`whole`). A chunk's
"head" is its row without the single readings.
"""

import zlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import accumulate
from operator import attrgetter, sub
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import bindparam, func, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Database
from hearthbeat_chassis.prepared import Prepared, among
from hearthbeat_chassis.retention import delete_where
from hearthbeat_chassis.row_locks import take_unlocked
from hearthbeat_liveness.core import series as rules
from hearthbeat_liveness.core.series import HOUR, SAME_MOMENT, IncomingReading, Piece, Series
from hearthbeat_liveness.core.spans import Span, length_of, moment_of
from hearthbeat_liveness.tables import reading_chunks as chunks
from hearthbeat_model.past_readings import WHOLE_FOR

# New readings are added to a chunk that has fewer than this, since a row of their own would cost
# more bytes than they do.
SMALL = 100
# Chunks in a row are joined once they have this many, so that a month has few enough rows.
FULL = 2000
LONGEST = length_of(timedelta(days=7))
THINNED_AT_ONCE = 200
# Deflate, with no header.
_RAW = -15

_COLUMN = chunks.c
_OWN = (_COLUMN.thing_id == bindparam("thing"), _COLUMN.field == bindparam("name"))
_HEADS = select(_COLUMN.first_at, _COLUMN.last_at, _COLUMN.readings, _COLUMN.is_whole).where(*_OWN)
_LATEST = Prepared(
    _HEADS.where(_COLUMN.first_at <= bindparam("at"))
    .order_by(_COLUMN.first_at.desc())
    .limit(FULL // SMALL + 1)
    .with_for_update()
)
_TAKE = Prepared(
    chunks.delete()
    .where(*_OWN, _COLUMN.first_at.between(bindparam("since"), bindparam("until")))
    .returning(_COLUMN.first_at, _COLUMN.whole)
)
_ADD = Prepared(chunks.insert())
_OPEN_AT = select(func.max(_COLUMN.first_at)).where(*_OWN, _COLUMN.first_at < bindparam("since"))
_IN_WINDOW = Prepared(
    _HEADS.add_columns(_COLUMN.hours)
    .where(_COLUMN.first_at >= func.coalesce(_OPEN_AT.correlate(None).scalar_subquery(), 0))
    .where(_COLUMN.first_at < bindparam("until"))
    .order_by(_COLUMN.first_at)
)
_WHOLE = Prepared(
    select(_COLUMN.first_at, _COLUMN.whole).where(
        *_OWN, among(_COLUMN.first_at, "starts"), _COLUMN.is_whole
    )
)


async def add(
    connection: AsyncConnection, thing: str, name: str, new: list[IncomingReading]
) -> None:
    """Add readings, which may be of any age or already stored. The caller holds the home's lock."""
    new.sort(key=attrgetter("at"))
    while new:
        before = await _LATEST.rows(connection, thing=thing, name=name, at=new[-1].at)
        # Readings that are older than the nearest chunk belong to an earlier chunk.
        cut = bisect_left(new, before[0].first_at, key=attrgetter("at")) if before else 0
        new, some = new[:cut], new[cut:]
        if before and not before[0].is_whole:
            some = [reading for reading in some if reading.at > before[0].last_at]
        if not some:
            continue
        old = Series([], [])
        if taken := _to_join(before, some):
            since, until = taken[-1].first_at, taken[0].first_at
            rows = await _TAKE.rows(connection, thing=thing, name=name, since=since, until=until)
            for row in sorted(rows):
                times, values = _unpacked(row)
                old.times.extend(times)
                old.values.extend(values)
        rows = [_row(thing, name, part) for part in _parts(rules.joined(old, some))]
        await _ADD.run_many(connection, rows)


async def in_window(connection: AsyncConnection, thing: str, name: str, window: Span) -> list[Any]:
    """The heads of the window's chunks, from the chunk with the last reading before the window."""
    since, until = window
    return await _IN_WINDOW.rows(connection, thing=thing, name=name, since=since, until=until)


async def whole(
    connection: AsyncConnection, thing: str, name: str, heads: Sequence[Any]
) -> dict[int, Series]:
    """The single readings of these chunks, by each chunk's `first_at`."""
    starts = [head.first_at for head in heads]
    rows = await _WHOLE.rows(connection, thing=thing, name=name, starts=starts)
    return {row.first_at: _unpacked(row) for row in rows}


def hours_of(head: Any) -> Iterator[Piece]:
    at = head.first_at
    for pause, length, *rest in from_json(zlib.decompress(head.hours, _RAW)):
        yield Piece(at + pause, at := at + pause + length, *rest)


async def prune(database: Database, now: datetime, retention: timedelta) -> None:
    # The condition on `is_whole` lets the query use the index, which begins with that column.
    expired = _COLUMN.last_at < moment_of(now - retention)
    await delete_where(database, chunks, _COLUMN.is_whole.in_([False, True]), expired)
    old = (_COLUMN.is_whole.is_(True), _COLUMN.last_at < moment_of(now - WHOLE_FOR) - HOUR)
    batch = take_unlocked(select(*chunks.primary_key).where(*old), THINNED_AT_ONCE).correlate(None)
    thin = chunks.update().where(tuple_(*chunks.primary_key).in_(batch))
    thinned = THINNED_AT_ONCE
    while thinned >= THINNED_AT_ONCE:
        async with database.write() as connection:
            thinned = (await connection.execute(thin.values(is_whole=False, whole=b""))).rowcount


def _to_join(before: Sequence[Any], new: Sequence[IncomingReading]) -> Sequence[Any]:
    """Of the chunks `before` the new readings, nearest first, those to rewrite with them."""
    open_ones = []
    for head in before:
        if not head.is_whole or head.readings >= FULL or new[-1].at - head.first_at > LONGEST:
            break
        open_ones.append(head)
    if open_ones and sum(head.readings for head in open_ones) + len(new) >= FULL:
        return open_ones
    overlaps = before and before[0].is_whole and new[0].at <= before[0].last_at + SAME_MOMENT
    return before[:1] if overlaps or (open_ones and before[0].readings < SMALL) else []


def _parts(series: Series) -> Iterator[Series]:
    times, first = series.times, 0
    while first < len(times):
        after = bisect_left(times, times[first] + LONGEST + 1, first)
        if after - first >= 2 * FULL:
            after = first + FULL
        yield Series(times[first:after], series.values[first:after])
        first = after


def _row(thing: str, name: str, series: Series) -> dict[str, object]:
    times, hours, at = series.times, [], series.times[0]
    for piece in rules.in_pieces(series):
        mean = piece.mean and float(f"{piece.mean:.9g}")
        hours.append((piece.start - at, piece.end - piece.start, *piece._replace(mean=mean)[2:]))
        at = piece.end
    steps = list(map(sub, times[1:], times))
    return {
        "thing_id": thing,
        "field": name,
        "first_at": times[0],
        "last_at": times[-1],
        "readings": len(times),
        "is_whole": True,
        "hours": zlib.compress(to_json(hours), 1, _RAW),
        "whole": zlib.compress(to_json((steps, series.values)), 1, _RAW),
    }


def _unpacked(row: Any) -> Series:
    steps, values = from_json(zlib.decompress(row.whole, _RAW))
    return Series(list(accumulate(steps, initial=row.first_at)), values)
