"""Batches of devices from a factory, and claiming, releasing and retiring those devices."""

import asyncio
from datetime import timedelta
from http import HTTPStatus

from pydantic import Field
from starlette.responses import Response

from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat_chassis import times
from hearthbeat_chassis.errors import Problem, ProblemKind
from hearthbeat_gateway import rate_limits
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.handlers.devices import DeviceKind
from hearthbeat_gateway.permissions import Need
from hearthbeat_gateway.web import spreadsheets
from hearthbeat_gateway.web.handler import Call, Handlers, Paged
from hearthbeat_gateway.web.spreadsheets import Format
from hearthbeat_model.document import MAX_NAME_LENGTH, Document, Name
from hearthbeat_model.serials import ModelName, Serials

# Batches are made one at a time, so a request may have to wait for others.
BATCH_PATIENCE = timedelta(seconds=40)
# The claim of a released device waits for the broker, and to hear of the device's connection.
CLAIM_PATIENCE = timedelta(seconds=10)
# The name of each field of a device's `mqtt`, by the heading of its CSV column.
_MQTT_COLUMNS = {field.json_name: field.name for field in pb.MqttCredentials.DESCRIPTOR.fields}

handlers = Handlers()


class NewBatch(Document):
    model: ModelName = Field(description="The product's name, by which the fleet is counted.")
    kind: DeviceKind = Field(description="The kind of every device in the batch.")
    serials: Serials = Field(description="Each is unique on the platform, in any letter case.")


class BatchFormat(Document):
    format: Format | None = Field(None, description="By `Accept` unless given.")


class NewClaim(Document):
    claim_code: str = Field(
        max_length=MAX_NAME_LENGTH,
        description="From the device's label. Letter case, spaces and dashes do not matter.",
    )
    name: Name | None = Field(None, description="Its model and serial by default.")


@handlers.add("POST /batches", HTTPStatus.CREATED)
async def create_batch(
    call: Call[UserCaller], body: NewBatch, query: BatchFormat, idempotency_key: str
) -> pb.CreateBatchResponse | Response:
    """Make a batch of devices that have no home yet.

    Only this answer has their passwords and claim codes. If any serial is refused, none is made.
    """
    request = pb.CreateBatchRequest(
        model=body.model,
        kind=pb.DeviceKind.Value(body.kind.name),
        serials=body.serials,
        # The devices' secrets are derived from this key, and the caller's own may be easy to guess.
        idempotency_key=idempotency_key
        and call.parts.sealer.digest("batch", call.caller.user.id, idempotency_key),
    )
    made = await call.peers.ingest.CreateBatch(request, timeout=BATCH_PATIENCE.total_seconds())
    if spreadsheets.is_wanted(call.request, query.format):
        text, headers = await asyncio.to_thread(_as_csv, made), spreadsheets.headers(made.batch.id)
        return Response(text, HTTPStatus.CREATED, headers, spreadsheets.CSV)
    return made


@handlers.add("GET /batches")
async def list_batches(call: Call[UserCaller], query: Paged) -> pb.ListBatchesResponse:
    """List the batches, newest first."""
    return await call.peers.ingest.ListBatches(pb.ListBatchesRequest(page=query.page))


@handlers.add("DELETE /batches/{batchId}")
async def delete_batch(call: Call[UserCaller]) -> None:
    """Delete a batch with its devices, and free their serials.

    It is refused once any of them has been claimed.
    """
    request = pb.DeleteBatchRequest(id=call.id("batchId"))
    await call.peers.ingest.DeleteBatch(request, timeout=BATCH_PATIENCE.total_seconds())


@handlers.add("POST /properties/{propertyId}/claims", HTTPStatus.CREATED)
async def claim_device(
    call: Call[UserCaller], body: NewClaim, idempotency_key: str
) -> pb.ClaimDeviceResponse:
    """Claim a factory device by the code on its label.

    It stays connected. One that has had an owner must just have been switched off and on again.
    """
    user_id = call.caller.user.id
    request = pb.ClaimDeviceRequest(
        property_id=call.home_id,
        claim_code=body.claim_code,
        name=body.name,
        owner_scope=call.caller.scope(Need.OWNER),
        idempotency_key=idempotency_key and f"{user_id}:{idempotency_key}",
    )
    client = call.request.client.host if call.request.client else ""
    # Wrong codes are counted apart from wrong passwords, so neither uses up the other's attempts.
    async with rate_limits.guessing(
        call.database, f"claim {user_id}", f"claim {client}", times.now()
    ):
        try:
            return await call.peers.ingest.ClaimDevice(
                request, timeout=CLAIM_PATIENCE.total_seconds()
            )
        except Problem as problem:
            if problem.kind is ProblemKind.NOT_FOUND:
                raise
            no_wrong_guess = problem
    raise no_wrong_guess


@handlers.add("POST /devices/{deviceId}/release")
async def release_device(call: Call[UserCaller]) -> None:
    """Release a factory device from its home, for another to claim.

    It keeps its credentials and its claim code, and nothing of the home. The home's hub needs an
    owner.
    """
    request = pb.ReleaseDeviceRequest(
        scope=call.scope, id=call.id("deviceId"), owner_scope=call.caller.scope(Need.OWNER)
    )
    await call.peers.ingest.ReleaseDevice(request)


@handlers.add("POST /devices/{deviceId}/retire")
async def retire_device(call: Call[UserCaller]) -> None:
    """Remove a factory device for good.

    It leaves its home, its password and claim code stop working, and its serial is free again.
    """
    request = pb.RetireDeviceRequest(scope=call.scope, id=call.id("deviceId"))
    await call.peers.ingest.RetireDevice(request)


def _as_csv(made: pb.CreateBatchResponse) -> str:
    rows = (
        [it.serial, it.id, it.claim_code, *(getattr(it.mqtt, f) for f in _MQTT_COLUMNS.values())]
        for it in made.items
    )
    return spreadsheets.lines([["serial", "id", "claimCode", *_MQTT_COLUMNS], *rows])
