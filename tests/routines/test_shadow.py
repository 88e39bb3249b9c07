"""Shadow routines on the platform: who is given one, what may nest, and what people are told."""

import json
from datetime import UTC, datetime

import pytest

from hearthbeat_model.features import Feature
from hearthbeat_model.installed import InstalledSet
from hearthbeat_model.run import Run
from hearthbeat_routines.core import grants, results, shadow_runs
from hearthbeat_routines.core.results import RoutineBrief
from hearthbeat_routines.core.saving.shadows import switched_with
from tests.routines.house import HOME, NEWEST, assess, call, compiled, define, refused, write

HEADING = InstalledSet(
    protocol=2, version=1, property_id="home", epoch=1, zone="UTC", latitude=0, longitude=0
)


def run_of(*agreements, status="shadowed", **fields):
    actions = [
        {"thingName": f"Lamp {n}", "result": "withheld", "agreement": it}
        for n, it in enumerate(agreements, 1)
    ]
    parts = {"id": "a", "routineId": "r", "routineVersion": 1, "cause": "time", "shadow": True}
    steps = [{"index": 0, "kind": "room", "actions": actions}]
    return Run.model_validate(parts | {"status": status, "steps": steps} | fields)


def test_a_hub_without_the_feature_is_not_given_one():
    older = tuple(it for it in Feature if it is not Feature.SHADOW)
    result = compiled(define(write("lamp"), shadow=True), features=older)
    assert (result.assessments["r"].obstacle, result.contents.routines) == ("hub_too_old", ())


def test_an_older_hub_that_comes_by_the_set_finds_no_shadow_among_its_routines():
    both = define(write("lamp"), shadow=True), define(write("lamp"), id="live")
    sent = json.loads(compiled(*both, **NEWEST).contents.under(HEADING))
    assert [[it["id"] for it in sent[key]] for key in ("routines", "shadows")] == [["live"], ["r"]]


def test_the_platform_would_forward_no_effect_for_one():
    def granted(shadow):
        speaks = define({"kind": "say", "text": "Hello", "roomIds": ["kitchen"]}, shadow=shadow)
        contents = compiled(speaks, layout=HOME, **NEWEST).contents
        return grants.revise({}, contents, in_sync=True, now=datetime.now(UTC))

    assert granted(False)
    assert not granted(True)


@pytest.mark.parametrize("shadow", [True, False])
def test_live_and_shadow_routines_do_not_nest_each_other(shadow):
    child = define(id="child", shadow=not shadow)
    parent = define({"kind": "repeat", "times": 2, "do": [call("child")]}, shadow=shadow)
    from_above, from_below = refused(parent, child), refused(child, parent)
    assert (from_above.reason, from_above.field) == ("shadow_nesting", "do[0].do[0].routineId")
    assert (from_below.reason, from_below.field) == ("shadow_nesting", "shadow")
    assert assess(parent, define(id="child", shadow=shadow)).obstacle is None


def test_relatives_are_all_that_nesting_joins_in_either_direction():
    home = [
        define(call("script"), id="sibling", shadow=True),
        define(call("inner"), id="script", shadow=True),
        define(id="inner", shadow=True),
        define(id="stranger", shadow=True),
    ]
    switched = switched_with(define(call("script")), home)
    assert {id: (it.version, it.routine.shadow) for id, it in switched.items()} == dict.fromkeys(
        ("sibling", "script", "inner"), (2, False)
    )


def test_a_run_says_that_nothing_was_sent_and_what_happened_anyway():
    run = results.explained(run_of("agreed", "differed", "unknown"), {}, None)
    assert run.explanation == (
        "In shadow. Nothing was sent. Did not happen: Lamp 2. Happened anyway: Lamp 1. "
        "Cannot be told: Lamp 3."
    )


@pytest.mark.parametrize(
    ("status", "reason"),
    [("failed", "template_failed"), ("skipped", "missed"), ("unconfirmed", "hub_lost")],
)
def test_a_shadow_run_notifies_nobody(status, reason):
    brief, run = (
        RoutineBrief("Night", 1, notify_if_unconfirmed=True),
        run_of(status=status, reason=reason),
    )
    assert results.notification(run, brief) is None
    assert results.notification(run.model_copy(update={"shadow": False}), brief)


def test_a_live_run_is_withdrawn_when_its_routine_goes_into_shadow():
    brief = RoutineBrief("Night", 2, shadow=True, switched_in=2)
    assert brief.withdrawal(run_of(status="running", shadow=False)) == "put_in_shadow"
    assert brief.withdrawal(run_of(status="running", routineVersion=2)) is None


def test_the_tally_counts_each_action_once():
    early, late = run_of("agreed", "watching"), run_of("agreed", "differed")
    assert shadow_runs.gained(None, early) == {"agreed": 1}
    assert shadow_runs.gained(early, late) == {"differed": 1}
    assert shadow_runs.gained(late, late) == {}
