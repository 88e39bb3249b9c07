"""What work is due, and claiming it so that one replica does it."""

from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Column, ColumnElement, Double, bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import insert
from hearthbeat_ingest.core.evidence import NEVER
from hearthbeat_ingest.store.listening_time import HEARD_TO
from hearthbeat_ingest.tables import chores, devices, evictions, properties


class Chore(StrEnum):
    ROLL_CALL = "roll_call"
    RETENTION = "retention"


@dataclass(frozen=True)
class Due:
    heard_to: float
    sweep: bool
    questions: bool
    evictions: bool
    revocations: bool
    chores: bool


def _passed(column: Column[float], time: ColumnElement[float]) -> ColumnElement[bool]:
    return select(func.min(column)).scalar_subquery() <= time


_CLOCK = bindparam("clock", type_=Double[float]())
# What judges a device goes by how far the platform has heard; the rest goes by the clock.
_DUE = select(
    HEARD_TO,
    _passed(devices.c.sweep_at, HEARD_TO),
    _passed(devices.c.ask_at, HEARD_TO),
    _passed(evictions.c.due_at, _CLOCK),
    _passed(properties.c.revoke_at, _CLOCK),
    _passed(chores.c.due_at, _CLOCK),
)


async def due(connection: AsyncConnection, clock: float) -> Due:
    """One query for everything, since an idle platform runs it every second."""
    heard_to, *flags = (await connection.execute(_DUE, {"clock": clock})).one()
    return Due(heard_to, *map(bool, flags))


async def add_chores(connection: AsyncConnection) -> None:
    rows = [{"name": chore, "due_at": NEVER} for chore in Chore]
    await connection.execute(insert(connection, chores).on_conflict_do_nothing(), rows)


async def claim(connection: AsyncConnection, chore: Chore, now: float, until: float) -> bool:
    waiting = chores.update().where(chores.c.name == chore, chores.c.due_at <= now)
    return bool((await connection.execute(waiting.values(due_at=until))).rowcount)


async def postpone(connection: AsyncConnection, chore: Chore, until: float) -> None:
    await connection.execute(chores.update().where(chores.c.name == chore).values(due_at=until))
