"""Runs the measures and prints their table."""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
import uvloop

from bench import fleet, peer, report, runs, starting
from bench.figures import Figures, OursAndTheirs
from bench.installation import Installation

PARTS = {
    "start": starting.start_and_idle,
    "reaction": runs.reaction,
    "manual": runs.manual,
    "storing": runs.storing,
    "heartbeats": fleet.heartbeats,
    "crowd": fleet.crowd,
    "endurance": runs.endurance,
}
PEER_PARTS = {"reaction": peer.reaction, "heartbeats": peer.heartbeats}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--sizes",
        nargs="+",
        type=int,
        choices=(10_000, 100_000),
        default=[10_000, 100_000],
        help="how many registered devices, and past runs",
    )
    parser.add_argument("--home-assistant", type=Path, metavar="PYTHON", help="measure it too")
    return parser.parse_args()


async def _measure(part: str, installation: Installation, python: Path | None) -> OursAndTheirs:
    if python and part in PEER_PARTS:
        with tempfile.TemporaryDirectory() as folder:
            return await PEER_PARTS[part](installation, python, Path(folder))
    return OursAndTheirs(await PARTS[part](installation), {})


def _note(label: str, figures: Figures) -> None:
    print(label, {key: round(value, 2) for key, value in figures.items()}, file=sys.stderr)


def main() -> None:
    arguments = _arguments()
    by_size: dict[int, OursAndTheirs] = {}
    for size in arguments.sizes:
        column = by_size[size] = OursAndTheirs({}, {})
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            installation = Installation(stack, folder, size)
            for part in PARTS:
                # What the hub holds does not depend on the platform's size.
                if part not in arguments.parts or (part == "endurance" and len(by_size) > 1):
                    continue
                psutil.cpu_times_percent()
                ours, theirs = uvloop.run(_measure(part, installation, arguments.home_assistant))
                # The share of time that a virtual machine's host kept, which lengthens every tail.
                _note(f"{size:,} {part}, {psutil.cpu_times_percent().steal}% stolen:", ours)
                if theirs:
                    _note(f"{report.PEER}:", theirs)
                column.ours.update(ours)
                column.theirs.update(theirs)
    report.show(by_size)


main()
