"""Where a member has a home's notifications sent for themselves."""

import asyncio
from collections.abc import Sequence
from http import HTTPStatus
from typing import Annotated

from pydantic import Field, StringConstraints

from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.accounts.errors import SERVICE_NOT_ALLOWED
from hearthbeat_gateway.documents import Listing
from hearthbeat_gateway.notifications import allowed_targets, apprise_client
from hearthbeat_gateway.store import own_targets
from hearthbeat_gateway.store.own_targets import OwnTarget
from hearthbeat_gateway.web.handler import Call, Handlers, Paged
from hearthbeat_model.document import Document

handlers = Handlers()


class NewTarget(Document):
    url: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)] = Field(
        description="An Apprise URL like one of the list's `allowed`, with no options after `?`."
    )


class OwnTargets(Listing[OwnTarget]):
    allowed: Sequence[str] = Field(description="A model URL for each service that may be used.")


@handlers.add("GET /properties/{propertyId}/members/me/targets")
async def list_own_targets(call: Call[UserCaller], query: Paged) -> OwnTargets:
    """List where you have this home's notifications sent. It is one page."""
    sealer, user_id = call.parts.sealer, call.caller.user.id
    items = await own_targets.of(call.database, sealer, call.home_id, user_id)
    return OwnTargets(items=items, next_page_token="", allowed=_examples(call))


@handlers.add("POST /properties/{propertyId}/members/me/targets", HTTPStatus.CREATED)
async def add_own_target(call: Call[UserCaller], body: NewTarget) -> OwnTarget:
    """Have this home's notifications sent to you, by a service that the operator allows."""
    services = call.parts.account_settings.notification_services
    if not services:
        raise SERVICE_NOT_ALLOWED("url", why="This platform's operator allows no service yet.")
    if not (
        allowed_targets.is_allowed(body.url, services)
        and await asyncio.to_thread(apprise_client.is_usable, body.url)
    ):
        why = f"must look like {' or '.join(_examples(call))}, with no options after a ?"
        raise SERVICE_NOT_ALLOWED("url", why=why)
    sealer, user_id = call.parts.sealer, call.caller.user.id
    return await own_targets.add(call.database, sealer, call.home_id, user_id, body.url)


@handlers.add("DELETE /properties/{propertyId}/members/me/targets/{targetId}")
async def remove_own_target(call: Call[UserCaller]) -> None:
    """Stop sending this home's notifications to one of your targets."""
    user_id = call.caller.user.id
    await own_targets.remove(call.database, call.home_id, user_id, call.id("targetId"))


def _examples(call: Call[UserCaller]) -> list[str]:
    return list(map(allowed_targets.example, call.parts.account_settings.notification_services))
