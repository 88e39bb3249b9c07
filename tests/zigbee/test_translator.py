import pytest

from hearthbeat_hub.zigbee.bridge import EXPOSES
from hearthbeat_hub.zigbee.exposes import lay_out
from hearthbeat_hub.zigbee.translator import Translator, Unwritable
from hearthbeat_model.state import Limit


def expose(type, name, access=1, **more):
    return {"type": type, "name": name, "property": name, "access": access, **more}


def binary(name, access=1, on=True, off=False):
    return expose("binary", name, access, value_on=on, value_off=off)


def translator(*exposes, description=""):
    return Translator(lay_out(EXPOSES.validate_python(exposes), description))


LAMP = {
    "type": "light",
    "features": [
        expose("numeric", "color_temp", 7, value_min=153, value_max=454),
        expose("composite", "color_xy", 7, property="color"),
    ],
}
THERMOSTAT = {
    "type": "climate",
    "features": [
        expose("numeric", "occupied_heating_setpoint", 7, value_min=5, value_max=30),
        expose("numeric", "occupied_cooling_setpoint", 7, value_min=16, value_max=35),
        expose("enum", "system_mode", 7, values=["off", "heat", "cool", "auto"]),
        expose("enum", "running_state", 5, values=["idle", "heat", "cool"]),
    ],
}
BOTH = {"occupied_heating_setpoint": 18, "occupied_cooling_setpoint": 26}
ENDS = {"thermostat.heatTarget": 18, "thermostat.coolTarget": 26}
WHITE, RED = {"x": 0.3812, "y": 0.3793}, {"x": 0.64, "y": 0.33}
HUE_WHITE = "0f000164720194611b61"


@pytest.mark.parametrize(
    ("message", "fields"),
    [
        ({"color": WHITE, "color_temp": 370, "philips_raw": HUE_WHITE}, {"light.colorTemp"}),
        ({"color": RED, "color_temp": 370, "philips_raw": HUE_WHITE}, {"light.color"}),
        ({"color": WHITE, "color_temp": 250}, {"light.colorTemp", "light.color"}),
        ({"color": WHITE, "color_temp": 370, "philips_raw": "0b00016494611b61"}, {"light.color"}),
        ({"color": RED, "color_temp": 454, "philips_raw": 7}, {"light.color"}),
    ],
)
def test_in_xy_mode_a_white_counts_only_if_the_lamp_shows_it(message, fields):
    assert translator(LAMP).decode(message | {"color_mode": "xy"})[""].keys() == fields


def test_hue_and_saturation_may_come_under_their_initials():
    state = translator(LAMP).decode({"color": {"h": 240, "s": 100, "b": 102}, "color_mode": "hs"})
    assert state == {"": {"light.color": "#0000ff"}}


def test_a_lamp_in_colour_mode_answers_for_its_white_with_its_colour():
    white = translator(LAMP).gangs[""]["light.colorTemp"]
    assert white.is_answered_by({"color": RED})
    assert not white.is_answered_by({"state": "ON"})
    assert white.limit == Limit(min=2203, max=6536)


@pytest.mark.parametrize(
    ("reports", "setpoint"),
    [
        ([{"system_mode": "cool"}], "occupied_cooling_setpoint"),
        ([{"system_mode": "cool"}, {"system_mode": "heat"}], "occupied_heating_setpoint"),
        ([{"system_mode": "auto"}], "occupied_heating_setpoint"),
        (
            [{"system_mode": "auto"}, {"running_state": "cool"}, {"running_state": "idle"}],
            "occupied_cooling_setpoint",
        ),
    ],
)
def test_the_mode_chooses_the_setpoint_that_is_written_and_read(reports, setpoint):
    thermostat = translator(THERMOSTAT)
    for report in reports:
        thermostat.decode(report)
    assert thermostat.encode("", {"thermostat.target": 22}) == {setpoint: 22}
    assert thermostat.decode(BOTH) == {"": {"thermostat.target": BOTH[setpoint], **ENDS}}
    assert thermostat.gangs[""]["thermostat.target"].limit == Limit(min=5, max=35, step=0.5)


def test_no_setpoint_is_the_target_until_the_mode_is_known():
    thermostat = translator(THERMOSTAT)
    assert thermostat.decode(BOTH) == {"": ENDS}
    with pytest.raises(Unwritable, match="mode_unknown"):
        thermostat.encode("", {"thermostat.target": 22})
    payload = thermostat.encode("", {"thermostat.target": 22, "thermostat.mode": "cool"})
    assert list(payload.items()) == [("system_mode", "cool"), ("occupied_cooling_setpoint", 22)]


@pytest.mark.parametrize(
    ("given", "description", "raised", "lowered", "flag"),
    [
        (binary("smoke_alarm_1"), "", True, False, "sensor.smoke"),
        (binary("alarm_1"), "Smoke sensor", True, False, "sensor.smoke"),
        (binary("alarm"), "Smart heat alarm", True, False, "sensor.fire"),
        (binary("contact", access=7), "", False, True, "sensor.open"),
        (binary("contact_alarm_1"), "", False, True, "sensor.open"),
        (binary("input_1_leak_detect_7", 5, "Leak", "Dry"), "", "Leak", "Dry", "sensor.leak"),
        (expose("enum", "co_state", values=["normal", "alarm"]), "", "alarm", "normal",
         "sensor.carbonMonoxide"),
        (expose("enum", "fault", values=["ok", "dry,water_leakage"]), "", "dry,water_leakage", "ok",
         "sensor.leak"),
        (expose("enum", "battery_state", values=["low", "high"]), "", "low", "high",
         "sensor.batteryLow"),
        (expose("numeric", "smoke_battery"), "", 5, 60, "sensor.batteryLow"),
    ],
)  # fmt: skip
def test_an_unusual_input_raises_the_usual_flag(given, description, raised, lowered, flag):
    sensor = translator(given, description=description)
    shown = [sensor.decode({given["property"]: raw})[""][flag] for raw in (raised, lowered)]
    assert shown == [True, False]


def test_a_sirens_alarm_is_no_smoke():
    siren = translator(binary("alarm"), description="Smart siren")
    assert siren.decode({"alarm": True}) == {"": {"sensor.alarm": True}}


def test_an_alarm_holds_while_any_of_its_inputs_does_and_each_keeps_its_name():
    sensor = translator(binary("water_leak_alarm_1"), binary("water_leak_alarm_2"))
    sensor.decode({"water_leak_alarm_1": True})
    state = sensor.decode({"water_leak_alarm_2": False})[""]
    assert state == {"sensor.waterLeakAlarm2": False, "sensor.leak": True}


def test_a_concentration_does_not_hide_the_alarm_of_the_same_name():
    state = expose("enum", "gas_sensor_state", values=["normal", "alarm"])
    shown = translator(expose("numeric", "gas"), state).decode({"gas": 9, state["name"]: "alarm"})
    assert (shown[""]["sensor.gas"], shown[""]["sensor.gasAlarm"]) == (9, True)


def test_each_of_several_action_properties_is_a_press():
    keys = [expose("enum", "action", property=f"action_l{n}", values=["hold"]) for n in (1, 2)]
    assert lay_out(EXPOSES.validate_python(keys)).actions == ("hold_l1", "hold_l2")
    assert translator(*keys).action({"action_l2": "hold", "action_rate": "x"}) == "hold_l2"


@pytest.mark.parametrize(("modes", "shown"), [(["heat"], "heat"), (["heat", "manual"], "manual")])
def test_an_unlisted_manual_mode_is_heat(modes, shown):
    thermostat = translator(
        {"type": "climate", "features": [expose("enum", "system_mode", 3, values=modes)]}
    )
    assert thermostat.decode({"system_mode": "manual"}) == {"": {"thermostat.mode": shown}}


def test_a_fans_named_speeds_are_shares_and_its_other_modes_are_presets():
    state = expose("binary", "state", 7, property="fan_state", value_on="ON", value_off="OFF")
    modes = ["off", "low", "smart", "medium", "high", "on"]
    mode = expose("enum", "mode", 7, property="fan_mode", values=modes)
    fan = translator({"type": "fan", "features": [state, mode]})
    assert fan.encode("", {"fan.on": True, "fan.speed": 60}) == {"fan_mode": "medium"}
    assert fan.encode("", {"fan.speed": 1}) == {"fan_mode": "low"}
    assert fan.decode({"fan_mode": "high"})[""]["fan.speed"] == 100
    assert fan.decode({"fan_mode": "smart"}) == {"": {"fan.preset": "smart"}}


def test_a_setting_is_what_can_be_both_set_and_reported_and_is_no_secret_or_way_in():
    device = translator(
        expose("enum", "ledMode", 3, values=[0, 1]),
        expose("numeric", "delay", 7, value_min=1, value_max=60, unit="s"),
        expose("enum", "identify", 2, values=["identify"]),
        expose("numeric", "admin_code", 3),
        expose("text", "wifi_name", 3),
        binary("unlock_door", 3),
        binary("factory_reset", 3),
    )
    assert {key: field.limit for key, field in device.gangs[""].items()} == {
        "setting.led_mode": Limit(choices=("0", "1")),
        "setting.delay": Limit(min=1, max=60, type="number", unit="s"),
    }
    assert device.encode("", {"setting.led_mode": "0"}) == {"ledMode": 0}
    assert device.decode({"ledMode": 1}) == {"": {"setting.led_mode": "1"}}
