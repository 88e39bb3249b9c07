from datetime import UTC, datetime, timedelta

import pytest

from tests.end_to_end.household import household, results, when
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with household(tmp_path_factory.mktemp("home"), strict=False) as home:
        yield home


def test_a_scheduled_routine_fires_after_a_hub_restart_with_no_platform(home):
    at = {"kind": "time", "at": f"{datetime.now(UTC) + timedelta(seconds=20):%H:%M:%S}"}
    routine = home.routine(home.step("hall/lamp", {"light.on": True}), when=[at])
    home.kill_hub()
    home.platform.stop()
    assert home.writes("hall/lamp") == []
    home.start_hub()
    assert wait_for(lambda: home.writes("hall/lamp")) == ["on"]
    home.platform.start()
    [run] = home.history(routine, 1)
    assert (run["cause"], results(run)) == ("time", ["confirmed"])


def test_a_kill_inside_a_wait_repeats_nothing_and_the_wait_keeps_its_end(home):
    home.until_reachable()
    on, off = (home.step("porch", {"light.on": on}) for on in (True, False))
    id = home.run(home.routine(on, {"kind": "wait", "seconds": 16}, off))
    wait_for(lambda: "confirmed" in results(home.api.read(f"/runs/{id}")))
    home.kill_hub()
    wait_for(lambda: home.hub_status() == "offline")
    home.start_hub()
    wait_for(lambda: home.hub_status() == "online")
    back = datetime.now(UTC)
    run = home.api.finished(id)
    assert (run["status"], home.writes("porch")) == ("succeeded", ["on", "off"])
    began, ended = (when(step["startedAt"]) for step in run["steps"][1:])
    due = began + timedelta(seconds=16)
    # A wait that began again at the restart would end about 10 s later.
    assert due - timedelta(seconds=0.1) < ended < max(due, back) + timedelta(seconds=6)


def test_a_jammed_lock_gets_one_motor_write_however_often_it_is_asked(home):
    home.until_reachable()
    home.radio.control(device="door", mode="jam")
    routine = home.routine(home.step("door", {"lock.locked": True}))
    first = home.api.finished(home.run(routine))
    home.radio.control(device="door", report={"batteryPercentageRemaining": 150})
    home.kill_hub()
    home.start_hub()
    home.until_reachable()
    second = home.api.finished(home.run(routine))
    path = f"/endpoints/{home.ids['door']}/commands"
    direct = home.api.call("POST", path, {"set": {"lock.locked": True}})
    assert [*results(first), *results(second), direct["result"]] == ["jammed"] * 3
    assert home.writes("door") == ["lockDoor"]


def test_five_manual_runs_on_a_busy_hub_finish_in_order_across_a_platform_restart(home):
    home.until_reachable()
    blocker = home.run(home.routine({"kind": "wait", "seconds": 3600}))
    routine = home.routine(
        home.step("plug", {"switch.on": "toggle"}), {"kind": "wait", "seconds": 1}
    )
    ids = [home.run(routine) for _ in range(5)]
    home.platform.kill()
    home.platform.start()
    assert [home.api.read(f"/runs/{id}")["status"] for id in ids] == ["queued"] * 5
    home.api.call("POST", f"/runs/{blocker}/cancel")
    runs = [home.api.finished(id) for id in ids]
    assert [run["status"] for run in runs] == ["succeeded"] * 5
    assert sorted(runs, key=lambda run: when(run["startedAt"])) == runs
    assert home.writes("plug") == ["on", "off", "on", "off", "on"]


def test_the_largest_routines_install_and_run(home):
    home.until_reachable()
    lamps = ("hall/lamp", "Küche Lampe", "porch")

    def steps(count):
        return [home.step(lamps[n % 3], {"light.brightness": n % 100 + 1}) for n in range(count)]

    path = f"/properties/{home.id}/routines"
    for number in range(99):
        home.api.call("POST", path, {"name": f"おやすみなさい、照明その{number}", "do": steps(5)})
    last = home.api.new_routine(home.id, name="おはようございます", do=steps(5))
    longest = home.routine(*steps(255))
    assert all(routine["executable"] for routine in home.api.items(path))
    for routine, count in ((longest, 255), (last, 5)):
        run = home.api.finished(home.run(routine))
        assert (run["status"], len(results(run))) == ("succeeded", count)
