"""Clients that hold a connection without finishing a request."""

import asyncio
from contextlib import suppress
from datetime import timedelta

import httpx
import pytest

from hearthbeat_gateway.web import deadlines, dispatch, server
from tests.gateway.calls import answer, following, new_home, raised

POST = b"POST /sessions HTTP/1.1\r\nHost: a\r\nContent-Length: 100000\r\n\r\n"
REFUSED = POST.replace(b"/sessions", b"/users")
WHOLE = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"


@pytest.fixture
def database_kind():
    return "sqlite"


async def held(api, opening=b"", drip=b""):
    """Sends the opening and then a drip at a time. Gives what it read when the gateway hangs up."""
    reader, writer = await asyncio.open_connection(api.base_url.host, api.base_url.port)
    writer.write(opening)
    read = b""
    with suppress(ConnectionError):
        while not reader.at_eof():
            with suppress(TimeoutError):
                read += await asyncio.wait_for(reader.read(4096), 0.2 if drip else None)
            if drip and not writer.is_closing():
                writer.write(drip)
    writer.close()
    return read


async def test_idle_and_trickling_clients_are_dropped_while_a_stream_lives_on(
    replica, publish, monkeypatch
):
    monkeypatch.setattr(server, "KEEP_ALIVE_SECONDS", 2)
    async with replica() as api:
        home = await new_home(api)
        async with following(api, home) as events, asyncio.timeout(60):
            monkeypatch.setattr(deadlines, "ARRIVAL", timedelta(seconds=2))
            *_, refused, answered = await asyncio.gather(
                *(held(api) for _ in range(1100)),
                held(api, b"GET /healthz HT"),
                held(api, b"GET /healthz HTTP/1.1\r\n", b"A: b\r\n"),
                held(api, POST),
                held(api, POST, b" "),
                held(api, WHOLE + b"GET /hea"),
                held(api, REFUSED, b" "),
                held(api, WHOLE, b"\r\n"),
            )
            assert (refused[:12], answered[:12]) == (b"HTTP/1.1 401", b"HTTP/1.1 200")
            await publish(raised(home))
            assert await anext(data async for name, data in events if name == "notification")


async def test_a_large_body_on_a_slow_link_earns_the_time_that_it_needs(api, monkeypatch):
    monkeypatch.setattr(deadlines, "ARRIVAL", timedelta(seconds=2))

    async def slowly():
        yield b" " * 500_000
        await held(api)  # This idle connection began after the request, and is dropped.
        yield b'{"name": "Kettle"}'

    answer(await api.post("/developer-apps", content=slowly()), 201)


async def test_a_request_that_outlasts_the_drain_is_told_so_in_json(replica, monkeypatch, caplog):
    arrived = asyncio.Event()

    async def never(*_):
        arrived.set()
        await asyncio.Future()

    async with httpx.AsyncClient(trust_env=False) as client:
        async with replica(drain_seconds=0) as api:
            monkeypatch.setattr(dispatch, "_answer", never)
            url = api.base_url.join("/properties/prp_a/rehearsals")
            asking = asyncio.create_task(client.post(url))
            await arrived.wait()
        response = await asking
    assert (response.status_code, response.json()["reason"]) == (503, "unavailable")
    assert not [it for it in caplog.records if it.exc_info]
