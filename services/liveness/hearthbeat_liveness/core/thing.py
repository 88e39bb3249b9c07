"""A thing: what its route says it is, what the household made of it, and the evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum, auto
from typing import Self

from hearthbeat_liveness.core.text import one_line
from hearthbeat_model.state import Limit, Value
from hearthbeat_model.variables import Variable

HUB = ""
"""The `route` of what the home's hub reaches. Any other is a node's, or a connector's id."""
OF_A_NODE = "node/"
"""Begins the `route` of a node's things. The node's id follows."""
OF_THE_HUB = "hub/"
"""Begins the id under which one of a hub's several routes has its health. Its name follows."""


def hub_route_id(name: str) -> str | None:
    return OF_THE_HUB + one_line(name) if name.strip() else None


def node_route_id(node_id: str) -> str:
    return OF_A_NODE + node_id


def node_of(route: str) -> str | None:
    return route.removeprefix(OF_A_NODE) if route.startswith(OF_A_NODE) else None


def is_sent_to(route: str) -> bool:
    """A hub and a node speak the hub protocol, and are sent their jobs. A connector polls."""
    return route == HUB or route.startswith(OF_A_NODE)


class SyncStatus(StrEnum):
    """Whether the hub holds a variable or a person."""

    WAITING = auto()
    HELD = auto()
    HUB_TOO_OLD = auto()


@dataclass(frozen=True)
class OwnTraits:
    """What a variable or a person is. The household says that, and no inventory does."""

    keeping: SyncStatus = SyncStatus.WAITING
    variable: Variable | None = None
    user_id: str | None = None
    follows: str | None = None
    """A thing's id."""
    has_phone: bool = False


@dataclass(frozen=True)
class Traits:
    capabilities: tuple[str, ...]
    fields: tuple[str, ...] = ()
    limits: Mapping[str, Limit] = field(default_factory=dict)
    readings: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    sleepy: bool = False
    assumed_state: bool = False
    vendor: str = ""
    model: str = ""
    members: tuple[str, ...] = ()
    """The addresses of a group's members."""
    entities: Mapping[str, str] = field(default_factory=dict)
    listed_by: str = ""
    features: tuple[str, ...] = ()
    """The hub or node whose inventory it came in, and what that can do."""
    own: OwnTraits | None = None

    @property
    def is_person(self) -> bool:
        return self.own is not None and self.own.variable is None

    @property
    def is_told_to_the_hub(self) -> bool:
        """The hub only repeats what a phone said here, and by now the phone may have said more."""
        return self.own is not None and self.is_person and not self.own.follows


@dataclass(frozen=True)
class Thing:
    """Times inside a mapping are seconds since 1970."""

    id: str
    home_id: str
    route: str
    address: str
    name: str
    traits: Traits

    hub_route: str | None = None
    """The id of the route that reaches it, if its hub has several."""
    named_by_household: bool = False
    room_id: str | None = None
    enabled: bool = True
    on_wall_switch: bool | None = None
    """Its power is cut on purpose. None until the household or the hub has said."""
    left_at: datetime | None = None
    """One that has left is hidden, and kept so that it returns as itself."""

    state: Mapping[str, Value] = field(default_factory=dict)
    field_times: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The earliest that each field's latest news can have been made, and when it arrived."""
    ignored: Mapping[str, str] = field(default_factory=dict)
    """The fields whose latest reading cannot be true, each with that reading."""
    left_out: str | None = None
    """The first field that its state had no room for."""
    state_updated_at: datetime | None = None
    unreachable_since: datetime | None = None
    silent_since: datetime | None = None
    overdue: bool = False
    """It is sleepy, and has been silent for far longer than it usually is."""
    watched_since: datetime | None = None
    """When it was enabled again or came back. A day's silence counts from then."""
    restored: bool = False
    """Its state may be from a backup, and its route has not reported since."""

    route_down: str | None = None
    """Why its route can neither hear nor reach it. This and its time are stored with the route."""
    route_down_since: datetime | None = None

    episodes: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """When each thing that is wrong with it began and, for one that may return, when it ended."""
    recheck_at: datetime | None = None
    recorded_status: str | None = None
    """The last status written to history. Reads never use it."""

    @classmethod
    def of(cls, every_field: dict[str, object]) -> Self:
        """Far cheaper than the constructor or `replace`, which every report would pay for."""
        thing = object.__new__(cls)
        object.__setattr__(thing, "__dict__", every_field)
        return thing

    def with_own(self, own: OwnTraits) -> Self:
        return replace(self, traits=replace(self.traits, own=own))

    @property
    def can_be_read(self) -> bool:
        return (
            self.enabled
            and not (self.traits.sleepy or self.traits.members or self.traits.is_person)
            and self.left_at is None
        )
