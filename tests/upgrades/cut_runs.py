"""Kills a hub's core partway through random routines, and tells what a restart makes of its disk.

It runs both in a released tree, with that tree's rig, and in this one.
"""

import json
import random
import sys

from tests.hub.rig import LOCK, OFF, ON, PRESS, Rig, T, reading, routine, wait, write

READY = {"t": [T["speaker"]], "text": "Ready", "wait": False}
STEPS = [
    *(write("porch", set) for set in (ON, ON | {"light.brightness": 9})),
    write("hall/lamp", OFF),
    write("door", LOCK, confirm=True),
    write("coffee", {"coffee_machine.power": True}, ready=READY),
    write("coffee", {"coffee_machine.power": True}, ready=READY | {"wait": True}),
    {"k": "room", "w": [[[T["hall/lamp"], T["kitchen_lamp"]], ON]]},
    {"k": "notify", "text": "Hello"},
    {"k": "say", "t": [T["speaker"]], "op": {"kind": "say", "text": "Hello"}},
    *(wait(seconds) for seconds in (2, 3, 30, 30)),
    *[{"k": "routine", "id": "child"}] * 3,
]


def cut(seed):
    dice = random.Random(seed)
    only = [reading("thermostat", "thermostat.target", dice.choice((20, 20, 5)))]
    child = routine(*dice.choices(STEPS[:-3], k=3), id="child", only=only)
    rig = Rig(routine(*dice.choices(STEPS, k=5), when=[PRESS]), child)
    rig.effects = lambda it: None if it.operation.kind == "ready" else {"result": "confirmed"}
    rig.fuse.steps = dice.choice((None, None, dice.randrange(12)))
    rig.press()
    if dice.random() < 0.3:
        rig.press()
    rig.run(dice.choice((0, 3, 10, 40)))
    return {key: data.decode() for key, data in rig.disk.records.items()}, rig.time


def carry_on(records, time):
    rig = Rig()
    rig.kill()
    rig.disk.records = {key: data.encode() for key, data in records.items()}
    rig.time, rig.effects, asked = time, lambda it: asked.append(it) or {"result": "confirmed"}, []
    rig.start()
    rig.run(400)
    runs = sorted(rig.runs(), key=lambda run: run.id)
    parts = {"thing_id", "set", "result", "reason"}
    return {
        "runs": [
            [run.status, run.reason]
            + [
                [step.reason, *(it.model_dump(mode="json", include=parts) for it in step.actions)]
                for step in run.steps
            ]
            for run in runs
        ],
        "writes": [[name, payload] for _, name, payload in rig.sets],
        "effects": sorted({it.id: it.operation.kind for it in asked}.values()),
        "left": [key for key in rig.disk.records if key.startswith(("run/", "plan/", "announce"))],
    }


if __name__ == "__main__":
    cuts = [cut(seed) for seed in range(int(sys.argv[1]))]
    json.dump([[*it, carry_on(*it)] for it in cuts], sys.stdout)
