"""Homes and their members."""

from http import HTTPStatus

from pydantic import Field

from hearthbeat_chassis import times
from hearthbeat_chassis.errors import INVALID
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.accounts.credentials import Email
from hearthbeat_gateway.documents import (
    Listing,
    Member,
    NewProperty,
    Property,
    PropertyOrder,
    PropertyPatch,
)
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.store import accounts, homes, members
from hearthbeat_gateway.web.handler import Call, Handlers, Paged, SearchText
from hearthbeat_gateway.web.seed import Seed
from hearthbeat_model.document import Document

handlers = Handlers()


class Membership(Document):
    role: Role
    """What they may do in the home."""


class NewMember(Membership):
    email: Email
    """The address of an account that exists."""


class HomeSearch(Paged):
    search: SearchText = Field("", description="An id, or part of a name or an address.")
    order: PropertyOrder = Field(PropertyOrder.CREATED, description="`created` is oldest first.")


@handlers.add("GET /properties")
async def list_properties(call: Call[UserCaller], query: HomeSearch) -> Listing[Property]:
    """List or search your homes. Staff see them all."""
    user = call.caller.user
    return await homes.page(call.database, user, query.page, query.search, query.order)


@handlers.add("POST /properties", HTTPStatus.CREATED)
async def create_property(call: Call[UserCaller], body: NewProperty, seed: Seed) -> Property:
    """Create a home, as its owner."""
    owner_id = call.caller.user.id
    return await homes.create(call.database, body, owner_id, times.now(), seed.id("prp"))


@handlers.add("GET /properties/{propertyId}")
async def get_property(call: Call[UserCaller]) -> Property:
    """Read a home."""
    role = call.caller.roles[call.home_id]
    return await homes.get(call.database, call.home_id, role)


@handlers.add("PATCH /properties/{propertyId}")
async def update_property(call: Call[UserCaller], body: PropertyPatch) -> Property:
    """Edit a home."""
    role = call.caller.roles[call.home_id]
    return await homes.update(call.database, call.home_id, body, role)


@handlers.add("DELETE /properties/{propertyId}")
async def delete_property(call: Call[UserCaller]) -> None:
    """Delete a home and everything in it."""
    await homes.delete(call.database, call.home_id, times.now())


@handlers.add("GET /properties/{propertyId}/members")
async def list_members(call: Call[UserCaller], query: Paged) -> Listing[Member]:
    """List who has a role here."""
    return await members.page(call.database, call.home_id, query.page)


@handlers.add("POST /properties/{propertyId}/members", HTTPStatus.CREATED)
async def add_member(call: Call[UserCaller], body: NewMember) -> Member:
    """Give a role to the account with this address, unless it has one here already."""
    account = await accounts.find(call.database, body.email)
    if account is None:
        raise INVALID("email", why="must be the address of an account; staff can create one")
    return await members.add(call.database, call.home_id, account["id"], body.role)


@handlers.add("PUT /properties/{propertyId}/members/{userId}")
async def put_member(call: Call[UserCaller], body: Membership) -> Member:
    """Give a user a role, or change it."""
    return await members.put(call.database, call.home_id, call.id("userId"), body.role)


@handlers.add("DELETE /properties/{propertyId}/members/{userId}")
async def remove_member(call: Call[UserCaller]) -> None:
    """Take a user's role away."""
    await members.remove(call.database, call.home_id, call.id("userId"))
