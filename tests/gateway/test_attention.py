"""Merging the services' lists, and the list on the real platform."""

from hearthbeat.common.v1.common_pb2 import Attention
from hearthbeat.ingest.v1.ingest_pb2 import Device
from hearthbeat_gateway.attention import merged
from tests.support.waiting import wait_for

ONLINE, OFFLINE = (
    Device(id="Hub", name="Hub", status=f"STATUS_{it}") for it in ("ONLINE", "OFFLINE")
)


def item(severity, subject, name, reason):
    return Attention(
        severity=f"SEVERITY_{severity.upper()}",
        subject=f"SUBJECT_{subject.upper()}",
        subject_id=name,
        name=name,
        reason=reason,
        explanation=f"{name}.",
    )


PLUG = item("fault", "device", "A plug", "offline")
HUB = item("fault", "device", "Hub", "offline")
ROUTE = item("fault", "device", "Hub", "zigbee2mqtt_offline")
SMOKE = item("alarm", "endpoint", "Smoke", "alarm")
BATTERY = item("warning", "endpoint", "Smoke", "low_battery")
BROKEN = item("fault", "routine", "Broken", "missing_thing")
WAITING = [item("warning", "routine", name, "awaiting_receipt") for name in "abc"]


def test_the_worst_comes_first_and_the_hub_leads_its_equals():
    items = merged(ONLINE, [PLUG], [BATTERY, ROUTE, SMOKE], [BROKEN])
    assert items == [SMOKE, ROUTE, PLUG, BROKEN, BATTERY]


def test_an_offline_hub_is_told_once_and_hides_no_other_cause():
    items = merged(OFFLINE, [PLUG, HUB], [ROUTE, SMOKE], [*WAITING, BROKEN])
    assert items == [SMOKE, HUB, PLUG, BROKEN]


def test_a_hub_and_its_copy_are_one_cause_whatever_each_says_of_itself():
    doubled = item("fault", "device", "Hub", "credentials_shared")
    assert merged(ONLINE, [doubled], [ROUTE, SMOKE], []) == [SMOKE, doubled]


def test_nothing_is_hidden_behind_a_cause_that_is_not_listed():
    assert merged(OFFLINE, [], [ROUTE], WAITING[:1]) == [ROUTE, WAITING[0]]


def test_a_hub_that_lacks_the_latest_routines_stands_for_them():
    behind = item("fault", "device", "Hub", "out_of_sync")
    behind.name, behind.explanation = "The hub", "It runs the old ones."
    (only,) = merged(ONLINE, [], [], [*WAITING, behind])
    assert (only.name, only.reason) == ("Hub", "out_of_sync")
    (only,) = merged(OFFLINE, [HUB], [], [*WAITING, behind])
    assert (only.reason, only.explanation) == ("offline", "Hub. It runs the old ones.")


def test_routines_that_all_wait_for_the_hub_are_one_item():
    (only,) = merged(ONLINE, [], [], WAITING)
    assert only.explanation == "a. The same goes for 2 other routines."


def test_a_home_lists_its_own_alarms_and_routines_until_they_are_mended(world):
    api, live = world.api, world.callers["live"]
    home, other = world.new_home(), world.new_home()
    door = f"/developer/v1/properties/{home}"
    sensor = {"address": "co", "name": "Boiler room", "capabilities": ["sensor"]}
    api.call("PUT", f"{door}/endpoints", {"endpoints": [sensor]}, headers=live)
    routines = [world.new_id("routineId", home) for _ in range(3)]

    def report(found):
        state = {"sensor.carbonMonoxide": found}
        api.call(
            "POST", f"{door}/states", {"states": [{"address": "co", "state": state}]}, headers=live
        )

    def listed(id=home):
        return api.items(f"/properties/{id}/attention")

    report(True)
    alarm, no_hub = listed()
    assert (alarm["severity"], alarm["subject"], alarm["name"]) == (
        "alarm",
        "endpoint",
        "Boiler room",
    )
    assert "carbon monoxide" in alarm["explanation"]
    assert (no_hub["reason"], listed(other)) == ("no_hub", [])
    report(False)
    for id in routines:
        api.call("DELETE", f"/routines/{id}")
    wait_for(lambda: listed() == [])
