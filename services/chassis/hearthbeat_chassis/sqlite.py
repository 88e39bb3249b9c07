"""One SQLite file. Statements run on the event loop, and only a commit's flush takes a thread.

A trip to a thread costs more than most queries. Since a statement runs whole, with nothing between
its start and its last row, all readers can share one connection.
"""

import asyncio
import logging
import shutil
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, NullPool, create_engine, make_url
from sqlalchemy.ext.asyncio import AsyncConnection

BUSY_TIMEOUT = timedelta(seconds=10)
BUSY_PAUSE = timedelta(milliseconds=5)
# How long one connection's statements may keep the loop from other tasks.
TURN = timedelta(milliseconds=2)
# With less free space the disk counts as full. One write may still fit in SQLite's existing log
# file, but the next will not.
LEAST_FREE_BYTES = 2**20
# Pages are small because a commit writes the whole of each page that it touched.
PAGE_BYTES = 1024
# How often the write-ahead log is emptied after an erasure, and for how long. Some rows are deleted
# a minute after the rest.
SCRUB_INTERVAL = timedelta(seconds=2)
SCRUB_TIME = timedelta(seconds=90)
_PRAGMAS = (
    f"page_size={PAGE_BYTES}",
    "journal_mode=WAL",
    "synchronous=FULL",
    "foreign_keys=ON",
    "secure_delete=ON",  # Free pages would otherwise keep the text of erased rows.
    "wal_autocheckpoint=2000",
    f"journal_size_limit={8 * 2**20}",
)

log = logging.getLogger(__name__)


class InlineConnection(AsyncConnection):
    """SQLAlchemy's asynchronous interface, over a connection that never waits."""

    sync_connection: Connection

    def __init__(self, connection: Connection) -> None:
        self.sync_connection = connection
        self.driver: sqlite3.Connection = connection.connection.driver_connection  # type: ignore[assignment]
        self.start_turn()
        # Transactions begin and end on the driver. This keeps Alembic from committing by itself.
        connection.begin()

    async def execute(self, *arguments: Any, **options: Any) -> Any:
        await self.share_loop()
        return self.sync_connection.execute(*arguments, **options)

    async def exec_driver_sql(self, *arguments: Any, **options: Any) -> Any:
        await self.share_loop()
        return self.sync_connection.exec_driver_sql(*arguments, **options)

    def start_turn(self) -> None:
        self._turn_ends = time.monotonic() + TURN.total_seconds()

    async def share_loop(self) -> None:
        """Let other tasks run, if this connection's turn on the event loop is over."""
        if time.monotonic() > self._turn_ends:
            await asyncio.sleep(0)
            self.start_turn()


class Sqlite:
    def __init__(self, url: str) -> None:
        self._path = make_url(url).database or ""
        self.engine = create_engine(
            "sqlite://", creator=self._open, poolclass=NullPool, hide_parameters=True
        )
        self._reader: InlineConnection | None = None
        self._writer: InlineConnection | None = None
        self._one_writer = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._flush: Future[None] | None = None
        self._changes_at_begin = 0
        self._revision = 0
        self.erased = asyncio.Event()

    @asynccontextmanager
    async def read(self) -> AsyncIterator[AsyncConnection]:
        self._reader = self._reader or InlineConnection(self.engine.connect())
        yield self._reader

    @asynccontextmanager
    async def write(self) -> AsyncIterator[AsyncConnection]:
        """A transaction, which is rolled back unless `commit` is called in it."""
        async with self._one_writer:
            await self._until_flushed()
            if self._writer is None:
                self._writer = InlineConnection(self.engine.connect())
                self._writer.driver.execute("PRAGMA busy_timeout=0")
            driver = self._writer.driver
            await _begin(driver)
            self._changes_at_begin = driver.total_changes
            try:
                yield self._writer
            finally:
                if self._flush is None:
                    driver.rollback()

    async def commit(self, connection: AsyncConnection) -> None:
        assert isinstance(connection, InlineConnection)
        if connection.driver.total_changes == self._changes_at_begin:
            connection.driver.commit()
            return
        self._flush = self._thread.submit(connection.driver.commit)
        await asyncio.wrap_future(self._flush)
        self._flush = None
        connection.start_turn()

    async def revision(self, connection: AsyncConnection) -> int:
        self._revision = max(self._revision + 1, time.time_ns() // 1000)
        return self._revision

    async def resize_pages(self) -> None:
        """Rewrite a file that has another size of page. It needs every connection closed."""
        await asyncio.wrap_future(self._thread.submit(_resize_pages, Path(self._path)))

    async def scrub_after_erasures(self) -> None:
        """Empty the write-ahead log after each erasure.

        The log holds old pages until they are overwritten, which may take days.
        """
        while True:
            await self.erased.wait()
            self.erased.clear()
            for _ in range(SCRUB_TIME // SCRUB_INTERVAL):
                await asyncio.sleep(SCRUB_INTERVAL.total_seconds())
                await self._empty_log()

    async def _empty_log(self) -> None:
        """If another process is reading, as a backup does, the log stays until the next try."""
        async with self._one_writer:
            await self._until_flushed()
            if self._writer:
                driver = self._writer.driver
                self._flush = self._thread.submit(_checkpoint, driver)
                await self._until_flushed()

    def disk_is_full(self) -> bool:
        folder = Path(self._path).parent
        return folder.exists() and shutil.disk_usage(folder).free < LEAST_FREE_BYTES

    async def close(self) -> None:
        await self._until_flushed()
        opened, self._reader, self._writer = (self._reader, self._writer), None, None
        for connection in filter(None, opened):
            connection.sync_connection.close()

    async def _until_flushed(self) -> None:
        """Tidy up after a commit that failed, or whose caller was cancelled while it ran."""
        if self._flush:
            if not self._flush.done():
                with suppress(sqlite3.Error):
                    await asyncio.wrap_future(self._flush)
            self._flush = None
            if self._writer:
                self._writer.driver.rollback()

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path,
            BUSY_TIMEOUT.seconds,
            isolation_level=None,
            check_same_thread=False,
            factory=_Driver,
            cached_statements=512,
        )
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection


def _checkpoint(driver: sqlite3.Connection) -> None:
    driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def _resize_pages(path: Path) -> None:
    """VACUUM is one transaction, so a failure or a power cut leaves the file as it was."""
    if not path.is_file():
        return
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
            if connection.execute("PRAGMA page_size").fetchone() == (PAGE_BYTES,):
                return
            # For a copy, the journal and some growth.
            if shutil.disk_usage(path.parent).free < 3 * path.stat().st_size:
                raise sqlite3.OperationalError("the disk has too little room")
            log.info("rewriting %s with smaller pages, which happens once", path.name)
            # The size cannot change in WAL mode, which the next connection turns on again.
            for statement in ("journal_mode=DELETE", f"page_size={PAGE_BYTES}"):
                connection.execute(f"PRAGMA {statement}")
            connection.execute("VACUUM")
    except sqlite3.OperationalError as error:
        log.warning("%s keeps its size of page until the next start: %s", path.name, error)


async def _begin(driver: sqlite3.Connection) -> None:
    """Begin a write, waiting while another process, such as a backup, has the file locked."""
    give_up_at = time.monotonic() + BUSY_TIMEOUT.seconds
    while True:
        try:
            driver.execute("BEGIN IMMEDIATE")
            return
        except sqlite3.OperationalError as error:
            if "SQLITE_BUSY" not in error.sqlite_errorname or time.monotonic() > give_up_at:
                raise
        await asyncio.sleep(BUSY_PAUSE.total_seconds())


class _WholeCursor(sqlite3.Cursor):
    """Reads every row at once. A half-read result would hold all readers to an old snapshot."""

    _rows: Iterator[Any] = iter(())

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        super().execute(sql, parameters)
        self._rows = iter(super().fetchall())
        return self

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchmany(self, size: int | None = 1) -> list[Any]:
        return [row for _, row in zip(range(size or 1), self._rows, strict=False)]

    def fetchall(self) -> list[Any]:
        return list(self._rows)


class _Driver(sqlite3.Connection):
    def cursor(self, factory: Any = _WholeCursor) -> Any:
        return super().cursor(factory)
