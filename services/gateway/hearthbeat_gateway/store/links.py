"""One-time links for invitations, password resets and sign-ups.

Only the hash of a link's code is stored, and a link works only while its maker could make it.
"""

from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Database
from hearthbeat_gateway.accounts.credentials import digest, new_token
from hearthbeat_gateway.accounts.errors import BAD_LINK
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.tables import links, memberships, users


class LinkPurpose(StrEnum):
    INVITATION = "invitation"
    RESET = "reset"
    SIGN_UP = "sign-up"


LIFE = {
    LinkPurpose.INVITATION: timedelta(days=7),
    LinkPurpose.RESET: timedelta(hours=1),
    LinkPurpose.SIGN_UP: timedelta(days=1),
}


@dataclass(frozen=True)
class Link:
    id: str
    purpose: LinkPurpose
    email: str
    mailed: bool
    """Only a mailed link proves that the address belongs to whoever holds the link."""
    expires_at: datetime
    issuer_id: str | None = None
    user_id: str | None = None
    home_id: str | None = None
    role: str | None = None


def is_usable(purpose: LinkPurpose, now: datetime) -> ColumnElement[bool]:
    """The condition that a link has not expired, and that its maker still has the right to it.

    Otherwise an owner who is about to be removed could keep a link, and come back by it.
    """
    owns_the_home = select(memberships).where(
        memberships.c.user_id == links.c.issuer_id,
        memberships.c.home_id == links.c.home_id,
        memberships.c.role == Role.OWNER,
    )
    still_may = select(users).where(
        users.c.id == links.c.issuer_id,
        ~users.c.disabled,
        users.c.staff | owns_the_home.correlate(links).exists(),
    )
    return (
        (links.c.purpose == purpose)
        & (links.c.expires_at > now)
        & or_(links.c.issuer_id.is_(None), still_may.correlate(links).exists())
    )


async def add(connection: AsyncConnection, link: Link) -> str:
    """Store the link, and return its secret code."""
    code = new_token()
    await connection.execute(links.insert().values(code_hash=digest(code), **asdict(link)))
    return code


async def find(database: Database, purpose: LinkPurpose, code: str, now: datetime) -> Link:
    query = select(*(links.c[field.name] for field in fields(Link))).where(
        links.c.code_hash == digest(code), is_usable(purpose, now)
    )
    async with database.read() as connection:
        row = (await connection.execute(query)).first()
    if row is None:
        raise BAD_LINK()
    return replace(Link(*row), purpose=purpose)


async def spend(connection: AsyncConnection, link: Link, now: datetime) -> None:
    """Use the link up. Of two who use it at once, one is refused. Lock its user and home first."""
    this = links.delete().where(links.c.id == link.id, is_usable(link.purpose, now))
    if not (await connection.execute(this)).rowcount:
        raise BAD_LINK()


async def withdraw(database: Database, link_id: str) -> None:
    async with database.write() as connection:
        await connection.execute(links.delete().where(links.c.id == link_id))


async def withdraw_resets(connection: AsyncConnection, user_id: str) -> None:
    await connection.execute(links.delete().where(links.c.user_id == user_id))
