"""Runs: the queue, and history."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Row, func, select, tuple_, union
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import insert
from hearthbeat_routines.core.admission import Entry
from hearthbeat_routines.tables import runs

ENTRY = TypeAdapter(Entry)

# A range, which SQLite takes from an index where IS NOT NULL would scan history.
_HAS_DUE_TIME = runs.c.due_at > datetime(1970, 1, 1, tzinfo=UTC)


async def find(connection: AsyncConnection, id: str) -> Row[Any] | None:
    return (await connection.execute(select(runs).where(runs.c.id == id))).first()


async def find_by_key(connection: AsyncConnection, key: str) -> Row[Any] | None:
    return (await connection.execute(select(runs).where(runs.c.idempotency_key == key))).first()


async def in_play(
    connection: AsyncConnection, property_id: str, run_id: str | None, owed_by: str | None
) -> Sequence[Row[Any]]:
    """The home's runs that have a due time, that one run, and those that a hub owes."""
    columns = select(runs.c.id, runs.c.property_id, runs.c.entry, runs.c.trace)
    parts = [columns.where(runs.c.property_id == property_id, _HAS_DUE_TIME)]
    if run_id:
        parts.append(columns.where(runs.c.id == run_id))
    if owed_by:
        parts.append(columns.where(runs.c.owed_by == owed_by))
    return [
        row for row in await connection.execute(union(*parts)) if row.property_id == property_id
    ]


async def save(
    connection: AsyncConnection,
    property_id: str,
    entry: Entry,
    now: datetime,
    **request: str | None,
) -> None:
    """`request` holds the columns that only a start by hand has."""
    values = {
        "stored_at": now,
        "due_at": entry.due_at,
        "queued": entry.ticket is not None,
        "owed_by": None if entry.run.status.finished else entry.hub_id,
        "entry": ENTRY.dump_json(entry, exclude_defaults=True).decode(),
    }
    identity = {
        "id": entry.run.id,
        "property_id": property_id,
        "routine_id": entry.run.routine_id,
        "created_at": entry.created_at,
    }
    statement = insert(connection, runs)
    await connection.execute(
        statement.on_conflict_do_update(
            index_elements=["id"],
            set_={name: statement.excluded[name] for name in values},
            # Hubs choose the ids of their own runs, and must not reach another home's that way.
            where=runs.c.property_id == statement.excluded.property_id,
        ),
        identity | values | request,
    )


async def history(
    connection: AsyncConnection,
    property_id: str,
    routine_id: str,
    before: tuple[datetime, str] | None,
    limit: int,
) -> Sequence[Row[Any]]:
    """Newest first."""
    query = select(runs).where(runs.c.routine_id == routine_id, runs.c.property_id == property_id)
    if before:
        query = query.where(tuple_(runs.c.created_at, runs.c.id) < before)
    newest = query.order_by(runs.c.created_at.desc(), runs.c.id.desc()).limit(limit)
    return (await connection.execute(newest)).all()


async def due(connection: AsyncConnection, now: datetime, limit: int) -> list[str]:
    """The homes that have a run due."""
    query = select(runs.c.property_id).where(runs.c.due_at <= now).order_by(runs.c.due_at)
    return list(dict.fromkeys(await connection.scalars(query.limit(limit))))


async def homes_with_queues(connection: AsyncConnection) -> list[str]:
    query = select(runs.c.property_id).where(_HAS_DUE_TIME, runs.c.queued).distinct()
    return list(await connection.scalars(query))


async def backlog(connection: AsyncConnection) -> tuple[datetime | None, int]:
    """The next due time, and how many runs wait for a hub, in all homes."""
    query = select(func.min(runs.c.due_at), func.count().filter(runs.c.queued)).where(_HAS_DUE_TIME)
    next_due, queued = (await connection.execute(query)).one()
    return next_due, queued
