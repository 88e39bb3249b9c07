"""`status` triggers: a thing is offline for the hub when it would be for the platform."""

import pytest

from hearthbeat_cli.demo import house_devices
from hearthbeat_cli.demo.house import House
from hearthbeat_hub.route import ReadFinished
from hearthbeat_model.thing_messages import Read
from tests.home_assistant import rig as assistant
from tests.hub.language import tell
from tests.hub.rig import NAMES, ON, T
from tests.hub.test_liveness_checks import Checked
from tests.hub.watching import NOTE, Home, on

MINUTE, HOUR, DAY = 60, 3600, 86_400
SAY = tell("{{ trigger.name }} {{ trigger.value }}")


def status(name, *, online, **options):
    return {"k": "status", "t": T[name], "online": online, **options}


def watching(name="porch", *, online=False, check_every=600, **options):
    either = status(name, online=False, **options), status(name, online=True)
    home = Home(on(*either, do=[SAY]), strict=False, check_every=check_every)
    home.connect(online)
    return home


def said(home):
    home.connect(True)
    return home.told()


def test_a_lamp_goes_and_returns_once_with_no_internet_across_a_restart():
    home = watching()
    home.control("porch", mode="dead")
    home.run(11 * MINUTE)
    home.restart(after=30, reboot=True)
    home.run(2 * MINUTE)
    home.control("porch", mode="ok")
    home.run(70)
    assert said(home) == ["porch offline", "porch online"]
    assert home.records("offline/") == []


def test_the_hub_and_the_platform_find_the_same_things_at_the_same_time():
    home = Checked(lamps=20, dead_seconds=10)
    names = ["porch", "plug", "kitchen_lamp"]
    home.install(on(*(status(name, online=False) for name in names)))
    dead = home.kill_lamps("porch", "plug")
    home.run_until_told(within=15 * MINUTE)
    home.run(MINUTE)
    assert set(home.offline) == dead
    fired = sorted(run.started_at.timestamp() - home.epoch for run in home.runs())
    assert fired == pytest.approx(sorted(home.offline.values()), abs=20)


def test_each_of_many_lamps_that_die_together_gets_its_run_on_a_narrow_radio():
    house = House([*house_devices.furnished(), *house_devices.lamps(20)], dead_seconds=10, slots=2)
    home, lamps = Home(house=house, check_every=600), [f"lamp_{n}" for n in range(20)]
    table = [[name, house.devices[name].ieee] for name in [*NAMES, *lamps]]
    when = [{"k": "status", "t": t, "online": False} for t in range(len(table))]
    home.install({"id": "r", "v": 1, "when": when, "do": [SAY]}, things=table)
    home.connect(False)
    for name in lamps[:12]:
        house.control(device=name, mode="dead")
    home.run(30 * MINUTE)
    assert sorted(said(home)) == sorted(f"{name} offline" for name in lamps[:12])


@pytest.mark.parametrize("misses", [1, 2])
def test_a_missed_read_or_two_is_not_offline(misses):
    def step(*events):
        outcomes.extend(it.outcome for it in events if isinstance(it, ReadFinished))
        Home.step(home, *events)

    home, outcomes = watching(online=True, check_every=0), []
    home.step = step
    home.control("porch", mode="dead")
    home.tell(Read(id="1", addresses=[home.house.devices["porch"].ieee], expires_at=home.date(5)))
    home.connect(False)
    while len(outcomes) < misses:
        home.run(0.5)
    home.control("porch", mode="ok")
    home.run(10 * MINUTE)
    assert (outcomes, said(home)) == (["no_answer"] * misses + ["state"], [])


def test_an_unanswered_command_finds_a_dead_lamp_at_once():
    home = watching(online=True, check_every=0)
    home.control("porch", mode="dead")
    home.command("porch", ON)
    home.run(30)
    assert home.told() == ["porch offline"]


@pytest.mark.parametrize("away", ["hub", "route"])
def test_an_outage_of_the_hub_or_the_route_makes_nothing_offline(away):
    both = [status(name, online=it) for name in ("porch", "window") for it in (True, False)]
    home = Home(on(*both), strict=False, check_every=600)
    home.run(MINUTE)
    if away == "hub":
        home.restart(after=2 * DAY, reboot=True)
    else:
        home.house.stop()
        home.run(DAY + HOUR)
        home.house.start()
    home.run(20 * MINUTE)
    assert home.runs() == []


def test_a_sleepy_sensor_is_offline_only_after_a_day_s_silence():
    home = watching("window", online=True, check_every=0)
    home.window(True, then=DAY - HOUR)
    assert home.runs() == []
    home.run(2 * HOUR)
    home.restart()
    home.run(HOUR)
    home.window(True)
    assert home.told() == ["window offline", "window online"]


@pytest.mark.parametrize("returns", [True, False])
def test_a_hold_that_ends_while_the_hub_is_off_waits_for_the_thing_to_be_asked(returns):
    home = watching(check_every=60, hold=10 * MINUTE)
    home.control("porch", mode="dead")
    home.run(5 * MINUTE)
    home.kill()
    home.control("porch", mode="ok" if returns else "dead")
    home.restart(after=8 * MINUTE)
    home.run(MINUTE)
    assert said(home) == ["porch online" if returns else "porch offline"]


def test_a_lamp_that_the_hub_has_found_to_be_on_a_wall_switch_fires_no_more():
    home = watching(check_every=60)
    for _ in range(3):
        home.control("porch", mode="dead")
        home.run(3 * MINUTE)
        home.control("porch", mode="ok", announce=True)
        home.run(MINUTE)
    assert said(home) == ["porch offline", "porch online"] * 2


def test_a_thing_that_was_offline_before_the_routine_was_saved_can_come_online():
    home = Checked(check_every=60)
    home.kill_lamps("porch")
    home.run(3 * MINUTE)
    home.install(on(status("porch", online=False), status("porch", online=True, id="back")))
    home.control("porch", mode="ok")
    home.run(2 * MINUTE)
    assert [run.trigger_id for run in home.runs()] == ["back"]


def test_home_assistant_s_unavailable_is_offline_unless_it_is_a_blip():
    rig = assistant.Rig()
    rig.assistant.add("switch.fan", "on")
    rig.start()
    rig.run(130)
    rig.install("switch.fan", {"k": "status", "online": False}, NOTE)
    rig.report("switch.fan", "unavailable", wait=20)
    rig.report("switch.fan", "on", wait=60)
    assert rig.ends() == []
    rig.report("switch.fan", "unavailable", wait=60)
    assert rig.ends() == ["succeeded"]
