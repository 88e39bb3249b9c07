"""One refresh: ask, after a miss ask once more, and finish within the budget."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum, auto

from hearthbeat_liveness.core.thing import Thing
from hearthbeat_model.state import ReadOutcome

SECOND_ASK_AFTER = timedelta(seconds=2)
# Of the 17 s that a refresh may take, the rest is for storing the verdicts and answering.
BUDGET = timedelta(seconds=16)
# Answers are stored in turn, so a read waits this much longer for each other one still open.
ALLOWANCE = timedelta(milliseconds=6)


class CheckResult(StrEnum):
    ANSWERED = auto()
    NO_ANSWER = auto()
    INCONCLUSIVE = auto()
    SKIPPED = auto()


@dataclass(frozen=True)
class Check:
    result: CheckResult
    reason: str | None = None


def _why_unasked(thing: Thing) -> str:
    if not thing.enabled:
        return "disabled"
    if thing.traits.is_person:
        return "reports_by_itself"
    return "group" if thing.traits.members else "sleepy"


class Refresh:
    """Tracks which things of one refresh are due to be asked, and the verdict on each."""

    def __init__(self, things: Iterable[Thing], now: datetime) -> None:
        self.began = now
        self.ends = now + BUDGET
        self.checks: dict[str, Check] = {}
        """By thing id. An unfinished check already holds the verdict that applies if time runs out.
        """
        self._to_ask: dict[str, datetime] = {}
        self._asked: set[str] = set()
        self._missed: set[str] = set()
        for thing in things:
            if thing.can_be_read:
                self.checks[thing.id] = Check(CheckResult.INCONCLUSIVE, "budget_exhausted")
                self._to_ask[thing.id] = now
            else:
                self.checks[thing.id] = Check(CheckResult.SKIPPED, _why_unasked(thing))

    def take_due(self, now: datetime) -> list[str]:
        due = [thing_id for thing_id, at in self._to_ask.items() if at <= now]
        for thing_id in due:
            del self._to_ask[thing_id]
        self._asked.update(due)
        return due

    def ended(self, thing_id: str, outcome: str, reason: str | None, now: datetime) -> None:
        """Record the end of a read. Only a state or a miss says anything about the thing."""
        self._asked.discard(thing_id)
        if outcome == ReadOutcome.STATE:
            self.checks[thing_id] = Check(CheckResult.ANSWERED)
        elif outcome != ReadOutcome.NO_ANSWER:
            self.checks[thing_id] = Check(CheckResult.INCONCLUSIVE, reason or outcome)
        elif thing_id in self._missed:
            self.checks[thing_id] = Check(CheckResult.NO_ANSWER, "no_answer")
        else:
            self._missed.add(thing_id)
            self._to_ask[thing_id] = now + SECOND_ASK_AFTER

    def give_up_at(self, window_ends: datetime) -> datetime:
        return min(window_ends + ALLOWANCE * (len(self._asked) - 1), self.ends)

    def next_due(self) -> datetime:
        return min([self.ends, *self._to_ask.values()])

    def is_over(self, now: datetime) -> bool:
        return now >= self.ends or not (self._to_ask or self._asked)

    def of_group(self, member_ids: Iterable[str]) -> Check:
        """A group has answered if any member has. It never misses by itself."""
        results = {self.checks[id].result for id in member_ids if id in self.checks}
        if CheckResult.ANSWERED in results:
            return Check(CheckResult.ANSWERED)
        return Check(CheckResult.INCONCLUSIVE, "no_member_answered")

    def unreachable(self) -> list[str]:
        return [id for id, check in self.checks.items() if check.result is CheckResult.NO_ANSWER]
