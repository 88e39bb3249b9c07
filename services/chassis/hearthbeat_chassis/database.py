"""One service's own database, on SQLite or PostgreSQL."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta

from sqlalchemy import BigInteger, Dialect, Table, TypeDecorator, exc, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.errors import UNAVAILABLE
from hearthbeat_chassis.postgres import Postgres
from hearthbeat_chassis.sqlite import sqlite_engine

ANNOUNCED = "announced"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# PostgreSQL's codes for what is no fault of the work in hand: a lost connection, a refused login,
# a missing or closed database, a deadlock, a lack of resources, a shutdown and a failing disk.
_PASSING_FAULTS = ("08", "25P03", "28", "3D", "40", "53", "55000", "57", "58")


class Instant(TypeDecorator[datetime]):
    """A time stored as microseconds since 1970, which both databases order and compare alike."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - _EPOCH) // _MICROSECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else _EPOCH + value * _MICROSECOND


class Database:
    def __init__(self, url: str) -> None:
        self.is_sqlite = url.startswith("sqlite")
        self.announced = asyncio.Event()
        """Set when a transaction that added to the outbox has committed."""
        self._one_writer: AbstractAsyncContextManager[None]
        self._postgres = None if self.is_sqlite else Postgres(url)
        if self._postgres:
            self._one_writer = nullcontext()
            self.engine = self._postgres.engine
        else:
            self._one_writer = asyncio.Lock()
            self.engine = sqlite_engine(url)

    @asynccontextmanager
    async def read(self) -> AsyncIterator[AsyncConnection]:
        """Each statement sees what was committed before it."""
        async with self._connect() as connection:
            yield connection

    @asynccontextmanager
    async def write(self) -> AsyncIterator[AsyncConnection]:
        """A transaction. SQLite runs one at a time: never nest two, or wait on a peer in one."""
        async with self._one_writer, self._connect() as connection:
            notes = connection.info
            async with connection.begin():
                if self.is_sqlite:
                    await connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
            if notes.pop(ANNOUNCED, False):
                self.announced.set()

    async def watch(self) -> None:
        """While this runs, a server that has frozen fails its callers instead of holding them."""
        if self._postgres:
            await self._postgres.watch()

    async def close(self) -> None:
        await self.engine.dispose()

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[AsyncConnection]:
        with _outages_as_problems(), self._postgres.in_use() if self._postgres else nullcontext():
            async with self.engine.connect() as connection:
                yield connection


def insert(connection: AsyncConnection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


async def lock(connection: AsyncConnection, key: str) -> None:
    """Keep other transactions that lock `key` waiting until this one ends."""
    if connection.dialect.name == "postgresql":
        await connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(key, 0))))


@contextmanager
def _outages_as_problems() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = getattr(error, "orig", error)
        if (
            isinstance(error, OSError | exc.TimeoutError)
            or getattr(error, "connection_invalidated", False)
            or (getattr(cause, "sqlstate", None) or "").startswith(_PASSING_FAULTS)
            or getattr(cause, "sqlite_errorname", "").startswith(
                ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")
            )
        ):
            raise UNAVAILABLE(what="database") from error
        raise
