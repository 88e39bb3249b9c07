"""Where a property's notifications go, and the deliveries that are still owed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import ColumnElement, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Database
from hearthbeat_chassis.ids import new_id
from hearthbeat_gateway.store import properties as homes
from hearthbeat_gateway.tables import deliveries, notifications, properties, targets


@dataclass(frozen=True)
class Target:
    id: str
    url: str = field(repr=False)
    failing: bool

    @property
    def masked(self) -> str:
        """Any part of a URL but its scheme may be the secret: a host, a topic, a path."""
        return f"{self.url.partition('://')[0]}://****/{self.id}"


@dataclass(frozen=True)
class Delivery:
    target_id: str
    notification_id: str
    attempts: int
    due_at: datetime
    reached: frozenset[str]
    url: str = field(repr=False)
    title: str
    text: str


async def of(database: Database, property_id: str) -> list[Target]:
    async with database.read() as connection:
        return await _of(connection, property_id)


async def replace(database: Database, property_id: str, urls: Sequence[str]) -> list[Target]:
    """A URL that was there before keeps its id, and what is owed to it."""
    async with database.write() as connection:
        await homes.hold(connection, property_id)
        ids = {target.url: target.id for target in await _of(connection, property_id)}
        dropped = [id for url, id in ids.items() if url not in urls]
        await connection.execute(targets.delete().where(targets.c.id.in_(dropped)))
        for position, url in enumerate(dict.fromkeys(urls)):
            await connection.execute(
                targets.update().where(targets.c.id == ids[url]).values(position=position)
                if url in ids
                else targets.insert().values(
                    id=new_id("tgt"),
                    property_id=property_id,
                    position=position,
                    url=url,
                    failing=False,
                )
            )
        return await _of(connection, property_id)


async def next_delivery(database: Database, busy_target_ids: Collection[str]) -> Delivery | None:
    """The one that is due first."""
    query = (
        select(deliveries, targets.c.url, properties.c.name.label("title"), notifications.c.text)
        .select_from(deliveries.join(notifications).join(properties))
        .join(targets, targets.c.id == deliveries.c.target_id)
        .where(deliveries.c.target_id.not_in(busy_target_ids))
        .order_by(deliveries.c.due_at)
    )
    async with database.read() as connection:
        row = (await connection.execute(query.limit(1))).mappings().first()
    if row is None:
        return None
    return Delivery(**{**row, "reached": frozenset(row["reached"].split())})


async def claim(database: Database, delivery: Delivery, until: datetime) -> bool:
    """False if another replica was first. If this one dies, the delivery is due at `until`."""
    unclaimed = deliveries.update().where(_is(delivery), deliveries.c.attempts == delivery.attempts)
    async with database.write() as connection:
        claimed = unclaimed.values(attempts=delivery.attempts + 1, due_at=until)
        return bool((await connection.execute(claimed)).rowcount)


async def settle(
    database: Database,
    delivery: Delivery,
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


def _is(delivery: Delivery) -> ColumnElement[bool]:
    return (deliveries.c.target_id == delivery.target_id) & (
        deliveries.c.notification_id == delivery.notification_id
    )


async def _of(connection: AsyncConnection, property_id: str) -> list[Target]:
    query = select(targets.c.id, targets.c.url, targets.c.failing).order_by(targets.c.position)
    rows = await connection.execute(query.where(targets.c.property_id == property_id))
    return [Target(*row) for row in rows]
