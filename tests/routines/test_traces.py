"""What the platform makes of a run's trace, and of a notice."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from hearthbeat_model.run import Cause, Run
from hearthbeat_model.run_messages import Notice, RunReport
from hearthbeat_routines.core import notices, results, sanitizer
from hearthbeat_routines.core.admission import HomeContext, Reported, advance
from hearthbeat_routines.core.compiler import Assessment
from hearthbeat_routines.core.description import describe
from hearthbeat_routines.core.results import RoutineBrief
from hearthbeat_routines.store.runs import ENTRY
from tests.routines.house import HOUSE, OFF, WAIT, call, define, state, write

NOW = datetime(2027, 1, 4, tzinfo=UTC)
LIT, WARM = state("lamp", "light.on", True), state("weather", "sensor.temperature", 20, "gt")
PARENT = define(
    {"kind": "if", "only": [WARM], "then": [write("lamp")], "else": [write("lamp", OFF)]},
    {"kind": "wait_for", "until": [LIT], "seconds": 60},
    call("child"),
    {"kind": "stop"},
    {"kind": "let", "values": {"n": {"template": "{{ 1 }}"}}},
    only=[{"kind": "any", "of": [LIT, WARM]}],
)
CHILD = define({"kind": "if", "only": [LIT], "then": [WAIT]}, only=[WARM])
VERSIONS = {
    key: Assessment("local", None, describe(it.routine, HOUSE, {"child": "Child"}), ())
    for key, it in {("r", 1): PARENT, ("child", 4): CHILD}.items()
}
HOME = HomeContext(
    "hub", {"r": RoutineBrief("Night", 1), "child": RoutineBrief("Child", 5)}, HOUSE, VERSIONS
)
COLD = {"thingId": "weather", "field": "sensor.temperature", "value": 18}
DARK = {"thingId": "lamp", "field": "light.on", "value": False}
DONE = {"index": 0, "kind": "if", "actions": [{"thingId": "lamp", "result": "confirmed"}]}


def entry(path, kind, outcome=None, **more):
    return {"path": path, "kind": kind, "at": NOW.isoformat(), "outcome": outcome, **more}


def judged(path, held, *seen):
    return {"path": path, "held": held, "seen": seen}


def hear(*trace, status="succeeded", steps=(DONE,), condition=None, **fields):
    """From the hub's bytes to what is read back from the database."""
    run = {"id": "a", "routineId": "r", "routineVersion": 1, "cause": "state", "status": status}
    run |= {"steps": steps, "trace": trace, **fields}
    sent = {"type": "run", "sequence": 4000, "run": run, "condition": condition}
    report = sanitizer.HUB_MESSAGE.validate_json(json.dumps(sent))
    assert isinstance(report, RunReport)
    report = report.model_copy(update={"run": sanitizer.screened(report.run, NOW)})
    outcome = advance([], HOME, Reported("hub", report), NOW)
    return ENTRY.validate_json(ENTRY.dump_json(outcome.entries[0])).run, outcome.notifications


def test_a_branch_says_which_way_it_went_and_by_which_readings():
    run, _ = hear(
        entry("do[0]", "if", "else", tests=[judged("only[0]", False, COLD)]),
        entry("do[0].else[0]", "thing", actions=[0]),
    )
    branch, step = run.trace
    assert branch.explanation == (
        "It took the “else” branch, since this did not hold: The temperature of Weather is above "
        "20 °C (the temperature of Weather was 18 °C)."
    )
    assert branch.tests[0].description == "The temperature of Weather is above 20 °C."
    assert branch.tests[0].seen[0].thing_name == "Weather"
    assert (step.description, step.explanation, step.actions) == ("Turn off Lamp.", None, (0,))


def test_a_wait_says_what_ended_it():
    tests, fired = [judged("until[0]", False, DARK)], DARK | {"kind": "state"}
    run, _ = hear(
        entry("do[1]", "wait_for", "timed_out", tests=tests),
        entry("do[1]", "wait_for", "met", values=fired),
    )
    assert [it.explanation for it in run.trace] == [
        "The time ran out. This did not hold: Lamp is on (Lamp was off).",
        "The wait ended, since its state trigger fired (Lamp was off).",
    ]


def test_a_missing_reading_is_not_said_to_be_a_wrong_one():
    unknown = judged("only[0]", None, COLD | {"value": None})
    (branch,) = hear(entry("do[0]", "if", "else", tests=[unknown]))[0].trace
    assert "since this could not be told" in branch.explanation
    assert branch.explanation.endswith("(the temperature of Weather was not known).")


def test_a_nested_routines_entries_read_as_in_its_own_version_that_ran():
    child, gone = {"routineId": "child", "version": 4}, {"routineId": "child", "version": 3}
    tests = [judged("only[0]", False, DARK)]
    run, _ = hear(
        entry("do[2]", "routine", "entered", values=child, tests=[judged("only[0]", True)]),
        entry("do[2].do[0]", "if", "else", nested=child | {"path": "do[0]"}, tests=tests),
        entry("do[2].do[0]", "if", "else", nested=gone | {"path": "do[0]"}, tests=tests),
    )
    entered, branch, forgotten = run.trace
    assert entered.tests[0].description == "Only if the temperature of Weather is above 20 °C."
    assert branch.description == "If Lamp is on, wait 1 second."
    assert branch.explanation == (
        "It passed over these steps, since this did not hold: Lamp is on (Lamp was off)."
    )
    assert (forgotten.description, forgotten.tests[0].description) == (None, None)


def test_a_failed_condition_is_quoted_with_the_readings_of_all_inside_it():
    tests = [
        judged("only[0]", False),
        judged("only[0].of[0]", False, DARK),
        judged("only[0].of[1]", False, COLD),
    ]
    run, _ = hear(status="skipped", reason="condition_failed", steps=[], tests=tests, condition=0)
    assert run.explanation == (
        "Condition 1 did not hold: Only if Lamp is on or the temperature of Weather is above "
        "20 °C. Lamp was off and the temperature of Weather was 18 °C."
    )
    assert run.tests[1].description == "Lamp is on."


SOON = (NOW + timedelta(minutes=1)).isoformat()
SPARED = {"index": 4, "kind": "let", "reason": "stopped", "actions": [{"result": "not_started"}]}
STOP = entry("do[3]", "stop", "stopped", reason="stopped", values={"text": "Nobody home"})
LET = "It ended at “Let n be {{ 1 }}”."


@pytest.mark.parametrize(
    ("status", "reason", "trace", "expected"),
    [
        (
            "succeeded",
            None,
            [STOP],
            "It stopped early. A stop step ended it: “Nobody home”.",
        ),
        ("failed", "stopped", [STOP], "A stop step ended it: “Nobody home”."),
        (
            "succeeded",
            None,
            [entry("do[1]", "wait_for"), entry("do[1]", "wait_for", "timed_out", reason="stopped")],
            "It stopped early. The time ran out at “Wait up to 1 minute until Lamp is on”.",
        ),
        (
            "running",
            None,
            [entry("do[1]", "wait_for", endsAt=SOON)],
            "The hub is running it. It is at “Wait up to 1 minute until Lamp is on”.",
        ),
        (
            "failed",
            "value_unknown",
            [entry("do[4]", "let", "failed", reason="value_unknown", detail="hall.humidity")],
            f"{LET} It lacks a value that it needs (hall.humidity).",
        ),
        (
            "failed",
            "too_many_passes",
            [entry("do[4]", "let", "failed", reason="too_many_passes")],
            f"{LET} A loop was still going after 100 passes, so the run was ended. Edit it.",
        ),
        ("succeeded", None, [entry("do[4]", "notify")], "Its steps were done."),
        ("failed", "template_failed", [], "One of its templates failed. Edit the routine."),
        (
            "cancelled",
            "restarted",
            [],
            "The routine started again, and the new run took this one's place.",
        ),
        (
            "skipped",
            "already_running",
            [],
            "The routine was still running, and is set to ignore a start meanwhile.",
        ),
    ],
)
def test_a_run_says_how_it_ended_and_only_a_failure_notifies(status, reason, trace, expected):
    run, told = hear(*trace, status=status, reason=reason, steps=[DONE | {"endsAt": SOON}, SPARED])
    assert run.explanation == expected
    assert [it.text for it in told] == [f"“Night” failed. {expected}"] * (status == "failed")


def test_a_templates_fault_is_blamed_on_its_own_step_and_no_later_one():
    later = {"thingId": "lamp", "result": "not_started", "reason": "template_failed"}
    seen = [{"name": "now.hour", "value": 7}]
    run, _ = hear(
        entry("do[4]", "let", seen=seen),
        entry("do[4]", "let", "failed", reason="template_failed"),
        status="failed",
        reason="template_failed",
        steps=[DONE | {"actions": [later]}],
    )
    assert run.trace[0].explanation == "now.hour was 7."
    assert run.steps[0].actions[0].explanation == "The run ended before this step."


def reached(result, **more):
    action = {"target": "example.org", "result": result, **more}
    return {"index": 1, "kind": "http", "actions": [action]}


def test_an_accepted_request_claims_no_more_than_that():
    run, told = hear(steps=[DONE, reached("accepted", detail="HTTP 200")])
    assert run.explanation == (
        "Accepted: example.org. That means only that the other side took the request. "
        "Its other actions were done."
    )
    assert run.steps[1].actions[0].explanation.startswith("It was accepted (HTTP 200). That means")
    assert not told


def test_a_request_that_fails_is_named_by_its_target_with_the_hubs_detail():
    refused = reached("failed", reason="request_refused", detail="HTTP 401")
    run, _ = hear(status="failed", reason="request_refused", steps=[refused])
    assert run.explanation.startswith(
        "Failed: example.org. example.org refused the request (HTTP 4"
    )
    run, _ = hear(status="unconfirmed", steps=[reached("unconfirmed", reason="no_reply")])
    assert "device" not in run.steps[0].actions[0].advice


def test_whatever_a_hub_puts_in_a_trace_is_stored_small_readable_and_in_the_platforms_words():
    deep = json.loads("[" * 150 + "]" * 150)
    odd = entry(
        "do[0]",
        "if\0",
        values={"a": deep, "b\0": "x" * 5000},
        seen=[COLD | {"value": 10**400, "thingName": "Forged"}],
        actions=[-1, 0, 1],
        description="Forged",
        explanation="Forged",
        at="0001-01-01T00:00:00Z",
    )
    loop = [entry("do[0]", "if", "else", tests=[judged("only[0]", False, COLD)])] * 2200
    run, _ = hear(odd, *loop, entry(f"do[{'9' * 900}]", "stop", "stopped"))
    text = run.model_dump_json()
    assert "Forged" not in text and "\\u0000" not in text and "[" * 10 not in text
    assert (run.trace[0].at, run.trace[0].actions) == (NOW, (0,))
    assert (len(run.trace), run.trace[-1].kind) == (sanitizer.MAX_ENTRIES, "stop")
    assert len(text) < 2**21


def test_a_run_of_many_weeks_keeps_its_dates():
    began = NOW - timedelta(weeks=10)
    waits = [entry("do[1]", "wait_for", at=began + timedelta(weeks=n)) for n in range(10)]
    usual = {"id": "a", "routine_id": "r", "routine_version": 1, "cause": "state"}
    run = Run(**usual, status="succeeded", started_at=began, finished_at=NOW, trace=waits)
    assert sanitizer.screened(run, NOW) == run


def notice(**fields):
    return Notice(**{"id": "n", "routine_id": "r", "text": "Hi", "cause": "manual"} | fields)


def test_a_notice_names_its_cause_whichever_it_is():
    assert all(notices.message(notice(cause=it), "Night", None).text for it in Cause)


def test_a_computed_title_or_tag_is_made_one_short_line_and_an_empty_one_is_none():
    odd = notice(title=" Door\r\nBcc: x " + "y" * 900, tag=" front\tdoor ", number=7)
    title = notices.message(odd, "Night", None).title
    assert (title[:13], len(title)) == ("Door Bcc: x y", 200)
    assert notices.tag_use(odd, "hub", NOW) == notices.TagUse("front door", "hub", 7, NOW)
    blank = notice(text="", tag=" ", clear=True)
    assert (notices.message(blank, "Night", None), notices.tag_use(blank, "hub", NOW)) == (
        None,
    ) * 2


def test_a_routine_that_fails_by_the_minute_is_told_of_once_an_hour():
    def source(minute, cause="every", thing="lamp"):
        action = {"thing_id": thing, "result": "failed", "reason": "value_unknown"}
        run = Run(
            id=f"run{minute}",
            routine_id="r",
            routine_version=1,
            cause=cause,
            status="failed",
            finished_at=NOW + timedelta(minutes=minute),
            steps=[{"index": 0, "kind": "thing", "actions": [action]}],
        )
        return results.notification(run, results.UNKNOWN_ROUTINE).source_id

    assert len({source(minute) for minute in range(120)}) == 2
    assert source(0) != source(1, thing="spot")
    assert source(0, "button") != source(1, "button")
