"""Connections to PostgreSQL, and telling a server that is frozen from one that is slow.

A stopped server refuses connections at once. A frozen or cut-off one says nothing, and would hold
every caller until its statement timed out. So when work has waited a while, a new connection asks
the server for a sign of life. Without one, all waiting work fails, as does new work until there is.

Behind a pooler such as PgBouncer, each transaction may get another session, so nothing may be left
in one: no prepared statement, and no setting.
"""

import asyncio
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any
from weakref import WeakSet

import asyncpg
from sqlalchemy import event, exc
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from sqlalchemy.util import await_

from hearthbeat_chassis import postgres_url
from hearthbeat_chassis.errors import Kind, Problem, ProblemType

POOL_SIZE = 15
CONNECT_TIMEOUT = timedelta(seconds=3)
STATEMENT_TIMEOUT = timedelta(seconds=10)
# A replica that freezes inside a transaction must not keep its locks from the others.
ABANDONED_TRANSACTION = timedelta(seconds=5)
SUSPECT_AFTER = timedelta(milliseconds=500)
UNTRUSTED = ProblemType(
    Kind.UNAVAILABLE,
    "unavailable",
    "The database's certificate is not trusted. Check its name, and give its CA as sslrootcert.",
)
# An unknown setting, a bad value, bad `options`, and a setting that a session may not change.
_BAD_SETTING = ("42704", "22023", "42601", "55P02")


class UnusableUrl(Exception):
    """No waiting will mend it. Its text names the cause, and holds no password."""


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
            pool_size=POOL_SIZE,
            max_overflow=0,
            pool_timeout=CONNECT_TIMEOUT.seconds,
        )
        event.listen(self.engine.sync_engine, "checkout", _replace_if_closed)
        event.listen(self.engine.sync_engine, "handle_error", _give_up_if_useless)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        if self._frozen:
            raise TimeoutError("the server is silent")
        work = object()
        self._busy_since[work] = time.monotonic()
        try:
            yield
            self._answered_at = time.monotonic()
        finally:
            del self._busy_since[work]

    async def begin_write(self, connection: AsyncConnection) -> None:
        if self._pooled:
            await connection.exec_driver_sql(_limit_idling(in_session=False))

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
        """A refusal of any kind is not silence."""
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
            # A pooler makes up the process id that it gives its clients.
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
    """Spares the first request after a restart, and costs no round trip."""
    if connection.driver_connection.is_closed():
        raise exc.DisconnectionError


def _give_up_if_useless(context: ExceptionContext) -> None:
    # After a failover, a connection may lead to a server that only reads. The other error is
    # asyncpg's, for a session that the server has ended between two statements.
    useless = asyncpg.ReadOnlySQLTransactionError, asyncpg.InternalClientError
    if isinstance(context.original_exception.__cause__, useless):
        context.is_disconnect = True
