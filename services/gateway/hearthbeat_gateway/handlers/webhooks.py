"""Webhooks, which send the fleet's events to the operator's own systems."""

from http import HTTPStatus

from hearthbeat_chassis import times
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.documents import Listing
from hearthbeat_gateway.web.handler import Call, Handlers, Paged
from hearthbeat_gateway.web.seed import Seed
from hearthbeat_gateway.webhooks import history, registry, signed_post
from hearthbeat_gateway.webhooks.documents import (
    Delivery,
    NewWebhook,
    Replayed,
    Selection,
    Webhook,
    WebhookPatch,
    WebhookWithSecret,
)

handlers = Handlers()


class PagedSelection(Paged, Selection):
    pass


def _secret(seed: Seed) -> str:
    return signed_post.secret_of(bytes.fromhex(seed.secret()))


@handlers.add("GET /webhooks")
async def list_webhooks(call: Call[UserCaller], query: Paged) -> Listing[Webhook]:
    """List the webhooks, oldest first."""
    return await registry.page(call.database, call.parts.sealer, query.page)


@handlers.add("POST /webhooks", HTTPStatus.CREATED)
async def create_webhook(call: Call[UserCaller], body: NewWebhook, seed: Seed) -> WebhookWithSecret:
    """Send the whole fleet's later events of these kinds to an address."""
    return await registry.create(
        call.database, call.parts.sealer, seed.id("whk"), _secret(seed), body, times.now()
    )


@handlers.add("GET /webhooks/{webhookId}")
async def get_webhook(call: Call[UserCaller]) -> Webhook:
    """Read a webhook, and how its deliveries are going."""
    return await registry.get(call.database, call.parts.sealer, call.id("webhookId"))


@handlers.add("PATCH /webhooks/{webhookId}")
async def update_webhook(call: Call[UserCaller], body: WebhookPatch) -> Webhook:
    """Change a webhook's address or kinds, or pause or resume it."""
    await registry.update(call.database, call.id("webhookId"), body, times.now())
    call.parts.webhooks_due.set()
    return await get_webhook(call)


@handlers.add("DELETE /webhooks/{webhookId}")
async def delete_webhook(call: Call[UserCaller]) -> None:
    """Delete a webhook, with the events that it has not yet delivered."""
    await registry.delete(call.database, call.id("webhookId"), times.now())
    call.parts.webhooks_due.set()


@handlers.add("POST /webhooks/{webhookId}/secret", HTTPStatus.CREATED)
async def replace_webhook_secret(call: Call[UserCaller]) -> WebhookWithSecret:
    """Give a webhook a new secret. For a day, requests are also signed with the one before."""
    webhook = await registry.replace_secret(
        call.database, call.parts.sealer, call.id("webhookId"), _secret(Seed()), times.now()
    )
    call.parts.webhooks_due.set()
    return webhook


@handlers.add("GET /webhooks/{webhookId}/deliveries")
async def list_deliveries(call: Call[UserCaller], query: PagedSelection) -> Listing[Delivery]:
    """List a webhook's events, newest first, each with the state of its delivery."""
    return await history.page(call.database, call.id("webhookId"), query.page, query)


@handlers.add("POST /webhooks/{webhookId}/replay")
async def replay_deliveries(call: Call[UserCaller], body: Selection) -> Replayed:
    """Send a webhook's kept events again, in order and with the same ids: all, or a selection."""
    count = await history.replay(call.database, call.id("webhookId"), body, times.now())
    call.parts.webhooks_due.set()
    return Replayed(count=count)


@handlers.add("POST /webhooks/{webhookId}/deliveries/{deliveryId}/replay")
async def replay_delivery(call: Call[UserCaller]) -> Delivery:
    """Send one event again, with the same id."""
    ids = call.id("webhookId"), call.id("deliveryId")
    delivery = await history.replay_one(call.database, *ids, times.now())
    call.parts.webhooks_due.set()
    return delivery


@handlers.add("POST /webhooks/{webhookId}/deliveries/{deliveryId}/skip")
async def skip_delivery(call: Call[UserCaller]) -> Delivery:
    """Give up on a pending event, so that its home's later ones can go. It can be replayed."""
    ids = call.id("webhookId"), call.id("deliveryId")
    delivery = await history.skip(call.database, *ids, times.now())
    call.parts.webhooks_due.set()
    return delivery
