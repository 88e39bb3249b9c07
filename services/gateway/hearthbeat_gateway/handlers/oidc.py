"""Signing in at the OpenID Connect provider."""

from http import HTTPStatus

from pydantic import Field

from hearthbeat_chassis import times
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.accounts.credentials import Code, new_token
from hearthbeat_gateway.accounts.errors import NO_PROVIDER
from hearthbeat_gateway.accounts.oidc import Identity, Provider
from hearthbeat_gateway.documents import Listing
from hearthbeat_gateway.handlers.accounts import Session, client_address, user_agent
from hearthbeat_gateway.rate_limits import guessing
from hearthbeat_gateway.store import identities, links, tokens
from hearthbeat_gateway.store.identities import ConnectedIdentity
from hearthbeat_gateway.store.links import LinkPurpose
from hearthbeat_gateway.web.handler import Call, GatewayParts, Handlers, Paged
from hearthbeat_model.document import Document

handlers = Handlers()


class Attempt(Document):
    url: str = Field(description="Send the browser here. It comes back to the public URL.")
    attempt: str = Field(description="A secret for that browser to keep until then.")


class ProviderAnswer(Document):
    attempt: Code = Field(description="From `POST /sessions/oidc/start`.")
    state: Code = Field(description="From the address that the browser came back to.")
    code: str = Field(
        max_length=8000, description="The `code` in the address that the browser came back to."
    )


class ProviderSignIn(ProviderAnswer):
    invitation: Code | None = Field(
        None, description="The code of an invitation to accept. It allows a new account."
    )


@handlers.add("POST /sessions/oidc/start")
async def start_at_provider(call: Call[None]) -> Attempt:
    """Begin a sign-in at the OpenID Connect provider."""
    attempt = new_token()
    return Attempt(url=await _provider(call.parts).sign_in_url(attempt), attempt=attempt)


@handlers.add("POST /sessions/oidc", HTTPStatus.CREATED)
async def sign_in_by_provider(call: Call[None], body: ProviderSignIn) -> Session:
    """Sign in with the provider's answer, for 30 days."""
    settings = call.parts.account_settings
    identity = await _identify(call, body)
    invitation = None
    if body.invitation:
        invitation = await links.find(
            call.database, LinkPurpose.INVITATION, body.invitation, times.now()
        )
    token = await identities.sign_in(
        call.database,
        identity,
        may_sign_up=settings.sign_up or settings.oidc_sign_up,
        invitation=invitation,
        user_agent=user_agent(call.request),
        now=times.now(),
    )
    return Session(token=token)


@handlers.add("GET /users/me/identities")
async def list_identities(call: Call[UserCaller], query: Paged) -> Listing[ConnectedIdentity]:
    """List the sign-ins at a provider that open your account."""
    return await identities.page(call.database, call.caller.user.id, query.page)


@handlers.add("POST /users/me/identities", HTTPStatus.CREATED)
async def connect_identity(call: Call[UserCaller], body: ProviderAnswer) -> ConnectedIdentity:
    """Connect a sign-in at the provider to your account.

    You must have signed in here within the last 15 minutes.
    """
    await tokens.require_sign_in(call.database, call.caller.token_hash, recent_at=times.now())
    return await identities.connect(call.database, call.caller.user.id, await _identify(call, body))


@handlers.add("DELETE /users/me/identities")
async def disconnect_identities(call: Call[UserCaller]) -> None:
    """Disconnect the provider from your account, which must have a password."""
    await tokens.require_sign_in(call.database, call.caller.token_hash)
    await identities.disconnect(call.database, call.caller.user.id)


async def _identify(call: Call[None] | Call[UserCaller], body: ProviderAnswer) -> Identity:
    provider, client = _provider(call.parts), client_address(call.request)
    # Failures count against the client alone, so that no stranger can stop everyone's sign-ins.
    async with guessing(call.database, f"attempt {body.attempt}", client, times.now()):
        return await provider.identify(body.attempt, body.state, body.code)


def _provider(parts: GatewayParts) -> Provider:
    if parts.provider is None:
        raise NO_PROVIDER()
    return parts.provider
