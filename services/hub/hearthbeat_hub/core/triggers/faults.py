"""Limits how often a trigger's failing template is reported, and how soon it is tried again."""

from datetime import timedelta

from hearthbeat_hub.core.turn import Record

# A template that fails with every other report must not fill the history.
TELL_EVERY = timedelta(hours=1).total_seconds()
FIRST_REST = timedelta(minutes=1).total_seconds()
LONGEST_REST = timedelta(days=1).total_seconds()
LONGER_BY = 4


class FaultRecord(Record):
    told_at: float | None = None
    told: bool = False
    """Whether a failure was reported since the template last gave an answer."""
    rest: float = 0
    rests_until: float | None = None

    def is_resting(self, now: float) -> bool:
        return self.rests_until is not None and now < self.rests_until - 0.001

    def failed(self, now: float, *, runaway: bool) -> bool:
        """Note a failure. Returns True if it should be reported as a failed run."""
        if runaway:
            self.rest = min(max(LONGER_BY * self.rest, FIRST_REST), LONGEST_REST)
            self.rests_until = now + self.rest
        if self.told or (self.told_at is not None and now < self.told_at + TELL_EVERY):
            return False
        self.told, self.told_at = True, now
        return True

    def answered(self) -> bool:
        """Note that the template worked. Returns True if this record has changed."""
        changed = self.told or self.rests_until is not None
        self.told, self.rest, self.rests_until = False, 0, None
        return changed
