"""The hub's end of the one process that runs costly templates, for routines and for discovery.

A question and its answer are each a line of JSON. `__main__` is the other end.
"""

import atexit
import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from enum import StrEnum
from typing import Any, NamedTuple

# The worker itself ends a template that has had its CPU time. This limit is for a worker that gets
# no CPU at all.
LONGEST_WAIT = timedelta(seconds=10).total_seconds()


class Dialect(StrEnum):
    DISCOVERY = "discovery"
    ROUTINE = "routine"


class TemplateAnswer(NamedTuple):
    result: Any = None
    fault: str | None = None
    runaway: bool = False
    unknown: str | None = None
    seconds: float = 0


class Worker:
    """Started only when it is needed, since it takes memory that most homes need not spend."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Start the process unless it is running, without waiting for it to be ready."""
        if self._process and self._process.poll() is None:
            return
        self.stop()
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
            atexit.register(self.stop)

    def ask(
        self,
        dialect: Dialect,
        source: str,
        variables: Mapping[str, object],
        seconds: float,
        escape: str | None = None,
    ) -> TemplateAnswer | None:
        """Run a template. Returns None if it was ended for taking too much time or memory."""
        question = json.dumps([dialect, source, variables, seconds, escape], default=dict)
        line = b""
        self.start()
        if (process := self._process) and process.stdin and process.stdout:
            with suppress(OSError):
                process.stdin.write(question.encode() + b"\n")
                process.stdin.flush()
                if select.select([process.stdout], [], [], LONGEST_WAIT)[0]:
                    line = process.stdout.readline()
        if not line.endswith(b"\n"):
            self.stop()
            self.start()  # Now, so that the next template does not wait for it.
            return TemplateAnswer(fault="the hub's process for templates did not answer")
        answer = json.loads(line)
        return None if answer is None else TemplateAnswer(*answer)

    def stop(self) -> None:
        atexit.unregister(self.stop)
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)


worker = Worker()
