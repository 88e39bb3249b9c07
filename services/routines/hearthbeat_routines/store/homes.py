"""A home's installation, with what it is compiled from, and which home a hub belongs to."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Row, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import insert
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.grants import Grants
from hearthbeat_routines.core.installation import Installation
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.tables import effects, homes, hubs, routines, runs, versions

_INSTALLATION = TypeAdapter(Installation)
_CONTENTS = TypeAdapter(Contents)
_GRANTS: TypeAdapter[Grants] = TypeAdapter(Grants)
_LAYOUT = TypeAdapter(Layout)


@dataclass(frozen=True)
class Home:
    installation: Installation
    contents: Contents = field(default_factory=Contents)
    grants: Grants = field(default_factory=dict)


async def load(connection: AsyncConnection, property_id: str) -> Home:
    columns = select(homes.c.installation, homes.c.contents, homes.c.grants)
    row = (await connection.execute(columns.where(homes.c.property_id == property_id))).first()
    if row is None:
        return Home(Installation(property_id))
    return Home(
        _INSTALLATION.validate_json(row.installation),
        _CONTENTS.validate_json(row.contents),
        _GRANTS.validate_json(row.grants),
    )


async def installation(connection: AsyncConnection, property_id: str) -> Installation:
    stored = await _column(connection, "installation", property_id)
    return _INSTALLATION.validate_json(stored) if stored else Installation(property_id)


async def grants(connection: AsyncConnection, property_id: str) -> Grants:
    return _GRANTS.validate_json(await _column(connection, "grants", property_id) or "{}")


async def layout(connection: AsyncConnection, property_id: str) -> Layout:
    return _LAYOUT.validate_json(await _column(connection, "layout", property_id) or "{}")


async def _column(connection: AsyncConnection, name: str, property_id: str) -> str | None:
    query = select(homes.c[name]).where(homes.c.property_id == property_id)
    stored: str | None = await connection.scalar(query)
    return stored


async def save(connection: AsyncConnection, home: Home, new_layout: Layout | None) -> None:
    values = {
        "due_at": home.installation.due_at,
        "installation": _INSTALLATION.dump_json(home.installation).decode(),
        "contents": _CONTENTS.dump_json(home.contents, exclude_defaults=True).decode(),
        "grants": _GRANTS.dump_json(home.grants).decode(),
    }
    if new_layout is not None:
        values["layout"] = _LAYOUT.dump_json(new_layout, exclude_defaults=True).decode()
    row = {"property_id": home.installation.property_id, "layout": "{}"} | values
    await connection.execute(
        insert(connection, homes)
        .values(row)
        .on_conflict_do_update(index_elements=["property_id"], set_=values)
    )


async def erase(connection: AsyncConnection, property_id: str, now: datetime) -> None:
    """Leaves the home's row as a tombstone, and for emptying its hub."""
    for table in (routines, versions, runs, effects):
        await connection.execute(table.delete().where(table.c.property_id == property_id))
    await connection.execute(
        homes.update().where(homes.c.property_id == property_id).values(deleted_at=now, layout="{}")
    )


async def ids_after(connection: AsyncConnection, after: str, limit: int) -> list[str]:
    query = select(homes.c.property_id).where(homes.c.property_id > after)
    return list(await connection.scalars(query.order_by(homes.c.property_id).limit(limit)))


async def due(connection: AsyncConnection, now: datetime, limit: int) -> list[str]:
    query = select(homes.c.property_id).where(homes.c.due_at <= now).order_by(homes.c.due_at)
    return list(await connection.scalars(query.limit(limit)))


async def next_due(connection: AsyncConnection) -> datetime | None:
    soonest: datetime | None = await connection.scalar(select(func.min(homes.c.due_at)))
    return soonest


async def hub(connection: AsyncConnection, hub_id: str) -> Row[Any] | None:
    return (await connection.execute(select(hubs).where(hubs.c.id == hub_id))).first()


async def note_hub(connection: AsyncConnection, hub_id: str, **values: str | datetime) -> Row[Any]:
    upsert = insert(connection, hubs).values(id=hub_id, **values)
    noted = await connection.execute(
        upsert.on_conflict_do_update(index_elements=["id"], set_=values).returning(hubs)
    )
    return noted.one()
