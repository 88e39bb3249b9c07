"""A few models of each kind. `make sweep` tries them all."""

import pytest

from hearthbeat_hub.route import ReadFinished
from hearthbeat_hub.zigbee import codecs, flag_names
from hearthbeat_hub.zigbee.driver import Driver
from hearthbeat_model.state import ReadOutcome
from tests.sweep.trial import Trial

HUE, COOLER, BLIND, SMOKE_ALARM = "9290024688", "3157100", "SCM-S1", "SR-ZG9070A-SS"
NO_GET = "ZMS-206US-1"


@pytest.fixture(scope="module")
def trial(ask):
    models = ask(list=True)["models"]
    return lambda model, strict=False: Trial(ask, models.index(model), strict).carry_out()


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("model", "capability"),
    [
        (HUE, "light"),
        ("LED1545G12", "light"),
        ("TS110E_1gang_2", "light"),
        ("TYZS1L", "light"),
        ("LED1545G12", "fade"),
        ("FanBee", "fan.speed"),
        ("VA4200WZ", "valve"),
        ("LED1545G12", "setting"),
        ("TS0003", "switch"),
        ("VA4200WZ", "switch"),
        ("FanBee", "fan"),
        ("V3-BTZB/V3-BTZBE", "lock"),
        (BLIND, "cover"),
        (COOLER, "thermostat"),
        ("014G2461", "thermostat"),
    ],
)
def test_every_write_to_a_healthy_device_is_confirmed(trial, model, capability, strict):
    outcome = trial(model, strict)
    assert (outcome.confirmed[capability], outcome.faults) == (True, [])


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "model", [NO_GET, "KB-HD100-ZB", "Icon2", "110285", "GL-C-008-2ID", "WS-K02E", "ZNJLBL01LM"]
)
def test_a_converter_that_does_not_ask_or_loses_the_answer_proves_nothing(trial, model, strict):
    assert trial(model, strict).faults == []


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("model", [SMOKE_ALARM, "BW-IS9", "TS0601_smoke_co"])
def test_an_alarm_reaches_the_platform(trial, model, strict):
    outcome = trial(model, strict)
    assert outcome.alarms > 0
    assert outcome.faults == []


def test_a_dimmer_that_cannot_fade_changes_at_once(trial):
    assert trial("ZDMS16-2", strict=True).confirmed["fade"]


def test_the_sweep_finds_a_healthy_device_that_is_called_failed(trial, monkeypatch):
    monkeypatch.setattr(codecs.Setpoint, "decode", lambda _, raw, __: raw + 1)
    assert "failed" in trial(COOLER).faults[0]


def test_the_sweep_finds_a_healthy_device_that_is_called_dead(trial, monkeypatch):
    def missed(_, token, address, fields, now):
        return [ReadFinished(token, address, ReadOutcome.NO_ANSWER, {}, "no_answer")]

    monkeypatch.setattr(Driver, "read", missed)
    assert "no_answer" in trial(NO_GET).faults[0]


def test_the_sweep_finds_a_lost_alarm(trial, monkeypatch):
    monkeypatch.setattr(flag_names, "given_by", lambda *_: ())
    assert "no alarm" in trial(SMOKE_ALARM).faults[0]


def test_the_sweep_finds_a_white_that_is_never_confirmed(trial, monkeypatch):
    monkeypatch.setattr(codecs, "HUE_WHITE_FLAGS", 0xFFFF)
    monkeypatch.setattr(codecs, "WHITE_DISTANCE", 0)
    assert trial(HUE).confirmed["light"] is False
