"""Takes a step. Each kind has one function, which may raise `NoValue` to fail the run."""

from typing import TYPE_CHECKING, assert_never

from hearthbeat_hub.core.runs.plan import ReadyStep, StepNode
from hearthbeat_hub.core.runs.steps import control_steps, message_steps, thing_steps
from hearthbeat_model import installed

if TYPE_CHECKING:
    from hearthbeat_hub.core.runs.strand import Strand


def is_barrier(node: StepNode) -> bool:
    """Whether this step must wait until all earlier writes have left."""
    step = node.step
    if isinstance(step, installed.Effects):
        return step.k != "music"
    gathers = isinstance(
        step, installed.Writes | installed.Restore | installed.Call | installed.Let
    )
    return node.gates or not gathers


def take(strand: "Strand", node: StepNode) -> None:
    match step := node.step:
        case installed.Writes():
            thing_steps.write(strand, node, step)
        case installed.Effects():
            thing_steps.effect(strand, node, step)
        case installed.Remember():
            thing_steps.remember(strand, node, step)
        case installed.Restore():
            thing_steps.restore(strand, node, step)
        case ReadyStep():
            thing_steps.await_readiness(strand, node, step)
        case installed.Wait():
            control_steps.wait(strand, node, step)
        case installed.WaitFor():
            control_steps.wait_for(strand, node, step)
        case installed.Call():
            control_steps.nest(strand, node, step)
        case installed.If():
            control_steps.branch(strand, node, step)
        case installed.Repeat():
            control_steps.repeat(strand, node, step)
        case installed.Parallel():
            control_steps.fork(strand, node, step)
        case installed.Let():
            control_steps.let(strand, node, step)
        case installed.Stop():
            control_steps.stop(strand, node, step)
        case installed.Notify():
            message_steps.notify(strand, node, step)
        case installed.ActionCall():
            message_steps.call(strand, node, step)
        case installed.Publish():
            message_steps.publish(strand, node, step)
        case installed.Http():
            message_steps.http(strand, node, step)
        case _:
            assert_never(step)
