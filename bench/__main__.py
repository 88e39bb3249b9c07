"""Runs the measures and prints their table."""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import uvloop

from bench import fleet, peer, report, runs, starting
from bench.figures import Figures
from bench.installation import Installation

PARTS = {
    "start": starting.start_and_idle,
    "reaction": runs.reaction,
    "manual": runs.manual,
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


def _noted(who: object, figures: Figures) -> Figures:
    print(who, {key: round(value, 2) for key, value in figures.items()}, file=sys.stderr)
    return figures


def main() -> None:
    arguments = _arguments()
    by_size: dict[int, Figures] = {size: {} for size in arguments.sizes}
    theirs: Figures = {}
    for size, figures in by_size.items():
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            installation = Installation(stack, folder, size)
            for part, measure in PARTS.items():
                # What the hub holds does not depend on the platform's size.
                if part in arguments.parts and (part != "endurance" or size == min(by_size)):
                    figures |= _noted(size, uvloop.run(measure(installation)))
    for part, peer_measure in PEER_PARTS.items():
        if arguments.home_assistant and part in arguments.parts:
            with tempfile.TemporaryDirectory() as name:
                found = uvloop.run(peer_measure(arguments.home_assistant, Path(name)))
                theirs |= _noted(report.PEER, found)
    report.show(by_size, theirs)


main()
