"""What needs attention among a home's things."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from hearthbeat_liveness.core.endpoint import Endpoint
from hearthbeat_liveness.core.status import Status, judge
from hearthbeat_model.readings import ALARMS, alarms_in, battery_is_low


class Severity(Enum):
    ALARM = auto()
    FAULT = auto()
    WARNING = auto()


@dataclass(frozen=True)
class Concern:
    severity: Severity
    reason: str
    subject_id: str
    name: str
    explanation: str
    since: datetime | None


def of_thing(thing: Endpoint, now: datetime) -> Iterator[Concern]:
    def concern(severity: Severity, reason: str, words: str) -> Concern:
        since = thing.unreachable_since or thing.state_updated_at
        return Concern(severity, reason, thing.id, thing.name, f"{thing.name} {words}", since)

    if not thing.enabled:
        return
    for field in alarms_in(thing.state):
        yield concern(Severity.ALARM, "alarm", f"reports {ALARMS[field]}. Go and look now.")
    if thing.state.get("lock.jammed") is True:
        yield concern(Severity.FAULT, "jammed", "is jammed. Go and look at its bolt.")
    if judge(thing, now).status is Status.OFFLINE:
        yield concern(Severity.FAULT, "offline", "is offline. Check its power.")
    if battery_is_low(thing.state):
        yield concern(Severity.WARNING, "low_battery", "has a low battery. Replace it.")
