"""A home's rooms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlalchemy import func, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat.liveness.v1.liveness_pb2 import Room
from hearthbeat_chassis import paging
from hearthbeat_chassis.ids import new_id
from hearthbeat_liveness import tables
from hearthbeat_liveness.errors import TOO_MANY_ROOMS
from hearthbeat_liveness.store import things
from hearthbeat_liveness.store.home import Home
from hearthbeat_liveness.tables import rooms

MAX_ROOMS = 2000

_IN_ORDER = select(rooms).order_by(rooms.c.name, rooms.c.id)


async def get(connection: AsyncConnection, room_id: str) -> Room | None:
    row = (await connection.execute(select(rooms).where(rooms.c.id == room_id))).first()
    return Room(**row._asdict()) if row else None


async def of_home(connection: AsyncConnection, home_id: str) -> list[Room]:
    found = await connection.execute(_IN_ORDER.where(rooms.c.home_id == home_id))
    return [Room(**row._asdict()) for row in found]


async def page_of(
    connection: AsyncConnection, home_id: str, page: Page
) -> tuple[Sequence[Room], str]:
    query = _IN_ORDER.where(rooms.c.home_id == home_id).limit(paging.size(page) + 1)
    if after := paging.after(page, things.NAME_AND_ID):
        query = query.where(tuple_(rooms.c.name, rooms.c.id) > after)
    found = [Room(**row._asdict()) for row in await connection.execute(query)]
    return paging.cut(page, found, key=lambda room: (room.name, room.id))


async def add(home: Home, names: Mapping[str, str]) -> list[Room]:
    """Add rooms. `names` maps each new room's id to its name."""
    rows = [{"id": id, "home_id": home.id, "name": name} for id, name in names.items()]
    if rows:
        held = await home.connection.scalar(select(func.count()).where(rooms.c.home_id == home.id))
        if (held or 0) + len(rows) > MAX_ROOMS:
            raise TOO_MANY_ROOMS(limit=MAX_ROOMS)
        await home.connection.execute(rooms.insert(), rows)
        home.rearranged = True
    return [Room(id=row["id"], property_id=home.id, name=row["name"]) for row in rows]


async def ids_for(home: Home, names: Sequence[str]) -> dict[str, str]:
    """The room id for each name, in any letter case. Missing rooms are made."""
    ids = {room.name.casefold(): room.id for room in await of_home(home.connection, home.id)}
    missing = {name.casefold(): name for name in reversed(names) if name.casefold() not in ids}
    added = await add(home, {new_id("room"): name for name in missing.values()})
    ids |= {room.name.casefold(): room.id for room in added}
    return {name: ids[name.casefold()] for name in names}


async def rename(home: Home, room_id: str, name: str) -> None:
    await home.connection.execute(rooms.update().where(rooms.c.id == room_id).values(name=name))
    home.rearranged = True


async def remove(home: Home, room_id: str) -> None:
    inside = tables.things.c.room_id == room_id
    members = await things.of_home(home.connection, home.id, inside)
    await things.save(
        home, [replace(it, room_id=None) for it in members], [it.id for it in members]
    )
    await home.connection.execute(rooms.delete().where(rooms.c.id == room_id))
    home.rearranged = True
