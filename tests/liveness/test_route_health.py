"""A hub or a connector that cannot reach its things, and writes that meet silence."""

from datetime import timedelta

import pytest

from hearthbeat.common.v1.common_pb2 import SUBJECT_DEVICE, Span
from hearthbeat.ingest.v1.ingest_pb2 import HubAssigned
from hearthbeat.liveness.v1.liveness_pb2 import EffectFinished
from hearthbeat.routines.v1.routines_pb2 import WritesUnanswered
from hearthbeat_chassis.times import to_timestamp
from hearthbeat_liveness.core.jobs import Job
from hearthbeat_liveness.core.thing import HUB
from hearthbeat_liveness.store import jobs
from hearthbeat_model.connectors import ReadOperation, SetOperation
from hearthbeat_model.reasons import explain
from tests.liveness.peers import HOME, lamp

ON = {"light.on": True}
DOWN = {"outcome": "provider_down", "reason": "zigbee2mqtt_offline"}


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
async def house(played):
    await played.lists(lamp("a"))
    await played.reports("a", ON)
    return played


async def ask(house, address, operation=None):
    thing, now = await house.thing(address), house.clock.now
    route, id = thing.connector_id or HUB, f"job_{now:%H%M%S}"
    operation = operation or ReadOperation(kind="read")
    job = Job(
        HOME,
        id,
        address,
        thing.id,
        route,
        operation,
        now,
        now + timedelta(seconds=5),
        None if operation.kind == "set" else "ask",
    )
    async with house.store.home(HOME) as home:
        await jobs.add(home, [job])
    return id


async def connector_answers(house, address, operation=None, **answer):
    await ask(house, address, operation)
    [job] = await house.connector.take(wait=0)
    await house.connector.answer(job, **answer)


@pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
async def test_zigbee2mqtt_down_is_listed_said_on_things_and_told_once_each_way(house):
    await house.route_is_down("zigbee2mqtt_offline")
    [item] = await house.attention()
    assert (item.reason, item.subject, item.name) == ("zigbee2mqtt_offline", SUBJECT_DEVICE, "Hub")
    assert (await house.last_shown()).explanation.startswith(
        "Out of reach since 00:00. Zigbee2MQTT is not running."
    )
    await house.passes(70)
    assert await house.told() == [
        ("offline", f"The hub cannot reach its things. {item.explanation}")
    ]
    assert (await house.last_shown()).reason == "route_down"

    await house.hub_says("health")
    await house.passes(5)
    assert (await house.told())[1:] == [("recovered", "The hub can reach its things again.")]
    assert (await house.listed(), (await house.last_shown()).reason) == ([], "reported_recently")


async def test_a_normal_start_and_a_restart_of_half_a_minute_pass_quietly(house):
    for reason, listed in (("route_starting", 0), ("zigbee2mqtt_offline", 1)):
        await house.route_is_down(reason)
        await house.passes(45)
        assert len(await house.listed()) == listed
        await house.hub_says("health")
    await house.passes(70)
    assert await house.told() == []


async def test_a_hub_that_never_reaches_zigbee2mqtt_is_told_of(house):
    await house.route_is_down("route_starting")
    await house.passes(70)
    assert (await house.listed(), await house.kinds_told()) == (
        [("route_down", "Hub")],
        ["offline"],
    )


@pytest.mark.parametrize("hub_follows_after", [10, 70])
async def test_a_hub_that_goes_down_after_zigbee2mqtt_is_one_cause(house, hub_follows_after):
    await house.route_is_down("zigbee2mqtt_offline")
    await house.passes(hub_follows_after)
    await house.hub_is("offline")
    await house.passes(70)
    assert (await house.listed(), await house.kinds_told()) == ([], ["offline"])
    assert "The hub is offline" in (await house.thing("a")).explanation
    await house.route_is_down("route_starting")
    await house.hub_is("online")
    await house.passes(20)
    await house.hub_says("health")
    await house.passes(5)
    assert await house.kinds_told() == ["offline", "recovered"]


@pytest.mark.parametrize("away", ["ingest", "liveness"])
async def test_a_trouble_that_ended_during_the_platforms_outage_is_not_told(house, away):
    await house.connector.declare(b="light")
    await house.connector.take(wait=0)
    await house.route_is_down("zigbee2mqtt_offline")
    start = to_timestamp(house.clock.now)
    if away == "ingest":
        house.ingest.gaps = [
            Span(start=start, end=to_timestamp(house.clock.now + timedelta(seconds=130)))
        ]
        await house.passes(130)
    else:
        house.clock.advance(minutes=10)
    await house.passes(30)
    assert await house.listed() == [("zigbee2mqtt_offline", "Hub")]
    await house.hub_says("health")
    await house.connector.take(wait=0)
    await house.passes(30)
    assert await house.told() == []


async def test_another_trouble_is_told_once_and_goes_with_its_hub(house):
    for _ in range(2):
        await house.hub_says("health", troubles=[{"reason": "clock_wrong", "ageMs": 90_000}, {}])
        await house.passes(45)
    [item] = await house.attention()
    assert await house.told() == [("attention", item.explanation)]
    assert (await house.thing("a")).explanation.startswith("Online.")
    await house.announce(HubAssigned(property_id=HOME, device_id="hub_two", revision=2))
    assert await house.listed() == []


@pytest.mark.parametrize(
    "works",
    [
        {"outcome": "state", "state": ON},
        {"outcome": "no_answer"},
        {"outcome": "refused", "reason": "cannot_be_read"},
    ],
)
async def test_a_hub_without_health_is_probed_and_told_of_only_if_it_still_refuses(house, works):
    async def answers(**result):
        results = [{"address": "a", **result}]
        await house.hub_says("read_answer", id=await ask(house, "a"), results=results)

    await answers(**DOWN)
    await house.passes(90)
    assert (await house.listed(), await house.told()) == ([("zigbee2mqtt_offline", "Hub")], [])
    assert house.rechecked[:2] == ["a", "a"]
    await answers(**DOWN)
    await house.passes(10)
    await answers(**works)
    await house.passes(5)
    assert (await house.listed(), await house.kinds_told()) == ([], ["offline", "recovered"])


async def test_a_connector_that_stops_polling_is_one_item_and_one_notification(played):
    await played.connector.declare(b="light", c="light")
    await played.connector.push("b", ON)
    await played.connector.take(wait=0)
    await played.passes(125)
    assert (await played.listed(), await played.told()) == (
        [("connector_not_polling", "b and 1 more")],
        [],
    )
    assert (await played.thing("b")).reason == "route_down"
    await played.passes(185)
    await played.connector.take(wait=0)
    await played.passes(5)
    assert (await played.listed(), await played.kinds_told()) == ([], ["offline", "recovered"])


@pytest.mark.parametrize("comes_back", [True, False])
async def test_a_connectors_silence_counts_only_while_the_gateway_is_up(played, comes_back):
    await played.connector.declare(b="light")
    await played.connector.push("b", ON)
    await played.connector.take(wait=0)
    played.gateway_is_up = False
    await played.passes(330)
    played.gateway_is_up = True
    await played.passes(110)
    assert (await played.listed(), await played.told()) == ([], [])
    assert (await played.thing("b")).reason == "reported_recently"
    if comes_back:
        await played.connector.take(wait=0)
    await played.passes(205)
    assert await played.kinds_told() == ([] if comes_back else ["offline"])


@pytest.mark.parametrize(("minutes", "told"), [(9, 0), (11, 1)])
async def test_a_long_trouble_is_told_though_it_ends_as_the_hub_connects(house, minutes, told):
    await house.hub_is("offline")
    for _ in range(2):
        trouble = {"reason": "clock_wrong", "ageMs": minutes * 60_000}
        await house.hub_says("health", troubles=[trouble])
    await house.hub_says("health")
    assert await house.told() == [("attention", explain("clock_wrong", "The hub"))] * told


async def test_a_thing_that_is_heard_is_not_said_to_be_out_of_reach(house):
    await house.connector.declare(b="sensor")
    await house.connector.take(wait=0)
    await house.hub_is("offline")
    await house.passes(125)
    await house.connector.push("b", {"sensor.open": True})
    await house.reports("a", ON)
    for thing in (await house.things()).values():
        assert thing.explanation == "Online. Last reported 00:02."
    await house.route_is_down("zigbee2mqtt_offline")
    assert await house.listed() == [("zigbee2mqtt_offline", "Hub"), ("connector_not_polling", "b")]


async def test_a_connector_whose_provider_is_down_is_listed_until_a_thing_is_heard(played):
    await played.connector.declare(b="light")
    for seconds in (65, 10):
        await connector_answers(played, "b", outcome="provider_down", reason="home_assistant_down")
        await played.passes(seconds)
    assert await played.listed() == [("provider_down", "b")]
    await played.connector.push("b", ON)
    await played.passes(5)
    assert (await played.listed(), await played.kinds_told()) == ([], ["offline", "recovered"])


@pytest.mark.parametrize("reason", ["no_answer", "no_report", "route_down"])
async def test_a_write_that_meets_silence_starts_a_refresh_on_every_path(played, reason):
    write = SetOperation(kind="set", set=ON)
    await played.lists(lamp("direct"), lamp("in a run"), lamp("well"))
    await played.connector.declare(cloud="light")
    await played.connector.take(wait=0)
    await played.passes(5)
    played.rechecked.clear()

    await connector_answers(played, "cloud", write, outcome="no_answer", reason="unavailable")
    answer = {"address": "direct", "result": "unconfirmed", "reason": reason}
    await played.hub_says("command_answer", id=await ask(played, "direct", write), **answer)
    in_a_run = await played.thing("in a run")
    await played.announce(WritesUnanswered(property_id=HOME, endpoint_ids=[in_a_run.id]))
    await played.passes(5)
    assert played.rechecked == ["cloud", "direct", "in a run"]


async def test_a_blind_still_on_its_way_at_the_deadline_is_unconfirmed_and_read_later(played):
    await played.connector.declare(blind="cover")
    write = SetOperation(kind="set", set={"cover.position": 100})
    await connector_answers(played, "blind", write, state={"cover.position": 30})
    await played.passes(10)
    [finished] = await played.announced(EffectFinished)
    assert (finished.outcome.result, finished.outcome.reason) == ("unconfirmed", "still_moving")
    played.rechecked.clear()
    await played.passes(45)
    assert played.rechecked == ["blind"]


async def test_an_effects_deadline_may_be_any_date(played):
    [thing] = (await played.connector.declare(b="light")).items
    fields = {"endpoint_id": thing.id, "operation_json": {"kind": "set", "set": ON}}
    for id, seconds in (("year_1", -62135596800), ("year_9999", 253402300799)):
        await played.call("StartEffect", id=id, deadline={"seconds": seconds}, **fields)
    assert [job["id"] for job in await played.connector.take(wait=0)] == ["year_9999"]
