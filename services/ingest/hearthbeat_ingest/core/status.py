"""A device's status, worked out from its evidence whenever someone asks.

A device is offline for one of two reasons. It said goodbye, and nothing has contradicted that for
ten seconds. Or it has been silent for a whole grace, counting only the time in which it could have
been heard. When neither holds and its evidence is old, the fault may be the platform's, and the
answer is `not_heard_from`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from hearthbeat_ingest.core.evidence import NEVER, DeviceEvidence
from hearthbeat_ingest.core.gaps import ListeningRecord, Span, ending_after, joined, when_elapsed
from hearthbeat_ingest.core.kinds import HABITS, StatusRule

# How long a device has to come back before its goodbye makes it offline.
GOODBYE_HOLD = timedelta(seconds=10).total_seconds()
# A device's last message can be stamped just after its own disconnect.
LAST_WORDS = timedelta(seconds=1).total_seconds()
# How long after a goodbye the broker is asked whether the device is connected.
ASK_AFTER = timedelta(seconds=2).total_seconds()
# A goodbye this close to a gap may be the platform's doing, and is ignored.
NEAR_A_GAP = timedelta(seconds=10).total_seconds()


class Status(StrEnum):
    ONLINE = "online"
    OFFLINE = "offline"
    NOT_HEARD_FROM = "not_heard_from"


class StatusReason(StrEnum):
    NEVER_HEARD = "never_heard"
    """`not_heard_from`: The device has published nothing yet."""
    DISCONNECTED = "disconnected"
    """`offline`: The device said goodbye or lost its connection, and was not back within 10 s."""
    HEARD_RECENTLY = "heard_recently"
    """`online`: The device's last message is younger than its grace."""
    SESSION_OPEN = "session_open"
    """`online`: The device was heard, or the broker listed its connection, within its grace."""
    SILENT = "silent"
    """`offline`: The device was silent for a whole grace while it could have been heard."""
    PLATFORM_NOT_LISTENING = "platform_not_listening"
    """`not_heard_from`: The device's last message is old, but the platform was away for part of
    that time.
    """
    RELAY_DOWN = "relay_down"
    """`not_heard_from`: The hub's last message is old, but its relay was away for part of that
    time.
    """


@dataclass(frozen=True, slots=True)
class StatusSubject:
    """One device, as the rules see it."""

    evidence: DeviceEvidence
    rule: StatusRule
    grace: float
    # When its relay was away. The last span may end at infinity.
    relay_away: Sequence[Span] = ()

    @property
    def last_evidence(self) -> float:
        if self.rule is StatusRule.SESSION:
            return max(self.evidence.last_seen, self.evidence.listed_at)
        return self.evidence.last_seen


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    reason: StatusReason
    # The time of the goodbye, the end of the grace or the last evidence, whichever decided.
    since: float
    # The earliest time at which the verdict could change with no new evidence.
    holds_until: float = math.inf


def subject_of(
    evidence: DeviceEvidence, kind: str, grace: int | None, relay_away: Sequence[Span] = ()
) -> StatusSubject:
    rule = HABITS[kind].rule
    return StatusSubject(evidence, rule, grace or rule.value.default.total_seconds(), relay_away)


def judge(subject: StatusSubject, listening: ListeningRecord, clock: float) -> Verdict:
    """Work out a device's status by the rules at the top of this module."""
    evidence, last = subject.evidence, subject.last_evidence
    if not evidence.last_seen:
        return Verdict(Status.NOT_HEARD_FROM, StatusReason.NEVER_HEARD, NEVER)

    held_until = math.inf
    if subject.rule is not StatusRule.SLEEPY:
        for goodbye in goodbyes(evidence):
            if _may_be_our_doing(goodbye, evidence, listening.gaps):
                continue
            if listening.heard_to >= goodbye + GOODBYE_HOLD and _was_checked(goodbye, evidence):
                return Verdict(Status.OFFLINE, StatusReason.DISCONNECTED, goodbye)
            held_until = min(held_until, goodbye + GOODBYE_HOLD)

    if listening.present(clock) < last + subject.grace:
        reason = (
            StatusReason.SESSION_OPEN
            if subject.rule is StatusRule.SESSION
            else StatusReason.HEARD_RECENTLY
        )
        return Verdict(Status.ONLINE, reason, last, min(held_until, last + subject.grace))

    deadline = when_elapsed(listening.gaps, last, subject.grace)
    reason = (
        StatusReason.RELAY_DOWN
        if listening.heard_to >= deadline
        else StatusReason.PLATFORM_NOT_LISTENING
    )
    if subject.relay_away:
        deaf = joined([*listening.gaps, *subject.relay_away])
        deadline = when_elapsed(deaf, last, subject.grace)
    if listening.heard_to >= deadline:
        return Verdict(Status.OFFLINE, StatusReason.SILENT, deadline)
    return Verdict(Status.NOT_HEARD_FROM, reason, last, min(held_until, deadline))


def goodbyes(evidence: DeviceEvidence) -> list[float]:
    """List, oldest first, the goodbyes that nothing from the device has since contradicted."""
    closed = evidence.closed_at if evidence.closed_start == evidence.session_start else NEVER
    returned = max(evidence.session_start, evidence.said_online)
    if closed <= returned and evidence.said_offline <= returned:
        return []
    heard = max(evidence.last_seen, evidence.listed_at)
    return sorted(
        goodbye
        for goodbye in (closed, evidence.said_offline)
        if returned < goodbye and heard <= goodbye + LAST_WORDS
    )


def when_to_ask(subject: StatusSubject) -> float | None:
    """Say when to ask the broker about a goodbye, if one is waiting for that."""
    evidence = subject.evidence
    waiting = [goodbye for goodbye in goodbyes(evidence) if not _was_checked(goodbye, evidence)]
    return waiting[0] + ASK_AFTER if waiting and subject.rule is not StatusRule.SLEEPY else None


def _was_checked(goodbye: float, evidence: DeviceEvidence) -> bool:
    """Whether a roll call has followed the goodbye.

    A goodbye may be a stray, so it never counts before that, however late the roll call is.
    """
    return evidence.asked_at > goodbye + LAST_WORDS


def _may_be_our_doing(goodbye: float, evidence: DeviceEvidence, gaps: Sequence[Span]) -> bool:
    for gap in ending_after(gaps, goodbye - NEAR_A_GAP):
        if gap.start >= goodbye + NEAR_A_GAP:
            return False
        if evidence.session_start < gap.end:
            return True
    return False


def away_since(relay: StatusSubject, now: float) -> float | None:
    """Say since when a relay could not have spoken for its hubs, if it cannot now.

    This gives the hubs the benefit of the doubt: it does not wait out the hold or the grace.
    """
    if said := goodbyes(relay.evidence):
        return said[0]
    return relay.last_evidence if now >= relay.last_evidence + relay.grace else None


def after_setback(
    subject: StatusSubject, listening: ListeningRecord, seconds: float, *, was_offline: bool
) -> DeviceEvidence:
    """Carry evidence over to a clock that was put back. Doing so again changes nothing.

    A dead device keeps its age. Any other gets one new grace.
    """
    now = listening.heard_to
    if not was_offline:
        return subject.evidence.no_later_than(now)
    still_dead = judge(subject, listening, now).status is Status.OFFLINE
    evidence = subject.evidence if still_dead else subject.evidence.shifted(-seconds)
    return evidence.no_later_than(now)
