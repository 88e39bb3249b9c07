"""What a routine would have done, or would do."""

from hearthbeat.routines.v1 import routines_pb2 as pb
from hearthbeat_chassis.errors import Problem
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.handlers.routines import COMPILE_SECONDS
from hearthbeat_gateway.notifications import recipients
from hearthbeat_gateway.permissions import Need
from hearthbeat_gateway.web.handler import Call, Handlers
from hearthbeat_model.rehearsal import RehearsalRequest
from hearthbeat_model.rehearsal_messages import ANSWER_WITHIN
from hearthbeat_model.routine import Routine

handlers = Handlers()


@handlers.add("POST /properties/{propertyId}/rehearsals")
async def rehearse(call: Call[UserCaller], body: RehearsalRequest) -> pb.RehearseResponse:
    """Have the hub play a routine through the past or the future, with no effect on anything.

    A routine that is not saved gets the checks of a save, and needs the right to save it.
    """
    if body.routine:
        call.caller.require(Need.MANAGE, call.home_id)
        await _check_recipients(call, body.routine, body.routine_id)
    request = pb.RehearseRequest(
        property_id=call.home_id,
        rehearsal_request_json=body.model_dump_json(exclude_unset=True),
        owner_scope=call.caller.scope(Need.OWNER),
    )
    patience = COMPILE_SECONDS + ANSWER_WITHIN.total_seconds()
    return await call.peers.routines.Rehearse(request, timeout=patience)


async def _check_recipients(call: Call[UserCaller], routine: Routine, edit_of: str | None) -> None:
    try:
        if edit_of:
            await recipients.check_edit(call, edit_of, routine)
        else:
            await recipients.check_new(call, routine)
    except Problem as problem:
        problem.field = problem.field and f"routine.{problem.field}"
        raise
