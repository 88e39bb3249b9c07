"""Ways in which automations are known to go wrong, each with its right outcome."""

from datetime import datetime, timedelta

import pytest

from hearthbeat_hub.core.evaluation.readings import compare
from hearthbeat_model.routine import Operator
from hearthbeat_model.thing_messages import Command
from tests.hub.rig import (
    LOCK,
    OFF,
    ON,
    PRESS,
    Rig,
    T,
    daily,
    reading,
    results,
    routine,
    wait,
    write,
)

NOTE = {"k": "notify", "text": "It happened"}
TROMSO = {"zone": "Europe/Oslo", "latitude": 69.6492, "longitude": 18.9553}
both_settings = pytest.mark.parametrize("strict", [True, False], ids=["strict", "default"])


def near(moment, text, seconds=1):
    return abs(moment - datetime.fromisoformat(text)) <= timedelta(seconds=seconds)


def test_the_sun_is_still_down_after_midnight():
    dark = routine(NOTE, when=[daily("00:23")], only=[{"k": "sun", "up": False}])
    rig = Rig(dark, at="2027-04-23T18:00Z")
    rig.run(12 * 3600)
    assert rig.ends() == ["succeeded"]


def test_a_sun_offset_that_crosses_midnight_runs_once():
    helsinki = {"zone": "Europe/Helsinki", "latitude": 60.17, "longitude": 24.94}
    late = routine(NOTE, when=[{"k": "sun", "event": "sunset", "offset": 120}])
    rig = Rig(late, at="2027-06-04T12:00+03:00", **helsinki)
    rig.run(86400)
    [run] = rig.runs()
    assert near(run.started_at, "2027-06-05T00:30+03:00", 300)


@pytest.mark.parametrize(("day", "up"), [("2027-12-21", False), ("2027-06-21", True)])
def test_polar_days_and_nights_have_no_trigger_and_triggers_resume(day, up):
    events = [{"k": "sun", "event": event} for event in ("sunrise", "sunset")]
    rig = Rig(
        routine(NOTE, id="sun", when=events),
        routine(NOTE, only=[{"k": "sun", "up": up}]),
        at=f"{day}T00:00Z",
        **TROMSO,
    )
    for _ in range(24):
        assert rig.result().status == "succeeded"
        rig.run(3600)
    assert {run.cause for run in rig.runs()} == {"manual"}
    rig.control("remote", leave=True)
    rig.run(40 * 86400)
    assert {run.cause for run in rig.runs()} == {"manual", "sun"}


def test_a_window_spans_midnight_and_leaves_out_its_end():
    night = {"k": "time", "after": "21:00", "before": "09:00"}
    times = [daily(at) for at in ("23:25", "03:00", "09:00", "12:00")]
    rig = Rig(routine(NOTE, when=times, only=[night]), at="2027-01-04T20:00Z")
    rig.run(20 * 3600)
    assert rig.ends() == ["succeeded", "succeeded", "condition_failed", "condition_failed"]


@both_settings
def test_a_restart_does_not_make_an_old_state_an_edge(strict):
    rig = Rig(strict=strict)
    rig.report("door", lock_state="locked")
    rig.install(routine(NOTE, when=[reading("door", "lock.locked", True)]))
    rig.restart()
    rig.report("door", lock_state="locked")
    assert rig.runs() == []
    rig.report("door", lock_state="unlocked")
    rig.report("door", lock_state="locked")
    assert rig.ends() == ["succeeded"]


@both_settings
def test_a_first_reading_is_no_edge_and_neither_is_staying_true(strict):
    cold = reading("window", "sensor.temperature", 3, "lt")
    rig = Rig(routine(NOTE, when=[cold]), strict=strict)
    counts = []
    for temperature in (-20, -21, 5, 2):
        rig.report("window", temperature=temperature)
        counts.append(len(rig.runs()))
    assert counts == [0, 0, 0, 1]


@both_settings
@pytest.mark.parametrize("was_dry", [True, False])
def test_a_leak_in_the_first_report_after_a_restart_runs(strict, was_dry):
    rig = Rig(routine(NOTE, when=[reading("leak", "sensor.leak", True)]), strict=strict)
    if was_dry:
        rig.report("leak", water_leak=False)
    rig.restart()
    rig.report("leak", water_leak=True)
    assert rig.ends() == ["succeeded"]


@pytest.mark.parametrize(
    ("value", "op", "against", "expected"),
    [
        ("18", "lt", 9, False),
        ("n/a", "lt", 9, None),
        (None, "lt", 9, None),
        (None, "ne", 9, None),
        ("n/a", "ne", 9, None),
        ("nan", "ne", 9, None),
        (1, "eq", True, None),
        (18.0, "eq", "18", True),
        ("heat", "eq", " Heat", True),
        ("Off", "eq", "1", False),
        ("Off", "ne", "1", True),
    ],
)
def test_readings_compare_by_meaning_or_are_unknown(value, op, against, expected):
    assert compare(value, Operator(op), against) is expected


@both_settings
def test_a_retained_action_is_not_a_press(strict):
    rig = Rig(routine(NOTE, when=[PRESS]), strict=strict)
    rig.kill()
    rig.publish("zigbee2mqtt/remote", {"action": "single"}, retain=True)
    rig.start()
    rig.press()
    rig.press()
    assert rig.ends() == ["succeeded", "succeeded"]


@both_settings
@pytest.mark.parametrize("reboot", [True, False])
def test_a_wait_survives_a_kill_and_ends_on_time(strict, reboot):
    rig = Rig(routine(write("porch", ON), wait(600), write("porch", OFF)), strict=strict)
    rig.offer()
    rig.run(200)
    rig.restart(after=60, reboot=reboot)
    rig.run(400)
    assert rig.sent("porch") == [{"state": "ON"}, {"state": "OFF"}]
    assert rig.sets[1][0] - rig.sets[0][0] == pytest.approx(600, abs=0.01)
    assert rig.ends() == ["succeeded"]


@pytest.mark.parametrize("restart", [True, False])
def test_motion_starts_a_no_motion_timer_again(restart):
    vacant = {"k": "presence", "t": [T["motion"]], "occupied": False, "hold": 900}
    rig = Rig(routine(NOTE, when=[vacant]))
    rig.report("motion", occupancy=True)
    began = rig.date()
    for occupied, pause in [(False, 200), (True, 40), (False, 100)]:
        rig.report("motion", occupancy=occupied)
        rig.run(pause - 0.5)
    if restart:
        rig.restart(after=30, reboot=True)
    rig.run(2000)
    [run] = rig.runs()
    assert (run.started_at - began).total_seconds() == pytest.approx(1140, abs=0.01)


@both_settings
def test_routines_that_set_each_other_off_are_cut_at_five(strict):
    rig = Rig(
        routine(write("porch", OFF), id="a", when=[reading("porch", "light.on", True)]),
        routine(wait(11), write("porch", ON), id="b", when=[reading("porch", "light.on", False)]),
        strict=strict,
    )
    rig.report("porch", state="ON")
    rig.run(600)
    assert rig.ends() == ["succeeded"] * 5 + ["loop"]
    assert rig.runs()[-1].status == "skipped"


@both_settings
def test_an_echo_confirms_nothing_and_does_not_stop_the_next_write(strict):
    rig = Rig(routine(write("porch", ON)), strict=strict)
    rig.control("porch", mode="ignore")
    run = rig.result()
    assert (run.status, run.reason) == ("failed", "reported_other_value")
    rig.result()
    assert rig.sent("porch") == [{"state": "ON"}] * 2


@both_settings
def test_a_silent_bulb_gets_one_write_and_two_reads(strict):
    rig = Rig(routine(write("porch", ON)), strict=strict)
    rig.control("porch", mode="dead")
    run = rig.result()
    rig.run(600)
    assert (run.status, results(run)) == ("unconfirmed", ["unconfirmed"])
    assert rig.house.commands("porch") == ["on", "read", "read"]


@both_settings
def test_a_bulb_that_fades_to_its_level_is_confirmed(strict):
    rig = Rig(routine(write("porch", {"light.brightness": 80})), strict=strict)
    rig.control("porch", mode="ignore")
    rig.offer()
    rig.run(1.5)
    rig.report("porch", state="ON", brightness=89)
    assert rig.runs() == []
    rig.report("porch", brightness=203)
    rig.run(10)
    assert [results(run) for run in rig.runs()] == [["confirmed"]]


@both_settings
def test_only_the_lock_itself_clears_a_jam(strict):
    rig = Rig(routine(write("door", LOCK)), strict=strict)
    rig.control("door", mode="jam")
    assert results(rig.result()) == ["jammed"]
    rig.report("door", battery=80)
    rig.restart(after=86400, reboot=True)
    assert results(rig.result()) == ["jammed"]
    assert rig.outcome("door", LOCK, 15) == ("jammed", "jammed")
    assert len(rig.sent("door")) == 1

    rig.control("door", mode="ok", report={"lock_state": "unlocked"})
    assert results(rig.result()) == ["confirmed"]
    assert len(rig.sent("door")) == 2


def test_a_clock_step_forward_misses_what_it_jumps_and_keeps_the_rest_on_time():
    rig = Rig(routine(NOTE, when=[daily("11:00"), daily("18:00")]), at="2027-01-04T09:00Z")
    rig.kill()
    rig.run_until("2027-01-04T12:00Z")
    rig.clock_error = -7200
    rig.start(reboot=True)
    rig.step_clock(7200)
    rig.run(10 * 3600)
    assert rig.ends() == ["missed", "succeeded"]
    assert near(rig.runs()[1].started_at, "2027-01-04T18:00Z")


@pytest.mark.parametrize("restart", [True, False])
def test_a_clock_step_back_runs_nothing_twice(restart):
    rig = Rig(routine(NOTE, when=[daily("12:30")]))
    rig.run(3600)
    rig.step_clock(-3600)
    if restart:
        rig.restart(reboot=True)
    rig.run(7200)
    assert rig.ends() == ["succeeded"]
    rig.run(86400)
    assert rig.ends() == ["succeeded"] * 2


def test_a_choice_that_looks_like_a_number_triggers_when_it_follows_a_word():
    rig = Rig(routine(NOTE, when=[reading("mode", "variable.value", "1")]))
    rig.hold("mode", "Off", type="text", choices=["Off", "1"])
    for n, choice in enumerate(("1", "Off", "1")):
        set = {"variable.value": choice}
        rig.tell(Command(id=str(n), address="variable:mode", set=set, expires_at=rig.date(5)))
        rig.run(20)
    assert rig.ends() == ["succeeded"] * 2
