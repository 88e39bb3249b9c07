"""Runs from start to result: their writes, waits, locks and restarts."""

import pytest

from hearthbeat_cli.demo.house import House
from hearthbeat_hub.core.delivery import confirmer
from hearthbeat_hub.core.runs.merge import merge
from hearthbeat_model.run_messages import Cancel, RunReport
from tests.hub.rig import (
    LOCK,
    OFF,
    ON,
    PRESS,
    UNLOCK,
    Rig,
    T,
    reading,
    reasons,
    results,
    routine,
    wait,
    write,
)

TOGGLE, DIM = {"light.on": "toggle"}, {"light.brightness": 20}
WARM, RED = {"light.colorTemp": 2700}, {"light.color": "#ff0000"}


def call(id):
    return {"k": "routine", "id": id}


def plug(on):
    return write("plug", {"switch.on": on})


@pytest.mark.parametrize(
    ("earlier", "later", "merged"),
    [
        (ON | DIM, {"light.brightness": 90}, ON | {"light.brightness": 90}),
        (ON | DIM | RED, OFF, OFF),
        (OFF, ON | DIM, ON | DIM),
        (OFF, DIM, ON | DIM),
        (OFF, RED, ON | RED),
        (OFF | DIM, WARM, ON | WARM),
        (TOGGLE, DIM, ON | DIM),
        (DIM, TOGGLE, OFF),
        (RED | DIM, WARM, DIM | WARM),
        (ON | DIM, TOGGLE, OFF),
        (TOGGLE, TOGGLE, {}),
    ],
)
def test_two_writes_to_a_light_merge_into_their_final_state(earlier, later, merged):
    assert merge(earlier, later) == merged


@pytest.mark.parametrize("strict", [True, False])
def test_a_light_that_is_switched_off_is_sent_no_level(strict):
    rig = Rig(routine(write("porch", OFF | DIM)), strict=strict)
    rig.report("porch", state="ON")
    assert (results(rig.result()), rig.sent("porch")) == (["confirmed"], [{"state": "OFF"}])


def test_a_light_gets_one_write_between_barriers_and_a_switch_gets_each():
    lights = [write("porch", ON), write("porch", DIM)]
    rig = Rig(routine(*lights, plug(True), plug(False), wait(1), write("porch", OFF)))
    assert results(rig.result()) == ["superseded"] + ["confirmed"] * 4
    assert rig.sent("porch") == [{"state": "ON", "brightness": 51}, {"state": "OFF"}]
    assert rig.house.commands("plug") == ["on", "read", "off", "read"]


def test_all_off_and_then_one_lamp_dimmed_leaves_that_lamp_on():
    all_off = {"k": "room", "w": [[[T["porch"], T["hall/lamp"]], OFF]]}
    rig = Rig(routine(all_off, write("porch", DIM)))
    rig.report("hall/lamp", state="ON")
    assert results(rig.result()) == ["superseded", "confirmed", "confirmed"]
    assert rig.sent("porch") == [{"state": "ON", "brightness": 51}]


@pytest.mark.parametrize(
    ("name", "wanted"), [("porch", ON), ("porch", TOGGLE), ("door", LOCK), ("door", UNLOCK)]
)
def test_a_thing_that_has_left_fails_its_action_and_the_other_steps_run(name, wanted):
    rig = Rig(routine(write(name, wanted), wait(1), plug(True)))
    rig.report("porch", state="ON")
    rig.report("door", lock_state="locked")
    rig.control(name, leave=True)
    run = rig.result()
    assert (results(run), reasons(run)) == (["failed", "confirmed"], ["unknown_thing", None])


@pytest.mark.parametrize("wanted", [ON, TOGGLE, UNLOCK])
def test_an_address_that_nothing_has_fails_at_once(wanted):
    rig = Rig(routine({"k": "thing", "w": [[[0, 1], wanted]]}), things=[["a", "-"], ["b", "-"]])
    assert reasons(rig.result(within=1)) == ["unknown_thing"] * 2


def test_commands_to_different_devices_overlap_in_the_order_written():
    names = ["porch", "hall/lamp", "kitchen_lamp"]
    rig = Rig(routine({"k": "room", "w": [[[T[name] for name in names], ON]]}))
    rig.control("porch", mode="dead")
    rig.offer()
    assert [name for _, name, _ in rig.sets] == names


@pytest.mark.parametrize(
    ("shut", "sent"), [(True, {"state": "ON", "brightness": 51}), (False, {"state": "ON"})]
)
def test_a_nested_routine_joins_the_merge_only_if_its_conditions_pass(shut, sent):
    child = routine(write("porch", DIM), id="c", only=[reading("window", "sensor.open", False)])
    rig = Rig(routine(write("porch", ON), call("c"), plug(True)), child)
    rig.report("window", contact=shut)
    run = rig.result()
    assert (run.status, rig.sent("porch"), len(rig.sent("plug"))) == ("succeeded", [sent], 1)
    assert [step.reason for step in run.steps] == [None, None if shut else "condition_failed", None]
    assert len(run.steps[1].actions) == shut
    assert [step.skipped for step in run.steps] == [(), () if shut else ("c",), ()]


def test_a_nested_routine_is_judged_when_it_is_reached():
    child = routine(plug(True), id="c", only=[reading("window", "sensor.open", False)])
    rig = Rig(routine(wait(10), call("c")), child)
    rig.offer()
    rig.report("window", contact=True)
    rig.run(20)
    assert len(rig.sent("plug")) == 1


@pytest.mark.parametrize(
    ("mode", "status", "expected"),
    [
        ("ok", "succeeded", ["confirmed", "confirmed"]),
        ("ignore", "failed", ["failed", "not_started"]),
        ("dead", "unconfirmed", ["unconfirmed", "not_started"]),
    ],
)
def test_waiting_for_a_result_opens_only_on_confirmation(mode, status, expected):
    rig = Rig(routine(write("porch", ON, confirm=True), plug(True)))
    rig.control("porch", mode=mode)
    run = rig.result()
    assert (run.status, results(run)) == (status, expected)
    assert len(rig.sent("plug")) == (mode == "ok")


def test_a_write_that_was_overtaken_opens_no_barrier():
    rig = Rig(routine(write("porch", ON, confirm=True), plug(True)))
    rig.control("porch", mode="ignore")
    rig.offer()
    rig.command("porch", OFF)
    rig.run(60)
    [run] = rig.runs()
    assert (run.status, run.reason) == ("unconfirmed", "barrier_failed")
    assert (results(run), rig.sent("plug")) == (["superseded", "not_started"], [])


def test_a_barrier_whose_thing_is_disabled_stays_shut():
    rig = Rig(routine({"k": "thing", "w": [], "confirm": True}, plug(True)))
    run = rig.result()
    assert (run.status, run.reason) == ("failed", "disabled")
    assert (results(run), rig.sent("plug")) == (["failed", "not_started"], [])


def test_a_failure_stops_nothing_at_an_ordinary_barrier():
    rig = Rig(routine(write("porch", RED), wait(1), plug(True)))
    run = rig.result()
    assert (run.status, run.reason) == ("failed", "unsupported_field")
    assert results(run) == ["failed", "confirmed"]


def test_a_wait_begins_once_every_earlier_write_has_left():
    rig = Rig(routine(write("door", LOCK), write("door", UNLOCK), wait(1), plug(True)))
    rig.control("door", mode="ignore")
    rig.result()
    assert [name for _, name, _ in rig.sets] == ["door", "door", "plug"]
    assert rig.sets[2][0] - rig.sets[1][0] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("strict", "age", "result"),
    [(True, 80, "already_satisfied"), (True, 100, "confirmed"), (False, 5, "confirmed")],
)
def test_only_a_recent_report_that_can_be_trusted_saves_a_write(strict, age, result):
    rig = Rig(routine(write("porch", ON)), strict=strict)
    rig.report("porch", state="ON")
    rig.run(age)
    assert results(rig.result()) == [result]
    assert len(rig.sets) == (result == "confirmed")


def test_already_so_is_judged_field_by_field_and_ends_with_any_write():
    rig = Rig(routine(write("porch", ON | DIM)), routine(write("porch", ON), id="on"))
    rig.report("porch", state="ON")
    rig.result()
    rig.control("porch", mode="dead")
    rig.outcome("porch", OFF)
    rig.result("on")
    assert rig.sent("porch") == [{"brightness": 51}, {"state": "OFF"}, {"state": "ON"}]


def test_a_lock_is_written_even_when_it_is_already_so():
    rig = Rig(routine(write("door", LOCK)))
    rig.report("door", lock_state="locked")
    assert results(rig.result()) == ["confirmed"]
    assert len(rig.sets) == 1


def test_the_hub_is_free_while_evidence_is_gathered_and_a_later_write_overtakes():
    rig = Rig(routine(write("porch", ON | DIM)), routine(write("porch", OFF), id="off"))
    rig.control("porch", mode="dead")
    rig.offer()
    rig.run(2)
    assert rig.answer(rig.offer("off")) == "accepted"
    rig.run(40)
    assert [results(run) for run in rig.runs()] == [["superseded"], ["unconfirmed"]]


def test_past_the_limit_the_oldest_write_is_unconfirmed(monkeypatch):
    monkeypatch.setattr(confirmer, "MOST_OPEN", 2)
    rig = Rig(routine(write("porch", ON), write("hall/lamp", ON), plug(True)))
    assert reasons(rig.result()) == ["too_many_writes", None, None]


@pytest.mark.parametrize("strict", [True, False])
def test_each_press_toggles_however_quickly_they_come(strict):
    rig = Rig(routine(write("porch", TOGGLE), when=[PRESS]), strict=strict)
    rig.run(600)
    rig.house.devices["porch"].state["state"] = "ON"
    rig.press()
    for _ in range(3):
        rig.house.control(device="remote", press=True)
    rig.run(40)
    assert [set["state"] for set in rig.sent("porch")] == ["OFF", "ON", "OFF", "ON"]


@pytest.mark.parametrize(
    ("options", "cause", "status"),
    [
        ({}, "manual", "unconfirmed"),
        ({}, "screen", "failed"),
        ({}, "ai", "failed"),
        ({"origin": "model"}, "manual", "failed"),
    ],
)
def test_a_jam_is_quiet_unless_someone_is_watching_or_a_model_wrote_it(options, cause, status):
    rig = Rig(routine(write("door", LOCK), write("porch", ON), **options))
    rig.control("door", mode="jam")
    run = rig.result(cause=cause)
    assert (run.status, results(run)) == (status, ["jammed", "confirmed"])


def test_a_jam_fails_a_step_that_sets_other_fields_too():
    rig = Rig(routine({"k": "room", "w": [[[T["door"]], LOCK], [[T["porch"]], OFF]]}))
    rig.control("door", mode="jam")
    assert rig.result().status == "failed"


def test_a_lock_that_is_asked_again_while_it_jams_gets_one_motor_write():
    rig = Rig(routine(write("door", LOCK)))
    rig.control("door", mode="jam")
    rig.offer()
    rig.command("door", LOCK, 15)
    rig.offer()
    rig.run(60)
    assert [results(run) for run in rig.runs()] == [["jammed"]] * 2
    assert len(rig.sets) == 1


def test_a_lock_that_has_not_answered_since_its_last_write_gets_no_other():
    rig = Rig(routine(write("door", LOCK)))
    rig.report("door", lock_state="unlocked")
    rig.control("door", mode="dead")
    assert [rig.result().reason for _ in range(2)] == ["no_answer", "lock_state_unknown"]
    assert len(rig.sent("door")) == 1


def test_a_lock_that_jammed_while_zigbee2mqtt_was_away_is_not_driven():
    rig = Rig(routine(write("door", LOCK)))
    rig.report("door", lock_state="unlocked")
    rig.control(running=False)
    rig.control("door", mode="jam", report={"lock_state": "not_fully_locked"})
    rig.control(running=True)
    rig.run(10)
    assert (results(rig.result()), rig.sent("door")) == (["jammed"], [])


def test_a_bolt_in_motion_is_not_a_jam():
    rig = Rig(routine(write("door", LOCK)))
    rig.control("door", mode="jam")
    rig.offer()
    rig.run(4)
    rig.report("door", lock_state="locked")
    assert rig.ends() == ["succeeded"]


def test_a_lock_that_has_not_answered_since_boot_is_sent_nothing():
    rig = Rig(routine(write("door", LOCK), plug(True)))
    rig.control("door", mode="dead")
    rig.restart()
    assert reasons(rig.result()) == ["lock_state_unknown", None]
    assert rig.sent("door") == []


@pytest.mark.parametrize(("wanted", "reason"), [(UNLOCK, "too_late"), (LOCK, None)])
@pytest.mark.parametrize("delay", ["hub's queue", "platform's queue", "restart", "stopped clock"])
def test_a_late_unlock_is_not_sent_and_a_late_lock_is(wanted, reason, delay):
    rig = Rig(routine(wait(5), write("door", wanted), when=[PRESS]))
    if delay == "hub's queue":
        rig.install(routine(wait(40), when=[PRESS]))
        rig.offer()
        rig.install(routine(wait(5), write("door", wanted), when=[PRESS]))
        rig.press()
    else:
        rig.offer(requested_at=rig.date(-40 if delay == "platform's queue" else 0))
    if delay == "restart":
        rig.restart(after=40)
    elif delay == "stopped clock":
        rig.clock_error = -300
        rig.restart(after=300, reboot=True)
    rig.run(100)
    assert (reasons(rig.runs()[-1]), len(rig.sets)) == ([reason], reason is None)


def test_an_unlock_after_a_long_wait_is_not_late():
    assert Rig(routine(wait(50), write("door", UNLOCK))).result().status == "succeeded"


@pytest.mark.parametrize("step", [-3600, 3600])
def test_a_clock_step_does_not_change_a_wait_even_across_a_reboot(step):
    rig = Rig(routine(write("porch", ON), wait(300), write("porch", OFF)))
    rig.offer()
    rig.run(100)
    rig.step_clock(step)
    rig.restart(after=20, reboot=True)
    rig.run(300)
    assert rig.sets[1][0] - rig.sets[0][0] == pytest.approx(300, abs=0.01)


def test_a_wait_that_ended_over_ten_minutes_ago_is_interrupted():
    rig = Rig(routine(write("porch", ON), wait(60), write("porch", OFF)))
    rig.offer()
    rig.run(5)
    rig.restart(after=700)
    [run] = rig.runs()
    assert (run.status, run.reason) == ("failed", "interrupted")
    assert results(run) == ["confirmed", "not_started"]


def test_a_run_cut_outside_a_wait_leaves_its_writes_in_doubt():
    rig = Rig(routine(write("porch", ON, confirm=True), plug(True)))
    rig.control("porch", mode="dead")
    rig.offer()
    rig.restart(after=1)
    rig.run(60)
    assert [results(run) for run in rig.runs()] == [["unconfirmed", "not_started"]]
    assert (rig.ends(), len(rig.sets)) == (["interrupted"], 1)


@pytest.mark.parametrize("by_hand", [True, False])
def test_a_kill_at_any_point_repeats_no_write_and_gives_one_result(by_hand):
    steps = [
        write("porch", ON),
        plug(True),
        wait(5),
        write("door", LOCK, confirm=True),
        plug(False),
    ]
    seen = set()
    for fuse in range(200):
        rig = Rig(routine(*steps, when=[PRESS]))
        rig.fuse.steps = fuse
        offer = rig.offer() if by_hand else rig.press()
        rig.run(10)
        if rig.hub:
            break
        rig.start()
        if by_hand:
            rig.tell(offer)
        rig.run(60)
        writes = [(name, str(payload)) for _, name, payload in rig.sets]
        assert len(writes) == len(set(writes)), fuse
        finals = {r.encode() for r in rig.of(RunReport) if r.run.status.finished}
        assert len(finals) == 1 or not (by_hand or finals or writes), fuse
        assert not [key for key in rig.disk.records if key.startswith(("run/", "plan/", "outbox/"))]
        seen.update(rig.ends())
    assert rig.ends() == ["succeeded"]
    assert seen == {"succeeded", "interrupted"} | (seen & {"unconfirmed"})


def test_a_routine_due_at_boot_waits_for_zigbee2mqtt_and_later_ones_do_not():
    rig = Rig(routine(wait(5), write("porch", ON)))
    rig.offer()
    rig.control(running=False)
    rig.restart(after=10)
    rig.run(20)
    rig.control(running=True)
    rig.run(5)
    rig.control(running=False)
    rig.result()
    assert rig.ends() == ["succeeded", "route_down"]


def test_cancelling_ends_a_wait_and_frees_the_hub():
    rig = Rig(routine(write("porch", ON), wait(60), write("porch", OFF)))
    offer = rig.offer()
    rig.run(5)
    assert rig.of(RunReport)[-1].run.status == "running"
    rig.tell(Cancel(run_id=offer.run_id))
    rig.restart(after=1)
    rig.run(100)
    [run] = rig.runs()
    assert (run.status, results(run)) == ("cancelled", ["confirmed", "not_started"])
    assert len(rig.sets) == 1
    assert rig.answer(rig.offer()) == "accepted"


def test_a_routine_of_255_steps_runs():
    rig = Rig(routine(*(plug(n % 2 == 0) for n in range(255))), house=House(strict=True))
    assert results(rig.result()) == ["confirmed"] * 255
