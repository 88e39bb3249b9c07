"""Connectors with a real platform, a real hub and the simulated house."""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from hearthbeat_cli.demo import appliances
from tests.connector.home import Home, results
from tests.connector.running import in_a_thread
from tests.support.platform import Platform
from tests.support.processes import child
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]
COFFEE, SPEAKER = appliances.COFFEE_MACHINE.name, appliances.SPEAKER.name
BRIEF = timedelta(seconds=0.2)


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    with Platform(tmp_path_factory.mktemp("platform")) as running:
        yield running


@pytest.fixture(scope="module")
def home(platform, tmp_path_factory):
    home = Home(platform)
    with home.with_hub(tmp_path_factory.mktemp("home")) as home.house:
        yield home


def kitchen(home, habits):
    return in_a_thread(appliances.run(home.url, home.app_id, home.secret, home.id, habits))


@pytest.fixture
def habits(home):
    """Of a kitchen whose coffee machine is off, in a house whose porch light is off."""
    habits = appliances.Habits(heating=BRIEF, speaking=BRIEF)
    with kitchen(home, habits):
        home.thing(COFFEE, state={"coffee_machine.power": False, "coffee_machine.status": "off"})
        assert home.command("porch", {"light.on": False})[0] in ("confirmed", "already_satisfied")
        home.house.frames.clear()
        yield habits


def start_coffee(home, start):
    steps = [
        home.step(COFFEE, {"coffee_machine.power": True}, waitForReady=True),
        home.step("porch", {"light.on": True}),
    ]
    routine = home.api.new_routine(home.id, do=steps)
    if start != "time":
        return home.start(routine, cause=start)
    # The hub must have the routine before the time comes, however busy this machine is.
    for lead in (2, 6, 20):
        at = (datetime.now(UTC) + timedelta(seconds=lead + 1)).replace(microsecond=0)
        home.api.call(
            "PATCH", f"/routines/{routine}", {"when": [{"kind": "time", "at": f"{at:%X}"}]}
        )
        wait_for(lambda: home.api.read(f"/routines/{routine}")["executable"])
        if datetime.now(UTC) < at:
            break
    return wait_for(lambda: home.api.items(f"/routines/{routine}/runs"))[0]["id"]


starts = pytest.mark.parametrize("start", ["time", "voice", "manual"])


@starts
def test_coffee_that_is_ready_and_announced_opens_the_barrier(home, habits, start):
    run = home.api.finished(start_coffee(home, start))
    assert (run["cause"], run["status"], results(run)[1]) == (start, "succeeded", ["confirmed"])
    assert (habits.count("set"), habits.count("say")) == (1, 1)
    assert home.house.commands("porch").count("on") == 1


@starts
def test_a_failed_announcement_leaves_later_actions_not_started(home, habits, start):
    habits.speech_works = False
    run = home.api.finished(start_coffee(home, start))
    assert (run["cause"], run["status"], results(run)[1]) == (start, "failed", ["not_started"])
    assert "playback_unconfirmed" in [action["reason"] for action in run["steps"][0]["actions"]]
    assert (habits.count("set"), habits.count("say")) == (1, 1)
    assert "on" not in home.house.commands("porch")


@starts
def test_coffee_that_is_not_ready_holds_the_barrier_and_is_not_announced(home, habits, start):
    """The end of the ten minutes is in the tests of the hub's core."""
    habits.gets_ready = False
    run_id = start_coffee(home, start)
    home.thing(COFFEE, state={"coffee_machine.power": True, "coffee_machine.status": "heating"})
    assert home.refresh(COFFEE) == ("online", "answered")
    assert home.api.read(f"/runs/{run_id}")["status"] == "running"
    home.api.call("POST", f"/runs/{run_id}/cancel")
    run = home.api.finished(run_id)
    assert (run["status"], results(run)[1]) == ("cancelled", ["not_started"])
    assert (habits.count("say"), home.house.commands("porch").count("on")) == (0, 0)


def test_coffee_is_announced_in_the_chosen_rooms_even_without_the_flag(home, habits):
    speaker = home.thing(SPEAKER)
    study = home.api.call("POST", f"/properties/{home.id}/rooms", {"name": "Study"})["id"]
    home.api.call("PATCH", f"/endpoints/{speaker['id']}", {"roomId": study})
    try:
        coffee = home.step(COFFEE, {"coffee_machine.power": True}, readyRoomIds=[study])
        run = home.run(coffee, home.step("porch", {"light.on": True}))
        assert (run["status"], results(run)[1]) == ("succeeded", ["confirmed"])
        wait_for(lambda: habits.count("say") == 1)
    finally:
        home.api.call("PATCH", f"/endpoints/{speaker['id']}", {"roomId": speaker["roomId"]})


def test_with_the_connector_stopped_local_steps_run_and_nothing_is_done_later(home):
    habits = appliances.Habits()
    with kitchen(home, habits):
        music = {"kind": "music", "thingId": home.thing(SPEAKER, status="online")["id"]}
    steps = [music | {"action": "play"}, home.step("plug", {"switch.on": True})]
    run_id = home.start(home.api.new_routine(home.id, do=steps))
    assert home.refresh(SPEAKER) == ("online", "inconclusive")
    run = home.api.finished(run_id)
    assert (run["status"], results(run)) == ("unconfirmed", [["unconfirmed"], ["confirmed"]])

    with kitchen(home, habits):
        assert home.run(music | {"action": "pause"})["status"] == "succeeded"
    assert [job.operation.action for job in habits.jobs] == ["pause"]


def test_the_guides_example_is_a_working_connector(platform, tmp_path):
    example = ROOT / "examples/file_lamp.py"
    assert len(example.read_text().splitlines()) < 60
    assert example.read_text() in (ROOT / "docs/maker/connectors.md").read_text()
    home, lamp = Home(platform), tmp_path / "lamp.txt"
    lamp.write_text("off")
    with child([sys.executable, example, lamp], env=home.environment):
        home.thing("File lamp", status="online", state={"light.on": False})
        assert home.command("File lamp", {"light.on": "toggle"}) == ("confirmed", None)
        assert lamp.read_text() == "on"
        lamp.unlink()
        assert home.refresh("File lamp") == ("offline", "no_answer")
