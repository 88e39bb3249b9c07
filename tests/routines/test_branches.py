"""No check overlooks a step, a condition or a trigger that stands inside another."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from hearthbeat_model import installed
from hearthbeat_model.routine_tree import walk
from hearthbeat_model.run_messages import EffectRequest
from hearthbeat_routines.core import grants, saving, thing_replacement
from hearthbeat_routines.core.abilities import FULLEST
from hearthbeat_routines.core.layout import Replacement
from hearthbeat_routines.core.refusals import Refused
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
    lamps,
    layout_of,
    loop,
    refused,
    room,
    side_by_side,
    state,
    tell,
    thing,
    without,
    write,
)

IDLE = {"kind": "let", "values": {"idle": 1}}
ARM = {"kind": "security", "thingId": "alarm", "mode": "away"}
LIT, UNLIT = state("lamp", "light.on", True), state("lamp", "light.on", False)
NOW = datetime(2027, 1, 4, tzinfo=UTC)

STEP_PLACES = {
    "do[0].then[0]": branch,
    "do[0].else[0]": lambda *steps: branch(IDLE, otherwise=steps),
    "do[0].do[0]": lambda *steps: loop(*steps, times=1),
    "do[0].branches[1].do[0]": lambda *steps: {
        "kind": "parallel",
        "branches": [{"do": [IDLE]}, {"do": steps}],
    },
    "do[0].do[0].branches[0].do[0].else[0]": lambda *steps: loop(
        side_by_side(branch(IDLE, otherwise=steps), IDLE), **{"while": [DARK]}
    ),
}
CONDITION_PLACES = {
    "only[0].of[0].of[0]": lambda *of: {
        "only": [{"kind": "any", "of": [{"kind": "all", "of": of}]}]
    },
    "do[0].only[0]": lambda *of: {"do": [branch(IDLE, only=of)]},
    "do[0].until[0]": lambda *of: {"do": [{"kind": "wait_for", "until": of}]},
    "do[0].then[0].while[0]": lambda *of: {"do": [branch(loop(IDLE, **{"while": of}))]},
}
at_each_step = pytest.mark.parametrize(("path", "hide"), STEP_PLACES.items(), ids=STEP_PLACES)
at_each_condition = pytest.mark.parametrize(
    ("path", "hide"), CONDITION_PLACES.items(), ids=CONDITION_PLACES
)


def fault(*definitions, **options):
    error = refused(*definitions, **options)
    return error.reason, error.field


def reasons(*definitions, **options):
    return [warning.reason for warning in assess(*definitions, **options).warnings]


def with_fields(fields, **more):
    return define(*fields.pop("do", ()), **fields, **more)


@at_each_step
def test_a_hidden_steps_references_and_values_are_checked(path, hide):
    cases = [
        (write("gone"), "unknown_thing", "thingId"),
        (write("kettle"), "wrong_capability", "thingId"),
        (room("gone"), "unknown_room", "roomId"),
        (call("gone"), "unknown_routine", "routineId"),
        (write("count", {"variable.value": 10}), "invalid_field", "set.variable.value"),
        (tell("nothing"), "invalid_field", "text"),
        ({"kind": "restore"}, "invalid_field", "name"),
        ({"kind": "remember", "thingIds": ["lamp", "gone"]}, "unknown_thing", "thingIds[1]"),
        (
            {"kind": "wait_for", "any": [{"kind": "button", "thingId": "lamp", "action": "on"}]},
            "wrong_capability",
            "any[0].thingId",
        ),
    ]
    found = [fault(define(hide(step))) for step, *_ in cases]
    assert found == [(reason, f"{path}.{field}") for _, reason, field in cases]


@at_each_step
def test_a_hidden_routine_step_counts_for_cycles_depth_urgency_and_deleting(path, hide):
    where = f"{path}.routineId"
    assert fault(define(hide(call("r"))), define()) == ("routine_cycle", where)
    chain = [define(id="a"), *(define(hide(call(c)), id=p) for c, p in ("ab", "bc", "cd"))]
    assert fault(define(hide(call("d"))), *chain) == ("nesting_too_deep", where)
    urgent = define(call("r"), id="top", urgent=True)
    assert fault(urgent, define(hide(WAIT))) == ("invalid_field", "urgent")
    with pytest.raises(Refused, match="runs this routine"):
        saving.delete("a", chain, HOME, FULLEST)


@at_each_step
def test_hidden_steps_and_actions_count_against_the_budgets(path, hide):
    around = sum(found.role.name == "STEP" for found in walk(define(hide(IDLE)).routine)) - 1
    assert accepted(define(hide(*[IDLE] * (30 - around)), origin="model"))
    assert fault(define(hide(*[IDLE] * (31 - around)), origin="model"))[0] == "too_many_steps"
    everything = define(hide(room("hall")), origin="model")
    assert accepted(everything, layout=lamps(64))
    assert fault(everything, layout=lamps(65)) == ("too_many_actions", "do")


@at_each_step
def test_hidden_exclusions_are_kept(path, hide):
    saved = define(hide(room("kitchen", excludeThingIds=["lamp"])))
    dropped = ("exclusions_would_be_dropped", f"{path}.excludeThingIds")
    assert fault(define(hide(room("kitchen"))), saved) == dropped


def test_one_branch_may_spare_a_lamp_that_the_other_does_not():
    choice = branch(room("kitchen", excludeThingIds=["lamp"]), otherwise=[room("kitchen")])
    assert accepted(define(WAIT, choice), define(choice))
    careless = branch(room("kitchen"), otherwise=[room("kitchen")])
    assert fault(define(careless), define(choice))[1] == "do[0].then[0].excludeThingIds"


@at_each_step
def test_a_hidden_step_needs_consent_an_owner_and_the_cloud(path, hide):
    assert assess(define(hide(ARM))).obstacle == "security_consent"
    child = define(ARM, id="child", securityConsent=True)
    assert assess(define(hide(call("child"))), child).obstacle == "security_consent"
    assert fault(define(hide(HTTP), by_owner=False)) == ("forbidden", path)
    assert [assess(define(hide(step))).runs_in for step in (HTTP, tell("1"))] == ["local", "cloud"]


@at_each_step
def test_a_hidden_cloud_effect_is_granted(path, hide):
    dim = write("cloud_lamp", {"light.brightness": computed("now.hour + 1")})
    home = compiled(define(hide(call("child"))), define(hide(dim), id="child"), **NEWEST)
    operation = {"kind": "set", "set": {"light.brightness": 7}}
    asked = EffectRequest(
        id="e",
        run_id="a",
        routine_id="r",
        thing_id="cloud_lamp",
        operation=operation,
        expires_at=NOW,
    )
    assert grants.allows(grants.revise({}, home.contents, in_sync=True, now=NOW), asked, None, NOW)


@at_each_step
def test_a_hidden_step_follows_the_home_and_keeps_its_path(path, hide):
    definition = define(hide(room("kitchen"), write("porch_light")))
    layouts = HOME, changed(HOME, "spot", enabled=False), without("porch_light", layout=HOME)
    results = [compiled(definition, layout=layout, **NEWEST) for layout in layouts]
    assert len({result.contents.fingerprints("")["r"] for result in results}) == 3
    for result in results:
        [routine] = result.contents.routines
        assert [it.path for it in walk(routine)] == [it.path for it in definition.entries]
    assert [gap.id for gap in results[2].assessments["r"].gaps] == ["porch_light"]
    assert assess(define(hide(write("gone", waitForResult=True)))).obstacle == "missing_thing"


@at_each_step
def test_a_hidden_step_that_outgrows_a_full_hub_stays_as_it_was(path, hide):
    dim = {"light.on": True, "light.brightness": 10}
    step = room("kitchen", dim, excludeThingIds=["lamp", "spot"])
    definition = define(hide(step, tell("it.name ~ it.on")), names={"it": "lamp"})
    before = compiled(definition, **NEWEST)
    layout = changed(changed(HOME, "bulb", fields=tuple(dim)), "lamp", name="A much longer name")
    limits = NEWEST | {"set_bytes": before.wanted_bytes}
    after = compiled(definition, layout=layout, after=before, **limits)
    assert after.contents == replace(before.contents, left_out={"r": ("bulb",)})


@at_each_step
def test_a_hidden_step_is_warned_of(path, hide):
    assert reasons(define(hide(write("lamp", {"light.on": "toggle"})), when=[LIT])) == ["loop"]
    assert reasons(define(hide(WAIT | {"seconds": 300}))) == ["long_wait"]
    assert reasons(define(hide(write("bulb", {"light.brightness": 5})))) == ["unsupported_field"]
    disabled = changed(HOME, "lamp", enabled=False)
    assert reasons(define(hide(write("lamp"))), layout=disabled) == ["disabled_thing"]


@at_each_condition
def test_a_hidden_condition_is_checked_and_stops_the_routine_when_its_thing_goes(path, hide):
    wrong = state("weather", "sensor.trend", 3, "lt")
    assert fault(with_fields(hide(wrong))) == ("invalid_field", f"{path}.op")
    assert fault(with_fields(hide(holds("nothing")))) == ("invalid_field", f"{path}.template")
    assert fault(with_fields(hide({"kind": "trigger", "id": "a"}))) == (
        "invalid_field",
        f"{path}.id",
    )
    assert reasons(with_fields(hide(LIT, UNLIT))) == ["conditions_never_hold"]
    for test in (LIT, holds("it.on")):
        definition = with_fields(hide(test), names={"it": "lamp"})
        assert assess(definition, layout=without("lamp")).obstacle == "missing_thing"
        assert (
            assess(definition, layout=changed(HOME, "lamp", address=None)).obstacle == "cloud_state"
        )


@at_each_step
def test_a_replaced_thing_is_replaced_wherever_it_is_named(path, hide):
    def naming(id):
        awaited = [{"kind": "change", "thingIds": ["spot", id], "field": "light.on"}]
        steps = hide(
            write(id),
            room("kitchen", excludeThingIds=[id]),
            {"kind": "remember", "thingIds": [id]},
            {"kind": "wait_for", "any": awaited},
            branch(IDLE, only=[{"kind": "not", "of": [state(id, "light.on", True)]}]),
        )
        return define(steps, names={"it": id}, when=[{"kind": "time", "variableId": id}])

    old = naming("lamp")
    [moved] = thing_replacement.moved([old], [Replacement(2, "lamp", "new", by_owner=True)])
    stored = moved.routine.model_dump_json(exclude_unset=True)
    assert (moved.version, stored) == (2, naming("new").routine.model_dump_json(exclude_unset=True))
    assert (
        thing_replacement.moved([old], [Replacement(2, "kettle", "new", by_owner=False)])[0] is old
    )


def test_replacing_a_thing_says_when_a_template_would_lose_its_reading():
    home = [define(branch(tell("it.brightness")), names={"it": "lamp"})]
    layout = layout_of(*HOME.things.values(), thing("new", "light"))

    def losses(new):
        planned = Replacement(2, "lamp", new, by_owner=True)
        return thing_replacement.losses(planned, home, layout, FULLEST, compiled().contents)

    assert losses("new") == []
    assert losses("meter") == losses("bulb") == ["“r” needs another kind of thing."]


def test_a_wait_keeps_its_other_triggers_and_cannot_do_without_all():
    waiting = define({"kind": "wait_for", "any": [LIT, state("spot", "light.on", True)]})
    [routine] = compiled(waiting, layout=without("lamp"), **NEWEST).contents.routines
    assert [type(trigger) for trigger in routine.do[0].any] == [installed.Reading]
    assert assess(waiting, layout=without("lamp", "spot")).obstacle == "missing_thing"


def test_a_restore_counts_an_action_for_each_thing_that_was_remembered():
    steps = {"kind": "remember", "roomId": "hall"}, room("hall", OFF), {"kind": "restore"}
    assert accepted(define(*steps, origin="model"), layout=lamps(32))
    assert fault(define(*steps, origin="model"), layout=lamps(33))[0] == "too_many_actions"


FOUR = [write("lamp")] * 4
STOP = {"kind": "stop"}


@pytest.mark.parametrize(
    ("steps", "field"),
    [
        ([loop(*FOUR, times=100)], None),
        ([loop(*FOUR, IDLE, times=100)], "do[0]"),
        ([loop(*FOUR, IDLE, each=list(range(100)))], "do[0]"),
        ([WAIT, branch(loop(loop(*FOUR, times=10), times=11))], "do[1].then[0]"),
        ([side_by_side(loop(*FOUR, times=60), loop(*FOUR, times=60))], "do"),
        ([branch(loop(*FOUR, times=60), otherwise=[loop(*FOUR, times=60)])], None),
        ([loop(call("child"), IDLE, times=100)], "do[0]"),
        ([loop(branch(*FOUR * 5, STOP), WAIT, times=100)], None),
        ([loop(*FOUR * 5, times=computed("now.hour"))], None),
    ],
)
def test_a_loop_that_can_outlast_its_run_is_refused(steps, field):
    home = define(*steps), define(*FOUR, id="child")
    if field:
        assert fault(*home) == ("too_many_actions", field)
    else:
        assert accepted(*home)


def test_neither_a_child_nor_a_new_lamp_may_make_a_loop_outlast_its_run():
    parent = define(loop(call("r"), times=100), id="parent")
    error = refused(define(*FOUR), define(), parent)
    assert error.detail.startswith("“parent”, which runs this routine, can come to 1001 steps")
    flash = define(loop(room("hall"), times=100))
    before = compiled(flash, layout=lamps(7), **NEWEST)
    after = compiled(flash, layout=lamps(8), after=before, **NEWEST).assessments["r"]
    assert (after.obstacle, [gap.lack for gap in after.gaps]) == (None, ["left_out"])


@pytest.mark.parametrize(
    ("step", "seconds", "warned"),
    [
        ({"kind": "wait_for", "until": [DARK]}, 7 * 86400, False),
        (WAIT | {"seconds": computed("now.hour")}, 3600, False),
        (branch(WAIT, otherwise=[WAIT | {"seconds": 400}]), 400, True),
        (side_by_side(WAIT | {"seconds": 200}, WAIT | {"seconds": 250}), 250, False),
        (loop(WAIT | {"seconds": 99}, times=4), 400, True),
        (loop(WAIT | {"seconds": 99}, **{"while": [DARK]}), 10_000, False),
    ],
)
def test_a_run_is_given_its_longest_waits_and_only_sure_ones_are_warned_of(step, seconds, warned):
    parent = assess(define(call("child")), define(step, id="child"))
    assert (parent.wait_seconds, bool(parent.warnings)) == (seconds, warned)
