"""Definitions, each with what the compiler last made of it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Row, bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_model.routine import PhraseTrigger, Routine
from hearthbeat_model.run import Run
from hearthbeat_routines import tables
from hearthbeat_routines.core.compiler import Assessment, Compiled
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.results import Brief
from hearthbeat_routines.tables import routines

_ASSESSMENT = TypeAdapter(Assessment)
_BRIEF = TypeAdapter(Brief)

_LIVE = routines.c.deleted_at.is_(None)


def definition(row: Row[Any]) -> Definition:
    return Definition(row.id, row.version, Routine.model_validate_json(row.definition))


def brief(row: Row[Any]) -> Brief:
    return _BRIEF.validate_json(row.brief)


def assessment(row: Row[Any]) -> Assessment:
    return _ASSESSMENT.validate_json(row.assessment)


async def find_by_key(connection: AsyncConnection, key: str) -> Row[Any] | None:
    query = select(routines).where(routines.c.idempotency_key == key)
    return (await connection.execute(query)).first()


async def find(connection: AsyncConnection, id: str) -> Row[Any] | None:
    return (await connection.execute(select(routines).where(routines.c.id == id, _LIVE))).first()


async def of_home(
    connection: AsyncConnection, property_id: str, after: int = 0, limit: int | None = None
) -> Sequence[Row[Any]]:
    """Oldest first."""
    query = select(routines).where(
        routines.c.property_id == property_id, routines.c.position > after, _LIVE
    )
    return (await connection.execute(query.order_by(routines.c.position).limit(limit))).all()


async def briefs(
    connection: AsyncConnection, property_id: str, ids: Collection[str] | None = None
) -> dict[str, Brief]:
    """Those routines, deleted or not; or without `ids`, all that the home has now."""
    which: ColumnElement[bool] = _LIVE if ids is None else routines.c.id.in_(ids)
    query = select(routines.c.id, routines.c.brief).where(
        routines.c.property_id == property_id, which
    )
    return {id: _BRIEF.validate_json(text) for id, text in await connection.execute(query)}


async def versions(
    connection: AsyncConnection, property_id: str, runs: Iterable[Run]
) -> dict[tuple[str, int], Assessment]:
    """What each of those runs ran, where that is still known."""
    wanted = {(run.routine_id, run.routine_version) for run in runs}
    if not wanted:
        return {}
    current = select(routines).where(
        routines.c.property_id == property_id, routines.c.id.in_([id for id, _ in wanted]), _LIVE
    )
    found = {(row.id, row.version): assessment(row) for row in await connection.execute(current)}
    if keys := {_key(*it): it for it in wanted if it not in found}:
        old = tables.versions
        replaced = select(old).where(old.c.property_id == property_id, old.c.id.in_(keys))
        found |= {keys[row.id]: assessment(row) for row in await connection.execute(replaced)}
    return found


async def add(
    connection: AsyncConnection,
    property_id: str,
    new: Definition,
    assessed: Assessment,
    position: int,
    idempotency_key: str | None,
) -> None:
    identity = {"id": new.id, "property_id": property_id, "idempotency_key": idempotency_key}
    values = _values(new, assessed, disabled_in=0)
    await connection.execute(routines.insert().values(position=position, **identity, **values))


async def update(
    connection: AsyncConnection,
    row: Row[Any],
    edited: Definition,
    assessed: Assessment,
    now: datetime,
) -> None:
    switched_off = definition(row).routine.enabled and not edited.routine.enabled
    disabled_in = edited.version if switched_off else brief(row).disabled_in
    await _replace(connection, row, now, **_values(edited, assessed, disabled_in))


async def delete(connection: AsyncConnection, row: Row[Any], now: datetime) -> None:
    last = _BRIEF.dump_json(replace(brief(row), version=None, phrases=())).decode()
    emptied = {"definition": "", "assessment": "", "idempotency_key": None}
    await _replace(connection, row, now, deleted_at=now, brief=last, **emptied)


async def reassess(
    connection: AsyncConnection, rows: Sequence[Row[Any]], compiled: Compiled
) -> list[Row[Any]]:
    """Store the assessments of `rows` that have changed, and return those rows as they were."""
    fresh = {row.id: _dump(compiled.assessments[row.id]) for row in rows}
    changed = [row for row in rows if fresh[row.id] != row.assessment]
    if changed:
        await connection.execute(
            routines.update().where(routines.c.id == bindparam("key")),
            [{"key": row.id, "assessment": fresh[row.id]} for row in changed],
        )
    return changed


async def _replace(
    connection: AsyncConnection, row: Row[Any], now: datetime, **values: object
) -> None:
    await connection.execute(
        tables.versions.insert().values(
            id=_key(row.id, row.version),
            property_id=row.property_id,
            replaced_at=now,
            assessment=row.assessment,
        )
    )
    await connection.execute(routines.update().where(routines.c.id == row.id).values(**values))


def _values(saved: Definition, assessed: Assessment, disabled_in: int) -> dict[str, object]:
    routine = saved.routine
    summary = Brief(
        name=routine.name,
        version=saved.version,
        urgent=routine.urgent,
        notify_if_unconfirmed=routine.notify_if_unconfirmed,
        phrases=tuple(t.text for t in routine.when if isinstance(t, PhraseTrigger)),
        disabled_in=disabled_in,
    )
    return {
        "version": saved.version,
        "definition": routine.model_dump_json(exclude_unset=True, exclude_none=True),
        "brief": _BRIEF.dump_json(summary).decode(),
        "assessment": _dump(assessed),
    }


def _dump(assessed: Assessment) -> str:
    return _ASSESSMENT.dump_json(assessed).decode()


def _key(routine_id: str, version: int) -> str:
    return f"{routine_id} {version}"
