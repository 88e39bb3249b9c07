"""The hub's records, in one SQLite file in its data folder."""

import errno
import fcntl
import shutil
import sqlite3
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

FORMAT = 2
# With less room than this, an I/O error is put down to the disk being full.
_LEAST_FREE_BYTES = 64 * 1024


class FolderError(Exception):
    """The data folder cannot be used. The text says why, for a person."""


def is_full(error: Exception, folder: Path) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return isinstance(error, sqlite3.OperationalError) and (
        error.sqlite_errorcode == sqlite3.SQLITE_FULL
        or shutil.disk_usage(folder).free < _LEAST_FREE_BYTES
    )


def described(error: sqlite3.Error | OSError, folder: Path) -> str:
    """Why the folder cannot be used, and the cure."""
    if is_full(error, folder):
        return f"the disk that holds {folder} is full. Make room there; nothing is lost"
    if isinstance(error, OSError):
        return f"cannot use {folder} as the data folder: {error.strerror}"
    if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return (
            f"its file in {folder} is damaged ({error}). "
            "Move it away, and the platform installs afresh"
        )
    return f"cannot use its file in {folder}: {error}. Check the disk and the folder's permissions"


class Store:
    """A table of keys and values. Each hub id has its own file, so a folder never runs one home's
    routines for another.
    """

    def __init__(self, folder: Path, hub_id: str) -> None:
        self.folder = folder
        path = folder / f"{hub_id}.sqlite3"
        with ExitStack() as opened:
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._lock = opened.enter_context((folder / "hub.lock").open("a"))
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._database = _open(path)
            except BlockingIOError:
                raise FolderError(f"another hub is already running on {folder}") from None
            except (OSError, sqlite3.Error) as error:
                raise FolderError(described(error, folder)) from None
            opened.pop_all()
        self.unsynced = self._flushing = False

    def load(self, prefix: str, limit: int) -> dict[str, bytes]:
        query = "SELECT key, value FROM records WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
        return dict(self._database.execute(query, (prefix, _after(prefix), limit)))

    def load_all_but(self, prefix: str) -> dict[str, bytes]:
        query = "SELECT key, value FROM records WHERE key < ? OR key >= ?"
        return dict(self._database.execute(query, (prefix, _after(prefix))))

    def save(self, records: Mapping[str, bytes | None], *, durable: bool) -> None:
        """Saved records outlast the process, and a power cut too if `durable` or once synced."""
        database = self._database
        if durable != self._flushing:
            database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._flushing = durable
        with database:
            for key, value in records.items():
                if value is None:
                    database.execute("DELETE FROM records WHERE key = ?", (key,))
                else:
                    database.execute("REPLACE INTO records VALUES (?, ?)", (key, value))
        self.unsynced = True

    def replace_all(self, records: Mapping[str, bytes]) -> None:
        """Keep only these records, and leave no trace of the others in the file or its log."""
        database = self._database
        with database:
            database.execute("DELETE FROM records")
            database.executemany("INSERT INTO records VALUES (?, ?)", records.items())
        database.execute("VACUUM")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def sync(self) -> None:
        self._database.execute("PRAGMA wal_checkpoint(PASSIVE)")
        self.unsynced = False

    def close(self) -> None:
        self._database.close()
        self._lock.close()


def _after(prefix: str) -> str:
    return prefix[:-1] + chr(ord(prefix[-1]) + 1)


def _open(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path)
    [found] = database.execute("PRAGMA user_version").fetchone()
    if found > FORMAT:
        database.close()
        raise FolderError(f"cannot read {path}: a newer hub wrote it. Upgrade this one")
    # Exclusive locking spares each commit its lock calls, and `sync` keeps checkpoints out of them.
    database.executescript(f"""
        PRAGMA locking_mode = EXCLUSIVE;
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL;
        PRAGMA wal_autocheckpoint = 10000;
        CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID;
        PRAGMA user_version = {FORMAT};
    """)
    return database
