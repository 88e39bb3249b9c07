"""Steps in words, each as an order.

A call, publish or http step is described by its action, topic or host alone, because any other part
may be a secret.
"""

from collections.abc import Sequence
from typing import assert_never

from hearthbeat_model import routine as written
from hearthbeat_model.outward_values import host_of
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.routine import IfRunning, OnTimeout, Priority, Step
from hearthbeat_model.state import TOGGLE, capability_of
from hearthbeat_model.templates import Template
from hearthbeat_model.wanted_state import By, StepWantedState, can_fade
from hearthbeat_routines.core.description import conditions, triggers
from hearthbeat_routines.core.description.names import Names, amount
from hearthbeat_routines.core.description.prose import (
    LONGEST_OUTLINE,
    counted,
    datum,
    duration,
    listed,
    outlined,
    plain,
    quoted,
    shortened,
)

_IF_RUNNING = {
    None: "",
    IfRunning.IGNORE: ", unless it is already running",
    IfRunning.RESTART: ", starting over if it is already running",
}
_GROUPS = {"switch": "switches", "coffee_machine": "coffee machines", "setting": "things"}
_USUAL_NAME = written.RestoreStep.model_fields["name"].default


def phrase(step: Step, names: Names) -> str:
    match step:
        case written.ThingStep():
            change = _change(names.thing(step.thing_id), step.thing_id, step.set, names)
            return change + _over(step.transition_seconds) + _follow_up(step, names)
        case written.RoomStep():
            return _room(step, names)
        case written.WaitStep():
            return f"wait {duration(step.seconds)}"
        case written.NotifyStep():
            return _notify(step)
        case written.SayStep():
            return f"say {quoted(step.text)} in {names.rooms(step.room_ids)}"
        case written.MusicStep():
            what = quoted(step.media) if step.media else "music"
            where = (
                f"on {names.thing(step.thing_id)}"
                if step.thing_id
                else f"in {names.room(step.room_id)}"
            )
            volume = "" if step.volume is None else f" at volume {plain(step.volume)}"
            return f"{step.action} {what} {where}{volume}"
        case written.SecurityStep(mode=written.SecurityMode.OFF):
            return f"disarm {names.thing(step.thing_id)}"
        case written.SecurityStep():
            return f"arm {names.thing(step.thing_id)} in {step.mode} mode"
        case written.RoutineStep():
            return f"run {quoted(names.routines[step.routine_id])}{_IF_RUNNING[step.if_running]}"
        case written.IfStep():
            otherwise = f"; otherwise {_outline(step.else_, names)}" if step.else_ else ""
            test = conditions.claims(step.only, names)
            return f"if {test}, {_outline(step.then, names)}{otherwise}"
        case written.WaitForStep():
            return _wait_for(step, names)
        case written.RepeatStep():
            return f"{_passes(step, names)}: {_outline(step.do, names)}"
        case written.ParallelStep():
            return _parallel(step, names)
        case written.LetStep():
            values = listed(f"{name} be {datum(value)}" for name, value in step.values.items())
            return f"let {shortened(values, 3 * LONGEST_OUTLINE)}"
        case written.StopStep():
            why = f": {quoted(step.text)}" if step.text else ""
            return f"stop{', and fail the run' if step.fail else ''}{why}"
        case written.RememberStep():
            ids = step.thing_ids
            what = names.things(ids) if ids else f"everything in {names.room(step.room_id)}"
            return f"remember the state of {what}{_kept_as(step.name)}"
        case written.RestoreStep():
            fade = _over(step.transition_seconds)
            return f"restore what was remembered{_kept_as(step.name)}{fade}"
        case written.CallStep():
            return f"call {step.action} in Home Assistant"
        case written.PublishStep():
            return f"publish {'a retained' if step.retain else 'an'} MQTT message on {step.topic}"
        case written.HttpStep():
            url = step.url.template if isinstance(step.url, Template) else step.url
            return f"send a {step.method.upper()} request to {host_of(url)}"
        case _:
            assert_never(step)


def _outline(steps: Sequence[Step], names: Names) -> str:
    shown = outlined(_member(step, names) for step in steps)
    left = len(steps) - len(shown)
    rest = [f"do {counted(left, 'more step' if shown else 'step')}"] if left else []
    return ", then ".join([*shown, *rest])


def _member(step: Step, names: Names) -> str:
    """Brackets show where a step that holds others ends."""
    holds_steps = isinstance(step, written.IfStep | written.RepeatStep | written.ParallelStep)
    return f"({phrase(step, names)})" if holds_steps else phrase(step, names)


def _wait_for(step: written.WaitForStep, names: Names) -> str:
    if step.until:
        end = f"until {conditions.claims(step.until, names)}"
    else:
        ends = step.any or ()
        shown = outlined(_awaited(trigger, names) for trigger in ends)
        left = len(ends) - len(shown)
        rest = counted(left, "more trigger" if shown else "trigger")
        fires = [f"{'one of ' if left > 1 else ''}{rest} fires"] if left else []
        end = f"until {listed([*shown, *fires], 'or')}"
    stops = ", and stop if the time runs out" if step.on_timeout is OnTimeout.STOP else ""
    is_limited = stops or "seconds" in step.model_fields_set
    return f"wait {f'up to {duration(step.seconds)} ' if is_limited else ''}{end}{stops}"


def _awaited(trigger: written.Trigger, names: Names) -> str:
    said = triggers.moment(trigger, names)
    if isinstance(trigger, written.EveryTrigger):
        return f"it is next due ({said})"
    if isinstance(trigger, written.TimeTrigger | written.SunTrigger):
        return f"it is {said.removeprefix('at ')}"
    return said.removeprefix("when ")


def _passes(step: written.RepeatStep, names: Names) -> str:
    if step.while_:
        return f"repeat while {conditions.claims(step.while_, names)}"
    if isinstance(step.each, list):
        return f"for each of {shortened(listed(map(datum, step.each)), LONGEST_OUTLINE)}"
    if step.each:
        return f"for each of {shortened(plain(step.each), LONGEST_OUTLINE)}"
    if step.times == 1:
        return "do once"
    return f"repeat {shortened(plain(step.times or 0), LONGEST_OUTLINE)} times"


def _parallel(step: written.ParallelStep, names: Names) -> str:
    shown = outlined(_outline(branch.do, names) for branch in step.branches)
    if not shown:
        return f"run {len(step.branches)} branches at the same time"
    left = len(step.branches) - len(shown)
    rest = [f"run {left} more branch{'' if left == 1 else 'es'}"] if left else []
    return f"at the same time: {'; '.join([*shown, *rest])}"


def _notify(step: written.NotifyStep) -> str:
    if step.text is None:
        return f"clear the notification tagged {quoted(step.tag or '')}"
    who = counted(len(set(step.recipients)), "member") if step.recipients else "the household"
    priority = "" if step.priority is Priority.NORMAL else f" with {step.priority} priority"
    title = f", under the title {quoted(step.title)}" if step.title else ""
    tag = f", replacing any tagged {quoted(step.tag)}" if step.tag else ""
    return f"notify {who}{priority}{title}{tag}: {quoted(step.text)}"


def _kept_as(name: str) -> str:
    return "" if name == _USUAL_NAME else f" as {quoted(name)}"


def _over(seconds: float | Template | None) -> str:
    if seconds is None:
        return ""
    if isinstance(seconds, Template):
        return f" over {duration(seconds)}"
    if seconds != int(seconds):
        return f" over {seconds:g} seconds"
    return f" over {duration(int(seconds))}" if seconds else " at once"


def _change(subject: str, thing_id: str | None, wanted: StepWantedState, names: Names) -> str:
    verbs, settings, moves = [], [], []
    for field, value in wanted.items():
        row = names.row(thing_id, field)
        if isinstance(value, By):
            verb = "raise" if value.by > 0 else "lower"
            moves.append((verb, row, row.quantity(abs(value.by))))
        elif row.verbs and (isinstance(value, bool) or (row.toggles and value == TOGGLE)):
            verbs.append("toggle" if value == TOGGLE else row.verbs[bool(value)])
        elif row.verbs and field != VALUE:
            settings.append(f"{row.states[True]} or {row.states[False]} by {amount(row, value)}")
        else:
            settings.append(f"{'' if field == VALUE else row.label + ' '}{amount(row, value)}")
    clauses = []
    if verbs:
        extras = f" with {listed(settings)}" if settings else ""
        clauses.append(f"{listed(dict.fromkeys(verbs))} {subject}{extras}")
    elif settings:
        clauses.append(f"set {subject} to {listed(settings)}")
    for verb, row, by in moves:
        what = f"the {row.label}{'' if clauses else f' of {subject}'}"
        clauses.append(f"{verb} {subject if row.name == VALUE else what} by {by}")
    return listed(clauses)


def _follow_up(step: written.ThingStep, names: Names) -> str:
    rooms = f" in {names.rooms(step.ready_room_ids)}" if step.ready_room_ids else ""
    if step.wait_for_ready:
        return f", and wait until it is ready and has been announced{rooms}"
    announce = f", and announce it{rooms} when it is ready" if rooms else ""
    return announce + (", and go on only once that is confirmed" if step.wait_for_result else "")


def _room(step: written.RoomStep, names: Names) -> str:
    groups: dict[str, StepWantedState] = {}
    for field, value in step.set.items():
        groups.setdefault(capability_of(field), {})[field] = value
    changes = listed(
        _change(f"the {_GROUPS.get(capability, capability + 's')}", None, wanted, names)
        + _over(step.transition_seconds if can_fade(wanted) else None)
        for capability, wanted in groups.items()
    )
    spared = [id for id in step.exclude_thing_ids or () if id in names.layout.things]
    leaving = f", leaving {names.things(spared)} unchanged" if spared else ""
    return f"in {names.room(step.room_id)}, {changes}{leaving}"
