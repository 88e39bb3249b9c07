"""Invitations to a home. Only the link gives the role: having the address gives nothing."""

from datetime import datetime

from pydantic import AwareDatetime, Field
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat_chassis.database import Database, lock
from hearthbeat_chassis.errors import NOT_FOUND
from hearthbeat_chassis.ids import new_id
from hearthbeat_gateway.accounts.errors import ADDRESS_IN_USE, NOT_INVITED, TOO_MANY
from hearthbeat_gateway.documents import Listing
from hearthbeat_gateway.errors import ALREADY_MEMBER
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.store import accounts, homes, links, members, pages
from hearthbeat_gateway.store.links import Link, LinkPurpose
from hearthbeat_gateway.tables import audit_entries, memberships, users
from hearthbeat_gateway.tables import links as table
from hearthbeat_model.document import Document

MAX_OPEN = 100


class Invitation(Document):
    id: str
    email: str = Field(description="Whom it is for.")
    role: Role = Field(description="The role that it gives.")
    mailed: bool = Field(description="Its link went by mail.")
    expires_at: AwareDatetime = Field(description="When its link stops working.")


async def create(
    database: Database,
    home_id: str,
    email: str,
    role: Role,
    *,
    inviter_id: str,
    mailed: bool,
    now: datetime,
) -> tuple[Link, str]:
    """Create an invitation in place of any for the same address. Returns its link and code."""
    link = Link(
        new_id("inv"),
        LinkPurpose.INVITATION,
        email,
        mailed,
        now + links.LIFE[LinkPurpose.INVITATION],
        issuer_id=inviter_id,
        home_id=home_id,
        role=role,
    )
    theirs = select(memberships.c.role).join(users).where(users.c.email == email)
    async with database.write() as connection:
        await lock(connection, inviter_id)
        await homes.hold(connection, home_id)
        if held := await connection.scalar(theirs.where(memberships.c.home_id == home_id)):
            raise ALREADY_MEMBER("email", email=email, role=held)
        earlier = (table.c.home_id == home_id) & (table.c.email == email)
        await connection.execute(table.delete().where(earlier))
        count = select(func.count()).select_from(table).where(_open_in(home_id, now))
        if (await connection.execute(count)).scalar_one() >= MAX_OPEN:
            raise TOO_MANY(limit=MAX_OPEN, what="open invitations to a home")
        return link, await links.add(connection, link)


async def page(
    database: Database, home_id: str, wanted: Page, now: datetime
) -> Listing[Invitation]:
    query = select(*table.c["id", "email", "role", "mailed", "expires_at"])
    rows, token = await pages.fetch(
        database, query.where(_open_in(home_id, now)), wanted, table.c.email
    )
    return Listing(items=[Invitation(**row) for row in rows], next_page_token=token)


async def revoke(database: Database, home_id: str, invitation_id: str) -> None:
    this = table.delete().where(table.c.id == invitation_id, table.c.home_id == home_id)
    async with database.write() as connection:
        if not (await connection.execute(this)).rowcount:
            raise NOT_FOUND(what="invitation")


async def accept(database: Database, link: Link, user_id: str, now: datetime) -> None:
    async with database.write() as connection:
        await join(connection, link, user_id, now)


async def accept_as_new(
    database: Database, link: Link, email: str, password_hash: str, user_agent: str, now: datetime
) -> str:
    """Accept with a new account, and return its token. An existing account is never opened."""
    async with database.write() as connection:
        confirmed = link.mailed and email == link.email
        user_id = await accounts.register(connection, email, password_hash, confirmed=confirmed)
        if user_id is None:
            raise ADDRESS_IN_USE("email", advice="Sign in to it, and accept the invitation there.")
        await join(connection, link, user_id, now)
        return await accounts.open_session(connection, user_id, now, user_agent)


async def join(connection: AsyncConnection, link: Link, user_id: str, now: datetime) -> None:
    """Use the invitation, and give the user its role.

    If an account has confirmed the invited address, only that account may. One that merely claims
    the address does not keep its real holder out.
    """
    await members.join(connection, str(link.home_id), user_id, Role(str(link.role)))
    await links.spend(connection, link, now)
    holder = select(users.c.id).where(users.c.email == link.email, users.c.email_confirmed)
    if await connection.scalar(holder) not in (None, user_id):
        raise NOT_INVITED(email=link.email)
    in_home = audit_entries.c.home_id == link.home_id
    await accounts.note_mentions(connection, user_id, link.email, in_home)
    if link.mailed:
        await accounts.confirm(connection, user_id, link.email)


def _open_in(home_id: str, now: datetime) -> ColumnElement[bool]:
    return (table.c.home_id == home_id) & links.is_usable(LinkPurpose.INVITATION, now)
