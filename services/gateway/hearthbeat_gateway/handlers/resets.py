"""Forgotten passwords."""

from http import HTTPStatus

from pydantic import Field

from hearthbeat_chassis import times
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.accounts import letters, mail_limits
from hearthbeat_gateway.accounts.credentials import Code, Email, NewPassword
from hearthbeat_gateway.accounts.errors import FIRST_ACCOUNT_KEPT
from hearthbeat_gateway.accounts.link_delivery import Delivered
from hearthbeat_gateway.handlers.accounts import (
    Session,
    client_address,
    guard_staff_account,
    user_agent,
)
from hearthbeat_gateway.store import accounts, links, resets
from hearthbeat_gateway.store.links import LinkPurpose
from hearthbeat_gateway.web.handler import Call, GatewayParts, Handlers
from hearthbeat_model.document import Document

handlers = Handlers()


class ResetWanted(Document):
    email: Email = Field(description="The account's address.")


class ResetAsked(Document):
    by_mail: bool = Field(
        description="False if this platform sends no mail. Staff can then give you a link."
    )


class ChosenPassword(Document):
    code: Code
    password: NewPassword = Field(description="The account's password from now on.")


@handlers.add("POST /password-resets", HTTPStatus.ACCEPTED)
async def ask_for_reset(call: Call[None], body: ResetWanted) -> ResetAsked:
    """Ask for a link by mail, to choose a new password.

    The answer is the same whether or not the address has an account.
    """
    parts = call.parts
    await mail_limits.admit_request(
        call.database, body.email, client_address(call.request), times.now()
    )

    async def mail_it() -> None:
        account = await accounts.find(parts.database, body.email)
        if account is None or account["disabled"]:
            return
        # An account that signs in only at the provider gets no link. A password would let its
        # holder in even after the provider had shut them out.
        is_the_providers = account["email_confirmed"] and not account["password_hash"]
        if not is_the_providers:
            await _deliver(parts, account["id"], issuer_id=None)

    if parts.links.by_mail:
        parts.links.later(mail_it)
    return ResetAsked(by_mail=parts.links.by_mail)


@handlers.add("POST /users/{userId}/password-resets", HTTPStatus.CREATED)
async def issue_reset(call: Call[UserCaller]) -> Delivered:
    """Make a link with which someone chooses a new password, within an hour.

    It is mailed to them where SMTP is set, and otherwise shown here.
    """
    user_id, staff_id = call.id("userId"), call.caller.user.id
    if user_id == accounts.FIRST_STAFF_ID != staff_id:
        raise FIRST_ACCOUNT_KEPT(what="reset by other staff")
    await guard_staff_account(call, user_id)
    return await _deliver(call.parts, user_id, staff_id)


@handlers.add("POST /password-resets/complete", HTTPStatus.CREATED)
async def complete_reset(call: Call[None], body: ChosenPassword) -> Session:
    """Choose a new password with a reset link's code, and sign in.

    Every other sign-in and API token ends, and the provider is disconnected.
    """
    link = await links.find(call.database, LinkPurpose.RESET, body.code, times.now())
    hashed = await call.parts.passwords.hash(body.password)
    agent = user_agent(call.request)
    return Session(token=await resets.complete(call.database, link, hashed, agent, times.now()))


async def _deliver(parts: GatewayParts, user_id: str, issuer_id: str | None) -> Delivered:
    link, code = await resets.create(
        parts.database, user_id, issuer_id=issuer_id, mailed=parts.links.by_mail, now=times.now()
    )
    return await parts.links.deliver(link, code, letters.reset)
