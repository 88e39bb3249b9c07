"""Connections to PostgreSQL, and telling a server that is frozen from one that is slow.

A stopped server refuses connections at once. A frozen or cut-off one says nothing, and would hold
every caller until its statement timed out. So when work has waited a while, a new connection asks
the server for a sign of life. Without one, all waiting work fails, as does new work until there is.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any
from weakref import WeakSet

import asyncpg
from sqlalchemy import event, exc
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import create_async_engine

POOL_SIZE = 15
CONNECT_TIMEOUT = timedelta(seconds=3)
STATEMENT_TIMEOUT = timedelta(seconds=10)
# A replica that freezes inside a transaction must not keep its locks from the others.
ABANDONED_TRANSACTION = timedelta(seconds=5)
SUSPECT_AFTER = timedelta(milliseconds=500)


class Postgres:
    def __init__(self, url: str) -> None:
        self._url = url
        self._connections: WeakSet[asyncpg.Connection] = WeakSet()
        self._busy_since: dict[object, float] = {}
        self._answered_at = 0.0
        self._frozen = False
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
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
        with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError):  # Not silence.
            try:
                (await self._connect()).terminate()
            except TimeoutError:
                return True
        return False

    async def _connect(self) -> asyncpg.Connection:
        """asyncpg reads the URL as libpq does, with `sslmode` and the like."""
        abandoned = f"{ABANDONED_TRANSACTION.seconds}s"
        connection = await asyncpg.connect(
            self._url,
            timeout=CONNECT_TIMEOUT.seconds,
            command_timeout=STATEMENT_TIMEOUT.seconds,
            server_settings={"idle_in_transaction_session_timeout": abandoned},
        )
        self._connections.add(connection)
        return connection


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
