"""A run in words: its explanation, advice for its actions, and what the household is told."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from typing import TypeVar

from hearthbeat_model.reasons import UNANSWERED, explain, explain_members, explain_run, explain_step
from hearthbeat_model.routine import Description, Priority, WhenRunning
from hearthbeat_model.run import Action, ActionResult, Cause, MemberResult, Run, RunStatus, RunStep
from hearthbeat_routines.core import condition_readings, shadow_runs, traces
from hearthbeat_routines.core.description.names import Names
from hearthbeat_routines.core.description.prose import (
    MAX_NAMED,
    duration,
    listed,
    sentence,
    several,
)
from hearthbeat_routines.core.layout import Layout

NOTABLE_DELAY = timedelta(seconds=5)
TELL_AGAIN = timedelta(hours=1)
_RECURRING = (Cause.EVERY, Cause.CHANGE, Cause.MQTT, Cause.EVENT)
WITHDRAWALS = {
    "routine_deleted": "deleted",
    "routine_disabled": "switched off",
    "put_in_shadow": "put in shadow",
}

_FAULTS_OF_A_TEMPLATE = ("value_unknown", "template_failed", "invalid_value")
_ONLY_ACCEPTED = "That means only that the other side took the request."
_ASK_THE_OTHER_SIDE = "Find out whether it took effect before trying again."

_Document = TypeVar("_Document", Run, RunStep, Action)
_TROUBLES = {
    ActionResult.FAILED: "Failed",
    ActionResult.JAMMED: "Jammed",
    ActionResult.UNCONFIRMED: "Not confirmed",
    ActionResult.NOT_STARTED: "Not started",
}


@dataclass(frozen=True)
class RoutineBrief:
    """What runs and phrase matching need of a routine, which is quick to load at any length."""

    name: str
    version: int | None
    """None once the routine is deleted."""
    urgent: bool = False
    notify_if_unconfirmed: bool = False
    phrases: tuple[str, ...] = ()
    disabled_in: int = 0
    """The latest version that switched the routine off."""
    when_running: WhenRunning = WhenRunning.QUEUE
    phrase_ids: Mapping[str, str] = field(default_factory=dict)
    """Trigger ids by phrase, for the phrase triggers that have an id."""
    shadow: bool = False
    switched_in: int = 0
    """The latest version that put the routine in shadow or made it live."""

    @property
    def takes_turns(self) -> bool:
        """Whether its starts wait in the home's queue. Other routines' starts must act at once."""
        return not (self.urgent or self.shadow) and self.when_running is WhenRunning.QUEUE

    def withdrawal(self, run: Run) -> str | None:
        """Why this run of the routine must stop, or None if it may go on."""
        if self.version is None:
            return "routine_deleted"
        if self.switched_in > run.routine_version:
            return "made_live" if run.shadow else "put_in_shadow"
        return "routine_disabled" if self.disabled_in > run.routine_version else None


UNKNOWN_ROUTINE = RoutineBrief("Unknown routine", None)


class NotificationType(StrEnum):
    FAILED = "routine_failed"
    UNCONFIRMED = "routine_unconfirmed"
    MESSAGE = "routine_message"
    ATTENTION = "attention"


@dataclass(frozen=True)
class Notification:
    source_id: str
    """Identifies the run, notice or occasion. Notifications of one source and kind are merged."""
    kind: NotificationType
    text: str
    title: str | None = None
    priority: Priority | None = None
    recipients: tuple[str, ...] = ()
    """Users' ids. With none, the notification is for the whole household."""


def named(run: Run, description: Description | None, layout: Layout) -> Run:
    """The run with each thing's name, and each step's sentence from the version that ran."""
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
    """Add the names, sentences and advice that can still be found to a run stored without them."""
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


def failed_condition(
    position: int, run: Run, description: Description | None, layout: Layout
) -> str:
    said = f"Condition {position + 1} of version {run.routine_version} did not hold."
    if description and 0 <= position < len(description.only):
        said = f"Condition {position + 1} did not hold: {description.only[position]}"
    if seen := condition_readings.under(f"only[{position}]", run.tests):
        return f"{said} {sentence(condition_readings.readings(seen, Names(layout)))}"
    return said


def explained(run: Run, routines: Mapping[str, RoutineBrief], cause: str | None) -> Run:
    """The run with its explanation, and with advice for each action.

    `cause` opens the explanation, where the caller knows more than the run's reason says.
    """
    steps = tuple(
        _with(step, actions=tuple(_advised(a, run) for a in step.actions)) for step in run.steps
    )
    run = _with(run, steps=steps)
    remarks = list(_remarks(run, routines))
    if cause:
        opening = cause
    elif run.status is RunStatus.SUCCEEDED:
        opening = _success(run, remarked=bool(remarks))
    elif run.status is RunStatus.SHADOWED:
        opening = shadow_runs.summary(run)
    elif run.shadow and run.status is not RunStatus.SKIPPED:
        opening = f"{_opening(run)} {shadow_runs.summary(run)}"
    else:
        opening = _opening(run)
    return run.model_copy(update={"explanation": " ".join([opening, *remarks]).strip()})


def notification(run: Run, brief: RoutineBrief) -> Notification | None:
    if run.shadow:
        return None
    advice = dict.fromkeys(a.advice for step in run.steps for a in step.actions if a.advice)
    why = " ".join([run.explanation or "", *advice])
    if run.status is RunStatus.FAILED:
        return Notification(_mishap(run), NotificationType.FAILED, f"“{brief.name}” failed. {why}")
    begun = any(step.reason != "not_started" for step in run.steps)
    if run.status is RunStatus.CANCELLED and run.reason in WITHDRAWALS and begun and _undone(run):
        which = "it" if brief.withdrawal(run) else "a routine that it runs"
        text = f"“{brief.name}” was stopped, since {which} was {WITHDRAWALS[run.reason]}. "
        return Notification(run.id, NotificationType.ATTENTION, text + _undone(run))
    if brief.notify_if_unconfirmed and run.status is RunStatus.UNCONFIRMED:
        return Notification(
            _mishap(run), NotificationType.UNCONFIRMED, f"“{brief.name}” is unconfirmed. {why}"
        )
    if brief.notify_if_unconfirmed and run.reason == "missed":
        return Notification(
            _mishap(run), NotificationType.UNCONFIRMED, f"“{brief.name}” was missed. {why}"
        )
    return None


def _mishap(run: Run) -> str:
    """The source id for a notification about a run that went wrong.

    A routine that runs every minute can fail every minute, so its like failures share one id, and
    therefore one notification, in each period of `TELL_AGAIN`.
    """
    if run.cause not in _RECURRING or run.finished_at is None:
        return run.id
    actions = (action for step in run.steps for action in step.actions)
    faults = sorted({f"{it.thing_id or it.target} {it.reason}" for it in actions if it.reason})
    period = run.finished_at.timestamp() // TELL_AGAIN.total_seconds()
    return f"{run.routine_id} {run.routine_version} {period} {run.reason} {faults}"


def unanswered(run: Run) -> list[str]:
    """The ids of the things that did not answer a finished run's writes."""
    actions = (action for step in run.steps for action in step.actions if run.status.finished)
    return list(dict.fromkeys(a.thing_id for a in actions if a.thing_id and a.reason in UNANSWERED))


def _with(document: _Document, **values: object) -> _Document:
    """Copy the document only if a value differs, since copying is most of what a report costs."""
    same = values.items() <= vars(document).items()
    return document if same else document.model_copy(update=values)


def _named(action: Action, layout: Layout) -> Action:
    id, reason = action.thing_id, action.reason
    name = layout.name_of(id or "")
    # For a room with nothing to act on, the compiler uses the room's id as a thing's, so that there
    # is an action to fail.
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
    explanation = _why(action, reason) if reason else None
    advice = result and result.advice
    if result is ActionResult.ACCEPTED:
        explanation = traces.with_detail("It was accepted.", action.detail) + f" {_ONLY_ACCEPTED}"
    elif result is ActionResult.WITHHELD:
        explanation = " ".join(filter(None, (explanation, shadow_runs.of_action(action))))
    elif advice and action.target:
        advice = _ASK_THE_OTHER_SIDE
    return _with(action, result=result, advice=advice, explanation=explanation)


def _why(action: Action, reason: str) -> str:
    if action.result is ActionResult.NOT_STARTED and reason in _FAULTS_OF_A_TEMPLATE:
        reason = "not_started"  # The fault was an earlier step's.
    unnamed = "The room" if reason == "no_speaker" else "The thing"
    of_its_step = None if action.thing_id or action.thing_name else explain_step(reason)
    why = of_its_step or explain(reason, action.thing_name or action.target or unnamed)
    why = traces.with_detail(why, action.detail)
    if action.members:
        members = [(it.thing_name or it.address, it.reason) for it in action.members]
        why += f" {explain_members(members)}"
    return why


def _success(run: Run, *, remarked: bool) -> str:
    results = {action.result for step in run.steps for action in step.actions}
    if ActionResult.ACCEPTED in results:
        return _accepted(run, results)
    if any(map(_was_skipped, run.steps)):
        return "Only part of it ran."
    if traces.was_stopped(run):
        return "It stopped early."
    if run.trace and not (results or run.trace_cut or any(e.kind == "notify" for e in run.trace)):
        return "It ran to its end, and acted on nothing."
    if ActionResult.SUPERSEDED in results:
        return "Each step was done, or a later write took its place."
    if run.steps and not results and {step.kind for step in run.steps} <= {"thing", "room"}:
        return "There was nothing to do: no step has an enabled thing to act on."
    return "Its steps were done." if remarked or run.trace else "Everything was done."


def _accepted(run: Run, results: set[ActionResult | None]) -> str:
    targets = dict.fromkeys(
        action.target or f"step {step.index + 1}"
        for step in run.steps
        for action in step.actions
        if action.result is ActionResult.ACCEPTED
    )
    others = (
        " Its other actions were done." if len(results - {ActionResult.NOT_STARTED}) > 1 else ""
    )
    return f"Accepted: {listed(targets)}. {_ONLY_ACCEPTED}{others}"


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
    # Once the hub has reported steps, `no_answer` is about a thing and not about the hub.
    about_a_thing = run.reason == "no_answer" and run.steps
    opening = "" if about_a_thing else explain_run(run.reason or "") or ""
    said = f"{traces.ending(run) or opening} {_troubles(run)}".strip()
    reason = run.reason or "no_reason_given"
    return said or traces.with_detail(
        explain_step(reason) or explain(reason, "The hub"), run.detail
    )


def _remarks(run: Run, routines: Mapping[str, RoutineBrief]) -> Iterator[str]:
    if run.started_at and (run.delay_seconds or 0) >= NOTABLE_DELAY.total_seconds():
        yield f"It started {duration(int(run.delay_seconds or 0))} late."
    if run.trace:
        yield from filter(None, traces.remarks(run))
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


def _spared(step: RunStep, action: Action) -> bool:
    """Whether a `stop` step came first, so that the action was never meant to be done."""
    return action.result is ActionResult.NOT_STARTED and "stopped" in (step.reason, action.reason)


def _step(step: RunStep) -> str:
    sentence = f" ({step.description.removesuffix('.')})" if step.description else ""
    return f"step {step.index + 1}{sentence}"


def _undone(run: Run) -> str:
    steps = [
        _step(step)
        for step in run.steps
        if step.reason == "not_started"
        or any(a.result is ActionResult.NOT_STARTED and not _spared(step, a) for a in step.actions)
    ]
    return f"Left undone: {listed(steps)}." if steps else ""


def _troubles(run: Run) -> str:
    verdicts, causes = [], []
    for result, verdict in _TROUBLES.items():
        found = [
            (s.index, a)
            for s in run.steps
            for a in s.actions
            if a.result is result and not _spared(s, a)
        ]
        if found:
            which = dict.fromkeys(a.thing_name or a.target or f"step {i + 1}" for i, a in found)
            verdicts.append(f"{verdict}: {listed(which)}.")
        # An action that was cut short only repeats the run's own reason.
        causes += [
            action.explanation
            for _, action in found[:MAX_NAMED]
            if action.explanation and action.explanation != explain_run(action.reason or "")
        ]
    return " ".join([*verdicts, several(causes)]).strip()
