"""Opening the Zigbee network, with the real driver and the simulated house."""

from itertools import count

import pytest

from hearthbeat_cli.demo import house_devices
from hearthbeat_model.thing_messages import Inventory, Pair, PairAnswer
from tests.hub.rig import Rig

_ids = count()


def request(rig, seconds):
    return Pair(id=str(next(_ids)), seconds=seconds, asked_at=rig.date(), expires_at=rig.date(4))


def answer(rig, pair):
    rig.tell(pair)
    rig.run(0.1)
    return outcome(rig, pair)


def outcome(rig, pair):
    [[route]] = [each.routes for each in rig.of(PairAnswer) if each.id == pair.id]
    return route.reason or route.seconds


def is_open(rig):
    return rig.house.joinable_until > rig.time


def hold_back(rig, ending):
    """Zigbee2MQTT stands still at such topics. Returns what lets it go on."""
    receive, held = rig.house.receive, []
    rig.house.receive = lambda topic, payload, now: (
        held.append((topic, payload)) if topic.endswith(ending) else receive(topic, payload, now)
    )

    def release(order=list):
        rig.house.receive = receive
        for message in order(held):
            receive(*message, rig.time)
        rig.run(0.1)

    return release


def test_a_device_joins_while_the_network_is_open_and_a_stop_closes_it():
    rig = Rig()
    rig.house.unpaired = [lamp] = house_devices.lamps(1)
    assert (answer(rig, request(rig, 254)), is_open(rig)) == (254, True)
    assert lamp.name in [thing.name for thing in rig.of(Inventory)[-1].things]
    assert (answer(rig, request(rig, 0)), is_open(rig)) == (0, False)


@pytest.mark.parametrize(("delay", "expected"), [(3, 57), (5, "expired")])
def test_a_late_request_never_keeps_the_network_open_past_its_time(delay, expected):
    rig = Rig()
    pair, ends = request(rig, 60), rig.time + 60
    rig.run(delay)
    assert answer(rig, pair) == expected
    assert rig.house.joinable_until <= ends + 0.01


@pytest.mark.parametrize("power_cut", [False, True])
def test_a_repeat_does_not_undo_a_stop(power_cut):
    rig = Rig()
    answer(rig, start := request(rig, 60))
    answer(rig, request(rig, 0))
    if power_cut:
        rig.cut_power()
    rig.tell(start)
    rig.run(1)
    assert not is_open(rig)
    assert rig.of(PairAnswer)[-1].routes[0].reason == "pairing_overtaken"


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize("stalls_at", ["", "permit_join"])
def test_a_zigbee2mqtt_that_wakes_late_is_not_left_open(stalls_at, order):
    rig = Rig()
    release = hold_back(rig, stalls_at)
    rig.tell(pair := request(rig, 60))
    rig.run(100)
    release(order)
    assert (outcome(rig, pair), is_open(rig)) == ("zigbee2mqtt_not_answering", False)


def test_a_route_that_is_down_says_why():
    rig = Rig()
    rig.control(running=False)
    assert answer(rig, request(rig, 60)) == "zigbee2mqtt_offline"


def test_a_refusal_is_passed_on_and_the_request_suits_both_versions():
    rig, sent = Rig(), []
    rig.house._permit_join = sent.append
    rig.tell(pair := request(rig, 60))
    [body] = sent
    assert (body["value"], body["time"]) == (True, 60)
    refusal = {"status": "error", "error": "SRSP timeout", "transaction": body["transaction"]}
    rig.publish("zigbee2mqtt/bridge/response/permit_join", refusal)
    assert outcome(rig, pair) == "pairing_refused"
    assert rig.of(PairAnswer)[-1].routes[0].detail == "SRSP timeout"
