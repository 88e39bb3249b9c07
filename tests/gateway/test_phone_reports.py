"""What phones send, as they really send it."""

import json
from datetime import UTC, datetime

import pytest

from hearthbeat_chassis.errors import Problem
from hearthbeat_gateway import phone_reports
from hearthbeat_gateway.access import PhoneCaller

NOW = datetime(2027, 1, 4, tzinfo=UTC)
PHONE = PhoneCaller("hash", "thing_anna", 51.5, -0.1)
LOCATION = {"_type": "location", "lat": 51.501, "lon": -0.1, "tst": 1_700_000_000, "tid": "AB"}
TRANSITION = LOCATION | {"_type": "transition", "event": "leave", "desc": "Home", "acc": 65}


def read(body, **query):
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    return phone_reports.read(raw, query, PHONE, NOW)


@pytest.mark.parametrize(
    ("body", "query", "place"),
    [
        ({"place": " HOME "}, {}, "home"),
        ({"Place": "not_home"}, {}, "away"),
        ({"home": True}, {}, "home"),
        ({"home": 0}, {}, "away"),
        ({"state": "Arrived"}, {}, "home"),
        (b"place=Gran%27s++flat", {}, "Gran's flat"),
        (b"\xef\xbb\xbfAway.\r\n", {}, "away"),
        ('{"place": "Café"}'.encode("utf-16"), {}, "Café"),
        (b'"left"', {}, "away"),
        (b"", {"place": "Work"}, "Work"),
        ({}, {"home": "no"}, "away"),
    ],
)
def test_a_plain_request_may_be_put_in_many_ways(body, query, place):
    assert read(body, **query).place == place


@pytest.mark.parametrize(
    ("body", "query", "field"),
    [
        ({"where": "home"}, {}, "place"),
        (b"", {"plaec": "home"}, "place"),
        ({"place": ""}, {}, "place"),
        ({"place": None}, {}, "place"),
        ({"place": "x" * 101}, {}, "place"),
        ({"place": "a\x00b"}, {}, "place"),
        (b"place=%ff", {}, ""),
        ({"home": "Work"}, {}, "home"),
        (b"\xff\xff\xff", {}, ""),
        ({"_type": "encrypted", "data": "AAAA"}, {}, ""),
        (LOCATION | {"lat": 91}, {}, "lat"),
        (LOCATION | {"lon": None}, {}, "lon"),
        (TRANSITION | {"event": "hover"}, {}, "event"),
    ],
)
def test_what_cannot_be_understood_is_refused_by_name(body, query, field):
    with pytest.raises(Problem) as raised:
        read(body, **query)
    assert (raised.value.kind, raised.value.field) == (422, field)


def test_a_location_goes_on_as_a_distance_with_its_own_time():
    seen = read(LOCATION | {"acc": 12, "inregions": ["+follow", "Street"]}, u="anna", d="phone")
    assert (round(seen.distance), seen.accuracy, seen.regions) == (111, 12, ["Street"])
    assert seen.at.seconds == LOCATION["tst"]
    assert read(LOCATION | {"tst": 1e30}).at.seconds == NOW.timestamp()


def test_a_beacons_transition_does_not_rest_on_a_position():
    assert (read(TRANSITION).left, read(TRANSITION).accuracy) == ("Home", 65)
    seen = read(TRANSITION | {"event": "enter", "t": "b", "acc": 3000})
    assert (seen.entered, seen.accuracy, seen.HasField("distance")) == ("Home", 0, False)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        {"_type": "waypoints", "waypoints": []},
        {"_type": "status"},
        TRANSITION | {"desc": "+30follow"},
        TRANSITION | {"desc": None},
        LOCATION | {"acc": -1},
    ],
)
def test_the_rest_of_what_owntracks_sends_is_taken_and_means_nothing(body):
    """Android sends a refused message again and again, and nothing behind it."""
    assert read(body, u="anna", d="phone") is None
