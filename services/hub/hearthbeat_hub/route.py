"""The interface between the core and a route to the home's things: its calls and events. No I/O.

The core decides policy: the order of writes, how long to wait for confirmation, extra reads,
toggles and jams. The route decides what is true: it never reports an echo, a cached field or a
replay, and never repeats a write.

A thing is keyed by its `address`, which no other kind of route may use: for Zigbee `<ieee>`, or
`<ieee>/<gang>`. States are flat maps keyed `capability.field`. `now` is monotonic seconds. Each
call returns the events that it caused.

What arrives during or just after a stall of the hub or the route has no known age. Its `max_age` is
the time since the route last proved to be flowing. A message that is known to be live has 0.

A lock that says `locked` or `unlocked` is `{"lock.locked": bool}`. One that says `not_fully_locked`
is `{LOCK_BETWEEN: True}`, with no `lock.locked`. A bolt in motion says that too, so the route never
reports `lock.jammed`: the core calls it a jam once it outlasts the movement, takes any later
`lock.locked` as the end of it, and passes `lock.jammed` on in place of `LOCK_BETWEEN`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Protocol, runtime_checkable

from hearthbeat_model.state import ReadOutcome, State, Value
from hearthbeat_model.thing_messages import ThingInfo

LOCK_BETWEEN = "lock.between"
# A read always finishes within this, which leaves room inside the platform's 5 s wait.
READ_SECONDS = timedelta(seconds=4).total_seconds()


def hardware_identity(address: str) -> str | None:
    """A MAC or IEEE address in the one spelling that all routes share. None if it is neither."""
    digits = re.sub("^0x|[:.-]", "", address.strip().lower())
    plausible = re.fullmatch("[0-9a-f]{12}|[0-9a-f]{16}", digits) and len(set(digits)) > 1
    return digits if plausible else None


@dataclass(frozen=True, slots=True)
class Skipped:
    """Something that announced itself in a way that the route cannot use."""

    name: str
    why: str


@dataclass(frozen=True, slots=True)
class InventoryChanged:
    """Every thing that the route now has. One that is not listed has left."""

    things: tuple[ThingInfo, ...]
    identities: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By address, what another route would know its device by: each `hardware_identity`, and
    `mqtt:ID` for each identifier in an MQTT announcement."""
    skipped: tuple[Skipped, ...] = ()


@dataclass(frozen=True, slots=True)
class Reported:
    """The fields that the device itself has just reported, and no cached ones."""

    address: str
    state: State
    max_age: float = 0
    standing: bool = False
    """The source says that these values hold, but not since when. Such a report fires only triggers
    on alarms.
    """


@dataclass(frozen=True, slots=True)
class Pressed:
    """A press. It follows the `Reported` or `Heard` of the same message."""

    address: str
    action: str
    max_age: float = 0


@dataclass(frozen=True, slots=True)
class Heard:
    """The device is alive, but its message held no field that can be trusted as new."""

    address: str
    max_age: float = 0


@dataclass(frozen=True, slots=True)
class PoweredUp:
    """The device says that it has just started. It comes before the `Heard` of that message."""

    address: str


@dataclass(frozen=True, slots=True)
class Doubted:
    """The thing may have changed unseen. The route reads it, where it can be read.

    `assumed` is what the route now guesses for fields that cannot be read, as after others' writes.
    Their last readings no longer hold. Only a toggle may use the guess.
    """

    address: str
    assumed: State = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Recalled:
    """A state of unknown age, such as a retained message.

    It is no sign of life and fires no trigger. A toggle may start from it, and the thing's next
    report counts as a change if it differs.
    """

    address: str
    state: State


@dataclass(frozen=True, slots=True)
class Pong:
    """The single answer to a ping: whether the round trip came back in time."""

    token: str
    answered: bool


@dataclass(frozen=True, slots=True)
class ReadFinished:
    """The single answer to a read.

    With the outcome `state`, a `Reported` of the same fields comes just before it. Otherwise
    `state` is empty and `reason` says why; only `no_answer` says anything about the thing.
    """

    token: str
    address: str
    outcome: ReadOutcome
    state: State
    reason: str = ""


@dataclass(frozen=True, slots=True)
class WriteFailed:
    """A write failed. A write that succeeds has no event of its own: only `Reported` confirms it.

    With `sent` false, `write` itself returns this and nothing left the hub: `reason` is
    `route_down`, `unknown_thing`, `unsupported_field`, `invalid_value` or `mode_unknown`. With
    `sent` true it comes later, about the oldest open write to that thing, and the device may still
    have acted: `no_answer`, `refused`, or the route's own word for why nothing will confirm it.
    """

    address: str
    fields: tuple[str, ...]
    reason: str
    sent: bool


@dataclass(frozen=True, slots=True)
class RouteChanged:
    """The route came up, or is down for a new `reason`. Every route starts down, with no reason.

    A route that is not up must give a reason within about 10 s of the hub's start.
    """

    up: bool
    reason: str = ""
    route: str = ""
    """Filled in by `Routes`."""


@dataclass(frozen=True, slots=True)
class Suspected:
    """The route thinks that the thing is unreachable. The core reads the thing to find out, and
    does not count this as a missed read.
    """

    address: str


@dataclass(frozen=True, slots=True)
class BridgesChanged:
    """All the things that a route which is up cannot reach, because their bridge is offline."""

    cut_off: tuple[str, ...]
    route: str = ""
    """Filled in by `Routes`."""


@dataclass(frozen=True, slots=True)
class OwnerMark:
    """Which hub runs this home, as kept on the home's broker. The higher `epoch` is the newer."""

    hub_id: str
    epoch: int


@dataclass(frozen=True, slots=True)
class PairingAnswered:
    """The single answer to a request to pair. With no `reason`, the route is open for `seconds`."""

    token: str
    seconds: int = 0
    reason: str | None = None
    detail: str = ""


RouteEvent = (
    InventoryChanged
    | Reported
    | Pressed
    | Heard
    | PoweredUp
    | Doubted
    | Recalled
    | Pong
    | ReadFinished
    | WriteFailed
    | RouteChanged
    | BridgesChanged
    | Suspected
    | OwnerMark
    | PairingAnswered
)


class Route(Protocol):
    """A driver, such as Zigbee2MQTT's, or a simulation's stand-in."""

    @property
    def up(self) -> bool:
        """Whether a write would be sent now."""

    def write(
        self, address: str, set: State, now: float, fade: float | None = None
    ) -> list[RouteEvent]:
        """Send definite values (no "toggle") at once, all or none. It starts no read.

        A lamp that can fade takes `fade` seconds to reach them, in place of its own default.
        """

    def read(self, token: str, address: str, fields: Sequence[str], now: float) -> list[RouteEvent]:
        """Ask the device for `fields`, or for its main state when there are none.

        Most bulbs never report by themselves, so call this after a write. It may be called at once:
        the route holds it until the write is through. Exactly one `ReadFinished` follows, perhaps
        from this call. A sleepy thing is asked only for settable fields that are named (a battery
        blind after a write), and never gives `no_answer`; any other read of it is `refused`.
        """

    def ping(self, token: str, now: float) -> list[RouteEvent]:
        """Start a fresh round trip through the route. Exactly one `Pong` follows, perhaps from this
        call. It is `answered` only if the trip took at most about 2 s.
        """

    def fade_seconds(self, address: str) -> float:
        """How long the route's own options make a write to this thing take, or 0."""

    def matches(self, address: str, field: str, wanted: Value, reported: Value) -> bool:
        """Whether `reported` is what writing `wanted` gives, at the device's resolution."""

    def trusts_already_so(self, address: str) -> bool:
        """Whether a write may be skipped when the thing has recently reported the wanted value."""

    def device_of(self, address: str) -> str:
        """The physical device, which the gangs of one switch share."""

    def mark_owner(self, mark: OwnerMark) -> None:
        """Keep the mark on the home's broker from now on, unless a newer one is there."""

    def tick(self, now: float) -> list[RouteEvent]:
        """Do whatever is due."""

    def next_due(self) -> float | None:
        """When `tick` next has work. Any other call may change it."""


@runtime_checkable
class PairingRoute(Protocol):
    """A route whose network must be opened before a new device can join."""

    def pair(self, token: str, until: float | None, now: float) -> list[RouteEvent]:
        """Let devices join until that time, or with None stop. Exactly one `PairingAnswered`
        follows within about 4 s, perhaps from this call.
        """
