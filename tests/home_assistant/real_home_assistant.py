"""A real hub between real Home Assistant and a real platform: `make home-assistant`."""

import os
from collections import Counter
from contextlib import contextmanager

import httpx
import pytest

from tests.connector.home import Home, results
from tests.connector.real_home_assistant import Assistant
from tests.support.platform import HEARTHBEAT, Platform
from tests.support.processes import child
from tests.support.waiting import wait_for

GUESTS, LAMP = "input_boolean.guests", "light.bed_light"


@pytest.fixture(scope="module")
def assistant(tmp_path_factory):
    with Assistant(tmp_path_factory.mktemp("home-assistant")) as running:
        running.start()
        area = running.command("config/area_registry/create", name="Den")["area_id"]
        running.command("config/entity_registry/update", entity_id=GUESTS, area_id=area)
        yield running


@contextmanager
def hub(home, folder, assistant, token):
    mqtt = home.api.new_device(home.id, "hub")["mqtt"]
    platform = mqtt["url"].replace("://", f"://{mqtt['username']}:{mqtt['password']}@")
    options = ["--data", folder, "--platform", platform, "--home-assistant", assistant.url]
    environment = os.environ | {"HEARTHBEAT_HOME_ASSISTANT_TOKEN": token}
    folder.mkdir()
    with (
        (folder / "log").open("w") as log,
        child([*HEARTHBEAT, "hub", *options], env=environment, stderr=log),
    ):
        yield
    files = (path for path in folder.rglob("*") if path.is_file())
    assert not any(token.encode() in path.read_bytes() for path in files)


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    with Platform(tmp_path_factory.mktemp("platform")) as running:
        yield running


@pytest.fixture(scope="module")
def home(assistant, platform, tmp_path_factory):
    home = Home(platform)
    with hub(home, tmp_path_factory.mktemp("home") / "hub", assistant, assistant.admin_token):
        home.thing("Bed Light", status="online")
        yield home


def call(assistant, entity_id, service):
    domain, target = entity_id.partition(".")[0], {"entity_id": entity_id}
    assistant.command("call_service", domain=domain, service=service, target=target)


def lights_the_lamp(home, assistant, name, **trigger):
    call(assistant, LAMP, "turn_off")
    when = [trigger | {"thingId": home.thing(name)["id"]}]
    step = home.step("Bed Light", {"light.on": True})
    return home.api.new_routine(home.id, name=name, when=when, do=[step])


def runs_of(home, routine_id):
    return home.api.items(f"/routines/{routine_id}/runs")


def every_run(home):
    routines = home.api.items(f"/properties/{home.id}/routines")
    return {run["id"] for routine in routines for run in runs_of(home, routine["id"])}


def lamp_comes_on(assistant):
    wait_for(lambda: assistant.state(LAMP)["state"] == "on")


def attention(home):
    return [item["reason"] for item in home.api.items(f"/properties/{home.id}/attention")]


def test_every_domain_arrives_in_its_room(home):
    rooms = {room["id"]: room["name"] for room in home.api.items(f"/properties/{home.id}/rooms")}
    assert rooms[home.thing("Guests", state={"switch.on": False})["roomId"]] == "Den"
    home.thing("Outside Temperature", state={"sensor.temperature": 15.6, "sensor.battery": 12})
    assert home.thing("Demo Weather South", status="online")["state"]["sensor.state"] == "sunny"
    counts = Counter(capability for it in home.things() for capability in it["capabilities"])
    expected = "light switch fan lock cover thermostat sensor siren valve setting button person"
    assert set(counts) == set(expected.split())
    assert "announcements_skipped" not in attention(home)


@pytest.mark.parametrize(
    ("name", "wanted", "entity_id", "shown"),
    [
        ("Bed Light", {"light.brightness": 20, "light.colorTemp": 2700}, LAMP, {"brightness": 51}),
        ("Bed Light", {"light.brightness": {"by": 20}}, LAMP, {"brightness": 102}),
        ("Bed Light", {"light.on": True}, LAMP, {"state": "on"}),
        ("Bed Light", {"light.on": "toggle"}, LAMP, {"state": "off"}),
        ("Living Room Fan", {"fan.speed": 40}, "fan.living_room_fan", {"percentage": 33}),
        ("Front Door", {"lock.locked": False}, "lock.front_door", {"state": "unlocked"}),
        ("Hall Window", {"cover.position": 30}, "cover.hall_window", {"current_position": 30}),
        (
            "Hvac",
            {"thermostat.mode": "heat", "thermostat.target": 19.5},
            "climate.hvac",
            {"temperature": 19.5},
        ),
        ("Speed", {"setting.value": "Light_Speed"}, "select.speed", {"state": "light_speed"}),
        ("Note", {"setting.value": "Milk"}, "input_text.note", {"state": "Milk"}),
        ("Cups", {"setting.value": 4}, "counter.cups", {"state": "4"}),
        ("Cups", {"setting.action": "increment"}, "counter.cups", {"state": "5"}),
        ("Refill", {"setting.action": "run"}, "counter.cups", {"state": "0"}),
        ("Tea", {"setting.action": "start"}, "timer.tea", {"state": "active"}),
        ("Film", {"setting.action": "activate"}, "light.office_rgbw_lights", {"state": "off"}),
        ("Push", {"setting.action": "press"}, "button.push", {}),
        (
            "Bedroom",
            {"setting.volume": 25, "setting.action": "pause"},
            "media_player.bedroom",
            {"volume_level": 0.25, "state": "paused"},
        ),
        (
            "Hygrostat",
            {"setting.target_humidity": 45, "setting.mode": "eco"},
            "humidifier.hygrostat",
            {"humidity": 45, "mode": "eco"},
        ),
        (
            "Demo Water Heater",
            {"setting.mode": "gas"},
            "water_heater.demo_water_heater",
            {"state": "gas"},
        ),
        (
            "Demo vacuum 0 ground floor",
            {"setting.action": "start"},
            "vacuum.demo_vacuum_0_ground_floor",
            {"state": "cleaning"},
        ),
    ],
)
def test_a_command_reaches_its_entity_and_is_confirmed(
    home, assistant, name, wanted, entity_id, shown
):
    assert home.command(name, wanted) == ("confirmed", None)
    entity = assistant.state(entity_id)
    assert (entity | entity["attributes"]).items() >= shown.items()


def test_an_assumed_state_and_a_refusal_are_never_confirmed(home, assistant):
    assert home.command("Decorative Lights", {"switch.on": False}) == (
        "unconfirmed",
        "assumed_state",
    )
    assert assistant.state("switch.decorative_lights")["state"] == "off"
    crossed = {"thermostat.heatTarget": 25, "thermostat.coolTarget": 20}
    assert home.command("Ecobee", crossed) == ("failed", "refused")


def test_a_button_starts_a_routine(home, assistant):
    routine_id = lights_the_lamp(home, assistant, "Bell", kind="button", action="press")
    call(assistant, "input_button.bell", "press")
    [run] = wait_for(lambda: runs_of(home, routine_id))
    assert results(home.api.finished(run["id"])) == [["confirmed"]]


def test_an_event_entity_starts_a_routine(home, assistant):
    lights_the_lamp(home, assistant, "Push Button press", kind="button", action="pressed")
    call(assistant, "button.push", "press")  # The demo's event entity follows its button.
    lamp_comes_on(assistant)


def test_a_person_starts_a_routine(home, assistant):
    assistant.state("person.ada", state="not_home")
    home.thing("Ada", state={"person.home": False, "person.place": "away"})
    lights_the_lamp(home, assistant, "Ada", kind="state", field="person.home", value=True)
    assistant.state("person.ada", state="home")
    lamp_comes_on(assistant)


def test_a_remotes_event_starts_a_routine(home, assistant):
    """The test fires ZHA's event, for one of the demo's devices."""
    device = assistant.command("config/entity_registry/get", entity_id="switch.ac")["device_id"]
    assistant.command("config/device_registry/update", device_id=device, name_by_user="Dimmer")
    press = {"device_id": device, "endpoint_id": 1, "command": "toggle", "args": []}
    assistant.command("fire_event", event_type="zha_event", event_data=press)
    remote = home.thing("Dimmer", actions=["toggle"])
    home.api.call("PATCH", f"/endpoints/{remote['id']}", {"name": "Remote"})
    lights_the_lamp(home, assistant, "Remote", kind="button", action="toggle")
    assistant.command("fire_event", event_type="zha_event", event_data=press)
    lamp_comes_on(assistant)


def test_a_helper_drives_a_light_while_the_platform_is_stopped(home, assistant, platform):
    routine_id = lights_the_lamp(
        home, assistant, "Guests", kind="state", field="switch.on", value=True
    )
    platform.stop()
    try:
        with pytest.raises(httpx.TransportError):
            home.things()
        call(assistant, GUESTS, "turn_on")
        lamp_comes_on(assistant)
    finally:
        platform.start()
    [run] = wait_for(lambda: runs_of(home, routine_id))
    assert results(home.api.finished(run["id"])) == [["confirmed"]]


def test_a_new_name_and_entity_id_keep_the_thing(home, assistant):
    before = home.thing("Ceiling Lights")["id"]
    change = {"new_entity_id": "light.roof", "name": "Roof"}
    assistant.command("config/entity_registry/update", entity_id="light.ceiling_lights", **change)
    wait_for(lambda: "Roof" in home.api.read(f"/endpoints/{before}")["name"])
    outcome = home.api.call("POST", f"/endpoints/{before}/commands", {"set": {"light.on": False}})
    assert (outcome["result"], assistant.state("light.roof")["state"]) == ("confirmed", "off")


def test_a_label_leaves_an_entity_out(home, assistant):
    label = assistant.command("config/label_registry/create", name="No Hearthbeat")["label_id"]
    id = home.thing("Ceiling Fan")["id"]
    assistant.command("config/entity_registry/update", entity_id="fan.ceiling_fan", labels=[label])
    wait_for(lambda: id not in {it["id"] for it in home.things()})


def test_an_unavailable_entity_goes_offline_by_itself_and_returns(home, assistant):
    assistant.state("light.kitchen_lights", state="unavailable")
    path = f"/endpoints/{home.thing('Kitchen Lights')['id']}"
    wait_for(lambda: home.api.read(path)["status"] == "offline", timeout=120, interval=1)
    assistant.state("light.kitchen_lights", state="on")
    home.thing("Kitchen Lights", status="online")


def calls(home, *steps):
    run = home.run(*({"kind": "call", "action": action, "data": data} for action, data in steps))
    actions = (action for step in run["steps"] for action in step["actions"])
    return [(it["result"], it["reason"], it.get("detail")) for it in actions]


def test_reaching_out_calls_an_action_and_passes_on_a_refusal(home, assistant):
    note = {"entity_id": "input_text.note"}
    assert calls(
        home,
        ("input_text.set_value", note | {"value": {"template": "{{ 'n' ~ 2 * 3 }}"}}),
        ("input_text.set_value", note | {"value": {"template": "{{ '{' ~ '{ 7 }}' }}"}}),
        ("light.turn_on", {"entity_id": LAMP, "brightness": "s3cret"}),
        ("light.no_such_action", {}),
    ) == [
        ("accepted", None, None),
        ("failed", "looks_like_template", None),
        ("failed", "action_refused", "invalid_format: brightness"),
        ("failed", "action_refused", "not_found"),
    ]
    assert assistant.state("input_text.note")["state"] == "n6"


def test_reaching_out_gets_round_no_lock(home, assistant):
    def run(domain, service, **data):
        assistant.command("call_service", domain=domain, service=service, service_data=data)

    call(assistant, "lock.front_door", "lock")
    run("scene", "create", scene_id="welcome", entities={"lock.front_door": "unlocked"})
    floor = assistant.command("config/floor_registry/create", name="Ground")["floor_id"]
    area = assistant.command("config/area_registry/create", name="Hall", floor_id=floor)["area_id"]
    panel = "alarm_control_panel.security"
    assistant.command("config/entity_registry/update", entity_id=panel, area_id=area)
    # Once a later change shows, the hub has read the registries again.
    assistant.command("config/entity_registry/update", entity_id="counter.cups", name="Mugs")
    home.thing("Mugs")
    ended = calls(
        home,
        ("scene.turn_on", {"entity_id": "scene.welcome"}),
        ("homeassistant.turn_on", {"entity_id": {"template": "{{ 'lock.' ~ 'front_door' }}"}}),
        ("homeassistant.turn_off", {"floor_id": floor}),
        ("demo.anything", {}),
        ("light.turn_off", {"floor_id": floor}),
        ("scene.turn_on", {"entity_id": "scene.film"}),
    )
    assert [reason for _, reason, _ in ended] == ["guarded"] * 4 + [None] * 2
    url = f"http://localhost:{assistant.port}/api/services/scene/turn_on"
    headers = {"Authorization": f"Bearer {assistant.owner}"}
    step = {"kind": "http", "url": url, "headers": headers, "body": {"entity_id": "scene.welcome"}}
    assert home.run(step)["steps"][0]["actions"][0]["reason"] == "home_assistant_api"
    assert assistant.state("lock.front_door")["state"] == "locked"


def test_reaching_out_hears_an_event_once(home, assistant):
    data = {"entity_id": "input_text.note", "value": {"template": "{{ trigger.data.door }}"}}
    step = {"kind": "call", "action": "input_text.set_value", "data": data}
    routine = home.api.new_routine(home.id, when=[{"kind": "event", "event": "bell"}], do=[step])
    # A call's round trip comes behind the subscription.
    calls(home, ("input_text.set_value", data | {"value": "none"}))
    assistant.command("fire_event", event_type="bell", event_data={"door": "back"})
    wait_for(lambda: assistant.state("input_text.note")["state"] == "back")
    calls(home, ("input_text.set_value", data | {"value": "none"}))
    assert [results(run) for run in runs_of(home, routine)] == [[["accepted"]]]


def test_a_restart_marks_nothing_and_starts_nothing(home, assistant):
    runs = every_run(home)
    assistant.close()
    wait_for(lambda: home.refresh("Bed Light")[1] != "answered")
    refreshed = home.api.call("POST", f"/properties/{home.id}/refresh")["items"]
    assert {it["check"]["reason"] for it in refreshed} == {"home_assistant_unreachable"}
    assistant.start()
    wait_for(lambda: home.refresh("Bed Light") == ("online", "answered"))
    assert [thing["name"] for thing in home.things() if thing["status"] == "offline"] == []
    assert every_run(home) == runs


def test_a_token_need_not_be_an_administrators(assistant, platform, tmp_path):
    home = Home(platform)
    with hub(home, tmp_path / "hub", assistant, (assistant.folder / "token").read_text()):
        assert home.command("Bed Light", {"light.on": True}) == ("confirmed", None)


def test_a_wrong_token_is_named_with_its_cure(assistant, platform, tmp_path):
    home = Home(platform)

    def explained():
        items = home.api.items(f"/properties/{home.id}/attention")
        return any("HEARTHBEAT_HOME_ASSISTANT_TOKEN" in item["explanation"] for item in items)

    with hub(home, tmp_path / "hub", assistant, "n0t-the-t0ken"):
        wait_for(explained, timeout=120, interval=1)
