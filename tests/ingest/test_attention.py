"""What is wrong with a device shows on it and in its home's list, with real clients."""

import asyncio
import json

import pytest

from hearthbeat.common.v1.common_pb2 import (
    SEVERITY_FAULT,
    SEVERITY_WARNING,
    NotificationRaised,
    Page,
)
from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat_chassis import times
from hearthbeat_ingest import attention
from hearthbeat_model.reasons import explain
from hearthbeat_model.thing_messages import THINGS_UP, Health, HubTrouble, Report, States
from hearthbeat_model.topics import MAX_PAYLOAD_BYTES, Channel
from hearthbeat_streams.hub_batch import BatchPolicy
from hearthbeat_streams.hub_reader import consume_hubs
from hearthbeat_streams.platform_bus import PlatformBus, event_subject
from tests.ingest.rig import together
from tests.support.waiting import eventually

pytestmark = pytest.mark.parametrize("database_kind", ["postgresql"])


def reasons(device):
    return [trouble.reason for trouble in device.troubles]


async def listed(rig, home):
    return [(item.subject_id, item.reason, item.severity) for item in await rig.attention(home)]


async def shows(rig, mqtt, home, reason, severity=SEVERITY_WARNING):
    device = await rig.until(mqtt, lambda device: reasons(device) == [reason])
    assert device.explanation.endswith(device.troubles[0].explanation)
    assert await listed(rig, home) == [(device.id, reason, severity)]
    return device


async def unheard_refused_and_offline_devices_are_listed_worst_first(rig):
    home = "prop_status"
    await rig.online(home=home)
    unheard, refused = await rig.add(home=home), await rig.add(home=home)
    dead, _ = await rig.online(home=home, grace_seconds=5)
    await rig.connect(refused, password="wrong")
    await rig.until(dead, "offline")
    items = await listed(rig, home)
    assert set(items[:2]) == {
        (dead.client_id, "offline", SEVERITY_FAULT),
        (refused.client_id, "connection_refused", SEVERITY_FAULT),
    }
    assert items[2:] == [(unheard.client_id, "never_heard", SEVERITY_WARNING)]

    await rig.connect(refused)
    device = await rig.until(refused, lambda device: device.last_refusal.resolved)
    assert device.last_refusal.reason == "wrong_password"
    assert "check its topic prefix" in device.explanation


async def a_hub_says_what_its_health_says_until_it_is_well_or_connects_anew(rig):
    hub, firmware = await rig.online("hub", home="prop_health")

    async def state(*troubles):
        health = Health(id="h", troubles=[HubTrouble(reason=reason) for reason in troubles])
        firmware.client.publish(Channel.THINGS.from_hub(hub.client_id), health.encode())
        return await rig.until(hub, lambda device: reasons(device) == list(troubles))

    device = await state("zigbee2mqtt_offline")
    assert device.explanation.endswith(explain("zigbee2mqtt_offline", device.name))
    assert await listed(rig, "prop_health") == []
    await state()
    await state("clock_wrong")
    await rig.connect(hub)
    await rig.until(hub, lambda device: not device.troubles)


async def a_second_hub_says_that_it_runs_nothing_until_it_is_assigned(rig):
    home = "prop_spare"
    (first, _), (second, _) = await rig.online("hub", home=home), await rig.online("hub", home=home)
    assert "Another hub" in (await shows(rig, second, home, "hub_not_assigned")).explanation
    await rig.stub.AssignHub(pb.AssignHubRequest(property_id=home, device_id=second.client_id))
    await shows(rig, first, home, "hub_not_assigned")


async def two_copies_of_a_hub_are_found_out(rig):
    hub, _ = await rig.online("hub", home="prop_copy")
    while not (await rig.get(hub)).troubles:
        await rig.connect(hub)
        await asyncio.sleep(0.3)
    device = await shows(rig, hub, "prop_copy", "credentials_shared", SEVERITY_FAULT)
    assert "copy of its folder" in device.explanation


async def an_oversized_message_shows(rig, home, topic, size):
    hub, firmware = await rig.online("hub", home=home)
    firmware.client.publish(topic.format(id=hub.client_id, prefix=hub.topic_prefix), bytes(size))
    assert "256 KiB" in (await shows(rig, hub, home, "message_too_large")).explanation


async def a_hub_past_its_rate_says_so(rig):
    hub, _ = await rig.online("hub", home="prop_noisy")
    event = pb.HubHeldBack(device_id=hub.client_id, at=times.to_timestamp(times.now()))
    async with PlatformBus.connect("test", rig.broker.settings("sqlite:///unused")) as connection:
        await connection.store(event_subject(pb.HubHeldBack), event.SerializeToString(), {})
    assert "100 messages a second" in (await shows(rig, hub, "prop_noisy", "held_back")).explanation


async def an_unreadable_heartbeat_shows_until_a_good_one(rig):
    mqtt, firmware = await rig.online(home="prop_beat")
    firmware.say("telemetry", json.dumps({"log": "x" * 9000}))
    await shows(rig, mqtt, "prop_beat", "heartbeat_unreadable")
    firmware.say("telemetry", "{}")
    await rig.until(mqtt, lambda device: not device.troubles)


async def a_long_list_is_cut_and_counts_the_rest(rig):
    for _ in range(attention.MOST_LISTED + 2):
        await rig.add(home="prop_many")
    hub = await rig.add("hub", home="prop_many")
    first, *others, rest = await rig.attention("prop_many")
    assert (first.subject_id, len(others)) == (hub.client_id, attention.MOST_LISTED - 1)
    assert (rest.reason, rest.explanation[:14]) == ("more_devices", "3 more devices")


async def test_each_trouble_shows_on_its_device_and_a_mishap_is_told_once(rig):
    notifications = await rig.watch(NotificationRaised)
    await together(
        unheard_refused_and_offline_devices_are_listed_worst_first(rig),
        a_hub_says_what_its_health_says_until_it_is_well_or_connects_anew(rig),
        a_second_hub_says_that_it_runs_nothing_until_it_is_assigned(rig),
        two_copies_of_a_hub_are_found_out(rig),
        an_oversized_message_shows(rig, "prop_big", "{prefix}/telemetry", 5_000_000),
        an_oversized_message_shows(rig, "prop_big_hub", "things/{id}", MAX_PAYLOAD_BYTES + 1),
        an_unreadable_heartbeat_shows_until_a_good_one(rig),
        a_hub_past_its_rate_says_so(rig),
        a_long_list_is_cut_and_counts_the_rest(rig),
    )
    await eventually(lambda: len(notifications) >= 3)
    told = sorted(notification.property_id for notification in notifications)
    assert told == ["prop_big", "prop_big_hub", "prop_copy"]


async def test_what_a_service_sets_aside_shows_and_is_replayed_with_its_own_time(rig, database_url):
    hub, firmware = await rig.online("hub")
    mended, handled = False, []

    async def handle(batch):
        if not mended:
            raise ValueError
        handled.extend(batch)

    async def kept():
        items, token = [], ""
        while True:
            page = await rig.stub.ListSetAside(
                pb.ListSetAsideRequest(page=Page(size=2, token=token))
            )
            items, token = [*items, *page.items], page.next_page_token
            if not token:
                return items

    async def replay(items):
        requests = [pb.ReplaySetAsideRequest(id=item.id) for item in items]
        return [(await rig.stub.ReplaySetAside(request)).result for request in requests]

    states = States(id="s", reports=[Report(address="lamp", state={})])
    at_the_limit = states.encode().ljust(MAX_PAYLOAD_BYTES - 100)
    async with PlatformBus.connect("test", rig.broker.settings(database_url)) as connection:
        service = asyncio.create_task(
            consume_hubs(connection, "test", Channel.THINGS, THINGS_UP, handle, BatchPolicy())
        )
        for payload in (at_the_limit, Health(id="h").encode(), b"not JSON", b"not JSON"):
            firmware.client.publish(Channel.THINGS.from_hub(hub.client_id), payload)
        await rig.until(hub, lambda device: "3 messages" in device.explanation)
        await shows(rig, hub, "prop_a", "message_set_aside")
        items = await kept()
        assert [(item.service, item.device_id) for item in items] == [("test", hub.client_id)] * 3

        assert await replay(items[:1]) == ["failed"]
        mended = True
        assert await replay(items) == ["replayed", "outdated", "failed"]
        assert [(each.message, each.hub_id) for each in handled] == [(states, hub.client_id)]
        assert handled[0].at.replace(tzinfo=None) == items[0].received_at.ToDatetime()
        assert await replay(items[:1]) == ["gone"]

        firmware.client.publish(f"things/{hub.client_id}", b'{"type":"health","id":"\\ud800\xff"}')
        await eventually(lambda: len(handled) == 2)
        service.cancel()
    assert await kept() == items[2:]
    assert reasons(await rig.get(hub)) == ["message_set_aside"]
    await rig.stub.DiscardSetAside(pb.DiscardSetAsideRequest(id=items[2].id))
    assert (await kept(), await listed(rig, "prop_a")) == ([], [])
