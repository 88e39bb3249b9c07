"""What the hub makes of a write, over a scripted route: fades, travel, stalls and toggles."""

import pytest

from hearthbeat_hub import route
from hearthbeat_hub.core.hub import Signal
from hearthbeat_model import thing_messages as things
from tests.hub.rig import LOCK, OFF, ON, UNLOCK
from tests.hub.scripted import ADDRESS, Home

LEVEL, POSITION = "light.brightness", "cover.position"
TOGGLE = {"light.on": "toggle"}


def ramp(field, start, end, seconds):
    return lambda t: {field: round(start + (end - start) * min(t / seconds, 1))}


def jump(field, before, after, at):
    return lambda t: {field: after if t >= at else before}


@pytest.mark.parametrize(
    ("wanted", "course", "fade", "verdict"),
    [
        ({LEVEL: 80}, ramp(LEVEL, 10, 80, 8), 8, ("confirmed", None)),
        ({LEVEL: 80}, ramp(LEVEL, 10, 80, 20), 0, ("confirmed", None)),
        ({LEVEL: 80}, ramp(LEVEL, 10, 80, 60), 0, ("unconfirmed", "still_moving")),
        ({LEVEL: 12}, ramp(LEVEL, 10, 12, 900), 900, ("unconfirmed", "still_moving")),
        ({LEVEL: 80}, ramp(LEVEL, 10, 40, 2), 0, ("failed", "reported_other_value")),
        ({LEVEL: 80}, ramp(LEVEL, 10, 10, 1), 8, ("failed", "reported_other_value")),
        ({POSITION: 100}, ramp(POSITION, 0, 100, 50), 0, ("unconfirmed", "still_moving")),
        ({POSITION: 100}, jump(POSITION, 0, 100, 50), 0, ("unconfirmed", "still_moving")),
        ({POSITION: 100}, ramp(POSITION, 0, 40, 5), 0, ("failed", "reported_other_value")),
        (ON, jump("light.on", False, True, 12), 0, ("confirmed", None)),
        (ON, jump("light.on", False, False, 0), 0, ("failed", "reported_other_value")),
    ],
)
def test_not_yet_is_never_no_and_the_end_state_is_read(wanted, course, fade, verdict):
    home = Home(wanted, state=ON | course(0), fade=fade)
    home.course = course
    assert home.run_routine() == verdict
    assert len(home.reads) <= 3
    home.run(1200)
    assert home.shown().items() >= course(1200).items()
    assert (len(home.writes), len(home.reads) <= 9) == (1, True)


def test_a_lamp_that_fades_out_slowly_has_not_refused_to_go_off():
    home = Home(OFF, state=ON | {LEVEL: 100})
    home.course = lambda t: ramp(LEVEL, 100, 1, 45)(t) | {"light.on": t < 45}
    assert home.run_routine() == ("unconfirmed", "still_moving")
    home.run(60)
    assert home.shown()["light.on"] is False


def test_an_early_answer_alone_does_not_fail_a_write():
    home = Home(ON, state=OFF)
    home.course = lambda t: OFF if t < 10 else None
    assert home.run_routine() == ("unconfirmed", "no_answer")


def test_a_write_that_gets_no_answer_has_the_thing_refreshed():
    home = Home(ON, state=OFF)
    home.course = lambda t: None
    home.run_routine()
    assert [s.suspects for s in home.of(things.States) if s.suspects] == [(ADDRESS,)]


def test_a_report_of_unknown_age_confirms_nothing_and_is_dated_as_early_as_it_can_be():
    home = Home(ON, state=OFF, readable=False)
    home.run(100)
    home.start()
    home.tell(route.Reported(ADDRESS, ON, max_age=45))
    home.run(31)
    assert home.verdict() == ("unconfirmed", "no_report")
    assert home.of(things.States)[-1].reports[0].age_ms == pytest.approx(45_000, abs=5)


def test_three_toggles_of_a_thing_that_cannot_be_read_give_on_off_on():
    home = Home(TOGGLE, state=OFF, readable=False)
    for _ in range(3):
        home.run_routine()
        home.restart()
    assert home.writes == [ON, OFF, ON]


def test_a_reading_from_before_a_write_satisfies_no_condition():
    is_off = {"k": "state", "t": 0, "field": "light.on", "value": False}
    home = Home(ON, state=OFF, readable=False, only=[is_off])
    home.run_routine()
    home.run_routine()
    assert home.writes == [ON]
    home.tell(route.Reported(ADDRESS, OFF))
    home.run_routine()
    assert home.writes == [ON, ON]


def test_a_level_is_not_already_so_on_a_lamp_that_is_off():
    home = Home({LEVEL: 10}, state=OFF | {LEVEL: 10})
    assert (home.run_routine(), home.writes) == (("confirmed", None), [ON | {LEVEL: 10}])
    assert home.run_routine() == ("already_satisfied", None)


@pytest.mark.parametrize(
    "sign", [[route.Doubted(ADDRESS)], [route.RouteChanged(False), route.RouteChanged(True)]]
)
def test_after_a_sign_of_unseen_change_nothing_is_already_so(sign):
    home = Home(OFF, state=OFF)
    assert home.run_routine() == ("already_satisfied", None)
    home.tell(*sign)
    assert (home.run_routine(), home.writes) == (("confirmed", None), [OFF])


def test_an_off_that_a_later_level_overtakes_has_not_failed():
    home = Home(OFF, state=ON, readable=False)
    home.start()
    home.tell(things.Command(id="dim", address=ADDRESS, set={LEVEL: 9}, expires_at=home.date(5)))
    assert home.verdict() == ("superseded", None)


@pytest.mark.parametrize(
    ("wanted", "verdict"), [(UNLOCK, ("failed", "route_stalled")), (LOCK, ("confirmed", None))]
)
def test_an_unlock_needs_a_round_trip_through_the_route(wanted, verdict):
    home = Home(wanted, state={"lock.locked": not wanted["lock.locked"]})
    home.flowing = False
    assert (home.run_routine(), len(home.writes)) == (verdict, wanted is LOCK)
    home.flowing = True
    assert home.run_routine() == ("confirmed", None)


def test_an_unlock_does_not_leave_after_the_disk_has_held_the_hub_up():
    home = Home(UNLOCK, state=LOCK)
    home.start()
    home.flush_seconds = 45
    home.run(1)
    assert (home.verdict(), home.writes) == (("failed", "too_late"), [])


def test_an_impossible_reading_starts_nothing_and_hides_no_edge():
    hot = {"k": "state", "t": 0, "field": "sensor.temperature", "op": "gt", "value": 45}
    home = Home(ON, state=OFF | {"sensor.temperature": 22}, when=[hot])
    home.tell(route.Reported(ADDRESS, {"sensor.temperature": 327.67}))
    [report] = home.of(things.States)[-1].reports
    assert (report.state, report.ignored) == ({}, {"sensor.temperature": 327.67})
    assert home.writes == []
    home.tell(route.Reported(ADDRESS, {"sensor.temperature": 90}))
    assert (home.writes, home.shown()["sensor.temperature"]) == ([ON], 90)


def test_a_bolt_that_is_between_is_neither_locked_nor_unlocked():
    home = Home(LOCK, state=LOCK)
    home.tell(route.Reported(ADDRESS, {route.LOCK_BETWEEN: True}))
    home.run(10)
    assert home.shown() == {"lock.jammed": True}


def test_the_platform_is_told_why_the_route_is_down_and_for_how_long():
    home = Home(ON, state=OFF)
    assert home.of(things.Health)[-1].troubles == ()
    home.tell(Signal.DISCONNECTED, route.RouteChanged(False, "zigbee2mqtt_offline"))
    home.run(70)
    home.tell(route.RouteChanged(False, "broker_unreachable"), Signal.CONNECTED)
    [trouble] = home.of(things.Health)[-1].troubles
    assert (trouble.reason, trouble.route_down) == ("broker_unreachable", True)
    assert trouble.age_ms == pytest.approx(70_000, abs=5)
    home.tell(route.RouteChanged(True))
    assert home.of(things.Health)[-1].troubles == ()


def test_a_toggle_follows_a_change_at_the_wall_after_an_unconfirmed_write():
    home = Home(TOGGLE, state=OFF, readable=False)
    home.start()
    home.run(10)
    home.tell(route.Reported(ADDRESS, OFF))
    home.start()
    assert home.writes == [ON, ON]


def test_anothers_write_to_a_thing_that_cannot_be_read_leaves_its_state_unknown():
    home = Home(TOGGLE, state=OFF, readable=False)
    home.tell(route.Doubted(ADDRESS, assumed=ON))
    assert home.shown() == {}
    home.start()
    assert home.writes == [OFF]


def test_a_lock_that_cannot_be_read_is_driven_unless_it_has_jammed():
    home = Home(LOCK, state={}, readable=False)
    assert home.run_routine() == ("unconfirmed", "no_report")
    home.tell(route.Reported(ADDRESS, {route.LOCK_BETWEEN: True}))
    assert (home.run_routine(), home.writes) == (("jammed", "jammed"), [LOCK])


@pytest.mark.parametrize("readable", [True, False])
def test_no_answer_has_the_thing_refreshed_even_if_that_is_learnt_after_the_verdict(readable):
    home = Home(ON, state=OFF, readable=readable)
    home.course = lambda t: None
    home.tell(things.Command(id="on", address=ADDRESS, set=ON, expires_at=home.date(2)))
    home.run(10)
    if not readable:
        home.tell(route.WriteFailed(ADDRESS, tuple(ON), "no_answer", sent=True))
    assert [s.suspects for s in home.of(things.States) if s.suspects] == [(ADDRESS,)]


@pytest.mark.parametrize(("presses", "runs"), [(4, 4), (40, 9)])
def test_a_toggle_that_is_reading_a_dead_lamp_loses_no_press_short_of_a_flood(presses, runs):
    home = Home(TOGGLE, state=OFF, when=[{"k": "button", "t": 0, "action": "single"}])
    home.course = lambda t: None
    home.run_routine()
    home.run(100)
    home.tell(*[route.Pressed(ADDRESS, "single")] * presses)
    home.run(60)
    assert home.writes == [(ON, OFF)[n % 2] for n in range(1 + runs)]
