"""Keeping readings, and answering with them."""

import json
import random
from datetime import datetime, timedelta

import pytest
from sqlalchemy import func, select

from hearthbeat.common.v1.common_pb2 import Page, Scope
from hearthbeat.gateway.v1.events_pb2 import PropertyDeleted
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.times import to_timestamp
from hearthbeat_liveness import checkpoints, tables
from hearthbeat_liveness.core import batch_policy
from hearthbeat_liveness.core.series import IncomingReading
from hearthbeat_liveness.readings import chunks, packer, queries, recounts
from hearthbeat_model.thing_messages import Report, States
from tests.liveness.peers import HOME, T0, lamp, sensor
from tests.liveness.played_home import RETENTION

POWER, LEAK = "sensor.power", "sensor.leak"
STAGES = (tables.reading_log, tables.new_readings, tables.reading_chunks)
HOUR, DAY = 3600, 86_400


def date(seconds):
    return T0 + timedelta(seconds=seconds)


def ms(seconds):
    return round(date(seconds).timestamp() * 1000)


def second(text):
    return round((datetime.fromisoformat(text) - T0).total_seconds())


async def read(home, address, field=POWER, since=0, until=None, **more):
    times = {"since": to_timestamp(date(since)), "until": until and to_timestamp(date(until))}
    id = (await home.thing(address)).id
    found = await home.call("GetReadings", id=id, field=field, **times, **more)
    return json.loads(found.readings_json)


async def listed(home, address, field=POWER, **more):
    items = (await read(home, address, field, **more))["items"]
    return [(second(item["at"]), item["value"]) for item in items]


def gaps(answer):
    return [(second(gap["start"]), second(gap["end"])) for gap in answer["gaps"]]


def buckets(answer):
    return [(second(b["at"]), b["min"], round(b["mean"], 1), b["max"]) for b in answer["items"]]


async def rows(home, table):
    async with home.store.read() as connection:
        return await connection.scalar(select(func.count()).select_from(table))


@pytest.fixture
async def house(played):
    things = [it.model_dump(mode="json") for it in (sensor("plug"), sensor("leak"), lamp("lamp"))]
    await played.hub_says("inventory", part=0, parts=1, things=things, features=["variables"])
    return played


async def at(home, seconds):
    home.clock.now = date(seconds)


async def test_a_released_hubs_reports_are_kept_once_weighted_by_time_and_with_gaps(house):
    for seconds, power in ((100, 0), (190, 1000), (191, 1000), (200, 0)):
        await at(house, seconds)
        await house.reports("plug", {POWER: power})
    await at(house, 204)
    await house.reports("plug", {POWER: 0}, ageMs=3990)
    await house.reports("plug", {POWER: 1000}, ageMs=13_020)
    await at(house, 300)
    await house.hub_is("offline")
    await at(house, 500)
    await house.hub_is("online")
    await at(house, 600)
    await house.reports("plug", {POWER: 7, "sensor.temperature": 900})
    await at(house, 650)
    await house.reports("plug", {}, unknown=[POWER])
    await at(house, 800)

    kept = [(100, 0), (190, 1000), (191, 1000), (200, 0), (600, 7), (650, None)]
    assert await listed(house, "plug") == kept
    assert await listed(house, "plug", "sensor.temperature") == []
    graph = await read(house, "plug", since=0.5, until=800.5, points=8)
    assert [(low, mean, high) for _, low, mean, high in buckets(graph)][:3] == [
        (0, 0, 0),
        (0, 100, 1000),
        (0, 0, 0),
    ]
    assert gaps(graph) == [(0, 100), (300, 500), (650, 800)]
    assert not [at for at, *_ in buckets(graph) if 300 < at < 400 or at > 650]

    first = await read(house, "plug", page=Page(size=4))
    rest = await read(house, "plug", page=Page(size=4, token=first["nextPageToken"]))
    assert [item["value"] for item in first["items"] + rest["items"]] == [v for _, v in kept]
    assert (gaps(first), gaps(rest)) == ([(0, 100), (300, 500)], [(650, 800)])
    assert not rest["nextPageToken"]


async def test_a_recount_fills_an_outage_once_and_raises_nothing(house):
    await at(house, 10)
    await house.reports("leak", {LEAK: False}, at=ms(10))
    await at(house, 100)
    await house.hub_is("offline")
    await at(house, 1000)
    await house.hub_is("online")
    await house.reports("leak", {LEAK: False}, readings=[], ageMs=5000)
    assert gaps(await read(house, "leak", LEAK, since=10)) == [(100, 1000)]

    told = await house.told()
    dated = [[ms(s), {LEAK: wet}] for s, wet in ((10, False), (300, True), (310, False))]
    dated += [[ms(-DAY), {LEAK: True}], [ms(DAY), {LEAK: True}], ["soon", {}]]
    stretches = [
        {"since": ms(10), "until": ms(500)},
        {"since": ms(600), "until": ms(700), "routesDown": [""]},
        {"since": ms(700), "until": ms(1001)},
    ]
    for _ in range(2):
        await house.hub_says("recount", readings={"leak": dated, "x": dated}, stretches=stretches)
        assert await listed(house, "leak", LEAK, since=-2 * DAY) == [
            (10, False),
            (300, True),
            (310, False),
        ]
    graph = await read(house, "leak", LEAK, since=10, until=1000, points=1)
    assert gaps(graph) == [(500, 700)]
    assert (graph["items"][0]["max"], graph["items"][0]["mean"]) == (1, pytest.approx(10 / 790))
    assert (await house.told(), await house.state("leak")) == (told, {LEAK: False})

    await at(house, 5000)
    await checkpoints.take(house.store, 1)
    async with house.store.home(HOME) as home:
        since = await recounts.wanted_since(home)
    assert since < date(10)
    await house.hub_says("recount", askedSince=since.isoformat())
    async with house.store.home(HOME) as home:
        assert await recounts.wanted_since(home) is None


async def test_old_readings_become_hours_and_then_go(house, monkeypatch):
    await at(house, 3 * HOUR)
    powers = {0: 10, 900: 50, 2 * HOUR: 20, 2 * HOUR + 1: 20}
    dated = [[ms(seconds), {POWER: power}] for seconds, power in powers.items()]
    await house.hub_says("recount", readings={"plug": dated})
    hours = [(0, 10, 40, 50), (HOUR, 50, 50, 50), (2 * HOUR, 20, 20, 20)]
    assert buckets(await read(house, "plug", until=3 * HOUR, points=3)) == hours
    with monkeypatch.context() as patch:
        patch.setattr(queries, "MOST_UNPACKED", 1)
        assert buckets(await read(house, "plug", until=3 * HOUR, points=99)) == hours

    await at(house, 14 * DAY - 1)
    await packer.prune(house.store, RETENTION)
    assert await listed(house, "plug") == list(powers.items())
    await at(house, 15 * DAY)
    await house.reports("plug", {POWER: 1})
    await packer.prune(house.store, RETENTION)
    assert await listed(house, "plug") == [(0, 40), (2 * HOUR, 20), (15 * DAY, 1)]
    assert buckets(await read(house, "plug", until=3 * HOUR, points=99)) == hours
    await at(house, 106 * DAY)
    await packer.prune(house.store, RETENTION)
    assert await rows(house, tables.reading_chunks) == 0


async def test_readings_follow_a_replacement_stay_in_their_home_and_go_with_their_thing(house):
    await house.connector.declare(cloud="light")
    await house.connector.push("cloud", {"light.on": True})
    await at(house, 10)
    await house.connector.push("cloud", {"light.on": False})
    await house.reports("lamp", {"light.on": True})
    await house.reports(
        "plug", {"sensor.mode": "=1+1"}, readings=[[ms(5), {"button.action": "hold"}]]
    )
    assert await listed(house, "plug", "button.action") == [(5, "hold")]
    assert (await read(house, "plug", "button.action", points=10))["items"][0]["count"] == 1
    person = await house.call("CreatePerson", name="Anna", changes={"phone_hash": "h"})
    await house.call("ReportSighting", phone_hash="h", sighting={"place": "Work"})
    assert await listed(house, person.endpoint.address, "person.place") == [(10, "Work")]
    await house.call("DeleteEndpoint", id=person.endpoint.id)
    with pytest.raises(Problem, match="thing"):
        await read(house, "plug", scope=Scope(permitted_property_ids=["prop_other"]))
    with pytest.raises(Problem, match="kinds: light"):
        await read(house, "lamp", POWER)

    await at(house, 20)
    old, new = [(await house.thing(address)).id for address in ("cloud", "lamp")]
    await house.call("ReplaceEndpoint", id=old, with_id=new)
    assert await listed(house, "lamp", "light.on") == [(0, True), (10, False), (20, True)]
    await house.reports("lamp", {"light.on": False})
    await house.call("DeleteEndpoint", id=new)
    assert [await rows(house, t) for t in STAGES] == [0, 0, 1]
    await house.reports("plug", {POWER: 1})
    await house.announce(PropertyDeleted(property_id=HOME))
    assert [await rows(house, t) for t in STAGES] == [0, 0, 0]


async def test_chunks_hold_each_reading_once_in_whatever_order_they_come(store, monkeypatch):
    monkeypatch.setattr(chunks, "SMALL", 3)
    monkeypatch.setattr(chunks, "FULL", 12)
    chance, told = random.Random(1), {}
    async with store.write() as connection:
        for turn in range(120):
            first = turn * 8 if chance.random() < 0.6 else chance.randrange(1000)
            times = [(first + n) * HOUR * 10**6 for n in range(chance.choice([1, 2, 8, 40]))]
            told |= {at: at % 7 for at in times}
            await chunks.add(connection, "t", POWER, [IncomingReading(at, at % 7) for at in times])
        heads = await chunks.in_window(connection, "t", POWER, (0, 2**60))
        whole = await chunks.whole(connection, "t", POWER, heads)
    kept = [pair for head in heads for pair in zip(*whole[head.first_at], strict=True)]
    assert kept == sorted(told.items())
    assert len(heads) < len(told) / 5


def test_reports_that_carry_their_dates_are_never_merged_away():
    older, newer = (
        States(id=str(n), reports=[Report(address="a", state={POWER: n}, at=n)]) for n in (1, 2)
    )
    assert batch_policy.merged(older, newer, timedelta(seconds=1)) is None
