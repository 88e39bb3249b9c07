"""One HTTP GET, bounded in time and size however the other end behaves."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import httpx

TIMEOUT = timedelta(seconds=5)


@dataclass(frozen=True)
class HttpAnswer:
    status: int
    # The body is cut off just past the limit, or where the other end stalled.
    body: bytes


def client() -> httpx.AsyncClient:
    # A proxy's error page would pass for a board's answer, and a pool would make boards queue.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    return httpx.AsyncClient(trust_env=False, limits=limits, timeout=None)


async def fetch(
    http: httpx.AsyncClient, url: str, limit: int, *, follow_redirects: bool = False
) -> HttpAnswer | None:
    status, body = None, bytearray()
    with suppress(TimeoutError, httpx.HTTPError, httpx.InvalidURL):
        async with (
            asyncio.timeout(TIMEOUT.total_seconds()),
            http.stream("GET", url, follow_redirects=follow_redirects) as response,
        ):
            status = response.status_code
            async for piece in response.aiter_bytes():
                body += piece
                if len(body) > limit:
                    break
    return None if status is None else HttpAnswer(status, bytes(body))
