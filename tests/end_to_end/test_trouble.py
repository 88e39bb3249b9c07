"""Trouble in a home of real processes reaches the household without anyone asking."""

import signal

import pytest

from tests.end_to_end.household import household
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with household(tmp_path_factory.mktemp("home"), strict=False) as home:
        yield home


def command(home, name, wanted):
    return home.api.call("POST", f"/endpoints/{home.ids[name]}/commands", {"set": wanted})


def told(home, kind):
    return [n for n in home.api.items(f"/properties/{home.id}/notifications") if n["kind"] == kind]


def attention(home):
    return home.api.items(f"/properties/{home.id}/attention")


def test_no_unlock_waits_in_a_frozen_zigbee2mqtt_and_the_household_is_told_once(home):
    assert command(home, "door", {"lock.locked": True})["result"] == "confirmed"
    assert attention(home) == []
    home.zigbee2mqtt.send_signal(signal.SIGSTOP)
    try:
        assert command(home, "door", {"lock.locked": False})["result"] == "failed"
        [notice] = wait_for(lambda: told(home, "offline"), 120, interval=1)
        [item] = attention(home)
        pages = f"/devices/{home.device['id']}", f"/endpoints/{home.ids['porch']}"
        texts = [
            notice["text"],
            item["explanation"],
            *(home.api.read(p)["explanation"] for p in pages),
        ]
        assert all("Zigbee2MQTT" in text for text in texts), texts
        assert "offline" not in {thing["status"] for thing in home.things().values()}
    finally:
        home.zigbee2mqtt.send_signal(signal.SIGCONT)
    wait_for(lambda: told(home, "recovered"))
    home.until_reachable()
    assert (len(told(home, "offline")), len(told(home, "recovered"))) == (1, 1)
    assert (attention(home), home.writes("door")) == ([], ["lockDoor"])


def test_a_command_that_gets_no_answer_has_the_lamp_found_offline(home):
    home.radio.control(device="porch", mode="dead")
    assert command(home, "porch", {"light.on": True})["result"] == "unconfirmed"
    [item] = wait_for(lambda: attention(home))
    assert (item["name"], item["reason"]) == ("porch", "offline")
