"""Stores the times when a route was down or a hub was away. Gaps in readings come from these."""

from datetime import datetime
from enum import StrEnum, auto

from sqlalchemy import select

from hearthbeat_chassis.database import insert
from hearthbeat_liveness.core.route import HUB_OFFLINE, NODE_OFFLINE, NODE_UNHEARD, Trouble
from hearthbeat_liveness.core.thing import HUB
from hearthbeat_liveness.store.home import Home
from hearthbeat_liveness.tables import route_spans as spans


class SpanKind(StrEnum):
    DOWN = auto()
    AWAY = auto()
    """The platform did not hear the hub or the node."""
    RECOUNTED = auto()
    """The hub has since sent, from its journal, all that it heard in this span."""


async def outage_changed(home: Home, route: str, outage: Trouble | None, at: datetime) -> None:
    """End the route's open span `at` that time, and begin another if it is still out."""
    own = (spans.c.home_id == home.id, spans.c.route == route, spans.c.until.is_(None))
    ended = await home.connection.execute(spans.update().where(*own).values(until=at))
    if outage:
        is_away = outage.reason in (HUB_OFFLINE, NODE_OFFLINE, NODE_UNHEARD)
        kind = SpanKind.AWAY if is_away else SpanKind.DOWN
        await _put(home, route, kind, at if ended.rowcount else outage.since, None)


async def add(home: Home, route: str, kind: SpanKind, since: datetime, until: datetime) -> None:
    """Add a span, joining it with the spans of its kind that it touches."""
    own = (spans.c.home_id == home.id, spans.c.route == route, spans.c.kind == kind)
    touching = spans.delete().where(*own, spans.c.since <= until, spans.c.until >= since)
    for row in await home.connection.execute(touching.returning(spans.c.since, spans.c.until)):
        since, until = min(since, row.since), max(until, row.until)
    await _put(home, route, kind, since, until)


async def away_since(home: Home, moment: datetime) -> datetime:
    """`moment`, or the start of the hub's absence if the hub was away then."""
    own = (spans.c.home_id == home.id, spans.c.kind == SpanKind.AWAY, spans.c.since < moment)
    lasted = spans.c.until.is_(None) | (spans.c.until >= moment)
    then = select(spans.c.since).where(*own, spans.c.route == HUB, lasted)
    return await home.connection.scalar(then.order_by(spans.c.since).limit(1)) or moment


async def _put(
    home: Home, route: str, kind: SpanKind, since: datetime, until: datetime | None
) -> None:
    new = insert(home.connection, spans).values(
        home_id=home.id, route=route, kind=kind, since=since, until=until
    )
    key = list(spans.primary_key)
    await home.connection.execute(
        new.on_conflict_do_update(index_elements=key, set_={"until": until})
    )
