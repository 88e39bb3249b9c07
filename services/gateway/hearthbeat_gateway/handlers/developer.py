"""What a connector does through the Developer gateway. It can reach only its own things."""

import asyncio

from pydantic import Field

from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_gateway.access import AppCaller
from hearthbeat_gateway.documents import ConnectedProperty, Listing
from hearthbeat_gateway.store import apps
from hearthbeat_gateway.web.handler import Call, Handlers, Paged
from hearthbeat_model.connectors import LONGEST_POLL, Answer, Declaration, Push
from hearthbeat_model.document import Document

# This is long enough for liveness to store all of a home's things.
WORK_SECONDS = 15

handlers = Handlers()


class Poll(Document):
    wait_seconds: float = Field(
        0, ge=0, le=LONGEST_POLL.seconds, description="How long to wait for the first job."
    )


@handlers.add("GET /developer/v1/properties")
async def list_properties(call: Call[AppCaller], query: Paged) -> Listing[ConnectedProperty]:
    """List the homes that installed the connector or, for DEV credentials, the sandbox."""
    app = call.caller
    return await apps.reached_by(call.database, app.developer_app_id, app.environment, query.page)


@handlers.add("GET /developer/v1/properties/{propertyId}/endpoints")
async def list_endpoints(call: Call[AppCaller], query: Paged) -> pb.ListEndpointsResponse:
    """List the connector's things."""
    request = pb.ListEndpointsRequest(page=query.page, **_own(call))
    return await call.peers.liveness.ListEndpoints(request)


@handlers.add("PUT /developer/v1/properties/{propertyId}/endpoints")
async def declare_endpoints(
    call: Call[AppCaller], body: Declaration
) -> pb.DeclareEndpointsResponse:
    """Declare all of the connector's things."""
    request = pb.DeclareEndpointsRequest(declaration_json=body.model_dump_json(), **_own(call))
    return await call.peers.liveness.DeclareEndpoints(request, timeout=WORK_SECONDS)


@handlers.add("POST /developer/v1/properties/{propertyId}/states")
async def push_states(call: Call[AppCaller], body: Push) -> pb.PushStatesResponse:
    """Pass on what things have reported."""
    request = pb.PushStatesRequest(push_json=body.model_dump_json(), **_own(call))
    return await call.peers.liveness.PushStates(request, timeout=WORK_SECONDS)


@handlers.add("POST /developer/v1/properties/{propertyId}/jobs/take")
async def take_jobs(call: Call[AppCaller], body: Poll) -> pb.TakeJobsResponse:
    """Take the waiting jobs, by long poll. Each is handed out once."""
    request = pb.TakeJobsRequest(wait_seconds=body.wait_seconds, **_own(call))
    taking = asyncio.ensure_future(
        call.peers.liveness.TakeJobs(request, timeout=body.wait_seconds + WORK_SECONDS)
    )
    # The poll is cancelled if the connector hangs up, or it would take the next job and lose it.
    hung_up = asyncio.ensure_future(call.request.receive())
    waits = (taking, hung_up, asyncio.ensure_future(call.parts.stopping.wait()))
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        return taking.result() if taking.done() else pb.TakeJobsResponse()
    finally:
        for wait in waits:
            wait.cancel()


@handlers.add("POST /developer/v1/properties/{propertyId}/jobs/{jobId}/answer")
async def answer_job(call: Call[AppCaller], body: Answer) -> None:
    """Say how a job ended."""
    request = pb.AnswerJobRequest(
        job_id=call.id("jobId"), answer_json=body.model_dump_json(), **_own(call)
    )
    await call.peers.liveness.AnswerJob(request)


def _own(call: Call[AppCaller]) -> dict[str, str]:
    return {"property_id": call.home_id, "connector_id": call.caller.developer_app_id}
