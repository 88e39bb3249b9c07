"""When a thing was out of reach, so that nothing is known of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import pairwise

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_liveness.core.evidence import SURELY_SILENT
from hearthbeat_liveness.core.spans import Span, date_of, length_of, moment_of, united, within
from hearthbeat_liveness.core.spans import without as span_without
from hearthbeat_liveness.core.status import StatusReason
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.store.route_spans import SpanKind
from hearthbeat_liveness.tables import route_spans, status_changes

# A shorter gap is ignored, since the hub and the platform date an outage's ends differently.
SHORTEST = length_of(timedelta(seconds=3))
# For each status that is a gap, how long before it was recorded the thing was lost.
_LOST_BEFORE: dict[str, timedelta] = {
    StatusReason.NO_ANSWER: timedelta(),
    StatusReason.LEFT: timedelta(),
    StatusReason.SILENT_FOR_A_DAY: SURELY_SILENT,
}
_OPEN = 2**62


async def of_thing(
    connection: AsyncConnection, thing: Thing, window: Span, platform_away: Sequence[Span]
) -> list[Span]:
    if thing.traits.is_told_to_the_hub:
        return []
    column = route_spans.c
    found = await connection.execute(
        select(column.kind, column.since, column.until).where(
            column.home_id == thing.home_id,
            column.route.in_([thing.route, thing.hub_route or thing.route]),
            column.since < date_of(window.end),
            column.until.is_(None) | (column.until > date_of(window.start)),
        )
    )
    spans: defaultdict[str, list[Span]] = defaultdict(list)
    for kind, since, until in found:
        spans[kind].append(Span(moment_of(since), moment_of(until) if until else _OPEN))
    recounted = united(spans[SpanKind.RECOUNTED])
    away = (
        part
        for it in (*spans[SpanKind.AWAY], *platform_away)
        for part in span_without(it, recounted)
    )
    down = () if thing.traits.own else spans[SpanKind.DOWN]
    lost = await _lost(connection, thing.id, window)
    return within(window, (it for it in united([*away, *down, *lost]) if _is_long(it)))


def _is_long(span: Span) -> bool:
    return span.end - span.start >= SHORTEST


async def _lost(connection: AsyncConnection, thing_id: str, window: Span) -> Iterator[Span]:
    column, since = status_changes.c, date_of(window.start)
    own = column.subject_id == thing_id
    opening = await connection.scalar(select(func.max(column.at)).where(own, column.at <= since))
    changes = select(column.at, column.reason).where(
        own, column.at.between(opening or since, date_of(window.end) + SURELY_SILENT)
    )
    rows = [(moment_of(at), why) for at, why in await connection.execute(changes.order_by("at"))]
    return (
        Span(at - length_of(_LOST_BEFORE[reason]), then)
        for (at, reason), (then, _) in pairwise([*rows, (_OPEN, "")])
        if reason in _LOST_BEFORE
    )
