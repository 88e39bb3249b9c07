"""Disks that can be filled: each is a tmpfs that only the drill and its children can see."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

# Takes no memory until it is used. The broker wants room for its streams at their largest.
ROOMY_BYTES = 64 * 2**30
# A tmpfs cannot be made smaller than what it holds, which may grow meanwhile.
SLACK_BYTES = 32 * 2**20
_INSIDE = "HEARTHBEAT_DRILL_HAS_OWN_MOUNTS"


def restart_with_own_mounts() -> bool:
    """Runs this program anew in a mount namespace. False where the system allows none."""
    if _INSIDE in os.environ:
        return True
    as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    unshare = ["unshare", "--mount", *as_user]
    trial = [*unshare, "mount", "-t", "tmpfs", "trial", tempfile.gettempdir()]
    if shutil.which("unshare") and subprocess.run(trial, capture_output=True).returncode == 0:
        os.environ[_INSIDE] = "1"
        os.execvp("unshare", [*unshare, sys.executable, *sys.orig_argv[1:]])
    return False


class Disk:
    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="hearthbeat-disk-"))
        self._mount(f"size={ROOMY_BYTES}")
        return self

    def __exit__(self, *_: object) -> None:
        subprocess.run(["umount", "--lazy", self.folder], check=True)
        self.folder.rmdir()

    @contextmanager
    def full(self) -> Iterator[None]:
        filler = self.folder / "filler"
        self._mount(f"remount,size={shutil.disk_usage(self.folder).used + SLACK_BYTES}")
        try:
            filler.write_bytes(bytes(2 * SLACK_BYTES))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        try:
            yield
        finally:
            filler.unlink()
            self._mount(f"remount,size={ROOMY_BYTES}")

    def _mount(self, options: str) -> None:
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "drill", self.folder], check=True)
