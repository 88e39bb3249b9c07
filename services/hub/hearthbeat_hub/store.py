"""The hub's records, in one SQLite file in its data folder."""

import fcntl
import sqlite3
from collections.abc import Mapping
from pathlib import Path

FORMAT = 1


class FolderError(Exception):
    """The data folder cannot be used. The text says why, for a person."""


class Store:
    """Each hub id has its own file, so a folder never runs one home's routines for another."""

    def __init__(self, folder: Path, hub_id: str) -> None:
        path = folder / f"{hub_id}.sqlite3"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = (folder / "hub.lock").open("a")
        except OSError as error:
            raise FolderError(f"cannot use {folder} as the data folder: {error.strerror}") from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._database = _open(path)
        except BlockingIOError:
            self._lock.close()
            raise FolderError(f"another hub is already running on {folder}") from None
        except sqlite3.Error as error:
            self._lock.close()
            raise FolderError(
                f"cannot read {path}: {error}. Move it away, and the platform installs afresh"
            ) from None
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
        raise sqlite3.DatabaseError(f"a newer hub wrote it (format {found}; this reads {FORMAT})")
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
