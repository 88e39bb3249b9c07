"""What becomes of routines when things and rooms leave and join, and what is said of it."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from hearthbeat_routines.core import attention
from hearthbeat_routines.core.attention import Ailment
from hearthbeat_routines.core.hub_capacity import size_of
from hearthbeat_routines.core.installation import Assignment, Installation
from hearthbeat_routines.core.layout import REMEMBERED_NAMES
from hearthbeat_routines.core.lowering import NOWHERE
from hearthbeat_routines.core.refusals import Refused
from tests.routines.house import (
    COFFEE,
    HOUSE,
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

LOCK = write("front_door", {"lock.locked": True})
MUSIC = {"kind": "music", "roomId": "kitchen", "action": "play"}
NOW = datetime(2027, 1, 4, tzinfo=UTC)


def told(before, after):
    changes = {id: (before.assessments[id], now) for id, now in after.assessments.items()}
    return attention.worsening(changes, {id: id for id in changes}, edit=False)


def targets(result, id="r"):
    [routine] = [routine for routine in result.contents.routines if routine.id == id]
    return result.contents.thing_ids(routine)


@pytest.mark.parametrize(
    ("step", "gone", "stand_in", "words"),
    [
        (write("lamp"), "lamp", "lamp", "Lamp is no longer in this home."),
        (write("cloud_lamp"), "cloud_lamp", "cloud_lamp", "Cloud lamp is no longer in this home."),
        (room("kitchen"), "kitchen", "kitchen", "The room Kitchen was deleted."),
        (MUSIC, "radio", "kitchen", "Kitchen has no speaker."),
    ],
)
def test_a_step_whose_thing_has_gone_keeps_an_action_to_fail_and_is_told_once(
    step, gone, stand_in, words
):
    home = define(step, LOCK), define(call("r"), id="parent")
    before = compiled(*home)
    after = compiled(*home, layout=without(gone), after=before)
    assert after.contents.things == ((stand_in, NOWHERE), ("front_door", "0xfront_door"))
    assert told(before, after).startswith(words)
    assert told(before, after).endswith("The rest of “r” and “parent” still runs.")
    assert [it.warnings[0].text.startswith(words) for it in after.assessments.values()] == [
        True
    ] * 2

    later = compiled(*home, layout=without("spot", layout=without(gone)), after=after)
    back = compiled(*home, after=later)
    assert (told(after, later), told(later, back), back) == (None, None, before)


def test_a_routine_that_a_missing_thing_stops_is_withheld_and_told_once():
    home = (
        define(only=[state("lamp", "light.on", True)]),
        define(id="never", when=[state("gone", "light.on", True)]),
    )
    before = compiled(*home)
    after = compiled(*home, layout=without("lamp"), after=before)
    later = compiled(*home, layout=without("lamp", "spot"), after=after)
    assert told(before, after) == (
        "Lamp is no longer in this home. Add it again, or edit the routine. “r” can no longer run."
    )
    assert (later.contents.withheld, told(after, later)) == (("r",), None)
    assert compiled(home[1], after=later).contents.withheld == ()


def test_a_thing_that_loses_a_capability_is_not_called_gone():
    layout = changed(HOUSE, "lamp", capabilities=("switch",))
    before, after = compiled(define(write("lamp"))), compiled(define(write("lamp")), layout=layout)
    assert told(before, after).startswith("Lamp can no longer do")


def test_only_the_latest_names_and_those_in_use_are_remembered():
    layout = lamps(REMEMBERED_NAMES + 2)
    used, forgotten, *latest = layout.things
    assert list(lamps(0).after(layout, used.__eq__).former_things) == [used, *latest]
    assert lamps(2).after(without(forgotten, layout=lamps(2)), bool).former_things == {}


def full_home():
    home = [define(room("hall"), id=id) for id in "abc"]
    home.append(define(write("end_000000000000"), id="leak"))
    return home, {"set_bytes": compiled(*home, layout=lamps(10)).wanted_bytes + 92}


def test_new_lamps_wait_for_room_rather_than_evict_a_running_routine():
    home, limits = full_home()
    before = compiled(*home, layout=lamps(10), **limits)
    after = compiled(*home, layout=lamps(12), after=before, **limits)
    assert {it.obstacle for it in after.assessments.values()} == {None}
    assert [len(targets(after, id)) for id in "abc"] == [12, 10, 10]
    assert size_of(after.contents) <= limits["set_bytes"]
    assert "End 000000000011 is left out" in told(before, after)
    assert compiled(*home, layout=lamps(12), after=after, **limits) == after

    freed = compiled(*home[1:], layout=lamps(12), after=after, **limits)
    assert [len(targets(freed, id)) for id in "bc"] == [12, 12]


def test_a_new_sensor_or_a_trigger_that_is_back_waits_for_room_too():
    when = [{"kind": "presence", "is": "occupied"}, state("lamp", "light.on", True)]
    before = compiled(define(when=when), layout=without("lamp"))
    grown = layout_of(*HOUSE.things.values(), thing("radar", "sensor", senses_occupancy=True))
    after = compiled(define(when=when), layout=grown, after=before, set_bytes=before.wanted_bytes)
    assert after.contents.routines == before.contents.routines
    assert [gap.name for gap in after.assessments["r"].gaps] == ["Radar", "Lamp"]


DIM = {"light.on": True, "light.brightness": 10}
BRIMFUL = (
    define(room("kitchen", DIM, excludeThingIds=["lamp", "spot"]), room("hall")),
    define(write("coffee", COFFEE), write("gone"), id="dawn"),
    define(LOCK, id="newest"),
)


@pytest.mark.parametrize(
    ("layout", "left_out"),
    [
        (changed(HOUSE, "bulb", fields=tuple(DIM)), {"r": ("bulb",)}),
        (changed(HOUSE, "coffee", name="The new coffee machine"), {}),
        (layout_of(*HOUSE.things.values(), thing("gone", "light")), {"dawn": ("gone",)}),
    ],
    ids=["a field is gained", "a name grows", "a thing is back"],
)
def test_a_step_that_outgrows_a_full_hub_stays_as_it_was_until_there_is_room(layout, left_out):
    before = compiled(*BRIMFUL)
    limits = {"set_bytes": before.wanted_bytes}
    after = compiled(*BRIMFUL, layout=layout, after=before, **limits)
    assert after.contents == replace(before.contents, left_out=left_out)
    assert ("is left out" in (told(before, after) or "")) == bool(left_out)
    assert compiled(*BRIMFUL, layout=layout, after=after, **limits) == after
    freed = compiled(*BRIMFUL[:2], layout=layout, after=after, **limits)
    assert freed.contents == compiled(*BRIMFUL[:2], layout=layout).contents


def test_a_step_that_is_held_back_lets_a_disabled_thing_alone_and_no_edit_evicts():
    before = compiled(*BRIMFUL)
    limits = {"set_bytes": before.wanted_bytes}
    layout = changed(changed(HOUSE, "coffee", name="x" * 100), "porch_light", enabled=False)
    after = compiled(*BRIMFUL, layout=layout, after=before, **limits)
    assert (len(after.contents.routines), targets(after)) == (3, {"bulb"})
    with pytest.raises(Refused, match="Shorten or delete"):
        save(replace(BRIMFUL[1], version=2), *BRIMFUL, layout=layout, after=after, **limits)


def test_a_thing_that_is_waited_for_is_never_left_out():
    home, limits = full_home()
    before = compiled(*home, layout=lamps(10), **limits)
    after = compiled(*home, layout=lamps(20), after=before, **limits)
    gate = replace(define(write("end_000000000019", waitForResult=True), id="b"), version=2)
    edited = save(gate, *home, layout=lamps(20), after=after, **limits)
    assert targets(edited, "b") == {"end_000000000019"}


def test_a_routine_with_lamps_left_out_can_be_edited_without_evicting_another():
    home, limits = full_home()
    before = compiled(*home, layout=lamps(10), **limits)
    after = compiled(*home, layout=lamps(20), after=before, **limits)
    renamed = replace(define(room("hall"), id="b", name="New"), version=2)
    edited = save(renamed, *home, layout=lamps(20), after=after, **limits)
    assert {it.obstacle for it in edited.assessments.values()} == {None}


def test_an_older_routine_that_can_run_again_does_not_evict_a_running_one():
    note = {"kind": "notify", "text": "x" * 700}
    home = define(note, only=[state("lamp", "light.on", True)]), define(note, id="newer")
    before = compiled(*home, layout=without("lamp"), set_bytes=1400)
    after = compiled(*home, after=before, set_bytes=1400)
    assert [it.obstacle for it in after.assessments.values()] == ["too_large", None]


def test_a_room_that_outgrows_the_limit_on_actions_stops_no_routine():
    home = define(room("hall")), define(call("r"), call("r"), id="twice")
    before = compiled(*home, layout=lamps(127))
    after = compiled(*home, layout=lamps(128), after=before)
    assert ({it.obstacle for it in after.assessments.values()}, len(targets(after))) == (
        {None},
        127,
    )
    assert "End 000000000127 is left out" in told(before, after)


def test_a_smaller_hub_keeps_the_urgent_routines_and_the_rest_are_told_of():
    note = {"kind": "notify", "text": "x" * 700}
    home = define(note, id="off", enabled=False), define(note), define(note, id="leak", urgent=True)
    before = compiled(*home)
    after = compiled(*home, after=before, set_bytes=1400)
    assert [routine.id for routine in after.contents.routines] == ["leak"]
    assert told(before, after).startswith("“r” can no longer run. It does not fit")


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        (define(room("kitchen"), LOCK), ["thing_jammed: Front door", "thing_offline: Spot"]),
        (define(call("child")), ["thing_offline: Spot"]),
        (define(when=[state("spot", "light.on", True)]), ["thing_offline: Spot"]),
        (define(room("kitchen", excludeThingIds=["spot"])), []),
        (define(write("spot"), enabled=False), []),
        (define(write("lamp"), WAIT), ["missing_thing: Lamp"]),
        (define(write("lamp", waitForResult=True)), ["missing_thing: Lamp"]),
    ],
)
def test_an_enabled_routine_needs_attention_for_each_thing_that_lets_it_down(definition, expected):
    result = compiled(definition, define(write("spot"), id="child"), layout=without("lamp"))
    ailments = {"spot": Ailment("Spot", "offline"), "front_door": Ailment("Front door", "jammed")}
    just_saved = Installation("home", assignment=Assignment(1, "hub"), behind_since=NOW)
    found = attention.of_routine("r", "r", result.assessments["r"], just_saved, ailments, NOW)
    names = ("Lamp", "Spot", "Front door")
    assert [
        f"{t.reason}: {name}" for t in found for name in names if name in t.explanation
    ] == expected
