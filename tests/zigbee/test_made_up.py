"""What Zigbee2MQTT assumes, repeats, holds back or never asks is not the device's word."""

import json

import pytest

from hearthbeat_cli.demo import house_devices
from hearthbeat_cli.demo.house_devices import ReadBehaviour
from hearthbeat_hub.route import Doubted, Heard, Pressed, Reported, Suspected
from hearthbeat_hub.zigbee.rules import RULES, MessageKind
from tests.zigbee.rig import Rig

ON, OFF = {"switch.on": True}, {"switch.on": False}
SLOW_FAILURE = 12


@pytest.fixture(params=[False, True], ids=["default", "strict"])
def strict(request):
    return request.param


def one_plug(reading_is=ReadBehaviour.ANSWERED, options=None, **house):
    plug = house_devices.plug("plug")
    plug.reading_is, plug.options = reading_is, options or {}
    return Rig([plug, house_devices.remote("remote")], **house)


def life(rig, name):
    return [e for e in rig.of(Reported) + rig.of(Heard) if e.address == rig.address(name)]


def refresh(rig):
    """As the platform does it: two misses, two seconds apart."""
    first = rig.read("plug").outcome
    rig.run(2)
    return [first, rig.read("plug").outcome]


def test_every_sign_has_a_rule():
    assert RULES.keys() == set(MessageKind)


@pytest.mark.parametrize("option", ["throttle", "debounce"])
@pytest.mark.parametrize("seconds", [1, 3, 30])
def test_a_device_whose_answers_are_held_back_never_misses_and_is_heard_in_the_end(
    strict, option, seconds
):
    rig = one_plug(options={option: seconds}, strict=strict)
    rig.control(device="plug", report={"power": 1})
    rig.house.devices["plug"].state["state"] = "ON"
    assert "no_answer" not in refresh(rig) + refresh(rig)
    rig.run(seconds + 1)
    assert [s["switch.on"] for s in rig.reported("plug") if "switch.on" in s][-1] is True


@pytest.mark.parametrize("options", [{"throttle": 1}, {"debounce": 1}])
@pytest.mark.parametrize(("mode", "state"), [("ok", ON), ("ignore", OFF)])
def test_a_write_is_judged_through_a_short_delay(strict, options, mode, state):
    rig = one_plug(options=options, strict=strict)
    rig.control(device="plug", mode=mode, report={"power": 1})
    rig.write("plug", ON)
    assert rig.read("plug", "switch.on").state == state


@pytest.mark.parametrize("dead_seconds", [0.005, SLOW_FAILURE])
@pytest.mark.parametrize(
    "quirk",
    [
        {"options": {"throttle": 30}},
        {"options": {"debounce": 30}},
        {"options": {"filtered_attributes": ["state", "link.*"]}},
        {"reading_is": ReadBehaviour.NOT_PASSED_ON},
        {"reading_is": ReadBehaviour.FAILS_IN_SILENCE},
    ],
    ids=str,
)
def test_a_quirk_keeps_no_dead_device_from_missing_twice(strict, quirk, dead_seconds):
    rig = one_plug(**quirk, strict=strict, dead_seconds=dead_seconds)
    assert "no_answer" not in refresh(rig)
    rig.run(61)
    rig.control(device="plug", mode="dead")
    assert refresh(rig) == ["no_answer"] * 2


def test_a_hue_lamp_that_was_never_alive_misses_though_nothing_is_logged(strict):
    rig = one_plug(ReadBehaviour.FAILS_IN_SILENCE, strict=strict)
    rig.control(device="plug", mode="dead")
    assert refresh(rig) == ["no_answer"] * 2


@pytest.mark.parametrize("reading_is", [ReadBehaviour.NOT_ASKED, ReadBehaviour.NOT_PASSED_ON])
def test_a_model_that_only_claims_to_be_readable_neither_misses_nor_confirms(strict, reading_is):
    rig = one_plug(reading_is, strict=strict)
    assert [rig.read("plug").reason for _ in range(2)] == ["cannot_be_read"] * 2
    rig.restart_hub()
    rig.control(device="plug", mode="ignore", report={"power": 0})
    rig.write("plug", ON)
    token = rig.ask("plug", "switch.on")
    rig.run(0.1)
    rig.control(device="plug", report={"power": 0})
    assert rig.answer(token).state == {}
    rig.run(60)
    rig.control(device="plug", report={"state": "OFF"})
    assert rig.reported("plug")[-1] == OFF


def test_a_request_that_no_converter_takes_is_not_sent_again(strict):
    rig = one_plug(ReadBehaviour.NOT_ASKED, strict=strict)
    rig.read("plug")
    rig.sent.clear()
    assert (rig.read("plug").reason, rig.sent) == ("cannot_be_read", [])


def test_an_answer_that_a_converter_fails_on_is_no_miss(strict):
    rig = one_plug(strict=strict)
    rig.read("plug")
    rig.house.devices["plug"].reading_is = ReadBehaviour.NOT_PASSED_ON
    token = rig.ask("plug")
    line = "z2m: Exception while calling fromZigbee converter: Cannot read properties of undefined"
    rig.publish("bridge/logging", {"level": "error", "message": line})
    assert rig.answer(token).outcome == "busy"


def test_an_answer_filed_under_another_name_leaves_the_echo_unconfirmed():
    rig = one_plug(frame_seconds=60)
    rig.publish("plug", {"state": "OFF", "state_1": "ON", "linkquality": 1})
    rig.run(5)
    rig.write("plug", ON)
    rig.publish("plug", {"state": "ON", "state_1": "ON", "linkquality": 1})
    token = rig.ask("plug", "switch.on")
    for _ in range(3):
        rig.publish("plug", {"state": "ON", "state_1": "OFF", "linkquality": 1})
        rig.run(0.2)
    assert rig.answer(token).state == {}


@pytest.mark.parametrize("option", ["filtered_cache", "filtered_optimistic"])
@pytest.mark.parametrize(("mode", "state"), [("ok", ON), ("ignore", OFF)])
def test_a_filter_does_not_change_a_writes_verdict(option, mode, state):
    rig = one_plug(options={option: ["sta.*"]})
    rig.control(device="plug", mode=mode)
    rig.write("plug", ON)
    assert rig.read("plug", "switch.on").state == state
    assert all(reported == state for reported in rig.reported("plug"))


def test_a_device_whose_state_is_filtered_out_is_alive_and_confirms_nothing(strict):
    rig = one_plug(options={"filtered_attributes": ["state"]}, strict=strict)
    rig.write("plug", ON)
    finished = rig.read("plug", "switch.on")
    assert (finished.outcome, finished.state) == ("state", {})


def test_a_press_that_was_held_back_for_long_is_late():
    rig = one_plug()
    rig.control(device="remote", options={"throttle": 30})
    for _ in range(2):
        rig.control(device="remote", press=True)
    rig.run(31)
    assert [press.max_age for press in rig.of(Pressed)] == [0, 30]


@pytest.mark.parametrize("raw", [8, "8"])
def test_a_fade_is_the_devices_own_option_or_else_the_general_one(raw):
    rig = Rig()
    devices = {rig.address("porch"): {"transition": raw}, rig.address("plug"): {"transition": ""}}
    rig.publish(
        "bridge/info", {"config": {"device_options": {"transition": 2}, "devices": devices}}
    )
    fades = [rig.driver.fade_seconds(rig.address(n)) for n in ("porch", "plug", "hall/lamp")]
    assert fades == [8, 0, 2]


@pytest.mark.parametrize("seen", [True, False], ids=["on the broker", "from the web page"])
@pytest.mark.parametrize("state", ["ON", "OFF"])
@pytest.mark.parametrize("during_a_read", [False, True])
def test_a_write_to_a_group_does_not_revive_a_dead_member(strict, seen, state, during_a_read):
    rig = one_plug(strict=strict, settings={"groups": {"all": ["plug"]}}, dead_seconds=SLOW_FAILURE)
    rig.read("plug")
    rig.control(device="plug", mode="dead")
    rig.events.clear()
    if during_a_read:
        rig.ask("plug")
    if seen:
        rig.publish("all/set", {"state": state})
    else:
        rig.publish("plug", {"state": state, "linkquality": 100})
    rig.run(60)
    assert life(rig, "plug") == []


def test_a_live_member_is_read_after_a_write_to_its_group(strict):
    rig = one_plug(strict=strict, settings={"groups": {"all": ["plug"]}})
    rig.publish("all/set", {"state": "ON"})
    assert rig.of(Doubted) == [Doubted(rig.address("plug"))]
    rig.run(1)
    assert rig.reported("plug") == [ON]


def test_news_of_firmware_is_not_life(strict):
    rig = one_plug(strict=strict)
    rig.read("plug")
    rig.events.clear()
    cache = {} if strict else {"state": "OFF"}
    rig.publish("plug", cache | {"update": {"state": "scheduled"}, "linkquality": 100})
    assert rig.events == []


SIGNS = {
    "announcement": lambda rig: rig.control(device="plug", announce=True),
    "restart": lambda rig: rig.control(restart=True),
    "availability": lambda rig: [
        rig.publish("plug/availability", {"state": state}) for state in ("offline", "online")
    ],
    "bound remote": lambda rig: rig.publish("remote", {"action": "on", "action_group": 1}),
    "scene": lambda rig: rig.publish("all/set", {"scene_recall": 3}),
}


@pytest.mark.parametrize("sign", SIGNS)
def test_a_sign_of_an_unseen_change_raises_doubt_and_a_read(strict, sign):
    rig = one_plug(strict=strict, settings={"groups": {"all": ["plug"]}})
    assert rig.read("plug").state == OFF
    rig.house.devices["plug"].state["state"] = "ON"
    SIGNS[sign](rig)
    assert Doubted(rig.address("plug")) in rig.events
    rig.run(5)
    assert rig.reported("plug") == [OFF, ON]


def test_every_bulb_is_read_after_a_power_cut_however_busy_the_radio():
    rig = Rig(house_devices.lamps(30), strict=True, frame_seconds=0.15, slots=2)
    for name in rig.house.devices:
        rig.house.devices[name].state["state"] = "ON"
        rig.control(device=name, announce=True)
    rig.run(30)
    assert all(rig.driver.trusts_already_so(rig.address(name)) for name in rig.house.devices)


def test_another_version_of_zigbee2mqtt_may_answer_what_this_one_did_not():
    rig = one_plug(ReadBehaviour.NOT_ASKED)
    rig.control(device="plug", report={"state": "OFF"})
    assert rig.read("plug").reason == "cannot_be_read"
    rig.house.devices["plug"].reading_is = ReadBehaviour.ANSWERED
    rig.publish("bridge/info", {"version": "3.0.0"})
    assert rig.read("plug").state == OFF


def test_anothers_fade_is_read_again_where_it_ends():
    rig = Rig(strict=True)
    rig.publish("porch/set", {"brightness": 127, "transition": 8})
    rig.run(7)
    rig.house.devices["porch"].state["brightness"] = 254
    rig.run(3)
    assert rig.reported("porch")[-1]["light.brightness"] == 100


def test_a_check_that_gets_no_answer_raises_one_suspicion(strict):
    rig = one_plug(strict=strict)
    rig.control(device="plug", mode="dead")
    for _ in range(2):
        rig.publish("plug/set", {"state": "ON"})
        rig.run(60)
    assert rig.of(Suspected) == [Suspected(rig.address("plug"))]


def unreadable_plug(**settings):
    plug = house_devices.plug("plug")
    plug.exposes[0]["features"][0]["access"] = 3
    rig = Rig([plug], settings=settings)
    rig.control(device="plug", report={"power": 1})
    rig.events.clear()
    return rig


@pytest.mark.parametrize("web_page", [False, True])
def test_an_unreadable_devices_report_after_the_echo_is_shown_and_confirms_nothing(web_page):
    rig = unreadable_plug(web_page=web_page)
    for state, raw in ((ON, "ON"), (OFF, "OFF"), (ON, "ON")):
        rig.events.clear()
        rig.write("plug", state)
        rig.run(0.3)
        assert rig.events == []
        rig.control(device="plug", report={"state": raw})
        (report,) = rig.of(Reported)
        assert (report.state, report.max_age > 0) == (state, True)
        rig.run(30)


@pytest.mark.parametrize("web_page", [False, True])
def test_an_unreadable_devices_change_counts_unless_the_web_page_can_have_made_it(web_page):
    rig = unreadable_plug(web_page=web_page)
    rig.publish("plug", {"state": "ON", "power": 1, "linkquality": 100})
    address = rig.address("plug")
    assert rig.events == [Doubted(address, ON) if web_page else Reported(address, ON)]


@pytest.mark.parametrize("answer_takes", [0.2, 0.6, 1.2, 3])
@pytest.mark.parametrize(
    "reports_at", [[0.01], [0.1], [0.01, 0.03], [0.01, 0.02, 0.03, 0.3, 0.31, 0.5, 0.51]], ids=str
)
@pytest.mark.parametrize("kind", ["meter", "plain", "plain and talkative"])
def test_unchanged_reports_before_a_slow_answer_confirm_nothing(answer_takes, reports_at, kind):
    plug = house_devices.plug("plug")
    plug.exposes = plug.exposes if kind == "meter" else plug.exposes[:1]
    rig = Rig([plug])
    rig.control(device="plug", mode="ignore", report={"power": 0})
    rig.read("plug")
    if "talkative" in kind:
        rig.control(device="plug", report={"power": 0})
    rig.write("plug", ON)
    rig.run(0.005)
    rig.house.frame_seconds, asked = answer_takes, rig.now
    rig.ask("plug", "switch.on")
    # A lone report after each request would pass for its answer, were it not for the mark.
    for at in reports_at if kind == "plain" else sorted([*reports_at, 0.18]):
        rig.run(asked + at - rig.now)
        rig.control(device="plug", report={"power": 0})
    rig.run(20)
    assert ON not in rig.reported("plug")


def lamp_that_reports(listed):
    lamp = house_devices.lamp("lamp")
    lamp.reports_changes = True
    if not listed:
        entry = lamp.listing
        lamp.listing = lambda: entry() | {"endpoints": None}
    return Rig([lamp])


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("answer_takes", [0.5, 3])
def test_a_lone_report_after_each_request_confirms_nothing(listed, answer_takes):
    rig = lamp_that_reports(listed)
    rig.read("lamp")
    rig.control(device="lamp", mode="ignore")
    rig.write("lamp", {"light.on": True})
    rig.run(0.005)
    rig.house.frame_seconds, met = answer_takes, len(rig.sent)
    rig.ask("lamp", "light.on")
    for _ in range(400):
        rig.run(0.02)
        if met < len(rig.sent):
            met = len(rig.sent)
            rig.control(device="lamp", report={"brightness": 127})
    assert not any(state.get("light.on") for state in rig.reported("lamp"))


def marks(rig):
    return [message.payload for message in rig.sent if b"hearthbeat" in message.payload]


def test_a_healthy_lamp_is_marked_only_until_its_model_has_answered(strict):
    rig = Rig(strict=strict)
    rig.read("porch")
    assert marks(rig)
    assert all(b"MQTT publish" in mark for mark in marks(rig))
    rig.restart_hub()
    rig.sent.clear()
    for on in (True, False):
        rig.write("hall/lamp", {"light.on": on})
        assert rig.read("hall/lamp", "light.on").state == {"light.on": on}
        assert rig.read("hall/lamp").outcome == "state"
    assert marks(rig) == []


def test_a_device_that_never_stops_talking_is_still_confirmed():
    rig = one_plug(frame_seconds=0.2)
    rig.read("plug")
    rig.write("plug", ON)
    token = rig.ask("plug", "switch.on")
    for _ in range(40):
        rig.control(device="plug", report={"power": 0})
        rig.run(0.1)
    assert rig.answer(token).state == ON


@pytest.mark.parametrize("cached", [{}, {"linkquality": 80}], ids=str)
def test_a_hub_that_starts_just_before_the_replay_does_not_take_it_for_news(cached):
    rig = Rig()
    rig.restart_hub()
    rig.publish("leak", {"water_leak": True} | cached)
    rig.publish("bridge/logging", {"level": "info", "message": "z2m: Zigbee2MQTT started!"})
    rig.run(5)
    assert rig.events == []
    rig.control(device="leak", report={"water_leak": True})
    assert rig.reported("leak") == [{"sensor.leak": True}]


def leak_sensors_under(log_level):
    rig = Rig([house_devices.sensor(name, "water_leak") for name in "abc"])
    info = {"config": {"advanced": {"log_level": log_level}}}
    rig.retained["zigbee2mqtt/bridge/info"] = json.dumps(info).encode()
    rig.restart_hub()
    return rig


@pytest.mark.parametrize(
    ("log_level", "after", "restarts"),
    [("info", 0, False), ("warning", 0, False), ("warning", 20, False), ("error", 60, True)],
)
def test_a_replay_whose_end_is_not_logged_is_known_by_its_breadth(log_level, after, restarts):
    rig = leak_sensors_under(log_level)
    rig.run(after)
    if restarts:
        rig.publish("bridge/state", {"state": "online"})
        rig.run(12)
    for name in "abc":
        rig.publish(name, {"water_leak": True, "linkquality": 80})
    rig.run(5)
    assert rig.events == []
    rig.control(device="a", report={"water_leak": True})
    assert rig.reported("a") == [{"sensor.leak": True}]


def test_first_alarms_that_come_one_after_another_are_no_replay():
    rig = leak_sensors_under("warning")
    for name in "abc":
        rig.control(device=name, report={"water_leak": True})
        rig.run(0.2)
    rig.run(1)
    assert [rig.reported(name) for name in "abc"] == [[{"sensor.leak": True}]] * 3
