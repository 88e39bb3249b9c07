"""Decides which of the hubs' waiting messages go into the next commit, and when. No I/O.

Each hub has a line of its own, and a batch takes from every line in turn, so a hub waits behind its
own messages only. A hub that is past its rate has its messages merged where the service allows, and
gets a small part of each batch. When its line is full, or reading its messages would keep other
hubs' unread, they are put off.

Amounts are weights: one for a message, and one more for each KiB.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Generic, TypeVar

from hearthbeat_chassis.puller import Delivery
from hearthbeat_streams import backlog_time
from hearthbeat_streams.hub_batch import BatchPolicy, FromHub

# The weight that a hub may send each second, and in one burst. Seconds are counted on the broker's
# stamps, so that no hub is blamed for a backlog that the platform caused.
RATE = 100
BURST = 200
# A hub this far past its rate is flooding. No burst of answers or alarms is so large.
FLOOD = 2000
# A hub's status says that it is held back only once it has been past its rate for this long.
NAMED_AFTER = timedelta(seconds=5).total_seconds()
FORGOTTEN_AFTER = timedelta(seconds=10).total_seconds()
# Limits for a hub that is past its rate: its share of a batch, and how much may wait in its line
# before an ordinary message, or an urgent one, is put off.
SHARE = 50
LINE = 200
URGENT_LINE = 5000
# The most messages that are merged into one, since a merge costs more as its result grows.
MOST_MERGED = 10
# The fraction of a merged message's weight that counts as work.
MERGED_WORK = 0.1
# The most that waits in memory for all hubs.
ROOM = 30_000
# Batches are sized to take this long, since everything else waits for one to end.
BATCH_TIME = timedelta(milliseconds=150).total_seconds()
# A batch that holds only backlogs is smaller by this factor, so that it ends near the end of the
# window in `backlog_time`.
BACKLOG_BATCH = 0.5
SMALLEST_BATCH, FIRST_BATCH, LARGEST_BATCH = 25, 100, 2000
# This many commits may follow each other closely before messages are made to wait.
PROMPT_COMMITS = 10

_Up = TypeVar("_Up")


@dataclass(slots=True)
class QueuedMessage(Generic[_Up]):
    """One message in a hub's line. It has several deliveries if others were merged into it."""

    hub_id: str
    heard: FromHub[_Up] | None
    """The parsed message, or None if it is unreadable."""
    deliveries: list[Delivery]
    urgent: bool = False
    work: float = 0


@dataclass(slots=True)
class _Pace:
    """A token bucket that measures one hub against its rate."""

    at: float
    allowance: float = BURST
    excess: int = 0
    past_since: float = 0


@dataclass(slots=True)
class _Line(Generic[_Up]):
    waiting: deque[QueuedMessage[_Up]] = field(default_factory=deque)
    work: float = 0
    urgent: int = 0
    past_rate: bool = False
    backlog: bool = False
    # The stretch in which the last message came, or None if nothing may be merged into that
    # message. A stretch is a run of the stream that this replica received with no holes.
    stretch: int | None = None


def weight(delivery: Delivery) -> int:
    return 1 + len(delivery.payload) // 1024


class HubQueue(Generic[_Up]):
    def __init__(self, policy: BatchPolicy[_Up]) -> None:
        self._policy = policy
        self._gather = policy.gather.total_seconds()
        self._lines: dict[str, _Line[_Up]] = {}
        self._paces: dict[str, _Pace] = {}
        self._paces_swept_at = 0.0
        self._weight = 0
        self._urgent = 0
        self._batch_limit: float = FIRST_BATCH
        self._next_commit = -math.inf
        self._stretch = self._last_sequence = 0
        self.to_name: set[str] = set()
        """Hubs whose status should say that they are held back. The caller empties it."""

    @property
    def has_room(self) -> bool:
        return self._weight < ROOM

    def passed(self, delivery: Delivery) -> None:
        """Call this for every delivery, so that holes in the sequence are noticed.

        Another replica may have taken a hub's message in a hole, so nothing is merged across one.
        """
        self._stretch += delivery.sequence != self._last_sequence + 1
        self._last_sequence = delivery.sequence

    def count(self, hub_id: str, delivery: Delivery) -> None:
        """Count a message that is not queued towards its hub's rate."""
        self._count(hub_id, weight(delivery), delivery.at)

    def turns_away_unread(self, hub_id: str, delivery: Delivery) -> bool:
        """Whether to put off a flooding hub's message without parsing it.

        Ask before `add` when the reader is behind.
        """
        pace = self._paces.get(hub_id)
        if pace is None or pace.excess < FLOOD or delivery.at - pace.at > BURST / 2 / RATE:
            return False
        line = self._lines.get(hub_id)
        # A flood that is all alarms must not keep other hubs' messages unread either.
        if (not line or line.urgent < SHARE) and self._policy.looks_urgent(delivery.payload):
            return False
        self.count(hub_id, delivery)
        if line:
            line.stretch = None
        return True

    def add(
        self, hub_id: str, heard: FromHub[_Up] | None, delivery: Delivery, *, busy: bool = False
    ) -> bool:
        """Queue a message, or give False if it must be put off.

        `busy` says that other messages are waiting to be read.
        """
        size = weight(delivery)
        urgent = heard is not None and self._policy.is_urgent(heard.message)
        excess = self._count(hub_id, size, delivery.at)
        line = self._lines.get(hub_id) or _Line()
        line.past_rate = excess > 0
        is_full = line.work >= (URGENT_LINE if urgent else LINE)
        if (excess and is_full) or (busy and excess > BURST and not urgent):
            line.stretch = None
            return False
        self._lines[hub_id] = line
        merged = line.past_rate and heard and not urgent and self._merge(line, heard, delivery)
        self._weight += size
        if merged:
            return True
        line.waiting.append(QueuedMessage(hub_id, heard, [delivery], urgent, size))
        line.work += size
        line.backlog |= len(line.waiting) > backlog_time.MOST_OF_A_QUIET_HUB
        line.urgent += urgent
        self._urgent += urgent
        line.stretch = None if urgent else self._stretch
        return True

    def has_backlog(self, hub_id: str) -> bool:
        return hub_id in self._lines and self._lines[hub_id].backlog

    def due_at(self, now: float) -> float:
        """When the next batch should be taken, on the monotonic clock."""
        if not self._lines:
            return math.inf
        if self._urgent:
            return -math.inf
        only_backlogs = all(line.backlog for line in self._lines.values())
        return max(self._full_at(), backlog_time.next_opening(now) if only_backlogs else -math.inf)

    def _full_at(self) -> float:
        if not self.has_room:
            return -math.inf
        if self._weight >= self._batch_limit:
            within_rate = sum(line.work for line in self._lines.values() if not line.past_rate)
            if within_rate >= self._batch_limit:
                return -math.inf
        return self._next_commit - PROMPT_COMMITS * self._gather

    def take(self, now: float) -> list[list[QueuedMessage[_Up]]]:
        """The next batch, hub by hub, with each hub's messages in order."""
        self._next_commit = min(
            max(self._next_commit, now) + self._gather, now + (PROMPT_COMMITS + 1) * self._gather
        )
        batch: dict[str, list[QueuedMessage[_Up]]] = {}
        given: dict[str, float] = {}
        turns = deque(self._lines)
        if backlog_time.next_opening(now) > now:
            lines = self._lines.items()
            turns = deque(id for id, line in lines if line.urgent or not line.backlog) or turns
        if self._urgent:
            turns = deque(sorted(turns, key=lambda hub_id: not self._lines[hub_id].urgent))
        room = self._batch_limit
        if all(self._lines[hub_id].backlog for hub_id in turns):
            room = max(room * BACKLOG_BATCH, SMALLEST_BATCH)
        while turns and room > 0:
            line = self._lines.pop(hub_id := turns.popleft())
            first = line.waiting.popleft()
            batch.setdefault(hub_id, []).append(first)
            given[hub_id] = given.get(hub_id, 0) + first.work
            room -= first.work
            line.work -= first.work
            line.urgent -= first.urgent
            self._urgent -= first.urgent
            self._weight -= sum(map(weight, first.deliveries))
            if line.waiting:
                # The hub moves to the back of the order, for the next batch too.
                self._lines[hub_id] = line
                if not line.past_rate or line.urgent or given[hub_id] < SHARE:
                    turns.append(hub_id)
        return list(batch.values())

    def stored(self, batch: list[list[QueuedMessage[_Up]]], seconds: float) -> None:
        """Adjust the batch size to the time that a batch took.

        A small batch's time is mostly its commit's, so it never lowers the size.
        """
        work = sum(each.work for part in batch for each in part)
        fits = work * BATCH_TIME / max(seconds, 1e-6)
        if fits > self._batch_limit or (seconds > BATCH_TIME and work >= SMALLEST_BATCH):
            fits = min(fits, 2 * self._batch_limit, LARGEST_BATCH)
            self._batch_limit = max(fits, SMALLEST_BATCH)

    def _merge(self, line: _Line[_Up], newer: FromHub[_Up], delivery: Delivery) -> bool:
        if not line.waiting or line.stretch != self._stretch:
            return False
        last = line.waiting[-1]
        if last.heard is None or len(last.deliveries) >= MOST_MERGED:
            return False
        if (both := self._policy.merge(last.heard, newer)) is None:
            return False
        earlier = (*last.heard.merged, last.heard.message)
        last.heard = FromHub(newer.hub_id, newer.at, both, earlier)
        last.deliveries.append(delivery)
        last.work += (work := weight(delivery) * MERGED_WORK)
        line.work += work
        return True

    def _count(self, hub_id: str, size: int, at: float) -> int:
        """Give how much the hub has sent since it passed its rate, which is 0 while within it."""
        if abs(at - self._paces_swept_at) > FORGOTTEN_AFTER:
            self._paces_swept_at = at
            self._paces = {h: p for h, p in self._paces.items() if abs(at - p.at) < FORGOTTEN_AFTER}
        if (pace := self._paces.get(hub_id)) is None:
            pace = self._paces[hub_id] = _Pace(at)
        # A message that is offered again is older than the last, and has been counted.
        if at < pace.at:
            return pace.excess
        allowance = min(BURST, pace.allowance + (at - pace.at) * RATE)
        if allowance >= BURST / 2:
            pace.excess = 0
        pace.at, pace.allowance = at, max(0, allowance - size)
        if pace.excess or not pace.allowance:
            if not pace.excess:
                pace.past_since = at
            pace.excess += size
            if at - pace.past_since >= NAMED_AFTER:
                self.to_name.add(hub_id)
        return pace.excess
