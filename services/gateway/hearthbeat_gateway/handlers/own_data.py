"""Exporting and erasing all that belongs to an account."""

import asyncio
from datetime import timedelta

from pydantic import Field
from starlette.responses import StreamingResponse

from hearthbeat.ingest.v1.ingest_pb2 import ListDevicesRequest
from hearthbeat.liveness.v1.liveness_pb2 import ListRoomsRequest
from hearthbeat.routines.v1.routines_pb2 import ListRoutinesRequest
from hearthbeat_chassis import times
from hearthbeat_gateway import rate_limits
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.accounts import export
from hearthbeat_gateway.documents import User
from hearthbeat_gateway.store import accounts, erasure
from hearthbeat_gateway.web import json_stream
from hearthbeat_gateway.web.answer import NO_STORE
from hearthbeat_gateway.web.handler import Call, Handlers
from hearthbeat_model.document import Document, Word

EXPORTS_PER_HOUR = 10
_HEADERS = NO_STORE | {"Content-Disposition": 'attachment; filename="hearthbeat-export.json"'}
_NO_HOME = "prp_none"

handlers = Handlers()


class OwnedHomes(Word):
    REFUSE = "refuse"
    DELETE = "delete"


class Erasure(Document):
    homes: OwnedHomes = Field(
        OwnedHomes.REFUSE,
        description="`delete` also deletes each home in which nobody else has a role.",
    )


@handlers.add("GET /users/me/export")
async def export_me(call: Call[UserCaller]) -> StreamingResponse:
    """Download your account, and all that is in the homes that you own, as one JSON document.

    If a service goes away meanwhile the connection is cut, so a whole document is a whole export.
    """
    return await _export(call, call.caller.user)


@handlers.add("GET /users/{userId}/export")
async def export_user(call: Call[UserCaller]) -> StreamingResponse:
    """Download a customer's export for them."""
    return await _export(call, await accounts.get(call.database, call.id("userId")))


@handlers.add("DELETE /users/me")
async def delete_me(call: Call[UserCaller], query: Erasure) -> None:
    """Erase your account from every service.

    Refused while you are the only owner of a home, unless `homes` says to delete it.
    """
    await _erase(call, call.caller.user.id, query)


@handlers.add("DELETE /users/{userId}")
async def delete_user(call: Call[UserCaller], query: Erasure) -> None:
    """Erase an account from every service, by the same rules as its holder would."""
    await _erase(call, call.id("userId"), query)


async def _erase(call: Call[UserCaller], user_id: str, query: Erasure) -> None:
    with_homes = query.homes is OwnedHomes.DELETE
    await erasure.erase(call.database, user_id, times.now(), with_homes=with_homes)


async def _export(call: Call[UserCaller], user: User) -> StreamingResponse:
    peers, now = call.peers, times.now()
    # Each service is tried before the answer begins, so that an outage still gives a problem.
    await asyncio.gather(
        peers.ingest.ListDevices(ListDevicesRequest(property_id=_NO_HOME)),
        peers.liveness.ListRooms(ListRoomsRequest(property_id=_NO_HOME)),
        peers.routines.ListRoutines(ListRoutinesRequest(property_id=_NO_HOME)),
    )
    limit = {f"exports of {user.id} by {call.caller.user.id}": EXPORTS_PER_HOUR}
    await rate_limits.spend(call.database, limit, timedelta(hours=1), "exports", now)
    chunks = json_stream.chunks(export.of(call.parts, user, now))
    return StreamingResponse(chunks, headers=_HEADERS, media_type="application/json")
