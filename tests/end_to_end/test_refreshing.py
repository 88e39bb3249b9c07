"""Refreshes against real Zigbee2MQTT. The porch lamp dies first and is looked at again last,
so that the other tests fill the minute until its recheck."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.end_to_end.household import household, when
from tests.support.processes import stop
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with household(tmp_path_factory.mktemp("home"), strict=False) as home:
        yield home


@pytest.fixture(scope="module")
def porch(home):
    """The lamp as it read when alive, and then when dead."""
    alive = conclusive(home, "porch")
    home.radio.control(device="porch", mode="dead")
    return alive, conclusive(home, "porch")


def conclusive(home, name):
    """On a starved machine a refresh may rightly run out of time and say nothing."""
    return wait_for(
        lambda: (found := home.refresh(name))["check"]["result"] != "inconclusive" and found
    )


def refresh_all(home):
    found = home.api.call("POST", f"/properties/{home.id}/refresh")["items"]
    return {thing["name"]: thing for thing in found}


def assert_nothing_is_marked(home):
    found = refresh_all(home)
    assert {e["check"]["result"] for e in found.values()} == {"inconclusive", "skipped"}
    assert {name for name, e in found.items() if e["unreachableSince"]} <= {"porch"}


def test_a_dead_lamp_is_offline_after_one_refresh_and_keeps_its_last_state(porch):
    alive, dead = porch
    assert (alive["status"], dead["status"], dead["connected"]) == ("online", "offline", False)
    assert dead["state"] == alive["state"] != {}
    reported = when(dead["stateUpdatedAt"])
    assert when(alive["stateUpdatedAt"]) <= reported < when(dead["unreachableSince"])


def test_the_motion_sensor_is_never_read(home):
    check = refresh_all(home)["motion"]["check"]
    assert (check["result"], check["reason"]) == ("skipped", "sleepy")
    wait_for(lambda: home.radio.gets("door"))
    assert home.radio.gets("motion") == 0


def test_a_lamp_that_misses_once_stays_online(home):
    conclusive(home, "hall/lamp")
    home.radio.control(device="hall/lamp", mode="dead")
    with ThreadPoolExecutor() as pool:
        refreshed = pool.submit(home.refresh, "hall/lamp")
        wait_for(lambda: home.radio.failures("hall/lamp"), interval=0.01)
        home.radio.control(device="hall/lamp", mode="ok")
    lamp = refreshed.result()
    assert (lamp["status"], lamp["unreachableSince"]) == ("online", None)


def test_a_refresh_with_the_hub_killed_marks_nothing(home):
    home.kill_hub()
    assert_nothing_is_marked(home)
    home.start_hub()
    home.until_reachable()


def test_a_refresh_with_zigbee2mqtt_frozen_marks_nothing(home):
    home.zigbee2mqtt.send_signal(signal.SIGSTOP)
    try:
        assert_nothing_is_marked(home)
    finally:
        home.zigbee2mqtt.send_signal(signal.SIGCONT)
    home.until_reachable()


def test_a_revived_lamp_returns_by_itself_at_a_recheck(home, porch):
    assert home.things()["porch"]["unreachableSince"] == porch[1]["unreachableSince"]
    home.radio.control(device="porch", mode="ok")
    wait_for(lambda: home.things()["porch"]["status"] == "online", timeout=140, interval=1)

    def told():
        notes = home.api.items(f"/properties/{home.id}/notifications")
        return [note["kind"] for note in notes if "porch" in note["text"]]

    wait_for(lambda: told() == ["recovered", "offline"])


def test_a_refresh_with_zigbee2mqtt_stopped_marks_nothing(home):
    stop(home.zigbee2mqtt)
    assert_nothing_is_marked(home)
