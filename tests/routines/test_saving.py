"""What is refused or warned of in templates, names, variables and steps that reach out."""

import pytest

from hearthbeat_routines.core import thing_replacement
from hearthbeat_routines.core.layout import Replacement
from tests.routines.house import (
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
    refused,
    room,
    side_by_side,
    state,
    tell,
    thing,
    variable,
    without,
    write,
)

VALUE = "variable.value"
LIT = state("lamp", "light.on", True)
LET = {"kind": "let", "values": {"level": 1}}
AWAIT = {"kind": "wait_for", "any": [LIT | {"id": "lit"}]}
REMEMBER, RESTORE = {"kind": "remember", "thingIds": ["lamp"]}, {"kind": "restore"}
NAMES = {"hall": "meter", "lamp": "lamp", "fan": "fan", "mode": "mode"}
FAN = thing("fan", "fan", capabilities=("fan", "light"), fields=("fan.on", "light.on"))
LAYOUT = layout_of(*HOME.things.values(), FAN)


def named(*steps, **fields):
    return define(*steps, **{"names": NAMES} | fields)


def fired(id):
    return {"kind": "trigger", "id": id}


def change(id, field, **more):
    return {"kind": "change", "thingId": id, "field": field, **more}


@pytest.mark.parametrize(
    ("definition", "field", "says"),
    [
        (named(tell("hal.power")), "do[0].text", "Did you mean hall?"),
        (named(tell("hall.temprature")), "do[0].text", "Did you mean hall.temperature?"),
        (named(tell("hall.humidity")), "do[0].text", "has no reading humidity"),
        (named(tell("fan.on")), "do[0].text", "fan_on"),
        (named(tell("1 | rund")), "do[0].text", "Did you mean round?"),
        (named(only=[holds("lamp.on == 'on'")]), "only[0].template", "true or false"),
        (named(only=[{"kind": "template", "template": "a"}]), "only[0].template", "only text"),
        (named(write("lamp", {"light.on": computed("x")})), "do[0].set.light.on", "reads x"),
        (named(HTTP | {"body": {"a": [computed("x")]}}), "do[0].body.a[0]", "reads x"),
        (named(when=[holds("trigger.id")]), "when[0].template", "before any has fired"),
        (named(loop(WAIT), tell("repeat.index")), "do[1].text", "outside a repeat"),
        (named(loop(WAIT, times=computed("repeat.index"))), "do[0].times", "outside a repeat"),
        (named(tell("wait.met"), AWAIT), "do[0].text", "no wait_for"),
        (
            named({"kind": "wait_for", "until": [holds("wait.met")]}),
            "do[0].until[0].template",
            "no wait_for",
        ),
        (named(tell("level"), LET), "do[0].text", "reads level"),
        (named(LET, only=[holds("level")]), "only[0].template", "reads level"),
        (named(branch(LET, otherwise=[tell("level")])), "do[0].else[0].text", "reads level"),
        (named(side_by_side(LET, tell("level"))), "do[0].branches[1].do[0].text", "reads level"),
        (named(LET | {"values": {"a": [computed("b")], "b": 1}}), "do[0].values.a[0]", "reads b"),
        (define(names={"now": "lamp"}), "names.now", "templates already use"),
        (define(LET | {"values": {"trigger": 1}}), "do[0].values.trigger", "templates already"),
        (named(LET | {"values": {"hall": 1}}), "do[0].values.hall", "gives to a thing"),
        (
            define(when=[LIT | {"id": "Arrive"}], only=[fired("arive")]),
            "only[0].id",
            "Did you mean “Arrive”?",
        ),
        (define(AWAIT, only=[fired("lit")]), "only[0].id", "Give a trigger that id"),
        (define(RESTORE, REMEMBER), "do[0].name", "no earlier step remembers"),
        (define(REMEMBER, RESTORE | {"name": "befor"}), "do[1].name", "Did you mean “before”?"),
        (
            define(branch(REMEMBER, otherwise=[RESTORE])),
            "do[0].else[0].name",
            "Step 1 (at else[0])",
        ),
        (define(REMEMBER | {"thingIds": ["lamp", "front_door"]}), "do[0].thingIds[1]", "a lock"),
        (define(REMEMBER | {"thingIds": ["meter"]}), "do[0].thingIds[0]", "nothing to restore"),
        (define(when=[{"kind": "time", "variableId": "mode"}]), "when[0].variableId", "type time"),
        (define(when=[{"kind": "time", "variableId": "lamp"}]), "when[0].variableId", "type time"),
        (define(only=[state("mode", VALUE, "Nihgt")]), "only[0].value", "one of Day, Night"),
        (define(only=[state("guests", VALUE, "toggle")]), "only[0].value", "true or false"),
        (define(only=[state("count", VALUE, "3")]), "only[0].value", "a number"),
        (define(only=[state("wake", VALUE, "soon")]), "only[0].value", "HH:MM"),
        (define(only=[state("wake", VALUE, 7, "lt")]), "only[0].op", "not a number"),
        (
            define(when=[state("guests", VALUE, True) | {"from": 0}]),
            "when[0].from",
            "true or false",
        ),
        (define(when=[change("mode", VALUE, by=1)]), "when[0].by", "not a number"),
        (define(when=[change("lamp", "light.onn")]), "when[0].field", "no thing reports"),
        (define(write("guests", {VALUE: 1})), f"do[0].set.{VALUE}", "true"),
        (define(write("mode", {VALUE: {"by": 1}})), f"do[0].set.{VALUE}", "not a number"),
        (define(room(None, {VALUE: True})), f"do[0].set.{VALUE}", "has no variables"),
    ],
)
def test_a_mistake_is_refused_at_its_path_with_what_would_be_right(definition, field, says):
    error = refused(definition, layout=LAYOUT)
    assert (error.reason, error.field) == ("invalid_field", field)
    assert says in error.detail


@pytest.mark.parametrize(
    "definition",
    [
        named(tell("hall.sensor_power ~ fan.light_on ~ lamp.brightness ~ mode.value ~ fan.name")),
        named(branch(LET), tell("level")),
        named(LET | {"values": {"a": 1, "b": computed("a + 1")}}),
        named(loop(branch(LET, otherwise=[tell("level | default(0)")]))),
        named(loop(tell("repeat.item"), **{"while": [holds("repeat.index < 3")]})),
        named(branch(AWAIT), branch(tell("wait.met"), only=[fired("lit")])),
        define(branch(REMEMBER), RESTORE),
        define(only=[state("count", VALUE, 99, "lt")]),
    ],
)
def test_what_is_in_reach_at_its_place_is_accepted(definition):
    assert accepted(definition, layout=LAYOUT)[0].id == "r"


def test_a_name_must_be_of_a_thing_in_the_home():
    error = refused(define(names={"hall": "gone"}))
    assert (error.reason, error.field) == ("unknown_thing", "names.hall")


def test_a_thing_or_a_choice_that_has_gone_does_not_block_an_edit():
    steps = branch(tell("hall.power"), only=[state("mode", VALUE, "Night")]), WAIT
    names = {"hall": "meter"}
    rest = without("meter", "mode", layout=HOME).things.values()
    layout = layout_of(*rest, variable("mode", type="text", choices=("Day",)))
    saved, edited = define(*steps, names=names), define(*steps[::-1], names=names)
    assert accepted(edited, saved, layout=layout)[0].reads == {}
    warnings = assess(edited, layout=layout).warnings
    assert [warning.reason for warning in warnings] == ["invalid_value", "missing_thing"]


def member(*steps, **fields):
    return define(*steps, by_owner=False, **fields)


@pytest.mark.parametrize(
    "outward", [HTTP, {"kind": "publish", "topic": "a"}, {"kind": "call", "action": "vacuum.start"}]
)
def test_only_an_owner_saves_a_routine_above_or_below_a_step_that_reaches_out(outward):
    home = [
        define(outward, id="out"),
        define(id="leaf"),
        define(call("leaf"), id="first"),
        define(call("first"), branch(call("out")), id="top"),
    ]
    edits = [
        (member(outward), "do[0]"),
        (member(outward, id="out", enabled=False), "do[0]"),
        (member(WAIT, call("top")), "do[1].routineId"),
        (member({"kind": "stop", "fail": True}, id="leaf"), ""),
    ]
    errors = [refused(edit, *home) for edit, _ in edits]
    assert [(it.reason, it.field) for it in errors] == [("forbidden", path) for _, path in edits]
    assert errors[-1].detail.startswith("“top” runs this routine, and reaches a call")
    assert accepted(member(call("leaf")), *home)


def test_a_members_routine_stops_when_an_owner_makes_its_child_reach_out():
    child = define(HTTP, id="child")
    assert assess(member(call("child")), child).obstacle == "owner_needed"
    assert assess(define(call("child")), child).obstacle is None


@pytest.mark.parametrize(("by_owner", "obstacle"), [(True, None), (False, "owner_needed")])
def test_a_member_cannot_choose_what_reaches_out_by_replacing_a_thing(by_owner, obstacle):
    home = [
        define(HTTP, when=[LIT], id="own"),
        define(call("middle"), call("out"), id="top"),
        define(call("leaf"), id="middle"),
        define(branch({"kind": "stop", "fail": True}, only=[LIT]), id="leaf"),
        define(HTTP, id="out"),
    ]
    moved = thing_replacement.moved(home, [Replacement(2, "lamp", "spot", by_owner)])
    found = compiled(*moved, layout=HOME, **NEWEST).assessments
    assert [found[it.id].obstacle for it in home] == [obstacle, obstacle, None, None, None]
    assert [it.version for it in moved] == [2, 1 if by_owner else 2, 1, 2, 1]


def reasons(*definitions, **options):
    return [warning.reason for warning in assess(*definitions, **options).warnings]


COUNTED, HEARD = change("count", VALUE), {"kind": "mqtt", "topic": "a/+", "payload": "go"}


@pytest.mark.parametrize(
    ("trigger", "steps", "loops"),
    [
        (COUNTED, [write("count", {VALUE: {"by": 1}})], True),
        (COUNTED, [write("count", {VALUE: computed("now.second % 9")})], True),
        (COUNTED, [write("count", {VALUE: 0})], False),
        (holds("not lamp.on"), [write("lamp"), write("lamp", OFF)], True),
        (holds("not lamp.on"), [write("spot"), write("spot", OFF)], False),
        (LIT, [REMEMBER, write("lamp", OFF), RESTORE], True),
        (LIT, [REMEMBER, write("lamp", OFF)], False),
        (HEARD, [{"kind": "publish", "topic": "a/b", "payload": "go"}], True),
        (HEARD, [{"kind": "publish", "topic": "a/b", "payload": "done"}], False),
        (HEARD, [{"kind": "publish", "topic": "b/b", "payload": "go"}], False),
    ],
)
def test_a_routine_that_can_trigger_itself_is_warned_of(trigger, steps, loops):
    assert reasons(define(*steps, when=[trigger], names={"lamp": "lamp"})) == ["loop"] * loops


def test_a_ring_through_a_variable_and_a_message_is_warned_of():
    first = define({"kind": "publish", "topic": "a/b", "payload": "go"}, when=[COUNTED])
    second = define(write("count", {VALUE: 0}), when=[HEARD], id="second")
    assert "“second” can trigger each other" in assess(first, second).warnings[0].text


def group(kind, *of):
    return {"kind": kind, "of": of}


def window(after, before):
    return {"kind": "time", "after": after, "before": before}


@pytest.mark.parametrize(
    ("only", "can_hold"),
    [
        ([LIT, group("not", LIT)], False),
        ([LIT, group("not", LIT | {"forSeconds": 60})], True),
        ([LIT, group("not", group("all", LIT, DARK))], True),
        ([LIT, group("not", group("any", LIT, DARK))], False),
        ([DARK, group("any", DARK | {"is": "up"}, LIT)], True),
        ([DARK, DARK | {"is": "up", "sunsetOffsetMinutes": 30}], True),
        ([window("7:00", "8:00"), group("not", window("6:00", "9:00"))], False),
        ([window("7:00", "10:00"), group("not", window("6:00", "9:00"))], True),
        ([group("not", LIT, LIT | {"value": False})], False),
        ([LIT, LIT | {"value": computed("sun.up")}], True),
        ([holds("sun.up"), group("not", holds("sun.up"))], False),
    ],
)
def test_conditions_that_can_never_hold_are_found_inside_any_all_and_not(only, can_hold):
    assert reasons(define(only=only)) == ["conditions_never_hold"] * (not can_hold)


def test_a_status_trigger_leaves_out_what_never_goes_offline_and_says_so():
    layout = changed(HOME, "spot", on_wall_switch=True)
    definition = define(
        when=[{"kind": "status", "thingIds": ["lamp", "spot", "anna"], "is": "offline"}]
    )
    assert accepted(definition, layout=layout)[1] == ["lamp"]
    assert reasons(definition, layout=layout) == ["never_reported"] * 2
