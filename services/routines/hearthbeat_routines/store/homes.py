"""A home's installation, with what it is compiled from, and which home a hub belongs to.

A transaction holds a home by locking its row. One that waits for several takes them in the order
of their ids, so that two never wait for each other.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Row, bindparam, func, select, union
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import insert
from hearthbeat_chassis.prepared import Prepared, among
from hearthbeat_chassis.row_locks import take_unlocked
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.grants import Grants
from hearthbeat_routines.core.installation import Installation
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.store.parse_cache import ParseCache
from hearthbeat_routines.tables import effects, homes, hubs, routines, runs, stale_layouts, versions

INSTALLATION = ParseCache(Installation)
LAYOUT = ParseCache(Layout)
_CONTENTS = TypeAdapter(Contents)
_GRANTS: TypeAdapter[Grants] = TypeAdapter(Grants)

_HELD = select(homes.c.home_id, homes.c.installation, homes.c.layout)
_HOLD = Prepared(_HELD.where(homes.c.home_id == bindparam("id")).with_for_update())
_HOLD_OF_HUBS = Prepared(
    _HELD.add_columns(hubs.c.id.label("hub_id"))
    .join_from(hubs, homes, hubs.c.home_id == homes.c.home_id)
    .where(among(hubs.c.id, "ids"))
    .order_by(homes.c.home_id)
    .with_for_update(of=homes)
)
_WHOLE = Prepared(
    select(homes.c.home_id, homes.c.installation, homes.c.contents, homes.c.grants).where(
        among(homes.c.home_id, "ids")
    )
)
_GRANTED = Prepared(select(homes.c.home_id, homes.c.grants).where(among(homes.c.home_id, "ids")))
_DELETED_HUBS = Prepared(
    select(hubs.c.id).where(among(hubs.c.id, "ids"), hubs.c.deleted_at.is_not(None))
)
_SAVE = Prepared(homes.update().where(homes.c.home_id == bindparam("id")))


@dataclass(frozen=True)
class StoredHome:
    installation: Installation
    contents: Contents = field(default_factory=Contents)
    grants: Grants = field(default_factory=dict)


async def hold(connection: AsyncConnection, home_id: str) -> Any:
    """Lock the home's row, creating it if needed: a request can overtake the home's first event."""
    if not (found := await _HOLD.rows(connection, id=home_id)):
        empty = _values(StoredHome(Installation(home_id)))
        new = insert(connection, homes).values(home_id=home_id, layout="{}", **empty)
        await connection.execute(new.on_conflict_do_nothing())
        found = await _HOLD.rows(connection, id=home_id)
    return found[0]


async def hold_of_hubs(connection: AsyncConnection, hub_ids: Collection[str]) -> list[Any]:
    """Lock these hubs' homes. Returns a row, with `hub_id`, for each hub that was ever assigned."""
    return await _HOLD_OF_HUBS.rows(connection, ids=hub_ids)


async def hold_due(connection: AsyncConnection, now: datetime, limit: int) -> list[Any]:
    """Lock the homes whose installation or runs are most overdue, skipping any already locked."""
    # Select more homes than will be taken, so that other replicas find some too.
    waiting = (
        select(table.c.home_id).where(table.c.due_at <= now).order_by(table.c.due_at)
        for table in (homes, runs)
    )
    longest = union(*(select(each.limit(limit * 20).subquery()) for each in waiting))
    due = _HELD.add_columns(homes.c.due_at).where(homes.c.home_id.in_(longest))
    return list(await connection.execute(take_unlocked(due, limit)))


async def load_all(connection: AsyncConnection, home_ids: Collection[str]) -> dict[str, StoredHome]:
    return {
        row.home_id: StoredHome(
            INSTALLATION.read(row.installation),
            _CONTENTS.validate_json(row.contents),
            _GRANTS.validate_json(row.grants),
        )
        for row in (await _WHOLE.rows(connection, ids=home_ids) if home_ids else ())
    }


async def load(connection: AsyncConnection, home_id: str) -> StoredHome:
    found = await load_all(connection, [home_id])
    return found.get(home_id) or StoredHome(Installation(home_id))


async def installation(connection: AsyncConnection, home_id: str) -> Installation:
    stored = await _column(connection, "installation", home_id)
    return INSTALLATION.read(stored) if stored else Installation(home_id)


async def grants(connection: AsyncConnection, home_ids: Collection[str]) -> dict[str, Grants]:
    rows = await _GRANTED.rows(connection, ids=home_ids) if home_ids else ()
    return {row.home_id: _GRANTS.validate_json(row.grants) for row in rows}


async def oldest_open_run(
    connection: AsyncConnection, home_id: str, ended_since: datetime
) -> datetime | None:
    """When the home's oldest open run began. A run that has only just ended counts too."""
    is_open = runs.c.owed_by.is_not(None) | (runs.c.stored_at >= ended_since)
    query = select(func.min(runs.c.created_at)).where(runs.c.home_id == home_id, is_open)
    oldest: datetime | None = await connection.scalar(query)
    return oldest


async def layout(connection: AsyncConnection, home_id: str) -> Layout:
    return LAYOUT.read(await _column(connection, "layout", home_id) or "{}")


async def _column(connection: AsyncConnection, name: str, home_id: str) -> str | None:
    query = select(homes.c[name]).where(homes.c.home_id == home_id)
    stored: str | None = await connection.scalar(query)
    return stored


async def save(connection: AsyncConnection, home: StoredHome, new_layout: str | None) -> None:
    values = _values(home) | ({"layout": new_layout} if new_layout else {})
    await _SAVE.rows(connection, id=home.installation.property_id, **values)


def _values(home: StoredHome) -> dict[str, object]:
    return {
        "due_at": home.installation.due_at,
        "installation": INSTALLATION.write(home.installation),
        "contents": _CONTENTS.dump_json(home.contents, exclude_defaults=True).decode(),
        "grants": _GRANTS.dump_json(home.grants).decode(),
    }


async def erase(connection: AsyncConnection, home_id: str, now: datetime) -> None:
    """Delete the home's data. Its own row stays, as a tombstone and so that its hub is emptied."""
    for table in (routines, versions, runs, effects, stale_layouts):
        await connection.execute(table.delete().where(table.c.home_id == home_id))
    await connection.execute(
        homes.update().where(homes.c.home_id == home_id).values(deleted_at=now, layout="{}")
    )


async def ids_after(connection: AsyncConnection, after: str, limit: int) -> list[str]:
    query = select(homes.c.home_id).where(homes.c.home_id > after)
    return list(await connection.scalars(query.order_by(homes.c.home_id).limit(limit)))


async def next_due(connection: AsyncConnection) -> datetime | None:
    soonest: datetime | None = await connection.scalar(select(func.min(homes.c.due_at)))
    return soonest


async def deleted_hubs(connection: AsyncConnection, hub_ids: Collection[str]) -> set[str]:
    rows = await _DELETED_HUBS.rows(connection, ids=hub_ids) if hub_ids else ()
    return {row.id for row in rows}


async def forget_hub(connection: AsyncConnection, hub_id: str, home_id: str) -> None:
    """Forget that the hub belongs to this home, unless another home has claimed it by now."""
    its_row = (hubs.c.id == hub_id, hubs.c.home_id == home_id)
    await connection.execute(hubs.delete().where(*its_row))


async def note_hub(connection: AsyncConnection, hub_id: str, **values: str | datetime) -> Row[Any]:
    upsert = insert(connection, hubs).values(id=hub_id, **values)
    noted = await connection.execute(
        upsert.on_conflict_do_update(index_elements=["id"], set_=values).returning(hubs)
    )
    return noted.one()
