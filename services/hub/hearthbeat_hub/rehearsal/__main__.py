"""The process for one rehearsal. It reads a job, and writes each part of the answer as a line.

Its one argument is the monotonic time at which it must stop, and answer with what it has.
"""

import gc
import os
import resource
import sys
import time
from contextlib import suppress
from pathlib import Path

MOST_MEMORY = 256 * 2**20
# Should the hub die, nothing else would end a process that no longer looks at its clock.
MOST_CPU_SECONDS = 30
NICENESS = 5
OUT_OF_MEMORY = 3


def main() -> None:
    _give_way()
    gc.disable()  # Loading makes no garbage worth looking for.
    # The imports come after the priority is lowered, since loading the engine is most of a short
    # rehearsal's work.
    from hearthbeat_hub import templating
    from hearthbeat_hub.rehearsal.job import Job
    from hearthbeat_hub.rehearsal.reply_parts import answer

    deadline, job = float(sys.argv[1]), Job.model_validate_json(sys.stdin.buffer.read())
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    try:
        parts = answer(job, templating.render, lambda: time.monotonic() > deadline)
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    sys.stdout.buffer.writelines(part.encode() + b"\n" for part in parts)


def _give_way() -> None:
    os.nice(NICENESS)
    for kind, most in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_DATA, MOST_MEMORY),
        (resource.RLIMIT_CPU, MOST_CPU_SECONDS),
    ):
        with suppress(ValueError):  # A lower limit is in force.
            resource.setrlimit(kind, (most, most))
    if sys.platform == "linux":
        # The process never takes the processor from the hub, and is ended first if memory runs out.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")


if __name__ == "__main__":
    main()
