"""Inventory, states, reads and direct commands: the hub's side of the `things` channel."""

import pytest

from hearthbeat_cli.demo import house_devices
from hearthbeat_cli.demo.house import House
from hearthbeat_model.thing_messages import (
    CommandAnswer,
    Inventory,
    Read,
    ReadAnswer,
    Resync,
    States,
)
from tests.hub.rig import LOCK, OFF, ON, Rig


def reports(rig, name):
    address = rig.house.devices[name].ieee
    return [r for states in rig.of(States) for r in states.reports if r.address == address]


def silent(rig):
    told = {address for states in rig.of(States) for address in states.silent}
    return {name for name, device in rig.house.devices.items() if device.ieee in told}


def read(rig, *names, seconds=5):
    addresses = {rig.house.devices[name].ieee: name for name in names}
    rig.heard.clear()
    rig.tell(Read(id="read", addresses=tuple(addresses), expires_at=rig.date(seconds)))
    rig.run(5)
    return {addresses[r.address]: r for answer in rig.of(ReadAnswer) for r in answer.results}


def test_a_large_home_comes_in_parts_and_every_lamp_shows_its_state():
    rig = Rig(house=House(house_devices.furnished() + house_devices.lamps(500), strict=True))
    parts = rig.of(Inventory)
    assert [part.part for part in parts] == list(range(parts[0].parts))
    assert sum(len(part.things) for part in parts) == 511
    assert max(len(message.encode()) for message in rig.heard) < 32 * 1024
    lamps = {r.address for s in rig.of(States) for r in s.reports if "light.on" in r.state}
    assert len(lamps) == 503


def test_the_inventory_repeats_until_it_is_stored_and_states_wait_for_it():
    rig = Rig()
    rig.acknowledging = False
    rig.heard.clear()
    rig.house.join(house_devices.lamp("new"))
    rig.run(10)
    assert (len(rig.of(Inventory)), rig.of(States)) == (3, [])
    rig.acknowledging = True
    rig.run(600)
    assert (len(rig.of(Inventory)), len(reports(rig, "new"))) == (4, 1)


def test_a_report_held_through_an_outage_and_a_restart_carries_its_age():
    rig = Rig()
    rig.connect(False)
    rig.report("window", contact=False)
    rig.report("window", temperature=7)
    rig.restart(after=3600, reboot=True)
    rig.connect(True)
    rig.restart()
    [report] = reports(rig, "window")
    assert report.state == {"sensor.open": True, "sensor.temperature": 7}
    assert report.age_ms == pytest.approx(3600_500, abs=50)


def test_news_that_comes_while_a_batch_is_unstored_is_not_lost():
    rig = Rig()
    rig.acknowledging = False
    rig.report("window", temperature=7)
    rig.report("window", temperature=8)
    rig.acknowledging = True
    rig.run(60)
    assert [r.state["sensor.temperature"] for r in reports(rig, "window")] == [7, 7, 8]


def test_a_resync_gives_everything_again_with_its_real_age():
    rig = Rig()
    rig.run(100)
    rig.heard.clear()
    rig.tell(Resync())
    [report] = reports(rig, "porch")
    assert (len(rig.of(Inventory)), report.state["light.on"]) == (1, False)
    assert report.age_ms > 100_000


def test_a_sleepy_thing_is_silent_only_after_a_day_of_listening():
    rig = Rig()
    rig.run(12 * 3600)
    rig.report("motion", battery=50)
    rig.restart(after=3 * 86400, reboot=True)
    rig.control(running=False)
    rig.run(86400)
    rig.control(running=True)
    rig.run(11.9 * 3600)
    assert silent(rig) == set()
    rig.run(0.5 * 3600)
    assert silent(rig) == {"remote", "leak", "window"}


def test_a_read_tells_a_miss_from_every_other_way_of_not_answering():
    rig = Rig()
    rig.control("porch", mode="dead")
    found = read(rig, "porch", "plug", "motion")
    outcomes = {name: result.outcome for name, result in found.items()}
    assert outcomes == {"porch": "no_answer", "plug": "state", "motion": "refused"}
    assert found["plug"].state == {"switch.on": False}
    assert read(rig, "porch", seconds=-1)["porch"].reason == "expired"
    rig.control(running=False)
    assert read(rig, "porch")["porch"].outcome == "provider_down"


def test_a_jam_shows_in_the_lock_s_state_until_it_moves():
    rig = Rig()
    rig.report("door", lock_state="not_fully_locked")
    rig.run(10)
    assert reports(rig, "door")[-1].state == {"lock.jammed": True}
    assert read(rig, "door")["door"].state == {"lock.jammed": True}
    rig.report("door", lock_state="locked")
    assert reports(rig, "door")[-1].state == {"lock.locked": True, "lock.jammed": False}


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize(
    ("mode", "result"), [("ok", "confirmed"), ("ignore", "failed"), ("dead", "unconfirmed")]
)
def test_a_command_has_its_true_answer_before_the_platform_stops_waiting(strict, mode, result):
    rig = Rig(strict=strict)
    rig.control("porch", mode=mode)
    assert rig.outcome("porch", {"light.on": "toggle"})[0] == result
    assert rig.sent("porch") == [{"state": "ON"}]


def test_a_command_is_carried_out_once_even_across_a_kill():
    rig = Rig()
    command = rig.command("porch", ON)
    rig.tell(command)
    rig.restart()
    rig.tell(command)
    rig.run(100)
    assert [answer.result for answer in rig.of(CommandAnswer)] == ["unconfirmed"]
    rig.tell(command)
    assert len(rig.sets) == 1


def test_a_command_that_comes_late_or_waits_too_long_is_dropped():
    rig = Rig()
    assert rig.outcome("porch", OFF, seconds=-1) == ("failed", "expired")
    rig.control("door", mode="ignore")
    rig.command("door", LOCK, 15)
    assert rig.outcome("door", LOCK, 5) == ("failed", "expired")
    rig.run(60)
    assert len(rig.sets) == 1


def test_a_cover_that_is_still_on_its_way_has_not_failed():
    rig = Rig()
    rig.control("blind", mode="ignore")
    assert rig.outcome("blind", {"cover.position": 0}) == ("unconfirmed", "still_moving")
