"""A libpq URL works as providers give it, or is refused with its cause."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from sqlalchemy import func, select, text

from hearthbeat_chassis import schema
from hearthbeat_chassis.database import Database, lock
from hearthbeat_chassis.outbox import OUTBOX
from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating import services
from tests.chassis.managed import TlsPostgres, pgbouncer


@pytest.fixture(scope="module")
def server():
    with TlsPostgres() as running:
        yield running


@pytest.fixture(scope="module")
def pooler(server):
    with pgbouncer(server) as url:
        yield url


@asynccontextmanager
async def opened(url):
    database = Database(url)
    try:
        yield database
    finally:
        await database.close()


async def setting(database, name):
    async with database.write() as connection:
        return await connection.scalar(select(func.current_setting(name)))


@pytest.mark.parametrize(
    "query",
    [
        "sslmode=verify-full&sslrootcert={ca}&connect_timeout=10",
        "sslmode=require&channel_binding=require&sslrootcert={ca}",
        "sslmode=require&channel_binding=prefer&gssencmode=disable&keepalives=1&pgbouncer=true",
        "sslrootcert=system",
        "sslmode=require&channel_binding=require",
    ],
)
async def test_a_providers_url_connects_over_tls_with_its_settings(server, query, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.ca))
    more = "application_name=my%20home&options=-c%20work_mem%3D7MB"
    async with opened(f"{server.url}/postgres?{query.format(ca=server.ca)}&{more}") as database:
        names = ("application_name", "work_mem", "idle_in_transaction_session_timeout")
        assert [await setting(database, name) for name in names] == ["my home", "7MB", "5s"]
        async with database.read() as connection:
            own = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
            assert await connection.scalar(text(own))


async def test_transactions_share_pgbouncers_sessions_and_leave_nothing_in_them(pooler):
    async with opened(f"{pooler}/postgres?connect_timeout=10&application_name=a") as database:
        await schema.migrate(database, "ingest")

        async def work():
            for _ in range(5):
                async with database.write() as connection:
                    await lock(connection, "a key")
                    rows = [{"subject": "a", "headers": "", "payload": b""}] * 2
                    await connection.execute(OUTBOX.insert(), rows)
                await database.check()

        await asyncio.gather(*(work() for _ in range(8)))
        assert await setting(database, "idle_in_transaction_session_timeout") == "5s"
        async with database.read() as connection:
            assert await connection.scalar(select(func.count()).select_from(OUTBOX)) == 80
            assert not await connection.scalar(text("SELECT count(*) FROM pg_prepared_statements"))
            assert await connection.scalar(text("SHOW idle_in_transaction_session_timeout")) == "0"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("{direct}?connect_timeout=soon", "connect_timeout must be"),
        ("{direct}?sslmode=verify", "sslmode must be one of"),
        ("{direct}?sslmode=verify-full&sslrootcert=/no/ca.crt", "/no/ca.crt, which cannot be read"),
        ("{direct}?sslmode=require&channel_binding=require", "certificate is not trusted"),
        ("{direct}?sslmode=disable&channel_binding=require", "need TLS"),
        ("{direct}?hostaddr=127.0.0.1", "hostaddr is not supported"),
        ("{direct}?target_session_attrs=best", "target_session_attrs"),
        ("{direct}?colour=red", 'unrecognized configuration parameter "colour"'),
        (
            "{pooled}?options=-c%20work_mem%3D7MB",
            "unsupported startup parameter.*(options|work_mem)",
        ),
    ],
)
async def test_what_cannot_be_used_is_one_line_that_names_it(
    server, pooler, monkeypatch, url, cause
):
    url = url.format(direct=f"{server.url}/postgres", pooled=f"{pooler}/postgres")
    monkeypatch.setenv("HEARTHBEAT_DATABASE_URL", url.replace("@", ":hunter2@"))
    with pytest.raises(Failure, match=cause) as raised:
        await services.migrate("ingest")
    assert "hunter2" not in str(raised.value)
