"""Writes random routines. No two steps of one do the same, so an act shows which step it was."""

from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

from hearthbeat_hub.core.observing.things import LOCKED
from hearthbeat_model.routine import Routine
from hearthbeat_model.state import Value
from hearthbeat_routines.core.lowering import Definition
from tests.simulation.house import DOOR, LEVELS, OPEN, REMOTE, SPEAKER, WINDOW
from tests.simulation.world import World

CHILD = "child"
WAITS = (1, 1, 1, 2, 2, 2, 3, 3, 5, 5, 8, 8, 40)
LONG_WAIT = 700
LONGEST_HOLD = 3
# Long enough to spread a set over several chunks.
NOTICE = "Someone should know. " * 20

Json = dict[str, Any]
Act = tuple[str, Value]
"""A thing, and the value that it is given or the words that it says."""


@dataclass(frozen=True)
class Line:
    """What a step promises, worked out without the compiler."""

    act: Act | None = None
    barrier: bool = False
    seconds: int = 0
    nested: bool = False


class Author:
    def __init__(self, world: World, window_field: str) -> None:
        self._world = world
        window = {"kind": "state", "thingId": WINDOW, "field": window_field}
        shut = False if window_field == OPEN else 0
        self._shut = window | {"op": "eq", "value": shut}
        self._opened = window | ({"value": True} if shut is False else {"op": "gt", "value": 0})
        self._numbers = cycle(range(10, 100))
        self._settings: dict[str, Json] = {}
        self.scripts: dict[tuple[str, int], list[Line]] = {}
        """The lines of each routine and version, with a nested routine's laid flat."""
        self.times: dict[str, int] = {}
        """The second after noon of each routine's time trigger."""

    def child(self) -> Definition:
        self._settings[CHILD] = {"only": [self._shut] * self._world.chance(0.5)}
        return self.routine(CHILD, 1)

    def routine(self, id: str, version: int) -> Definition:
        """A later version has other steps, and the same triggers. Some are disabled."""
        dice = self._world.dice
        if id not in self._settings:
            self._settings[id] = self._new_settings(id)
        kinds = ["level", "level", "level", "room", "notify", "say"]
        if not self._settings[id].get("urgent"):
            kinds += ["wait"] * 4 + ([] if id == CHILD else ["routine"] * 2)
        if id != CHILD:
            kinds += ["lock"] * 2
        chosen = ["level"]
        for kind in dice.choices(kinds, k=dice.randrange(2 if id == CHILD else 4)):
            chosen += [kind] if kind not in ("routine", "lock") or kind not in chosen else []
        steps = [self._step(kind) for kind in [*chosen, "level"]]
        self.scripts[id, version] = [line for _, lines in steps for line in lines]
        document = {"name": id, "do": [step for step, _ in steps], **self._settings[id]}
        document["enabled"] = id == CHILD or self._world.chance(0.95 if version == 1 else 0.8)
        return Definition(id, version, Routine.model_validate(document))

    def level(self) -> Act:
        return self._world.dice.choice(list(LEVELS)), next(self._numbers)

    def _new_settings(self, id: str) -> Json:
        world = self._world
        self.times[id] = world.dice.randrange(5, 60)
        triggers = [
            {"kind": "button", "thingId": REMOTE, "action": "single"},
            {"kind": "time", "at": f"12:00:{self.times[id]:02}"},
            self._opened | {"forSeconds": world.dice.choice((0, 0, 0, LONGEST_HOLD))},
        ]
        return {
            "when": [trigger for trigger in triggers if world.chance(0.35)],
            "urgent": world.chance(0.15),
        }

    def _step(self, kind: str) -> tuple[Json, list[Line]]:
        world = self._world
        match kind:
            case "wait":
                seconds = LONG_WAIT if world.chance(0.003) else world.dice.choice(WAITS)
                return {"kind": kind, "seconds": seconds}, [Line(barrier=True, seconds=seconds)]
            case "notify":
                return {"kind": kind, "text": NOTICE}, [Line(barrier=True)]
            case "say":
                text = f"Number {next(self._numbers)}"
                step = {"kind": kind, "text": text, "roomIds": ["hall"]}
                return step, [Line((SPEAKER, text), barrier=True)]
            case "routine":
                lines = [replace(line, nested=True) for line in self.scripts[CHILD, 1]]
                return {"kind": kind, "routineId": CHILD}, lines
            case "room":
                thing, value = act = self.level()
                return {"kind": kind, "roomId": thing, "set": {LEVELS[thing]: value}}, [Line(act)]
        thing, value = act = (DOOR, world.chance(0.5)) if kind == "lock" else self.level()
        wanted, confirm = {LEVELS.get(thing, LOCKED): value}, world.chance(0.25)
        write = {"kind": "thing", "thingId": thing, "set": wanted, "waitForResult": confirm}
        return write, [Line(act, barrier=confirm)]
