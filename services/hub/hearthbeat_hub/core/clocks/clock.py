"""The hub's two times, and how far its calendar time can be trusted.

*Steady time* follows the monotonic clock, so no clock step moves it, and carries on across a
restart. Waits and timers use it. *Wall time* is the system's clock plus a correction, and gives the
calendar and the dates in history. The platform's time sets the correction, which lasts until the
machine reboots or its clock is set.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum, auto
from typing import NamedTuple

from pydantic import TypeAdapter

SMALLEST_STEP = timedelta(seconds=1).total_seconds()
# Clocks that differ by no more than this agree.
TOLERANCE = timedelta(seconds=2).total_seconds()
# A clock that is off by no more than this has drifted. A larger error means that it was never set.
DRIFT = timedelta(minutes=1).total_seconds()
# Uptime up to this long counts towards the hub's downtime. A longer one proves nothing: the hub may
# be in a container, or have been moved.
LONGEST_BOOT = timedelta(minutes=10).total_seconds()
EARLIEST = datetime(2025, 1, 1, tzinfo=UTC).timestamp()
FURTHEST = datetime(3000, 1, 1, tzinfo=UTC).timestamp()


class Now(NamedTuple):
    wall: float
    monotonic: float


class Trust(StrEnum):
    CONFIRMED = auto()
    """The platform has given its time since the machine booted or its clock was set."""
    ASSUMED = auto()
    """Nothing speaks against the system's clock."""
    WRONG = auto()
    """The system's clock cannot be right. Wall time is only the earliest that it can be."""


class Stretch(NamedTuple):
    """A span of steady time that an unconfirmed clock dated, and the skew that it really had."""

    start: float
    end: float
    skew: float


@dataclass(slots=True)
class _Saved:
    boot: str
    offset: float
    """Steady time less monotonic time."""
    skew: float
    """Wall time less steady time."""
    latest: float
    correction: float = 0
    """Wall time less the system's time."""
    trust: Trust = Trust.ASSUMED
    least_skew: float | None = None
    """The least that the skew can be, from the platform's last answer. Steady time can only miss
    time, so the true skew can only grow.
    """
    unconfirmed_since: float | None = None
    misdated: Stretch | None = None


_SAVED = TypeAdapter(_Saved)


class Clock:
    """Gives `steady` and `wall` time, and carries both across clock steps and reboots."""

    def __init__(self, saved: bytes | None, now: Now, boot: str) -> None:
        """`boot` names the origin of monotonic time, or is empty if that is unknown."""
        self.checking = False
        """True while the platform's time may be about to arrive. Whatever depends on wall time
        waits for it.
        """
        self.rebooted = False
        self._checked_at = self._check_took = 0.0
        self._skew_before_reboot: float | None = None
        if saved is None:
            self._saved = _Saved(boot, offset=0, skew=now.wall - now.monotonic, latest=0)
        else:
            self._saved = clock = _SAVED.validate_json(saved)
            ran_backwards = now.monotonic + clock.offset < clock.latest - SMALLEST_STEP
            if not boot or boot != clock.boot or ran_backwards:
                self._bridge_reboot(now, boot)
        self.read(now)
        self._started_at = self.steady
        if self.wall < EARLIEST:
            self._set_wall(EARLIEST, Trust.WRONG)
        if not self.confirmed and self._saved.unconfirmed_since is None:
            self._saved.unconfirmed_since = self.steady

    @property
    def confirmed(self) -> bool:
        return self._saved.trust is Trust.CONFIRMED

    @property
    def wrong(self) -> bool:
        return self._saved.trust is Trust.WRONG

    @property
    def tells_the_time(self) -> bool:
        return not (self.checking or self.wrong)

    @property
    def misdated(self) -> Stretch | None:
        return self._saved.misdated

    def is_before_the_start(self, steady: float) -> bool:
        """Whether a steady time is from before this start of the hub. The start itself counts,
        since after a downtime that no clock measured the hub starts at the last time that it saved.
        """
        return steady <= self._started_at + 1e-6

    def overdue(self, due: float) -> float:
        """How many seconds ago `due` passed, not counting a clock check that has just
        delayed it.
        """
        return self.steady - due - (self._check_took if self.steady == self._checked_at else 0)

    def end_check(self, took: float) -> None:
        self.checking, self._checked_at, self._check_took = False, self.steady, took

    def monotonic_of(self, steady: float) -> float:
        return steady - self._saved.offset

    def wall_of(self, steady: float) -> float:
        return steady + self._saved.skew

    def encode(self) -> bytes:
        self._saved.latest = self.steady
        return _SAVED.serializer.to_json(self._saved)

    def read(self, now: Now) -> bool:
        """Move to `now`, and say whether the system's clock has stepped."""
        clock = self._saved
        self.steady: float = now.monotonic + clock.offset
        self.wall: float = now.wall + clock.correction
        self._system = now.wall
        carried = self.wall_of(self.steady)
        step = abs(self.wall - carried)
        if step < SMALLEST_STEP:
            return False
        if self._has_passed(now.wall) or step <= DRIFT < abs(clock.correction):
            self._set_wall(carried, clock.trust)
        elif self.confirmed and abs(now.wall - carried) <= TOLERANCE:
            self._set_wall(now.wall, Trust.CONFIRMED)
        else:
            self._set_wall(now.wall, Trust.ASSUMED)
        return True

    def correct(self, earliest: float, latest: float) -> bool:
        """Accept from the platform that the time is between these bounds. Returns True if that
        changed the wall time or the trust in it.
        """
        clock, before = self._saved, (self.confirmed, self._saved.correction)
        agreeing = (
            wall
            for wall in (self._system, self.wall)
            if earliest - TOLERANCE <= wall <= latest + TOLERANCE
        )
        self._set_wall(next(agreeing, (earliest + latest) / 2), Trust.CONFIRMED)
        clock.least_skew = min(earliest, self.wall) - self.steady
        if clock.unconfirmed_since is not None:
            clock.misdated = Stretch(clock.unconfirmed_since, self.steady, clock.skew)
            clock.unconfirmed_since = None
        return not before[0] or abs(clock.correction - before[1]) >= SMALLEST_STEP

    def take_missed_downtime(self) -> float | None:
        """How much longer the machine was off than steady time says. It is returned once after a
        reboot, and only if the clock was confirmed both before and since.
        """
        before = self._skew_before_reboot
        if before is None or not self.confirmed:
            return None
        self._skew_before_reboot = None
        return self._saved.skew - before

    def _has_passed(self, wall: float) -> bool:
        least_skew = self._saved.least_skew
        return wall < (EARLIEST if least_skew is None else self.steady + least_skew - TOLERANCE)

    def _set_wall(self, wall: float, trust: Trust) -> None:
        clock = self._saved
        if self.confirmed and trust is not Trust.CONFIRMED:
            clock.unconfirmed_since = self.steady
        self.wall, clock.trust = wall, trust
        clock.skew, clock.correction = wall - self.steady, wall - self._system

    def _bridge_reboot(self, now: Now, boot: str) -> None:
        """Carry steady time over a downtime that only the system's clock can have counted."""
        clock = self._saved
        self.rebooted = True
        self._skew_before_reboot = clock.skew if self.confirmed else None
        just_booted = boot and boot != clock.boot and 0 <= now.monotonic <= LONGEST_BOOT
        least = clock.latest + (now.monotonic if just_booted else 0)
        if_set = now.wall - clock.skew
        if_unchanged = if_set + clock.correction
        # The system's clock may or may not have been set during the reboot. The earlier estimate is
        # taken, so that no wait is cut short, unless it cannot be true.
        slow = clock.correction > 0 and if_set < least - TOLERANCE
        self.steady = max(least, if_unchanged if slow else min(if_set, if_unchanged))
        self._system = now.wall
        drift = clock.correction if 0 < clock.correction <= DRIFT and not self.wrong else 0
        behind = if_set + drift < least - TOLERANCE
        still_ahead = clock.correction < -DRIFT and if_unchanged >= least + clock.correction / 2
        if clock.least_skew is not None:
            clock.least_skew -= self.steady - least
        if behind or still_ahead:
            self._set_wall(self.wall_of(self.steady), Trust.WRONG)
        else:
            self._set_wall(now.wall, Trust.ASSUMED)
        clock.boot, clock.offset = boot, self.steady - now.monotonic
        clock.unconfirmed_since = self.steady
