"""Effects on connectors' things, which the hub asks the platform to carry out."""

import pytest

from hearthbeat_hub.route import Pressed
from hearthbeat_model.run_messages import Cancel, EffectAnswer, EffectRequest
from tests.hub.rig import ON, PRESS, Rig, T, daily, reasons, results, routine, wait, write

CONFIRMED = {"result": "confirmed"}
SPEAKERS = [T["speaker"], T["speaker2"]]
SAY = {"k": "say", "t": SPEAKERS, "op": {"kind": "say", "text": "Good morning"}}


def coffee(wait, speakers=SPEAKERS[:1]):
    ready = {"t": speakers, "text": "The coffee is ready", "wait": wait}
    return write("coffee", {"coffee_machine.power": True}, ready=ready)


def requests(rig):
    return list({request.id: request for request in rig.of(EffectRequest)}.values())


def asked(rig):
    return [(request.thing_id, request.operation.kind) for request in requests(rig)]


def confirm_last(rig):
    rig.tell(EffectAnswer(id=requests(rig)[-1].id, result="confirmed"))


def test_effects_go_one_at_a_time_and_nothing_crosses_speech():
    rig = Rig(routine(SAY, write("porch", ON)))
    rig.offer()
    rig.run(10)
    assert asked(rig) == [("speaker", "say")]
    confirm_last(rig)
    assert (asked(rig)[1:], rig.sets) == ([("speaker2", "say")], [])
    confirm_last(rig)
    rig.run(1)
    assert [results(run) for run in rig.runs()] == [["confirmed"] * 3]


def test_a_request_repeats_unchanged_with_a_deadline_on_the_platform_s_clock():
    rig = Rig(routine(write("cloud_lamp", ON), write("porch", ON)))
    rig.step_clock(5000)
    deadline = rig.date(15)
    run = rig.result()
    first, *repeats = rig.of(EffectRequest)
    assert repeats and all(repeat == first for repeat in repeats)
    assert abs(first.expires_at - deadline).total_seconds() < 0.01
    assert (run.status, results(run)) == ("unconfirmed", ["unconfirmed", "confirmed"])


def test_speech_with_no_answer_is_unconfirmed_and_the_routine_goes_on():
    run = Rig(routine(SAY, write("porch", ON))).result(within=100)
    assert reasons(run) == ["playback_unconfirmed"] * 2 + [None]


def test_speech_with_no_speaker_fails():
    assert Rig(routine(SAY | {"t": []})).result().reason == "no_speaker"
    rig = Rig(routine(coffee(wait=True, speakers=[]), write("porch", ON)))
    rig.effects = lambda _: CONFIRMED
    assert reasons(rig.result()) == [None, "no_speaker", "barrier_failed"]


def test_with_no_internet_local_steps_run_at_once_and_no_effect_is_asked_for_later():
    rig = Rig(routine(SAY, coffee(wait=False), write("porch", ON), when=[PRESS]))
    rig.connect(False)
    rig.press()
    assert len(rig.sets) == 1
    rig.connect(True)
    rig.run(60)
    assert (rig.ends(), asked(rig)) == (["platform_unreachable"], [])


def test_writes_to_a_connector_s_light_merge_too():
    rig = Rig(routine(write("cloud_lamp", ON), write("cloud_lamp", {"light.brightness": 5})))
    rig.effects = lambda _: CONFIRMED
    assert results(rig.result()) == ["superseded", "confirmed"]
    assert [request.operation.set for request in requests(rig)] == [ON | {"light.brightness": 5}]


@pytest.mark.parametrize("start", ["time", "voice", "manual"])
@pytest.mark.parametrize(
    ("silent", "expected"),
    [
        (None, ["confirmed", "confirmed", "confirmed"]),
        ("set", ["unconfirmed", "not_started", "not_started"]),
        ("ready", ["failed", "not_started", "not_started"]),
        ("say", ["confirmed", "unconfirmed", "not_started"]),
    ],
)
def test_coffee_opens_its_barrier_only_when_on_ready_and_announced(start, silent, expected):
    when = [daily("12:01")] if start == "time" else []
    rig = Rig(routine(coffee(wait=True), write("porch", ON), when=when))
    rig.effects = lambda request: None if request.operation.kind == silent else CONFIRMED
    if not when:
        rig.offer(cause=start)
    rig.run(700)
    [run] = rig.runs()
    assert (run.status, results(run)) == ("failed" if silent else "succeeded", expected)
    assert len(rig.sets) == (silent is None)


def test_without_the_flag_the_routine_moves_on_and_the_machine_is_announced_later():
    rig = Rig(routine(coffee(wait=False), write("porch", ON)))
    rig.effects = lambda request: None if request.operation.kind == "ready" else CONFIRMED
    assert rig.result().status == "succeeded"
    rig.run(300)
    confirm_last(rig)
    assert asked(rig) == [("coffee", "set"), ("coffee", "ready"), ("speaker", "say")]


def brewing():
    rig = Rig(routine(coffee(wait=True), write("porch", ON)))
    rig.effects = lambda request: None if request.operation.kind == "ready" else CONFIRMED
    return rig, rig.offer()


def test_a_run_that_is_cancelled_while_brewing_asks_for_nothing_more():
    rig, offer = brewing()
    rig.tell(Cancel(run_id=offer.run_id))
    confirm_last(rig)
    rig.run(700)
    assert (rig.ends(), len(asked(rig)), rig.sets) == (["cancelled"], 2, [])


def test_the_wait_for_a_machine_outlasts_a_restart_and_switches_it_on_once():
    rig, _ = brewing()
    rig.restart(after=20)
    confirm_last(rig)
    rig.run(700)
    assert [kind for _, kind in asked(rig)] == ["set", "ready", "ready", "say"]
    assert [results(run) for run in rig.runs()] == [["confirmed"] * 3]


def ready_in_the_background():
    rig = Rig(routine(coffee(wait=False), wait(5)))
    rig.effects = lambda request: None if request.operation.kind == "ready" else CONFIRMED
    return rig, rig.offer()


def test_an_announcement_outlasts_a_restart_and_is_made_once():
    rig, _ = ready_in_the_background()
    rig.run(100)
    rig.restart(after=20, reboot=True)
    first, second = requests(rig)[1:]
    assert abs(first.expires_at - second.expires_at).total_seconds() < 0.01
    confirm_last(rig)
    rig.cut_power()
    assert [kind for _, kind in asked(rig)] == ["set", "ready", "ready", "say"]


@pytest.mark.parametrize("end", ["cancelled", "stale"])
def test_a_restart_revives_no_announcement_that_is_cancelled_or_stale(end):
    rig, offer = ready_in_the_background()
    if end == "cancelled":
        rig.tell(Cancel(run_id=offer.run_id))
    rig.restart(after=601 if end == "stale" else 0)
    assert asked(rig) == [("coffee", "set"), ("coffee", "ready")]
    rig.run(10)
    assert not [key for key in rig.disk.records if key.startswith(("run/", "plan/"))]


def test_a_request_that_has_not_left_when_its_run_ends_never_does_and_holds_up_no_other():
    rig = Rig(routine(SAY, when=[PRESS], whenRunning="restart"))
    press = Pressed(rig.house.devices["remote"].ieee, "single")
    rig.step(press, press)
    [request] = requests(rig)
    assert [run.id != request.run_id for run in rig.runs()] == [True]
