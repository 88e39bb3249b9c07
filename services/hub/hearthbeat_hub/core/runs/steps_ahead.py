"""Lists the steps, routines and actions that a run has not reached yet."""

from collections.abc import Iterable, Iterator

from hearthbeat_hub.core.runs.plan import Plan, StepNode, block_of
from hearthbeat_hub.core.runs.record import ActionRecord, Frame, RunPosition, TraceRecord
from hearthbeat_model import installed
from hearthbeat_model.outward_values import host_of
from hearthbeat_model.run import ActionResult
from hearthbeat_model.templates import Template
from hearthbeat_model.wanted_state import StepWantedState, WantedState


def nodes_ahead(plan: Plan, frames: Iterable[Frame]) -> Iterator[StepNode]:
    for frame in reversed(list(frames)):
        yield from plan.blocks[frame.block][frame.next :]


def frames_of(position: RunPosition) -> list[Frame]:
    return [frame for each in position.all() for frame in each.frames]


def routines_inside(plan: Plan, position: RunPosition) -> list[str]:
    """The run's own routine, and the nested ones that it has entered and not left."""
    blocks = (plan.blocks[frame.block] for frame in frames_of(position))
    return [plan.routine.id, *(block[0].scope.routine.id for block in blocks if block)]


def routines_ahead(plan: Plan, position: RunPosition) -> list[str]:
    nodes = (it for node in nodes_ahead(plan, frames_of(position)) for it in plan.within(node))
    return [node.step.id for node in nodes if isinstance(node.step, installed.Call)]


def unreached(plan: Plan, nodes: Iterable[StepNode], reason: str | None) -> Iterator[TraceRecord]:
    """The actions that were sure to come, which are `not_started` if there is a reason.

    Those in a branch or a loop are left out, since it might never have been entered.
    """
    result = None if reason is None else ActionResult.NOT_STARTED
    for node in nodes:
        step = node.step
        if isinstance(step, installed.Call):
            yield from unreached(plan, plan.blocks[block_of(node.path)], reason)
        elif isinstance(step, installed.Parallel):
            for n in range(len(step.branches)):
                yield from unreached(plan, plan.blocks[node.inside(f"branches[{n}].do")], reason)
        elif actions := planned(node):
            for action in actions:
                action.result, action.reason = result, reason
            yield TraceRecord(path=node.path, at=None, actions=tuple(actions))


def planned(node: StepNode) -> list[ActionRecord]:
    """The actions of a step that names its targets."""
    thing, step = node.scope.thing, node.step
    match step:
        case installed.Writes():
            actions = [
                ActionRecord(thing_id=thing(t).id, set=written_out(write.set))
                for write in step.w
                for t in write.things
            ]
            # Later steps depend on a thing that is disabled, so there is an action to fail.
            return actions or [ActionRecord()] * step.confirm
        case installed.Effects():
            actions = [ActionRecord(thing_id=thing(t).id) for t in step.t]
            # Words that nobody can hear must show as a failure, not as a step with nothing to do.
            return actions or [ActionRecord()] * (step.k == "say")
        case installed.ActionCall():
            return [ActionRecord(target=step.action)]
        case installed.Publish():
            return [ActionRecord(target=step.topic)]
        case installed.Http():
            url = step.url if isinstance(step.url, str) else step.url.template
            return [ActionRecord(target=host_of(url))]
        case _:
            return []


def written_out(wanted: StepWantedState) -> WantedState | None:
    """The fields whose values are not templates, or None if there are none."""
    return {f: value for f, value in wanted.items() if not isinstance(value, Template)} or None
