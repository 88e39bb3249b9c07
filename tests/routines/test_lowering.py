"""What each part of the language becomes on a hub, and which hubs can take it."""

import zlib

import pytest
from pydantic import TypeAdapter

from hearthbeat_model.installed import InstalledSet
from hearthbeat_model.plain_routines import is_plain
from hearthbeat_model.routine import Step
from hearthbeat_routines.core.contents import Contents
from tests.routines.house import (
    COFFEE,
    DARK,
    HOME,
    HTTP,
    NEWEST,
    OFF,
    WAIT,
    accepted,
    assess,
    branch,
    call,
    changed,
    compiled,
    computed,
    define,
    holds,
    layout_of,
    loop,
    person,
    room,
    side_by_side,
    state,
    tell,
    thing,
    without,
    write,
)

RELEASED = {"features": ("fades", "relative_values")}
FEATURES_IN_0_4_0 = (
    *("fades", "relative_values", "pairing", "language", "variables", "readings", "shadow"),
    *("rehearsal", "if_running"),
)
STEPS_IN_0_4_0 = {
    *("thing", "room", "wait", "notify", "say", "music", "security", "routine", "if", "wait_for"),
    *("repeat", "let", "stop", "parallel", "remember", "restore", "call", "publish", "http"),
}
HEADING = InstalledSet(
    protocol=2, version=1, property_id="h", epoch=1, zone="UTC", latitude=0, longitude=0
)
LIT = state("lamp", "light.on", True)
ON_LAMP = {"k": "state", "t": 0, "field": "light.on", "value": True}
HOUR, NIGHT, PAUSE = computed("now.hour"), {"k": "sun", "up": False}, {"k": "wait", "s": 1}
GONE_OUT = {"kind": "presence", "source": "phone", "is": "vacant"}

TRIGGERS = [
    ({"kind": "time", "at": "7:05", "id": "a"}, {"k": "time", "at": "07:05:00", "id": "a"}),
    (
        {"kind": "time", "variableId": "wake", "offsetMinutes": -5},
        {"k": "time_of", "t": 0, "offset": -5},
    ),
    ({"kind": "sun", "event": "sunset", "id": "a"}, {"k": "sun", "event": "sunset", "id": "a"}),
    ({"kind": "every", "seconds": 60}, {"k": "every", "s": 60}),
    ({"kind": "every", "cron": "0 7 * * *"}, {"k": "every", "cron": "0 7 * * *"}),
    (LIT | {"from": False}, ON_LAMP | {"was": False}),
    (LIT | {"floorSeconds": 0}, ON_LAMP | {"floor": 0}),
    (LIT | {"id": "a"}, ON_LAMP | {"id": "a"}),
    (LIT | {"forSeconds": HOUR}, ON_LAMP | {"hold": HOUR}),
    (
        {"kind": "change", "thingId": "meter", "field": "sensor.power", "by": 5, "forSeconds": 2},
        {"k": "change", "t": 0, "field": "sensor.power", "by": 5, "hold": 2},
    ),
    (
        holds("sun.up") | {"forSeconds": 2, "floorSeconds": 3},
        {"k": "template", "template": "{{ sun.up }}", "hold": 2, "floor": 3},
    ),
    (
        {"kind": "status", "thingId": "lamp", "is": "offline", "forSeconds": 9},
        {"k": "status", "t": 0, "online": False, "hold": 9},
    ),
    (GONE_OUT, {"k": "presence", "t": [0], "occupied": False, "people": True}),
    (
        {"kind": "presence", "is": "occupied", "floorSeconds": 1, "id": "a"},
        {"k": "presence", "t": [0], "occupied": True, "floor": 1, "id": "a"},
    ),
    (
        {"kind": "button", "thingId": "remote", "action": "on", "id": "a"},
        {"k": "button", "t": 0, "action": "on", "id": "a"},
    ),
    ({"kind": "start"}, {"k": "start"}),
    (
        {"kind": "mqtt", "topic": "a/#", "payload": "b"},
        {"k": "mqtt", "topic": "a/#", "payload": "b"},
    ),
    (
        {"kind": "event", "event": "rang", "data": {"a": 1}},
        {"k": "event", "event": "rang", "data": {"a": 1}},
    ),
]
CONDITIONS = [
    (DARK | {"sunriseOffsetMinutes": 5, "sunsetOffsetMinutes": -9}, NIGHT | {"rise": 5, "set": -9}),
    (
        {"kind": "time", "after": computed("sun.sunset"), "before": "23:00"},
        {"k": "time", "after": computed("sun.sunset"), "before": "23:00:00"},
    ),
    (LIT | {"value": computed("sun.up")}, ON_LAMP | {"value": computed("sun.up")}),
    (holds("sun.up"), {"k": "template", "template": "{{ sun.up }}"}),
    ({"kind": "trigger", "id": "asked"}, {"k": "trigger", "id": "asked"}),
    *(({"kind": k, "of": [DARK]}, {"k": k, "of": [NIGHT]}) for k in ("any", "all", "not")),
]
STEPS = [
    (
        write("lamp", {"light.brightness": HOUR}),
        {"k": "thing", "w": [[[0], {"light.brightness": HOUR}]]},
    ),
    (
        write("lamp", OFF, transitionSeconds=HOUR),
        {"k": "thing", "w": [[[0], OFF]], "transitionSeconds": HOUR},
    ),
    (WAIT | {"seconds": HOUR}, {"k": "wait", "s": HOUR}),
    (
        {"kind": "notify", "text": "a", "title": "b", "recipients": ["c"], "priority": "high"},
        {"k": "notify", "text": "a", "title": "b", "to": ["c"], "priority": "high"},
    ),
    (
        {"kind": "notify", "tag": "a", "clear": True},
        {"k": "notify", "text": "", "tag": "a", "clear": True},
    ),
    (
        {"kind": "say", "text": HOUR, "roomIds": ["kitchen"]},
        {"k": "say", "t": [0], "op": {"kind": "say", "text": HOUR}},
    ),
    (
        {"kind": "music", "thingId": "radio", "action": "play", "volume": HOUR},
        {"k": "music", "t": [0], "op": {"kind": "music", "action": "play", "volume": HOUR}},
    ),
    (
        branch(WAIT, otherwise=[WAIT]),
        {"k": "if", "only": [NIGHT], "then": [PAUSE], "else": [PAUSE]},
    ),
    (
        {"kind": "wait_for", "until": [DARK], "seconds": 5, "onTimeout": "stop"},
        {"k": "wait_for", "until": [NIGHT], "s": 5, "stop": True},
    ),
    ({"kind": "wait_for", "any": [LIT]}, {"k": "wait_for", "any": [ON_LAMP], "s": 604800}),
    (loop(WAIT, times=3), {"k": "repeat", "times": 3, "do": [PAUSE]}),
    (loop(WAIT, each=[1, HOUR]), {"k": "repeat", "each": [1, HOUR], "do": [PAUSE]}),
    (loop(WAIT, **{"while": [DARK]}), {"k": "repeat", "while": [NIGHT], "do": [PAUSE]}),
    ({"kind": "let", "values": {"a": None}}, {"k": "let", "values": {"a": None}}),
    ({"kind": "stop", "text": "a", "fail": True}, {"k": "stop", "text": "a", "fail": True}),
    (side_by_side(WAIT, WAIT), {"k": "parallel", "branches": [{"do": [PAUSE]}] * 2}),
    (
        {"kind": "remember", "thingIds": ["bulb"], "name": "a"},
        {"k": "remember", "name": "a", "w": [[[0], ["light.on"]]]},
    ),
    (
        {"kind": "call", "action": "vacuum.start", "data": {"a": HOUR}},
        {"k": "call", "action": "vacuum.start", "data": {"a": HOUR}},
    ),
    (
        {"kind": "publish", "topic": "a", "payload": 0, "retain": True},
        {"k": "publish", "topic": "a", "payload": 0, "retain": True},
    ),
    ({"kind": "publish", "topic": "a", "payload": None}, {"k": "publish", "topic": "a"}),
    (
        HTTP | {"headers": {"A": "b"}, "query": {"c": HOUR}, "body": [1]},
        {"k": "http", "method": "post", "url": HTTP["url"]}
        | {"headers": {"A": "b"}, "query": {"c": HOUR}, "body": [1]},
    ),
]


@pytest.mark.parametrize(
    ("part", "cases"), [("when", TRIGGERS), ("only", CONDITIONS), ("do", STEPS)]
)
def test_each_new_part_reaches_a_new_hub_whole_and_a_released_hub_not_at_all(part, cases):
    stored = TypeAdapter(Contents)
    for entry, expected in cases:
        fields = {"when": [{"kind": "phrase", "text": "Go", "id": "asked"}], "do": [WAIT]}
        fields[part] = [entry]
        definition = define(*fields.pop("do"), **fields)
        routine, _ = accepted(definition)
        assert routine.model_dump(mode="json", exclude_defaults=True)[part] == [expected]
        contents = Contents(routines=(routine,))
        assert stored.validate_json(stored.dump_json(contents, exclude_defaults=True)) == contents
        old = compiled(definition, define(call("r"), id="parent"), layout=HOME, **RELEASED)
        assert not is_plain(routine), entry
        assert [it.obstacle for it in old.assessments.values()] == ["hub_too_old"] * 2


def test_a_step_that_release_0_4_0_lacks_needs_a_feature_of_its_own():
    """A new step needs `language` by itself, but a hub may list that and not know the step."""
    kinds = TypeAdapter(Step).json_schema()["discriminator"]["mapping"].keys()
    assert kinds >= STEPS_IN_0_4_0
    examples = {entry["kind"]: entry for entry, _ in STEPS}
    for kind in kinds - STEPS_IN_0_4_0:
        assert kind in examples, f"Give {kind} a row in STEPS."
        old = compiled(define(examples[kind]), layout=HOME, features=FEATURES_IN_0_4_0)
        assert old.assessments["r"].obstacle == "hub_too_old", f"Give {kind} a feature."


def test_an_option_is_new_only_away_from_its_default():
    modes = [accepted(define(whenRunning=mode))[0] for mode in ("queue", "restart")]
    assert list(map(is_plain, modes)) == [True, False]


def test_a_routine_with_nothing_new_compiles_as_in_release_0_2_0():
    child = define(
        write("cloud_lamp", {"light.brightness": {"by": 10}}, transitionSeconds=2),
        {"kind": "say", "text": "Hi", "roomIds": ["kitchen"]},
        id="child",
    )
    parent = define(
        room("hall"),
        write("coffee", COFFEE),
        WAIT,
        {"kind": "notify", "text": "{{ x }}"},
        {"kind": "music", "thingId": "radio", "action": "play", "volume": 3},
        call("child"),
        when=[
            LIT | {"forSeconds": 5},
            {"kind": "presence", "is": "vacant"},
            {"kind": "time", "at": "7:05"},
            {"kind": "sun", "event": "sunset"},
            {"kind": "button", "thingId": "remote", "action": "single"},
        ],
        only=[
            {"kind": "sun", "is": "up"},
            {"kind": "days", "days": ["mon"]},
            {"kind": "time", "after": "6:00", "before": "9:00"},
        ],
    )
    contents = compiled(child, parent, **RELEASED).contents
    data = contents.under(HEADING)
    assert (len(data), zlib.crc32(data)) == (1066, 1907824464)
    assert contents.fingerprints("UTC") == {"child": "75166b56a779", "r": "9a25a15da4f4"}


def test_a_trigger_on_several_things_is_one_for_each_that_is_enabled():
    several = {"kind": "state", "thingIds": ["lamp", "spot", "bulb"], "field": "light.on"}
    layout = changed(HOME, "spot", enabled=False)
    routine, things = accepted(define(when=[several | {"value": True}]), layout=layout)
    assert [things[trigger.t] for trigger in routine.when] == ["lamp", "bulb"]


def test_a_variable_needs_a_hub_that_holds_it_and_is_tested_as_it_is_spelled():
    tests = [state("mode", "variable.value", "night"), state("wake", "variable.value", "7:05")]
    definition = define(only=tests, when=[tests[0] | {"from": "DAY"}])
    routine, _ = accepted(definition)
    assert [routine.when[0].was, *(it.value for it in routine.only)] == ["Day", "Night", "07:05"]
    plain = define(write("guests", {"variable.value": True}))
    assert compiled(plain, layout=HOME, **RELEASED).assessments["r"].obstacle == "hub_too_old"


def test_presence_by_phone_watches_the_homes_own_people():
    others = person("ben"), person("cy", enabled=False), thing("tablet", "person")
    definition = define(when=[GONE_OUT], only=[GONE_OUT])
    assert accepted(definition, layout=layout_of(*HOME.things.values(), *others))[1] == [
        "anna",
        "ben",
    ]
    assert assess(definition, layout=layout_of(*others[1:])).obstacle == "phone_presence"
    assert assess(define(when=[GONE_OUT | {"roomId": "hall"}])).obstacle == "phone_presence"


def test_a_room_is_remembered_without_its_locks_settings_variables_and_connectors_things():
    fields = ("light.on", "setting.child_lock")
    layout = changed(changed(HOME, "porch_light", fields=fields), "cloud_lamp", room_id="hall")
    definition = define({"kind": "remember", "roomId": "hall"}, {"kind": "restore"})
    routine, things = accepted(definition, layout=layout)
    assert (things, routine.do[0].w[1].fields) == (["heating", "porch_light"], ("light.on",))
    [warning] = assess(definition, layout=layout).warnings
    assert warning.text.endswith("“Cloud lamp”.")


def test_a_group_is_remembered_lamp_by_lamp():
    layout = layout_of(*HOME.things.values(), thing("all", "light", members=("0xlamp", "0xspot")))
    _, things = accepted(define({"kind": "remember", "thingIds": ["all"]}), layout=layout)
    assert things == ["lamp", "spot"]


@pytest.mark.parametrize(
    "definition",
    [
        define(tell("it.on"), names={"it": "cloud_lamp"}),
        define({"kind": "remember", "thingIds": ["lamp", "cloud_lamp"]}),
        define({"kind": "remember", "roomId": "attic"}),
        define(when=[{"kind": "change", "thingId": "cloud_lamp", "field": "light.on"}]),
        define(
            {"kind": "wait_for", "any": [{"kind": "status", "thingId": "radio", "is": "online"}]}
        ),
    ],
)
def test_the_hub_cannot_read_a_connectors_thing(definition):
    assert assess(definition).obstacle == "cloud_state"


def test_a_hub_is_told_just_what_the_templates_read():
    names = {"hall": "meter", "lamp": "lamp", "anna": "anna", "unread": "spot", "far": "radio"}
    text = tell("far.name ~ hall.power ~ held.lamp.light_on ~ anna.place")
    routine, things = accepted(define(branch(text), names=names, when=[LIT]))
    assert {key: (things[t], field) for key, (t, field) in routine.reads.items()} == {
        "hall.power": ("meter", "sensor.power"),
        "lamp.light_on": ("lamp", "light.on"),
        "anna.place": ("anna", "person.place"),
    }
    assert (routine.texts, routine.labels) == ({"far.name": "Radio"}, ())


@pytest.mark.parametrize("reader", [tell("trigger.name"), tell("wait.name"), call("child")])
def test_the_triggers_things_are_named_for_a_template_that_asks(reader):
    waiting = {"kind": "wait_for", "any": [state("spot", "light.on", True)]}
    home = define(waiting, reader, when=[LIT]), define(tell("trigger.name"), id="child")
    assert accepted(*home)[0].labels == ((0, "Lamp"), (1, "Spot"))
    renamed = [HOME, changed(HOME, "spot", name="Spotlight")]
    prints = [compiled(*home, layout=it, **NEWEST).contents.fingerprints("") for it in renamed]
    assert prints[0]["r"] != prints[1]["r"]


def test_the_things_that_a_template_trigger_reads_are_named_too():
    when = [{"kind": "template", "template": "{{ one.on }}"}]
    routine, _ = accepted(define(tell("trigger.name"), names={"one": "spot"}, when=when))
    assert routine.labels == ((0, "Spot"),)


def test_a_thing_that_has_gone_leaves_a_steps_template_without_it_and_takes_its_trigger_along():
    definition = define(tell("it.name ~ it.on"), when=[holds("it.on"), LIT], names={"it": "spot"})
    result = compiled(definition, layout=without("spot"), **NEWEST)
    [routine] = result.contents.routines
    assert (routine.reads, routine.texts, len(routine.when)) == ({}, {"it.name": "Spot"}, 1)
    assert [warning.reason for warning in result.assessments["r"].warnings] == ["missing_thing"]


def test_a_sensor_that_has_stopped_giving_a_reading_is_still_read():
    definition = define(tell("it.voltage"), names={"it": "meter"})
    seen = changed(HOME, "meter", reported=("sensor.voltage",))
    assert accepted(definition, layout=seen)[0] == accepted(definition, definition)[0]
    assert [warning.reason for warning in assess(definition).warnings] == ["never_reported"]
