"""What ends a `wait_for`: every kind of trigger, and conditions that time alone makes true."""

import pytest

from hearthbeat_hub.outward import EventReceived, MessageReceived
from tests.hub.language import OPEN, computed, group, let, repeat, tell, truth, until
from tests.hub.rig import ON, PRESS, T, daily, reading, write
from tests.hub.watching import NOTE, Home, on

HOUR, DAY = 3600, 86_400
ENDED = tell("{{ wait.met }} {{ wait.kind }} {{ wait.id }}")
OWN_RECORDS = ("watch/~", "schedule/~", "interval/~")


def wait_for(*triggers, s=DAY):
    return {"k": "wait_for", "any": triggers, "s": s}


def kill_the_porch_lamp(home):
    home.control("porch", mode="dead")
    home.command("porch", ON)


@pytest.mark.parametrize("restart", [True, False])
@pytest.mark.parametrize(
    ("trigger", "act", "after"),
    [
        (daily("12:05"), None, 296),
        ({"k": "time_of", "t": T["alarm"], "offset": -50}, None, 596),
        ({"k": "sun", "event": "sunset", "offset": -235}, None, pytest.approx(600, abs=100)),
        ({"k": "every", "s": 300}, None, 300),
        ({"k": "every", "cron": "*/5 * * * *"}, None, 296),
        (truth("held.window.open >= limit"), None, 200),
        (PRESS, Home.press, 100),
        (OPEN | {"hold": computed("limit")}, lambda home: home.window(True), 300),
        (
            {"k": "change", "t": T["count"], "field": "variable.value"},
            lambda h: h.set("count", 1),
            100,
        ),
        (
            {"k": "presence", "t": [T["motion"]], "occupied": True},
            lambda home: home.report("motion", occupancy=True),
            100,
        ),
        (
            {"k": "status", "t": T["porch"], "online": False},
            kill_the_porch_lamp,
            pytest.approx(115, abs=10),
        ),
        ({"k": "mqtt", "topic": "a/#"}, lambda home: home.tell(MessageReceived("a/b", "")), 100),
        ({"k": "event", "event": "bell"}, lambda home: home.tell(EventReceived("bell", {})), 100),
    ],
    ids=lambda it: it["k"] if isinstance(it, dict) else "",
)
def test_each_kind_of_trigger_ends_a_wait_on_time_and_leaves_nothing(trigger, act, after, restart):
    home = Home(on(do=[let(limit=200), wait_for(trigger | {"id": "it"}), ENDED]))
    home.window(False)
    home.offer()
    home.run(40)
    if restart:
        home.install(on(v=2))
        home.restart(after=10, reboot=True)
    home.run(home.began + 100 - home.time)
    if act:
        act(home)
    home.run(700)
    assert home.told() == [f"true {trigger['k'].removesuffix('_of')} it"]
    assert (home.told_at(), home.ends()) == ([after], ["succeeded"])
    assert home.records(*OWN_RECORDS) == []


def test_a_hold_inside_a_wait_runs_on_through_a_power_cut():
    home = Home(on(do=[wait_for(OPEN | {"hold": 300}), NOTE]))
    home.window(False)
    home.offer()
    home.window(True, then=100)
    home.restart(after=50, reboot=True)
    home.run(300)
    assert home.told_at() == [300]


def test_a_wait_has_no_floor_and_needs_an_edge_of_its_own():
    home = Home(on(do=[repeat(wait_for(OPEN), NOTE, times=3)]))
    home.window(False), home.window(True)
    home.offer()
    for opened in (True, False, True, False, True, False, True):
        home.window(opened, then=1)
    assert home.told_at() == [2, 4, 6]


def test_a_run_s_own_write_is_not_the_change_that_it_waits_for():
    changes = {"k": "change", "t": T["porch"], "field": "light.on"}
    home = Home(on(do=[write("porch", ON), wait_for(changes), tell("{{ wait.value }}")]))
    home.offer()
    home.run(40)
    home.says("porch", "light.on", False)
    assert (home.told(), home.told_at()) == (["false"], [40])


def test_a_press_that_restarts_a_routine_does_not_also_end_the_old_run_s_wait():
    home = Home(on(PRESS, do=[wait_for(PRESS, s=60), ENDED], whenRunning="restart"))
    home.press(), home.press()
    home.run(70)
    assert (home.ends(), home.told()) == (["restarted", "succeeded"], ["false"])
    assert home.records(*OWN_RECORDS) == []


def test_a_template_that_fails_in_a_wait_fails_the_run():
    home = Home(on(do=[wait_for(truth("1 / count.value > 1")), NOTE]))
    assert (home.result().reason, home.told()) == ("template_failed", [])
    assert home.records(*OWN_RECORDS) == []


HIGH = reading("plug", "sensor.power", 5, "gt")


@pytest.mark.parametrize("restart", [True, False])
@pytest.mark.parametrize(
    ("condition", "start", "end"),
    [
        ({"k": "time", "after": "12:20:07", "before": "12:20:09"}, "01-04T12:00", "12:20:07"),
        (
            {"k": "time", "after": computed("alarm.value"), "before": "14:00"},
            "01-04T12:40",
            "13:00:00",
        ),
        (
            group("not", {"k": "time", "after": "11:00", "before": "12:07"}),
            "01-04T12:00",
            "12:07:00",
        ),
        ({"k": "time", "after": "01:30", "before": "03:00"}, "03-28T00:40", "01:00:00"),
        ({"k": "time", "after": "01:10", "before": "01:20"}, "10-31T00:40", "01:10:00"),
        ({"k": "days", "days": ["tue"]}, "01-04T23:40", "00:00:00"),
        (HIGH | {"hold": 500}, "01-04T12:00", "12:08:24"),
        (HIGH | {"value": computed("count.value"), "hold": 500}, "01-04T12:00", "12:08:24"),
        (group("all", truth("now.minute > 8"), HIGH | {"hold": 100}), "01-04T12:00", "12:09:00"),
        (truth("held.plug.power > 499"), "01-04T12:00", "12:08:24"),
    ],
)
def test_conditions_that_time_makes_true_end_a_wait_at_that_second(condition, start, end, restart):
    home = Home(on(do=[until(condition, s=DAY), NOTE]), at=f"2027-{start}Z")
    home.power(9)
    home.offer()
    home.run(100)
    if restart:
        home.restart(after=20, reboot=True)
    home.run(2000)
    [run] = home.runs()
    assert f"{run.finished_at:%H:%M:%S}" == end


def test_a_wait_for_the_dark_ends_with_the_moved_sunset():
    dusk = on({"k": "sun", "event": "sunset", "offset": -20}, id="dusk")
    dark = {"k": "sun", "up": False, "set": -20}
    home = Home(on(do=[until(dark, s=DAY), NOTE]), dusk, at="2027-01-04T15:00Z")
    home.offer()
    home.run(HOUR)
    first, second = home.told_at()
    assert first == second


def test_a_wait_until_a_time_follows_a_clock_that_is_set():
    home = Home(on(do=[until({"k": "time", "after": "12:14", "before": "13:00"}, s=DAY), NOTE]))
    home.offer()
    home.connect(False)
    home.step_clock(600)
    home.run(237)
    home.connect(True)
    assert len(home.told()) == 1
