"""`http` steps, against a server on loopback."""

import asyncio
import socket
import ssl
import subprocess
from contextlib import asynccontextmanager, suppress

import pytest

from hearthbeat_hub import host_info
from hearthbeat_hub.external import web
from hearthbeat_hub.external.outreach import MOST_OPEN
from tests.connector.fake_home_assistant import FakeHomeAssistant
from tests.external.rig import link_to, reaching, soon
from tests.support.processes import free_port

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


class Server:
    """It says `answer` and hangs up. With None it stays silent, and `more` is said for ever."""

    def __init__(self, answer=OK, more=b""):
        self.answer, self.more, self.requests, self.open = answer, more, [], 0

    @asynccontextmanager
    async def serving(self, tls=None):
        async with await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls) as server:
            self.port = server.sockets[0].getsockname()[1]
            self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"
            yield self
            await soon(lambda: not self.open)

    async def _serve(self, reader, writer):
        self.open += 1
        with suppress(ConnectionError):
            if request := await reader.read(65536):
                self.requests.append(request.decode())
            if self.answer is None:
                await reader.read()
            writer.write(self.answer or b"")
            while self.more:
                writer.write(self.more)
                await writer.drain()
                await asyncio.sleep(0)
        writer.close()
        self.open -= 1


async def test_each_value_is_escaped_for_where_it_goes():
    async with Server().serving() as server, reaching() as rig:
        ended = await rig.http(
            f"http://me:s3cret%2F@127.0.0.1:{server.port}/kü che/a%2Fb?v=1#end",
            "put",
            {"Title": "Tür\r\nHost: other", "user-agent": "mine"},
            {"a b": "1&c=2#"},
            {"say": 'a "b"\n'},
        )
    assert ended == "accepted HTTP 200"
    assert server.requests == [
        "PUT /k%C3%BC%20che/a%2Fb?v=1&a%20b=1%26c%3D2%23 HTTP/1.1\r\n"
        f"Host: 127.0.0.1:{server.port}\r\nuser-agent: mine\r\n"
        "Authorization: Basic bWU6czNjcmV0Lw==\r\nTitle: Tür Host: other\r\n"
        "Content-Type: application/json\r\nContent-Length: 19\r\nConnection: close\r\n\r\n"
        '{"say":"a \\"b\\"\\n"}'
    ]


@pytest.mark.parametrize(
    ("given", "body", "kind", "sent"),
    [
        (None, "21 °C", "text/plain; charset=utf-8", "21 °C"),
        (None, '{"a": 1}', "application/json", '{"a": 1}'),
        (None, False, "application/json", "false"),
        ("application/x-www-form-urlencoded", {"a": "1&b", "c": True}, None, "a=1%26b&c=true"),
    ],
)
async def test_a_body_goes_as_its_type_says(given, body, kind, sent):
    async with Server().serving() as server, reaching() as rig:
        await rig.http(server.url, headers=given and {"Content-Type": given}, body=body)
    [request] = server.requests
    assert f"Content-Type: {kind or given}\r\n" in request
    assert request.endswith(f"\r\n\r\n{sent}")


@pytest.mark.parametrize(
    ("answer", "more", "ended"),
    [
        (b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.0 204 s3cret\n\n", b"", "accepted HTTP 204"),
        (b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 65536, "accepted HTTP 200"),
        (b"HTTP/1.1 307 \r\nLocation: /b\r\n\r\n", b"", "failed redirected HTTP 307"),
        (b"HTTP/1.1 303 \r\nLocation: /b\r\n\r\n", b"", "unconfirmed redirected HTTP 303"),
        (b"HTTP/1.1 401 \r\n\r\ns3cret", b"", "failed request_refused HTTP 401"),
        (b"HTTP/1.1 503 \r\nRetry-After: 0\r\n\r\n", b"", "unconfirmed server_error HTTP 503"),
        (b"", b"", "unconfirmed no_reply"),
        (b"s3cret\r\n\r\n", b"", "unconfirmed no_reply"),
        (b"HTTP/1.1 200 OK\r\n", b"Endless: head\r\n" * 500, "unconfirmed no_reply"),
        (b"", b"HTTP/1.1 100 Continue\r\n\r\n" * 500, "unconfirmed no_reply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_one_request_is_made_whatever_the_answer(answer, more, ended):
    async with Server(answer, more).serving() as server, reaching() as rig:
        assert await rig.http(f"{server.url}/s3cret") == ended
    assert len(server.requests) == 1


async def test_a_silent_server_may_have_acted_and_a_closed_port_has_not(impatient):
    async with Server(None).serving() as server, reaching() as rig:
        assert await rig.http(f"http://127.0.0.1:{free_port()}/") == "failed host_unreachable"
        impatient("ANSWER_WITHIN")
        assert await rig.http(server.url) == "unconfirmed no_reply"


async def test_slow_servers_hold_up_only_web_requests_past_the_limit():
    async with (
        FakeHomeAssistant().serving() as assistant,
        Server(None).serving() as slow,
        Server().serving() as quick,
        reaching(link_to(assistant)) as rig,
    ):
        for _ in range(MOST_OPEN - 1):
            rig.spawn(rig.http(slow.url))
        await soon(lambda: len(slow.requests) == MOST_OPEN - 1)
        assert await rig.http(quick.url) == "accepted HTTP 200"
        rig.spawn(rig.http(slow.url))
        await soon(lambda: len(slow.requests) == MOST_OPEN)
        assert await rig.http(quick.url) == "failed too_many_requests"
        assert await rig.call("notify.anna") == "accepted"


async def test_a_hub_that_stood_still_sends_nothing_late(monkeypatch):
    connect, uptime = asyncio.open_connection, host_info.uptime

    async def after_a_stall(*arguments, **options):
        monkeypatch.setattr(host_info, "uptime", lambda: uptime() + 60)
        return await connect(*arguments, **options)

    monkeypatch.setattr(asyncio, "open_connection", after_a_stall)
    async with Server().serving() as server, reaching() as rig:
        assert await rig.http(server.url) == "failed too_late"
    assert server.requests == []


@pytest.fixture
async def dialled(monkeypatch):
    """No name is looked up and no connection is made. `found` is what any name stands for."""

    class Dialled(list):
        found = ()

    async def look_up(host, port, **_):
        return [(0, socket.SOCK_STREAM, 0, "", (each, port)) for each in hosts.found]

    async def refuse(host, port, **_):
        hosts.append(host)
        raise ConnectionRefusedError

    hosts = Dialled()
    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", look_up)
    monkeypatch.setattr(asyncio, "open_connection", refuse)
    return hosts


async def test_a_names_link_local_addresses_are_never_dialled(dialled):
    async with reaching() as rig:
        dialled.found = ["169.254.7.7", "fe80::7%eth0", "::ffff:169.254.7.7"]
        assert await rig.http("http://printer.invalid/") == "failed link_local"
        assert dialled == []
        dialled.found += ["::1", "127.0.0.1"]
        assert await rig.http("http://printer.invalid/") == "failed host_unreachable"
        assert dialled == ["::1", "127.0.0.1"]


@pytest.mark.parametrize(
    ("path", "ended"),
    [("/api/services/lock/unlock", "guarded"), ("/notes/../admin", "invalid_value")],
)
async def test_a_computed_path_is_checked_again(dialled, path, ended):
    async with reaching() as rig:
        assert await rig.http(f"http://other.invalid{path}") == f"failed {ended}"
    assert dialled == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_the_hubs_home_assistant_is_not_worked_through_its_api(host):
    async with FakeHomeAssistant().serving() as assistant, reaching(link_to(assistant)) as rig:
        await soon(lambda: rig.links[0].route.up)
        url = f"http://{host}:{assistant.port}/api"
        for path in ("/services/scene/turn_on", "//%73tates/lock.door", "/events/zha_event"):
            assert await rig.http(url + path) == "failed home_assistant_api"
        # The stand-in answers a plain request, since it speaks only WebSocket.
        assert await rig.http(f"{url}/webhook/bell", "get") == "failed request_refused HTTP 426"
        async with Server().serving() as other:
            assert await rig.http(f"{other.url}/api/services/scene/turn_on") == "accepted HTTP 200"


async def test_nothing_is_sent_to_a_server_whose_certificate_is_not_trusted(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=home -addext"
    files = ["subjectAltName=DNS:localhost", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *make.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    async with Server().serving(tls) as server, reaching() as rig:
        by_name = f"https://localhost:{server.port}"
        assert await rig.http(by_name) == "failed certificate_refused"
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        web._trust.cache_clear()
        assert await rig.http(server.url) == "failed certificate_refused"
        assert await rig.http(by_name) == "accepted HTTP 200"
        web._trust.cache_clear()
    assert len(server.requests) == 1
