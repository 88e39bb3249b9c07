"""Batches, claims and releases, over gRPC with a real broker, on both databases."""

import asyncio
import json

import pytest

from hearthbeat.common.v1.common_pb2 import NotificationRaised, Scope
from hearthbeat.gateway.v1.events_pb2 import PropertyDeleted
from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat_chassis.errors import Problem
from hearthbeat_ingest.core import claim_codes, possession
from hearthbeat_ingest.core.evidence import DeviceEvidence
from hearthbeat_ingest.core.gaps import Span
from hearthbeat_ingest.core.possession import Proof
from hearthbeat_model.topics import MAX_PAYLOAD_BYTES
from tests.ingest.rig import EVERYTHING, ingest, together
from tests.support.waiting import eventually


async def refusal(call):
    with pytest.raises(Problem) as raised:
        await call
    return raised.value


def batch(rig, *serials, kind="generic", key=""):
    request = pb.CreateBatchRequest(
        model="Plug", kind=f"DEVICE_KIND_{kind.upper()}", serials=serials, idempotency_key=key
    )
    return rig.stub.CreateBatch(request, timeout=60)


async def one(rig, serial, kind="generic"):
    return (await batch(rig, serial, kind=kind)).items[0]


async def claim(rig, made, home, **more):
    request = pb.ClaimDeviceRequest(property_id=home, claim_code=made.claim_code, **more)
    return (await rig.stub.ClaimDevice(request, timeout=60)).device


def release(rig, made, **more):
    return rig.stub.ReleaseDevice(pb.ReleaseDeviceRequest(scope=EVERYTHING, id=made.id, **more))


async def connect(rig, made):
    """The broker turns a client away for a second after it has taken over its own session."""

    async def attempt():
        return firmware if (firmware := await rig.connect(made.mqtt)).admitted else None

    return await eventually(attempt, interval=1.1)


async def switch_on(rig, made, heartbeat=None):
    firmware = await connect(rig, made)
    firmware.say("telemetry", json.dumps(heartbeat or {}), retain=True)
    return firmware


def test_a_code_is_the_same_however_it_is_typed_and_every_letter_counts():
    code = claim_codes.from_bytes(bytes(range(32, 52)))
    assert code == "0123-4567-89AB-CDEF-GHJK"
    for typed in (" oi23 4567 89ab cdef ghjk\n", "OL23\u20134567\u201189ABCDEFGHJ\uff2b"):
        assert claim_codes.hashed(typed) == claim_codes.hashed(code)
    spelled = {claim_codes.hashed(claim_codes.from_bytes(bytes([n]) * 20)) for n in range(256)}
    assert len(spelled) == 32


@pytest.mark.parametrize(
    ("evidence", "outages", "proof"),
    [
        (DeviceEvidence(), [], Proof.NO_FRESH_START),
        (DeviceEvidence(session_start=999), [], Proof.NO_FRESH_START),
        (DeviceEvidence(session_start=1399), [], Proof.NO_FRESH_START),
        (DeviceEvidence(session_start=1401), [], Proof.GIVEN),
        (DeviceEvidence(session_start=1900), [Span(1800, 1890)], Proof.FOLLOWS_AN_OUTAGE),
        (DeviceEvidence(session_start=1900), [Span(1800, 1901)], Proof.FOLLOWS_AN_OUTAGE),
        (DeviceEvidence(session_start=1900), [Span(1910, 1990)], Proof.GIVEN),
        (DeviceEvidence(session_start=1900), [Span(1500, 1590)], Proof.GIVEN),
        (
            DeviceEvidence(session_start=1900, closed_start=900, closed_at=1850),
            [Span(1800, 1890)],
            Proof.FOLLOWS_AN_OUTAGE,
        ),
        (
            DeviceEvidence(session_start=1900, closed_start=1900, closed_at=1950),
            [Span(1800, 1890)],
            Proof.FOLLOWS_AN_OUTAGE,
        ),
        (
            DeviceEvidence(session_start=1900, closed_start=1891, closed_at=1895),
            [Span(1800, 1890)],
            Proof.GIVEN,
        ),
    ],
)
def test_only_a_recent_start_that_no_outage_explains_is_proof(evidence, outages, proof):
    assert possession.judge(evidence, 1000, outages, now=2000) is proof


async def test_from_the_factory_to_a_second_owner(rig):
    await together(
        a_batch_is_made_whole_and_once(rig),
        one_of_racing_claims_wins(rig),
        a_claim_keeps_the_connection_and_a_release_leaves_nothing(rig),
        deleting_releases_and_retiring_ends(rig),
        a_hub_is_claimed_again_only_once_it_has_emptied_itself(rig),
    )


async def a_batch_is_made_whole_and_once(rig):
    serials = [f"{n:06}" for n in range(600)]
    first, again = await asyncio.gather(*(batch(rig, *serials, key="secret") for _ in "ab"))
    assert first == again
    assert [it.serial for it in first.items] == serials
    assert len({it.claim_code for it in first.items}) == 600
    assert (await rig.connect(again.items[-1].mqtt)).admitted

    await batch(rig, "Old")
    for wanted, reason, named in [
        (["new", "Twice", " tWICE "], "serial_repeated", ": tWICE."),
        (["new", "OLD"], "serial_taken", ": OLD."),
        (["new", *serials], "serial_taken", ": 000000, 000001, 000002, 000003 and 596 more."),
    ]:
        problem = await refusal(batch(rig, *wanted))
        assert (problem.reason, problem.detail[-len(named) :]) == (reason, named)
    assert (await refusal(batch(rig, "new", key="secret"))).reason == "idempotency_key_reused"
    racing = await asyncio.gather(batch(rig, "new"), batch(rig, "NEW"), return_exceptions=True)
    assert {getattr(it, "reason", "made") for it in racing} == {"made", "serial_taken"}

    await rig.stub.DeleteBatch(pb.DeleteBatchRequest(id=first.batch.id))
    assert not (await rig.connect(first.items[0].mqtt)).admitted
    assert (await one(rig, serials[0])).serial == serials[0]


async def one_of_racing_claims_wins(rig):
    made = await batch(rig, "race-1", "race-2")
    claims = (claim(rig, made.items[0], f"prop_{n}", idempotency_key="k") for n in range(4))
    outcomes = await asyncio.gather(*claims, return_exceptions=True)
    [won] = [it for it in outcomes if isinstance(it, pb.Device)]
    assert [it.reason for it in outcomes if it is not won] == ["already_claimed"] * 3
    assert (await claim(rig, made.items[0], won.property_id, idempotency_key="k")).id == won.id
    other = claim(rig, made.items[1], won.property_id, idempotency_key="k")
    assert (await refusal(other)).reason == "idempotency_key_reused"
    deleting = rig.stub.DeleteBatch(pb.DeleteBatchRequest(id=made.batch.id))
    assert (await refusal(deleting)).reason == "batch_in_use"
    assert (await rig.get(made.items[1].mqtt)).batch_id == made.batch.id


async def a_claim_keeps_the_connection_and_a_release_leaves_nothing(rig):
    events = pb.UnclaimedStatusChanged, pb.DeviceStatusChanged, NotificationRaised
    unclaimed, changed, raised = [await rig.watch(event) for event in events]
    released, made = await rig.watch(pb.DeviceReleased), await one(rig, "resold")
    firmware = await switch_on(rig, made, {"ssid": "Anna's"})
    firmware.say("log", b"x" * (MAX_PAYLOAD_BYTES + 1))
    await rig.until(made.mqtt, lambda device: device.troubles)
    await eventually(lambda: any(it.device.id == made.id for it in unclaimed))
    firmware = await switch_on(rig, made, {"ssid": "Anna's"})

    device = await claim(rig, made, "prop_anna", name="Anna's bedside")
    assert (device.property_id, device.name, device.connected) == (
        "prop_anna",
        "Anna's bedside",
        True,
    )
    assert await rig.changes(made.mqtt) == ["online"]
    await rig.stub.UpdateDevice(
        pb.UpdateDeviceRequest(scope=EVERYTHING, id=made.id, grace_seconds=777)
    )
    await rig.connect(made.mqtt, password="wrong")
    await rig.until(made.mqtt, lambda device: device.HasField("last_refusal"))
    annas = Scope(permitted_property_ids=["prop_anna"])
    rotating = rig.stub.RotateCredentials(pb.RotateCredentialsRequest(scope=annas, id=made.id))
    assert (await refusal(rotating)).reason == "staff_needed"

    await release(rig, made)
    reading = rig.stub.GetDevice(pb.GetDeviceRequest(scope=annas, id=made.id))
    assert (await refusal(reading)).reason == "not_found"
    assert (await refusal(claim(rig, made, "prop_ben"))).reason == "fresh_start_needed"
    await eventually(lambda: any(it.device_id == made.id for it in released))
    assert not firmware.ended

    async def nothing_is_retained():
        under = f"$MQTT.rmsgs.{made.mqtt.topic_prefix.replace('/', '.')}.>"
        stream = await rig.bus.jetstream().stream_info("$MQTT_rmsgs", subjects_filter=under)
        return not stream.state.subjects

    await eventually(nothing_is_retained)
    firmware.say("telemetry", '{"ssid": "Anna\'s"}')
    await rig.until(made.mqtt, lambda device: device.telemetry_json)
    firmware = await connect(rig, made)
    firmware.client.subscribe(f"{firmware.prefix}/#")
    firmware.say("availability", "online")
    device = await claim(rig, made, "prop_ben")
    assert (device.name, device.connected) == ("Plug resold", True)
    left = {field.name for field, _ in device.ListFields()}
    assert not left & {"telemetry_json", "grace_seconds", "last_refusal", "troubles"}
    [opening] = (await rig.history(made.mqtt)).items
    assert opening.at == device.claimed_at
    assert await eventually(lambda: firmware.received) == [b"online"]
    assert all(it.device.property_id for it in changed)
    assert raised == []


async def deleting_releases_and_retiring_ends(rig):
    relay, hub = await one(rig, "relay", "relay"), await one(rig, "board", "hub")
    for made in (relay, hub):
        await claim(rig, made, "prop_gone")
    await rig.stub.UpdateDevice(
        pb.UpdateDeviceRequest(scope=EVERYTHING, id=hub.id, relay_id=relay.id)
    )
    speaking_for_it = await rig.connect(relay.mqtt)
    await rig.stub.DeleteDevice(pb.DeleteDeviceRequest(scope=EVERYTHING, id=relay.id))
    await eventually(lambda: speaking_for_it.ended)
    assert not (await rig.get(hub.mqtt)).relay_id
    assert (await refusal(release(rig, relay))).reason == "not_claimed"

    await rig.announce(PropertyDeleted(property_id="prop_gone"))
    await rig.until(hub.mqtt, lambda device: not device.property_id)
    firmware = await rig.connect(hub.mqtt)
    await claim(rig, hub, "prop_next")
    await rig.stub.RetireDevice(pb.RetireDeviceRequest(scope=EVERYTHING, id=hub.id))
    await eventually(lambda: firmware.ended)
    assert not (await rig.stub.GetHub(pb.GetHubRequest(property_id="prop_next"))).device.id
    assert (await refusal(claim(rig, hub, "prop_next"))).reason == "unknown_claim_code"


async def a_hub_is_claimed_again_only_once_it_has_emptied_itself(rig):
    made = await one(rig, "hub", "hub")
    firmware = await switch_on(rig, made, {"forgotten": 0, "rssi": -60})
    await rig.until(made.mqtt, "online")
    await claim(rig, made, "prop_old")
    assert (await rig.stub.GetHub(pb.GetHubRequest(property_id="prop_old"))).device.id == made.id
    assert (await refusal(release(rig, made, owner_scope=Scope()))).reason == "owner_needed"
    firmware.client.subscribe(f"to/{made.id}/runs")
    await eventually(lambda: firmware.granted)
    await release(rig, made)
    order = json.loads((await eventually(lambda: firmware.received))[0])
    assert order["type"] == "forget"

    firmware = await connect(rig, made)
    assert (await refusal(claim(rig, made, "prop_new"))).reason == "hub_not_emptied"
    firmware.say("telemetry", json.dumps({"forgotten": order["release"]}))
    await rig.until(made.mqtt, lambda device: str(order["release"]) in device.telemetry_json)
    assert (await refusal(claim(rig, made, "prop_new"))).reason == "fresh_start_needed"
    firmware.client.disconnect()
    await eventually(lambda: firmware.ended)
    await connect(rig, made)
    await claim(rig, made, "prop_new")
    assert (await rig.stub.GetHub(pb.GetHubRequest(property_id="prop_new"))).device.id == made.id


@pytest.mark.parametrize("database_kind", ["sqlite"])
async def test_coming_back_after_a_restart_of_the_broker_is_no_proof(broker, database_url):
    async with ingest(broker, database_url) as rig:
        made = await one(rig, "restart")
        await claim(rig, made, "prop_a")
        await release(rig, made)
    broker.__exit__()
    with broker:
        async with ingest(broker, database_url) as rig:
            firmware = await rig.connect(made.mqtt)
            assert "outage" in (await refusal(claim(rig, made, "prop_b"))).detail
            firmware.client.disconnect()
            await eventually(lambda: firmware.ended)
            await rig.connect(made.mqtt)
            assert (await claim(rig, made, "prop_b")).property_id == "prop_b"
