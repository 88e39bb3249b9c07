"""A home's rooms and things, as far as routines depend on them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from hearthbeat_model.own_things import is_own, is_person
from hearthbeat_model.state import Capability, Limit, Value, capability_of
from hearthbeat_model.wanted_state import By, misfit

# How many former names are kept for runs that a hub has yet to report. The names of things and
# rooms that a routine still uses are kept besides.
REMEMBERED_NAMES = 100
_NEVER_RESTORED = (Capability.LOCK, Capability.SETTING)

_Asked = TypeVar("_Asked")


@dataclass(frozen=True)
class Thing:
    id: str
    name: str
    capabilities: tuple[str, ...]
    address: str | None
    """None for a node's or a connector's thing, which the hub reaches by a cloud effect."""
    fields: tuple[str, ...] = ()
    """The fields that can be set."""
    room_id: str | None = None
    enabled: bool = True
    senses_occupancy: bool = False
    not_numbers: tuple[str, ...] = ()
    """Fields that it was last seen to report as text or as true and false."""
    actions: tuple[str, ...] = ()
    readings: tuple[str, ...] = ()
    """This and `actions` are what the thing's model is listed as reporting. Empty with no list."""
    limits: Mapping[str, Limit] = field(default_factory=dict)
    members: tuple[str, ...] = ()
    """The addresses of a group's members."""
    reported: tuple[str, ...] = ()
    """The fields that its state was last seen to have."""
    on_wall_switch: bool = False

    @property
    def restorable(self) -> tuple[str, ...]:
        """The fields that a `remember` step keeps."""
        return tuple(name for name in self.fields if capability_of(name) not in _NEVER_RESTORED)

    @property
    def goes_offline(self) -> bool:
        """False for a lamp on a wall switch, and for groups, variables and people (no radio)."""
        return not (self.on_wall_switch or self.members or is_own(self.address))

    def has(self, state_field: str) -> bool:
        return capability_of(state_field) in self.capabilities

    def misfit(self, state_field: str, value: Value | By) -> str | None:
        return misfit(state_field, value, self.limits.get(state_field))

    def share_of(self, wanted: Mapping[str, _Asked]) -> dict[str, _Asked]:
        """The part of a room's `set` that this thing can take."""
        return {name: value for name, value in wanted.items() if name in self.fields}


@dataclass(frozen=True)
class Replacement:
    """One thing has taken the place of another."""

    revision: int
    """The first revision of the layout that shows the replacement."""
    old_id: str
    new_id: str
    by_owner: bool


@dataclass(frozen=True)
class Layout:
    """This service's copy of one home's rooms and things, which liveness owns."""

    revision: int = 0
    rooms: Mapping[str, str] = field(default_factory=dict)
    """Names by id."""
    things: Mapping[str, Thing] = field(default_factory=dict)
    former_things: Mapping[str, str] = field(default_factory=dict)
    former_rooms: Mapping[str, str] = field(default_factory=dict)
    """The last names of what has left the home, in the order of leaving."""
    replacements: tuple[Replacement, ...] = ()
    """Oldest first, and only in a layout that has just been fetched."""

    def after(self, earlier: "Layout", is_used: Callable[[str], bool]) -> "Layout":
        """This layout, with the names of the things and rooms that have left since `earlier`."""

        def gone(names: Mapping[str, str]) -> dict[str, str]:
            ids = [id for id in names if id not in self.things and id not in self.rooms]
            latest = set(ids[-REMEMBERED_NAMES:])
            return {id: names[id] for id in ids if id in latest or is_used(id)}

        things = {id: thing.name for id, thing in earlier.things.items()}
        return replace(
            self,
            replacements=(),
            former_things=gone({**earlier.former_things, **things}),
            former_rooms=gone({**earlier.former_rooms, **earlier.rooms}),
        )

    def name_of(self, id: str) -> str | None:
        """The name of a thing or a room, present or former."""
        if id in self.things:
            return self.things[id].name
        return self.rooms.get(id) or self.former_things.get(id) or self.former_rooms.get(id)

    def members(self, room_id: str | None) -> Sequence[Thing]:
        """A room's things, or the whole home's if `room_id` is None, in a stable order.

        A group is replaced by its members, so that no lamp is written to twice. A variable or a
        person may be shown in a room, but is not one of its members.
        """
        return self._members.get(room_id, ())

    def with_members(self, ids: Collection[str]) -> set[str]:
        """These things, and the members of any groups among them."""
        addresses = (a for id in ids if id in self.things for a in self.things[id].members)
        return {*ids, *(self.by_address[a].id for a in addresses if a in self.by_address)}

    def speakers(self, room_id: str) -> Sequence[Thing]:
        return self._speakers.get(room_id, ())

    @cached_property
    def has_disabled(self) -> bool:
        return not all(thing.enabled for thing in self.things.values())

    @cached_property
    def people(self) -> Sequence[Thing]:
        return [thing for _, thing in sorted(self.things.items()) if is_person(thing.address)]

    @cached_property
    def by_address(self) -> Mapping[str, Thing]:
        return {thing.address: thing for thing in self.things.values() if thing.address}

    @cached_property
    def _speakers(self) -> Mapping[str | None, Sequence[Thing]]:
        rooms = self._members.items()
        return {id: [it for it in things if it.has(Capability.SPEAKER)] for id, things in rooms}

    @cached_property
    def _members(self) -> Mapping[str | None, Sequence[Thing]]:
        through_groups: dict[str | None, set[str | None]] = defaultdict(set)
        for thing in self.things.values():
            for address in thing.members if thing.enabled else ():
                through_groups[address].add(thing.room_id)
        members: dict[str | None, list[Thing]] = defaultdict(list)
        for _, thing in sorted(self.things.items()):
            if not thing.members and not is_own(thing.address):
                for room_id in {None, thing.room_id, *through_groups.get(thing.address, ())}:
                    members[room_id].append(thing)
        return members
