"""Who holds which role. A home that has an owner never loses its last one."""

from sqlalchemy import ColumnElement, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat.gateway.v1.events_pb2 import MembersChanged
from hearthbeat.gateway.v1.people_pb2 import MemberRemoved
from hearthbeat_chassis.database import Database, insert, lock
from hearthbeat_chassis.errors import NOT_FOUND
from hearthbeat_gateway.accounts.errors import EMAIL_UNCONFIRMED
from hearthbeat_gateway.documents import Listing, Member
from hearthbeat_gateway.errors import ALREADY_MEMBER, LAST_OWNER
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.store import homes as home_store
from hearthbeat_gateway.store import pages
from hearthbeat_gateway.tables import homes, memberships, targets, users
from hearthbeat_streams import event_outbox, screens


async def page(database: Database, home_id: str, wanted: Page) -> Listing[Member]:
    query = (
        select(memberships.c.user_id, users.c.email, memberships.c.role)
        .join(users)
        .where(memberships.c.home_id == home_id)
    )
    rows, token = await pages.fetch(database, query, wanted, memberships.c.user_id)
    return Listing(items=[Member(**row) for row in rows], next_page_token=token)


async def ids(database: Database, home_id: str) -> set[str]:
    query = select(memberships.c.user_id).where(memberships.c.home_id == home_id)
    async with database.read() as connection:
        return set(await connection.scalars(query))


async def add(database: Database, home_id: str, user_id: str, role: Role) -> Member:
    """Add an account that was found by its address.

    Anyone might have claimed that address, so it must be confirmed, or have been given by staff.
    """
    known = select(users.c.email_confirmed | users.c.made_by_staff).where(users.c.id == user_id)
    async with database.write() as connection:
        member = await join(connection, home_id, user_id, role)
        if not await connection.scalar(known):
            raise EMAIL_UNCONFIRMED("email", email=member.email)
    return member


async def join(connection: AsyncConnection, home_id: str, user_id: str, role: Role) -> Member:
    email = await _hold(connection, home_id, user_id)
    theirs = select(memberships.c.role).where(_membership(home_id, user_id))
    if held := await connection.scalar(theirs):
        raise ALREADY_MEMBER("email", email=email, role=held)
    await _give(connection, home_id, user_id, role)
    return Member(user_id=user_id, email=email, role=role)


async def put(database: Database, home_id: str, user_id: str, role: Role) -> Member:
    async with database.write() as connection:
        email = await _hold(connection, home_id, user_id)
        if role is not Role.OWNER:
            await _keep_an_owner(connection, _membership(home_id, user_id))
        await _give(connection, home_id, user_id, role)
    return Member(user_id=user_id, email=email, role=role)


async def remove(database: Database, home_id: str, user_id: str) -> None:
    this = _membership(home_id, user_id)
    async with database.write() as connection:
        await home_store.hold(connection, home_id)
        await _keep_an_owner(connection, this)
        if not (await connection.execute(memberships.delete().where(this))).rowcount:
            raise NOT_FOUND(what="member")
        own_targets = targets.delete().filter_by(home_id=home_id, user_id=user_id)
        await connection.execute(own_targets.where(targets.c.self_set))
        await _tell_of_removal(connection, home_id, user_id)


async def release(connection: AsyncConnection, user_id: str) -> None:
    """Announce that the user leaves all their homes, and refuse if one would have no owner.

    The homes stay locked until the transaction ends.
    """
    await lock(connection, user_id)
    theirs = memberships.c.user_id == user_id
    ids = select(memberships.c.home_id).where(theirs).order_by(memberships.c.home_id)
    for home_id in await connection.scalars(ids):
        await lock(connection, home_id)
        await _tell_of_removal(connection, home_id, user_id, erased=True)
    await _keep_an_owner(connection, theirs)


async def recheck_streams(connection: AsyncConnection, user_id: str) -> None:
    """Wake the event streams of the user's homes. Each then checks its reader's access."""
    ids = select(memberships.c.home_id).where(memberships.c.user_id == user_id)
    for home_id in await connection.scalars(ids.order_by(memberships.c.home_id)):
        await lock(connection, home_id)
        await screens.show(connection, home_id, MembersChanged(property_id=home_id))


async def _tell_of_removal(
    connection: AsyncConnection, home_id: str, user_id: str, *, erased: bool = False
) -> None:
    removed = MemberRemoved(property_id=home_id, user_id=user_id, erased=erased)
    await event_outbox.announce(connection, removed)
    await screens.show(connection, home_id, MembersChanged(property_id=home_id))


async def _hold(connection: AsyncConnection, home_id: str, user_id: str) -> str:
    """Lock the user and the home, and return the user's address."""
    await lock(connection, user_id)
    await home_store.hold(connection, home_id)
    email: str | None = await connection.scalar(select(users.c.email).where(users.c.id == user_id))
    if email is None:
        raise NOT_FOUND(what="user")
    return email


async def _give(connection: AsyncConnection, home_id: str, user_id: str, role: Role) -> None:
    row = insert(connection, memberships).values(home_id=home_id, user_id=user_id, role=role)
    await connection.execute(
        row.on_conflict_do_update(index_elements=memberships.primary_key, set_={"role": role})
    )
    await screens.show(connection, home_id, MembersChanged(property_id=home_id))


def _membership(home_id: str, user_id: str) -> ColumnElement[bool]:
    return (memberships.c.home_id == home_id) & (memberships.c.user_id == user_id)


async def _keep_an_owner(connection: AsyncConnection, leaving: ColumnElement[bool]) -> None:
    """Refuse if losing these memberships would leave a home with no enabled owner."""
    others = memberships.alias()
    another = select(others.join(users)).where(
        ~users.c.disabled,
        others.c.home_id == memberships.c.home_id,
        others.c.user_id != memberships.c.user_id,
        others.c.role == Role.OWNER,
    )
    orphans = (
        select(homes.c.name)
        .join(memberships)
        .where(leaving, memberships.c.role == Role.OWNER, ~another.exists())
    )
    if orphan := await connection.scalar(orphans.limit(1)):
        raise LAST_OWNER(name=orphan)
