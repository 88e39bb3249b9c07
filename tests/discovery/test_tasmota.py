import pytest

from tests.discovery.announced import switch
from tests.discovery.rig import Home
from tests.discovery.tasmota import MAC, Plug, announced

BULB = {"rl": [2], "lt_st": 5, "lk": 1}
SHUTTER = {"rl": [3, 3], "sho": [1], "sht": [[-90, 90, 24]]}
# What it announces, a write, the commands for that, and the result that confirms it.
WRITES = [
    ({"state": ["aus", "an", "x", "y"]}, {"switch.on": True}, {"Power1": "1"}, {"POWER1": "an"}),
    ({"options": {"30": 1}}, {"light.on": False}, {"Power1": "0"}, {"POWER": "OFF"}),
    (
        BULB, {"light.brightness": 40, "light.colorTemp": 2500},
        {"Dimmer": "40", "CT": "400", "Power1": "1"},
        {"POWER": "ON", "Dimmer": 40, "HSBColor": "0,0,0", "White": 40, "CT": 400},
    ),
    (
        BULB, {"light.color": "#00ff00"}, {"HsbColor1": "120", "HsbColor2": "100"},
        {"POWER": "ON", "Dimmer": 40, "HSBColor": "120,100,40", "White": 0, "CT": 400},
    ),
    (BULB, {"light.effect": "wake up"}, {"Scheme": "1"}, {"Scheme": 1}),
    (
        SHUTTER, {"cover.position": 30, "cover.tilt": 100},
        {"ShutterPosition1": "70", "ShutterTilt1": "90"},
        {"Shutter1": {"Position": 70, "Direction": 0, "Target": 70, "Tilt": 90}},
    ),
    ({"rl": [], "if": 1}, {"fan.on": True, "fan.speed": 100}, {"FanSpeed": "3"}, {"FanSpeed": 3}),
]  # fmt: skip


@pytest.mark.parametrize(("config", "wanted", "commands", "result"), WRITES)
def test_each_field_is_written_and_confirmed(config, wanted, commands, result):
    def device(topic, _):
        return [("stat/desk/RESULT", result)] * topic.endswith(list(commands)[-1])

    home = Home(announced(**config), [device])
    assert home.command("Desk", wanted) == ("confirmed", None)
    writes = [each for each in home.sent if "/STAT" not in each[0]]
    assert writes == [(f"cmnd/desk/{name}", value) for name, value in commands.items()]


def test_a_lamp_that_shows_a_colour_does_not_confirm_the_white_that_it_remembers():
    def device(topic, _):
        return [("stat/desk/RESULT", {"White": 0, "CT": 400})] * topic.startswith("cmnd")

    home = Home(announced(**BULB), [device])
    assert home.command("Desk", {"light.colorTemp": 2500})[0] == "unconfirmed"


def test_a_device_is_asked_for_its_state_and_its_silence_is_a_miss():
    home = Home(announced(), [Plug()])
    assert home.state("Desk") == {"switch.on": False}
    assert home.read("Desk") == ("state", None)
    home.devices.clear()
    assert home.read("Desk") == ("busy", "reconnecting")
    home.run(120)
    assert home.read("Desk") == ("no_answer", "no_answer")
    home.flowing = False
    assert home.read("Desk") == ("busy", "hub_stalled")


def test_a_device_that_returns_is_read_and_not_written_again():
    home = Home(announced(), [plug := Plug()])
    home.command("Desk", {"switch.on": True})
    home.publish("tele/desk/LWT", "Offline", retain=True)
    plug.power = "OFF"
    home.publish("tele/desk/LWT", "Online", retain=True)
    assert (home.state("Desk"), plug.switched) == ({"switch.on": False}, 1)


def test_sensors_have_the_usual_names_and_units():
    sensors = {
        "Time": "2027-01-04T12:00:00",
        "ENERGY": {"TotalStartTime": "2026-01-01T00:00:00", "Total": 1.5, "Power": [3, 4]},
        "AM2301": {"Temperature": 68.0, "Humidity": None},
        "ESP32": {"Temperature": 122.0},
        "TempUnit": "F",
    }
    home = Home(announced(sensors))
    home.start()
    home.publish("tele/desk/SENSOR", sensors)
    assert home.state("Desk") == {
        "sensor.energy": 1.5,
        "sensor.energyPower1": 3,
        "sensor.energyPower2": 4,
        "sensor.temperature": 20,
        "sensor.esp32Temperature": 50,
    }


@pytest.mark.parametrize("topic", ["RESULT", "BUTTON2"])
def test_a_detached_button_starts_a_routine(topic):
    home = Home(announced(btn=[0, 1], options={"73": 1, "4": int(topic != "RESULT")}))
    home.when("Desk", k="button", action="button2_double")
    home.publish(f"stat/desk/{topic}", {"Button2": {"Action": "SINGLE"}})
    home.publish(f"stat/desk/{topic}", {"Button2": {"Action": "DOUBLE"}})
    assert home.runs == ["succeeded"]


@pytest.mark.parametrize("device", [{"ids": [MAC[-6:]]}, {"cns": [["mac", "dc:4f:22:a1:b2:c3"]]}])
def test_a_device_that_also_announces_itself_to_home_assistant_is_one_thing(device):
    home = Home(announced() | switch(dev=device), [Plug()])
    assert list(home.things) == ["Desk"]
    assert home.read("Desk") == ("state", None)


@pytest.mark.parametrize(("config", "why"), [({"t": "a/#"}, "full topic"), ({"tp": []}, "tp.0")])
def test_a_bad_announcement_is_skipped_and_shown(config, why):
    home = Home(announced(**config) | switch())
    assert list(home.things) == ["Shed"] and why in home.skipped
