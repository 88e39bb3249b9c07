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
from datetime import UTC, datetime, timedelta

import httpx

from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating import children
from hearthbeat_cli.operating.data_folder import DataFolder
from hearthbeat_cli.operating.staff_api import StaffApi

log = logging.getLogger(__name__)

WATCHDOG = timedelta(seconds=60)
RESTART_PAUSE = timedelta(seconds=3)
SIGN_IN_CHECK = timedelta(seconds=5)


@asynccontextmanager
async def running(
    folder: DataFolder, variables: Mapping[str, str], api: StaffApi, hub_id: str, broker: str
) -> AsyncIterator[None]:
    """`variables` configure `hearthbeat hub`, but for its sign-in. Its log goes where ours does."""

    async def keep_running(platform: str) -> None:
        while True:
            ended = await _run_once(folder, {**variables, "HEARTHBEAT_PLATFORM": platform})
            log.warning("The hub %s, and is started again.", ended)
            await asyncio.sleep(RESTART_PAUSE.total_seconds())

    async def keep_signed_in(platform: str) -> None:
        while True:
            async with asyncio.TaskGroup() as signed_in:
                hub = signed_in.create_task(keep_running(platform))
                platform = await _url_once_locked_out(api, hub_id, broker)
                hub.cancel()
            log.warning("The hub's password was changed, so it is started again with a new one.")

    platform = await api.hub_url(hub_id, broker)
    async with asyncio.TaskGroup() as tasks:
        keeper = tasks.create_task(keep_signed_in(platform))
        yield
        keeper.cancel()


async def _url_once_locked_out(api: StaffApi, hub_id: str, broker: str) -> str:
    """Wait until the hub's password is refused, then return its URL with a new password.

    A password that was made in the console cannot be handed to this hub, so it gets another.
    """
    began = datetime.now(UTC)
    while True:
        await asyncio.sleep(SIGN_IN_CHECK.total_seconds())
        with suppress(httpx.HTTPError, Failure):  # The platform is busy, so look again later.
            found = await api.get(f"/devices/{hub_id}")
            hub = {} if found.status_code == 404 else found.raise_for_status().json()
            if not hub.get("propertyId"):
                log.warning("The hub is in no home now. Start Hearthbeat again for a new hub.")
                # Wait for ever, so that the hub runs on: it may have yet to erase its data.
                await asyncio.Event().wait()
            refusal = hub.get("lastRefusal") or {}
            refused = refusal and datetime.fromisoformat(refusal["at"]) > began
            if refused and not (refusal["resolved"] or hub["connected"]):
                return await api.hub_url(hub_id, broker)


async def _run_once(folder: DataFolder, variables: Mapping[str, str]) -> str:
    """Run the hub until it exits or misses its watchdog, and return a phrase that says which."""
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
