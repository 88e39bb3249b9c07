"""Runs each rehearsal in a process of its own, one at a time, with a short queue."""

import asyncio
import logging
import sys
import time
from collections.abc import Callable
from datetime import timedelta
from subprocess import PIPE, Popen, TimeoutExpired

from hearthbeat_hub.rehearsal.__main__ import OUT_OF_MEMORY
from hearthbeat_hub.rehearsal.job import Job
from hearthbeat_model.rehearsal_messages import ANSWER_WITHIN, Refusal, Rehearse, Rehearsed

log = logging.getLogger(__name__)

MOST_AT_ONCE = 3
"""The most rehearsals that are open: the one that is being played, and those that wait."""
# The time that a process gets to write what it has, after it must stop.
WINDING_UP = timedelta(seconds=4).total_seconds()
# A rehearsal is refused if it has waited so long that less than this is left.
LEAST_TIME = timedelta(seconds=5).total_seconds()


class RehearsalQueue:
    def __init__(self, job_of: Callable[[Rehearse], Job], send: Callable[[bytes], object]) -> None:
        self._job_of, self._send = job_of, send
        self._open: set[str] = set()
        self._turn = asyncio.Lock()

    async def take(self, asked: Rehearse) -> None:
        """Run a rehearsal and send its answer. A failure is sent as a refusal, and never raised."""
        if asked.id in self._open:
            return
        if len(self._open) >= MOST_AT_ONCE:
            self._send(_refusal(asked, Refusal.BUSY))
            return
        deadline = time.monotonic() + ANSWER_WITHIN.total_seconds()
        self._open.add(asked.id)
        try:
            async with self._turn:
                parts = await self._play(asked, deadline)
        except Exception:
            log.exception("A rehearsal could not be started.")
            parts = [_refusal(asked, Refusal.FAILED)]
        finally:
            self._open.remove(asked.id)
        for part in parts:
            self._send(part)
            await asyncio.sleep(0)

    async def _play(self, asked: Rehearse, deadline: float) -> list[bytes]:
        if deadline - WINDING_UP - time.monotonic() < LEAST_TIME:
            return [_refusal(asked, Refusal.BUSY)]
        job = self._job_of(asked).encode()
        command = (sys.executable, "-P", "-m", str(__package__), str(deadline - WINDING_UP))
        # asyncio's own subprocess is not used, because it forks the whole hub and holds it up
        # meanwhile.
        process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, process_group=0)
        try:
            answer, complaints = await asyncio.to_thread(_talk, process, job, deadline)
        finally:
            process.kill()  # The process still runs here only if the hub is stopping.
        if not process.returncode:
            return answer.splitlines()
        if process.returncode < 0 or process.returncode == OUT_OF_MEMORY:
            return [_refusal(asked, Refusal.TOO_MUCH)]
        # Log only where it failed: an error's text may quote the routine, and so a secret.
        places = [it.strip() for it in complaints.splitlines() if it.startswith(b'  File "')]
        log.warning("A rehearsal failed: %s", b"".join(places[-1:]).decode(errors="replace"))
        return [_refusal(asked, Refusal.FAILED)]


def _talk(process: Popen[bytes], job: bytes, deadline: float) -> tuple[bytes, bytes]:
    with process:
        try:
            return process.communicate(job, deadline - time.monotonic())
        except TimeoutExpired:
            process.kill()
            return b"", b""


def _refusal(asked: Rehearse, why: Refusal) -> bytes:
    return Rehearsed(id=asked.id, refusal=why).encode()
