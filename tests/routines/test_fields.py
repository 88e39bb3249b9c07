"""Fades, relative values and each thing's own range, as routines are saved and compiled."""

import pytest

from hearthbeat_model.state import Limit
from hearthbeat_routines.core.refusals import Refused
from tests.routines.house import HOUSE, ON, call, changed, compiled, define, room, save, write

UP = {"light.brightness": {"by": 10}}
BOTH = ("fades", "relative_values")
TARGET = "thermostat.target"
LIMITED = changed(
    changed(HOUSE, "heating", limits={TARGET: Limit(min=5, max=30)}),
    "lamp",
    limits={"light.effect": Limit(choices=("Candle", "Blink"))},
)


@pytest.mark.parametrize(
    ("step", "feature"),
    [
        (write("lamp", ON, transitionSeconds=0), "fades"),
        (room("kitchen", transitionSeconds=5), "fades"),
        (write("cloud_lamp", ON, transitionSeconds=5), "fades"),
        (write("lamp", UP), "relative_values"),
        (room("kitchen", UP), "relative_values"),
    ],
)
def test_only_a_routine_that_needs_a_missing_feature_and_its_parents_are_too_new(step, feature):
    home = define(step, id="new"), define(call("new"), id="parent"), define(write("lamp"), id="old")
    lacking = compiled(*home, features=tuple(it for it in BOTH if it != feature))
    obstacles = {id: it.obstacle for id, it in lacking.assessments.items()}
    assert obstacles == {"new": "hub_too_old", "parent": "hub_too_old", "old": None}
    assert [routine.id for routine in lacking.contents.routines] == ["old"]
    assert len(compiled(*home, features=(feature,)).contents.routines) == 3


def test_a_childs_fade_is_part_of_its_parents_fingerprint():
    def fingerprint(**fade):
        home = define(write("lamp", **fade), id="child"), define(call("child"))
        return compiled(*home, features=BOTH).contents.fingerprints("")["r"]

    fades = {}, {"transitionSeconds": 0}, {"transitionSeconds": 5}
    assert len({fingerprint(**fade) for fade in fades}) == 3


def test_the_platform_waits_for_a_runs_result_through_its_fade():
    home = compiled(define(write("lamp", transitionSeconds=1800)), features=BOTH)
    assert (home.assessments["r"].wait_seconds, home.assessments["r"].warnings) == (1800, ())


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (write("lamp", UP), "Raise the brightness of Lamp by 10%."),
        (
            write("lamp", ON | UP, transitionSeconds=90),
            "Turn on Lamp and raise the brightness by 10% over 1 minute and 30 seconds.",
        ),
        (
            write("heating", {TARGET: {"by": -0.5}}),
            "Lower the target temperature of Heating by 0.5 °C.",
        ),
        (
            room("kitchen", {"light.on": False, "switch.on": False}, transitionSeconds=0.5),
            "In Kitchen, turn off the lights over 0.5 seconds and turn off the switches.",
        ),
        (write("blind", {"cover.tilt": 30}), "Set Blind to tilt 30%."),
    ],
)
def test_a_description_says_how_far_and_how_fast(step, words):
    assert compiled(define(step)).assessments["r"].description.do == (words,)


@pytest.mark.parametrize(
    ("step", "field", "words"),
    [
        (write("heating", {TARGET: 35}), TARGET, "“Heating” must be from 5 to 30 °C"),
        (room("hall", {TARGET: 4}), TARGET, "“Heating” must be from 5 to 30 °C"),
        (write("lamp", {"light.effect": "disco"}), "light.effect", "one of Candle, Blink"),
    ],
)
def test_a_value_that_the_thing_does_not_take_is_refused_with_those_that_it_does(
    step, field, words
):
    with pytest.raises(Refused, match=words) as refusal:
        save(define(step), layout=LIMITED)
    assert refusal.value.field == f"do[0].set.{field}"


def test_a_value_that_others_in_the_room_take_or_that_was_already_saved_only_warns():
    disco, hot = room("kitchen", {"light.effect": "disco"}), write("heating", {TARGET: 35})
    for home in (
        save(define(disco), layout=LIMITED),
        save(define(hot, name="Renamed"), define(hot), layout=LIMITED),
    ):
        assert [it.reason for it in home.assessments["r"].warnings] == ["invalid_value"]
    home = save(define(write("lamp", {"light.effect": " candle"})), layout=LIMITED)
    assert home.assessments["r"].warnings == ()
