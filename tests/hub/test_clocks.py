"""A hub whose system clock is wrong, with the platform in reach and without."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from hearthbeat_hub.core.hub import Signal
from hearthbeat_model.clock_messages import Echo, EchoReply
from hearthbeat_model.thing_messages import Health
from tests.hub.rig import OFF, ON, PRESS, UNLOCK, Rig, daily, reading, reasons, routine, wait, write

HOUR = 3600
RELEASED = Path(__file__).parents[1] / "upgrades/fixtures/0.1.0/sqlite/hub"
IN_1970 = -datetime.fromisoformat("2027-01-04T12:00Z").timestamp()
NOTE = {"k": "notify", "text": "It happened"}
AROUND_NOON = {"k": "time", "after": "11:00", "before": "13:00"}
wrong_clocks = pytest.mark.parametrize("error", [-5 * HOUR, IN_1970, 5 * HOUR])


def boot(rig, error, *, after=30, online=True):
    rig.kill()
    rig.clock_error, rig.online = error, online
    rig.restart(after, reboot=True)


def times(rig):
    return [f"{run.started_at + (run.started_at.resolution * 500_000):%F %T}" for run in rig.runs()]


def troubles(rig):
    return [[trouble.reason for trouble in health.troubles] for health in rig.of(Health)]


@wrong_clocks
@pytest.mark.parametrize("reboot", [True, False])
def test_the_platform_s_time_corrects_the_calendar_the_conditions_and_the_dates(error, reboot):
    rig = Rig(routine(write("door", UNLOCK), when=[daily("12:10")], only=[AROUND_NOON]))
    rig.clock_error = error
    rig.restart(after=30, reboot=reboot)
    rig.run(6 * HOUR)
    assert (rig.ends(), times(rig)) == (["succeeded"], ["2027-01-04 12:10:00"])
    assert not any("clock_wrong" in told for told in troubles(rig))


@wrong_clocks
def test_the_correction_outlasts_the_internet_and_a_restart_until_the_clock_is_set(error):
    rig = Rig(routine(NOTE, when=[daily("12:10"), daily("12:20"), daily("12:30")]))
    boot(rig, error)
    rig.connect(False)
    rig.run_until("2027-01-04T12:15Z")
    rig.restart(after=5)
    rig.step_clock(3)
    rig.run_until("2027-01-04T12:25Z")
    rig.step_clock(-rig.clock_error)
    rig.run(6 * HOUR)
    rig.connect(True)
    assert times(rig) == [f"2027-01-04 12:{minute}:00" for minute in (10, 20, 30)]


@pytest.mark.parametrize("step", [-5 * HOUR, IN_1970, 5 * HOUR])
def test_a_clock_that_is_set_wrongly_beside_the_platform_changes_nothing(step):
    rig = Rig(routine(NOTE, when=[daily("12:10"), daily("16:58")]))
    rig.step_clock(step)
    rig.run(HOUR)
    assert times(rig) == ["2027-01-04 12:10:00"]


def test_nothing_goes_by_the_clock_in_the_moments_before_the_first_echo():
    rig = Rig(
        routine(write("door", UNLOCK), id="timed", when=[daily("17:00")]),
        routine(write("porch", ON), when=[PRESS], only=[AROUND_NOON]),
        routine(NOTE, {"k": "routine", "id": "r"}, id="parent", when=[PRESS]),
        routine(write("hall/lamp", ON), id="plain", when=[PRESS]),
    )
    rig.acknowledging = False
    boot(rig, 5 * HOUR)
    rig.run(4)
    rig.press()
    assert [name for _, name, _ in rig.sets] == ["hall/lamp"]
    rig.acknowledging = True
    rig.run(10)
    assert {run.routine_id: run.status for run in rig.runs()} == dict.fromkeys(
        ("plain", "parent", "r"), "succeeded"
    )
    assert {time[:15] for time in times(rig)} == {"2027-01-04 12:0"}


def test_a_hub_that_stands_still_as_it_starts_still_waits_for_the_echo():
    rig = Rig(routine(NOTE, when=[daily("17:00")]))
    rig.acknowledging = False
    boot(rig, 5 * HOUR)
    rig.time += 40
    rig.tell(Signal.TICK)
    rig.tell(EchoReply(nonce=rig.of(Echo)[-1].nonce, time=rig.date()))
    assert rig.runs() == []


@pytest.mark.parametrize("error", [-5 * HOUR, IN_1970])
def test_with_a_clock_known_to_be_wrong_timed_routines_wait_and_the_household_is_told(error):
    rig = Rig(
        routine(write("door", UNLOCK), id="timed", when=[daily("08:00"), daily("12:30")]),
        routine(write("porch", ON), when=[PRESS], only=[AROUND_NOON]),
        routine({"k": "routine", "id": "r"}, write("hall/lamp", ON), id="parent", when=[PRESS]),
    )
    boot(rig, error, online=False)
    rig.run(6 * HOUR)
    rig.restart()
    rig.run(20)
    rig.press()
    assert [name for _, name, _ in rig.sets] == ["hall/lamp"]
    rig.heard.clear()
    rig.connect(True)
    assert (troubles(rig)[0], troubles(rig)[-1]) == (["clock_wrong"], [])
    assert sorted((run.routine_id, run.reason) for run in rig.runs()) == [
        ("parent", "clock_wrong"),
        ("r", "clock_wrong"),
        ("timed", "missed"),
    ]


def test_a_clock_that_was_fast_is_not_believed_after_a_reboot():
    rig = Rig(routine(write("porch", ON), when=[daily("17:10")]))
    boot(rig, 5 * HOUR)
    boot(rig, 5 * HOUR, online=False)
    rig.run(HOUR)
    assert rig.sets == []


def test_timed_routines_go_on_once_a_wrong_clock_is_set():
    rig = Rig(routine(write("porch", ON), when=[daily("12:30")]))
    boot(rig, IN_1970, online=False)
    rig.run(600)
    rig.step_clock(-IN_1970)
    rig.run(HOUR)
    assert [round(at) for at, _, _ in rig.sets] == [1800]


@pytest.mark.parametrize("error", [0, -20, 20])
@pytest.mark.parametrize("off_for", [1, 600])
def test_a_hub_with_a_good_clock_and_no_internet_keeps_its_schedule(error, off_for):
    rig = Rig(routine(write("door", UNLOCK), when=[daily("12:30")]))
    rig.step_clock(error)
    rig.connect(True)
    boot(rig, error, after=off_for, online=False)
    rig.run(HOUR)
    assert [round(at + error) for at, _, _ in rig.sets] == [1800]


@wrong_clocks
def test_a_run_that_ended_before_the_correction_is_dated_by_it(error):
    rig = Rig(routine(wait(5), NOTE, when=[PRESS]))
    boot(rig, error, after=900, online=False)
    rig.run_until("2027-01-04T12:20Z")
    rig.press()
    rig.run(600)
    rig.connect(True)
    [run] = rig.runs()
    dates = [run.triggered_at, run.started_at, run.steps[1].started_at, run.finished_at]
    assert [round((date - rig.date(-600.5)).total_seconds()) for date in dates] == [0, 0, 5, 5]


def test_a_routine_that_is_installed_before_the_correction_has_missed_nothing():
    rig = Rig()
    rig.acknowledging = False
    boot(rig, IN_1970, after=3 * 86400)
    rig.install(routine(NOTE, when=[daily("11:59")]))
    rig.acknowledging = True
    rig.run(60)
    assert rig.runs() == []


@pytest.mark.parametrize("error", [-200, IN_1970, 5 * HOUR])
def test_a_wait_and_a_hold_end_on_time_across_a_power_cut_that_the_clock_miscounted(error):
    held = routine(NOTE, id="held", when=[reading("motion", "sensor.occupancy", True, hold=500)])
    rig = Rig(routine(write("porch", ON), wait(400), write("door", UNLOCK)), held)
    rig.offer()
    rig.report("motion", occupancy=True)
    boot(rig, error, after=200)
    rig.run(900)
    assert (rig.ends(), times(rig)) == (
        ["succeeded"] * 2,
        ["2027-01-04 12:00:04", "2027-01-04 12:08:24"],
    )
    assert rig.sets[1][0] - rig.sets[0][0] == pytest.approx(400, abs=0.5)


def test_a_wait_is_put_right_when_the_internet_comes_back_after_the_hub():
    rig = Rig(routine(write("porch", ON), wait(400), write("porch", OFF)))
    rig.offer()
    boot(rig, -200, after=200, online=False)
    rig.run(120)
    rig.connect(True)
    rig.run(900)
    assert rig.sets[1][0] - rig.sets[0][0] == pytest.approx(400, abs=0.5)


def test_no_unlock_follows_a_power_cut_whose_length_nobody_has_confirmed():
    """This clock carries on from where it stopped, so it looks right."""
    rig = Rig(routine(wait(400), write("door", UNLOCK), write("porch", ON)))
    rig.offer()
    boot(rig, 30 - 5 * HOUR, after=5 * HOUR, online=False)
    rig.run(900)
    rig.connect(True)
    assert [reasons(run) for run in rig.runs()] == [["too_late", None]]


@pytest.mark.parametrize("reboot", [True, False])
def test_a_wait_in_a_released_hub_s_file_ends_on_time(reboot):
    [path] = RELEASED.glob("*.sqlite3")
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as file:
        records = dict(file.execute("SELECT * FROM records"))
    clock = json.loads(records["clock"])
    rig = Rig()
    rig.kill()
    rig.disk.records = records
    rig.boot, rig.booted = clock["boot"], rig.time - clock["latest"]
    rig.epoch, began = clock["skew"] - rig.booted, rig.time
    rig.restart(after=60, reboot=reboot)
    rig.run(HOUR)
    assert ([round(at - began) for at, _, _ in rig.sets], rig.ends()) == ([HOUR], ["succeeded"])
