from datetime import timedelta

import pytest

from hearthbeat.common.v1.common_pb2 import STATUS_NOT_HEARD_FROM, STATUS_OFFLINE, STATUS_ONLINE
from hearthbeat.ingest.v1.ingest_pb2 import Device, DeviceDeleted, DeviceStatusChanged
from hearthbeat_chassis import times
from tests.liveness.peers import HOME, lamp
from tests.support.waiting import eventually


@pytest.fixture
def database_kind():
    return "sqlite"


def became(status, id, name, ago=0):
    device = Device(id=id, property_id=HOME, name=name, status=status)
    at = times.to_timestamp(times.now() - timedelta(seconds=ago))
    return DeviceStatusChanged(device=device, at=at)


async def test_a_hub_with_40_things_that_loses_power_and_returns_is_two_notifications(
    home, hub, ingest
):
    listed = [lamp(f"lamp {n}") for n in range(40)]
    await hub.list_things(*listed)
    await home.announce(became(STATUS_ONLINE, hub.id, "Hub"))
    await home.refresh()

    hub.mute, ingest.status = True, STATUS_OFFLINE
    down = became(STATUS_OFFLINE, hub.id, "Hub")
    await home.announce(down, down)
    await home.refresh()
    await eventually(home.notifications)

    hub.mute, ingest.status = False, STATUS_ONLINE
    await hub.list_things(*listed)
    await home.refresh()
    await home.announce(became(STATUS_ONLINE, hub.id, "Hub"), down)
    await eventually(lambda: len(home.notifications()) > 1)
    assert home.notifications() == [
        (
            "offline",
            "Hub is offline. The 40 things behind the hub cannot be reached until it is back.",
        ),
        ("recovered", "Hub is back online."),
    ]


async def test_suspects_are_refreshed_and_those_that_fail_are_named_together_by_room(home, hub):
    await hub.list_things(*map(lamp, ["Desk", "Ceiling", "Porch", "Fine", "Spare"]))
    await home.room("Study", "Desk", "Ceiling")
    await home.edit("Spare", enabled=False)
    hub.dead = {"Desk", "Ceiling", "Porch", "Spare"}
    await hub.report(suspects=[*hub.dead, "Fine"])
    [(kind, text)] = await eventually(home.notifications)
    assert kind == "offline"
    assert text.startswith("3 things are offline. Study: Ceiling, Desk. Elsewhere: Porch.")
    assert hub.reads == {"Desk": 2, "Ceiling": 2, "Porch": 2, "Fine": 1}

    await hub.report({"Desk": {"light.on": True}})
    await eventually(lambda: len(home.notifications()) > 1)
    assert home.notifications()[1:] == [("recovered", "Desk (Study) is back online.")]


async def test_the_platforms_own_outage_and_a_deleted_device_notify_nobody(home):
    await home.announce(
        became(STATUS_ONLINE, "dev_well", "Well"),
        became(STATUS_NOT_HEARD_FROM, "dev_well", "Well"),
        became(STATUS_ONLINE, "dev_well", "Well"),
        DeviceDeleted(property_id=HOME, device_id="dev_gone"),
        became(STATUS_OFFLINE, "dev_gone", "Gone", ago=5),
        became(STATUS_OFFLINE, "dev_dead", "Dead"),
    )
    assert await eventually(home.notifications) == [("offline", "Dead is offline.")]
