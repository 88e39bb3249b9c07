"""`wait_for`, restarts inside branches and loops, and what a start does during its own run."""

import pytest

from hearthbeat_hub.core.hub import Signal
from hearthbeat_hub.core.runs.runner import MOST_PARALLEL
from hearthbeat_hub.route import Reported
from hearthbeat_model.run_messages import RunReport
from tests.hub.language import (
    OPEN,
    SHUT,
    computed,
    dim,
    home,
    if_,
    let,
    levels,
    move_window,
    parallel,
    repeat,
    story,
    tell,
    told,
    truth,
    until,
)
from tests.hub.rig import LOCK, PRESS, UNLOCK, reasons, results, routine, wait, write

WEEK = 7 * 86400
MET = tell("{{ wait.met }}")


def test_a_wait_ends_when_its_conditions_hold_and_at_once_if_they_do():
    rig = home(until(SHUT), MET)
    move_window(rig, True)
    rig.offer()
    rig.run(100)
    assert (
        rig.of(RunReport)[-1].run.steps[0].ends_at - rig.date()
    ).total_seconds() == pytest.approx(500, abs=1)
    move_window(rig, False)
    rig.result(within=1)
    assert [story(run) for run in rig.runs()] == [
        ["do[0]", "do[0] met", "do[1]"],
        ["do[0] met", "do[1]"],
    ]
    assert told(rig) == ["true", "true"]


@pytest.mark.parametrize("stop", [False, True])
def test_a_week_s_wait_outlasts_power_cuts_and_times_out_on_time(stop):
    rig = home(until(OPEN, s=WEEK, stop=stop), MET)
    rig.offer()
    for _ in range(3):
        rig.run(WEEK / 3 - 10)
        rig.cut_power()
    assert rig.runs() == []
    rig.run(40)
    [run] = rig.runs()
    assert (run.status, story(run)[1], told(rig)) == (
        "succeeded",
        "do[0] timed_out",
        ["false"] * (not stop),
    )
    assert (run.finished_at - run.started_at).total_seconds() == pytest.approx(WEEK, abs=3)
    assert run.steps[1].reason == ("stopped" if stop else None)


def test_a_wait_for_holds_no_turn():
    rig = home(until(OPEN), others=[routine(dim(10), id="other")])
    rig.offer()
    assert rig.answer(rig.offer("other")) == "accepted"


@pytest.mark.parametrize("how", ["live", "an old report", "after a restart", "in a stall"])
def test_a_door_opens_after_a_wait_only_if_its_end_is_known_to_be_recent(how):
    rig = home(until(OPEN, s=60 if how == "in a stall" else 6000), write("door", UNLOCK))
    rig.command("door", {"lock.locked": True})
    rig.run(10)
    rig.offer()
    rig.run(1)
    if how == "in a stall":
        rig.time += 120
        rig.tell(Signal.TICK)
    elif how == "an old report":
        rig.run(3000)
        rig.tell(Reported(rig.house.devices["window"].ieee, {"sensor.open": True}, max_age=100))
    else:
        rig.run(3000) if how == "live" else rig.restart(after=3000)
        rig.run(10)
        move_window(rig, True)
    rig.run(30)
    assert reasons(rig.runs()[0]) == [None if how == "live" else "too_late"]


def test_a_restart_takes_up_every_branch_in_its_own_pass_with_its_values():
    slow = repeat(wait(10), dim("base + repeat.item"), each=[1, 2, 3])
    rig = home(
        let(base=computed("5 * 8")),
        parallel([slow], [until(OPEN), tell("open")], [dim(7, "hall/lamp")]),
        tell("end"),
    )
    rig.offer()
    for _ in range(2):
        rig.run(13)
        rig.cut_power()
    move_window(rig, True)
    rig.run(60)
    assert (levels(rig), levels(rig, "hall/lamp"), told(rig)) == (
        [41, 42, 43],
        [7],
        ["open", "end"],
    )
    assert len(rig.runs()) == 1


def test_a_kill_at_any_moment_repeats_nothing_and_leaves_one_true_result():
    loop = repeat(
        dim("repeat.index"),
        {"k": "publish", "topic": "t", "payload": computed("repeat.index")},
        times=2,
    )
    steps = if_(truth("true"), [parallel([loop], [wait(1), dim(9, "hall/lamp")])]), tell("end")
    ends = set()
    for steps_of_io in range(60):
        rig = home(*steps)
        rig.fuse.steps = steps_of_io
        offer = rig.offer()
        rig.run(5)
        rig.fuse.steps = None
        rig.cut_power() if steps_of_io % 2 else rig.restart()
        rig.tell(offer)
        rig.run(60)
        [run] = rig.runs()
        done = [*levels(rig), *levels(rig, "hall/lamp"), *(-it.payload for it in rig.requests)]
        assert len(done) == len(set(done)) <= sum(it != "not_started" for it in results(run))
        assert (run.status == "failed") or (len(done), told(rig)) == (5, ["end"])
        ends.add(run.status)
    assert ends == {"failed", "succeeded", "unconfirmed"}


def motion_light(mode, **fields):
    return home(dim("now.second + 1"), wait(20), dim(99), when=[PRESS], whenRunning=mode, **fields)


@pytest.mark.parametrize("start", ["press", "offer"])
@pytest.mark.parametrize(
    ("mode", "times", "ends"),
    [
        ("restart", [0, 8, 28], ["restarted", "succeeded"]),
        ("ignore", [0, 20], ["already_running", "succeeded"]),
        ("parallel", [0, 8, 20], ["succeeded", "succeeded"]),
    ],
)
def test_a_start_during_the_routine_s_own_run_does_as_the_routine_says(start, mode, times, ends):
    rig = motion_light(mode)
    began = rig.time
    for moment in (8, 60):
        getattr(rig, start)()
        rig.run(began + moment - rig.time)
    assert ([round(at - began) for at, *_ in rig.sets], rig.ends()) == (times, ends)
    assert rig.runs()[0].status == {"restart": "cancelled", "ignore": "skipped"}.get(
        mode, "succeeded"
    )


def test_a_restart_needs_the_conditions_to_hold():
    rig = motion_light("restart", only=[SHUT])
    for opened in (False, True):
        move_window(rig, opened)
        rig.press()
    rig.run(30)
    assert (rig.ends(), levels(rig)[1:]) == (["condition_failed", "succeeded"], [99])


def test_parallel_runs_are_bounded_and_the_next_one_queues():
    rig = home(tell("on"), wait(60), when=[PRESS], whenRunning="parallel")
    for _ in range(MOST_PARALLEL + 3):
        rig.press()
    assert len(told(rig)) == MOST_PARALLEL
    rig.run(200)
    assert len(told(rig)) == MOST_PARALLEL + 1


@pytest.mark.parametrize(
    "afternoon", [{"k": "time", "after": "13:00", "before": "23:00"}, truth("now.hour >= 13")]
)
def test_a_time_that_comes_only_as_the_clock_is_put_right_is_too_late_for_an_unlock(afternoon):
    rig = home(until(afternoon, s=86400), write("door", UNLOCK))
    rig.outcome("door", LOCK)
    rig.offer()
    rig.run(5)
    rig.connect(False)
    rig.kill()
    rig.run(3 * 3600)
    rig.clock_error = -3 * 3600
    rig.start(reboot=True)
    rig.run(900)
    rig.connect(True)
    rig.run(60)
    assert [reasons(run) for run in rig.runs()] == [["too_late"]]
