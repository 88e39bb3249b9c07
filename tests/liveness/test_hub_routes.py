"""A hub with several routes: each has its own health, and a thing may move between them."""

import pytest

from hearthbeat.ingest.v1.ingest_pb2 import HubAssigned
from tests.liveness.peers import HOME, lamp

ON = {"light.on": True}
ZIGBEE, MQTT = "Zigbee2MQTT at pi:1883", "MQTT at pi:1883"
DOWN = {"reason": "zigbee2mqtt_offline", "routeDown": True, "route": ZIGBEE}


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
async def house(played):
    await played.lists(lamp("a", route=ZIGBEE), lamp("b", route=MQTT))
    for address in "ab":
        await played.reports(address, ON)
    return played


async def reasons(house):
    return [(await house.thing(address)).reason for address in "ab"]


@pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
async def test_a_route_that_is_down_is_named_and_touches_only_its_own_things(house):
    await house.hub_says("health", troubles=[DOWN])
    [item] = await house.attention()
    assert item.explanation.startswith(f"{ZIGBEE} is out of reach. Zigbee2MQTT is not running.")
    await house.passes(70)
    assert await reasons(house) == ["route_down", "reported_recently"]
    assert (await house.thing("a")).route == ZIGBEE

    await house.hub_says("health")
    await house.passes(5)
    assert await reasons(house) == ["reported_recently"] * 2
    assert await house.listed() == []
    (_, lost), (_, back) = await house.told()
    assert lost.startswith(f"The hub's route through {ZIGBEE} cannot reach its things.")
    assert back == f"The hub's route through {ZIGBEE} can reach its things again."


async def test_an_offline_hub_hides_the_last_word_on_its_routes(house):
    await house.hub_says("health", troubles=[DOWN])
    await house.hub_is("offline")
    await house.passes(70)
    assert await house.listed() == []
    assert await reasons(house) == ["route_down"] * 2


async def test_a_new_hub_inherits_no_trouble_of_the_old_ones_routes(house):
    await house.hub_says("health", troubles=[DOWN])
    await house.announce(HubAssigned(property_id=HOME, device_id="hub_new", revision=99))
    await house.passes(70)
    assert (await house.listed(), await house.told()) == ([], [])


async def test_a_thing_that_another_route_takes_over_keeps_its_id_but_not_its_readings(house):
    before = await house.thing("b")
    await house.lists(lamp("a", route=ZIGBEE), lamp("0x0b", route=ZIGBEE, also=["x", "b"]))
    after = await house.thing("0x0b")
    assert (after.id, after.route, await house.state("0x0b")) == (before.id, ZIGBEE, {})


async def test_a_thing_that_is_still_listed_gives_its_id_to_no_other(house):
    before = await house.thing("b")
    await house.lists(lamp("b"), lamp("c", also=["b"]))
    assert (await house.thing("b")).id == before.id != (await house.thing("c")).id


async def test_a_skipped_announcement_is_named(house):
    skipped = {"reason": "announcements_skipped", "detail": "Shed (it is not JSON)"}
    await house.hub_says("health", troubles=[skipped])
    [item] = await house.attention()
    assert item.explanation.endswith("could not use: Shed (it is not JSON)")
