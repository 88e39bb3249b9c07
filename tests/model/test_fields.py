"""The table of fields, and the `set` that it allows."""

import pytest
from pydantic import ValidationError

from hearthbeat_model.connectors import PushedState
from hearthbeat_model.fields import setting_field
from hearthbeat_model.routine import StateTest
from hearthbeat_model.state import Limit
from hearthbeat_model.wanted_state import By, Order, definite, misfit

LEVEL, TARGET = "light.brightness", "thermostat.target"


def test_a_rooms_temperature_has_one_name_whichever_is_written():
    pushed = PushedState(address="a", state={"thermostat.temperature": 19})
    test = StateTest(kind="state", thing_id="a", field="Thermostat.Temperature", value=19)
    assert (pushed.state, test.field) == ({"sensor.temperature": 19}, "sensor.temperature")


@pytest.mark.parametrize("name", ["Power-on behavior", "powerOnBehavior", " POWER_ON_BEHAVIOR"])
def test_a_setting_has_one_name_however_it_is_typed(name):
    assert setting_field(name) == "setting.power_on_behavior"
    assert list(Order(set={f"Setting.{name}": "Off"}).set.items()) == [(setting_field(name), "Off")]


@pytest.mark.parametrize(
    ("order", "words"),
    [
        *(({"set": {LEVEL: {"by": by}}}, "whole number") for by in (0, 100, 1.5, True, "5", None)),
        ({"set": {LEVEL: {"by": 5, "to": 6}}}, "to be relative"),
        ({"set": {TARGET: {"by": float("nan")}}}, "to be relative"),
        ({"set": {"light.on": {"by": 1}}}, "true, false"),
        ({"set": {"siren.on": "toggle"}}, "true or false"),
        ({"set": {"setting.": 1}}, "cannot be set"),
        ({"set": {"setting.x": "a\nb"}}, "short line"),
        ({"set": {"switch.on": True}, "transitionSeconds": 1}, "only for a set that holds"),
        ({"set": {LEVEL: 5}, "transitionSeconds": 3601}, "3600"),
        ({"set": {LEVEL: 5}, "transitionSeconds": True}, "must be a number"),
    ],
)
def test_what_no_thing_could_do_is_refused_with_the_cause(order, words):
    with pytest.raises(ValidationError, match=words):
        Order.model_validate(order)


@pytest.mark.parametrize(
    ("present", "by", "limit", "aim"),
    [
        (20.1, 0.1, Limit(), 20.2),
        (20, 0.1, Limit(step=0.5), 20.5),
        (29.5, 2, Limit(min=5, max=30), 30),
        (4, -1, Limit(min=5, max=30), None),
    ],
)
def test_a_step_moves_by_the_things_own_steps_and_never_the_wrong_way(present, by, limit, aim):
    wanted = definite({TARGET: By(by=by)}, {TARGET: present}, {TARGET: limit})
    assert wanted.get(TARGET) == aim


@pytest.mark.parametrize(
    ("field", "value", "limit", "takes"),
    [
        ("light.colorTemp", 9000, Limit(min=2200, max=6500), None),
        ("cover.position", 50, Limit(min=0, max=100, step=100), "0 or 100%"),
        ("setting.x", "on", Limit(type="boolean"), "true or false"),
        ("setting.x", "toggle", Limit(choices=("TOGGLE",)), None),
        ("setting.x", 0, Limit(min=1, unit="s"), "at least 1 s"),
    ],
)
def test_a_refusal_says_what_the_thing_takes(field, value, limit, takes):
    assert misfit(field, value, limit) == takes
