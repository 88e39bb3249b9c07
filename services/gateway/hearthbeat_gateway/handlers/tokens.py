"""A person's own sign-ins and API tokens."""

from datetime import timedelta
from http import HTTPStatus

from pydantic import Field

from hearthbeat_chassis import times
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.documents import Listing
from hearthbeat_gateway.store import tokens
from hearthbeat_gateway.store.tokens import ApiToken, CreatedToken, OpenSession
from hearthbeat_gateway.web.handler import Call, Handlers, Paged
from hearthbeat_model.document import Document, Name

handlers = Handlers()


class NewToken(Document):
    name: Name = Field(description="What it is for.")
    expires_in_days: int = Field(365, ge=1, le=3650, strict=True, description="How long it lasts.")


@handlers.add("GET /sessions")
async def list_sessions(call: Call[UserCaller], query: Paged) -> Listing[OpenSession]:
    """List where you are signed in, newest first."""
    me = call.caller
    return await tokens.sign_ins(call.database, me.user.id, me.token_hash, query.page, times.now())


@handlers.add("DELETE /sessions/{sessionId}")
async def end_session(call: Call[UserCaller]) -> None:
    """End one of your sign-ins."""
    user_id = call.caller.user.id
    await tokens.end(call.database, user_id, call.id("sessionId"), times.now(), named=False)


@handlers.add("GET /tokens")
async def list_tokens(call: Call[UserCaller], query: Paged) -> Listing[ApiToken]:
    """List your API tokens."""
    return await tokens.api_tokens(call.database, call.caller.user.id, query.page, times.now())


@handlers.add("POST /tokens", HTTPStatus.CREATED)
async def create_token(call: Call[UserCaller], body: NewToken) -> CreatedToken:
    """Make an API token, with your own rights.

    It cannot make other tokens, or change how you sign in.
    """
    me, life = call.caller, timedelta(days=body.expires_in_days)
    await tokens.require_sign_in(call.database, me.token_hash)
    return await tokens.create(
        call.database, me.user.id, me.token_hash, body.name, life, times.now()
    )


@handlers.add("DELETE /tokens/{tokenId}")
async def revoke_token(call: Call[UserCaller]) -> None:
    """End one of your API tokens."""
    user_id = call.caller.user.id
    await tokens.end(call.database, user_id, call.id("tokenId"), times.now(), named=True)
