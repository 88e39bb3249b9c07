"""Webhooks on real gateways, with a real broker and real receivers."""

import asyncio
import sqlite3
from contextlib import ExitStack, aclosing, closing
from datetime import timedelta
from itertools import pairwise

import nats
import pytest
from standardwebhooks import Webhook

from hearthbeat.ingest.v1.ingest_pb2 import Device, DeviceReleased, DeviceStatusChanged
from hearthbeat.liveness.v1.thing_events_pb2 import ThingEvent, ThingEvents
from hearthbeat.routines.v1.run_events_pb2 import RunFinished
from hearthbeat_chassis import times
from hearthbeat_chassis.bus import MESSAGE_ID
from hearthbeat_gateway.webhooks import history, retries, signed_post
from hearthbeat_streams.platform_bus import event_subject
from tests.gateway.calls import answer, new_home, on_postgresql, refusal
from tests.support.receiver import Receiver
from tests.support.waiting import eventually


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", timedelta(milliseconds=20))
    monkeypatch.setattr(retries, "SLOW_PACE", timedelta(milliseconds=100))


@pytest.fixture
def subscribe():
    """Makes a receiver and its webhook."""

    async def subscribe(api, **fields):
        receiver = stack.enter_context(Receiver())
        made = answer(await api.post("/webhooks", json={"url": receiver.url, **fields}), 201)
        receiver.secret, receiver.path = made["secret"], f"/webhooks/{made['id']}"
        return receiver

    with ExitStack() as stack:
        yield subscribe


def run(home, number):
    return RunFinished(property_id=home, run_id=str(number), status="succeeded", at=times.now())


def runs_in(receiver, home):
    return [int(e["data"]["runId"]) for e in receiver.taken() if e["data"]["propertyId"] == home]


async def has(receiver, count):
    await eventually(lambda: sum(request.status < 300 for request in receiver.requests) >= count)
    return receiver.taken()


async def shows(api, receiver, **fields):
    async def is_so():
        return fields.items() <= answer(await api.get(receiver.path)).items()

    await eventually(is_so)


async def deliveries(api, receiver, **query):
    return answer(await api.get(f"{receiver.path}/deliveries", params=query))["items"]


async def test_a_device_is_told_of_once_for_each_real_change(api, subscribe, publish):
    home, receiver = await new_home(api), await subscribe(api, kinds=[" Device.Online"] * 2)
    everything = await subscribe(api)
    doubt = "NOT_HEARD_FROM"
    statuses = [doubt, "ONLINE", doubt, "ONLINE", doubt, "OFFLINE", doubt, "OFFLINE", "ONLINE"]
    for previous, status in pairwise(statuses):
        device = Device(id="dev_1", property_id=home, name="Ünï", serial="S1", reason="why")
        device.status = f"STATUS_{status}"
        change = DeviceStatusChanged(device=device, previous=f"STATUS_{previous}")
        change.at.FromJsonString("2030-01-31T18:00:00Z")
        await publish(change)
    await publish(run(home, 1))
    kinds = [event["type"] for event in await has(everything, 4)]
    assert kinds == ["device.online", "device.offline", "device.online", "run.finished"]
    first, second = await has(receiver, 2)
    assert first.pop("id") != second.pop("id")
    data = {"propertyId": home, "deviceId": "dev_1", "serial": "S1", "model": None, "name": "Ünï"}
    expected = {"type": "device.online", "timestamp": "2030-01-31T18:00:00Z"}
    assert first == second == expected | {"data": data | {"reason": "why"}}


@on_postgresql
async def test_replicas_keep_each_homes_order_through_failures_and_restarts(
    replica, subscribe, publish
):
    async with replica() as api, replica():
        homes, receiver = [await new_home(api) for _ in range(3)], await subscribe(api)
        receiver.answer = lambda _: 500 if len(receiver.requests) % 4 == 0 else 200
        for number in range(15):
            for home in homes:
                await publish(run(home, number))
        await has(receiver, 45)
        await shows(api, receiver, pending=0)
    for home in homes:
        await publish(run(home, 15))
    async with replica() as api:
        await has(receiver, 48)
        await shows(api, receiver, pending=0)
        listed = await deliveries(api, receiver)
        token = answer(await api.get(f"{receiver.path}/deliveries?pageSize=40"))["nextPageToken"]
        assert await deliveries(api, receiver, pageToken=token) == listed[40:]
    assert [runs_in(receiver, home) for home in homes] == [list(range(16))] * 3
    ids = {request.headers["webhook-id"] for request in receiver.requests}
    assert ids == {delivery["id"] for delivery in listed} and len(ids) == 48


async def test_a_receiver_that_hangs_or_refuses_one_home_holds_up_no_other(api, subscribe, publish):
    hung, picky = await subscribe(api), await subscribe(api)
    refused, welcome = await new_home(api), await new_home(api)
    hung.may_answer.clear()
    picky.answer = lambda event: 400 if event["data"]["runId"] == "0" else 200
    await publish(run(refused, 0))
    await publish(run(refused, 1))
    await eventually(lambda: len(picky.requests) > retries.FAILURES_TO_SLOW)
    for number in (2, 3):
        await publish(run(welcome, number))
    await has(picky, 2)
    assert (runs_in(picky, refused), runs_in(picky, welcome)) == ([], [2, 3])
    assert [delivery["attempts"] for delivery in await deliveries(api, hung)] == [0, 1, 0, 1]

    behind, stuck = await deliveries(api, picky, state="pending")
    assert (behind["attempts"], stuck["lastError"]) == (0, "The receiver answered 400.")
    skipped = answer(await api.post(f"{picky.path}/deliveries/{stuck['id']}/skip"))
    await has(picky, 3)
    picky.answer = lambda _: 200
    answer(await api.post(f"{picky.path}/deliveries/{stuck['id']}/replay"))
    assert (skipped["state"], (await has(picky, 4))[-1]["id"]) == ("failed", stuck["id"])


async def test_a_dead_receiver_is_tried_at_a_fixed_pace_and_loses_nothing(api, subscribe, publish):
    receiver = await subscribe(api)
    receiver.answer = lambda _: 503
    answer(await api.patch(receiver.path, json={"enabled": False}))
    for number in range(100):  # Each is in no home, and so has a queue of its own.
        await publish(DeviceReleased(property_id="prp_gone", device_id=f"dev_{number}"))
    await shows(api, receiver, pending=100, status="paused")
    assert receiver.requests == []

    began = times.now()
    answer(await api.patch(receiver.path, json={"enabled": True}))
    burst = retries.AT_ONCE + retries.FAILURES_TO_SLOW
    await eventually(lambda: len(receiver.requests) > burst + 2)
    assert len(receiver.requests) <= burst + 1 + (times.now() - began) / retries.SLOW_PACE
    await shows(api, receiver, status="failing", lastError="The receiver answered 503.")
    receiver.answer = lambda _: 200
    assert len({event["data"]["deviceId"] for event in await has(receiver, 100)}) == 100
    await shows(api, receiver, status="working", pending=0)


@pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
async def test_events_are_tried_for_three_days_and_can_then_be_replayed_for_seven(
    api, database, subscribe, publish
):
    home, receiver = await new_home(api), await subscribe(api)
    receiver.answer = lambda _: 410
    for number in range(3):
        await publish(run(home, number))
    await shows(api, receiver, pending=3, status="paused")
    for hours, counts in ((71, {"pending": 3}), (73, {"failed": 3}), (73 + 167, {"failed": 3})):
        await history.tidy(database, times.now() + timedelta(hours=hours))
        assert counts.items() <= answer(await api.get(receiver.path)).items()

    receiver.answer = lambda _: 200
    answer(await api.patch(receiver.path, json={"enabled": True}))
    replay = f"{receiver.path}/replay"
    assert answer(await api.post(replay, json={"state": "failed"})) == {"count": 3}
    first = await has(receiver, 3)
    await shows(api, receiver, pending=0)
    assert answer(await api.post(replay, json={"propertyId": "prp_other"})) == {"count": 0}
    assert answer(await api.post(replay, json={"since": first[1]["timestamp"]})) == {"count": 2}
    assert (await has(receiver, 5))[3:] == first[1:]
    assert runs_in(receiver, home) == [0, 1, 2, 1, 2]

    await shows(api, receiver, pending=0)
    await history.tidy(database, times.now() + timedelta(days=7, hours=1))
    assert await deliveries(api, receiver) == []
    answer(await api.delete(receiver.path), 204)
    assert refusal(await api.post(replay)) == (404, "not_found")


async def test_an_event_published_twice_is_sent_once_and_a_deleted_home_leaves_none(
    api, subscribe, publish, nats_url
):
    home, receiver = await new_home(api), await subscribe(api)
    alarm = ThingEvent(kind="KIND_ALARM_RAISED", endpoint_id="thing_1", field="sensor.smoke")
    both = ThingEvents(property_id=home, events=[ThingEvent(kind="KIND_OFFLINE"), alarm])
    client = await nats.connect(nats_url)
    stream = client.jetstream()
    config = (await stream.stream_info("EVENTS")).config
    await stream.update_stream(config, duplicate_window=0.1)
    sent = event_subject(ThingEvents), both.SerializeToString()
    await stream.publish(*sent, headers={MESSAGE_ID: "one"})
    while (await stream.publish(*sent, headers={MESSAGE_ID: "one"})).duplicate:
        await asyncio.sleep(0.05)
    await stream.publish(event_subject(RunFinished), b"\xff")
    await client.close()
    await publish(run(home, 1))
    offline, raised, _ = await has(receiver, 3)
    assert (offline["type"], raised["type"]) == ("thing.offline", "alarm.raised")
    assert {"endpointId": "thing_1", "field": "sensor.smoke"}.items() <= raised["data"].items()

    answer(await api.delete(f"/properties/{home}"), 204)
    await publish(run(home, 2))
    await publish(DeviceReleased(property_id=home, device_id="dev_1", serial="S1", model="M"))
    released = (await has(receiver, 4))[3]
    assert released["data"] == {
        "propertyId": None,
        "deviceId": "dev_1",
        "serial": "S1",
        "model": "M",
    }
    assert [delivery["id"] for delivery in await deliveries(api, receiver)] == [released["id"]]


@on_postgresql
async def test_a_release_that_is_not_yet_taken_outlives_its_home(api, subscribe, publish):
    home, receiver = await new_home(api), await subscribe(api)
    receiver.answer = lambda event: 500 if event["data"]["propertyId"] else 200
    await publish(DeviceReleased(property_id=home, device_id="dev_1", serial="S1"))
    await publish(ThingEvents(property_id=home, events=[ThingEvent(kind="KIND_RELEASED")]))
    await shows(api, receiver, pending=2)
    assert (await deliveries(api, receiver))[0]["event"]["type"] == "thing.released"
    answer(await api.delete(f"/properties/{home}"), 204)
    answer(await api.post(f"{receiver.path}/replay"))  # Sooner than the sender's next sweep.
    [released] = await has(receiver, 1)
    assert (released["type"], released["data"]["serial"]) == ("device.released", "S1")
    assert home not in str(await deliveries(api, receiver))


async def test_a_secret_needs_the_gateways_key_and_a_changed_key_loses_nothing(
    replica, subscribe, publish, database_url
):
    async with replica() as api:
        home, receiver = await new_home(api), await subscribe(api)
        old = receiver.secret
        receiver.secret = answer(await api.post(f"{receiver.path}/secret"), 201)["secret"]
        assert old not in (await api.get("/webhooks")).text
    with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as stolen:
        dump = "".join(stolen.iterdump())
    assert receiver.url in dump and old[6:] not in dump and receiver.secret[6:] not in dump

    async with replica(secret_key="the first key of its own") as api:
        await publish(run(home, 1))
        await has(receiver, 1)
        await shows(api, receiver, pending=0)
        assert Webhook(old).verify(receiver.requests[0].body, receiver.requests[0].headers)
    async with replica(secret_key="the first key of its own", service_token="t" * 16) as api:
        await shows(api, receiver, status="working")
    async with replica(secret_key="quite another secret key") as api:
        await publish(run(home, 2))
        await shows(api, receiver, status="needs_secret", pending=1)
        receiver.requests.clear()
        receiver.secret = answer(await api.post(f"{receiver.path}/secret"), 201)["secret"]
        assert (await has(receiver, 1))[0]["data"]["runId"] == "2"


async def test_a_bad_address_or_kind_is_refused_by_name(api):
    good = "http://127.0.0.1/events"
    urls = (
        "",
        "example.org",
        "ftp://a/",
        "http://",
        "http://a b/",
        "http://a:99999",
        "http://u:p@a",
    )
    for body, field in [
        *(
            ({"url": url}, "url")
            for url in (*urls, "http://[::1", "http://a/\r\nX: 1", "http://xn--")
        ),
        ({"url": good, "kinds": []}, "kinds"),
        ({"url": good, "kinds": ["device.online", "device.gone"]}, "kinds[1]"),
    ]:
        assert answer(await api.post("/webhooks", json=body), 422)["field"] == field
    body, key = {"url": f" {good}\n", "kinds": ["Endpoint.Offline"]}, {"Idempotency-Key": "k"}
    made = answer(await api.post("/webhooks", json=body, headers=key), 201)
    assert (made["url"], made["kinds"]) == (good, ["thing.offline"])
    assert answer(await api.post("/webhooks", json=body, headers=key), 201) == made
    assert len(answer(await api.get("/webhooks"))["items"]) == 1


async def test_an_attempt_follows_no_redirect_and_waits_only_so_long(monkeypatch):
    monkeypatch.setattr(signed_post, "BODY_TIME", timedelta(milliseconds=50))

    async def attempt(status, **headers):
        receiver.answer, receiver.headers = lambda _: status, headers
        return await connections.post(receiver.url, "msg_1", b"{}", [signed_post.secret_of(b"k")])

    async with aclosing(signed_post.Connections()) as connections:
        with Receiver() as receiver:
            assert "not followed" in (await attempt(307, Location=receiver.url)).error
            assert len(receiver.requests) == 1
            assert (await attempt(200, **{"Content-Length": "1000000000"})).error is None
            for asked, seconds in (("7", 7), ("9" * 30, 300), ("soon", 0), ("-1", 0)):
                outcome = await attempt(429, **{"Retry-After": asked})
                assert outcome.asked_pause == timedelta(seconds=seconds)
            monkeypatch.setattr(signed_post, "TIMEOUT", timedelta(milliseconds=50))
            receiver.may_answer.clear()
            assert "did not answer" in (await attempt(200)).error
        monkeypatch.undo()
        assert (await attempt(200)).error.startswith("Could not connect")
