"""Descriptions, warnings and phrase matching."""

import pytest

from hearthbeat_routines.core.results import RoutineBrief
from hearthbeat_routines.core.text_match import match
from tests.routines.house import (
    COFFEE,
    HOUSE,
    OFF,
    ON,
    WAIT,
    call,
    changed,
    compiled,
    define,
    layout_of,
    room,
    state,
    thing,
    write,
)


def test_every_trigger_condition_and_step_has_a_sentence():
    when = {
        "At 07:05.": {"kind": "time", "at": "7:05"},
        "1 hour and 30 minutes before sunset.": {
            "kind": "sun",
            "event": "sunset",
            "offsetMinutes": -90,
        },
        "When Front door is unlocked for 5 minutes.": state(
            "front_door", "lock.locked", True, "ne", forSeconds=300
        ),
        "When Remote is pressed (double).": {
            "kind": "button",
            "thingId": "remote",
            "action": "double",
        },
        "When someone says “good night”.": {"kind": "phrase", "text": "good night"},
        "When Hall is vacant.": {"kind": "presence", "roomId": "hall", "is": "vacant"},
    }
    only = {
        "Only from 21:00 until 09:00.": {"kind": "time", "after": "21:00", "before": "9:00"},
        "Only on Monday or Friday.": {"kind": "days", "days": ["fri", "mon"]},
        "Only while the sun is down.": {"kind": "sun", "is": "down"},
        "Only if the temperature of Weather is below 3 °C.": state(
            "weather", "sensor.temperature", 3, "lt"
        ),
    }
    do = {
        "Turn on Lamp with brightness 80%.": write("lamp", ON | {"light.brightness": 80}),
        "Set Blind to position 0%.": write("blind", {"cover.position": 0}),
        "Lock Front door, and go on only once that is confirmed.": write(
            "front_door", {"lock.locked": True}, waitForResult=True
        ),
        "Turn on Coffee, and wait until it is ready and has been announced.": write(
            "coffee", COFFEE, waitForReady=True
        ),
        "In Kitchen, turn off the lights, leaving Spot unchanged.": room(
            "kitchen", excludeThingIds=["spot"]
        ),
        "Wait 1 second.": WAIT,
        "Notify the household: “Done”.": {"kind": "notify", "text": "Done"},
        "Say “Hi” in Kitchen.": {"kind": "say", "text": "Hi", "roomIds": ["kitchen"]},
        "Play music on Radio at volume 20.": {
            "kind": "music",
            "thingId": "radio",
            "action": "play",
            "volume": 20,
        },
        "Disarm Alarm.": {"kind": "security", "thingId": "alarm", "mode": "off"},
        "Run “child”.": call("child"),
    }
    routine = define(*do.values(), when=list(when.values()), only=list(only.values()))
    said = compiled(define(id="child"), routine).assessments["r"].description
    assert (said.when, said.only, said.do) == (tuple(when), tuple(only), tuple(do))


def warnings(*definitions, **options):
    assessments = compiled(*definitions, **options).assessments
    return [[warning.reason for warning in found.warnings] for found in assessments.values()]


def lit(on, id="lamp"):
    return [state(id, "light.on", on)]


def test_routines_that_can_trigger_each_other_are_warned_of():
    a, b = (
        define(write("lamp", OFF), id="a", when=lit(True)),
        define(room("kitchen", ON), id="b", when=lit(False)),
    )
    bystander = define(write("porch_light"), id="c", when=lit(True))
    assert warnings(a, b, bystander) == [["loop"], ["loop"], []]
    assert warnings(a, define(write("lamp"), id="b", when=lit(False), enabled=False)) == [[], []]


def test_a_routine_loops_alone_only_if_it_can_undo_its_own_trigger():
    toggle = define(write("lamp", {"light.on": "toggle"}), id="child")
    assert warnings(toggle, define(call("child"), when=lit(True))) == [[], ["loop"]]
    assert warnings(define(write("lamp", ON | {"light.brightness": 9}), when=lit(True))) == [[]]


def window(after, before):
    return {"kind": "time", "after": after, "before": before}


def warmth(op, value):
    return state("weather", "sensor.temperature", value, op)


@pytest.mark.parametrize(
    ("only", "possible"),
    [
        ([window("21:00", "9:00"), window("9:00", "21:00")], False),
        ([window("21:00", "9:00"), window("8:59", "21:00")], True),
        ([{"kind": "days", "days": ["mon"]}, {"kind": "days", "days": ["tue"]}], False),
        ([{"kind": "sun", "is": "up"}, {"kind": "sun", "is": "down"}], False),
        ([{"kind": "presence", "is": "vacant"}, {"kind": "presence", "is": "occupied"}], False),
        ([warmth("gt", 20), warmth("le", 20)], False),
        ([warmth("ge", 20), warmth("le", 20)], True),
        ([warmth("gt", 20), warmth("lt", 20.5)], True),
        ([state("lamp", "light.on", on, "ne") for on in (True, False)], False),
        ([*lit(True), *lit(False, "spot")], True),
    ],
)
def test_conditions_that_can_never_all_hold_are_warned_of(only, possible):
    assert warnings(define(only=only)) == [[] if possible else ["conditions_never_hold"]]


def test_two_routines_of_one_name_are_warned_of():
    home = define(id="a", name="Night"), define(id="b", name="night"), define(id="c")
    assert warnings(*home) == [["duplicate_name"], ["duplicate_name"], []]


def test_waits_add_up_to_a_long_one_through_nesting():
    child = define({"kind": "wait", "seconds": 150}, id="child")
    assert warnings(child, define(call("child"), call("child"))) == [[], ["long_wait"]]


def test_a_step_that_will_do_nothing_or_fail_is_warned_of():
    steps = (
        write("lamp"),
        write("bulb", {"light.brightness": 5}),
        write("coffee", COFFEE, waitForReady=True),
    )
    layout = changed(changed(HOUSE, "lamp", enabled=False), "radio")
    assert warnings(define(*steps), layout=layout) == [
        ["disabled_thing", "unsupported_field", "no_speaker"]
    ]


def test_a_room_step_that_no_member_can_take_is_warned_of():
    layout = layout_of(HOUSE.things["bulb"])
    dim = define(room("kitchen", ON | {"light.brightness": 5}))
    [warning] = compiled(dim, layout=layout).assessments["r"].warnings
    assert warning.text.endswith(": light.brightness in “Kitchen”.")
    assert warnings(define(room("kitchen", excludeThingIds=["bulb"])), layout=layout) == [[]]


@pytest.mark.parametrize(
    ("trigger", "expected"),
    [
        ({"kind": "button", "thingId": "remote", "action": "singel"}, ["never_reported"]),
        ({"kind": "button", "thingId": "remote", "action": "Single"}, []),
        (state("weather", "sensor.temprature", 3), ["never_reported"]),
        (state("weather", "sensor.temperature", 3), []),
        (state("motion", "sensor.unlisted", 3), []),
    ],
)
def test_a_trigger_that_its_thing_is_not_known_to_report_is_warned_of(trigger, expected):
    layout = changed(HOUSE, "remote", actions=("single",))
    layout = changed(layout, "weather", readings=("sensor.temperature",))
    assert warnings(define(when=[trigger]), layout=layout) == [expected]


ROUTINES = {
    "night": RoutineBrief("Bedtime", 1, phrases=("Good night", "おやすみ", "Lights out")),
    "odd": RoutineBrief("(Film | {night})", 1),
    "named": RoutineBrief("Good night", 1),
    "one": RoutineBrief("Away", 1),
    "two": RoutineBrief("away!", 1),
    "party": RoutineBrief("🎉", 1),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  GOOD   night! ", "night"),
        ("goodnight, please", "night"),
        ("おやすみ。", "night"),
        ("lights out", "night"),
        ("Could you run the bedtime routine?", "night"),
        ("film night", "odd"),
        ("🎉", "party"),
        ("away", "ambiguous"),
        ("?!", "none"),
        ("film", "none"),
        ("don't turn off all the lights", "none"),
        ("dim the kitchen to 130 percent", "none"),
        ("turn on the front door", "none"),
        ("turn off the garage lights", "none"),
    ],
)
def test_a_routine_is_found_by_its_phrase_or_name(text, expected):
    found = match(text, ROUTINES, HOUSE)
    assert (found.routine_id or found.kind) == expected


@pytest.mark.parametrize(
    ("text", "target", "wanted"),
    [
        ("Turn off all the lights.", None, OFF),
        ("all lights on", None, ON),
        ("DIM the Kitchen to 30 percent!", "kitchen", {"light.brightness": 30}),
        ("set the kitchen lights to 30%", "kitchen", {"light.brightness": 30}),
        ("dim the lamp to thirty-five per cent", "lamp", {"light.brightness": 35}),
        ("dim the hall to 0%", "hall", OFF),
        ("please switch the lights in the hall off", "hall", OFF),
        ("turn on the porch light", "porch_light", ON),
        ("turn on the lamp", "lamp", ON),
        ("turn on the spot light", "spot", ON),
        ("turn the lights on in the kitchen", "kitchen", ON),
        ("lights off everywhere", None, OFF),
        ("toggle the kettle", "kettle", {"switch.on": "toggle"}),
        ("turn on the coffee", "coffee", COFFEE),
        ("Unlock the front door", "front_door", {"lock.locked": False}),
        ("lock all the doors", None, {"lock.locked": True}),
        ("close the kitchen blinds", "kitchen", {"cover.position": 0}),
        ("set the blind to 40%", "blind", {"cover.position": 40}),
        ("set the heating to 21.5°C", "heating", {"thermostat.target": 21.5}),
    ],
)
def test_a_plain_command_is_understood(text, target, wanted):
    command = match(text, {}, HOUSE).command
    assert (command.thing_id or command.room_id, command.set) == (target, wanted)


def test_a_things_name_beats_a_rooms_lights_and_two_of_one_name_are_ambiguous():
    named = thing("a", "light", name="Kitchen_Light")
    assert match("kitchen light on", {}, layout_of(named)).command.thing_id == "a"
    twins = layout_of(named, thing("b", "light", name="kitchen light"))
    assert match("kitchen light on", {}, twins).kind == "ambiguous"
    assert match("kitchen light on", {}, changed(twins, "a", enabled=False)).command.thing_id == "b"


def test_a_things_own_name_beats_anothers_with_light_added():
    layout = layout_of(thing("porch", "light"), thing("porch_light", "light"))
    assert match("porch light on", {}, layout).command.thing_id == "porch_light"


def test_a_phrase_gives_its_own_id_and_a_name_gives_none():
    ids = {"Good night": "late"}
    routines = {
        "r": RoutineBrief("Bedtime", 1, phrases=("Good night", "Lights out"), phrase_ids=ids)
    }
    said = ("goodnight, please", "lights out", "bedtime")
    assert [match(text, routines, HOUSE).trigger_id for text in said] == ["late", None, None]


def test_no_sentence_unlocks_every_door():
    assert match("unlock all the doors", {}, HOUSE).kind == "none"
