from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import MetaData, select

from hearthbeat.common.v1.common_pb2 import STATUS_OFFLINE, STATUS_ONLINE, Page, Span
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import Problem
from hearthbeat_records import history

TABLE = history.status_changes(MetaData())
CHANGES = {0: STATUS_OFFLINE, 50: STATUS_ONLINE, 400: STATUS_OFFLINE, 500: STATUS_ONLINE}


def at(seconds):
    return datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


@pytest.fixture
async def database(database_url):
    database = Database(database_url)
    async with database.write() as connection:
        await connection.run_sync(TABLE.create)
        words = {"subject_id": "a", "reason": "", "explanation": ""}
        rows = [{"at": at(t), "status": status, **words} for t, status in CHANGES.items()]
        await connection.execute(TABLE.insert(), rows)
    yield database
    await database.close()


@pytest.fixture
async def connection(database):
    async with database.read() as connection:
        yield connection


async def read(connection, gaps=(), **page):
    return await history.read(connection, TABLE, "a", Page(**page), at(100), at(600), gaps)


async def test_a_gap_is_neither_uptime_nor_downtime(connection):
    found = await read(connection, [Span(start=at(300), end=at(425))])
    assert (found.online_seconds, found.offline_seconds, found.uptime) == (300, 75, 0.8)


async def test_pages_end_with_the_status_that_held_at_the_start(connection):
    first = await read(connection, size=2)
    second = await read(connection, size=2, token=first.next_page_token)
    times = [item.at.ToDatetime(UTC) for item in [*first.items, *second.items]]
    assert (times, second.next_page_token) == ([at(500), at(400), at(50)], "")


async def test_a_made_up_page_token_is_refused_by_name(connection):
    with pytest.raises(Problem) as raised:
        await read(connection, token="é")
    assert raised.value.field == "pageToken"


async def test_pruning_keeps_the_status_at_its_edge(database, connection):
    await history.forget_before(database, TABLE, at(450))
    assert list(await connection.scalars(select(TABLE.c.at).order_by("at"))) == [at(400), at(500)]
