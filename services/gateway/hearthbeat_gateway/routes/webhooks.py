"""Webhooks, which send the fleet's events to the operator's own systems."""

from http import HTTPStatus

from hearthbeat_chassis import times
from hearthbeat_gateway.access import Person
from hearthbeat_gateway.documents import Listing
from hearthbeat_gateway.seed import Seed
from hearthbeat_gateway.web.route import Call, Paged, Routes
from hearthbeat_gateway.webhooks import history, posting, registry
from hearthbeat_gateway.webhooks.documents import (
    Delivery,
    NewWebhook,
    Replayed,
    Selection,
    Webhook,
    WebhookPatch,
    WebhookWithSecret,
)

routes = Routes()


class PagedSelection(Paged, Selection):
    pass


def _secret(seed: Seed) -> str:
    return posting.secret_of(bytes.fromhex(seed.secret()))


@routes.add("GET /webhooks")
async def list_webhooks(call: Call[Person], query: Paged) -> Listing[Webhook]:
    """List the webhooks, oldest first."""
    return await registry.page(call.database, call.parts.sealer, query.page)


@routes.add("POST /webhooks", HTTPStatus.CREATED)
async def create_webhook(call: Call[Person], body: NewWebhook, seed: Seed) -> WebhookWithSecret:
    """Send the whole fleet's later events of these kinds to an address."""
    return await registry.create(
        call.database, call.parts.sealer, seed.id("whk"), _secret(seed), body, times.now()
    )


@routes.add("GET /webhooks/{webhookId}")
async def get_webhook(call: Call[Person]) -> Webhook:
    """Read a webhook, and how its deliveries are going."""
    return await registry.get(call.database, call.parts.sealer, call.id("webhookId"))


@routes.add("PATCH /webhooks/{webhookId}")
async def update_webhook(call: Call[Person], body: WebhookPatch) -> Webhook:
    """Change a webhook's address or kinds, or pause or resume it."""
    await registry.update(call.database, call.id("webhookId"), body, times.now())
    call.parts.webhooks_due.set()
    return await get_webhook(call)


@routes.add("DELETE /webhooks/{webhookId}")
async def delete_webhook(call: Call[Person]) -> None:
    """Delete a webhook, with the events that it has not yet delivered."""
    await registry.delete(call.database, call.id("webhookId"), times.now())
    call.parts.webhooks_due.set()


@routes.add("POST /webhooks/{webhookId}/secret", HTTPStatus.CREATED)
async def replace_webhook_secret(call: Call[Person]) -> WebhookWithSecret:
    """Give a webhook a new secret. For a day, requests are also signed with the one before."""
    webhook = await registry.replace_secret(
        call.database, call.parts.sealer, call.id("webhookId"), _secret(Seed()), times.now()
    )
    call.parts.webhooks_due.set()
    return webhook


@routes.add("GET /webhooks/{webhookId}/deliveries")
async def list_deliveries(call: Call[Person], query: PagedSelection) -> Listing[Delivery]:
    """List a webhook's events, newest first, each with the state of its delivery."""
    return await history.page(call.database, call.id("webhookId"), query.page, query)


@routes.add("POST /webhooks/{webhookId}/replay")
async def replay_deliveries(call: Call[Person], body: Selection) -> Replayed:
    """Send a webhook's kept events again, in order and with the same ids: all, or a selection."""
    count = await history.replay(call.database, call.id("webhookId"), body, times.now())
    call.parts.webhooks_due.set()
    return Replayed(count=count)


@routes.add("POST /webhooks/{webhookId}/deliveries/{deliveryId}/replay")
async def replay_delivery(call: Call[Person]) -> Delivery:
    """Send one event again, with the same id."""
    ids = call.id("webhookId"), call.id("deliveryId")
    delivery = await history.replay_one(call.database, *ids, times.now())
    call.parts.webhooks_due.set()
    return delivery


@routes.add("POST /webhooks/{webhookId}/deliveries/{deliveryId}/skip")
async def skip_delivery(call: Call[Person]) -> Delivery:
    """Give up on a pending event, so that its home's later ones can go. It can be replayed."""
    ids = call.id("webhookId"), call.id("deliveryId")
    delivery = await history.skip(call.database, *ids, times.now())
    call.parts.webhooks_due.set()
    return delivery
