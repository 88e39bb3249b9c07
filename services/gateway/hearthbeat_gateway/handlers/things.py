"""Rooms and things, and refreshing or commanding them."""

from http import HTTPStatus

from pydantic import Field
from pydantic_core import to_json

from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat.routines.v1.routines_pb2 import ReplaceThingRequest
from hearthbeat_chassis.times import to_timestamp
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.handlers.routines import COMPILE_SECONDS
from hearthbeat_gateway.permissions import Need
from hearthbeat_gateway.web.handler import Call, Handlers, HistoryQuery, Paged
from hearthbeat_gateway.web.seed import Seed
from hearthbeat_model.document import Document, Id, Name
from hearthbeat_model.thing_messages import LONGEST_PAIRING
from hearthbeat_model.wanted_state import Order

# Liveness answers a refresh or a command within 17 s.
VERDICT_SECONDS = 25

handlers = Handlers()


class RoomName(Document):
    name: Name


class EndpointPatch(Document):
    name: Name | None = None
    room_id: Id | None = Field(None, description="The room to put it in. Null for none.")
    enabled: bool | None = None
    on_wall_switch: bool | None = Field(None, description="Being offline raises no notification.")


class Replacement(Document):
    with_id: Id
    """The thing that takes this one's name, room, routines and history."""
    force: bool = Field(False, description="Even if some routines would not work as they do.")


class Pairing(Document):
    seconds: int = Field(
        ge=0, le=LONGEST_PAIRING, strict=True, description="How long devices may join. 0 stops it."
    )


@handlers.add("GET /properties/{propertyId}/rooms")
async def list_rooms(call: Call[UserCaller], query: Paged) -> pb.ListRoomsResponse:
    """List a home's rooms."""
    request = pb.ListRoomsRequest(property_id=call.home_id, page=query.page)
    return await call.peers.liveness.ListRooms(request)


@handlers.add("POST /properties/{propertyId}/rooms", HTTPStatus.CREATED)
async def create_room(call: Call[UserCaller], body: RoomName, seed: Seed) -> pb.CreateRoomResponse:
    """Add a room."""
    request = pb.CreateRoomRequest(property_id=call.home_id, name=body.name, id=seed.id("room"))
    return await call.peers.liveness.CreateRoom(request)


@handlers.add("PATCH /rooms/{roomId}")
async def rename_room(call: Call[UserCaller], body: RoomName) -> pb.UpdateRoomResponse:
    """Rename a room."""
    request = pb.UpdateRoomRequest(scope=call.scope, id=call.id("roomId"), name=body.name)
    return await call.peers.liveness.UpdateRoom(request)


@handlers.add("DELETE /rooms/{roomId}")
async def delete_room(call: Call[UserCaller]) -> None:
    """Delete a room. Its things stay."""
    request = pb.DeleteRoomRequest(scope=call.scope, id=call.id("roomId"))
    await call.peers.liveness.DeleteRoom(request)


@handlers.add("GET /properties/{propertyId}/endpoints")
async def list_endpoints(call: Call[UserCaller], query: Paged) -> pb.ListEndpointsResponse:
    """List a home's things."""
    request = pb.ListEndpointsRequest(property_id=call.home_id, page=query.page)
    return await call.peers.liveness.ListEndpoints(request)


@handlers.add("GET /endpoints/{endpointId}")
async def get_endpoint(call: Call[UserCaller]) -> pb.GetEndpointResponse:
    """Read a thing, with its last state, its status and the reason for it."""
    request = pb.GetEndpointRequest(scope=call.scope, id=call.id("endpointId"))
    return await call.peers.liveness.GetEndpoint(request)


@handlers.add("PATCH /endpoints/{endpointId}")
async def update_endpoint(call: Call[UserCaller], body: EndpointPatch) -> pb.UpdateEndpointResponse:
    """Rename, move, enable or disable a thing, or mark it as on a wall switch."""
    request = pb.UpdateEndpointRequest(
        scope=call.scope,
        id=call.id("endpointId"),
        name=body.name,
        enabled=body.enabled,
        on_wall_switch=body.on_wall_switch,
    )
    if "room_id" in body.model_fields_set:
        request.room_id = body.room_id or ""
    return await call.peers.liveness.UpdateEndpoint(request)


@handlers.add("DELETE /endpoints/{endpointId}")
async def delete_endpoint(call: Call[UserCaller]) -> None:
    """Delete a thing."""
    request = pb.DeleteEndpointRequest(scope=call.scope, id=call.id("endpointId"))
    await call.peers.liveness.DeleteEndpoint(request)


@handlers.add("POST /endpoints/{endpointId}/replace")
async def replace_endpoint(call: Call[UserCaller], body: Replacement) -> pb.GetEndpointResponse:
    """Give another thing this one's name, room, routines and history, and answer with it."""
    request = ReplaceThingRequest(
        scope=call.scope,
        id=call.id("endpointId"),
        with_id=body.with_id,
        force=body.force,
        owner_scope=call.caller.scope(Need.OWNER),
    )
    await call.peers.routines.ReplaceThing(request, timeout=COMPILE_SECONDS)
    new = pb.GetEndpointRequest(scope=call.scope, id=body.with_id)
    return await call.peers.liveness.GetEndpoint(new)


@handlers.add("POST /properties/{propertyId}/pairing")
async def pair(call: Call[UserCaller], body: Pairing) -> pb.PairResponse:
    """Let new Zigbee devices join for a time, and wait for Zigbee2MQTT's answer."""
    request = pb.PairRequest(property_id=call.home_id, seconds=body.seconds)
    return await call.peers.liveness.Pair(request, timeout=VERDICT_SECONDS)


@handlers.add("GET /endpoints/{endpointId}/history")
async def get_endpoint_history(
    call: Call[UserCaller], query: HistoryQuery
) -> pb.GetEndpointHistoryResponse:
    """List a thing's status changes, newest first, with its uptime."""
    request = pb.GetEndpointHistoryRequest(
        scope=call.scope, id=call.id("endpointId"), page=query.page, since=to_timestamp(query.since)
    )
    return await call.peers.liveness.GetEndpointHistory(request)


@handlers.add("POST /endpoints/{endpointId}/refresh")
async def refresh_endpoint(call: Call[UserCaller]) -> pb.RefreshEndpointResponse:
    """Ask a thing for its state, and wait for the verdict in `check`."""
    request = pb.RefreshEndpointRequest(scope=call.scope, id=call.id("endpointId"))
    return await call.peers.liveness.RefreshEndpoint(request, timeout=VERDICT_SECONDS)


@handlers.add("POST /properties/{propertyId}/refresh")
async def refresh_property(call: Call[UserCaller]) -> pb.RefreshPropertyResponse:
    """Refresh every thing of a home."""
    request = pb.RefreshPropertyRequest(property_id=call.home_id)
    return await call.peers.liveness.RefreshProperty(request, timeout=VERDICT_SECONDS)


@handlers.add("POST /endpoints/{endpointId}/commands")
async def command_endpoint(
    call: Call[UserCaller], body: Order, idempotency_key: str
) -> pb.CommandEndpointResponse:
    """Set a thing's fields, and wait for what it reports."""
    request = pb.CommandEndpointRequest(
        scope=call.scope,
        id=call.id("endpointId"),
        set_json=to_json(body.set).decode(),
        transition_seconds=body.transition_seconds,
        idempotency_key=idempotency_key,
    )
    return await call.peers.liveness.CommandEndpoint(request, timeout=VERDICT_SECONDS)


@handlers.add("POST /rooms/{roomId}/commands")
async def command_room(
    call: Call[UserCaller], body: Order, idempotency_key: str
) -> pb.CommandGroupResponse:
    """Command every enabled thing in a room that has a capability named in `set`."""
    return await _command_group(call, body, idempotency_key, room_id=call.id("roomId"))


@handlers.add("POST /properties/{propertyId}/commands")
async def command_property(
    call: Call[UserCaller], body: Order, idempotency_key: str
) -> pb.CommandGroupResponse:
    """Command every enabled thing in the home that has a capability named in `set`."""
    return await _command_group(call, body, idempotency_key, property_id=call.home_id)


async def _command_group(
    call: Call[UserCaller], body: Order, idempotency_key: str, **group: str
) -> pb.CommandGroupResponse:
    request = pb.CommandGroupRequest(
        scope=call.scope,
        set_json=to_json(body.set).decode(),
        transition_seconds=body.transition_seconds,
        idempotency_key=idempotency_key,
        **group,
    )
    return await call.peers.liveness.CommandGroup(request, timeout=VERDICT_SECONDS)
