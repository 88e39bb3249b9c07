import pytest

from tests.discovery.announced import switch
from tests.discovery.rig import Home
from tests.discovery.shelly import MAC, Shelly

ON = {"switch.on": True}
BULB = {"output": False, "brightness": 5, "mode": "cct", "ct": 3000, "rgb": [255, 255, 255]}
COVER = {"state": "stopped", "pos_control": True, "current_pos": 0, "slat_pos": 0}


def home_with(shelly, **retained):
    return Home(shelly.online | retained, [shelly])


@pytest.mark.parametrize("prefix", ["boiler", "home/cellar/boiler"])
def test_a_shelly_is_found_by_its_online_topic_and_read(prefix):
    home = home_with(Shelly(prefix=prefix))
    assert home.things["Boiler"].model == "shellyplus1pm"
    assert home.state("Boiler") == {
        "switch.on": False,
        "sensor.power": 0,
        "sensor.voltage": 231.5,
        "sensor.current": 0,
        "sensor.energy": 1.2345,
        "sensor.deviceTemperature": 41.2,
    }


@pytest.mark.parametrize(
    ("components", "wanted", "method", "params"),
    [
        (None, ON, "Switch.Set", {"on": True}),
        ({"light:0": BULB}, {"light.brightness": 40}, "Light.Set", {"on": True, "brightness": 40}),
        (
            {"rgbcct:0": BULB}, {"light.color": "#0000ff"},
            "RGBCCT.Set", {"on": True, "rgb": [0, 0, 255], "mode": "rgb"},
        ),
        ({"cct:0": BULB}, {"light.colorTemp": 2000}, "CCT.Set", {"on": True, "ct": 2700}),
        (
            {"cover:0": COVER}, {"cover.position": 30, "cover.tilt": 70},
            "Cover.GoToPosition", {"pos": 30, "slat_pos": 70},
        ),
    ],
)  # fmt: skip
def test_each_field_is_written_once_and_confirmed(components, wanted, method, params):
    shelly = Shelly(components and {key: dict(status) for key, status in components.items()})
    assert home_with(shelly).command("Boiler", wanted) == ("confirmed", None)
    assert shelly.writes == [(method, {"id": 0} | params)]


def test_a_refused_write_has_failed():
    home = home_with(shelly := Shelly())
    shelly.refusing = True
    assert home.command("Boiler", ON) == ("failed", "refused")


def test_a_dead_shelly_stays_in_the_home_through_a_restart_and_is_a_miss():
    home = home_with(shelly := Shelly())
    home.devices.clear()
    home.publish(f"{shelly.prefix}/online", "false", retain=True)
    home.start()
    home.run(130)
    assert home.suspected("Boiler") and home.read("Boiler") == ("no_answer", "no_answer")
    home.publish(f"{shelly.prefix}/online", "", retain=True)
    assert home.things == {}


def test_a_shelly_that_is_given_another_prefix_keeps_its_address():
    home = home_with(Shelly())
    address = home.things["Boiler"].address
    home.devices = [moved := Shelly(prefix="zz")]
    home.publish("zz/online", "true", retain=True)
    assert home.things["Boiler"].address == address
    assert home.command("Boiler", ON)[0] == "confirmed" and len(moved.writes) == 1


def test_a_button_input_starts_one_run_for_one_press():
    shelly = Shelly({"input:1": {"state": None}}, {"input:1": {"type": "button"}})
    home = home_with(shelly)
    home.when("Boiler", k="button", action="input1_double")
    events = [{"component": "input:1", "event": name} for name in ("btn_up", "double_push")]
    home.publish(*shelly.notification("NotifyEvent", {"events": events}))
    assert home.runs == ["succeeded"]


def test_a_sleeping_detectors_first_words_can_be_an_alarm():
    shelly, home = Shelly(prefix="attic"), Home()
    status = {"sys": {"mac": MAC, "wakeup_period": 86400}, "smoke:0": {"alarm": True}}
    home.publish(*shelly.notification("NotifyFullStatus", status))
    home.publish("attic/online", "false", retain=True)
    home.run(200)
    assert home.state("attic") == {"sensor.smoke": True}
    assert home.things["attic"].sleepy and not home.suspected("attic")


@pytest.mark.parametrize("device", [{"cns": [["mac", MAC]]}, {"ids": [f"{MAC.lower()}-0"]}])
def test_a_shelly_that_a_script_announces_to_home_assistant_is_one_thing(device):
    assert list(home_with(Shelly(), **switch(dev=device)).things) == ["Boiler"]


def test_a_shelly_that_does_not_notify_works_and_says_what_to_turn_on():
    home = home_with(Shelly(config={"mqtt": {"rpc_ntf": False}}))
    assert "RPC status notifications" in home.skipped
    assert home.command("Boiler", ON)[0] == "confirmed"


def test_whatever_else_says_online_is_asked_once_and_is_no_thing():
    home = Home({"printer/online": "true"})
    home.run(300)
    assert home.things == {} and not home.skipped
    assert [topic for topic, _ in home.sent] == ["printer/rpc"] * 2
