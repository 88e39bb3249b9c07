"""Text and times that a database cannot hold, in each place of a request, on both databases."""

import base64
import json
import re
from urllib.parse import quote

import pytest

from hearthbeat_gateway.web.app import HANDLERS
from tests.gateway.calls import HOME, PASSWORD
from tests.gateway.world import LAMP, World
from tests.upgrades.kept import platform_on

ODD_TEXT = ("a\x00b", "a\ud800b")
ODD_TIMES = ("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1969-12-31T23:59:59Z")
ODD_PAGE_KEYS = [
    *([time, "a"] for time in ODD_TIMES),
    *(key for text in ODD_TEXT for key in (text, [text], [text, text])),
    *(
        key
        for number in (10**30, -(10**30))
        for key in (number, [number], [number, "a"], [ODD_TIMES[2], number])
    ),
]
# A password is only hashed, and a thing's values are kept inside JSON.
MAY_HOLD_A_NUL = {"password", "sensor.note", "choices"}


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def world(request, tmp_path_factory):
    server = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
    platform, _ = platform_on(tmp_path_factory.mktemp("odd"), server)
    with platform:
        yield World(platform)


@pytest.fixture(scope="module")
def ids(world):
    names = ("propertyId", "userId", "roomId", "deviceId", "endpointId", "routineId", "jobId")
    names += ("variableId", "personId")
    names += ("invitationId", "sessionId", "tokenId", "targetId")
    return {name: world.new_id(name, world.home) for name in names} | {
        "developerAppId": world.new_app()["id"],
        "runId": "run_none",
        "messageId": "1",
        "batchId": "bat_none",
        "webhookId": world.new_id("webhookId", world.home),
        "deliveryId": "msg_none",
    }


def bodies(world, ids):
    thing = ids["endpointId"]
    note = {"kind": "state", "thingId": thing, "field": "sensor.note", "value": "a"}
    routine = {
        "name": "Odd",
        "when": [
            {"kind": "phrase", "text": "a"},
            {"kind": "button", "thingId": thing, "action": "a"},
        ],
        "only": [note, {"kind": "time", "after": "01:00", "before": "02:00"}],
        "do": [{"kind": "notify", "text": "a"}, {"kind": "room", "set": {"light.on": True}}],
    }
    limits = {"light.on": {"choices": ["a"]}}
    state = {"sensor.note": "a"}
    return {
        "NewUser": {"email": "odd@example.org", "password": PASSWORD},
        "UserPatch": {"email": "odd@example.org"},
        "SignIn": {"email": "odd@example.org", "password": PASSWORD},
        "SignInLink": {"code": "a"},
        "StaffPatch": {"email": "odd@example.org"},
        "NewInvitation": {"email": "odd@example.org", "role": "viewer"},
        "InvitationCode": {"code": "a"},
        "Newcomer": {"code": "a", "password": PASSWORD, "email": "odd@example.org"},
        "ResetWanted": {"email": "odd@example.org"},
        "ChosenPassword": {"code": "a", "password": PASSWORD},
        "NewSignUp": {"email": "odd@example.org"},
        "ProviderAnswer": {"attempt": "a", "state": "a", "code": "a"},
        "ProviderSignIn": {"attempt": "a", "state": "a", "code": "a", "invitation": "a"},
        "NewToken": {"name": "a"},
        "NewTarget": {"url": "a"},
        "NewProperty": HOME | {"address": "a", "hosting": "hosted"},
        "PropertyPatch": HOME | {"address": "a"},
        "NewMember": {"email": "odd@example.org", "role": "viewer"},
        "Membership": {"role": "viewer"},
        "RoomName": {"name": "a"},
        "RehearsalRequest": {"routineId": ids["routineId"], "from": "2030-01-31T18:00:00Z"},
        "NewDevice": {"name": "a", "kind": "hub", "relayId": "a"},
        "NewBatch": {"model": "a", "kind": "node", "serials": ["a"]},
        "NewClaim": {"claimCode": "a", "name": "a"},
        "DevicePatch": {"name": "a", "relayId": "a"},
        "HubChoice": {"deviceId": "a"},
        "EndpointPatch": {"name": "a", "roomId": "a"},
        "NewVariable": {"name": "a", "type": "text", "initial": "a"},
        "VariablePatch": {"choices": ["a"], "unit": "a"},
        "NewPerson": {"name": "a", "userId": "a", "follows": "a"},
        "PersonPatch": {"userId": "a", "follows": "a"},
        "Pairing": {"seconds": 60},
        "Order": {"set": {"thermostat.mode": "heat"}},
        "Replacement": {"withId": "end_a"},
        "Routine": routine,
        "RoutinePatch": routine,
        "Start": {"cause": "manual"},
        "Utterance": {"propertyId": world.home, "text": "a"},
        "TargetUrls": {"urls": ["a"]},
        "NewWebhook": world.new_webhook,
        "WebhookPatch": world.new_webhook,
        "Selection": {"since": "2030-01-31T18:00:00Z", "propertyId": "a", "state": "failed"},
        "NewApp": {"name": "a"},
        "Rotation": {"environment": "live"},
        "Declaration": {
            "endpoints": [LAMP | {"room": "a", "fields": ["light.on"], "limits": limits}]
        },
        "Push": {"states": [{"address": "lamp", "state": state}], "suspects": ["lamp"]},
        "Poll": {"waitSeconds": 0},
        "Answer": {"outcome": "state", "state": state, "reason": "a"},
    }


def spoilt(value, odd, name=""):
    """Each way to put the odd text in one key or value, with the name of that place."""
    if isinstance(value, str):
        yield name, odd
    elif isinstance(value, list):
        for index, item in enumerate(value):
            for place, changed in spoilt(item, odd, name):
                yield place, [*value[:index], changed, *value[index + 1 :]]
    elif isinstance(value, dict):
        yield "a key", value | {f"sensor.{odd}": "a"}
        for key, item in value.items():
            for place, changed in spoilt(item, odd, key):
                yield place, value | {key: changed}


def operations(world, ids, part):
    for key, handler in HANDLERS.items():
        if model := handler.types.get(part):
            method, path = key.split()
            in_sandbox = "/developer/" in path and "routines" in path
            caller = "dev" if in_sandbox else "live" if "/developer/" in path else "staff"
            home = {"propertyId": world.app["sandboxPropertyId"]} if in_sandbox else {}
            yield method, path.format(**ids | home), world.callers[caller], model


def test_odd_text_anywhere_in_a_body_is_refused(world, ids):
    valid, wrong = bodies(world, ids), []
    for method, path, headers, model in operations(world, ids, "body"):
        for odd in ODD_TEXT:
            for place, body in spoilt(valid[model.__name__], odd):
                answer = world.api.request(method, path, content=json.dumps(body), headers=headers)
                harmless = "\x00" in odd and place in MAY_HOLD_A_NUL and answer.is_success
                if not (answer.is_client_error or harmless):
                    wrong.append((method, path, place, odd, answer.status_code))
    assert wrong == []


def test_odd_text_or_times_in_a_query_are_refused(world, ids):
    wrong = []
    for method, path, headers, model in operations(world, ids, "query"):
        for field in model.model_fields.values():
            for odd in (*ODD_TEXT, *ODD_TIMES * (field.alias == "since")):
                query = f"{field.alias}={quote(odd, errors='surrogatepass')}"
                answer = world.api.request(method, f"{path}?{query}", headers=headers)
                if not answer.is_client_error:
                    wrong.append((path, query, answer.status_code))
    assert wrong == []


def test_a_forged_page_token_is_no_server_error(world, ids):
    wrong = []
    for method, path, headers, _ in operations(world, ids, "query"):
        for key in ODD_PAGE_KEYS:
            token = base64.urlsafe_b64encode(json.dumps(key).encode()).decode()
            answer = world.api.request(method, path, params={"pageToken": token}, headers=headers)
            if answer.is_server_error:
                wrong.append((path, key))
    assert wrong == []


def test_odd_text_in_a_path_is_not_found(world, ids):
    for key in HANDLERS:
        method, path = key.split()
        caller = world.callers["dev" if "/developer/" in path else "staff"]
        for name in re.findall(r"{(\w+)}", path):
            for odd in ODD_TEXT:
                spelt = path.format(**ids | {name: quote(odd, errors="surrogatepass")})
                assert world.api.request(method, spelt, headers=caller).status_code == 404, spelt
