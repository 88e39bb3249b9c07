"""The one way in which an account is deleted. Events then clear the other services."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Database, lock
from hearthbeat_chassis.errors import NOT_FOUND, ProblemKind, ProblemType
from hearthbeat_gateway.audit.entries import UNKNOWN, ActorKind
from hearthbeat_gateway.errors import FIRST_ACCOUNT, SANDBOX_HOME
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.store import homes, members
from hearthbeat_gateway.store.accounts import FIRST_STAFF_ID
from hearthbeat_gateway.tables import (
    audit_entries,
    developer_apps,
    idempotency_keys,
    links,
    memberships,
    notifications,
    past_owners,
    targets,
    users,
)

HOME_SHARED = ProblemType(
    ProblemKind.CONFLICT,
    "home_shared",
    "Other people use “{name}”. Make one of them an owner, or delete that home first.",
)


async def erase(
    database: Database, user_id: str, now: datetime, *, with_homes: bool = False
) -> None:
    """Erase the account in one transaction.

    `with_homes` also deletes the homes in which nobody else has a role.
    """
    if user_id == FIRST_STAFF_ID:
        raise FIRST_ACCOUNT()
    async with database.write() as connection:
        await lock(connection, user_id)
        email = await connection.scalar(select(users.c.email).where(users.c.id == user_id))
        if email is None:
            raise NOT_FOUND(what="user")
        if with_homes:
            await _delete_homes(connection, user_id, now)
        await members.release(connection, user_id)
        await _erase_from_audit_log(connection, user_id, email)
        their_homes = select(memberships.c.home_id).where(memberships.c.user_id == user_id)
        only_for_them = notifications.c.recipients == user_id
        for statement in (
            notifications.delete().where(notifications.c.home_id.in_(their_homes), only_for_them),
            targets.delete().where(targets.c.user_id == user_id),
            links.delete().where(links.c.email == email),
            idempotency_keys.delete().where(idempotency_keys.c.user_id == user_id),
            idempotency_keys.update()
            .where(idempotency_keys.c.subject_id == user_id)
            .values(answer="", subject_id=None),
            users.delete().where(users.c.id == user_id),
        ):
            await connection.execute(statement)
    database.scrub()


async def _delete_homes(connection: AsyncConnection, user_id: str, now: datetime) -> None:
    theirs = select(memberships.c.home_id).where(memberships.c.user_id == user_id)
    for home_id in await connection.scalars(theirs.order_by(memberships.c.home_id)):
        await lock(connection, home_id)
        found = await connection.execute(
            select(memberships.c.user_id, memberships.c.role).filter_by(home_id=home_id)
        )
        roles = dict(found.all())
        if roles.pop(user_id, None) != Role.OWNER or Role.OWNER in roles.values():
            continue
        if roles:
            raise HOME_SHARED(name=(await homes.hold(connection, home_id))["name"])
        if await connection.scalar(select(developer_apps).filter_by(sandbox_home_id=home_id)):
            raise SANDBOX_HOME()
        await homes.remove(connection, home_id, now)


async def _erase_from_audit_log(connection: AsyncConnection, user_id: str, email: str) -> None:
    """Remove the user's name from the log. Their entries in homes that still exist stay.

    What they did as staff keeps their address.
    """
    entry = audit_entries.c
    by_them, as_staff = entry.user_id == user_id, entry.actor_kind == ActorKind.STAFF
    deleted_homes = select(past_owners.c.home_id).where(past_owners.c.user_id == user_id)
    # The entry of this very erasure has no result yet, and stays.
    of_their_account = by_them & entry.home_id.is_(None) & (entry.result != UNKNOWN)
    names_them = (entry.subject_name == email) | (entry.subject_user_id == user_id)
    for statement in (
        audit_entries.update().where(by_them, as_staff).values(staff_email=email),
        audit_entries.delete().where(entry.home_id.in_(deleted_homes), ~(by_them & as_staff)),
        audit_entries.delete().where(of_their_account, ~as_staff),
        audit_entries.update()
        .where(by_them, ~as_staff, entry.home_id.is_(None))
        .values(subject_name=None, detail=""),
        audit_entries.update().where(names_them).values(subject_name=None),
    ):
        await connection.execute(statement)
