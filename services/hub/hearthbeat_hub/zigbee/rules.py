"""What the hub may conclude from each kind of message about a device.

Only what the device itself said is evidence, and only when its age is known. Zigbee2MQTT publishes
that on one topic with much else: values that it assumes after a write, and its whole cache again at
a start, a rename or a firmware check. By default it also fills every message with the cache.

So a message is judged in three steps. It is sorted into a `MessageKind` by what the hub knows to be
going on (evidence.py). It is cut down to its changes, since a repeated field may be the cache. And
`RULES` says what may follow. When in doubt a message proves nothing, and the device is asked.

One rule holds throughout. A control that Zigbee2MQTT could have assumed is never reported for
having changed: it is doubted, and the answer to a read is reported (reads.py).
"""

from collections.abc import Mapping
from enum import Enum, Flag, auto
from types import MappingProxyType


class MessageKind(Enum):
    RETAINED = auto()
    """The broker's copy of an earlier message."""
    REPUBLISHED = auto()
    """The cache again: after a start or a rename, or with news of a firmware update."""
    ECHO = auto()
    """What Zigbee2MQTT assumes after a write that the hub saw, to the device or to its group."""
    MAYBE_ECHO = auto()
    """Either the echo of a write that the hub cannot see, or a report from the device."""
    HELD_BACK = auto()
    """From the device, but `throttle` or `debounce` may have held it since before the last request.
    """
    UNDATED = auto()
    """From the device, but it came during a stall or just after. Its events have a `max_age`."""
    UNDATED_MAYBE_ECHO = auto()
    LIVE = auto()
    ANNOUNCEMENT = auto()
    """The device has joined the network again, as it does when its power returns."""
    AVAILABLE = auto()
    """Zigbee2MQTT's availability check has changed its mind to `online`."""
    UNAVAILABLE = auto()
    OTHERS_WRITE = auto()
    """Another client's `/set` or scene, or a remote's press, for the device or its group."""
    ROUTE_RETURNED = auto()
    """Zigbee2MQTT or the broker is back, and whatever was said meanwhile is lost."""


class May(Flag):
    """What the hub may conclude from a message, or do about it."""

    NOTHING = 0
    LIVE = auto()
    """The device is alive, even if no field counts."""
    REPORT = auto()
    """Report the changes that only the device can have caused, and any press."""
    ANSWER = auto()
    """The message may be the answer to an open read."""
    DOUBT = auto()
    """The controls may have changed unseen: trust no reading of them, and read them."""
    SUSPECT = auto()
    """Have the platform find out whether the device is there."""


RULES: Mapping[MessageKind, May] = MappingProxyType(
    {
        MessageKind.RETAINED: May.NOTHING,
        MessageKind.REPUBLISHED: May.NOTHING,
        MessageKind.ECHO: May.REPORT,
        MessageKind.MAYBE_ECHO: May.REPORT | May.ANSWER,
        MessageKind.HELD_BACK: May.LIVE | May.REPORT,
        MessageKind.UNDATED: May.LIVE | May.REPORT,
        MessageKind.UNDATED_MAYBE_ECHO: May.REPORT,
        MessageKind.LIVE: May.LIVE | May.REPORT | May.ANSWER,
        MessageKind.ANNOUNCEMENT: May.LIVE | May.DOUBT,
        MessageKind.AVAILABLE: May.DOUBT,
        MessageKind.UNAVAILABLE: May.SUSPECT,
        MessageKind.OTHERS_WRITE: May.DOUBT,
        MessageKind.ROUTE_RETURNED: May.DOUBT,
    }
)
