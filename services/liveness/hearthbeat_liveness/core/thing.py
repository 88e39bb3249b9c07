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
"""The `route` of things that the home's hub reaches. Others name a node or a connector."""
OF_A_NODE = "node/"
"""The prefix of the `route` of a node's things. The node's id follows."""
OF_THE_HUB = "hub/"
"""The prefix of the id of one of a hub's several routes. The route's name follows."""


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
    """The definition of a variable or a person, which comes from the household."""

    keeping: SyncStatus = SyncStatus.WAITING
    variable: Variable | None = None
    user_id: str | None = None
    follows: str | None = None
    """The id of the thing whose presence is this person's."""
    has_phone: bool = False


@dataclass(frozen=True)
class Traits:
    """What a thing is and can do, as its route lists it."""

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
    """The features of `listed_by`, the hub or node whose inventory the thing came in."""
    own: OwnTraits | None = None

    @property
    def is_person(self) -> bool:
        return self.own is not None and self.own.variable is None

    @property
    def is_told_to_the_hub(self) -> bool:
        """Whether this is a person whose place the platform sends to the hub.

        The hub's reports of such a person only echo that, and may be out of date.
        """
        return self.own is not None and self.is_person and not self.own.follows


@dataclass(frozen=True)
class Thing:
    """One row of the things table. Times inside a mapping are seconds since 1970."""

    id: str
    home_id: str
    route: str
    address: str
    name: str
    traits: Traits

    hub_route: str | None = None
    """The id of the route that reaches the thing, if its hub has several."""
    named_by_household: bool = False
    room_id: str | None = None
    enabled: bool = True
    on_wall_switch: bool | None = None
    """The thing's power is cut on purpose. None until the household or the hub has said."""
    left_at: datetime | None = None
    """A thing that has left is hidden, but is kept so that it has the same id if it returns."""

    state: Mapping[str, Value] = field(default_factory=dict)
    field_times: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """For each field: the earliest that its latest report can have been made, and its arrival."""
    ignored: Mapping[str, str] = field(default_factory=dict)
    """The fields whose latest reading cannot be true, each with that reading."""
    left_out: str | None = None
    """The first field that its state had no room for."""
    state_updated_at: datetime | None = None
    unreachable_since: datetime | None = None
    silent_since: datetime | None = None
    overdue: bool = False
    """The thing is sleepy, and has been silent for far longer than usual."""
    watched_since: datetime | None = None
    """When the thing was enabled again or came back. A day's silence counts from then."""
    restored: bool = False
    """The state may be from a backup, and the route has not reported since."""

    route_down: str | None = None
    """Why the thing's route is down. This and `route_down_since` are stored with the route."""
    route_down_since: datetime | None = None

    episodes: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """For each finding: when it began and, for a low battery that may return, when it ended."""
    recheck_at: datetime | None = None
    recorded_status: str | None = None
    """The last status written to history. Reads never use it."""

    @classmethod
    def of(cls, every_field: dict[str, object]) -> Self:
        """Build a thing far more cheaply than `replace` can, since every report makes one."""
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
