"""Detects stalls on a route, by timing health checks through its broker and any bridge.

No message carries its age. A health check that comes back promptly proves that nothing was queued
in front of it, so messages that arrive until the next check is due are live. If that proof lapses,
the bridge, the link or the hub has stalled, and ages are unknown until there is a new proof.
"""

import math
import re
from collections import deque
from datetime import timedelta

from pydantic_core import to_json

from hearthbeat_hub.route import Pong, RouteEvent
from hearthbeat_mqtt.message import Message

CHECK_EVERY = timedelta(seconds=5).total_seconds()
# A busy machine may pause for this long without it being a stall.
PATIENCE = timedelta(seconds=5).total_seconds()
# Frames that waited in the radio's adapter may come after the first answer.
SETTLING = timedelta(seconds=2).total_seconds()
PING_WAIT = timedelta(seconds=2).total_seconds()
# Unanswered checks are counted, not timed, so that a stall of the hub itself is not blamed on the
# route.
MOST_UNANSWERED = 4
TRANSACTION = re.compile(rb'"hearthbeat:([-+.e0-9]+)"')


class Flow:
    """Sends one route's health checks and pings, and says how old an arriving message may be."""

    def __init__(self, topic: str, outbox: list[Message], check_every: float) -> None:
        self._topic = topic
        self._outbox = outbox
        self._every = check_every
        self._pings: dict[str, float] = {}
        self._asked: deque[float] = deque(maxlen=64)
        self._due = math.inf
        # When a check last proved the route live. None while the far end is known to be away.
        self._proved_at: float | None = None
        self._stalled_since: float | None = None
        self._live_at = -math.inf
        self._unanswered = self._unechoed = 0
        self.checked_at = -math.inf

    @property
    def silent(self) -> bool:
        return self._unanswered > MOST_UNANSWERED

    @property
    def broker_silent(self) -> bool:
        """Whether the broker has stopped handing even the hub's own requests back to it."""
        return self._unechoed > MOST_UNANSWERED

    def connected(self, now: float) -> None:
        self._due, self._unechoed = now + self._every, 0
        self.check(now)

    def disconnected(self, now: float) -> None:
        self.stopped(now)
        self._due = math.inf

    def started(self, now: float, *, retained: bool) -> None:
        """Note that the far end is online. An earlier stall must still settle."""
        self.age(now)
        if self._proved_at is None:
            self._proved_at = now
        if not retained:
            self._unanswered = 0

    def stopped(self, now: float) -> None:
        self.age(now)
        self._proved_at = None

    def age(self, now: float) -> float:
        """The most that a message arriving now may have waited, or 0 if it is live."""
        proved_at = self._proved_at
        if proved_at is not None and now > proved_at + self._every + PATIENCE:
            self._live_at = math.inf
            if self._stalled_since is None:
                self._stalled_since = proved_at
        if now >= self._live_at:
            self._stalled_since = None
        return 0 if self._stalled_since is None else now - self._stalled_since

    def check(self, now: float) -> None:
        self.checked_at = now
        self._asked.append(now)
        self._outbox.append(Message(self._topic, to_json({"transaction": f"hearthbeat:{now!r}"})))

    def ping(self, token: str, now: float) -> None:
        self._pings[token] = now
        self.check(now)

    def echoed(self) -> None:
        """Note that the broker has handed one of the hub's own checks back to it."""
        self._unechoed = 0

    def own_check(self, response: bytes) -> float | None:
        """The time at which this hub sent the check that `response` answers, or None if
        it did not.
        """
        found = TRANSACTION.search(response)
        asked_at = float(found[1]) if found else None
        return asked_at if asked_at in self._asked or asked_at in self._pings.values() else None

    def answered(self, asked_at: float, now: float) -> list[RouteEvent]:
        stalled = self.age(now) > 0
        self._unanswered = self._unechoed = 0
        if now <= asked_at + PATIENCE:
            self._proved_at = max(asked_at, self._proved_at or asked_at)
            self._live_at = min(self._live_at, now + SETTLING)
        elif stalled and self.checked_at + PING_WAIT < now:
            self.check(now)
        ended = [token for token, sent in self._pings.items() if sent == asked_at]
        return [Pong(token, now <= self._pings.pop(token) + PING_WAIT) for token in ended]

    def tick(self, now: float) -> list[RouteEvent]:
        if self._due <= now:
            self._due = now + self._every
            self._unanswered += 1
            self._unechoed += 1
            self.check(now)
        ended = [token for token, sent in self._pings.items() if sent + PING_WAIT <= now]
        for token in ended:
            del self._pings[token]
        return [Pong(token, answered=False) for token in ended]

    def next_due(self) -> float:
        return min(self._due, min(self._pings.values(), default=math.inf) + PING_WAIT)
