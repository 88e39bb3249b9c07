import json
from contextlib import ExitStack
from datetime import timedelta
from functools import partial

import nats
import pytest

from hearthbeat.common.v1.common_pb2 import NotificationKind
from hearthbeat.ingest.v1.ingest_pb2 import DeviceStatusChanged
from hearthbeat.liveness.v1.liveness_pb2 import EndpointsChanged, HomeChanged
from hearthbeat.routines.v1.routines_pb2 import RoutinesChanged, RunChanged
from hearthbeat_gateway.screen_updates import watched_home
from hearthbeat_gateway.web.proto_json import render
from hearthbeat_streams import screens
from tests.gateway.calls import (
    answer,
    following,
    new_home,
    new_user,
    on_postgresql,
    raised,
    refusal,
)
from tests.support.servers import nats_server
from tests.support.waiting import eventually


@pytest.fixture
def database_kind():
    return "sqlite"


async def test_a_stream_carries_its_own_homes_changes_and_no_others(api, show):
    home, other = await new_home(api), await new_home(api)
    lamp = {"id": "lamp", "name": "a\n\nevent: run", "state_json": '{\n"light.on": true}'}
    async with following(api, home) as events, following(api, other):
        for id in (other, home):
            await show(id, DeviceStatusChanged(device={"id": f"hub_{id}", "property_id": id}))
            await show(id, EndpointsChanged(property_id=id, endpoints=[lamp | {"property_id": id}]))
            await show(id, RunChanged(property_id=id, run_json=json.dumps({"id": f"run_{id}"})))
            await show(id, RoutinesChanged(property_id=id))
            await show(id, HomeChanged(property_id=id))
        seen = {}
        while len(seen) < 5:
            name, data = await anext(events)
            assert other not in json.dumps(data)
            seen[name] = data
    assert seen["device"]["id"] == f"hub_{home}"
    assert (seen["endpoint"]["name"], seen["endpoint"]["state"]) == (
        lamp["name"],
        {"light.on": True},
    )
    assert (seen["run"], seen["routines"], seen["home"]) == ({"id": f"run_{home}"}, {}, {})


def run(home, id, outcome):
    return RunChanged(property_id=home, run_json=json.dumps({"id": id, "outcome": outcome}))


async def test_an_update_that_was_overtaken_does_not_take_a_screen_backwards(api, show):
    home = await new_home(api)
    async with following(api, home) as events:
        for id, outcome, revision in (("a", "done", 20), ("a", "running", 10), ("b", "late", 10)):
            await show(home, run(home, id, outcome), revision)
        outcomes = (data["outcome"] async for name, data in events if name == "run")
        assert [await anext(outcomes), await anext(outcomes)] == ["done", "late"]


async def test_an_update_is_made_only_for_a_watched_home_and_rendered_once(api, show, monkeypatch):
    def update():
        made.append(home)
        return [run(home, "a", "done")]

    made, rendered, home = [], [], await new_home(api)
    monkeypatch.setattr(watched_home, "render", lambda each: rendered.append(each) or render(each))
    await show(home, update)
    assert made == []
    async with following(api, home) as first, following(api, home) as second:
        await show(home, update)
        assert await anext(first) == await anext(second) == ("run", {"id": "a", "outcome": "done"})
    assert (len(made), len(rendered)) == (1, 1)


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(screens, "RENEW_INTERVAL", timedelta(milliseconds=50))
    return partial(monkeypatch.setattr, screens, "LEASE")


async def test_a_stream_ends_if_the_last_update_was_lost_and_the_next_one_works(
    short_leases, api, show
):
    home = await new_home(api)
    async with following(api, home) as events:
        await show(home, run(home, "too large for the broker", "x" * 2**21))
        assert [event async for event in events] == []
    async with following(api, home) as events:
        await show(home, run(home, "a", "done"))
        assert (await anext(events))[0] == "run"


async def test_a_stream_ends_when_a_sender_appears_or_falls_silent(short_leases, api, nats_url):
    home, client = await new_home(api), await nats.connect(nats_url)
    async with following(api, home) as events:
        await screens.Sender().listen(client)
        assert [event async for event in events] == []
    async with following(api, home) as events:
        await client.close()
        short_leases(timedelta(milliseconds=500))
        assert [event async for event in events] == []


async def test_a_home_is_no_longer_watched_once_its_last_stream_closes(short_leases, api, show):
    async def is_passed_over():
        made = []
        await show(home, lambda: made.append(home) or [])
        return not made

    home = await new_home(api)
    async with following(api, home):
        assert not await is_passed_over()
    short_leases(timedelta(milliseconds=100))
    async with following(api, home):
        pass
    await eventually(is_passed_over)


@on_postgresql
async def test_a_notification_reaches_the_inbox_and_each_replicas_streams_once(
    api, replica, publish
):
    home = await new_home(api)
    async with replica() as other, following(api, home) as a, following(other, home) as b:
        for id in ("first", "first", "second"):
            await publish(raised(home, id))
        for events in (a, b):
            told = (data async for name, data in events if name == "notification")
            seen = [await anext(told), await anext(told)]
            inbox = answer(await api.get(f"/properties/{home}/notifications"))["items"]
            assert sorted(seen, key=lambda each: each["id"], reverse=True) == inbox
    assert [(each["id"], each["kind"]) for each in inbox] == [
        ("second", "offline"),
        ("first", "offline"),
    ]


async def test_a_stream_ends_with_its_access_and_carries_nothing_later(api, show):
    home = await new_home(api)
    ada_id, ada = await new_user(api, "ada@example.org")
    _, bo = await new_user(api, "bo@example.org")
    quiet_home = await new_home(api, bo)
    answer(await api.put(f"/properties/{home}/members/{ada_id}", json={"role": "viewer"}))
    async with following(api, home, ada) as removed, following(api, quiet_home, bo) as signed_out:
        answer(await api.delete(f"/properties/{home}/members/{ada_id}"), 204)
        answer(await api.delete("/sessions/current", headers=bo), 204)
        await show(home, RoutinesChanged(property_id=home))
        for events in (removed, signed_out):
            *earlier, last = [event async for event in events]
            assert {name for name, _ in earlier} <= {"home"}
            assert last == ("access", {"role": None, "may": []})


async def test_a_stream_tells_a_new_role_and_goes_on_to_carry_every_kind_of_notification(
    api, publish
):
    home, (ada_id, ada) = await new_home(api), await new_user(api, "ada@example.org")
    member = f"/properties/{home}/members/{ada_id}"
    answer(await api.put(member, json={"role": "owner"}))
    async with following(api, home, ada) as events:
        answer(await api.put(member, json={"role": "member"}))
        told = await anext(data async for name, data in events if name == "access")
        assert told == {"role": "member", "may": ["view", "control"]}
        assert await anext(events) == ("home", {})

        kinds = ("alarm", "low_battery", "attention")
        for kind in kinds:
            notification = raised(home, kind)
            notification.kind = NotificationKind.Value(f"NOTIFICATION_KIND_{kind.upper()}")
            await publish(notification)
        streamed = (data["kind"] async for name, data in events if name == "notification")
        assert {await anext(streamed) for _ in kinds} == set(kinds)
    inbox = answer(await api.get(f"/properties/{home}/notifications"))["items"]
    assert {each["kind"] for each in inbox} == set(kinds)


async def test_a_stream_ends_with_the_broker_and_none_opens_without_it(replica, tmp_path):
    with ExitStack() as broker:
        url = broker.enter_context(nats_server(tmp_path / "lost"))
        async with replica(nats_url=url) as api:
            home = await new_home(api)
            async with following(api, home) as events:
                broker.close()
                assert {name async for name, _ in events} <= {"home"}
            for path in (f"/properties/{home}/events", "/readyz"):
                assert refusal(await api.get(path)) == (503, "unavailable")


async def test_a_replica_that_stops_ends_its_streams_cleanly(api, replica):
    home = await new_home(api)
    leaving = replica()
    other = await leaving.__aenter__()
    async with api.stream("GET", other.base_url.join(f"/properties/{home}/events")) as response:
        lines = response.aiter_lines()
        assert await anext(lines) == ": open"
        await leaving.__aexit__(None, None, None)
        assert {line async for line in lines} <= {"", "event: home", "data: {}"}
