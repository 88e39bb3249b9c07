"""Periodic work. Each kind is found by an indexed due time, and replicas divide it by home."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import Column, ColumnElement, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.retention import delete_before, delete_where
from hearthbeat_chassis.row_locks import take_unlocked
from hearthbeat_liveness import tables
from hearthbeat_liveness.core import incidents, notices
from hearthbeat_liveness.core.incidents import NoticeKind, Watch
from hearthbeat_liveness.core.thing import HUB
from hearthbeat_liveness.store import jobs, things, watches
from hearthbeat_liveness.store.home import Home, HomeRow, Store, room_names, unless_gone
from hearthbeat_records import history

# A replica wakes for the work that it scheduled itself. This interval finds work that another
# replica left behind.
INTERVAL = timedelta(seconds=5)
STALE_INTERVAL = timedelta(minutes=1)
PRUNE_INTERVAL = timedelta(minutes=10)
BATCH = 500
HOMES_PER_COMMIT = 10


async def record_stale(store: Store) -> timedelta | None:
    """Put in history the things whose status has changed by the passing of time."""
    due = tables.things.c.stale_at

    async def work(home: Home) -> None:
        stale = await things.of_home(home.connection, home.id, due <= home.now)
        await things.save(home, stale, columns=things.EVIDENCE)

    return await sweep(store, due, work)


async def expire_jobs(store: Store) -> timedelta | None:
    return await sweep(store, tables.jobs.c.deadline, jobs.expire, jobs.OPEN)


async def tell_households(store: Store) -> timedelta | None:
    return await sweep(store, tables.watches.c.due_at, _tell)


async def prune(store: Store, retention: timedelta) -> None:
    now, changes, things = store.now(), tables.status_changes, tables.things
    long_gone = things.c.left_at < now - retention
    theirs = changes.c.subject_id.in_(select(things.c.id).where(long_gone))
    has_history = exists().where(changes.c.subject_id == things.c.id)
    await delete_before(store.database, tables.jobs.c.forget_at, now)
    await history.forget_before(store.database, changes, now - retention)
    await delete_where(store.database, changes, theirs)
    await delete_where(store.database, things, long_gone, ~has_history)


async def sweep(
    store: Store,
    due: Column[datetime],
    work: Callable[[Home], Awaitable[None]],
    *where: ColumnElement[bool],
    most_homes: int = BATCH,
) -> timedelta | None:
    """Do `work` in each home that has a row due, and return the time until the next is.

    A home that another transaction holds is left to the next round, or to another replica.
    """
    now, home_id, owner = store.now(), tables.homes.c.home_id, due.table.c.home_id
    overdue = select(owner).where(due <= now, *where)
    async with store.read() as connection:
        first = await connection.scalar(select(func.min(due)).where(due.is_not(None), *where))
        if first is None or first > now:
            return None if first is None else first - now
        ids = (await connection.scalars(overdue.order_by(due).limit(BATCH))).unique().all()

    async def claim(some: Sequence[str], connection: AsyncConnection) -> list[Any]:
        still_due = overdue.where(owner.in_(some)).correlate(None)
        free = take_unlocked(select(tables.homes).where(home_id.in_(still_due)), len(some))
        rows = await connection.execute(free)
        return sorted(map(HomeRow._make, rows), key=lambda row: some.index(row.home_id))

    done = 0
    while ids and done < most_homes:
        size = min(HOMES_PER_COMMIT, most_homes - done)
        some, ids = ids[:size], ids[size:]
        async with store.homes(partial(claim, some)) as homes:
            for home in homes:
                await work(home)
        done += len(homes)
        if not ids and not done:
            # Every due home was locked. Waiting for one stops this loop from spinning, and a busy
            # home from being passed over for ever.
            await unless_gone(partial(_in_home, work), store, some[0])
    return timedelta()


async def _in_home(work: Callable[[Home], Awaitable[None]], store: Store, id: str) -> None:
    async with store.home(id) as home:
        await work(home)


async def _tell(home: Home) -> None:
    pending = await watches.load(home, tables.watches.c.due_at.is_not(None))
    if not any(watch.due_at and watch.due_at <= home.now for watch in pending.values()):
        return  # Another replica came first.
    held = await _held(home, pending) if home.is_searched else {}
    told = [
        (held[id], None) if id in held else incidents.told(watch, home.now)
        for id, watch in pending.items()
    ]
    await watches.save(home, [watch for watch, _ in told])
    subjects = await _subjects(home, [watch for watch, kind in told if kind])
    by_kind: defaultdict[NoticeKind, list[notices.NoticeSubject]] = defaultdict(list)
    for watch, kind in told:
        if kind and notices.is_route(watch.subject_id):
            home.notify(kind, notices.word_route(kind, watch.name, watch.explanation))
        elif kind:
            by_kind[kind].append(subjects[watch.subject_id])
    for kind, named in by_kind.items():
        home.notify(kind, notices.word(kind, named))


async def _held(home: Home, pending: dict[str, Watch]) -> dict[str, Watch]:
    column = tables.things.c
    own = (column.home_id == home.id, column.route == HUB, column.id.in_(list(pending)))
    ids = await home.connection.scalars(select(column.id).where(*own))
    return {id: watch for id in ids if (watch := incidents.held(pending[id], home.now))}


async def _subjects(home: Home, named: list[Watch]) -> dict[str, notices.NoticeSubject]:
    column, ids = tables.things.c, [watch.subject_id for watch in named]
    rooms = await room_names(home.connection, [home.id])
    affected = await things.of_home(home.connection, home.id, column.id.in_(ids))
    places = {thing.id: rooms.get(thing.room_id, "") for thing in affected}
    reach = {}
    if home.row.hub_id in ids:
        reach[home.row.hub_id] = await things.count(home, column.route == HUB, column.enabled)
    return {
        id: notices.NoticeSubject(
            watch.name, places.get(id, ""), watch.explanation, reach.get(id, 0), id not in places
        )
        for id, watch in zip(ids, named, strict=True)
    }
