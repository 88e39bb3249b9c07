"""What the gateway itself adds to a call, seen on the real platform."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.gateway.world import LAMP
from tests.support.waiting import wait_for


def test_in_a_patch_null_clears_a_field_and_leaving_it_out_keeps_it(world):
    api, home = world.api, world.new_home()
    relay = api.new_device(home, "relay")["id"]
    device = f"/devices/{api.new_device(home, 'hub', graceSeconds=30, relayId=relay)['id']}"
    lamp, room = f"/endpoints/{world.new_endpoint(home)}", world.new_id("roomId", home)
    api.call("PATCH", lamp, {"roomId": room})
    for path, field, value in [
        (device, "graceSeconds", 30),
        (device, "relayId", relay),
        (lamp, "roomId", room),
    ]:
        assert api.call("PATCH", path, {"name": "Renamed"})[field] == value
        assert api.call("PATCH", path, {field: None})[field] is None


def test_a_hub_reads_as_assigned_as_soon_as_it_is_registered(world):
    api, home = world.api, world.new_home()
    path = f"/properties/{home}/hub"
    assert api.read(path)["deviceId"] is None
    first = api.new_device(home, "hub")["id"]
    assert api.read(path)["deviceId"] == first
    second = api.new_device(home, "hub", "Second")["id"]
    assigned = api.call("PUT", path, {"deviceId": second})
    assert (assigned["deviceId"], assigned["inSync"]) == (second, False)


def test_a_page_may_hold_a_thousand_and_a_home_two_thousand_endpoints(world):
    api, home, live = world.api, world.new_home(), world.callers["live"]
    lamps = [LAMP | {"address": f"lamp{number}"} for number in range(2001)]
    path = f"/developer/v1/properties/{home}/endpoints"
    refused = api.put(path, json={"endpoints": lamps}, headers=live)
    assert refused.status_code == 422
    assert "2000" in refused.json()["detail"].replace(",", "")

    api.call("PUT", path, {"endpoints": lamps[:2000]}, headers=live)
    assert len(api.read(f"/properties/{home}/endpoints?pageSize=1000")["items"]) == 1000
    listed = [each["address"] for each in api.items(f"/properties/{home}/endpoints")]
    assert sorted(listed) == sorted(lamp["address"] for lamp in lamps[:2000])


def test_only_an_owner_gives_security_consent(world):
    api, home = world.api, world.new_home()
    panel = {"address": "panel", "name": "Panel", "capabilities": ["security"]}
    path = f"/developer/v1/properties/{home}/endpoints"
    (panel,) = api.call("PUT", path, {"endpoints": [panel]}, headers=world.callers["live"])["items"]
    step = {"kind": "security", "thingId": panel["id"], "mode": "off"}
    routine = {"name": "Disarm", "do": [step], "securityConsent": True}
    saves = [
        api.post(f"/properties/{home}/routines", json=routine, headers=world.callers[role])
        for role in ("installer", "owner")
    ]
    assert [save.status_code for save in saves] == [403, 201]


def test_a_poll_whose_connector_hung_up_takes_no_job(world):
    api, home, live = world.api, world.new_home(), world.callers["live"]
    door = f"/developer/v1/properties/{home}"
    (lamp,) = api.call("PUT", f"{door}/endpoints", {"endpoints": [LAMP]}, headers=live)["items"]
    with pytest.raises(httpx.ReadTimeout):
        api.post(f"{door}/jobs/take", json={"waitSeconds": 25}, headers=live, timeout=1)
    api.read(f"/endpoints/{lamp['id']}")  # By its answer, the hang-up has reached liveness.

    on = {"light.on": True}
    with ThreadPoolExecutor() as threads:
        command = threads.submit(api.call, "POST", f"/endpoints/{lamp['id']}/commands", {"set": on})
        (job,) = wait_for(lambda: api.call("POST", f"{door}/jobs/take", headers=live)["items"], 20)
        reported = {"outcome": "state", "state": on}
        api.call("POST", f"{door}/jobs/{job['id']}/answer", reported, headers=live)
    assert job["operation"] == {"kind": "set", "set": on}
    assert command.result()["result"] == "confirmed"
