"""The registry, hubs, the fleet and the end of a home, over gRPC on both databases."""

import asyncio

import pytest

from hearthbeat.common.v1.common_pb2 import STATUS_ONLINE, Page, Scope
from hearthbeat.gateway.v1.events_pb2 import HOSTING_SELF_HOSTED, PropertyChanged, PropertyDeleted
from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat.routines.v1.routines_pb2 import HubEmptied
from hearthbeat_chassis.errors import Problem
from hearthbeat_ingest import event_handlers
from tests.ingest.rig import EVERYTHING
from tests.support.waiting import eventually


async def refusal(call):
    with pytest.raises(Problem) as raised:
        await call
    return int(raised.value.kind), raised.value.field


async def test_bad_input_is_refused_by_field_and_stores_nothing(rig):
    relay, elsewhere = await rig.add("relay"), await rig.add("relay", home="prop_b")
    for field, device in [
        ("name", {"name": " "}),
        ("name", {"name": "a\0b"}),
        ("name", {"name": "x" * 201}),
        ("kind", {"kind": "unspecified"}),
        ("graceSeconds", {"grace_seconds": 4}),
        ("graceSeconds", {"kind": "tasmota", "grace_seconds": 179}),
        ("relayId", {"relay_id": relay.client_id}),
        ("relayId", {"kind": "hub", "relay_id": elsewhere.client_id}),
        ("relayId", {"kind": "hub", "relay_id": "\0"}),
    ]:
        assert await refusal(rig.add(**device)) == (422, field)
    listed = await rig.stub.ListDevices(pb.ListDevicesRequest(property_id="prop_a"))
    assert [device.id for device in listed.items] == [relay.client_id]

    for call, request in [
        (rig.stub.GetDevice, pb.GetDeviceRequest),
        (rig.stub.UpdateDevice, pb.UpdateDeviceRequest),
        (rig.stub.DeleteDevice, pb.DeleteDeviceRequest),
        (rig.stub.RotateCredentials, pb.RotateCredentialsRequest),
        (rig.stub.GetDeviceHistory, pb.GetDeviceHistoryRequest),
    ]:
        for status, scope, device_id in [
            (404, Scope(permitted_property_ids=["prop_b"]), relay.client_id),
            (403, Scope(forbidden_property_ids=["prop_a"]), relay.client_id),
            (404, EVERYTHING, "dev_\0"),
        ]:
            assert await refusal(call(request(scope=scope, id=device_id))) == (status, "")


async def test_devices_are_paged_searched_and_counted(rig):
    names = ["Küche 100%", "KÜCHE links", "Straße", "a_b", "axb"]
    made = [await rig.add(name=name) for name in names]
    online, _ = await rig.online(home="prop_b", name="Porch")

    listed, token = [], ""
    while not listed or token:
        request = pb.ListDevicesRequest(property_id="prop_a", page=Page(size=2, token=token))
        page = await rig.stub.ListDevices(request)
        listed, token = listed + [device.name for device in page.items], page.next_page_token
    assert listed == names

    async def found(**filters):
        fleet = await rig.stub.GetFleet(pb.GetFleetRequest(**filters))
        return {device.name for device in fleet.items}

    rename = pb.UpdateDeviceRequest(scope=EVERYTHING, id=made[4].client_id, name=" aXb 2 ")
    await rig.stub.UpdateDevice(rename)
    assert await found(search=" ku\u0308che ") == set(names[:2])
    assert await found(search="%") == {"Küche 100%"}
    assert await found(search="a_b") == {"a_b"}
    assert await found(search="STRASSE") == {"Straße"}
    assert await found(search="axb 2") == {"aXb 2"}
    assert await found(search="prop_b") == await found(search=online.client_id) == {"Porch"}
    assert await eventually(lambda: found(status=STATUS_ONLINE)) == {"Porch"}
    fleet = await rig.stub.GetFleet(pb.GetFleetRequest(page=Page(size=4)))
    assert fleet.counts == {"online": 1, "offline": 0, "not_heard_from": 5}
    rest = await rig.stub.GetFleet(pb.GetFleetRequest(page=Page(token=fleet.next_page_token)))
    assert len({device.id for device in [*fleet.items, *rest.items]}) == 6


async def test_the_first_hub_is_assigned_and_each_change_is_announced_with_a_higher_revision(rig):
    events = await rig.watch(pb.HubAssigned)
    first, second = [(await rig.add("hub")).client_id for _ in range(2)]
    assert (await rig.stub.GetHub(pb.GetHubRequest(property_id="prop_a"))).device.id == first

    def assign(device_id):
        return rig.stub.AssignHub(pb.AssignHubRequest(property_id="prop_a", device_id=device_id))

    for unfit in (await rig.add(), await rig.add("hub", home="prop_b")):
        assert await refusal(assign(unfit.client_id)) == (422, "deviceId")
    for device_id in (first, second, second):
        await assign(device_id)
    assert (await rig.stub.GetHub(pb.GetHubRequest(property_id="prop_a"))).device.id == second
    await rig.stub.DeleteDevice(pb.DeleteDeviceRequest(scope=EVERYTHING, id=second))
    await eventually(lambda: len(events) == 4)
    changes = [(e.device_id, e.revision) for e in events if e.property_id == "prop_a"]
    assert changes == [(first, 1), (second, 2), ("", 3)]


async def test_only_an_owner_changes_the_homes_hub(rig):
    async def assigned():
        return (await rig.stub.GetHub(pb.GetHubRequest(property_id="prop_a"))).device.id

    def delete(mqtt, **more):
        request = pb.DeleteDeviceRequest(scope=EVERYTHING, id=mqtt.client_id, **more)
        return rig.stub.DeleteDevice(request)

    def rotate(mqtt, **more):
        request = pb.RotateCredentialsRequest(scope=EVERYTHING, id=mqtt.client_id, **more)
        return rig.stub.RotateCredentials(request)

    owner, neighbour = (Scope(permitted_property_ids=[home]) for home in ("prop_a", "prop_b"))
    first, spare = await rig.add("hub"), await rig.add("hub")
    for change in (rotate, delete):
        for elsewhere in (neighbour, Scope()):
            assert await refusal(change(first, owner_scope=elsewhere)) == (403, "")
        await change(spare, owner_scope=Scope())
    assert await assigned() == first.client_id
    assert (await rig.connect(first)).admitted

    for change in (rotate, delete):
        await change(first, owner_scope=owner)
    installers = await rig.add("hub", owner_scope=neighbour)
    assert not await assigned()
    assert "An owner can assign it" in (await rig.get(installers)).explanation
    assert (await rig.add("hub", owner_scope=owner)).client_id == await assigned()


async def test_a_repeated_creation_gives_the_same_device_and_password(rig):
    def add(**more):
        return rig.add(idempotency_key="ada:1", **more)

    first, repeat = await asyncio.gather(add(), add())
    assert first == repeat
    assert (await add(home="prop_b")).client_id != first.client_id
    assert await refusal(add(name="Another")) == (409, "Idempotency-Key")
    assert (await rig.connect(first)).admitted
    assert await add() == first

    await rig.stub.RotateCredentials(
        pb.RotateCredentialsRequest(scope=EVERYTHING, id=first.client_id)
    )
    assert await refusal(add()) == (409, "Idempotency-Key")
    assert len((await rig.stub.ListDevices(pb.ListDevicesRequest(property_id="prop_a"))).items) == 1


async def test_a_deleted_home_keeps_only_its_hub_and_only_until_the_receipt(rig, monkeypatch):
    (hub, hubs_client), (lamp, lamps_client) = await rig.online("hub"), await rig.online()
    _, mute_hubs_client = await rig.online("hub", home="prop_b")
    await rig.announce(PropertyDeleted(property_id="prop_a"))
    await rig.announce(PropertyChanged(property_id="prop_a", revision=9, time_zone="UTC"))
    await eventually(lambda: lamps_client.ended)
    assert await refusal(rig.get(lamp)) == await refusal(rig.add()) == (404, "")
    assert not hubs_client.ended
    assert not mute_hubs_client.ended

    monkeypatch.setattr(event_handlers, "WAIT_FOR_RECEIPT", 0.1)
    await rig.announce(PropertyDeleted(property_id="prop_b"))
    await rig.announce(HubEmptied(property_id="prop_a", device_id=hub.client_id))
    await eventually(lambda: hubs_client.ended and mute_hubs_client.ended)
    assert not (await rig.stub.GetFleet(pb.GetFleetRequest())).items


async def test_the_broker_retains_nothing_of_a_deleted_homes_device_not_even_its_will(rig):
    mqtt = await rig.add()
    firmware = await rig.connect(mqtt, will=("availability", "offline"))
    firmware.say("telemetry", '{"ssid": "Anna"}', retain=True)

    async def retained():
        under = f"$MQTT.rmsgs.{mqtt.topic_prefix.replace('/', '.')}.>"
        stream = await rig.bus.jetstream().stream_info("$MQTT_rmsgs", subjects_filter=under)
        return stream.state.subjects

    async def is_forgotten():
        return firmware.ended and not await retained()

    await eventually(retained)
    await rig.announce(PropertyDeleted(property_id="prop_a"))
    await eventually(is_forgotten)


async def test_a_relay_speaks_only_for_its_own_hubs_and_hosting_picks_the_voice(rig):
    relay, stranger = await rig.add("relay"), await rig.add("hub")
    hub, hubs_client = await rig.online("hub", relay_id=relay.client_id)
    hubs_client.say("voice", '{"listening": false}')
    before = await rig.until(hub, lambda device: device.voice == pb.VOICE_MUTED)

    relays_client = await rig.connect(relay)
    relays_client.client.publish(f"{stranger.topic_prefix}/availability", "online")
    relays_client.client.publish(f"{hub.topic_prefix}/telemetry", "{}")
    for target in (stranger, hub):
        relays_client.say(f"voice/{target.client_id}", '{"listening":true,"roomEnabled":false}')
    await rig.until(relay, "online")
    assert await rig.get(hub) == before

    changed = {"property_id": "prop_a", "time_zone": "Asia/Tokyo"}
    await rig.announce(PropertyChanged(revision=2, hosting=HOSTING_SELF_HOSTED, **changed))
    await rig.announce(PropertyChanged(revision=1, **changed))
    await rig.until(hub, lambda device: device.voice == pb.VOICE_OFF_FOR_ROOM)
    relays_client.client.publish(f"{hub.topic_prefix}/availability", "online")
    after = await rig.until(hub, lambda device: device.last_seen != before.last_seen)
    assert after.voice == pb.VOICE_OFF_FOR_ROOM
    assert f"Last seen {(after.last_seen.ToDatetime().hour + 9) % 24:02}:" in after.explanation
    unheard = await rig.get(stranger)
    assert (unheard.reason, unheard.HasField("voice")) == ("never_heard", False)

    release = pb.UpdateDeviceRequest(scope=EVERYTHING, id=hub.client_id, relay_id="")
    await rig.stub.UpdateDevice(release)
    await eventually(lambda: relays_client.ended)
