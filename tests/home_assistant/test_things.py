"""Which entities become things, with what fields."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hearthbeat_hub.home_assistant.mapping.entities import Attributes
from hearthbeat_hub.route import InventoryChanged
from tests.home_assistant.rig import LAMP, Rig, becomes


@pytest.mark.parametrize(
    ("entity_id", "state", "attributes", "shown"),
    [
        ("person.ada", "Work", {"latitude": 1.5}, {"person.home": False, "person.place": "Work"}),
        ("counter.cups", "3", {"step": 1}, {"setting.value": 3}),
        (
            "timer.tea",
            "idle",
            {"duration": "0:10:00"},
            {"sensor.state": "idle", "sensor.duration": "0:10:00"},
        ),
        ("sensor.air", "800", {"device_class": "carbon_dioxide"}, {"sensor.co2": 800}),
        (
            "sensor.cell",
            "3",
            {"device_class": "battery", "unit_of_measurement": "V"},
            {"sensor.batteryVoltage": 3},
        ),
        (
            "weather.home",
            "rainy",
            {"temperature": 68, "temperature_unit": "°F"},
            {"sensor.state": "rainy", "sensor.temperature": 20},
        ),
        (
            "switch.oven",
            "on",
            {"smoke": True, "list": [1]},
            {"switch.on": True, "sensor.smokeAttribute": True},
        ),
        (
            "camera.door",
            "idle",
            {"access_token": "s", "feed": "rtsp://u:p@h"},
            {"sensor.state": "idle"},
        ),
        ("input_text.pin", "1234", {"mode": "password"}, {}),
        ("never_heard_of.it", "7.5", {}, {"sensor.state": 7.5}),
    ],
)
def test_an_entity_of_any_domain_shows_its_state(rig, entity_id, state, attributes, shown):
    rig.assistant.add(entity_id, state, **attributes)
    rig.start()
    assert rig.state(entity_id) == shown
    assert {f for f in shown if f.startswith("sensor.")} == {*rig.things()[entity_id].readings}


def test_an_attribute_starts_a_routine_and_is_forgotten_when_it_goes(rig):
    rig.assistant.add("media_player.tv", "idle", app_name="Menu")
    rig.start()
    rig.install("media_player.tv", becomes("sensor.appName", "films"))
    rig.report("media_player.tv", "playing", app_name="Films")
    rig.report("media_player.tv", "off")
    assert (rig.ends(), rig.state("media_player.tv")) == (["succeeded"], {"sensor.state": "off"})


def test_a_scene_can_be_activated_again_and_again(rig):
    rig.assistant.add("scene.film", "unknown")
    rig.start()
    for _ in range(2):
        assert rig.command("scene.film", {"setting.action": "Activate"}) == ("confirmed", None)
    assert rig.command("scene.film", {"setting.action": "stop"}) == ("failed", "invalid_value")
    assert rig.assistant.calls == [("scene.turn_on", "scene.film", {})] * 2
    assert rig.state("scene.film") == {}


def test_an_action_that_shows_in_the_state_is_confirmed_only_by_that(rig):
    rig.assistant.add("vacuum.bot", "docked", supported_features=8192)
    rig.start()
    assert rig.command("vacuum.bot", {"setting.action": "start"}) == ("unconfirmed", "no_report")


def test_the_registry_and_labels_say_what_comes_in(rig):
    rig.assistant.registries["device"].append({"id": "d", "labels": ["no_hearthbeat"]})
    for entity_id, entry in {
        "sensor.plain": {},
        "sensor.hidden": {"hidden_by": "user"},
        "sensor.signal": {"entity_category": "diagnostic"},
        "sensor.wanted": {"entity_category": "diagnostic", "labels": ["hearthbeat"]},
        "sensor.unwanted": {"labels": ["no_hearthbeat"]},
        "sensor.of_an_unwanted_device": {"device_id": "d"},
        "update.firmware": {},
    }.items():
        rig.assistant.add(entity_id, "1", entry)
    rig.start()
    assert list(rig.things()) == [LAMP, "sensor.plain", "sensor.wanted"]


def test_a_thing_has_its_devices_room_battery_and_identities(rig):
    rig.assistant.registries["area"].append({"area_id": "den", "name": "Den"})
    identifiers = [["mqtt", "zigbee2mqtt_0x00158d0001020304"], ["odd", 1, 2]]
    device = {"id": "d", "area_id": "den", "connections": [["mac", "AA:BB:CC:00:11:22"]]}
    rig.assistant.registries["device"].append(device | {"identifiers": identifiers})
    rig.assistant.add("lock.door", "locked", {"device_id": "d"})
    entry = {"device_id": "d", "entity_category": "diagnostic"}
    rig.assistant.add("sensor.cell", "80", entry, device_class="battery")
    rig.start()
    rig.report("sensor.cell", "9", device_class="battery")
    assert (rig.things()["lock.door"].room, rig.state("lock.door")["sensor.battery"]) == ("Den", 9)
    listing = InventoryChanged(**json.loads(rig.routes.records.recall("listed/")))
    assert listing.identities == {
        "ha:lock.door": ["00158d0001020304", "aabbcc001122", "mqtt:zigbee2mqtt_0x00158d0001020304"]
    }


def test_a_new_entity_id_keeps_the_thing_and_a_removal_does_not(rig):
    rig.start()
    rig.assistant.registries["entity"][0]["entity_id"] = "light.roof"
    rig.assistant.fire("entity_registry_updated")
    rig.assistant.remove(LAMP)
    rig.run(12)
    assert list(rig.things()) == [LAMP]
    rig.report("light.roof", "off", 12, friendly_name="Roof")
    assert rig.things()[LAMP].name == "Roof"
    assert rig.command(LAMP, {"light.on": True}) == ("confirmed", None)
    rig.assistant.registries["entity"].clear()
    rig.assistant.remove("light.roof")
    rig.run(12)
    assert (rig.things(), rig.suspects()) == ({}, set())


def test_a_bad_entity_is_skipped_and_shown_until_it_is_mended(rig):
    rig.assistant.states["sensor.odd"] = {"entity_id": "sensor.odd", "state": None}
    rig.start()
    assert list(rig.things()) == [LAMP]
    assert rig.troubles() == {"announcements_skipped": "sensor.odd (its state cannot be read)"}
    rig.report("sensor.odd", "1", 12)
    assert (rig.state("sensor.odd"), rig.troubles()) == ({"sensor.value": 1}, {})


def test_a_large_home_arrives_whole_in_any_script(rig):
    names = {f"sensor.s{n}": "温度🌡" * (n % 30 + 1) for n in range(250)}
    for entity_id, name in names.items():
        rig.assistant.add(entity_id, "1", friendly_name=name)
    rig.assistant.report(LAMP, "on", history=["é" * 100] * 1000)
    rig.start()
    assert {id: thing.name for id, thing in rig.things().items()} == names | {LAMP: LAMP}
    assert all(map(rig.state, rig.things()))


DOMAINS = "light fan cover climate sensor binary_sensor number select event media_player humidifier"
odd = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=5), st.lists, max_leaves=3
)
names = st.sampled_from([*Attributes.__slots__, "humidity", "battery", "", "é"])
attributes = st.dictionaries(names, odd).map(lambda it: {"supported_features": -1} | it)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(["on", "nan", "1e400", "\x00"]), attributes)
def test_no_attribute_stops_the_hub(state, attributes):
    rig = Rig()
    for domain in DOMAINS.split():
        rig.assistant.add(f"{domain}.odd", state, **attributes)
    rig.start()
    assert len(rig.things()) == len(DOMAINS.split()) + 1
