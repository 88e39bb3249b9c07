"""Triggers that go by time: `every`, cron, a time in a variable, and the hub's start."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from hearthbeat_hub.core.clocks.cron import next_cron
from tests.hub.language import tell
from tests.hub.rig import T, daily
from tests.hub.watching import Home, on

HOUR, DAY = 3600, 86_400
START = {"k": "start"}


def every(seconds):
    return {"k": "every", "s": seconds}


def cron(expression):
    return {"k": "every", "cron": expression}


def alarm(offset=0):
    return {"k": "time_of", "t": T["alarm"], "offset": offset}


def occurrences(zone, expression, start, end):
    found = []
    while (start := next_cron(zone, expression, start).at) < end:
        found.append(start)
    return found


def test_an_interval_keeps_its_rhythm_through_an_edit_a_restart_and_steps_of_the_clock():
    home = Home(on(every(100)))
    home.run(150)
    home.install(on(every(100) | {"id": "named"}, v=2))
    home.restart(after=20)
    home.step_clock(5 * HOUR)
    home.run(100)
    home.step_clock(-5 * HOUR)
    home.run(140)
    assert home.told_at() == [100, 200, 300, 400]
    assert [run.trigger_id for run in home.runs()] == [None, "named", "named", "named"]


@pytest.mark.parametrize(
    ("down", "told_at", "missed"),
    [(130, [130, 200], 0), (190, [200], 0), (DAY + 10, [DAY + 10, DAY + 100], 1)],
)
def test_downtime_gives_at_most_one_late_beat_and_one_missed(down, told_at, missed):
    home = Home(on(every(100)))
    home.restart(after=down, reboot=True)
    home.run(95)
    assert (home.told_at(), home.ends().count("missed")) == (told_at, missed)


def test_an_interval_counts_a_power_cut_that_the_clock_did_not():
    home = Home(on(every(HOUR)))
    home.kill()
    home.run(1800)
    home.clock_error = -1800
    home.start(reboot=True)
    home.run(1900)
    assert home.told_at() == [HOUR]


@pytest.mark.parametrize(
    ("expression", "day", "expected"),
    [
        ("30 1 * * *", "03-28", ["01:00"]),
        ("*/20 1 * * *", "03-28", ["01:00"]),
        ("30 1 * * *", "10-31", ["00:30"]),
        ("*/30 1 * * *", "10-31", ["00:00", "00:30"]),
        ("30 * * * *", "10-31", ["00:30", "01:30", "02:30"]),
        ("30 0-23 * * *", "03-28", ["00:30", "01:30", "02:30"]),
    ],
)
def test_a_cron_time_of_day_comes_once_and_an_hourly_one_every_hour(expression, day, expected):
    midnight = datetime.fromisoformat(f"2027-{day}T00:00Z").timestamp()
    found = occurrences("Europe/London", expression, midnight - 1, midnight + 3 * HOUR)
    assert [f"{datetime.fromtimestamp(at, UTC):%H:%M}" for at in found] == expected


@pytest.mark.parametrize(
    ("zone", "days"),
    [
        ("Europe/London", ("03-28", "10-31")),
        ("America/Santiago", ("04-04", "09-05")),
        ("Australia/Lord_Howe", ("04-04", "10-03")),
        ("America/Nuuk", ("03-28", "10-31")),
    ],
)
def test_cron_agrees_with_a_walk_through_every_minute_around_a_change_of_the_clocks(zone, days):
    chance = random.Random(zone)
    for day in days:
        start = int(datetime.fromisoformat(f"2027-{day}T00:00Z").timestamp()) - DAY
        instants = range(start, start + 2 * DAY, 60)
        faces = [datetime.fromtimestamp(t, ZoneInfo(zone)).replace(tzinfo=None) for t in instants]
        assert faces[-1] - faces[0] != timedelta(seconds=instants[-1] - start)
        for hourly in (True, False) * 4:
            minutes, hours = chance.sample(range(0, 60, 5), 2), chance.sample([23, 0, 1, 2, 3], 3)
            expression = f"{minutes[0]},{minutes[1]} {'*' if hourly else ','.join(map(str, hours))}"
            expected, latest = [], faces[0]
            for instant, face in zip(instants[1:], faces[1:], strict=True):
                passed = [face] * hourly
                while not hourly and latest < face:
                    passed.append(latest := latest + timedelta(minutes=1))
                if any(it.minute in minutes and (hourly or it.hour in hours) for it in passed):
                    expected.append(instant)
            assert occurrences(zone, f"{expression} * * *", start, start + 2 * DAY) == expected


def test_cron_goes_by_the_home_s_zone_and_one_that_never_comes_is_harmless():
    home = Home()
    home.install(on(cron("0 9 * * MON"), cron("0 0 */31 2 MON#5")), zone="America/New_York")
    home.run(DAY + 3 * HOUR)
    assert (home.clock_times(), home.runs()[0].cause) == (["14:00"], "every")


@pytest.mark.parametrize("by_a_step", [True, False])
def test_a_week_of_cron_that_was_passed_over_is_one_missed_and_one_run(by_a_step):
    home = Home(on(cron("* * * * *")))
    home.connect(False)
    if by_a_step:
        home.step_clock(7 * DAY)
    else:
        home.restart(after=7 * DAY)
    home.run(20)
    home.restart()
    home.connect(True)
    assert sorted(home.ends()) == ["missed", "succeeded"]


def test_cron_runs_no_minute_twice_after_the_clock_is_set_back():
    home = Home(on(cron("* * * * *")))
    home.connect(False)
    home.step_clock(HOUR)
    home.run(40 * 60)
    home.step_clock(-40 * 60)
    home.restart()
    home.run(42 * 60)
    home.connect(True)
    assert sorted(home.ends()) == ["missed"] + ["succeeded"] * 43


@pytest.mark.parametrize("restart", [True, False])
def test_a_time_in_a_variable_behaves_as_an_alarm_clock(restart):
    home = Home(on(alarm(offset=-30), do=[tell("{{ trigger.kind }} {{ trigger.value }}")]))
    for now, value in [("12:10", "13:10"), ("12:45", "14:00"), ("13:35", "14:03")]:
        home.run_until(f"2027-01-04T{now}Z")
        home.set("alarm", value)
        if restart:
            home.restart(after=5)
    home.run_until("2027-01-05T14:00Z")
    assert home.clock_times() == ["12:40", "13:30", "13:33"]
    assert home.runs()[-1].started_at.day == 5
    assert home.told() == ["time 13:10", "time 14:00", "time 14:03"]
    assert home.ends() == ["succeeded"] * 3


def test_a_time_in_a_variable_can_be_missed_and_does_not_come_twice():
    home = Home(on(alarm()))
    home.run(2 * HOUR)
    home.step_clock(-2 * HOUR)
    home.restart(reboot=True)
    home.run(2 * HOUR)
    home.restart(after=DAY)
    assert home.ends() == ["succeeded", "missed"]


def test_giving_a_time_an_id_does_not_run_it_again():
    home = Home(on(daily("12:05")))
    home.run(400)
    home.install(on(daily("12:05") | {"id": "noon"}))
    home.step_clock(-300)
    home.run(DAY + 600)
    assert [run.trigger_id for run in home.runs()] == [None, "noon"]


def test_start_fires_once_for_each_start_and_never_for_an_install():
    home = Home(on(START))
    home.run(60)
    assert home.runs() == []
    home.restart()
    home.run(60)
    home.install(on(START, v=2), on(START, id="new"))
    home.control(restart=True)
    home.run(60)
    assert [(run.routine_id, run.cause) for run in home.runs()] == [("r", "start")]
    assert home.told_at()[0] < 65


def test_start_does_not_wait_long_for_a_route_that_is_down():
    home = Home(on(START))
    home.house.stop()
    home.run(0)
    home.restart()
    home.run(60)
    assert home.told_at() == [30]


def test_a_hub_that_keeps_crashing_starts_few_runs_and_the_start_that_lasts_gets_one(caplog):
    home = Home(on(START))
    for _ in range(40):
        home.restart()
        home.run(10)
    assert len(home.runs()) == 5
    assert "keeps restarting" in caplog.text
    home.run(HOUR)
    assert home.ends() == ["succeeded"] * 6
