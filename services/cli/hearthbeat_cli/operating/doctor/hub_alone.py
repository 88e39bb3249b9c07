"""Checks of a hub that runs on this machine without its platform."""

import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from hearthbeat_cli.operating.doctor.finding import Finding, fault, ok, unknown

# A running hub holds this file of its data folder locked.
LOCK = "hub.lock"


def findings(folder: Path, *, knows_addresses: bool) -> Iterator[Finding]:
    """Check that the hub is running. Before its first start there is nothing to check."""
    if not os.access(folder / LOCK, os.R_OK):
        return
    with (folder / LOCK).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            running = True
        else:
            running = False
    if running:
        yield ok("Hub", f"It is running in {folder}.")
    else:
        advice = "Start it. Its log is in its terminal, or in: journalctl -u hearthbeat-hub"
        yield fault("Hub", f"It is not running in {folder}.", advice)
    if not knows_addresses:
        advice = "Add the --platform and route options that it is started with."
        yield unknown("Routes", "The hub's addresses are not known.", advice)
