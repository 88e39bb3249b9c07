"""Seeded mixtures of everything that can happen to a hub."""

import random
from collections import Counter

import pytest

from hearthbeat_model.run_messages import Cancel, OfferAnswer, RunReport
from tests.hub.rig import LOCK, OFF, ON, PRESS, UNLOCK, Rig, T, daily, reading, routine, wait, write

READY = {"t": [T["speaker"]], "text": "Ready"}
STEPS = [
    *(write("porch", set) for set in (ON, OFF, {"light.on": "toggle"}, {"light.brightness": 9})),
    *(write("door", set, confirm=confirm) for set in (LOCK, UNLOCK) for confirm in (True, False)),
    *(write("coffee", {"coffee_machine.power": True}, ready=READY | {"wait": w}) for w in (0, 1)),
    write("cloud_lamp", ON),
    write("blind", {"cover.position": 5}),
    wait(3),
    wait(90),
    {"k": "notify", "text": "Hello"},
    {"k": "say", "t": [T["speaker"]], "op": {"kind": "say", "text": "Hello"}},
    {"k": "routine", "id": "child"},
]
TRIGGERS = [PRESS, daily("12:03"), reading("porch", "light.on", True, hold=2)]


def some_routines(rng):
    child = routine(*rng.sample(STEPS[:-1], 2), id="child", only=[TRIGGERS[2]])
    # Each sets the thermostat to a value of its own, so that a repeated write would show.
    return [child] + [
        routine(
            *rng.sample(STEPS, rng.randrange(3)),
            write("thermostat", {"thermostat.target": 10 + n}),
            *rng.sample(STEPS, 2),
            id=f"r{n}",
            when=rng.sample(TRIGGERS, rng.randrange(2)),
            urgent=n == 0,
        )
        for n in range(3)
    ]


def play(seed):
    rng = random.Random(seed)
    rig, offers = Rig(*some_routines(rng), strict=rng.random() < 0.5), []
    answers = [None, {"result": "confirmed"}, {"result": "failed", "reason": "refused"}]
    rig.effects = lambda _: rng.choice(answers)
    modes = ["ok", "dead", "ignore", "jam"]

    def die_soon_after_an_offer():
        rig.fuse.steps = rng.randrange(6)
        offers.append(rig.offer(f"r{rng.randrange(3)}"))

    faults = [
        rig.press,
        die_soon_after_an_offer,
        lambda: offers.append(rig.offer(f"r{rng.randrange(3)}")),
        lambda: rig.tell(*offers[-2:]),
        lambda: rig.tell(*(Cancel(run_id=offer.run_id) for offer in offers[-1:])),
        lambda: rig.command(*rng.choice([("porch", OFF), ("door", LOCK)])),
        lambda: rig.control(rng.choice(["porch", "door"]), mode=rng.choice(modes)),
        lambda: rig.control(running=rng.random() < 0.7),
        lambda: rig.connect(rng.random() < 0.7),
        lambda: rig.step_clock(rng.uniform(-900, 900)),
        lambda: rig.install(*some_routines(rng)),
        lambda: rig.restart(after=rng.choice([0, 20, 700]), reboot=rng.random() < 0.5),
        lambda: setattr(rig.fuse, "steps", rng.randrange(20)),
        lambda: setattr(rig, "acknowledging", rng.random() < 0.7),
    ]
    for _ in range(40):
        rng.choice(faults)()
        rig.run(rng.choice([0, 0.1, 3, 40]))
        if not rig.hub:
            rig.start()
    rig.fuse.steps, rig.acknowledging = None, True
    if not rig.hub:
        rig.start()
    rig.connect(True)
    rig.install()
    rig.run(3000)
    return rig


@pytest.mark.parametrize("seed", range(30))
def test_every_run_has_one_result_and_writes_at_most_once(seed):
    rig = play(seed)
    reports = rig.of(RunReport)
    finals = {report.encode(): report.run for report in reports if report.run.status.finished}
    accepted = {answer.run_id for answer in rig.of(OfferAnswer) if answer.decision == "accepted"}
    known = accepted | {report.run.id for report in reports}
    assert sorted(run.id for run in finals.values()) == sorted(known)
    actions = [action for run in finals.values() for step in run.steps for action in step.actions]
    assert all(action.result for action in actions)
    owned_up = Counter(
        action.set["thermostat.target"]
        for action in actions
        if "thermostat.target" in (action.set or {}) and action.result != "not_started"
    )
    assert Counter(set["occupied_heating_setpoint"] for set in rig.sent("thermostat")) <= owned_up
    lasting = {"clock", "set", "thing", "listening", "offline"}
    assert {key.split("/")[0] for key in rig.disk.records} <= lasting
