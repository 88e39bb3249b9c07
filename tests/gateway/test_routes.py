"""What the gateway itself adds to a call, seen on the real platform."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.gateway.calls import refusal
from tests.gateway.world import LAMP, ROUTINE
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


@pytest.mark.parametrize(
    ("kind", "body"), [("devices", {"name": "Plug", "kind": "tasmota"}), ("routines", ROUTINE)]
)
def test_a_creation_that_is_sent_twice_with_one_key_makes_one(world, kind, body):
    api, path = world.api, f"/properties/{world.new_home()}/{kind}"
    headers = world.callers["installer"] | {"Idempotency-Key": "once"}
    first, second = (api.call("POST", path, body, headers=headers) for _ in range(2))
    assert (first["id"], first.get("mqtt")) == (second["id"], second.get("mqtt"))
    assert len(api.items(path)) == 1
    changed = api.post(path, json=body | {"name": "Another"}, headers=headers)
    assert refusal(changed) == (409, "idempotency_key_reused")


def test_an_installer_gets_the_owners_hub_neither_by_its_key_nor_by_replacing_it(world):
    path, body = f"/properties/{world.new_home()}/devices", {"name": "Hub", "kind": "hub"}
    owners, installers = (
        world.api.call("POST", path, body, headers=world.callers[role] | {"Idempotency-Key": "1"})
        for role in ("owner", "installer")
    )
    assert owners["mqtt"]["password"] != installers["mqtt"]["password"]
    hub, installer = f"/devices/{owners['id']}", world.callers["installer"]
    for method, path in (("DELETE", hub), ("POST", f"{hub}/credentials")):
        assert refusal(world.api.request(method, path, headers=installer)) == (403, "owner_needed")
