"""What a stock MQTT client may do with its credentials, and what gets nowhere."""

import asyncio
import json
import time

import nats
import pytest

from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat_ingest.core.kinds import HABITS
from hearthbeat_model.topics import MAX_PAYLOAD_BYTES
from tests.ingest.rig import EVERYTHING, together, until_subscribed
from tests.support.waiting import eventually


@pytest.fixture
def database_kind():
    return "sqlite"


async def settled(rig, mqtt, firmware):
    """Wait until everything that this client has sent so far is stored."""
    mark = json.dumps({"mark": time.time()}, separators=(",", ":"))
    firmware.say("telemetry", mark)
    return await rig.until(mqtt, lambda device: device.telemetry_json == mark)


async def test_every_kind_reads_online_from_its_own_topic(rig):
    async def check(kind, topic, payload, reason):
        mqtt = await rig.add(kind)
        (await rig.connect(mqtt)).say(topic, payload, retain=True)
        assert (await rig.until(mqtt, "online")).reason == reason

    kinds = [
        ("hub", "availability", "online", "heard_recently"),
        ("generic", "availability", '{"state":"online"}', "heard_recently"),
        ("relay", "availability", "online", "heard_recently"),
        ("battery", "availability", "online", "heard_recently"),
        ("node", "availability", "online", "session_open"),
        ("tasmota", "tele/LWT", "Online", "session_open"),
        ("esphome", "status", "online", "session_open"),
        ("wled", "status", "online", "session_open"),
        ("shelly", "online", "true", "session_open"),
    ]
    assert {kind for kind, *_ in kinds} == set(HABITS)
    await together(*(check(*kind) for kind in kinds))


async def test_a_wrong_login_is_refused_and_its_cause_shows_on_the_device(rig):
    victim, victims_client = await rig.online()

    async def check(cause, **login):
        mqtt = await rig.add()
        assert not (await rig.connect(mqtt, **login)).admitted
        device = await rig.until(mqtt, lambda device: device.last_refusal.reason == cause)
        assert device.reason == "never_heard"
        assert device.last_refusal.explanation in device.explanation

    await together(
        check("wrong_password", password=victim.password),
        check("wrong_password", password=None),
        check("wrong_client_id", client_id=victim.client_id),
        check("wrong_client_id", client_id="DVES_0A1B2C"),
        check("wrong_username", username="DVES_USER"),
    )
    assert not (await settled(rig, victim, victims_client)).HasField("last_refusal")


async def test_each_port_admits_only_its_own_kind_of_user(rig):
    mqtt = await rig.add()
    assert not (await rig.connect(mqtt, username="hearthbeat", password="for-services")).admitted
    assert not (await rig.connect(mqtt, username="dev_nobody", client_id="dev_nobody")).admitted
    url = f"nats://{mqtt.username}:{mqtt.password}@127.0.0.1:{rig.broker.port}"
    with pytest.raises(nats.errors.Error, match="Authorization"):
        await nats.connect(url, allow_reconnect=False)


async def test_a_device_can_publish_only_on_its_own_topics(rig):
    other, (mqtt, firmware), (hub, hubs_client) = (
        await rig.add(),
        await rig.online(),
        await rig.online("hub"),
    )
    heard = await rig.bus.subscribe(">")
    await until_subscribed(rig.bus)
    for topic in (
        f"{other.topic_prefix}/availability",
        f"things/{mqtt.client_id}",
        f"things/{hub.client_id}",
        f"to/{mqtt.client_id}/runs",
        f"to/{hub.client_id}/runs",
    ):
        firmware.client.publish(topic, "trespass", retain=True)
    hubs_client.client.publish(f"runs/{other.client_id}", "trespass")
    hubs_client.client.publish(f"runs/{hub.client_id}", "allowed")
    await settled(rig, mqtt, firmware)
    await settled(rig, hub, hubs_client)
    payloads = [(await heard.next_msg()).data for _ in range(heard.pending_msgs)]
    assert b"allowed" in payloads
    assert b"trespass" not in payloads
    assert (await rig.get(other)).reason == "never_heard"


async def test_a_node_has_only_its_own_things_topic_of_a_hubs_two(rig):
    hub, (node, firmware) = await rig.add("hub"), await rig.online("node")
    heard = await rig.bus.subscribe(">")
    await until_subscribed(rig.bus)
    for topic in (f"runs/{node.client_id}", f"things/{hub.client_id}", f"things/{node.client_id}"):
        firmware.client.publish(topic, "from the node")
    await settled(rig, node, firmware)
    messages = [await heard.next_msg() for _ in range(heard.pending_msgs)]
    # A set, since the stream's delivery to ingest is heard too.
    arrived = {message.subject for message in messages if message.data == b"from the node"}
    assert arrived == {f"things.{node.client_id}"}


async def test_a_device_can_subscribe_only_to_its_own_topics_at_any_qos(rig):
    other, (mqtt, firmware) = await rig.add(), await rig.online()
    own = [(f"to/{mqtt.client_id}/#", 1), (f"{mqtt.topic_prefix}/cmnd/+", 2)]
    foreign = ["#", "to/+/runs", f"{other.topic_prefix}/#", "$MQTT/sub/#", "$MQTT/deliver/#"]
    firmware.client.subscribe([*own, *((topic, 0) for topic in foreign)])
    await eventually(lambda: firmware.granted)
    assert [code.is_failure for code in firmware.granted] == [False] * 2 + [True] * 5
    firmware.say("cmnd/power", "on", qos=2)
    await eventually(lambda: firmware.received == [b"on"])


async def test_what_a_hub_reports_is_evidence_and_what_it_is_sent_is_not(rig):
    mqtt = await rig.add("hub")
    firmware = await rig.connect(mqtt)
    await rig.bus.publish(f"to.{mqtt.client_id}.things", b"{}")
    firmware.say("availability", "offline")
    firmware.say("availability", "", retain=True)
    await rig.online()
    assert (await rig.get(mqtt)).reason == "never_heard"
    for channel in ("things", "runs"):
        before = (await rig.get(mqtt)).last_seen
        firmware.client.publish(f"{channel}/{mqtt.client_id}", "not even JSON")
        await rig.until(mqtt, lambda device, before=before: device.last_seen != before)


async def test_unreadable_content_is_dropped_and_an_oversized_message_is_not_accepted(rig):
    (mqtt, firmware), witness = await rig.online(), await rig.online()
    good = await settled(rig, mqtt, firmware)
    firmware.say("telemetry", b"\xff{")
    alive = await rig.until(mqtt, lambda device: device.last_seen != good.last_seen)
    assert alive.telemetry_json == good.telemetry_json

    firmware.say("big", bytes(MAX_PAYLOAD_BYTES + 1024), qos=0)
    await asyncio.to_thread(firmware.client.publish("nowhere", "", qos=1).wait_for_publish, 30)
    await settled(rig, *witness)
    assert (await rig.get(mqtt)).last_seen == alive.last_seen


async def test_a_new_password_closes_the_old_connection_and_spares_the_new_one(rig):
    old, firmware = await rig.online()
    request = pb.RotateCredentialsRequest(scope=EVERYTHING, id=old.client_id)
    new = (await rig.stub.RotateCredentials(request)).mqtt
    await eventually(lambda: firmware.ended)
    assert not (await rig.connect(old)).admitted
    renewed = await rig.connect(new)

    # A later eviction has run, and by then the first has looked again.
    await asyncio.sleep(3)
    doomed, doomed_client = await rig.online()
    await rig.stub.DeleteDevice(pb.DeleteDeviceRequest(scope=EVERYTHING, id=doomed.client_id))
    await eventually(lambda: doomed_client.ended)
    assert not (await rig.connect(doomed)).admitted
    await settled(rig, new, renewed)
