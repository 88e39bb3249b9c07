"""Every handler, with every kind of caller, on the real platform."""

import re

import pytest

from hearthbeat_gateway.permissions import APPLICATION, DEVELOPER
from hearthbeat_gateway.web.app import HANDLERS
from tests.gateway.calls import HOME, PASSWORD, bearer, refusal
from tests.gateway.world import FLAG, LAMP, ROLES, ROUTINE
from tests.support.waiting import wait_for

NEEDS = {**APPLICATION, **DEVELOPER}
APPS = ("dev", "live", "other_live")
LEAST_ROLE = {"view": "viewer", "control": "member", "manage": "installer", "owner": "owner"}

NOT_THEIR_OWN = [
    f"There is no such {it}." for it in ("sign-in", "API token", "notification target")
]


def expected_refusal(key, caller, in_sandbox):
    """The status that this caller must get, or None where they are let through."""
    need, names_a_home = NEEDS[key], "{propertyId}" in key or key.endswith("/match")
    if need in ("nothing", "phone"):
        return None
    if caller == "nobody" or (caller in APPS) != (key in DEVELOPER):
        return 401
    if caller in APPS:
        elsewhere = names_a_home and caller != ("dev" if in_sandbox else "live")
        if need == "sandbox" and caller != "dev" and not (elsewhere and "{propertyId}" in key):
            return 403
        return 404 if elsewhere else None
    if caller == "staff" or need == "signed_in":
        return None
    if caller == "neighbour":
        return 403 if need == "staff" and not names_a_home else 404
    return 403 if need == "staff" or ROLES.index(caller) < ROLES.index(LEAST_ROLE[need]) else None


def body(world, key, home, caller):
    """A body that the handler accepts."""
    viewer = world.users["viewer"]["email"]
    if key.endswith("/pairing"):
        return {"seconds": 60}
    if key.endswith("/rehearsals"):
        return {"routineId": world.new_id("routineId", home)}
    if key == "POST /batches":
        return world.batch_body()
    if key.endswith("/claims"):
        return {"claimCode": world.new_batch()["items"][0]["claimCode"]}
    if key.endswith("/replace"):
        return {"withId": world.declare(home, lamp=LAMP, spare=LAMP)["spare"]}
    return {
        "NewUser": {"email": "new@example.org", "password": PASSWORD},
        "SignIn": {"email": viewer, "password": PASSWORD},
        "SignInLink": {"code": world.platform.sign_in_link.partition("=")[2]},
        "NewInvitation": {"email": "invited@example.org", "role": "viewer"},
        "InvitationCode": {"code": "used"},
        "Newcomer": {"code": "used", "password": PASSWORD},
        "ChosenPassword": {"code": "used", "password": PASSWORD},
        "ResetWanted": {"email": f"{caller}@example.org"},
        "NewSignUp": {"email": "new@example.org"},
        "ProviderAnswer": {"attempt": "a", "state": "b", "code": "c"},
        "ProviderSignIn": {"attempt": "a", "state": "b", "code": "c"},
        "NewToken": {"name": "Script"},
        "NewTarget": {"url": "json://127.0.0.1/unallowed"},
        "NewProperty": HOME,
        "NewMember": {"email": viewer, "role": "viewer"},
        "Membership": {"role": "member"},
        "RoomName": {"name": f"{key} by {caller}"},
        "NewVariable": FLAG,
        "NewPerson": {"name": "Anna"},
        "NewDevice": {"name": "Plug", "kind": "tasmota"},
        "HubChoice": {"deviceId": world.hub["id"]},
        "Order": {"set": {"light.on": True}},
        "Routine": ROUTINE | {"name": f"Made by {caller}"},
        "Utterance": {"propertyId": home, "text": "good night"},
        "TargetUrls": {"urls": []},
        "NewWebhook": world.new_webhook,
        "NewApp": {"name": "Toaster"},
        "Rotation": {"environment": "live"},
        "Declaration": {"endpoints": [LAMP]},
        "Answer": {"outcome": "busy"},
    }.get(getattr(HANDLERS[key].types.get("body"), "__name__", None))


def test_the_tables_of_permissions_name_every_handler_and_no_other():
    assert set(HANDLERS) == set(NEEDS)


def test_each_openapi_document_offers_exactly_its_table(world):
    for url, table in (("/openapi.json", APPLICATION), ("/developer/v1/openapi.json", DEVELOPER)):
        paths = world.api.read(url)["paths"]
        assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == set(
            table
        )


def test_viewers_change_nothing_and_members_only_operate_things():
    def last_words(need, reads):
        return {
            key.rpartition("/")[2]
            for key, needed in NEEDS.items()
            if needed == need and key.startswith("GET") == reads
        }

    their_own = {"me", "targets", "{targetId}"}
    assert last_words("view", reads=False) == {"match", "rehearsals", *their_own}
    assert last_words("control", reads=False) == {"commands", "refresh", "run", "cancel"}
    assert last_words("nothing", reads=False) == {
        *("sessions", "link", "oidc", "start"),
        *("sign-ups", "password-resets", "complete", "preview", "sign-up"),
    }
    assert [key for key, need in NEEDS.items() if need == "phone"] == ["POST /phone/{secret}"]
    assert last_words("nothing", reads=True) == {"healthz", "readyz", "sign-in-options"}
    assert last_words("signed_in", reads=True) == {
        "me",
        "export",
        "properties",
        "sessions",
        "tokens",
        "identities",
    }
    assert not [key for key in DEVELOPER if re.search("routineId|runId|runs", key)]


def walk(world, key, in_sandbox):
    method, template = key.split()
    path = None
    for caller, headers in world.callers.items():
        if path is None:
            home = world.app["sandboxPropertyId"] if in_sandbox else world.home
            # A replacement leaves an enabled thing, which a command to its home would wait for.
            if key == "DELETE /properties/{propertyId}" or key.endswith(
                ("/members/me", "/replace")
            ):
                home = world.new_home()
            ids = {name: world.new_id(name, home) for name in re.findall(r"{(\w+)}", template)}
            path = template.format(**ids) + "?field=light.on" * key.endswith("/readings")
        refused = expected_refusal(key, caller, in_sandbox)
        if refused is None and key in ("DELETE /users/me", "DELETE /sessions/current"):
            user = world.users[caller] if caller in world.users and "sessions" in key else None
            headers = world.sign_in(user or world.new_user())

        sent = body(world, key, home, caller)
        with world.api.stream(method, path, headers=headers, json=sent) as response:
            if response.is_success:
                assert refused is None, caller
                path = None if method == "DELETE" else path
                continue
            response.read()
        status, reason = refusal(response)
        if refused is None:
            # Past the permission, a conflict or something used up is the resource's own business.
            gone = reason == "bad_code" or response.json()["detail"] == "There is no such job."
            gone |= reason == "service_not_allowed" or response.json()["detail"] in NOT_THEIR_OWN
            assert status == 409 or gone, (caller, response.text)
        else:
            assert status == refused, (caller, response.text)


@pytest.mark.parametrize("key", sorted(HANDLERS))
def test_a_handler_lets_through_exactly_whom_its_entry_names(world, key):
    walk(world, key, in_sandbox=False)
    if key in DEVELOPER:
        walk(world, key, in_sandbox=True)


def test_another_homes_resource_reads_exactly_as_one_that_does_not_exist(world):
    for kind, parameter in [
        ("properties", "propertyId"),
        ("devices", "deviceId"),
        ("endpoints", "endpointId"),
        ("routines", "routineId"),
    ]:
        hidden, missing = (
            world.api.get(f"/{kind}/{id}", headers=world.callers["neighbour"])
            for id in (world.new_id(parameter, world.home), "no_such_id")
        )
        assert (hidden.status_code, hidden.text) == (404, missing.text)


def test_a_deleted_homes_resources_are_gone_at_once_even_for_staff(world):
    home = world.new_home()
    paths = [
        f"/devices/{world.api.new_device(home, 'hub')['id']}",
        f"/endpoints/{world.new_id('endpointId', home)}",
        f"/routines/{world.new_id('routineId', home)}",
        f"/properties/{home}/devices",
    ]
    world.api.call("DELETE", f"/properties/{home}")
    for caller in ("staff", "owner"):
        statuses = [
            world.api.get(path, headers=world.callers[caller]).status_code for path in paths
        ]
        assert statuses == [404] * 4


def test_a_connector_sees_only_its_own_things(world):
    home, second = world.new_home(), world.new_app()
    world.new_thing(home)
    world.api.call("PUT", f"/properties/{home}/connectors/{second['id']}")
    path = f"/developer/v1/properties/{home}/endpoints"
    auth = (second["live"]["appId"], second["live"]["secret"])
    assert world.api.call("GET", path, auth=auth)["items"] == []
    world.api.call("DELETE", f"/properties/{home}/connectors/{world.app['id']}")
    assert refusal(world.api.get(path, headers=world.callers["live"])) == (404, "not_found")
    assert world.api.items(f"/properties/{home}/endpoints") == []


def test_a_phones_address_moves_one_person_until_it_is_replaced_or_its_member_leaves(world):
    api, home, user = world.api, world.new_home(), world.new_user()
    anna = {"name": "Anna", "userId": user["id"]}
    assert refusal(api.post(f"/properties/{home}/people", json=anna)) == (422, "invalid_field")
    world.give_role(home, user, "member")
    made = api.call("POST", f"/properties/{home}/people", anna)
    first, page, nobody = made["phoneUrl"], f"/endpoints/{made['id']}", world.callers["nobody"]
    at_the_door = {"_type": "location", "lat": HOME["latitude"], "lon": HOME["longitude"]}
    api.call("PATCH", f"/properties/{home}", HOME)
    assert api.call("POST", f"{first}?u=anna&d=phone", at_the_door, headers=nobody) == []
    assert api.read(page)["state"] == {"person.home": True, "person.place": "home"}
    secret = first.rpartition("/")[2]
    assert api.get(page, headers=bearer(secret)).status_code == 401
    assert secret not in api.get(page).text

    second = api.call("POST", f"/people/{made['id']}/phone")["phoneUrl"]
    assert refusal(api.post(first, content="away", headers=nobody)) == (404, "not_found")
    assert api.post(second, content="Gym", headers=nobody).json() == {"home": False, "place": "Gym"}

    for disabled, status in ((True, 404), (False, 200)):
        api.call("PATCH", f"/users/{user['id']}", {"disabled": disabled})
        assert api.post(second, content="Gym", headers=nobody).status_code == status

    api.call("DELETE", f"/properties/{home}/members/{user['id']}")
    assert refusal(api.post(second, content="home", headers=nobody)) == (404, "not_found")
    wait_for(
        lambda: api.read(page)["person"] == {"userId": None, "follows": None, "hasPhone": False}
    )
