"""A run in words: its explanation, advice for its actions, and what the household is told."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import TypeVar

from hearthbeat_model.reasons import UNANSWERED, explain, explain_members, explain_run
from hearthbeat_model.routine import Description
from hearthbeat_model.run import Action, ActionResult, Cause, MemberResult, Run, RunStatus, RunStep
from hearthbeat_model.run_messages import Notice
from hearthbeat_routines.core.description.prose import MAX_NAMED, duration, listed, several
from hearthbeat_routines.core.layout import Layout

NOTABLE_DELAY = timedelta(seconds=5)
WITHDRAWALS = {"routine_deleted": "deleted", "routine_disabled": "switched off"}

_Document = TypeVar("_Document", Run, RunStep, Action)
_TROUBLES = {
    ActionResult.FAILED: "Failed",
    ActionResult.JAMMED: "Jammed",
    ActionResult.UNCONFIRMED: "Not confirmed",
    ActionResult.NOT_STARTED: "Not started",
}
_CAUSES = {
    Cause.MANUAL: "started by hand",
    Cause.VOICE: "started by voice",
    Cause.SCREEN: "started from a screen",
    Cause.AI: "started by an assistant",
    Cause.TIME: "triggered by the time",
    Cause.SUN: "triggered by the sun",
    Cause.STATE: "triggered by a change of state",
    Cause.BUTTON: "triggered by a button",
    Cause.PRESENCE: "triggered by presence",
}


@dataclass(frozen=True)
class Brief:
    """What runs and phrase matching need of a routine, which is quick to load at any length."""

    name: str
    version: int | None
    """None once it is deleted."""
    urgent: bool = False
    notify_if_unconfirmed: bool = False
    phrases: tuple[str, ...] = ()
    disabled_in: int = 0
    """The latest version that switched it off."""

    def withdrawal(self, run: Run) -> str | None:
        """Why one of its runs must stop, if it must."""
        if self.version is None:
            return "routine_deleted"
        return "routine_disabled" if self.disabled_in > run.routine_version else None


UNKNOWN_ROUTINE = Brief("Unknown routine", None)


class Kind(StrEnum):
    FAILED = "routine_failed"
    UNCONFIRMED = "routine_unconfirmed"
    MESSAGE = "routine_message"
    ATTENTION = "attention"


@dataclass(frozen=True)
class Notification:
    source_id: str
    """The run, the notice or the occasion."""
    kind: Kind
    text: str


def named(run: Run, description: Description | None, layout: Layout) -> Run:
    """With each step's sentence, from the version that ran, and each thing's name."""
    sentences = description.do if description and len(description.do) == len(run.steps) else ()
    steps = tuple(
        step.model_copy(
            update={
                "description": sentences[position] if sentences else None,
                "actions": tuple(_named(action, layout) for action in step.actions),
            }
        )
        for position, step in enumerate(run.steps)
    )
    reason = run.reason
    if reason in ("unknown_thing", "missing_thing"):
        failed = (a for step in steps for a in step.actions if a.result is ActionResult.FAILED)
        reason = next((action.reason for action in failed), reason)
    return run.model_copy(update={"steps": steps, "reason": reason})


def completed(run: Run, description: Description | None, layout: Layout) -> Run:
    """For a run that was stored without them: the words that can still be found."""
    steps = []
    for step, worded in zip(run.steps, named(run, description, layout).steps, strict=True):
        actions = tuple(
            _advised(
                action.model_copy(update={"thing_name": action.thing_name or it.thing_name}), run
            )
            for action, it in zip(step.actions, worded.actions, strict=True)
        )
        steps.append(worded.model_copy(update={"actions": actions}))
    return run.model_copy(update={"steps": tuple(steps)})


def failed_condition(position: int, run: Run, description: Description | None) -> str:
    if description and 0 <= position < len(description.only):
        return f"Condition {position + 1} did not hold: {description.only[position]}"
    return f"Condition {position + 1} of version {run.routine_version} did not hold."


def explained(run: Run, routines: Mapping[str, Brief], condition: str | None) -> Run:
    steps = tuple(
        _with(step, actions=tuple(_advised(a, run) for a in step.actions)) for step in run.steps
    )
    run = _with(run, steps=steps)
    remarks = list(_remarks(run, routines))
    if run.reason == "condition_failed" and condition:
        opening = condition
    elif run.status is RunStatus.SUCCEEDED:
        opening = _success(run, remarked=bool(remarks))
    else:
        opening = _opening(run)
    return run.model_copy(update={"explanation": " ".join([opening, *remarks])})


def notification(run: Run, brief: Brief) -> Notification | None:
    advice = dict.fromkeys(a.advice for step in run.steps for a in step.actions if a.advice)
    why = " ".join([run.explanation or "", *advice])
    if run.status is RunStatus.FAILED:
        return Notification(run.id, Kind.FAILED, f"“{brief.name}” failed. {why}")
    begun = any(step.reason != "not_started" for step in run.steps)
    if run.status is RunStatus.CANCELLED and run.reason in WITHDRAWALS and begun and _undone(run):
        which = "it" if brief.withdrawal(run) else "a routine that it runs"
        text = f"“{brief.name}” was stopped, since {which} was {WITHDRAWALS[run.reason]}. "
        return Notification(run.id, Kind.ATTENTION, text + _undone(run))
    if brief.notify_if_unconfirmed and run.status is RunStatus.UNCONFIRMED:
        return Notification(run.id, Kind.UNCONFIRMED, f"“{brief.name}” is unconfirmed. {why}")
    if brief.notify_if_unconfirmed and run.reason == "missed":
        return Notification(run.id, Kind.UNCONFIRMED, f"“{brief.name}” was missed. {why}")
    return None


def unanswered(run: Run) -> list[str]:
    """The things that met a finished run's writes with silence."""
    actions = (action for step in run.steps for action in step.actions if run.status.finished)
    return list(dict.fromkeys(a.thing_id for a in actions if a.thing_id and a.reason in UNANSWERED))


def message(notice: Notice, routine_name: str, thing_name: str | None) -> Notification:
    cause = f"triggered by {thing_name}" if thing_name else _CAUSES[notice.cause]
    return Notification(notice.id, Kind.MESSAGE, f"{notice.text} (“{routine_name}”, {cause})")


def _with(document: _Document, **values: object) -> _Document:
    """Copying is most of what a report costs, and a run that goes well gains few words."""
    same = values.items() <= vars(document).items()
    return document if same else document.model_copy(update=values)


def _named(action: Action, layout: Layout) -> Action:
    id, reason = action.thing_id, action.reason
    name = layout.name_of(id or "")
    # Lowering stands a room in for the things that it lacks, so that there is an action to fail.
    if id in layout.rooms or id in layout.former_rooms:
        if action.result is ActionResult.FAILED:
            reason = "no_speaker" if id in layout.rooms else "missing_room"
        id = None
    elif reason == "unknown_thing" and id not in layout.things:
        reason = "missing_thing"
    members = action.members and tuple(_named_member(it, layout) for it in action.members)
    found = {"thing_id": id, "thing_name": name, "reason": reason, "members": members}
    return action.model_copy(update=found)


def _named_member(member: MemberResult, layout: Layout) -> MemberResult:
    thing = layout.by_address.get(member.address)
    found = {"thing_id": thing and thing.id, "thing_name": thing and thing.name}
    return member.model_copy(update=found)


def _advised(action: Action, run: Run) -> Action:
    result = action.result
    if result is None and run.reason in ("hub_lost", "result_lost"):
        result = ActionResult.UNCONFIRMED
    reason = action.reason or (result if result is ActionResult.JAMMED else None)
    unnamed = "The room" if reason == "no_speaker" else "The thing"
    explanation = explain(reason, action.thing_name or unnamed) if reason else None
    if explanation and action.members:
        members = [(it.thing_name or it.address, it.reason) for it in action.members]
        explanation += f" {explain_members(members)}"
    words = {
        "result": result,
        "advice": result and result.advice,
        "explanation": explanation,
    }
    return _with(action, **words)


def _success(run: Run, *, remarked: bool) -> str:
    results = {action.result for step in run.steps for action in step.actions}
    if any(map(_was_skipped, run.steps)):
        return "Only part of it ran."
    if ActionResult.SUPERSEDED in results:
        return "Each step was done, or a later write took its place."
    if run.steps and not results and {step.kind for step in run.steps} <= {"thing", "room"}:
        return "There was nothing to do: no step has an enabled thing to act on."
    return "Its steps were done." if remarked else "Everything was done."


def _opening(run: Run) -> str:
    if not run.status.finished:
        if run.cancel_requested_at:
            return "A cancel was asked for. The hub has not confirmed it, so the run may go on."
        return (
            "Waiting for the hub." if run.status is RunStatus.QUEUED else "The hub is running it."
        )
    if run.status is RunStatus.CANCELLED:
        why = explain_run(run.reason or "") or explain_run("cancelled")
        return f"{why} {_undone(run)}".strip()
    # Once the hub has reported steps, it was a device that did not answer.
    about_a_device = run.reason == "no_answer" and run.steps
    opening = "" if about_a_device else explain_run(run.reason or "") or ""
    said = f"{opening} {_troubles(run)}".strip()
    return said or explain(run.reason or "no_reason_given", "The hub")


def _remarks(run: Run, routines: Mapping[str, Brief]) -> Iterator[str]:
    if run.started_at and (run.delay_seconds or 0) >= NOTABLE_DELAY.total_seconds():
        yield f"It started {duration(int(run.delay_seconds or 0))} late."
    skipped: list[str] = []
    for step in filter(_was_skipped, run.steps):
        names = [f"“{routines[id].name}”" for id in step.skipped if id in routines]
        skipped += names or [f"a routine under {_step(step)}"]
    if skipped:
        yield f"Skipped, since a condition did not hold: {listed(dict.fromkeys(skipped))}."
    if run.cancel_requested_at and run.steps and run.status is RunStatus.SUCCEEDED:
        yield "The cancel reached the hub too late."


def _was_skipped(step: RunStep) -> bool:
    return bool(step.skipped) or step.reason == "condition_failed"


def _step(step: RunStep) -> str:
    sentence = f" ({step.description.removesuffix('.')})" if step.description else ""
    return f"step {step.index + 1}{sentence}"


def _undone(run: Run) -> str:
    steps = [
        _step(step)
        for step in run.steps
        if step.reason == "not_started"
        or any(action.result is ActionResult.NOT_STARTED for action in step.actions)
    ]
    return f"Left undone: {listed(steps)}." if steps else ""


def _troubles(run: Run) -> str:
    verdicts, causes = [], []
    for result, verdict in _TROUBLES.items():
        found = [(s.index, a) for s in run.steps for a in s.actions if a.result is result]
        if found:
            which = dict.fromkeys(a.thing_name or f"step {i + 1}" for i, a in found)
            verdicts.append(f"{verdict}: {listed(which)}.")
        # An action that was cut short only repeats the run's own reason.
        causes += [
            action.explanation
            for _, action in found[:MAX_NAMED]
            if action.explanation and action.explanation != explain_run(action.reason or "")
        ]
    return " ".join([*verdicts, several(causes)]).strip()
