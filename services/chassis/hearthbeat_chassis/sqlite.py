"""An engine on one SQLite file, which uses a thread only for what waits on a lock or the disk."""

import asyncio
import shutil
import sqlite3
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import aiosqlite
from sqlalchemy import make_url
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

BUSY_TIMEOUT = timedelta(seconds=10)
# With less, a write may still fit in the log that SQLite has, but the next one will not.
LEAST_FREE_BYTES = 2**20
_WAITING_CALLS = ("commit", "close")
_WAITING_STATEMENTS = ("BEGIN", "PRAGMA")


class _Connection(aiosqlite.Connection):
    """A trip to the thread costs more than most queries, and a query makes five of them."""

    _thread_is_busy = False

    async def _execute(self, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        statement = args[0] if fn.__name__.startswith("execute") else ""
        waits = statement.startswith(_WAITING_STATEMENTS) or (
            fn.__name__ in _WAITING_CALLS and getattr(fn, "__self__", None) is self._conn
        )
        if waits or self._thread_is_busy:
            # It stays set if this is cancelled, so that the next call queues behind this one.
            self._thread_is_busy = True
            result = await super()._execute(fn, *args, **kwargs)  # type: ignore[no-untyped-call]
            self._thread_is_busy = False
            return result
        if statement:
            await asyncio.sleep(0)  # A long transaction shares the loop.
        return fn(*args, **kwargs)


def sqlite_engine(url: str) -> AsyncEngine:
    address = make_url(url).set(drivername="sqlite+aiosqlite")

    async def connect() -> aiosqlite.Connection:
        return await _Connection(partial(_open, address.database or ""), iter_chunk_size=64)

    return create_async_engine(address, async_creator=connect, hide_parameters=True)


def disk_is_full(engine: AsyncEngine) -> bool:
    folder = Path(engine.url.database or "").parent
    return folder.exists() and shutil.disk_usage(folder).free < LEAST_FREE_BYTES


def _open(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        path, BUSY_TIMEOUT.seconds, isolation_level=None, check_same_thread=False
    )
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
    return connection
