"""One service's own database, on SQLite or PostgreSQL."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Protocol

from sqlalchemy import BigInteger, Dialect, Table, TypeDecorator, exc, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.errors import DISK_FULL, UNAVAILABLE, Problem
from hearthbeat_chassis.postgres import Postgres, driver_of
from hearthbeat_chassis.sqlite import Sqlite

# The key, in a transaction's `info`, that says whether it has added to the outbox.
ANNOUNCED = "announced"
QUEUED = "queued"
"""The key, in a transaction's `info`, of its list for the database's `CommitHook`."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# PostgreSQL's codes for failures that the statement did not cause: a lost connection, a refused
# login, a missing or closed database, a deadlock, a lack of resources, a shutdown and a failing
# disk.
_PASSING_FAULTS = ("08", "25P03", "28", "3D", "40", "53", "55000", "57", "58")
_SQLITE_PASSING_FAULTS = ("SQLITE_BUSY", "SQLITE_IOERR")
_OUT_OF_SPACE = ("53100", "SQLITE_FULL")
# The trial write uses the outbox, which every service has. Its row is deleted before the commit, so
# nobody sees it.
_TRIAL_WRITE = text("INSERT INTO outbox (subject, headers, payload) VALUES ('', '', :payload)")
_UNDO_TRIAL = text("DELETE FROM outbox WHERE subject = ''")
_TRIAL_BYTES = 64 * 1024
_LOCK = "SELECT pg_advisory_xact_lock(hashtextextended(key, 0)) FROM unnest($1::text[]) AS key"
_TRY_LOCK = (
    "SELECT key FROM unnest($1::text[]) AS key "
    "WHERE pg_try_advisory_xact_lock(hashtextextended(key, 0))"
)


class Instant(TypeDecorator[datetime]):
    """A time stored as microseconds since 1970, which both databases order and compare alike."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - _EPOCH) // _MICROSECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else _EPOCH + value * _MICROSECOND


class CommitHook(Protocol):
    """Wraps the commit of each transaction that has queued items, to send messages after it."""

    async def commit(
        self,
        queued: list[Any],
        revision: Callable[[], Awaitable[int]],
        commit: Callable[[], Awaitable[None]],
    ) -> list[Any]: ...

    async def send(self, messages: list[Any]) -> None: ...


class Database:
    """Hands out connections, and raises an outage or a full disk as a `Problem`."""

    def __init__(self, url: str) -> None:
        self.is_sqlite = url.startswith("sqlite")
        self.announced = asyncio.Event()
        """Set when a transaction that added to the outbox has committed."""
        self.commit_hook: CommitHook | None = None
        self._was_full = False
        self._server = Sqlite(url) if self.is_sqlite else Postgres(url)
        self.engine = self._server.engine

    @asynccontextmanager
    async def read(self) -> AsyncIterator[AsyncConnection]:
        """A connection for reading. Each statement sees what was committed before it began."""
        with self._outages_as_problems():
            async with self._server.read() as connection:
                yield connection

    @asynccontextmanager
    async def write(self) -> AsyncIterator[AsyncConnection]:
        """A transaction. SQLite runs one at a time: never nest two, or wait on a peer in one."""
        queued: list[Any] = []
        with self._outages_as_problems():
            async with self._server.write() as connection:
                notes = connection.info
                notes[QUEUED], notes[ANNOUNCED] = queued, False
                commit, messages = partial(self._server.commit, connection), []
                try:
                    yield connection
                    if (hook := self.commit_hook) and queued:
                        revision = partial(self._server.revision, connection)
                        messages = await hook.commit(queued, revision, commit)
                    else:
                        await commit()
                finally:
                    notes.pop(QUEUED, None)
                if notes.get(ANNOUNCED):
                    self.announced.set()
                if hook and messages:
                    await hook.send(messages)

    async def check(self) -> None:
        """Raise the problem that a write would meet now.

        A real write is tried only after one has failed for lack of space.
        """
        if self._disk_is_full():
            raise DISK_FULL(what="database")
        if self._was_full:
            async with self.write() as connection:
                await connection.execute(
                    _TRIAL_WRITE, {"payload": secrets.token_bytes(_TRIAL_BYTES)}
                )
                await connection.execute(_UNDO_TRIAL)
            self._was_full = False
        async with self.read() as connection:
            await connection.execute(select(1))

    async def resize_pages(self) -> None:
        """Give an older SQLite file today's page size. Call this before any other use."""
        if isinstance(self._server, Sqlite):
            await self._server.resize_pages()

    async def watch(self) -> None:
        """Run as a background task, to detect a frozen PostgreSQL or to carry out `scrub`."""
        if isinstance(self._server, Postgres):
            await self._server.watch()
        else:
            await self._server.scrub_after_erasures()

    def scrub(self) -> None:
        """Have rows that were just erased wiped from SQLite's files too.

        On PostgreSQL, the server's own vacuum does that.
        """
        if isinstance(self._server, Sqlite):
            self._server.erased.set()

    async def close(self) -> None:
        await self._server.close()

    @contextmanager
    def _outages_as_problems(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if problem := self._as_outage(error):
                raise problem from error
            raise

    def _as_outage(self, error: Exception) -> Problem | None:
        cause = getattr(error, "orig", error)
        code = getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", "")
        # On a full disk SQLite may also fail to make its side files.
        if code in _OUT_OF_SPACE or (
            code.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN")) and self._disk_is_full()
        ):
            self._was_full = True
            return DISK_FULL(what="database")
        if (
            isinstance(error, OSError | exc.TimeoutError)
            or getattr(error, "connection_invalidated", False)
            or code.startswith(_PASSING_FAULTS + _SQLITE_PASSING_FAULTS)
        ):
            return UNAVAILABLE(what="database")
        return None

    def _disk_is_full(self) -> bool:
        return isinstance(self._server, Sqlite) and self._server.disk_is_full()


def insert(connection: AsyncConnection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


async def lock(connection: AsyncConnection, *keys: str) -> None:
    """Keep other transactions that lock one of `keys` waiting until this one ends."""
    if connection.dialect.name == "postgresql":
        await driver_of(connection).execute(_LOCK, sorted(keys))


async def try_lock(connection: AsyncConnection, *keys: str) -> set[str]:
    """Lock those of `keys` that no other transaction holds, and return them."""
    if connection.dialect.name != "postgresql":
        return set(keys)
    return {key for (key,) in await driver_of(connection).fetch(_TRY_LOCK, keys)}
