import gzip
import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from hearthbeat_hub.route import InventoryChanged, WriteFailed
from hearthbeat_hub.zigbee import codecs
from hearthbeat_hub.zigbee.driver import Driver
from hearthbeat_model.fields import is_settable
from hearthbeat_model.state import State
from tests.support.shared import shared
from tests.zigbee.rig import Rig


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("name", "field", "wanted", "sent", "other"),
    [
        ("porch", "light.brightness", 80, {"brightness": 203}, 82),
        ("porch", "light.brightness", 1, {"brightness": 3}, 3),
        ("porch", "light.colorTemp", 3000, {"color_temp": 333}, 3150),
        ("porch", "light.colorTemp", 6500, {"color_temp": 250}, 3500),
        ("kitchen_lamp", "light.color", "#800000", {"color": {"x": 0.6401, "y": 0.33}}, "#ff8800"),
        ("door", "lock.locked", True, {"state": "LOCK"}, False),
        ("blind", "cover.position", 30, {"position": 30}, 33),
        ("thermostat", "thermostat.target", 21.3, {"occupied_heating_setpoint": 21.5}, 21),
        ("thermostat", "thermostat.mode", "auto", {"system_mode": "auto"}, "cool"),
    ],
)
def test_a_value_is_sent_in_the_devices_units_and_matches_its_reading(
    strict, name, field, wanted, sent, other
):
    rig = Rig(strict=strict)
    rig.write(name, {field: wanted})
    reported = rig.read(name, field).state[field]
    assert json.loads(rig.sent[0].payload) == sent
    assert rig.driver.matches(rig.address(name), field, wanted, reported)
    assert not rig.driver.matches(rig.address(name), field, other, reported)


@pytest.mark.parametrize(
    ("name", "state", "reason"),
    [
        ("porch", {"light.on": True, "light.color": "#ff0000"}, "unsupported_field"),
        ("plug", {"sensor.power": 1}, "unsupported_field"),
        ("porch", {"light.on": "toggle"}, "invalid_value"),
        ("kitchen_lamp", {"light.color": "#000000"}, "invalid_value"),
        ("thermostat", {"thermostat.target": 70}, "invalid_value"),
        ("thermostat", {"thermostat.mode": "cool"}, "invalid_value"),
    ],
)
def test_what_a_device_cannot_take_is_refused_whole(name, state, reason):
    rig = Rig()
    rig.write(name, state)
    rig.run(1)
    assert rig.events == [WriteFailed(rig.address(name), tuple(state), reason, sent=False)]
    assert rig.sent == []


def test_a_write_while_the_route_is_down_is_not_kept_for_later():
    rig = Rig()
    rig.control(running=False)
    rig.write("porch", {"light.on": True})
    rig.control(running=True)
    assert [event.reason for event in rig.of(WriteFailed)] == ["route_down"]
    assert rig.sent == []


@pytest.mark.parametrize(
    ("message", "state"),
    [
        ({"contact": False}, [{"sensor.open": True}]),
        ({"temperature": "18"}, [{"sensor.temperature": 18}]),
        ({"temperature": "n/a", "contact": None, "battery": True}, []),
        ({"temperature": float("nan")}, []),
    ],
)
def test_a_reading_is_a_value_or_nothing(message, state):
    rig = Rig(strict=True)
    rig.publish("window", message)
    assert rig.reported("window") == state


def test_only_the_colour_mode_in_use_is_reported():
    rig = Rig(strict=True)
    both = {"color": {"x": 0.64, "y": 0.33, "hue": 120, "saturation": 100}, "color_temp": 250}
    for mode in ("xy", "hs", "color_temp"):
        rig.publish("kitchen_lamp", both | {"color_mode": mode})
    assert rig.reported("kitchen_lamp") == [
        {"light.color": "#ff0000"},
        {"light.color": "#00ff00"},
        {"light.colorTemp": 4000},
    ]


def test_every_brightness_comes_back_as_it_was_set():
    codec = codecs.Brightness()
    assert all(codec.decode(codec.encode(percent), {}) == percent for percent in range(1, 101))


@given(st.integers(1, 0xFFFFFF), st.booleans())
def test_every_colour_matches_what_a_faithful_lamp_reports(rgb, takes_xy):
    codec, wanted = codecs.Colour(takes_xy=takes_xy), f"#{rgb:06x}"
    assert codec.same(wanted, codec.decode(codec.encode(wanted), {}))


def test_every_real_model_maps_and_each_control_gets_its_capability(caplog):
    models = json.loads(gzip.decompress(shared("data/zigbee-exposes.json.gz").read_bytes()))
    listed = [
        {"ieee_address": f"0x{n:x}", "friendly_name": f"device {n}", "definition": model}
        for n, model in enumerate(models)
    ]
    driver = Driver()
    driver.connected(0)
    driver.receive("zigbee2mqtt/bridge/state", b"online", True, 0)
    inventory, _ = driver.receive(
        "zigbee2mqtt/bridge/devices", json.dumps(listed).encode(), True, 0
    )
    assert isinstance(inventory, InventoryChanged)
    assert not caplog.records

    found = [Counter() for _ in models]
    for thing in inventory.things:
        found[int(driver.device_of(thing.address), 16)].update(thing.capabilities)
        assert all(map(is_settable, thing.fields))
        for field in {"light.on", "switch.on", "fan.on", "lock.locked"} & set(thing.fields):
            assert driver.write(thing.address, {field: True}, 0) == []
    for model, capabilities in zip(models, found, strict=True):
        exposed = Counter(e["type"].replace("climate", "thermostat") for e in model["exposes"])
        for kind in ("light", "switch", "lock", "cover", "thermostat", "fan"):
            assert capabilities[kind] >= exposed[kind], (model["model"], kind)

    states = TypeAdapter(State)
    for n, model in enumerate(models):
        message = {e["property"]: e.get("value_on", 1) for e in model["exposes"] if "property" in e}
        for event in driver.receive(
            f"zigbee2mqtt/device {n}", json.dumps(message).encode(), False, 99
        ):
            states.validate_python(getattr(event, "state", {}))
