"""Status history with uptime, kept the same way for devices and for things."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from google.protobuf.timestamp_pb2 import Timestamp
from pydantic import AwareDatetime, TypeAdapter
from sqlalchemy import Column, Integer, MetaData, Table, Text, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import (
    STATUS_OFFLINE,
    STATUS_ONLINE,
    History,
    Page,
    Span,
    StatusChange,
)
from hearthbeat_chassis import paging
from hearthbeat_chassis.database import Database, Instant
from hearthbeat_chassis.retention import delete_where
from hearthbeat_chassis.times import from_timestamp, to_timestamp

DEFAULT_WINDOW = timedelta(days=7)
_KEY: TypeAdapter[datetime] = TypeAdapter(AwareDatetime)


def status_changes(metadata: MetaData) -> Table:
    """The table. `status` holds the number of a `hearthbeat.common.v1.Status`."""
    return Table(
        "status_changes",
        metadata,
        Column("subject_id", Text, primary_key=True),
        Column("at", Instant, primary_key=True, index=True),
        Column("status", Integer, nullable=False),
        Column("reason", Text, nullable=False),
        Column("explanation", Text, nullable=False),
    )


def window_start(since: Timestamp, now: datetime) -> datetime:
    return from_timestamp(since) if since.ByteSize() else now - DEFAULT_WINDOW


def time_in_status(
    changes: Sequence[tuple[datetime, int]],
    gaps: Sequence[tuple[datetime, datetime]],
    since: datetime,
    now: datetime,
) -> Counter[int]:
    """Milliseconds in each status outside the gaps. Changes are oldest first; gaps are disjoint."""
    totals: Counter[int] = Counter()
    for (start, status), (end, _) in pairwise([*changes, (now, 0)]):
        start, end = max(start, since), min(end, now)
        counted = max(end - start, timedelta())
        for gap_start, gap_end in gaps:
            counted -= max(min(end, gap_end) - max(start, gap_start), timedelta())
        totals[status] += counted // timedelta(milliseconds=1)
    return totals


async def read(
    connection: AsyncConnection,
    table: Table,
    subject_id: str,
    page: Page,
    since: datetime,
    now: datetime,
    gaps: Sequence[Span],
) -> History:
    """One page of a subject's status changes, newest first, with its uptime outside the `gaps`."""
    own = table.c.subject_id == subject_id
    opening = await connection.scalar(select(func.max(table.c.at)).where(own, table.c.at <= since))
    window = select(table).where(own, table.c.at >= (opening or since))
    timeline = window.with_only_columns(table.c.at, table.c.status).order_by(table.c.at)
    totals = time_in_status(
        [(row.at, row.status) for row in await connection.execute(timeline)],
        [(from_timestamp(gap.start), from_timestamp(gap.end)) for gap in gaps],
        since,
        now,
    )
    if before := paging.after(page, _KEY):
        window = window.where(table.c.at < before)
    found = await connection.execute(
        window.order_by(table.c.at.desc()).limit(paging.size(page) + 1)
    )
    rows, token = paging.cut(page, found.all(), key=lambda row: row.at)
    online, offline = totals[STATUS_ONLINE] / 1000, totals[STATUS_OFFLINE] / 1000
    return History(
        items=[
            StatusChange(
                at=to_timestamp(r.at), status=r.status, reason=r.reason, explanation=r.explanation
            )
            for r in rows
        ],
        next_page_token=token,
        since=to_timestamp(since),
        uptime=online / (online + offline) if online + offline else None,
        online_seconds=online,
        offline_seconds=offline,
        gaps=gaps,
    )


async def forget_before(database: Database, table: Table, before: datetime) -> None:
    """Forget old changes, except the one that says what the status was at `before`."""
    later = table.alias()
    replaced = exists().where(
        later.c.subject_id == table.c.subject_id, later.c.at > table.c.at, later.c.at <= before
    )
    await delete_where(database, table, table.c.at < before, replaced)
