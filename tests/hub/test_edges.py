"""Triggers on readings: `from`, floors, computed values, changes, templates and `held`."""

import random

import pytest

from hearthbeat_hub.core.evaluation import values
from hearthbeat_hub.core.evaluation.readings import compare
from hearthbeat_hub.core.triggers.reading_history import MOST_STRETCHES, ReadingHistory, ValueSpan
from hearthbeat_hub.route import Recalled
from hearthbeat_model import thing_messages as things
from hearthbeat_model.routine import Operator
from tests.hub.language import OPEN, SHUT, computed, group, if_, tell, truth
from tests.hub.rig import OFF, ON, UNLOCK, Rig, T, daily, reading, reasons, routine, write
from tests.hub.watching import NOTE, WHICH, Home, on, set_to

HOUR, DAY = 3600, 86_400
RUNAWAY = "{% for a in range(900) %}{% for b in range(900) %}{% endfor %}{% endfor %}"


def change(name="plug", field="sensor.power", **options):
    return {"k": "change", "t": T[name], "field": field, **options}


def above(value, **options):
    return reading("plug", "sensor.power", value, "gt") | options


@pytest.fixture
def renders(monkeypatch):
    sources, real = [], values.TemplateValues.of
    monkeypatch.setattr(values.TemplateValues, "of", lambda *it: sources.append(it[1]) or real(*it))
    return sources


def test_the_memories_of_released_hubs_keep_their_keys_and_their_meaning():
    held_open = OPEN | {"hold": 300}
    rig = Rig(routine(NOTE, when=[held_open, daily("12:30")], only=[held_open]))
    rig.report("window", contact=False)
    rig.kill()
    records = rig.disk.for_a_start()
    since, wall = rig.time - 200, rig.date().timestamp()
    edge = f'{{"cause":"state","due":{since + 300},"chain":0,"force":false}}'
    memory = f'{{"result":true,"since":{since},"started_at":null,"pending":'
    released = {
        "watch/r/7f096c998f12f2aa": f"{memory}{edge}}}",
        "watch//7f096c998f12f2aa": f"{memory}null}}",
        'schedule/r/{"k":"time","at":"12:30:00"}': (
            f'{{"place":"Europe/London","handled":{wall},"ran":[{rig.date().toordinal()}]}}'
        ),
    }
    assert released.keys() == {key for key in records if key.startswith(("watch/", "schedule/"))}
    rig.save({key: text.encode() for key, text in released.items()}, durable=True)
    rig.start()
    rig.run(101)
    assert rig.ends() == ["succeeded"]
    rig.run(HOUR)
    assert rig.ends() == ["succeeded"]


@pytest.mark.parametrize("restart", [True, False])
def test_from_fires_only_for_a_change_from_that_value(restart):
    left_b = reading("mode", "variable.value", "a", "ne") | {"was": "B", "id": "left"}
    home = Home(on(left_b, do=[WHICH], labels=[[T["mode"], "Mode"]]))
    for value in "cbbcdbaba":
        home.set("mode", value, then=11)
        if restart:
            home.restart()
    assert home.told() == ["left Mode b>c"]


def test_a_floor_of_nothing_lets_every_edge_through():
    home = Home(on(OPEN | {"floor": 0}))
    for opened in (False, True) * 3:
        home.window(opened, then=0.1)
    assert home.told_at() == [0.1, 0.3, 0.5]


@pytest.mark.parametrize("restart", [True, False])
def test_an_edge_that_a_long_floor_holds_runs_at_its_end_and_opens_no_door(restart):
    home = Home(on(OPEN | {"floor": HOUR}, do=[NOTE, write("door", UNLOCK)]))
    for opened in (False, True, False, True):
        home.window(opened, then=20)
    if restart:
        home.restart(after=600, reboot=True)
    home.run(2 * HOUR)
    assert home.told_at() == [20, 20 + HOUR]
    assert reasons(home.runs()[1]) == ["too_late"]


def test_a_routine_that_asks_which_thing_fired_gets_a_run_for_each_in_order():
    names = ["porch", "kitchen_lamp", "hall/lamp"]
    home = Home(
        on(*(reading(name, "light.on", True) | {"id": "lit"} for name in names), do=[WHICH])
    )
    for name in reversed(names):
        home.says(name, "light.on", True, then=1)
    home.run(60)
    assert home.told() == [f"lit {name} false>true" for name in reversed(names)]
    assert home.told_at() == [0, 10, 20]


def test_a_computed_value_makes_an_edge_when_either_side_moves():
    home = Home(on(above(computed("count.value * 2")), do=[WHICH]))
    home.set("count", 50)
    for watts in (90, 110, 120, 80):
        home.power(watts, then=20)
    home.set("count", 30, then=20)
    assert [text.split()[-1] for text in home.told()] == ["90>110", ">80"]


def test_a_computed_hold_is_fixed_at_the_edge_and_a_wrong_one_is_a_failed_run():
    home = Home(on(OPEN | {"hold": computed("count.value")}))
    home.set("count", 100)
    home.window(False), home.window(True, then=50)
    home.set("count", -5)
    home.restart(after=5, reboot=True)
    home.run(100)
    home.window(False), home.window(True, then=5)
    assert (home.told_at(), home.ends()) == ([100], ["succeeded", "template_failed"])
    assert "-5" in home.runs()[1].detail


def test_the_last_one_out_and_the_first_one_in():
    def place(person, where):
        since = {"place_since": home.date(), "home_since": home.date()}
        thing = {"address": f"person:{person}", "stamp": next(home._numbers), "tenure": 1}
        home.tell(things.Hold(things=[thing | {"whereabouts": {"place": where, **since}}]))
        home.run(20)

    people = {"k": "presence", "t": [T["one"], T["two"]], "people": True}
    when = people | {"occupied": False, "id": "out"}, people | {"occupied": True, "id": "in"}
    home = Home(on(*when, do=[WHICH], labels=[[T["one"], "Anna"], [T["two"], "Ben"]]))
    place("one", "away"), place("two", "home")
    assert home.runs() == []
    place("one", "home"), place("two", "away"), place("one", "Work"), place("two", "home")
    assert home.told() == ["out Anna true>false", "in Ben false>true"]


@pytest.mark.parametrize("restart", [True, False])
@pytest.mark.parametrize(
    ("options", "readings", "expected"),
    [
        ({}, [(5, 20), (5, 20), (6, 2), (7, 2), (8, 20), (8, 20)], ["5>6", "6>8"]),
        ({}, [(5, 20), (6, 2), (7, 2), (6, 20)], ["5>6"]),
        ({"by": 0.2}, [(20.1, 20), (20.2, 20), (20.3, 20), (20.2, 20)], ["20.1>20.3"]),
        ({"hold": 30}, [(1, 40), (2, 20), (3, 20), (4, 40), (5, 20), (4, 40)], ["1>4"]),
        ({"hold": 30, "by": 5}, [(1, 40), (7, 20), (8, 20), (2, 20), (8, 40)], ["1>8"]),
    ],
)
def test_a_change_is_measured_from_the_value_that_last_fired(options, readings, expected, restart):
    home = Home(on(change("motion", "sensor.temperature", **options), do=[WHICH]))
    for value, pause in readings:
        home.says("motion", "sensor.temperature", value, then=1)
        if restart:
            home.restart()
        home.run(pause - 1)
    assert [text.split()[-1] for text in home.told()] == expected


@pytest.mark.parametrize("trigger", [change(), truth("plug.power > 5"), above(5, was=1)])
def test_a_value_that_the_hub_did_not_see_come_is_no_edge(trigger):
    home = Home()
    home.power(1)
    home.install(on(trigger))
    home.power(9, then=20, standing=True)
    home.power(9, then=20)
    assert home.runs() == []


def test_a_change_counts_from_a_retained_value_and_a_stale_one_is_missed():
    home = Home(on(change("window", "sensor.open"), do=[WHICH]))
    home.window(False)
    home.tell(Recalled(home.house.devices["window"].ieee, {"sensor.open": True}))
    home.window(False, then=20)
    home.window(True, then=20, max_age=700)
    assert (home.told(), home.ends()) == (["window true>false"], ["succeeded", "missed"])


@pytest.mark.parametrize("trigger", [change("leak", "sensor.leak"), truth("leak.leak")])
def test_an_alarm_needs_no_earlier_reading_and_is_never_too_late(trigger):
    home = Home(on(trigger))
    home.says("leak", "sensor.leak", True, max_age=HOUR)
    assert home.ends() == ["succeeded"]


def test_a_template_fires_from_false_to_true_and_unknown_is_neither():
    home = Home(on(truth("window.open and porch.on")), routine(write("porch", ON), id="lit"))
    home.says("porch", "light.on", True)
    home.window(True, then=20)
    assert home.runs() == []
    home.says("porch", "light.on", False)
    home.control("porch", mode="dead")
    home.result("lit")
    home.window(True)
    assert home.told() == []
    home.says("porch", "light.on", True, then=20)
    home.restart()
    home.says("porch", "light.on", True, then=20)
    assert len(home.told()) == 1


@pytest.mark.parametrize(
    ("expression", "told_at", "most_renders"),
    [
        ("now.hour == 13", [HOUR - 4], 40),
        ("now.time == '12:10'", [600 - 4], 330),
        ("now.second == 30 and now.time == '12:01'", [90 - 4], None),
        ("now.timestamp > 1799064000 + 1000", [1001 - 4], 700),
        ("held.window.open > 299", [300], 700),
        ("held.window.open / 60 >= 2.5", [150], 700),
        ("70 < held.window.open < 73", [71], 700),
        ("held.window.open == count.value + 77", [77], None),
        ("held.window.open % 100 == 45", [45, 145], None),
    ],
)
def test_a_template_that_reads_time_fires_at_the_very_second(
    expression, told_at, most_renders, renders
):
    home = Home()
    home.window(True)
    home.install(on(truth(expression)))
    home.run(5 * HOUR if most_renders else 200)
    assert home.told_at() == told_at
    assert most_renders is None or len(renders) <= most_renders * 1.5


def test_a_template_on_the_sun_agrees_with_the_sun_trigger():
    sunset = {"k": "sun", "event": "sunset"}
    dark, low = truth("not sun.up"), truth("sun.elevation < -0.83")
    home = Home(on(sunset), on(dark, id="dark"), on(low, id="low"), at="2027-01-04T15:30Z")
    home.run(HOUR)
    first, second, third = home.told_at()
    assert first == second and third - first < 3


@pytest.mark.parametrize(("late", "end"), [(590, "succeeded"), (610, "missed")])
@pytest.mark.parametrize("online", [True, False])
def test_a_template_that_turned_while_the_hub_was_off_is_as_late_as_a_time(late, end, online):
    home = Home(on(truth("now.hour == 13")))
    home.kill()
    home.online = online
    home.run_until("2027-01-04T13:00Z")
    home.restart(after=late, reboot=True)
    home.run(20)
    home.connect(True)
    assert home.ends() == [end]


def test_a_report_while_the_clock_is_being_checked_is_not_taken_for_an_old_edge():
    home = Home(on(truth("now.hour > 6 and window.open")))
    home.window(False)
    home.online = False
    home.restart(after=HOUR, reboot=True)
    home.run(5)
    home.window(True, then=20)
    home.connect(True)
    assert home.ends() == ["succeeded"]


def test_a_runaway_template_fails_once_and_is_left_alone_for_ever_longer(renders, caplog):
    source = "{% if plug.power > 5 %}" + RUNAWAY + "{% endif %}{{ plug.power == 3 }}"
    home = Home(on({"k": "template", "template": source}))
    home.power(1)
    renders.clear()
    for minute in range(60):
        home.power(10 + minute, then=60)
        if minute == 30:
            home.restart()
    assert (len(renders), home.ends()) == (4, ["template_failed"])
    assert "work" in home.runs()[0].detail and "A trigger of the routine 'r'" in caplog.text
    home.power(1, then=HOUR)
    home.power(3)
    assert home.ends() == ["template_failed", "succeeded"]


def test_a_template_that_fails_with_every_other_report_is_told_once_an_hour():
    home = Home(on(truth("1 / plug.power > 1")))
    for minute in range(90):
        home.power(minute % 2 * 5, then=60)
    assert home.ends() == ["template_failed"] * 2


@pytest.mark.parametrize(
    "routines",
    [
        [on(change("count", "variable.value", floor=0), do=[set_to("count", {"by": 1})])],
        [on(change("count", "variable.value"), do=[set_to("count", {"by": 1})])],
        [
            on(truth("count.value == 1"), do=[set_to("count", 0)], id="down"),
            on(truth("count.value == 0"), do=[set_to("count", 1)], id="up"),
        ],
        [on(truth("held.count.value > 60"), do=[set_to("count", {"by": 1})])],
        [
            on(truth("count.value and not porch.on"), do=[write("porch", ON)], id="on"),
            on(change("porch", "light.on", floor=0), do=[write("porch", OFF)], id="off"),
        ],
    ],
)
def test_changes_and_templates_that_set_each_other_off_are_cut(routines):
    home = Home(*routines)
    home.set("count", 1, then=900)
    assert home.ends().count("loop") == 1
    assert len(home.ends()) <= 10


@pytest.mark.parametrize("how", ["restart", "reboot", "miscounted"])
def test_held_counts_from_the_last_change_across_a_restart(how):
    home = Home()
    home.window(False, then=50), home.window(True, then=100), home.window(True, then=100)
    home.install(on(do=[tell("{{ held.window.open }}")]))
    home.kill()
    home.run(1000)
    home.clock_error = -1000 * (how == "miscounted")
    home.start(reboot=how != "restart")
    home.result()
    assert home.told() == ["1200"]


def test_held_is_unknown_for_a_value_that_came_unseen_or_under_a_wrong_clock():
    age = tell("{{ held.window.open | default('?') }}")
    home = Home(on(above(5, floor=0), do=[age]))
    home.window(True, then=50, standing=True)
    home.power(1), home.power(9), home.power(1)
    home.window(False, then=50)
    home.online, home.clock_error = False, -DAY
    home.restart(after=1000, reboot=True)
    home.run(20)
    home.power(9), home.power(1)
    home.connect(True)
    home.power(9)
    assert home.told() == ["?", "?", "1070"]


@pytest.mark.parametrize(
    "condition",
    [
        above(10, hold=100),
        above(10, hold=computed("limit * 10")),
        above(computed("limit"), hold=100),
    ],
)
def test_a_hold_counts_inside_any_branch_for_a_run_whose_routine_was_edited(condition):
    asks = if_(group("not", group("any", SHUT, condition)), [tell("not yet")], [tell("held")])
    steps = [{"k": "let", "values": {"limit": 10}}, {"k": "wait", "s": 70}, asks]
    home = Home(on(do=[*steps, {"k": "wait", "s": 50}, asks]))
    home.window(True), home.power(50, then=200), home.power(5, then=1), home.power(20)
    home.offer()
    home.run(5)
    home.install(on(v=2))
    home.power(30, then=40)
    home.restart()
    home.power(15, then=100)
    assert home.told() == ["not yet", "held"]
    home.install(on(v=2))
    assert home.records("watch/", "past/") == []


@pytest.mark.parametrize("seed", range(4))
def test_a_reading_s_past_never_shortens_a_hold_and_is_exact_while_it_is_short(seed):
    chance, past = random.Random(seed), ReadingHistory(value=0, earlier=[ValueSpan(None, None, 0)])
    now, value, left = 0, 0, []
    for step in range(700):
        now += chance.choice([1, 1, 1, 30])
        left.append((value, now))
        past.change(value := value + chance.choice([-1, 1, 1]) * chance.uniform(0.1, 3), now)
        op, wanted = chance.choice(list(Operator)), chance.choice(left)[0]
        truly = next((at for it, at in reversed(left) if not compare(it, op, wanted)), 0)
        found = past.true_since(op, wanted)
        assert found == truly if step < MOST_STRETCHES - 1 else found >= truly
        assert op is Operator.NE or now - found >= (now - truly) * 0.8 - 1
    assert len(past.earlier) == MOST_STRETCHES


@pytest.mark.parametrize("seed", range(6))
def test_the_same_test_fires_alike_however_it_is_written_and_whenever_the_hub_is_killed(seed):
    chance = random.Random(seed)
    options = {"hold": chance.choice([0, 5, 25]), "floor": chance.choice([0, 10, 40])}
    ways = [above(5), above(computed("count.value + 5")), truth("plug.power > 5")]
    home = Home(*(on(way | options, id=f"r{n}") for n, way in enumerate(ways)))
    home.power(0)
    expected, edge, was_high = [], None, False
    for _ in range(60):
        is_high, pause = chance.random() < 0.5, chance.choice([0.7, 3.3, 12.1, 33.7])
        now = home.time - home.began
        edge = (edge if was_high else now) if is_high else None
        if edge is not None:
            due = max([edge + options["hold"], *(at + options["floor"] for at in expected[-1:])])
            if due < now + pause:
                expected.append(due)
                edge = None
        was_high = is_high
        home.power(6 * is_high + chance.random())
        if chance.random() < 0.15:
            home.restart()
        home.run(pause)
    assert len(expected) > 2
    assert home.told_at() == pytest.approx(sorted(expected * 3), abs=0.11)
