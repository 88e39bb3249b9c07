"""Making one web request, on a connection of its own. Only the head of the answer is read."""

import asyncio
import re
import socket
import ssl
from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from urllib.parse import unquote

import h11

from hearthbeat_hub.external.attempt import Attempt, NotSent, RequestOutcome, discard_unsent
from hearthbeat_hub.external.home_assistant_link import HomeAssistantLink, Peer
from hearthbeat_hub.external.web_request import written
from hearthbeat_hub.outward import HttpRequest
from hearthbeat_model.run import ActionResult
from hearthbeat_model.web_addresses import WebAddress, is_link_local

# The time to connect to each of a host's addresses. The last gets whatever time is left.
CONNECT_WITHIN = timedelta(seconds=1.5).total_seconds()
LARGEST_HEAD = 32 * 1024
# These paths of Home Assistant's API work entities, or make up their states and events. Other paths
# are allowed, because a proxy may serve other programs on the same port.
_ASSISTANTS_API = re.compile(
    "/api/+(?:services|states|events|conversation|intent|config|hassio|mcp|alexa|google_assistant)"
    "(?:/|$)"
)


async def fetch(
    request: HttpRequest, assistant: HomeAssistantLink | None, attempt: Attempt
) -> RequestOutcome:
    """Raises `NotSent`, or `OSError` once there is no connection."""
    talk = h11.Connection(h11.CLIENT)
    try:
        address = WebAddress.parse(request.url)
        data = written(request, address, talk)
    except (ValueError, h11.LocalProtocolError):
        raise NotSent("invalid_value") from None
    if address.is_guarded:
        raise NotSent("guarded")
    if not _ASSISTANTS_API.search(unquote(address.path).lower()):
        assistant = None
    if assistant and Peer(address.host, address.port) in assistant.known_as:
        raise NotSent("home_assistant_api")
    reader, writer = await _connect(address, await _look_up(address))
    try:
        if assistant and Peer.of(writer.transport) in assistant.known_as:
            raise NotSent("home_assistant_api")
        attempt.leave()
        writer.write(data)
        return _judged(await _status(talk, reader))
    except BaseException:
        if not writer.transport.is_closing():
            discard_unsent(writer.get_extra_info("socket"))
        raise
    finally:
        writer.transport.abort()


async def _look_up(address: WebAddress) -> list[str]:
    """The host's addresses that may be used.

    The caller connects to these very addresses, so a name that changes its meaning after the check
    gains nothing.
    """
    loop = asyncio.get_running_loop()
    found = await loop.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    hosts = dict.fromkeys(str(place[0]) for *_, place in found)
    if not (usable := [host for host in hosts if not is_link_local(host)]):
        raise NotSent("link_local")
    return usable


@cache
def _trust() -> ssl.SSLContext:
    return ssl.create_default_context()


async def _connect(
    address: WebAddress, hosts: Sequence[str]
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    # Reading the system's certificates takes long enough to hold up a press.
    trust = await asyncio.to_thread(_trust) if address.tls else None
    name = address.host.removesuffix(".") if address.tls else None
    for host in hosts:
        try:
            async with asyncio.timeout(None if host == hosts[-1] else CONNECT_WITHIN):
                return await asyncio.open_connection(
                    host, address.port, ssl=trust, server_hostname=name
                )
        except ssl.SSLCertVerificationError:
            raise NotSent("certificate_refused") from None
        except OSError:
            continue
    raise ConnectionError


async def _status(talk: h11.Connection, reader: asyncio.StreamReader) -> int:
    room = LARGEST_HEAD
    try:
        while not isinstance(event := talk.next_event(), h11.Response):
            if event is h11.NEED_DATA:
                # With no room left this gives nothing, which h11 takes for the answer's end.
                talk.receive_data(data := await reader.read(min(room, 2048)))
                room -= len(data)
                await asyncio.sleep(0)
    except h11.RemoteProtocolError:
        raise ConnectionError from None
    return event.status_code


def _judged(status: int) -> RequestOutcome:
    detail = f"HTTP {status}"
    if status < 300:
        return RequestOutcome(ActionResult.ACCEPTED, None, detail)
    if status in (302, 303):
        # This is also how a server sends the caller on after it has done the work.
        return RequestOutcome(ActionResult.UNCONFIRMED, "redirected", detail)
    if status < 400:
        return RequestOutcome(ActionResult.FAILED, "redirected", detail)
    if status < 500:
        return RequestOutcome(ActionResult.FAILED, "request_refused", detail)
    return RequestOutcome(ActionResult.UNCONFIRMED, "server_error", detail)
