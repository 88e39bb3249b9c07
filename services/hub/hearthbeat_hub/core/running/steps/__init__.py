"""Taking a step. Each kind has one function, which may raise `NoValue` to fail the run."""

from typing import TYPE_CHECKING, assert_never

from hearthbeat_hub.core.running.plan import Node, Ready
from hearthbeat_hub.core.running.steps import acting, flow, telling
from hearthbeat_model import installed

if TYPE_CHECKING:
    from hearthbeat_hub.core.running.strand import Strand


def is_barrier(node: Node) -> bool:
    """Whether the writes before it must have left before it begins."""
    step = node.step
    if isinstance(step, installed.Effects):
        return step.k != "music"
    gathers = isinstance(
        step, installed.Writes | installed.Restore | installed.Call | installed.Let
    )
    return node.gates or not gathers


def take(strand: "Strand", node: Node) -> None:
    match step := node.step:
        case installed.Writes():
            acting.write(strand, node, step)
        case installed.Effects():
            acting.effect(strand, node, step)
        case installed.Remember():
            acting.remember(strand, node, step)
        case installed.Restore():
            acting.restore(strand, node, step)
        case Ready():
            acting.await_readiness(strand, node, step)
        case installed.Wait():
            flow.wait(strand, node, step)
        case installed.WaitFor():
            flow.wait_for(strand, node, step)
        case installed.Call():
            flow.nest(strand, node, step)
        case installed.If():
            flow.branch(strand, node, step)
        case installed.Repeat():
            flow.repeat(strand, node, step)
        case installed.Parallel():
            flow.fork(strand, node, step)
        case installed.Let():
            flow.let(strand, node, step)
        case installed.Stop():
            flow.stop(strand, node, step)
        case installed.Notify():
            telling.notify(strand, node, step)
        case installed.ActionCall():
            telling.call(strand, node, step)
        case installed.Publish():
            telling.publish(strand, node, step)
        case installed.Http():
            telling.http(strand, node, step)
        case _:
            assert_never(step)
