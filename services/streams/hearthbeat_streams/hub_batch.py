"""A batch of hubs' messages, and what a service says about how to gather one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Generic, TypeVar

_Up = TypeVar("_Up")


@dataclass(frozen=True, slots=True)
class FromHub(Generic[_Up]):
    hub_id: str
    """Proven by the broker, which lets a hub publish only on its own topics."""
    at: datetime
    """The broker's time."""
    message: _Up
    merged: Sequence[_Up] = ()
    """Earlier messages that `message` includes. The hub awaits an acknowledgement of each."""


@dataclass(frozen=True)
class BatchPolicy(Generic[_Up]):
    is_urgent: Callable[[_Up], bool] = lambda _: False
    """Whether a message is stored without waiting for others to share its commit."""
    merge: Callable[[FromHub[_Up], FromHub[_Up]], _Up | None] = lambda _older, _newer: None
    """One message, dated as the newer, that says all that matters of two. None keeps both.

    Asked only about consecutive messages of a hub that is past its rate, and never an urgent one.
    """
    gather: timedelta = timedelta(milliseconds=250)
    """The time between commits under steady load. A lone message does not wait."""
    looks_urgent: Callable[[bytes], bool] = lambda _: False
    """A quick test of a payload, for a flood that there is no time to read whole."""
