"""Payloads as firmware writes them."""

import json

import pytest

from hearthbeat_ingest.core import payloads, reports


@pytest.mark.parametrize(
    ("payload", "online"),
    [
        *((up, True) for up in (b"online", b"Online", b"true", b'{"state":"online"}')),
        *((up, True) for up in (b" ONLINE\r\n", b'\xef\xbb\xbf{ "state": "Online" }', b'"online"')),
        *((down, False) for down in (b"offline", b"Offline", b"false", b'{"state":"offline"}')),
        *((odd, None) for odd in (b"maybe", b"{", b'{"state":[]}', b"\xff\xfe", b"{" * 5000)),
    ],
)
def test_availability_is_read_however_it_is_spelled(payload, online):
    assert payloads.says_online(payload) is online


@pytest.mark.parametrize(
    "payload",
    [
        b"[1]",
        b"7",
        b"{",
        b'{"a":"\xff"}',
        b'{"a":"\\ud800"}',
        b'{"a":' + b"[" * 99 + b"]" * 99 + b"}",
    ],
)
def test_only_a_shallow_json_object_is_a_heartbeat(payload):
    assert payloads.heartbeat(payload) is None


def test_a_heartbeat_is_stored_as_strict_json():
    stored, _ = payloads.heartbeat(b'{"rssi": null, "t": NaN, "h": 1e999, "s": "\\u0000"}')
    assert json.loads(stored) == {"rssi": None, "t": None, "h": None, "s": "\0"}
    assert "\0" not in stored


@pytest.mark.parametrize(
    ("topic", "payload"),
    [("availability", b"offline"), ("online", b"false"), ("lwt", b"Offline"), ("state", b"")],
)
def test_a_will_or_an_empty_payload_on_any_topic_is_no_sign_of_life(topic, payload):
    report = reports.read("generic", [(topic, payload, 5.0)])
    assert not any([report.last_seen, *(fact.last_seen for fact in report.facts)])


def test_the_newest_readable_heartbeat_is_kept_and_the_newest_message_counts():
    beats = [b'{"n":1}', b'{"n":2}', b"garbled"]
    report = reports.read("hub", [("telemetry", beat, at) for at, beat in enumerate(beats, 1)])
    assert (report.telemetry, report.last_seen, report.unreadable) == ('{"n":2}', 3, 1)


@pytest.mark.parametrize(
    ("reason", "is_goodbye"),
    [
        ("Client Closed", True),
        ("Read Error", True),
        ("Duplicate Client ID", False),
        ("Protocol Violation", False),
        ("Server Shutdown", False),
    ],
)
def test_only_a_close_or_a_timeout_is_a_goodbye(reason, is_goodbye):
    client = {"client_id": "dev_a", "start": "1970-01-01T00:00:01.500000001Z"}
    _, fact = payloads.session_event(json.dumps({"client": client, "reason": reason}), 9.0)
    assert (fact.session_start, fact.closed_at) == (1.5, 9.0 if is_goodbye else 0)
