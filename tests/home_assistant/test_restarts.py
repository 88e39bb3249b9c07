"""When routines hear that Home Assistant has started."""

import pytest

from hearthbeat_hub.home_assistant.restarts import STARTED
from tests.home_assistant.rig import LAMP, Rig


def dated(rig, *ahead):
    for state, seconds in zip(rig.assistant.states.values(), ahead, strict=True):
        state["last_changed"] = rig.date(seconds).isoformat()


def starts(rig):
    return [it.event for it in rig.driver.events.take()].count(STARTED)


@pytest.fixture
def rig():
    rig = Rig()
    rig.assistant.add("sensor.power", "1")
    dated(rig, -7200, -7200)
    rig.start()
    rig.driver.events.want([STARTED])
    return rig


@pytest.mark.parametrize(
    ("ahead", "heard"),
    [((0, 5), 1), ((-7300, 0), 0), ((-3600, 0), 0)],
    ids=["a restart", "a dropped connection", "a restart long ago"],
)
def test_a_start_that_came_while_the_hub_was_not_connected(rig, ahead, heard):
    rig.disconnect()
    dated(rig, *ahead)
    rig.connect()
    assert starts(rig) == heard
    rig.disconnect()
    rig.connect()
    assert starts(rig) == 0


def test_its_own_event_is_told_once_when_the_things_can_be_reached(rig):
    rig.disconnect()
    rig.assistant.phase = "STARTING"
    rig.connect()
    rig.assistant.fire(STARTED)
    rig.run(2)
    assert starts(rig) == 0
    rig.assistant.phase = "RUNNING"
    rig.run(2)
    assert (starts(rig), rig.command(LAMP, {"light.on": True})[0]) == (1, "confirmed")
