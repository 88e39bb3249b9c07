"""Devices, and a home's hub."""

import asyncio
from http import HTTPStatus
from typing import Annotated

from pydantic import Field

from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat.routines.v1.routines_pb2 import GetInstallRequest, GetInstallResponse
from hearthbeat_chassis.times import to_timestamp
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.permissions import Need
from hearthbeat_gateway.web.handler import Call, Handlers, HistoryQuery, Paged
from hearthbeat_gateway.web.proto_json import words_of
from hearthbeat_model.document import Document, Id, Name, Word

handlers = Handlers()

DeviceKind = Annotated[Word, words_of(pb.DeviceKind.DESCRIPTOR)]
GraceSeconds = Annotated[int, Field(ge=5, lt=2**31)]


class NewDevice(Document):
    name: Name
    kind: DeviceKind
    grace_seconds: GraceSeconds | None = None
    relay_id: Id | None = None


class DevicePatch(Document):
    name: Name | None = None
    grace_seconds: GraceSeconds | None = Field(
        None, description="How long it may be silent. Null for the kind's default."
    )
    relay_id: Id | None = Field(None, description="The relay that speaks for a hub. Null for none.")


class HubChoice(Document):
    device_id: Id
    """A device of kind `hub` in this home."""


@handlers.add("GET /properties/{propertyId}/devices")
async def list_devices(call: Call[UserCaller], query: Paged) -> pb.ListDevicesResponse:
    """List a home's devices."""
    request = pb.ListDevicesRequest(property_id=call.home_id, page=query.page)
    return await call.peers.ingest.ListDevices(request)


@handlers.add("POST /properties/{propertyId}/devices", HTTPStatus.CREATED)
async def create_device(
    call: Call[UserCaller], body: NewDevice, idempotency_key: str
) -> pb.CreateDeviceResponse:
    """Register a device.

    Only this answer has its password. Only an owner's new hub takes the place of a deleted one.
    """
    request = pb.CreateDeviceRequest(
        property_id=call.home_id,
        name=body.name,
        kind=pb.DeviceKind.Value(body.kind.name),
        grace_seconds=body.grace_seconds,
        relay_id=body.relay_id,
        owner_scope=call.caller.scope(Need.OWNER),
        # A repeat shows the password again, so a key must work only for the user who sent it.
        idempotency_key=idempotency_key and f"{call.caller.user.id}:{idempotency_key}",
    )
    return await call.peers.ingest.CreateDevice(request)


@handlers.add("GET /devices/{deviceId}")
async def get_device(call: Call[UserCaller]) -> pb.GetDeviceResponse:
    """Read a device, with its status and the reason for it."""
    request = pb.GetDeviceRequest(scope=call.scope, id=call.id("deviceId"))
    return await call.peers.ingest.GetDevice(request)


@handlers.add("PATCH /devices/{deviceId}")
async def update_device(call: Call[UserCaller], body: DevicePatch) -> pb.UpdateDeviceResponse:
    """Edit a device."""
    request = pb.UpdateDeviceRequest(scope=call.scope, id=call.id("deviceId"), name=body.name)
    if "grace_seconds" in body.model_fields_set:
        request.grace_seconds = body.grace_seconds or 0
    if "relay_id" in body.model_fields_set:
        request.relay_id = body.relay_id or ""
    return await call.peers.ingest.UpdateDevice(request)


@handlers.add("DELETE /devices/{deviceId}")
async def delete_device(call: Call[UserCaller]) -> None:
    """Delete a device, and close its connection.

    A factory device is released instead. The home's hub needs an owner.
    """
    request = pb.DeleteDeviceRequest(
        scope=call.scope, id=call.id("deviceId"), owner_scope=call.caller.scope(Need.OWNER)
    )
    await call.peers.ingest.DeleteDevice(request)


@handlers.add("POST /devices/{deviceId}/credentials")
async def rotate_device_credentials(call: Call[UserCaller]) -> pb.RotateCredentialsResponse:
    """Give a device a new password, and close its connection.

    The home's hub needs an owner, and a factory device needs staff.
    """
    request = pb.RotateCredentialsRequest(
        scope=call.scope, id=call.id("deviceId"), owner_scope=call.caller.scope(Need.OWNER)
    )
    return await call.peers.ingest.RotateCredentials(request)


@handlers.add("GET /devices/{deviceId}/history")
async def get_device_history(
    call: Call[UserCaller], query: HistoryQuery
) -> pb.GetDeviceHistoryResponse:
    """List a device's status changes, newest first, with its uptime."""
    request = pb.GetDeviceHistoryRequest(
        scope=call.scope, id=call.id("deviceId"), page=query.page, since=to_timestamp(query.since)
    )
    return await call.peers.ingest.GetDeviceHistory(request)


@handlers.add("GET /properties/{propertyId}/hub")
async def get_hub(call: Call[UserCaller]) -> GetInstallResponse:
    """Read which hub runs the home's routines, and whether it has their latest version."""
    hub, install = await asyncio.gather(
        call.peers.ingest.GetHub(pb.GetHubRequest(property_id=call.home_id)),
        call.peers.routines.GetInstall(GetInstallRequest(property_id=call.home_id)),
    )
    if install.device_id == hub.device.id:
        return install
    # The routines service has yet to hear of this assignment, or is still emptying the old hub.
    return GetInstallResponse(
        device_id=hub.device.id or None, desired_version=install.desired_version
    )


@handlers.add("PUT /properties/{propertyId}/hub")
async def assign_hub(call: Call[UserCaller], body: HubChoice) -> GetInstallResponse:
    """Hand the home's routines to another hub."""
    request = pb.AssignHubRequest(property_id=call.home_id, device_id=body.device_id)
    await call.peers.ingest.AssignHub(request)
    return await get_hub(call)
