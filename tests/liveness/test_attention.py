"""What is wrong with a thing is listed, told once, and said on its page."""

import json

import pytest

from hearthbeat.common.v1.common_pb2 import SEVERITY_ALARM
from hearthbeat_chassis.times import from_timestamp
from hearthbeat_liveness.core import inventory
from hearthbeat_liveness.store import things
from hearthbeat_model.readings import ALARMS
from tests.liveness.peers import HOME, lamp, sensor

both_databases = pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])


@pytest.fixture
def database_kind():
    return "sqlite"


async def test_every_alarm_is_told_at_once_and_once_for_each_episode(played):
    await played.lists(sensor("Detector"))
    await played.room("Cellar", "Detector")
    for field, what in ALARMS.items():
        before, began = len(await played.told()), played.clock.advance(hours=1)
        for _ in range(3):
            await played.reports("Detector", {field: True})
            played.clock.advance(minutes=1)
        said = f"reports {what}. Go and look now."
        assert (await played.told())[before:] == [("alarm", f"Detector (Cellar) {said}")]
        [item] = await played.attention()
        assert (item.severity, item.explanation) == (SEVERITY_ALARM, f"Detector {said}")
        assert (from_timestamp(item.since) - began).seconds == 0
        assert (await played.thing("Detector")).explanation.startswith(f"It {said} Online.")
        await played.reports("Detector", {field: False})
        assert await played.listed() == []
    await played.reports("Detector", {"sensor.leak": True})
    assert await played.kinds_told() == ["alarm"] * (len(ALARMS) + 1)


async def test_a_connectors_alarm_counts_and_a_disabled_thing_has_none(played):
    await played.connector.declare(boiler="sensor")
    await played.edit("boiler", enabled=False)
    await played.connector.push("boiler", {"sensor.gas": True, "sensor.battery_low": True})
    assert (await played.listed(), await played.told()) == ([], [])
    await played.edit("boiler", enabled=True)
    assert await played.listed() == [("alarm", "boiler"), ("low_battery", "boiler")]
    assert await played.kinds_told() == ["alarm", "low_battery"]


@pytest.mark.parametrize(
    ("field", "low", "well"), [("sensor.battery", 9, 25), ("sensor.batteryLow", True, False)]
)
async def test_a_battery_that_hovers_is_told_once_until_it_has_been_well_for_a_week(
    played, field, low, well
):
    await played.lists(sensor("door"))
    for value in (low, well) * 5:
        played.clock.advance(days=2)
        await played.reports("door", {field: value})
        assert await played.listed() == [("low_battery", "door")] * (value is low)
    assert await played.kinds_told() == ["low_battery"]
    played.clock.advance(days=8)
    await played.reports("door", {field: low})
    assert await played.kinds_told() == ["low_battery"] * 2


async def test_a_new_battery_that_runs_out_is_told_again(played):
    await played.lists(sensor("door"))
    for percent in (4, 100, 7):
        await played.reports("door", {"sensor.battery": percent})
    assert [text for _, text in await played.told()] == [
        f"door has a low battery ({percent}%). Replace it soon." for percent in (4, 7)
    ]


@both_databases
async def test_an_impossible_reading_shows_life_and_a_warning_until_a_good_one_comes(played):
    await played.lists(sensor("probe"))
    for state, ignored, words in (
        ({"sensor.temperature": 327.67}, {}, "327.67"),
        ({}, {"sensor.temperature": -300}, "-300"),
        ({"sensor.temperature": None}, {}, "null"),
        ({"sensor.temperature": float("inf")}, {}, "Infinity"),
        ({"sensor.temperature": 10**400}, {}, "1" + "0" * 39),
        ({}, {"sensor.temperature": "a\x00b"}, "a b"),
    ):
        await played.reports("probe", {"sensor.temperature": 22})
        assert await played.listed() == []
        played.clock.advance(hours=1)
        await played.reports("probe", state, ignored=ignored)
        shown = await played.last_shown()
        assert shown.explanation.startswith(f"It reported {words} for sensor.temperature")
        assert shown.reason == "reported_recently"
        assert await played.state("probe") == {"sensor.temperature": 22}
        assert await played.listed() == [("reading_ignored", "probe")]


async def test_a_connectors_impossible_value_is_ignored_and_the_rest_is_stored(played):
    await played.connector.declare(a="light")
    await played.connector.push("a", {"light.on": True, "light.brightness": 255, "a.b": 2**64})
    assert await played.state("a") == {"light.on": True}
    assert await played.listed() == [("reading_ignored", "a")]


async def test_a_lock_that_is_jammed_or_between_does_not_read_locked(played):
    await played.lists(lamp("door", capabilities=["lock"]))
    for state, unknown in (({"lock.jammed": True}, []), ({}, ["lock.locked"])):
        await played.reports("door", {"lock.locked": True, "lock.jammed": False})
        await played.reports("door", state, unknown=unknown)
        assert await played.state("door") == {"lock.jammed": bool(state)}
        assert await played.listed() == [("jammed", "door")] * bool(state)

    await played.connector.declare(gate="lock")
    await played.connector.push("gate", {"lock.locked": True})
    moving = {"address": "gate", "state": {}, "unknown": ["lock.locked"]}
    await played.connector.call("PushStates", push_json={"states": [moving]})
    assert await played.state("gate") == {"lock.jammed": False}
    await played.connector.push("gate", {"lock.locked": True, "lock.jammed": True})
    assert await played.state("gate") == {"lock.jammed": True}


async def test_a_sleepy_thing_that_is_enabled_again_gets_a_new_day(played):
    await played.lists(sensor("door"))
    await played.hub_says("states", silent=["door"])
    await played.passes(5)
    assert await played.listed() == [("offline", "door")]
    await played.edit("door", enabled=False)
    await played.edit("door", enabled=True)
    played.clock.advance(hours=23, minutes=59)
    await played.passes(5)
    assert (await played.listed(), await played.kinds_told()) == ([], ["offline"])
    await played.passes(65)
    assert await played.kinds_told() == ["offline"] * 2


async def test_fields_past_the_limit_show_on_the_thing_and_never_cost_it_an_alarm(played):
    await played.lists(sensor("busy"))
    await played.reports("busy", {f"sensor.n{n}": n for n in range(90)} | {"sensor.smoke": True})
    await played.reports("busy", {"sensor.n0": -1})
    state = await played.state("busy")
    assert (len(state), state["sensor.n0"], state["sensor.smoke"]) == (81, -1, True)
    assert await played.listed() == [("alarm", "busy"), ("too_many_fields", "busy")]
    assert "sensor.n80" in (await played.thing("busy")).explanation


async def test_things_past_the_limit_are_listed_on_the_hub_and_told_once(played, monkeypatch):
    monkeypatch.setattr(inventory, "MAX_THINGS", 2)
    await played.lists(lamp("a"), lamp("b"))
    for _ in range(2):
        await played.lists(lamp("c", "Porch"), lamp("a"), lamp("b"))
        await played.passes(70)
    [item] = await played.attention()
    assert (item.reason, item.subject_id) == ("things_left_out", "hub_one")
    assert "1 of the hub's things: Porch." in item.explanation
    assert await played.told() == [("attention", item.explanation)]
    await played.lists(lamp("c"), lamp("a"))
    assert (list(await played.things()), await played.listed()) == (["a", "c"], [])


@both_databases
async def test_one_bad_thing_or_report_voids_no_other_and_evicts_nothing(played):
    await played.lists(lamp("known"))
    limits = {
        "light.brightness": {"min": 5},
        "light.on": {"min": "x"},
        "thermostat.mode": {"choices": ["heat", "a\x00"]},
    }
    await played.lists(
        {"address": "known", "name": None, "capabilities": ["light", "vacuum"], "sleepy": 7},
        {"address": "nul\x00", "name": "Odd\x00one", "capabilities": []},
        lamp("good", fields=list(limits)).model_dump(mode="json") | {"limits": limits},
    )
    things = await played.things()
    assert {a: list(thing.capabilities) for a, thing in things.items()} == {
        "good": ["light"],
        "known": ["light"],
    }
    limits = json.loads(things["good"].limits_json)
    assert limits == {"light.brightness": {"min": 5}, "thermostat.mode": {"choices": ["heat"]}}
    assert "Odd one" in (await played.attention())[0].explanation

    reports = [
        7,
        {"address": "known", "state": {"light.on": True}, "ageMs": 10**30},
        {"address": "good", "state": {"light.on": True, "no dot": 1, "a.b": "\x00"}},
    ]
    await played.hub_says("states", reports=reports, suspects=["\x00", "good"])
    await played.passes(5)
    assert await played.state("good") == {"light.on": True, "a.b": "\x00"}
    assert (await played.state("known"), played.rechecked) == ({}, ["good"])


@both_databases
async def test_a_home_can_be_read_for_its_ailing_things_alone(played):
    await played.lists(*map(lamp, ("dead", "jammed", "well")), lamp("silent", sleepy=True))
    await played.reports("jammed", {"lock.jammed": True})
    await played.reports("well", {"lock.jammed": False})
    await played.hub_says("states", silent=["silent"])
    dead = await played.thing("dead")
    async with played.store.home(HOME) as home:
        await things.mark_unreachable(home, [dead.id], home.now)
    ailing = (await played.call("GetHome", ailing_only=True)).endpoints
    assert [thing.address for thing in ailing] == ["dead", "jammed", "silent"]
