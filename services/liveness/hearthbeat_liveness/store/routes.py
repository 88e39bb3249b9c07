"""The health of a home's routes. Whatever follows from a change of it happens in `change`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import insert
from hearthbeat_liveness import tables
from hearthbeat_liveness.core import attention, notices
from hearthbeat_liveness.core import route as rules
from hearthbeat_liveness.core.incidents import WatchChange
from hearthbeat_liveness.core.route import Route
from hearthbeat_liveness.core.thing import HUB, OF_THE_HUB, Thing, node_of
from hearthbeat_liveness.store import route_spans, things, watches
from hearthbeat_liveness.store.home import Chore, Home
from hearthbeat_liveness.tables import routes
from hearthbeat_model import reasons

_ROUTE = TypeAdapter(Route)


async def of_home(
    connection: AsyncConnection, home_id: str, *where: ColumnElement[bool]
) -> list[Route]:
    own = select(routes.c.health).where(routes.c.home_id == home_id, *where)
    return list(map(_ROUTE.validate_python, await connection.scalars(own.order_by(routes.c.id))))


async def get(connection: AsyncConnection, home_id: str, id: str) -> Route:
    return next(iter(await of_home(connection, home_id, routes.c.id == id)), Route(id))


async def of_hub(home: Home) -> list[Route]:
    """The hub's own health, and that of each of its several routes that has a trouble."""
    own = (routes.c.id == HUB) | routes.c.id.startswith(OF_THE_HUB)
    return await of_home(home.connection, home.id, own)


async def things_of(home: Home, id: str) -> list[Thing]:
    column = tables.things.c
    route = column.hub_route if id.startswith(OF_THE_HUB) else column.route
    own = (route == id, column.enabled, things.PRESENT)
    return await things.of_home(home.connection, home.id, *own)


async def change(home: Home, id: str, rule: Callable[[Route], Route]) -> Route:
    before = await get(home.connection, home.id, id)
    if (after := rule(before)) != before:
        await save(home, before, after)
    return after


async def save(home: Home, before: Route, after: Route) -> None:
    key = (routes.c.home_id == home.id, routes.c.id == after.id)
    shown = await home.connection.scalar(select(routes.c.down_reason).where(*key))
    outage = rules.outage(after, home.now)
    values = {
        "health": _ROUTE.dump_python(after, mode="json", exclude_defaults=True),
        "down_reason": outage and outage.reason,
        "down_since": outage and outage.since,
        "due_at": rules.next_look(after, home.now),
    }
    new = insert(home.connection, routes).values(home_id=home.id, id=after.id, **values)
    upsert = new.on_conflict_do_update(index_elements=list(routes.primary_key), set_=values)
    await home.connection.execute(upsert)

    if values["down_reason"] != shown:
        by_status = after.status_at != before.status_at
        at = (by_status and after.status_at) or home.now
        await route_spans.outage_changed(home, after.id, outage, at)
        await _show_on_things(home, after.id)
    if after.lost != before.lost:
        await _watch(home, after)
    if new_troubles := set(after.told) - set(before.told):
        heard = replace(after, offline_since=None)  # A hub's health may overtake its status.
        name = notices.THE_HUB
        if node_of(after.id):
            things = await things_of(home, after.id)
            name = f"The device of {attention.named(things)}" if things else "A device"
        concerns = attention.of_device(heard, "", name, home.now)
        words = [concern.explanation for concern in concerns if concern.reason in new_troubles]
        home.notify("attention", " ".join(words))


async def drop_healthy(home: Home, ids: Sequence[str]) -> None:
    """Delete the records of healthy routes. Their watches stay, to notify of the recovery."""
    own = (routes.c.home_id == home.id, routes.c.id.in_(ids))
    await home.connection.execute(routes.delete().where(*own))


async def forget(home: Home, id: str) -> None:
    own = (routes.c.home_id == home.id, routes.c.id == id)
    gone = routes.delete().where(*own).returning(routes.c.down_reason)
    if await home.connection.scalar(gone):
        await route_spans.outage_changed(home, id, None, home.now)
        await _show_on_things(home, id)
    await watches.drop(home, [notices.route_subject(id)])


async def _show_on_things(home: Home, id: str) -> None:
    reached = await things_of(home, id)
    await things.save(home, reached, [thing.id for thing in reached], things.EVIDENCE)
    home.chores.add(Chore.RECORD_STALE)


async def _watch(home: Home, route: Route) -> None:
    subject_id = notices.route_subject(route.id)
    if route.id == HUB:
        name = reached = notices.THE_HUB
    elif route.id.startswith(OF_THE_HUB):
        name, reached = f"The hub's route through {route.id.removeprefix(OF_THE_HUB)}", "The hub"
    elif things := await things_of(home, route.id):
        reached = attention.named(things)
        name = f"The {'device' if node_of(route.id) else 'connector'} of {reached}"
    else:
        await watches.drop(home, [subject_id])
        return
    outage = rules.outage(route, home.now)
    words = reasons.explain(outage.reason, reached) if outage else ""
    await watches.observe(home, [WatchChange(subject_id, name, route.lost, words, home.now)])
