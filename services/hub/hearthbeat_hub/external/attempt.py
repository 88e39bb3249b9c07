"""The single attempt at a request: whether it has left the hub, and how long it may still take.

A request that never left has surely failed. One that left and got no answer is unconfirmed.
"""

import asyncio
import socket
import struct
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from hearthbeat_hub import host_info
from hearthbeat_model.run import ActionResult

LEAVE_WITHIN = timedelta(seconds=5).total_seconds()
# This ends just before the core gives up, so that a run shows the true reason.
ANSWER_WITHIN = timedelta(seconds=14).total_seconds()


@dataclass(frozen=True, slots=True)
class RequestOutcome:
    result: ActionResult
    reason: str | None = None
    detail: str | None = None
    """Shown to the household, so it never holds a value of the request, nor text from the server.
    """


class NotSent(Exception):
    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Attempt:
    def __init__(self) -> None:
        self.has_left = False
        self._asked_at = host_info.uptime()
        self.timeout = asyncio.timeout(LEAVE_WITHIN)

    def leave(self) -> None:
        """Mark the request as sent.

        Call this inside `timeout`, and then write the request before anything is awaited.
        """
        # A hub that stood still may wake here before its timer has rung.
        waited = host_info.uptime() - self._asked_at
        if waited > LEAVE_WITHIN or self.timeout.expired():
            raise NotSent("too_late")
        self.has_left = True
        self.timeout.reschedule(asyncio.get_running_loop().time() + ANSWER_WITHIN - waited)


def discard_unsent(link: socket.socket) -> None:
    """Make closing the socket drop its unsent data, which the system would retry for minutes."""
    with suppress(OSError):
        link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
