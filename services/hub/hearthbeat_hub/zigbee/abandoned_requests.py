"""Requests whose reads have ended. Zigbee2MQTT goes on trying, and may yet log their failure.

Where dead devices block the radio and none is left to answer, no read can tell in time whether its
request was on the air. These late failures are then the only evidence.
"""

from dataclasses import dataclass, field

from hearthbeat_hub.zigbee.radio import GIVEN_UP

# As many as a refresh needs misses.
ENOUGH_FAILURES = 2


@dataclass(slots=True)
class AbandonedRequests:
    """One device's, since it was last heard."""

    sent: list[float] = field(default_factory=list)
    failures: int = 0
    """How many of them are known not to have reached it."""

    def add(self, sent: float) -> None:
        self.sent = [*(at for at in self.sent if at + GIVEN_UP > sent), sent]

    def take_one(self, now: float) -> bool:
        """Whether a failure that is logged now belongs to one of them."""
        waiting = [at for at in self.sent if at + GIVEN_UP > now]
        self.sent = waiting[1:]
        return bool(waiting)
