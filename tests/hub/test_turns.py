"""What a start waits for, and what an install does to the runs that are under way."""

import pytest

from hearthbeat_model.run_messages import EffectRequest, Free, Receipt, RunReport
from tests.hub.rig import (
    LOCK,
    OFF,
    ON,
    PRESS,
    UNLOCK,
    Rig,
    T,
    daily,
    reading,
    results,
    routine,
    wait,
    write,
)

MOTION = reading("motion", "sensor.occupancy", True)
PLUG = write("plug", {"switch.on": True})
READY = {"t": [T["speaker"]], "text": "Ready", "wait": True}
SAY = {"k": "say", "t": [T["speaker"]], "op": {"kind": "say", "text": "Hello"}}
WAITS = {
    "wait": [wait(120)],
    "result": [write("hall/lamp", ON, confirm=True)],
    "speech": [SAY],
    "coffee": [write("coffee", {"coffee_machine.power": True}, ready=READY)],
    "slow lock": [write("door", LOCK), write("door", LOCK)],
}


def waiting(kind, start, other):
    """A hub whose routine `slow` has been in that kind of wait for five seconds."""
    rig = Rig(routine(*WAITS[kind], write("porch", OFF), id="slow", when=[MOTION]), other)
    rig.effects = lambda r: {"result": "confirmed"} if r.operation.kind == "set" else None
    rig.control("hall/lamp", mode="dead")
    rig.control("door", mode="ignore")
    rig.offer("slow") if start == "by hand" else rig.report("motion", occupancy=True)
    rig.run(5)
    assert rig.runs() == []
    return rig


@pytest.mark.parametrize("start", ["by hand", "by trigger"])
@pytest.mark.parametrize("kind", WAITS)
def test_no_wait_holds_up_another_routine_s_trigger(kind, start):
    rig = waiting(kind, start, routine(write("cloud_lamp", ON), PLUG, when=[PRESS]))
    rig.press()
    rig.press()
    assert [(run.routine_id, run.status) for run in rig.runs()] == [("r", "succeeded")] * 2


@pytest.mark.parametrize("start", ["by hand", "by trigger"])
@pytest.mark.parametrize("kind", WAITS)
def test_only_the_wait_step_of_a_start_by_hand_holds_up_another(kind, start):
    rig = waiting(kind, start, routine(PLUG))
    held = (kind, start) == ("wait", "by hand")
    assert rig.answer(rig.offer()) == ("busy" if held else "accepted")


def test_a_start_by_hand_keeps_its_turn_while_it_sends_and_says_when_it_only_waits():
    rig = Rig(routine(SAY, id="slow"), routine(PLUG))
    rig.offer("slow")
    assert (rig.answer(rig.offer()), rig.of(Free)) == ("busy", [])
    rig.run(4)
    assert len(rig.of(Free)) == 1


def test_an_urgent_start_by_hand_passes_another_s_wait():
    rig = waiting("wait", "by hand", routine(PLUG, urgent=True))
    assert rig.answer(rig.offer()) == "accepted"


def test_speech_holds_only_the_speaker_that_is_speaking():
    both, other = [T["speaker"], T["speaker2"]], [T["speaker2"]]
    rig = Rig(routine(SAY | {"t": both}, id="slow"), routine(SAY | {"t": other}, when=[PRESS]))
    rig.offer("slow")
    rig.press()
    asked = [(request.routine_id, request.thing_id) for request in rig.of(EffectRequest)]
    assert asked == [("slow", "speaker"), ("r", "speaker2")]


def test_a_start_by_hand_waits_for_its_own_routine_s_run_and_is_told_so():
    rig = waiting("wait", "by trigger", routine(PLUG))
    assert rig.answer(rig.offer("slow")) == "routine_running"
    rig.run(120)
    assert (len(rig.of(Free)), rig.answer(rig.offer("slow"))) == (1, "accepted")


def test_a_trigger_queues_behind_its_own_routine_once_and_through_a_restart():
    rig = Rig(routine(write("porch", ON), wait(100), write("porch", OFF), when=[PRESS]))
    for _ in range(3):
        rig.press()
    rig.restart(after=10)
    rig.run(300)
    first, second = rig.runs()
    assert [set["state"] for set in rig.sent("porch")] == ["ON", "OFF"] * 2
    assert (second.triggered_at - first.triggered_at).total_seconds() == pytest.approx(0.5, abs=0.1)
    assert (second.started_at - first.started_at).total_seconds() == pytest.approx(100, abs=0.1)


def test_a_trigger_that_waits_ten_minutes_expires_into_history():
    rig = Rig(routine(wait(700), when=[PRESS]))
    rig.press()
    rig.press()
    rig.run(800)
    assert rig.ends() == ["queue_expired", "succeeded"]


def test_a_waiting_trigger_of_an_edited_routine_does_not_run():
    slow = routine(wait(60), when=[PRESS])
    rig = Rig(slow)
    rig.press()
    rig.press()
    rig.install(slow | {"v": 2})
    rig.run(200)
    assert sorted(rig.ends()) == ["routine_changed", "succeeded"]


def test_a_wait_shows_when_it_ends():
    rig = Rig(routine(SAY, wait(60), wait(30), when=[daily("12:01")]))
    rig.run_until("2027-01-04T12:03:00Z")
    runs = [report.run for report in rig.of(RunReport)]
    ends = [
        [s.ends_at and round((s.ends_at - s.started_at).seconds) for s in r.steps] for r in runs
    ]
    assert ends == [[None, None, None], [None, 60, None], [None, None, 30]]
    assert f"{runs[0].triggered_at:%T}" in ("12:00:59", "12:01:00")
    rig.run(60)
    assert [step.ends_at for step in rig.runs()[0].steps] == [None] * 3


LATER = routine(write("porch", ON), wait(60), write("door", UNLOCK), when=[PRESS])


@pytest.mark.parametrize("restart", [True, False])
@pytest.mark.parametrize(
    ("left", "reason"),
    [([], "routine_deleted"), ([LATER | {"enabled": False}], "routine_disabled")],
)
def test_deleting_or_disabling_a_routine_cancels_its_run_and_the_one_queued(left, reason, restart):
    rig = Rig(LATER)
    rig.press()
    rig.press()
    if restart:
        rig.restart(after=5)
    rig.install(*left)
    rig.cut_power()
    rig.run(200)
    queued, begun = rig.runs()
    assert {(run.status, run.reason) for run in rig.runs()} == {("cancelled", reason)}
    assert (results(begun), results(queued)) == (["confirmed", "not_started"], ["not_started"] * 2)
    assert [step.started_at is not None for step in begun.steps] == [True, True, False]
    assert [step.started_at for step in queued.steps] == [None] * 3
    assert rig.sent("door") == []


def test_the_run_of_a_withheld_routine_goes_on_until_that_is_deleted():
    rig = Rig(LATER)
    rig.offer()
    rig.install(withheld=["r"])
    rig.restart(after=5)
    assert rig.runs() == []
    rig.install()
    assert rig.ends() == ["routine_deleted"]


def test_a_forced_run_of_a_disabled_routine_goes_on():
    rig = Rig(off := LATER | {"enabled": False})
    rig.offer(force=True)
    rig.run(5)
    rig.install(off, routine(PLUG, id="new"))
    rig.restart(after=5)
    rig.run(100)
    assert rig.ends() == ["succeeded"]


def test_a_hub_that_gives_up_the_home_does_not_call_its_routines_deleted():
    rig = Rig(LATER)
    rig.offer()
    rig.install(epoch=0)
    assert rig.ends() == ["not_owner"]


@pytest.mark.parametrize(
    ("at", "change", "end"),
    [
        (5, "deleted", "routine_deleted"),
        (40, "deleted", "routine_deleted"),
        (40, "disabled", "routine_disabled"),
        (85, "deleted", "succeeded"),
        (85, "disabled", "succeeded"),
    ],
)
def test_a_nested_routine_that_is_withdrawn_stops_the_run_that_needs_it(at, change, end):
    parent = routine(wait(10), {"k": "routine", "id": "r"}, wait(30), id="parent")
    rig = Rig(parent, LATER)
    rig.offer("parent")
    rig.run(at)
    if change == "deleted":
        rig.install(parent | {"v": 2, "do": [wait(1)]})
    else:
        rig.install(parent, LATER | {"enabled": False})
    rig.run(200)
    assert (rig.ends(), len(rig.sent("door"))) == ([end], end == "succeeded")


def test_a_receipt_lists_the_runs_whose_results_the_platform_does_not_have():
    slow, quick = routine(wait(600), id="slow"), routine(PLUG, when=[PRESS])
    rig = Rig(slow, quick)
    rig.result()
    under_way = rig.offer("slow").run_id
    rig.acknowledging = False
    rig.press()
    both = {under_way, rig.runs()[-1].id}
    rig.connect(True)
    assert set(rig.of(Receipt)[-1].runs) == both
    rig.install(quick)
    assert set(rig.of(Receipt)[-1].runs) == both
    rig.restart()
    assert set(rig.of(Receipt)[-1].runs) == both


def test_a_receipt_lists_no_runs_until_it_can_list_them_all():
    rig = Rig(routine(PLUG, when=[PRESS]))
    rig.connect(False)
    for _ in range(50):
        rig.press()
    rig.heard.clear()
    rig.connect(True)
    first, *_, last = rig.of(Receipt)
    stored_by_then = {m.run.id for m in rig.heard[: rig.heard.index(last)] if m.type == "run"}
    assert first.runs is None
    assert len({*last.runs, *stored_by_then}) == 50


def test_an_urgent_write_is_not_undone_by_the_earlier_one_that_it_passes():
    night = routine(write("door", LOCK), write("door", LOCK), id="night")
    rig = Rig(night, routine(write("door", UNLOCK), when=[PRESS], urgent=True))
    rig.control("door", mode="ignore")
    rig.offer("night")
    rig.press()
    rig.run(60)
    assert [set["state"] for set in rig.sent("door")] == ["LOCK", "UNLOCK"]
    assert results(rig.runs()[0])[1] == "superseded"


@pytest.mark.parametrize(
    ("other", "expected"), [(ON, ["confirmed"] * 2), (OFF, ["superseded", "not_started"])]
)
def test_an_awaited_result_is_lost_only_to_a_write_of_another_value(other, expected):
    awaiting = routine(write("porch", ON, confirm=True), PLUG, when=[PRESS])
    rig = Rig(awaiting, routine(write("porch", other), id="other", when=[PRESS]))
    rig.press()
    rig.run(60)
    assert [results(run) for run in rig.runs() if run.routine_id == "r"] == [expected]
