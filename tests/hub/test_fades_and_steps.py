"""Fades and relative values, from the installed routine or the command to the radio."""

import pytest

from hearthbeat_hub import route
from hearthbeat_model import thing_messages as things
from hearthbeat_model.run_messages import EffectRequest
from tests.hub.rig import OFF, ON, PRESS, Rig, results, routine, write
from tests.hub.scripted import ADDRESS, Home

LEVEL = "light.brightness"
UP, DOWN = {LEVEL: {"by": 10}}, {LEVEL: {"by": -10}}


def lit(*routines, level=50):
    rig = Rig(*routines)
    assert rig.outcome("porch", {LEVEL: level}) == ("confirmed", None)
    rig.sets.clear()
    return rig


def levels(rig):
    return [round(payload["brightness"] / 2.54) for payload in rig.sent("porch")]


@pytest.mark.parametrize(
    ("state", "wanted", "written"),
    [
        (ON | {LEVEL: 50}, UP, [{LEVEL: 60}]),
        (ON | {LEVEL: 95}, UP, [{LEVEL: 100}]),
        (ON | {LEVEL: 100}, UP, []),
        (ON | {LEVEL: 5}, DOWN, [{LEVEL: 1}]),
        (OFF | {LEVEL: 80}, UP, [ON | {LEVEL: 10}]),
        (OFF | {LEVEL: 80}, DOWN, []),
        (ON | {LEVEL: 50}, UP | OFF, [OFF]),
    ],
)
def test_a_step_stops_at_the_end_of_the_range_and_never_lights_a_lamp_to_dim_it(
    state, wanted, written
):
    home = Home(wanted, state=state)
    assert home.run_routine() == ("confirmed" if written else "already_satisfied", None)
    assert home.writes == written


def test_a_step_starts_from_a_fresh_read_when_the_last_reading_is_old():
    home = Home(UP, state=ON | {LEVEL: 50})
    home.run(600)
    home.state[LEVEL] = 20
    assert (home.run_routine(), home.writes) == (("confirmed", None), [{LEVEL: 30}])


def test_a_step_from_an_unknown_value_writes_nothing():
    home = Home(UP, state=ON, readable=False)
    assert (home.run_routine(), home.writes) == (("failed", "state_unknown"), [])


def test_a_step_that_the_lamp_ignores_is_not_taken_again():
    home = Home(UP, state=ON | {LEVEL: 50})
    home.course = lambda _: {}
    assert home.run_routine() == ("failed", "reported_other_value")
    home.restart(route.Reported(ADDRESS, home.state))
    home.run(600)
    assert home.writes == [{LEVEL: 60}]


def test_each_quick_press_is_one_step():
    rig = lit(routine(write("porch", UP), when=[PRESS]))
    for _ in range(4):
        rig.house.control(device="remote", press=True)
        rig.run(0.01)
    rig.run(40)
    assert levels(rig) == [60, 70, 80, 90]


def test_a_repeated_command_takes_its_step_once_even_across_a_restart():
    rig = lit()
    command = rig.command("porch", UP)
    rig.tell(command)
    rig.run(1)
    rig.restart()
    rig.tell(command)
    rig.run(10)
    assert levels(rig) == [60]


def test_a_step_follows_the_write_before_it_and_the_run_shows_what_was_sent():
    rig = lit(routine(write("porch", {LEVEL: 20}), write("porch", UP), write("porch", UP)))
    run = rig.result()
    assert levels(rig) == [20, 30, 40]
    assert run.steps[-1].actions[0].set == {LEVEL: 40}


def test_a_sunrise_is_two_writes_and_only_the_second_fades():
    steps = write("porch", {LEVEL: 1}), write("porch", {LEVEL: 100}, transitionSeconds=20)
    rig = lit(routine(*steps))
    assert results(rig.result()) == ["confirmed", "confirmed"]
    assert [payload.get("transition") for payload in rig.sent("porch")] == [None, 20]


def test_a_long_fade_is_judged_when_it_has_ended():
    home = Home({LEVEL: 100}, state=ON | {LEVEL: 1}, step={"transitionSeconds": 600})
    home.course = lambda t: {LEVEL: round(1 + 99 * min(t / 600, 1))}
    home.start()
    home.run(590)
    assert home.verdict() == (None, None)
    home.run(15)
    assert (home.verdict(), home.fades, len(home.reads)) == (("confirmed", None), [600], 2)


def test_a_step_during_a_long_fade_starts_from_where_the_lamp_has_got_to():
    home = Home(DOWN, state=ON | {LEVEL: 1})
    home.course = lambda t: home.writes[1] if home.writes[1:] else {LEVEL: round(1 + t / 6)}
    fade = {"set": {LEVEL: 100}, "transition_seconds": 600, "expires_at": home.date(5)}
    home.tell(things.Command(id="c", address=ADDRESS, **fade))
    home.run(5)
    assert home.of(things.CommandAnswer)[0].reason == "still_moving"
    home.run(79)
    assert (home.run_routine(), home.writes[1:]) == (("confirmed", None), [{LEVEL: 5}])


def test_a_connectors_lamp_gets_its_step_and_its_fade_through_the_platform():
    rig = Rig(routine(write("cloud_lamp", UP, transitionSeconds=3)))
    rig.effects = lambda _: {"result": "confirmed"}
    rig.result()
    [request] = rig.of(EffectRequest)
    assert request.operation.model_dump() == {"kind": "set", "set": UP, "transitionSeconds": 3}
