"""Conditions, branches, loops and the trace."""

import pytest

from hearthbeat_hub.core.runs.report import LARGEST_REPORT
from hearthbeat_model.run_messages import Cancel, RunReport
from tests.hub.language import (
    OPEN,
    computed,
    dim,
    group,
    home,
    if_,
    let,
    levels,
    move_window,
    parallel,
    repeat,
    story,
    tell,
    told,
    truth,
    until,
)
from tests.hub.rig import (
    ON,
    PRESS,
    Rig,
    T,
    reading,
    reasons,
    results,
    routine,
    wait,
    write,
)

YES, NO = truth("true"), truth("false")
STOP = {"k": "stop"}
CHILD = {"k": "routine", "id": "child"}


@pytest.mark.parametrize(("opened", "taken", "level"), [(True, "then", 10), (False, "else", 20)])
def test_a_run_shows_the_branch_that_it_took_and_the_reading_that_decided(opened, taken, level):
    rig = home(if_(OPEN, [dim(10)], [dim(20)]))
    move_window(rig, opened)
    run = rig.result()
    assert (story(run), levels(rig)) == ([f"do[0] {taken}", f"do[0].{taken}[0]"], [level])
    [test] = run.trace[0].tests
    assert (test.path, test.held, test.seen[0].value) == ("only[0]", opened, opened)
    assert (run.status, results(run), run.trace[1].actions) == ("succeeded", ["confirmed"], (0,))


def test_a_plain_routine_reports_no_trace():
    rig = Rig(routine(dim(10), wait(1), only=[reading("porch", "light.on", False)]))
    rig.result()
    assert not any(b"trace" in it.encode() or b"tests" in it.encode() for it in rig.of(RunReport))


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        (group("not", OPEN), False),
        (group("not", group("not", OPEN)), False),
        (group("not", truth("window.open")), False),
        (group("any", OPEN, YES), True),
        (group("any", OPEN, NO), False),
        (group("not", group("any", OPEN, NO)), False),
        (group("not", group("all", OPEN, NO)), True),
        (group("all", YES, OPEN), False),
        (group("not", NO, NO), True),
        (group("not", NO, YES), False),
        (truth("window.open | default(true)"), True),
    ],
)
def test_a_missing_reading_fails_a_test_unless_the_others_decide_it(condition, holds):
    run = home(dim(10), only=[condition]).result()
    assert (run.status, run.tests[0].held is True) == ("succeeded" if holds else "skipped", holds)


@pytest.mark.parametrize("where", ["only", "if", "while", "until"])
def test_a_faulty_template_fails_the_run_and_picks_no_branch(where):
    bad = truth("1 / 0 > 'a' + 1")
    steps = {
        "if": if_(bad, [dim(1)], [dim(2)]),
        "while": repeat(dim(1), **{"while": [bad]}),
        "until": until(bad),
    }
    rig = home(steps.get(where, dim(3)), dim(4), only=[bad] * (where == "only"))
    run = rig.result()
    assert (run.status, run.reason, rig.sets) == ("failed", "template_failed", [])
    assert run.detail or run.trace[-1].detail


@pytest.mark.parametrize(
    ("at", "rise", "down", "up"),
    [
        ("08:00", 0, 0, False),  # The sun rises at 08:05 and sets at 16:05.
        ("08:00", -30, 0, True),
        ("08:20", 30, 0, False),
        ("08:40", 30, -30, True),
        ("15:45", 30, -30, False),
        ("15:45", 30, 0, True),
        ("16:20", 0, 30, True),
        ("16:40", -30, 30, False),
        ("12:00", -700, 700, True),
        ("12:00", 300, -300, False),
        ("23:00", 300, -300, False),
        ("12:00", 300, 300, False),
    ],
)
def test_offsets_move_what_counts_as_sunrise_and_sunset(at, rise, down, up):
    only = [{"k": "sun", "up": True, "rise": rise, "set": down}]
    run = Rig(routine(dim(10), only=only), at=f"2027-01-04T{at}Z").result()
    assert (run.status == "succeeded") == up


def test_a_trigger_condition_knows_what_started_the_run():
    rig = home(if_({"k": "trigger", "id": "Up"}, [dim(10)], [dim(20)]))
    assert rig.result(trigger_id="up").trigger_id == "up"
    rig.result()
    assert levels(rig) == [10, 20]


def test_a_step_that_reads_what_the_run_has_just_written_sees_the_new_value():
    add = write("count", {"variable.value": {"by": 1}})
    lit = if_(reading("porch", "light.on", True), [tell("lit {{ count.value }}")], [tell("dark")])
    rig = home(write("porch", ON), add, add, lit)
    assert rig.result().status == "succeeded"
    assert told(rig) == ["lit 2"]


def test_a_nested_routine_is_judged_by_a_variable_that_its_parent_has_just_set():
    child = routine(dim(10), id="child", only=[reading("count", "variable.value", 5)])
    rig = Rig(routine(write("count", {"variable.value": 5}), CHILD), child)
    rig.hold("count", 0, type="number")
    assert results(rig.result()) == ["confirmed", "confirmed"]


def test_writes_merge_inside_a_branch_and_past_a_let_and_not_into_a_branch():
    rig = home(dim(10), if_(YES, [dim(20), let(a=30), dim("a")]), dim(40))
    assert results(rig.result())[1:] == ["superseded", "superseded", "confirmed"]
    assert levels(rig) == [10, 40]


@pytest.mark.parametrize(
    ("bound", "level", "expected"),
    [
        ({"times": 3}, "repeat.index * 10", [10, 20, 30]),
        ({"times": computed("count.value")}, "10", []),
        ({"each": [15, computed("5 * 5")]}, "repeat.item", [15, 25]),
        ({"each": computed("[7, 9]")}, "repeat.item + repeat.index", [8, 11]),
        ({"while": [truth("porch.brightness < 70")]}, "porch.brightness + 10", [60, 70]),
        ({"while": [truth("repeat.index < 3")]}, "repeat.index", [1, 2]),
    ],
)
def test_a_loop_makes_each_pass(bound, level, expected):
    rig = home(repeat(dim(level), **bound), tell("after"))
    run = rig.result()
    assert (run.status, levels(rig), told(rig)) == ("succeeded", expected, ["after"])
    assert (run.trace[-2].outcome, run.trace[-2].number) == ("done", len(expected))


def test_an_inner_loop_has_its_own_index_and_starts_afresh():
    inner = repeat(tell("{{ outer }}.{{ repeat.index }}"), times=computed("repeat.index"))
    rig = home(
        repeat(let(outer=computed("repeat.index")), inner, tell("{{ repeat.index }}!"), times=2)
    )
    rig.result()
    assert told(rig) == ["1.1", "1!", "2.1", "2.2", "2!"]


def test_a_loop_that_never_ends_is_paced_fails_by_itself_and_delays_no_other_run():
    other = routine(write("plug", {"switch.on": True}), id="other", when=[PRESS])
    rig = home(repeat(let(a=1), **{"while": [YES]}), dim(10), others=[other])
    rig.offer()
    rig.run(5)
    pressed = rig.time
    rig.press()
    assert rig.sets[0][0] - pressed < 0.1
    rig.run(60)
    run = rig.runs()[-1]
    assert (run.status, run.reason, results(run)) == ("failed", "too_many_passes", ["not_started"])
    assert (run.finished_at - run.started_at).total_seconds() == pytest.approx(25, abs=0.1)


def test_loops_inside_loops_end_with_a_report_that_the_broker_takes():
    long = let(**{f"v{n}": computed(f"'é' * 119 ~ {n}") for n in range(2)})
    rig = home(repeat(repeat(long, times=100), times=100))
    run = rig.result(within=200)
    assert (run.status, run.reason, run.trace[-1].reason) == ("failed", *["run_too_long"] * 2)
    assert run.trace_cut + len(run.trace) == 1001
    assert max(len(report.encode()) for report in rig.of(RunReport)) <= LARGEST_REPORT


def test_a_loop_of_actions_that_fail_at_length_ends_with_a_report_that_the_broker_takes():
    wrong = {"light.brightness": computed("'😀' * 200")}
    rig = home(repeat({"k": "room", "w": [[[T["porch"]] * 30, wrong]]}, times=15))
    run = rig.result()
    assert max(len(report.encode()) for report in rig.of(RunReport)) <= LARGEST_REPORT
    assert results(run) == ["failed"] * 450 and "😀" in run.steps[0].actions[0].detail


def test_branches_run_side_by_side_and_the_next_step_waits_for_all():
    rig = home(parallel([wait(5), dim(10)], [dim(20), wait(9), dim(30)]), dim(40, "hall/lamp"))
    began = rig.time
    assert rig.result().status == "succeeded"
    assert [round(at - began) for at, *_ in rig.sets] == [0, 5, 9, 9]
    assert levels(rig) == [20, 10, 30]


def test_a_failed_barrier_ends_its_branch_and_what_follows_and_lets_the_others_finish():
    rig = home(parallel([dim(10, confirm=True), tell("a")], [wait(50), tell("b")]), dim(20))
    rig.control("porch", mode="dead")
    run = rig.result(within=100)
    assert (told(rig), reasons(run)[-1], levels(rig)) == (["b"], "barrier_failed", [10])


def test_a_stop_ends_the_routine_well_and_every_branch_with_it():
    rig = home(parallel([wait(2), dim(10), STOP], [wait(50), dim(20)]), dim(30))
    run = rig.result(within=10)
    assert (run.status, results(run), run.steps[1].reason) == (
        "succeeded",
        ["confirmed"],
        "stopped",
    )
    rig.run(100)
    assert levels(rig) == [10]


@pytest.mark.parametrize("fail", [False, True])
def test_a_nested_routine_s_stop_returns_to_its_parent_unless_it_fails(fail):
    stop = STOP | {"fail": fail, "text": "Enough"}
    child = routine(parallel([wait(9), tell("late")], [stop]), tell("no"), id="child")
    rig = home(CHILD, dim(10), others=[child])
    run = rig.result()
    expected = ("failed", ["not_started"]) if fail else ("succeeded", ["confirmed"])
    assert (run.status, results(run), told(rig)) == (*expected, [])
    [entry] = [entry for entry in run.trace if entry.kind == "stop"]
    assert (entry.path, entry.values) == ("do[0].do[0].branches[1].do[0]", {"text": "Enough"})
    assert (entry.nested.routine_id, entry.nested.path) == ("child", "do[0].branches[1].do[0]")


@pytest.mark.parametrize("awaited", ["result", "readiness"])
def test_a_stop_beside_a_barrier_does_not_let_the_parent_past_it(awaited):
    ready = {"t": [T["speaker"]], "text": "Ready", "wait": True}
    coffee = write("coffee", {"coffee_machine.power": True}, ready=ready)
    barrier = dim(10, confirm=True) if awaited == "result" else coffee
    child = routine(parallel([wait(1), STOP], [barrier]), id="child")
    rig = home(CHILD, dim(20, "hall/lamp"), others=[child])
    rig.effects = lambda it: {"result": "confirmed"} if it.operation.kind == "set" else None
    rig.control("porch", mode="dead")
    assert (reasons(rig.result())[-1], levels(rig, "hall/lamp")) == ("barrier_failed", [])


def test_a_nested_routine_s_values_are_its_own():
    child = routine(let(a="child"), until(NO, s=1), tell("{{ a }}"), id="child")
    rig = home(let(a="parent"), until(YES), CHILD, tell("{{ a }} {{ wait.met }}"), others=[child])
    rig.result()
    assert told(rig) == ["child", "parent true"]


def test_a_cancel_lists_what_was_sure_to_come_and_not_what_a_branch_might_have_held():
    rig = home(if_(YES, [wait(50), dim(10)], [dim(20)]), if_(YES, [dim(30)]), dim(40))
    offer = rig.offer()
    rig.run(1)
    rig.tell(Cancel(run_id=offer.run_id))
    [run] = rig.runs()
    undone = [it.set["light.brightness"] for step in run.steps for it in step.actions]
    assert (undone, set(results(run))) == ([10, 40], {"not_started"})


def test_deleting_a_routine_that_a_branch_ahead_would_run_cancels_the_run():
    parent = routine(wait(50), if_(YES, [CHILD]))
    rig = Rig(parent, routine(dim(10), id="child"))
    rig.offer()
    rig.install(routine(wait(50)) | {"v": 2})
    assert rig.ends() == ["routine_deleted"]
