"""Where a home's notifications go, and the deliveries that are still owed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import PRIORITY_HIGH, PRIORITY_LOW
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.ids import new_id
from hearthbeat_gateway.store import homes as home_store
from hearthbeat_gateway.tables import deliveries, homes, notifications, targets
from hearthbeat_model.routine import Priority

_PRIORITIES = {PRIORITY_LOW: Priority.LOW, PRIORITY_HIGH: Priority.HIGH}


@dataclass(frozen=True)
class Target:
    id: str
    url: str = field(repr=False)
    failing: bool
    user_id: str | None

    @property
    def masked(self) -> str:
        """The URL as shown. Any part but the scheme may be a secret: a host, topic or path."""
        return f"{self.url.partition('://')[0]}://****/{self.id}"


@dataclass(frozen=True)
class NotificationDelivery:
    target_id: str
    notification_id: str
    attempts: int
    due_at: datetime
    reached: frozenset[str]
    url: str = field(repr=False)
    self_set: bool
    """A member set the target, so the URL is sealed."""
    title: str
    text: str
    priority: Priority


async def of(database: Database, home_id: str) -> list[Target]:
    async with database.read() as connection:
        return await _of(connection, home_id)


async def replace(
    database: Database,
    home_id: str,
    urls: Sequence[str],
    user_ids: Mapping[str, str] | None = None,
) -> list[Target]:
    """Replace the targets that staff have set for a home.

    A URL that was there before keeps its id and its pending deliveries, unless its user changes.
    `user_ids` are by URL. Without them, each target also keeps its user.
    """
    async with database.write() as connection:
        await home_store.hold(connection, home_id)
        before = await _of(connection, home_id)
        users = {it.url: it.user_id for it in before} if user_ids is None else user_ids
        ids = {it.url: it.id for it in before if it.url in urls and it.user_id == users.get(it.url)}
        dropped = [it.id for it in before if it.url not in ids]
        await connection.execute(targets.delete().where(targets.c.id.in_(dropped)))
        for position, url in enumerate(dict.fromkeys(urls)):
            await connection.execute(
                targets.update().where(targets.c.id == ids[url]).values(position=position)
                if url in ids
                else targets.insert().values(
                    id=new_id("tgt"),
                    home_id=home_id,
                    position=position,
                    url=url,
                    failing=False,
                    user_id=users.get(url),
                )
            )
        return await _of(connection, home_id)


async def next_delivery(
    database: Database, busy_target_ids: Collection[str]
) -> NotificationDelivery | None:
    """The delivery that is due first, among the targets that are not busy."""
    title = func.coalesce(notifications.c.title, homes.c.name).label("title")
    query = (
        select(deliveries, *targets.c["url", "self_set"], title)
        .add_columns(notifications.c.text, notifications.c.priority)
        .select_from(deliveries.join(notifications).join(homes))
        .join(targets, targets.c.id == deliveries.c.target_id)
        .where(deliveries.c.target_id.not_in(busy_target_ids))
        .order_by(deliveries.c.due_at)
    )
    async with database.read() as connection:
        row = (await connection.execute(query.limit(1))).mappings().first()
    if row is None:
        return None
    priority = _PRIORITIES.get(row["priority"], Priority.NORMAL)
    return NotificationDelivery(
        **{**row, "reached": frozenset(row["reached"].split()), "priority": priority}
    )


async def claim(database: Database, delivery: NotificationDelivery, until: datetime) -> bool:
    """Take a delivery for this replica, or return False if another was first.

    If this replica dies, the delivery becomes due again at `until`.
    """
    unclaimed = deliveries.update().where(_is(delivery), deliveries.c.attempts == delivery.attempts)
    async with database.write() as connection:
        claimed = unclaimed.values(attempts=delivery.attempts + 1, due_at=until)
        return bool((await connection.execute(claimed)).rowcount)


async def settle(
    database: Database,
    delivery: NotificationDelivery,
    *,
    sent: bool,
    reached: Collection[str],
    retry_at: datetime | None,
) -> None:
    async with database.write() as connection:
        await connection.execute(
            targets.update().where(targets.c.id == delivery.target_id).values(failing=not sent)
        )
        await connection.execute(
            deliveries.update()
            .where(_is(delivery))
            .values(due_at=retry_at, reached=" ".join(reached))
            if retry_at
            else deliveries.delete().where(_is(delivery))
        )


def _is(delivery: NotificationDelivery) -> ColumnElement[bool]:
    return (deliveries.c.target_id == delivery.target_id) & (
        deliveries.c.notification_id == delivery.notification_id
    )


async def _of(connection: AsyncConnection, home_id: str) -> list[Target]:
    query = select(*targets.c["id", "url", "failing", "user_id"]).order_by(targets.c.position)
    set_by_staff = query.where(targets.c.home_id == home_id, ~targets.c.self_set)
    rows = await connection.execute(set_by_staff)
    return [Target(*row) for row in rows]
