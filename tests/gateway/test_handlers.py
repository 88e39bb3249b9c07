"""What the gateway itself adds to a call, seen on the real platform."""

import csv
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.client.user import User
from tests.gateway.calls import refusal
from tests.gateway.world import LAMP, ROUTINE
from tests.support.platform import hub
from tests.support.processes import free_port
from tests.support.waiting import wait_for


def test_in_a_patch_null_clears_a_field_and_leaving_it_out_keeps_it(world):
    api, home = world.api, world.new_home()
    relay = api.new_device(home, "relay")["id"]
    device = f"/devices/{api.new_device(home, 'hub', graceSeconds=30, relayId=relay)['id']}"
    lamp, room = f"/endpoints/{world.new_thing(home)}", world.new_id("roomId", home)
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


def test_a_page_may_hold_a_thousand_and_a_home_two_thousand_things(world):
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


def test_a_batch_comes_as_csv_and_again_only_for_its_own_key(world):
    api, key = world.api, {"Idempotency-Key": "1"}
    body = {"model": "Plug", "kind": "node", "serials": ["007", "=1+1", 'a,"b"']}
    made = api.call("POST", "/batches", body, headers=key)["items"]
    again = api.post("/batches", json=body, headers=key | {"Accept": "text/csv"})
    assert (again.status_code, again.headers["cache-control"]) == (201, "no-store")
    rows = list(csv.DictReader(again.text.splitlines()))
    assert [row["serial"] for row in rows] == ["007", "'=1+1", 'a,"b"']
    assert [(row["claimCode"], row["password"]) for row in rows] == [
        (it["claimCode"], it["mqtt"]["password"]) for it in made
    ]
    assert api.read(f"/devices/{made[0]['id']}")["propertyId"] is None
    assert refusal(api.post("/batches", json=body)) == (409, "serial_taken")
    for serials in ([], ["1.23E+11"], ["a\nb"], [str(n) for n in range(10_001)]):
        refused = api.post("/batches", json=body | {"serials": serials})
        assert refusal(refused) == (422, "invalid_field")

    secrets = [
        made[0]["mqtt"]["password"],
        made[0]["claimCode"],
        made[0]["claimCode"].replace("-", ""),
    ]
    stored = b"".join(file.read_bytes() for file in world.platform.data.glob("*.db*"))
    assert made[0]["id"].encode() in stored
    assert [it for it in secrets if it.encode() in stored or it in world.platform.output()] == []


def test_wrong_codes_are_limited_and_right_ones_are_not_counted(world):
    api, user = world.api, world.new_user()
    world.give_role(world.home, user, "installer")
    them = world.sign_in(user)

    def claim(code):
        path = f"/properties/{world.home}/claims"
        return api.post(path, json={"claimCode": code}, headers=them)

    first, second = (world.new_batch()["items"][0]["claimCode"] for _ in "ab")
    assert claim(f" {first.lower().replace('-', ' ')} ").status_code == 201
    assert refusal(claim(first)) == (409, "already_claimed")
    assert {refusal(claim(f"{n}" * 20)) for n in range(10)} == {(404, "unknown_claim_code")}
    assert refusal(claim(second)) == (429, "rate_limited")
    assert world.sign_in(user)


def test_a_resold_hub_takes_nothing_of_its_first_home_to_the_second(world, tmp_path):
    api = world.api
    user = User(tmp_path, HEARTHBEAT_URL=world.platform.url, HEARTHBEAT_TOKEN=world.platform.token)
    (tmp_path / "march.csv").write_text("Serial;Colour\r\n00042;red\r\n")
    adding = ["batch", "add", tmp_path / "march.csv", "--model", "Box", "--kind", "hub", "--out"]
    # As after a first try whose answer was lost.
    (tmp_path / "made").mkdir()
    (tmp_path / "made" / "unfinished").write_text("first try")
    box = {"model": "Box", "kind": "hub", "serials": ["00042"]}
    [lost] = api.call("POST", "/batches", box, headers={"Idempotency-Key": "first try"})["items"]
    user(*adding, tmp_path / "made")
    assert "holds a batch already" in user(*adding, tmp_path / "made", exits=2)
    assert "already: 00042" in user(*adding, tmp_path / "other", exits=5)
    assert (tmp_path / "made" / "devices.csv").stat().st_mode & 0o077 == 0
    [made], [label] = (
        csv.DictReader((tmp_path / "made" / name).read_text().splitlines())
        for name in ("devices.csv", "labels.csv")
    )
    assert (made["id"], label["claimCode"]) == (lost["id"], lost["claimCode"])
    first, second, folder = api.new_home(), api.new_home(), tmp_path / "hub"
    claiming = ["device", "claim", label["link"], "--home"]

    def holds_the_routine():
        return any(b"Anna wakes" in file.read_bytes() for file in folder.glob("*.sqlite3*"))

    def has_forgotten():
        return (api.read(f"/devices/{made['id']}")["telemetry"] or {}).get("forgotten")

    with hub(folder, {"mqtt": made}, free_port()):
        assert "Added Box 00042" in user(*claiming, first)
        api.new_routine(first, name="Wake", do=[{"kind": "notify", "text": "Anna wakes"}])
        (old_page := folder / f"{made['id']}.journal" / "old").parent.mkdir(exist_ok=True)
        old_page.touch()
        assert holds_the_routine()
        user("device", "release", "box 00042", "--home", first)
        wait_for(has_forgotten)
        assert not holds_the_routine()
        assert not old_page.exists()
        assert "switch it off and on" in user(*claiming, second, exits=5)
    with hub(folder, {"mqtt": made}, free_port()):
        claims, code = f"/properties/{second}/claims", {"claimCode": made["claimCode"]}
        wait_for(lambda: api.post(claims, json=code).is_success)
        routine = api.new_routine(second, **ROUTINE | {"do": [{"kind": "notify", "text": "Ben"}]})
        assert (
            api.finished(api.call("POST", f"/routines/{routine}/run")["id"])["status"]
            == "succeeded"
        )
    assert api.read(f"/properties/{first}/hub")["deviceId"] is None
    assert "Ben" not in api.get(f"/properties/{first}/notifications").text
    assert not holds_the_routine()
