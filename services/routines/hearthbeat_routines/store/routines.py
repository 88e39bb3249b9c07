"""Stored routines, each with the compiler's latest assessment, and their replaced versions."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import Row, bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.prepared import Prepared, among
from hearthbeat_model.routine import MAX_ROUTINES, PhraseTrigger, Routine, Tally
from hearthbeat_model.run import Run
from hearthbeat_routines import tables
from hearthbeat_routines.core.compiler import Assessment, Compiled
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.results import RoutineBrief
from hearthbeat_routines.store.parse_cache import ParseCache
from hearthbeat_routines.tables import routines

# The longest definition that is cached, in characters. It bounds the cache's memory.
LONGEST_REMEMBERED = 2000

_ASSESSMENT = ParseCache(Assessment)
_BRIEF = ParseCache(RoutineBrief)

_LIVE = routines.c.deleted_at.is_(None)
_FIND = Prepared(select(routines).where(routines.c.id == bindparam("id"), _LIVE))
_CURRENT = Prepared(
    select(*routines.c["id", "home_id", "version", "brief", "assessment"]).where(
        among(routines.c.id, "ids")
    )
)
_REPLACED = Prepared(select(tables.versions).where(among(tables.versions.c.id, "ids")))


@dataclass(frozen=True)
class KnownRoutines:
    """The briefs of some of one home's routines, and the assessments of some of their versions."""

    briefs: dict[str, RoutineBrief] = field(default_factory=dict)
    versions: dict[tuple[str, int], Assessment] = field(default_factory=dict)


def definition(row: Row[Any]) -> Definition:
    """Parse a row. Results are cached, since each save reads all of a home's routines again."""
    read = _remembered if len(row.definition) <= LONGEST_REMEMBERED else _read
    return read(row.id, row.version, row.definition, bool(row.by_owner))


def _read(id: str, version: int, text: str, by_owner: bool) -> Definition:
    return Definition(id, version, Routine.model_validate_json(text), by_owner)


# Room for a full home and its edits. Unlike `ParseCache`, this is safe in the compiler's threads.
_remembered = lru_cache(maxsize=MAX_ROUTINES + 100)(_read)


def brief(row: Row[Any]) -> RoutineBrief:
    return _BRIEF.read(row.brief)


def assessment(row: Row[Any]) -> Assessment:
    return _ASSESSMENT.read(row.assessment)


async def find_by_key(connection: AsyncConnection, key: str) -> Row[Any] | None:
    query = select(routines).where(routines.c.idempotency_key == key)
    return (await connection.execute(query)).first()


async def find(connection: AsyncConnection, id: str) -> Row[Any] | None:
    return next(iter(await _FIND.rows(connection, id=id)), None)


async def of_home(
    connection: AsyncConnection, home_id: str, after: int = 0, limit: int | None = None
) -> Sequence[Row[Any]]:
    """Oldest first."""
    query = select(routines).where(
        routines.c.home_id == home_id, routines.c.position > after, _LIVE
    )
    return (await connection.execute(query.order_by(routines.c.position).limit(limit))).all()


async def briefs(connection: AsyncConnection, home_id: str) -> dict[str, RoutineBrief]:
    """The briefs of all the routines that the home has now, by id."""
    own = routines.c.home_id == home_id
    found = await connection.execute(select(routines.c.id, routines.c.brief).where(own, _LIVE))
    return {id: _BRIEF.read(text) for id, text in found}


async def known(
    connection: AsyncConnection,
    ids: Collection[str],
    runs: Iterable[Run],
    nested: Iterable[tuple[str, int]] = (),
) -> Mapping[str, KnownRoutines]:
    """By home id: the briefs of `ids`, deleted or not, and the versions in `runs` and `nested`."""
    homes: defaultdict[str, KnownRoutines] = defaultdict(KnownRoutines)
    missing = {(run.routine_id, run.routine_version) for run in runs}.union(nested)
    for row in await _CURRENT.rows(connection, ids=ids) if ids else ():
        home = homes[row.home_id]
        home.briefs[row.id] = brief(row)
        if row.assessment and (row.id, row.version) in missing:
            home.versions[row.id, row.version] = assessment(row)
            missing.remove((row.id, row.version))
    if keys := {_key(*version): version for version in missing}:
        for row in await _REPLACED.rows(connection, ids=keys):
            homes[row.home_id].versions[keys[row.id]] = assessment(row)
    return homes


async def add(
    connection: AsyncConnection,
    home_id: str,
    new: Definition,
    assessed: Assessment,
    position: int,
    idempotency_key: str | None,
) -> None:
    identity = {"id": new.id, "home_id": home_id, "idempotency_key": idempotency_key}
    values = _values(new, assessed, disabled_in=0, switched_in=0)
    await connection.execute(routines.insert().values(position=position, **identity, **values))


async def update(
    connection: AsyncConnection,
    row: Row[Any],
    edited: Definition,
    assessed: Assessment,
    now: datetime,
) -> None:
    switched_off, was = definition(row).routine.enabled and not edited.routine.enabled, brief(row)
    disabled_in = edited.version if switched_off else was.disabled_in
    switched_in = edited.version if was.shadow != edited.routine.shadow else was.switched_in
    await _replace(connection, row, now, **_values(edited, assessed, disabled_in, switched_in))


def tally(row: Row[Any]) -> Tally:
    return Tally(**{name: getattr(row, name) or 0 for name in Tally.model_fields})


async def add_to_tally(
    connection: AsyncConnection, home_id: str, run: Run, counts: Mapping[str, int]
) -> None:
    """A run of an earlier version adds nothing."""
    sums = {name: func.coalesce(routines.c[name], 0) + count for name, count in counts.items()}
    own = routines.c.id == run.routine_id, routines.c.home_id == home_id
    current = routines.c.version == run.routine_version
    await connection.execute(routines.update().where(*own, current).values(**sums))


async def delete(connection: AsyncConnection, row: Row[Any], now: datetime) -> None:
    last = _BRIEF.write(replace(brief(row), version=None, phrases=()))
    emptied = {"definition": "", "assessment": "", "idempotency_key": None}
    await _replace(connection, row, now, deleted_at=now, brief=last, **emptied)


async def reassess(
    connection: AsyncConnection, rows: Sequence[Row[Any]], compiled: Compiled
) -> list[Row[Any]]:
    """Store the assessments of `rows` that have changed, and return those rows as they were."""
    fresh = {row.id: _ASSESSMENT.write(compiled.assessments[row.id]) for row in rows}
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
            home_id=row.home_id,
            replaced_at=now,
            assessment=row.assessment,
        )
    )
    await connection.execute(routines.update().where(routines.c.id == row.id).values(**values))


def _values(
    saved: Definition, assessed: Assessment, disabled_in: int, switched_in: int
) -> dict[str, object]:
    routine = saved.routine
    phrases = [trigger for trigger in routine.when if isinstance(trigger, PhraseTrigger)]
    summary = RoutineBrief(
        name=routine.name,
        version=saved.version,
        urgent=routine.urgent,
        notify_if_unconfirmed=routine.notify_if_unconfirmed,
        phrases=tuple(phrase.text for phrase in phrases),
        phrase_ids={phrase.text: phrase.id for phrase in phrases if phrase.id},
        when_running=routine.when_running,
        disabled_in=disabled_in,
        shadow=routine.shadow,
        switched_in=switched_in,
    )
    return {
        **dict.fromkeys(Tally.model_fields),
        "version": saved.version,
        "by_owner": saved.by_owner,
        "definition": routine.model_dump_json(exclude_unset=True, exclude_none=True),
        "brief": _BRIEF.write(summary),
        "assessment": _ASSESSMENT.write(assessed),
    }


def _key(routine_id: str, version: int) -> str:
    return f"{routine_id} {version}"
