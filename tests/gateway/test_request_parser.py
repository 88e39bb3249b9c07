"""Bad input gets a problem that names the field and says what would be right."""

import json

import pytest

from hearthbeat_chassis.errors import Problem
from hearthbeat_gateway.documents import NewProperty
from hearthbeat_gateway.handlers.devices import DevicePatch, NewDevice
from hearthbeat_gateway.web.handler import HistoryQuery, NoFields
from hearthbeat_gateway.web.request_parser import decode, document
from hearthbeat_model.connectors import Answer, Push
from hearthbeat_model.routine import Routine, RoutinePatch
from tests.gateway.calls import HOME

WAIT = {"kind": "wait", "seconds": 1}
TEST = {"kind": "state", "thingId": "a", "field": "sensor.open"}


def routine(**fields):
    return Routine, {"name": "R", "do": [WAIT]} | fields


def pushed(state):
    return Push, {"states": [{"address": "a", "state": state}]}


@pytest.mark.parametrize(
    ("given", "field", "advice"),
    [
        (routine(do=[WAIT, {"kind": "wait", "seconds": 0}]), "do[1].seconds", "or equal to 1"),
        (routine(do=[{"kind": "wait"}]), "do[0].seconds", "required, and must be a whole number"),
        (routine(do=[{"kind": "wait", "second": 1}]), "do[0].second", "did you mean seconds?"),
        (routine(do=[WAIT | {"wait": 1}]), "do[0].wait", "use kind, seconds"),
        (routine(do=[{"kind": "sleep"}]), "do[0].kind", "wait"),
        (routine(do=[{}]), "do[0].kind", "thing"),
        (routine(do=[5]), "do[0]", "must be an object"),
        (routine(do="wait"), "do", "must be a list"),
        (routine(do=[WAIT] * 256), "do", "at most 255"),
        (routine(do=[{"kind": "room", "set": {"light.on": 3}}]), "do[0].set.light.on", "false or"),
        (routine(do=[{"kind": "room", "set": {}}]), "do[0].set", "at least 1"),
        (
            routine(do=[{"kind": "room", "set": {"light.on": []}}]),
            "do[0].set.light.on",
            "true, false or",
        ),
        (routine(only=[{"kind": "days", "days": ["mon", "x"]}]), "only[0].days[1]", "mon, tue"),
        (routine(when=[TEST | {"value": None}]), "when[0].value", "a number"),
        (routine(when=[{"kind": "time", "at": "25:00"}]), "when[0].at", "time"),
        (routine(name="x" * 201), "name", "at most 200 characters"),
        ((RoutinePatch, {"do": [{"kind": "notify"}]}), "do[0].text", "must be text"),
        (pushed({"on": 1}), "states[0].state.on", "such"),
        (pushed({"light.on": "on"}), "states[0].state", "light.on must be true or false"),
        (
            (Answer, {"outcome": "state", "state": {"cover.position": "40"}}),
            "state",
            "a number",
        ),
        ((Push, {"suspects": [""]}), "suspects[0]", "not empty"),
        (routine(do=[{"kind": "routine", "routineId": "Good night"}]), "do[0].routineId", "an id"),
        (routine(do=[{"kind": "notify", "text": "a\0"}]), "do[0].text", "without a NUL"),
        ((NewProperty, HOME | {"timeZone": "Europe/Pari"}), "timeZone", "Europe/Paris"),
        ((NewProperty, HOME | {"time_zone": "UTC"}), "time_zone", "did you mean timeZone?"),
        ((NewProperty, HOME | {"latitude": True}), "latitude", "must be a number"),
        ((NewDevice, {"name": "Plug", "kind": "plug"}), "kind", "hub, generic, relay"),
        ((DevicePatch, {"status": "online"}), "status", "use name, graceSeconds, relayId"),
        ((NoFields, {"force": True}), "force", "takes none"),
        ((HistoryQuery, {"since": "2026-01-01"}), "since", "such as 2030-01-31T18:00:00Z"),
        ((HistoryQuery, {"since": "yesterday"}), "since", "such as 2030-01-31T18:00:00Z"),
    ],
)
def test_a_problem_names_the_field_as_it_was_written_and_what_would_be_right(given, field, advice):
    with pytest.raises(Problem) as raised:
        document(*given)
    assert (raised.value.kind, raised.value.field) == (422, field)
    assert advice in raised.value.detail


def test_words_are_read_whatever_their_case():
    assert document(NewDevice, {"name": "P", "kind": " Tasmota"}).kind.name == "DEVICE_KIND_TASMOTA"
    zone = document(NewProperty, HOME | {"timeZone": "america/new york"}).time_zone
    assert zone == "America/New_York"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_as_editors_save_it(encoding):
    assert decode('{\r\n "name": "台所"\r\n}\r\n'.encode(encoding)) == {"name": "台所"}


def nested(depth):
    return b'{"a":' + b"[" * (depth - 1) + b"1" + b"]" * (depth - 1) + b"}"


def test_json_may_be_nested_32_deep():
    assert decode(nested(32)) == json.loads(nested(32))


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        pytest.param(nested(33), "too_deep", id="33 deep"),
        pytest.param(nested(400_000), "too_deep", id="400,000 deep"),
        (b'{"a": NaN}', "invalid_json"),
        (b'{"a": "\\ud800"}', "invalid_json"),
        (b'{"a": "caf\xe9"}', "invalid_json"),
        (b"name=Home", "invalid_json"),
        (b"[]", "invalid_json"),
    ],
)
def test_what_is_not_a_json_object_within_the_limits_is_refused(raw, reason):
    with pytest.raises(Problem) as raised:
        decode(raw)
    assert raised.value.reason == reason
