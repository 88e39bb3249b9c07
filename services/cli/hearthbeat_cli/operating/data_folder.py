"""The folder that `hearthbeat up` keeps everything in, and that one process at a time may hold."""

import fcntl
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from hearthbeat_cli.failure import Failure

ADMIN_TOKEN = "admin-token"
SECRET_KEY = "secret-key"
SIGN_IN_LINK = "sign-in-link"
# The id of the hub that `up` runs, and that hub's own folder.
HUB_ID, HUB = "hub-id", "hub"
# After a `kill -9`, the last start's broker may still be closing its files.
CHILDREN_EXIT = timedelta(seconds=15)
BROKER = "broker"
MEGABYTE = 2**20
LEAST_FREE_MEGABYTES = 20
# Each stream gets 1 MB for this many free, so the broker's six take at most a quarter of the room.
ROOM_PER_STREAM_MEGABYTE = 24


@dataclass(frozen=True)
class DataFolder:
    path: Path
    children_lock: int
    """A descriptor that child processes inherit, so that the next start waits for them."""

    def admin_token(self) -> str:
        return self.secret(ADMIN_TOKEN)

    def secret(self, name: str) -> str:
        """Read a secret from its file, making a new one if the file is missing."""
        if not (self.path / name).exists():
            self.write(name, secrets.token_urlsafe(32))
        return (self.path / name).read_text("utf-8-sig").strip()

    def write(self, name: str, text: str) -> None:
        """Replace a private file whole, so that a power cut leaves the old one or the new."""
        fresh = self.path / f"{name}.new"
        fresh.touch(0o600)
        with fresh.open("w") as file:
            print(text, end="", file=file, flush=True)
            os.fsync(file)
        fresh.replace(self.path / name)

    def log_of(self, child: str) -> Path:
        return self.path / f"{child}.log"

    def stream_megabytes(self, usual: int) -> int:
        """Fit the streams to the disk. What they hold already counts as room."""
        held = sum(each.stat().st_size for each in (self.path / BROKER).rglob("*"))
        room = (shutil.disk_usage(self.path).free + held) // MEGABYTE
        return max(1, min(usual, room // ROOM_PER_STREAM_MEGABYTE))


def chosen(given: Path | None, *, demo: bool = False) -> Path:
    """The folder that `--data` names, or else the usual one."""
    return (given or usual("demo" if demo else "platform")).expanduser().resolve()


def usual(name: str) -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "hearthbeat", name)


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
        if (free := shutil.disk_usage(path).free // MEGABYTE) < LEAST_FREE_MEGABYTES:
            raise Failure(
                f"The disk that holds {path} is full: it has {free} MB free, and Hearthbeat needs "
                f"{LEAST_FREE_MEGABYTES}. Free some space, or choose another --data."
            )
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
