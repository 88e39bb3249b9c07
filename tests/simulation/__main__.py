"""Plays many seeds on every core, or replays one and tells its story."""

import argparse
import gc
import logging
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from multiprocessing import Pool

from tests.simulation.checks import Violation
from tests.simulation.scenario import play

BATCH = 250
PROGRESS_EVERY = 5000


def prepare() -> None:
    logging.disable(logging.WARNING)
    gc.freeze()
    gc.set_threshold(50_000)


@dataclass
class Batch:
    played: int
    tally: Counter[str]
    """The tally of the seeds that passed."""
    failures: dict[int, str]
    cpu_seconds: float


def play_batch(seeds: range) -> Batch:
    tally: Counter[str] = Counter()
    failures = {}
    began = time.process_time()
    for seed in seeds:
        try:
            tally.update(play(seed))
        except Violation as violation:
            failures[seed] = str(violation)
        except Exception:
            failures[seed] = f"crashed:\n{traceback.format_exc()}"
    return Batch(len(seeds), tally, failures, time.process_time() - began)


def report(batches: Iterable[Batch]) -> bool:
    """Print what came of them, and say whether all passed."""
    tally: Counter[str] = Counter()
    played, failed, cpu = 0, 0, 0.0
    for batch in batches:
        tally.update(batch.tally)
        played += batch.played
        failed += len(batch.failures)
        cpu += batch.cpu_seconds
        for seed, why in batch.failures.items():
            print(f"Seed {seed} {why}\n  Replay it: make simulate SEED={seed}", flush=True)
        if played % PROGRESS_EVERY == 0:
            print(f"{played:,} played, {failed:,} failed", flush=True)
    for what, times in sorted(tally.items()):
        print(f"{times:>12,}  {what}")
    each = f"{cpu / played * 1000:.1f} ms of CPU each"
    print(f"{played - failed:,} of {played:,} seeds passed, at {each}.")
    return not failed


def simulate(seeds: range) -> bool:
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    with Pool(initializer=prepare) as pool:
        return report(pool.imap(play_batch, batches))


def main() -> None:
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=100_000, help="how many to play")
    parser.add_argument("--first", type=int, default=0, help="the seed to begin with")
    parser.add_argument("--replay", type=int, metavar="SEED")
    options = parser.parse_args()
    if options.replay is not None:
        play(options.replay, print)
    elif options.seeds < 1:
        parser.error("--seeds must be 1 or more")
    elif not simulate(range(options.first, options.first + options.seeds)):
        sys.exit(1)


if __name__ == "__main__":
    main()
