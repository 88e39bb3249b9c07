"""The kinds of device, and how each one shows that it is alive."""

from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, StrEnum

LONGEST_GRACE = timedelta(days=366)


@dataclass(frozen=True)
class Grace:
    """How long a device may be silent and still be online."""

    default: timedelta
    shortest: timedelta


class StatusRule(Enum):
    """What counts as evidence, and how long a device may go without any."""

    # Three beats of 90 s.
    HEARTBEAT = Grace(timedelta(seconds=270), timedelta(seconds=5))
    # Roll calls are a minute apart, so the shortest grace still allows for missing two.
    SESSION = Grace(timedelta(seconds=270), timedelta(seconds=180))
    SLEEPY = Grace(timedelta(hours=24), timedelta(seconds=5))


class DeviceKind(StrEnum):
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
    """How one kind of device shows that it is alive."""

    # The availability topic under the device's prefix, spelled as a NATS subject.
    availability: str
    rule: StatusRule


HABITS: dict[str, Habits] = {
    DeviceKind.HUB: Habits("availability", StatusRule.HEARTBEAT),
    DeviceKind.GENERIC: Habits("availability", StatusRule.HEARTBEAT),
    DeviceKind.RELAY: Habits("availability", StatusRule.HEARTBEAT),
    DeviceKind.NODE: Habits("availability", StatusRule.SESSION),
    DeviceKind.TASMOTA: Habits("tele.LWT", StatusRule.SESSION),
    DeviceKind.ESPHOME: Habits("status", StatusRule.SESSION),
    DeviceKind.WLED: Habits("status", StatusRule.SESSION),
    DeviceKind.SHELLY: Habits("online", StatusRule.SESSION),
    DeviceKind.BATTERY: Habits("availability", StatusRule.SLEEPY),
}
