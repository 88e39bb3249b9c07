"""The folder that `hearthbeat up` keeps everything in, and that one process at a time may hold."""

import fcntl
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from hearthbeat_cli.failure import Failure

ADMIN_TOKEN = "admin-token"
# After a `kill -9`, the last start's broker may still be closing its files.
CHILDREN_EXIT = timedelta(seconds=15)


@dataclass(frozen=True)
class DataFolder:
    path: Path
    children_lock: int
    """A descriptor that child processes inherit, so that the next start waits for them."""

    def admin_token(self) -> str:
        """Made on the first start, or on the next one after the file is deleted."""
        file = self.path / ADMIN_TOKEN
        if not file.exists():
            fresh = file.with_suffix(".new")
            fresh.touch(0o600)
            fresh.write_text(secrets.token_urlsafe(32))
            fresh.replace(file)
        return file.read_text("utf-8-sig").strip()


@contextmanager
def hold(path: Path) -> Iterator[DataFolder]:
    try:
        path.mkdir(0o700, parents=True, exist_ok=True)
        own, children = (os.open(path / name, os.O_CREAT) for name in (".lock", ".children-lock"))
    except OSError as error:
        raise Failure(f"Cannot use {path} ({error.strerror}); choose another --data.") from error
    try:
        if not (_lock(own, timedelta()) and _lock(children, CHILDREN_EXIT)):
            raise Failure(f"Hearthbeat is already running in {path}; stop it, or change --data.")
        yield DataFolder(path, children)
    finally:
        os.close(own)
        os.close(children)


def _lock(descriptor: int, patience: timedelta) -> bool:
    deadline = time.monotonic() + patience.total_seconds()
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.05)
        else:
            return True
