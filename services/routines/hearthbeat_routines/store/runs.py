"""Runs: the queue, and history."""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import ClauseElement, Row, bindparam, func, select, tuple_, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.prepared import Insert, Prepared, among
from hearthbeat_routines.core.admission import RunEntry
from hearthbeat_routines.tables import runs

ENTRY = TypeAdapter(RunEntry)


class StartColumns(NamedTuple):
    """The columns that only a start by hand has."""

    idempotency_key: str | None = None
    start: str | None = None
    trace: str | None = None


class UnsavedRun(NamedTuple):
    home_id: str
    routine_id: str
    entry: RunEntry
    at: datetime
    request: StartColumns


def _upsert(insert: Insert) -> ClauseElement:
    row = insert(runs)
    changing = ("stored_at", "due_at", "queued", "owed_by", "entry")
    return row.on_conflict_do_update(
        index_elements=["id"],
        set_={name: row.excluded[name] for name in changing},
        # Another home may have taken the id since this transaction looked.
        where=runs.c.home_id == row.excluded.home_id,
    )


# A range test, because SQLite uses an index for it where IS NOT NULL would scan all history.
_HAS_DUE_TIME = runs.c.due_at > datetime(1970, 1, 1, tzinfo=UTC)
_FACTS = select(runs.c.id, runs.c.home_id, runs.c.entry, runs.c.trace)
_IN_PLAY = Prepared(
    union_all(
        _FACTS.where(among(runs.c.home_id, "homes"), _HAS_DUE_TIME),
        _FACTS.where(among(runs.c.id, "ids")),
        _FACTS.where(among(runs.c.owed_by, "hubs")),
    )
)
_FIND = Prepared(select(runs).where(runs.c.id == bindparam("id")))
_FIND_BY_KEY = Prepared(select(runs).where(runs.c.idempotency_key == bindparam("key")))
_SAVE = Prepared(_upsert)


def owed_by(entry: RunEntry) -> str | None:
    return None if entry.run.status.finished else entry.hub_id


async def find(connection: AsyncConnection, id: str) -> Row[Any] | None:
    return next(iter(await _FIND.rows(connection, id=id)), None)


async def find_by_key(connection: AsyncConnection, key: str) -> Row[Any] | None:
    return next(iter(await _FIND_BY_KEY.rows(connection, key=key)), None)


async def in_play(
    connection: AsyncConnection,
    home_ids: Collection[str],
    run_ids: Collection[str],
    hub_ids: Collection[str],
) -> Iterable[Any]:
    """The runs of `home_ids` that have a due time, `run_ids`, and the open runs of `hub_ids`."""
    rows = await _IN_PLAY.rows(connection, homes=home_ids, ids=run_ids, hubs=hub_ids)
    return {row.id: row for row in rows}.values()


async def save(connection: AsyncConnection, unsaved: Iterable[UnsavedRun]) -> None:
    rows = [
        {
            "id": entry.run.id,
            "home_id": home_id,
            "routine_id": routine_id,
            "created_at": entry.created_at,
            "stored_at": at,
            "due_at": entry.due_at,
            "queued": entry.ticket is not None,
            "owed_by": owed_by(entry),
            "entry": ENTRY.dump_json(entry, exclude_defaults=True).decode(),
            **request._asdict(),
        }
        for home_id, routine_id, entry, at, request in unsaved
    ]
    await _SAVE.run_many(connection, rows)


async def history(
    connection: AsyncConnection,
    home_id: str,
    routine_id: str,
    before: tuple[datetime, str] | None,
    limit: int,
) -> Sequence[Row[Any]]:
    """Newest first."""
    query = select(runs).where(runs.c.routine_id == routine_id, runs.c.home_id == home_id)
    if before:
        query = query.where(tuple_(runs.c.created_at, runs.c.id) < before)
    newest = query.order_by(runs.c.created_at.desc(), runs.c.id.desc()).limit(limit)
    return (await connection.execute(newest)).all()


async def homes_with_queues(connection: AsyncConnection) -> list[str]:
    query = select(runs.c.home_id).where(_HAS_DUE_TIME, runs.c.queued).distinct()
    return list(await connection.scalars(query))


async def backlog(connection: AsyncConnection) -> tuple[datetime | None, int]:
    """The next due time, and how many runs wait for a hub, in all homes."""
    query = select(func.min(runs.c.due_at), func.count().filter(runs.c.queued)).where(_HAS_DUE_TIME)
    next_due, queued = (await connection.execute(query)).one()
    return next_due, queued
