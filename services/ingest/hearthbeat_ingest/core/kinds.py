"""The kinds of device, and how each one shows that it is alive."""

from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, StrEnum

LONGEST_GRACE = timedelta(days=366)


@dataclass(frozen=True)
class Grace:
    default: timedelta
    shortest: timedelta


class Rule(Enum):
    """What counts as evidence, and how long a device may go without any."""

    # Three beats of 90 s.
    HEARTBEAT = Grace(timedelta(seconds=270), timedelta(seconds=5))
    # Roll calls are a minute apart, so the shortest grace still allows for missing two.
    SESSION = Grace(timedelta(seconds=270), timedelta(seconds=180))
    SLEEPY = Grace(timedelta(hours=24), timedelta(seconds=5))


class Kind(StrEnum):
    HUB = "hub"
    GENERIC = "generic"
    RELAY = "relay"
    NODE = "node"
    TASMOTA = "tasmota"
    ESPHOME = "esphome"
    WLED = "wled"
    SHELLY = "shelly"
    BATTERY = "battery"


@dataclass(frozen=True)
class Habits:
    # The availability topic under the device's prefix, spelled as a NATS subject.
    availability: str
    rule: Rule


HABITS: dict[str, Habits] = {
    Kind.HUB: Habits("availability", Rule.HEARTBEAT),
    Kind.GENERIC: Habits("availability", Rule.HEARTBEAT),
    Kind.RELAY: Habits("availability", Rule.HEARTBEAT),
    Kind.NODE: Habits("availability", Rule.SESSION),
    Kind.TASMOTA: Habits("tele.LWT", Rule.SESSION),
    Kind.ESPHOME: Habits("status", Rule.SESSION),
    Kind.WLED: Habits("status", Rule.SESSION),
    Kind.SHELLY: Habits("online", Rule.SESSION),
    Kind.BATTERY: Habits("availability", Rule.SLEEPY),
}
