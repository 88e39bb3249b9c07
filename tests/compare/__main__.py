"""Play the same stories to real Home Assistant and to the hub, and compare what they do."""

import argparse
import logging
import sys
from pathlib import Path

from hearthbeat_cli.failure import Failure
from tests.compare import planted, report
from tests.compare.assistant import Assistant, CannotPlay
from tests.compare.folders import Readings


def main():
    parser = argparse.ArgumentParser("make compare", description=__doc__)
    parser.add_argument("--python", required=True, help="Home Assistant's")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stories", type=int, default=4, help="the fewest for an automation")
    parser.add_argument("--only", action="append", help="part of a name, or FILE:LINE")
    parser.add_argument("--outages", action="store_true", help="fail on what an outage changes")
    parser.add_argument("--own", action="store_true", help="also fail on a gap, and plant faults")
    parser.add_argument("folder")
    options = parser.parse_args()
    if not Path(options.folder).is_dir():
        parser.error(f"{options.folder} is not a folder")
    logging.disable(logging.WARNING)
    try:
        with Assistant(options.python, options.folder) as assistant:
            return compare(Readings(options.folder, assistant), options)
    except (CannotPlay, Failure) as error:
        print(f"Cannot read {options.folder}: {error}", file=sys.stderr)
        return 2


def compare(readings, options):
    trials = []
    for place in readings.dropped:
        print(f"DROPPED  The importer does not list the automation at {place}")
    for it in readings.exact:
        where = f"{it.file}:{it.line}"
        if any(only.lower() in it.name.lower() or only == where for only in options.only or [""]):
            trials.append(trial := readings.trial(it, options.seed, options.stories))
            if options.outages:
                trial.finding = trial.finding or trial.in_outage
            if trial.finding:
                zone = readings.theirs["place"]["time_zone"]
                print(*report.finding(trial, zone), sep="\n")
            elif trial.unplayed:
                print(f"NOT PLAYED  {trial.name} ({trial.where}): {trial.unplayed}")
            elif trial.unreached:
                print(report.unreached(trial))
            sys.stdout.flush()
    print(*report.summary(trials, len(readings.items)), sep="\n")
    failed = bool(readings.dropped) or any(it.finding for it in trials)
    if options.own and not options.only:
        failed |= not check_own(readings, trials, options)
    return int(failed)


def check_own(readings, trials, options):
    """The project's own folder must stay exact and wholly reached, and show each planted fault."""
    inexact = [it for it in readings.items if it.automation not in readings.exact]
    for it in inexact:
        print(f"NOT EXACT  {it.automation.name}: {' '.join(it.notes)}")
    missed = planted.missed(readings, options.seed)
    for fault in missed:
        print(f"NOT CAUGHT  {fault}")
    print(f"Caught {len(planted.FAULTS) - len(missed)} of {len(planted.FAULTS)} planted faults.")
    return not (inexact or missed or any(it.unplayed or it.unreached for it in trials))


sys.exit(main())
