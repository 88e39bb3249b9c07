"""Stores how far each stream has been read, and the gaps in which the platform was not
listening.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Row, bindparam, func, literal, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import insert, lock
from hearthbeat_chassis.prepared import Prepared, among
from hearthbeat_ingest import metrics
from hearthbeat_ingest.core.evidence import NEVER
from hearthbeat_ingest.core.gaps import (
    MASS_DEVICES,
    MASS_ONE_IN,
    MASS_WINDOW,
    Span,
    joined,
    mass_disconnects,
)
from hearthbeat_ingest.tables import devices, gaps, positions

# A session counts as open if it began or was listed within two roll calls. A broker that shuts down
# reports no disconnects, so an older session may be gone.
RECENTLY_CONNECTED = timedelta(seconds=130).total_seconds()

HEARD_TO = select(func.min(positions.c.heard_to)).scalar_subquery().label("heard_to")
_LOCK = Prepared(
    select(positions)
    .where(among(positions.c.stream, "streams"))
    .order_by(positions.c.stream)
    .with_for_update()
)
_ADVANCE = Prepared(positions.update().where(positions.c.stream == bindparam("name")))


async def adopt(connection: AsyncConnection, streams: Sequence[str]) -> None:
    """Track exactly these streams. A new one takes over from where the others had heard to."""
    heard_to = await connection.scalar(select(HEARD_TO)) or NEVER
    rows = [{"stream": stream, "sequence": 0, "heard_to": heard_to} for stream in streams]
    await connection.execute(insert(connection, positions).on_conflict_do_nothing(), rows)
    await connection.execute(positions.delete().where(positions.c.stream.not_in(streams)))


async def position(connection: AsyncConnection, stream: str) -> tuple[int, float]:
    own = select(positions.c.sequence, positions.c.heard_to).where(positions.c.stream == stream)
    row = (await connection.execute(own)).first()
    return (row.sequence, row.heard_to) if row else (0, NEVER)


async def lock_positions(
    connection: AsyncConnection, streams: Sequence[str]
) -> dict[str, Row[Any]]:
    return {row.stream: row for row in await _LOCK.rows(connection, streams=streams)}


async def move(connection: AsyncConnection, moves: Sequence[tuple[str, int, float]]) -> None:
    """Each move is a stream's name, its last message read and its newest tick."""
    keys = ("name", "sequence", "heard_to")
    await _ADVANCE.run_many(connection, [dict(zip(keys, row, strict=True)) for row in moves])


async def gaps_since(connection: AsyncConnection, time: float) -> list[Span]:
    found = select(gaps.c.starts_at, gaps.c.ends_at).where(gaps.c.ends_at > time)
    return [Span(*row) for row in await connection.execute(found.order_by(gaps.c.ends_at))]


async def add_gaps(connection: AsyncConnection, spans: Sequence[Span], cause: str) -> None:
    """Every stream reports the same outage, so a new gap swallows those that it touches."""
    for span in joined(spans):
        await lock(connection, "gaps")
        touching = gaps.delete().where(gaps.c.ends_at >= span.start, gaps.c.starts_at <= span.end)
        old = (await connection.execute(touching.returning(gaps.c.starts_at, gaps.c.ends_at))).all()
        (whole,) = joined([span, *(Span(*row) for row in old)])
        await connection.execute(gaps.insert(), {"starts_at": whole.start, "ends_at": whole.end})
        if not old:
            metrics.GAPS.add(1, {"cause": cause})


def still_open(at: float) -> ColumnElement[bool]:
    """Match the devices whose newest session has not ended, and was in use about then."""
    recently = at - RECENTLY_CONNECTED
    return (devices.c.session_start > devices.c.closed_start) & or_(
        devices.c.session_start > recently, devices.c.listed_at > recently
    )


async def find_mass_disconnects(connection: AsyncConnection, closes: Span) -> list[Span]:
    """Look around newly recorded goodbyes, which lie in `closes`."""
    start = closes.start - MASS_WINDOW
    near = devices.c.closed_at.between(start, closes.end)
    times = (await connection.scalars(select(devices.c.closed_at).where(near))).all()
    if len(times) <= MASS_DEVICES:
        return []
    # Counting stops here: with more devices connected, the goodbyes cannot be a tenth of them.
    enough = select(literal(1)).where(near | still_open(start)).limit(len(times) * MASS_ONE_IN)
    connected = await connection.scalar(select(func.count()).select_from(enough.subquery()))
    return mass_disconnects(times, connected or 0)
