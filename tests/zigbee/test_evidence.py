import json
import random

import pytest

from hearthbeat_cli.demo import house_devices
from hearthbeat_hub.route import LOCK_BETWEEN, Heard, Pressed, Reported, WriteFailed
from tests.zigbee.rig import Rig

ON = {"light.on": True}
OFF = {"light.on": False}


@pytest.fixture(params=["default", "strict", "cache only", "echo only"])
def rig(request):
    cache_state = request.param in ("default", "cache only")
    optimistic = request.param in ("default", "echo only")
    return Rig(settings={"cache_state": cache_state, "optimistic": optimistic})


def test_a_write_is_confirmed_by_one_read_or_by_two_where_the_cache_repeats_its_echo(rig):
    rig.read("porch")
    rig.events.clear()
    rig.house.frames.clear()
    rig.sent.clear()
    rig.write("porch", ON)
    assert rig.read("porch", "light.on").state == ON
    rig.run(60)
    reads = 2 if rig.house.cache_state and rig.house.optimistic else 1
    assert rig.house.commands("porch") == ["on"] + ["read"] * reads
    assert not any(b"hearthbeat-read" in message.payload for message in rig.sent)


def test_an_echo_is_never_reported(rig):
    rig.control(device="porch", mode="ignore")
    rig.write("porch", ON)
    rig.run(60)
    assert rig.events == []


def test_a_lamp_that_acknowledges_and_stays_off_reads_off(rig):
    rig.control(device="porch", mode="ignore")
    rig.write("porch", ON)
    assert rig.read("porch", "light.on").state == OFF
    assert rig.reported("porch") == [OFF]


def test_a_false_state_repeated_beside_a_real_report_is_not_reported(rig):
    rig.control(device="porch", mode="ignore")
    rig.write("porch", ON)
    rig.run(1)
    rig.control(device="porch", report={"brightness": 254})
    rig.run(1)
    assert rig.reported("porch") == [{"light.brightness": 100}]


@pytest.mark.parametrize("report", [{"power": 5}, {"power": 0}])
def test_a_report_that_overtakes_the_answer_is_not_the_answer(rig, report):
    rig.control(device="plug", mode="ignore", report={"power": 0})
    rig.write("plug", {"switch.on": True})
    rig.run(1)
    token = rig.ask("plug", "switch.on")
    rig.control(device="plug", report=report)
    assert rig.answer(token).state == {"switch.on": False}


def test_an_answer_is_void_if_the_read_is_then_logged_as_failed():
    rig = Rig()
    rig.control(device="plug", mode="ignore", report={"power": 0})
    rig.write("plug", {"switch.on": True})
    rig.run(1)
    rig.control(device="plug", mode="dead")
    token = rig.ask("plug", "switch.on")
    rig.control(device="plug", report={"power": 0})
    assert rig.answer(token).outcome == "busy"
    assert {"switch.on": True} not in rig.reported("plug")


def test_an_echo_slower_than_the_wait_for_it_is_not_the_answer():
    rig = Rig(frame_seconds=1.2)
    rig.control(device="porch", mode="ignore")
    rig.write("porch", ON)
    assert rig.read("porch", "light.on").state == OFF


def test_a_press_and_a_motion_report_count_at_once(rig):
    for _ in range(2):
        rig.control(device="remote", press=True)
        rig.control(device="motion", report={"occupancy": True})
        rig.control(device="motion", report={"occupancy": False})
    assert rig.of(Pressed) == [Pressed(rig.address("remote"), "single")] * 2
    assert [state["sensor.occupancy"] for state in rig.reported("motion")] == [True, False] * 2
    assert not rig.house.frames


def test_a_cached_reading_is_not_reported_again(rig):
    rig.control(device="motion", report={"occupancy": True})
    rig.control(device="motion", report={"temperature": 18})
    assert rig.reported("motion") == [{"sensor.occupancy": True}, {"sensor.temperature": 18}]


def test_a_message_with_no_news_shows_only_that_the_device_is_alive():
    rig = Rig()
    rig.control(device="motion", report={"battery": 50})
    rig.events.clear()
    rig.control(device="motion", report={"battery": 50})
    assert rig.events == [Heard(rig.address("motion"))]


def test_the_first_report_after_the_hub_starts_can_be_an_alarm(rig):
    rig.control(device="leak", report={"water_leak": False})
    rig.restart_hub()
    rig.control(device="leak", report={"water_leak": True})
    rig.run(0.5)
    assert rig.reported("leak") == [{"sensor.leak": True}]


def test_a_false_state_cached_before_the_hub_started_is_not_reported(rig):
    rig.control(device="plug", mode="ignore")
    rig.write("plug", {"switch.on": True})
    rig.run(1)
    rig.restart_hub()
    rig.control(device="plug", report={"power": 1})
    rig.run(1)
    assert not any(state.get("switch.on") for state in rig.reported("plug"))


def test_a_change_made_at_the_device_is_reported(rig):
    for state in ("ON", "OFF"):
        rig.control(device="plug", report={"state": state})
        rig.run(0.2)
    assert rig.reported("plug") == [{"switch.on": True}, {"switch.on": False}]


def test_the_replay_after_a_restart_is_not_news_and_the_next_report_is(rig):
    rig.control(device="motion", report={"occupancy": True})
    rig.restart_hub()
    rig.control(restart=True)
    assert not rig.of(Reported) + rig.of(Heard)
    rig.control(device="motion", report={"occupancy": False})
    rig.control(device="leak", report={"water_leak": True})
    assert rig.reported("motion") == [{"sensor.occupancy": False}]
    assert rig.reported("leak") == [{"sensor.leak": True}]


def test_a_replay_that_comes_late_and_stale_is_not_news():
    rig = Rig()
    rig.control(device="leak", report={"water_leak": False})
    rig.run(1)
    rig.publish("bridge/state", {"state": "online"})
    rig.run(12)
    rig.publish("leak", {"water_leak": True})
    assert rig.reported("leak") == [{"sensor.leak": False}]


def test_an_alarm_that_was_only_retained_counts_when_the_sensor_repeats_it(rig):
    rig.house.control(device="leak", report={"water_leak": True})
    rig.retained["zigbee2mqtt/leak"] = rig.house.drain()[0].payload.encode()
    rig.restart_hub()
    rig.control(device="leak", report={"battery": 80})
    rig.control(device="leak", report={"water_leak": True})
    assert rig.reported("leak") == [{"sensor.battery": 80}, {"sensor.leak": True}]


def test_what_a_read_learned_before_a_write_is_not_reported_after_it(rig):
    token = rig.ask("porch")
    rig.run(0.007)
    rig.events.clear()
    rig.write("porch", ON)
    assert rig.answer(token).state["light.on"] is True
    assert not any(state.get("light.on") is False for state in rig.reported("porch"))


def test_a_retained_message_is_neither_a_press_nor_a_report(rig):
    rig.publish("remote", {"action": "single", "battery": 3}, retained=True)
    assert rig.events == []


@pytest.mark.parametrize("action", ["", None, 7])
def test_an_empty_action_is_not_a_press(rig, action):
    rig.publish("remote", {"action": action})
    assert not rig.of(Pressed)


def test_an_action_that_the_model_does_not_list_is_a_press(rig):
    rig.control(device="remote", press="recall_17")
    assert rig.of(Pressed) == [Pressed(rig.address("remote"), "recall_17")]


@pytest.mark.parametrize(("mode", "on"), [("ok", True), ("ignore", False)])
def test_another_clients_write_is_checked_with_a_read(rig, mode, on):
    rig.control(device="plug", mode=mode)
    rig.publish("plug/set", {"state": "ON"})
    assert not rig.driver.trusts_already_so(rig.address("plug"))
    rig.run(2)
    assert rig.reported("plug") == [{"switch.on": on}]


def test_the_echo_of_a_group_is_checked_even_under_strict_settings():
    rig = Rig(strict=True)
    rig.publish("bridge/groups", [{"id": 1, "members": [{"ieee_address": rig.address("porch")}]}])
    rig.publish("porch", {"state": "ON"})
    rig.run(1)
    assert rig.reported("porch") == [OFF]


def test_a_devices_own_optimistic_option_overrides_the_general_one():
    rig = Rig(strict=True)
    config = json.loads(rig.retained["zigbee2mqtt/bridge/info"])["config"]
    config["devices"] = {rig.address("porch"): {"optimistic": True}}
    rig.publish("bridge/info", {"config": config})
    assert not rig.driver.trusts_already_so(rig.address("porch"))
    assert rig.driver.trusts_already_so(rig.address("plug"))


def test_already_so_is_trusted_only_under_both_strict_settings(rig):
    strict = not rig.house.cache_state and not rig.house.optimistic
    assert rig.driver.trusts_already_so(rig.address("porch")) == strict


def test_a_brightness_switches_a_lamp_on_so_the_next_read_asks_that_too(rig):
    rig.write("porch", {"light.brightness": 80})
    assert not rig.driver.trusts_already_so(rig.address("porch"))
    assert rig.read("porch", "light.brightness").state == {"light.brightness": 80} | ON


def test_a_jam_is_neither_locked_nor_unlocked(rig):
    rig.control(device="door", mode="jam")
    rig.write("door", {"lock.locked": True})
    assert rig.read("door", "lock.locked").state == {LOCK_BETWEEN: True}
    rig.control(device="door", report={"battery": 40})
    assert not any("lock.locked" in state for state in rig.reported("door"))
    rig.control(device="door", report={"lock_state": "unlocked"})
    assert rig.reported("door")[-1] == {"lock.locked": False}


def test_a_write_that_is_not_acknowledged_fails_and_is_never_repeated(rig):
    rig.control(device="porch", mode="dead")
    rig.write("porch", ON)
    rig.run(1)
    rig.control(restart=True)
    rig.run(60)
    assert rig.of(WriteFailed) == [
        WriteFailed(rig.address("porch"), ("light.on",), "no_answer", sent=True)
    ]
    assert rig.house.commands("porch").count("on") == 1
    assert not any(m.retain for m in rig.sent if m.topic.startswith("zigbee2mqtt/"))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_whatever_happens_a_plug_that_never_switched_on_is_never_reported_on(seed, strict):
    chance = random.Random(seed)
    rig = Rig(
        [house_devices.plug("plug")], strict=strict, frame_seconds=chance.uniform(0.005, 0.06)
    )
    rig.control(device="plug", mode="ignore")
    tokens = []
    acts = [
        lambda: rig.write("plug", {"switch.on": chance.random() < 0.8}),
        lambda: tokens.append(rig.ask("plug", "switch.on")),
        lambda: tokens.append(rig.ask("plug")),
        lambda: rig.control(device="plug", report={"power": chance.randrange(2)}),
        lambda: rig.control(device="plug", mode=chance.choice(["ignore", "ignore", "dead"])),
        lambda: rig.publish("plug/set", {"state": "ON"}),
        lambda: chance.random() < 0.2 and rig.control(restart=True),
    ]
    for _ in range(80):
        chance.choice(acts)()
        rig.run(chance.choice([0, 0.01, 0.05, 0.3, 2]))
    rig.run(10)
    assert not any(state.get("switch.on") for state in rig.reported("plug"))
    assert all(rig.answer(token) for token in tokens)
    rig.sent.clear()
    rig.run(60)
    assert rig.sent == []
