import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.end_to_end.household import household
from tests.support.processes import stop
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with household(tmp_path_factory.mktemp("home"), strict=False) as home:
        yield home


def refresh_all(home):
    found = home.api.call("POST", f"/properties/{home.id}/refresh")["items"]
    return {endpoint["name"]: endpoint for endpoint in found}


def assert_nothing_is_marked(home):
    found = refresh_all(home)
    assert {endpoint["check"]["result"] for endpoint in found.values()} == {
        "inconclusive",
        "skipped",
    }
    assert [name for name, endpoint in found.items() if endpoint["unreachableSince"]] == []


def test_the_motion_sensor_is_never_read(home):
    before = home.radio.commands("motion")
    found = refresh_all(home)
    assert (found["door"]["status"], found["motion"]["check"]["result"]) == ("online", "skipped")
    assert home.radio.commands("motion") == before


def test_a_lamp_that_misses_once_stays_online(home):
    home.radio.control(device="hall/lamp", mode="dead")
    asked = len(home.radio.commands("hall/lamp"))
    with ThreadPoolExecutor() as pool:
        refreshed = pool.submit(home.refresh, "hall/lamp")
        wait_for(lambda: home.radio.commands("hall/lamp")[asked:], interval=0.01)
        with pytest.raises(TimeoutError):
            refreshed.result(0.5)
        home.radio.control(device="hall/lamp", mode="ok")
    assert (refreshed.result()["status"], refreshed.result()["unreachableSince"]) == (
        "online",
        None,
    )


def test_a_dead_lamp_keeps_its_last_state_and_returns_by_itself(home):
    alive = home.refresh("porch")
    home.radio.control(device="porch", mode="dead")
    dead = home.refresh("porch")
    assert (dead["status"], dead["connected"]) == ("offline", False)
    assert dead["state"] == alive["state"] != {}
    assert alive["stateUpdatedAt"] <= dead["stateUpdatedAt"] < dead["unreachableSince"]
    home.radio.control(device="porch", mode="ok")
    wait_for(lambda: home.endpoints()["porch"]["status"] == "online", timeout=100, interval=1)
    path = f"/properties/{home.id}/notifications"
    wait_for(lambda: [n["kind"] for n in home.api.items(path)] == ["recovered", "offline"])


def test_a_refresh_with_the_hub_killed_marks_nothing(home):
    home.kill_hub()
    assert_nothing_is_marked(home)
    home.start_hub()
    home.until_reachable()


def test_a_refresh_with_zigbee2mqtt_frozen_or_stopped_marks_nothing(home):
    home.zigbee2mqtt.send_signal(signal.SIGSTOP)
    try:
        assert_nothing_is_marked(home)
    finally:
        home.zigbee2mqtt.send_signal(signal.SIGCONT)
    stop(home.zigbee2mqtt)
    assert_nothing_is_marked(home)
