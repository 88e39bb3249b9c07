"""The names that a condition or a template can use, and what its answer depends on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from hearthbeat_model import installed
from hearthbeat_model.installed import InstalledRoutine, Thing
from hearthbeat_model.own_things import HOME
from hearthbeat_model.state import OCCUPANCY
from hearthbeat_model.template_engine import paths_read
from hearthbeat_model.templates import templates_in

HELD = "held."
ZONE = "now.zone"
CLOCK_NAMES = ("now", "sun")

Address = str
FieldOf = tuple[Address, str]
Table = Mapping[int, Thing] | Sequence[Thing]


@dataclass(frozen=True, slots=True)
class Scope:
    routine: InstalledRoutine
    things: Table
    values: Mapping[str, JsonValue] = field(default_factory=dict)
    """`trigger`, `wait`, `repeat`, and what `let` steps have named."""

    def thing(self, number: int) -> Thing:
        """The thing with that number. Like `address`, it raises ValueError if the routine is
        invalid.
        """
        try:
            if number >= 0:
                return self.things[number]
        except LookupError:
            pass
        raise ValueError(f"there is no thing {number}")

    def address(self, number: int) -> Address:
        if (address := self.thing(number).address) is None:
            raise ValueError("a trigger, a condition or a template is on a connector's thing")
        return address


@dataclass(frozen=True, slots=True)
class Dependencies:
    """The readings and the clock that some conditions or templates depend on."""

    readings: frozenset[FieldOf] = frozenset()
    held: frozenset[FieldOf] = frozenset()
    """The readings whose age a template asks for, with `held`."""
    clock: bool = False
    """The answer depends on the time of day, the date or the sun."""
    templates: int = 0


NOTHING = Dependencies()


def field_of(test: installed.Reading | installed.Presence) -> str:
    if isinstance(test, installed.Reading):
        return test.field
    return HOME if test.people else OCCUPANCY


def needs_of(
    scope: Scope, conditions: Iterable[installed.InstalledCondition] = (), computed: object = None
) -> Dependencies:
    """The dependencies of these conditions, and of the templates in them or in `computed`."""
    conditions = tuple(conditions)
    readings: set[FieldOf] = set()
    held: set[FieldOf] = set()
    clock = False
    for test in (inner for it in conditions for inner in (it, *installed.entries_of(it))):
        clock |= isinstance(test, installed.Window | installed.Days | installed.Daylight)
        if isinstance(test, installed.Reading | installed.Presence):
            readings |= {(scope.address(t), field_of(test)) for t in installed.numbers_in(test)}
    sources = [source for _, source in templates_in((conditions, computed))]
    for source in sources:
        for path in paths_read(source):
            clock |= path.partition(".")[0] in CLOCK_NAMES and path != ZONE
            if found := scope.routine.reads.get(reading_named(path)):
                readings.add(reading := (scope.address(found.t), found.field))
                held |= {reading} if path.startswith(HELD) else set()
    return Dependencies(frozenset(readings), frozenset(held), clock, len(sources))


def reading_named(path: str) -> str:
    """The reading that a template's path names: `hall.open` for `held.hall.open`, and `mode.value`
    for `mode.value.upper`.
    """
    return ".".join(path.removeprefix(HELD).split(".")[:2])
