from datetime import UTC, datetime, timedelta

import pytest

from hearthbeat_model.run import Run
from hearthbeat_model.run_messages import EffectRequest
from hearthbeat_routines.core.admission import RunEntry
from hearthbeat_routines.core.grants import allows, any_are_old, revise
from tests.routines.house import (
    COFFEE,
    NEWEST,
    OFF,
    call,
    compiled,
    computed,
    define,
    layout_of,
    thing,
    write,
)

NOW = datetime(2027, 1, 4, tzinfo=UTC)
HOUR = timedelta(hours=1)
ARM = {"kind": "security", "mode": "away"}
CONTENTS = compiled(
    define(
        ARM | {"thingId": "alarm"},
        write("cloud_lamp", {"light.brightness": 5}),
        id="child",
        securityConsent=True,
    ),
    define(
        call("child"),
        write("cloud_lamp", {"light.on": "toggle"}),
        write("coffee", COFFEE),
        write("lamp"),
        securityConsent=True,
    ),
).contents
GRANTS = revise({}, CONTENTS, in_sync=True, now=NOW)


def request(thing, operation, routine="r"):
    return EffectRequest(
        id="e", run_id="a", routine_id=routine, thing_id=thing, operation=operation, expires_at=NOW
    )


@pytest.mark.parametrize(
    ("asked", "allowed"),
    [
        (request("alarm", ARM), True),
        (request("alarm", ARM | {"mode": "off"}), False),
        (request("cloud_lamp", {"kind": "set", "set": OFF | {"light.brightness": 5.0}}), True),
        (request("cloud_lamp", {"kind": "set", "set": OFF | {"light.brightness": 6}}), True),
        (request("cloud_lamp", {"kind": "set", "set": OFF | {"light.colorTemp": 2700}}), False),
        (request("cloud_lamp", {"kind": "set", "set": OFF}, "child"), False),
        (request("cloud_lamp", {"kind": "set", "set": {}}), False),
        (request("lamp", {"kind": "set", "set": {"light.on": True}}), False),
        (request("coffee", {"kind": "ready"}), True),
        (request("radio", {"kind": "say", "text": "Coffee is ready."}), True),
        (request("radio", {"kind": "say", "text": "Anything else"}), True),
        (request("radio", {"kind": "music", "action": "play"}), False),
    ],
)
def test_a_hub_may_ask_only_for_what_its_routine_holds(asked, allowed):
    assert allows(GRANTS, asked, None, NOW) is allowed


@pytest.mark.parametrize(
    ("value", "allowed"),
    [(True, [True]), (False, [False]), (computed("sun.up"), [True, False])],
)
def test_leave_to_lock_is_not_leave_to_unlock(value, allowed):
    layout = layout_of(thing("gate", "lock", cloud=True))
    home = compiled(define(write("gate", {"lock.locked": value})), layout=layout, **NEWEST)
    grants = revise({}, home.contents, in_sync=True, now=NOW)

    def may(locked):
        asked = request("gate", {"kind": "set", "set": {"lock.locked": locked}})
        return allows(grants, asked, None, NOW)

    assert list(filter(may, [True, False, 0, "false"])) == allowed
    assert may("toggle") is (len(allowed) == 2)


def test_the_grants_that_release_0_2_0_stored_serve_for_just_their_values():
    stored = dict.fromkeys(["c912a1d6952358ee3907a336", "7272c1fb042e1717e2200fe2"])
    asked = [
        request("cloud_lamp", {"kind": "set", "set": {"light.brightness": 5}}),
        request("radio", {"kind": "say", "text": "Hi"}),
        request("cloud_lamp", {"kind": "set", "set": {"light.brightness": 6}}),
    ]
    assert [allows(stored, each, None, NOW) for each in asked] == [True, True, False]


def entry(began, ended=None):
    run = Run(
        id="a", routine_id="r", routine_version=1, cause="time", status="running", finished_at=ended
    )
    return RunEntry(run, "hub", began)


def test_a_retired_grant_stays_for_as_long_as_an_older_run_is_open():
    edited, later = compiled(define()).contents, NOW + timedelta(weeks=100)
    retired = revise(GRANTS, edited, in_sync=True, now=NOW)
    assert (any_are_old(retired, NOW + HOUR), any_are_old(retired, later)) == (False, True)
    kept = revise(retired, edited, in_sync=True, now=later, oldest_run=NOW - HOUR)
    assert allows(kept, request("alarm", ARM), entry(NOW - HOUR), later)
    for oldest in (None, NOW + HOUR):
        assert revise(retired, edited, in_sync=True, now=later, oldest_run=oldest) == {}


def test_an_effect_that_an_edit_removed_serves_only_the_runs_begun_before_the_receipt():
    arm, edited = request("alarm", ARM), compiled(define()).contents
    assert allows(revise(GRANTS, edited, in_sync=False, now=NOW), arm, None, NOW)
    retired = revise(GRANTS, edited, in_sync=True, now=NOW)
    runs = entry(NOW - HOUR), entry(NOW + HOUR), entry(NOW - HOUR, ended=NOW), None
    assert [allows(retired, arm, run, NOW + HOUR) for run in runs] == [True, False, False, False]
