"""Why a routine is to run, or a wait is to end."""

from pydantic import JsonValue

from hearthbeat_hub.core.turn import LATEST
from hearthbeat_model.document import Message
from hearthbeat_model.run import Cause


class Occasion(Message):
    """One firing of a trigger, or one start by hand."""

    cause: Cause
    due: float
    address: str | None = None
    chain: int = 0
    """How many runs in a row, each triggered by the last one's writes, led to this firing."""
    force: bool = False
    age: float = 0
    """How long before `due` the event may really have happened, if it was heard after a stall."""
    alarm: bool = False
    unsure: bool = False
    """The firing is from before a reboot of unknown length, so it may be any amount late."""
    id: str | None = None
    """The id of the trigger that fired."""
    facts: dict[str, JsonValue] | None = None
    """What templates read under `trigger`, other than its id, its kind and its thing."""
    fault: str | None = None
    """Why the trigger's template could not be worked out. The run fails, and says so."""
    deferred: float = 0
    """How long after `due` the routine's floor (its least time between starts) held the firing
    back. That makes it late, but not missed.
    """

    def is_missed(self, overdue: float) -> bool:
        stale_press = self.cause is Cause.BUTTON and self.age > 0
        return stale_press or (not self.alarm and overdue - self.deferred + self.age >= LATEST)

    def doubted(self) -> "Occasion":
        return self.model_copy(update={"unsure": True})

    def earlier_by(self, missed_downtime: float) -> "Occasion":
        return self.model_copy(update={"due": self.due - missed_downtime, "unsure": False})
