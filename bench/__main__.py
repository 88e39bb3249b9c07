"""Runs the measures, and prints their tables in Markdown."""

import argparse
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import uvloop

from bench import (
    fleet,
    million,
    neighbours,
    peer,
    real_home,
    rehearsals,
    replicas,
    reports,
    runs,
    start_and_idle,
    tables,
)
from bench.figures import Figures
from bench.setting import Setting

PARTS = {
    "reports": reports.reports,
    "lone": reports.lone,
    "triggered": reports.triggered,
    "disk": real_home.disk,
    "lamps": real_home.lamps,
    "rehearsal": rehearsals.rehearsal,
    "flood": neighbours.flood,
    "backlogs": neighbours.backlogs,
    "replicas": replicas.replicas,
    "start": start_and_idle.start_and_idle,
    "reaction": runs.reaction,
    "manual": runs.manual,
    "heartbeats": fleet.heartbeats,
    "crowd": fleet.crowd,
    "endurance": runs.endurance,
    "million": million.million,
}
LONG_PARTS = ("crowd", "endurance", "million")
PEER_PARTS = {
    "reports": peer.stored_reports,
    "reaction": peer.reaction,
    "heartbeats": peer.heartbeats,
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add(
        "--parts",
        nargs="+",
        choices=[*PARTS, "all"],
        default=[part for part in PARTS if part not in LONG_PARTS],
        help=f"by default, all but {', '.join(LONG_PARTS)}",
    )
    add("--seconds", type=float, default=15, help="how long each load of reports or runs lasts")
    add("--scale", type=float, default=1, help="0.1 has a tenth of the hubs, rates and samples")
    add(
        "--size",
        type=int,
        choices=(10_000, 100_000),
        default=100_000,
        help="how many registered devices, and past runs",
    )
    add("--home-assistant", type=Path, metavar="PYTHON", help="measure it too")
    return parser.parse_args()


def _measure(part: str, setting: Setting, python: Path | None) -> Figures:
    start = time.monotonic()
    psutil.cpu_times_percent()
    if python and part in PEER_PARTS:
        figures = uvloop.run(PEER_PARTS[part](setting, python))
    else:
        figures = uvloop.run(PARTS[part](setting))
    # The share of time that a virtual machine's host kept, which lengthens every tail.
    stolen = psutil.cpu_times_percent().steal
    rounded = {key: round(value, 2) for key, value in figures.items()}
    print(f"{part}, {time.monotonic() - start:.0f} s, {stolen}% stolen:", rounded, file=sys.stderr)
    return figures


def main() -> None:
    asked = _arguments()
    # PostgreSQL would outlive a benchmark that ended without cleaning up.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    figures: Figures = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hearthbeat-bench-")))
        setting = Setting(stack, folder, asked.size, asked.seconds, asked.scale)
        for part in PARTS:
            if part in asked.parts or "all" in asked.parts:
                figures |= _measure(part, setting, asked.home_assistant)
    print(tables.tables(figures))


main()
