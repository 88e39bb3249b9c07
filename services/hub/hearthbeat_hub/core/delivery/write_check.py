"""One write, what the thing has said since, and the verdict that this supports.

A slow thing is not a failed one. A write has failed only if the thing, once it has had time to act,
has come to rest at another value and still says so when the time is up.
"""

from dataclasses import dataclass, field
from datetime import timedelta

from hearthbeat_hub.route import READ_SECONDS
from hearthbeat_model.fields import FIELDS
from hearthbeat_model.run import ActionResult
from hearthbeat_model.state import State, Value

# For this long after a write, a different value may just be the old one, so it does not count as a
# failure.
REACTION = timedelta(seconds=1).total_seconds()
SECOND_READ = timedelta(seconds=6).total_seconds()
# The last read leaves this long before the verdict, so that its answer can still count.
LAST_READ = READ_SECONDS + REACTION
# The fields that pass through other values, and how long one must stand to be at rest.
MOTORISED = frozenset(name for name, row in FIELDS.items() if row.gradual and not row.fades)
AT_REST = {
    name: timedelta(seconds=10 if name in MOTORISED else 1).total_seconds()
    for name, row in FIELDS.items()
    if row.gradual
}


@dataclass(slots=True)
class _Said:
    value: Value
    since: float
    latest: float
    changed: bool = False
    """The thing gave another value earlier in this check."""


@dataclass(eq=False, slots=True)
class WriteCheck:
    """One sent write that is waiting to be confirmed."""

    address: str
    wanted: State
    sent: float
    ends: float
    fade: float
    """How long the route has told the thing to take."""
    gates: bool
    """Later steps depend on this write's confirmation, so a repeat of its value does not supersede
    it.
    """
    matched: set[str] = field(default_factory=set)
    overtaken: bool = False
    reason: str | None = None
    readable: bool = True
    _said: dict[str, _Said] = field(default_factory=dict)

    @property
    def unmatched(self) -> State:
        return {name: value for name, value in self.wanted.items() if name not in self.matched}

    @property
    def disputed(self) -> bool:
        """The thing has answered, and with another value."""
        return any(name in self._said for name in self.unmatched)

    @property
    def second_read(self) -> float:
        if self.fade:
            return self.sent + self.fade + REACTION
        return self.sent + min(SECOND_READ, 0.4 * (self.ends - self.sent))

    @property
    def last_read(self) -> float:
        return max(self.ends - LAST_READ, self.sent + 0.75 * (self.ends - self.sent))

    def note(self, name: str, value: Value, now: float) -> None:
        said = self._said.get(name)
        if said and said.value == value:
            said.latest = now
        else:
            self._said[name] = _Said(value, now, now, changed=said is not None)

    def verdict(self, *, sleepy: bool) -> tuple[ActionResult, str]:
        """The result and its reason, once the time is up without a matching report."""
        if self.reason == "refused":
            return ActionResult.FAILED, self.reason
        if self._under_way() and self.reason != "no_answer":
            return ActionResult.UNCONFIRMED, "still_moving"
        if sleepy:
            return ActionResult.UNCONFIRMED, self.reason or "asleep"
        if any(map(self._contradicted, self.unmatched)):
            return ActionResult.FAILED, self.reason or "reported_other_value"
        return ActionResult.UNCONFIRMED, self.reason or "no_report"

    def _under_way(self) -> bool:
        if self.disputed and self.fade and self.second_read > self.last_read:
            return True
        for name, said in self._said.items():
            resting = said.latest - said.since >= AT_REST.get(name, 0)
            if name not in self.unmatched:
                # A lamp that fades out says that it is on until its level has run down.
                moving = name not in self.wanted and said.changed and not resting
            elif name in MOTORISED:
                # Many motors give their old position until they stop.
                moving = not (said.changed and resting)
            else:
                moving = not resting
            if moving:
                return True
        return False

    def _contradicted(self, name: str) -> bool:
        earliest = self.sent + self.fade + REACTION
        if self.readable:
            earliest = max(earliest, self.ends - LAST_READ)
        return name in self._said and self._said[name].latest >= earliest
