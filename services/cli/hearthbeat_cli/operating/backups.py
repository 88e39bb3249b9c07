"""Backups of the embedded data folder: its databases, the staff token and the secret key.

The broker's files are left out. They hold only messages in transit, which hubs send again.
So is the hub's folder: restoring an old copy of it could repeat a run.
"""

import sqlite3
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating.data_folder import ADMIN_TOKEN, HUB_ID, SECRET_KEY
from hearthbeat_cli.operating.service_names import Service

# Databases that refer to others are copied first, so that a copy of a running platform holds
# everything that they refer to.
_DATABASES = [
    f"{service}.db"
    for service in (Service.GATEWAY, Service.ROUTINES, Service.LIVENESS, Service.INGEST)
]
_SMALL_FILES = [ADMIN_TOKEN, SECRET_KEY, HUB_ID]


def write(folder: Path, archive: Path) -> None:
    if missing := [name for name in _DATABASES if not (folder / name).exists()]:
        raise Failure(f"{folder} has no {missing[0]}; give the platform's folder with --data.")
    try:
        archive.touch(0o600, exist_ok=False)
    except OSError as error:
        raise Failure(f"Cannot write {archive} ({error.strerror}); choose another name.") from error
    try:
        _pack(folder, archive)
    except (OSError, sqlite3.Error) as error:
        archive.unlink()  # Half a backup must not pass for one.
        raise Failure(f"Could not write {archive} ({error}).") from error


def _pack(folder: Path, archive: Path) -> None:
    with (
        tempfile.TemporaryDirectory(dir=archive.parent) as copies,
        zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as output,
    ):
        for name in _DATABASES:
            with closing(sqlite3.connect(folder / name)) as database:
                database.execute("VACUUM INTO ?", [str(Path(copies, name))])
            output.write(Path(copies, name), name)
        for name in _SMALL_FILES:
            if (folder / name).exists():
                output.write(folder / name, name)


def restore(archive: Path, folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise Failure(f"{folder} is not empty; move it away, or choose another --data.")
    try:
        with zipfile.ZipFile(archive) as source:
            if not set(_DATABASES) <= set(source.namelist()) or source.testzip():
                raise zipfile.BadZipFile("a file is missing or damaged")
            folder.mkdir(0o700, parents=True, exist_ok=True)
            for name in {*_DATABASES, *_SMALL_FILES}.intersection(source.namelist()):
                Path(source.extract(name, folder)).chmod(0o600)
    except zipfile.BadZipFile as error:
        raise Failure(f"{archive} is not a whole Hearthbeat backup ({error}).") from error
