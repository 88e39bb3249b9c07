"""A probe is the test behind one kind of watched trigger. `watches.py` acts on its results.

A probe's `identity` is the key of its record on disk. So it includes everything that gives the
record its meaning, and nothing that an edit may change while a hold runs on, such as an id or a
floor.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection

from pydantic import JsonValue

from hearthbeat_hub.core.evaluation.conditions import Judge
from hearthbeat_hub.core.evaluation.readings import StateTest, compare, distance, judge
from hearthbeat_hub.core.evaluation.scope import FieldOf
from hearthbeat_hub.core.observation.reachability import Reachability
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.triggers.dependants import Cue
from hearthbeat_hub.core.triggers.faults import FaultRecord
from hearthbeat_hub.core.triggers.forecaster import Outlook
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.turn import Record, Turn
from hearthbeat_model.readings import ALARMS
from hearthbeat_model.routine import Operator
from hearthbeat_model.state import OCCUPANCY, Value

Facts = dict[str, JsonValue]


class WatchRecord(Record):
    """What is stored about one watch."""

    result: bool | None
    """The last known result."""
    since: float
    pending: Occasion | None = None
    """An edge that has yet to stay true for long enough, or to outlast the floor."""
    started_at: float | None = None
    value: Value | None = None
    """What a change is measured from."""
    chain: int = 0
    """The `Occasion.chain` of the last change to a reading whose age a template asks for."""
    fault: FaultRecord | None = None


class Trail:
    """Each reading's value, and the one before it if the latest cue was a change."""

    def __init__(self, things: Things, readings: Collection[FieldOf], *, afresh: bool) -> None:
        """With `afresh`, a reading that has been overwritten since its report starts as unknown."""
        self._things = things
        first = things.reading if afresh else things.last_word
        self._values = {reading: first(*reading) for reading in readings}
        self.previous: Value | None = None
        self.changed: set[FieldOf] = set()

    def follow(self, cue: Cue) -> None:
        """Update from a cue.

        A report may hold several readings; `previous` is for the cue's field.
        """
        self.previous, self.changed = None, set()
        for (address, field), last in self._values.items():
            if (
                address == cue.address
                and (value := self._things.reading(address, field)) is not None
            ):
                self._values[address, field], before = value, cue.recalled.get(field, last)
                if before != value:
                    self.changed.add((address, field))
                    self.previous = before if field == cue.field else self.previous

    def came_from(self, was: Value) -> bool:
        return compare(self.previous, Operator.EQ, was) is True

    def facts(self, address: str, field: str) -> Facts:
        value = self._things.reading(address, field)
        return {"field": field, "value": value, "previous": self.previous}


class Probe(ABC):
    identity: bytes
    readings: Collection[FieldOf] = ()
    outlook: Outlook | None = None
    """Set for a probe whose result time alone can change."""
    outwaits_doubt = True
    """If True, an edge that falls due while the result is unknown waits until it is known."""

    @abstractmethod
    def result(self, memory: WatchRecord) -> bool | None:
        """Raises `NoValue` for a template that fails."""

    def starts_over(self, memory: WatchRecord, cue: Cue) -> bool:
        """Take note of a cue. Say whether the result counts as false just before it."""
        return False

    def resets_an_age(self) -> bool:
        """Whether the latest cue changed a reading whose `held` the template asks for."""
        return False

    def admits(self, cue: Cue) -> bool:
        """Whether this turn to true is one that the trigger asks for."""
        return True

    def is_alarm(self, cue: Cue) -> bool:
        return self._is_told_of(ALARMS, cue)

    def needs_no_earlier_reading(self, cue: Cue) -> bool:
        return self._is_told_of((*ALARMS, OCCUPANCY), cue)

    def subject(self, cue: Cue) -> str | None:
        return cue.address

    def facts(self, cue: Cue) -> Facts | None:
        return None

    def spend(self, memory: WatchRecord, edge: Occasion | None) -> Occasion | None:
        """Note that a turn to true has been dealt with.

        Returns the edge in the form to be fired.
        """
        return edge

    def _is_told_of(self, fields: Collection[str], cue: Cue) -> bool:
        return any(cue.said.get(f) is True and (cue.address, f) in self.readings for f in fields)


class StateProbe(Probe):
    """Compares a reading, or a room's readings, with a fixed value."""

    outwaits_doubt = False

    def __init__(
        self, things: Things, test: StateTest, trail: Trail | None = None, was: Value | None = None
    ) -> None:
        self._things, self._test, self._trail, self._was = things, test, trail, was
        self.identity = test.encode() + (b"" if was is None else repr(was).encode())
        self.readings = [(address, test.field) for address in test.addresses]
        wants_true = compare(True, test.op, test.value) is True
        self._alarm = wants_true and test.field in ALARMS
        self._needs_none = self._alarm or (wants_true and test.field == OCCUPANCY)

    def result(self, memory: WatchRecord) -> bool | None:
        return judge(self._test, self._things)

    def starts_over(self, memory: WatchRecord, cue: Cue) -> bool:
        test = self._test
        if self._trail:
            self._trail.follow(cue)
            if self._was is not None and self._trail.came_from(self._was):
                return True
        if not cue.recalled or test.addresses != (cue.address,):
            return False
        return compare(cue.recalled.get(test.field), test.op, test.value) is False

    def admits(self, cue: Cue) -> bool:
        return self._was is None or (self._trail is not None and self._trail.came_from(self._was))

    def is_alarm(self, cue: Cue) -> bool:
        return self._alarm

    def needs_no_earlier_reading(self, cue: Cue) -> bool:
        return self._needs_none

    def facts(self, cue: Cue) -> Facts | None:
        return self._trail.facts(cue.address or "", self._test.field) if self._trail else None


class ComputedProbe(Probe):
    """Tests a template, or compares one reading (`tested`) with a template's value."""

    def __init__(
        self,
        judge: Judge,
        outlook: Outlook,
        trail: Trail,
        identity: bytes,
        tested: FieldOf | None = None,
        was: Value | None = None,
    ) -> None:
        self._judge, self._outlook, self._trail = judge, outlook, trail
        self._tested, self._was = tested, was
        self.identity, self.readings, self.outlook = identity, outlook.needs.readings, outlook

    def result(self, memory: WatchRecord) -> bool | None:
        judgement = self._judge.all_of(self._outlook.tests, self._outlook.scope)
        if judgement.fault:
            raise judgement.fault
        return judgement.holds if judgement.known else None

    def starts_over(self, memory: WatchRecord, cue: Cue) -> bool:
        tested = self._tested
        is_told = tested and cue.address == tested[0]
        self._trail.follow(cue._replace(field=tested[1]) if tested and is_told else cue)
        if tested and not is_told:
            self._trail.previous = None
        return self._was is not None and self._trail.came_from(self._was)

    def resets_an_age(self) -> bool:
        return not self._trail.changed.isdisjoint(self._outlook.needs.held)

    def admits(self, cue: Cue) -> bool:
        return self._was is None or self._trail.came_from(self._was)

    def subject(self, cue: Cue) -> str | None:
        return self._tested[0] if self._tested else cue.address

    def facts(self, cue: Cue) -> Facts | None:
        if self._tested:
            return self._trail.facts(*self._tested)
        return self._trail.facts(cue.address, cue.field) if cue.address and cue.field else None


class ChangeProbe(Probe):
    """True while the reading is away from the value that it last fired with."""

    def __init__(
        self, things: Things, reading: FieldOf, by: float | None, trail: Trail, *, holds: bool
    ) -> None:
        self._things, self._reading, self._by, self._trail = things, reading, by, trail
        self._holds = holds
        self.identity, self.readings = repr(("change", reading, by)).encode(), [reading]

    def result(self, memory: WatchRecord) -> bool | None:
        value = self._things.reading(*self._reading)
        return None if value is None else self._has_moved(memory.value, value)

    def starts_over(self, memory: WatchRecord, cue: Cue) -> bool:
        self._trail.follow(cue)
        recalled = cue.recalled.get(self._reading[1])
        if recalled is not None and not memory.pending and self._has_moved(memory.value, recalled):
            memory.value = recalled
            return True
        # A hold needs the value to stay the same. With `by` it only needs to stay far enough away,
        # since such a number never stands still.
        wants_rest = self._holds and self._by is None
        return wants_rest and memory.pending is not None and self._trail.previous is not None

    def spend(self, memory: WatchRecord, edge: Occasion | None) -> Occasion | None:
        previous, value = memory.value, self._things.reading(*self._reading)
        memory.result, memory.value = False, previous if value is None else value
        facts = {"field": self._reading[1], "value": value, "previous": previous}
        return edge and edge.model_copy(update={"facts": facts})

    def _has_moved(self, start: Value | None, value: Value) -> bool:
        if self._by is None or start is None or (moved := distance(start, value)) is None:
            return start != value
        return moved >= self._by * (1 - 1e-9)  # 20.3 less 20.1 falls a hair short of 0.2.


class StatusProbe(Probe):
    def __init__(
        self, turn: Turn, things: Things, reachability: Reachability, address: str, *, online: bool
    ) -> None:
        self._turn, self._things, self._reachability = turn, things, reachability
        self.address, self._online = address, online
        self.identity = repr(("status", address, online)).encode()

    def result(self, memory: WatchRecord) -> bool | None:
        offline = self._reachability.is_offline(self.address)
        return offline is False if self._online else offline

    def admits(self, cue: Cue) -> bool:
        """Whether the change counts, given that the thing may be a lamp on a wall switch.

        The platform leaves such a lamp out of the trigger, unless the household has overruled the
        hub's mark. So the hub applies its own mark only while it cannot reach the platform.
        """
        thing = self._things.info.get(self.address)
        return thing is not None and (self._turn.connected or not thing.on_wall_switch)

    def facts(self, cue: Cue) -> Facts | None:
        value, previous = ("online", "offline") if self._online else ("offline", "online")
        return {"value": value, "previous": previous}
