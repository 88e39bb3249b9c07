"""How a run's trace is printed."""

from textwrap import dedent

from hearthbeat_cli.client import steps
from hearthbeat_cli.client.terminal import Terminal
from hearthbeat_model.routine import SavedRoutine
from hearthbeat_model.run import Run
from tests.client.paper import home_of

ON = {"thingId": "thing_0", "set": {"light.on": True}, "result": "confirmed"}


def entry(path, kind, **parts):
    return {"path": f"do[0]{path}", "kind": kind, "at": "2030-01-01T00:00:00Z", **parts}


def printed(capsys, trace, actions=()):
    step = {"index": 0, "kind": trace[0]["kind"], "actions": actions}
    about = {"routine_id": "r", "routine_version": 1, "cause": "manual", "status": "succeeded"}
    run = Run(id="a", **about, steps=[step], trace=trace)
    steps.show(Terminal(as_json=False), home_of(), SavedRoutine.model_construct(version=2), run)
    return dedent(capsys.readouterr().out).strip().splitlines()


def test_a_branch_shows_the_readings_that_decided_it_even_without_the_platforms_words(capsys):
    seen = [{"thingId": "var_0", "thingName": "Guests", "field": "variable.value", "value": False}]
    tests = [
        {"path": "only[0]", "held": False, "seen": seen},
        {"path": "only[1]", "seen": [{"name": "hall.temperature"}]},
    ]
    trace = [entry("", "if", outcome="else", tests=tests), entry(".else[0]", "http", actions=[0])]
    actions = [{"target": "a.example", "result": "accepted"}, ON | {"result": "not_started"}]
    assert printed(capsys, trace, actions) == [
        "1  if",
        "   → else",
        "     – not held   only[0]  Guests: off",
        "     ? not known  only[1]  hall.temperature: no reading",
        "     http",
        "       ✓ accepted  a.example",
        "   – not started  Lamp  on",
    ]


def test_a_loop_folds_the_passes_that_went_alike_and_never_one_that_failed(capsys):
    actions = [ON | {"result": "failed"} if n == 49 else ON for n in range(100)]
    trace = []
    for n in range(100):
        trace += (
            entry("", "repeat", outcome="pass", number=n + 1),
            entry(".do[0]", "thing", actions=[n]),
        )
    lines = [it.strip() for it in printed(capsys, trace, actions)]
    assert [it for it in lines if it[0] == "→"] == [
        "→ pass 1",
        "→ passes 2 to 48 went the same way",
        *(f"→ pass {n}" for n in (49, 50, 51)),
        "→ passes 52 to 99 went the same way",
        "→ pass 100",
    ]
    assert lines[lines.index("→ pass 50") + 2] == "✗ failed  Lamp  on"


def test_branches_that_ran_side_by_side_are_told_one_after_the_other(capsys):
    order = ((1, 0), (0, 0), (1, 1), (0, 1))
    inside = [entry(f".branches[{a}].do[{b}]", "wait", description=f"{a}{b}") for a, b in order]
    lines = [it.strip() for it in printed(capsys, [entry("", "parallel"), *inside])]
    assert lines[1:] == ["→ branch 1", "00", "01", "→ branch 2", "10", "11"]


def test_a_pass_shows_its_item(capsys):
    began = entry(
        "", "repeat", outcome="pass", number=1, values={"item": "é"}, explanation="Began."
    )
    assert printed(capsys, [began])[1].strip() == '→ pass 1: "é"'
