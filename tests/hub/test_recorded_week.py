"""Rehearsing a recorded week gives the runs that really happened in it."""

import os
import random

import pytest

from hearthbeat_hub.outward import MessageReceived
from hearthbeat_model.run import ActionResult
from tests.hub.rehearsing import rehearse
from tests.hub.rig import LOCK, OFF, ON, PRESS, Rig, T, daily, reading, routine, wait, write

DAY = 86400
SEEDS = range(int(os.environ.get("REHEARSED_WEEKS", "1")))

MOTION = {"k": "presence", "t": [T["motion"]], "occupied": True}
STILL = {"k": "presence", "t": [T["motion"]], "occupied": False, "hold": 120}
WARMTH = {"hall.temperature": [T["motion"], "sensor.temperature"]}
COUNT = {"count.value": [T["count"], "variable.value"]}
DARK = {"k": "sun", "up": False}


def notify(template):
    return {"k": "notify", "text": {"template": template}}


def count_up():
    return write("count", {"variable.value": {"template": "{{ (count.value + 1) % 50 }}"}})


CHILD = routine(write("blind", {"cover.position": 0}), id="child", only=[DARK])
ROUTINES = [
    routine(
        write("hall/lamp", ON),
        {"k": "wait_for", "any": [STILL], "s": 900},
        write("hall/lamp", OFF),
        id="motion_light",
        when=[MOTION],
        only=[DARK],
        whenRunning="restart",
    ),
    routine(
        write("porch", ON),
        id="only_if_off",
        when=[reading("window", "sensor.open", True)],
        only=[reading("porch", "light.on", False)],
    ),
    routine(write("porch", OFF), id="held", when=[reading("porch", "light.on", True, hold=3600)]),
    routine(write("kitchen_lamp", {"light.on": "toggle"}), id="toggle", when=[PRESS]),
    routine(
        count_up(),
        wait(5),
        {"k": "repeat", "times": 2, "do": [count_up()]},
        {
            "k": "if",
            "only": [{"k": "template", "template": "{{ count.value % 2 == 0 }}"}],
            "then": [notify("Even: {{ count.value }}")],
            "else": [{"k": "stop"}],
        },
        id="counter",
        when=[PRESS | {"action": "double"}],
        reads=COUNT,
    ),
    routine(
        write("door", LOCK),
        {"k": "routine", "id": "child"},
        id="calendar",
        when=[daily("22:30"), {"k": "sun", "event": "sunset", "offset": -20, "id": "dusk"}],
        only=[{"k": "days", "days": ["mon", "tue", "thu", "sat", "sun"]}],
    ),
    routine(
        notify("{{ trigger.previous }} to {{ trigger.value }} W, at {{ hall.temperature }}"),
        id="washing",
        when=[reading("plug", "sensor.power", 5, op="lt", hold=180)],
        reads=WARMTH,
    ),
    routine(
        {"k": "let", "values": {"age": {"template": "{{ (held.hall.temperature / 60) | int }}"}}},
        {"k": "http", "method": "POST", "url": "http://example.test/hook"},
        id="rhythm",
        when=[{"k": "every", "s": 7001}, {"k": "every", "cron": "15 */6 * * *"}],
        only=[reading("window", "sensor.open", False, hold=7200)],
        reads=WARMTH,
    ),
    routine(
        {"k": "remember", "name": "was", "w": [[[T["thermostat"]], ["thermostat.target"]]]},
        {
            "k": "parallel",
            "branches": [
                {"do": [write("thermostat", {"thermostat.target": 12}), wait(60)]},
                {"do": [{"k": "say", "t": [T["speaker"]], "op": {"kind": "say", "text": "Hot"}}]},
            ],
        },
        {"k": "restore", "name": "was"},
        id="template",
        when=[{"k": "template", "template": "{{ hall.temperature > 23 and now.hour < 20 }}"}],
        reads=WARMTH,
    ),
    routine(
        notify("{{ trigger.kind }}: {{ trigger.value }} {{ trigger.payload }}"),
        id="others",
        when=[
            {"k": "change", "t": T["window"], "field": "sensor.temperature", "by": 2},
            {"k": "status", "t": T["leak"], "online": False},
            {"k": "status", "t": T["leak"], "online": True},
            {"k": "mqtt", "topic": "bell/#"},
            {"k": "start"},
            reading("leak", "sensor.leak", True),
        ],
    ),
]


def live_a_week(rig, chance):
    def wander(name):
        rig.report(name, temperature=round(chance.uniform(17, 26), 1))

    def pass_by():
        rig.report("motion", occupancy=True)
        rig.run(chance.uniform(20, 1200))
        rig.report("motion", occupancy=False)

    def wash():
        for _ in range(chance.randrange(3, 12)):
            rig.report("plug", power=chance.choice([1, 2, 3, 400, 1800, 2000]))
            rig.run(chance.uniform(10, 150))

    doings = {
        pass_by: 6,
        wash: 2,
        lambda: wander("motion"): 4,
        lambda: wander("window"): 3,
        lambda: rig.report("window", contact=chance.random() < 0.6): 5,
        lambda: rig.press(chance.choice(["single", "double"])): 6,
        lambda: rig.command(chance.choice(["porch", "kitchen_lamp"]), chance.choice([ON, OFF])): 2,
        lambda: rig.tell(MessageReceived("bell/front", "ring")): 1,
        lambda: rig.report("leak", water_leak=chance.random() < 0.5): 0.7,
        lambda: rig.restart(after=chance.choice([5, 4 * 3600])): 0.4,
    }
    end = rig.time + 7 * DAY
    while rig.time < end:
        chance.choices(list(doings), list(doings.values()))[0]()
        rig.run(chance.expovariate(1 / 2400) + 40)


def story(run):
    """All but the timing of its steps, and whether a write was needed."""
    same = {ActionResult.ALREADY_SATISFIED: ActionResult.CONFIRMED}
    actions = [
        (a.thing_id, a.set, same.get(a.result, a.result)) for s in run.steps for a in s.actions
    ]
    trace = [(it.path, it.outcome, it.tests, it.values) for it in run.trace]
    return run.cause, run.trigger_id, run.status, run.reason, run.tests, actions, trace


@pytest.fixture(scope="module", params=SEEDS)
def week(request, tmp_path_factory):
    rig = Rig(journal=tmp_path_factory.mktemp("week") / "journal")
    rig.effects = lambda request: {"result": ActionResult.CONFIRMED}
    rig.hold("count", 0, type="number")
    rig.report("motion", occupancy=False, temperature=20)
    rig.install(CHILD, *ROUTINES)
    rig.run(3 * 3600)
    start = rig.date()
    live_a_week(rig, random.Random(request.param))
    end = rig.date()
    rig.run(3600)
    return rig, start, end


@pytest.mark.parametrize("live", ROUTINES, ids=lambda it: it["id"])
def test_a_rehearsal_gives_the_runs_that_happened(week, live):
    rig, start, end = week
    own = (run for run in rig.runs() if run.routine_id == live["id"])
    real = sorted(
        (it for it in own if start <= it.triggered_at < end), key=lambda it: it.triggered_at
    )

    played, findings = rehearse(rig, live, start, end, CHILD)

    assert sum(run.status == "succeeded" for run in real) >= 2
    assert list(map(story, played)) == list(map(story, real))
    for one, other in zip(played, real, strict=True):
        assert abs(one.triggered_at - other.triggered_at).total_seconds() < 0.01
        assert abs(one.finished_at - other.finished_at).total_seconds() < 10
    assert sum(findings.counts.values()) == len(real)
