"""Which readings a routine depends on, and which of their changes it can notice by itself."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from hearthbeat_hub.core.evaluation.readings import distance
from hearthbeat_hub.core.evaluation.scope import FieldOf, Scope, field_of, needs_of
from hearthbeat_hub.core.observation.groups import Groups
from hearthbeat_hub.core.observation.things import JAMMED, LIGHT_ON
from hearthbeat_model import installed
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.routine import WEEK
from hearthbeat_model.routine_tree import EntryRole, walk
from hearthbeat_model.templates import Template
from hearthbeat_model.thing_messages import ThingInfo


@dataclass(slots=True)
class Relevance:
    read: set[FieldOf] = field(default_factory=set)
    """The fields that triggers, conditions and templates name."""
    written: set[FieldOf] = field(default_factory=set)
    """The fields that a write may start from, or change."""
    every_change: set[FieldOf] = field(default_factory=set)
    thresholds: dict[FieldOf, list[float]] = field(default_factory=dict)
    longest_hold: float = 0
    hears_outside: bool = False
    asks_the_platform: bool = False

    def fields_of(self, address: str) -> frozenset[str]:
        readings = (*self.read, *self.written, *self.every_change)
        return frozenset(name for each, name in readings if each == address)


def relevance_of(home: installed.InstalledSet, things: Sequence[ThingInfo]) -> Relevance:
    found, groups, info = Relevance(), Groups(things), {it.address: it for it in things}
    for routine in home.routines:
        scope = Scope(routine, home.things)
        found.read |= {(scope.address(it.t), it.field) for it in routine.reads.values()}
        found.every_change |= needs_of(scope, (), routine).held
        for path, role, entry, _ in walk(routine):
            hold = getattr(entry, "hold", 0)
            found.longest_hold = max(found.longest_hold, hold if isinstance(hold, int) else WEEK)
            is_watched = role is EntryRole.TRIGGER or hold or ".until[" in path
            if is_watched:
                found.every_change |= needs_of(scope, (), entry).readings
            _note(found, scope, info, entry, is_watched=bool(is_watched))
    found.every_change |= found.written
    for group, name in found.read:
        for member in groups.members.get(group, ()):
            found.every_change |= {(member, groups.own_field(member, name)), (member, LIGHT_ON)}
    return found


def _note(
    found: Relevance,
    scope: Scope,
    info: Mapping[str, ThingInfo],
    entry: object,
    *,
    is_watched: bool,
) -> None:
    match entry:
        case installed.Reading():
            found.read.add(reading := (scope.address(entry.t), entry.field))
            if isinstance(entry.value, Template) or entry.was is not None:
                found.every_change |= {reading} if is_watched else set()
            elif is_watched and distance(entry.value, 0) is not None:
                found.thresholds.setdefault(reading, []).append(float(entry.value))
        case installed.Presence():
            found.read |= {(scope.address(number), field_of(entry)) for number in entry.t}
        case installed.Change():
            found.read.add(reading := (scope.address(entry.t), entry.field))
            found.every_change.add(reading)
        case installed.AtVariable():
            found.read.add((scope.address(entry.t), VALUE))
        case installed.Writes() | installed.Remember():
            for number in installed.numbers_in(entry):
                address = scope.thing(number).address
                found.written.update(_settable(info, address or ""))
                found.asks_the_platform |= address is None
        case installed.Effects():
            found.asks_the_platform = True
        case installed.MqttMessage() | installed.HomeAssistantEvent():
            found.hears_outside = True
        case _:
            pass


def _settable(info: Mapping[str, ThingInfo], address: str) -> Iterator[FieldOf]:
    for each in (info[address].members or (address,)) if address in info else ():
        if thing := info.get(each):
            yield from ((each, name) for name in (*thing.fields, JAMMED))
