"""Reaching Home Assistant's WebSocket API, and signing in."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection, connect

# The states and the registries each come as one message.
MAX_MESSAGE_BYTES = 128 * 2**20
SIGNING_IN = timedelta(seconds=10)
RECONNECT = timedelta(seconds=2)


class TokenRefused(Exception):
    """The token was refused.

    Do not retry: Home Assistant can ban an address for failed sign-ins.
    """


def web_address(given: str) -> str:
    """Check and tidy Home Assistant's URL. An error never quotes it, since it may hold a secret."""
    try:
        url = urlsplit(given.strip())
        (url.hostname or "").encode("idna")
        known = url.scheme in ("http", "https") and url.hostname and url.port != 0
        if known and "@" not in url.netloc:
            return f"{url.scheme}://{url.netloc}{url.path}"
    except ValueError:
        pass
    raise ValueError("it must look like http://HOST:PORT or https://HOST")


@asynccontextmanager
async def signed_in(url: str, token: str) -> AsyncIterator[ClientConnection]:
    """`url` is a `web_address`. Raises `TokenRefused`, `OSError` or a `WebSocketException`."""
    address = f"ws{url.removeprefix('http').rstrip('/')}/api/websocket"
    # Unpacking a compressed registry takes twice its size again.
    dial = connect(address, max_size=MAX_MESSAGE_BYTES, compression=None, close_timeout=1)
    async with dial as connection:
        async with asyncio.timeout(SIGNING_IN.total_seconds()):
            if await _next_type(connection) != "auth_required":
                raise ConnectionError("what answers there is not Home Assistant")
            await connection.send(json.dumps({"type": "auth", "access_token": token}))
            if await _next_type(connection) != "auth_ok":
                raise TokenRefused
        yield connection


async def _next_type(connection: ClientConnection) -> object:
    try:
        return json.loads(await connection.recv())["type"]
    except (ValueError, LookupError, TypeError):
        raise ConnectionError("what answers there is not Home Assistant") from None
