"""Invitations to a home, and leaving one."""

from http import HTTPStatus

from pydantic import Field

from hearthbeat_chassis import times
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.accounts import letters, mail_limits
from hearthbeat_gateway.accounts.credentials import Code, Mailbox, NewPassword
from hearthbeat_gateway.accounts.link_delivery import Delivered
from hearthbeat_gateway.documents import Listing
from hearthbeat_gateway.handlers.accounts import Session, user_agent
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.store import homes, invitations, links, members
from hearthbeat_gateway.store.invitations import Invitation
from hearthbeat_gateway.store.links import Link, LinkPurpose
from hearthbeat_gateway.web.handler import Call, Handlers, Paged
from hearthbeat_model.document import Document

handlers = Handlers()


class NewInvitation(Document):
    email: Mailbox = Field(description="Whom to invite. They need no account yet.")
    role: Role = Field(description="The role that they get.")


class SentInvitation(Invitation, Delivered):
    pass


class InvitationCode(Document):
    code: Code


class Newcomer(InvitationCode):
    password: NewPassword = Field(description="For the new account.")
    email: Mailbox | None = Field(None, description="The invited address by default.")


class Offer(Document):
    property_id: str = Field(description="The home.")
    name: str = Field(description="The home's name.")
    role: Role = Field(description="The role that the invitation gives.")
    email: str = Field(description="The address that was invited.")


@handlers.add("POST /properties/{propertyId}/invitations", HTTPStatus.CREATED)
async def invite(call: Call[UserCaller], body: NewInvitation) -> SentInvitation:
    """Invite someone to a home, by a link that works once within 7 days.

    It is mailed where SMTP is set, and otherwise shown here. It replaces an earlier one for them.
    """
    inviter, delivery, now = call.caller.user, call.parts.links, times.now()
    home = await homes.get(call.database, call.home_id, Role.OWNER)
    await mail_limits.admit_invitation(call.database, inviter, body.email, now)
    link, code = await invitations.create(
        call.database,
        home.id,
        body.email,
        body.role,
        inviter_id=inviter.id,
        mailed=delivery.by_mail,
        now=now,
    )
    sent = await delivery.deliver(
        link, code, lambda url: letters.invitation(url, inviter.email, home.name, body.role)
    )
    return SentInvitation(id=link.id, email=body.email, role=body.role, **dict(sent))


@handlers.add("GET /properties/{propertyId}/invitations")
async def list_invitations(call: Call[UserCaller], query: Paged) -> Listing[Invitation]:
    """List the invitations that can still be accepted."""
    return await invitations.page(call.database, call.home_id, query.page, times.now())


@handlers.add("DELETE /properties/{propertyId}/invitations/{invitationId}")
async def revoke_invitation(call: Call[UserCaller]) -> None:
    """Withdraw an invitation."""
    await invitations.revoke(call.database, call.home_id, call.id("invitationId"))


@handlers.add("POST /invitations/preview")
async def preview_invitation(call: Call[None], body: InvitationCode) -> Offer:
    """Read what an invitation offers, without using it."""
    link = await links.find(call.database, LinkPurpose.INVITATION, body.code, times.now())
    return await _offer(call, link)


@handlers.add("POST /invitations/accept")
async def accept_invitation(call: Call[UserCaller], body: InvitationCode) -> Offer:
    """Accept an invitation, with the account that you have."""
    link = await links.find(call.database, LinkPurpose.INVITATION, body.code, times.now())
    await invitations.accept(call.database, link, call.caller.user.id, times.now())
    return await _offer(call, link)


@handlers.add("POST /invitations/sign-up", HTTPStatus.CREATED)
async def sign_up_by_invitation(call: Call[None], body: Newcomer) -> Session:
    """Accept an invitation with a new account, and sign in to it."""
    link = await links.find(call.database, LinkPurpose.INVITATION, body.code, times.now())
    hashed = await call.parts.passwords.hash(body.password)
    token = await invitations.accept_as_new(
        call.database, link, body.email or link.email, hashed, user_agent(call.request), times.now()
    )
    return Session(token=token)


@handlers.add("DELETE /properties/{propertyId}/members/me")
async def leave_home(call: Call[UserCaller]) -> None:
    """Leave a home.

    Refused while you are its only owner.
    """
    await members.remove(call.database, call.home_id, call.caller.user.id)


async def _offer(call: Call[None] | Call[UserCaller], link: Link) -> Offer:
    role = Role(str(link.role))
    home = await homes.get(call.database, str(link.home_id), role)
    return Offer(property_id=home.id, name=home.name, role=role, email=link.email)
