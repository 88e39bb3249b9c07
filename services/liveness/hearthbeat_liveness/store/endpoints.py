"""Loading and saving endpoints. Whatever follows from a new status happens in `save`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Row, Select, Text, bindparam, cast, func, or_, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat_chassis import paging
from hearthbeat_chassis.database import insert
from hearthbeat_liveness import render
from hearthbeat_liveness.core import attention, clock, notices, recheck, status
from hearthbeat_liveness.core.endpoint import Endpoint, Traits
from hearthbeat_liveness.core.incidents import Change
from hearthbeat_liveness.core.status import Status
from hearthbeat_liveness.store import watches
from hearthbeat_liveness.store.home import Chore, Home
from hearthbeat_liveness.tables import endpoints, routes, status_changes

PRESENT = endpoints.c.left_at.is_(None)
AILING = or_(
    endpoints.c.unreachable_since.is_not(None),
    endpoints.c.silent_since.is_not(None),
    cast(endpoints.c.state, Text).contains('"lock.jammed": true'),
)
NAME_AND_ID: TypeAdapter[tuple[str, str]] = TypeAdapter(tuple[str, str])

_TRAITS = TypeAdapter(Traits)
_SELECT: Select[Any] = select(
    *(endpoints.c[field.name] for field in fields(Endpoint) if field.name in endpoints.c),
    routes.c.down_reason.label("route_down"),
    routes.c.down_since.label("route_down_since"),
).outerjoin_from(
    endpoints,
    routes,
    (routes.c.property_id == endpoints.c.property_id) & (routes.c.id == endpoints.c.route),
)
_UPDATE = endpoints.update().where(endpoints.c.id == bindparam("key"))
# What a report can change. Writing no more than these spares the other columns' indexes.
EVIDENCE = (
    *("state", "field_times", "state_updated_at", "unreachable_since", "silent_since"),
    *("ignored", "left_out", "restored", "episodes", "recheck_at", "recorded_status", "stale_at"),
)
_EVERYTHING = tuple(endpoints.c.keys())
_AT_ADDRESSES = _SELECT.where(
    endpoints.c.property_id == bindparam("home"),
    endpoints.c.route == bindparam("route"),
    endpoints.c.address.in_(bindparam("addresses", expanding=True)),
)


def _endpoint(row: Row[Any]) -> Endpoint:
    return Endpoint(**{**row._asdict(), "traits": _TRAITS.validate_python(row.traits)})


def _values(endpoint: Endpoint, columns: Sequence[str]) -> dict[str, object]:
    values = vars(endpoint) | {"stale_at": status.stale_at(endpoint)}
    if "traits" in columns:
        values["traits"] = _TRAITS.dump_python(endpoint.traits, mode="json", exclude_none=True)
    return {column: values[column] for column in columns}


async def get(connection: AsyncConnection, endpoint_id: str) -> Endpoint | None:
    found = await connection.execute(_SELECT.where(endpoints.c.id == endpoint_id, PRESENT))
    return next(map(_endpoint, found), None)


async def of_home(
    connection: AsyncConnection, property_id: str, *where: ColumnElement[bool]
) -> list[Endpoint]:
    query = _SELECT.where(endpoints.c.property_id == property_id, *where)
    found = await connection.execute(query.order_by(endpoints.c.name, endpoints.c.id))
    return [_endpoint(row) for row in found]


async def at_addresses(home: Home, route: str, addresses: Iterable[str]) -> dict[str, Endpoint]:
    key = {"home": home.id, "route": route, "addresses": list(addresses)}
    found = await home.connection.execute(_AT_ADDRESSES, key)
    return {row.address: _endpoint(row) for row in found if row.left_at is None}


async def page_of(
    connection: AsyncConnection, property_id: str, route: str | None, page: Page
) -> tuple[Sequence[Endpoint], str]:
    order = (endpoints.c.name, endpoints.c.id)
    query = _SELECT.where(endpoints.c.property_id == property_id, PRESENT)
    if route is not None:
        query = query.where(endpoints.c.route == route)
    if after := paging.after(page, NAME_AND_ID):
        query = query.where(tuple_(*order) > after)
    found = await connection.execute(query.order_by(*order).limit(paging.size(page) + 1))
    return paging.cut(
        page,
        [_endpoint(row) for row in found],
        key=lambda endpoint: (endpoint.name, endpoint.id),
        weigh=lambda endpoint: len(repr((endpoint.state, endpoint.traits))) + 1000,
    )


async def count(home: Home, *where: ColumnElement[bool]) -> int:
    own = select(func.count()).where(endpoints.c.property_id == home.id, PRESENT, *where)
    return await home.connection.scalar(own) or 0


async def add(home: Home, new: Sequence[Endpoint]) -> None:
    if new:
        rows = [_values(endpoint, _EVERYTHING) for endpoint in await _record(home, new, ())]
        await home.connection.execute(endpoints.insert(), rows)
        home.rearranged = True


async def save(
    home: Home,
    changed: Sequence[Endpoint],
    newsworthy: Iterable[str] = (),
    columns: Sequence[str] = _EVERYTHING,
) -> None:
    """Store them. An event goes out for those with a new status, and for the `newsworthy` ids."""
    if changed:
        recorded = await _record(home, changed, newsworthy)
        rows = [_values(endpoint, columns) | {"key": endpoint.id} for endpoint in recorded]
        await home.connection.execute(_UPDATE, rows)


async def mark_unreachable(home: Home, ids: Sequence[str], began: datetime) -> None:
    """Write a failure whose first attempt `began` then, unless something newer is known."""
    column = endpoints.c
    future = (
        func.coalesce(column.unreachable_since, column.state_updated_at) > home.now + clock.SKEW
    )
    misdated = await of_home(home.connection, home.id, column.id.in_(ids), future)
    await save(home, [clock.redated(e, home.now) for e in misdated], columns=EVIDENCE)
    failure = (
        endpoints.update()
        .where(
            endpoints.c.property_id == home.id,
            endpoints.c.id.in_(ids),
            endpoints.c.enabled,
            PRESENT,
            ~endpoints.c.traits["sleepy"].as_boolean(),
            endpoints.c.unreachable_since.is_(None),
            or_(endpoints.c.state_updated_at.is_(None), endpoints.c.state_updated_at < began),
        )
        .values(unreachable_since=began, recheck_at=recheck.next_recheck(began, home.now))
        .returning(column.id)
    )
    marked = column.id.in_((await home.connection.scalars(failure)).all())
    await save(home, await of_home(home.connection, home.id, marked), columns=EVIDENCE)
    home.chores.add(Chore.RECHECK)


async def have_refreshed(
    home: Home,
    which: ColumnElement[bool],
    when: Callable[[Endpoint, datetime], Endpoint] = recheck.suspected,
) -> None:
    found = await of_home(home.connection, home.id, which)
    await save(home, [when(endpoint, home.now) for endpoint in found], columns=EVIDENCE)
    home.chores.add(Chore.RECHECK)


async def erase_history(home: Home, ids: Sequence[str]) -> None:
    own = status_changes.c.subject_id.in_(ids)
    await home.connection.execute(status_changes.delete().where(own))


async def erase(home: Home, ids: Sequence[str]) -> None:
    await erase_history(home, ids)
    await home.connection.execute(endpoints.delete().where(endpoints.c.id.in_(ids)))


async def _record(
    home: Home, changed: Sequence[Endpoint], newsworthy: Iterable[str]
) -> list[Endpoint]:
    """Put each new status in history, before the watches and in an event, and tell of alarms."""
    announce, zone, now = set(newsworthy), home.zone, home.now
    recorded, history, watched, unwatched = [], [], [], []
    begun: list[tuple[Endpoint, attention.Finding]] = []
    for endpoint in changed:
        endpoint, found = attention.reviewed(endpoint, now)
        begun.extend((endpoint, finding) for finding in found)
        reason = status.judge(endpoint, now)
        if reason in (status.Reason.DISABLED, status.Reason.LEFT):
            unwatched.append(endpoint.id)
        if reason.status != endpoint.recorded_status:
            explanation = status.explain(endpoint, reason, zone, now)
            # The sweep may come late, but when a state went stale is known exactly.
            went_stale = reason is status.Reason.OLD_STATE and status.stale_at(endpoint)
            history.append(
                {
                    "subject_id": endpoint.id,
                    "at": min(went_stale or now, now),
                    "status": render.status(reason.status),
                    "reason": reason,
                    "explanation": explanation,
                }
            )
            if reason.status in (Status.ONLINE, Status.OFFLINE):
                down = reason.status is Status.OFFLINE
                watched.append(Change(endpoint.id, endpoint.name, down, explanation, now))
            announce.add(endpoint.id)
            endpoint = replace(endpoint, recorded_status=reason.status)
        recorded.append(endpoint)

    if history:
        rows = insert(home.connection, status_changes).on_conflict_do_nothing()
        await home.connection.execute(rows, history)
    await _tell_of(home, begun)
    await watches.observe(home, watched)
    await watches.drop(home, unwatched)
    news = [render.endpoint(e, zone, now) for e in recorded if e.id in announce and not e.left_at]
    home.events.extend(render.changes(home.id, news))
    return recorded


async def _tell_of(home: Home, begun: Sequence[tuple[Endpoint, attention.Finding]]) -> None:
    for kind in (attention.ALARM, attention.LOW_BATTERY):
        if found := [(thing, finding) for thing, finding in begun if finding.reason == kind]:
            rooms = await home.room_names()
            named = [(notices.Subject(e.name, rooms.get(e.room_id, "")), f) for e, f in found]
            home.notify(kind, notices.word_findings(named))
