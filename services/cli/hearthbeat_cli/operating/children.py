"""Child processes that never outlive this one, even after a `kill -9`."""

import asyncio
import os
import socket
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO

from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating.data_folder import DataFolder

STOP_TIMEOUT = timedelta(seconds=10)
# This shell line ends the child when its standard input closes, which happens however this process
# dies.
_WITH_WATCHER = 'exec 9<&0; (read -r _ <&9; kill $$ 2>/dev/null) & exec "$@"'


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


async def until_listening(port: int) -> None:
    while True:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        await asyncio.sleep(0.02)


@asynccontextmanager
async def process(
    name: str,
    folder: DataFolder,
    *command: str | Path,
    env: Mapping[str, str] | None = None,
    output: IO[bytes] | None = None,
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Run `command` until the block ends. Without `output`, it prints where this process does."""
    theirs, ours = os.pipe()
    started = await asyncio.create_subprocess_exec(
        *("sh", "-c", _WITH_WATCHER, name, *command),
        stdin=theirs,
        stdout=output,
        stderr=output,
        # Only this process speaks to systemd.
        env=os.environ | {"NOTIFY_SOCKET": ""} | dict(env or {}),
        pass_fds=[folder.children_lock],
        start_new_session=True,
    )
    os.close(theirs)
    try:
        yield started
    finally:
        os.close(ours)
        try:
            await asyncio.wait_for(started.wait(), STOP_TIMEOUT.seconds)
        except TimeoutError:
            started.kill()


@asynccontextmanager
async def child(
    name: str,
    folder: DataFolder,
    *command: str | Path,
    env: Mapping[str, str] | None = None,
    vital: bool = True,
) -> AsyncIterator[None]:
    """Run `command`, logging to the data folder. If a vital child ends early, raise `Failure`."""
    log = folder.log_of(name)

    async def watch(started: asyncio.subprocess.Process) -> None:
        await started.wait()
        last = (log.read_text(errors="replace").splitlines() or ["no message"])[-1]
        text = f"{name} stopped ({last}). See {log}, then start again."
        if vital:
            raise Failure(text)
        print(text, file=sys.stderr)

    with log.open("wb") as output:
        async with (
            process(name, folder, *command, env=env, output=output) as started,
            asyncio.TaskGroup() as tasks,
        ):
            watching = tasks.create_task(watch(started))
            yield
            watching.cancel()
