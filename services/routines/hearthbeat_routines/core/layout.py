"""A home's rooms and things, as far as routines depend on them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from hearthbeat_model.state import State, capability_of


@dataclass(frozen=True)
class Thing:
    id: str
    name: str
    capabilities: tuple[str, ...]
    address: str | None
    """None for a connector's endpoint."""
    fields: tuple[str, ...] = ()
    """Those that can be set."""
    room_id: str | None = None
    enabled: bool = True
    senses_occupancy: bool = False
    not_numbers: tuple[str, ...] = ()
    """Fields that it was last seen to report as text or as true and false."""
    actions: tuple[str, ...] = ()
    readings: tuple[str, ...] = ()
    """With `actions`, what its model is listed as reporting. Empty where there is no list."""

    def has(self, state_field: str) -> bool:
        return capability_of(state_field) in self.capabilities

    def share_of(self, wanted: State) -> State:
        """The part of a room's `set` that this thing can take."""
        return {name: value for name, value in wanted.items() if name in self.fields}


@dataclass(frozen=True)
class Layout:
    revision: int = 0
    rooms: Mapping[str, str] = field(default_factory=dict)
    """Names by id."""
    things: Mapping[str, Thing] = field(default_factory=dict)

    def members(self, room_id: str | None) -> Sequence[Thing]:
        """A room's things, or with no room the whole home's, in a lasting order."""
        return self._members.get(room_id, ())

    @cached_property
    def _members(self) -> Mapping[str | None, Sequence[Thing]]:
        members: dict[str | None, list[Thing]] = defaultdict(list)
        for _, thing in sorted(self.things.items()):
            for group in {None, thing.room_id}:
                members[group].append(thing)
        return members
