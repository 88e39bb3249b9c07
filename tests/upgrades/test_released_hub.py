"""Each released hub, as the real program, against today's platform and real Zigbee2MQTT."""

import pytest

from tests.end_to_end.household import household, results
from tests.support.waiting import wait_for
from tests.upgrades.releases import COMMITS, environment_of


@pytest.fixture(scope="module", params=COMMITS)
def home(request, tmp_path_factory):
    env = environment_of(request.param, tmp_path_factory.mktemp("release"))
    with household(tmp_path_factory.mktemp("home"), strict=False, hub_env=env) as home:
        yield home


def test_it_carries_out_a_command_and_reports_the_state(home):
    path = f"/endpoints/{home.ids['porch']}"
    answer = home.api.call("POST", f"{path}/commands", {"set": {"light.on": True}})
    assert (answer["result"], home.writes("porch")) == ("confirmed", ["on"])
    assert home.api.read(path)["state"]["light.on"] is True
    assert home.hub_status() == "online"


def test_it_installs_a_routine_runs_it_on_a_press_and_tells_the_household(home):
    press = {"kind": "button", "thingId": home.ids["remote"], "action": "single"}
    steps = home.step("hall/lamp", {"light.on": True}), {"kind": "notify", "text": "Pressed"}
    routine = home.routine(*steps, when=[press])
    home.radio.control(device="remote", press=True)
    [run] = home.history(routine, 1)
    assert (run["status"], results(run)) == ("succeeded", ["confirmed"])
    inbox = f"/properties/{home.id}/notifications"
    assert wait_for(lambda: [n for n in home.api.items(inbox) if "Pressed" in n["text"]])


@pytest.mark.parametrize("home", ["0.1.0"], indirect=True)
def test_it_is_sent_no_fade_no_step_and_no_field_that_it_would_drop(home):
    path, level = f"/endpoints/{home.ids['porch']}/commands", "light.brightness"
    before = home.writes("porch")
    for order in ({"set": {level: 50}, "transitionSeconds": 5}, {"set": {level: {"by": 5}}}):
        assert home.api.call("POST", path, order)["reason"] == "hub_too_old"
        step = {"kind": "thing", "thingId": home.ids["porch"], **order}
        routines = f"/properties/{home.id}/routines"
        saved = home.api.call("POST", routines, {"name": str(order), "do": [step]})
        assert saved["notExecutableReason"] == "hub_too_old"
    routine = home.routine(home.step("porch", {level: 50, "light.effect": "blink"}))
    [action] = home.api.finished(home.run(routine))["steps"][0]["actions"]
    assert (action["reason"], home.writes("porch")) == ("unsupported_field", before)


@pytest.mark.parametrize("home", ["0.1.0", "0.2.0"], indirect=True)
def test_it_is_given_no_shadow_no_branch_and_no_rehearsal_and_its_readings_are_kept(home):
    path, lamp = f"/properties/{home.id}", home.step("hall/lamp", {"light.on": False})
    press = {"kind": "button", "thingId": home.ids["remote"], "action": "single"}
    branch = {"kind": "if", "only": [{"kind": "sun", "is": "down"}], "then": [lamp], "else": [lamp]}
    for routine in (
        {"name": "Shadow", "do": [lamp], "shadow": True},
        {"name": "If", "do": [branch]},
    ):
        saved = home.api.call("POST", f"{path}/routines", routine | {"when": [press]})
        assert saved["notExecutableReason"] == "hub_too_old"
        assert home.api.post(f"/routines/{saved['id']}/run", json={}).status_code == 409
    live = home.routine(home.step("porch", {"light.on": False}), when=[press])
    refused = home.api.post(f"{path}/rehearsals", json={"routineId": live})
    assert (refused.status_code, refused.json()["reason"]) == (409, "hub_too_old")

    home.radio.control(device="remote", press=True)
    assert results(home.history(live, 1)[0]) == ["confirmed"]
    assert "off" not in home.writes("hall/lamp")
    past = f"/endpoints/{home.ids['porch']}/readings?field=light.on"
    wait_for(lambda: [it["value"] for it in home.api.get(past).json()["items"]][-1:] == [False])


def test_its_run_can_be_cancelled(home):
    run = home.run(home.routine({"kind": "wait", "seconds": 600}))
    wait_for(lambda: home.api.read(f"/runs/{run}")["status"] == "running")
    home.api.call("POST", f"/runs/{run}/cancel")
    assert home.api.finished(run)["status"] == "cancelled"


def test_todays_hub_finishes_the_wait_that_it_began(home):
    steps = {"kind": "wait", "seconds": 8}, home.step("plug", {"switch.on": True})
    run = home.run(home.routine(*steps))
    wait_for(lambda: home.api.read(f"/runs/{run}")["status"] == "running")
    home.kill_hub()
    home.hub_env = None
    home.start_hub()
    assert results(home.api.finished(run)) == ["confirmed"]
    assert home.writes("plug") == ["on"]
