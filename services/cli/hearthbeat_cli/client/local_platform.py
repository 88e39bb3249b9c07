"""How commands find a `hearthbeat up` on the same machine: by a locked file in its data folder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HTTP, MQTT = "url", "mqtt-url"


@contextmanager
def announce(folder: Path, url: str, name: str = HTTP) -> Iterator[None]:
    """Write the platform's address to a file, and keep the file locked during the block.

    The lock ends with the process, so no token is ever sent to a port that another program took.
    """
    with (folder / name).open("w") as file:
        print(url, file=file, flush=True)
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def announced(folder: Path, name: str = HTTP) -> str | None:
    """The address of the platform that is running in `folder` now."""
    try:
        with (folder / name).open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return file.read().strip()
    except OSError:
        pass
    return None
