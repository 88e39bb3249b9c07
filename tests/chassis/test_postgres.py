"""Every way in which PostgreSQL is away reads as `unavailable`, and ends by itself."""

import asyncio
from contextlib import suppress
from datetime import timedelta

import asyncpg
import psutil
import pytest
from sqlalchemy import text

from hearthbeat_chassis import postgres
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import Problem
from tests.drill.parts import frozen
from tests.support.servers import LocalPostgres
from tests.support.waiting import eventually, wait_for


@pytest.fixture(scope="module")
def server():
    with LocalPostgres() as running:
        yield running


@pytest.fixture
async def database(server, monkeypatch):
    monkeypatch.setattr(postgres, "STATEMENT_TIMEOUT", timedelta(hours=1))
    database = Database(f"{server.url}/postgres?sslmode=disable")
    watching = asyncio.create_task(database.watch())
    await recovered(database)
    yield database
    watching.cancel()
    await database.close()


async def write(database, statement="SELECT 1"):
    async with database.write() as connection:
        await connection.execute(text(statement))
    return True


async def refused(database, *statement):
    with pytest.raises(Problem, match="The database is not answering"):
        await write(database, *statement)


async def recovered(database, *statement):
    async def attempt():
        with suppress(Problem):
            return await write(database, *statement)

    await eventually(attempt)


async def administer(server, *statements):
    connection = await asyncpg.connect(f"{server.url}/template1")
    for statement in statements:
        await connection.execute(statement)
    await connection.close()


async def test_a_stopped_server_is_an_outage(server, database):
    await asyncio.to_thread(server.stop)
    for _ in ("the pooled connection", "a new one"):
        await refused(database)
    await asyncio.to_thread(server.start)
    await recovered(database)


async def test_a_frozen_server_does_not_hold_callers_for_a_statements_timeout(server, database):
    with frozen(server):
        await asyncio.gather(*(refused(database) for _ in range(2 * postgres.POOL_SIZE)))
        await refused(database)
    await recovered(database)


async def test_a_slow_statement_is_not_taken_for_a_frozen_server(database, monkeypatch):
    monkeypatch.setattr(postgres, "CONNECT_TIMEOUT", timedelta(minutes=1))
    assert await write(database, "SELECT pg_sleep(2)")


@pytest.mark.parametrize(
    "closed, opened",
    [
        ("ALLOW_CONNECTIONS false", "ALLOW_CONNECTIONS true"),
        ("SET default_transaction_read_only = on", "RESET ALL"),
    ],
)
async def test_a_closed_or_read_only_database_is_an_outage(server, database, closed, opened):
    await database.close()
    await administer(server, f"ALTER DATABASE postgres {closed}")
    await refused(database, "CREATE TEMPORARY TABLE t ()")
    await administer(server, f"ALTER DATABASE postgres {opened}")
    await recovered(database, "CREATE TEMPORARY TABLE t ()")


async def test_a_session_ended_inside_a_transaction_is_an_outage(database):
    """As a replica finds on waking: the server's last words are waiting, and have not been read."""
    with pytest.raises(Problem, match="The database is not answering"):
        async with database.write() as connection:
            backend = psutil.Process(await connection.scalar(text("SELECT pg_backend_pid()")))
            backend.terminate()
            wait_for(lambda: not backend.is_running())
            await asyncio.sleep(0)
            await connection.execute(text("SELECT 1"))
    await recovered(database)
