"""Loading and saving things. Whatever follows from a new status happens in `save`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from datetime import datetime
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json
from sqlalchemy import (
    JSON,
    ColumnElement,
    Select,
    Text,
    and_,
    bindparam,
    cast,
    func,
    or_,
    select,
    tuple_,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat_chassis import paging
from hearthbeat_liveness.core import clock, recheck, status
from hearthbeat_liveness.core.thing import HUB, Thing, Traits
from hearthbeat_liveness.store import consequences
from hearthbeat_liveness.store.consequences import Consequences
from hearthbeat_liveness.store.home import Chore, Home
from hearthbeat_liveness.tables import routes, status_changes, things
from hearthbeat_model.own_things import PERSON_PREFIX, VARIABLE_PREFIX

PRESENT = things.c.left_at.is_(None)
OWN = and_(
    PRESENT,
    things.c.route == HUB,
    or_(*(things.c.address.startswith(it) for it in (VARIABLE_PREFIX, PERSON_PREFIX))),
)
"""The variables and people."""
AILING = or_(
    things.c.unreachable_since.is_not(None),
    things.c.silent_since.is_not(None),
    func.replace(cast(things.c.state, Text), " ", "").contains('"lock.jammed":true'),
)
NAME_AND_ID: TypeAdapter[tuple[str, str]] = TypeAdapter(tuple[str, str])

_TRAITS = TypeAdapter(Traits)
# Things of one model share their traits.
_traits = lru_cache(1024)(_TRAITS.validate_json)
_MAPPINGS = [c.name for c in things.c if isinstance(c.type, JSON) and c.name != "traits"]
_HUB_ROUTE = routes.alias("hub_route")
# JSON comes as text, which `from_row` reads several times faster than the drivers do.
SELECT: Select[*tuple[Any, ...]] = select(
    *(
        cast(column, Text).label(column.key) if isinstance(column.type, JSON) else column
        for column in things.c
        if column.key in {field.name for field in fields(Thing)}
    ),
    # A hub's being offline is the better reason, but its route's trouble began earlier and so gives
    # the time.
    func.coalesce(routes.c.down_reason, _HUB_ROUTE.c.down_reason).label("route_down"),
    func.coalesce(_HUB_ROUTE.c.down_since, routes.c.down_since).label("route_down_since"),
).select_from(
    things.outerjoin(
        routes,
        (routes.c.home_id == things.c.home_id) & (routes.c.id == things.c.route),
    ).outerjoin(
        _HUB_ROUTE,
        (_HUB_ROUTE.c.home_id == things.c.home_id) & (_HUB_ROUTE.c.id == things.c.hub_route),
    )
)
_FIELDS = SELECT.selected_columns.keys()
_UPDATE = things.update().where(things.c.id == bindparam("key"))
# The columns that a report can change. Writing only these spares the other columns' indexes.
EVIDENCE = (
    *("state", "field_times", "state_updated_at", "unreachable_since", "silent_since"),
    "overdue",
    *("ignored", "left_out", "restored", "episodes", "recheck_at", "recorded_status", "stale_at"),
)
_EVERYTHING = tuple(things.c.keys())


def from_row(row: Any) -> Thing:
    """`row` begins with the columns of `SELECT`."""
    loaded = dict(zip(_FIELDS, row, strict=False))
    loaded["traits"] = _traits(loaded["traits"])
    for name in _MAPPINGS:
        loaded[name] = from_json(loaded[name])
    return Thing.of(loaded)


def values(thing: Thing, columns: Sequence[str]) -> dict[str, object]:
    known = vars(thing) | {"stale_at": status.stale_at(thing)}
    if "traits" in columns:
        known["traits"] = _TRAITS.dump_python(thing.traits, mode="json", exclude_none=True)
    return {column: known[column] for column in columns}


async def get(connection: AsyncConnection, thing_id: str) -> Thing | None:
    found = await connection.execute(SELECT.where(things.c.id == thing_id, PRESENT))
    return next(map(from_row, found), None)


async def of_home(
    connection: AsyncConnection, home_id: str, *where: ColumnElement[bool]
) -> list[Thing]:
    query = SELECT.where(things.c.home_id == home_id, *where)
    found = await connection.execute(query.order_by(things.c.name, things.c.id))
    return [from_row(row) for row in found]


async def page_of(
    connection: AsyncConnection, home_id: str, route: str | None, page: Page
) -> tuple[Sequence[Thing], str]:
    order = (things.c.name, things.c.id)
    query = SELECT.where(things.c.home_id == home_id, PRESENT)
    if route is not None:
        query = query.where(things.c.route == route)
    if after := paging.after(page, NAME_AND_ID):
        query = query.where(tuple_(*order) > after)
    found = await connection.execute(query.order_by(*order).limit(paging.size(page) + 1))
    return paging.cut(
        page,
        [from_row(row) for row in found],
        key=lambda thing: (thing.name, thing.id),
        weigh=lambda thing: len(repr((thing.state, thing.traits))) + 1000,
    )


async def count(home: Home, *where: ColumnElement[bool]) -> int:
    own = select(func.count()).where(things.c.home_id == home.id, PRESENT, *where)
    return await home.connection.scalar(own) or 0


async def add(home: Home, new: Sequence[Thing]) -> None:
    if new:
        rows = [values(thing, _EVERYTHING) for thing in await _record(home, new, ())]
        await home.connection.execute(things.insert(), rows)
        home.rearranged = True


async def save(
    home: Home,
    changed: Sequence[Thing],
    to_show: Iterable[str] = (),
    columns: Sequence[str] = _EVERYTHING,
) -> None:
    """Store things. A thing gets a screen update if its status is new or its id is in `to_show`."""
    if changed:
        recorded = await _record(home, changed, to_show)
        rows = [values(thing, columns) | {"key": thing.id} for thing in recorded]
        await home.connection.execute(_UPDATE, rows)


async def mark_unreachable(home: Home, ids: Sequence[str], began: datetime) -> None:
    """Write a failure whose first attempt `began` then, unless something newer is known."""
    column = things.c
    future = (
        func.coalesce(column.unreachable_since, column.state_updated_at) > home.now + clock.SKEW
    )
    misdated = await of_home(home.connection, home.id, column.id.in_(ids), future)
    await save(home, [clock.redated(it, home.now) for it in misdated], columns=EVIDENCE)
    failure = (
        things.update()
        .where(
            things.c.home_id == home.id,
            things.c.id.in_(ids),
            things.c.enabled,
            PRESENT,
            ~things.c.traits["sleepy"].as_boolean(),
            things.c.unreachable_since.is_(None),
            or_(things.c.state_updated_at.is_(None), things.c.state_updated_at < began),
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
    when: Callable[[Thing, datetime], Thing] = recheck.suspected,
) -> None:
    """Schedule a recheck of the things that `which` selects, at the time that `when` gives."""
    found = await of_home(home.connection, home.id, which)
    await save(home, [when(thing, home.now) for thing in found], columns=EVIDENCE)
    home.chores.add(Chore.RECHECK)


async def erase_history(home: Home, ids: Sequence[str]) -> None:
    own = status_changes.c.subject_id.in_(ids)
    await home.connection.execute(status_changes.delete().where(own))


async def erase(home: Home, ids: Sequence[str]) -> None:
    await erase_history(home, ids)
    await home.connection.execute(things.delete().where(things.c.id.in_(ids)))


async def _record(home: Home, changed: Sequence[Thing], to_show: Iterable[str]) -> list[Thing]:
    drawn = Consequences(home)
    recorded = drawn.draw(changed, set(to_show))
    await consequences.write([drawn])
    return recorded
