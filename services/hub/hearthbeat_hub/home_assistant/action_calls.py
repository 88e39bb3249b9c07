"""Calling an action for a routine's `call` step."""

import json
import re
from collections.abc import Awaitable, Callable

from hearthbeat_hub.external.attempt import Attempt, NotSent, RequestOutcome
from hearthbeat_hub.home_assistant.conversation import CommandAnswer
from hearthbeat_hub.home_assistant.lock_guard import LockGuard
from hearthbeat_hub.home_assistant.mapping.calls import REFUSALS
from hearthbeat_hub.outward import ActionRequest, as_text
from hearthbeat_model.run import ActionResult

Ask = Callable[..., Awaitable[CommandAnswer]]


async def call(
    request: ActionRequest, ask: Ask, guarded: LockGuard, attempt: Attempt
) -> RequestOutcome:
    if not _is_readable(request):
        raise NotSent("invalid_value")
    # A Home Assistant that stands still would carry out the call whenever it woke, so a round
    # trip comes first.
    if guarded.lacks_sources:
        guarded.take_sources((await ask("entity/source")).result)
    else:
        await ask("ping")
    if guarded.could_be_worked_by(request.action, request.data):
        raise NotSent("guarded")
    domain, _, service = request.action.partition(".")
    attempt.leave()
    answer = await ask(
        "call_service", domain=domain, service=service, service_data=dict(request.data)
    )
    if not answer.error:
        return RequestOutcome(ActionResult.ACCEPTED)
    if answer.error not in REFUSALS:
        return RequestOutcome(ActionResult.UNCONFIRMED, "home_assistant_error")
    return RequestOutcome(ActionResult.FAILED, "action_refused", _cause(answer, request))


def _is_readable(request: ActionRequest) -> bool:
    """Whether Home Assistant can parse the data.

    It hangs up on a lone surrogate, or on a number that no float holds.
    """
    try:
        as_text(json.loads(json.dumps(dict(request.data)), parse_int=float)).encode()
    except ValueError:
        return False
    return True


def _cause(answer: CommandAnswer, request: ActionRequest) -> str:
    """The error's code, and the request's keys that it names.

    Home Assistant's own message is not passed on, because it may quote a secret.
    """
    named = [
        key for key in re.findall(r"['\"](\w{1,40})['\"]", answer.message) if key in request.data
    ]
    return f"{answer.error}: {', '.join(dict.fromkeys(named[:3]))}" if named else answer.error
