"""What needs attention, the inbox, where notifications are sent, and the event stream."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated

from pydantic import Field, StringConstraints, ValidationError, WrapValidator
from sse_starlette import EventSourceResponse

from hearthbeat.gateway.v1.events_pb2 import AttentionList, Inbox
from hearthbeat.ingest.v1 import ingest_pb2 as ingest
from hearthbeat.liveness.v1 import liveness_pb2 as liveness
from hearthbeat.routines.v1 import routines_pb2 as routines
from hearthbeat_chassis import times
from hearthbeat_chassis.errors import INVALID, Problem, ProblemKind
from hearthbeat_gateway import access, attention
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.errors import UNKNOWN_MEMBER
from hearthbeat_gateway.notifications import apprise_client
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.store import inbox, members, targets
from hearthbeat_gateway.web.handler import Call, Handlers, Paged
from hearthbeat_model.document import Document, Id

MAX_TARGETS = 20
# A client that reads nothing of its event stream for this long is taken to be gone.
SEND_TIMEOUT_SECONDS = 30

handlers = Handlers()

TargetUrl = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]


def _without_quoting(given: object, read: Callable[[object], object]) -> object:
    """Replace Pydantic's error, whose path would quote a key of the map: a secret URL."""
    try:
        return read(given)
    except ValidationError:
        raise ValueError(f"must give a user's id for each of up to {MAX_TARGETS} URLs") from None


_UNQUOTED = WrapValidator(_without_quoting)


class TargetUrls(Document):
    urls: tuple[TargetUrl, ...] = Field(
        max_length=MAX_TARGETS, description="Apprise URLs. A masked one keeps that target."
    )
    user_ids: Annotated[dict[TargetUrl, Id], Field(max_length=MAX_TARGETS), _UNQUOTED] | None = (
        Field(
            None,
            description="The member whose own each URL is. If left out, kept targets keep theirs.",
        )
    )


class Targets(Document):
    urls: Sequence[str] = Field(description="Masked, since they hold secrets.")
    failing: Sequence[str] = Field(description="Those whose latest delivery failed.")
    user_ids: Mapping[str, str] = Field(
        default_factory=dict,
        description="By masked URL, of those that are one member's own. Absent if none is.",
        exclude_if=lambda ids: not ids,
    )


@handlers.add("GET /properties/{propertyId}/attention")
async def list_attention(call: Call[UserCaller], query: Paged) -> AttentionList:
    """List what needs attention now, worst first.

    It is one page, whatever the `pageSize`. If a service is away the answer is 503, never a part.
    """
    peers, id = call.peers, call.home_id
    hub, of_devices, of_things, of_routines = await asyncio.gather(
        peers.ingest.GetHub(ingest.GetHubRequest(property_id=id)),
        peers.ingest.ListAttention(ingest.ListAttentionRequest(property_id=id)),
        peers.liveness.ListAttention(liveness.ListAttentionRequest(property_id=id)),
        peers.routines.ListAttention(routines.ListAttentionRequest(property_id=id)),
    )
    items = attention.merged(hub.device, of_devices.items, of_things.items, of_routines.items)
    return AttentionList(items=items)


@handlers.add("GET /properties/{propertyId}/notifications")
async def list_notifications(call: Call[UserCaller], query: Paged) -> Inbox:
    """List a home's notifications, newest first, without those that are only for others."""
    return await inbox.page(call.database, call.home_id, query.page, call.caller.user.id)


@handlers.add("GET /properties/{propertyId}/notification-targets")
async def get_targets(call: Call[UserCaller]) -> Targets:
    """Read where a home's notifications are sent."""
    return _shown(await targets.of(call.database, call.home_id))


@handlers.add("PUT /properties/{propertyId}/notification-targets")
async def put_targets(call: Call[UserCaller], body: TargetUrls) -> Targets:
    """Replace where a home's notifications are sent."""
    before = await targets.of(call.database, call.home_id)
    kept = {each.masked: each.url for each in before}
    for index, url in enumerate(body.urls):
        if url not in kept and not await asyncio.to_thread(apprise_client.is_usable, url):
            why = "must be an Apprise URL, such as ntfys://HOST/TOPIC or jsons://HOST/PATH"
            raise INVALID(f"urls[{index}]", why=why)
    urls = [kept.get(url, url) for url in body.urls]
    users = None
    if body.user_ids is not None:
        users = {kept.get(url, url): id for url, id in body.user_ids.items()}
        if not users.keys() <= set(urls):
            raise INVALID("userIds", why="must have only keys that are among the urls")
        present = await members.ids(call.database, call.home_id)
        given = users.items() - {(each.url, each.user_id) for each in before}
        if any(id not in present for _, id in given):
            raise UNKNOWN_MEMBER("userIds")
    return _shown(await targets.replace(call.database, call.home_id, urls, users))


@handlers.add("GET /properties/{propertyId}/events")
async def stream_events(call: Call[UserCaller]) -> EventSourceResponse:
    """Follow a home's changes as server-sent events.

    `device`, `endpoint`, `run` and `notification` carry that resource, and `notification_removed`
    the id of one that was replaced or cleared. `home` and `routines` say that those lists have
    changed. `access` gives your new role, or null as the stream's last word.
    Nothing is replayed, so read the lists once the stream is open.
    """
    call.parts.feed.require_broker()
    authorization, home_id = call.request.headers["authorization"], call.home_id

    async def role_now() -> Role | None:
        try:
            caller = await access.identify_user(call.database, authorization, home_id, times.now())
        except Problem as problem:
            if problem.kind is ProblemKind.UNAUTHENTICATED:
                return None
            raise
        return caller.roles.get(home_id)

    role = call.caller.roles[home_id]
    events = call.parts.feed.stream(home_id, call.caller.user.id, role, role_now)
    return EventSourceResponse(events, sep="\n", send_timeout=SEND_TIMEOUT_SECONDS)


def _shown(found: Sequence[targets.Target]) -> Targets:
    return Targets(
        urls=[target.masked for target in found],
        failing=[target.masked for target in found if target.failing],
        user_ids={target.masked: target.user_id for target in found if target.user_id},
    )
