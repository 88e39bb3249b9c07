"""Answers the platform's offers of runs that people start by hand.

An answer is on disk before it is sent, so a repeated offer never starts a second run.
"""

from datetime import timedelta
from functools import partial
from typing import NamedTuple

from hearthbeat_hub.core.clocks.platform_clock import PlatformClock
from hearthbeat_hub.core.platform.installer import Installer
from hearthbeat_hub.core.runs.runner import Obstacle, Runner
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.turn import Stored, Turn, restore
from hearthbeat_model.run_messages import Decision, Offer, OfferAnswer
from hearthbeat_model.topics import Channel

# How long an answer is remembered. It is longer than the platform holds a run, since a platform
# that is restored from a backup may offer the run again, even one whose result it had stored.
MEMORY = timedelta(minutes=12).total_seconds()
FORGETTING_PAUSE = timedelta(minutes=4).total_seconds()
_EVERY_ATTEMPT = 2**31


class _Answer(NamedTuple):
    attempt: int
    """The answer holds for this attempt and all earlier ones."""
    decision: Decision
    reason: str | None
    until: float


class Offers:
    def __init__(
        self, turn: Turn, clock: PlatformClock, installer: Installer, runner: Runner, stored: Stored
    ) -> None:
        self._turn = turn
        self._clock = clock
        self._installer = installer
        self._runner = runner
        self._answers: dict[str, _Answer] = {}
        for run_id, answer in restore(stored, "offer/", OfferAnswer):
            self._keep(run_id, answer.attempt, answer.decision, answer.reason)

    def offered(self, offer: Offer) -> None:
        self._clock.once_known(partial(self._answer, offer))

    def cancel(self, run_id: str) -> None:
        """Cancel the run. If its offer has yet to arrive, the offer will be refused."""
        if run_id in self._runner.runs:
            self._runner.cancel(run_id)
        elif run_id not in self._answers or self._answers[run_id].attempt != _EVERY_ATTEMPT:
            self._promise(run_id, _EVERY_ATTEMPT, Decision.REFUSED, "cancelled")

    def _answer(self, offer: Offer) -> None:
        if offer.run_id not in self._answers or self._answers[offer.run_id].attempt < offer.attempt:
            decision, reason = self._decide(offer)
            attempt = _EVERY_ATTEMPT if decision is Decision.ACCEPTED else offer.attempt
            self._promise(offer.run_id, attempt, decision, reason)
        _, decision, reason, _ = self._answers[offer.run_id]
        self._turn.send(
            Channel.RUNS,
            OfferAnswer(
                run_id=offer.run_id, attempt=offer.attempt, decision=decision, reason=reason
            ),
        )

    def _decide(self, offer: Offer) -> tuple[Decision, str | None]:
        now, plan = self._turn.now, self._installer.plans.get(offer.routine_id)
        if offer.run_id in self._runner.runs:
            return Decision.ACCEPTED, None
        if now >= self._clock.steady(offer.expires_at):
            self._clock.check()
            return Decision.REFUSED, "offer_expired"
        if self._installer.deposed:
            return Decision.REFUSED, "not_owner"
        if plan is None:
            return Decision.REFUSED, "not_executable"
        if plan.routine.v != offer.routine_version:
            return Decision.REFUSED, "routine_changed"
        if obstacle := self._runner.obstacle_to(plan):
            return Decision.BUSY, "routine_running" if obstacle is Obstacle.OWN_RUN else None
        due = min(now, self._clock.steady(offer.requested_at)) if offer.requested_at else now
        self._runner.start(
            offer.run_id,
            plan,
            Occasion(cause=offer.cause, due=due, force=offer.force, id=offer.trigger_id),
        )
        return Decision.ACCEPTED, None

    def _promise(self, run_id: str, attempt: int, decision: Decision, reason: str | None) -> None:
        answer = OfferAnswer(run_id=run_id, attempt=attempt, decision=decision, reason=reason)
        self._turn.save(f"offer/{run_id}", answer)
        self._turn.durable = True
        self._keep(run_id, attempt, decision, reason)

    def _keep(self, run_id: str, attempt: int, decision: Decision, reason: str | None) -> None:
        self._answers[run_id] = _Answer(attempt, decision, reason, self._turn.now + MEMORY)
        self._forget_later()

    def _forget_later(self) -> None:
        if self._answers and "offers" not in self._turn.timers:
            self._turn.timers.set("offers", self._turn.now + FORGETTING_PAUSE, self._forget)

    def _forget(self) -> None:
        for run_id in [id for id, answer in self._answers.items() if answer.until < self._turn.now]:
            del self._answers[run_id]
            self._turn.save(f"offer/{run_id}", None)
        self._forget_later()
