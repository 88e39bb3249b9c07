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
from hearthbeat_gateway.audit.actions import JOINED, NAME, Action, Subject
from hearthbeat_gateway.audit.entries import ActorKind
from hearthbeat_gateway.audit.store import Beginning, Ending, Place
from hearthbeat_gateway.web.answer import Answer
from hearthbeat_gateway.web.route import Call
from hearthbeat_model.routine import Routine, RoutinePatch
from hearthbeat_model.wanted_state import Order

log = logging.getLogger(__name__)


async def recorded(
    call: Call[Any],
    action: Action,
    body: BaseModel,
    request_digest: str | None,
    handle: Callable[[], Awaitable[Answer]],
) -> Answer:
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
            await _unless_away(_refuse(call, id, beginning, problem))
        raise
    ending = await _ending(call, beginning, answer)
    await _unless_away(store.settle(call.database, id, ending, beginning))
    return answer


async def _beginning(call: Call[Any], action: Action, body: BaseModel) -> Beginning:
    ids, scope = call.request.path_params, _scope(call)
    if action.subject:
        name = action.subject.value
        id = ids.get(name) or body.model_dump()[name]
        found = await subjects.find(call.parts, scope, action.subject, id)
    else:
        others = [id for name, id in ids.items() if name != Subject.HOME.value]
        given_name = getattr(body, "name", None) or getattr(body, "model", None)
        found = subjects.Found(others[-1] if others else None, given_name)
    home_id = ids.get(Subject.HOME.value, found.home_id)
    home_id = home_id or await _home_joined(call, action, body)
    # A body may name a device of the caller's other home, whose name this home must not learn.
    name_here = found.name if found.home_id in (None, home_id) else None

    detail = details.of(body, is_patch=call.request.method == "PATCH")
    routines = [it for it in (body, found.routine) if isinstance(it, Routine | RoutinePatch)]
    if isinstance(body, Order):
        lock = locks.LOCKED in body.set or found.is_lock
    elif lock := await locks.are_worked_by(call.parts, scope, *routines):
        action = replace(action, phrase=f"{action.phrase}, which works a lock")
    kind, actor_id = _actor(call.caller)
    place = Place(home_id, found.id, name_here)
    return Beginning(times.now(), kind, actor_id, action, place, detail, lock)


async def _ending(call: Call[Any], beginning: Beginning, answer: Answer) -> Ending:
    match answer.value:
        case CommandEndpointResponse(outcome=outcome):
            answers = await locks.answers(call.parts, _scope(call), [outcome])
            return Ending(outcome.result, outcome.reason or None, answers)
        case CommandGroupResponse(items=outcomes):
            answers = await locks.answers(call.parts, _scope(call), outcomes)
            result = locks.worst(it.result for it in answers or outcomes)
            return Ending(result or entries.DONE, locks=answers)
        case StartRunResponse(id=run_id):
            return Ending(entries.STARTED if beginning.lock else entries.DONE, run_id=run_id)
    if answer.response.status_code == HTTPStatus.CREATED and not beginning.action.subject:
        return Ending(entries.DONE, made=_made(beginning.action, beginning.place, answer))
    return Ending(entries.DONE)


async def _refuse(call: Call[Any], id: str, beginning: Beginning, problem: Problem) -> None:
    """A refusal changed nothing, so only an attempt on a home's lock is worth keeping."""
    if beginning.lock and beginning.place.home_id and not _saves(beginning.action):
        await store.settle(call.database, id, Ending(entries.REFUSED, problem.reason))
    else:
        await store.drop(call.database, id)


def _saves(action: Action) -> bool:
    return action.name in ("routine.created", "routine.changed")


async def _recorded_afterwards(
    call: Call[None], action: Action, body: BaseModel, handle: Callable[[], Awaitable[Answer]]
) -> Answer:
    """Only the answer tells who signed in, and strangers' failed tries must not fill the log."""
    home_id = await _home_joined(call, action, body)
    answer = await handle()
    caller = None
    if token := answer.text("token"):
        caller = await access.person(call.database, f"Bearer {token}", None, times.now())
    kind, actor_id = _actor(caller)
    beginning = Beginning(
        times.now(), kind, actor_id, JOINED if home_id else action, Place(home_id)
    )
    await _unless_away(store.begin(call.database, beginning, entries.DONE))
    return answer


async def _home_joined(call: Call[Any], action: Action, body: BaseModel) -> str | None:
    code = getattr(body, "code" if action is JOINED else "invitation", None)
    return await subjects.home_invited_to(call.parts, code) if code else None


def _made(action: Action, before: Place, answer: Answer) -> Place:
    home_id = before.home_id or answer.home_id
    if NAME not in action.phrase:
        return Place(home_id)
    id = answer.text("id") or answer.text("userId") or before.subject_id
    if isinstance(answer.value, CreateBatchResponse):
        id = answer.value.batch.id
    return Place(home_id, id, answer.text("name") or answer.text("email") or before.subject_name)


def _actor(caller: object) -> tuple[ActorKind, str | None]:
    match caller:
        case access.Person(user=user):
            return ActorKind.STAFF if user.staff else ActorKind.USER, user.id
        case access.App():
            return ActorKind.APP, caller.developer_app_id
    return ActorKind.ANONYMOUS, None


def _scope(call: Call[Any]) -> Scope:
    if isinstance(call.caller, access.App):
        return Scope(permitted_property_ids=[call.home_id])
    return call.scope


async def _unless_away(write: Awaitable[object]) -> None:
    """The caller is owed the handler's answer, whatever has become of the database since."""
    try:
        await write
    except Problem as problem:
        log.warning("an audit entry has no result: %s", problem.detail)
