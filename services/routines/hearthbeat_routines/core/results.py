"""A run in words: its explanation, advice for its actions, and what the household is told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from hearthbeat_model.routine import NotExecutable
from hearthbeat_model.run import Action, ActionResult, Cause, Run, RunStatus
from hearthbeat_model.run_messages import Notice
from hearthbeat_routines.core.description import listed

_REASONS = {
    "routine_disabled": "The routine is switched off.",
    "loop": "Routines kept triggering each other, so the chain was cut.",
    "missed": "The hub was off, or its clock jumped, until over 10 minutes after this was due.",
    "queue_expired": "The hub stayed busy for 10 minutes, so it never started.",
    "routine_changed": "The routine was edited or deleted before it could start.",
    "hub_changed": "The home got another hub before it could start.",
    "hub_busy": "The hub was busy with another routine.",
    "no_answer": "The hub did not answer, so it may or may not have run.",
    "hub_lost": "The hub was deleted or reset before it gave a result.",
    "interrupted": "The hub restarted partway through. Nothing was sent twice.",
    "not_owner": "The hub has seen that another hub now runs this home.",
    "not_executable": "The hub does not hold this routine.",
    "offer_expired": "The request reached the hub too late.",
}
_ACTION_REASONS = {"barrier_failed": "an earlier step was not confirmed"}
_STATUSES = {
    RunStatus.QUEUED: "Waiting for the hub.",
    RunStatus.RUNNING: "The hub is running it.",
    RunStatus.SUCCEEDED: "Everything was done.",
    RunStatus.CANCELLED: "Someone cancelled it. What had been sent stays sent.",
}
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
    obstacle: NotExecutable | None = None
    conditions: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()


class Kind(StrEnum):
    FAILED = "routine_failed"
    UNCONFIRMED = "routine_unconfirmed"
    MESSAGE = "routine_message"


@dataclass(frozen=True)
class Notification:
    source_id: str
    """The run or the notice."""
    kind: Kind
    text: str


def explained(run: Run, brief: Brief, condition: int | None, names: Mapping[str, str]) -> Run:
    steps = tuple(
        step.model_copy(update={"actions": tuple(_advised(a, run) for a in step.actions)})
        for step in run.steps
    )
    run = run.model_copy(update={"steps": steps})
    return run.model_copy(update={"explanation": _explanation(run, brief, condition, names)})


def notification(run: Run, brief: Brief) -> Notification | None:
    advice = dict.fromkeys(a.advice for step in run.steps for a in step.actions if a.advice)
    why = " ".join([run.explanation or "", *advice])
    if run.status is RunStatus.FAILED:
        return Notification(run.id, Kind.FAILED, f"“{brief.name}” failed. {why}")
    if brief.notify_if_unconfirmed and run.status is RunStatus.UNCONFIRMED:
        return Notification(run.id, Kind.UNCONFIRMED, f"“{brief.name}” is unconfirmed. {why}")
    if brief.notify_if_unconfirmed and run.reason == "missed":
        return Notification(run.id, Kind.UNCONFIRMED, f"“{brief.name}” was missed. {why}")
    return None


def message(notice: Notice, routine_name: str, thing_name: str | None) -> Notification:
    cause = f"triggered by {thing_name}" if thing_name else _CAUSES[notice.cause]
    return Notification(
        notice.id, Kind.MESSAGE, f"{notice.text[:1000]} (“{routine_name}”, {cause})"
    )


def _advised(action: Action, run: Run) -> Action:
    result = action.result
    if result is None and run.reason == "hub_lost":
        result = ActionResult.UNCONFIRMED
    return action.model_copy(update={"result": result, "advice": result and result.advice})


def _explanation(run: Run, brief: Brief, condition: int | None, names: Mapping[str, str]) -> str:
    if run.reason == "condition_failed":
        if condition is None:
            return "A condition did not hold."
        if brief.version == run.routine_version and 0 <= condition < len(brief.conditions):
            return f"Condition {condition + 1} did not hold: {brief.conditions[condition]}"
        return f"Condition {condition + 1} of version {run.routine_version} did not hold."
    results = {action.result for step in run.steps for action in step.actions}
    if run.status is RunStatus.SUCCEEDED and ActionResult.SUPERSEDED in results:
        return "Everything was done, or a later write took its place."
    only_writes = {step.kind for step in run.steps} <= {"thing", "room"}
    if run.status is RunStatus.SUCCEEDED and run.steps and only_writes and not results:
        return "There was nothing to do: no step has an enabled thing to act on."
    if run.status in _STATUSES:
        return _STATUSES[run.status]
    # Once the hub has reported steps, it was a device that did not answer.
    about_a_device = run.reason == "no_answer" and run.steps
    opening = "" if about_a_device else _REASONS.get(run.reason or "", "")
    said = f"{opening} {_troubles(run, names)}".strip()
    return said or f"The hub gave the reason: {_words([run.reason or 'none'])}."


def _troubles(run: Run, names: Mapping[str, str]) -> str:
    sentences = []
    for result, verdict in _TROUBLES.items():
        found = [(s.index, a) for s in run.steps for a in s.actions if a.result is result]
        if found:
            which = dict.fromkeys(names.get(a.thing_id or "", f"step {i + 1}") for i, a in found)
            reasons = _words([a.reason for _, a in found if a.reason and a.reason != result])
            sentences.append(f"{verdict}: {listed(which)}{f' ({reasons})' if reasons else ''}.")
    return " ".join(sentences)


def _words(reasons: Sequence[str]) -> str:
    plain = (_ACTION_REASONS.get(reason) or reason[:100].replace("_", " ") for reason in reasons)
    return listed(dict.fromkeys(plain))
