"""The gRPC surface: check each request, find what it names, and hand the work on."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

from pydantic import TypeAdapter, ValidationError
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Scope
from hearthbeat.ingest.v1.ingest_pb2 import GetDevicesRequest, GetHubRequest, ListGapsRequest
from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceServicer
from hearthbeat_chassis.errors import INVALID, NOT_FOUND, parse
from hearthbeat_chassis.ids import new_id
from hearthbeat_chassis.times import from_timestamp, to_timestamp
from hearthbeat_liveness import (
    checkpoints,
    connector_route,
    effects,
    own_things,
    pairing,
    phones,
    render,
    replacements,
    tables,
)
from hearthbeat_liveness.core import attention, evidence, inventory
from hearthbeat_liveness.core.jobs import is_addressed, standing_for
from hearthbeat_liveness.core.route import NODE_LEFT, troubles
from hearthbeat_liveness.core.thing import HUB, OF_THE_HUB, Thing, node_of
from hearthbeat_liveness.direct_requests import DirectRequest
from hearthbeat_liveness.errors import INVALID_VALUE, UNSUPPORTED_FIELD
from hearthbeat_liveness.readings import packer, queries
from hearthbeat_liveness.store import rooms, routes, things
from hearthbeat_liveness.store.home import Home, Store, revision_of, zone_of
from hearthbeat_model.connectors import LONGEST_POLL, Answer, Declaration, Operation, Push
from hearthbeat_model.document import Name, is_id
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.run import ActionResult
from hearthbeat_model.thing_messages import LONGEST_PAIRING
from hearthbeat_model.variables import Variable, VariablePatch
from hearthbeat_model.wanted_state import Order, Set, WantedState, can_fade, misfit
from hearthbeat_records import history, scope

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub

# Far past any routine's wait. A hub with a wrong clock may ask for any date at all.
LONGEST_EFFECT = timedelta(days=1)

_NAME: TypeAdapter[str] = TypeAdapter(Name)
_SET: TypeAdapter[WantedState] = TypeAdapter(Set)
_OPERATION: TypeAdapter[Operation] = TypeAdapter(Operation)

_Value = TypeVar("_Value")
_Found = TypeVar("_Found", Thing, pb.Room)


def _valid(field: str, validate: Callable[[str], _Value], given: str) -> _Value:
    try:
        return validate(given)
    except ValidationError as error:
        raise INVALID(field, why=error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _id(given: str, what: str = "property") -> str:
    if not is_id(given):
        raise NOT_FOUND(what=what)
    return given


def _route(connector_id: str) -> str:
    return _id(connector_id, "connector")


async def _still_there(home: Home, thing_id: str) -> Thing:
    if found := await things.get(home.connection, thing_id):
        return found
    raise NOT_FOUND(what="endpoint")


async def _rendered(home: Home, thing_id: str) -> pb.Endpoint:
    return render.thing(await _still_there(home, thing_id), home.zone, home.now)


class Liveness(LivenessServiceServicer):
    def __init__(
        self, store: Store, ingest: "IngestServiceAsyncStub", retention: timedelta
    ) -> None:
        self._retention = retention
        self._store = store
        self._ingest = ingest

    async def CreateRoom(self, request: pb.CreateRoomRequest, _: object) -> pb.CreateRoomResponse:
        name = _valid("name", _NAME.validate_python, request.name)
        async with self._store.home(_id(request.property_id)) as home:
            id = _id(request.id or new_id("room"), "room")
            room = await rooms.get(home.connection, id)
            if room is None or room.property_id != home.id:
                [room] = await rooms.add(home, {id: name})
        return pb.CreateRoomResponse(room=room)

    async def GetRoom(self, request: pb.GetRoomRequest, _: object) -> pb.GetRoomResponse:
        room = await self._find(rooms.get, "room", request.scope, request.id)
        return pb.GetRoomResponse(room=room)

    async def ListRooms(self, request: pb.ListRoomsRequest, _: object) -> pb.ListRoomsResponse:
        async with self._store.read() as connection:
            items, token = await rooms.page_of(connection, _id(request.property_id), request.page)
        return pb.ListRoomsResponse(items=items, next_page_token=token)

    async def UpdateRoom(self, request: pb.UpdateRoomRequest, _: object) -> pb.UpdateRoomResponse:
        room = await self._find(rooms.get, "room", request.scope, request.id)
        room.name = _valid("name", _NAME.validate_python, request.name)
        async with self._store.home(room.property_id) as home:
            await rooms.rename(home, room.id, room.name)
        return pb.UpdateRoomResponse(room=room)

    async def DeleteRoom(self, request: pb.DeleteRoomRequest, _: object) -> pb.DeleteRoomResponse:
        room = await self._find(rooms.get, "room", request.scope, request.id)
        async with self._store.home(room.property_id) as home:
            await rooms.remove(home, room.id)
        return pb.DeleteRoomResponse()

    async def GetEndpoint(
        self, request: pb.GetEndpointRequest, _: object
    ) -> pb.GetEndpointResponse:
        thing = await self._thing(request.scope, request.id)
        async with self._store.read() as connection:
            zone = await zone_of(connection, thing.home_id)
        return pb.GetEndpointResponse(endpoint=render.thing(thing, zone, self._store.now()))

    async def ListEndpoints(
        self, request: pb.ListEndpointsRequest, _: object
    ) -> pb.ListEndpointsResponse:
        home_id, now = _id(request.property_id), self._store.now()
        route = _route(request.connector_id) if request.HasField("connector_id") else None
        async with self._store.read() as connection:
            zone = await zone_of(connection, home_id)
            found, token = await things.page_of(connection, home_id, route, request.page)
        items = [render.thing(thing, zone, now) for thing in found]
        return pb.ListEndpointsResponse(items=items, next_page_token=token)

    async def UpdateEndpoint(
        self, request: pb.UpdateEndpointRequest, _: object
    ) -> pb.UpdateEndpointResponse:
        found = await self._thing(request.scope, request.id)
        async with self._store.home(found.home_id) as home:
            before = after = await _still_there(home, found.id)
            if request.HasField("name"):
                name = _valid("name", _NAME.validate_python, request.name)
                after = replace(after, name=name, named_by_household=True)
            if request.HasField("room_id"):
                own = {room.id for room in await rooms.of_home(home.connection, home.id)}
                if request.room_id and request.room_id not in own:
                    raise INVALID("roomId", why="must be the id of a room in this home, or null")
                after = replace(after, room_id=request.room_id or None)
            if request.HasField("on_wall_switch"):
                after = replace(after, on_wall_switch=request.on_wall_switch)
            if request.HasField("enabled"):
                after = evidence.switched(after, request.enabled, home.now)
            if after != before:
                await things.save(home, [after], [after.id])
                home.rearranged = True
        return pb.UpdateEndpointResponse(endpoint=render.thing(after, home.zone, home.now))

    async def DeleteEndpoint(
        self, request: pb.DeleteEndpointRequest, _: object
    ) -> pb.DeleteEndpointResponse:
        thing = await self._thing(request.scope, request.id)
        async with self._store.home(thing.home_id) as home:
            await things.erase_history(home, [thing.id])
            await packer.erase(home, [thing.id])
            await things.save(home, [inventory.forgotten(thing, home.now)])
            if thing.traits.own:
                await own_things.remove(home, thing)
            home.rearranged = True
        return pb.DeleteEndpointResponse()

    async def GetEndpointHistory(
        self, request: pb.GetEndpointHistoryRequest, _: object
    ) -> pb.GetEndpointHistoryResponse:
        thing, now = await self._thing(request.scope, request.id), self._store.now()
        since = history.window_start(request.since, now)
        gaps = (await self._ingest.ListGaps(ListGapsRequest(since=to_timestamp(since)))).gaps
        async with self._store.read() as connection:
            found = await history.read(
                connection, tables.status_changes, thing.id, request.page, since, now, gaps
            )
        return pb.GetEndpointHistoryResponse(history=found)

    async def GetReadings(
        self, request: pb.GetReadingsRequest, _: object
    ) -> pb.GetReadingsResponse:
        thing = await self._thing(request.scope, request.id)
        found = await queries.answer(self._store, self._ingest, thing, request, self._retention)
        return pb.GetReadingsResponse(readings_json=found.decode())

    async def ListReadingFields(
        self, request: pb.ListReadingFieldsRequest, _: object
    ) -> pb.ListReadingFieldsResponse:
        thing = await self._thing(request.scope, request.id)
        return pb.ListReadingFieldsResponse(fields=await queries.fields_of(self._store, thing))

    async def CreateVariable(
        self, request: pb.CreateVariableRequest, _: object
    ) -> pb.CreateVariableResponse:
        name = _valid("name", _NAME.validate_python, request.name)
        variable = parse(Variable, request.variable_json)
        async with self._store.home(_id(request.property_id)) as home:
            id = _id(request.id or new_id("thing"), "variable")
            if not await things.count(home, tables.things.c.id == id):
                await own_things.add_variable(home, id, name, variable)
            return pb.CreateVariableResponse(endpoint=await _rendered(home, id))

    async def UpdateVariable(
        self, request: pb.UpdateVariableRequest, _: object
    ) -> pb.UpdateVariableResponse:
        found = await self._find(things.get, "variable", request.scope, request.id)
        patch = parse(VariablePatch, request.patch_json)
        async with self._store.home(found.home_id) as home:
            await own_things.change_variable(home, await _still_there(home, found.id), patch)
            return pb.UpdateVariableResponse(endpoint=await _rendered(home, found.id))

    async def CreatePerson(
        self, request: pb.CreatePersonRequest, _: object
    ) -> pb.CreatePersonResponse:
        name = _valid("name", _NAME.validate_python, request.name)
        async with self._store.home(_id(request.property_id)) as home:
            id = _id(request.id or new_id("thing"), "person")
            if not await things.count(home, tables.things.c.id == id):
                await own_things.add_person(home, id, name, request.changes)
            return pb.CreatePersonResponse(endpoint=await _rendered(home, id))

    async def UpdatePerson(
        self, request: pb.UpdatePersonRequest, _: object
    ) -> pb.UpdatePersonResponse:
        found = await self._find(things.get, "person", request.scope, request.id)
        async with self._store.home(found.home_id) as home:
            person = await _still_there(home, found.id)
            await own_things.change_person(home, person, request.changes)
            return pb.UpdatePersonResponse(endpoint=await _rendered(home, found.id))

    async def FindPhone(self, request: pb.FindPhoneRequest, _: object) -> pb.FindPhoneResponse:
        return await phones.find(self._store, _id(request.phone_hash, "phone"))

    async def ReportSighting(
        self, request: pb.ReportSightingRequest, _: object
    ) -> pb.ReportSightingResponse:
        await phones.report(self._store, _id(request.phone_hash, "phone"), request.sighting)
        return pb.ReportSightingResponse()

    async def ListAttention(
        self, request: pb.ListAttentionRequest, _: object
    ) -> pb.ListAttentionResponse:
        home_id, now = _id(request.property_id), self._store.now()
        async with self._store.read() as connection:
            present = await things.of_home(connection, home_id, things.PRESENT)
            its_routes = await routes.of_home(connection, home_id)
        found = [concern for thing in present for concern in attention.of_thing(thing, now)]
        hub_is_offline = any(route.id == HUB and route.offline_since for route in its_routes)
        troubled = [route for route in its_routes if troubles(route, now)]
        if of_nodes := {id: route for route in troubled if (id := node_of(route.id))}:
            for node in (await self._ingest.GetDevices(GetDevicesRequest(ids=of_nodes))).items:
                if node.property_id == home_id:
                    found += attention.of_device(of_nodes[node.id], node.id, node.name, now)
        for route in (route for route in troubled if not node_of(route.id)):
            if route.id.startswith(OF_THE_HUB) and hub_is_offline:
                continue
            if route.id == HUB or route.id.startswith(OF_THE_HUB):
                hub = (await self._ingest.GetHub(GetHubRequest(property_id=home_id))).device
                found += attention.of_device(route, hub.id, hub.name, now)
            else:
                found += attention.of_connector(route, present, now)
        return pb.ListAttentionResponse(items=map(render.attention, found))

    async def RefreshEndpoint(
        self, request: pb.RefreshEndpointRequest, _: object
    ) -> pb.RefreshEndpointResponse:
        thing = await self._thing(request.scope, request.id)
        asking = self._asking(thing.home_id)
        members = await asking.at(thing.traits.members if thing.enabled else ())
        for verdict in await asking.refresh([thing, *members]):
            if verdict.id == thing.id:
                return pb.RefreshEndpointResponse(endpoint=verdict)
        raise NOT_FOUND(what="endpoint")

    async def RefreshProperty(
        self, request: pb.RefreshPropertyRequest, _: object
    ) -> pb.RefreshPropertyResponse:
        home_id = _id(request.property_id)
        async with self._store.read() as connection:
            targets = await things.of_home(connection, home_id, things.PRESENT)
        return pb.RefreshPropertyResponse(items=await self._asking(home_id).refresh(targets))

    async def CommandEndpoint(
        self, request: pb.CommandEndpointRequest, _: object
    ) -> pb.CommandEndpointResponse:
        thing = await self._thing(request.scope, request.id)
        order = _order(request)
        for name, value in order.set.items():
            if name not in thing.traits.fields:
                offered = ", ".join(thing.traits.fields) or "nothing"
                raise UNSUPPORTED_FIELD(f"set.{name}", name=name, offered=offered)
            if takes := misfit(name, value, thing.traits.limits.get(name)):
                raise INVALID_VALUE(f"set.{name}", name=name, takes=takes)
        asking = self._asking(thing.home_id)
        [outcome] = await asking.command(thing.id, [thing], order, request.idempotency_key)
        # A released node's things are about to be erased, and the answer must not depend on when.
        if (outcome.result, outcome.reason) == (ActionResult.FAILED, NODE_LEFT):
            raise NOT_FOUND(what="endpoint")
        return pb.CommandEndpointResponse(outcome=outcome)

    async def CommandGroup(
        self, request: pb.CommandGroupRequest, _: object
    ) -> pb.CommandGroupResponse:
        where = [things.PRESENT, tables.things.c.enabled]
        if request.HasField("room_id"):
            room = await self._find(rooms.get, "room", request.scope, request.room_id)
            home_id, group_id = room.property_id, room.id
            where.append(tables.things.c.room_id == room.id)
        else:
            home_id = group_id = _id(request.property_id)
            scope.require(request.scope, home_id, "property")
        order = _order(request)
        if VALUE in order.set:
            raise INVALID(f"set.{VALUE}", why="can be set on only one variable at a time")
        async with self._store.read() as connection:
            named = await things.of_home(connection, home_id, *where)
        asking = self._asking(home_id)
        members = await asking.at(list({a for thing in named for a in thing.traits.members}))
        targets = [it for it in standing_for(named, members) if is_addressed(it, order.set)]
        items = await asking.command(group_id, targets, order, request.idempotency_key)
        return pb.CommandGroupResponse(items=items)

    async def Pair(self, request: pb.PairRequest, _: object) -> pb.PairResponse:
        if not 0 <= request.seconds <= LONGEST_PAIRING:
            raise INVALID("seconds", why=f"must be from 0 to {LONGEST_PAIRING}")
        home_id = _id(request.property_id)
        return await pairing.ask(self._store, self._ingest, home_id, request.seconds)

    async def GetHome(self, request: pb.GetHomeRequest, _: object) -> pb.GetHomeResponse:
        home_id, now = _id(request.property_id), self._store.now()
        async with self._store.read() as connection:
            zone = await zone_of(connection, home_id)
            wanted = [things.PRESENT, *([things.AILING] if request.ailing_only else [])]
            while True:
                revision = await revision_of(connection, home_id)
                its_rooms = await rooms.of_home(connection, home_id)
                listed = await things.of_home(connection, home_id, *wanted)
                replaced = (
                    [] if request.ailing_only else await replacements.of_home(connection, home_id)
                )
                if revision == await revision_of(connection, home_id):
                    break
        rendered = [render.thing(thing, zone, now) for thing in listed]
        return pb.GetHomeResponse(
            revision=revision, rooms=its_rooms, endpoints=rendered, replacements=replaced
        )

    async def ReplaceEndpoint(
        self, request: pb.ReplaceEndpointRequest, _: object
    ) -> pb.ReplaceEndpointResponse:
        _id(request.id, "endpoint")
        new = await self._thing(request.scope, request.with_id)
        async with self._store.home(new.home_id) as home:
            await replacements.replace_thing(home, await _still_there(home, new.id), request)
        return pb.ReplaceEndpointResponse()

    async def StartEffect(
        self, request: pb.StartEffectRequest, _: object
    ) -> pb.StartEffectResponse:
        operation = _valid("operation", _OPERATION.validate_json, request.operation_json)
        effect_id, thing_id = _id(request.id, "effect"), _id(request.endpoint_id, "endpoint")
        latest = (self._store.now() + LONGEST_EFFECT).timestamp()
        request.deadline.seconds = min(max(request.deadline.seconds, 0), int(latest))
        deadline = from_timestamp(request.deadline)
        home_id = _id(request.property_id)
        await effects.start(
            self._store, self._ingest, home_id, effect_id, thing_id, operation, deadline
        )
        return pb.StartEffectResponse()

    async def DeclareEndpoints(
        self, request: pb.DeclareEndpointsRequest, _: object
    ) -> pb.DeclareEndpointsResponse:
        declaration = parse(Declaration, request.declaration_json)
        route = _route(request.connector_id)
        own = (things.PRESENT, tables.things.c.route == route)
        async with self._store.home(_id(request.property_id)) as home:
            await connector_route.declare(home, route, declaration)
            declared = await things.of_home(home.connection, home.id, *own)
        items = [render.thing(thing, home.zone, home.now) for thing in declared]
        return pb.DeclareEndpointsResponse(items=items)

    async def PushStates(self, request: pb.PushStatesRequest, _: object) -> pb.PushStatesResponse:
        pushed, route = parse(Push, request.push_json), _route(request.connector_id)
        async with self._store.home(_id(request.property_id)) as home:
            unknown = await connector_route.push(home, route, pushed)
        return pb.PushStatesResponse(unknown_addresses=unknown)

    async def TakeJobs(self, request: pb.TakeJobsRequest, _: object) -> pb.TakeJobsResponse:
        longest = LONGEST_POLL.seconds
        if not 0 <= request.wait_seconds <= longest:
            raise INVALID("waitSeconds", why=f"must be from 0 to {longest}")
        home_id, route = _id(request.property_id), _route(request.connector_id)
        wait = timedelta(seconds=request.wait_seconds)
        taken = await connector_route.take(self._store, home_id, route, wait)
        return pb.TakeJobsResponse(items_json=[job.model_dump_json() for job in taken])

    async def CheckIn(self, request: pb.CheckInRequest, _: object) -> pb.CheckInResponse:
        await checkpoints.gateway_checks_in(self._store)
        return pb.CheckInResponse()

    async def AnswerJob(self, request: pb.AnswerJobRequest, _: object) -> pb.AnswerJobResponse:
        answer, route = parse(Answer, request.answer_json), _route(request.connector_id)
        async with self._store.home(_id(request.property_id)) as home:
            await connector_route.answer(home, route, _id(request.job_id, "job"), answer)
        return pb.AnswerJobResponse()

    async def RemoveConnector(
        self, request: pb.RemoveConnectorRequest, _: object
    ) -> pb.RemoveConnectorResponse:
        async with self._store.home(_id(request.property_id)) as home:
            await connector_route.remove(home, _route(request.connector_id))
        return pb.RemoveConnectorResponse()

    def _asking(self, home_id: str) -> DirectRequest:
        return DirectRequest(self._store, self._ingest, home_id)

    async def _thing(self, allowed: Scope, thing_id: str) -> Thing:
        return await self._find(things.get, "endpoint", allowed, thing_id)

    async def _find(
        self,
        get: Callable[[AsyncConnection, str], Awaitable[_Found | None]],
        what: str,
        allowed: Scope,
        given_id: str,
    ) -> _Found:
        async with self._store.read() as connection:
            found = await get(connection, _id(given_id, what))
        if found is None:
            raise NOT_FOUND(what=what)
        scope.require(allowed, found.home_id, what)
        return found


def _order(request: pb.CommandEndpointRequest | pb.CommandGroupRequest) -> Order:
    wanted = _valid("set", _SET.validate_json, request.set_json)
    seconds = request.transition_seconds if request.HasField("transition_seconds") else None
    return Order(set=wanted, transition_seconds=seconds if can_fade(wanted) else None)
