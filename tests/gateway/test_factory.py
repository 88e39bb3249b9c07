"""From a spreadsheet to a second owner, with the real platform, command line and hub."""

import csv

from tests.client.user import User
from tests.gateway.calls import refusal
from tests.gateway.world import ROUTINE
from tests.support.platform import hub
from tests.support.processes import free_port
from tests.support.waiting import wait_for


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
    user(*adding, tmp_path / "made")
    assert "holds a batch already" in user(*adding, tmp_path / "made", exits=2)
    assert "already: 00042" in user(*adding, tmp_path / "other", exits=5)
    assert (tmp_path / "made" / "devices.csv").stat().st_mode & 0o077 == 0
    [made], [label] = (
        csv.DictReader((tmp_path / "made" / name).read_text().splitlines())
        for name in ("devices.csv", "labels.csv")
    )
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
