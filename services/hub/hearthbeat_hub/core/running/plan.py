"""A routine made ready to run: nested routines laid flat, and things resolved.

A plan stands alone, so a run keeps its own through an install or a restart.
"""

from collections.abc import Sequence
from enum import StrEnum, auto
from functools import cached_property
from typing import Literal, assert_never

from hearthbeat_hub.core.observing.things import LOCKED
from hearthbeat_model import installed
from hearthbeat_model.connectors import Operation
from hearthbeat_model.document import Message
from hearthbeat_model.installed import InstalledRoutine, InstalledSet
from hearthbeat_model.routine import MAX_NESTING, Operator, Origin
from hearthbeat_model.state import OCCUPANCY, Value
from hearthbeat_model.wanted import Wanted, can_fade

# Steps that do nothing are not counted against a routine's 255 actions, so this is well above it.
MOST_STEPS = 4096


class StateTest(Message):
    """Of several sensors, any one shows a room occupied, and it takes all to show it vacant."""

    k: Literal["state"] = "state"
    addresses: tuple[str, ...]
    field: str
    op: Operator
    value: Value
    hold: int


Condition = installed.Window | installed.Days | installed.Daylight | StateTest


def reads_the_clock(conditions: Sequence[Condition]) -> bool:
    return any(not isinstance(condition, StateTest) for condition in conditions)


class Kind(StrEnum):
    ENTER = auto()
    """Go on into a nested routine if its conditions pass, and otherwise jump over it."""
    SEND = auto()
    AWAIT = auto()
    """A barrier that opens when its actions have any result."""
    CONFIRM = auto()
    """A barrier that opens when its actions have succeeded."""
    BREW = auto()
    """The same, for a coffee machine's action followed by those of its speakers."""
    WAIT = auto()
    NOTIFY = auto()


class PlannedAction(Message):
    thing_id: str | None = None
    address: str | None = None
    set: Wanted | None = None
    fade: float | None = None
    operation: Operation | None = None


class Step(Message):
    index: int
    """The position, in the routine that was started, of the step that this belongs to."""
    kind: Kind
    actions: tuple[int, int]
    """Its slice of the plan's actions."""
    routine_id: str = ""
    """Of the nested routine that it enters."""
    only: tuple[Condition, ...] = ()
    end: int = 0
    """The first step after a nested routine."""
    seconds: int = 0
    text: str = ""
    speakers: tuple[str, ...] | None = None
    """Where to say `text` once the machine that this step switches on is ready."""
    quiet_jam: bool = False


class Plan(Message):
    routine_id: str
    version: int
    enabled: bool
    urgent: bool
    only: tuple[Condition, ...]
    kinds: tuple[str, ...]
    """Of the steps as they were written."""
    steps: tuple[Step, ...]
    actions: tuple[PlannedAction, ...]

    @cached_property
    def encoded(self) -> bytes:
        return self.encode()


def address_of(home: InstalledSet, index: int) -> str:
    address = _thing(home, index).address
    if address is None:
        raise ValueError("a trigger or condition is on a connector's thing")
    return address


def state_test(home: InstalledSet, test: installed.Reading | installed.Presence) -> StateTest:
    if isinstance(test, installed.Reading):
        addresses = (address_of(home, test.t),)
        return StateTest(
            addresses=addresses, field=test.field, op=test.op, value=test.value, hold=test.hold
        )
    return StateTest(
        addresses=tuple(address_of(home, index) for index in test.t),
        field=OCCUPANCY,
        op=Operator.EQ,
        value=test.occupied,
        hold=test.hold,
    )


def _thing(home: InstalledSet, index: int) -> installed.Thing:
    if not 0 <= index < len(home.things):
        raise ValueError(f"there is no thing {index}")
    return home.things[index]


class Planner:
    """Plans the routines of one set. `plan` raises ValueError for one that cannot run."""

    def __init__(self, home: InstalledSet) -> None:
        self._home = home
        self._routines = {routine.id: routine for routine in home.routines}
        self._steps: list[Step] = []
        self._actions: list[PlannedAction] = []

    def plan(self, routine: InstalledRoutine) -> Plan:
        self._steps, self._actions = [], []
        for index, step in enumerate(routine.do):
            self._add(index, step, (routine,))
        return Plan(
            routine_id=routine.id,
            version=routine.v,
            enabled=routine.enabled,
            urgent=routine.urgent,
            only=self._conditions(routine),
            kinds=tuple(step.k for step in routine.do),
            steps=tuple(self._steps),
            actions=tuple(self._actions),
        )

    def _conditions(self, routine: InstalledRoutine) -> tuple[Condition, ...]:
        return tuple(
            state_test(self._home, condition)
            if isinstance(condition, installed.Reading | installed.Presence)
            else condition
            for condition in routine.only
        )

    def _add(
        self, index: int, step: installed.InstalledStep, within: tuple[InstalledRoutine, ...]
    ) -> None:
        if len(self._steps) >= MOST_STEPS:
            raise ValueError(f"it has more than {MOST_STEPS} steps")
        first = len(self._actions)
        empty = Step(index=index, kind=Kind.ENTER, actions=(first, first))
        position = len(self._steps)
        self._steps.append(empty)
        match step:
            case installed.Call():
                details = self._nest(index, step, within)
            case installed.Writes():
                details = self._writes(step, within)
            case installed.Effects():
                details = self._effects(step)
            case installed.Wait():
                details = {"kind": Kind.WAIT, "seconds": step.s}
            case installed.Notify():
                details = {"kind": Kind.NOTIFY, "text": step.text}
            case _:
                assert_never(step)
        details["actions"] = (first, len(self._actions))
        self._steps[position] = empty.model_copy(update=details)

    def _nest(
        self, index: int, call: installed.Call, within: tuple[InstalledRoutine, ...]
    ) -> dict[str, object]:
        child = self._routines.get(call.id)
        if child is None or len(within) > MAX_NESTING:
            raise ValueError(f"the nested routine {call.id} is missing or too deep")
        for step in child.do:
            self._add(index, step, (*within, child))
        return {"routine_id": child.id, "only": self._conditions(child), "end": len(self._steps)}

    def _writes(
        self, step: installed.Writes, within: tuple[InstalledRoutine, ...]
    ) -> dict[str, object]:
        targets = [(_thing(self._home, t), write.set) for write in step.w for t in write.things]
        self._actions += [
            PlannedAction(
                thing_id=thing.id,
                address=thing.address,
                set=wanted,
                fade=step.transition_seconds if can_fade(wanted) else None,
            )
            for thing, wanted in targets
        ]
        if step.confirm and not targets:
            # Later steps depend on a thing that is disabled, so there is an action to fail.
            self._actions.append(PlannedAction())
        details: dict[str, object] = {
            "kind": Kind.CONFIRM if step.confirm else Kind.SEND,
            "quiet_jam": all(write.set.keys() == {LOCKED} for write in step.w)
            and all(routine.origin is not Origin.MODEL for routine in within),
        }
        if step.ready and len(targets) == 1:
            speakers = tuple(_thing(self._home, t).id for t in step.ready.t)
            details["text"] = step.ready.text
            if step.ready.wait:
                details["kind"] = Kind.BREW
                self._actions += [PlannedAction(thing_id=speaker) for speaker in speakers or [None]]
            else:
                details["speakers"] = speakers
        return details

    def _effects(self, step: installed.Effects) -> dict[str, object]:
        self._actions += [
            PlannedAction(thing_id=_thing(self._home, t).id, operation=step.op) for t in step.t
        ]
        if step.k == "say" and not step.t:
            # Words that nobody can hear must show as a failure, not as a step with nothing to do.
            self._actions.append(PlannedAction(operation=step.op))
        return {"kind": Kind.SEND if step.k == "music" else Kind.AWAIT}
