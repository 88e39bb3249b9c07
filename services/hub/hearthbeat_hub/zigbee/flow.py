"""Round trips through the broker and Zigbee2MQTT, by its health check."""

import math
import re
from datetime import timedelta

from pydantic_core import to_json

from hearthbeat_hub.message import Message
from hearthbeat_hub.route import Pong, RouteEvent

PING_WAIT = timedelta(seconds=2).total_seconds()
TRANSACTION = re.compile(rb'"hearthbeat:([-+.e0-9]+)"')


class Flow:
    def __init__(self, base: str, outbox: list[Message]) -> None:
        self._topic = f"{base}/bridge/request/health_check"
        self._outbox = outbox
        self._pings: dict[str, float] = {}

    def ping(self, token: str, now: float) -> None:
        self._pings[token] = now
        self._outbox.append(Message(self._topic, to_json({"transaction": f"hearthbeat:{now!r}"})))

    def answered(self, asked_at: float, now: float) -> list[RouteEvent]:
        ended = [token for token, sent in self._pings.items() if sent == asked_at]
        return [Pong(token, now <= self._pings.pop(token) + PING_WAIT) for token in ended]

    def tick(self, now: float) -> list[RouteEvent]:
        ended = {token for token, sent in self._pings.items() if sent + PING_WAIT <= now}
        self._pings = {token: sent for token, sent in self._pings.items() if token not in ended}
        return [Pong(token, answered=False) for token in sorted(ended)]

    def next_due(self) -> float:
        return min(self._pings.values(), default=math.inf) + PING_WAIT
