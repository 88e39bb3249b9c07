import json
from contextlib import ExitStack

import pytest

from hearthbeat.common.v1.common_pb2 import NotificationKind
from hearthbeat.ingest.v1.ingest_pb2 import DeviceStatusChanged
from hearthbeat.liveness.v1.liveness_pb2 import EndpointsChanged, HomeChanged
from hearthbeat.routines.v1.routines_pb2 import RoutinesChanged, RunChanged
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


@pytest.fixture
def database_kind():
    return "sqlite"


async def test_a_stream_carries_its_own_homes_changes_and_no_others(api, publish):
    home, other = await new_home(api), await new_home(api)
    lamp = {"id": "lamp", "name": "a\n\nevent: run", "state_json": '{\n"light.on": true}'}
    async with following(api, home) as events:
        for id in (other, home):
            await publish(DeviceStatusChanged(device={"id": f"hub_{id}", "property_id": id}))
            await publish(EndpointsChanged(property_id=id, endpoints=[lamp | {"property_id": id}]))
            await publish(RunChanged(property_id=id, run_json=json.dumps({"id": f"run_{id}"})))
            await publish(RoutinesChanged(property_id=id))
            await publish(HomeChanged(property_id=id))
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


async def test_an_event_that_two_replicas_publish_is_shown_once(api, publish):
    home = await new_home(api)
    async with following(api, home) as events:
        for id in ("older", "newer", "older", "newer", "last"):
            await publish(RunChanged(property_id=home, run_json=json.dumps({"id": id})), home + id)
        runs = (data["id"] async for name, data in events if name == "run")
        assert [await anext(runs) for _ in range(3)] == ["older", "newer", "last"]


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


async def test_a_stream_ends_with_its_access_and_carries_nothing_later(api, publish):
    home = await new_home(api)
    ada_id, ada = await new_user(api, "ada@example.org")
    _, bo = await new_user(api, "bo@example.org")
    quiet_home = await new_home(api, bo)
    answer(await api.put(f"/properties/{home}/members/{ada_id}", json={"role": "viewer"}))
    async with following(api, home, ada) as removed, following(api, quiet_home, bo) as signed_out:
        answer(await api.delete(f"/properties/{home}/members/{ada_id}"), 204)
        answer(await api.delete("/sessions/current", headers=bo), 204)
        await publish(RoutinesChanged(property_id=home))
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
