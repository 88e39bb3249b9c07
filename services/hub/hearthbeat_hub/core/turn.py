"""What the parts of the core share: the time, the timers, and the work that they have asked for.

A *turn* is the handling of one batch of events, up to the point where no work is left. `now` is
steady time and `wall` is calendar time, as `clocks/clock.py` describes them.
"""

import random
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TypeVar

from hearthbeat_hub.core.clocks.clock import Clock
from hearthbeat_hub.core.clocks.clock import Now as Now
from hearthbeat_hub.core.timers import Timers
from hearthbeat_hub.outward import Interests, OutwardRequest
from hearthbeat_hub.route import OwnerMark, PairingRoute
from hearthbeat_model.document import Message
from hearthbeat_model.state import State
from hearthbeat_model.topics import Channel

# Anything that is overdue by this much or more is missed, and does not happen.
LATEST = timedelta(minutes=10).total_seconds()
FIRST_RETRY = timedelta(seconds=2).total_seconds()
SLOWEST_RETRY = timedelta(seconds=30).total_seconds()
# How long a record that no promise depends on may stay off the disk, which spares an SD card.
SAVE_DELAY = timedelta(seconds=30).total_seconds()
_ROUNDING = 1e-6

Stored = Mapping[str, bytes]
_M = TypeVar("_M", bound=Message)


class Record(Message):
    """State that the core changes in place and that survives a restart."""

    model_config = {"frozen": False}  # noqa: RUF012
    # Pydantic's `__setattr__` costs ten times as much, and runs a dozen times between a press and
    # its command.
    __setattr__ = object.__setattr__

    def encode(self) -> bytes:
        """Encode with nulls, unlike a message, since a field with no default must read back."""
        return self.__pydantic_serializer__.to_json(self)


@dataclass(frozen=True, slots=True)
class WriteCall:
    address: str
    set: State
    latest: float | None = None
    """The monotonic time after which the write must not be sent, should the hub stall first."""
    fade: float | None = None


@dataclass(frozen=True, slots=True)
class PingCall:
    token: str
    address: str
    """The thing whose route is to be checked."""


@dataclass(frozen=True, slots=True)
class ReadCall:
    token: str
    address: str
    fields: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class LoadCall:
    """Fetch the first records, in key order, of a kind that is too many to keep in memory."""

    prefix: str
    limit: int


@dataclass(frozen=True, slots=True)
class PairCall:
    token: str
    route: PairingRoute
    until: float | None
    """In monotonic time. None stops pairing."""


@dataclass(frozen=True, slots=True)
class ReachCall:
    token: str
    request: OutwardRequest
    latest: float
    """The monotonic time after which the request must not be sent."""


IoCall = WriteCall | PairCall | PingCall | ReadCall | LoadCall | ReachCall | Interests | OwnerMark


def restore(stored: Stored, prefix: str, kind: type[_M]) -> Iterator[tuple[str, _M]]:
    for key in sorted(stored):
        if key.startswith(prefix):
            yield key.removeprefix(prefix), kind.model_validate_json(stored[key])


class Turn:
    """The one object through which every part reads the time and asks for saves and I/O."""

    def __init__(self, stored: Stored, now: Now, boot: str, seed: int) -> None:
        self.timers = Timers()
        self.calls: list[IoCall] = []
        self.messages: list[tuple[Channel, Message]] = []
        self.connected = False
        self.durable = False
        """Set this when losing the unsaved records to a power cut could repeat a write or break a
        promise. The next save is then flushed to disk.
        """
        self._unsaved: dict[str, Message | bytes | None] = {}
        self._postponed: dict[str, Message] = {}
        self._soon: deque[Callable[[], None]] = deque()
        self._afterwards: dict[Hashable, Callable[[], None]] = {}
        self._random = random.Random(seed)
        self.clock = Clock(stored.get("clock"), now, boot)
        self.now = self.clock.steady
        self.flush_time()

    @property
    def wall(self) -> float:
        return self.clock.wall

    def set_time(self, now: Now) -> bool:
        """Move to `now`, and say whether the system's clock has stepped."""
        stepped = self.clock.read(now)
        self.now = self.clock.steady
        if stepped:
            self.flush_time()
        return stepped

    def save_time(self) -> None:
        self.save("clock", self.clock.encode())

    def flush_time(self) -> None:
        """Save the clock durably, or the next boot would mistake a step or a correction for time
        that had passed.
        """
        self.save_time()
        self.durable = True

    def next_due(self) -> float | None:
        due = self.timers.next_due()
        return None if due is None else self.monotonic_of(due)

    def monotonic_of(self, steady: float) -> float:
        return self.clock.monotonic_of(steady)

    def date_of(self, steady: float) -> datetime:
        return datetime.fromtimestamp(self.clock.wall_of(steady), UTC)

    def new_id(self) -> str:
        return f"{self._random.getrandbits(128):032x}"

    def save(self, key: str, record: Message | bytes | None) -> None:
        """Keep the record as it stands when the next write or message leaves. None deletes it."""
        self._unsaved[key] = record
        self._postponed.pop(key, None)

    def save_later(self, key: str, record: Message) -> None:
        """Keep the record within `SAVE_DELAY`, once, however often it changes meanwhile."""
        if key in self._unsaved:
            self._unsaved[key] = record
            return
        self._postponed[key] = record
        if "postponed" not in self.timers:
            # The save comes after the turn's writes, so that none of them waits for it.
            save = partial(self.afterwards, "postponed", self.save_postponed)
            self.timers.set("postponed", self.now + SAVE_DELAY, save)

    def is_postponed(self, key: str) -> bool:
        return key in self._postponed

    def save_postponed(self) -> None:
        self._unsaved.update(self._postponed)
        self._postponed = {}

    def is_unsaved(self, key: str) -> bool:
        return key in self._unsaved

    def send(self, channel: Channel, message: Message) -> None:
        if self.connected:
            self.messages.append((channel, message))

    def repeat(
        self, name: Hashable, action: Callable[[], None], pause: float = FIRST_RETRY
    ) -> None:
        """Act now, and repeat at growing intervals until the timer `name` is cancelled or the
        platform disconnects.
        """
        if self.connected:
            slower = min(2 * pause, SLOWEST_RETRY)
            self.timers.set(name, self.now + pause, lambda: self.repeat(name, action, slower))
            action()

    def soon(self, action: Callable[[], None]) -> None:
        """Act once the present change is complete, so that no part is entered twice."""
        self._soon.append(action)

    def afterwards(self, name: Hashable, action: Callable[[], None]) -> None:
        """Act once, after this turn's writes have left: for work that they need not wait for."""
        self._afterwards[name] = action

    def settle(self) -> None:
        """Run everything that `soon` has queued, and every timer that is due."""
        while self._soon or self.timers.fire_next(self.now + _ROUNDING):
            if self._soon:
                self._soon.popleft()()

    def finish(self) -> None:
        """Run everything that `afterwards` has queued."""
        while self._afterwards:
            self._afterwards.pop(next(iter(self._afterwards)))()
            self.settle()

    def take_records(self) -> dict[str, bytes | None]:
        if self._unsaved:
            self.save_time()
        unsaved, self._unsaved = self._unsaved, {}
        return {
            key: record.encode() if isinstance(record, Message) else record
            for key, record in unsaved.items()
        }
