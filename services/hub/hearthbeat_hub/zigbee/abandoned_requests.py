"""Requests whose reads have ended. Zigbee2MQTT goes on trying, and may yet log their failure.

Where dead devices block the radio and none is left to answer, no read can tell in time whether its
request was on the air. These late failures are then the only evidence.
"""

from dataclasses import dataclass, field

from hearthbeat_hub.zigbee.radio import GIVEN_UP

# This many late failures show a device to be dead. A refresh needs as many misses.
ENOUGH_FAILURES = 2


@dataclass(slots=True)
class AbandonedRequests:
    """The abandoned requests to one device, since that device was last heard."""

    sent: list[float] = field(default_factory=list)
    failures: int = 0
    """How many of the requests are known not to have reached the device."""

    def add(self, sent: float) -> None:
        self.sent = [*(at for at in self.sent if at + GIVEN_UP > sent), sent]

    def take_one(self, now: float) -> bool:
        """Whether a failure logged now belongs to one of the requests.

        If so, the oldest is dropped.
        """
        waiting = [at for at in self.sent if at + GIVEN_UP > now]
        self.sent = waiting[1:]
        return bool(waiting)
