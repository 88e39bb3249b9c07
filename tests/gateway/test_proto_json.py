import json
from datetime import UTC, datetime

from hearthbeat.ingest.v1.ingest_pb2 import CreateDeviceResponse, Device, GetFleetResponse
from hearthbeat.routines.v1.routines_pb2 import ListRunsResponse
from hearthbeat_gateway.web.proto_json import render


def test_a_resource_is_unwrapped_with_every_field_present_and_absent_ones_null():
    device = Device(
        id="dev_1",
        status="STATUS_NOT_HEARD_FROM",
        telemetry_json='{"heap_free": 1}',
        created_at=datetime(2030, 1, 2, 3, 4, 5, 600000, UTC),
    )
    shown = json.loads(render(CreateDeviceResponse(device=device, mqtt={"client_id": "dev_1"})))
    expected = {
        "id": "dev_1",
        "name": "",
        "status": "not_heard_from",
        "connected": False,
        "telemetry": {"heap_free": 1},
        "lastSeen": None,
        "voice": None,
        "graceSeconds": None,
        "createdAt": "2030-01-02T03:04:05.600000Z",
    }
    assert {name: shown[name] for name in expected} == expected
    assert shown["mqtt"]["clientId"] == "dev_1"


def test_lists_and_maps_keep_their_wrapper():
    runs = ListRunsResponse(items_json=['{"id": "a"}'])
    assert json.loads(render(runs)) == {"items": [{"id": "a"}], "nextPageToken": ""}
    fleet = json.loads(render(GetFleetResponse(counts={"not_heard_from": 0})))
    assert (fleet["counts"], fleet["items"]) == ({"not_heard_from": 0}, [])
