"""The steps that send a message: `notify`, `call`, `publish` and `http`."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from hearthbeat_hub.core.evaluation.values import NoValue, TemplateValues, shown
from hearthbeat_hub.core.runs.plan import StepNode
from hearthbeat_hub.core.runs.steps_ahead import planned
from hearthbeat_hub.outward import ActionRequest, HttpRequest, OutwardRequest, PublishRequest
from hearthbeat_model import installed
from hearthbeat_model.document import MAX_NAME_LENGTH, MAX_TEXT_LENGTH
from hearthbeat_model.routine import Priority
from hearthbeat_model.run import ActionResult
from hearthbeat_model.run_messages import Notice
from hearthbeat_model.template_engine import Escape
from hearthbeat_model.templates import Template

if TYPE_CHECKING:
    from hearthbeat_hub.core.runs.strand import Strand

# A length above what any template can give, since a request must never be cut short.
_WHOLE = 2**20


def notify(strand: "Strand", node: StepNode, step: installed.Notify) -> None:
    execution, values = strand.execution, strand.values(node)
    turn, run = execution.context.turn, execution.run

    def line(given: str | Template | None) -> str | None:
        return None if given is None else " ".join(values.text(given, MAX_NAME_LENGTH).split())

    tag = line(step.tag) or None
    notice = Notice(
        id=turn.new_id(),
        routine_id=execution.plan.routine.id,
        text=values.text(step.text, MAX_TEXT_LENGTH),
        cause=run.occasion.cause,
        thing_id=run.thing_id,
        title=line(step.title) or None,
        recipients=step.to,
        priority=None if step.priority is Priority.NORMAL else step.priority,
        tag=tag,
        number=execution.context.outbox.next_number() if tag else None,
        clear=step.clear or None,
    )
    if not (notice.tag if step.clear else notice.text):
        raise NoValue("invalid_value", "the template gave no words")
    computed = {"text": shown(notice.text)} if isinstance(step.text, Template) else None
    strand.trace(node, seen=values.seen, values=computed)
    execution.context.outbox.post(notice)
    turn.durable = True


def call(strand: "Strand", node: StepNode, step: installed.ActionCall) -> None:
    def request(values: TemplateValues) -> OutwardRequest:
        data = {key: values.data(part) for key, part in (step.data or {}).items()}
        return ActionRequest(step.action, data)

    _reach(strand, node, request)


def publish(strand: "Strand", node: StepNode, step: installed.Publish) -> None:
    _reach(
        strand,
        node,
        lambda values: PublishRequest(step.topic, values.payload(step.payload), step.retain),
    )


def http(strand: "Strand", node: StepNode, step: installed.Http) -> None:
    def request(values: TemplateValues) -> OutwardRequest:
        def texts(given: Mapping[str, str | Template] | None) -> dict[str, str]:
            return {name: values.text(it, _WHOLE) for name, it in (given or {}).items()}

        url, body = values.text(step.url, _WHOLE, Escape.URL), values.payload(step.body)
        return HttpRequest(step.method, url, texts(step.headers), texts(step.query), body)

    _reach(strand, node, request)


def _reach(
    strand: "Strand", node: StepNode, request_of: Callable[[TemplateValues], OutwardRequest]
) -> None:
    """Make an outward request. The trace keeps what the templates read, and never the request,
    which may hold a secret.
    """
    execution, values = strand.execution, strand.values(node)
    entry = strand.trace(node, actions=tuple(planned(node)))
    [outcome] = entry.actions
    strand.hold_for(entry.actions, gates=False)
    try:
        strand.sender.reach(outcome, request_of(values))
    except NoValue as lack:
        outcome.detail = lack.detail
        execution.decide(outcome, ActionResult.FAILED, lack.reason)
        if lack.runaway:
            execution.fail(lack.reason)
    entry.seen = values.seen
