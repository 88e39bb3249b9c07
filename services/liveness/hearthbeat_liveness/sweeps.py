"""Periodic work. Each kind is found by an indexed due time and claimed under its home's lock."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from itertools import islice

from sqlalchemy import Column, ColumnElement, func, select

from hearthbeat_chassis import history
from hearthbeat_liveness import tables
from hearthbeat_liveness.core import incidents, notices
from hearthbeat_liveness.core.endpoint import HUB
from hearthbeat_liveness.core.incidents import News, Watch
from hearthbeat_liveness.store import endpoints, jobs, watches
from hearthbeat_liveness.store.home import Home, Store, room_names, unless_gone

# A replica wakes for what it scheduled itself. This is for what another left behind.
INTERVAL = timedelta(seconds=5)
STALE_INTERVAL = timedelta(minutes=1)
PRUNE_INTERVAL = timedelta(minutes=10)
BATCH = 500


async def record_stale(store: Store) -> timedelta | None:
    """Put in history the endpoints whose status has changed by the passing of time."""
    due = tables.endpoints.c.stale_at

    async def work(home: Home) -> None:
        stale = await endpoints.of_home(home.connection, home.id, due <= home.now)
        await endpoints.save(home, stale, columns=endpoints.EVIDENCE)

    return await sweep(store, due, work)


async def expire_jobs(store: Store) -> timedelta | None:
    return await sweep(store, tables.jobs.c.deadline, jobs.expire, jobs.OPEN)


async def tell_households(store: Store) -> timedelta | None:
    return await sweep(store, tables.watches.c.due_at, _tell)


async def prune(store: Store, retention: timedelta) -> None:
    now, changes, things = store.now(), tables.status_changes, tables.endpoints
    long_gone = things.c.left_at < now - retention
    async with store.write() as connection:
        await connection.execute(tables.jobs.delete().where(tables.jobs.c.forget_at < now))
        await history.prune(connection, changes, now - retention)
        theirs = changes.c.subject_id.in_(select(things.c.id).where(long_gone))
        await connection.execute(changes.delete().where(theirs))
        await connection.execute(things.delete().where(long_gone))


async def sweep(
    store: Store,
    due: Column[datetime],
    work: Callable[[Home], Awaitable[None]],
    *where: ColumnElement[bool],
    most_homes: int = BATCH,
) -> timedelta | None:
    """Do `work` in each home that has a row due, and return the time until the next is."""

    async def in_home(store: Store, property_id: str) -> None:
        async with store.home(property_id) as home:
            await work(home)

    now = store.now()
    async with store.read() as connection:
        first = await connection.scalar(select(func.min(due)).where(due.is_not(None), *where))
        if first is None or first > now:
            return None if first is None else first - now
        overdue = select(due.table.c.property_id).where(due <= now, *where)
        property_ids = (await connection.scalars(overdue.order_by(due).limit(BATCH))).unique()
    for property_id in islice(property_ids, most_homes):
        await unless_gone(in_home, store, property_id)
    return timedelta()


async def _tell(home: Home) -> None:
    pending = await watches.load(home, tables.watches.c.due_at.is_not(None))
    if not any(watch.due_at and watch.due_at <= home.now for watch in pending.values()):
        return  # Another replica came first.
    told = [incidents.told(watch, home.now) for watch in pending.values()]
    await watches.save(home, [watch for watch, _ in told])
    subjects = await _subjects(home, [watch for watch, news in told if news])
    by_news: defaultdict[News, list[notices.Subject]] = defaultdict(list)
    for watch, news in told:
        if news and notices.is_route(watch.subject_id):
            home.notify(news, notices.word_route(news, watch.name, watch.explanation))
        elif news:
            by_news[news].append(subjects[watch.subject_id])
    for news, named in by_news.items():
        home.notify(news, notices.word(news, named))


async def _subjects(home: Home, named: list[Watch]) -> dict[str, notices.Subject]:
    column, ids = tables.endpoints.c, [watch.subject_id for watch in named]
    rooms = await room_names(home.connection, [home.id])
    things = await endpoints.of_home(home.connection, home.id, column.id.in_(ids))
    places = {thing.id: rooms.get(thing.room_id, "") for thing in things}
    reach = {}
    if home.row.hub_id in ids:
        reach[home.row.hub_id] = await endpoints.count(home, column.route == HUB, column.enabled)
    return {
        id: notices.Subject(
            watch.name, places.get(id, ""), watch.explanation, reach.get(id, 0), id not in places
        )
        for id, watch in zip(ids, named, strict=True)
    }
