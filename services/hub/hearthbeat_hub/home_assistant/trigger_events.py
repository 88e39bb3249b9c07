"""Subscribes to the Home Assistant events that routines' triggers wait for."""

import logging
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from pydantic_core import to_json

from hearthbeat_hub.home_assistant.conversation import CommandAnswer, Conversation
from hearthbeat_hub.outward import EventReceived
from hearthbeat_hub.route import RouteEvent
from hearthbeat_model.outward_values import LARGEST_HEARD

log = logging.getLogger(__name__)


class TriggerEvents:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._wanted: frozenset[str] = frozenset()
        self._routes_own: Collection[str] | None = None
        """The events that the route itself subscribes to, or None while there is no connection."""
        self._subscriptions: dict[str, int] = {}
        self._too_large: set[str] = set()
        self._heard: list[EventReceived] = []
        self.refused: frozenset[str] = frozenset()
        """The events that Home Assistant refused. It sends most kinds only to an administrator."""

    def want(self, kinds: Iterable[str]) -> None:
        self._wanted = frozenset(kinds)
        self.refused &= self._wanted
        self._subscribe()

    def connected(self, routes_own: Collection[str]) -> None:
        """Subscribe, except to `routes_own`: a second subscription would bring each event twice."""
        self._routes_own = routes_own
        self._subscribe()

    def disconnected(self) -> None:
        self._routes_own, self._subscriptions = None, {}

    def hear(self, kind: str, data: dict[str, Any], age: float, by_call: bool) -> None:
        if kind not in self._wanted:
            return
        if len(to_json(data)) <= LARGEST_HEARD:
            self._heard.append(EventReceived(kind, data, age, by_call))
        elif kind not in self._too_large:
            self._too_large.add(kind)
            log.warning("A %r event over %d bytes starts no routine.", kind, LARGEST_HEARD)

    def take(self) -> list[EventReceived]:
        heard, self._heard = self._heard, []
        return heard

    def _subscribe(self) -> None:
        if self._routes_own is None:
            return
        send = self._conversation.send
        for kind in sorted(self._subscriptions.keys() - self._wanted):
            send("unsubscribe_events", subscription=self._subscriptions.pop(kind))
        for kind in sorted(self._wanted.difference(self._routes_own, self._subscriptions)):
            answered = partial(self._answered, kind)
            self._subscriptions[kind] = send("subscribe_events", answered, event_type=kind)

    def _answered(self, kind: str, answer: CommandAnswer, _: float) -> list[RouteEvent]:
        self.refused = self.refused | {kind} if answer.error else self.refused - {kind}
        self.refused &= self._wanted
        return []
