"""Apprise, against web hooks that the tests serve."""

import io
import json
import logging
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import paho.mqtt.publish
import pytest

from hearthbeat_gateway.notifications import apprise_client, courier
from hearthbeat_gateway.store import targets
from hearthbeat_model.routine import Priority
from tests.gateway.calls import answer, new_home, on_postgresql, raised
from tests.support.platform import Platform
from tests.support.waiting import eventually, wait_for

SECRET = "s3cret-topic"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = 403 if sent.get("topic") in self.server.refused else self.server.status
        self.server.received.append((status, sent["title"], sent["message"]))
        self.server.topics.append(sent.get("topic"))
        self.server.urgency = sent.get("type"), sent.get("priority") or self.headers["X-Priority"]
        self.server.may_answer.wait()
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
def new_hook():
    servers = []

    def serve():
        server = ThreadingHTTPServer(("127.0.0.1", 0), Hook)
        server.received, server.status, server.may_answer = [], 200, threading.Event()
        server.topics, server.refused = [], set()
        server.may_answer.set()
        server.url = f"json://127.0.0.1:{server.server_port}/{SECRET}?rto=600"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.may_answer.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def whole_log(caplog):
    """What reaches the root logger, as a service's log does. `caplog` itself hears more."""
    for name in ("apprise", "urllib3", "hearthbeat_gateway"):
        caplog.set_level(logging.DEBUG, name)
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


async def forward(api, home, *urls):
    return answer(await api.put(f"/properties/{home}/notification-targets", json={"urls": urls}))


@on_postgresql
async def test_a_slow_target_holds_up_no_other_and_two_replicas_send_each_once(
    api, replica, publish, new_hook
):
    home, slow, quick = await new_home(api), [new_hook() for _ in range(8)], new_hook()
    for hook in slow:
        hook.may_answer.clear()
    await forward(api, home, *(hook.url for hook in slow), quick.url)
    expected = [(200, "Home", f"<b>台所</b> {number}") for number in range(5)]
    async with replica():
        for number, (_, _, text) in enumerate(expected):
            await publish(raised(home, f"n{number}", text))
        await eventually(lambda: len(quick.received) >= 5)
        assert all(len(hook.received) <= 2 for hook in slow)
        for hook in slow:
            hook.may_answer.set()
        await eventually(lambda: all(len(hook.received) >= 5 for hook in slow))
    assert all(sorted(hook.received) == expected for hook in [*slow, quick])


async def test_a_refused_delivery_is_retried_after_a_restart_and_its_url_never_logged(
    replica, publish, new_hook, whole_log, monkeypatch
):
    monkeypatch.setattr(courier, "CLAIM", timedelta(seconds=10))  # The stop may cut a send.
    hook = new_hook()
    hook.status = 500

    async def failing():
        return answer(await api.get(f"/properties/{home}/notification-targets"))["failing"]

    async def mended():
        return not await failing()

    async with replica() as api:
        home = await new_home(api)
        shown = await forward(api, home, hook.url)
        await publish(raised(home))
        assert await eventually(failing) == shown["urls"]
    hook.status = 200
    async with replica() as api:
        await eventually(mended)
    assert hook.received[-1] == (200, "Home", "The hub is offline.")
    assert "did not take a notification" in whole_log.getvalue()
    assert SECRET not in whole_log.getvalue()


async def test_a_retry_goes_only_to_the_recipient_that_failed_even_after_a_restart(
    replica, publish, new_hook, database
):
    hook = new_hook()
    hook.refused.add("bad")

    async def owed():
        return await targets.next_delivery(database, ())

    async def half_done():
        return (due := await owed()) and due.reached

    async def done():
        return not await owed()

    async with replica() as api:
        home = await new_home(api)
        await forward(api, home, f"ntfy://127.0.0.1:{hook.server_port}/good/bad?mode=private")
        await publish(raised(home))
        await eventually(half_done)
    hook.refused.clear()
    async with replica():
        await eventually(done)
    assert hook.topics.count("good") == 1
    assert (hook.topics[-1], hook.received[-1][0]) == ("bad", 200)


def test_a_text_past_the_services_limit_is_split_and_no_piece_is_sent_twice(new_hook):
    hook, reached = new_hook(), set()
    hook.refused.add("bad")
    url = f"ntfy://127.0.0.1:{hook.server_port}/good/bad?mode=private"
    words = [f"word{number}" for number in range(1200)]
    assert not apprise_client.send(url, "Home", " ".join(words), reached)
    hook.refused.clear()
    assert apprise_client.send(url, "Home", " ".join(words), reached)
    for topic in ("good", "bad"):
        sent = zip(hook.topics, hook.received, strict=True)
        pieces = [text for to, (status, _, text) in sent if (to, status) == (topic, 200)]
        assert len(pieces) == 2
        assert " ".join(pieces).split() == words


def test_a_url_may_choose_what_becomes_of_a_long_text(new_hook):
    hook, text = new_hook(), "word " * 7000 + "end"
    assert apprise_client.send(f"{hook.url}&overflow=upstream", "Home", text, set())
    assert hook.received == [(200, "Home", text)]


def test_a_priority_goes_to_a_service_that_takes_one_unless_its_url_has_its_own(new_hook):
    hook = new_hook()
    ntfy = f"ntfy://127.0.0.1:{hook.server_port}/home?mode=private"
    for url, priority, expected in (
        (hook.url, Priority.NORMAL, ("info", None)),
        (hook.url, Priority.HIGH, ("warning", "high")),
        (ntfy, Priority.LOW, (None, "low")),
        (f"{ntfy}&priority=max", Priority.HIGH, (None, "max")),
    ):
        assert apprise_client.send(url, "Door", "Open", set(), priority)
        assert hook.urgency == expected


async def test_a_url_is_shown_masked_and_the_mask_keeps_its_target(api, publish, new_hook):
    home, hook = await new_home(api), new_hook()
    (mask,) = (await forward(api, home, f" {hook.url}\n"))["urls"]
    assert mask.startswith("json://****/tgt_")
    assert (await forward(api, home, mask))["urls"] == [mask]
    path = f"/properties/{home}/notification-targets"
    for bad in (f"pigeon://{SECRET}", SECRET, "json://****/tgt_gone", f"{hook.url}\0"):
        refused = await api.put(path, json={"urls": [mask, bad]})
        assert answer(refused, 422)["field"] == "urls[1]"
        assert SECRET not in refused.text
    await publish(raised(home))
    assert await eventually(lambda: hook.received) == [(200, "Home", "The hub is offline.")]


def test_a_target_that_never_answers_does_not_keep_the_platform_from_stopping(tmp_path, new_hook):
    hook = new_hook()
    hook.may_answer.clear()
    with Platform(tmp_path) as platform:
        home = platform.api.new_home()
        platform.api.call("PUT", f"/properties/{home}/notification-targets", {"urls": [hook.url]})
        mqtt = platform.api.new_device(home, "generic", graceSeconds=5)["mqtt"]
        paho.mqtt.publish.single(
            f"{mqtt['topicPrefix']}/telemetry",
            "{}",
            qos=1,
            hostname="127.0.0.1",
            port=platform.mqtt_port,
            client_id=mqtt["clientId"],
            auth={"username": mqtt["username"], "password": mqtt["password"]},
        )
        ((_, title, text),) = wait_for(lambda: hook.received)
        assert title == "Home" and "offline" in text
        platform.process.terminate()
        assert platform.process.wait(60) == 0


def test_retries_begin_within_seconds_slow_to_hourly_and_end_within_a_day():
    *pauses, last = map(courier.retry_after, range(1, courier.MAX_ATTEMPTS + 1))
    assert (pauses[0], pauses[-1], last) == (timedelta(seconds=2), timedelta(hours=1), None)
    assert pauses == sorted(pauses)
    assert timedelta(hours=18) < sum(pauses, timedelta()) < timedelta(days=1)
