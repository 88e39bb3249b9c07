"""The webhooks that staff have set up, and their secrets."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import RowMapping, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import NOT_FOUND, ProblemKind, ProblemType
from hearthbeat_chassis.retention import delete_where
from hearthbeat_gateway.documents import Listing
from hearthbeat_gateway.sealer import Sealer
from hearthbeat_gateway.store import pages
from hearthbeat_gateway.tables import webhook_deliveries as deliveries
from hearthbeat_gateway.tables import webhooks
from hearthbeat_gateway.webhooks import queues
from hearthbeat_gateway.webhooks.documents import (
    NewWebhook,
    Webhook,
    WebhookPatch,
    WebhookStatus,
    WebhookWithSecret,
)
from hearthbeat_gateway.webhooks.queues import PENDING, QueueStage

MAX_WEBHOOKS = 100
OLD_SECRET_SIGNS_FOR = timedelta(days=1)

TOO_MANY_WEBHOOKS = ProblemType(
    ProblemKind.CONFLICT,
    "too_many_webhooks",
    "There may be {limit} webhooks at most. Delete one first.",
)

_COUNT = select(func.count()).where(deliveries.c.webhook_id == webhooks.c.id)
_SHOWN = select(
    webhooks,
    _COUNT.where(deliveries.c.stage.in_(PENDING)).scalar_subquery().label("pending"),
    _COUNT.where(deliveries.c.stage == QueueStage.FAILED).scalar_subquery().label("failed"),
)


async def create(
    database: Database, sealer: Sealer, id: str, secret: str, new: NewWebhook, now: datetime
) -> WebhookWithSecret:
    """Create a webhook. A repeat with the same id returns the existing one."""
    async with queues.changing(database) as connection:
        ids = (await connection.scalars(select(webhooks.c.id))).all()
        if id not in ids:
            if len(ids) >= MAX_WEBHOOKS:
                raise TOO_MANY_WEBHOOKS(limit=MAX_WEBHOOKS)
            await connection.execute(
                webhooks.insert().values(
                    id=id,
                    url=new.url,
                    kinds=" ".join(new.kinds),
                    enabled=True,
                    sealed_secret=sealer.seal(secret, id),
                    created_at=now,
                    failures=0,
                    paused_until=now,
                )
            )
    return WebhookWithSecret(**dict(await get(database, sealer, id)), secret=secret)


async def get(database: Database, sealer: Sealer, id: str) -> Webhook:
    async with database.read() as connection:
        row = (await connection.execute(_SHOWN.where(webhooks.c.id == id))).mappings().first()
    if row is None:
        raise NOT_FOUND(what="webhook")
    return _shown(row, sealer)


async def page(database: Database, sealer: Sealer, wanted: Page) -> Listing[Webhook]:
    rows, token = await pages.fetch(database, _SHOWN, wanted, webhooks.c.created_at, webhooks.c.id)
    return Listing(items=[_shown(row, sealer) for row in rows], next_page_token=token)


async def update(database: Database, id: str, patch: WebhookPatch, now: datetime) -> None:
    changes = patch.model_dump(exclude_none=True, by_alias=False)
    if patch.kinds:
        changes["kinds"] = " ".join(patch.kinds)
    async with queues.changing(database) as connection:
        before = await require(connection, id)
        if changes:
            await connection.execute(webhooks.update().where(webhooks.c.id == id).values(changes))
        if patch.url not in (None, before.url) or (patch.enabled and not before.enabled):
            await try_again_now(connection, id, now)


async def try_again_now(connection: AsyncConnection, id: str, now: datetime) -> None:
    """End every pause that earlier failures have earned."""
    fresh = {"failures": 0, "paused_until": now}
    await connection.execute(webhooks.update().where(webhooks.c.id == id).values(fresh))
    put_off = (deliveries.c.webhook_id == id, deliveries.c.stage == QueueStage.FIRST)
    await connection.execute(
        deliveries.update().where(*put_off, deliveries.c.due_at > now).values(due_at=now)
    )


async def replace_secret(
    database: Database, sealer: Sealer, id: str, secret: str, now: datetime
) -> WebhookWithSecret:
    async with queues.changing(database) as connection:
        before = await require(connection, id)
        await connection.execute(
            webhooks.update()
            .where(webhooks.c.id == id)
            .values(
                sealed_secret=sealer.seal(secret, id),
                sealed_old_secret=before.sealed_secret,
                old_secret_ends_at=now + OLD_SECRET_SIGNS_FOR,
            )
        )
    return WebhookWithSecret(**dict(await get(database, sealer, id)), secret=secret)


async def delete(database: Database, id: str, now: datetime) -> None:
    """Delete a webhook. Its deliveries go in short transactions, so a backlog holds nothing up."""
    await update(database, id, WebhookPatch(enabled=False), now)
    await delete_where(database, deliveries, deliveries.c.webhook_id == id)
    async with queues.changing(database) as connection:
        await connection.execute(webhooks.delete().where(webhooks.c.id == id))


async def seal_again(database: Database, sealer: Sealer) -> None:
    """Encrypt the secrets again with the current key, so that the earlier key may be changed."""
    async with queues.changing(database) as connection:
        for row in (await connection.execute(select(webhooks))).mappings().all():
            for name in ("sealed_secret", "sealed_old_secret"):
                if row[name] and (secret := sealer.open(row[name], row["id"])):
                    own = webhooks.update().where(webhooks.c.id == row["id"])
                    await connection.execute(own.values({name: sealer.seal(secret, row["id"])}))


def secrets_of(webhook: Any, sealer: Sealer, now: datetime) -> list[str]:
    """The secrets that sign a request now. There are none if the gateway's key has changed."""
    if (current := sealer.open(webhook.sealed_secret, webhook.id)) is None:
        return []
    overlaps = webhook.old_secret_ends_at and now < webhook.old_secret_ends_at
    old = sealer.open(webhook.sealed_old_secret, webhook.id) if overlaps else None
    return [current, old] if old else [current]


async def require(connection: AsyncConnection, id: str) -> Any:
    row = (await connection.execute(select(webhooks).where(webhooks.c.id == id))).first()
    if row is None:
        raise NOT_FOUND(what="webhook")
    return row


def _shown(row: RowMapping, sealer: Sealer) -> Webhook:
    if sealer.open(row["sealed_secret"], row["id"]) is None:
        status = WebhookStatus.NEEDS_SECRET
    elif not row["enabled"]:
        status = WebhookStatus.PAUSED
    else:
        status = WebhookStatus.FAILING if row["last_error"] else WebhookStatus.WORKING
    fields = {**row, "kinds": row["kinds"].split(), "status": status}
    return Webhook.model_validate(fields, extra="ignore")
