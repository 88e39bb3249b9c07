"""Applies the rules of `blackout.py` to the stored sessions."""

from collections.abc import Mapping
from datetime import timedelta

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_ingest import blackout
from hearthbeat_ingest.blackout import KEEPALIVE_TIMEOUT, OPEN, Session
from hearthbeat_ingest.kinds import Kind
from hearthbeat_ingest.listening import Span
from hearthbeat_ingest.status import Status
from hearthbeat_ingest.store import hearing
from hearthbeat_ingest.tables import devices

# Enough devices to tell whether a tenth of a large installation is being heard.
SAMPLE = 1000
# After this long with nobody back, households are better told than not.
LONGEST = timedelta(hours=1).total_seconds()
CAUSE = "blackout"


async def record(connection: AsyncConnection, last_close: float) -> None:
    if found := await _find(connection, last_close):
        await hearing.add_gaps(connection, [found], CAUSE)


async def prolong(connection: AsyncConnection, now: float) -> None:
    """A cut lasts until some device connects again. An orderly close shows that there is none."""
    last = await connection.scalar(select(func.max(devices.c.closed_at))) or 0
    timed_out = exists().where(devices.c.closed_at == last, devices.c.timed_out_at == last)
    returned = exists().where(devices.c.session_start > last)
    if (
        0 < now - last < LONGEST
        and await _find(connection, last)
        and await connection.scalar(select(timed_out & ~returned))
    ):
        await hearing.add_gaps(connection, [Span(last, now)], CAUSE)


async def in_doubt(connection: AsyncConnection, timeouts: Mapping[str, float]) -> set[str]:
    """Pick the devices whose sessions may have timed out because the platform is cut off."""
    if not timeouts:
        return set()
    now = await connection.scalar(select(hearing.HEARD_TO)) or 0
    start = max(min(timeouts.values()), now - KEEPALIVE_TIMEOUT)
    sessions = await _sessions(connection, _closed(start, now) | hearing.still_open(start), SAMPLE)
    return {each for each, at in timeouts.items() if blackout.may_be_beginning(sessions, at, now)}


async def _find(connection: AsyncConnection, last_close: float) -> Span | None:
    start = last_close - KEEPALIVE_TIMEOUT
    closed = _closed(start, last_close)
    count = await connection.scalar(select(func.count()).where(closed)) or 0
    if count < blackout.FEWEST_HOMES:
        return None
    most_spared = count // (blackout.SPARED_ONE_IN - 1)
    spared = await _sessions(connection, hearing.still_open(start), most_spared + 1)
    if len(spared) > most_spared:
        return None
    return blackout.find([*await _sessions(connection, closed, count), *spared])


def _closed(start: float, end: float) -> ColumnElement[bool]:
    """A goodbye that households were told of is settled, and a sleepy device's means nothing."""
    return (
        devices.c.closed_at.between(start, end)
        & (devices.c.closed_start == devices.c.session_start)
        & (devices.c.swept_status != Status.OFFLINE)
        & (devices.c.kind != Kind.BATTERY)
    )


async def _sessions(
    connection: AsyncConnection, which: ColumnElement[bool], limit: int
) -> list[Session]:
    columns = devices.c["property_id", "last_seen", "session_start", "closed_start", "closed_at"]
    rows = await connection.execute(select(*columns).where(which).limit(limit))
    return [
        Session(home, max(seen, start), closed_at if closed_start == start else OPEN)
        for home, seen, start, closed_start, closed_at in rows
    ]
