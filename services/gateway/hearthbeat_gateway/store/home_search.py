"""The homes that match a search of the fleet: by name or address, or by a member's email."""

import asyncio
from dataclasses import dataclass

from sqlalchemy import Column, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis import text_search
from hearthbeat_chassis.database import Database
from hearthbeat_gateway import searching
from hearthbeat_gateway.tables import homes, memberships, users

# Devices are in another service's database, so the homes' ids are sent there and must be few.
MOST_MATCHES = 200
MOST_HOMES_OF_CUSTOMERS = 2000


@dataclass(frozen=True)
class MatchedHomes:
    ids: frozenset[str] = frozenset()
    some_left_out: bool = False


async def matching(database: Database, typed: str) -> MatchedHomes:
    if not searching.folded(typed):
        return MatchedHomes()
    named, theirs = await asyncio.gather(_named(database, typed), _of_customers(database, typed))
    return MatchedHomes(named.ids | theirs.ids, named.some_left_out or theirs.some_left_out)


async def _named(database: Database, typed: str) -> MatchedHomes:
    home_id = homes.c.id
    async with database.read() as connection:
        ids = await _containing(connection, home_id, homes.c.search_text, searching.folded(typed))
        if len(ids) <= MOST_MATCHES:
            return MatchedHomes(frozenset(ids))
        # Exact matches go in too, so that Flat 1 is not crowded out by Flat 10 and the like.
        exact = select(home_id).where(homes.c.sort_key == searching.sort_key(typed))
        first = await connection.scalars(exact.order_by(home_id).limit(MOST_MATCHES))
        return MatchedHomes(frozenset([*first, *ids[:MOST_MATCHES]]), some_left_out=True)


async def _of_customers(database: Database, typed: str) -> MatchedHomes:
    """The homes of the users whose address has this text.

    A whole address means that user alone: ann@example.org is not joann@example.org.
    """
    email, home_id = typed.lower(), memberships.c.home_id
    async with database.read() as connection:
        exact = await connection.scalar(select(users.c.id).where(users.c.email == email))
        found = (
            [exact] if exact else await _containing(connection, users.c.id, users.c.email, email)
        )
        if not found:
            return MatchedHomes()
        theirs = select(home_id).where(memberships.c.user_id.in_(found[:MOST_MATCHES]))
        in_order = theirs.order_by(memberships.c.user_id, home_id)
        ids = (await connection.scalars(in_order.limit(MOST_HOMES_OF_CUSTOMERS + 1))).all()
    too_many = len(found) > MOST_MATCHES or len(ids) > MOST_HOMES_OF_CUSTOMERS
    return MatchedHomes(frozenset(ids[:MOST_HOMES_OF_CUSTOMERS]), too_many)


async def _containing(
    connection: AsyncConnection, key: Column[str], column: Column[str], text: str
) -> list[str]:
    contains = column.contains(text, autoescape=True)
    search = text_search.Search(key, contains, func.terms(column), [text_search.has_text(text)])
    return await text_search.first_ids(connection, search, MOST_MATCHES + 1)
