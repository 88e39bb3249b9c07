"""A person's sign-ins and API tokens. The two differ only in that an API token has a name."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, cast

from pydantic import AwareDatetime, Field
from sqlalchemy import Column, ColumnElement, RowMapping, Text, func, select

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import NOT_FOUND
from hearthbeat_gateway.accounts.credentials import digest, new_token
from hearthbeat_gateway.accounts.errors import SIGN_IN_NEEDED, TOO_MANY
from hearthbeat_gateway.documents import Listing
from hearthbeat_gateway.errors import NOT_SIGNED_IN
from hearthbeat_gateway.store import accounts, pages
from hearthbeat_gateway.tables import sessions
from hearthbeat_model.document import Document

MAX_API_TOKENS = 100
RECENT = timedelta(minutes=15)

# A token's id is the start of its hash, so tokens that were made before ids existed have one too.
_ID_LENGTH = 20
_ID = func.substr(sessions.c.token_hash, 1, _ID_LENGTH, type_=Text).label("id")
_IS_API_TOKEN = sessions.c.name.is_not(None)


class OpenSession(Document):
    id: str
    current: bool = Field(description="It is the one that made this request.")
    user_agent: str | None = Field(description="What the browser or program called itself.")
    created_at: AwareDatetime = Field(description="When you signed in.")
    expires_at: AwareDatetime = Field(description="When it ends by itself.")


class ApiToken(Document):
    id: str
    name: str = Field(description="What it is for.")
    created_at: AwareDatetime = Field(description="When it was made.")
    expires_at: AwareDatetime = Field(description="When it ends by itself.")


class CreatedToken(ApiToken):
    token: str = Field(description="Shown once, and stored only as a hash.")


async def sign_ins(
    database: Database, user_id: str, current_hash: str, wanted: Page, now: datetime
) -> Listing[OpenSession]:
    rows, token = await _page(database, _theirs(user_id, now) & ~_IS_API_TOKEN, wanted)
    items = [
        OpenSession(
            id=row["id"],
            current=current_hash.startswith(row["id"]),
            user_agent=row["user_agent"],
            created_at=row["created_at"] or row["expires_at"] - accounts.SESSION_LIFE,
            expires_at=row["expires_at"],
        )
        for row in rows
    ]
    return Listing(items=items, next_page_token=token)


async def api_tokens(
    database: Database, user_id: str, wanted: Page, now: datetime
) -> Listing[ApiToken]:
    rows, token = await _page(database, _theirs(user_id, now) & _IS_API_TOKEN, wanted)
    items = [ApiToken.model_validate(dict(row), extra="ignore") for row in rows]
    return Listing(items=items, next_page_token=token)


async def create(
    database: Database, user_id: str, maker_hash: str, name: str, life: timedelta, now: datetime
) -> CreatedToken:
    token, shown = new_token(), {"name": name, "created_at": now, "expires_at": now + life}
    count = select(func.count()).where(_theirs(user_id, now), _IS_API_TOKEN)
    maker = select(sessions.c.user_id).where(sessions.c.token_hash == maker_hash)
    async with database.write() as connection:
        await accounts.hold_enabled(connection, user_id)
        # A change of password has ended the caller's sign-in meanwhile.
        if not await connection.scalar(maker):
            raise NOT_SIGNED_IN()
        if (await connection.execute(count)).scalar_one() >= MAX_API_TOKENS:
            raise TOO_MANY(limit=MAX_API_TOKENS, what="API tokens to an account")
        await connection.execute(
            sessions.insert().values(token_hash=digest(token), user_id=user_id, **shown)
        )
    return CreatedToken.model_validate({"id": digest(token)[:_ID_LENGTH], "token": token, **shown})


async def end(database: Database, user_id: str, id: str, now: datetime, *, named: bool) -> None:
    this = sessions.delete().where(
        _theirs(user_id, now), _ID.in_([id]), _IS_API_TOKEN if named else ~_IS_API_TOKEN
    )
    async with database.write() as connection:
        if not (await connection.execute(this)).rowcount:
            raise NOT_FOUND(what="API token" if named else "sign-in")


async def require_sign_in(
    database: Database, token_hash: str, *, recent_at: datetime | None = None
) -> None:
    """Refuse an API token, so that a leaked one cannot make a way in that outlasts it.

    With `recent_at`, also refuse a sign-in that was more than `RECENT` before that time.
    """
    query = select(sessions).where(sessions.c.token_hash == token_hash)
    async with database.read() as connection:
        row = (await connection.execute(query)).first()
    if row is None:
        raise NOT_SIGNED_IN()
    if row.name is not None:
        raise SIGN_IN_NEEDED(why="An API token may not do this.")
    is_lasting = row.expires_at is None
    if (
        recent_at
        and not is_lasting
        and not (row.created_at and row.created_at > recent_at - RECENT)
    ):
        raise SIGN_IN_NEEDED(why="This needs a sign-in from the last 15 minutes.")


def _theirs(user_id: str, now: datetime) -> ColumnElement[bool]:
    """The user's current tokens, without the lasting token from the settings, which has no end."""
    return (sessions.c.user_id == user_id) & (sessions.c.expires_at > now)


async def _page(
    database: Database, which: ColumnElement[bool], wanted: Page
) -> tuple[Sequence[RowMapping], str]:
    query = select(_ID, *sessions.c["name", "user_agent", "created_at", "expires_at"]).where(which)
    key = (sessions.c.expires_at, cast("Column[Any]", _ID))
    return await pages.fetch(database, query, wanted, *key, newest_first=True)
