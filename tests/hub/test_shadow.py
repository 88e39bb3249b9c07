"""A routine in shadow sends nothing, and tells whether things got there anyway."""

import pytest

from hearthbeat_hub.core.runs.report import FINAL_SEQUENCE
from hearthbeat_model import run_messages as runs
from tests.hub.language import OPEN, if_, move_window, tell
from tests.hub.rig import OFF, ON, PRESS, UNLOCK, Rig, T, reading, results, routine, wait, write

VALUE = "variable.value"


def shadow(*do, **fields):
    return routine(*do, shadow=True, **fields)


def other_system(rig, name, **payload):
    """As Home Assistant would, through Zigbee2MQTT."""
    rig.publish(f"zigbee2mqtt/{name}/set", payload)


def agreements(rig):
    return [a.agreement for run in rig.runs() for step in run.steps for a in step.actions]


def test_a_run_ends_at_once_and_then_shows_that_the_lamp_came_on_anyway():
    rig = Rig(shadow(write("porch", ON, confirm=True), tell("On"), when=[PRESS]))
    rig.press()
    [run] = rig.runs()
    assert (run.status, run.shadow, results(run)) == ("shadowed", True, ["withheld"])
    assert agreements(rig) == ["watching"]
    assert (rig.sets, list(rig.house.frames), rig.of(runs.Notice)) == ([], [], [])
    rig.run(5)
    other_system(rig, "porch", state="ON")
    rig.run(2)
    assert agreements(rig) == ["agreed"]
    assert rig.runs()[0].finished_at == run.finished_at
    sequences = [it.sequence for it in rig.of(runs.RunReport)]
    assert sequences == [FINAL_SEQUENCE - 1, FINAL_SEQUENCE]
    assert not [key for key in rig.disk.for_a_start() if key.startswith(("run/", "plan/"))]


@pytest.mark.parametrize(
    ("wanted", "before", "after", "agreement"),
    [
        (ON, None, None, "differed"),
        (OFF, None, None, "agreed"),
        (OFF, None, {"state": "ON"}, "differed"),
        (ON, {"state": "ON"}, None, "agreed"),
        ({"light.on": "toggle"}, None, {"state": "ON"}, "agreed"),
        ({"light.on": "toggle"}, {"state": "ON"}, None, "agreed"),
        ({"light.on": "toggle"}, None, None, "differed"),
        ({"light.brightness": 50}, None, {"state": "ON", "brightness": 128}, "agreed"),
        ({"light.brightness": 50}, None, {"state": "ON", "brightness": 200}, "differed"),
    ],
)
def test_the_other_system_may_act_a_little_before_or_after(wanted, before, after, agreement):
    rig = Rig(shadow(write("porch", wanted), when=[PRESS]))
    rig.run(60)
    if before:
        other_system(rig, "porch", **before)
        rig.run(0.5)
    rig.press()
    if after:
        other_system(rig, "porch", **after)
    rig.run(40)
    assert agreements(rig) == [agreement]
    assert bool(rig.runs()[0].steps[0].actions[0].found) == (agreement == "differed")


def test_a_motion_lights_later_off_is_compared_too_across_a_restart():
    rig = Rig(shadow(write("porch", ON), wait(300), write("porch", OFF), when=[PRESS]))
    rig.press()
    other_system(rig, "porch", state="ON")
    rig.run(100)
    rig.restart(after=5)
    rig.run(196)
    other_system(rig, "porch", state="OFF")
    rig.run(5)
    assert (agreements(rig), rig.sets) == (["agreed", "agreed"], [])


def test_what_the_hub_cannot_know_is_no_disagreement():
    rig = Rig(shadow(write("cloud_lamp", ON), write("porch", ON), when=[PRESS]))
    rig.control("porch", mode="dead")
    rig.press()
    other_system(rig, "porch", state="ON")
    rig.run(40)
    assert (agreements(rig), rig.of(runs.EffectRequest)) == (["unknown", "unknown"], [])


def test_a_power_cut_leaves_no_action_watched_for_ever():
    rig = Rig(shadow(write("porch", ON), when=[PRESS]))
    rig.press()
    rig.cut_power()
    rig.run(40)
    assert (rig.ends(), agreements(rig)) == (["shadowed"], ["unknown"])


@pytest.mark.parametrize(
    ("live", "changes"),
    [
        (routine(tell("Hello"), id="live"), True),
        (routine(write("guests", {VALUE: False}), id="live"), True),
        (routine(write("guests", {VALUE: "toggle"}), id="live"), False),
        (routine(tell("Hello"), id="live", when=[reading("guests", VALUE, True)]), False),
        (routine(if_(reading("guests", VALUE, True), [tell("Hello")]), id="live"), False),
        (routine(tell("{{ g.value }}"), id="live", reads={"g.value": [T["guests"], VALUE]}), False),
    ],
)
def test_shadow_routines_share_a_variable_unless_a_live_routine_reads_it(live, changes):
    setter = shadow(write("guests", {VALUE: True}), when=[PRESS])
    follower = shadow(write("door", UNLOCK), id="next", when=[reading("guests", VALUE, True)])
    rig = Rig(setter, follower, live)
    rig.hold("guests", False, type="boolean")
    rig.press()
    rig.run(40)
    assert rig.routes.own.values["variable:guests"] is changes
    assert {run.routine_id for run in rig.runs()} == ({"r", "next"} if changes else {"r"})
    assert rig.sets == []


def test_a_live_run_of_an_earlier_version_still_guards_its_variable():
    waits = {"k": "wait_for", "until": [reading("guests", VALUE, True)], "s": 600}
    setter = shadow(write("guests", {VALUE: True}), when=[PRESS])
    rig = Rig(setter, routine(waits, write("porch", ON), id="live"))
    rig.hold("guests", False, type="boolean")
    rig.offer("live")
    rig.install(setter, routine(tell("Hello"), id="live", v=2))
    rig.press()
    assert (rig.routes.own.values["variable:guests"], rig.sets) == (False, [])


@pytest.mark.parametrize(("was", "reason"), [(True, "made_live"), (False, "put_in_shadow")])
def test_a_switch_ends_the_run_under_way_and_none_of_it_is_sent(was, reason):
    steps, fields = (wait(60), write("porch", ON)), {"when": [OPEN], "whenRunning": "ignore"}
    rig = Rig(routine(*steps, shadow=was, **fields))
    move_window(rig, False)
    move_window(rig, True)
    rig.install(routine(*steps, shadow=not was, v=2, **fields))
    rig.run(120)
    assert (rig.ends(), rig.sets) == ([reason], [])


def test_a_shadow_run_neither_holds_a_turn_nor_waits_for_one():
    rig = Rig(shadow(wait(60)), routine(wait(60), id="live"), shadow(wait(60), id="later"))
    assert [rig.answer(rig.offer(id)) for id in ("r", "live", "later")] == ["accepted"] * 3


def test_a_routine_among_the_shadows_is_one_and_nests_no_live_routine():
    nests = routine({"k": "routine", "id": "s"}, id="parent")
    rig = Rig(nests, shadows=[routine(write("porch", ON), id="s")])
    assert rig.of(runs.Receipt)[-1].executable == ("s",)
    assert (rig.result("s").status, rig.sets) == ("shadowed", [])
