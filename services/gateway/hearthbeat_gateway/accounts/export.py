"""The export of all that the platform holds about one account.

It has the API's own shapes, and is read a page at a time while it is being sent.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp
from pydantic import BaseModel
from pydantic_core import from_json

from hearthbeat.common.v1.common_pb2 import Page, Scope
from hearthbeat.ingest.v1 import ingest_pb2 as ingest
from hearthbeat.liveness.v1 import liveness_pb2 as liveness
from hearthbeat.routines.v1 import routines_pb2 as routines
from hearthbeat_chassis import paging
from hearthbeat_chassis.errors import Problem, ProblemKind
from hearthbeat_gateway.audit import store as audit
from hearthbeat_gateway.documents import User
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.store import (
    apps,
    homes,
    identities,
    inbox,
    invitations,
    members,
    own_targets,
    tokens,
)
from hearthbeat_gateway.web.handler import GatewayParts
from hearthbeat_gateway.web.json_stream import StreamedObject
from hearthbeat_gateway.web.proto_json import render
from hearthbeat_model.past_readings import MOST_ITEMS

_Items = AsyncIterator[Any]
_Read = Callable[[Page], Awaitable[Message | BaseModel]]
_EVER = Timestamp(seconds=1)


def of(parts: GatewayParts, user: User, now: datetime) -> StreamedObject:
    database, id = parts.database, user.id
    return StreamedObject(
        exportedAt=now,
        account=user,
        signIns=_all(lambda page: tokens.sign_ins(database, id, "", page, now)),
        apiTokens=_all(lambda page: tokens.api_tokens(database, id, page, now)),
        identities=_all(partial(identities.page, database, id)),
        audit=_all(lambda page: audit.page(database, page, audit.COLUMN.user_id == id)),
        homes=_homes(parts, user, now),
    )


async def _homes(parts: GatewayParts, user: User, now: datetime) -> _Items:
    """Homes are listed one at a time, so a home whose role is lost meanwhile is not exported."""
    as_member = user.model_copy(update={"staff": False})
    async for shown in _all(partial(homes.page, parts.database, as_member), size=1):
        home = _Home(parts, shown["id"], user.id)
        targets = await own_targets.of(parts.database, parts.sealer, home.id, user.id)
        contents = home.whole(now) if shown["role"] == Role.OWNER else home.their_part()
        yield StreamedObject(shown | {"ownTargets": targets} | contents)


@dataclass(frozen=True)
class _Home:
    parts: GatewayParts
    id: str
    user_id: str

    @property
    def scope(self) -> Scope:
        return Scope(permitted_property_ids=[self.id])

    def whole(self, now: datetime) -> StreamedObject:
        database, id = self.parts.database, self.id
        rooms = partial(liveness.ListRoomsRequest, property_id=id)
        return StreamedObject(
            members=_all(partial(members.page, database, id)),
            invitations=_all(lambda page: invitations.page(database, id, page, now)),
            connectors=_all(partial(apps.installed_in, database, id)),
            rooms=_all(lambda page: self.parts.peers.liveness.ListRooms(rooms(page=page))),
            devices=self._devices(),
            endpoints=self._things(lambda _: True),
            routines=self._routines(),
            notifications=self._notifications(),
            audit=_all(lambda page: audit.page(database, page, audit.COLUMN.home_id == id)),
        )

    def their_part(self) -> StreamedObject:
        """What a user gets of a home that they do not own: their person and their notifications."""
        return StreamedObject(
            endpoints=self._things(lambda it: (it["person"] or {}).get("userId") == self.user_id),
            notifications=self._notifications(),
        )

    def _notifications(self) -> _Items:
        return _all(lambda page: inbox.page(self.parts.database, self.id, page, self.user_id))

    async def _devices(self) -> _Items:
        peer = self.parts.peers.ingest
        listing = ingest.ListDevicesRequest(property_id=self.id)
        async for device in _pages_of(peer.ListDevices, listing):
            history = ingest.GetDeviceHistoryRequest(scope=self.scope, id=device["id"], since=_EVER)
            yield StreamedObject(device, history=_pages_of(peer.GetDeviceHistory, history))

    async def _things(self, is_wanted: Callable[[Any], bool]) -> _Items:
        peer = self.parts.peers.liveness
        listing = liveness.ListEndpointsRequest(property_id=self.id)
        async for thing in _pages_of(peer.ListEndpoints, listing):
            if is_wanted(thing):
                id, scope = thing["id"], self.scope
                history = liveness.GetEndpointHistoryRequest(scope=scope, id=id, since=_EVER)
                yield StreamedObject(
                    thing,
                    history=_pages_of(peer.GetEndpointHistory, history),
                    pastReadings=self._readings(id),
                )

    async def _readings(self, thing_id: str) -> _Items:
        peer, scope = self.parts.peers.liveness, self.scope
        with _unless_deleted():
            listing = liveness.ListReadingFieldsRequest(scope=scope, id=thing_id)
            for field in (await peer.ListReadingFields(listing)).fields:
                asked = liveness.GetReadingsRequest(
                    scope=scope, id=thing_id, field=field, since=_EVER
                )
                yield StreamedObject(
                    field=field, items=_pages_of(peer.GetReadings, asked, MOST_ITEMS)
                )

    async def _routines(self) -> _Items:
        peer = self.parts.peers.routines
        listing = routines.ListRoutinesRequest(property_id=self.id)
        async for routine in _pages_of(peer.ListRoutines, listing):
            runs = routines.ListRunsRequest(scope=self.scope, routine_id=routine["id"])
            yield StreamedObject(routine, runs=_pages_of(peer.ListRuns, runs))


def _pages_of(
    call: Callable[[Any], Awaitable[Message]], request: Any, size: int = paging.MAX_SIZE
) -> _Items:
    def read(page: Page) -> Awaitable[Message]:
        request.page.CopyFrom(page)
        return call(request)

    return _all(read, size)


async def _all(read: _Read, size: int = paging.MAX_SIZE) -> _Items:
    token = ""
    with _unless_deleted():
        while True:
            found = await read(Page(size=size, token=token))
            page = _as_json(found)
            for item in page["items"]:
                yield item
            if not (token := page["nextPageToken"]):
                return


def _as_json(page: Message | BaseModel) -> Any:
    if isinstance(page, liveness.GetReadingsResponse):
        return from_json(page.readings_json)
    return from_json(render(page) if isinstance(page, Message) else page.model_dump_json())


@contextmanager
def _unless_deleted() -> Iterator[None]:
    """A resource that is deleted meanwhile only ends its own list. Other errors end the export."""
    try:
        yield
    except Problem as problem:
        if problem.kind is not ProblemKind.NOT_FOUND:
            raise
