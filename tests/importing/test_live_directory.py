"""Which of a home's things an entity is."""

import pytest

from hearthbeat_cli.importing.folder import Folder
from hearthbeat_cli.importing.folder.registry import Registry
from hearthbeat_cli.importing.live.live_directory import LiveDirectory
from tests.client.paper import home_of, thing

RELAY, PROBE = "0x00124b0000000001", "0x00124b0000000002"
THINGS = (
    thing("told", "Told", "sensor", address="ha:abc", entities={"sensor.told": "sensor.power"}),
    thing("listed", "Listed", "light", address="ha:def"),
    thing("bare", "Bare", "light", address="ha:light.bare"),
    thing("left", "Left", "switch", address=f"{RELAY}/l1"),
    thing("right", "Right", "switch", address=f"{RELAY}/l2"),
    thing("probe", "Probe", "sensor", address=PROBE, readings=["sensor.temperature"]),
    thing("group", "Group", "light", address="0x00124b00000000ff/zigbee2mqtt/group/7"),
    thing("plug", "Plug", "switch", address="a4cf12000001", actions=["single"]),
    thing("strip", "Strip", "switch", address="a4cf12000002"),
    thing("ada", "Ada", "person", address="ha:ghi", entities={"person.ada": ""}),
)


def zigbee(entity_id, part, **more):
    return {"entity_id": entity_id, "platform": "mqtt", "unique_id": f"{part}_zigbee2mqtt"} | more


ENTITIES = [
    {"entity_id": "light.listed", "id": "def"},
    zigbee("switch.right", f"{RELAY}_switch_l2"),
    zigbee("switch.child_lock", f"{RELAY}_child_lock"),
    zigbee("sensor.probe", f"{PROBE}_temperature", original_device_class="temperature"),
    zigbee("light.all", "7_light"),
    {"entity_id": "switch.plug", "device_id": "plug"},
    {"entity_id": "switch.led", "device_id": "plug", "entity_category": "config"},
    {"entity_id": "switch.strip_1", "device_id": "strip"},
    {"entity_id": "switch.strip_2", "device_id": "strip"},
]
DEVICES = [
    {"id": "plug", "connections": [["mac", "A4:CF:12:00:00:01"]]},
    {"id": "strip", "connections": [["mac", "A4:CF:12:00:00:02"]]},
]


@pytest.fixture
def directory():
    home = home_of()
    home.things |= {it.id: it for it in THINGS}
    return LiveDirectory(Folder(registry=Registry.of(ENTITIES, DEVICES, [])), home)


@pytest.mark.parametrize(
    ("entity_id", "expected"),
    [
        ("sensor.told", ("told", "sensor.power")),
        ("light.listed", ("listed", None)),
        ("light.bare", ("bare", None)),
        ("switch.right", ("right", None)),
        ("sensor.probe", ("probe", "sensor.temperature")),
        ("light.all", ("group", None)),
        ("switch.plug", ("plug", None)),
        ("switch.child_lock", None),
        ("switch.led", None),
        ("switch.strip_1", None),
        ("light.lamp", None),
    ],
)
def test_an_entity_is_found_by_the_hub_or_the_registry_and_never_guessed(
    directory, entity_id, expected
):
    found = directory.entity(entity_id)
    assert (found and (found.thing.id, found.field)) == expected


def test_a_remote_is_found_by_its_device(directory):
    assert directory.remote("plug", "single").id == "plug"
    assert directory.remote("strip", "single") is None


def test_a_person_becomes_one_of_the_homes_who_follows_them(directory):
    new = directory.people[directory.entity("person.ada").thing.id]
    assert (new.name, new.person.follows) == ("Ada", "ada")
    assert directory.entity("person.anna").thing.id == "person_0"
