"""What every format's announcement is turned into: a device, and entities with topics.

A home has thousands of these and few kinds, so their parts are plain values that can be shared.
"""

import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum, auto
from functools import lru_cache
from typing import Protocol, TypeVar, cast

from hearthbeat_hub.discovery.codecs import Decoder
from hearthbeat_hub.discovery.payloads import Payload, Rendered
from hearthbeat_model.state import FieldType, Limit, State
from hearthbeat_mqtt.message import Message

# These two names of a `Point` are not fields: a button's press, and a device's refusal of a write.
ACTION = "action"
REFUSAL = "refusal"
ANY_VALUE = Limit()

_Shareable = TypeVar("_Shareable", bound=Hashable)


class Finder(Hashable, Protocol):
    """Picks one value's text out of a message."""

    def find(self, payload: Payload) -> str | None: ...


class EntityWriter(Protocol):
    def messages(self, set: State, fade: float | None) -> list[Message]:
        """Raises `ValueError` for a value that the device cannot be sent."""


@lru_cache(maxsize=1024, typed=True)
def _first_equal(part: Hashable) -> Hashable:
    return part


def shared(part: _Shareable) -> _Shareable:
    """Return an equal object that is already in memory, if there is one, to save space."""
    return cast("_Shareable", _first_equal(part))


@dataclass(frozen=True, slots=True)
class Point:
    """Where a device publishes one field's value, and how to decode it."""

    field: str
    topic: str
    finder: Finder
    codec: Decoder
    lapses_after: float = 0
    """For a device that only ever says "true": the seconds after which the value turns false."""


def point(field: str, topic: str, finder: Finder, codec: Decoder, lapses_after: float = 0) -> Point:
    return Point(sys.intern(field), sys.intern(topic), shared(finder), shared(codec), lapses_after)


@dataclass(frozen=True, slots=True)
class Presence:
    """A topic that says whether a device, or a bridge in front of it, is connected."""

    topic: str
    online: str
    offline: str
    finder: Rendered = field(default_factory=Rendered)


class AvailabilityMode(IntEnum):
    """How many of an entity's `presences` must say that it is online."""

    ALL = auto()
    ANY = auto()
    LATEST = auto()


@dataclass(frozen=True, slots=True)
class Entity:
    """One control, sensor, setting or button of a device, in the same shape for every format."""

    key: str
    """The entity's id, which is unique on its device and the same at every announcement."""
    name: str
    points: tuple[Point, ...]
    field: str = ""
    """The one field of a sensor or a setting. A control has several, and a button has none."""
    own_field: str = ""
    """The field's name to use when another entity of the device also wants the usual name."""
    limit: Limit = ANY_VALUE
    controls: Mapping[str, Limit] | None = None
    """The fields that a control can be set to."""
    limits: Mapping[str, Limit] | None = None
    """The type and unit of a control's readings."""
    writer: EntityWriter | None = None
    actions: tuple[str, ...] = ()
    optimistic: bool = False
    """The state that the entity publishes after a write may only repeat what it was asked for."""
    command_topics: tuple[str, ...] = ()
    """The command topics of an optimistic control, watched because it echoes others' writes too."""
    presences: tuple[Presence, ...] = ()
    needs: AvailabilityMode = AvailabilityMode.ALL
    expires_after: float = 0
    """The entity promises a message at least this often, in seconds."""


def reading_limit(type: FieldType | None, unit: str = "") -> Limit:
    return shared(Limit(type=type, unit=unit[:20] or None))


def speed_limit(speeds: float) -> Limit:
    step = 100 / min(max(speeds, 1), 100)
    return Limit(min=step, max=100, step=step)


class Format(IntEnum):
    """The announcement formats, best first.

    A device that uses two is taken in the better one, in which it can be asked for its state.
    """

    TASMOTA = auto()
    SHELLY = auto()
    HOME_ASSISTANT = auto()


@dataclass(frozen=True, slots=True)
class Hardware:
    identities: tuple[str, ...]
    """The device's MAC and IEEE addresses, and then its other identifiers, each after `mqtt:`."""
    name: str = ""
    vendor: str = ""
    model: str = ""
    sleepy: bool = False
    cached: bool = False
    """A bridge publishes for the device, and repeats old values."""
    question: tuple[Message, ...] = ()
    """The messages that make the device publish its state. Empty if it cannot be asked."""
    own_topics: tuple[str, ...] = ()
    """Any live message on these topics shows that the device is alive."""


@dataclass(frozen=True, slots=True, eq=False)
class Announcement:
    format: Format
    hardware: Hardware
    entities: tuple[Entity, ...]
    faults: tuple[str, ...] = ()
    """Why parts of the announcement were left out."""
    reserved: tuple[str, ...] = ()
    """Filters for the topics that work the device, also in ways that the hub does not use."""
