"""Keeps the home's hub running beside the platform, as systemd would keep a hub alone.

The hub has a process of its own, so that the platform's work never delays a button press.
"""

import asyncio
import logging
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from hearthbeat_cli.operating import children
from hearthbeat_cli.operating.data_folder import DataFolder

log = logging.getLogger(__name__)

WATCHDOG = timedelta(seconds=60)
RESTART_PAUSE = timedelta(seconds=3)


@asynccontextmanager
async def running(folder: DataFolder, variables: Mapping[str, str]) -> AsyncIterator[None]:
    """`variables` configure `hearthbeat hub`. Its log goes where ours does."""

    async def keep_running() -> None:
        while True:
            log.warning("The hub %s, and is started again.", await _run_once(folder, variables))
            await asyncio.sleep(RESTART_PAUSE.total_seconds())

    async with asyncio.TaskGroup() as tasks:
        keeper = tasks.create_task(keep_running())
        yield
        keeper.cancel()


async def _run_once(folder: DataFolder, variables: Mapping[str, str]) -> str:
    """Says how it ended."""
    with (
        tempfile.TemporaryDirectory() as private,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as signs,
    ):
        signs.bind(address := f"{private}/notify")
        signs.setblocking(False)
        env = {
            **variables,
            "HEARTHBEAT_RESET": "",
            "NOTIFY_SOCKET": address,
            "WATCHDOG_USEC": str(WATCHDOG // timedelta(microseconds=1)),
        }
        command = (sys.executable, "-P", "-m", "hearthbeat_cli", "hub")
        async with children.process("hub", folder, *command, env=env) as hub:
            while True:
                with suppress(TimeoutError):
                    code = await asyncio.wait_for(hub.wait(), WATCHDOG.total_seconds())
                    return f"stopped with code {code}"
                if not _gave_a_sign(signs):
                    hub.kill()
                    return "hung"


def _gave_a_sign(signs: socket.socket) -> bool:
    heard = False
    with suppress(BlockingIOError):
        while signs.recv(64):
            heard = True
    return heard
