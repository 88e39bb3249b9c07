"""Routines as a user meets them: over HTTP, with the real hub, house and connector."""

import pytest

from tests.routines.house import OFF, ON, WAIT, room, write
from tests.support.platform import Platform
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Platform(tmp_path_factory.mktemp("routines"), demo=True) as platform:
        yield platform.api


@pytest.fixture(scope="module")
def home(api):
    return next(found["id"] for found in api.items("/properties") if found["name"] == "Demo home")


@pytest.fixture(scope="module")
def ids(api, home):
    kinds = ("endpoints", "rooms", "routines")
    return {i["name"]: i["id"] for kind in kinds for i in api.items(f"/properties/{home}/{kind}")}


def start(api, routine, **options):
    return api.call("POST", f"/routines/{routine}/run", options)["id"]


def test_a_spoken_routine_runs_its_local_and_cloud_steps_and_tells_the_household(api, home, ids):
    routine = api.new_routine(
        home,
        name="ただいま",
        when=[{"kind": "Phrase", "text": "I’m home"}, {"kind": "presence", "is": "occupied"}],
        do=[
            write(ids["Hall lamp"], ON | {"light.brightness": 40}, waitForResult=True),
            {"kind": "say", "text": "Welcome", "roomIds": [ids["Kitchen"]]},
            {"kind": "notify", "text": "Home"},
        ],
    )
    found = api.call("POST", "/routines/match", {"propertyId": home, "text": "i'm HOME!"})
    assert found["routineId"] == routine
    run = api.finished(start(api, routine, cause="voice"))
    assert [step["actions"][0]["result"] for step in run["steps"][:2]] == ["confirmed"] * 2
    assert run["status"] == "succeeded"
    told = "Home (“ただいま”, started by voice)"
    wait_for(lambda: told in [n["text"] for n in api.items(f"/properties/{home}/notifications")])


def test_a_failed_condition_is_named_and_force_passes_it(api, home, ids):
    never = [{"kind": "time", "after": "9:00", "before": "9:00"}]
    routine = api.new_routine(home, only=never, do=[write(ids["Porch light"])])
    explanation = api.finished(start(api, routine))["explanation"]
    assert explanation == "Condition 1 did not hold: Only from 09:00 until 09:00."
    assert api.finished(start(api, routine, force=True))["status"] == "succeeded"


def test_runs_wait_in_order_behind_one_that_is_then_cancelled(api, home, ids):
    slow = api.new_routine(home, do=[WAIT | {"seconds": 3600}])
    quick = api.new_routine(home, do=[write(ids["Porch light"], OFF)])
    blocker, *held = [start(api, routine) for routine in (slow, quick, quick, quick)]
    assert api.finished(start(api, quick, cause="screen"))["reason"] == "hub_busy"
    api.call("POST", f"/runs/{blocker}/cancel")
    assert api.finished(blocker)["status"] == "cancelled"
    runs = [api.finished(run) for run in held]
    assert [run["status"] for run in runs] == ["succeeded"] * 3
    assert runs == sorted(runs, key=lambda run: run["startedAt"])


def test_the_steps_of_a_deleted_room_fail_by_name_and_the_rest_runs(api, home, ids):
    loft = api.call("POST", f"/properties/{home}/rooms", {"name": "Loft"})["id"]
    music = {"kind": "music", "roomId": loft, "action": "play"}
    routine = api.new_routine(home, do=[room(loft), music, write(ids["Hall lamp"], OFF)])
    api.call("DELETE", f"/rooms/{loft}")
    wait_for(lambda: "missing Loft" in api.read(f"/routines/{routine}")["description"]["do"][0])
    actions = [step["actions"][0] for step in api.finished(start(api, routine))["steps"]]
    assert [(it["thingName"], it["result"], it["reason"]) for it in actions] == [
        ("Loft", "failed", "missing_room"),
        ("Loft", "failed", "missing_room"),
        ("Hall lamp", "confirmed", None),
    ]


def test_a_routine_of_255_steps_installs_and_runs(api, home, ids):
    steps = [write(ids["Kitchen lamp"], {"light.brightness": n % 100 + 1}) for n in range(255)]
    run = api.finished(start(api, api.new_routine(home, do=steps)))
    results = [step["actions"][0]["result"] for step in run["steps"]]
    assert results == ["superseded"] * 254 + ["confirmed"]
