"""Child processes that never outlive this one, even after a `kill -9`."""

import asyncio
import os
import socket
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from pathlib import Path

from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating.data_folder import DataFolder

STOP_TIMEOUT = timedelta(seconds=10)
# Our end of the child's standard input closes however we die, and the watcher then ends it.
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
async def child(
    name: str,
    folder: DataFolder,
    *command: str | Path,
    env: Mapping[str, str] | None = None,
    vital: bool = True,
) -> AsyncIterator[None]:
    """Run `command` with its output in the data folder. If a vital one ends early, so do we."""
    log = folder.log_of(name)
    theirs, ours = os.pipe()
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            *("sh", "-c", _WITH_WATCHER, name, *command),
            stdin=theirs,
            stdout=output,
            stderr=output,
            env=os.environ | dict(env or {}),
            pass_fds=[folder.children_lock],
            start_new_session=True,
        )
    os.close(theirs)

    async def watch() -> None:
        await process.wait()
        last = (log.read_text(errors="replace").splitlines() or ["no message"])[-1]
        news = f"{name} stopped ({last}). See {log}, then start again."
        if vital:
            raise Failure(news)
        print(news, file=sys.stderr)

    try:
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(watch())
            yield
            watching.cancel()
    finally:
        os.close(ours)
        try:
            await asyncio.wait_for(process.wait(), STOP_TIMEOUT.seconds)
        except TimeoutError:
            process.kill()
