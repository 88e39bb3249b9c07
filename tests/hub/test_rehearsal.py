"""What a rehearsal does where it is no plain replay: drafts, holes, the future and its limits."""

import asyncio

import pytest

from hearthbeat_hub.rehearsal import engine, process_queue
from hearthbeat_model.rehearsal_messages import Rehearsed
from tests.hub import test_groups
from tests.hub.rehearsing import job, rehearse, utc
from tests.hub.rig import OFF, ON, PRESS, Rig, T, daily, reading, results, routine, wait, write

HOUR, DAY = 3600, 86400
COUNTING = routine(
    write("count", {"variable.value": {"template": "{{ count.value + 1 }}"}}),
    when=[daily("13:00")],
    reads={"count.value": [T["count"], "variable.value"]},
)


@pytest.fixture
def rig(tmp_path):
    return Rig(journal=tmp_path / "journal")


def written(runs):
    return [value for run in runs for value in run.steps[0].actions[0].set.values()]


def test_a_drafts_write_holds_until_the_reading_really_changes(rig):
    draft = routine(write("porch", ON), when=[PRESS], only=[reading("porch", "light.on", False)])
    for act in (rig.press, lambda: rig.report("porch", state="OFF"), rig.press):
        rig.run(60)
        act()
    for state in (ON, OFF):
        rig.run(60)
        rig.command("porch", state)
    rig.run(60)
    rig.press()
    rig.sets.clear()

    runs, _ = rehearse(rig, draft, -330, 0)

    assert [run.reason or run.status for run in runs] == [
        "succeeded",
        "condition_failed",
        "succeeded",
    ]
    assert rig.sets == []
    assert rig.runs() == []


def test_what_the_live_routine_really_wrote_does_not_happen_twice(rig):
    blink = [write("porch", state, confirm=True) for state in (ON, OFF)]
    someone = {"k": "wait_for", "any": [reading("porch", "light.on", True)], "s": 10}
    rig.install(live := routine(*blink, someone, when=[PRESS]))
    rig.press()
    rig.run(20)

    [played], _ = rehearse(rig, live, -21, 0)

    assert played.trace[-1].outcome == rig.runs()[0].trace[-1].outcome == "timed_out"


def test_the_future_starts_from_the_present_and_no_variable_changes(rig):
    rig.hold("count", 10, type="number")
    rig.run(2 * DAY)

    runs, findings = rehearse(rig, COUNTING, -2 * DAY, 2 * DAY)

    assert written(runs) == [11, 12, 11, 12]
    assert findings.now == rig.date()
    assert rig.routes.own.values == {"variable:count": 10}


def test_a_far_future_follows_the_clocks_change_and_has_no_holes(rig):
    held = reading("porch", "light.on", False, hold=HOUR)
    evening = routine(write("porch", OFF), when=[daily("18:00")], only=[held])

    runs, findings = rehearse(rig, evening, utc("2027-03-27T17:59"), utc("2027-03-29T17:00"))

    assert [run.triggered_at for run in runs] == [utc("2027-03-27T18:00"), utc("2027-03-28T17:00")]
    assert {run.status for run in runs} == {"succeeded"}
    assert findings.gaps == ()


def test_holes_and_missing_readings_are_told(rig):
    began = rig.date(-4)
    rig.run(600)
    rig.report("motion", occupancy=True)
    rig.run(30)
    rig.restart(after=2 * HOUR)
    rig.run(60)
    rig.house.stop()
    rig.run(600)
    rig.house.start()
    rig.run(60)
    only = [reading("motion", "sensor.occupancy", True)]

    runs, findings = rehearse(rig, routine(wait(1), when=[daily("13:00")], only=only), -2 * DAY, 0)

    assert [run.reason for run in runs] == ["condition_failed", "missed"]
    gaps = [(it.reason, round((it.end - it.start).total_seconds() / 60)) for it in findings.gaps]
    assert gaps[1:] == [("hub_off", 120), ("route_down", 10)]
    assert (findings.gaps[0].reason, findings.gaps[0].end) == ("not_recorded", began)
    [unread] = findings.unread
    assert (unread.field, round((unread.until - began).total_seconds())) == (
        "sensor.occupancy",
        604,
    )


def test_a_thing_that_was_offline_does_not_answer(rig):
    rig.install(routine(wait(1), when=[{"k": "status", "t": T["porch"], "online": False}]))
    rig.control("porch", mode="dead")
    rig.command("porch", ON)
    rig.run(2 * HOUR)

    [run], _ = rehearse(rig, routine(write("porch", ON), when=[daily("13:00")]), -2 * HOUR, 0)

    assert (run.status, results(run)) == ("unconfirmed", ["unconfirmed"])


def test_a_group_is_read_and_written_through_its_members(tmp_path):
    rig = test_groups.home(journal=tmp_path / "journal")
    dark = routine(test_groups.to("lamps", OFF), when=[test_groups.is_on("lamps", True)])
    for lamp in ("porch", "kitchen_lamp"):
        rig.command(lamp, ON)
        rig.run(100)

    runs, _ = rehearse(rig, dark, -210, 0, things=rig.hub._installer.home.things)

    assert [results(run) for run in runs] == [["confirmed"], ["confirmed"]]


def test_a_run_is_followed_past_the_end_of_the_window(rig):
    slow = routine(wait(DAY), write("porch", ON), when=[daily("13:00")])

    [run], _ = rehearse(rig, slow, 0, 2 * HOUR)

    assert (run.status, run.finished_at) == ("succeeded", utc("2027-01-05T13:00"))


def test_a_number_that_crosses_nothing_is_still_read_as_it_was(rig):
    watts = {"k": "notify", "text": {"template": "{{ plug.power }}"}}
    reads = {"plug.power": [T["plug"], "sensor.power"]}
    when = [PRESS, reading("plug", "sensor.power", 100, op="ge")]
    for power in (*range(1, 80), "press", *range(80, 140)):
        rig.press() if power == "press" else rig.report("plug", power=power)
        rig.run(2)

    runs, _ = rehearse(rig, routine(watts, when=when, reads=reads), -350, 0)

    assert [run.trace[0].values["text"] for run in runs] == ["79", "100"]


def test_runs_beyond_the_limit_are_counted_and_not_listed(rig, monkeypatch):
    monkeypatch.setattr(engine, "MOST_RUNS", 5)

    runs, findings = rehearse(rig, routine(wait(1), when=[daily("13:00")]), 0, 9 * DAY)

    assert (len(runs), findings.counts) == (5, {"succeeded": 9})


def test_out_of_time_it_says_how_far_it_came(rig):
    looks = iter(range(40, -1000, -1))
    often = routine(wait(1), when=[{"k": "every", "s": 60}])

    runs, findings = rehearse(rig, often, 0, DAY, out_of_time=lambda: next(looks) < 0)

    assert runs[-1].triggered_at <= findings.stopped_at < rig.date(HOUR)


def test_out_of_time_after_the_window_it_does_not_pass_over_an_open_run(rig):
    looks = iter(range(30, -1000, -1))
    slow = routine({"k": "repeat", "times": 100, "do": [wait(HOUR)]}, when=[daily("13:00")])

    runs, findings = rehearse(rig, slow, 0, 2 * HOUR, out_of_time=lambda: next(looks) < 0)

    assert (runs, findings.stopped_at) == ([], utc("2027-01-04T13:00"))


def test_the_queue_turns_away_what_it_has_no_room_or_time_for(rig, monkeypatch, tmp_path):
    stuck = tmp_path / "python"
    stuck.write_text("#!/bin/sh\nexec sleep 60\n")
    stuck.chmod(0o700)
    monkeypatch.setattr(process_queue.sys, "executable", str(stuck))
    monkeypatch.setattr(process_queue, "ANSWER_WITHIN", process_queue.timedelta(seconds=1))
    monkeypatch.setattr(process_queue, "WINDING_UP", 0)
    monkeypatch.setattr(process_queue, "LEAST_TIME", 0.1)
    given, sent = job(rig, COUNTING, 0, DAY), []
    front = process_queue.RehearsalQueue(lambda _: given, sent.append)

    async def ask_at_once():
        asked = (given.asked.model_copy(update={"id": id}) for id in "aabcd")
        await asyncio.gather(*map(front.take, asked))

    asyncio.run(ask_at_once())

    answers = [(it.id, it.refusal) for it in map(Rehearsed.model_validate_json, sent)]
    assert answers == [("d", "busy"), ("a", "too_much"), ("b", "busy"), ("c", "busy")]
