"""Tells systemd that this process is ready, and then that its event loop still turns."""

import asyncio
import os
import socket
from contextlib import suppress

READY, ALIVE = b"READY=1", b"WATCHDOG=1"
# With this many signs of life in each watchdog timeout, two in a row may come late.
SIGNS_PER_TIMEOUT = 4


async def report_alive() -> None:
    """Runs until it is cancelled. Outside a `Type=notify` unit it returns at once."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    if address.startswith("@"):
        address = f"\0{address[1:]}"
    timeout = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.setblocking(False)
        with suppress(OSError):
            manager.sendto(READY, address)
        while timeout:
            await asyncio.sleep(timeout / SIGNS_PER_TIMEOUT)
            with suppress(OSError):
                manager.sendto(ALIVE, address)
