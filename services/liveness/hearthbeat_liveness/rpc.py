"""The gRPC surface: check each request, find what it names, and hand the work on."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

from pydantic import TypeAdapter
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Scope
from hearthbeat.ingest.v1.ingest_pb2 import ListGapsRequest
from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceServicer
from hearthbeat_chassis.errors import INVALID, NOT_FOUND, parse
from hearthbeat_chassis.ids import new_id
from hearthbeat_chassis.times import from_timestamp, to_timestamp
from hearthbeat_liveness import (
    attention_list,
    checkpoints,
    commands,
    connector_route,
    effects,
    own_things,
    pairing,
    phones,
    render,
    replacements,
    tables,
    thing_edits,
)
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.direct_requests import DirectRequest
from hearthbeat_liveness.readings import queries
from hearthbeat_liveness.request_checks import still_there, valid_field, valid_id, valid_name
from hearthbeat_liveness.store import rooms, things
from hearthbeat_liveness.store.home import Home, Store, revision_of, zone_of
from hearthbeat_model.connectors import LONGEST_POLL, Answer, Declaration, Operation, Push
from hearthbeat_model.thing_messages import LONGEST_PAIRING
from hearthbeat_model.variables import Variable, VariablePatch
from hearthbeat_records import history, scope

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub

# Far past any routine's wait. A hub with a wrong clock may ask for any date at all.
LONGEST_EFFECT = timedelta(days=1)

_OPERATION: TypeAdapter[Operation] = TypeAdapter(Operation)

_Found = TypeVar("_Found", Thing, pb.Room)


def _route(connector_id: str) -> str:
    return valid_id(connector_id, "connector")


async def _rendered(home: Home, thing_id: str) -> pb.Endpoint:
    return render.thing(await still_there(home, thing_id), home.zone, home.now)


class Liveness(LivenessServiceServicer):
    def __init__(
        self, store: Store, ingest: "IngestServiceAsyncStub", retention: timedelta
    ) -> None:
        self._retention = retention
        self._store = store
        self._ingest = ingest

    async def CreateRoom(self, request: pb.CreateRoomRequest, _: object) -> pb.CreateRoomResponse:
        name = valid_name(request.name)
        async with self._store.home(valid_id(request.property_id)) as home:
            id = valid_id(request.id or new_id("room"), "room")
            room = await rooms.get(home.connection, id)
            if room is None or room.property_id != home.id:
                [room] = await rooms.add(home, {id: name})
        return pb.CreateRoomResponse(room=room)

    async def GetRoom(self, request: pb.GetRoomRequest, _: object) -> pb.GetRoomResponse:
        room = await self._find(rooms.get, "room", request.scope, request.id)
        return pb.GetRoomResponse(room=room)

    async def ListRooms(self, request: pb.ListRoomsRequest, _: object) -> pb.ListRoomsResponse:
        async with self._store.read() as connection:
            items, token = await rooms.page_of(
                connection, valid_id(request.property_id), request.page
            )
        return pb.ListRoomsResponse(items=items, next_page_token=token)

    async def UpdateRoom(self, request: pb.UpdateRoomRequest, _: object) -> pb.UpdateRoomResponse:
        room = await self._find(rooms.get, "room", request.scope, request.id)
        room.name = valid_name(request.name)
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
        home_id, now = valid_id(request.property_id), self._store.now()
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
            after = await thing_edits.update(home, found.id, request)
        return pb.UpdateEndpointResponse(endpoint=render.thing(after, home.zone, home.now))

    async def DeleteEndpoint(
        self, request: pb.DeleteEndpointRequest, _: object
    ) -> pb.DeleteEndpointResponse:
        thing = await self._thing(request.scope, request.id)
        async with self._store.home(thing.home_id) as home:
            await thing_edits.delete(home, thing)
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
        name = valid_name(request.name)
        variable = parse(Variable, request.variable_json)
        async with self._store.home(valid_id(request.property_id)) as home:
            id = valid_id(request.id or new_id("thing"), "variable")
            if not await things.count(home, tables.things.c.id == id):
                await own_things.add_variable(home, id, name, variable)
            return pb.CreateVariableResponse(endpoint=await _rendered(home, id))

    async def UpdateVariable(
        self, request: pb.UpdateVariableRequest, _: object
    ) -> pb.UpdateVariableResponse:
        found = await self._find(things.get, "variable", request.scope, request.id)
        patch = parse(VariablePatch, request.patch_json)
        async with self._store.home(found.home_id) as home:
            await own_things.change_variable(home, await still_there(home, found.id), patch)
            return pb.UpdateVariableResponse(endpoint=await _rendered(home, found.id))

    async def CreatePerson(
        self, request: pb.CreatePersonRequest, _: object
    ) -> pb.CreatePersonResponse:
        name = valid_name(request.name)
        async with self._store.home(valid_id(request.property_id)) as home:
            id = valid_id(request.id or new_id("thing"), "person")
            if not await things.count(home, tables.things.c.id == id):
                await own_things.add_person(home, id, name, request.changes)
            return pb.CreatePersonResponse(endpoint=await _rendered(home, id))

    async def UpdatePerson(
        self, request: pb.UpdatePersonRequest, _: object
    ) -> pb.UpdatePersonResponse:
        found = await self._find(things.get, "person", request.scope, request.id)
        async with self._store.home(found.home_id) as home:
            person = await still_there(home, found.id)
            await own_things.change_person(home, person, request.changes)
            return pb.UpdatePersonResponse(endpoint=await _rendered(home, found.id))

    async def FindPhone(self, request: pb.FindPhoneRequest, _: object) -> pb.FindPhoneResponse:
        return await phones.find(self._store, valid_id(request.phone_hash, "phone"))

    async def ReportSighting(
        self, request: pb.ReportSightingRequest, _: object
    ) -> pb.ReportSightingResponse:
        await phones.report(self._store, valid_id(request.phone_hash, "phone"), request.sighting)
        return pb.ReportSightingResponse()

    async def ListAttention(
        self, request: pb.ListAttentionRequest, _: object
    ) -> pb.ListAttentionResponse:
        found = await attention_list.of_home(
            self._store, self._ingest, valid_id(request.property_id)
        )
        return pb.ListAttentionResponse(items=map(render.attention, found))

    async def RefreshEndpoint(
        self, request: pb.RefreshEndpointRequest, _: object
    ) -> pb.RefreshEndpointResponse:
        thing = await self._thing(request.scope, request.id)
        direct = self._direct_request(thing.home_id)
        members = await direct.at(thing.traits.members if thing.enabled else ())
        for verdict in await direct.refresh([thing, *members]):
            if verdict.id == thing.id:
                return pb.RefreshEndpointResponse(endpoint=verdict)
        raise NOT_FOUND(what="thing")

    async def RefreshProperty(
        self, request: pb.RefreshPropertyRequest, _: object
    ) -> pb.RefreshPropertyResponse:
        home_id = valid_id(request.property_id)
        async with self._store.read() as connection:
            targets = await things.of_home(connection, home_id, things.PRESENT)
        return pb.RefreshPropertyResponse(
            items=await self._direct_request(home_id).refresh(targets)
        )

    async def CommandEndpoint(
        self, request: pb.CommandEndpointRequest, _: object
    ) -> pb.CommandEndpointResponse:
        thing = await self._thing(request.scope, request.id)
        outcome = await commands.to_thing(self._store, self._ingest, thing, request)
        return pb.CommandEndpointResponse(outcome=outcome)

    async def CommandGroup(
        self, request: pb.CommandGroupRequest, _: object
    ) -> pb.CommandGroupResponse:
        if request.HasField("room_id"):
            room = await self._find(rooms.get, "room", request.scope, request.room_id)
            home_id, room_id = room.property_id, room.id
        else:
            home_id, room_id = valid_id(request.property_id), None
            scope.require(request.scope, home_id, "home")
        items = await commands.to_group(self._store, self._ingest, home_id, room_id, request)
        return pb.CommandGroupResponse(items=items)

    async def Pair(self, request: pb.PairRequest, _: object) -> pb.PairResponse:
        if not 0 <= request.seconds <= LONGEST_PAIRING:
            raise INVALID("seconds", why=f"must be from 0 to {LONGEST_PAIRING}")
        home_id = valid_id(request.property_id)
        return await pairing.ask(self._store, self._ingest, home_id, request.seconds)

    async def GetHome(self, request: pb.GetHomeRequest, _: object) -> pb.GetHomeResponse:
        home_id, now = valid_id(request.property_id), self._store.now()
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
        valid_id(request.id, "thing")
        new = await self._thing(request.scope, request.with_id)
        async with self._store.home(new.home_id) as home:
            await replacements.replace_thing(home, await still_there(home, new.id), request)
        return pb.ReplaceEndpointResponse()

    async def StartEffect(
        self, request: pb.StartEffectRequest, _: object
    ) -> pb.StartEffectResponse:
        operation = valid_field("operation", _OPERATION.validate_json, request.operation_json)
        effect_id, thing_id = valid_id(request.id, "effect"), valid_id(request.endpoint_id, "thing")
        latest = (self._store.now() + LONGEST_EFFECT).timestamp()
        request.deadline.seconds = min(max(request.deadline.seconds, 0), int(latest))
        deadline = from_timestamp(request.deadline)
        home_id = valid_id(request.property_id)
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
        async with self._store.home(valid_id(request.property_id)) as home:
            await connector_route.declare(home, route, declaration)
            declared = await things.of_home(home.connection, home.id, *own)
        items = [render.thing(thing, home.zone, home.now) for thing in declared]
        return pb.DeclareEndpointsResponse(items=items)

    async def PushStates(self, request: pb.PushStatesRequest, _: object) -> pb.PushStatesResponse:
        pushed, route = parse(Push, request.push_json), _route(request.connector_id)
        async with self._store.home(valid_id(request.property_id)) as home:
            unknown = await connector_route.push(home, route, pushed)
        return pb.PushStatesResponse(unknown_addresses=unknown)

    async def TakeJobs(self, request: pb.TakeJobsRequest, _: object) -> pb.TakeJobsResponse:
        longest = LONGEST_POLL.seconds
        if not 0 <= request.wait_seconds <= longest:
            raise INVALID("waitSeconds", why=f"must be from 0 to {longest}")
        home_id, route = valid_id(request.property_id), _route(request.connector_id)
        wait = timedelta(seconds=request.wait_seconds)
        taken = await connector_route.take(self._store, home_id, route, wait)
        return pb.TakeJobsResponse(items_json=[job.model_dump_json() for job in taken])

    async def CheckIn(self, request: pb.CheckInRequest, _: object) -> pb.CheckInResponse:
        await checkpoints.gateway_checks_in(self._store)
        return pb.CheckInResponse()

    async def AnswerJob(self, request: pb.AnswerJobRequest, _: object) -> pb.AnswerJobResponse:
        answer, route = parse(Answer, request.answer_json), _route(request.connector_id)
        async with self._store.home(valid_id(request.property_id)) as home:
            await connector_route.answer(home, route, valid_id(request.job_id, "job"), answer)
        return pb.AnswerJobResponse()

    async def RemoveConnector(
        self, request: pb.RemoveConnectorRequest, _: object
    ) -> pb.RemoveConnectorResponse:
        async with self._store.home(valid_id(request.property_id)) as home:
            await connector_route.remove(home, _route(request.connector_id))
        return pb.RemoveConnectorResponse()

    def _direct_request(self, home_id: str) -> DirectRequest:
        return DirectRequest(self._store, self._ingest, home_id)

    async def _thing(self, allowed: Scope, thing_id: str) -> Thing:
        return await self._find(things.get, "thing", allowed, thing_id)

    async def _find(
        self,
        get: Callable[[AsyncConnection, str], Awaitable[_Found | None]],
        what: str,
        allowed: Scope,
        given_id: str,
    ) -> _Found:
        async with self._store.read() as connection:
            found = await get(connection, valid_id(given_id, what))
        if found is None:
            raise NOT_FOUND(what=what)
        home_id = found.home_id if isinstance(found, Thing) else found.property_id
        scope.require(allowed, home_id, what)
        return found
