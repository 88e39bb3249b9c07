"""Deadlines for a client to send its request. Uvicorn has one only between requests.

An answer may take any time, so event streams and long polls have none.
"""

import asyncio
import time
from datetime import timedelta

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hearthbeat_gateway.web.request_parser import MAX_BODY_BYTES

# How long a new connection has to begin its request, and a request has to arrive once begun.
ARRIVAL = timedelta(seconds=10)
# A body earns its request more time at this rate, so that a slow link can still send the largest.
SLOWEST_BYTES_PER_SECOND = 8192


class TimedConnection(HttpToolsProtocol):
    """Uvicorn's HTTP connection, with a deadline that `server.py` checks every second."""

    _due: float | None = None
    """When the client's time runs out. None while the client is waiting for the server."""
    _body_bytes = 0

    def end_if_overdue(self) -> None:
        earned = min(self._body_bytes, MAX_BODY_BYTES) / SLOWEST_BYTES_PER_SECOND
        if self._due is not None and time.monotonic() > self._due + earned:
            self.transport.abort()  # Closing would wait for a client that does not read.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._allow(ARRIVAL.total_seconds())

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._allow(ARRIVAL.total_seconds())

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._body_bytes += len(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._due = None
        self._idle_if_answered()  # A refusal may have been sent before the body arrived.

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._idle_if_answered()

    def _idle_if_answered(self) -> None:
        """Start the keep-alive deadline.

        Uvicorn's own timer is stopped for good by any byte, even one that begins no request.
        """
        if self._due is None and self.cycle.response_complete:
            self._allow(self.timeout_keep_alive)

    def _allow(self, seconds: float) -> None:
        self._due, self._body_bytes = time.monotonic() + seconds, 0
