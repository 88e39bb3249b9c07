"""A `routine` step with `ifRunning`, on the platform."""

from hearthbeat_model.features import Feature
from tests.routines.house import call, compiled, define, write

CHILD = define(write("lamp"), id="child")
PARENT = define(call("child") | {"ifRunning": "Ignore"})


def test_only_a_hub_that_would_heed_it_is_given_it():
    older = tuple(it for it in Feature if it is not Feature.IF_RUNNING)
    obstacles = [
        compiled(CHILD, parent, features=features).assessments["r"].obstacle
        for parent in (PARENT, define(call("child")))
        for features in (older, tuple(Feature))
    ]
    assert obstacles == ["hub_too_old", None, None, None]


def test_a_step_without_it_reads_as_released_programs_know_it():
    [step] = define(call("child")).routine.model_dump(mode="json")["do"]
    assert step == {"kind": "routine", "routineId": "child"}
