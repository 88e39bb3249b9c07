"""The backup that `hearthbeat up` makes before a new version migrates its databases."""

import os
import sqlite3
import sys
import zipfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from hearthbeat_chassis import schema
from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating import backups
from hearthbeat_cli.operating.service_names import Service

_PREFIX = "before-upgrade-to-"


def back_up_first(folder: Path) -> None:
    """Back up if a migration is due, and delete older backups, which hold data since deleted."""
    applied = {service: _revision(folder / f"{service}.db") for service in Service}
    known = {service: schema.revisions(service) for service in Service}
    if any(revision and revision not in known[service] for service, revision in applied.items()):
        raise Failure(
            f"A newer Hearthbeat has upgraded {folder}. Install that version again, or restore "
            f"its {_PREFIX}… backup into a new folder."
        )
    # With no revision, the very first start was cut short, and there is nothing to keep.
    if None in applied.values() or all(applied[it] == known[it][-1] for it in Service):
        return
    archive = folder / f"{_PREFIX}{version('hearthbeat')}.zip"
    # Two builds from git can share a version and differ in their migrations.
    goal = " ".join(known[it][-1] for it in Service).encode()
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as made:
            if made.comment == goal:
                return  # This upgrade was cut short. Some of the databases may be migrated by now.
    print(f"Backing up to {archive} before the upgrade.", file=sys.stderr)
    unfinished = archive.with_suffix(".part")
    unfinished.unlink(missing_ok=True)
    try:
        backups.write(folder, unfinished)
    except Failure as failure:
        raise Failure(f"{failure} Nothing has been upgraded.") from failure
    with zipfile.ZipFile(unfinished, "a") as made:
        made.comment = goal
    with unfinished.open("rb") as file:
        os.fsync(file)  # A power cut during the migration must not take the backup too.
    unfinished.replace(archive)
    for earlier in set(folder.glob(f"{_PREFIX}*.zip")) - {archive}:
        earlier.unlink()


def _revision(file: Path) -> str | None:
    if not file.exists():
        return None
    try:
        with closing(sqlite3.connect(file)) as database:
            if not database.execute("PRAGMA table_info(alembic_version)").fetchall():
                return None
            return str(database.execute("SELECT version_num FROM alembic_version").fetchone()[0])
    except sqlite3.DatabaseError as error:
        raise Failure(f"Cannot read {file} ({error}). Run: hearthbeat doctor") from error
