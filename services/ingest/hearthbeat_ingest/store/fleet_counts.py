"""How many devices of each model, batch and firmware version have each status.

Triggers note every change as a new row, in the transaction that makes it, so replicas never wait
for each other's counters. A count is the sum of those rows and of what has been added up before.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Double,
    Integer,
    and_,
    cast,
    func,
    select,
    true,
    union_all,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Database, insert, try_lock
from hearthbeat_ingest.core.evidence import NEVER
from hearthbeat_ingest.core.offline_rates import ENOUGH_DEVICES, StatusCounts
from hearthbeat_ingest.core.status import Status
from hearthbeat_ingest.store.gap_records import HEARD_TO
from hearthbeat_ingest.tables import TRAITS, devices, fleet_count_changes, fleet_counts

MOST_GROUPS = 100
ADD_UP_INTERVAL = timedelta(seconds=2)
CHANGES_AT_ONCE = 2000

# The values that each of `TRAITS` may have. A trait that is not listed may have any.
Filters = Mapping[str, Sequence[str]]

_STATUSES = tuple(status.value for status in Status)
_ROWS = union_all(
    *(select(*table.c[*TRAITS, *_STATUSES]) for table in (fleet_counts, fleet_count_changes))
).subquery()


@dataclass(frozen=True)
class Groups:
    # By the trait's value, which is empty for devices that have none.
    listed: dict[str, StatusCounts]
    left_out: int


async def as_of(connection: AsyncConnection) -> float:
    """Give the time up to which the sweep has kept the statuses right."""
    overdue = select(func.min(devices.c.sweep_at)).where(devices.c.sweep_at > NEVER)
    times = (await connection.execute(select(HEARD_TO, overdue.scalar_subquery()))).one()
    return float(min(time for time in times if time is not None))


async def spellings(connection: AsyncConnection, trait: str, typed: str) -> list[str]:
    """Give the value as it was typed or, if no device has that, in any other letter case."""
    column = _ROWS.c[trait]
    if await connection.scalar(select(true()).where(column == typed).limit(1)):
        return [typed]
    alike = select(column).where(func.lower(column) == func.lower(typed)).distinct()
    return list(await connection.scalars(alike.limit(MOST_GROUPS))) or [typed]


async def totals(
    connection: AsyncConnection, filters: Filters
) -> tuple[StatusCounts, StatusCounts]:
    """Count the whole fleet, and the part of it that the filters leave."""
    sums = select(*map(_sum, _STATUSES), *(_sum(name, _within(filters)) for name in _STATUSES))
    row: Sequence[int] = (await connection.execute(sums)).one()
    return StatusCounts(*row[:3]), StatusCounts(*row[3:])


async def groups(connection: AsyncConnection, trait: str, filters: Filters, rate: float) -> Groups:
    """Count devices by the value of `trait`.

    If there are too many groups, keep those whose offline rate is most surely above `rate`.
    """
    value = _ROWS.c[trait]
    sums = select(value.label("value"), *(_sum(name).label(name) for name in _STATUSES))
    each = sums.where(_within(filters)).group_by(value).subquery()
    rated = each.c.online + each.c.offline
    excess = each.c.offline - cast(rated, Double) * rate
    query = (
        select(each, func.count().over().label("groups"))
        .where(rated + each.c.not_heard_from > 0)
        .order_by(
            rated < ENOUGH_DEVICES, (excess * func.abs(excess) / (rated + 1)).desc(), each.c.value
        )
    )
    rows = (await connection.execute(query.limit(MOST_GROUPS))).all()
    listed = {row.value: StatusCounts(row.online, row.offline, row.not_heard_from) for row in rows}
    return Groups(listed, rows[0].groups - len(rows) if rows else 0)


async def add_up(database: Database) -> timedelta | None:
    """Move changes into the counts, so that a read has few to sum."""
    changes = fleet_count_changes
    oldest = select(changes.c.id).order_by(changes.c.id)
    async with database.read() as connection:
        if await connection.scalar(oldest.limit(1)) is None:
            return None
    async with database.write() as connection:
        if not await try_lock(connection, changes.name):
            return None
        taking = changes.delete().where(changes.c.id.in_(oldest.limit(CHANGES_AT_ONCE)))
        taken = (await connection.execute(taking.returning(*changes.c[*TRAITS, *_STATUSES]))).all()
        by_traits = defaultdict(list)
        for row in taken:
            by_traits[row[:3]].append(row)
        sums = [
            {
                **rows[0]._mapping,
                **{name: sum(getattr(row, name) for row in rows) for name in _STATUSES},
            }
            for rows in by_traits.values()
        ]
        if sums:
            await _add(connection, sums)
    return timedelta() if len(taken) == CHANGES_AT_ONCE else None


async def _add(connection: AsyncConnection, sums: list[dict[str, Any]]) -> None:
    new, old = insert(connection, fleet_counts), fleet_counts.c
    added = {name: old[name] + new.excluded[name] for name in _STATUSES}
    await connection.execute(new.on_conflict_do_update(index_elements=TRAITS, set_=added), sums)
    await connection.execute(fleet_counts.delete().where(*(old[name] == 0 for name in _STATUSES)))


def _within(filters: Filters) -> ColumnElement[bool]:
    return and_(true(), *(_ROWS.c[trait].in_(values) for trait, values in filters.items()))


def _sum(status: str, only: ColumnElement[bool] | None = None) -> ColumnElement[int]:
    total = func.sum(_ROWS.c[status])
    return cast(func.coalesce(total if only is None else total.filter(only), 0), Integer)
