"""What the platform answers to a request to pair, whatever its hub can do and says."""

import json

import pytest

from hearthbeat.common.v1.common_pb2 import STATUS_OFFLINE
from hearthbeat.ingest.v1.ingest_pb2 import HubAssigned
from tests.liveness.peers import HOME


@pytest.fixture
def database_kind():
    return "sqlite"


async def lists_features(played, *features):
    await played.hub_says("inventory", part=0, parts=1, things=[], features=features)


async def refusal(played):
    answer = await played.call("Pair", seconds=60)
    assert (answer.agreed, answer.seconds) == (False, 0)
    return answer.reason


async def test_a_hub_that_cannot_be_asked_is_explained(played):
    assert await refusal(played) == "route_starting"
    await played.route_is_down("zigbee2mqtt_offline")
    assert await refusal(played) == "zigbee2mqtt_offline"
    await lists_features(played, "fades")
    assert await refusal(played) == "hub_cannot_pair"
    await lists_features(played, "pairing")
    played.ingest.hub_id = "hub_new"
    await played.announce(HubAssigned(property_id=HOME, device_id="hub_new", revision=9))
    assert await refusal(played) == "route_starting"
    played.ingest.status = STATUS_OFFLINE
    assert await refusal(played) == "hub_offline"


async def test_the_answer_names_each_route_that_did_not_agree(played):
    routes = []

    async def answer(message):
        await played.hub_says("pair_answer", id=json.loads(message.data)["id"], routes=routes)

    await played.store.bus.client.subscribe("to.hub_one.things", cb=answer)
    await lists_features(played, "pairing")
    assert await refusal(played) == "no_zigbee_route"
    routes += [{"route": "A", "seconds": 60}, {"route": "B", "reason": "zigbee2mqtt_offline"}]
    found = await played.call("Pair", seconds=60)
    assert (found.agreed, found.seconds) == (False, 60)
    assert [route.agreed for route in found.routes] == [True, False]
    assert found.explanation.startswith("B: Zigbee2MQTT is not running.")
