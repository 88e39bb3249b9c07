from datetime import UTC, datetime, timedelta

import pytest

from hearthbeat_model.run import Run
from hearthbeat_model.run_messages import EffectRequest
from hearthbeat_routines.core.admission import Entry
from hearthbeat_routines.core.grants import allows, revise
from tests.routines.house import COFFEE, OFF, call, compiled, define, write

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


def test_an_effect_that_an_edit_removed_serves_only_the_runs_begun_before_the_receipt():
    def entry(began, ended=None):
        run = Run(
            id="a",
            routine_id="r",
            routine_version=1,
            cause="time",
            status="running",
            finished_at=ended,
        )
        return Entry(run, "hub", began)

    arm, edited = request("alarm", ARM), compiled(define()).contents
    assert allows(revise(GRANTS, edited, in_sync=False, now=NOW), arm, None, NOW)
    retired = revise(GRANTS, edited, in_sync=True, now=NOW)
    runs = entry(NOW - HOUR), entry(NOW + HOUR), entry(NOW - HOUR, ended=NOW), None
    assert [allows(retired, arm, run, NOW + HOUR) for run in runs] == [True, False, False, False]
