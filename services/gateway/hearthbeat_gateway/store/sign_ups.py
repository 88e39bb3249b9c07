"""Making one's own account. The password is chosen last, by whoever holds the link."""

from datetime import datetime

from hearthbeat_chassis.database import Database
from hearthbeat_chassis.ids import new_id
from hearthbeat_gateway.errors import EMAIL_TAKEN
from hearthbeat_gateway.store import accounts, links
from hearthbeat_gateway.store.links import Link, LinkPurpose


async def create(
    database: Database, email: str, *, mailed: bool, now: datetime
) -> tuple[Link, str]:
    """Create a sign-up link, and return it with its code."""
    link = Link(
        new_id("lnk"), LinkPurpose.SIGN_UP, email, mailed, now + links.LIFE[LinkPurpose.SIGN_UP]
    )
    async with database.write() as connection:
        return link, await links.add(connection, link)


async def complete(
    database: Database, link: Link, password_hash: str, user_agent: str, now: datetime
) -> str:
    """Make the account, and return its token."""
    async with database.write() as connection:
        await links.spend(connection, link, now)
        user_id = await accounts.register(
            connection, link.email, password_hash, confirmed=link.mailed
        )
        if user_id is None:
            raise EMAIL_TAKEN()
        return await accounts.open_session(connection, user_id, now, user_agent)
