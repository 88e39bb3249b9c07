"""What the core asks of the world beyond the home's things, and the events that come back. No I/O.

A request has all its templates worked out. It may hold secrets, so it prints none of its values.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from pydantic import JsonValue

from hearthbeat_model.routine import HttpMethod
from hearthbeat_model.run import ActionResult


@dataclass(frozen=True, slots=True)
class ActionRequest:
    action: str
    data: Mapping[str, JsonValue] = field(repr=False)


@dataclass(frozen=True, slots=True)
class PublishRequest:
    topic: str
    payload: JsonValue = field(repr=False)
    """Text is sent as it is, and anything else as JSON."""
    retain: bool


@dataclass(frozen=True, slots=True)
class HttpRequest:
    method: HttpMethod
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    query: Mapping[str, str] = field(repr=False)
    body: JsonValue = field(repr=False)
    """None for no body. Text is sent as it is, and anything else as JSON."""


OutwardRequest = ActionRequest | PublishRequest | HttpRequest


@runtime_checkable
class CalledRoute(Protocol):
    """The route that `call` steps go to."""

    def things_named(self, data: Mapping[str, JsonValue]) -> list[str]:
        """The addresses of the things that a call's data names, which it may therefore change."""


def as_text(value: JsonValue) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


@dataclass(frozen=True, slots=True)
class RequestEnded:
    """The single result of a request: `accepted`, `failed` or `unconfirmed`."""

    token: str
    result: ActionResult
    reason: str | None = None
    detail: str | None = None


@dataclass(frozen=True, slots=True)
class Interests:
    """All the MQTT topic filters and Home Assistant event types that triggers now listen for."""

    topics: frozenset[str] = frozenset()
    events: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class MessageReceived:
    """A live MQTT message."""

    topic: str
    payload: str
    max_age: float = 0


@dataclass(frozen=True, slots=True)
class EventReceived:
    """A Home Assistant event."""

    event: str
    data: Mapping[str, JsonValue]
    max_age: float = 0
    by_call: bool = False
    """The event was caused by a user's call, which may be the hub's own, and not by a device."""


@dataclass(frozen=True, slots=True)
class Unheard:
    """The topics and event types that triggers need and the hub cannot listen to. Empty once there
    are none.
    """

    subjects: tuple[str, ...]
