"""Two runs that nest the same routine."""

import pytest

from tests.hub.language import OPEN, dim, home, levels, move_window, story, tell, told
from tests.hub.rig import routine, wait

CHILD = routine(dim(10), wait(1), dim(15), wait(20), dim(20), id="child", when=[])


def overlapping(if_running):
    """The second run reaches the child 5 s after the first has."""
    nest = {"k": "routine", "id": "child", "ifRunning": if_running}
    first = routine(nest, tell("first"), id="first", when=[OPEN])
    second = routine(wait(5), nest, tell("second"), id="second", when=[OPEN])
    rig = home(wait(1), others=[first, second, CHILD])
    move_window(rig, False)
    move_window(rig, True)
    rig.run(60)
    return rig


@pytest.mark.parametrize(
    ("if_running", "sent", "order"),
    [
        (None, [10, 15, 10, 15, 20], ["first", "second"]),
        ("ignore", [10, 15, 20], ["second", "first"]),
        ("restart", [10, 15, 10, 15, 20], ["first", "second"]),
    ],
)
def test_both_runs_go_on_past_a_routine_that_is_already_running(if_running, sent, order):
    rig = overlapping(if_running)
    assert (levels(rig), told(rig)) == (sent, order)
    assert [run.status for run in rig.runs()] == ["succeeded"] * 2
    # A run that was in the routine to its end took 21 s.
    took = [(run.finished_at - run.started_at).total_seconds() for run in rig.runs()]
    assert sum(it > 20 for it in took) == (1 if if_running else 2)


@pytest.mark.parametrize(
    ("if_running", "line", "reason"),
    [("ignore", "do[1] skipped", "already_running"), ("restart", "do[0] stopped", "restarted")],
)
def test_the_run_that_gave_way_says_so_and_blames_no_condition(if_running, line, reason):
    run = overlapping(if_running).runs()[0]
    assert run.trace[story(run).index(line)].reason == reason
    assert not any(step.reason or step.skipped for step in run.steps)
