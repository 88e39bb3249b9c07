"""The steps that decide what comes next, and when."""

import json
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from hearthbeat_hub.core.evaluation.conditions import Judgement
from hearthbeat_hub.core.evaluation.scope import Scope
from hearthbeat_hub.core.evaluation.values import NoValue, TemplateValues, shown
from hearthbeat_hub.core.runs.overlaps import visits_to
from hearthbeat_hub.core.runs.plan import StepNode, block_of
from hearthbeat_hub.core.runs.record import Loop, WaitKind
from hearthbeat_hub.core.runs.steps_ahead import unreached
from hearthbeat_model import installed
from hearthbeat_model.routine import LONGEST_WAIT, MAX_PASSES, WEEK, IfRunning
from hearthbeat_model.run import Seen, StepOutcome
from hearthbeat_model.templates import Template

if TYPE_CHECKING:
    from hearthbeat_hub.core.runs.strand import Strand

# The least time from the start of one pass of a loop to the start of the next.
PASS_EVERY = timedelta(milliseconds=250).total_seconds()
MOST_VALUE_BYTES = 32 * 1024
LONGEST_TEXT = 300


def _judged(
    strand: "Strand", conditions: Sequence[installed.InstalledCondition], scope: Scope, name: str
) -> Judgement:
    told_as = None if strand.execution.plan.plain else name
    return _sound(strand.execution.context.judge.all_of(conditions, scope, told_as=told_as))


def _sound(judgement: Judgement) -> Judgement:
    """Raise the judgement's fault, so that a broken template cannot pick the other branch."""
    if judgement.fault:
        raise judgement.fault
    return judgement


def wait(strand: "Strand", node: StepNode, step: installed.Wait) -> None:
    values = strand.values(node)
    until = strand.execution.context.turn.now + values.number(step.s, 0, LONGEST_WAIT)
    strand.trace(node, ends_at=until, seen=values.seen)
    strand.waiter.begin(WaitKind.TIME, until)


def wait_for(strand: "Strand", node: StepNode, step: installed.WaitFor) -> None:
    ending = strand.waiter.take_ending()
    if ending and ending.occasion and ending.occasion.fault:
        raise NoValue("template_failed", ending.occasion.fault)
    judgement = (ending and ending.judgement) or _judged(
        strand, step.until, strand.scope(node), "until"
    )
    if ending is None and not (step.until and judgement.holds):
        values = strand.values(node)
        until = strand.execution.context.turn.now + values.number(step.s, 0, WEEK)
        strand.trace(node, ends_at=until, tests=judgement.tests, seen=values.seen)
        strand.stay()
        strand.waiter.begin(WaitKind.WAIT_FOR, until)
        return
    met, facts = ending is None or ending.met, strand.facts(ending.occasion if ending else None)
    strand.position.woken = {**(strand.position.woken or {}), node.base: {**facts, "met": met}}
    strand.trace(
        node,
        outcome=StepOutcome.MET if met else StepOutcome.TIMED_OUT,
        tests=_sound(judgement).tests,
        values={key: shown(it) for key, it in facts.items() if it is not None} or None,
        reason="stopped" if step.stop and not met else None,
    )
    if step.stop and not met:
        strand.leave_routine(node)


def nest(strand: "Strand", node: StepNode, step: installed.Call) -> None:
    execution, plan = strand.execution, strand.execution.plan
    child = plan.scopes[step.id]
    if values := execution.run.values:
        # Drop the values that the routine named in an earlier pass of a loop.
        values.pop(node.path, None)
    scope = Scope(
        child.routine, child.things, {"trigger": strand.scope(node).values.get("trigger")}
    )
    judgement = _judged(strand, child.routine.only, scope, "only")
    is_alone = not (judgement.holds and step.if_running)
    others = [] if is_alone else list(visits_to(step.id, execution.hooks.under_way()))
    entry = strand.trace(node, tests=judgement.tests)
    entry.values = None if plan.plain else {"routineId": step.id, "version": child.routine.v}
    if others and step.if_running is IfRunning.IGNORE:
        entry.outcome, entry.reason, entry.tests = StepOutcome.SKIPPED, "already_running", ()
    elif judgement.holds:
        for other in others:
            other.cut_short()
        entry.outcome = StepOutcome.ENTERED
        strand.enter(block_of(node.path))
    elif judgement.for_want_of_time:
        entry.reason = "clock_wrong"
        execution.trace(*unreached(plan, [node], "clock_wrong"))
    else:
        entry.outcome = StepOutcome.SKIPPED


def branch(strand: "Strand", node: StepNode, step: installed.If) -> None:
    judgement = _judged(strand, step.only, strand.scope(node), "only")
    taken = StepOutcome.THEN if judgement.holds else StepOutcome.ELSE
    strand.trace(node, outcome=taken, tests=judgement.tests)
    strand.enter(node.inside(taken))


def repeat(strand: "Strand", node: StepNode, step: installed.Repeat) -> None:
    now, frame = strand.execution.context.turn.now, strand.position.frames[-1]
    values = strand.values(node)
    loop = frame.loop = frame.loop or _loop(step, values)
    if loop.number != loop.times and loop.number and now < loop.began_at + PASS_EVERY - 0.001:
        strand.stay()
        strand.waiter.begin(WaitKind.NEXT_PASS, loop.began_at + PASS_EVERY)
        return
    # In `while`, `repeat` is the pass that would come next.
    loop.number += 1
    counted_out = loop.times is not None and loop.number > loop.times
    judgement = _judged(strand, step.while_, strand.scope(node), "while") if step.while_ else None
    tests = judgement.tests if judgement else ()
    if counted_out or (judgement and not judgement.holds):
        frame.loop = None
        strand.trace(node, outcome=StepOutcome.DONE, number=loop.number - 1, tests=tests)
    elif loop.number > MAX_PASSES:
        strand.trace(node, outcome=StepOutcome.FAILED, reason="too_many_passes", tests=tests)
        strand.execution.fail("too_many_passes")
    else:
        loop.began_at = now
        item = None if loop.items is None else {"item": shown(loop.items[loop.number - 1])}
        told = {"number": loop.number, "tests": tests, "seen": values.seen, "values": item}
        strand.trace(node, outcome=StepOutcome.PASS, **told)
        strand.stay()
        strand.enter(node.inside("do"))


def _loop(step: installed.Repeat, values: TemplateValues) -> Loop:
    if step.times is not None:
        return Loop(times=round(values.number(step.times, 0, MAX_PASSES)))
    if step.each is None:
        return Loop()
    each = step.each
    items = values.of(each.template) if isinstance(each, Template) else values.data(each)
    if not isinstance(items, list) or len(items) > MAX_PASSES:
        raise NoValue("invalid_value", f"each must be a list of at most {MAX_PASSES} items")
    _check_size(items)
    return Loop(items=items, times=len(items))


def fork(strand: "Strand", node: StepNode, step: installed.Parallel) -> None:
    strand.trace(node)
    strand.fork([node.inside(f"branches[{n}].do") for n in range(len(step.branches))])


def let(strand: "Strand", node: StepNode, step: installed.Let) -> None:
    """A value may use those named before it in the same step."""
    run = strand.execution.run
    seen: dict[str | None, Seen] = {}
    run.values = run.values or {}
    own = run.values.setdefault(node.base, {})
    for name, given in step.values.items():
        values = strand.values(node)
        value = values.data(given)
        _check_size([run.values, value])
        own[name] = value
        seen |= {it.name: it for it in values.seen if it.name not in step.values}
    named = {name: shown(own[name]) for name in step.values}
    strand.trace(node, values=named, seen=tuple(seen.values()))


def _check_size(values: object) -> None:
    if len(json.dumps(values, ensure_ascii=False).encode()) > MOST_VALUE_BYTES:
        raise NoValue("invalid_value", f"a run's values may take {MOST_VALUE_BYTES} bytes in all")


def stop(strand: "Strand", node: StepNode, step: installed.Stop) -> None:
    values = strand.values(node)
    text = None if step.text is None else {"text": values.text(step.text, LONGEST_TEXT)}
    outcome = StepOutcome.FAILED if step.fail else StepOutcome.STOPPED
    strand.trace(node, outcome=outcome, reason="stopped", values=text, seen=values.seen)
    if step.fail:
        strand.execution.fail("stopped")
    else:
        strand.leave_routine(node)
