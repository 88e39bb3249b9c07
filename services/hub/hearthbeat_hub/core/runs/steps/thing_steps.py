"""The steps that act on things."""

from functools import partial
from typing import TYPE_CHECKING

from hearthbeat_hub.core.delivery.connector_effects import READY
from hearthbeat_hub.core.evaluation.values import NoValue, TemplateValues, shown
from hearthbeat_hub.core.observation.things import LIGHT_ON, LOCKED, Things
from hearthbeat_hub.core.runs.plan import ANNOUNCEMENT, ReadyStep, StepNode
from hearthbeat_hub.core.runs.record import ActionRecord, WaitKind
from hearthbeat_hub.core.runs.sender import PendingAction
from hearthbeat_hub.core.runs.steps_ahead import planned
from hearthbeat_model import installed
from hearthbeat_model.connectors import MusicOperation, Operation, SayOperation
from hearthbeat_model.document import MAX_TEXT_LENGTH
from hearthbeat_model.run import ActionResult, Seen
from hearthbeat_model.state import RIVAL_FIELDS, FieldLimits, Value
from hearthbeat_model.templates import Template
from hearthbeat_model.wanted_state import (
    LONGEST_FADE,
    StepWantedState,
    WantedState,
    can_fade,
    without_levels_if_off,
)

if TYPE_CHECKING:
    from hearthbeat_hub.core.runs.strand import Strand

MOST_REMEMBERED_SHOWN = 24


def write(strand: "Strand", node: StepNode, step: installed.Writes) -> None:
    execution = strand.execution
    entry = strand.trace(node, actions=tuple(planned(node)))
    targets = [(node.scope.thing(t), each.set) for each in step.w for t in each.things]
    values = None if execution.plan.plain else strand.values(node)
    if node.gates:
        strand.hold_for(entry.actions, gates=True)
    for outcome in entry.actions[len(targets) :]:
        execution.decide(outcome, ActionResult.FAILED, "disabled")
    runaway = None
    for outcome, (thing, given) in zip(entry.actions, targets, strict=False):
        wanted, fade = outcome.set or {}, step.transition_seconds
        if values:
            info = execution.context.things.info.get(thing.address or "")
            try:
                wanted = outcome.set = _worked_out(given, values, info.limits if info else {})
                fade = None if fade is None else values.number(fade, 0, LONGEST_FADE)
            except NoValue as lack:
                outcome.detail, runaway = lack.detail, runaway or (lack.runaway and lack.reason)
                execution.decide(outcome, ActionResult.FAILED, lack.reason)
                continue
        assert not isinstance(fade, Template)
        pending = PendingAction(
            outcome, thing, wanted, fade if can_fade(wanted) else None, gates=node.gates
        )
        if node.inside(ANNOUNCEMENT) in execution.plan.blocks:
            pending.then = partial(_announce_later, strand, node, outcome)
        strand.sender.gather(pending)
    if values:
        entry.seen = values.seen
    if node.gates:
        strand.sender.release()
    if runaway:
        execution.fail(runaway)


def _worked_out(given: StepWantedState, values: TemplateValues, limits: FieldLimits) -> WantedState:
    return {
        field: values.setting(field, it, limits.get(field)) if isinstance(it, Template) else it
        for field, it in given.items()
    }


def _announce_later(strand: "Strand", node: StepNode, power: ActionRecord) -> None:
    """Announce the machine from an aside run, since this run may end long before it is ready."""
    if power.sent and power.result is not ActionResult.FAILED:
        strand.execution.hooks.on_aside(strand.execution, node.inside(ANNOUNCEMENT))


def await_readiness(strand: "Strand", node: StepNode, step: ReadyStep) -> None:
    if ending := strand.waiter.take_ending():
        if not ending.met:
            strand.break_off()
        return
    machine = ActionRecord(thing_id=node.scope.thing(step.t).id, sent=True, continues=True)
    strand.trace(node, actions=(machine,))
    strand.stay()
    strand.waiter.begin(WaitKind.READINESS, strand.execution.context.turn.now + READY)


def effect(strand: "Strand", node: StepNode, step: installed.Effects) -> None:
    execution, values = strand.execution, strand.values(node)
    entry = strand.trace(node, actions=tuple(planned(node)))
    if step.k != "music":
        strand.hold_for(entry.actions, gates=node.gates)
    try:
        operation = _operation(step, values)
    except NoValue as lack:
        for outcome in entry.actions:
            outcome.detail = lack.detail
            execution.decide(outcome, ActionResult.FAILED, lack.reason)
        if lack.runaway:
            execution.fail(lack.reason)
        return
    finally:
        entry.seen = values.seen
    if isinstance(operation, SayOperation) and entry.seen:
        entry.values = {"text": shown(operation.text)}
    for outcome in entry.actions[len(step.t) :]:
        execution.decide(outcome, ActionResult.FAILED, "no_speaker")
    for outcome, t in zip(entry.actions, step.t, strict=False):
        strand.sender.gather(PendingAction(outcome, node.scope.thing(t), {}, operation=operation))
    if step.k != "music":
        strand.sender.release()


def _operation(step: installed.Effects, values: TemplateValues) -> Operation:
    match step.op:
        case installed.Speech(text=given):
            if not (text := values.text(given, MAX_TEXT_LENGTH)):
                raise NoValue("invalid_value", "the template gave no words")
            return SayOperation(kind="say", text=text)
        case installed.Music(action=action, media=media, volume=volume):
            return MusicOperation(
                kind="music",
                action=action,
                media=None if media is None else values.text(media, MAX_TEXT_LENGTH) or None,
                volume=None if volume is None else round(values.number(volume, 0, 100)),
            )
        case other:
            return other


def remember(strand: "Strand", node: StepNode, step: installed.Remember) -> None:
    run, things, scope = strand.execution.run, strand.execution.context.things, node.scope
    found = {
        t: _settings(things, scope.address(t), each.fields) for each in step.w for t in each.things
    }
    run.remembered = {**(run.remembered or {}), f"{node.base}/{step.name}": found}
    seen = [
        Seen(thing_id=scope.thing(t).id, field=field, value=shown(value))
        for t, settings in found.items()
        for field, value in (settings.items() if settings else [(None, None)])
    ]
    strand.trace(node, seen=tuple(seen[:MOST_REMEMBERED_SHOWN]))


def _settings(things: Things, address: str, fields: tuple[str, ...]) -> dict[str, Value] | None:
    """The settings that would restore the thing, or None if they are not known. A value that was
    written counts as if the thing had reported it.
    """
    read = {field: things.likeliest(address, field) for field in fields if field != LOCKED}
    known = {field: value for field, value in read.items() if value is not None}
    for field in list(known):
        if field in known and (rival := RIVAL_FIELDS.get(field)) in known:
            del known[min(sorted((field, rival)), key=partial(things.reported_at, address))]
    # Restoring only a lamp's levels would switch it on, when it may have been off.
    unsure = any(field.endswith(".on") and field not in known for field in read)
    return None if unsure or not known else known


def restore(strand: "Strand", node: StepNode, step: installed.Restore) -> None:
    execution = strand.execution
    found = (execution.run.remembered or {}).get(f"{node.base}/{step.name}")
    if found is None:
        raise NoValue("value_unknown", f"this run has remembered nothing as {step.name}")
    things, actions, batch = execution.context.things, [], []
    for t, settings in found.items():
        thing = node.scope.thing(t)
        if settings is None:
            actions.append(ActionRecord(thing_id=thing.id, detail="how it was set was not known"))
            continue
        wanted: WantedState = {**without_levels_if_off(settings)}
        now = partial(things.likeliest, node.scope.address(t))
        levels: WantedState = {f: value for f, value in settings.items() if f not in wanted}
        if now(LIGHT_ON) and any(now(field) != value for field, value in levels.items()):
            # Restore the levels before switching off, or a lamp that flashed blue would come on
            # blue the next time.
            first = ActionRecord(thing_id=thing.id, set=levels)
            batch.append(PendingAction(first, thing, levels, merges=False))
            actions.append(first)
        actions.append(ActionRecord(thing_id=thing.id, set=wanted))
        fade = step.transition_seconds if can_fade(wanted) else None
        batch.append(PendingAction(actions[-1], thing, wanted, fade))
    strand.trace(node, actions=tuple(actions))
    for outcome in (it for it in actions if it.set is None):
        execution.decide(outcome, ActionResult.FAILED, "value_unknown")
    for pending in batch:
        strand.sender.gather(pending)
