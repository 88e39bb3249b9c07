"""`make drill`. Exits with 1 if a promise was broken, or the platform did not recover."""

import argparse
import asyncio
import logging
import shutil
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import uvloop

from tests.drill import checks, disks
from tests.drill.drill import FULL, SHORT, Form, prepared, say


async def hold(form: Form, only: str, folder: Path, *, with_disks: bool) -> bool:
    task = asyncio.current_task()
    assert task
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    async with prepared(form, folder, with_disks=with_disks) as drill:
        course = form.faults(drill.site, drill.fleet, drill.households)
        await drill.go_through(fault for fault in course if only in fault.name)
        say("read the history")
        await drill.read_back()
    record = drill.record
    outcomes = Counter(r.status for id in record.accepted_runs for r in record.results[id])
    say(
        f"{len(record.last_status)} histories, {len(record.killed)} devices killed, "
        f"{record.writes.total()} writes, {len(record.notifications)} notifications, "
        f"{len(record.accepted_runs)} runs by hand {dict(outcomes)}, "
        f"HTTP answers {dict(drill.api.answers)}"
    )
    return checks.report(record)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.drill", description=__doc__)
    parser.add_argument("--short", action="store_true", help="fewer devices, hubs and faults")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="the faults with this in their name"
    )
    parser.add_argument("--keep", action="store_true", help="keep the logs of a drill that passes")
    options = parser.parse_args()
    if not (with_disks := disks.restart_with_own_mounts()):
        say("no disk will be filled: `unshare --mount` is not allowed here")
    logging.basicConfig(level=logging.ERROR)
    folder = Path(tempfile.mkdtemp(prefix="hearthbeat-drill-"))
    say(f"logs are in {folder}")
    form = SHORT if options.short else FULL
    passed = uvloop.run(hold(form, options.only, folder, with_disks=with_disks))
    if passed and not options.keep:
        shutil.rmtree(folder)
    return 0 if passed else 1


sys.exit(main())
