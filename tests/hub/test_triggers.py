"""Triggers on times, the sun, buttons and readings."""

from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from importlib.resources import files
from zoneinfo import ZoneInfo

import pytest

from hearthbeat_cli.demo import house, house_devices
from hearthbeat_hub.core.triggers.schedule import Schedule
from hearthbeat_hub.core.triggers.subscriber import Subscriber
from hearthbeat_hub.core.turn import Now, Turn
from hearthbeat_hub.route import Reported
from hearthbeat_model.installed import At, InstalledSet
from hearthbeat_model.readings import ALARMS
from hearthbeat_model.run_messages import Notice, RunReport
from tests.hub.rig import ON, PRESS, Rig, T, daily, reading, routine, wait, write

NOTE = {"k": "notify", "text": "It happened"}
OPENS = reading("window", "sensor.open", True)


def flap(rig):
    rig.report("window", contact=True)
    rig.report("window", contact=False)


def test_a_daily_trigger_fires_once_per_local_date_all_year_in_every_zone():
    start, end = (datetime(*day, tzinfo=UTC).timestamp() for day in [(2026, 12, 30), (2028, 1, 3)])
    times = [time(0, 0), time(1, 30), time(2, 15), time(3, 15), time(23, 30)]
    year = [date(2027, 1, 1) + timedelta(days=n) for n in range(365)]
    # Names that share a file are the same zone.
    data = files("tzdata")
    names = data.joinpath("zones").read_text().split()
    zones = {data.joinpath("zoneinfo", name).read_bytes(): name for name in names}
    assert len(zones) > 300
    for zone in zones.values():
        info, dates = ZoneInfo(zone), {}
        offsets = {datetime(2027, month, 20, tzinfo=info).utcoffset() for month in range(1, 13)}
        turn = Turn({}, Now(start, 0), "", 0)

        def fired(at, _, turn=turn, info=info, dates=dates):
            moment = datetime.fromtimestamp(turn.wall, info)
            # Nuuk skips the hour before midnight, so its 23:30 comes as the next day begins.
            dates.setdefault(at, []).append(moment.toordinal() - (moment.time() < at))
            return True

        home = InstalledSet(
            protocol=2, version=1, property_id="p", epoch=1, zone=zone, latitude=0, longitude=0
        )
        # A time is in a skipped or repeated hour when its two readings differ.
        tried = [
            at
            for at in (times if len(offsets) > 1 else [])
            for day in year
            if info.utcoffset(moment := datetime.combine(day, at))
            != info.utcoffset(moment.replace(fold=1))
        ]
        tried = set(tried or times[:1])
        schedule = Schedule(turn, None, None, {})
        for at in tried:
            schedule.follow(Subscriber(at, home, None, partial(fired, at)), [At(k="time", at=at)])
        while start + (due := turn.next_due()) < end:
            turn.set_time(Now(start + due, due))
            turn.settle()
        for at in tried:
            assert dates[at] == list(range(dates[at][0], dates[at][-1] + 1)), (zone, at)
            assert len(dates[at]) > 365


@pytest.mark.parametrize(("late", "end"), [(590, "succeeded"), (610, "missed")])
def test_an_occurrence_missed_through_downtime_runs_only_within_ten_minutes(late, end):
    rig = Rig(routine(write("porch", ON), when=[daily("13:00")]))
    rig.online = False
    rig.kill()
    rig.run_until("2027-01-04T13:00Z")
    rig.restart(after=late, reboot=True)
    rig.run(60)
    rig.restart()
    rig.connect(True)
    assert rig.ends() == [end]
    assert len(rig.sets) == (end == "succeeded")


def test_a_clock_that_was_years_ahead_does_not_stop_the_schedule():
    rig = Rig(routine(NOTE, when=[daily("13:00")]))
    rig.connect(False)
    rig.step_clock(3650 * 86400)
    rig.step_clock(-3650 * 86400)
    rig.run(7200)
    rig.connect(True)
    assert rig.ends() == ["missed"] * 7 + ["succeeded"]


def test_a_change_of_zone_does_not_fire_twice_on_one_date():
    one = routine(NOTE, when=[daily("13:00")])
    rig = Rig(one)
    rig.run(7200)
    rig.install(one, zone="America/New_York")
    rig.run_until("2027-01-05T17:59Z")
    assert len(rig.runs()) == 1
    rig.run(120)
    assert len(rig.runs()) == 2


def test_days_are_those_of_the_home():
    tuesday = routine(NOTE, only=[{"k": "days", "days": ["tue"]}])
    assert Rig(tuesday, zone="Pacific/Auckland").result().status == "succeeded"
    assert Rig(tuesday).result().reason == "condition_failed"


def test_a_skipped_run_names_its_condition_and_unknown_satisfies_nothing():
    shut = reading("window", "sensor.open", True, "ne")
    rig = Rig(routine(NOTE, only=[{"k": "sun", "up": True}, shut]))
    assert rig.result().status == "skipped"
    assert rig.of(RunReport)[-1].condition == 1
    rig.report("window", contact=True)
    rig.restart()
    assert rig.result().status == "succeeded"


def test_a_condition_can_ask_how_long_it_has_held():
    rig = Rig(routine(NOTE, only=[OPENS | {"hold": 300}]))
    flap(rig)
    assert rig.result().status == "skipped"
    rig.run(300)
    assert rig.result().status == "succeeded"


@pytest.mark.parametrize("restart", [True, False])
@pytest.mark.parametrize("stays_open", [True, False])
def test_an_edge_inside_the_ten_second_floor_fires_at_its_end_if_it_holds(restart, stays_open):
    rig = Rig(routine(NOTE, when=[OPENS]))
    flap(rig)
    flap(rig)
    flap(rig)
    if restart:
        rig.restart(after=1)
    rig.run(5)
    rig.report("window", contact=not stays_open)
    assert len(rig.runs()) == 1
    rig.run(60)
    first, *later = rig.runs()
    delays = [round((run.started_at - first.started_at).total_seconds(), 1) for run in later]
    waited = [round((run.triggered_at - first.started_at).total_seconds(), 1) for run in later]
    assert (delays, waited) == (([10], [2]) if stays_open else ([], []))


def test_edges_that_wait_for_one_floor_share_a_run_and_an_alarm_goes_first():
    moves, leaks = reading("motion", "sensor.occupancy", True), reading("leak", "sensor.leak", True)
    rig = Rig(routine(NOTE, when=[OPENS, moves, leaks]))
    flap(rig)
    flap(rig)
    rig.report("motion", occupancy=True)
    rig.report("leak", water_leak=True)
    rig.run(60)
    assert [n.thing_id for n in rig.of(Notice)] == [f"id_{T[n]}" for n in ("window", "leak")]


@pytest.mark.parametrize("field", [*ALARMS, "sensor.occupancy", "sensor.open"])
def test_only_an_alarm_is_an_edge_with_no_earlier_reading(field):
    rig = Rig(routine(NOTE, when=[reading("leak", field, True)]))
    rig.tell(Reported(rig.house.devices["leak"].ieee, {field: True}))
    assert len(rig.runs()) == (field != "sensor.open")


def test_a_replay_after_zigbee2mqtt_restarts_is_no_edge():
    rig = Rig(strict=False)
    rig.kill()
    rig.report("leak", water_leak=True)
    rig.start()
    rig.install(routine(NOTE, when=[reading("leak", "sensor.leak", True)]))
    rig.control(restart=True)
    rig.run(60)
    assert rig.runs() == []


def test_a_room_is_vacant_only_when_every_sensor_says_so():
    devices = house_devices.furnished()
    devices[T["window"]] = house_devices.sensor("window", "occupancy")
    vacant = {"k": "presence", "t": [T["motion"], T["window"]], "occupied": False}
    rig = Rig(routine(NOTE, when=[vacant]), house=house.House(devices, strict=True))
    for sensor, occupied in [("motion", True), ("motion", False), ("window", True)]:
        rig.report(sensor, occupancy=occupied)
    assert rig.runs() == []
    rig.report("window", occupancy=False)
    assert [run.cause for run in rig.runs()] == ["presence"]


def test_a_disabled_routine_has_no_triggers():
    rig = Rig(routine(NOTE, when=[PRESS, daily("13:00")], enabled=False))
    rig.press()
    rig.run(7200)
    assert rig.runs() == []


def test_a_notice_names_its_trigger_and_waits_on_disk_for_the_platform():
    rig = Rig(routine(NOTE, write("porch", ON), when=[PRESS]))
    rig.connect(False)
    rig.press()
    assert len(rig.sets) == 1
    rig.restart()
    rig.connect(True)
    [notice] = rig.of(Notice)
    assert (notice.text, notice.cause) == ("It happened", "button")
    assert notice.thing_id == f"id_{T['remote']}"


def test_an_urgent_routine_runs_inside_a_wait_without_moving_it():
    leak = reading("leak", "sensor.leak", True)
    rig = Rig(
        routine(wait(100), write("porch", ON)),
        routine(write("plug", {"switch.on": True}), id="alarm", when=[leak], urgent=True),
    )
    began = rig.time
    rig.offer()
    rig.run(20)
    rig.report("leak", water_leak=True)
    rig.run(100)
    assert [(round(at - began), name) for at, name, _ in rig.sets] == [(20, "plug"), (100, "porch")]


def test_a_person_switching_back_and_forth_is_not_a_loop():
    dim = write("porch", {"light.brightness": 30})
    rig = Rig(routine(dim, when=[reading("porch", "light.on", True)]))
    for _ in range(8):
        rig.report("porch", state="OFF", brightness=200)
        rig.report("porch", state="ON")
        rig.run(11)
    assert rig.ends() == ["succeeded"] * 8
