"""What needs attention, the inbox, where it is forwarded to, and the event stream."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, StringConstraints
from sse_starlette import EventSourceResponse

from hearthbeat.gateway.v1.events_pb2 import AttentionList, Inbox
from hearthbeat.ingest.v1 import ingest_pb2 as ingest
from hearthbeat.liveness.v1 import liveness_pb2 as liveness
from hearthbeat.routines.v1 import routines_pb2 as routines
from hearthbeat_chassis import times
from hearthbeat_chassis.errors import INVALID, Kind, Problem
from hearthbeat_gateway import access, attention, sending
from hearthbeat_gateway.access import Person
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.store import inbox, targets
from hearthbeat_gateway.web.route import Call, Paged, Routes
from hearthbeat_model.document import Document

MAX_TARGETS = 20
# A reader that takes nothing for this long is gone.
SEND_TIMEOUT_SECONDS = 30

routes = Routes()

Url = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]


class TargetUrls(Document):
    urls: tuple[Url, ...] = Field(
        max_length=MAX_TARGETS, description="Apprise URLs. A masked one keeps that target."
    )


class Targets(Document):
    urls: Sequence[str] = Field(description="Masked, since they hold secrets.")
    failing: Sequence[str] = Field(description="Those whose latest delivery failed.")


@routes.add("GET /properties/{propertyId}/attention")
async def list_attention(call: Call[Person], query: Paged) -> AttentionList:
    """List what needs attention now, worst first.

    It is one page, whatever the `pageSize`. If a service is away the answer is 503, never a part.
    """
    peers, id = call.peers, call.property_id
    hub, of_devices, of_things, of_routines = await asyncio.gather(
        peers.ingest.GetHub(ingest.GetHubRequest(property_id=id)),
        peers.ingest.ListAttention(ingest.ListAttentionRequest(property_id=id)),
        peers.liveness.ListAttention(liveness.ListAttentionRequest(property_id=id)),
        peers.routines.ListAttention(routines.ListAttentionRequest(property_id=id)),
    )
    items = attention.merged(hub.device, of_devices.items, of_things.items, of_routines.items)
    return AttentionList(items=items)


@routes.add("GET /properties/{propertyId}/notifications")
async def list_notifications(call: Call[Person], query: Paged) -> Inbox:
    """List a property's notifications, newest first."""
    return await inbox.page(call.database, call.property_id, query.page)


@routes.add("GET /properties/{propertyId}/notification-targets")
async def get_targets(call: Call[Person]) -> Targets:
    """Read where a property's notifications are sent."""
    return _shown(await targets.of(call.database, call.property_id))


@routes.add("PUT /properties/{propertyId}/notification-targets")
async def put_targets(call: Call[Person], body: TargetUrls) -> Targets:
    """Replace where a property's notifications are sent."""
    kept = {each.masked: each.url for each in await targets.of(call.database, call.property_id)}
    for index, url in enumerate(body.urls):
        if url not in kept and not await asyncio.to_thread(sending.is_usable, url):
            why = "must be an Apprise URL, such as ntfys://HOST/TOPIC or jsons://HOST/PATH"
            raise INVALID(f"urls[{index}]", why=why)
    urls = [kept.get(url, url) for url in body.urls]
    return _shown(await targets.replace(call.database, call.property_id, urls))


@routes.add("GET /properties/{propertyId}/events")
async def stream_events(call: Call[Person]) -> EventSourceResponse:
    """Follow a property's changes as server-sent events.

    `device`, `endpoint`, `run` and `notification` carry that resource. `home` and `routines` say
    that those lists have changed. `access` gives your new role, or null as the stream's last word.
    Nothing is replayed, so read the lists once the stream is open.
    """
    call.parts.feed.require_broker()
    authorization, property_id = call.request.headers["authorization"], call.property_id

    async def role_now() -> Role | None:
        try:
            caller = await access.person(call.database, authorization, property_id, times.now())
        except Problem as problem:
            if problem.kind is Kind.UNAUTHENTICATED:
                return None
            raise
        return caller.roles.get(property_id)

    events = call.parts.feed.stream(property_id, call.caller.roles[property_id], role_now)
    return EventSourceResponse(events, sep="\n", send_timeout=SEND_TIMEOUT_SECONDS)


def _shown(found: Sequence[targets.Target]) -> Targets:
    return Targets(
        urls=[target.masked for target in found],
        failing=[target.masked for target in found if target.failing],
    )
