"""Connections to PostgreSQL, and telling a server that is frozen from one that is slow.

A stopped server refuses connections at once. A frozen or cut-off one says nothing, and would hold
every caller until its statement timed out. So when work has waited a while, a new connection asks
the server for a sign of life. If none comes, all waiting work fails, and so does new work until the
server answers again.

Behind a pooler such as PgBouncer, each transaction may get another session, so nothing may be left
in one: no prepared statement, and no setting.
"""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from typing import Any
from weakref import WeakSet

import asyncpg
from sqlalchemy import event, exc
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from sqlalchemy.util import await_

from hearthbeat_chassis import postgres_url
from hearthbeat_chassis.errors import Problem, ProblemKind, ProblemType

POOL_SIZE = 15
CONNECT_TIMEOUT = timedelta(seconds=3)
STATEMENT_TIMEOUT = timedelta(seconds=10)
# A replica that freezes inside a transaction must not keep its locks from the others.
ABANDONED_TRANSACTION = timedelta(seconds=5)
SUSPECT_AFTER = timedelta(milliseconds=500)
UNTRUSTED = ProblemType(
    ProblemKind.UNAVAILABLE,
    "unavailable",
    "The database's certificate is not trusted. Check its name, and give its CA as sslrootcert.",
)
# An unknown setting, a bad value, bad `options`, and a setting that a session may not change.
_BAD_SETTING = ("42704", "22023", "42601", "55P02")
# After a failover, a connection may lead to a server that only reads. The other error is
# asyncpg's, for a session that the server has ended between two statements.
_USELESS = asyncpg.ReadOnlySQLTransactionError, asyncpg.InternalClientError
_MICROSECONDS = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint"


class UnusableUrl(Exception):
    """A database URL that can never work. The message names the cause and holds no password."""


class Postgres:
    def __init__(self, url: str) -> None:
        self._target = postgres_url.translate(url)
        self._pooled = False
        self._connections: WeakSet[asyncpg.Connection] = WeakSet()
        self._busy_since: dict[object, float] = {}
        self._answered_at = 0.0
        self._frozen = False
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            creator=self._adapted_connection,
            hide_parameters=True,
            # Transactions begin and end on the driver, and a lone query needs none.
            isolation_level="AUTOCOMMIT",
            pool_size=POOL_SIZE,
            max_overflow=0,
            pool_timeout=CONNECT_TIMEOUT.seconds,
        )
        event.listen(self.engine.sync_engine, "checkout", _replace_if_closed)
        event.listen(self.engine.sync_engine, "handle_error", _give_up_if_useless)

    def read(self) -> AbstractAsyncContextManager[AsyncConnection]:
        return self._connection(writes=False)

    def write(self) -> AbstractAsyncContextManager[AsyncConnection]:
        """A transaction, which is rolled back unless `commit` is called in it."""
        return self._connection(writes=True)

    async def commit(self, connection: AsyncConnection) -> None:
        await driver_of(connection).execute("COMMIT")

    async def revision(self, connection: AsyncConnection) -> int:
        """The server's clock, which all replicas share."""
        return int(await driver_of(connection).fetchval(_MICROSECONDS))

    async def close(self) -> None:
        await self.engine.dispose()

    @asynccontextmanager
    async def _connection(self, *, writes: bool) -> AsyncIterator[AsyncConnection]:
        with self._in_use():
            async with self.engine.connect() as connection:
                driver = driver_of(connection)
                async with _ending_transaction(driver):
                    if self._pooled and writes:
                        await driver.execute(f"BEGIN; {_limit_idling(in_session=False)}")
                    # A transaction keeps the pooler from changing sessions between preparing and
                    # running a query.
                    elif self._pooled or writes:
                        await driver.execute("BEGIN")
                    yield connection

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        if self._frozen:
            raise TimeoutError("the server is silent")
        work = object()
        self._busy_since[work] = time.monotonic()
        try:
            yield
            self._answered_at = time.monotonic()
        finally:
            del self._busy_since[work]

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(SUSPECT_AFTER.total_seconds())
            now = time.monotonic()
            waited = now - min(self._busy_since.values(), default=now)
            if self._frozen or waited > SUSPECT_AFTER.total_seconds():
                self._frozen = await self._is_silent() and self._answered_at < now
                if self._frozen:
                    for connection in list(self._connections):
                        connection.terminate()

    async def _is_silent(self) -> bool:
        """Whether a new connection times out.

        A refusal of any kind shows that the server is alive.
        """
        with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError, Problem):
            try:
                (await self._connect()).terminate()
            except TimeoutError:
                return True
        return False

    def _adapted_connection(self) -> Any:
        connection = await_(self._connect())
        unnamed = {"prepared_statement_cache_size": 0, "prepared_statement_name_func": lambda: ""}
        return self.engine.dialect.loaded_dbapi.connect(
            async_creator_fn=lambda: asyncio.sleep(0, connection),
            **(unnamed if self._pooled else {}),
        )

    async def _connect(self) -> asyncpg.Connection:
        pooled, seconds = self._pooled, self._target.connect_seconds or CONNECT_TIMEOUT.seconds
        with _plain_refusals():
            connection = await asyncpg.connect(
                self._target.url,
                timeout=seconds,
                command_timeout=STATEMENT_TIMEOUT.seconds,
                statement_cache_size=0 if pooled else 100,
            )
        try:
            # A pooler makes up the process id that it gives its clients, so this condition holds
            # only on a direct connection.
            direct = f"WHERE pg_backend_pid() = {connection.get_server_pid()}"
            done = await connection.execute(
                f"{_limit_idling(in_session=True)} {direct}", timeout=seconds
            )
        except BaseException:
            connection.terminate()
            raise
        if done == "SELECT 0" and not pooled:
            self._pooled = True
            connection.terminate()
            return await self._connect()
        self._connections.add(connection)
        return connection


def driver_of(connection: AsyncConnection) -> asyncpg.Connection:
    assert connection.sync_connection
    driver: asyncpg.Connection = connection.sync_connection.connection.driver_connection
    return driver


@asynccontextmanager
async def _ending_transaction(driver: asyncpg.Connection) -> AsyncIterator[None]:
    """Leave the connection outside any transaction, or closed. The pool replaces a closed one."""
    try:
        yield
    except (OSError, asyncio.CancelledError):
        driver.terminate()
        raise
    except (asyncpg.PostgresError, asyncpg.InterfaceError, *_USELESS) as error:
        if driver.is_closed() or isinstance(error, _USELESS):
            driver.terminate()
            raise ConnectionError(str(error)) from error
        raise
    finally:
        if not driver.is_closed() and driver.is_in_transaction():
            try:
                await driver.execute("ROLLBACK")
            except BaseException as error:
                driver.terminate()
                if not isinstance(error, Exception):
                    raise


def _limit_idling(*, in_session: bool) -> str:
    limit = f"'idle_in_transaction_session_timeout', '{ABANDONED_TRANSACTION.seconds}s'"
    return f"SELECT set_config({limit}, {not in_session})"


@contextmanager
def _plain_refusals() -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        raise UNTRUSTED() from error
    except ValueError as error:
        raise UnusableUrl(str(error)) from error
    except asyncpg.PostgresError as error:
        if error.sqlstate in _BAD_SETTING or "unsupported startup parameter" in str(error):
            raise UnusableUrl(f"the server refused it ({error})") from error
        raise


def _replace_if_closed(connection: Any, *_: object) -> None:
    """Replace a closed connection, so that the first request after a restart does not fail.

    The check costs no round trip.
    """
    if connection.driver_connection.is_closed():
        raise exc.DisconnectionError


def _give_up_if_useless(context: ExceptionContext) -> None:
    if isinstance(context.original_exception.__cause__, _USELESS):
        context.is_disconnect = True
