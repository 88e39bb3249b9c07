"""Whether a request has had its chance, which decides if silence says anything about a device.

Zigbee2MQTT sends through a first-come queue with a few slots, and a dead device holds its slot for
ten seconds or more. So a request is known to be on the air only when a later one was answered, or
when it found a free slot and Zigbee2MQTT has since answered a health check.
"""

import math
from collections import deque
from dataclasses import dataclass
from datetime import timedelta

# The fewest slots that any adapter has, unless `adapter_concurrent` says otherwise.
FEWEST_SLOTS = 2
# The most reads that may be out and not known to be on the air. More would only stand in front of
# the household's commands.
WINDOW = 16
# After this long Zigbee2MQTT has given up on a request, retries included.
GIVEN_UP = timedelta(seconds=30).total_seconds()


@dataclass(eq=False, slots=True)
class RadioRequest:
    """One `/get`, and what is known of its progress. reads.py explains marks."""

    sent: float
    found_slot: bool
    on_air_since: float = math.inf
    marked: bool = False
    replied: bool = False
    # A message came that lacked the field altogether.
    passed_by: bool = False
    # When the request's mark was logged, which shows that Zigbee2MQTT had finished with it.
    ended_at: float = math.inf
    # A converter has failed on some device's message since the request was sent.
    may_be_garbled: bool = False
    # Zigbee2MQTT has said, with no device's name, that it cannot ask for such a key.
    may_be_unsent: bool = False

    @property
    def ended(self) -> bool:
        return self.ended_at < math.inf


class Radio:
    """The hub's estimate of what is in Zigbee2MQTT's queue for the radio."""

    def __init__(self) -> None:
        self.slots = FEWEST_SLOTS
        # Zigbee2MQTT has dealt with everything that was sent up to this time.
        self.caught_up_to = -math.inf
        self.last_answer = -math.inf
        self._unproven: deque[RadioRequest] = deque()
        self._occupants: dict[str, float] = {}

    def has_room(self, now: float) -> bool:
        while self._unproven and self._unproven[0].sent + GIVEN_UP < now:
            self._unproven.popleft()
        return len(self._unproven) < WINDOW

    def occupy(self, ieee: str, now: float) -> None:
        self._occupants.pop(ieee, None)
        self._occupants[ieee] = now

    def vacate(self, ieee: str) -> None:
        self._occupants.pop(ieee, None)

    def ask(self, ieee: str, now: float) -> RadioRequest:
        self.occupy(ieee, now)
        while self._occupants[oldest := next(iter(self._occupants))] + GIVEN_UP < now:
            del self._occupants[oldest]
        request = RadioRequest(now, found_slot=len(self._occupants) <= self.slots)
        self._unproven.append(request)
        return request

    def answered(self, request: RadioRequest, now: float) -> None:
        self.last_answer = now
        self.caught_up_to = max(self.caught_up_to, request.sent)
        if request in self._unproven:
            while (earlier := self._unproven.popleft()) is not request:
                earlier.on_air_since = min(earlier.on_air_since, now)

    def healthy(self, asked_at: float, now: float) -> None:
        self.caught_up_to = max(self.caught_up_to, asked_at)
        for request in self._unproven:
            if request.found_slot and request.sent <= asked_at:
                request.on_air_since = min(request.on_air_since, now)

    def reset(self) -> None:
        self._unproven.clear()
        self._occupants.clear()
