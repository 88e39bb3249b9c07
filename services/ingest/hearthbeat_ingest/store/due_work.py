"""What work is due, and claiming it so that one replica does it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Column, ColumnElement, Double, bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import insert
from hearthbeat_chassis.prepared import Prepared
from hearthbeat_chassis.row_locks import take_unlocked
from hearthbeat_ingest.core.evidence import NEVER
from hearthbeat_ingest.store.gap_records import HEARD_TO
from hearthbeat_ingest.tables import chores, devices, evictions, homes


class Chore(StrEnum):
    ROLL_CALL = "roll_call"
    RETENTION = "retention"


@dataclass(frozen=True)
class DueWork:
    """Which kinds of background work are due."""

    heard_to: float
    sweep: bool
    questions: bool
    evictions: bool
    revocations: bool
    chores: bool


def _passed(column: Column[float], time: ColumnElement[float]) -> ColumnElement[bool]:
    return select(func.min(column)).scalar_subquery() <= time


_CLOCK = bindparam("clock", type_=Double[float]())
# Work that judges a device is due by how far the streams have been read. Other work is due by the
# clock.
_DUE = Prepared(
    select(
        HEARD_TO,
        _passed(devices.c.sweep_at, HEARD_TO),
        _passed(devices.c.ask_at, HEARD_TO),
        _passed(evictions.c.due_at, _CLOCK),
        _passed(homes.c.revoke_at, _CLOCK),
        _passed(chores.c.due_at, _CLOCK),
    )
)


async def due(connection: AsyncConnection, clock: float) -> DueWork:
    """One query for everything, since an idle platform runs it every second."""
    [(heard_to, *flags)] = await _DUE.rows(connection, clock=clock)
    return DueWork(heard_to, *map(bool, flags))


async def add_chores(connection: AsyncConnection) -> None:
    rows = [{"name": chore, "due_at": NEVER} for chore in Chore]
    await connection.execute(insert(connection, chores).on_conflict_do_nothing(), rows)


async def claim(connection: AsyncConnection, chore: Chore, now: float, until: float) -> bool:
    waiting = chores.update().where(chores.c.name == chore, chores.c.due_at <= now)
    return bool((await connection.execute(waiting.values(due_at=until))).rowcount)


async def postpone(connection: AsyncConnection, chore: str, until: float) -> None:
    await connection.execute(chores.update().where(chores.c.name == chore).values(due_at=until))


def part_of(chore: Chore, part: str) -> str:
    return f"{chore} {part}"


async def divide(connection: AsyncConnection, chore: Chore, parts: Iterable[str]) -> None:
    """Make each part a chore for any replica to claim, once."""
    rows = [{"name": part_of(chore, part), "due_at": NEVER} for part in sorted(parts)]
    await connection.execute(insert(connection, chores).on_conflict_do_nothing(), rows)


async def claim_part(
    connection: AsyncConnection, chore: Chore, now: float, until: float
) -> str | None:
    prefix = part_of(chore, "")
    due = select(chores.c.name).where(chores.c.name.startswith(prefix), chores.c.due_at <= now)
    if (name := await connection.scalar(take_unlocked(due, 1))) is None:
        return None
    await postpone(connection, name, until)
    return str(name).removeprefix(prefix)


async def finish_part(connection: AsyncConnection, chore: Chore, part: str) -> None:
    await connection.execute(chores.delete().where(chores.c.name == part_of(chore, part)))
