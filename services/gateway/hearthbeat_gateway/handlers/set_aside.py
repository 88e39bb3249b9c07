"""Messages that a service could not handle."""

from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.web.handler import Call, Handlers, Paged

handlers = Handlers()


@handlers.add("GET /set-aside")
async def list_set_aside(call: Call[UserCaller], query: Paged) -> pb.ListSetAsideResponse:
    """List the messages that a service could not handle, oldest first."""
    return await call.peers.ingest.ListSetAside(pb.ListSetAsideRequest(page=query.page))


@handlers.add("POST /set-aside/{messageId}/replay")
async def replay_set_aside(call: Call[UserCaller]) -> pb.ReplaySetAsideResponse:
    """Offer a message to its service again, with the time that it first had."""
    return await call.peers.ingest.ReplaySetAside(pb.ReplaySetAsideRequest(id=call.id("messageId")))


@handlers.add("DELETE /set-aside/{messageId}")
async def discard_set_aside(call: Call[UserCaller]) -> None:
    """Forget a message that was set aside."""
    await call.peers.ingest.DiscardSetAside(pb.DiscardSetAsideRequest(id=call.id("messageId")))
