import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hearthbeat_cli.demo import house_devices
from hearthbeat_hub.route import InventoryChanged, OwnerMark, Pressed, RouteChanged, Suspected
from hearthbeat_hub.zigbee.driver import Driver
from tests.zigbee.rig import Rig

OWNER = "hearthbeat/zigbee2mqtt/owner"


def things(events):
    (*_, last) = (event for event in events if isinstance(event, InventoryChanged))
    return {thing.name: thing for thing in last.things}


def test_each_device_is_a_thing_with_its_capabilities():
    found = things(Rig().startup)
    assert {name: (thing.capabilities, thing.sleepy) for name, thing in found.items()} == {
        "hall/lamp": (("light",), False),
        "kitchen_lamp": (("light",), False),
        "porch": (("light",), False),
        "plug": (("switch", "sensor"), False),
        "door": (("lock", "sensor"), False),
        "remote": (("sensor", "button"), True),
        "motion": (("sensor",), True),
        "leak": (("sensor",), True),
        "window": (("sensor",), True),
        "blind": (("cover",), False),
        "thermostat": (("thermostat", "sensor"), False),
    }
    assert found["door"].fields == ("lock.locked",)
    assert found["window"].readings == ("sensor.open", "sensor.temperature", "sensor.battery")
    assert found["remote"].actions == ("single", "double", "long")


def test_each_gang_is_a_thing_of_one_device():
    rig = Rig([house_devices.wall_switch("wall")])
    assert list(things(rig.startup)) == ["wall left", "wall right"]
    rig.write("wall:right", {"switch.on": True})
    tokens = [rig.ask("wall:left"), rig.ask("wall:right")]
    assert [rig.answer(token).state["switch.on"] for token in tokens] == [False, True]
    assert rig.driver.device_of(rig.address("wall:left")) == rig.address("wall")


@pytest.mark.parametrize(
    "name",
    ["Küche Lampe", "居間/照明", "a/set", "a/get/b", "a/availability", "bridge light", "it's"],
)
def test_any_name_can_be_written_read_and_missed(name):
    rig = Rig([house_devices.plug("a"), house_devices.plug(name)], strict=True)
    rig.write(name, {"switch.on": True})
    assert rig.read(name).state == {"switch.on": True}
    rig.control(device=name, mode="dead")
    asked = rig.now
    assert rig.read(name).outcome == "no_answer"
    assert rig.now - asked < 1
    assert not rig.of(Suspected)
    assert rig.reported("a") == []


def test_a_rename_keeps_the_address_and_is_not_a_sign_of_life():
    rig = Rig()
    address = rig.address("motion")
    rig.control(device="motion", report={"occupancy": False})
    rig.run(1)
    rig.events.clear()
    rig.control(device="motion", rename="stairs")
    assert things(rig.events)["stairs"].address == address
    assert len(rig.events) == 1
    rig.control(device="stairs", report={"occupancy": True})
    assert rig.reported("stairs") == [{"sensor.occupancy": True}]


def test_devices_join_and_leave():
    rig = Rig(frame_seconds=1)
    token = rig.ask("porch")
    rig.house.join(house_devices.remote("new"))
    rig.control(device="porch", leave=True)
    assert "porch" not in things(rig.events)
    assert rig.answer(token).reason == "unknown_thing"
    rig.control(device="new", press=True)
    assert rig.of(Pressed) == [Pressed(things(rig.events)["new"].address, "single")]


def test_an_unchanged_list_is_no_event():
    rig = Rig()
    rig.publish("bridge/devices", rig.retained["zigbee2mqtt/bridge/devices"])
    assert rig.events == []


@pytest.mark.parametrize(
    "bad",
    [
        None,
        7,
        {},
        {"ieee_address": None, "friendly_name": "x"},
        {"ieee_address": "0x99", "friendly_name": "a/#"},
        {"ieee_address": "0x99", "friendly_name": "x", "definition": None},
        {"ieee_address": "0x99", "friendly_name": "x", "definition": {"exposes": 3}},
        {"ieee_address": "0x99", "friendly_name": "x", "definition": {"exposes": [None]}},
        {
            "ieee_address": "0x99",
            "friendly_name": "x",
            "definition": {"exposes": [{"type": "lock"}]},
        },
        house_devices.plug("\ud800").listing() | {"ieee_address": "0x99"},
        house_devices.wall_switch("x", ("g" * 300,)).listing() | {"ieee_address": "0x99"},
    ],
)
def test_a_malformed_device_costs_only_itself(bad):
    rig = Rig()
    listed = json.loads(rig.retained["zigbee2mqtt/bridge/devices"])
    rig.retained["zigbee2mqtt/bridge/devices"] = json.dumps([bad, *listed]).encode()
    rig.restart_hub()
    assert things(rig.startup).keys() == rig.house.devices.keys()


def test_a_known_device_stays_while_it_is_interviewed_again():
    rig = Rig()
    listed = json.loads(rig.retained["zigbee2mqtt/bridge/devices"])
    rig.publish("bridge/devices", [entry | {"definition": None} for entry in listed])
    assert rig.events == []
    assert rig.read("porch").outcome == "state"


PROPERTIES = st.sampled_from(
    [
        "state",
        "brightness",
        "color",
        "color_temp",
        "color_mode",
        "x",
        "y",
        "hue",
        "saturation",
        "action",
        "lock_state",
        "position",
        "power",
        "config",
        "level",
        "message",
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(PROPERTIES, inner, max_size=4),
    max_leaves=8,
)
TOPICS = ["kitchen_lamp", "door", "plug", "bridge/info", "bridge/groups", "bridge/logging"]


@settings(max_examples=100)
@given(st.sampled_from(TOPICS), JSON | st.binary(max_size=6))
def test_no_message_stops_the_driver(topic, payload):
    rig = Rig(strict=True)
    rig.publish(topic, payload)
    assert rig.read("porch").outcome == "state"


def test_retained_messages_may_come_in_any_order():
    rig = Rig()
    rig.retained["zigbee2mqtt/porch/availability"] = b'{"state":"offline"}'
    rig.retained = dict(reversed(rig.retained.items()))
    rig.restart_hub()
    assert rig.startup[1:] == [Suspected(rig.address("porch")), RouteChanged(True)]


def test_output_without_json_takes_the_route_down():
    rig = Rig()
    rig.publish("bridge/info", {"config": {"advanced": {"output": "attribute"}}})
    assert rig.read("porch").reason == "zigbee2mqtt_output_not_json"


@pytest.mark.parametrize(("strict", "times"), [(False, 1), (True, 0)])
def test_the_two_settings_are_advised_once(caplog, strict, times):
    Rig(strict=strict).control(restart=True)
    assert (
        caplog.text.count("cache_state: false") == caplog.text.count("optimistic: false") == times
    )


def test_a_wrong_base_topic_is_pointed_out(caplog):
    driver = Driver("z2m")
    driver.connected(0)
    while (due := driver.next_due()) < 20:
        driver.tick(due)
    assert "z2m/bridge/devices" in caplog.text


@pytest.mark.parametrize(("epoch", "kept"), [(1, "new"), (2, "ours"), (3, "ours")])
def test_only_the_newest_owners_mark_stays_on_the_broker(epoch, kept):
    rig = Rig()
    driver = rig.driver = Driver()
    driver.mark_owner(OwnerMark("ours", epoch * 10))
    driver.connected(rig.now)
    rig.run(0.1)
    rig.retained[OWNER] = b'{"hubId": "new", "epoch": 15}'
    assert driver.receive(OWNER, rig.retained[OWNER], True, rig.now) == [OwnerMark("new", 15)]
    rig.run(2)
    assert json.loads(rig.retained[OWNER])["hubId"] == kept


def test_a_reading_carries_a_unit_that_the_table_of_fields_does_not_give():
    readings = {"temperature": "°C", "voltage": "mV", "formaldehyd": "mg/m³"}
    exposes = [
        {"type": "numeric", "name": name, "property": name, "access": 1, "unit": unit}
        for name, unit in readings.items()
    ]
    listed = {"ieee_address": "0x02", "friendly_name": "air", "definition": {"exposes": exposes}}
    found = Driver().receive("zigbee2mqtt/bridge/devices", json.dumps([listed]).encode(), True, 0)
    [air] = found[0].things
    units = {field: limit.unit for field, limit in air.limits.items()}
    assert units == {"sensor.voltage": "mV", "sensor.formaldehyd": "mg/m³"}
