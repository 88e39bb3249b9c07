"""The processes of an installation, each of which can be killed, paused and brought back."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import psutil

from tests.support.processes import is_listening
from tests.support.servers import LocalPostgres
from tests.support.waiting import eventually

PATIENCE_SECONDS = 240


class Process:
    """Its output goes to `folder/NAME.log`. It counts as started once it listens on `port`."""

    def __init__(
        self,
        name: str,
        folder: Path,
        command: Sequence[str | Path],
        env: Mapping[str, str] | None = None,
        port: int | None = None,
    ) -> None:
        self.name = name
        self.log = folder / f"{name}.log"
        self._command, self._env, self._port = command, os.environ | dict(env or {}), port
        self._running: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        assert self._running
        return self._running.pid

    @property
    def crashed(self) -> bool:
        return self._running is not None and self._running.poll() is not None

    async def start(self) -> None:
        with self.log.open("ab") as output:
            self._running = subprocess.Popen(
                self._command, env=self._env, stdout=output, stderr=output
            )
        if port := self._port:
            await eventually(lambda: self.crashed or is_listening(port), PATIENCE_SECONDS, 0.2)
        assert not self.crashed, f"{self.name} ended at its start; see {self.log}"

    def kill(self) -> None:
        if running := self._running:
            self._running = None
            running.kill()
            running.wait()

    async def stop(self) -> None:
        """As Kubernetes does: SIGTERM, and then wait."""
        running, self._running = self._running, None
        assert running
        running.terminate()
        try:
            await asyncio.to_thread(running.wait, PATIENCE_SECONDS)
        finally:
            running.kill()

    @contextmanager
    def paused(self) -> Iterator[None]:
        with _paused([psutil.Process(self.pid)]):
            yield


@contextmanager
def frozen(postgres: LocalPostgres) -> Iterator[None]:
    """The whole server. Its first process goes first, so that it starts no more."""
    first = psutil.Process(postgres.pid)
    with _paused([first]), _paused(first.children()):
        yield


@contextmanager
def _paused(processes: Sequence[psutil.Process]) -> Iterator[None]:
    def tell(number: signal.Signals) -> None:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    tell(signal.SIGSTOP)
    try:
        yield
    finally:
        tell(signal.SIGCONT)
