"""Checks of this machine: its disk, the databases on it, and its clock."""

import os
import shutil
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hearthbeat_cli.operating.data_folder import LEAST_FREE_MEGABYTES, MEGABYTE
from hearthbeat_cli.operating.doctor.finding import Finding, fault, ok, unknown, warning
from hearthbeat_cli.operating.service_names import Service

# Below this the hub's journal gives way, and an upgrade may lack room for its backup.
COMFORTABLE_MEGABYTES = 200
# Some file systems round a file's time.
FILE_TIME_ERROR = timedelta(minutes=1)
SET_THE_CLOCK = "Set it, and keep it right with: sudo timedatectl set-ntp true"


def disk(folder: Path) -> Finding:
    there = next(it for it in (folder, *folder.parents) if os.path.exists(it))
    if not os.access(there, os.W_OK):
        return fault("Disk", f"{there} cannot be written.", "Use its owner's account, or --data.")
    free = shutil.disk_usage(there).free // MEGABYTE
    found, advice = f"{free:,} MB are free for {folder}.", "Free some space."
    if free < LEAST_FREE_MEGABYTES:
        return fault("Disk", found, advice)
    return warning("Disk", found, advice) if free < COMFORTABLE_MEGABYTES else ok("Disk", found)


def databases(folder: Path) -> Iterator[Finding]:
    files = [file for it in Service if os.path.exists(file := folder / f"{it}.db")]
    damaged = {file: problem for file in files if (problem := _damage(file))}
    for file, problem in damaged.items():
        advice = "Check the disk, then use: hearthbeat restore BACKUP --data NEW_FOLDER"
        yield fault("Databases", f"{file} is damaged ({problem}).", advice)
    if files and not damaged:
        yield ok("Databases", f"All {len(files)} pass SQLite's check.")


def _damage(file: Path) -> str | None:
    try:
        with closing(sqlite3.connect(file)) as database:
            [answer] = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        return str(error)
    return None if answer == "ok" else str(answer)


def clock(folder: Path) -> Finding:
    now = datetime.now(UTC)
    reads = f"It reads {now.astimezone():%Y-%m-%d %H:%M %Z}"
    written = max((it.stat().st_mtime for it in folder.glob("*.db*")), default=0)
    if datetime.fromtimestamp(written, UTC) > now + FILE_TIME_ERROR:
        return fault("Clock", f"{reads}, which is before the data was last written.", SET_THE_CLOCK)
    answer = ""
    with suppress(OSError, subprocess.SubprocessError):
        command = ["timedatectl", "show", "--property=NTPSynchronized", "--value"]
        answer = subprocess.run(command, capture_output=True, text=True, timeout=5).stdout.strip()
    match answer:
        case "yes":
            return ok("Clock", f"{reads}, and follows a time server.")
        case "no":
            return warning("Clock", f"{reads}, and follows no time server.", SET_THE_CLOCK)
        case _:
            return unknown("Clock", f"{reads}.", "Compare it with a clock that you trust.")
