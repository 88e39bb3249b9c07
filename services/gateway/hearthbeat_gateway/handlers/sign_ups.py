"""The ways of signing in that a platform offers, and making one's own account."""

from http import HTTPStatus

from pydantic import Field

from hearthbeat_chassis import times
from hearthbeat_gateway.accounts import letters, mail_limits
from hearthbeat_gateway.accounts.credentials import Mailbox
from hearthbeat_gateway.accounts.errors import SIGN_UP_OFF
from hearthbeat_gateway.errors import EMAIL_TAKEN
from hearthbeat_gateway.handlers.accounts import Session, client_address, user_agent
from hearthbeat_gateway.handlers.resets import ChosenPassword
from hearthbeat_gateway.store import accounts, links, sign_ups
from hearthbeat_gateway.store.links import LinkPurpose
from hearthbeat_gateway.web.handler import Call, Handlers
from hearthbeat_model.document import Document

handlers = Handlers()


class SignInOptions(Document):
    sign_up: bool = Field(description="Anyone may make an account.")
    mail: bool = Field(description="Links go by mail.")
    provider: str | None = Field(description="The OpenID Connect provider's name, if there is one.")


class NewSignUp(Document):
    email: Mailbox = Field(description="The new account's address.")


class SignUpBegun(Document):
    code: str | None = Field(
        description="For `POST /sign-ups/complete`. Null where it goes by mail instead."
    )


@handlers.add("GET /sign-in-options")
async def get_sign_in_options(call: Call[None]) -> SignInOptions:
    """Read which ways of signing in and up this platform offers."""
    parts = call.parts
    return SignInOptions(
        sign_up=parts.account_settings.sign_up,
        mail=parts.links.by_mail,
        provider=parts.account_settings.oidc_name if parts.provider else None,
    )


@handlers.add("POST /sign-ups", HTTPStatus.ACCEPTED)
async def begin_sign_up(call: Call[None], body: NewSignUp) -> SignUpBegun:
    """Ask for an account, where the operator allows it.

    Where SMTP is set, the answer is the same whether or not the address has an account.
    """
    database, delivery = call.database, call.parts.links
    _require_sign_up(call)
    await mail_limits.admit_request(database, body.email, client_address(call.request), times.now())
    if (mailer := delivery.mailer) is None:
        if await accounts.find(database, body.email):
            raise EMAIL_TAKEN("email")
        _, code = await sign_ups.create(database, body.email, mailed=False, now=times.now())
        return SignUpBegun(code=code)

    async def mail_it() -> None:
        if await accounts.find(database, body.email):
            await mailer.send(body.email, letters.account_exists(delivery.console_url))
        else:
            link, code = await sign_ups.create(database, body.email, mailed=True, now=times.now())
            await delivery.deliver(link, code, letters.sign_up)

    delivery.later(mail_it)
    return SignUpBegun(code=None)


@handlers.add("POST /sign-ups/complete", HTTPStatus.CREATED)
async def complete_sign_up(call: Call[None], body: ChosenPassword) -> Session:
    """Make your account with a sign-up's code, and sign in."""
    _require_sign_up(call)
    link = await links.find(call.database, LinkPurpose.SIGN_UP, body.code, times.now())
    hashed = await call.parts.passwords.hash(body.password)
    agent = user_agent(call.request)
    return Session(token=await sign_ups.complete(call.database, link, hashed, agent, times.now()))


def _require_sign_up(call: Call[None]) -> None:
    if not call.parts.account_settings.sign_up:
        raise SIGN_UP_OFF()
