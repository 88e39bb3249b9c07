"""Applies the rules of `network_cut.py` to the stored sessions."""

import math
from collections.abc import Mapping, Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Database
from hearthbeat_ingest.core import network_cut
from hearthbeat_ingest.core.gaps import Span
from hearthbeat_ingest.core.kinds import DeviceKind
from hearthbeat_ingest.core.network_cut import KEEPALIVE_TIMEOUT, OPEN, SHORT_GRACE, Session
from hearthbeat_ingest.core.status import LAST_WORDS, Status
from hearthbeat_ingest.store import gap_records
from hearthbeat_ingest.tables import devices

# Enough devices to tell whether a tenth of a large installation is being heard.
SAMPLE = 1000
# A cut stops being prolonged after this long. If no device is back by then, households had better
# be told.
LONGEST = timedelta(minutes=15).total_seconds()
# This is well inside the shortest grace.
PROLONG_INTERVAL = timedelta(seconds=2)
CAUSE = "blackout"


async def record(connection: AsyncConnection, last_close: float) -> None:
    if found := await _find(connection, last_close):
        await gap_records.add_gaps(connection, [found], CAUSE)


async def prolong(database: Database) -> None:
    """Extend a cut's gap until some device is heard again.

    An orderly close shows that the network is not cut.
    """
    async with database.read() as connection:
        latest = select(func.max(devices.c.closed_at), gap_records.HEARD_TO)
        last, now = (time or 0 for time in (await connection.execute(latest)).one())
        if not (0 < now - last < LONGEST and await gap_records.gaps_since(connection, last - 1)):
            return
        timed_out = exists().where(devices.c.closed_at == last, devices.c.timed_out_at == last)
        if not await connection.scalar(select(timed_out)):
            return
        heard = (devices.c.session_start > last) | (devices.c.last_seen > last + LAST_WORDS)
        if await connection.scalar(select(exists().where(heard))):
            return
        if not await _find(connection, last):
            return
    async with database.write() as connection:
        await gap_records.add_gaps(connection, [Span(last, now)], CAUSE)


async def in_doubt(connection: AsyncConnection, timeouts: Mapping[str, float]) -> set[str]:
    """Pick the devices whose sessions may have timed out because the platform is cut off."""
    if not timeouts:
        return set()
    now = await connection.scalar(select(gap_records.HEARD_TO)) or 0
    start = max(min(timeouts.values()), now - KEEPALIVE_TIMEOUT)
    sessions = await sample(connection, Span(start, now))
    return {
        each for each, at in timeouts.items() if network_cut.may_be_beginning(sessions, at, now)
    }


async def sample(connection: AsyncConnection, during: Span) -> Sequence[Session]:
    return await _sessions(
        connection,
        _closed(during.start, during.end) | gap_records.still_open(during.start),
        SAMPLE,
    )


async def _find(connection: AsyncConnection, last_close: float) -> Span | None:
    start = last_close - KEEPALIVE_TIMEOUT
    closed = _closed(start, last_close)
    count = await connection.scalar(select(func.count()).where(closed)) or 0
    if count < network_cut.FEWEST_HOMES:
        return None
    most_spared = count // (network_cut.SPARED_ONE_IN - 1)
    spared = await _sessions(connection, gap_records.still_open(start), most_spared + 1)
    if len(spared) > most_spared:
        return None
    return network_cut.find([*await _sessions(connection, closed, count), *spared])


def _closed(start: float, end: float) -> ColumnElement[bool]:
    """Match the devices whose newest session ended in this span.

    A goodbye that households were told of is settled, and a battery device's means nothing, so both
    are left out.
    """
    return (
        devices.c.closed_at.between(start, end)
        & (devices.c.closed_start == devices.c.session_start)
        & (devices.c.swept_status != Status.OFFLINE)
        & (devices.c.kind != DeviceKind.BATTERY)
    )


async def _sessions(
    connection: AsyncConnection, which: ColumnElement[bool], limit: int
) -> list[Session]:
    columns = devices.c[
        "home_id", "last_seen", "session_start", "closed_start", "closed_at", "grace_seconds"
    ]
    query = select(*columns).where(which).limit(limit)
    return [
        Session(
            home,
            heard_at=max(seen, start),
            closed_at=closed_at if closed_start == start else OPEN,
            late_at=seen + grace / 2 if grace and grace < SHORT_GRACE else math.inf,
        )
        for home, seen, start, closed_start, closed_at, grace in await connection.execute(query)
    ]
