"""The audit log, `Idempotency-Key`, export and erasure, on the real platform."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

import httpx
import paho.mqtt.client as paho
import pytest

from hearthbeat_chassis.bus import KEEP_MESSAGES
from hearthbeat_gateway.audit.actions import ACTIONS, AuditAction
from hearthbeat_gateway.web.app import HANDLERS
from tests.gateway import leftover_data
from tests.gateway.calls import HOME, PASSWORD, refusal
from tests.gateway.test_permissions import NEEDS, body
from tests.gateway.world import FLAG, LAMP, ROUTINE
from tests.support.platform import Api, hub
from tests.support.processes import free_port
from tests.support.waiting import wait_for

LOCK = {"capabilities": ["lock"]}
UNLOCK = {"set": {"lock.locked": False}}
CREATES = sorted(key for key, handler in HANDLERS.items() if handler.status == 201)
# These handlers need a mail server, a provider or a service that the operator allows.
NOT_SET_UP = {
    "POST /sessions/oidc",
    "POST /users/me/identities",
    "POST /sign-ups/complete",
    "POST /properties/{propertyId}/members/me/targets",
}


def log_of(world, home, **filters):
    path, owner = f"/properties/{home}/audit", world.callers["owner"]
    return world.api.call("GET", path, params=filters, headers=owner)["items"]


def take_jobs(world, home, wait):
    path = f"/developer/v1/properties/{home}/jobs/take"
    return world.api.call("POST", path, {"waitSeconds": wait}, headers=world.callers["live"])[
        "items"
    ]


@contextmanager
def answering(world, home, state):
    """The connector carries out the next job, after which its thing is in this state."""

    def carry_out():
        [job] = take_jobs(world, home, 20)
        path = f"/developer/v1/properties/{home}/jobs/{job['id']}/answer"
        answer = {"outcome": "state", "state": state}
        world.api.call("POST", path, answer, headers=world.callers["live"])

    take_jobs(world, home, 0)
    with ThreadPoolExecutor() as threads:
        done = threads.submit(carry_out)
        yield
        done.result()


def test_every_handler_that_is_not_a_read_has_a_sentence_or_a_reason_for_none():
    assert {key for key in HANDLERS if not key.startswith("GET ")} <= set(ACTIONS) <= set(HANDLERS)
    for key, action in ACTIONS.items():
        if isinstance(action, AuditAction):
            assert re.fullmatch(r"[a-z]+\.[a-z_]+", action.name), key
        else:
            assert key.startswith(("POST", "PUT /developer/")), key


@pytest.fixture(scope="module")
def described(world):
    documents = map(world.api.read, ("/openapi.json", "/developer/v1/openapi.json"))
    return {path: methods for it in documents for path, methods in it["paths"].items()}


def creation(world, key):
    """The path, the body and the caller of a request that this handler accepts."""
    api, is_app = world.api, "/developer/" in key
    home = world.app["sandboxPropertyId"] if is_app else world.home
    template = key.split()[1]
    path = template.format(
        **{it: world.new_id(it, home) for it in re.findall(r"{(\w+)}", template)}
    )
    sent = body(world, key, home, "a repeater")
    if key.endswith("/members"):
        sent["email"] = world.new_user()["email"]
    if key == "POST /password-resets/complete":
        link = api.call("POST", f"/users/{world.new_user()['id']}/password-resets")["link"]
        sent["code"] = link.rpartition("=")[2]
    if key == "POST /invitations/sign-up":
        invited = {"email": "newcomer@example.org", "role": "viewer"}
        link = api.call("POST", f"/properties/{home}/invitations", invited)["link"]
        sent["code"] = link.rpartition("=")[2]
    return path, sent, world.callers["dev" if is_app else "staff"]


def another(sent):
    """A body that differs, and is as valid."""
    for name, other in (("role", "member"), ("password", "another horse"), ("name", "Other")):
        if name in sent:
            return sent | {name: other}
    return sent | next(
        other
        for name, other in (
            ("model", {"model": "Other"}),
            ("claimCode", {"name": "Other"}),
            ("url", {"url": "https://other.invalid/"}),
        )
        if name in sent
    )


@pytest.mark.parametrize("key", CREATES)
def test_a_create_that_is_sent_three_times_at_once_makes_one_thing_and_one_entry(
    world, described, key
):
    api = world.api
    parameters = described[key.split()[1]]["post"]["parameters"]
    assert "Idempotency-Key" in [it["name"] for it in parameters]
    if key in NOT_SET_UP:
        assert HANDLERS[key].gateway_keeps_key
        return
    path, sent, caller = creation(world, key)
    headers, before = caller | {"Idempotency-Key": key}, api.read("/audit?pageSize=1")["items"][0]

    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(lambda _: api.post(path, json=sent, headers=headers), range(3)))
    assert [it.status_code for it in answers] == [201] * 3, [it.text for it in answers]
    # A routine's answer also says how far its installation has come.
    same = [it.json()["id"] if key.endswith("/routines") else it.text for it in answers]
    if key.endswith(("/devices", "/claims")):
        same = [(it.json()["id"], str(it.json().get("mqtt"))) for it in answers]
    assert len(set(same)) == 1
    entry, earlier = api.read("/audit?pageSize=2")["items"]
    assert (entry["action"], entry["result"], earlier) == (ACTIONS[key].name, "done", before)
    if sent and NEEDS[key] != "nothing":
        reused = api.post(path, json=another(sent), headers=headers)
        assert refusal(reused) == (409, "idempotency_key_reused")

    secret = r'"(?:secret|token|password|claimCode|phoneUrl|link)":"([^"]+)"'
    secrets = [it[-32:] for it in re.findall(secret, answers[0].text)]
    files = world.platform.data.glob("*.db*")
    assert leftover_data.in_files(files, [*secrets, PASSWORD]) == set()


def test_a_repeat_gives_nothing_to_another_caller_or_to_one_who_has_lost_the_right(world):
    api, home, user = world.api, world.new_home(), world.new_user()
    world.give_role(home, user, "installer")
    key, theirs = {"Idempotency-Key": "1"}, world.sign_in(user)
    path = f"/people/{world.new_id('personId', home)}/phone"
    first = api.call("POST", path, headers=theirs | key)
    assert api.call("POST", path, headers=key)["phoneUrl"] != first["phoneUrl"]
    world.give_role(home, user, "viewer")
    assert refusal(api.post(path, headers=theirs | key)) == (403, "forbidden")
    api.call("DELETE", f"/properties/{home}/members/{user['id']}")
    assert refusal(api.post(path, headers=theirs | key)) == (404, "not_found")

    made = api.call("POST", "/properties", HOME, headers=theirs | key)
    api.call("DELETE", f"/properties/{made['id']}")
    assert refusal(api.post("/properties", json=HOME, headers=theirs | key)) == (404, "not_found")

    sign_in = {"email": user["email"], "password": PASSWORD}
    api.call("POST", "/sessions", sign_in, headers=key)
    changed = {"password": "another horse", "currentPassword": PASSWORD}
    api.call("PATCH", "/users/me", changed, headers=theirs)
    assert refusal(api.post("/sessions", json=sign_in, headers=key)) == (401, "wrong_credentials")
    assert "horse" not in api.get("/audit").text


def test_an_owner_reads_who_changed_what_in_their_home_even_once_it_is_gone(world):
    api, home, installer = world.api, world.new_home(), world.callers["installer"]
    who = world.users["installer"]["email"]
    room = api.call("POST", f"/properties/{home}/rooms", {"name": "Den"}, headers=installer)["id"]
    api.call("PATCH", f"/rooms/{room}", {"name": "Study"}, headers=installer)
    for caller in ("viewer", "neighbour"):
        assert api.delete(f"/rooms/{room}", headers=world.callers[caller]).is_client_error
    api.call("DELETE", f"/rooms/{room}", headers=installer)

    told = [
        f"{who} deleted the room “Study”.",
        f"{who} changed the room “Den”: name “Study”.",
        f"{who} added the room “Den”.",
    ]
    for only in ({"action": "Room"}, {"subjectId": room}, {"actor": f" {who.upper()}"}):
        assert [it["text"] for it in log_of(world, home, **only)] == told
    entries = log_of(world, home)
    assert {it["propertyId"] for it in entries} == {home}
    assert entries[-1]["text"] == "admin@hearthbeat.local (staff) created the home “Home”."
    assert log_of(world, home, since=entries[1]["at"], until=entries[0]["at"]) == [entries[1]]
    token = api.read(f"/properties/{home}/audit?pageSize=2")["nextPageToken"]
    assert log_of(world, home, pageToken=token) == entries[2:]

    api.call("DELETE", f"/properties/{home}")
    deletion, *kept = api.read(f"/audit?propertyId={home}")["items"]
    assert (deletion["action"], deletion["subjectName"], kept) == ("home.deleted", "Home", entries)


def test_the_next_owner_of_a_device_reads_nothing_of_the_last_and_the_reverse(world):
    api, first, second = world.api, world.new_home(), world.new_home()
    [made] = world.new_batch()["items"]
    claim = {"claimCode": made["claimCode"]}
    api.call("POST", f"/properties/{first}/claims", claim | {"name": "Sold"})
    api.call("POST", f"/devices/{made['id']}/release")
    with connected(made["mqtt"]):
        path, bought = f"/properties/{second}/claims", claim | {"name": "Bought"}
        wait_for(lambda: api.post(path, json=bought).is_success, interval=0.5)

    def said(home):
        return [(it["action"], it["subjectName"]) for it in log_of(world, home, action="device")]

    assert said(first) == [("device.released", "Sold"), ("device.claimed", "Sold")]
    assert said(second) == [("device.claimed", "Bought")]


def test_each_way_of_working_a_lock_leaves_an_entry_with_the_locks_answer(world):
    api, home, member = world.api, world.home, world.callers["member"]
    who, ids = world.users["member"]["email"], world.declare(world.home, Door=LOCK, Lamp=LAMP)
    room = api.call("POST", f"/properties/{home}/rooms", {"name": "Hall"})["id"]
    api.call("PATCH", f"/endpoints/{ids['Door']}", {"roomId": room})
    for index, path in enumerate(
        (f"/endpoints/{ids['Door']}", f"/rooms/{room}", f"/properties/{home}")
    ):
        wanted = {"lock.locked": index == 1}
        with answering(world, home, wanted):
            api.call("POST", f"{path}/commands", {"set": wanted}, headers=member)
    with answering(world, home, {"light.on": True}):
        api.call("POST", f"/endpoints/{ids['Lamp']}/commands", {"set": {"light.on": True}})
    assert api.post(f"/endpoints/{ids['Lamp']}/commands", json=UNLOCK, headers=member).is_error

    step = {"kind": "thing", "thingId": ids["Door"], "set": {"lock.locked": True}}
    inner = api.new_routine(home, name="Bolt", do=[step])
    outer = api.new_routine(home, name="Night", do=[{"kind": "routine", "routineId": inner}])
    with answering(world, home, step["set"]):
        run = api.call("POST", f"/routines/{outer}/run", headers=member)["id"]
    api.finished(run)

    staff = "admin@hearthbeat.local (staff)"
    assert [it["text"] for it in reversed(log_of(world, home, lock=True))] == [
        f"{who} commanded “Door”: unlock. “Door”: confirmed.",
        f"{who} commanded the room “Hall”: lock. “Door”: confirmed.",
        f"{who} commanded all of “Home”: unlock. “Door”: confirmed.",
        f"{who} commanded “Lamp”: unlock. It was refused.",
        f"{staff} saved the new routine “Bolt”, which works a lock.",
        f"{staff} saved the new routine “Night”, which works a lock.",
        f"{who} started the routine “Night”, which works a lock. “Door”: confirmed.",
    ]
    assert len(log_of(world, home, subjectId=ids["Lamp"])) == 1


@contextmanager
def connected(mqtt, **options):
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, mqtt["clientId"], **options)
    client.username_pw_set(mqtt["username"], mqtt["password"])
    client.connect("127.0.0.1", urlsplit(mqtt["url"]).port)
    client.loop_start()
    try:
        wait_for(client.is_connected)
        yield client
    finally:
        client.disconnect()
        client.loop_stop()


MARK = "Quokka"


def fill(world, theirs, home):
    """Puts the mark into everything that a home can hold."""
    here, marked = f"/properties/{home}", {"name": f"{MARK} one"}
    theirs.call("POST", f"{here}/rooms", marked)
    theirs.call("POST", f"{here}/invitations", {"email": f"{MARK}@invited.org", "role": "viewer"})
    theirs.call("POST", "/tokens", marked, headers={"Idempotency-Key": "1"})
    theirs.call("PUT", f"{here}/connectors/{world.app['id']}")
    world.api.call(
        "PUT", f"{here}/notification-targets", {"urls": [f"json://127.0.0.1:{free_port()}/{MARK}"]}
    )
    [factory] = world.new_batch()["items"]
    theirs.call("POST", f"{here}/claims", {"claimCode": factory["claimCode"]} | marked)
    world.declare(home, **{f"{MARK}-lamp": LAMP})
    text = FLAG | marked | {"type": "text", "initial": f"{MARK} first"}
    variable = theirs.call("POST", f"{here}/variables", text)["id"]
    phone = theirs.call("POST", f"{here}/people", {"name": f"{MARK} two"})["phoneUrl"]
    theirs.post(phone, content=f"{MARK} gym").raise_for_status()

    mqtt = theirs.new_device(home, "generic", f"{MARK} plug")["mqtt"]
    with connected(mqtt, clean_session=False) as device:
        said = f'{{"ssid": "{MARK}"}}'
        device.publish(f"{mqtt['topicPrefix']}/telemetry", said, 1, retain=True).wait_for_publish()

    do = [
        {"kind": "thing", "thingId": variable, "set": {"variable.value": f"{MARK} second"}},
        {"kind": "notify", "text": f"{MARK} says hello"},
    ]
    routine = theirs.new_routine(home, name=f"{MARK} before", do=do)
    assert (
        theirs.finished(theirs.call("POST", f"/routines/{routine}/run")["id"])["status"]
        == "succeeded"
    )
    theirs.call("PATCH", f"/routines/{routine}", {"name": f"{MARK} after"})
    request = {
        "kind": "http",
        "url": "https://api.invalid/",
        "headers": {"Authorization": "s3cr3t"},
    }
    theirs.call("POST", f"{here}/routines", ROUTINE | {"name": f"{MARK} out", "do": [request]})
    hub_id = theirs.read(f"{here}/hub")["deviceId"]
    wait_for(lambda: '"status":"online"' in theirs.get(f"/devices/{hub_id}/history").text)
    wait_for(lambda: "says hello" in theirs.get(f"{here}/notifications").text)


def test_a_customer_exports_all_that_is_theirs_and_erasing_them_leaves_none_of_it(world, tmp_path):
    api, data = world.api, world.platform.data
    user = api.call("POST", "/users", {"email": f"{MARK}@example.org", "password": PASSWORD})
    theirs = Api(world.platform.url, "")
    theirs.headers.update(world.sign_in(user))
    home = theirs.new_home(f"{MARK} house", address=f"1 {MARK} Road", latitude=12.345678)
    marks = [MARK, "12.345678", user["id"]]

    visited = world.new_home()
    world.give_role(visited, user, "installer")
    theirs.call("POST", f"/properties/{visited}/rooms", {"name": "Not theirs"})
    guest = api.call(
        "POST", f"/properties/{visited}/people", {"name": "Guest", "userId": user["id"]}
    )
    theirs.post(guest["phoneUrl"], content=f"{MARK} clinic").raise_for_status()

    with closing(theirs), hub(tmp_path / "hub", theirs.new_device(home, "hub"), free_port()):
        fill(world, theirs, home)
        answer = theirs.get("/users/me/export")
        exported = answer.json()
        own, others = exported["homes"]
        assert (exported["account"]["id"], own["address"]) == (user["id"], f"1 {MARK} Road")
        lists = ("members", "invitations", "connectors", "rooms", "notifications", "audit")
        assert all(own[name] for name in lists)
        assert [it["name"] for it in exported["apiTokens"]] == [f"{MARK} one"]
        devices = {it["name"]: it for it in own["devices"]}
        assert devices[f"{MARK} plug"]["telemetry"] == {"ssid": MARK}
        assert devices["hub"]["history"][0]["status"] == "online"
        [variable] = [it for it in own["endpoints"] if it["variable"]]
        [values] = variable["pastReadings"]
        assert [it["value"] for it in values["items"]] == [f"{MARK} first", f"{MARK} second"]
        assert [len(it["runs"]) for it in own["routines"]] == [1, 0]
        assert "s3cr3t" not in answer.text
        assert [it["name"] for it in others["endpoints"]] == ["Guest"]
        assert "rooms" not in others

        assert {it.partition(".")[0] for it in leftover_data.in_tables(data, marks)} == set(
            leftover_data.SERVICES
        )
        assert leftover_data.in_files((tmp_path / "hub").rglob("*"), marks)

        assert refusal(theirs.delete("/users/me")) == (409, "last_owner")
        world.give_role(home, world.users["viewer"], "viewer")
        assert refusal(theirs.delete("/users/me?homes=delete")) == (409, "home_shared")
        theirs.call("DELETE", f"/properties/{home}/members/{world.users['viewer']['id']}")
        theirs.call("DELETE", "/users/me?homes=delete")

        def left():
            files = [*data.glob("*.db*"), *(tmp_path / "hub").rglob("*")]
            return leftover_data.in_tables(data, marks) | leftover_data.in_files(files, marks)

        with suppress(AssertionError):
            wait_for(lambda: not left(), 40, interval=1)
        assert left() == set()

    # Events go once every service has read them.
    limits = leftover_data.in_broker(data, [MARK])
    assert {limit for name, limit in limits.items() if name != "EVENTS"} == {
        KEEP_MESSAGES.total_seconds()
    }
    assert api.read(f"/endpoints/{guest['id']}/readings?field=person.place")["items"] == []
    assert log_of(world, visited, action="room")[0]["text"] == (
        "An erased account added the room “Not theirs”."
    )
    assert api.read("/audit?action=user.erased")["items"][0]["result"] == "done"


def test_a_lock_command_has_its_entry_even_if_the_platform_dies_before_the_answer(world):
    """This test leaves the module's platform dead, so it comes last."""
    home = world.new_home()
    path = f"/endpoints/{world.declare(home, Door=LOCK)['Door']}/commands"
    take_jobs(world, home, 0)
    with ThreadPoolExecutor() as threads:
        sent = threads.submit(world.api.post, path, json=UNLOCK, headers=world.callers["member"])
        assert take_jobs(world, home, 20)
        world.platform.kill()
        assert isinstance(sent.exception(), httpx.TransportError)
    with closing(sqlite3.connect(world.platform.data / "gateway.db")) as database:
        query = "SELECT user_id, result FROM audit_entries WHERE lock AND property_id = ?"
        entries = database.execute(query, [home]).fetchall()
    assert entries == [(world.users["member"]["id"], "unknown")]
