"""What comes of triggers, waits and barriers when the hub or its route has stood still."""

import pytest

from hearthbeat_hub.core.hub import Signal
from hearthbeat_hub.route import Pressed, Reported, RouteChanged
from hearthbeat_model.run_messages import EffectAnswer, EffectRequest
from tests.hub.rig import (
    OFF,
    ON,
    PRESS,
    UNLOCK,
    Rig,
    T,
    daily,
    reading,
    reasons,
    routine,
    wait,
    write,
)
from tests.hub.scripted import ADDRESS, Home

OPEN_UP = write("door", UNLOCK), write("porch", ON)
SAY = {"k": "say", "t": [T["speaker"]], "op": {"kind": "say", "text": "Hello " * 100}}
READY = {"t": [T["speaker"]], "text": "Ready", "wait": True}
COFFEE = write("coffee", {"coffee_machine.power": True}, ready=READY)


def test_a_press_of_unknown_age_is_missed():
    rig = Rig(routine(*OPEN_UP, when=[PRESS]))
    rig.tell(Pressed(rig.house.devices["remote"].ieee, "single", max_age=8))
    rig.run(60)
    [run] = rig.runs()
    assert (run.status, run.reason, rig.sets) == ("skipped", "missed", [])
    assert (run.finished_at - run.triggered_at).total_seconds() == pytest.approx(8)


@pytest.mark.parametrize(
    ("field", "age", "expected"),
    [
        ("sensor.leak", 10, [None, None]),
        ("sensor.leak", 45, ["too_late", None]),
        ("sensor.smoke", 7200, ["too_late", None]),
        ("sensor.occupancy", 45, ["too_late", None]),
        ("sensor.occupancy", 7200, []),
    ],
)
def test_an_edge_of_unknown_age_is_as_late_as_it_may_be(field, age, expected):
    rig = Rig(routine(*OPEN_UP, when=[reading("leak", field, True)]))
    rig.tell(Reported(rig.house.devices["leak"].ieee, {field: True}, max_age=age))
    rig.run(60)
    assert [reasons(run) for run in rig.runs()] == [expected]


@pytest.mark.parametrize("stalled", [True, False])
@pytest.mark.parametrize("what", ["wait", "time", "hold", "speech", "coffee"])
def test_whatever_ends_while_the_hub_stands_still_opens_no_door(what, stalled):
    before = {"wait": [wait(20)], "speech": [SAY], "coffee": [COFFEE]}.get(what, [])
    when = {"time": daily("12:00:30"), "hold": reading("leak", "sensor.leak", True, hold=20)}
    rig = Rig(routine(*before, write("door", UNLOCK), when=[when.get(what, PRESS)]))
    rig.effects = lambda r: {"result": "confirmed"} if r.operation.kind == "set" else None
    rig.report("leak", water_leak=True)
    rig.press()
    if stalled:
        rig.time += 70
        rig.tell(Signal.TICK)
    else:
        rig.run(70)
    rig.effects = lambda _: {"result": "confirmed"}
    rig.tell(*(EffectAnswer(id=r.id, result="confirmed") for r in rig.of(EffectRequest)))
    rig.run(60)
    [run] = rig.runs()
    assert (reasons(run)[-1], len(rig.sets)) == (("too_late", 0) if stalled else (None, 1))


def test_speech_that_a_stalled_link_never_answers_opens_no_door():
    rig = Rig(routine(SAY, *OPEN_UP))
    assert reasons(rig.result(within=200)) == ["playback_unconfirmed", "too_late", None]


@pytest.mark.parametrize(
    ("returns", "verdict"), [(True, ("confirmed", None)), (False, ("failed", "route_down"))]
)
def test_an_alarm_that_comes_ahead_of_the_route_s_return_waits_for_it(returns, verdict):
    leak = {"k": "state", "t": 0, "field": "sensor.leak", "value": True}
    home = Home(ON, state=OFF, when=[leak])
    home.up = False
    home.tell(RouteChanged(False, "zigbee2mqtt_not_answering"))
    home.run(100)
    home.tell(Reported(ADDRESS, {"sensor.leak": True}, max_age=120))
    home.run(1)
    if returns:
        home.up = True
        home.tell(RouteChanged(True))
    for _ in range(7):
        home.run(10)
        home.tell(Reported(ADDRESS, {"sensor.leak": True}))
    assert (home.verdict(), home.writes) == (verdict, [ON] * returns)
