"""What must hold in every seed, and who can break it."""

from dataclasses import dataclass
from enum import StrEnum

from hearthbeat_model.run import Cause


class Check(StrEnum):
    REPEAT = "no write is repeated"
    BARRIER = "nothing crosses a barrier"
    BRANCH = "a run takes the steps that its routine says"
    OVERLAP = "runs of one routine overlap only if it says so"
    TWICE = "no run id executes twice"
    PARTIAL = "no partial set executes"
    TRUTH = "every confirmation is true"
    RESULT = "every run ends with one result"
    ALARM = "no alarm goes untold"
    LATE = "no unlock is late"
    CLOCK = "no timed run goes by a wrong clock"


class Violation(Exception):
    def __init__(self, check: Check, detail: str) -> None:
        super().__init__(f"broke “{check}”: {detail}")
        self.check = check


@dataclass(frozen=True)
class Actor:
    """One execution of a run."""

    run_id: str
    hub_id: str
    born: float
    """When the hub made its record of the run."""
    occasion: float | None
    """When its trigger really came about, if it has one and the hub had a way to know."""
    routine_id: str
    version: int
    cause: Cause
