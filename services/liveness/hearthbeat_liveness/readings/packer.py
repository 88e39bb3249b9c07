"""Moves a home's new readings into their chunks. It also erases, hands over and prunes chunks."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select

from hearthbeat_chassis.retention import delete_before
from hearthbeat_liveness.core.report_readings import NotedReadings
from hearthbeat_liveness.core.series import IncomingReading
from hearthbeat_liveness.core.spans import moment_of
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.readings import chunks
from hearthbeat_liveness.store.home import Home, Store, unless_gone
from hearthbeat_liveness.store.new_readings import may_have
from hearthbeat_liveness.tables import new_readings, reading_chunks, route_spans

INTERVAL = timedelta(minutes=1)
PRUNE_INTERVAL = timedelta(hours=1)
# A quiet home's readings are packed at this age, however few they are.
LONGEST_WAIT = timedelta(hours=6)


async def pack(home: Home) -> None:
    """Pack all of the home's waiting readings, including those still in the log."""
    await home.new_readings.sort(home.connection)
    await _pack_sorted(home)


async def catch_up(store: Store, home_id: str) -> None:
    async with store.read() as connection:
        waiting = await may_have(connection, home_id)
    if waiting:
        await _sort(store)
        await _pack_home(store, home_id)


async def pack_due(store: Store) -> None:
    if store.new_readings.log_is_due:
        await _sort(store)
    while due := store.new_readings.due:
        await unless_gone(_pack_home, store, next(iter(due)))


async def prune(store: Store, retention: timedelta) -> None:
    await _sort(store)
    now = store.now()
    waited = select(new_readings.c.home_id).where(
        new_readings.c.number < moment_of(now - LONGEST_WAIT)
    )
    async with store.read() as connection:
        homes = (await connection.scalars(waited.distinct())).all()
    for home_id in homes:
        await unless_gone(_pack_home, store, home_id)
    await chunks.prune(store.database, now, retention)
    await delete_before(store.database, route_spans.c.until, now - retention)


async def erase(home: Home, ids: Sequence[str]) -> None:
    await pack(home)
    own = reading_chunks.c.thing_id.in_(ids)
    await home.connection.execute(reading_chunks.delete().where(own))


async def hand_over(home: Home, old: Thing, new: Thing) -> None:
    """Give the new thing the old thing's past readings, in place of its own for those fields."""
    await pack(home)
    connection, column = home.connection, reading_chunks.c
    its_fields = select(column.field).where(column.thing_id == old.id).distinct()
    if not (names := (await connection.scalars(its_fields)).all()):
        return
    replaced = (column.thing_id == new.id, column.field.in_(names))
    await connection.execute(reading_chunks.delete().where(*replaced))
    moved = reading_chunks.update().where(column.thing_id == old.id)
    await connection.execute(moved.values(thing_id=new.id))
    present = {
        name: new.state.get(name) for name in names if name in old.state or name in new.state
    }
    home.noted.append(NotedReadings(new.id, moment_of(home.now), present))


async def _sort(store: Store) -> None:
    async with store.write() as connection:
        await store.new_readings.sort(connection)


async def _pack_home(store: Store, home_id: str) -> None:
    store.new_readings.forget(home_id)
    async with store.home(home_id) as home:
        await _pack_sorted(home)


async def _pack_sorted(home: Home) -> None:
    fields: defaultdict[tuple[str, str], list[IncomingReading]] = defaultdict(list)
    for thing, at, values, may_be_repeat in await home.new_readings.take(home.connection, home.id):
        for name, value in values.items():
            fields[thing, name].append(IncomingReading(at, value, may_be_repeat))
    for (thing, name), new in fields.items():
        await chunks.add(home.connection, thing, name, new)
