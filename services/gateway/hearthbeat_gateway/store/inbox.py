"""A home's notifications."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, literal, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import PRIORITY_NORMAL, NotificationRaised, Page, TagUsed
from hearthbeat.gateway.v1.events_pb2 import Inbox, NotificationFiled, NotificationRemoved
from hearthbeat_chassis import times
from hearthbeat_chassis.database import Database, Instant, insert, lock
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.store import pages
from hearthbeat_gateway.tables import (
    deliveries,
    homes,
    memberships,
    notifications,
    tags,
    targets,
    users,
)
from hearthbeat_streams import screens


async def file(database: Database, raised: NotificationRaised, now: datetime) -> None:
    """Store a notification and queue its deliveries, unless it is a repeat or its home is gone."""
    async with database.write() as connection:
        if await _hold(connection, raised.property_id):
            await _add(connection, raised, None, now)


async def use_tag(database: Database, used: TagUsed, now: datetime) -> None:
    """Replace or clear the tag's notification, unless this is a repeat or has been overtaken."""
    home, key = used.property_id, used.tag.casefold()
    heard_at, new_id = times.from_timestamp(used.heard_at), used.notification.id
    async with database.write() as connection:
        if not await _hold(connection, home):
            return
        query = select(tags).where(tags.c.home_id == home, tags.c.tag == key)
        if last := (await connection.execute(query)).first():
            same_hub = last.hub_id == used.hub_id
            is_later = used.number > last.number if same_hub else heard_at > last.heard_at
            if not is_later or (new_id and new_id == last.notification_id):
                return
            await _remove(connection, home, last.notification_id)
        use = {
            "hub_id": used.hub_id,
            "number": used.number,
            "heard_at": heard_at,
            "notification_id": new_id,
        }
        row = insert(connection, tags).values(home_id=home, tag=key, **use)
        await connection.execute(
            row.on_conflict_do_update(index_elements=tags.primary_key, set_=use)
        )
        if new_id:
            await _add(connection, used.notification, used.tag, now)


async def page(database: Database, home_id: str, wanted: Page, user_id: str = "") -> Inbox:
    """A page of the notifications that are for everyone, or for that user."""
    recipients = notifications.c.recipients
    theirs = (literal(" ") + recipients + " ").contains(f" {user_id} ", autoescape=True)
    query = select(notifications).where(
        notifications.c.home_id == home_id, or_(recipients == "", theirs)
    )
    key = (notifications.c.created_at, notifications.c.id)
    rows, token = await pages.fetch(database, query, wanted, *key, newest_first=True)
    items = [NotificationRaised(**{**row, "recipients": row["recipients"].split()}) for row in rows]
    return Inbox(items=items, next_page_token=token)


async def _hold(connection: AsyncConnection, home_id: str) -> bool:
    await lock(connection, home_id)
    home = select(homes.c.id).where(homes.c.id == home_id)
    return bool(await connection.scalar(home))


async def _add(
    connection: AsyncConnection, raised: NotificationRaised, tag: str | None, now: datetime
) -> None:
    home = raised.property_id
    recipients = await _recipients(connection, home, raised.recipients)
    filed = NotificationRaised(
        id=raised.id,
        property_id=home,
        kind=raised.kind,
        text=raised.text.replace("\x00", ""),
        created_at=raised.created_at,
        title=raised.title or None,
        priority=raised.priority or PRIORITY_NORMAL,
        tag=tag,
        recipients=recipients,
    )
    row = insert(connection, notifications).values(
        id=filed.id,
        home_id=home,
        kind=filed.kind,
        text=filed.text,
        created_at=times.from_timestamp(filed.created_at),
        title=filed.title or None,
        priority=filed.priority,
        tag=tag,
        recipients=" ".join(recipients),
    )
    if not await connection.scalar(row.on_conflict_do_nothing().returning(notifications.c.id)):
        return
    each_target = select(
        targets.c.id, literal(filed.id), literal(0), literal(now, Instant), literal("")
    ).where(targets.c.home_id == home, _may_receive(home, recipients))
    await connection.execute(deliveries.insert().from_select(list(deliveries.c), each_target))
    await screens.show(connection, home, NotificationFiled(notification=filed))


async def _recipients(
    connection: AsyncConnection, home_id: str, wanted: Sequence[str]
) -> list[str]:
    """The wanted recipients who are still members, or else the owners. Empty means everyone."""
    if not wanted:
        return []
    query = select(memberships).where(memberships.c.home_id == home_id)
    members = (await connection.execute(query.order_by(memberships.c.user_id))).all()
    present = [member.user_id for member in members if member.user_id in wanted]
    return present or [member.user_id for member in members if member.role == Role.OWNER]


def _may_receive(home_id: str, recipients: Sequence[str]) -> ColumnElement[bool]:
    """Which targets get a notification.

    Anyone may be reading a target that has no user, so it gets nothing that has recipients.
    """
    members = (
        select(memberships.c.user_id)
        .join(users)
        .where(memberships.c.home_id == home_id, ~users.c.disabled)
    )
    if recipients:
        return targets.c.user_id.in_(members.where(users.c.id.in_(recipients)))
    return or_(targets.c.user_id.is_(None), targets.c.user_id.in_(members))


async def _remove(connection: AsyncConnection, home_id: str, id: str) -> None:
    """Delete a notification with its deliveries, so that no retry sends an outdated text."""
    gone = notifications.delete().where(notifications.c.id == id)
    recipients = await connection.scalar(gone.returning(notifications.c.recipients))
    if recipients is not None:
        removed = NotificationRemoved(id=id, property_id=home_id, recipients=recipients.split())
        await screens.show(connection, home_id, removed)
