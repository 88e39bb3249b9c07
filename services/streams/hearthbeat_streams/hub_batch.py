"""A batch of hubs' messages, and what a service says about how to gather one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Generic, TypeVar

_Up = TypeVar("_Up")


@dataclass(frozen=True, slots=True)
class FromHub(Generic[_Up]):
    """A parsed message, with the hub that sent it."""

    hub_id: str
    """The sender can be trusted, because the broker lets a hub publish only on its own topics."""
    at: datetime
    """When the broker stored the message."""
    message: _Up
    merged: Sequence[_Up] = ()
    """Earlier messages that `message` includes. The hub awaits an acknowledgement of each."""


@dataclass(frozen=True)
class BatchPolicy(Generic[_Up]):
    """A service's rules for gathering its hubs' messages into batches."""

    is_urgent: Callable[[_Up], bool] = lambda _: False
    """Whether a message is stored without waiting for others to share its commit."""
    merge: Callable[[FromHub[_Up], FromHub[_Up]], _Up | None] = lambda _older, _newer: None
    """Combine two messages into one that is dated as the newer, or give None to keep both.

    It is called only for consecutive messages of a hub that is past its rate, and never for an
    urgent message.
    """
    gather: timedelta = timedelta(milliseconds=250)
    """The time between commits under steady load. A lone message does not wait."""
    looks_urgent: Callable[[bytes], bool] = lambda _: False
    """Guess urgency from a raw payload, during a flood that leaves no time to parse it."""
