"""Homes. Every change commits with the event that tells the other services."""

from contextlib import suppress
from datetime import datetime

from sqlalchemy import RowMapping, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat.gateway.v1.events_pb2 import Hosting, PropertyChanged, PropertyDeleted
from hearthbeat_chassis.database import Database, lock
from hearthbeat_chassis.errors import NOT_FOUND, Problem
from hearthbeat_chassis.ids import new_id
from hearthbeat_gateway import searching
from hearthbeat_gateway.documents import (
    Access,
    Listing,
    NewProperty,
    Property,
    PropertyOrder,
    PropertyPatch,
    User,
)
from hearthbeat_gateway.errors import SANDBOX_HOME
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.store import home_cleanup, pages
from hearthbeat_gateway.tables import deleted_homes, developer_apps, homes, memberships
from hearthbeat_streams import event_outbox


async def create(
    database: Database, new: NewProperty, owner_id: str, now: datetime, id: str | None = None
) -> Property:
    """Create a home with its owner. If a home has this `id` already, return that one."""
    id = id or new_id("prp")
    async with database.write() as connection:
        with suppress(Problem):
            return _shown(await hold(connection, id), Role.OWNER)
        row = await add(connection, new, now, id)
        await connection.execute(
            memberships.insert().values(home_id=row["id"], user_id=owner_id, role=Role.OWNER)
        )
    return _shown(row, Role.OWNER)


async def add(
    connection: AsyncConnection, new: NewProperty, now: datetime, id: str | None = None
) -> RowMapping:
    values = homes.insert().values(
        id=id or new_id("prp"),
        revision=1,
        created_at=now,
        **dict(new),
        **_keys(new.name, new.address),
    )
    row = (await connection.execute(values.returning(homes))).mappings().one()
    await event_outbox.announce(connection, _changed(row))
    return row


async def get(database: Database, home_id: str, role: Role) -> Property:
    async with database.read() as connection:
        return _shown(await _row(connection, home_id), role)


async def page(
    database: Database,
    user: User,
    wanted: Page,
    search: str = "",
    order: PropertyOrder = PropertyOrder.CREATED,
) -> Listing[Property]:
    """A page of the user's own homes or, for staff, of all homes."""
    query = (
        select(homes, literal(Role.OWNER.value).label("role"))
        if user.staff
        else select(homes, memberships.c.role)
        .join(memberships)
        .where(memberships.c.user_id == user.id)
    )
    if text := searching.folded(search):
        in_words = homes.c.search_text.contains(text, autoescape=True)
        query = query.where(in_words | (homes.c.id == text))
    first = homes.c.sort_key if order is PropertyOrder.NAME else homes.c.created_at
    rows, token = await pages.fetch(database, query, wanted, first, homes.c.id)
    return Listing(items=[_shown(row, row["role"]) for row in rows], next_page_token=token)


async def update(database: Database, home_id: str, patch: PropertyPatch, role: Role) -> Property:
    changes = {
        field: value
        for field, value in patch
        if field in patch.model_fields_set and (value is not None or field == "address")
    }
    if changes.keys() & {"latitude", "longitude"}:
        changes["place_guessed"] = False
    async with database.write() as connection:
        after = {**await hold(connection, home_id), **changes}
        changes |= _keys(after["name"], after["address"])
        edit = homes.update().where(homes.c.id == home_id).returning(homes)
        edited = await connection.execute(edit.values(revision=homes.c.revision + 1, **changes))
        row = edited.mappings().one()
        await event_outbox.announce(connection, _changed(row))
    return _shown(row, role)


async def delete(database: Database, home_id: str, now: datetime) -> None:
    async with database.write() as connection:
        app = select(developer_apps.c.id).where(developer_apps.c.sandbox_home_id == home_id)
        if await connection.scalar(app):
            raise SANDBOX_HOME()
        await remove(connection, home_id, now)


async def remove(connection: AsyncConnection, home_id: str, now: datetime) -> None:
    await hold(connection, home_id)
    await home_cleanup.of_deleted_home(connection, home_id, now)
    await connection.execute(homes.delete().where(homes.c.id == home_id))
    await connection.execute(deleted_homes.insert().values(id=home_id, deleted_at=now))
    await event_outbox.announce(connection, PropertyDeleted(property_id=home_id))


async def hold(connection: AsyncConnection, home_id: str) -> RowMapping:
    """Keep other transactions from changing or deleting the home until this one ends."""
    await lock(connection, home_id)
    return await _row(connection, home_id)


async def _row(connection: AsyncConnection, home_id: str) -> RowMapping:
    found = await connection.execute(select(homes).where(homes.c.id == home_id))
    if (row := found.mappings().first()) is None:
        raise NOT_FOUND(what="home")
    return row


def _keys(name: str, address: str | None) -> dict[str, str]:
    return {
        "sort_key": searching.sort_key(name),
        "search_text": searching.search_text(name, address),
    }


def _shown(row: RowMapping, role: Role) -> Property:
    return Property.model_validate({**row, **dict(Access.of(role))}, extra="ignore")


def _changed(row: RowMapping) -> PropertyChanged:
    return PropertyChanged(
        property_id=row["id"],
        revision=row["revision"],
        name=row["name"],
        time_zone=row["time_zone"],
        latitude=row["latitude"],
        longitude=row["longitude"],
        hosting=Hosting.Value(f"HOSTING_{row['hosting'].upper()}"),
    )
