"""The connector between real Home Assistant and a real platform: `make home-assistant`."""

import json
import os
import signal
import subprocess
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from websockets.sync.client import connect

from tests.connector.home import Home, results
from tests.support.platform import HEARTHBEAT, Platform
from tests.support.processes import child, free_port
from tests.support.waiting import wait_for

MAPPING = """
coffee_machines:
  - {name: Coffee, switch: switch.ac, status: sensor.coffee}
"""


class Assistant(ExitStack):
    """Closing it stops Home Assistant."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        script = Path(__file__).with_name("demo_home_assistant.py")
        command = [os.environ["HOME_ASSISTANT_PYTHON"], script, self.folder, self.port]
        self.process = self.enter_context(child(command, stdout=subprocess.PIPE, text=True))
        assert self.process.stdout.readline() == "ready\n"
        self.owner = (self.folder / "owner-token").read_text()
        self.admin_token = (self.folder / "admin-token").read_text()

    def state(self, entity_id, **written):
        """With `state=`, speaks in the place of the entity's integration."""
        url = f"{self.url}/api/states/{entity_id}"
        headers = {"Authorization": f"Bearer {self.owner}"}
        if written:
            attributes = httpx.get(url, headers=headers).json().get("attributes", {})
            attributes |= written.pop("attributes", {})
            httpx.post(url, headers=headers, json=written | {"attributes": attributes})
        return httpx.get(url, headers=headers).raise_for_status().json()

    def command(self, kind, **arguments):
        with connect(f"ws://127.0.0.1:{self.port}/api/websocket") as socket:
            socket.send(json.dumps({"type": "auth", "access_token": self.owner}))
            socket.send(json.dumps({"id": 1, "type": kind, **arguments}))
            *_, reply = (json.loads(socket.recv()) for _ in range(3))
        assert reply["success"], reply
        return reply["result"]


@pytest.fixture(scope="module")
def assistant(tmp_path_factory):
    with Assistant(tmp_path_factory.mktemp("home-assistant")) as running:
        running.start()
        running.state("sensor.coffee", state="Heating")
        area = running.command("config/area_registry/create", name="Den")["area_id"]
        device = running.command("config/entity_registry/get", entity_id="switch.ac")["device_id"]
        running.command("config/device_registry/update", device_id=device, area_id=area)
        yield running


@pytest.fixture(scope="module")
def home(assistant, tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    (folder / "mapping.yaml").write_text(MAPPING)
    command = [*HEARTHBEAT, "connector", "home-assistant", "--mapping", folder / "mapping.yaml"]
    command += ["--home-assistant-url", assistant.url, "--alarm-code", "1234"]
    command += ["--home-assistant-token", (assistant.folder / "token").read_text()]
    with Platform(folder) as platform:
        home = Home(platform)
        with home.with_hub(folder), child(command, env=home.environment) as home.connector:
            home.thing("Bed Light", status="online")
            # The demo's players are in no registry, so they cannot have an area.
            den = {"roomId": home.thing("Coffee")["roomId"]}
            home.api.call("PATCH", f"/endpoints/{home.thing('Bedroom')['id']}", den)
            yield home


def test_every_domain_arrives_with_its_state(home):
    things = [thing for thing in home.things() if thing["connectorId"]]
    counts = Counter(thing["capabilities"][0] for thing in things)
    print(len(things), counts, Counter(thing["status"] for thing in things))
    expected = "light switch fan lock cover thermostat sensor speaker security coffee_machine"
    assert set(counts) == {*expected.split(), "siren", "valve", "setting"}
    outside = {"sensor.temperature": 15.6, "sensor.battery": 12}
    assert home.thing("Outside Temperature")["state"] == outside
    assert home.thing("Basement Floor Wet")["state"] == {"sensor.leak": False}


@pytest.mark.parametrize(
    ("name", "wanted", "entity_id", "state"),
    [
        ("Bed Light", {"light.brightness": 37, "light.colorTemp": 2700}, "light.bed_light", "on"),
        ("Bed Light", {"light.color": "#ff8800"}, "light.bed_light", "on"),
        ("Bed Light", {"light.color": "#336699"}, "light.bed_light", "on"),
        ("Bed Light", {"light.color": "#0000ff"}, "light.bed_light", "on"),
        ("Bed Light", {"light.colorTemp": 1500}, "light.bed_light", "on"),
        ("Bed Light", {"light.on": "toggle"}, "light.bed_light", "off"),
        ("Living Room Fan", {"fan.on": True}, "fan.living_room_fan", "on"),
        ("Front Door", {"lock.locked": False}, "lock.front_door", "unlocked"),
        ("Hall Window", {"cover.position": 30}, "cover.hall_window", "open"),
        ("Garage Door", {"cover.position": 100}, "cover.garage_door", "open"),
        ("Hvac", {"thermostat.mode": "heat", "thermostat.target": 19.5}, "climate.hvac", "heat"),
        ("Ecobee", {"thermostat.mode": "cool", "thermostat.target": 25}, "climate.ecobee", "cool"),
        ("HeatPump", {"thermostat.target": 21}, "climate.heatpump", "heat"),
    ],
)
def test_a_command_is_confirmed_by_the_entity(home, assistant, name, wanted, entity_id, state):
    assert home.command(name, wanted) == ("confirmed", None)
    assert assistant.state(entity_id)["state"] == state


@pytest.mark.parametrize(
    ("name", "wanted", "entity_id", "shown"),
    [
        ("Bed Light", {"light.effect": "RAINBOW"}, "light.bed_light", {"effect": "rainbow"}),
        ("Bed Light", {"light.brightness": 20}, "light.bed_light", {"brightness": 51}),
        ("Bed Light", {"light.brightness": {"by": 20}}, "light.bed_light", {"brightness": 102}),
        ("Living Room Fan", {"fan.speed": 40}, "fan.living_room_fan", {"percentage": 33}),
        ("Living Room Fan", {"fan.speed": {"by": 5}}, "fan.living_room_fan", {"percentage": 66}),
        (
            "Percentage Full Fan",
            {"fan.preset": "smart"},
            "fan.percentage_full_fan",
            {"preset_mode": "smart"},
        ),
        ("Pergola Roof", {"cover.tilt": 70}, "cover.pergola_roof", {"current_tilt_position": 70}),
        ("Ecobee", {"thermostat.preset": "eco"}, "climate.ecobee", {"preset_mode": "eco"}),
        ("Hvac", {"thermostat.fanMode": "on_low"}, "climate.hvac", {"fan_mode": "on_low"}),
        (
            "Ecobee",
            {"thermostat.heatTarget": 18, "thermostat.coolTarget": 26},
            "climate.ecobee",
            {"target_temp_low": 18, "target_temp_high": 26},
        ),
        ("Siren", {"siren.on": False}, "siren.siren", {"state": "off"}),
        ("Front Garden", {"valve.open": False}, "valve.front_garden", {"state": "closed"}),
        ("Back Garden", {"valve.position": 60}, "valve.back_garden", {"current_position": 60}),
        ("volume", {"setting.value": 30}, "number.volume", {"state": "30.0"}),
        ("Speed", {"setting.value": "Light_Speed"}, "select.speed", {"state": "light_speed"}),
    ],
)
def test_each_further_field_reaches_its_entity(home, assistant, name, wanted, entity_id, shown):
    assert home.command(name, wanted) == ("confirmed", None)
    entity = assistant.state(entity_id)
    assert (entity | entity["attributes"]).items() >= shown.items()


def test_a_routine_fades_a_lamp_by_a_step(home, assistant):
    assert home.command("Bed Light", {"light.brightness": 60}) == ("confirmed", None)
    step = home.step("Bed Light", {"light.brightness": {"by": -40}}) | {"transitionSeconds": 1}
    assert results(home.run(step)) == [["confirmed"]]
    assert assistant.state("light.bed_light")["attributes"]["brightness"] == 51


def test_an_assumed_state_is_switched_and_never_confirmed(home, assistant):
    assert home.command("Decorative Lights", {"switch.on": False}) == (
        "unconfirmed",
        "assumed_state",
    )
    assert assistant.state("switch.decorative_lights")["state"] == "off"


def test_a_lock_that_jams_says_so(home):
    assert home.command("Poorly Installed Door", {"lock.locked": True})[0] == "jammed"
    home.thing("Poorly Installed Door", state={"lock.jammed": True})


def test_what_home_assistant_refuses_has_failed(home):
    refused = ("failed", "service_validation_error")
    crossed = {"thermostat.heatTarget": 25, "thermostat.coolTarget": 20}
    assert home.command("Ecobee", crossed) == refused


def test_music_and_security_are_confirmed_and_unseen_speech_is_not(home, assistant):
    speaker = home.thing("Bedroom")
    run = home.run(
        {"kind": "music", "thingId": speaker["id"], "action": "pause", "volume": 25},
        {"kind": "security", "thingId": home.thing("Security")["id"], "mode": "away"},
        {"kind": "say", "text": "Good night", "roomIds": [speaker["roomId"]]},
        securityConsent=True,
    )
    assert results(run) == [["confirmed"], ["confirmed"], ["unconfirmed"]]
    assert run["steps"][2]["actions"][0]["reason"] == "playback_unconfirmed"
    assert assistant.state("alarm_control_panel.security")["state"] == "armed_away"
    assert "tts" in assistant.state("media_player.bedroom")["attributes"]["media_content_id"]


def test_speech_is_confirmed_once_the_player_has_played_it_and_fallen_idle(home, assistant):
    """The demo's players never finish anything, so the test reports the end."""
    speaker = home.thing("Bedroom")
    play = {"kind": "music", "thingId": speaker["id"], "action": "play"}
    assert results(home.run(play, play | {"media": "radio"})) == [["confirmed"], ["confirmed"]]
    say = {"kind": "say", "text": "Hello", "roomIds": [speaker["roomId"]]}
    run_id = home.start(home.api.new_routine(home.id, do=[say]))
    player = "media_player.bedroom"
    wait_for(lambda: "Hello" in assistant.state(player)["attributes"]["media_content_id"])
    assistant.state(player, state="playing", attributes={"media_duration": 1})
    assistant.state(player, state="idle")
    assert results(home.api.finished(run_id)) == [["confirmed"]]


def test_a_switch_and_a_sensor_make_a_coffee_machine(home, assistant):
    assert home.command("Coffee", {"coffee_machine.power": True}) == ("confirmed", None)
    assistant.state("sensor.coffee", state="Ready")
    ready = {"coffee_machine.power": True, "coffee_machine.status": "ready"}
    rooms = {room["id"]: room["name"] for room in home.api.items(f"/properties/{home.id}/rooms")}
    assert rooms[home.thing("Coffee", state=ready)["roomId"]] == "Den"


def test_a_frozen_connector_holds_up_no_local_step_and_does_nothing_late(home, assistant):
    """Frozen with its poll open, it is handed the job and reads it only after the deadline."""
    steps = home.step("Ceiling Fan", {"fan.on": True}), home.step("plug", {"switch.on": True})
    home.connector.send_signal(signal.SIGSTOP)
    try:
        run = home.run(*steps)
    finally:
        home.connector.send_signal(signal.SIGCONT)
    assert results(run) == [["unconfirmed"], ["confirmed"]]
    assert run["steps"][0]["actions"][0]["reason"] == "connector_no_reply"
    wait_for(lambda: home.refresh("Ceiling Fan") == ("online", "answered"))
    assert assistant.state("fan.ceiling_fan")["state"] == "off"


def test_a_new_name_and_entity_id_keep_the_thing(home, assistant):
    before = home.thing("Ceiling Lights")["id"]
    change = {"new_entity_id": "light.roof", "name": "Roof"}
    assistant.command("config/entity_registry/update", entity_id="light.ceiling_lights", **change)
    wait_for(lambda: "Roof" in home.api.read(f"/endpoints/{before}")["name"])
    outcome = home.api.call("POST", f"/endpoints/{before}/commands", {"set": {"light.on": False}})
    assert (outcome["result"], assistant.state("light.roof")["state"]) == ("confirmed", "off")


def test_an_unavailable_entity_goes_offline_by_itself_and_returns(home, assistant):
    assistant.state("light.kitchen_lights", state="unavailable")
    assert home.thing("Kitchen Lights", status="offline")["state"]["light.on"] is True
    assistant.state("light.kitchen_lights", state="on")
    home.thing("Kitchen Lights", status="online")


def test_home_assistant_being_down_marks_nothing(home, assistant):
    assistant.close()
    refreshed = home.api.call("POST", f"/properties/{home.id}/refresh")["items"]
    checks = {it["check"]["reason"] for it in refreshed if it["connectorId"]}
    assert checks == {"home_assistant_down"}
    assistant.start()
    wait_for(lambda: home.refresh("Bed Light") == ("online", "answered"))
    assert [thing["name"] for thing in home.things() if thing["status"] == "offline"] == []
