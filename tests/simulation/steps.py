"""Writes random steps. No two do the same, even in two passes, so an act shows its step."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from hearthbeat_hub.core.observation.things import LOCKED
from hearthbeat_model.run import Cause
from tests.simulation.house import (
    BLIND,
    COUNT,
    DOOR,
    LEVELS,
    OPEN,
    OUTSIDE,
    PUT_BACK,
    REMOTE,
    SPEAKER,
    TOPIC,
    WINDOW,
)
from tests.simulation.script import Part, Script
from tests.simulation.world import World

CHILD = "child"
WAITS = (1, 1, 1, 2, 2, 2, 3, 3, 5, 5, 8, 8, 40)
LONG_WAIT = 700
# Long enough to spread a set over several chunks.
NOTICE = "Someone should know. " * 20
# How long a routine may itself wait for a write's result, for speech, and for the outside.
RESULT_WAIT, SPEECH_WAIT, OUTSIDE_WAIT = 30, 45, 15
PASS_PAUSE = 0.25
NAMES = {"window": WINDOW, "count": COUNT, "lamp": "lamp"}
MOST_RICH_STEPS = 7

Json = dict[str, Any]


class Written(NamedTuple):
    step: Json
    promise: Callable[[Script, str, int], object]
    """Adds its lines to a script, given its path and the pass of its loop, from 0."""


class Test(NamedTuple):
    condition: Json
    holds: Callable[[Cause, int], bool] | None = None
    """By the run's cause and the pass, where that can be foretold."""
    wants_open: bool | None = None


@dataclass(frozen=True)
class Place:
    passes: int = 0
    """Of the loop that it is in, if any."""
    depth: int = 0


def computed(expression: str) -> Json:
    return {"template": f"{{{{ {expression} }}}}"}


def window_test(field: str, *, opened: bool) -> Json:
    window = {"kind": "state", "thingId": WINDOW, "field": field}
    if field == OPEN:
        return window | {"value": opened}
    return window | {"op": "gt" if opened else "eq", "value": 0}


def promise_all(steps: Sequence[Written], script: Script, name: str, turn: int) -> None:
    """A step that may stop the routine leaves the rest of its list inside a new part."""
    with script.inside(None):
        for position, (_, promise) in enumerate(steps):
            promise(script, f"{name}[{position}]", turn)


class StepWriter:
    def __init__(
        self,
        world: World,
        numbers: Iterator[int],
        window_field: str,
        *,
        rich: bool,
        waits: bool,
        child: Callable[[Script, str], object] | None,
        has_press: bool,
    ) -> None:
        """With no `child` to nest, it is the child's own steps that are written."""
        self._world, self._dice = world, world.dice
        self._numbers = numbers
        self._window_field = window_field
        self._rich, self._waits, self._child, self._has_press = rich, waits, child, has_press
        self._used: set[str] = set()
        self._left = MOST_RICH_STEPS if child else 2
        self._lets = 0

    def routine(self) -> list[Written]:
        middle = self._some(Place(), self._dice.randrange(self._rich, 4 if self._child else 2))
        return [*self._level(Place()), *middle, *self._level(Place())]

    def _some(self, place: Place, count: int) -> list[Written]:
        steps: list[Written] = []
        for _ in range(count):
            kinds = self._kinds(place)
            write = self._dice.choices(list(kinds), list(kinds.values()))[0]
            self._left -= 1
            steps += write(place)
        return steps

    def _block(self, place: Place, passes: int = 0) -> list[Written]:
        inner = Place(passes or place.passes, place.depth + 1)
        extra = self._some(inner, self._dice.randrange(3) if self._left > 0 else 0)
        return (
            [*extra, *self._level(inner)]
            if self._world.chance(0.5)
            else [*self._level(inner), *extra]
        )

    def _kinds(self, place: Place) -> dict[Callable[[Place], list[Written]], float]:
        kinds = {self._level: 3, self._room: 1, self._notify: 1, self._say: 1}
        once = {self._lock: 2, self._nest: 2 * self._waits, self._put_back: self._rich}
        if self._child and not place.passes:
            kinds |= {write: n for write, n in once.items() if write.__name__ not in self._used}
        kinds[self._wait] = 4 * self._waits
        if self._rich:
            kinds |= {
                self._let: 1,
                self._count: 1,
                self._reach: 1.5,
                self._wait_for: 2 * self._waits,
            }
            if self._left > 0 and place.depth < 3:
                kinds |= {self._if: 3, self._parallel: 2.5, self._stop: place.depth == 0}
                kinds[self._repeat] = 2.5 * (self._waits and not place.passes)
        return kinds

    # Values

    def _values(self, place: Place) -> tuple[Any, list[int]]:
        """As it is written, and what it comes to in each pass."""
        numbers = [next(self._numbers) for _ in range(place.passes or 1)]
        if place.passes:
            return computed(f"{numbers}[repeat.index - 1]"), numbers
        if self._rich and self._world.chance(0.3):
            known = self._dice.choice(("true", "count.value >= 0", "now.year > 2000"))
            return computed(f"{numbers[0]} if {known} else {numbers[0]}"), numbers
        return numbers[0], numbers

    def _test(self, place: Place) -> Test:
        dice, field = self._dice, self._window_field
        opened, truth = self._world.chance(0.5), self._world.chance(0.5)
        other = window_test(field, opened=not opened)
        reads = (
            f"window.{field.partition('.')[2]}"
            if opened
            else f"not window.{field.partition('.')[2]}"
        )
        fixed = {"kind": "template", **computed(f"{int(truth)} > 0")}
        tests = [
            Test(window_test(field, opened=opened), wants_open=opened),
            Test({"kind": "not", "of": [other]}, wants_open=opened),
            Test({"kind": "template", **computed(reads)}, wants_open=opened),
            Test({"kind": "any" if truth else "all", "of": [other, fixed]}, lambda *_: truth),
            Test(other | {"forSeconds": 2}),
            Test({"kind": "template", **computed("lamp.brightness > 50 or held.count.value > 3")}),
            Test({"kind": "sun", "is": "up", "sunriseOffsetMinutes": 30}),
            Test({"kind": "presence", "source": "phone", "is": "occupied"}),
        ]
        if self._has_press:
            tests += [
                Test({"kind": "trigger", "id": "press"}, lambda cause, _: cause is Cause.BUTTON)
            ] * 2
        if place.passes:
            second = {"kind": "template", **computed("repeat.index == 2")}
            tests += [Test(second, lambda _, turn: turn == 1)] * 3
        return dice.choice(tests)

    # Steps

    def _level(self, place: Place) -> list[Written]:
        thing = self._dice.choice(list(LEVELS))
        return self._write(thing, LEVELS[thing], *self._values(place))

    def _count(self, place: Place) -> list[Written]:
        return self._write(COUNT, "variable.value", *self._values(place))

    def _lock(self, place: Place) -> list[Written]:
        self._used.add("_lock")
        locked = self._world.chance(0.5)
        as_written = (
            computed(str(locked).lower()) if self._rich and self._world.chance(0.3) else locked
        )
        return self._write(DOOR, LOCKED, as_written, [locked])

    def _write(self, thing: str, field: str, value: Any, values: Sequence[Any]) -> list[Written]:
        confirm = self._world.chance(0.25)
        step = {"kind": "thing", "thingId": thing, "set": {field: value}, "waitForResult": confirm}

        def promise(script: Script, path: str, turn: int) -> None:
            script.add((thing, values[turn]), barrier=confirm, longest=RESULT_WAIT * confirm)

        return [Written(step, promise)]

    def _room(self, place: Place) -> list[Written]:
        thing, (value, values) = self._dice.choice(list(LEVELS)), self._values(place)
        step = {"kind": "room", "roomId": f"{thing}_room", "set": {LEVELS[thing]: value}}
        return [Written(step, lambda script, _, turn: script.add((thing, values[turn])))]

    def _let(self, place: Place) -> list[Written]:
        """A write, perhaps past a wait, of what was named."""
        self._lets += 1
        name, (value, values) = f"level{self._lets}", self._values(place)
        let = Written({"kind": "let", "values": {name: value}}, lambda *_: None)
        pause = self._wait(place) if self._waits and self._world.chance(0.5) else []
        return [let, *pause, *self._write("spot", LEVELS["spot"], computed(name), values)]

    def _put_back(self, place: Place) -> list[Written]:
        self._used.add("_put_back")
        remember = {"kind": "remember", "thingIds": [BLIND]}
        return [
            Written(remember, lambda script, *_: script.add(barrier=True)),
            *(self._wait(place) if self._waits else ()),
            Written({"kind": "restore"}, lambda script, *_: script.add(PUT_BACK)),
        ]

    def _notify(self, place: Place) -> list[Written]:
        tag = {"tag": "news", "title": computed("trigger.kind")} if self._rich else {}
        step = {"kind": "notify", "text": NOTICE, **tag}
        return [Written(step, lambda script, *_: script.add(barrier=True))]

    def _say(self, place: Place) -> list[Written]:
        value, values = self._values(place)
        step = {"kind": "say", "text": value if isinstance(value, dict) else str(value)}

        def promise(script: Script, path: str, turn: int) -> None:
            script.add((SPEAKER, str(values[turn])), barrier=True, longest=SPEECH_WAIT)

        return [Written(step | {"roomIds": ["hall"]}, promise)]

    def _reach(self, place: Place) -> list[Written]:
        value, values = self._values(place)
        step = self._dice.choice(
            (
                {"kind": "call", "action": "script.chime", "data": {"number": value}},
                {"kind": "publish", "topic": "chime", "payload": {"number": value}},
                {"kind": "http", "url": "http://chime.example/ring", "body": {"number": value}},
            )
        )

        def promise(script: Script, path: str, turn: int) -> None:
            script.add((OUTSIDE, values[turn]), barrier=True, longest=OUTSIDE_WAIT)

        return [Written(step, promise)]

    def _seconds(self) -> tuple[Any, int]:
        seconds = LONG_WAIT if self._world.chance(0.003) else self._dice.choice(WAITS)
        return computed(str(seconds)) if self._rich and self._world.chance(
            0.2
        ) else seconds, seconds

    def _wait(self, place: Place) -> list[Written]:
        as_written, seconds = self._seconds()
        step = {"kind": "wait", "seconds": as_written}
        return [Written(step, lambda script, *_: script.add(barrier=True, seconds=seconds))]

    def _wait_for(self, place: Place) -> list[Written]:
        (as_written, seconds), opened = (
            self._seconds(),
            window_test(self._window_field, opened=True),
        )
        unless, end = self._dice.choice(
            (
                ("opening", {"until": [opened]}),
                ("opening", {"until": [opened | {"forSeconds": 2}]}),
                ("opening", {"any": [opened]}),
                ("press", {"any": [{"kind": "button", "thingId": REMOTE, "action": "single"}]}),
                ("message", {"any": [{"kind": "mqtt", "topic": TOPIC}]}),
            )
        )
        stops = place.depth == 0 and self._world.chance(0.3)
        step = {"kind": "wait_for", **end, "seconds": as_written}

        def promise(script: Script, path: str, turn: int) -> None:
            script.add(barrier=True, seconds=seconds, unless=unless)
            script.parts |= {Part()} if stops else set()

        return [Written(step | {"onTimeout": "stop" if stops else "continue"}, promise)]

    def _nest(self, place: Place) -> list[Written]:
        self._used.add("_nest")
        child = self._child
        assert child
        step = {"kind": "routine", "routineId": CHILD}
        return [Written(step, lambda script, path, _: child(script, f"{path}.do"))]

    def _if(self, place: Place) -> list[Written]:
        then, otherwise = self._block(place), self._block(place) if self._world.chance(0.6) else []
        return [self._branching(self._test(place), then, otherwise)]

    def _stop(self, place: Place) -> list[Written]:
        """It stands in a branch, or in a branch beside one that it cuts short."""
        stop = Written({"kind": "stop", "fail": self._world.chance(0.3)}, lambda *_: None)
        inner = Place(depth=3)
        if not (self._waits and self._world.chance(0.4)):
            return [self._branching(self._test(place), [*self._level(inner), stop], [], stops=True)]
        cut = [*self._wait(inner), *self._level(inner)]
        step, promise = self._forking([[*self._wait(inner), stop], cut])

        def never_past(script: Script, path: str, turn: int) -> None:
            with script.inside(Part()):
                promise(script, path, turn)
            script.parts |= {Part(lambda _: False)}

        return [Written(step, never_past)]

    def _branching(
        self, test: Test, then: list[Written], otherwise: list[Written], *, stops: bool = False
    ) -> Written:
        def promise(script: Script, path: str, turn: int) -> None:
            holds = test.holds
            yes = Part(holds and (lambda cause: holds(cause, turn)))
            no = Part(holds and (lambda cause: not holds(cause, turn)), [yes])
            yes.rivals.append(no)
            if test.wants_open is not None:
                script.by_window[path] = test.wants_open

            def side(part: Part, steps: list[Written], name: str) -> None:
                with script.inside(part):
                    promise_all(steps, script, f"{path}.{name}", turn)

            script.add(barrier=True, longest=RESULT_WAIT * ("lamp" in str(test.condition)))
            script.side_by_side(
                [partial(side, yes, then, "then"), partial(side, no, otherwise, "else")]
            )
            script.parts |= {no} if stops else set()

        lists = {"then": [it.step for it in then], "else": [it.step for it in otherwise]}
        return Written({"kind": "if", "only": [test.condition], **lists}, promise)

    def _parallel(self, place: Place) -> list[Written]:
        return [self._forking([self._block(place) for _ in range(self._dice.choice((2, 2, 3)))])]

    def _forking(self, branches: list[list[Written]]) -> Written:
        def promise(script: Script, path: str, turn: int) -> None:
            script.add(barrier=True)
            script.side_by_side(
                [
                    partial(promise_all, steps, script, f"{path}.branches[{n}].do", turn)
                    for n, steps in enumerate(branches)
                ]
            )
            script.add(barrier=True)

        lists = [{"do": [it.step for it in steps]} for steps in branches]
        return Written({"kind": "parallel", "branches": lists}, promise)

    def _repeat(self, place: Place) -> list[Written]:
        passes = self._dice.choice((2, 2, 3))
        counted = {"kind": "template", **computed(f"repeat.index <= {passes}")}
        shut = window_test(self._window_field, opened=False)
        bounds = [{"times": passes}, {"times": computed(str(passes))}, {"each": ["a"] * passes}]
        bound = self._dice.choice([*bounds, {"while": [counted]}, {"while": [counted, shut]}])
        body = self._block(place, passes)

        def promise(script: Script, path: str, _: int) -> None:
            with script.inside(None):
                for turn in range(passes):
                    script.add(barrier=True, longest=PASS_PAUSE)
                    script.parts |= {Part()} if shut in bound.get("while", ()) else set()
                    promise_all(body, script, f"{path}.do", turn)
            script.add(barrier=True, longest=PASS_PAUSE)

        return [Written({"kind": "repeat", **bound, "do": [it.step for it in body]}, promise)]
