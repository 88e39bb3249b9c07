"""A thing's readings over HTTP, on the real platform."""

import csv
from datetime import datetime, timedelta, timezone

import pytest

TEXTS = ["=1+1", " @cmd", 'a,"b"\nc', "x;-2", "grüß"]


@pytest.fixture(scope="module")
def path(world):
    home = world.new_home()
    id = world.declare(home, meter={"capabilities": ["sensor"]})["meter"]
    states = [
        {"address": "meter", "state": {"sensor.power": n - 2.5, "sensor.note": text}}
        for n, text in enumerate(TEXTS)
    ]
    push = f"/developer/v1/properties/{home}/states"
    world.api.call("POST", push, {"states": states}, headers=world.callers["live"])
    return f"/endpoints/{id}/readings"


def test_readings_come_in_order_as_they_were_or_in_buckets(world, path):
    since = datetime.now(timezone(timedelta(hours=2))) - timedelta(hours=1)
    items = world.api.read(f"{path}?field=sensor.power&since={since.isoformat()}")["items"]
    assert [sorted(item) for item in items] == [["at", "value"]] * 5
    assert [item["value"] for item in items] == [-2.5, -1.5, -0.5, 0.5, 1.5]
    [bucket] = world.api.read(f"{path}?field=sensor.power&points=1")["items"]
    assert (bucket["min"], bucket["max"], bucket["count"]) == (-2.5, 1.5, 5)
    assert bucket["mean"] == pytest.approx(1.5, abs=0.1)


def test_csv_keeps_numbers_as_numbers_and_text_as_text(world, path):
    def column(query, **options):
        answer = world.api.get(f"{path}?{query}", **options)
        assert answer.headers["content-type"] == "text/csv; charset=utf-8"
        return [row["value"] for row in csv.DictReader(answer.text.splitlines(keepends=True))]

    assert column("field=sensor.power&pageSize=2&format=CSV")[:3] == ["-2.5", "-1.5", "-0.5"]
    texts = column("field=sensor.note", headers={"Accept": "text/csv"})
    assert texts == ["'=1+1", "' @cmd", 'a,"b"\nc', "x;'-2", "grüß"]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("", "field"),
        ("field=light.on&format=csv", "field"),
        ("field=sensor.power&points=0", "points"),
        ("field=sensor.power&since=yesterday", "since"),
        ("field=sensor.power&since=2027-01-02T00:00Z&until=2027-01-01T00:00Z", "since"),
        ("field=sensor.power&pageToken=x", "pageToken"),
    ],
)
def test_a_bad_query_names_its_fault(world, path, query, field):
    answer = world.api.get(f"{path}?{query}")
    assert (answer.status_code, answer.json()["field"]) == (422, field)
