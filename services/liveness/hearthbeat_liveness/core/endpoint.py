"""An endpoint: what its route says it is, what the household made of it, and the evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from hearthbeat_model.state import Value

HUB = ""
"""The `route` of what the home's hub reaches. Any other route is a connector's id."""


@dataclass(frozen=True)
class Traits:
    capabilities: tuple[str, ...]
    fields: tuple[str, ...] = ()
    readings: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    sleepy: bool = False
    assumed_state: bool = False
    vendor: str = ""
    model: str = ""


@dataclass(frozen=True)
class Endpoint:
    id: str
    property_id: str
    route: str
    address: str
    name: str
    traits: Traits

    named_by_household: bool = False
    room_id: str | None = None
    enabled: bool = True
    left_at: datetime | None = None
    """One that has left is hidden, and kept so that it returns as itself."""

    state: Mapping[str, Value] = field(default_factory=dict)
    field_times: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """When each field of `state` was reported and when it arrived, in seconds since 1970."""
    state_updated_at: datetime | None = None
    unreachable_since: datetime | None = None
    silent_since: datetime | None = None

    recheck_at: datetime | None = None
    recorded_status: str | None = None
    """The last status written to history. Reads never use it."""

    @property
    def can_be_read(self) -> bool:
        return self.enabled and not self.traits.sleepy and self.left_at is None
