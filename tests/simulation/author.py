"""Writes random routines. Most use the whole language, and the rest only what every hub runs."""

from collections.abc import Callable, Iterator
from itertools import cycle

from hearthbeat_model.routine import Routine
from hearthbeat_routines.core.lowering import Definition
from tests.simulation.house import ALARM, EVENT, LEVELS, REMOTE, TOPIC, WINDOW
from tests.simulation.script import Act, Part, Script
from tests.simulation.steps import (
    CHILD,
    NAMES,
    Json,
    StepWriter,
    Written,
    computed,
    promise_all,
    window_test,
)
from tests.simulation.world import World

RICH = 0.65
LONGEST_HOLD = 3
EVERY = 40


class Author:
    def __init__(self, world: World, window_field: str) -> None:
        self._world = world
        self._window_field = window_field
        self._numbers = cycle(range(25, 101))
        self._settings: dict[str, Json] = {}
        self._child: list[Written] = []
        self.scripts: dict[tuple[str, int], Script] = {}
        """Of each routine and version."""
        self.times: dict[str, int] = {}
        """The second after noon of each routine's time trigger."""
        self.alarm = world.dice.randrange(5, 60)
        """The same, for those that take it from a variable."""
        self.endless: list[str] = []
        """The routines that go on being triggered for ever."""

    def child(self) -> Definition:
        shut = window_test(self._window_field, opened=False)
        settings = self._settings[CHILD] = {"only": [shut] * self._world.chance(0.5)}
        settings |= {"names": NAMES} if self._world.chance(RICH / 2) else {}
        self._child = self._steps(settings, iter(range(2, 25)), None)
        return self._definition(CHILD, 1, self._child, enabled=True)

    def routine(self, id: str, version: int) -> Definition:
        """A later version has other steps, and the same triggers. Some are disabled."""
        if id not in self._settings:
            self._settings[id] = self._new_settings(id)
        steps = self._steps(self._settings[id], self._numbers, self._promise_the_child)
        enabled = self._world.chance(0.95 if version == 1 else 0.8)
        return self._definition(id, version, steps, enabled=enabled)

    def level(self) -> Act:
        return self._world.dice.choice(list(LEVELS)), next(self._numbers)

    def _steps(
        self, settings: Json, numbers: Iterator[int], child: Callable[[Script, str], None] | None
    ) -> list[Written]:
        return StepWriter(
            self._world,
            numbers,
            self._window_field,
            rich="names" in settings,
            waits=not settings.get("urgent"),
            child=child,
            has_press=any(trigger.get("id") for trigger in settings.get("when", ())),
        ).routine()

    def _promise_the_child(self, script: Script, name: str) -> None:
        with script.inside(Part(None if self._settings[CHILD]["only"] else lambda _: True)):
            promise_all(self._child, script, name, 0)

    def _definition(self, id: str, version: int, steps: list[Written], enabled: bool) -> Definition:
        settings = self._settings[id]
        script = Script(overlaps=settings.get("whenRunning") == "parallel")
        promise_all(steps, script, "do", 0)
        self.scripts[id, version] = script
        document = {"name": id, "do": [it.step for it in steps], "enabled": enabled, **settings}
        return Definition(id, version, Routine.model_validate(document), by_owner=True)

    def _new_settings(self, id: str) -> Json:
        world, dice = self._world, self._world.dice
        self.times[id] = dice.randrange(5, 60)
        hold = {"forSeconds": dice.choice((0, 0, 0, LONGEST_HOLD))}
        press = {"kind": "button", "thingId": REMOTE, "action": "single"}
        daily = {"kind": "time", "at": f"12:00:{self.times[id]:02}"}
        opening = window_test(self._window_field, opened=True) | hold
        settings: Json = {"urgent": world.chance(0.15)}
        if not world.chance(RICH):
            return settings | {"when": [it for it in (press, daily, opening) if world.chance(0.35)]}
        if world.chance(0.3):
            daily, self.times[id] = {"kind": "time", "variableId": ALARM}, self.alarm
        floor = {"floorSeconds": dice.choice((0, 10))}
        usual = (press | {"id": "press"}, daily, opening | floor)
        rarer = (
            {"kind": "change", "thingId": WINDOW, "field": self._window_field} | hold | floor,
            {"kind": "template", **computed(f"window.{self._window_field.partition('.')[2]}")}
            | hold,
            dice.choice(
                ({"kind": "every", "cron": "1 12 * * *"}, {"kind": "every", "seconds": EVERY})
            ),
            {"kind": "start"},
            {"kind": "status", "thingId": "lamp", "is": dice.choice(("offline", "online"))},
            {"kind": "presence", "source": "phone", "is": "occupied"},
            dice.choice(({"kind": "mqtt", "topic": TOPIC}, {"kind": "event", "event": EVENT})),
        )
        when = [it for it in usual if world.chance(0.35)] + [
            it for it in rarer if world.chance(0.1)
        ]
        self.endless += [id] * any("seconds" in trigger for trigger in when)
        mode = dice.choice(("queue", "queue", "restart", "restart", "ignore", "parallel"))
        return settings | {"when": when, "names": NAMES, "whenRunning": mode}
