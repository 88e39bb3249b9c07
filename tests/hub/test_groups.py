"""A Zigbee group as a target: one write, confirmed by each member's own word."""

import pytest

from hearthbeat_cli.demo.house import House
from hearthbeat_hub.zigbee.driver import Driver
from hearthbeat_model.thing_messages import Command, CommandAnswer, Inventory, States
from tests.hub.rig import CLOUD, NAMES, OFF, ON, Rig, T, routine, write

LAMPS = ["hall/lamp", "kitchen_lamp", "porch"]
GROUPS = {"lamps": LAMPS, "mixed": ["porch", "plug"], "with_lock": ["porch", "door"], "empty": []}
G = {"lamps": len(NAMES + CLOUD), "mixed": len(NAMES + CLOUD) + 1}
TOGGLE = {"light.on": "toggle"}
both_settings = pytest.mark.parametrize("strict", [True, False])


def address(group):
    return f"0x{1:016x}/zigbee2mqtt/group/{list(GROUPS).index(group) + 1}"


def home(*routines, strict=True, **options):
    house = House(strict=strict)
    house.groups = GROUPS
    table = [[f"id_{n}", house.devices[name].ieee] for n, name in enumerate(NAMES)]
    table += [[name, None] for name in CLOUD] + [[name, address(name)] for name in G]
    rig = Rig(*routines, house=house, things=table, **options)
    rig.run(40)
    return rig


def to(group, set):
    return {"k": "thing", "w": [[[G[group]], set]]}


def is_on(group, value):
    return {"k": "state", "t": G[group], "field": "light.on", "value": value}


def command(rig, group, set):
    id = str(len(rig.heard))
    rig.tell(*[Command(id=id, address=address(group), set=set, expires_at=rig.date(5))] * 2)
    rig.run(5)
    return next(answer for answer in rig.of(CommandAnswer) if answer.id == id)


def shown(rig, at):
    state = {}
    for report in (r for states in rig.of(States) for r in states.reports if r.address == at):
        state = {f: v for f, v in (state | report.state).items() if f not in report.unknown}
    return state


def lit(rig):
    return [name for name in LAMPS if rig.house.devices[name].state["state"] == "ON"]


def test_a_group_offers_what_all_its_members_take_and_none_holds_a_lock():
    rig = home()
    listed = {thing.name: thing for thing in rig.of(Inventory)[-1].things if thing.members}
    assert list(listed) == ["lamps", "mixed"]
    assert "light.brightness" in listed["lamps"].fields
    assert listed["mixed"].fields == ("light.on",)
    assert command(rig, "with_lock", ON).reason == "unknown_thing"
    assert command(rig, "mixed", {"lock.locked": False}).result == "failed"
    assert rig.sets == []


@both_settings
@pytest.mark.parametrize(
    ("group", "set"), [("lamps", ON | {"light.brightness": 40}), ("mixed", ON)]
)
def test_one_write_is_confirmed_by_every_member(strict, group, set):
    rig = home(strict=strict)
    assert command(rig, group, set).result == "confirmed"
    assert [name for _, name, _ in rig.sets] == [group]
    for thing in (address(group), rig.house.devices["porch"].ieee):
        assert set.items() <= shown(rig, thing).items()


def test_a_relative_value_starts_from_the_average_of_the_lit_members_and_may_fade():
    rig = home(routine(to("lamps", {"light.brightness": {"by": 10}}) | {"transitionSeconds": 2}))
    rig.outcome("porch", {"light.brightness": 20})
    rig.outcome("hall/lamp", {"light.brightness": 60})
    assert rig.result().status == "succeeded"
    assert rig.sent("lamps") == [{"brightness": 127, "state": "ON", "transition": 2}]


@both_settings
@pytest.mark.parametrize(("mode", "result"), [("dead", "unconfirmed"), ("ignore", "failed")])
def test_the_echo_confirms_no_member_and_the_one_that_did_not_obey_is_named(strict, mode, result):
    rig = home(routine(to("lamps", ON)), strict=strict)
    rig.control("porch", mode=mode)
    porch = rig.house.devices["porch"].ieee
    for found in (command(rig, "lamps", ON), rig.result().steps[0].actions[0]):
        assert (found.result, found.reason) == (result, "members_unconfirmed")
        assert [member.address for member in found.members] == [porch]
    assert [name for _, name, _ in rig.sets] == ["lamps"] * 2
    assert shown(rig, porch)["light.on"] is False
    assert {a for states in rig.of(States) for a in states.suspects} <= {porch}


@both_settings
def test_a_toggle_puts_out_a_half_lit_group_and_a_dead_lamp_does_not_hold_it_on(strict):
    rig = home(strict=strict)
    rig.outcome("porch", ON)
    assert shown(rig, address("lamps"))["light.on"] is True
    command(rig, "lamps", TOGGLE)
    assert lit(rig) == []
    command(rig, "lamps", TOGGLE)
    assert lit(rig) == LAMPS
    rig.control("porch", mode="dead")
    command(rig, "lamps", TOGGLE)
    assert shown(rig, address("lamps"))["light.on"] is False
    rig.restart()
    rig.run(200)
    command(rig, "lamps", TOGGLE)
    assert lit(rig) == LAMPS


def test_a_group_is_on_while_any_member_is_for_conditions_and_triggers():
    rig = home(
        routine({"k": "wait", "s": 1}, only=[is_on("lamps", False)]),
        routine(write("plug", {"switch.on": True}), id="dark", when=[is_on("lamps", False)]),
    )
    assert rig.result().status == "succeeded"
    command(rig, "lamps", ON)
    for name in LAMPS:
        assert (rig.result().reason, rig.sent("plug")) == ("condition_failed", [])
        rig.outcome(name, OFF)
    assert len(rig.sent("plug")) == 1


@both_settings
def test_writes_to_groups_and_members_keep_their_order(strict):
    steps = write("porch", TOGGLE), to("lamps", OFF), to("mixed", ON), write("porch", TOGGLE)
    rig = home(routine(*steps), strict=strict)
    assert rig.result().status == "succeeded"
    assert [name for _, name, _ in rig.sets] == ["porch", "lamps", "mixed", "porch"]
    assert lit(rig) == []


@pytest.mark.parametrize("watched", [G["lamps"], T["porch"]])
def test_routines_that_trigger_each_other_through_a_group_are_cut_off(watched):
    rig = home(
        routine(to("lamps", OFF), id="off", when=[is_on("lamps", True) | {"t": watched}]),
        routine(to("lamps", ON), id="on", when=[is_on("lamps", False) | {"t": watched}]),
    )
    rig.outcome("porch", ON)
    rig.run(300)
    assert rig.ends().count("loop") == 1
    assert rig.sets[-1][0] < rig.time - 200


def test_a_group_is_never_checked_and_has_no_state_once_all_its_members_are_dead():
    rig = home(check_every=60)
    for name in LAMPS:
        rig.control(name, mode="dead")
    rig.run(300)
    assert shown(rig, address("lamps")) == {}
    assert not any("group" in a for states in rig.of(States) for a in states.suspects)


def test_a_restart_never_lists_the_home_without_its_groups():
    rig = home()
    kept = rig.driver.memory.take_unsaved()
    driver = Driver()
    driver.memory.load(kept)
    driver.connected(0)
    topic = "zigbee2mqtt/bridge/devices"
    [inventory, *_] = driver.receive(topic, rig.retained[topic], True, 0)
    assert address("lamps") in [thing.address for thing in inventory.things]


@pytest.mark.parametrize(("base", "coordinator"), [("shed", 1), ("zigbee2mqtt", 0xFF)])
def test_groups_of_two_networks_have_different_addresses(base, coordinator):
    driver, retained = Driver(base), home().retained
    for what in ("groups", "devices"):
        payload = retained[f"zigbee2mqtt/bridge/{what}"]
        payload = payload.replace(b"0x%016x" % 1, b"0x%016x" % coordinator)
        events = driver.receive(f"{base}/bridge/{what}", payload, True, 0)
    others = {thing.address for thing in events[0].things if thing.members}
    assert len(others) == 2
    assert others.isdisjoint(map(address, G))
