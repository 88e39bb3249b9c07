"""Routines and their runs."""

from http import HTTPStatus

from hearthbeat.routines.v1 import routines_pb2 as pb
from hearthbeat_gateway.access import AppCaller, UserCaller
from hearthbeat_gateway.notifications import recipients
from hearthbeat_gateway.permissions import Need
from hearthbeat_gateway.web.handler import BodyWithHome, Call, Handlers, Paged
from hearthbeat_model.document import Text
from hearthbeat_model.routine import Routine, RoutinePatch
from hearthbeat_model.run import Start

# A save compiles all of the home's routines, and the first match loads the grammar.
COMPILE_SECONDS = 15

handlers = Handlers()


class Utterance(BodyWithHome):
    text: Text
    """The sentence. Letter case and punctuation do not count."""


@handlers.add("GET /properties/{propertyId}/routines")
@handlers.add("GET /developer/v1/properties/{propertyId}/routines")
async def list_routines(
    call: Call[UserCaller | AppCaller], query: Paged
) -> pb.ListRoutinesResponse:
    """List a home's routines."""
    request = pb.ListRoutinesRequest(property_id=call.home_id, page=query.page)
    return await call.peers.routines.ListRoutines(request)


@handlers.add("POST /properties/{propertyId}/routines", HTTPStatus.CREATED)
@handlers.add("POST /developer/v1/properties/{propertyId}/routines", HTTPStatus.CREATED)
async def create_routine(
    call: Call[UserCaller | AppCaller], body: Routine, idempotency_key: str
) -> pb.CreateRoutineResponse:
    """Save a routine, and install it on the home's hub."""
    await recipients.check_new(call, body)
    request = pb.CreateRoutineRequest(
        property_id=call.home_id,
        routine_json=body.model_dump_json(exclude_unset=True),
        owner_scope=call.caller.scope(Need.OWNER) if isinstance(call.caller, UserCaller) else None,
        idempotency_key=idempotency_key,
    )
    return await call.peers.routines.CreateRoutine(request, timeout=COMPILE_SECONDS)


@handlers.add("POST /properties/{propertyId}/routines/masks")
async def mask_routine(call: Call[UserCaller], body: Routine) -> pb.MaskRoutineResponse:
    """Mask a routine's secrets as a save would, but save nothing."""
    request = pb.MaskRoutineRequest(
        property_id=call.home_id, routine_json=body.model_dump_json(exclude_unset=True)
    )
    return await call.peers.routines.MaskRoutine(request, timeout=COMPILE_SECONDS)


@handlers.add("POST /routines/match")
@handlers.add("POST /developer/v1/routines/match")
async def match_text(call: Call[UserCaller | AppCaller], body: Utterance) -> pb.MatchTextResponse:
    """Find the routine or the command that a sentence asks for. Nothing is run."""
    request = pb.MatchTextRequest(property_id=body.property_id, text=body.text)
    return await call.peers.routines.MatchText(request, timeout=COMPILE_SECONDS)


@handlers.add("GET /routines/{routineId}")
async def get_routine(call: Call[UserCaller]) -> pb.GetRoutineResponse:
    """Read a routine."""
    request = pb.GetRoutineRequest(scope=call.scope, id=call.id("routineId"))
    return await call.peers.routines.GetRoutine(request)


@handlers.add("PATCH /routines/{routineId}")
async def update_routine(call: Call[UserCaller], body: RoutinePatch) -> pb.UpdateRoutineResponse:
    """Edit a routine."""
    await recipients.check_edit(call, call.id("routineId"), body)
    request = pb.UpdateRoutineRequest(
        scope=call.scope,
        id=call.id("routineId"),
        patch_json=body.model_dump_json(exclude_unset=True),
        owner_scope=call.caller.scope(Need.OWNER),
    )
    return await call.peers.routines.UpdateRoutine(request, timeout=COMPILE_SECONDS)


@handlers.add("DELETE /routines/{routineId}")
async def delete_routine(call: Call[UserCaller]) -> None:
    """Delete a routine."""
    request = pb.DeleteRoutineRequest(scope=call.scope, id=call.id("routineId"))
    await call.peers.routines.DeleteRoutine(request, timeout=COMPILE_SECONDS)


@handlers.add("POST /routines/{routineId}/run", HTTPStatus.ACCEPTED)
async def start_run(
    call: Call[UserCaller], body: Start, idempotency_key: str
) -> pb.StartRunResponse:
    """Run a routine.

    The answer is a receipt. Read the run to learn what happened.
    """
    request = pb.StartRunRequest(
        scope=call.scope,
        routine_id=call.id("routineId"),
        start_json=body.model_dump_json(),
        idempotency_key=idempotency_key,
    )
    return await call.peers.routines.StartRun(request)


@handlers.add("GET /routines/{routineId}/runs")
async def list_runs(call: Call[UserCaller], query: Paged) -> pb.ListRunsResponse:
    """List a routine's runs, newest first."""
    request = pb.ListRunsRequest(scope=call.scope, routine_id=call.id("routineId"), page=query.page)
    return await call.peers.routines.ListRuns(request)


@handlers.add("GET /runs/{runId}")
async def get_run(call: Call[UserCaller]) -> pb.GetRunResponse:
    """Read a run, with the result of each action."""
    return await call.peers.routines.GetRun(pb.GetRunRequest(scope=call.scope, id=call.id("runId")))


@handlers.add("POST /runs/{runId}/cancel")
async def cancel_run(call: Call[UserCaller]) -> pb.CancelRunResponse:
    """End a run that is queued or waiting. Nothing is undone."""
    request = pb.CancelRunRequest(scope=call.scope, id=call.id("runId"))
    return await call.peers.routines.CancelRun(request)
