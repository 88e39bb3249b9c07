import asyncio
import logging
import subprocess
from contextlib import asynccontextmanager, suppress

import pytest
from paho.mqtt import publish, subscribe

from hearthbeat_mqtt.client import Broker, Client
from hearthbeat_mqtt.message import Message
from tests.support import servers
from tests.support.processes import child, free_port
from tests.support.waiting import eventually


@asynccontextmanager
async def running(url, name, **options):
    inbox = []
    options = {"subscriptions": ["t/#"], "on_message": lambda *m: inbox.append(m)} | options
    client = Client(Broker.parse(url), client_id=name, **options)
    task = asyncio.create_task(client.run())
    try:
        yield client, inbox
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


@pytest.mark.parametrize(
    ("url", "broker"),
    [
        ("mqtt://pi", Broker("pi", 1883)),
        (" MQTTS://Pi/ \n", Broker("pi", 8883, tls=True)),
        (
            "mqtt://me:p%2Fw@d@[::1]:99/home/z2m/",
            Broker("::1", 99, False, "me", "p/w@d", "home/z2m"),
        ),
    ],
)
def test_a_url_is_read_as_people_type_it(url, broker):
    assert Broker.parse(url) == broker
    assert "p/w" not in f"{broker} {broker!r}"


@pytest.mark.parametrize(
    "url",
    [
        "",
        "pi:1883",
        "http://me:secret@pi",
        "mqtt://me:secret/x@pi",
        "mqtt://me:1#secret@pi",
        "mqtt://a..b",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(ValueError, match=r"mqtt\[s\]://") as refusal:
        Broker.parse(url)
    assert "secret" not in str(refusal.value)


async def test_it_subscribes_again_after_the_broker_returns_and_sends_nothing_late(tmp_path):
    port, changes = free_port(), []
    hooks = {
        "on_connect": lambda: changes.append("up"),
        "on_disconnect": lambda: changes.append("down"),
    }
    async with running(f"mqtt://127.0.0.1:{port}", "a", **hooks) as (client, inbox):
        with servers.mosquitto(tmp_path, port):
            await eventually(lambda: client.connected)
        await eventually(lambda: "down" in changes)
        assert not client.publish("t/lost", "x")
        with servers.mosquitto(tmp_path, port):
            await eventually(lambda: client.connected)
            assert client.publish("t/kept", "x")
            assert await eventually(lambda: inbox) == [("t/kept", b"x", False)]
            assert changes == ["up", "down", "up"]


async def test_the_will_is_left_when_it_stops(mosquitto_port):
    url = f"mqtt://127.0.0.1:{mosquitto_port}"
    async with running(url, "a", will=Message("t/a", "offline", retain=True)) as (client, _):
        await eventually(lambda: client.connected)
    async with running(url, "b") as (_, inbox):
        assert (await eventually(lambda: inbox))[0][:2] == ("t/a", b"offline")


async def test_a_failing_handler_costs_one_message(mosquitto_port, caplog):
    quotients = []
    handler = {"on_message": lambda _, payload, __: quotients.append(6 // int(payload))}
    async with running(f"mqtt://127.0.0.1:{mosquitto_port}", "a", **handler) as (client, _):
        await eventually(lambda: client.connected)
        client.publish("t/a", "0")
        client.publish("t/a", "2")
        assert await eventually(lambda: quotients) == [3]
    assert "ZeroDivisionError" in caplog.text


async def test_a_refusal_is_logged_without_the_password(tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    port, config = free_port(), tmp_path / "closed.conf"
    config.write_text(f"listener {port} 127.0.0.1\nlog_dest none\n")
    with child([servers.program("mosquitto"), "-c", config], port):
        async with running(f"mqtt://me:secret@127.0.0.1:{port}", "a") as (client, _):
            await eventually(lambda: "refused us" in caplog.text)
            assert not client.connected
    assert "secret" not in caplog.text


async def test_tls_checks_the_certificate_and_carries_a_large_message(
    tmp_path, monkeypatch, caplog
):
    key, certificate, config = (tmp_path / name for name in ("key", "certificate", "tls.conf"))
    make = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=home -addext"
    files = ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *make.split(), *files], check=True, capture_output=True)
    port = free_port()
    config.write_text(
        f"listener {port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\n"
        "allow_anonymous true\nlog_dest none\nuser root\n"
    )
    with child([servers.program("mosquitto"), "-c", config], port):
        async with running(f"mqtts://127.0.0.1:{port}", "a") as (client, inbox):
            await eventually(lambda: "CERTIFICATE_VERIFY_FAILED" in caplog.text)
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
            await eventually(lambda: client.connected)
            payloads = [b"x" * 8_000_000, b"after"]
            for payload in payloads:
                client.publish("t/a", payload)
            await eventually(lambda: len(inbox) == 2)
            assert [payload for _, payload, _ in inbox] == payloads


async def test_what_came_during_a_stall_is_not_lost_when_the_broker_hangs_up(tmp_path):
    port, will = free_port(), Message("gone", "x", retain=True)
    with servers.mosquitto(tmp_path, port):
        async with running(f"mqtt://127.0.0.1:{port}", "a", will=will, keepalive=1) as (hub, inbox):
            await eventually(lambda: hub.publish("t/ready", "x") and inbox)
            # These block the loop until the broker has given up on it.
            publish.single("t/leak", "wet", hostname="127.0.0.1", port=port)
            subscribe.simple("gone", hostname="127.0.0.1", port=port)
            for _ in range(3):
                hub.publish("t/check", "x")
            await eventually(lambda: ("t/leak", b"wet", False) in inbox)
