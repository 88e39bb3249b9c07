"""A property's notifications."""

from datetime import datetime

from sqlalchemy import literal, select

from hearthbeat.common.v1.common_pb2 import NotificationRaised, Page
from hearthbeat.gateway.v1.events_pb2 import Inbox, NotificationFiled
from hearthbeat_chassis import screens, times
from hearthbeat_chassis.database import Database, Instant, insert, lock
from hearthbeat_gateway.store import pages
from hearthbeat_gateway.tables import deliveries, notifications, properties, targets


async def file(database: Database, raised: NotificationRaised, now: datetime) -> None:
    """Store it and queue it for each target, unless it is a repeat or its property is gone."""
    async with database.write() as connection:
        await lock(connection, raised.property_id)
        home = select(properties.c.id).where(properties.c.id == raised.property_id)
        if not await connection.scalar(home):
            return
        row = insert(connection, notifications).values(
            id=raised.id,
            property_id=raised.property_id,
            kind=raised.kind,
            text=raised.text.replace("\x00", ""),
            created_at=times.from_timestamp(raised.created_at),
        )
        if not await connection.scalar(row.on_conflict_do_nothing().returning(notifications.c.id)):
            return
        each_target = select(
            targets.c.id, literal(raised.id), literal(0), literal(now, Instant), literal("")
        ).where(targets.c.property_id == raised.property_id)
        await connection.execute(deliveries.insert().from_select(list(deliveries.c), each_target))
        await screens.show(connection, raised.property_id, NotificationFiled(notification=raised))


async def page(database: Database, property_id: str, wanted: Page) -> Inbox:
    query = select(notifications).where(notifications.c.property_id == property_id)
    key = (notifications.c.created_at, notifications.c.id)
    rows, token = await pages.fetch(database, query, wanted, *key, newest_first=True)
    return Inbox(items=[NotificationRaised(**row) for row in rows], next_page_token=token)
