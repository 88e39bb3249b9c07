import json

import pytest

from hearthbeat_hub.route import Heard, Pong, Pressed, Reported, RouteChanged, Suspected
from hearthbeat_hub.zigbee.driver import Driver
from tests.zigbee.rig import Rig


@pytest.fixture(params=[False, True], ids=["default", "strict"])
def rig(request):
    return Rig(strict=request.param)


def stand_still(rig, who, seconds):
    if who == "hub":
        rig.now += seconds
    else:
        rig.frozen = True
        rig.run(seconds)
        rig.frozen = False


def press_age(rig):
    rig.control(device="remote", press=True)
    return rig.of(Pressed)[-1].max_age


@pytest.mark.parametrize("who", ["hub", "zigbee2mqtt"])
@pytest.mark.parametrize("seconds", [11, 45, 600])
def test_what_arrives_on_waking_has_no_known_age_until_things_have_settled(rig, who, seconds):
    stand_still(rig, who, seconds)
    assert press_age(rig) >= seconds
    rig.run(1)
    rig.control(device="leak", report={"water_leak": True})
    (alarm,) = rig.of(Reported)
    assert (alarm.state, alarm.max_age > seconds) == ({"sensor.leak": True}, True)
    rig.run(1.1)
    assert press_age(rig) == 0


@pytest.mark.parametrize("who", ["hub", "zigbee2mqtt"])
@pytest.mark.parametrize("idle", [0, 1.3, 2.9, 4.9, 3600])
def test_neither_an_idle_home_nor_a_short_pause_makes_a_press_late(rig, who, idle):
    rig.run(idle)
    stand_still(rig, who, 4.5)
    assert press_age(rig) == 0
    assert not rig.of(RouteChanged)


def test_the_hubs_own_stall_is_not_held_against_zigbee2mqtt_or_a_device(rig):
    token = rig.ask("plug")
    stand_still(rig, "hub", 600)
    rig.events += rig.driver.tick(rig.now)
    assert (rig.answer(token).outcome, rig.answer(token).reason) == ("busy", "hub_stalled")
    rig.run(60)
    assert not rig.of(RouteChanged) + rig.of(Suspected)


def test_an_answer_from_before_a_stall_answers_no_later_read(rig):
    rig.read("plug")
    stand_still(rig, "hub", 60)
    token = rig.ask("plug")
    rig.house.devices["plug"].state["state"] = "ON"
    rig.publish("plug", {"state": "OFF", "linkquality": 90})
    assert rig.answer(token).state == {"switch.on": True}


def test_a_frozen_zigbee2mqtt_takes_the_route_down_and_brings_it_back(rig):
    stand_still(rig, "zigbee2mqtt", 26)
    assert rig.of(RouteChanged) == [RouteChanged(False, "zigbee2mqtt_not_answering")]
    rig.write("door", {"lock.locked": False})
    rig.run(1)
    assert rig.driver.up
    assert rig.house.commands("door") == []


def reasons_within(seconds, driver):
    events = driver.tick(0)
    while (due := driver.next_due()) is not None and due < seconds:
        events += driver.tick(due)
    return [event.reason for event in events]


def test_a_route_that_never_comes_up_says_why():
    assert reasons_within(15, Driver()) == ["broker_unreachable"]
    driver = Driver()
    driver.connected(0)
    assert reasons_within(15, driver) == ["zigbee2mqtt_offline"]


def test_a_link_that_stands_still_is_not_put_down_to_zigbee2mqtt():
    rig, driver = Rig(), Driver()
    driver.connected(0)
    for topic, payload in rig.retained.items():
        driver.receive(topic, payload, True, 0)
    assert reasons_within(45, driver) == ["broker_unreachable"]


def test_a_ping_is_answered_only_by_its_own_prompt_round_trip(rig):
    rig.driver.ping("quick", rig.now)
    rig.run(0.1)
    rig.frozen = True
    rig.driver.ping("slow", rig.now)
    rig.publish("bridge/response/health_check", {"transaction": f"hearthbeat:{rig.now - 0.1!r}"})
    stand_still(rig, "zigbee2mqtt", 3)
    rig.run(0)
    rig.driver.ping("slept through", rig.now)
    stand_still(rig, "hub", 3)
    rig.run(10)
    assert rig.of(Pong) == [Pong("quick", True), Pong("slow", False), Pong("slept through", False)]


def test_the_hub_keeps_what_the_broker_forgot_and_no_secret():
    rig = Rig(strict=True)
    info = json.loads(rig.retained["zigbee2mqtt/bridge/info"])
    info["config"]["mqtt"] = {"server": "mqtt://user:secret@broker"}
    rig.publish("bridge/info", info)
    assert b"secret" not in rig.driver.memory.recall("info")
    rig.retained.clear()
    rig.restart_hub()
    assert rig.driver.trusts_already_so(rig.address("plug"))
    assert press_age(rig) == 0


def test_what_the_broker_has_beats_what_the_hub_kept():
    rig = Rig()
    kept = dict(rig.disk)
    rig.control(device="porch", leave=True)
    rig.disk = kept
    rig.restart_hub()
    assert "porch" not in {thing.name for thing in rig.startup[0].things}


def test_nothing_is_written_while_nothing_changes():
    rig = Rig()
    rig.restart_hub()
    rig.disk.clear()
    rig.control(device="motion", announce=True)
    rig.control(restart=True)
    assert rig.of(Heard)
    assert rig.disk == {}


def test_with_nothing_kept_the_missing_device_list_is_the_reason():
    rig = Rig()
    rig.retained.clear()
    rig.disk.clear()
    rig.restart_hub()
    rig.run(10)
    assert rig.of(RouteChanged) == [RouteChanged(False, "zigbee2mqtt_no_device_list")]
