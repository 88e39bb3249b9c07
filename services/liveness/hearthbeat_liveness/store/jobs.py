"""Jobs. They are rows so that any replica can hand one out, take its answer or wait for it."""

from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.liveness.v1.liveness_pb2 import EffectFinished
from hearthbeat_chassis.prepared import Prepared
from hearthbeat_liveness import render, tables
from hearthbeat_liveness.core.jobs import STILL_MOVING, AnyOperation, Job, expired
from hearthbeat_liveness.core.recheck import on_its_way
from hearthbeat_liveness.core.thing import is_sent_to
from hearthbeat_liveness.store import keys, things
from hearthbeat_liveness.store.home import Chore, Home
from hearthbeat_liveness.tables import jobs

# A repeated idempotency key, or effect id, is recognised for this long.
KEEP_WRITES = timedelta(days=1)
KEEP_READS = timedelta(minutes=5)
MAX_TAKEN = 500

OPEN = jobs.c.result.is_(None)

_FIELDS = [field.name for field in fields(Job)]
_COLUMNS = [jobs.c[name] for name in _FIELDS]
_operation = lru_cache(16)(TypeAdapter[AnyOperation](AnyOperation).validate_json)
_NAMED = select(*_COLUMNS).where(keys.AtKeys(jobs.c.home_id, jobs.c.id, jobs.c.address))
_AT_KEYS = Prepared(_NAMED)
_ENDED = Prepared(_NAMED.where(~OPEN))
_ADD = Prepared(jobs.insert())
_FINISH = Prepared(
    jobs.update().where(
        jobs.c.home_id == bindparam("home"),
        jobs.c.id == bindparam("job"),
        jobs.c.address == bindparam("thing"),
    )
)


def _job(row: Any) -> Job:
    return Job(**{**dict(zip(_FIELDS, row, strict=True)), "operation": _operation(row.operation)})


def queue_key(home_id: str, route: str) -> str:
    """The key that is signalled when a connector has new jobs."""
    return f"{home_id}/{route}"


async def find(connection: AsyncConnection, *where: ColumnElement[bool]) -> list[Job]:
    return [_job(row) for row in await connection.execute(select(*_COLUMNS).where(*where))]


async def of_home(home: Home, *where: ColumnElement[bool]) -> list[Job]:
    return await find(home.connection, jobs.c.home_id == home.id, *where)


async def add(home: Home, new: Sequence[Job]) -> None:
    rows = []
    for job in new:
        keep = KEEP_READS if job.operation.kind == "read" else KEEP_WRITES
        operation = job.operation.model_dump_json()
        rows.append(vars(job) | {"operation": operation, "forget_at": job.deadline + keep})
        if job.result:
            _tell(home, job)
        elif not is_sent_to(job.route):
            home.signals.add(queue_key(home.id, job.route))
        if job.waiter is None:
            home.chores.add(Chore.EXPIRE)
    await _ADD.run_many(home.connection, rows)


async def at_keys(connection: AsyncConnection, wanted: Sequence[Sequence[str]]) -> list[Job]:
    """Find jobs by key. Each key is a home's id, a job's id and an address."""
    return [_job(row) for row in await _AT_KEYS.rows(connection, keys=keys.listed(wanted))]


async def ended_among(connection: AsyncConnection, pending: Sequence[Job]) -> list[Job]:
    wanted = keys.listed((job.home_id, job.id, job.address) for job in pending)
    return [_job(row) for row in await _ENDED.rows(connection, keys=wanted)]


async def store_ends(ended: Sequence[tuple[Home, Job]]) -> None:
    """Store what has become of jobs that were found open in this transaction."""
    rows = []
    for home, job in ended:
        key = {"home": home.id, "job": job.id, "thing": job.address}
        rows.append(key | {"result": job.result, "reason": job.reason, "members": job.members})
        if job.result:
            _tell(home, job)
    if ended:
        await _FINISH.run_many(ended[0][0].connection, rows)


async def finish(home: Home, ended: Sequence[Job]) -> None:
    """Store the ends of jobs, and schedule a later read of each thing that is still moving."""
    await store_ends([(home, job) for job in ended])
    if moving := [job.thing_id for job in ended if job.reason == STILL_MOVING and job.result]:
        await things.have_refreshed(home, tables.things.c.id.in_(moving), on_its_way)


async def expire(home: Home) -> None:
    await finish(home, [expired(j) for j in await of_home(home, OPEN, jobs.c.deadline <= home.now)])


async def any_waiting(connection: AsyncConnection, home_id: str, route: str, now: datetime) -> bool:
    first = select(jobs.c.id).where(*_waiting(home_id, route, now)).limit(1)
    return await connection.scalar(first) is not None


async def take(home: Home, route: str) -> list[Job]:
    waiting = _waiting(home.id, route, home.now)
    oldest = select(jobs.c.id).where(*waiting).order_by(jobs.c.created_at).limit(MAX_TAKEN)
    claim = jobs.update().where(*waiting, jobs.c.id.in_(oldest)).values(taken_at=home.now)
    taken = await home.connection.execute(claim.returning(*_COLUMNS))
    return sorted(map(_job, taken), key=lambda job: job.created_at)


def _waiting(home_id: str, route: str, now: datetime) -> list[ColumnElement[bool]]:
    own = [jobs.c.home_id == home_id, jobs.c.route == route]
    return [*own, OPEN, jobs.c.taken_at.is_(None), jobs.c.deadline > now]


def _tell(home: Home, job: Job) -> None:
    if job.waiter:
        home.signals.add(job.waiter)
    else:
        outcome = render.outcome(job)
        home.events.append(EffectFinished(id=job.id, property_id=home.id, outcome=outcome))
