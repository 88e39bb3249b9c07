"""The identities at an OpenID Connect provider, and the account that each one signs in to."""

from datetime import datetime

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat_chassis.database import Database, lock
from hearthbeat_gateway.accounts.errors import (
    ADDRESS_IN_USE,
    IDENTITY_TAKEN,
    PASSWORD_NEEDED,
    PROVIDER_REFUSED,
    SIGN_UP_OFF,
)
from hearthbeat_gateway.accounts.oidc import Identity
from hearthbeat_gateway.documents import Listing
from hearthbeat_gateway.store import accounts, invitations, pages
from hearthbeat_gateway.store.links import Link
from hearthbeat_gateway.tables import identities, users
from hearthbeat_model.document import Document

_CONNECT = "Sign in with its password, and connect the provider under Account."


class ConnectedIdentity(Document):
    issuer: str = Field(description="The provider.")
    subject: str = Field(description="The provider's id for you.")


async def sign_in(
    database: Database,
    identity: Identity,
    *,
    may_sign_up: bool,
    invitation: Link | None,
    user_agent: str,
    now: datetime,
) -> str:
    """Sign in, and return the token. An invitation is accepted too, and allows a new account."""
    async with database.write() as connection:
        user_id = await _holder(connection, identity) or await _by_address(connection, identity)
        if user_id is None:
            if not (may_sign_up or invitation):
                raise SIGN_UP_OFF()
            user_id = await _register(connection, identity)
        if invitation:
            await invitations.join(connection, invitation, user_id, now)
        return await accounts.open_session(connection, user_id, now, user_agent)


async def connect(database: Database, user_id: str, identity: Identity) -> ConnectedIdentity:
    """Connect the identity to the account, in place of any earlier one."""
    async with database.write() as connection:
        if await _holder(connection, identity) not in (None, user_id):
            raise IDENTITY_TAKEN()
        await accounts.hold_enabled(connection, user_id)
        await connection.execute(identities.delete().where(identities.c.user_id == user_id))
        await _add(connection, identity, user_id)
        if identity.email and identity.email_verified:
            await accounts.confirm(connection, user_id, identity.email)
    return ConnectedIdentity(issuer=identity.issuer, subject=identity.subject)


async def disconnect(database: Database, user_id: str) -> None:
    async with database.write() as connection:
        if not (await accounts.hold_enabled(connection, user_id)).has_password:
            raise PASSWORD_NEEDED()
        await connection.execute(identities.delete().where(identities.c.user_id == user_id))


async def page(database: Database, user_id: str, wanted: Page) -> Listing[ConnectedIdentity]:
    query = select(*identities.c["issuer", "subject"]).where(identities.c.user_id == user_id)
    rows, token = await pages.fetch(database, query, wanted, identities.c.issuer)
    return Listing(items=[ConnectedIdentity(**row) for row in rows], next_page_token=token)


async def _holder(connection: AsyncConnection, identity: Identity) -> str | None:
    await lock(connection, f"{identity.issuer} {identity.subject}")
    query = select(identities.c.user_id).where(
        identities.c.issuer == identity.issuer, identities.c.subject == identity.subject
    )
    user_id: str | None = await connection.scalar(query)
    return user_id


async def _by_address(connection: AsyncConnection, identity: Identity) -> str | None:
    """Connect the identity to the account with its address, if both sides have proved the address.

    An account that has another identity at this provider is refused: an address can change hands.
    """
    same_address = select(users.c.id).where(users.c.email == identity.email)
    user_id: str | None = await connection.scalar(same_address)
    if user_id is None:
        return None
    account = await accounts.hold_enabled(connection, user_id)
    other = select(identities.c.subject).where(
        identities.c.user_id == user_id, identities.c.issuer == identity.issuer
    )
    proved = identity.email_verified and account.email_confirmed and account.email == identity.email
    if not proved or await connection.scalar(other):
        raise ADDRESS_IN_USE(advice=_CONNECT)
    await _add(connection, identity, user_id)
    return user_id


async def _register(connection: AsyncConnection, identity: Identity) -> str:
    if identity.email is None:
        raise PROVIDER_REFUSED(why="the provider gave no e-mail address")
    user_id = await accounts.register(
        connection, identity.email, None, confirmed=identity.email_verified
    )
    if user_id is None:
        raise ADDRESS_IN_USE(advice=_CONNECT)
    await _add(connection, identity, user_id)
    return user_id


async def _add(connection: AsyncConnection, identity: Identity, user_id: str) -> None:
    row = {"issuer": identity.issuer, "subject": identity.subject, "user_id": user_id}
    await connection.execute(identities.insert().values(row))
