"""Definitions, each with what the compiler last made of it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Row, bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import insert
from hearthbeat_model.routine import PhraseTrigger, Routine
from hearthbeat_routines.core.compiler import Assessment, Compiled
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.results import Brief
from hearthbeat_routines.tables import routines

ASSESSMENT = TypeAdapter(Assessment)
BRIEF = TypeAdapter(Brief)

_LIVE = routines.c.deleted_at.is_(None)


def definition(row: Row[Any]) -> Definition:
    return Definition(row.id, row.version, Routine.model_validate_json(row.definition))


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
    return {id: BRIEF.validate_json(brief) for id, brief in await connection.execute(query)}


async def save(
    connection: AsyncConnection,
    property_id: str,
    edited: Definition,
    assessment: Assessment,
    position: int,
) -> None:
    """`position` counts only for a new routine."""
    routine = edited.routine
    brief = Brief(
        name=routine.name,
        version=edited.version,
        urgent=routine.urgent,
        notify_if_unconfirmed=routine.notify_if_unconfirmed,
        phrases=tuple(t.text for t in routine.when if isinstance(t, PhraseTrigger)),
    )
    values = {
        "version": edited.version,
        "definition": routine.model_dump_json(exclude_unset=True, exclude_none=True),
        **_assessed(brief, assessment),
    }
    row = {"id": edited.id, "property_id": property_id, "position": position} | values
    await connection.execute(
        insert(connection, routines)
        .values(row)
        .on_conflict_do_update(index_elements=["id"], set_=values)
    )


async def reassess(
    connection: AsyncConnection, rows: Sequence[Row[Any]], compiled: Compiled
) -> bool:
    """Store the assessments of `rows` that have changed, and say whether any had."""
    changes = [
        {"key": row.id, **_assessed(BRIEF.validate_json(row.brief), compiled.assessments[row.id])}
        for row in rows
        if ASSESSMENT.dump_json(compiled.assessments[row.id]).decode() != row.assessment
    ]
    if changes:
        await connection.execute(
            routines.update().where(routines.c.id == bindparam("key")), changes
        )
    return bool(changes)


async def delete(connection: AsyncConnection, row: Row[Any], now: datetime) -> None:
    brief = replace(BRIEF.validate_json(row.brief), version=None, conditions=(), phrases=())
    await connection.execute(
        routines.update()
        .where(routines.c.id == row.id)
        .values(deleted_at=now, brief=BRIEF.dump_json(brief).decode(), definition="", assessment="")
    )


def _assessed(brief: Brief, assessment: Assessment) -> dict[str, str]:
    brief = replace(brief, obstacle=assessment.obstacle, conditions=assessment.description.only)
    return {
        "brief": BRIEF.dump_json(brief).decode(),
        "assessment": ASSESSMENT.dump_json(assessment).decode(),
    }
