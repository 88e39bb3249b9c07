"""What is wrong with a home's routines: for the list of what needs attention, and to notify."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from hearthbeat_model.reasons import explain, explain_routine
from hearthbeat_model.routine import NotExecutable
from hearthbeat_routines.core.compiler import Assessment
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.description import listed, several
from hearthbeat_routines.core.installation import Installation, RestoreDifference
from hearthbeat_routines.core.lowering import Gap
from hearthbeat_routines.core.warning_reasons import WarningReason


@dataclass(frozen=True)
class Ailment:
    """A thing that is in the home and will not do what it is told."""

    name: str
    state: str
    """`offline` or `jammed`."""
    since: datetime | None = None


@dataclass(frozen=True)
class Trouble:
    """One item for the list of what needs attention. If it is not a fault, it is a warning."""

    reason: str
    explanation: str
    is_fault: bool = True
    since: datetime | None = None


def why_not(name: str, assessment: Assessment, obstacle: NotExecutable) -> str:
    """The sentence that says why the routine called `name` cannot run."""
    if obstacle is NotExecutable.MISSING_THING and assessment.stopped_by:
        return f"“{name}” cannot run. {_sentences(assessment.stopped_by)}"
    return explain_routine(obstacle, f"“{name}”")


def of_routine(
    id: str,
    name: str,
    assessment: Assessment,
    home: Installation,
    ailments: Mapping[str, Ailment],
    now: datetime,
) -> Iterator[Trouble]:
    if not assessment.enabled:
        return
    obstacle = assessment.obstacle or home.obstacle(id)
    if obstacle is NotExecutable.AWAITING_RECEIPT:
        if home.in_sync or home.is_overdue(now):
            yield Trouble(obstacle, why_not(name, assessment, obstacle), since=home.behind_since)
    elif obstacle:
        yield Trouble(obstacle, why_not(name, assessment, obstacle))
        return
    for lack in dict.fromkeys(gap.lack for gap in assessment.gaps):
        alike = _sentences(gap for gap in assessment.gaps if gap.lack is lack)
        yield Trouble(lack, f"“{name}” runs only in part. {alike}")
    yield from ailing(name, assessment, ailments)


def ailing(name: str, assessment: Assessment, ailments: Mapping[str, Ailment]) -> Iterator[Trouble]:
    """Warnings about the routine's things that are offline or jammed."""
    by_state: dict[str, list[Ailment]] = defaultdict(list)
    for ailment in (ailments[id] for id in assessment.uses if id in ailments):
        by_state[ailment.state].append(ailment)
    for state, things in by_state.items():
        which = f"{listed(it.name for it in things)}, which {'are' if things[1:] else 'is'} {state}"
        cure = "Free the bolt" if state == "jammed" else "Check the power and the range"
        since = min((it.since for it in things if it.since), default=None)
        text = f"“{name}” uses {which}. {cure}, or edit the routine."
        yield Trouble(WarningReason(f"thing_{state}"), text, is_fault=False, since=since)


def of_hub(home: Installation, now: datetime) -> Trouble | None:
    """The trouble of a hub that has not confirmed its set for too long.

    A hub that has never connected is left out: it holds nothing, and is listed among the devices.
    """
    if home.deleted or home.installed is None or not home.is_overdue(now):
        return None
    reason = "out_of_sync" if home.owner else "handover_waiting"
    return Trouble(reason, explain(reason, "The hub"), since=home.behind_since)


def worsening(
    changes: Mapping[str, tuple[Assessment, Assessment]], names: Mapping[str, str], *, edit: bool
) -> str | None:
    """What to tell the household of one change, given the assessments before and after it.

    Whoever makes an edit sees what the routine lacks, so after an `edit` only routines that have
    stopped are mentioned.
    """
    gaps: list[Gap] = []
    stopped: dict[NotExecutable, list[str]] = defaultdict(list)
    partial = []
    for id, (before, after) in changes.items():
        if not after.enabled or (before.obstacle and after.obstacle):
            continue
        known = {(gap.lack, gap.id) for gap in before.gaps}
        if after.obstacle:
            stopped[after.obstacle].append(f"“{names[id]}”")
            gaps += after.stopped_by
        elif not edit and (new := [g for g in after.gaps if (g.lack, g.id) not in known]):
            partial.append(f"“{names[id]}”")
            gaps += new
    said = [_sentences(gaps)] if gaps else []
    for obstacle, which in stopped.items():
        said.append(f"{listed(which)} can no longer run.")
        if obstacle is not NotExecutable.MISSING_THING:
            said.append(explain_routine(obstacle, "Each" if which[1:] else "It"))
    if partial:
        said.append(f"The rest of {listed(partial)} still runs.")
    return " ".join(said) or None


def hub_worsening(before: Installation, after: Installation, contents: Contents) -> str | None:
    """What to tell the household when the hub goes, or has been sent a set for too long."""
    if before.assignment.hub_id and not after.assignment.hub_id:
        runs_any = any(routine.enabled for routine in contents.routines)
        return explain_routine(NotExecutable.NO_HUB, "its routines") if runs_any else None
    if before.sent_at and after.sent_at and not before.is_overdue(before.sent_at):
        trouble = of_hub(after, after.sent_at)
        return trouble.explanation if trouble and (contents.routines or after.executable) else None
    return None


def after_restore(restored: RestoreDifference, names: Mapping[str, str]) -> str:
    said = ["Hearthbeat was restored from a backup, and the routines are as they were then."]
    if back := [f"“{names[id]}”" for id in restored.returned if id in names]:
        said.append(f"Back on the hub, though deleted or stopped since: {listed(back)}.")
    if restored.dropped:
        count = "One routine" if restored.dropped == 1 else f"{restored.dropped} routines"
        said.append(f"{count} that the hub was running will no longer run.")
    return " ".join([*said, "Any later edit is undone, so look them over."])


def _sentences(gaps: Iterable[Gap]) -> str:
    return several(gap.explanation for gap in gaps)
