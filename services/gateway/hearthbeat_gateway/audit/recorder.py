"""Records a request around its handler.

The entry commits first, as `unknown`, and gets its result afterwards. So nothing is done without an
entry, even if the gateway dies in between.
"""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel

from hearthbeat.common.v1.common_pb2 import Scope
from hearthbeat.ingest.v1.ingest_pb2 import CreateBatchResponse
from hearthbeat.liveness.v1.liveness_pb2 import CommandEndpointResponse, CommandGroupResponse
from hearthbeat.routines.v1.routines_pb2 import StartRunResponse
from hearthbeat_chassis import times
from hearthbeat_chassis.errors import Problem, ProblemKind
from hearthbeat_gateway import access
from hearthbeat_gateway.audit import details, entries, locks, store, subjects
from hearthbeat_gateway.audit.actions import JOINED, NAME, AuditAction, SubjectKind
from hearthbeat_gateway.audit.entries import ActorKind
from hearthbeat_gateway.audit.store import EntryResult, EntryStart, EntrySubject
from hearthbeat_gateway.web.answer import HandlerAnswer
from hearthbeat_gateway.web.handler import Call
from hearthbeat_model.routine import Routine, RoutinePatch
from hearthbeat_model.wanted_state import Order

log = logging.getLogger(__name__)


async def recorded(
    call: Call[Any],
    action: AuditAction,
    body: BaseModel,
    request_digest: str | None,
    handle: Callable[[], Awaitable[HandlerAnswer]],
) -> HandlerAnswer:
    if isinstance(body, Order) and details.is_everyday(body):
        return await handle()
    if call.caller is None:
        return await _recorded_afterwards(call, action, body, handle)
    beginning = replace(await _beginning(call, action, body), request_digest=request_digest)
    id = await store.begin(call.database, beginning)
    try:
        answer = await handle()
    except Problem as problem:
        if problem.kind < ProblemKind.INTERNAL:
            await _log_if_it_fails(_refuse(call, id, beginning, problem))
        raise
    ending = await _ending(call, beginning, answer)
    await _log_if_it_fails(store.settle(call.database, id, ending, beginning))
    return answer


async def _beginning(call: Call[Any], action: AuditAction, body: BaseModel) -> EntryStart:
    ids, scope = call.request.path_params, _scope(call)
    if action.subject:
        name = action.subject.value
        id = ids.get(name) or body.model_dump()[name]
        found = await subjects.find(call.parts, scope, action.subject, id)
    else:
        others = [id for name, id in ids.items() if name != SubjectKind.HOME.value]
        given_name = getattr(body, "name", None) or getattr(body, "model", None)
        found = subjects.FoundSubject(others[-1] if others else None, given_name)
    home_id = ids.get(SubjectKind.HOME.value, found.home_id)
    home_id = home_id or await _home_joined(call, action, body)
    # A body may name a device in another of the caller's homes. This home must not learn its name.
    name_here = found.name if found.home_id in (None, home_id) else None

    detail = details.of(body, is_patch=call.request.method == "PATCH")
    routines = [it for it in (body, found.routine) if isinstance(it, Routine | RoutinePatch)]
    if isinstance(body, Order):
        lock = locks.LOCKED in body.set or found.is_lock
    elif lock := await locks.are_worked_by(call.parts, scope, *routines):
        action = replace(action, phrase=f"{action.phrase}, which works a lock")
    kind, actor_id = _actor(call.caller)
    place = EntrySubject(home_id, found.id, name_here)
    return EntryStart(times.now(), kind, actor_id, action, place, detail, lock)


async def _ending(call: Call[Any], beginning: EntryStart, answer: HandlerAnswer) -> EntryResult:
    match answer.value:
        case CommandEndpointResponse(outcome=outcome):
            answers = await locks.answers(call.parts, _scope(call), [outcome])
            return EntryResult(outcome.result, outcome.reason or None, answers)
        case CommandGroupResponse(items=outcomes):
            answers = await locks.answers(call.parts, _scope(call), outcomes)
            result = locks.worst(it.result for it in answers or outcomes)
            return EntryResult(result or entries.DONE, locks=answers)
        case StartRunResponse(id=run_id):
            return EntryResult(entries.STARTED if beginning.lock else entries.DONE, run_id=run_id)
    if answer.response.status_code == HTTPStatus.CREATED and not beginning.action.subject:
        return EntryResult(entries.DONE, made=_made(beginning.action, beginning.place, answer))
    return EntryResult(entries.DONE)


async def _refuse(call: Call[Any], id: str, beginning: EntryStart, problem: Problem) -> None:
    """Drop the entry of a refused request, which changed nothing, unless it tried a home's lock."""
    if beginning.lock and beginning.place.home_id and not _saves(beginning.action):
        await store.settle(call.database, id, EntryResult(entries.REFUSED, problem.reason))
    else:
        await store.drop(call.database, id)


def _saves(action: AuditAction) -> bool:
    return action.name in ("routine.created", "routine.changed")


async def _recorded_afterwards(
    call: Call[None],
    action: AuditAction,
    body: BaseModel,
    handle: Callable[[], Awaitable[HandlerAnswer]],
) -> HandlerAnswer:
    """Record a request from someone who is not signed in, only after it has succeeded.

    Only the answer tells who they are, and strangers' failed tries must not fill the log.
    """
    home_id = await _home_joined(call, action, body)
    answer = await handle()
    caller = None
    if token := answer.text("token"):
        caller = await access.identify_user(call.database, f"Bearer {token}", None, times.now())
    kind, actor_id = _actor(caller)
    beginning = EntryStart(
        times.now(), kind, actor_id, JOINED if home_id else action, EntrySubject(home_id)
    )
    await _log_if_it_fails(store.begin(call.database, beginning, entries.DONE))
    return answer


async def _home_joined(call: Call[Any], action: AuditAction, body: BaseModel) -> str | None:
    code = getattr(body, "code" if action is JOINED else "invitation", None)
    return await subjects.home_invited_to(call.parts, code) if code else None


def _made(action: AuditAction, before: EntrySubject, answer: HandlerAnswer) -> EntrySubject:
    home_id = before.home_id or answer.home_id
    if NAME not in action.phrase:
        return EntrySubject(home_id)
    id = answer.text("id") or answer.text("userId") or before.subject_id
    if isinstance(answer.value, CreateBatchResponse):
        id = answer.value.batch.id
    return EntrySubject(
        home_id, id, answer.text("name") or answer.text("email") or before.subject_name
    )


def _actor(caller: object) -> tuple[ActorKind, str | None]:
    match caller:
        case access.UserCaller(user=user):
            return ActorKind.STAFF if user.staff else ActorKind.USER, user.id
        case access.AppCaller():
            return ActorKind.APP, caller.developer_app_id
    return ActorKind.ANONYMOUS, None


def _scope(call: Call[Any]) -> Scope:
    if isinstance(call.caller, access.AppCaller):
        return Scope(permitted_property_ids=[call.home_id])
    return call.scope


async def _log_if_it_fails(write: Awaitable[object]) -> None:
    """Only log a failed write: the handler has acted, so the caller must still get its answer."""
    try:
        await write
    except Problem as problem:
        log.warning("an audit entry has no result: %s", problem.detail)
