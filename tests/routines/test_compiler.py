import pytest

from hearthbeat_model.installed import InstalledSet
from hearthbeat_routines.core import hub_capacity, saving
from hearthbeat_routines.core.abilities import Abilities
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.refusals import Refused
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
    lamps,
    layout_of,
    room,
    save,
    state,
    thing,
    without,
    write,
)

ARM = {"kind": "security", "thingId": "alarm", "mode": "away"}
SAY = {"kind": "say", "text": "Hello", "roomIds": ["kitchen"]}


def writes(result, step=0):
    things = result.contents.things
    return {things[n].id: w.set for w in result.contents.routines[0].do[step].w for n in w.things}


def refusal(*definitions, **options):
    with pytest.raises(Refused) as raised:
        save(*definitions, **options)
    return raised.value.reason, raised.value.field


def test_a_room_gives_each_enabled_member_the_fields_that_it_can_take():
    step = room("kitchen", ON | {"light.brightness": 30, "switch.on": False})
    assert writes(compiled(define(step), layout=changed(HOUSE, "spot", enabled=False))) == {
        "bulb": ON,
        "kettle": {"switch.on": False},
        "lamp": ON | {"light.brightness": 30},
    }


def test_the_whole_home_is_every_room_less_the_exclusions():
    result = save(define(room(None, excludeThingIds=["lamp", "bulb"])))
    assert writes(result) == {"spot": OFF, "porch_light": OFF, "cloud_lamp": OFF}


def test_a_group_in_a_room_or_among_the_exclusions_stands_for_its_members():
    group = thing("group", "light", "hall", members=("0xlamp", "0xporch_light"))
    layout = layout_of(*HOUSE.things.values(), group)
    assert set(writes(compiled(define(room("hall")), layout=layout))) == {"lamp", "porch_light"}
    rest = compiled(define(room(None, excludeThingIds=["group"])), layout=layout)
    assert set(writes(rest)) == {"spot", "bulb", "cloud_lamp"}


def test_a_step_whose_targets_are_all_left_out_is_valid_and_does_nothing():
    definition = define(room("hall", excludeThingIds=["porch_light"]), write("lamp"))
    result = save(definition, layout=changed(HOUSE, "lamp", enabled=False))
    assert (writes(result, 0), writes(result, 1)) == ({}, {})
    assert result.assessments["r"].obstacle is None


def test_a_step_that_others_depend_on_stays_a_barrier_when_its_thing_is_disabled():
    layout = changed(changed(HOUSE, "lamp", enabled=False), "coffee", enabled=False)
    barriers = write("lamp", waitForResult=True), write("coffee", COFFEE, waitForReady=True)
    steps = compiled(define(*barriers, write("lamp")), layout=layout).contents.routines[0].do
    assert [(step.w, step.confirm) for step in steps] == [((), True), ((), True), ((), False)]


def test_presence_watches_only_the_occupancy_sensors():
    contents = compiled(
        define(when=[{"kind": "presence", "roomId": "hall", "is": "vacant"}])
    ).contents
    assert [contents.things[n].id for n in contents.routines[0].when[0].t] == ["motion"]


def test_coffee_is_announced_in_the_saved_rooms_or_else_in_its_own():
    layout = layout_of(*HOUSE.things.values(), thing("horn", "speaker", "attic", cloud=True))
    steps = (
        write("coffee", COFFEE),
        write("coffee", COFFEE, waitForReady=True, readyRoomIds=["attic"]),
    )
    contents = compiled(define(*steps), layout=layout).contents
    assert [
        ([contents.things[n].id for n in step.ready.t], step.ready.wait)
        for step in contents.routines[0].do
    ] == [(["radio"], False), (["horn"], True)]


@pytest.mark.parametrize(
    ("child", "obstacle"),
    [
        (define(when=[{"kind": "presence", "source": "phone", "is": "vacant"}]), "phone_presence"),
        (define(when=[state("cloud_lamp", "light.on", True)]), "cloud_state"),
        (define(only=[state("coffee", "coffee_machine.status", "ready")]), "cloud_state"),
        (define(ARM), "security_consent"),
        (define(write("gone", waitForResult=True)), "missing_thing"),
        (define(write("gone", COFFEE, waitForReady=True)), "missing_thing"),
        (define(only=[state("gone", "light.on", True)]), "missing_thing"),
        (define(only=[{"kind": "presence", "roomId": "gone", "is": "vacant"}]), "missing_thing"),
        (define(when=[state("gone", "light.on", True)]), "missing_thing"),
        (define(when=[state("gone", "light.on", True), state("lamp", "light.on", True)]), None),
        (define(when=[state("gone", "light.on", True), {"kind": "phrase", "text": "Go"}]), None),
        (define(write("gone")), None),
        (define(room("gone")), None),
        (define(SAY | {"roomIds": ["attic"]}), None),
        (define(when=[{"kind": "presence", "roomId": "attic", "is": "vacant"}]), "missing_thing"),
        (define(*[room("kitchen")] * 100), "too_large"),
    ],
)
def test_a_routine_that_cannot_run_is_left_out_with_its_parent(child, obstacle):
    result = compiled(child, define(call("r"), id="parent"), define(id="other"))
    assert [a.obstacle for a in result.assessments.values()] == [obstacle, obstacle, None]
    assert len(result.contents.routines) == (1 if obstacle else 3)


@pytest.mark.parametrize("unconsented", ["r", "middle", "top", None])
def test_every_routine_that_reaches_a_security_step_needs_its_own_consent(unconsented):
    steps = {"r": ARM, "middle": call("r"), "top": call("middle")}
    home = [define(step, id=id, securityConsent=id != unconsented) for id, step in steps.items()]
    allowed = list(steps)[: list(steps).index(unconsented)] if unconsented else list(steps)
    result = compiled(*home)
    assert [routine.id for routine in result.contents.routines] == allowed
    assert {result.assessments[id].obstacle for id in steps if id not in allowed} <= {
        "security_consent"
    }


def test_a_security_step_added_to_a_child_stops_a_parent_that_has_no_consent():
    parent = define(call("r"), id="parent")
    result = save(define(ARM, securityConsent=True), define(), parent)
    assert [a.obstacle for a in result.assessments.values()] == [None, "security_consent"]


@pytest.mark.parametrize(
    ("step", "runs_in"),
    [
        (write("lamp"), "local"),
        (room("kitchen"), "local"),
        (room("attic"), "cloud"),
        (SAY, "cloud"),
    ],
)
def test_one_cloud_step_anywhere_below_makes_a_routine_cloud(step, runs_in):
    assert compiled(define(step), define(call("r"), id="top")).assessments["top"].runs_in == runs_in


@pytest.mark.parametrize(("origin", "steps"), [("remote_cell", 30), ("model", 30)])
def test_the_origin_sets_the_budget_of_steps(origin, steps):
    assert save(define(*[WAIT] * steps, origin=origin)).fits
    assert refusal(define(*[WAIT] * (steps + 1), origin=origin)) == ("too_many_steps", "do")


@pytest.mark.parametrize(("origin", "actions"), [("app", 255), ("remote_cell", 255), ("model", 64)])
def test_the_origin_sets_the_budget_of_actions(origin, actions):
    definition = define(room("hall"), WAIT, origin=origin)
    assert len(writes(save(definition, layout=lamps(actions)))) == actions
    assert refusal(definition, layout=lamps(actions + 1)) == ("too_many_actions", "do")


def test_nesting_counts_every_time_and_an_edit_may_not_burst_a_parent():
    child, parent = define(*[WAIT] * 127), define(call("r"), call("r"), id="parent")
    assert save(parent, child).fits
    assert refusal(define(*[WAIT] * 128), child, parent) == ("too_many_actions", "do")


def test_what_the_home_has_broken_does_not_block_other_edits():
    big, lost = define(room("hall"), id="big"), define(write("gone", waitForResult=True), id="lost")
    for edited in (define(), define(room("hall"), id="big", enabled=False), lost):
        result = save(edited, big, lost, layout=lamps(300))
        assert [result.assessments[id].obstacle for id in ("big", "lost")] == [
            "too_large",
            "missing_thing",
        ]


def test_routines_nest_three_levels_and_never_in_a_ring():
    chain = [define(id="a"), *(define(call(c), id=p) for c, p in ("ab", "bc", "cd"))]
    assert save(chain[-1], *chain[:-1]).fits
    assert refusal(define(WAIT, call("d")), *chain) == ("nesting_too_deep", "do[1].routineId")
    deeper = define(call("z"), id="a")
    assert refusal(deeper, define(id="z"), *chain) == ("nesting_too_deep", "do[0].routineId")
    assert refusal(define(WAIT, call("c"), id="a"), *chain) == ("routine_cycle", "do[1].routineId")
    assert refusal(define(call("a"), id="a"), *chain) == ("routine_cycle", "do[0].routineId")


def test_an_urgent_routine_may_not_nest_a_wait():
    urgent = define(call("r"), id="top", urgent=True)
    assert refusal(urgent, define(WAIT)) == ("invalid_field", "urgent")
    assert refusal(define(WAIT), define(write("lamp")), urgent) == ("invalid_field", "do")


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        (define(WAIT, write("gone")), ("unknown_thing", "do[1].thingId")),
        (define(write("kettle")), ("wrong_capability", "do[0].thingId")),
        (define(room("gone")), ("unknown_room", "do[0].roomId")),
        (
            define(room("hall", excludeThingIds=["lamp", "gone"])),
            ("unknown_thing", "do[0].excludeThingIds[1]"),
        ),
        (
            define(room("hall", excludeThingIds=["kettle"])),
            ("wrong_capability", "do[0].excludeThingIds[0]"),
        ),
        (define(SAY | {"roomIds": ["hall", "gone"]}), ("unknown_room", "do[0].roomIds[1]")),
        (define(ARM | {"thingId": "lamp"}), ("wrong_capability", "do[0].thingId")),
        (define(call("gone")), ("unknown_routine", "do[0].routineId")),
        (
            define(when=[{"kind": "button", "thingId": "lamp", "action": "single"}]),
            ("wrong_capability", "when[0].thingId"),
        ),
        (define(only=[state("lamp", "light.onn", True)]), ("invalid_field", "only[0].field")),
        (define(only=[state("weather", "sensor.trend", 3, "lt")]), ("invalid_field", "only[0].op")),
    ],
)
def test_a_wrong_reference_is_refused_with_its_path(definition, expected):
    assert refusal(definition) == expected


@pytest.mark.parametrize(
    ("definition", "detail"),
    [
        (define(WAIT, write("lamp")), "Step 2 names “Lamp”, which is not a thing in this home."),
        (define(room("room_1")), "Step 1 names a room that is not in this home. Choose another."),
        (define(write("kettle")), "Step 1 needs a light, but “Kettle” is a switch. Choose"),
        (define(only=[state("weather", "sensor.trend", 3, "lt")]), "Condition 1 compares"),
        (define(call("slow"), urgent=True), "“r” is urgent, so it cannot run “slow”, which waits."),
    ],
)
def test_a_refusal_says_where_and_what_by_name(definition, detail):
    with pytest.raises(Refused) as raised:
        save(definition, define(id="slow"), layout=without("lamp"))
    assert raised.value.detail.startswith(detail)


def test_only_an_empty_list_clears_exclusions():
    saved = define(room("kitchen", excludeThingIds=["lamp"]))
    dropped = ("exclusions_would_be_dropped", "do[1].excludeThingIds")
    assert refusal(define(WAIT, room("kitchen", {"light.brightness": 5})), saved) == dropped
    assert "lamp" in writes(save(define(room("kitchen", excludeThingIds=[])), saved))
    assert save(define(room("hall"), room("kitchen", {"switch.on": True})), saved).fits


def test_a_nested_routine_cannot_be_deleted():
    home = [define(), define(call("r"), id="parent")]
    with pytest.raises(Refused, match="parent") as raised:
        saving.delete("r", home, HOUSE, Abilities())
    assert raised.value.reason == "routine_in_use"
    assert list(saving.delete("parent", home, HOUSE, Abilities()).assessments) == ["r"]


def test_a_home_holds_500_routines():
    home = [define(id=f"r{n}") for n in range(500)]
    assert len(save(home[0], *home).assessments) == 500
    assert refusal(define(), *home) == ("too_many_routines", "")


def test_a_routine_of_255_steps_fits_and_describes_them_all():
    layout = lamps(255)
    wanted = ON | {"light.brightness": 100, "light.colorTemp": 2700}
    result = save(define(*(write(id, wanted) for id in layout.things)), layout=layout)
    assert len(result.contents.routines[0].do) == len(result.assessments["r"].description.do) == 255


def test_100_routines_of_five_steps_named_in_japanese_fit():
    layout = lamps(100)
    ids, wanted = list(layout.things), ON | {"light.brightness": 80}
    home = [
        define(
            *(write(ids[(n + k) % 100], wanted) for k in range(5)),
            id=f"rtn_{n:012}",
            name=f"おやすみなさい、寝室の照明 {n}",
            when=[{"kind": "time", "at": "22:30"}],
        )
        for n in range(100)
    ]
    heading = {
        "version": 1,
        "property_id": "home",
        "epoch": 1,
        "latitude": 35.7,
        "longitude": 139.7,
    }
    data = save(home[-1], *home[:-1], layout=layout).contents.under(
        InstalledSet(protocol=2, zone="Asia/Tokyo", **heading)
    )
    assert len(InstalledSet.model_validate_json(data).routines) == 100
    assert len(data) <= 64 * 1024


@pytest.mark.parametrize("limits", [{"set_bytes": 2000}, {"chunks": 2}])
def test_a_save_that_would_not_fit_the_hub_is_refused(limits):
    note = {"kind": "notify", "text": "灯" * 400}
    assert save(define(note), **limits).fits
    assert refusal(define(note, note), **limits) == ("hub_capacity", "do")


def test_on_a_smaller_hub_the_newest_give_way_and_edits_may_only_shrink():
    note = {"kind": "notify", "text": "x" * 700}
    home = [define(note, id=id) for id in "abcd"]
    result = compiled(*home, set_bytes=2000)
    assert [a.obstacle for a in result.assessments.values()] == [
        None,
        None,
        "too_large",
        "too_large",
    ]
    assert save(define(id="a"), *home, set_bytes=2000).assessments["c"].obstacle is None
    assert refusal(define(id="e"), *home, set_bytes=2000) == ("hub_capacity", "do")


def test_a_save_lowers_each_routine_once_and_gives_the_set_that_twice_would(monkeypatch):
    home = [define(write("lamp"), id="child"), define(write("spot"), call("child"))]
    twice = hub_capacity.Fitter({it.id: it for it in home}, HOUSE, Contents())
    expected = twice.assemble(["child", "r"], {})
    monkeypatch.delattr(hub_capacity, "lower")
    assert compiled(*home).contents == expected
