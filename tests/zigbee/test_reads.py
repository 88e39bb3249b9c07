import random
from collections import Counter

import pytest

from hearthbeat_cli.demo import house_devices
from hearthbeat_hub.route import (
    READ_SECONDS,
    ReadFinished,
    RouteChanged,
    Suspected,
)
from hearthbeat_hub.zigbee.reads import LOCK_READ_SECONDS
from hearthbeat_liveness.core.refresh import BUDGET, SECOND_ASK_AFTER
from tests.zigbee.rig import Rig

# A real radio takes this long to give up on a dead device, which is longer than a read may.
SLOW_FAILURE = 12


@pytest.fixture(params=[False, True], ids=["default", "strict"])
def strict(request):
    return request.param


def refresh(rig, names):
    rig.events.clear()
    tokens = {rig.ask(name): name for name in names}
    rig.run(READ_SECONDS)
    outcomes = {tokens[event.token]: event.outcome for event in rig.of(ReadFinished)}
    assert len(outcomes) == len(rig.of(ReadFinished)) == len(names)
    return outcomes


def test_a_read_with_no_fields_gives_the_things_controls(strict):
    state = Rig(strict=strict).read("porch").state
    assert state == {"light.on": False, "light.brightness": 50, "light.colorTemp": 2703}


@pytest.mark.parametrize("dead_seconds", [0.005, SLOW_FAILURE])
def test_a_dead_lamp_misses_each_time_and_answers_once_revived(strict, dead_seconds):
    rig = Rig(strict=strict, dead_seconds=dead_seconds)
    rig.control(device="porch", mode="dead")
    for _ in range(2):
        assert refresh(rig, ["porch"]) == {"porch": "no_answer"}
        rig.run(2)
    rig.control(device="porch", mode="ok")
    rig.run(60)
    assert rig.read("porch").outcome == "state"


def test_the_late_failure_of_an_earlier_read_is_not_a_miss_of_this_one(strict):
    rig = Rig(strict=strict, dead_seconds=SLOW_FAILURE)
    rig.control(device="porch", mode="dead")
    rig.read("porch")
    rig.run(SLOW_FAILURE - READ_SECONDS - 1)
    token = rig.ask("porch")
    rig.run(0.9)
    rig.frozen = True
    rig.publish("bridge/logging", failure("get", "state", "porch", "Timeout"))
    rig.frozen = False
    rig.control(device="porch", mode="ok")
    assert rig.answer(token).outcome == "state"


def test_a_stopped_zigbee2mqtt_is_the_routes_failure(strict):
    rig = Rig(strict=strict, dead_seconds=SLOW_FAILURE)
    rig.control(device="porch", mode="dead")
    token = rig.ask("porch")
    rig.run(3)
    rig.control(running=False)
    assert rig.of(RouteChanged) == [RouteChanged(False, "zigbee2mqtt_offline")]
    assert rig.answer(token).outcome == rig.read("plug").outcome == "provider_down"


def test_a_lost_broker_is_the_routes_failure():
    rig = Rig()
    token = rig.ask("porch")
    rig.events += rig.driver.disconnected(rig.now)
    assert (rig.answer(token).outcome, rig.answer(token).reason) == (
        "provider_down",
        "broker_unreachable",
    )


@pytest.mark.parametrize("after", [0, 0.3, 1, 2.4])
def test_a_frozen_zigbee2mqtt_gives_no_miss(strict, after):
    rig = Rig(strict=strict, frame_seconds=2.5)
    token = rig.ask("porch", "light.on")
    rig.frozen = after == 0
    rig.run(after)
    rig.frozen = True
    assert rig.answer(token).outcome == "provider_down"


def test_a_zigbee2mqtt_that_takes_up_a_read_late_gives_no_miss(strict):
    rig = Rig(strict=strict, frame_seconds=1.5)
    rig.frozen = True
    token = rig.ask("porch")
    rig.run(3)
    rig.frozen = False
    assert rig.answer(token).outcome == "busy"


def test_a_read_behind_a_backlog_of_writes_is_busy(strict):
    rig = Rig(house_devices.lamps(100), strict=strict, frame_seconds=0.2, slots=2)
    for name in list(rig.house.devices)[1:]:
        rig.write(name, {"light.on": True})
    assert rig.read("lamp_0").outcome == "busy"


def big_house(strict, layout, **radio):
    rig = Rig(house_devices.lamps(500), strict=strict, **radio)
    names = list(rig.house.devices)
    dead = {"first": names[:50], "last": names[-50:]}.get(layout) or random.Random(1).sample(
        names, 50
    )
    for name in dead:
        rig.house.control(device=name, mode="dead")
    return rig, names, set(dead)


@pytest.mark.parametrize("layout", ["first", "last", "scattered"])
@pytest.mark.parametrize("dead_seconds", [0.005, SLOW_FAILURE])
def test_500_reads_at_once_find_the_50_dead_twice_over(strict, layout, dead_seconds):
    rig, names, dead = big_house(strict, layout, dead_seconds=dead_seconds, slots=500)
    outcomes = refresh(rig, names)
    assert {name for name in names if outcomes[name] == "no_answer"} == dead
    assert Counter(outcomes.values()) == {"state": 450, "no_answer": 50}
    rig.run(2)
    assert set(refresh(rig, sorted(dead)).values()) == {"no_answer"}


@pytest.mark.parametrize("layout", ["first", "scattered"])
@pytest.mark.parametrize("slots", [2, 16])
def test_dead_lamps_that_block_the_radio_never_make_a_live_one_miss(strict, layout, slots):
    radio = {"dead_seconds": SLOW_FAILURE, "frame_seconds": 0.04, "slots": slots}
    rig, names, dead = big_house(strict, layout, **radio)
    missed = set()
    for _ in range(3):
        missed |= {name for name, outcome in refresh(rig, names).items() if outcome == "no_answer"}
        rig.run(2)
    assert missed
    assert missed <= dead


def test_a_blocked_radio_is_not_given_hundreds_of_reads_to_queue(strict):
    rig, names, _ = big_house(strict, "first", dead_seconds=SLOW_FAILURE, slots=2)
    refresh(rig, names)
    assert sum(message.topic.endswith("/get") for message in rig.sent) < 50


def test_a_home_whose_lamps_are_all_dead_finds_them_by_the_late_failures(strict):
    rig = Rig(house_devices.lamps(5), strict=strict, dead_seconds=10)
    names = list(rig.house.devices)
    for name in names:
        rig.control(device=name, mode="dead")
    for _ in range(2):
        assert refresh(rig, names)[names[-1]] == "busy"
        rig.run(7)
        assert Suspected(rig.address(names[-1])) in rig.events
    for _ in range(2):
        assert set(refresh(rig, names).values()) == {"no_answer"}
        rig.run(2)
    rig.run(60)
    assert not rig.of(Suspected)


def test_every_gang_of_a_dead_switch_misses(strict):
    rig = Rig([house_devices.wall_switch("wall")], strict=strict, dead_seconds=SLOW_FAILURE)
    rig.control(device="wall", mode="dead")
    assert set(refresh(rig, ["wall:left", "wall:right"]).values()) == {"no_answer"}


def test_a_sleepy_sensor_is_never_asked_and_a_lock_is(strict):
    rig = Rig(strict=strict)
    assert rig.read("motion").reason == rig.read("motion", "sensor.occupancy").reason == "sleepy"
    assert rig.read("door").state == {"lock.locked": False}
    assert [frame.device for frame in rig.house.frames] == ["door"]


def test_a_battery_blind_is_asked_only_what_was_written_and_never_misses(strict):
    blind = house_devices.cover("blind")
    blind.battery = True
    rig = Rig([blind], strict=strict)
    assert rig.read("blind").reason == "sleepy"
    assert rig.read("blind", "cover.position").state == {"cover.position": 100}
    rig.control(device="blind", mode="dead")
    assert rig.read("blind", "cover.position").outcome == "busy"


def test_a_lock_has_time_to_wake(strict):
    rig = Rig(strict=strict, frame_seconds=LOCK_READ_SECONDS - 1)
    assert rig.read("door").outcome == "state"


def failure(verb, key, name, cause):
    error = f"Error: ZCL command 0x04/1 genOnOff.read() failed ({cause})"
    return {
        "level": "error",
        "message": f"z2m: Publish '{verb}' '{key}' to '{name}' failed: '{error}'",
    }


@pytest.mark.parametrize(
    ("cause", "outcome"),
    [
        ("Data request failed with error: 'MAC_NO_ACK' (0xe9)", "no_answer"),
        ("SRSP - AF - dataRequest after 6000ms", "busy"),
        ("Data request failed with error: 'MAC_CHANNEL_ACCESS_FAILURE' (0xe1)", "busy"),
        ("Status 'UNSUPPORTED_ATTRIBUTE'", "refused"),
    ],
)
def test_only_a_failure_to_reach_the_device_is_a_miss(cause, outcome):
    rig = Rig(frame_seconds=10)
    token = rig.ask("plug")
    rig.publish("bridge/logging", failure("get", "state", "plug", cause))
    assert rig.answer(token).outcome == outcome


def test_availability_raises_a_suspicion_and_no_more():
    rig = Rig()
    rig.publish("hall/lamp/availability", {"state": "offline"})
    rig.publish("porch/availability", {"state": "online"})
    rig.publish("motion/availability", b"offline")
    assert rig.events == [Suspected(rig.address("hall/lamp"))]


def test_nothing_is_sent_to_a_zigbee2mqtt_that_is_online_but_not_yet_listening():
    rig = Rig()
    rig.control(running=False)
    rig.publish("bridge/state", {"state": "online"})
    rig.write("porch", {"light.on": True})
    token = rig.ask("porch", "light.on")
    rig.run(0.5)
    rig.control(running=True)
    assert rig.answer(token).state["light.on"] is True


def test_a_burst_of_writes_is_checked_with_one_read(strict):
    rig = Rig(strict=strict)
    tokens = []
    for number in range(50):
        rig.write("plug", {"switch.on": number % 2 == 1})
        tokens.append(rig.ask("plug", "switch.on"))
        rig.run(0.001)
    assert all(rig.answer(token).state == {"switch.on": True} for token in tokens)
    assert rig.house.commands("plug").count("read") == 1


def test_two_misses_of_a_lock_leave_a_second_of_the_refresh_budget_for_the_network():
    assert 2 * LOCK_READ_SECONDS + SECOND_ASK_AFTER.seconds + 1 <= BUDGET.seconds
