"""Choosing a new password by a link."""

from datetime import datetime

from hearthbeat_chassis.database import Database, lock
from hearthbeat_chassis.ids import new_id
from hearthbeat_gateway.store import accounts, links
from hearthbeat_gateway.store.links import Link, LinkPurpose
from hearthbeat_gateway.tables import identities, sessions, targets, users


async def create(
    database: Database, user_id: str, *, issuer_id: str | None, mailed: bool, now: datetime
) -> tuple[Link, str]:
    """Create a reset link, and return it with its code.

    Earlier links still work, or a stranger could cancel them by asking for another.
    """
    async with database.write() as connection:
        account = await accounts.hold_enabled(connection, user_id)
        ends = now + links.LIFE[LinkPurpose.RESET]
        link = Link(
            new_id("lnk"), LinkPurpose.RESET, account.email, mailed, ends, issuer_id, user_id
        )
        return link, await links.add(connection, link)


async def complete(
    database: Database, link: Link, password_hash: str, user_agent: str, now: datetime
) -> str:
    """Set the password, close every other way into the account, and return a token."""
    user_id = str(link.user_id)
    async with database.write() as connection:
        await lock(connection, user_id)
        await links.spend(connection, link, now)
        await links.withdraw_resets(connection, user_id)
        await connection.execute(
            users.update().where(users.c.id == user_id).values(password_hash=password_hash)
        )
        await connection.execute(
            sessions.delete().where(
                sessions.c.user_id == user_id, sessions.c.expires_at.is_not(None)
            )
        )
        await connection.execute(identities.delete().where(identities.c.user_id == user_id))
        if link.mailed and await accounts.confirm(connection, user_id, link.email):
            # Until now the account may have belonged to someone who only claimed the address.
            await connection.execute(
                targets.delete().where(targets.c.user_id == user_id, targets.c.self_set)
            )
        return await accounts.open_session(connection, user_id, now, user_agent)
