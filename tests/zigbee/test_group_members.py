"""Which gang of a switch a group reaches, and what a group of blinds is sent."""

import json

import pytest

from hearthbeat_hub.zigbee.driver import Driver


def feature(type, name, suffix="", **more):
    return {"type": type, "name": name, "property": name + suffix, "access": 7, **more}


def gang(name):
    state = feature("binary", "state", f"_{name}", endpoint=name, value_on="ON", value_off="OFF")
    return {"type": "switch", "endpoint": name, "features": [state]}


SWITCH = [gang("left"), gang("right")]
BLIND = [{"type": "cover", "features": [feature("enum", "state"), feature("numeric", "position")]}]


def listed(*models, names=True):
    """A driver with one group, of each device's second endpoint, and the groups that it lists."""
    endpoints = {"1": {"name": "left"}, "2": {"name": "right"}} if names else {"1": {}, "2": {}}
    devices = [
        {"ieee_address": f"0x{n}", "friendly_name": f"d{n}", "definition": {"exposes": exposes}}
        | {"endpoints": endpoints}
        for n, exposes in enumerate(models)
    ]
    members = [{"ieee_address": device["ieee_address"], "endpoint": 2} for device in devices]
    groups = [{"id": 7, "friendly_name": "all/set", "members": members}]
    driver = Driver()
    driver.connected(0)
    for what, body in {"state": "online", "groups": groups, "devices": devices}.items():
        events = driver.receive(f"zigbee2mqtt/bridge/{what}", json.dumps(body).encode(), True, 0)
    driver.drain()
    return driver, [thing for thing in events[0].things if thing.members]


@pytest.mark.parametrize(
    ("model", "members", "set", "payload"),
    [
        (SWITCH, ("0x0/right", "0x1/right"), {"switch.on": True}, {"state": "ON"}),
        (BLIND, ("0x0", "0x1"), {"cover.position": 30}, {"position": 30}),
    ],
)
def test_a_group_is_sent_plain_properties_for_its_own_gangs(model, members, set, payload):
    driver, [group] = listed(model, model)
    assert group.members == members
    assert driver.write(group.address, set, 1) == []
    [sent] = driver.drain()
    assert (sent.topic, json.loads(sent.payload)) == ("zigbee2mqtt/7/set", payload)


def test_a_group_whose_write_cannot_be_followed_is_left_out():
    assert listed(SWITCH, names=False)[1] == []
    assert listed(SWITCH, BLIND)[1] == []
