"""One attempt at a delivery, signed as the Standard Webhooks specification says."""

import asyncio
import hmac
import ssl
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus

import httpx

from hearthbeat_chassis import times
from hearthbeat_gateway.webhooks.retries import LONGEST_PAUSE, AttemptOutcome

SECRET_PREFIX = "whsec_"
TIMEOUT = timedelta(seconds=15)
# An answer's body is read only so that its connection can be used again.
BODY_TIME = timedelta(seconds=1)
MAX_BODY_BYTES = 64 * 1024

_trusted = cache(ssl.create_default_context)


def secret_of(key: bytes) -> str:
    return SECRET_PREFIX + b64encode(key).decode()


def signed_headers(id: str, body: bytes, secrets: Iterable[str], now: datetime) -> dict[str, str]:
    timestamp = str(int(now.timestamp()))
    content = f"{id}.{timestamp}.".encode() + body
    keys = (b64decode(secret.removeprefix(SECRET_PREFIX)) for secret in secrets)
    signatures = (b64encode(hmac.digest(key, content, "sha256")).decode() for key in keys)
    return {
        "content-type": "application/json",
        "user-agent": "Hearthbeat",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }


class Connections:
    """The connections to one receiver.

    Each is a transport of its own, since httpx's pool costs more as it grows. Unlike a client, a
    transport follows no redirect, keeps no cookie and logs no URL.
    """

    def __init__(self) -> None:
        self._all: list[httpx.AsyncHTTPTransport] = []
        self._idle: list[httpx.AsyncHTTPTransport] = []

    async def post(self, url: str, id: str, body: bytes, secrets: Iterable[str]) -> AttemptOutcome:
        if not self._idle:
            self._all.append(httpx.AsyncHTTPTransport(_trusted()))
            self._idle.append(self._all[-1])
        transport = self._idle.pop()
        try:
            return await _post(transport, url, signed_headers(id, body, secrets, times.now()), body)
        finally:
            self._idle.append(transport)

    async def aclose(self) -> None:
        for transport in self._all:
            await transport.aclose()


async def _post(
    transport: httpx.AsyncHTTPTransport, url: str, headers: dict[str, str], body: bytes
) -> AttemptOutcome:
    try:
        async with asyncio.timeout(TIMEOUT.total_seconds()):
            request = httpx.Request("POST", url, headers=headers, content=body)
            response = await transport.handle_async_request(request)
    except TimeoutError:
        return AttemptOutcome(f"The receiver did not answer in {TIMEOUT.total_seconds():g} s.")
    except Exception as error:
        # Any error here counts as the receiver's failure, and must not stop the sender.
        return AttemptOutcome(_explain(error))
    await _discard_body(response)
    return _outcome(response)


async def _discard_body(response: httpx.Response) -> None:
    with suppress(Exception):  # The status has decided the outcome already.
        try:
            async with asyncio.timeout(BODY_TIME.total_seconds()):
                async for _ in response.aiter_raw():
                    if response.num_bytes_downloaded > MAX_BODY_BYTES:
                        break
        finally:
            await response.aclose()


def _explain(error: Exception) -> str:
    """Word an error for staff. Only a failure to connect is quoted: others may hold the URL or the
    answer.
    """
    if isinstance(error, httpx.ConnectError):
        return f"Could not connect to the receiver: {str(error) or 'the connection was closed'}."
    return f"The receiver gave no HTTP answer ({type(error).__name__})."


def _outcome(response: httpx.Response) -> AttemptOutcome:
    if response.is_success:
        return AttemptOutcome()
    error = f"The receiver answered {response.status_code}."
    if response.is_redirect:
        return AttemptOutcome(f"{error} Redirects are not followed: give the final address.")
    if response.status_code == HTTPStatus.GONE:
        return AttemptOutcome(f"{error} That pauses the webhook.", is_gone=True)
    return AttemptOutcome(error, asked_pause=_asked_pause(response.headers.get("retry-after", "")))


def _asked_pause(retry_after: str) -> timedelta:
    try:
        if retry_after.isdecimal():
            return timedelta(seconds=min(int(retry_after), LONGEST_PAUSE.total_seconds()))
        return min(parsedate_to_datetime(retry_after) - times.now(), LONGEST_PAUSE)
    except (ValueError, TypeError, OverflowError):
        return timedelta()
