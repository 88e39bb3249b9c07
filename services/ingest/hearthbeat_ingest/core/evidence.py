"""What is known about one device, and how new facts merge into it.

Every time is in seconds since 1970 on the broker's clock. The latest of each kind wins, so
repeating or reordering facts cannot change the result.
"""

from typing import NamedTuple

NEVER = 0.0


class DeviceEvidence(NamedTuple):
    """The latest time of each kind of observation of a device. A single new fact has the same
    shape, with `NEVER` in the other fields.

    A goodbye is an `offline` availability payload, or the end of a session by a close or a timeout.
    A roll call asks the broker which sessions are open.
    """

    # The latest message from a living device, and the latest availability payloads.
    last_seen: float = NEVER
    said_online: float = NEVER
    said_offline: float = NEVER
    # When the newest session began.
    session_start: float = NEVER
    # The newest session that ended in a goodbye: when it began, and when it ended.
    closed_start: float = NEVER
    closed_at: float = NEVER
    # The latest roll call that listed the device, and the latest that followed its goodbye.
    listed_at: float = NEVER
    asked_at: float = NEVER
    # When a session last timed out or broke instead of closing, which the network may have caused.
    timed_out_at: float = NEVER

    def merge(self, other: "DeviceEvidence") -> "DeviceEvidence":
        closed = max((self.closed_start, self.closed_at), (other.closed_start, other.closed_at))
        return DeviceEvidence(
            last_seen=max(self.last_seen, other.last_seen),
            said_online=max(self.said_online, other.said_online),
            said_offline=max(self.said_offline, other.said_offline),
            session_start=max(self.session_start, other.session_start),
            closed_start=closed[0],
            closed_at=closed[1],
            listed_at=max(self.listed_at, other.listed_at),
            asked_at=max(self.asked_at, other.asked_at),
            timed_out_at=max(self.timed_out_at, other.timed_out_at),
        )

    def shifted(self, seconds: float) -> "DeviceEvidence":
        return DeviceEvidence(*(time + seconds if time else NEVER for time in self))

    def no_later_than(self, limit: float) -> "DeviceEvidence":
        return DeviceEvidence(*(min(time, limit) for time in self))


FIELDS = DeviceEvidence._fields


def message(at: float) -> DeviceEvidence:
    return DeviceEvidence(last_seen=at)


def availability(at: float, *, online: bool) -> DeviceEvidence:
    return (
        DeviceEvidence(last_seen=at, said_online=at) if online else DeviceEvidence(said_offline=at)
    )


def session(start: float, goodbye_at: float = NEVER) -> DeviceEvidence:
    """Make the fact that a session began, and ended in a goodbye if `goodbye_at` is given.

    Any other end of a session, such as a takeover, shows only that it began.
    """
    if goodbye_at:
        return DeviceEvidence(session_start=start, closed_start=start, closed_at=goodbye_at)
    return DeviceEvidence(session_start=start)
