"""What liveness announces of things, for webhooks."""

import pytest

from hearthbeat.liveness.v1.thing_events_pb2 import ThingEvent, ThingEvents
from tests.liveness.peers import lamp

DETECTOR = {"address": "smoke", "name": "Hall", "capabilities": ["sensor"], "sleepy": True}


@pytest.fixture
def database_kind():
    return "sqlite"


async def told(played):
    return [
        (ThingEvent.Kind.Name(event.kind).removeprefix("KIND_").lower(), event.field)
        for announced in await played.announced(ThingEvents)
        for event in announced.events
    ]


async def test_a_thing_is_not_announced_for_reports_old_state_or_its_hubs_outage(played, clock):
    await played.lists(lamp("desk"))
    for on in (True, False):
        await played.reports("desk", {"light.on": on})
    clock.advance(minutes=20)
    await played.passes(5)
    await played.reports("desk", {"light.on": True})
    await played.hub_is("offline")
    await played.passes(60)
    await played.hub_is("online")
    await played.reports("desk", {"light.on": False})
    [first] = await played.announced(ThingEvents)
    assert [(it.name, it.device_id, it.kind) for it in first.events] == [
        ("desk", "hub_one", ThingEvent.KIND_ONLINE)
    ]


async def test_a_thing_that_is_found_dead_is_announced_once_and_so_is_its_return(played, clock):
    await played.lists(DETECTOR)
    await played.reports("smoke", {"sensor.smoke": False})
    clock.advance(days=2)
    for _ in range(2):
        await played.hub_says("states", reports=[], silent=["smoke"])
    await played.reports("smoke", {"sensor.smoke": False})
    assert [kind for kind, _ in await told(played)] == ["online", "offline", "online"]


async def test_an_alarm_is_raised_once_and_cleared_only_by_its_own_report(played):
    await played.lists(DETECTOR)
    for smoke in (True, True, False, False, True):
        await played.reports("smoke", {"sensor.smoke": smoke})
    await played.edit("smoke", enabled=False)
    raised, cleared = ("alarm_raised", "sensor.smoke"), ("alarm_cleared", "sensor.smoke")
    assert await told(played) == [("online", ""), raised, cleared, raised]
