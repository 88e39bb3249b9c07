"""What the journal holds, and how it is spelled. No I/O.

The journal is a row of *volumes* of up to an hour. Each opens with a snapshot, and goes on in
*pages* of half a minute. A page keeps each thing's rows together, so a reader parses only those of
the things that it wants. A row's time counts from its volume's start, so dating a volume afresh
corrects all of it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, assert_never

from hearthbeat_hub import outward, route
from hearthbeat_hub.core.clocks.clock import Stretch, Trust
from hearthbeat_model import thing_messages
from hearthbeat_model.past_readings import PRESS
from hearthbeat_model.state import State, Value
from hearthbeat_model.thing_messages import Dated

KEPT_FOR = timedelta(days=14).total_seconds()
# A row's subject is its thing's address, or this for a row that is about no one thing.
HOME = ""


@dataclass(frozen=True, slots=True)
class Derived:
    """A group's fields, as made anew from its members' reports."""

    address: str
    state: State


@dataclass(frozen=True, slots=True)
class FieldsUnknown:
    """The last values of these fields no longer hold."""

    address: str
    fields: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Offline:
    """The hub's own verdict on a thing has changed."""

    address: str
    offline: bool


@dataclass(slots=True)
class Snapshot:
    """What the hub knew at one moment. Times are dates, in seconds since 1970."""

    states: dict[str, State] = field(default_factory=dict)
    changed_at: dict[str, dict[str, float]] = field(default_factory=dict)
    heard_at: dict[str, float] = field(default_factory=dict)
    offline: set[str] = field(default_factory=set)
    routes_down: set[str] = field(default_factory=set)


@dataclass(frozen=True, slots=True)
class Started:
    """The journal goes on after a hole: the hub has started, or can write again."""

    snapshot: Snapshot


@dataclass(frozen=True, slots=True)
class Stopped:
    """The last moment that was recorded before a hole, which is a time that the journal lacks."""


Observation = (
    route.Reported
    | route.Pressed
    | route.Doubted
    | route.Recalled
    | route.RouteChanged
    | outward.MessageReceived
    | outward.EventReceived
    | Derived
    | FieldsUnknown
    | Offline
)


class JournalEntry(NamedTuple):
    at: float
    """When the hub heard it, in seconds since 1970. One thing's entries are at least 1 ms apart."""
    what: Observation | Started | Stopped


class RowKind(IntEnum):
    """What a row holds. These numbers are stored on disk, so they must not change."""

    REPORTED = 0
    PRESSED = 1
    DOUBTED = 2
    RECALLED = 3
    ROUTE_CHANGED = 4
    RECEIVED = 5
    HAPPENED = 6
    DERIVED = 7
    UNKNOWN = 8
    OFFLINE = 9


# A row holds its place in the page, its ms since the volume's start, its `RowKind`, and then the
# details that `heard_in` reads.
Row = Sequence[Any]


def heard_in(subject: str, row: Row) -> Observation:
    if row[2] == 0:  # Nearly every row, so it is spared the making of a `RowKind`.
        return route.Reported(subject, *row[3:])
    match kind := RowKind(row[2]):
        case (
            RowKind.REPORTED
            | RowKind.PRESSED
            | RowKind.DOUBTED
            | RowKind.RECALLED
            | RowKind.DERIVED
        ):
            return _OF_THINGS[kind](subject, *row[3:])
        case RowKind.ROUTE_CHANGED:
            return route.RouteChanged(*row[3:])
        case RowKind.RECEIVED:
            return outward.MessageReceived(*row[3:])
        case RowKind.HAPPENED:
            return outward.EventReceived(*row[3:])
        case RowKind.UNKNOWN:
            return FieldsUnknown(subject, tuple(row[3]))
        case RowKind.OFFLINE:
            return Offline(subject, row[3])
        case _:
            assert_never(kind)


_OF_THINGS: Mapping[
    RowKind, type[route.Reported | route.Pressed | route.Doubted | route.Recalled | Derived]
] = {
    RowKind.REPORTED: route.Reported,
    RowKind.PRESSED: route.Pressed,
    RowKind.DOUBTED: route.Doubted,
    RowKind.RECALLED: route.Recalled,
    RowKind.DERIVED: Derived,
}


Values = Mapping[str, Value | None]


def values_in(kind: RowKind, detail: Any) -> Values | None:
    """What a row with this first detail adds to a thing's readings."""
    if kind is RowKind.REPORTED or kind is RowKind.DERIVED:
        state: State = detail
        return state
    if kind is RowKind.PRESSED:
        return {PRESS: detail}
    return dict.fromkeys(detail) if kind is RowKind.UNKNOWN else None


class Opening(NamedTuple):
    """When a volume starts, by the steady clock and by the wall clock."""

    steady_ms: int
    wall_ms: int
    trust: Trust
    after_hole: bool


class ReadingsPart(NamedTuple):
    """As many past readings as fit in one message to the platform."""

    readings: dict[str, list[Dated]]
    stretches: list[thing_messages.Stretch]
    until_ms: int
    """The date at which the next part begins."""


class Journal(Protocol):
    """Where the core keeps its journal. No call raises, or waits for the disk."""

    def open(self, opening: Opening, snapshot: Snapshot) -> bool:
        """Begin a volume, and say whether that worked."""

    def append(self, until_ms: int, rows: Mapping[str, Sequence[Row]]) -> bool:
        """Add a page. After a False the page is lost, and a volume must be opened."""

    @property
    def is_full(self) -> bool:
        """Whether the open volume is as large as one should be."""

    def recount(self, since_ms: int, until_ms: int) -> Iterator[ReadingsPart]:
        """The readings between the two times.

        Each part is read from disk only when it is asked for.
        """

    def redate(self, stretch: Stretch) -> None:
        """Correct the last volumes, which were dated by a clock that nothing had confirmed."""
